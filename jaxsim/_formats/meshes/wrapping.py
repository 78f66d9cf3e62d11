"""One hull around a mesh, and how the two differ."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jaxsim._math.hulls import MAX_VERTICES, Hull, hull_of, principal_axes, span
from jaxsim._math.spatial import cross, dot

# Each is a share of the mesh's greatest width.
BACKING = 0.01  # The thickness that a flat mesh is given.
NOTICED = 1e-3  # A smaller dent or bulge is not worth a warning.


class Wrapped(NamedTuple):
    hull: Hull
    is_flat: bool
    cut: float  # What reducing the hull's vertices has cut off, as a share of the greatest width.
    is_dented: bool  # Whether some triangles lie within the hull.


def wrap(points: np.ndarray, triangles: np.ndarray) -> Wrapped:
    """Of points (N, 3) that are not on one line, and the triangles (T, 3, 3) among them."""
    (axes, widths), solid = principal_axes(points), points
    if is_flat := span(points) < 3:
        facing = cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        # Without a front, as when it is drawn on both sides, it faces along a positive axis.
        front = dot(facing.sum(axis=0), axes[2]) or axes[2][np.abs(axes[2]).argmax()]
        behind = -np.sign(front) * axes[2] * BACKING * widths.max()
        solid = np.concatenate([points, points + behind])
    hull = hull_of(solid)
    cut = hull.heights(points).max() / widths.max()
    is_reduced = cut > NOTICED / 10 and len(hull.vertices) > MAX_VERTICES * 3 // 4
    dent = -hull.heights(triangles.mean(axis=1)).min(initial=0) / widths.max()
    return Wrapped(hull, is_flat, cut if is_reduced else 0.0, not is_flat and dent > NOTICED)
