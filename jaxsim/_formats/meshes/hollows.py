"""Where a mesh's hull stands clear of it, and whether anything in the scene could get in there.

A hollow's depth is how far the hull stands from the mesh there. Thickness and breadth are a shape's
least and middle widths. Another shape could enter a hollow that is deeper than:

- a quarter of the mesh's thickness, or a quarter of its own, in general;
- both a quarter of the mesh's thickness and half its own, if it is four times as broad as the mesh
  is long, as a table is, or if the mesh is on a URDF link between two moving joints;
- both 0.3 of the mesh's breadth and half its own, if it is a link of the same robot. That never
  enters a URDF link between two moving joints.

A half-space enters nothing. For a thin sheet, 2 % of its breadth replaces a quarter of its
thickness. A range sensor counts as a shape of the mesh's own size.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np

from jaxsim._formats.meshes.parts import Surface
from jaxsim._formats.meshes.wrapping import BACKING
from jaxsim._math.hulls import principal_axes, span
from jaxsim._math.spatial import cross, unit

Hollows = Literal["auto", "keep", "fill"]

_DEEP = 0.25  # Of a thickness. A shallower hollow is a dent.
_BROAD = 4.0  # Times a mesh's length: what is broader both ways meets it as a floor does.
_WARPED = 0.02  # Of a sheet's breadth: a shallower hollow is a dent, however thin the sheet.
_GAPING = 0.3  # Of a mesh's breadth: a cup or a sleeve, and not the ribs and forks of a casting.
_PROBES = 1000
_SMALL = 0.04  # Of a mesh's length: the radius of a hole that so many probes may miss.


class Girth(NamedTuple):
    thickness: float
    breadth: float
    length: float


class Visitor(NamedTuple):
    """A shape that can touch a mesh. Its lengths are in the mesh's unit."""

    girth: Girth
    is_kin: bool = False  # A link of the same robot, whose joints let it reach little.
    at_limb: bool = False  # The mesh lies between two joints, so it is no tool and no vessel.


class Hollow(NamedTuple):
    depth: float  # The radius of the ball about `mouth` that just touches the mesh.
    mouth: np.ndarray  # (3,) on the hull, or in a sealed cavity.


def girth(points: np.ndarray) -> Girth:
    """Of the hull of a few points (N, 3) that are not on one line."""
    from scipy.spatial import ConvexHull

    least, breadth, length = np.sort(principal_axes(points)[1]).tolist()
    if span(points) == 3:  # The axes of a cube's corners are arbitrary, and its faces are not.
        least = min(least, np.ptp(points @ ConvexHull(points).equations[:, :3].T, axis=0).min())
    return Girth(max(float(least), BACKING * breadth * (span(points) < 3)), breadth, length)


def deep_for(own: Girth) -> float:
    """The depth from which a hollow is part of a mesh's form, as that of a cup or a ring is."""
    return max(_DEEP * own.thickness, _WARPED * own.breadth)


def is_stranger(visitor: Visitor, own: Girth) -> bool:
    """Whether it is likely to come to rest anywhere on the mesh, even with only a corner."""
    return not (visitor.is_kin or visitor.at_limb) and visitor.girth.breadth < _BROAD * own.length


def least_entered(own: Girth, visitors: Collection[Visitor]) -> float:
    """The depth from which a hollow would change how one of these meets the mesh."""

    def depth(visitor: Visitor) -> float:
        thickness, breadth, _ = visitor.girth
        if visitor.is_kin:
            return np.inf if visitor.at_limb else max(_GAPING * own.breadth, breadth / 2)
        if is_stranger(visitor, own):
            return min(deep_for(own), _DEEP * thickness)
        return max(deep_for(own), thickness / 2)

    return min(map(depth, visitors), default=np.inf)


def _evenly(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _PROBES + 1]


