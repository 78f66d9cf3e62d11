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

from jaxsim._math.spatial import Array, clip, where
from jaxsim._model.specs import TableSpec
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._model.types import Memory, Model
from jaxsim._physics.constraints.actuators import Actuation, actuate, actuator_flags
from jaxsim._physics.constraints.axes import Course, axis_rows, joint_rows
from jaxsim._physics.constraints.holding import greatest_forces, holding_table
from jaxsim._physics.constraints.joints import Geometry, coordinate_rates
from jaxsim._physics.constraints.laws import NO_GAIN, Law, Timing
from jaxsim._physics.constraints.rows import Table
from jaxsim._physics.constraints.tendons import Strung
from jaxsim._physics.dynamics.inertia import Inertia
from jaxsim._physics.dynamics.kinematics import Twists, dof_coordinates
from jaxsim._physics.loops import add_to, collect, fold, take, with_rows
from jaxsim._physics.passes import foreseen

_SLIGHT = 0.01  # rad/s


class Laws(NamedTuple):
    rate: Array  # (K,) the lagging one.
    ringing: Array  # (K,)
    sets_off: Array  # () bool: the kick is the first of a run, and not a sample's.
    passive: Law  # (K,) springs and dampers.
    motor: Law  # (K,) the actuators whose effort has no limit, or is given.
    total: Law  # (K,) both of those, and the other actuators that hold.
    actuators: Law  # (A,) each one.
    changes: Array | None  # (A,) as in `Actuation`.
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
    return bool(topology.actuators or topology.tendons) or any(
        own.is_damped
        or own.has_friction
        or own.has_armature
        or own.kind == "spring"
        or own.is_sprung
        for own in topology.joints
    )


def axes_of(topology: Topology, joints: object) -> np.ndarray:
    """The axis of each of these joints, which have a coordinate."""
    forest, rows = topology.forest, topology.row_joints.tolist()
    axes = forest.dof_of | {joint: axis for axis, joint in enumerate(rows, len(forest.dofs))}
    return indices([axes[joint] for joint in indices(joints).tolist()])


def joints_of(topology: Topology) -> tuple[np.ndarray, np.ndarray]:
    """Each axis's joint, and whether that joint's spring and damper act along it."""
    joints = indices([*(dof.joint for dof in topology.forest.dofs), *topology.row_joints])
    own = axes_of(topology, [*topology.forest.dof_of, *topology.row_joints])
    is_whole = np.array([topology.joints[joint].counts_twist for joint in joints], bool)
    return joints, np.isin(np.arange(len(joints)), own) | is_whole


def axis_rates(model: Model, geometry: Geometry | None, twists: Twists) -> Array:
    if geometry is None:
        return twists.rates
    of_rows = coordinate_rates(model, geometry, twists.bodies)[: len(model.topology.row_joints)]
    return jnp.append(twists.rates, of_rows)


def _driven_axes(model: Model, chosen: np.ndarray) -> np.ndarray:
    return axes_of(model.topology, [model.topology.actuators[index].joint for index in chosen])


def _on_joints(model: Model, flags: np.ndarray) -> np.ndarray:
    """Those of the flagged actuators that act on no tendon."""
    return np.flatnonzero(flags & actuator_flags(model, "tendon", None))


def spring_stretch(model: Model, joints: np.ndarray, coordinate: Array) -> Array:
    """How far each of these joints is beyond where its spring is relaxed, if it has one; else 0."""
    specs = [model.topology.joints[joint] for joint in joints]
    lower = where(np.array([own.has_lower for own in specs]), model.joints.lower[joints], -np.inf)
    upper = where(np.array([own.has_upper for own in specs]), model.joints.upper[joints], np.inf)
    beyond = coordinate - where(lower == upper, (lower + upper) / 2, clip(coordinate, lower, upper))
    wound = where(
        np.array([own.is_sprung for own in specs]), coordinate - model.joints.relaxed[joints], 0.0
    )
    return where(np.array([own.kind == "spring" for own in specs]), beyond, wound)


def _passive_law(model: Model, coordinate: Array) -> Law:
    (joints, is_own), rows = joints_of(model.topology), model.joints
    specs, zeros = [model.topology.joints[joint] for joint in joints], jnp.zeros_like(coordinate)
    is_damped = np.array([own.is_damped for own in specs], bool)
    damping = where(is_own & is_damped, rows.damping[joints], 0.0)
    is_spring = np.array([own.kind == "spring" for own in specs], bool)
    is_sprung = np.array([own.is_sprung for own in specs], bool)
    if not (is_spring | is_sprung).any():
        return Law(zeros, zeros, damping)
    stretch = spring_stretch(model, joints, coordinate)
    taut = is_sprung | (is_spring & ((stretch != 0) | (rows.lower == rows.upper)[joints]))
    stiffness = where(taut, rows.stiffness[joints], 0.0)
    return Law(-stiffness * stretch, stiffness, damping)


