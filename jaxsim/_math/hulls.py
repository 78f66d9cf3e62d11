"""Convex polyhedra: made from plain points, and measured from vertices that may be traced."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, cross, dot, matmul, unit, where

MAX_VERTICES = 64

Faces = tuple[tuple[int, ...], ...]

# Of a hull's half-width. Files round their numbers, which folds a flat face by about so much.
_COPLANAR = 3e-4
_FLAT = 1e-6  # Of the greatest width: thinner than this is no solid.

_GOLDEN = (1 + 5**0.5) / 2
# Each vertex is one of these, with its axes cycled and its signs changed.
_PLATONIC: dict[str, list[tuple[float, float, float]]] = {
    "tetrahedron": [(1, 1, 1)],
    "hexahedron": [(1, 1, 1)],
    "cube": [(1, 1, 1)],
    "octahedron": [(1, 0, 0)],
    "dodecahedron": [(1, 1, 1), (0, 1 / _GOLDEN, _GOLDEN)],
    "icosahedron": [(0, 1, _GOLDEN)],
}


class Solid(NamedTuple):
    """A body of uniform density."""

    volume: Array
    centre: Array  # (3,)
    spread: Array  # (3, 3) its inertia about the centre, per unit mass.

    def stretched(self, by: Array) -> Solid:
        """Under a linear map (3, 3)."""
        moment = matmul(matmul(by, self.spread.trace() / 2 * np.eye(3) - self.spread), by.T)
        volume = self.volume * abs(dot(by[0], cross(by[1], by[2])))
        return Solid(volume, spatial.apply(by, self.centre), moment.trace() * np.eye(3) - moment)


def enclosed(apex: Array, corners: Array) -> Solid:
    """By a closed surface, whose triangles (T, 3, 3) are given from the point `apex`."""
    volumes = dot(corners[:, 0], cross(corners[:, 1], corners[:, 2])) / 6
    shares, sums = volumes / volumes.sum(), corners.sum(axis=1)
    centre = (shares[:, None] * sums).sum(axis=0) / 4
    # The second moment of a tetrahedron with one vertex at the origin.
    points = spatial.namespace(corners).concatenate([corners, sums[:, None]], axis=1)
    moments = (points[..., :, None] * points[..., None, :]).sum(axis=1) / 20
    moment = (shares[:, None, None] * moments).sum(axis=0) - centre[:, None] * centre
    return Solid(abs(volumes.sum()), apex + centre, moment.trace() * np.eye(3) - moment)


def united(solids: Sequence[Solid]) -> Solid:
    """Of plain numbers."""
    volumes, centres, spreads = map(np.array, zip(*solids, strict=True))
    shares = volumes / volumes.sum()
    offsets = centres - (centre := shares @ centres)
    moment = offsets.T * shares @ offsets
    spread = np.tensordot(shares, spreads, 1) + moment.trace() * np.eye(3) - moment
    return Solid(volumes.sum(), centre, spread)


class Hull(NamedTuple):
    vertices: Array  # (V, 3) m, in the shape's frame. They may be traced, stretched or mirrored.
    faces: Faces  # Each one's vertices, counter-clockwise from outside unless mirrored.

    def _fans(self) -> tuple[Array, Array, np.ndarray]:
        """A point inside, the faces' triangles (T, 3, 3) about it, and each one's face."""
        fans = [
            (index, face[0], *side)
            for index, face in enumerate(self.faces)
            for side in itertools.pairwise(face[1:])
        ]
        table, inside = np.array(fans, np.int32), self.vertices.mean(axis=0)
        return inside, (self.vertices - inside)[table[:, 1:]], table[:, 0]

    def planes(self) -> tuple[Array, Array]:
        """Each face's outward unit normal (F, 3), and its distance (F,) from the origin."""
        inside, corners, owner = self._fans()
        corners = corners / (size := abs(corners).max())  # Keeps the products in range.
        areas = cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        member = (np.arange(len(self.faces))[:, None] == owner).astype(np.float32)
        normals = unit(matmul(member, areas))
        middles = matmul(member, corners.mean(axis=1)) / member.sum(axis=1, keepdims=True)
        normals = where(dot(normals, middles)[:, None] < 0, -normals, normals)
        return normals, dot(normals, inside + size * middles)

    def solid(self) -> Solid:
        return enclosed(*self._fans()[:2])

    def heights(self, points: np.ndarray) -> np.ndarray:
        """How far each point lies above the highest face; negative inside."""
        normals, offsets = self.planes()
        highest = np.full(len(points), -np.inf)
        for normal, offset in zip(normals, offsets, strict=True):
            highest = np.maximum(highest, points @ normal - offset)
        return highest