def _probes(points: np.ndarray, triangles: np.ndarray, least: float) -> np.ndarray:
    """Points on the hull: all over it, and above the walls of holes too small to hit by chance."""
    from scipy.spatial import ConvexHull

    def areas(corners: np.ndarray) -> np.ndarray:
        return np.asarray(cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))

    skin, walls = triangles, _evenly(triangles)
    aside = 1.2 * least * unit(areas(walls))
    middles = walls.mean(axis=1)
    near = np.concatenate([middles + aside, middles - aside])
    if span(points) == 3:
        hull = ConvexHull(points)
        skin, planes = points[hull.simplices], hull.equations
        # Only a face that is large enough can span a hollow.
        planes = planes[np.argsort(-np.linalg.norm(areas(skin), axis=1))[:_PROBES]]
    else:
        axes = principal_axes(points)[0]
        rim = ConvexHull(points @ axes[:2].T)
        planes = np.column_stack([rim.equations[:, :2] @ axes[:2], rim.equations[:, 2]])
        loop = points[rim.vertices]
        skin = np.stack(np.broadcast_arrays(loop[0], loop[1:-1], loop[2:]), axis=1)
        near = near[:0]
    if least > _SMALL * np.ptp(points, axis=0).max():
        near = near[:0]
    heights = near @ planes[:, :3].T + planes[:, 3]
    top, nearest = heights.max(axis=1), heights.argmax(axis=1)
    lifted = (near - top[:, None] * planes[nearest, :3])[top < -1e-3 * least]

    random, shares = np.random.default_rng(0), np.linalg.norm(areas(skin), axis=1)
    chosen = skin[random.choice(len(skin), _PROBES, p=shares / shares.sum())]
    spread = (random.dirichlet(np.ones(3), _PROBES)[..., None] * chosen).sum(axis=1)
    return np.concatenate([spread, lifted])


def deepest_hollow(mesh: Surface, cavities: np.ndarray, least: float) -> Hollow | None:
    """If it is deeper than `least`. `cavities` (C, 3) has a point in each that is sealed."""
    from scipy.spatial import KDTree
    from trimesh.triangles import closest_point

    if not len(mesh.faces) or least > (size := np.ptp(mesh.points, axis=0).max()):
        return None
    middle, scale = mesh.points.mean(axis=0), 1e3 / size  # trimesh's tolerances are absolute.
    points, least = (mesh.points - middle) * scale, least * scale
    triangles = points[mesh.faces]
    probes = _probes(points, triangles, least)
    probes = np.concatenate([probes, (cavities - middle) * scale])

    def distances(faces: np.ndarray, points: np.ndarray) -> np.ndarray:
        faces, points = np.broadcast_arrays(faces, points[..., None, :])
        found = np.linalg.norm(closest_point(faces, points[:, 0]) - points[:, 0], axis=1)
        # A triangle without area has no closest point, but it has corners.
        return np.asarray(np.fmin(found, np.linalg.norm(faces[:, 0] - points[:, 0], axis=1)))

    # Any triangle bounds a probe's distance from above. The probe with the greatest bound is
    # measured, and the triangle nearest to it tightens the bounds of the rest.
    tree = KDTree(triangles.mean(axis=1), balanced_tree=False, compact_nodes=False)
    bounds = distances(triangles[tree.query(probes, eps=0.5)[1]], probes)
    low, high, deepest = triangles.min(axis=1), triangles.max(axis=1), None
    while (is_open := bounds > least).any():
        probes, bounds = probes[is_open], bounds[is_open]
        probe = probes[index := bounds.argmax()]
        gaps = np.maximum(np.maximum(low - probe, probe - high), 0)
        close = triangles[np.vecdot(gaps, gaps) <= (1.001 * bounds[index]) ** 2]
        exact = distances(close, probe)
        if exact.min() > least:
            deepest = Hollow(float(exact.min() / scale), middle + probe / scale)
            least = 1.05 * exact.min()  # Probes lie no closer together than that.
        bounds = np.minimum(bounds, distances(close[exact.argmin()], probes))
        bounds[index] = 0
    return deepest
