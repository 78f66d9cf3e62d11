"""The size and the orientation of a node."""

from __future__ import annotations

import math

import numpy as np

from jaxsim._formats.geometry import about_fixed_axes
from jaxsim._formats.world import schema
from jaxsim._math import spatial
from jaxsim._math.spatial import Array

_GOLDEN = (1 + 5**0.5) / 2

# A solid's half-extent along each axis, for an edge of 1.
HALF_EXTENTS = {
    "tetrahedron": 8**-0.5,
    "hexahedron": 0.5,
    "octahedron": 2**-0.5,
    "dodecahedron": _GOLDEN**2 / 2,
    "icosahedron": _GOLDEN / 2,
}


def half_extents(node: schema.Node) -> Array:
    if node.solid == "sphere":
        return node.radius * np.ones(3)
    if isinstance(node.size, list):
        return spatial.array(node.size) / 2
    return (0.5 if node.size is None else HALF_EXTENTS[node.solid] * node.size) * np.ones(3)


def rotation_of(pose: schema.Pose) -> Array:
    return about_fixed_axes(np.pi / 180 * spatial.array([pose.rx, pose.ry, pose.rz]))


def angles_of(rotation: np.ndarray) -> list[float]:
    """`rx`, `ry` and `rz`. Half angles keep the rotation exact where `ry` is a quarter turn."""
    x, y, z, w = rotation
    total, difference = math.atan2(z + x, w - y), math.atan2(z - x, w + y)
    pitch = 2 * math.atan2(math.hypot(z - x, w + y), math.hypot(z + x, w - y)) - math.pi / 2
    angles = (total - difference, pitch, total + difference)
    return [math.degrees(math.remainder(angle, math.tau)) for angle in angles]