def _summed(model: Model, values: Array, chosen: np.ndarray) -> Array:
    """(K,) from those of the chosen actuators."""
    zeros = jnp.zeros(len(joints_of(model.topology)[0]), values.dtype)
    return zeros.at[_driven_axes(model, chosen)].add(values) if len(values) else zeros


def _ringing(model: Model, memory: Memory) -> Array:
    """(n,) 1 if a dof's last two kicks were opposite, and 0 if they were alike or slight."""
    last, coming = (own.rates * (model.dofs.per_size * model.dt) for own in memory.trend)
    earlier = 2 * last - coming
    return jnp.maximum(-2 * last * earlier, 0) / (last**2 + earlier**2 + _SLIGHT**2)


def axis_coordinates(model: Model, course: Course) -> Array:
    own = dof_coordinates(model, course.configuration)
    if course.geometry is None:
        return own
    return jnp.append(own, course.geometry.coordinate[: len(model.topology.row_joints)])


def actuated_motion(
    model: Model, course: Course, strung: Strung | None, twists: Twists
) -> tuple[Array, Array]:
    """(A,) the coordinate that each actuator acts along, and its rate."""
    topology = model.topology
    motion = axis_coordinates(model, course), axis_rates(model, course.geometry, twists)
    places = indices([len(motion[0]) + (own.tendon or 0) for own in topology.actuators])
    chosen = np.flatnonzero(actuator_flags(model, "tendon", None))
    places[chosen] = _driven_axes(model, chosen)
    if strung is not None:
        motion = jnp.append(motion[0], strung.length), jnp.append(motion[1], strung.rates(twists))
    return motion[0][places], motion[1][places]


def find_actuation(
    model: Model, memory: Memory, command: Array, course: Course, strung: Strung | None
) -> Actuation:
    return actuate(model, memory, command, *actuated_motion(model, course, strung, course.twists))


def find_laws(
    model: Model,
    memory: Memory,
    actuation: Actuation,
    course: Course,
    holds: Array | None,
    moves: Array,
) -> Laws:
    topology, geometry, own = model.topology, course.geometry, actuation.law
    is_bounded = actuator_flags(model, "is_bounded_row")
    passive, direct = (
        _passive_law(model, axis_coordinates(model, course)),
        _on_joints(model, ~is_bounded),
    )
    motor = Law(*(_summed(model, part[direct], direct) for part in own))
    if actuation.middles is not None:
        ranged = _on_joints(model, is_bounded)
        motor = motor._replace(pull=motor.pull + _summed(model, actuation.middles[ranged], ranged))
    total, is_stuck = passive.plus(motor), None
    if holds is not None and (table := holding_table(topology)):
        bounded, count = indices(table[1].actuators), len(table[1].actuators)
        parts = (where(holds[:count], part[bounded], 0.0) for part in own)
        total = total.plus(Law(*(_summed(model, part, bounded) for part in parts)))
        if rubbing := table[1].joints[count:]:
            is_stuck = jnp.zeros(len(topology.forest.dofs), bool)
            is_stuck = with_rows(is_stuck, topology.forest.dofs_of(rubbing), holds[count:])
    rate, sets_off = axis_rates(model, geometry, course.twists), moves & ~memory.is_warm
    ringing = jnp.zeros_like(rate)
    if topology.forest.dofs:
        ringing = jnp.append(_ringing(model, memory), ringing[len(topology.forest.dofs) :])
    return Laws(
        rate, ringing, sets_off, passive, motor, total, own, actuation.changes, holds, is_stuck
    )


def _weld(inertia: Array, is_stuck: Array) -> Array:
    """An inertia so great that it stops a dof, yet leaves a rate from which to tell its force."""
    return where(is_stuck, jnp.finfo(inertia.dtype).eps ** -0.75 * lax.stop_gradient(inertia), 0.0)


def stiffening(model: Model, memory: Memory, laws: Laws, dof: Array, inertia: Array) -> Array:
    law = take(laws.total, dof)
    timing = law.timing(inertia, model.dt, memory.owed, take(laws.ringing, dof), laws.sets_off)
    added = law.added_inertia(timing)
    return added if laws.is_stuck is None else added + _weld(inertia, take(laws.is_stuck, dof))


