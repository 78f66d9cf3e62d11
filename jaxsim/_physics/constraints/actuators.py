"""From the actuators' commands to the laws of their forces.

A motor's force is affine in its input, its length and its rate, and implicit in the last two. Its
activation moves once a step. Where a command changes, the old and the new are clamped apart, each
for its half of the kick.
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, clip, where
from jaxsim._model.stacking import indices
from jaxsim._model.types import Memory, Model, Motors
from jaxsim._physics.constraints.laws import Law

_GENTLE = 0.25  # Of an inertia: what gains may add to it in a kick.


class Actuation(NamedTuple):
    """A actuators in one kick."""

    law: Law  # Of one that feeds back within a range, this is what it adds to the range's middle,
    middles: Array | None = None  # which is here.
    saturates: Array | None = None  # (A,) bool: it is known to be beyond that range,
    is_clamped: Array | None = None  # or its law has been kept within it.
    changes: Array | None = None  # (A,) from the last command's pull to the coming one's.


def actuator_flags(model: Model, test: str, value: object = True) -> np.ndarray:
    return np.array([getattr(spec, test) == value for spec in model.topology.actuators], bool)


def _past(model: Model, memory: Memory) -> Array:
    """The kick straddles two steps, and the last one's command counts for this share."""
    return where(memory.steps == 0, 0.0, memory.owed / (memory.owed + model.dt / 2))


def _of_drives(model: Model, memory: Memory, command: Array, coordinate: Array) -> Law:
    actuators, limits_speed = model.actuators, actuator_flags(model, "limits_speed")
    by_position, by_velocity, by_effort = (
        actuator_flags(model, "mode", mode) for mode in ("position", "velocity", "effort")
    )
    limit = where(by_velocity & limits_speed, actuators.speed, np.inf)
    limit = where(by_effort & actuator_flags(model, "limits_effort"), actuators.effort, limit)
    old, new = clip(memory.command, -limit, limit), clip(command, -limit, limit)
    target = new + (old - new) * _past(model, memory)
    target = where(by_position & limits_speed, memory.set_point, target)

    stiffness = where(by_position, actuators.stiffness, 0.0)
    damping = where(by_effort, 0.0, actuators.damping)
    pull = where(by_position, stiffness * (target - coordinate), damping * target)
    return Law(where(by_effort, target, pull), stiffness, damping)


def _within(bounds: Array, values: Array) -> Array:
    return clip(values, bounds[:, 0], bounds[:, 1])


def motor_inputs(model: Model, memory: Memory, command: Array) -> Array:
    """(A,) what each motor's gain multiplies: its command, or the activation that follows that."""
    assert model.actuators.motors is not None
    direct = _within(model.actuators.motors.commands, command)
    return where(actuator_flags(model, "dynamics", "none"), direct, memory.set_point)


def _armatures(model: Model) -> Array:
    """(A,) the least inertia that each meets, as far as that is known."""
    joints = indices([own.joint for own in model.topology.actuators])
    return jnp.append(model.joints.armature, 0)[joints]


def _of_motors(
    model: Model, motors: Motors, memory: Memory, command: Array, coordinate: Array, rate: Array
) -> Actuation:
    effort = model.actuators.effort
    feeds_back, is_bounded = (
        ~actuator_flags(model, "mode", "effort"),
        actuator_flags(model, "is_bounded_row"),
    )
    is_clamped = ~feeds_back & actuator_flags(model, "limits_effort")
    middles = where(is_bounded, motors.middle, 0.0)

    def law_of(command: Array) -> Law:
        given = motor_inputs(model, memory, command)
        pull, *slopes = (given[:, None] * motors.gain + motors.bias).T
        stiffness, damping = (where(feeds_back, -slope, 0.0) for slope in slopes)
        pull = where(is_clamped, clip(pull, motors.middle - effort, motors.middle + effort), pull)
        return Law(pull - stiffness * coordinate - middles, stiffness, damping)

    def side_of(law: Law) -> Array:
        force = law.pull - law.damping * rate
        return where(is_bounded & (jnp.abs(force) > effort), jnp.sign(force), 0.0)

    # If the two commands do not saturate alike, each is clamped for its own share of the kick.
    halves = [law_of(own) for own in (memory.command, command)]
    sides = jax.lax.stop_gradient([side_of(own) for own in halves])
    differ, past = (sides[0] != sides[1]) & (_past(model, memory) > 0), _past(model, memory)
    # So is one too weak in its gains for the kick itself to bring it back within its range.
    gains = (halves[1].damping + halves[1].stiffness * model.dt) * model.dt
    is_explicit = differ | (gains < _GENTLE * _armatures(model))
    old, new = (
        jax.tree.map(
            lambda x, y: where(is_explicit & (side != 0), x, y), Law(side * effort, 0.0, 0.0), own
        )
        for own, side in zip(halves, sides, strict=True)
    )
    changes = where(past > 0, new.pull - old.pull, 0.0)
    law = jax.tree.map(lambda x, y: y + (x - y) * past, old, new)
    return Actuation(law, middles, ~is_explicit & (sides[1] != 0), is_explicit, changes)


def actuate(
    model: Model, memory: Memory, command: Array, coordinate: Array, rate: Array
) -> Actuation:
    """Each acts along a `coordinate` (A,), which has a lagging `rate`."""
    if (motors := model.actuators.motors) is None:
        return Actuation(_of_drives(model, memory, command, coordinate))
    return _of_motors(model, motors, memory, command, coordinate, rate)


def advance_set_points(model: Model, set_point: Array, command: Array) -> Array:
    """Or the activations, through one step."""
    if (motors := model.actuators.motors) is None:
        reach = model.actuators.speed * model.dt
        moved = set_point + clip(command - set_point, -reach, reach)
        return where(actuator_flags(model, "limits_speed"), moved, set_point)
    command, lags = _within(motors.commands, command), model.dt / motors.lag
    # The series of exp(x), to a relative x⁵/120. The kernel has no exponential for whole registers.
    growth = 1 + lags * (1 + lags * (1 / 2 + lags * (1 / 6 + lags * (1 / 24))))
    filtered = command + (set_point - command) / growth
    moved = where(
        actuator_flags(model, "dynamics", "filter"), filtered, set_point + model.dt * command
    )
    is_direct = actuator_flags(model, "dynamics", "none")
    return where(is_direct, set_point, _within(motors.activations, moved))
