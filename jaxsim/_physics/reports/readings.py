"""What can be measured at one instant. None of it feeds back into the motion."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, Pose, angular, apply_transposed, join, linear, where
from jaxsim._model.topology import SENSED, Topology, indices
from jaxsim._model.types import Model, State
from jaxsim._physics.constraints.joints import coordinate_rates
from jaxsim._physics.forces import Kick
from jaxsim._physics.reports import ledger
from jaxsim._physics.reports.reactions import on_bodies
from jaxsim._physics.reports.sensors import fields_of


class Readings(NamedTuple):
    """N bodies, J joints and C contact slots. A field that was not asked for is None."""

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
FORCE_FIELDS = frozenset(["force", "joint_force", "joint_torque", *ACCELERATIONS, *CONTACT_FIELDS])


def possible_fields(topology: Topology) -> frozenset[str]:
    absent = [kind for kind in SENSED if not len(topology.sensors_of(kind))]
    return frozenset(Readings._fields).difference(*map(fields_of, absent))


def needs_books(topology: Topology, fields: Collection[str]) -> bool:
    jolted = ("force", *ACCELERATIONS) if topology.is_planar else ()
    return not {*ENERGIES[2:], *jolted}.isdisjoint(fields)


def blank_readings(topology: Topology, fields: Collection[str], dtype: Any) -> Readings:
    n, j, c = len(topology.bodies), len(topology.joints), len(topology.pair_of_slot)
    d, turns = topology.dimensions, topology.freedoms - topology.dimensions
    bodies = [(n, d), (n, d + 1), *[(n, d), (n, turns)] * 2, (n, len(topology.force_kinds), d)]
    joints = [(j,), (j,), (j, d), (j, turns), (j,), (len(topology.segment_bodies),)]
    shapes = [(), *bodies, *joints, *[()] * len(ENERGIES), (c,), (c, d), (c, d), (c,)]
    for kind, keys in SENSED.items():
        shapes += [(len(topology.sensors_of(kind)), *own.shape) for own in keys.values()]
    return Readings._make(
        jnp.zeros(shape, _TYPES.get(name, dtype)) if name in fields else None
        for name, shape in zip(Readings._fields, shapes, strict=True)
    )


def read(model: Model, state: State, kick: Kick, fields: Collection[str]) -> dict[str, Array]:
    """These fields of `Readings`. `kick` is the force solve at this state."""
    topology, memory = model.topology, state.memory
    held = ("time", "position", "rotation", "velocity", "angular_velocity")
    found = {field: getattr(state, field) for field in held} | _joints(model, state, kick)
    acceleration = kick.acceleration
    if topology.is_planar:
        acceleration += memory.books.jolt / model.dt
    found |= {"acceleration": linear(acceleration), "angular_acceleration": angular(acceleration)}
    ropes = kick.gaps[topology.rope_table].gap if topology.strands else model.rope_lengths
    found["rope_slack"] = ropes
    if "force" in fields:
        found["force"] = _body_forces(model, state, kick)
    if not set(fields).isdisjoint(ENERGIES):
        found |= dict(zip(ENERGIES, _energies(model, state, kick), strict=True))
    if not set(fields).isdisjoint(CONTACT_FIELDS):
        found |= dict(zip(CONTACT_FIELDS, _contacts(model, kick), strict=True))
    for kind, samples in memory.held.items():
        found |= dict(zip(fields_of(kind), samples.values, strict=True))
    return {field: found[field] for field in fields}


def _joints(model: Model, state: State, kick: Kick) -> dict[str, Array]:
    coordinate = rate = jnp.zeros_like(model.joints.size)
    if (joints := kick.reactions.mechanism) is not None:
        coordinate = joints.geometry.coordinate
        twist = join(state.velocity, state.angular_velocity)
        rate = coordinate_rates(model, joints.geometry, twist)
    load = kick.reactions.joints / kick.duration
    return {
        "joint_position": coordinate,
        "joint_velocity": rate,
        "joint_force": linear(load),
        "joint_torque": angular(load),
        "joint_broken": state.memory.broken,
    }


def _energies(model: Model, state: State, kick: Kick) -> tuple[Array, ...]:
    memory, pose = state.memory, Pose(state.position, state.rotation)
    kinetic = ledger.kinetic_energy(model, pose, join(state.velocity, state.angular_velocity))
    potential = ledger.potential_energy(model, pose, memory, kick)
    work = memory.books.work
    if model.options.integrator == "leapfrog":
        work += ledger.kick_work(model, pose, memory, kick, jnp.zeros_like(model.dt), moves=False)
    lost, put_in = where(memory.steps == 0, 0.0, work)
    return kinetic, potential, lost, put_in, kinetic + potential + lost - put_in


def _body_forces(model: Model, state: State, kick: Kick) -> Array:
    topology, memory, pose = model.topology, state.memory, Pose(state.position, state.rotation)
    parts = [("gravity", model.bodies.mass[:, None] * model.bodies.gravity)]
    if kick.loading is not None:
        parts += [(kind, linear(wrench)) for kind, wrench in kick.loading.wrenches.items()]
    if topology.has_retention:
        parts.append(
            ("drag", linear(ledger.retention_wrenches(model, pose, memory, kick.duration)))
        )
    reactions = linear(on_bodies(model, pose, kick.reactions, frames=True)) / kick.duration
    if topology.is_planar:
        reactions += memory.books.jolt_forces / model.dt
    parts += [(kind, reactions[:, index]) for index, kind in enumerate(topology.reaction_kinds)]
    sums = [sum(force for own, force in parts if own == kind) for kind in topology.force_kinds]
    # Planar scenes report no force on what cannot move.
    shown = np.array([kind == "dynamic" or not topology.is_planar for kind in topology.bodies])
    return where(shown[:, None, None], jnp.stack(sums, axis=1), 0.0)


def _contacts(model: Model, kick: Kick) -> list[Array]:
    nothing = jnp.zeros((0, model.topology.dimensions), model.dt.dtype)
    parts: list[tuple[Array, ...]] = [(nothing[:, 0], nothing, nothing, indices([]))]
    for index, gaps in enumerate(kick.gaps[: len(model.topology.contact_sets)]):
        frame = gaps.rows.jacobian[0]
        active = kick.reactions.tables[index].active
        touching = gaps.near & ((gaps.gap <= kick.small.skin) | active)
        force = apply_transposed(frame, kick.solution.impulses[index]) / kick.duration
        vectors = (where(touching[:, None], vector, 0.0) for vector in (frame[:, 0], force))
        pairs = where(touching, gaps.rows.pairs, np.int32(-1))
        parts.append((where(touching, -gaps.gap, 0.0), *vectors, pairs))
    return [jnp.concatenate(column) for column in zip(*parts, strict=True)]
