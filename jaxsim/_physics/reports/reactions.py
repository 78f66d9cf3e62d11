"""The impulses that a solve found, as they act on joints and on links.

A joint in a tree is never solved for. Its impulse is what the links beyond it needed for their
change of motion, less what reached them in other ways.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, Pose, apply_transposed, wrench_from
from jaxsim._model.stacking import indices
from jaxsim._model.types import Model
from jaxsim._physics.constraints import drives, mechanism
from jaxsim._physics.constraints.axes import limit_scales
from jaxsim._physics.constraints.mechanism import Mechanism
from jaxsim._physics.dynamics.inertia import unchanged
from jaxsim._physics.dynamics.links import link_poses
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import add_to, fold, put, take
from jaxsim._physics.solver.coupling import Coupled


@dataclasses.dataclass(frozen=True)
class Reactions:
    model: Model
    pose: Pose  # Of the bodies.
    tables: Sequence[Coupled]
    impulses: tuple[Array, ...]  # (C, D) N s for each table.
    mechanism: Mechanism | None
    direct: Array | None  # The mechanism's impulses, but for its answer to those.
    efforts: Array | None = None  # Along the joints that are rows, in a kick with drives.


def reactions_of(kick: Kick) -> Reactions:
    solved = (kick.tables, kick.impulses, kick.mechanism, kick.direct)
    return Reactions(kick.model, kick.posture.pose, *solved, kick.drives and kick.drives.efforts)


def row_impulses(reactions: Reactions) -> Array:
    """(rows, 6): the whole impulse of each joint that is a row on its end a, about the anchor."""
    model, joints, topology = reactions.model, reactions.mechanism, reactions.model.topology
    if joints is None or not len(topology.row_joints):
        return jnp.zeros((0, topology.freedoms), model.dt.dtype)
    pushed, total = unchanged(model), reactions.direct
    tables = zip(reactions.tables, reactions.impulses, strict=True)
    if jointed := [(coupled, own) for coupled, own in tables if coupled.table.rows.jointed]:
        for coupled, own in jointed:
            pushed = coupled.over_active(
                lambda change, row: coupled.push_freely(change, row, take(own, row)), pushed
            )
        total += joints.resist(pushed)[1]

    axial = jnp.zeros(len(topology.surveyed_joints), model.dt.dtype)
    if reactions.efforts is not None:
        motor, friction = drives.bounded_impulses(model, reactions.impulses)
        bounded = (motor + friction)[len(topology.forest.dofs) :]
        axial = axial.at[: len(bounded)].add(reactions.efforts + bounded)
    for index, spec in topology.tables_of("limits").items():
        if not spec.is_on_dofs:
            own = limit_scales(model, spec) * reactions.impulses[index][:, 0]
            axial = axial.at[topology.surveyed(spec.joints)].add(own)
    return mechanism.wrenches(joints, total, axial)


class Loaded(NamedTuple):
    links: Array  # (N, kinds, 6) on each, of each of the topology's `reaction_kinds`.
    joints: Array  # (J, 6) of each on its link a, about the anchor.


def _of_tables(reactions: Reactions, links: Pose, frames: bool) -> Array:
    topology, kinds = reactions.model.topology, reactions.model.topology.reaction_kinds
    totals = jnp.zeros((len(topology.links) * len(kinds), topology.freedoms), links.position.dtype)
    parts: dict[str, dict[str, slice]] = {
        "contacts": {"normal": np.s_[:1], "friction": np.s_[1:]},
        "turning": {"friction": np.s_[:]},
        "ropes": {"tension": np.s_[:]},
    }
    holders = topology.pair_holders if frames else topology.pair_links
    for spec, coupled, own in zip(
        topology.tables, reactions.tables, reactions.impulses, strict=False
    ):
        rows = coupled.table.rows

        def add_row(totals: Array, row: Array) -> Array:
            jacobian, bodies, impulse = take((rows.jacobian, rows.bodies, own), row)
            is_shifted = topology.forest.has_riders
            ends = tuple(take(holders, take(rows.pairs, row))) if is_shifted else bodies
            for side, (link, body) in enumerate(zip(ends, bodies, strict=True)):
                arm = take(reactions.pose.position, body) - take(links.position, link)
                for kind, part in parts[spec.kind].items():
                    wrench = apply_transposed(jacobian.on(side)[part], impulse[part])
                    wrench = wrench_from(wrench, arm) if is_shifted else wrench
                    totals = add_to(totals, link * len(kinds) + kinds.index(kind), wrench)
            return totals

        if spec.kind in parts:
            totals = coupled.over_active(add_row, totals)
    return totals


def contact_impulses(reactions: Reactions) -> Array:
    """(N, 6) of all the contacts on each link, about its centre."""
    topology, links = reactions.model.topology, link_poses(reactions.model, reactions.pose)
    kinds = topology.reaction_kinds
    shape = (len(topology.links), len(kinds), topology.freedoms)
    totals = _of_tables(reactions, links, frames=True).reshape(shape)
    return totals[:, np.flatnonzero(np.isin(kinds, ("normal", "friction")))].sum(axis=1)


def on_links(reactions: Reactions, needed: Array | None, *, frames: bool = False) -> Loaded:
    """`needed` (N, 6) is the sum of the reactions on each link. Without it, trees are left out.

    With `frames`, those take the contacts of their shapes.
    """
    model, topology = reactions.model, reactions.model.topology
    forest, kinds, links = (
        topology.forest,
        topology.reaction_kinds,
        link_poses(model, reactions.pose),
    )
    shape = (len(topology.links), len(kinds), topology.freedoms)
    joints = jnp.zeros((len(topology.joints), topology.freedoms), model.dt.dtype)
    if not kinds:
        return Loaded(jnp.zeros(shape, joints.dtype), joints)
    ends = indices([(own.a, own.b, kinds.index(own.traits.force)) for own in topology.joints])

    def arm(joint: Array, link: Array) -> Array:
        """From a link's centre of mass to the joint's anchor."""
        a = take(links, take(ends[:, 0], joint))
        return a.point(take(model.joints.frame_a.position, joint)) - take(links.position, link)

    def add(loaded: Loaded, joint: Array, impulse: Array) -> Loaded:
        (a, b, kind), totals = take(tuple(ends.T), joint), loaded.links
        for link, sign in ((a, 1), (b, -1)):
            wrench = sign * wrench_from(impulse, arm(joint, link))
            totals = add_to(totals, link * len(kinds) + kind, wrench)
        return Loaded(totals, put(loaded.joints, joint, impulse))

    of_rows, rows = row_impulses(reactions), topology.row_joints
    loaded = fold(
        lambda loaded, row, joint: add(loaded, joint, take(of_rows, row)),
        Loaded(_of_tables(reactions, links, frames), joints),
        np.column_stack([indices(range(len(rows))), rows]),
    )
    if needed is not None and forest.hung:

        def hand_up(lacking: Array, parent: Array, child: Array) -> Array:
            apart = take(links.position, child) - take(links.position, parent)
            return add_to(lacking, parent, wrench_from(take(lacking, child), apart))

        def bear(loaded: Loaded, joint: Array, child: Array, sign: Array) -> Loaded:
            return add(loaded, joint, sign * wrench_from(take(lacking, child), -arm(joint, child)))

        hanging = [own.branch[1:] for own in forest.hung]
        hanging += [(own.carrier, own.body) for own in forest.frames]
        lacking = needed - loaded.links.reshape(shape).sum(axis=1)
        lacking = fold(hand_up, lacking, indices(hanging), reverse=True)
        table = [
            (own.branch.joint, own.branch.child, 1 - 2 * own.is_reversed) for own in forest.hung
        ]
        loaded = fold(bear, loaded, indices(table))
    return loaded._replace(links=loaded.links.reshape(shape))
