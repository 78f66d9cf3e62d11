"""Whether two shapes overlap as a file poses them, in NumPy and with nothing to compile."""

from __future__ import annotations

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
    if shape.kind == "cylinder":
        return shape.half[1] * abs(up[..., 1]) + shape.half[0] * spatial.norm(up[..., ::2])
    return spatial.dot(shape.half, abs(up)) + shape.radius


def convex_of(shape: Shape) -> Convex:
    """A finite shape, in the frame in which it has its pose."""
    if shape.hull is not None:
        faces = shape.hull.planes()[0]
    else:
        faces = np.vstack([np.eye(3), -np.eye(3)]) if shape.kind == "box" else _all_round()
    axes = spatial.matrix(shape.pose.rotation)
    local = np.vstack([axes, -axes, faces])
    normals = local @ axes.T
    return Convex(normals, normals @ shape.pose.position + reach_below(shape, -local))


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
