"""What can be measured at one instant. None of it feeds back into the motion."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, Pose, angular, apply_transposed, linear, norm, where
from jaxsim._model.specs import FEELING, SENSED
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._model.types import Memory, Model, State
from jaxsim._physics.collision.pools import pairs_in_slots, slots_without_guests
from jaxsim._physics.constraints import drives
from jaxsim._physics.constraints.actuators import motor_inputs
from jaxsim._physics.constraints.joints import coordinate_rates, joint_geometry
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import with_rows
from jaxsim._physics.reports import ledger
from jaxsim._physics.reports.jolts import per_second
from jaxsim._physics.reports.needs import (
    link_accelerations,
    needed_in,
    outer_wrenches,
    retention_wrenches,
)
from jaxsim._physics.reports.reactions import Loaded, contact_impulses, on_links, reactions_of
from jaxsim._physics.reports.sensors import fields_of
from jaxsim._physics.reports.solved_gauges import SOLVED, Solution
from jaxsim._physics.reports.tendons import efforts_through_tendons, tendon_forces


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
    controls: Array  # (A,) for the coming step.
    kinetic: Array  # ()
    potential: Array  # ()
    dissipated: Array  # ()
    external_work: Array  # ()
    conserved: Array  # ()
    contact_depth: Array  # (C,)
    contact_normal: Array  # (C, 3)
    contact_force: Array  # (C, 3)
    contact_pair: Array  # (C,) int32: the pair in each slot that touches, or -1.
    contact_wrench: Array  # (N, 6) of all contacts on each link, about its centre, if none bounce.
    actuator_input: Array  # (A,) of motors: the command within its range, or the activation.
    tendon_length: Array  # (T,)
    tendon_velocity: Array  # (T,)
    tendon_force: Array  # (T,)
    gauge_acceleration: Array  # These five have a row for each gauge that is `SOLVED` into them.
    gauge_wrench: Array
    gauge_touch: Array
    gauge_limit: Array
    gauge_limit_force: Array
    imu_acceleration: Array  # The rest have a row for each sensor of their kind.
    imu_angular_velocity: Array
    wrench_force: Array
    wrench_torque: Array
    range_distance: Array
    range_hit: Array
    trigger_overlap: Array


IN_STATE = ("time", "position", "rotation", "velocity", "angular_velocity")
ENERGIES = ("kinetic", "potential", "dissipated", "external_work", "conserved")
CONTACT_FIELDS = ("contact_depth", "contact_normal", "contact_force", "contact_pair")
ACCELERATIONS = ("acceleration", "angular_acceleration")
_TENDONS = ["tendon_length", "tendon_velocity", "tendon_force"]
_TYPES = {
    "joint_broken": bool,
    "range_hit": bool,
    "trigger_overlap": bool,
    "contact_pair": np.int32,
}
_EFFORTS = {"joint_effort", "actuator_input"}
FORCE_FIELDS = frozenset(
    ["force", "joint_force", "joint_torque", *_EFFORTS, *ACCELERATIONS, *CONTACT_FIELDS]
) | {"contact_wrench"}


def possible_fields(topology: Topology) -> frozenset[str]:
    absent = [kind for kind in SENSED if not len(topology.sensors_of(kind))]
    unused = [field for field, own in SOLVED.items() if not len(topology.gauges_of(*own.kinds))]
    unused += ["actuator_input"] * (not topology.has_motors) + _TENDONS * (not topology.tendons)
    unused += ["contact_wrench"] * (not topology.is_inelastic)  # No impact's torque is kept.
    return frozenset(Readings._fields).difference(unused, *map(fields_of, absent))


def needs_books(fields: Collection[str]) -> bool:
    felt = (field for kind in FEELING for field in fields_of(kind))
    jolted = FORCE_FIELDS - _EFFORTS - {"contact_wrench"}
    return not {*ENERGIES[2:], *jolted, *felt}.isdisjoint(fields)


def blank_readings(topology: Topology, fields: Collection[str], dtype: Any) -> Readings:
    n, j, c = len(topology.links), len(topology.joints), len(topology.pair_of_slot)
    d, turns = topology.dimensions, topology.freedoms - topology.dimensions
    bodies = [(n, d), (n, d + 1), *[(n, d), (n, turns)] * 2, (n, len(topology.force_kinds), d)]
    joints = [(j,), (j,), (j, d), (j, turns), (j,), (j,), (len(topology.segment_bodies),)]
    shapes = [(), *bodies, *joints, (len(topology.actuators),), *[()] * len(ENERGIES)]
    shapes += [(c,), (c, d), (c, d), (c,), (n, topology.freedoms)]
    shapes += [(len(topology.actuators),), *[(len(topology.tendons),)] * len(_TENDONS)]
    shapes += [(len(topology.gauges_of(*own.kinds)), *own.shape) for own in SOLVED.values()]
    for kind, keys in SENSED.items():
        shapes += [(len(topology.sensors_of(kind)), *own.shape) for own in keys.values()]
    return Readings._make(
        jnp.zeros(shape, _TYPES.get(name, dtype)) if name in fields else None
        for name, shape in zip(Readings._fields, shapes, strict=True)
    )


def read(
    state: State, kick: Kick, twists: Twists, command: Array, fields: Collection[str]
) -> dict[str, Array]:
    """These fields of `Readings`. `kick` is the force solve at this state, and `twists` its own."""
    model, topology, memory = kick.model, kick.model.topology, state.memory
    found = {field: getattr(state, field) for field in IN_STATE}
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
        found |= dict(zip(ENERGIES, _energies(state, kick, rate, twists.rates), strict=True))
    if not set(fields).isdisjoint(CONTACT_FIELDS):
        found |= dict(zip(CONTACT_FIELDS, _contacts(model, kick), strict=True))
    if "contact_wrench" in fields:
        found["contact_wrench"] = contact_impulses(reactions_of(kick)) / kick.duration
    if "actuator_input" in fields:
        mean = where(memory.steps == 0, command, (command + memory.command) / 2)  # As in the kick.
        found["actuator_input"] = motor_inputs(model, memory, mean)
    if not set(fields).isdisjoint(_TENDONS) and (strung := kick.survey.strung) is not None:
        found |= {"tendon_length": strung.length, "tendon_velocity": strung.rates(twists)}
        found["tendon_force"] = tendon_forces(kick)
    moment = Solution(state, kick, twists, coordinate, rate)
    found |= {field: own.find(moment) for field, own in SOLVED.items() if field in fields}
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
    along = (
        ledger.drive_forces(kick)[1]
        .at[: len(kick.lagging.rates)]
        .add(efforts_through_tendons(kick))
    )
    forest = kick.model.topology.forest
    efforts = efforts.at[drives.joints_of(kick.model.topology)[0]].add(along)
    if not (kick.model.topology.has_motors and len(forest.balls)):
        return efforts
    balls = indices([forest.dofs[dof].joint for dof in forest.balls])
    return with_rows(efforts, balls, norm(along[forest.balls[:, None] + np.arange(3)]))


def _energies(state: State, kick: Kick, joint_rates: Array, rates: Array) -> tuple[Array, ...]:
    model, memory = kick.model, state.memory
    kinetic = ledger.kinetic_energy(model, state, joint_rates, rates)
    potential, work = ledger.potential_energy(state, kick), memory.work
    if model.options.integrator == "leapfrog":
        work += ledger.kick_work(kick, jnp.zeros_like(model.dt), moves=False)
    lost, put_in = where(memory.steps == 0, 0.0, work)
    return kinetic, potential, lost, put_in, kinetic + potential + lost - put_in


def _link_forces(state: State, kick: Kick, loaded: Loaded) -> Array:
    model, topology, memory = kick.model, kick.model.topology, state.memory
    parts = [("gravity", model.links.mass[:, None] * model.links.gravity)]
    parts += [(kind, linear(wrenches)) for kind, wrenches in outer_wrenches(kick)]
    if topology.has_retention:
        parts.append(("drag", linear(retention_wrenches(kick))))
    reactions = linear(loaded.links) / kick.duration
    reactions += per_second(memory.jolts, kick.step, memory.jolts.forces)
    parts += [(kind, reactions[:, index]) for index, kind in enumerate(topology.reaction_kinds)]
    sums = [
        sum((force for own, force in parts if own == kind), 0 * parts[0][1])
        for kind in topology.force_kinds
    ]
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
        touching = gaps.near & ((gaps.gap <= kick.small.skin) | kick.is_touching(index))
        is_struck = (blow != 0).any(axis=1)
        bears = kick.tables[index].table.active
        force = where(bears[:, None], apply_transposed(frame, kick.impulses[index]), 0.0)
        normal = where(touching[:, None], frame[:, 0], where(is_struck[:, None], jolts[:, 0], 0.0))
        pairs = where(touching | is_struck, every_pair[contacts.slots] + 1, np.int32(0))
        parts.append((where(touching, -gaps.gap, 0.0), normal, force / kick.duration + blow, pairs))
    columns = [jnp.concatenate(column) for column in zip(*parts, strict=True)]
    *columns, pairs = slots_without_guests(model.topology, memory, columns)
    return [*columns, pairs - 1]
