"""Whether two shapes overlap as a file poses them, in NumPy and with nothing to compile."""

from __future__ import annotations

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from jaxsim._description import Shape
from jaxsim._math import spatial
from jaxsim._math.spatial import Array


class Convex(NamedTuple):
    """The points x with `normals @ x <= offsets`. The first six planes are its bounding box."""

    normals: np.ndarray  # (F, 3) unit: +X, +Y, +Z, -X, -Y, -Z, then its own.
    offsets: np.ndarray  # (F,) m


@functools.cache
def _all_round() -> np.ndarray:
    """Directions 10° apart. Tangent planes across them stand off by under 1 % of a radius."""
    turn, tilt = np.meshgrid(np.radians(range(0, 360, 10)), np.radians(range(-90, 91, 10)))
    directions = [np.cos(tilt) * np.cos(turn), np.sin(tilt), np.cos(tilt) * np.sin(turn)]
    return np.stack(directions, axis=-1).reshape(-1, 3)


def reach_below(shape: Shape, up: Array) -> Array:
    """How far a finite shape reaches under its origin, for unit vectors `up` in its own axes."""
    if shape.hull is not None:
        return -spatial.dot(shape.hull.vertices, up[..., None, :]).min(axis=-1)
    return shape.traits.reach(shape.half, shape.radius, up)


def convex_of(shape: Shape) -> Convex:
    """A finite shape, in the frame in which it has its pose."""
    if shape.hull is not None:
        faces = shape.hull.planes()[0]
    else:
        faces = shape.traits.normals(shape.half, _all_round())
    axes = spatial.matrix(shape.pose.rotation)
    local = np.vstack([axes, -axes, faces])
    normals = local @ axes.T
    return Convex(normals, normals @ shape.pose.position + reach_below(shape, -local))


def field_points(shape: Shape, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(rows, columns, 3) some vertices of a height field, in its own frame."""
    heights = np.asarray(shape.heights)
    x = shape.half[0] * (2 * columns / (heights.shape[1] - 1) - 1)
    z = shape.half[2] * (1 - 2 * rows / (heights.shape[0] - 1))
    return np.stack(np.broadcast_arrays(x, heights[np.ix_(rows, columns)], z[:, None]), axis=-1)


def sinks_into(shape: Shape, field: Shape, depth: float) -> bool:
    """Whether a finite shape lies more than a depth, in m, within a height field.

    It is judged by the field's vertices, and by the shape's lowest point over each face.
    """
    shape = dataclasses.replace(shape, pose=field.pose.inverse().then(shape.pose))
    convex, cells = convex_of(shape), np.array(np.asarray(field.heights).shape[::-1]) - 1
    box = np.array([[-convex.offsets[3], -convex.offsets[2]], convex.offsets[[0, 5]]])
    low, high = (box / field.half[::2] + 1) / 2 * cells
    if (high < 0).any() or (low > cells).any():
        return False
    first = np.clip(np.floor(low), 0, cells - 1).astype(int)
    last = np.clip(np.ceil(high), first + 1, cells).astype(int)
    points = field_points(field, *map(np.arange, first[::-1], last[::-1] + 1))
    sample = points[:: 1 + len(points) // 64, :: 1 + points.shape[1] // 64].reshape(-1, 3)
    if ((sample @ convex.normals.T - convex.offsets).max(axis=1) < -depth).any():
        return True
    start, end, axes = points[:-1, :-1], points[1:, 1:], spatial.matrix(shape.pose.rotation)
    for corners in ((start, points[:-1, 1:], end), (start, end, points[1:, :-1])):
        up = spatial.unit(np.cross(corners[1] - start, corners[2] - start))
        lowest = shape.pose.position + _lowest(shape, up @ axes) @ axes.T
        is_sunk = spatial.dot(lowest - start, up) < -depth
        for a, b in zip(corners, np.roll(corners, -1, axis=0), strict=True):
            is_sunk &= np.cross(b - a, lowest - a)[..., 1] >= 0
        if is_sunk.any():
            return True
    return False


def _lowest(shape: Shape, up: np.ndarray) -> np.ndarray:
    """The points that `reach_below` measures to, which are its slopes."""
    nudges = 1e-6 * np.eye(3)
    behind, ahead = (
        reach_below(shape, spatial.unit(up[..., None, :] + x)) for x in (-nudges, nudges)
    )
    return (behind - ahead) / 2e-6 - reach_below(shape, up)[..., None] * up


def overlap(a: Convex, b: Convex, depth: float) -> bool:
    """Whether they do so by more than a depth, in m."""
    from scipy.optimize import linprog

    if (a.offsets[:6] + np.roll(b.offsets[:6], 3) < depth).any():
        return False
    # The largest ball within both, by its centre and radius.
    normals, offsets = np.vstack([a.normals, b.normals]), np.concatenate([a.offsets, b.offsets])
    rows = np.column_stack([normals, np.ones(len(normals))])
    ball = linprog([0, 0, 0, -1], rows, offsets, bounds=(None, None))
    return bool(ball.success and 2 * ball.x[3] > depth)
