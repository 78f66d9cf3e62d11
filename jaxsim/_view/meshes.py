"""Triangles for the shapes of space."""

from __future__ import annotations

import functools
import itertools

import numpy as np
from scipy.spatial import ConvexHull

from jaxsim._description import Shape
from jaxsim._description.convex import field_points
from jaxsim._description.shapes import ball_profile
from jaxsim._formats.appearance import Look, Triangles
from jaxsim._math import spatial
from jaxsim._view.curves import circle
from jaxsim._view.thinning import outline

_SIDES = 24  # A multiple of 4, so that a ball divides into its octants.
_MOST_LINES = 81  # Of a height field's rows, and of its columns, that are drawn.


def corners(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.array(list(itertools.product(*zip(low, high, strict=True))))


def _revolved(profile: np.ndarray, sides: int) -> np.ndarray:
    """The points of rings about Y, and then the poles from the top down."""
    is_ring, (x, z) = profile[:, 0] > 0, circle(1, sides).T
    radii, heights = profile[is_ring].T[..., None]
    rings = np.stack(np.broadcast_arrays(radii * x, heights, radii * z), axis=-1)
    return np.concatenate([rings.reshape(-1, 3), profile[~is_ring][::-1, 1:] * spatial.y_axis()])


@functools.cache
def _unit_ball() -> np.ndarray:
    return _revolved(ball_profile(_SIDES // 2), _SIDES)


def ball(radius: float) -> np.ndarray:
    return radius * _unit_ball()


def rod(start: np.ndarray, end: np.ndarray, radius: float) -> np.ndarray:
    across = spatial.matrix(spatial.from_z(spatial.unit(end - start)))[:, :2]
    ring = circle(radius, _SIDES // 2) @ across.T
    return np.concatenate([start + ring, end + ring])


def arrow(tail: np.ndarray, tip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its vertices and triangles."""
    length, neck = spatial.norm(tip - tail), tip + 0.25 * (tail - tip)
    shaft, triangles = hull(rod(tail, neck, 0.03 * length))
    head, more = hull(np.array([*rod(neck, tip, 0.085 * length)[: _SIDES // 2], tip]))
    return np.concatenate([shaft, head]), np.concatenate([triangles, more + len(shaft)])


def is_round(shape: Shape) -> bool:
    return shape.traits.is_curved and not shape.traits.has_edges


def mesh_of(shape: Shape) -> Triangles | None:
    return shape.mesh if isinstance(shape, Look) else None


def shape_points(shape: Shape) -> np.ndarray:
    """Those whose hull is the shape, in its own frame. A half-space has none, a height field
    those of its surface, and a mesh that is only drawn some of its outermost."""
    if mesh := mesh_of(shape):
        return outline(mesh)
    if shape.heights is not None:
        return field(shape)[0]
    if shape.hull is not None:
        return np.asarray(shape.hull.vertices)
    if (profile := shape.traits.profile(_SIDES // 2)) is not None:
        # The corners of a rim show more than those of a smooth surface.
        return shape.half * _revolved(profile, 2 * _SIDES if shape.traits.has_rim else _SIDES)
    core = np.array(list(itertools.product(*(sorted({0.0 - x, x}) for x in shape.half))))
    return (core[:, None] + ball(shape.radius)).reshape(-1, 3) if shape.radius else core


def field(shape: Shape, seen: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A height field's vertices and triangles, thinned. Some points that are `seen`, in its own
    frame, limit it to the cells under their box."""
    cells = np.array(np.asarray(shape.heights).shape) - 1
    shares = np.array([[0.0, 0.0], [1.0, 1.0]])
    if seen is not None:
        shares = (1 + seen[:, [2, 0]] / shape.half[[2, 0]] * [-1, 1]) / 2
    first = np.clip(np.floor(shares.min(axis=0) * cells), 0, cells - 1)
    last = np.clip(np.ceil(shares.max(axis=0) * cells), first + 1, cells)
    rows, columns = (
        np.unique(np.linspace(*ends, _MOST_LINES).round().astype(int))
        for ends in zip(first, last, strict=True)
    )
    top = field_points(shape, rows, columns).reshape(-1, 3)
    index = np.arange(len(top)).reshape(len(rows), -1)
    quads = [index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]]

    # A low wall all round shows that it is solid.
    rim = np.concatenate([index[0, :-1], index[:-1, -1], index[-1, :0:-1], index[:0:-1, 0]])
    feet, under = top[rim], len(top) + np.arange(len(rim))
    feet[:, 1] = top[:, 1].min() - 0.01 * np.ptp(top, axis=0).max()
    walls = [rim, under, np.roll(under, -1), np.roll(rim, -1)]
    both = np.concatenate([np.stack(quads, axis=-1).reshape(-1, 4), np.stack(walls, axis=-1)])
    return np.concatenate([top, feet]), both[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)


def hull(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its vertices, and its triangles, counter-clockwise from outside."""
    used, triangles = _triangulated(np.asarray(points, float).tobytes())
    return points[used], triangles.copy()


@functools.lru_cache(maxsize=256)  # Few shapes change when a slider moves.
def _triangulated(packed: bytes) -> tuple[np.ndarray, np.ndarray]:
    points = np.frombuffer(packed).reshape(-1, 3)
    centred = points - points.mean(axis=0)
    # Joggled, so that a shape with no thickness has triangles too.
    found = ConvexHull(centred / (abs(centred).max() or 1.0), qhull_options="QJ")
    a, b, c = found.points[found.simplices].swapaxes(0, 1)
    inward = spatial.dot(np.cross(b - a, c - a), found.equations[:, :3]) < 0
    triangles = np.where(inward[:, None], found.simplices[:, ::-1], found.simplices)
    used, renumbered = np.unique(triangles, return_inverse=True)
    return used, renumbered.reshape(-1, 3)
