"""What can be measured at one instant. None of it feeds back into the motion."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, Pose, angular, apply_transposed, linear, where
from jaxsim._model.topology import FEELING, SENSED, Topology, indices
from jaxsim._model.types import Memory, Model, State
from jaxsim._physics.collision.pools import pairs_in_slots
from jaxsim._physics.constraints import drives
from jaxsim._physics.constraints.joints import coordinate_rates, joint_geometry
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import with_rows
from jaxsim._physics.reports import ledger
from jaxsim._physics.reports.jolts import per_second
from jaxsim._physics.reports.needs import link_accelerations, needed_in, retention_wrenches
from jaxsim._physics.reports.reactions import Loaded, on_links, reactions_of
from jaxsim._physics.reports.sensors import fields_of


class Readings(NamedTuple):
    """N links, J joints and C contact slots. A field that was not asked for is None."""

    time: Array  # ()
    position: Array  # (N, 3)
    rotation: Array  # (N, 4)
    velocity: Array  # (N, 3)
    angular_velocity: Array  # (N, 3)
    acceleration: Array  # (N, 3)
    angular_acceleration: Array  # (N, 3)
    force: Array  # (N, kinds, 3), of the topology's `force_kinds`.
    joint_position: Array  # (J,)
    joint_velocity: Array  # (J,)
    joint_force: Array  # (J, 3)
    joint_torque: Array  # (J, 3)
    joint_effort: Array  # (J,)
    joint_broken: Array  # (J,) bool
    rope_slack: Array  # (segments,)
    kinetic: Array  # ()
    potential: Array  # ()
    dissipated: Array  # ()
    external_work: Array  # ()
    conserved: Array  # ()
    contact_depth: Array  # (C,)
    contact_normal: Array  # (C, 3)
    contact_force: Array  # (C, 3)
    contact_pair: Array  # (C,) int32: the pair in each slot that touches, or -1.
    imu_acceleration: Array  # The rest have a row for each sensor of their kind.
    imu_angular_velocity: Array
    wrench_force: Array
    wrench_torque: Array
    range_distance: Array
    range_hit: Array
    trigger_overlap: Array


ENERGIES = ("kinetic", "potential", "dissipated", "external_work", "conserved")
CONTACT_FIELDS = ("contact_depth", "contact_normal", "contact_force", "contact_pair")
ACCELERATIONS = ("acceleration", "angular_acceleration")
_TYPES = {
    "joint_broken": bool,
    "range_hit": bool,
    "trigger_overlap": bool,
    "contact_pair": np.int32,
}
FORCE_FIELDS = frozenset(
    ["force", "joint_force", "joint_torque", "joint_effort", *ACCELERATIONS, *CONTACT_FIELDS]
)


def possible_fields(topology: Topology) -> frozenset[str]:
    absent = [kind for kind in SENSED if not len(topology.sensors_of(kind))]
    return frozenset(Readings._fields).difference(*map(fields_of, absent))


def needs_books(fields: Collection[str]) -> bool:
    felt = (field for kind in FEELING for field in fields_of(kind))
    return not {*ENERGIES[2:], *FORCE_FIELDS - {"joint_effort"}, *felt}.isdisjoint(fields)


def blank_readings(topology: Topology, fields: Collection[str], dtype: Any) -> Readings:
    n, j, c = len(topology.links), len(topology.joints), len(topology.pair_of_slot)
    d, turns = topology.dimensions, topology.freedoms - topology.dimensions
    bodies = [(n, d), (n, d + 1), *[(n, d), (n, turns)] * 2, (n, len(topology.force_kinds), d)]
    joints = [(j,), (j,), (j, d), (j, turns), (j,), (j,), (len(topology.segment_bodies),)]
    shapes = [(), *bodies, *joints, *[()] * len(ENERGIES), (c,), (c, d), (c, d), (c,)]
    for kind, keys in SENSED.items():
        shapes += [(len(topology.sensors_of(kind)), *own.shape) for own in keys.values()]
    return Readings._make(
        jnp.zeros(shape, _TYPES.get(name, dtype)) if name in fields else None
        for name, shape in zip(Readings._fields, shapes, strict=True)
    )


def read(state: State, kick: Kick, twists: Twists, fields: Collection[str]) -> dict[str, Array]:
    """These fields of `Readings`. `kick` is the force solve at this state, and `twists` its own."""
    model, topology, memory = kick.model, kick.model.topology, state.memory
    held = ("time", "position", "rotation", "velocity", "angular_velocity")
    found = {field: getattr(state, field) for field in held}
    coordinate, rate = joint_motion(model, memory, kick.posture.pose, twists)
    found |= {"joint_position": coordinate, "joint_velocity": rate, "joint_broken": memory.broken}
    ropes = kick.gaps[topology.rope_table].gap if topology.strands else model.rope_lengths
    found["rope_slack"] = ropes
    if not set(fields).isdisjoint(ACCELERATIONS):
        own = link_accelerations(kick) + per_second(memory.jolts, kick.step, memory.jolts.links)
        found |= {"acceleration": linear(own), "angular_acceleration": angular(own)}
    if not set(fields).isdisjoint(("force", "joint_force", "joint_torque")):
        loaded = on_links(reactions_of(kick), needed_in(kick), frames=True)
        load = loaded.joints / kick.duration + per_second(
            memory.jolts, kick.step, memory.jolts.joints
        )
        found |= {"joint_force": linear(load), "joint_torque": angular(load)}
        found["force"] = _link_forces(state, kick, loaded)
    if "joint_effort" in fields:
        found["joint_effort"] = _efforts(kick)
    if not set(fields).isdisjoint(ENERGIES):
        found |= dict(zip(ENERGIES, _energies(state, kick, rate), strict=True))
    if not set(fields).isdisjoint(CONTACT_FIELDS):
        found |= dict(zip(CONTACT_FIELDS, _contacts(model, kick), strict=True))
    for kind, samples in memory.held.items():
        found |= dict(zip(fields_of(kind), samples.values, strict=True))
    return {field: found[field] for field in fields}


def joint_motion(model: Model, memory: Memory, pose: Pose, twists: Twists) -> tuple[Array, Array]:
    """(J,) the joints' coordinates and their rates."""
    topology, dof_of = model.topology, model.topology.forest.dof_of
    coordinate = rate = jnp.zeros_like(model.joints.size)
    if dof_of:
        joints, dofs = indices(list(dof_of.items())).T
        coordinate = with_rows(coordinate, joints, memory.configuration.angles[dofs])
        rate = with_rows(rate, joints, twists.rates[dofs])
    moving = [index for index, spec in enumerate(topology.joints) if spec.kind != "fixed"]
    if len(others := indices([joint for joint in moving if joint not in dof_of])):
        geometry = joint_geometry(model, memory.configuration, pose, memory.coordinates, others)
        coordinate = with_rows(coordinate, others, geometry.coordinate)
        rate = with_rows(rate, others, coordinate_rates(model, geometry, twists.bodies, others))
    return coordinate, rate


