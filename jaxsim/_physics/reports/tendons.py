"""The forces of tendons and actuators, and the work of those that are rows along tendons."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, dot, where
from jaxsim._model.stacking import indices
from jaxsim._physics.constraints.rigging import stretch_of
from jaxsim._physics.constraints.tendons import Strung, TendonRows
from jaxsim._physics.dynamics.kinematics import Twists, inwards
from jaxsim._physics.dynamics.links import link_poses
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import add_to, take


def _rows(kick: Kick, kind: str) -> list[tuple[Strung, Array]]:
    """Those of a table along tendons, if there is one, with their forces."""
    found = []
    for index in kick.model.topology.tables_of(kind):
        table = kick.tables[index].table
        assert isinstance(table.rows, TendonRows)
        forces = where(table.active, kick.impulses[index][:, 0], 0.0) / kick.duration
        found.append((table.rows.strung, forces))
    return found


def _by_actuators(kick: Kick) -> list[tuple[Strung, Array]]:
    rigging, span = kick.rigging, kick.model.topology.tendon_rows.spans[1]
    if rigging is None or rigging.efforts is None:
        return []
    rows = [
        (own.changed(lambda x: x[span]), forces[span]) for own, forces in _rows(kick, "tendons")
    ]
    return [(rigging.strung, rigging.efforts), *rows]


def efforts_through_tendons(kick: Kick) -> Array:
    """(n,) along the dofs, with what strands and thrusts put on the bodies beyond each."""
    model, posture, driven = kick.model, kick.posture, _by_actuators(kick)
    if not driven or not model.topology.forest.dofs:
        return 0.0
    wrenches, along = map(sum, zip(*(x.pulled(model, own) for x, own in driven), strict=True))

    def bear(found: tuple[Array, Array], dof: Array, parent: Array, body: Array) -> Array:
        (wrenches, along), (offset, screw) = found, take((posture.offsets, posture.screws), dof)
        wrench = take(wrenches, body)
        # The parent of a joint's later dofs is their own body, so this is moved and not copied.
        wrenches = add_to(
            add_to(wrenches, body, -wrench), parent, spatial.wrench_from(wrench, offset)
        )
        return wrenches, add_to(along, dof, dot(screw, wrench))

    return inwards(model, bear, (wrenches, along))[1] if len(driven[0][0].reached.links) else along


def tendon_wrenches(kick: Kick) -> dict[str, Array]:
    """(N, 6) on the links, by the kind of force."""
    model, rigging, pose = kick.model, kick.rigging, kick.posture.pose
    if rigging is None or not len(rigging.strung.reached.links):
        return {}
    _, links, bodies = rigging.strung.reached
    arms = pose.position[bodies] - link_poses(model, pose).position[links]
    parts = {"tension": _rows(kick, "tendons") + _rows(kick, "tendon limits"), "applied": []}
    if rigging.efforts is not None:
        thrusts = np.array([own.thrust is not None for own in model.topology.tendons])
        for kind, chosen in (("applied", thrusts), ("tension", ~thrusts)):
            parts[kind].append((rigging.strung, where(chosen, rigging.efforts, 0.0)))

    def on_links(rows: list[tuple[Strung, Array]]) -> Array:
        total = sum((forces[:, None, None] * own.wrenches).sum(axis=0) for own, forces in rows)
        blank = jnp.zeros((len(model.topology.links), 6), arms.dtype)
        return blank.at[links].add(spatial.wrench_from(total, arms))

    return {kind: on_links(rows) for kind, rows in parts.items() if rows}


def tendon_forces(kick: Kick) -> Array:
    """(T,) N that lengthen each: of its spring, damper, dry friction, limits and actuators."""
    assert kick.rigging is not None
    topology, total = kick.model.topology, kick.rigging.efforts
    total = jnp.zeros_like(kick.rigging.strung.length) if total is None else total
    springs, actuators, rubbing, _ = topology.tendon_rows
    tendons = indices([*springs, *(topology.actuators[x].tendon for x in actuators), *rubbing])
    for _, forces in _rows(kick, "tendons"):
        total = total.at[tendons].add(forces[: len(tendons)])
    limits = topology.tables_of("tendon limits").values()
    for spec, (_, forces) in zip(limits, _rows(kick, "tendon limits"), strict=True):
        total = total.at[indices(spec.joints)].add(np.array(spec.sides, np.float32) * forces)
    return total


def tendon_energy(kick: Kick) -> Array:
    if kick.rigging is None or (tendons := kick.model.tendons) is None:
        return 0.0
    return dot(tendons.stiffness, stretch_of(tendons, kick.rigging.strung.length) ** 2) / 2


def tendon_power(kick: Kick, twists: Twists) -> Array:
    """(2,) W dissipated and put in. What limits take is counted with the other gaps."""
    assert kick.rigging is not None and kick.model.tendons is not None
    strung, tendons = kick.rigging.strung, kick.model.tendons
    put_in = sum(dot(forces, own.rates(twists)) for own, forces in _by_actuators(kick))
    given = sum(dot(forces, own.rates(twists)) for own, forces in _rows(kick, "tendons"))
    if kick.rigging.efforts is not None:
        given += dot(kick.rigging.efforts, strung.rates(twists))
    stored = dot(tendons.stiffness * stretch_of(tendons, strung.length), strung.rates(twists))
    return jnp.array([put_in - given - stored, put_in + 0 * stored])
