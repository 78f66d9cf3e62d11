"""What acts along a joint's coordinate: springs, dampers, actuators, armature and dry friction.

Arrays here have a row for each of K *axes*: the dofs, and then the joints that are rows. Springs
and dampers are implicit. On a dof they add to its inertia, and on a row they make it give way. What
can saturate is a row of the iterative solver.
"""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, clip, divide, where
from jaxsim._model.stacking import indices
from jaxsim._model.topology import TableSpec, Topology
from jaxsim._model.types import Memory, Model
from jaxsim._physics.constraints.axes import Course, axis_rows, joint_rows
from jaxsim._physics.constraints.holding import greatest_forces, holding_table
from jaxsim._physics.constraints.joints import Geometry, coordinate_rates
from jaxsim._physics.constraints.rows import Table
from jaxsim._physics.dynamics.inertia import Inertia
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.loops import add_to, collect, fold, take, with_rows
from jaxsim._physics.passes import foreseen

_NO_GAIN = 1e-15  # kg: keeps the compliance of a row with neither stiffness nor damping finite.
_SLIGHT = 0.01  # rad/s


class Timing(NamedTuple):
    """When in a kick a spring and a damper act."""

    duration: Array  # () s
    dt: Array
    lag: Array  # s by which the spring is taken later, which damps it.
    lateness: Array  # Of the damping: 0 acts on the old rate, and 1 on the new.


