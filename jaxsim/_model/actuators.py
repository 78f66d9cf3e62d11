"""The model's rows for actuators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim._description import Actuator, Description, DriveMode, Joint, Motor
from jaxsim._description.mass import MassProperties, point_spread, turned
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, apply, dot, where, z_axis
from jaxsim._model.assembly import Fitted, Motion
from jaxsim._model.joints import Jointed
from jaxsim._model.specs import NO_JOINT, ActuatorSpec
from jaxsim._model.stacking import given, stack
from jaxsim._model.tree import beyond, grow_tree
from jaxsim._model.types import UNBOUNDED, Actuators, Motors

_DRIVE_FREQUENCY = 2 * np.pi * 10  # rad/s, of a drive that states no gains.


class Actuated(NamedTuple):
    specs: tuple[ActuatorSpec, ...]
    rows: Actuators
    set_points: Array  # (A,) at the start.


def _driven_inertia(
    joint: Joint,
    fit: Fitted,
    driven: list[int],
    motions: list[Motion],
    masses: Sequence[MassProperties],
) -> Array:
    """The inertia, along or about a joint, of the `driven` bodies moving as one."""
    if not joint.traits.counts_turns:
        return sum(masses[body].mass for body in driven)
    pivot = motions[joint.a.body].pose.then(fit.frame_a)
    axis = spatial.rotate(pivot.rotation, z_axis())

    def about_axis(pose: spatial.Pose, own: MassProperties) -> Array:
        spread = turned(pose.rotation, own.spread) + point_spread(pose.position - pivot.position)
        return own.mass * dot(axis, apply(spread, axis))

    return sum(about_axis(motions[body].pose, masses[body]) for body in driven)


def _actuator_row(actuator: Actuator, position: Array, inertia: Array) -> Actuators:
    by_position = actuator.mode == "position"
    stiffness = given(actuator.stiffness, inertia * _DRIVE_FREQUENCY**2)
    stiff = stiffness > 0
    critical = where(stiff, 2 * (where(stiff, stiffness, 1.0) * inertia) ** 0.5, 0.0)
    return Actuators(
        given(actuator.target, position if by_position else 0.0),
        stiffness,
        given(actuator.damping, critical),
        given(actuator.effort, 0.0),
        given(actuator.speed, 0.0),
    )


def _drives(scene: Description, jointed: Jointed, masses: Sequence[MassProperties]) -> Actuated:
    branches, specs, rows, set_points = grow_tree(scene) if scene.actuators else [], [], [], []
    for own in scene.actuators:
        assert own.joint is not None
        joint, fit, inertia = scene.joints[own.joint], jointed.fitted[own.joint], 1.0
        gains = [own.damping, *[own.stiffness] * (own.mode == "position")]
        if own.mode != "effort" and any(gain is None for gain in gains):
            ends = [branch.child for branch in branches if branch.joint == own.joint]
            ends += [x.body for x in (joint.a, joint.b) if scene.bodies[x.body].kind == "dynamic"]
            driven = beyond(branches, ends[0])
            inertia = _driven_inertia(joint, fit, driven, jointed.motions, masses) + joint.armature
        limits = own.effort is not None, own.speed is not None
        specs.append(ActuatorSpec(own.joint, own.mode, *limits))
        rows.append(_actuator_row(own, fit.position, inertia))
        set_points.append(given(own.set_point, fit.position))
    return Actuated(tuple(specs), stack(rows, Actuators(0, 0, 0, 0, 0)), spatial.array(set_points))


def _motor_row(target: Array | None, motor: Motor) -> Actuators:
    anything = np.array([-UNBOUNDED, UNBOUNDED])
    commands, forces, activations = (
        given(own, anything) for own in (motor.commands, motor.forces, motor.activations)
    )
    gears = motor.gear * spatial.array([1.0, motor.gear, motor.gear])
    middle, effort = motor.gear * forces.mean(), abs(motor.gear) * (forces[1] - forces[0]) / 2
    law = gears * motor.gain, gears * motor.bias
    motors = Motors(motor.gear, *law, middle, commands, activations, motor.lag)
    return Actuators(given(target, 0.0), 0.0, 0.0, effort, 0.0, motors)


def _motors(scene: Description) -> Actuated:
    specs, rows, activations = [], [], []
    for own in scene.actuators:
        motor = own.motor
        assert motor is not None
        joint, limits_effort = given(own.joint, NO_JOINT), motor.forces is not None
        mode: DriveMode = "position" if motor.feeds_back else "effort"
        specs.append(ActuatorSpec(joint, mode, limits_effort, False, own.tendon, motor.dynamics))
        rows.append(_motor_row(own.target, motor))
        activations.append(motor.activation)
    return Actuated(tuple(specs), stack(rows, rows[0]), spatial.array(activations))


def actuate(scene: Description, jointed: Jointed, masses: Sequence[MassProperties]) -> Actuated:
    has_motors = any(own.motor is not None for own in scene.actuators)
    return _motors(scene) if has_motors else _drives(scene, jointed, masses)