def _row_inertias(model: Model, geometry: Geometry, inertia: Inertia) -> Array:
    """What each joint that is a row meets along its coordinate, as if no other row held."""
    joints = model.topology.row_joints
    rows = joint_rows(model, geometry, joints, jnp.ones(len(joints), model.dt.dtype))

    def meets(row: Array) -> Array:
        inverse = rows.inverse_mass(row, rows.whitened(inertia, row))
        return 1 / (jnp.sum(inverse) + NO_GAIN)

    return collect(meets, len(joints)) + model.joints.armature[joints]


def _table(
    model: Model, memory: Memory, spec: TableSpec, laws: Laws, course: Course, inertias: Array
) -> Table:
    """Dry friction holds a coordinate still. Holding a row's rate at zero would let it creep."""
    topology, actuators, joints = model.topology, indices(spec.actuators), indices(spec.joints)
    axes, rubbing = axes_of(topology, joints[: len(actuators)]), joints[len(actuators) :]
    law, rate = Law(*(part[actuators] for part in laws.actuators)), laws.rate[axes]
    timing = law.timing(inertias[axes], model.dt, memory.owed)
    bias, give = law.as_row(timing, rate)
    still = jnp.zeros(len(rubbing), model.dt.dtype)
    curving = still
    if len(rubbing) and not spec.is_on_dofs:
        curving = course.bend(model)[topology.surveyed(rubbing)] * model.dt / 2
    bias = jnp.append(bias, curving)
    rows = axis_rows(model, course.geometry, spec, jnp.ones_like(bias))
    idle = memory.broken[joints] if laws.holds is None or not spec.is_on_dofs else laws.holds
    bound, compliance = timing.duration * greatest_forces(model, spec), jnp.append(give, still)
    return Table(rows, ~idle, bias[:, None], bound=bound, compliance=compliance)


def _with_late_commands(model: Model, laws: Laws, delay: Array) -> Laws:
    """Commands are taken later by this share (K,) of the kick, as dampers are. A joint so damped
    that it follows them at once would otherwise fall half a step behind."""
    chosen = np.flatnonzero(actuator_flags(model, "tendon", None))
    if laws.changes is None or not len(chosen):
        return laws
    more = with_rows(
        jnp.zeros_like(laws.changes),
        chosen,
        laws.changes[chosen] * delay[_driven_axes(model, chosen)],
    )
    is_direct = ~actuator_flags(model, "is_bounded_row")
    counts = jnp.asarray(is_direct)
    if laws.holds is not None and (table := holding_table(model.topology)):
        counts = with_rows(
            counts, indices(table[1].actuators), laws.holds[: len(table[1].actuators)]
        )

    def raised(law: Law, flags: Array) -> Law:
        return law._replace(pull=law.pull + _summed(model, where(flags, more, 0.0)[chosen], chosen))

    actuators = laws.actuators._replace(pull=laws.actuators.pull + more)
    return laws._replace(
        motor=raised(laws.motor, is_direct), total=raised(laws.total, counts), actuators=actuators
    )


def find_drives(
    model: Model, memory: Memory, laws: Laws, course: Course, inertia: Inertia
) -> Drives:
    topology = model.topology
    count, rows = len(topology.forest.dofs), topology.row_joints
    inertias = inertia.pivots if count else jnp.zeros(0, model.dt.dtype)
    if len(rows):
        assert course.geometry is not None
        inertias = jnp.append(inertias, _row_inertias(model, course.geometry, inertia))
    timing = laws.total.timing(inertias, model.dt, memory.owed, laws.ringing, laws.sets_off)
    follows = jnp.minimum(laws.total.damping * model.dt / inertias, 1) ** 2
    delay = follows * (timing.lateness - memory.owed / timing.duration)
    laws = _with_late_commands(model, laws, delay)
    impulses, added = laws.total.impulse(timing, laws.rate), laws.total.added_inertia(timing)

    forces, by_effort = impulses[:count], _on_joints(model, actuator_flags(model, "mode", "effort"))
    if laws.is_stuck is not None:
        forces -= _weld(inertia.pivots, laws.is_stuck) * laws.rate[:count]
    efforts = timing.duration * _summed(model, laws.actuators.pull[by_effort], by_effort)[count:]
    soft, armature = impulses[count:] - efforts, model.joints.armature[rows]
    if any(topology.joints[joint].has_armature for joint in rows):
        bend = course.centred_bend(model, inertia.posture, foreseen(memory))
        soft -= timing.duration * armature * bend[: len(rows)]
    compliance = 1 / (added[count:] + armature + NO_GAIN)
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
