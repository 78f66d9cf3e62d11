"""The pose that an element states, in any of MJCF's forms."""

from __future__ import annotations

import numpy as np

from jaxsim._description import Findings
from jaxsim._formats.mjcf.parts import Part
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, cross, dot, join, unit, where

_LEAST = 1e-14  # Of a squared length. Anything shorter has no direction.


def angle_unit(compiler: Part) -> float:
    """Radians in one of the file's units."""
    return np.pi / 180 if compiler["angle"] == "degree" else 1.0


def direction(vector: Array, part: Part, attribute: str, findings: Findings) -> Array:
    message = f"its {attribute} has no direction. Give it a length."
    findings.require(dot(vector, vector) > _LEAST**2, part.place, message)
    return unit(vector, (0, 0, 0, 1)[-len(vector) :])


def from_wxyz(quaternion: Array) -> Array:
    return unit(join(quaternion[1:], quaternion[:1]), (0, 0, 0, 1))


def to_wxyz(rotation: Array) -> Array:
    return join(rotation[3:], rotation[:3])


def _shortest_from_z(axis: Array) -> Array:
    across, is_low = axis[0] ** 2 + axis[1] ** 2, axis[2] < 0
    # 1 + z, in a form that keeps its digits near -Z.
    scalar = where(is_low, across / where(is_low, 1 - axis[2], 1.0), 1 + axis[2])
    arc = unit(spatial.array([-axis[1], axis[0], 0.0, scalar]), (1, 0, 0, 0))
    return where(is_low & (across < _LEAST), np.array([1.0, 0.0, 0.0, 0.0]), arc)


def from_axes(x: Array, z: Array) -> Array:
    """The rotation that takes X and Z to these unit vectors, which are at right angles."""
    tilt = spatial.from_z(z)
    seen = spatial.rotate(spatial.inverse(tilt), x)
    return spatial.compose(
        tilt, spatial.about(spatial.z_axis(), spatial.angle_of(seen[1], seen[0]))
    )


def _rotation(part: Part, compiler: Part, findings: Findings) -> Array:
    if "quat" in part:
        return from_wxyz(direction(part.vector("quat"), part, "quat", findings))
    if "axisangle" in part:
        axis = direction(spatial.array(part["axisangle"][:3]), part, "axisangle", findings)
        return spatial.about(axis, part["axisangle"][3] * angle_unit(compiler))
    if "zaxis" in part:
        return _shortest_from_z(direction(part.vector("zaxis"), part, "zaxis", findings))
    if "xyaxes" in part:
        x = direction((axes := part.vector("xyaxes"))[:3], part, "xyaxes", findings)
        return from_axes(x, direction(cross(x, axes[3:]), part, "xyaxes", findings))
    rotation = spatial.identity()
    if "euler" in part:
        for letter, angle in zip(compiler["eulerseq"] or "xyz", part["euler"], strict=True):
            axis = np.eye(3)["xyz".index(letter.lower())]
            turn = spatial.about(axis, np.float64(angle_unit(compiler)) * angle)
            # A small letter is an axis that has turned along, and a capital one a fixed axis.
            rotation = spatial.compose(*(rotation, turn)[:: 1 if letter.islower() else -1])
    return rotation


def local_pose(part: Part, compiler: Part, findings: Findings) -> Pose:
    """In the body that it is in."""
    if "fromto" in part:
        start, end = part.vector("fromto").reshape(2, 3)
        axis = direction(start - end, part, "fromto", findings)
        pose = Pose((start + end) / 2, _shortest_from_z(axis))
    else:
        pose = Pose(part.vector("pos"), _rotation(part, compiler, findings))
    return pose if part.frame is None else part.frame.then(pose)
