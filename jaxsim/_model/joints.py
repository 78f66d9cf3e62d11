"""The model's rows for joints and actuators in space, and the motions that meet them."""

from __future__ import annotations

from typing import NamedTuple

import jax
import numpy as np

from jaxsim._description import Actuator, Description, Findings, Joint
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, apply, dot, norm, where, z_axis
from jaxsim._model import types
from jaxsim._model.assembly import TURNING, Fitted, Motion, assemble
from jaxsim._model.mass import MassProperties, point_spread, turned
from jaxsim._model.stacking import given
from jaxsim._model.topology import JointSpec
from jaxsim._model.tree import beyond, grow_tree

_DRIVE_FREQUENCY = 2 * np.pi * 10  # rad/s, of a drive that states no gains.


class Jointed(NamedTuple):
    motions: list[Motion]  # Of every body.
    specs: list[JointSpec]
    rows: list[types.Joints]
    fitted: list[Fitted]
    actuators: list[types.Actuators]


def _is_given(number: Array) -> bool:
    return isinstance(number, jax.Array) or bool(number != 0)


def _joint_spec(scene: Description, joint: Joint, in_tree: bool) -> JointSpec:
    ends = (joint.a.body, joint.b.body)
    rests_as_loaded = joint.kind == "spring" and joint.lower is None and joint.upper is None
    is_locked = any(scene.bodies[end].locks_rotation for end in ends)
    may_be_row = not in_tree or is_locked or joint.break_impulse is not None
    return JointSpec(
        joint.kind,
        *ends,
        has_lower=joint.lower is not None or rests_as_loaded,
        has_upper=joint.upper is not None or rests_as_loaded,
        is_damped=joint.damping is not None,
        has_friction=joint.friction is not None,
        has_armature=may_be_row and _is_given(joint.armature),
        can_break=joint.break_impulse is not None,
        may_be_redundant=joint.kind != "spring" and (not in_tree or is_locked),
    )


def _joint_row(
    scene: Description, joint: Joint, fit: Fitted, masses: list[MassProperties]
) -> types.Joints:
    reaches = [
        norm(frame.position) + masses[end.body].size
        for end, frame in ((joint.a, fit.frame_a), (joint.b, fit.frame_b))
        if scene.bodies[end.body].kind == "dynamic"
    ]
    length = fit.position if joint.kind in ("distance", "spring") else 0.0
    # An absent bound is never read, but must differ from the other: equal ones make a rod.
    has_bound = joint.lower is not None or joint.upper is not None
    lower = given(joint.lower, -1.0 if has_bound else length)
    upper = given(joint.upper, 2 * abs(lower) + 1 if has_bound else length)
    return types.Joints(
        fit.frame_a,
        fit.frame_b,
        lower,
        upper,
        joint.stiffness,
        given(joint.damping, 0.0),
        given(joint.break_impulse, 0.0),
        sum(reaches) / len(reaches) + length,
        given(joint.friction, 0.0),
        joint.armature,
    )


def _driven_inertia(
    joint: Joint,
    fit: Fitted,
    driven: list[int],
    motions: list[Motion],
    masses: list[MassProperties],
) -> Array:
    """The inertia, along or about a joint, of the `driven` bodies moving as one."""
    if joint.kind not in TURNING:
        return sum(masses[body].mass for body in driven)
    pivot = motions[joint.a.body].pose.then(fit.frame_a)
    axis = spatial.rotate(pivot.rotation, z_axis())

    def about_axis(pose: spatial.Pose, own: MassProperties) -> Array:
        spread = turned(pose.rotation, own.spread) + point_spread(pose.position - pivot.position)
        return own.mass * dot(axis, apply(spread, axis))

    return sum(about_axis(motions[body].pose, masses[body]) for body in driven)


def _actuator_row(actuator: Actuator, position: Array, inertia: Array) -> types.Actuators:
    by_position = actuator.mode == "position"
    stiffness = given(actuator.stiffness, inertia * _DRIVE_FREQUENCY**2)
    stiff = stiffness > 0
    critical = where(stiff, 2 * (where(stiff, stiffness, 1.0) * inertia) ** 0.5, 0.0)
    return types.Actuators(
        given(actuator.target, position if by_position else 0.0),
        stiffness,
        given(actuator.damping, critical),
        given(actuator.effort, 0.0),
        given(actuator.speed, 0.0),
    )


def fit_joints(scene: Description, masses: list[MassProperties], findings: Findings) -> Jointed:
    branches = grow_tree(scene)
    in_tree = {branch.joint for branch in branches}
    motions, fitted = assemble(scene, branches, masses, findings)

    def actuator_row(actuator: Actuator) -> types.Actuators:
        joint, fit = scene.joints[actuator.joint], fitted[actuator.joint]
        gains = [actuator.damping, *[actuator.stiffness] * (actuator.mode == "position")]
        if actuator.mode == "effort" or all(gain is not None for gain in gains):
            return _actuator_row(actuator, fit.position, 1.0)  # No gain is derived from it.
        ends = [branch.child for branch in branches if branch.joint == actuator.joint]
        ends += [end.body for end in (joint.a, joint.b) if scene.bodies[end.body].kind == "dynamic"]
        inertia = _driven_inertia(joint, fit, beyond(branches, ends[0]), motions, masses)
        return _actuator_row(actuator, fit.position, inertia + joint.armature)

    return Jointed(
        motions,
        [_joint_spec(scene, joint, index in in_tree) for index, joint in enumerate(scene.joints)],
        [_joint_row(scene, *pair, masses) for pair in zip(scene.joints, fitted, strict=True)],
        fitted,
        list(map(actuator_row, scene.actuators)),
    )
