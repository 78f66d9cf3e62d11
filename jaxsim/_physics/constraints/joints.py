"""The geometry of each kind of joint: its equations, its coordinate and their Jacobians."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, apply, cross, dot, join, norm, unit, where
from jaxsim._model.blocks import blocks_of
from jaxsim._model.motion import Configuration
from jaxsim._model.stacking import indices
from jaxsim._model.types import Joints, Model
from jaxsim._physics.loops import collect, take


class Geometry(NamedTuple):
    """J joints at one pose. Jacobians are with respect to the twists of bodies a and b."""

    error: Array  # (J, R) m or rad
    jacobian: Array  # (J, 2, R, 6)
    coordinate: Array  # (J,) m or rad
    axis: Array  # (J, 2, 6), the Jacobian of the coordinate.
    arm: Array  # (J, 3) from the centre of mass of body a to its anchor.


class _Frames(NamedTuple):
    """One joint's two frames in the world."""

    arm_a: Array
    arm_b: Array
    apart: Array  # From b's anchor to a's.
    axes_a: Array  # Rows.
    axes_b: Array
    turn: Array  # The rotation of frame a within frame b.

    def along(self, directions: Array, arm_b: Array) -> Array:
        """The Jacobian (2, n, 6) of a's anchor, relative to the point `arm_b` of b."""
        on_a = join(directions, cross(self.arm_a, directions))
        on_b = join(directions, cross(arm_b, directions))
        return jnp.stack([on_a, -on_b])


_Equations = tuple[Array, Array]  # Values (n,) and their Jacobian (2, n, 6).
_Kind = tuple[list[_Equations], _Equations]  # What is held at zero, and the coordinate.


def _about(directions: Array) -> Array:
    on_a = jnp.concatenate([jnp.zeros_like(directions), directions], axis=-1)
    return jnp.stack([on_a, -on_a])


def _anchors_meet(frames: _Frames) -> _Equations:
    axes = jnp.eye(len(frames.apart), dtype=frames.apart.dtype)
    return frames.apart, frames.along(axes, frames.arm_b)


def _frames_align(frames: _Frames) -> _Equations:
    return where(frames.turn[3] < 0, -2.0, 2.0) * frames.turn[:3], _about(frames.axes_b)


def _offset(frames: _Frames, directions: Array) -> _Equations:
    """The anchors' separation along directions that are fixed in b."""
    return apply(directions, frames.apart), frames.along(directions, frames.arm_b + frames.apart)


def _fixed(frames: _Frames, joint: Joints, previous: Array) -> _Kind:
    nothing = jnp.zeros((1, 3), previous.dtype)
    return [_anchors_meet(frames), _frames_align(frames)], (nothing[:, 0], _about(nothing))


def _hinge(frames: _Frames, joint: Joints, previous: Array) -> _Kind:
    axis, across = frames.axes_a[2], frames.axes_b[:2]
    tilt = apply(across, axis), _about(cross(axis, across))
    angle = spatial.nearest_turn(2 * spatial.angle_of(frames.turn[2], frames.turn[3]), previous)
    return [_anchors_meet(frames), tilt], (angle[None], _about(axis[None]))


def _planar(frames: _Frames, joint: Joints, previous: Array) -> _Kind:
    (_, tilt), angle = _hinge(frames, joint, previous)
    return [_offset(frames, frames.axes_b[2:]), tilt], angle


def _slider(frames: _Frames, joint: Joints, previous: Array) -> _Kind:
    held = [_offset(frames, frames.axes_b[:2]), _frames_align(frames)]
    return held, _offset(frames, frames.axes_b[2:])


def _ball(frames: _Frames, joint: Joints, previous: Array) -> _Kind:
    bend = cross(frames.axes_b[2], frames.axes_a[2])
    swing = spatial.angle_of(norm(bend), dot(frames.axes_b[2], frames.axes_a[2]))
    return [_anchors_meet(frames)], (swing[None], _about(unit(bend, np.zeros(3))[None]))


def _twisting_ball(frames: _Frames, joint: Joints, previous: Array) -> _Kind:
    turn = spatial.apply_transposed(frames.axes_b, spatial.as_vector(frames.turn))
    return [_anchors_meet(frames)], (norm(turn)[None], _about(unit(turn, np.zeros(3))[None]))


def _distance(frames: _Frames, joint: Joints, previous: Array) -> _Kind:
    length = norm(frames.apart)[None]
    jacobian = frames.along(unit(frames.apart, (0, 0, 0))[None], frames.arm_b)
    return [(length - (joint.lower + joint.upper) / 2, jacobian)], (length, jacobian)


