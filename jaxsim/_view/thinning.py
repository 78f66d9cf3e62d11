"""From the meshes of a robot's files to ones that are light enough to draw, and shade well."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from jaxsim._formats.appearance import Triangles
from jaxsim._math.spatial import dot, norm, unit

_CREASE = np.radians(35)  # Faces that meet at more than this have a sharp edge between them.
_FEWEST = 32  # Triangles that a mesh is thinned to.
_AREA_LOST = 0.12
_DIRECTIONS = 96
_KEPT = 512  # Meshes whose results stay in memory, as a slider or another run changes none.


def _areas(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(T, 3) along their normals."""
    a, b, c = points[faces].swapaxes(0, 1)
    return np.cross(b - a, c - a) / 2


@functools.lru_cache(maxsize=_KEPT)
def outline(mesh: Triangles) -> np.ndarray:
    """The vertices that lie farthest in directions spread evenly round, and along the axes."""
    rank = np.arange(_DIRECTIONS)
    turn, rise = rank * np.pi * (3 - 5**0.5), 1 - (2 * rank + 1) / _DIRECTIONS
    across = np.sqrt(1 - rise**2)
    spiral = np.c_[across * np.cos(turn), across * np.sin(turn), rise]
    points = _welded(mesh)[0]
    return points[
        np.unique([(points @ way).argmax() for way in (*spiral, *np.eye(3), *-np.eye(3))])
    ]


@functools.lru_cache(maxsize=_KEPT)
def _welded(mesh: Triangles) -> tuple[np.ndarray, np.ndarray]:
    """Its triangles, each once, sharing their corners. Files often repeat both."""
    used = mesh.points[mesh.faces.ravel()]
    cells = ((used - used.min(axis=0)) / (np.ptp(used, axis=0).max() or 1.0) * 2**20).round()
    keys = cells.astype(np.int64) @ [1, 2**21, 2**42]
    _, firsts, corners = np.unique(keys, return_index=True, return_inverse=True)
    faces = corners.reshape(-1, 3)
    ordered = np.sort(faces, axis=1)
    order = np.lexsort(ordered.T)
    is_new = np.r_[True, np.diff(ordered[order], axis=0).any(axis=1)]
    return used[firsts], faces[np.sort(order[is_new & np.diff(ordered[order]).all(axis=1)])]


@functools.lru_cache(maxsize=_KEPT)
def _size(mesh: Triangles) -> tuple[int, float]:
    """Its number of triangles, and their area."""
    points, faces = _welded(mesh)
    return len(faces), float(norm(_areas(points, faces)).sum())


def shares(meshes: Sequence[Triangles], budget: int) -> dict[Triangles, int]:
    """How many triangles each may keep. Large and detailed ones get more of the `budget`."""
    counts, areas = np.reshape([_size(mesh) for mesh in meshes], (-1, 2)).T
    weights, kept = np.sqrt(counts * areas), counts
    if counts.sum() > budget:
        # The most generous of many rates that fits.
        rates = np.geomspace(1, 64, 64)[:, None] * budget / (weights.sum() or 1.0)
        options = np.minimum(counts, np.maximum(rates * weights, _FEWEST))
        kept = options[max((options.sum(axis=1) <= budget).sum() - 1, 0)]
    return {mesh: int(count) for mesh, count in zip(meshes, kept, strict=True)}


def creased(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With a vertex of its own on each side of a sharp edge, so that smooth shading keeps it."""
    normals, starts = unit(_areas(points, faces), (0, 0, 0)), faces.ravel()
    corner = np.arange(faces.size)
    following = corner - corner % 3 + (corner + 1) % 3
    # Each edge is known by the corner that it starts at. Its twin runs the other way.
    there, back = (
        a * len(points) + b for a, b in ((starts, starts[following]), (starts[following], starts))
    )
    order = np.argsort(there)
    twin = order[np.minimum(np.searchsorted(there[order], back), len(order) - 1)]
    is_smooth = (there[twin] == back) & (
        dot(normals[corner // 3], normals[twin // 3]) > np.cos(_CREASE)
    )
    ties = corner[is_smooth], following[twin[is_smooth]]
    graph = coo_array((np.ones(len(ties[0])), ties), shape=(faces.size,) * 2)
    vertices = connected_components(graph, directed=False)[1]
    return points[starts[np.unique(vertices, return_index=True)[1]]], vertices.reshape(-1, 3)


@functools.lru_cache(maxsize=_KEPT)
def thinned(mesh: Triangles, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Its vertices, and so many triangles, or more if it would lose its shape with those."""
    from fast_simplification import simplify  # type: ignore[import-untyped]

    (points, faces), (most, area) = _welded(mesh), _size(mesh)
    while count < most:
        # The library's tolerances are absolute, so each mesh is given to it at one size.
        middle, size = points.mean(axis=0), np.ptp(points, axis=0).max()
        fewer, left = simplify((points - middle) / size, faces, target_count=count, agg=5)
        # Where some of a mesh will not thin, the library takes the rest away to meet the count.
        if abs(norm(_areas(size * fewer, left)).sum() - area) < _AREA_LOST * area:
            return creased(middle + size * fewer, left.astype(np.int64))
        count = max(count, len(left)) * 3 // 2 + 1
    return creased(points, faces)