def principal_axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions (3, 3) in which points spread, as rows, most first; and their widths."""
    centred = points - points.mean(axis=0)
    centred = centred / (np.abs(centred).max() or 1.0)
    axes = np.linalg.eigh(centred.T @ centred)[1].T[::-1]
    return axes, np.ptp(points @ axes.T, axis=0)


def span(points: np.ndarray) -> int:
    """3 for a solid, 2 for a flat figure, 1 for a line and 0 for a point."""
    widths = principal_axes(points)[1]
    return int((widths > _FLAT * widths.max()).sum())


def hull_of(points: np.ndarray) -> Hull:
    """The hull of points (N, 3) whose `span` is 3, on at most `MAX_VERTICES` of them.

    `Hull.heights` tells what that has cut off, and where a mesh is concave.
    """
    from scipy.spatial import ConvexHull

    points = np.asarray(points, float)
    axes, widths = principal_axes(points)
    # Stretched to be round, so that a thin plate keeps its rim.
    round_ = 2 * (points - points.mean(axis=0)) @ axes.T / widths * np.sign(np.linalg.det(axes))
    kept = np.sort(ConvexHull(round_).vertices)
    if len(kept) > MAX_VERTICES:
        kept = kept[_outermost((points[kept] - points.mean(axis=0)) / widths.max(), round_[kept])]
    faces = _polygons(round_[kept])
    used = sorted({vertex for face in faces for vertex in face})
    faces = [[used.index(vertex) for vertex in face] for face in faces]
    # In an order that does not depend on the numbers, so that like meshes share a compilation.
    ordered = sorted(tuple(np.roll(face, -np.argmin(face)).tolist()) for face in faces)
    return Hull(points[kept[used]], tuple(ordered))


def _outermost(points: np.ndarray, round_: np.ndarray) -> list[int]:
    """Grows a hull from a tetrahedron, each time by the point that lies farthest outside it."""
    from scipy.spatial import ConvexHull

    chosen = [int(dot(round_, round_).argmax())]
    rest = round_ - round_[chosen[0]]
    for _ in range(3):
        chosen.append(int(dot(rest, rest).argmax()))
        along = unit(rest[chosen[-1]])
        rest = rest - (rest @ along)[:, None] * along
    while len(corners := (hull := ConvexHull(points[chosen])).vertices) < MAX_VERTICES:
        heights = (points @ hull.equations[:, :3].T + hull.equations[:, 3]).max(axis=1)
        if heights.max() < _FLAT / 10:
            break
        chosen.append(int(heights.argmax()))
    return sorted(chosen[corner] for corner in corners)


def _polygons(points: np.ndarray) -> list[list[int]]:
    """The faces of the points' hull, with coplanar triangles merged."""
    from scipy.spatial import ConvexHull

    hull = ConvexHull(points)
    corners, normals = points[hull.simplices], hull.equations[:, :3]
    areas = dot(cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), normals)
    triangles = np.where(areas[:, None] < 0, hull.simplices[:, ::-1], hull.simplices).tolist()
    free, faces = set(range(len(triangles))), []
    for seed in np.argsort(-np.abs(areas)).tolist():
        if seed not in free:
            continue
        level = np.abs(corners @ normals[seed] + hull.equations[seed, 3]).max(axis=1) < _COPLANAR
        region = [seed]
        for triangle in region:
            near = hull.neighbors[triangle].tolist()
            region += [own for own in near if level[own] and own in free and own not in region]
        level_ones = [triangles[own] for own in region]
        outline = _outline(level_ones, points, normals[seed]) if len(region) > 1 else []
        free -= set(region if outline else [seed])
        faces.append(outline or triangles[seed])
    # A vertex on only two faces lies along a straight edge.
    uses = collections.Counter(vertex for face in faces for vertex in face)
    plain = [[vertex for vertex in face if uses[vertex] > 2] for face in faces]
    return plain if min(map(len, plain)) > 2 else faces


def _outline(triangles: list[list[int]], points: np.ndarray, normal: np.ndarray) -> list[int]:
    """The loop around some triangles, or none unless they make up a convex polygon."""
    sides = {side for own in triangles for side in itertools.pairwise([*own, own[0]])}
    rim = [side for side in sides if side[::-1] not in sides]
    following, loop = dict(rim), [rim[0][0]]
    while len(loop) < len(rim):
        loop.append(following[loop[-1]])
    corners = points[loop]
    inward = unit(cross(normal, np.roll(corners, -1, axis=0) - corners))
    convex = (corners @ inward.T - dot(corners, inward)).min() > -4 * _COPLANAR
    return loop if convex and len(set(loop)) == len(rim) else []


def platonic(name: str) -> Hull:
    """In the usual coordinates, scaled to reach 1 along each axis."""
    points = {
        tuple(np.roll(seed, turn) * signs + 0.0)
        for seed in _PLATONIC[name]
        for turn in range(3)
        for signs in itertools.product((1, -1), repeat=3)
        if name != "tetrahedron" or np.prod(signs) > 0
    }
    vertices = np.array(sorted(points))
    return hull_of(vertices / vertices.max())