def _angle_in_plane(frames: _Frames) -> _Equations:
    return frames.turn[2:], jnp.array([[[0, 0, 1]], [[0, 0, -1]]], frames.turn.dtype)


def _pin(frames: _Frames, joint: Joints, previous: Array) -> _Kind:
    return [_anchors_meet(frames)], _angle_in_plane(frames)


def _rail(frames: _Frames, joint: Joints, previous: Array) -> _Kind:
    return [_offset(frames, frames.axes_b[1:])], _offset(frames, frames.axes_b[:1])


def _orientation(frames: _Frames, joint: Joints, previous: Array) -> _Kind:
    return [_angle_in_plane(frames)], _angle_in_plane(frames)


_KINDS: dict[str, Callable[[_Frames, Joints, Array], _Kind]] = {
    "fixed": _fixed,
    "hinge": _hinge,
    "planar": _planar,
    "slider": _slider,
    "ball": _ball,
    "twisting ball": _twisting_ball,
    "distance": _distance,
    "spring": _distance,
    "pin": _pin,
    "rod": _distance,
    "rail": _rail,
    "orientation": _orientation,
}


def _one_joint(
    kind: str, height: int, joint: Joints, a: Pose, b: Pose, previous: Array
) -> Geometry:
    arm_a = spatial.rotate(a.rotation, joint.frame_a.position)
    arm_b = spatial.rotate(b.rotation, joint.frame_b.position)
    turn_a = spatial.compose(a.rotation, joint.frame_a.rotation)
    turn_b = spatial.compose(b.rotation, joint.frame_b.rotation)
    frames = _Frames(
        arm_a,
        arm_b,
        (a.position - b.position) + (arm_a - arm_b),
        spatial.matrix(turn_a).T,
        spatial.matrix(turn_b).T,
        spatial.compose(spatial.inverse(turn_b), turn_a),
    )
    held, (coordinate, axis) = _KINDS[kind](frames, joint, previous)
    # The coordinate's own row comes next, for a spring, damper or drive to use if there is room.
    errors, jacobians = zip(*held, (jnp.zeros_like(coordinate), axis), strict=True)
    error = jnp.pad(jnp.concatenate(errors), (0, height))[:height]
    jacobian = jnp.pad(jnp.concatenate(jacobians, axis=1), ((0, 0), (0, height), (0, 0)))[
        :, :height
    ]
    return Geometry(error, jacobian, coordinate[0], axis[:, 0], arm_a)


def joint_geometry(
    model: Model, configuration: Configuration, pose: Pose, previous: Array, joints: np.ndarray
) -> Geometry:
    """Of these joints. `previous` (J,) holds recent coordinates, which count a hinge's turns."""
    topology, dof_of = model.topology, model.topology.forest.dof_of
    height = blocks_of(topology).hard.shape[1]
    kinds = sorted({topology.joints[joint].form for joint in joints})
    numbers = indices([kinds.index(topology.joints[joint].form) for joint in joints])
    table = (joints, numbers, *topology.joint_bodies[joints].T)
    rows = model.joints._replace(frame_a=model.joint_frames[0], frame_b=model.joint_frames[1])

    def one(place: Array) -> Geometry:
        index, kind, a, b = take(table, place)
        joint, last = take((rows, previous), index)
        branches = [functools.partial(_one_joint, name, height) for name in kinds]
        return lax.switch(kind, branches, joint, take(pose, a), take(pose, b), last)

    found = collect(one, len(joints))
    if not (is_dof := np.isin(joints, list(dof_of))).any():
        return found
    angles = configuration.angles[indices([dof_of.get(joint, 0) for joint in joints.tolist()])]
    return found._replace(coordinate=where(is_dof, angles, found.coordinate))


@jax.jit
def survey_joints(
    model: Model, configuration: Configuration, pose: Pose, previous: Array
) -> Geometry:
    return joint_geometry(model, configuration, pose, previous, model.topology.surveyed_joints)


def coordinate_rates(
    model: Model, geometry: Geometry, twist: Array, joints: np.ndarray | None = None
) -> Array:
    """Of the `joints` that the geometry is of: by default, the surveyed ones."""
    joints = model.topology.surveyed_joints if joints is None else joints
    return (geometry.axis * twist[model.topology.joint_bodies[joints]]).sum(axis=(1, 2))