class Law(NamedTuple):
    """A force that is linear in a coordinate and its rate."""

    pull: Array  # At the present coordinate and no rate.
    stiffness: Array
    damping: Array

    def plus(self, other: Law) -> Law:
        return Law(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def timing(self, inertia: Array, dt: Array, owed: Array, ringing: Array = 0.0) -> Timing:
        """Both terms are centred in time, which is second order and stable at any gain.

        What is too fast for the step would then ring. So a damper is taken just late enough not to
        reverse the motion, and a damped spring late enough not to overshoot. Several joints can
        share a motion with less inertia than any one has, which shows only by its `ringing`.
        """
        _, stiffness, damping = self
        duration, held = owed + dt / 2, jnp.maximum(damping, 4 * inertia / dt)
        is_stiff = stiffness * dt > held
        softness = divide(1.0, stiffness, is_stiff)
        criticality = damping**2 * softness / (4 * inertia)  # The damping ratio, squared.
        lag = where(criticality < 1, criticality, 1.0) * (dt - held * softness)
        whole = duration * (damping + lag * stiffness)
        least = whole - inertia - stiffness * dt**2 / 4
        is_late = least * duration > whole * owed
        lateness = where(is_late, divide(least, whole, is_late), owed / duration)
        ringing = where(10 * stiffness * dt**2 < inertia, ringing, 0.0)  # Or the spring made it.
        return Timing(duration, dt, lag, lateness + (1 - lateness) * ringing)

    def added_inertia(self, timing: Timing) -> Array:
        """How much the impulse falls for each m/s that the kick adds to the rate."""
        damping = self.damping + timing.lag * self.stiffness
        return timing.duration * timing.lateness * damping + self.stiffness * timing.dt**2 / 4

    def impulse(self, timing: Timing, rate: Array, change: Array = 0.0) -> Array:
        damping = self.damping + timing.lag * self.stiffness
        return timing.duration * (self.pull - damping * rate) - self.added_inertia(timing) * change


class Laws(NamedTuple):
    rate: Array  # (K,) the lagging one.
    ringing: Array  # (K,)
    passive: Law  # (K,) springs and dampers.
    motor: Law  # (K,) the actuators whose effort has no limit, or is given.
    total: Law  # (K,) both of those, and the other actuators that hold.
    actuators: Law  # (A,) each one.
    holds: Array | None  # (C,) bool for each row of the `holding_table`.
    is_stuck: Array | None  # (n,) bool: dry friction holds the dof.


class Drives(NamedTuple):
    laws: Laws
    inertias: Array  # (K,) that each axis meets.
    timing: Timing
    forces: Array  # (n,) the impulse along each dof, but for its added inertia.
    efforts: Array  # (rows,) that of actuators in effort mode, on the joints that are rows.
    compliance: Array  # (rows,) of those joints' soft rows,
    bias: Array  # and their m/s or rad/s.
    tables: list[Table]


def are_driven(topology: Topology) -> bool:
    return bool(topology.actuators) or any(
        own.is_damped or own.has_friction or own.has_armature or own.kind == "spring"
        for own in topology.joints
    )


def axes_of(topology: Topology, joints: object) -> np.ndarray:
    """The axis of each of these joints, which have a coordinate."""
    forest, rows = topology.forest, topology.row_joints.tolist()
    axes = forest.dof_of | {joint: axis for axis, joint in enumerate(rows, len(forest.dofs))}
    return indices([axes[joint] for joint in indices(joints).tolist()])


def joints_of(topology: Topology) -> tuple[np.ndarray, np.ndarray]:
    """Each axis's joint, and whether it is that joint's coordinate."""
    joints = indices([*(dof.joint for dof in topology.forest.dofs), *topology.row_joints])
    own = axes_of(topology, [*topology.forest.dof_of, *topology.row_joints])
    return joints, np.isin(np.arange(len(joints)), own)


def axis_rates(model: Model, geometry: Geometry | None, twists: Twists) -> Array:
    if geometry is None:
        return twists.rates
    of_rows = coordinate_rates(model, geometry, twists.bodies)[: len(model.topology.row_joints)]
    return jnp.append(twists.rates, of_rows)


def _flags(model: Model, test: str, value: object = True) -> np.ndarray:
    return np.array([getattr(spec, test) == value for spec in model.topology.actuators], bool)


def _driven_axes(model: Model) -> np.ndarray:
    return axes_of(model.topology, [spec.joint for spec in model.topology.actuators])


def spring_stretch(model: Model, joints: np.ndarray, coordinate: Array) -> Array:
    """How far each of these joints is beyond its slack range, if it is a spring; else 0."""
    specs = [model.topology.joints[joint] for joint in joints]
    lower = where(np.array([own.has_lower for own in specs]), model.joints.lower[joints], -np.inf)
    upper = where(np.array([own.has_upper for own in specs]), model.joints.upper[joints], np.inf)
    beyond = coordinate - where(lower == upper, (lower + upper) / 2, clip(coordinate, lower, upper))
    return where(np.array([own.kind == "spring" for own in specs]), beyond, 0.0)


def _passive_law(model: Model, coordinate: Array) -> Law:
    (joints, is_own), rows = joints_of(model.topology), model.joints
    specs, zeros = [model.topology.joints[joint] for joint in joints], jnp.zeros_like(coordinate)
    damping = where(is_own & [own.is_damped for own in specs], rows.damping[joints], 0.0)
    is_spring = np.array([own.kind == "spring" for own in specs])
    if not is_spring.any():
        return Law(zeros, zeros, damping)
    stretch = spring_stretch(model, joints, coordinate)
    taut = is_spring & ((stretch != 0) | (rows.lower == rows.upper)[joints])
    stiffness = where(taut, rows.stiffness[joints], 0.0)
    return Law(-stiffness * stretch, stiffness, damping)


def _actuator_laws(model: Model, memory: Memory, command: Array, coordinate: Array) -> Law:
    actuators, limits_speed = model.actuators, _flags(model, "limits_speed")
    by_position, by_effort = _flags(model, "mode", "position"), _flags(model, "mode", "effort")
    limit = where(_flags(model, "mode", "velocity") & limits_speed, actuators.speed, np.inf)
    limit = where(by_effort & _flags(model, "limits_effort"), actuators.effort, limit)
    # The kick straddles two steps, so each one's command counts for its share.
    old, new = clip(memory.command, -limit, limit), clip(command, -limit, limit)
    past = memory.owed / (memory.owed + model.dt / 2)
    target = where(memory.steps == 0, new, new + (old - new) * past)
    target = where(by_position & limits_speed, memory.set_point, target)

    stiffness = where(by_position, actuators.stiffness, 0.0)
    damping = where(by_effort, 0.0, actuators.damping)
    pull = where(by_position, stiffness * (target - coordinate), damping * target)
    return Law(where(by_effort, target, pull), stiffness, damping)


def _summed(model: Model, values: Array, chosen: np.ndarray) -> Array:
    """(K,) from those of the chosen actuators."""
    zeros = jnp.zeros(len(joints_of(model.topology)[0]), values.dtype)
    return zeros.at[_driven_axes(model)[chosen]].add(values) if len(values) else zeros


def _ringing(model: Model, memory: Memory) -> Array:
    """(n,) 1 if a dof's last two kicks were opposite, and 0 if they were alike or slight."""
    last, coming = (own.rates * (model.dofs.per_size * model.dt) for own in memory.trend)
    earlier = 2 * last - coming
    return jnp.maximum(-2 * last * earlier, 0) / (last**2 + earlier**2 + _SLIGHT**2)


def find_laws(
    model: Model, memory: Memory, command: Array, course: Course, holds: Array | None
) -> Laws:
    topology, geometry, coordinate = model.topology, course.geometry, course.configuration.angles
    if geometry is not None:
        coordinate = jnp.append(coordinate, geometry.coordinate[: len(topology.row_joints)])
    own = _actuator_laws(model, memory, command, coordinate[_driven_axes(model)])
    direct = np.flatnonzero(~_flags(model, "is_bounded_row"))
    passive = _passive_law(model, coordinate)
    motor = Law(*(_summed(model, part[direct], direct) for part in own))
    total, is_stuck = passive.plus(motor), None
    if holds is not None and (table := holding_table(topology)):
        bounded, count = indices(table[1].actuators), len(table[1].actuators)
        parts = (where(holds[:count], part[bounded], 0.0) for part in own)
        total = total.plus(Law(*(_summed(model, part, bounded) for part in parts)))
        if rubbing := table[1].joints[count:]:
            is_stuck = jnp.zeros(len(topology.forest.dofs), bool)
            is_stuck = with_rows(is_stuck, topology.forest.dofs_of(rubbing), holds[count:])
    rate = axis_rates(model, geometry, course.twists)
    ringing = jnp.zeros_like(rate)
    if topology.forest.dofs:
        ringing = jnp.append(_ringing(model, memory), ringing[len(topology.forest.dofs) :])
    return Laws(rate, ringing, passive, motor, total, own, holds, is_stuck)


def _weld(inertia: Array, is_stuck: Array) -> Array:
    """An inertia so great that it stops a dof, yet leaves a rate from which to tell its force."""
    return where(is_stuck, jnp.finfo(inertia.dtype).eps ** -0.75 * lax.stop_gradient(inertia), 0.0)


def stiffening(model: Model, memory: Memory, laws: Laws, dof: Array, inertia: Array) -> Array:
    law = take(laws.total, dof)
    added = law.added_inertia(law.timing(inertia, model.dt, memory.owed, take(laws.ringing, dof)))
    return added if laws.is_stuck is None else added + _weld(inertia, take(laws.is_stuck, dof))


def _row_inertias(model: Model, geometry: Geometry, inertia: Inertia) -> Array:
    """What each joint that is a row meets along its coordinate, as if no other row held."""
    joints = model.topology.row_joints
    rows = joint_rows(model, geometry, joints, jnp.ones(len(joints), model.dt.dtype))

    def meets(row: Array) -> Array:
        inverse = rows.inverse_mass(row, rows.whitened(inertia, row))
        return 1 / (jnp.sum(inverse) + _NO_GAIN)

    return collect(meets, len(joints)) + model.joints.armature[joints]


def _table(
    model: Model, memory: Memory, spec: TableSpec, laws: Laws, course: Course, inertias: Array
) -> Table:
    """Dry friction holds a coordinate still. Holding a row's rate at zero would let it creep."""
    topology, actuators, joints = model.topology, indices(spec.actuators), indices(spec.joints)
    axes, rubbing = axes_of(topology, joints[: len(actuators)]), joints[len(actuators) :]
    law, rate = Law(*(part[actuators] for part in laws.actuators)), laws.rate[axes]
    timing = law.timing(inertias[axes], model.dt, memory.owed)
    give = 1 / (law.added_inertia(timing) + _NO_GAIN)
    still = jnp.zeros(len(rubbing), model.dt.dtype)
    curving = still
    if len(rubbing) and not spec.is_on_dofs:
        curving = course.bend(model)[topology.surveyed(rubbing)] * model.dt / 2
    bias = jnp.append(-rate - give * law.impulse(timing, rate), curving)
    rows = axis_rows(model, course.geometry, spec, jnp.ones_like(bias))
    idle = memory.broken[joints] if laws.holds is None or not spec.is_on_dofs else laws.holds
    bound, compliance = timing.duration * greatest_forces(model, spec), jnp.append(give, still)
    return Table(rows, ~idle, bias[:, None], bound=bound, compliance=compliance)


def find_drives(
    model: Model, memory: Memory, laws: Laws, course: Course, inertia: Inertia
) -> Drives:
    topology = model.topology
    count, rows = len(topology.forest.dofs), topology.row_joints
    inertias = inertia.pivots if count else jnp.zeros(0, model.dt.dtype)
    if len(rows):
        assert course.geometry is not None
        inertias = jnp.append(inertias, _row_inertias(model, course.geometry, inertia))
    timing = laws.total.timing(inertias, model.dt, memory.owed, laws.ringing)
    impulses, added = laws.total.impulse(timing, laws.rate), laws.total.added_inertia(timing)

    forces, by_effort = impulses[:count], np.flatnonzero(_flags(model, "mode", "effort"))
    if laws.is_stuck is not None:
        forces -= _weld(inertia.pivots, laws.is_stuck) * laws.rate[:count]
    efforts = timing.duration * _summed(model, laws.actuators.pull[by_effort], by_effort)[count:]
    soft, armature = impulses[count:] - efforts, model.joints.armature[rows]
    if any(topology.joints[joint].has_armature for joint in rows):
        bend = course.centred_bend(model, inertia.posture, foreseen(memory))
        soft -= timing.duration * armature * bend[: len(rows)]
    compliance = 1 / (added[count:] + armature + _NO_GAIN)
    specs = topology.tables_of("drives").values()
    tables = [_table(model, memory, spec, laws, course, inertias + added) for spec in specs]
    efforts = where(memory.broken[rows], 0.0, efforts)
    return Drives(laws, inertias, timing, forces, efforts, compliance, -soft * compliance, tables)


def held_impulses(model: Model, drives: Drives, inertia: Inertia, rates: Array) -> Array:
    """(C,) of the `holding_table`'s drives if they hold, in a kick that ends at these rates."""
    table, (duration, dt, *timing), laws = holding_table(model.topology), drives.timing, drives.laws
    assert table is not None
    actuators, dofs = indices(table[1].actuators), model.topology.forest.dofs_of(table[1].joints)
    driven, rubbing = dofs[: len(actuators)], dofs[len(actuators) :]
    law, before = Law(*(part[actuators] for part in laws.actuators)), laws.rate[driven]
    own = Timing(duration, dt, *(part[driven] for part in timing))
    stopping = -_weld(inertia.pivots[rubbing], np.True_) * rates[rubbing]
    return jnp.append(law.impulse(own, before, rates[driven] - before), stopping)


def pushing_rows(topology: Topology) -> np.ndarray:
    """The joints that are rows and have an actuator in effort mode."""
    pushed = [own.joint for own in topology.actuators if own.mode == "effort"]
    return indices(np.intersect1d(pushed, topology.row_joints))


def with_efforts(model: Model, geometry: Geometry, efforts: Array, impulses: Array) -> Array:
    """The impulses (B, 6) on the bodies, with the `efforts` of the joints that are rows."""

    def push(impulses: Array, row: Array, *bodies: Array) -> Array:
        for body, own in zip(bodies, take(efforts, row) * take(geometry.axis, row), strict=True):
            impulses = add_to(impulses, body, own)
        return impulses

    topology, joints = model.topology, pushing_rows(model.topology)
    table = np.column_stack([topology.surveyed(joints), topology.joint_bodies[joints]])
    return fold(push, impulses, table)


def advance_set_points(model: Model, set_point: Array, command: Array) -> Array:
    reach = model.actuators.speed * model.dt
    moved = set_point + clip(command - set_point, -reach, reach)
    return where(_flags(model, "limits_speed"), moved, set_point)


def bounded_impulses(model: Model, impulses: tuple[Array, ...]) -> tuple[Array, Array]:
    """(K,) of saturating drives, and of dry friction, from the impulses in the solver's tables."""
    topology = model.topology
    motor = friction = jnp.zeros(len(joints_of(topology)[0]), model.dt.dtype)
    for index, spec in topology.tables_of("drives").items():
        axes, own = axes_of(topology, spec.joints), impulses[index][:, 0]
        count = len(spec.actuators)
        motor = motor.at[axes[:count]].add(own[:count])
        friction = friction.at[axes[count:]].add(own[count:])
    return motor, friction


def axial_impulses(
    model: Model, drives: Drives, change: Array, impulses: tuple[Array, ...]
) -> tuple[Array, Array]:
    """(K,) of all that dissipates and of the actuators, in a kick with this `change` of rates."""
    laws, timing = drives.laws, drives.timing
    motor, friction = bounded_impulses(model, impulses)
    passive, zeros = laws.passive, jnp.zeros_like(change)
    damper = Law(zeros, zeros, passive.damping + timing.lag * passive.stiffness)
    lost = damper.impulse(timing, laws.rate, change) + friction
    return lost, laws.motor.impulse(timing, laws.rate, change) + motor
