"""What acts along a joint's coordinate: springs, dampers, dry friction, actuators and limits."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, Pose, clip, divide, dot, where
from jaxsim._model.topology import indices
from jaxsim._model.types import Memory, Model
from jaxsim._physics.constraints.joints import (
    Geometry,
    coordinate_rates,
    joint_bodies,
    joint_geometry,
)
from jaxsim._physics.constraints.rows import Gaps, Jacobian, Rows, Table
from jaxsim._physics.dynamics.bodies import Mobility, drift
from jaxsim._physics.loops import add_to, collect, fold, take, when

_NO_GAIN = 1e-12  # Keeps the compliance of a row with neither stiffness nor damping finite.


class Law(NamedTuple):
    """A force that is linear in a coordinate and its rate."""

    force: Array  # At the present coordinate and the lagging rate.
    stiffness: Array
    damping: Array


class Drives(NamedTuple):
    compliance: Array  # (J,) of each joint's soft row.
    bias: Array  # (J,) m/s or rad/s, of the same.
    effort: Array  # (J,) the impulse of actuators in effort mode.
    bounded: list[Table]  # One table if any drive can saturate, or any joint has dry friction.
    damper: Law  # (J,) the share of each soft row that is passive damping,
    motor: Law  # and that is actuators.
    lateness: Array  # (J,) of the soft row's damping: 0 acts on the old rate, and 1 on the new.


def _flags(model: Model, test: str, value: object = True) -> np.ndarray:
    return np.array([getattr(spec, test) == value for spec in model.topology.actuators], bool)


def _driven_joints(model: Model) -> np.ndarray:
    return indices([spec.joint for spec in model.topology.actuators])


def spring_stretch(model: Model, coordinate: Array) -> Array:
    """How far each spring is beyond its slack range; 0 for other joints."""
    specs, joints = model.topology.joints, model.joints
    lower = where(np.array([spec.has_lower for spec in specs]), joints.lower, -np.inf)
    upper = where(np.array([spec.has_upper for spec in specs]), joints.upper, np.inf)
    beyond = coordinate - where(lower == upper, (lower + upper) / 2, clip(coordinate, lower, upper))
    return where(np.array([spec.kind == "spring" for spec in specs]), beyond, 0.0)


def _passive_law(model: Model, coordinate: Array, rate: Array) -> Law:
    joints, stretch = model.joints, spring_stretch(model, coordinate)
    taut = (stretch != 0) | (joints.lower == joints.upper)
    stiffness = where(taut, joints.stiffness, 0.0)
    return Law(-stiffness * stretch - joints.damping * rate, stiffness, joints.damping)


def gain_of(law: Law, lateness: Array, dt: Array, duration: Array) -> Array:
    """How much the force falls for each m/s that a kick adds to the rate."""
    return law.damping * lateness + law.stiffness * dt**2 / (4 * duration)


def _implicit(law: Law, mobility: Array, dt: Array, owed: Array) -> tuple[Array, Array, Array]:
    """The compliance, bias and lateness of a row that applies `law`, given the change in its rate.

    Both terms are centred in time, which is second order and stable at any stiffness. A damper that
    would reverse the motion within a step is weighted towards the new rate, so that it cannot ring.
    """
    duration = owed + dt / 2
    strength = duration * law.damping * mobility
    lateness = 1 - divide(1.0, strength, strength > 1)
    lateness = where((strength > 1) & (lateness > owed / duration), lateness, owed / duration)
    gain = gain_of(law, lateness, dt, duration) + _NO_GAIN
    return 1 / (duration * gain), -law.force / gain, lateness


def _axis_rows(model: Model, geometry: Geometry, joints: np.ndarray, scale: Array) -> Rows:
    axis = geometry.axis[joints] * scale[:, None, None]
    jacobian = Jacobian(axis[:, :1, :3], axis[:, :, None, 3:])
    return Rows.between(model, joint_bodies(model)[joints], True, jacobian)


def _bend(model: Model, pose: Pose, geometry: Geometry, twist: Array) -> Array:
    """(J,) how fast each coordinate's rate changes while the bodies move freely."""
    ahead = joint_geometry(model, drift(model, pose, twist, model.dt), geometry.coordinate)
    straight = model.dt * coordinate_rates(model, geometry, twist)
    return 2 * (ahead.coordinate - geometry.coordinate - straight) / model.dt**2