def _efforts(kick: Kick) -> Array:
    efforts = jnp.zeros_like(kick.model.joints.size)
    if not kick.model.topology.actuators:
        return efforts
    return efforts.at[drives.joints_of(kick.model.topology)[0]].add(ledger.drive_forces(kick)[1])


def _energies(state: State, kick: Kick, joint_rates: Array) -> tuple[Array, ...]:
    model, memory = kick.model, state.memory
    kinetic = ledger.kinetic_energy(model, state, joint_rates)
    potential, work = ledger.potential_energy(state, kick), memory.work
    if model.options.integrator == "leapfrog":
        work += ledger.kick_work(kick, jnp.zeros_like(model.dt), moves=False)
    lost, put_in = where(memory.steps == 0, 0.0, work)
    return kinetic, potential, lost, put_in, kinetic + potential + lost - put_in


def _link_forces(state: State, kick: Kick, loaded: Loaded) -> Array:
    model, topology, memory = kick.model, kick.model.topology, state.memory
    parts = [("gravity", model.links.mass[:, None] * model.links.gravity)]
    parts.append(("applied", linear(kick.pushes.mean(kick.memory))))
    if (loading := kick.applied.loading) is not None:
        parts += [(kind, linear(wrench)) for kind, wrench in loading.wrenches.items()]
    if topology.has_retention:
        parts.append(("drag", linear(retention_wrenches(kick))))
    reactions = linear(loaded.links) / kick.duration
    reactions += per_second(memory.jolts, kick.step, memory.jolts.forces)
    parts += [(kind, reactions[:, index]) for index, kind in enumerate(topology.reaction_kinds)]
    sums = [sum(force for own, force in parts if own == kind) for kind in topology.force_kinds]
    # Planar scenes report no force on what cannot move.
    shown = np.array([kind == "dynamic" or not topology.is_planar for kind in topology.links])
    return where(shown[:, None, None], jnp.stack(sums, axis=1), 0.0)


def _contacts(model: Model, kick: Kick) -> list[Array]:
    nothing = jnp.zeros((0, model.topology.dimensions), model.dt.dtype)
    parts: list[tuple[Array, ...]] = [(nothing[:, 0], nothing, nothing, indices([]))]
    memory, every_pair = kick.memory, pairs_in_slots(model.topology, kick.memory)
    for index, contacts in enumerate(model.topology.contact_sets):
        gaps, jolts = kick.gaps[index], memory.contact_jolts[index]
        frame, blow = gaps.rows.jacobian[0], per_second(memory.jolts, kick.step, jolts[:, 1])
        touching = gaps.near & ((gaps.gap <= kick.small.skin) | kick.tables[index].table.active)
        is_struck = (blow != 0).any(axis=1)
        force = where(touching[:, None], apply_transposed(frame, kick.impulses[index]), 0.0)
        normal = where(touching[:, None], frame[:, 0], where(is_struck[:, None], jolts[:, 0], 0.0))
        pairs = where(touching | is_struck, every_pair[contacts.slots], np.int32(-1))
        parts.append((where(touching, -gaps.gap, 0.0), normal, force / kick.duration + blow, pairs))
    return [jnp.concatenate(column) for column in zip(*parts, strict=True)]
