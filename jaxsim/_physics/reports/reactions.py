"""The impulses that a solve found, as they act on joints and on bodies."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, Pose, angular, apply_transposed, cross, join, linear
from jaxsim._model.topology import indices
from jaxsim._model.types import Model
from jaxsim._physics.constraints import mechanism
from jaxsim._physics.constraints.joints import joint_bodies
from jaxsim._physics.constraints.mechanism import Mechanism
from jaxsim._physics.constraints.rows import Table
from jaxsim._physics.dynamics import drives
from jaxsim._physics.loops import add_to, fold, take
from jaxsim._physics.solver.coupling import push_freely


@dataclasses.dataclass(frozen=True)
class Reactions:
    tables: Sequence[Table]
    impulses: tuple[Array, ...]  # (C, D) N s for each table.
    mechanism: Mechanism | None
    joints: Array  # (J, 6) each joint's whole impulse on its body a, about the anchor.


def find_reactions(
    model: Model,
    joints: Mechanism | None,
    tables: Sequence[Table],
    impulses: tuple[Array, ...],
    direct: Array,
    driven: Array = 0.0,
) -> Reactions:
    """A joint's impulse is `direct`, its answer to those in the `tables`, and what is `driven`."""
    pushed = jnp.zeros((len(model.topology.bodies), model.topology.freedoms), model.dt.dtype)
    if joints is None:
        return Reactions(tables, impulses, None, pushed[:0])
    jointed = [(t, own) for t, own in zip(tables, impulses, strict=True) if t.rows.jointed]
    for table, own in jointed:
        pushed = fold(
            lambda twist, row: push_freely(table.rows, joints.mobility, twist, row, take(own, row)),
            pushed,
            len(own),
            only=table.active,
        )
    total = direct + joints.constrain(pushed)[1] if jointed else direct
    axial = driven + drives.stop_impulses(model, impulses)
    return Reactions(tables, impulses, joints, mechanism.wrenches(model, joints, total, axial))


def on_bodies(model: Model, pose: Pose, reactions: Reactions, *, frames: bool = False) -> Array:
    """The impulses (N, kinds, 6) on each body, of each of the topology's `reaction_kinds`.

    With `frames`, those take the contacts of their shapes, with moments about their carriers.
    """
    topology, kinds = model.topology, model.topology.reaction_kinds
    count = len(topology.bodies)
    totals = jnp.zeros((count * len(kinds), topology.freedoms), model.dt.dtype)
    if not kinds:
        return totals.reshape(count, 0, topology.freedoms)
    parts = [{"normal": np.s_[:1], "friction": np.s_[1:]}] * len(topology.contact_sets)
    parts += [{"tension": np.s_[:]}] * bool(topology.strands)
    for table, impulses, own in zip(reactions.tables, reactions.impulses, parts, strict=False):

        def add_row(totals: Array, row: Array) -> Array:
            jacobian, bodies, impulse = take(
                (table.rows.jacobian, table.rows.bodies, impulses), row
            )
            if frames and topology.frames and table.rows.pairs is not None:
                bodies = tuple(take(topology.pair_holders, take(table.rows.pairs, row)))
            for side, body in enumerate(bodies):
                for kind, part in own.items():
                    wrench = apply_transposed(jacobian.on(side)[part], impulse[part])
                    totals = add_to(totals, body * len(kinds) + kinds.index(kind), wrench)
            return totals

        totals = fold(add_row, totals, len(impulses), only=table.active)

    if (joints := reactions.mechanism) is not None:

        def add_joint(totals: Array, joint: Array, kind: Array, a: Array, b: Array) -> Array:
            impulse, arm = take((reactions.joints, joints.geometry.arm), joint)
            anchor = take(pose.position, a) + arm
            for body, sign in ((a, 1), (b, -1)):
                moment = cross(anchor - take(pose.position, body), linear(impulse))
                wrench = sign * join(linear(impulse), angular(impulse) + moment)
                totals = add_to(totals, body * len(kinds) + kind, wrench)
            return totals

        numbered = indices([(i, kinds.index(j.force_kind)) for i, j in enumerate(topology.joints)])
        totals = fold(add_joint, totals, np.column_stack([numbered, joint_bodies(model)]))
    return totals.reshape(count, len(kinds), topology.freedoms)