class _Bounded(NamedTuple):
    """Rows along coordinates, whose force either way has a limit."""

    joints: np.ndarray
    bias: Array
    compliance: Array
    force: Array


def _rubbing(model: Model, pose: Pose, geometry: Geometry, twist: Array) -> list[_Bounded]:
    """Dry friction holds a coordinate still. Holding its rate at zero would let it creep."""
    if not len(joints := model.topology.rubbing_joints):
        return []
    bias = _bend(model, pose, geometry, twist)[joints] * model.dt / 2
    return [_Bounded(joints, bias, jnp.zeros_like(bias), model.joints.friction[joints])]


def _tabled(model: Model, memory: Memory, geometry: Geometry, parts: list[_Bounded]) -> list[Table]:
    if not parts:
        return []
    joints = np.concatenate([part.joints for part in parts])
    bias, compliance, force = map(jnp.concatenate, list(zip(*parts, strict=True))[1:])
    rows, intact = _axis_rows(model, geometry, joints, jnp.ones_like(bias)), ~memory.broken[joints]
    bound = (memory.owed + model.dt / 2) * force
    return [Table(rows, intact, bias[:, None], bound=bound, compliance=compliance)]


def drives(
    model: Model, memory: Memory, command: Array, geometry: Geometry, mobility: Mobility, pose: Pose
) -> Drives:
    actuators, dt, owed = model.actuators, model.dt, memory.owed
    duration, bodies = owed + dt / 2, joint_bodies(model)
    rate = coordinate_rates(model, geometry, memory.twist)

    def free_mobility(joint: Array) -> Array:
        axis, ends = take((geometry.axis, bodies), joint)
        return sum(dot(axis[s], take(mobility, ends[s]).respond(axis[s])) for s in (0, 1))

    mobilities = collect(free_mobility, len(bodies))
    passive = _passive_law(model, geometry.coordinate, rate)
    zeros = jnp.zeros_like(rate)
    damper, motor = Law(-passive.damping * rate, zeros, passive.damping), Law(zeros, zeros, zeros)
    parts = _rubbing(model, pose, geometry, memory.twist)
    if not model.topology.actuators:
        tables = _tabled(model, memory, geometry, parts)
        compliance, bias, lateness = _implicit(passive, mobilities, dt, owed)
        return Drives(compliance, bias, zeros, tables, damper, motor, lateness)

    # The kick straddles two steps, so each one's command counts for its share.
    driven, limits_speed = _driven_joints(model), _flags(model, "limits_speed")
    by_position, by_effort = _flags(model, "mode", "position"), _flags(model, "mode", "effort")
    limit = where(by_effort & _flags(model, "limits_effort"), actuators.effort, np.inf)
    limit = where(_flags(model, "mode", "velocity") & limits_speed, actuators.speed, limit)
    old, new = clip(memory.command, -limit, limit), clip(command, -limit, limit)
    target = where(memory.steps == 0, new, new + (old - new) * (owed / duration))
    target = where(by_position & limits_speed, memory.set_point, target)

    stiffness = where(by_position, actuators.stiffness, 0.0)
    force = stiffness * (target - geometry.coordinate[driven])
    force += actuators.damping * (where(by_position, 0.0, target) - rate[driven])
    law = Law(force, stiffness, actuators.damping)

    direct = ~by_effort & ~_flags(model, "limits_effort")
    motor = Law(*(zeros.at[driven[direct]].add(x[direct]) for x in law))
    effort = zeros.at[driven[by_effort]].add(duration * target[by_effort])
    if len(bounded := model.topology.bounded_drives):
        joints = driven[bounded]
        own = Law(*(x[bounded] for x in law))
        compliance, bias, _ = _implicit(own, mobilities[joints], dt, owed)
        parts.insert(
            0, _Bounded(joints, bias - rate[joints], compliance, actuators.effort[bounded])
        )
    tables = _tabled(model, memory, geometry, parts)
    total = Law(*(x + y for x, y in zip(passive, motor, strict=True)))
    compliance, bias, lateness = _implicit(total, mobilities, dt, owed)
    effort = where(memory.broken, 0.0, effort)
    return Drives(compliance, bias, effort, tables, damper, motor, lateness)


def apply_efforts(
    model: Model, geometry: Geometry, mobility: Mobility, effort: Array, twist: Array
) -> Array:
    def push(twist: Array, joint: Array, *bodies: Array) -> Array:
        impulses = take(effort, joint) * take(geometry.axis, joint)
        for body, impulse in zip(bodies, impulses, strict=True):
            twist = add_to(twist, body, take(mobility, body).respond(impulse))
        return twist

    joints = np.unique(_driven_joints(model)[_flags(model, "mode", "effort")])
    return fold(push, twist, np.column_stack([joints, joint_bodies(model)[joints]]))


def advance_set_points(model: Model, set_point: Array, command: Array) -> Array:
    reach = model.actuators.speed * model.dt
    return set_point + clip(command - set_point, -reach, reach)


def _stop_scales(model: Model) -> tuple[np.ndarray, Array]:
    """Each limit's joint, and the factor from its coordinate to its gap in metres."""
    joints, sides = indices(model.topology.stops).T
    angular = np.array([model.topology.joints[joint].is_angular for joint in joints])
    return joints, where(angular, model.joints.size[joints], 1.0) * sides.astype(np.float32)


def find_stops(
    model: Model, pose: Pose, geometry: Geometry, twist: Array, broken: Array, margin: Array
) -> list[Gaps]:
    """The joints' limits, if there are any."""
    if not model.topology.stops:
        return []
    (joints, scale), dt = _stop_scales(model), model.dt
    lower, upper = model.joints.lower[joints], model.joints.upper[joints]
    coordinate = geometry.coordinate[joints]
    gap = scale * (coordinate - where(scale > 0, lower, upper))
    straight = dt * scale * coordinate_rates(model, geometry, twist)[joints]
    may_be_rod = np.array([model.topology.joints[joint].held == (1, 0) for joint in joints])
    idle = broken[joints] | (may_be_rod & (lower == upper))
    # A drive can add far more than gravity in one step, so the margin grows with the joint.
    near = ~idle & (gap < 2 * jnp.abs(straight) + margin + 0.01 * model.joints.size[joints])

    def measure_bend(_: Array) -> Array:
        return scale * _bend(model, pose, geometry, twist)[joints]

    bend = when(near.any(), measure_bend, jnp.zeros_like(gap))
    return [Gaps(_axis_rows(model, geometry, joints, scale), gap, bend[:, None], near, None)]


def driven_impulses(model: Model, drives: Drives, impulses: tuple[Array, ...]) -> Array:
    """The impulse (J,) along each coordinate from efforts, saturating drives and dry friction."""
    if not drives.bounded:
        return drives.effort
    joints = _driven_joints(model)[model.topology.bounded_drives]
    return drives.effort.at[np.append(joints, model.topology.rubbing_joints)].add(
        impulses[-1][:, 0]
    )


def friction_impulses(model: Model, impulses: tuple[Array, ...]) -> Array:
    """The part of `driven_impulses` that is dry friction."""
    topology, axial = model.topology, jnp.zeros_like(model.joints.size)
    if not len(joints := topology.rubbing_joints):
        return axial
    return axial.at[joints].add(impulses[-1][len(topology.bounded_drives) :, 0])


def stop_impulses(model: Model, impulses: tuple[Array, ...]) -> Array:
    """The impulse (J,) along each coordinate from limits, given those in the solver's tables."""
    topology, axial = model.topology, jnp.zeros_like(model.joints.size)
    if not topology.stops:
        return axial
    joints, scale = _stop_scales(model)
    own = impulses[topology.stop_table]
    return axial.at[joints].add(scale * own[:, 0])
