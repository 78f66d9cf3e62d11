"""A polygon's mass properties, and its division into convex parts."""

from __future__ import annotations

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array

_STRAIGHT = 1e-9  # A vertex this near a line, as a share of the polygon's size, is on it.
_SLIVER = 0.25  # rad: a diagonal that leaves a sharper corner gives way to a cut to a side.


class OutlineError(ValueError):
    """The vertices do not go once round an area."""


class Lamina(NamedTuple):
    centroid: Array  # (2,)
    spread: Array  # m²: inertia about the centroid, for each kilogram.


def _cross(u: Array, v: Array) -> Array:
    return spatial.cross(u, v)[..., 0]


def _following(points: Array) -> Array:
    return spatial.namespace(points).roll(points, -1, axis=0)


def _size(points: Array) -> Array:
    return (points.max(axis=0) - points.min(axis=0)).max()


def lamina(vertices: Array) -> Lamina:
    """Of a uniform sheet with this outline, in either winding."""
    middle = vertices.mean(axis=0)  # Sums about a far origin would lose digits.
    p = vertices - middle
    q = _following(p)
    areas = _cross(p, q)
    shares = spatial.divide(areas, areas.sum(), areas.sum() != 0)
    centroid = (shares[:, None] * (p + q)).sum(axis=0) / 3
    about_middle = (shares * (spatial.dot(p, p + q) + spatial.dot(q, q))).sum() / 6
    return Lamina(middle + centroid, about_middle - spatial.dot(centroid, centroid))


def count_notches(vertices: list[list[float]]) -> int:
    """The corners that turn inwards. Dividing a polygon makes about one more part for each."""
    points = np.array(vertices) - vertices[0]
    sides = _following(points) - points
    winding = np.sign(_cross(points, _following(points)).sum())
    return int((winding * _cross(sides, _following(sides)) < -_STRAIGHT * _size(points) ** 2).sum())


def outward_normals(corners: Array) -> Array:
    """Of each side of a counter-clockwise polygon."""
    return spatial.unit(spatial.left(corners - _following(corners)))


def _distance_to_segment(point: Array, start: Array, end: Array) -> Array:
    along, offset = end - start, point - start
    squared = spatial.dot(along, along)
    share = spatial.clip(spatial.divide(spatial.dot(offset, along), squared, squared > 0), 0.0, 1.0)
    return spatial.norm(offset - share[..., None] * along)


def _segments_cross(a: Array, b: Array, c: Array, d: Array, slack: Array) -> Array:
    """Whether each of ab and cd has its ends on opposite sides of the other, by over `slack`."""

    def straddles(start: Array, end: Array, p: Array, q: Array) -> Array:
        direction = spatial.unit(end - start)
        first, second = _cross(direction, p - start), _cross(direction, q - start)
        return (first * second < 0) & (abs(first) > slack) & (abs(second) > slack)

    return straddles(a, b, c, d) & straddles(c, d, a, b)


def _crosses_itself(points: Array, slack: Array) -> Array:
    ends = _following(points)
    return _segments_cross(points[:, None], ends[:, None], points, ends, slack).any()


def _touches_itself(points: np.ndarray) -> bool:
    """Whether a vertex lies on a side that it is not an end of."""
    near = _distance_to_segment(points[:, None], points, _following(points)) <= _STRAIGHT
    return bool(near.sum() > 2 * len(points))


@dataclasses.dataclass(frozen=True)
class Split:
    """Convex parts that tile a polygon, by the indices of its vertices and then of added points."""

    parts: list[list[int]]  # Each one's corners, counter-clockwise.
    outline: list[int]
    passed: list[tuple[int, int, int]]  # A point that is no corner, and the ends of its side.
    added: list[list[float]]  # For each point at which a cut meets a side, the vertices' weights.

    def _points(self, vertices: Array) -> Array:
        if not self.added:
            return vertices
        added = spatial.apply(vertices.T, np.array(self.added))
        return spatial.namespace(vertices).concatenate([vertices, added])

    def corners(self, vertices: Array) -> list[Array]:
        """Those of each part."""
        points = self._points(vertices)
        return [points[np.array(part, np.int32)] for part in self.parts]

    def holds(self, vertices: Array) -> Array:
        """Whether these vertices, moved from where the split was made, still fit it."""
        rounding = 16 * float(np.finfo(vertices.dtype).eps) * abs(vertices).max()
        slack = 2 * _STRAIGHT * _size(vertices) + rounding
        fits = ~_crosses_itself(vertices[np.array(self.outline, np.int32)], slack)
        for corners in self.corners(vertices):
            heights = spatial.dot(outward_normals(corners), corners[:, None] - corners)
            fits &= (heights <= slack).all() & (heights.min(axis=0) < 0).all()
        triples = self._points(vertices)[np.array(self.passed, np.int32).reshape(-1, 3).T]
        return fits & (_distance_to_segment(*triples) <= slack).all()


def _corners_of(points: np.ndarray, ring: list[int], passed: list) -> list[int]:
    """The ring without the vertices that repeat one or lie along a side, which join `passed`."""
    ring = list(ring)
    while len(ring) > 2:
        here = points[ring]
        aside = _distance_to_segment(here, np.roll(here, 1, axis=0), _following(here))
        if aside[index := int(aside.argmin())] > _STRAIGHT:
            break
        passed.append((ring[index], ring[index - 1], ring[(index + 1) % len(ring)]))
        del ring[index]
    return ring


def _angle(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Counter-clockwise from one direction to another, from 0 to a whole turn."""
    return np.arctan2(_cross(start, end), spatial.dot(start, end)) % (2 * np.pi)


class _Cut(NamedTuple):
    """From a notch to the point that lies `share` of the way along a side."""

    notch: int
    side: int
    share: float
    sharpest: float  # rad, of the corners that it leaves; 0 if it cannot be made.


def _best_diagonal(points: np.ndarray, inner: np.ndarray, notch: int) -> _Cut:
    start, ends = points[notch], _following(points)
    here = _angle(ends[notch] - start, points - start)
    there = _angle(ends - points, start - points)
    # The four angles that each diagonal would make with the sides at its two ends.
    angles = np.stack([here, inner[notch] - here, there, inner - there])
    crossed = _segments_cross(start, points[:, None], points, ends, _STRAIGHT).any(axis=1)
    grazed = (_distance_to_segment(points, start, points[:, None]) <= _STRAIGHT).sum(axis=1) > 2
    sharpest = np.where(crossed | grazed, 0.0, angles.min(axis=0).clip(0))
    sharpest[np.arange(notch - 1, notch + 2) % len(points)] = 0.0
    # Curing a notch saves a part, and is worth a cut that is sharper, but not much sharper.
    convex = angles <= np.pi + _STRAIGHT
    cured = np.sum([convex[:2].all(axis=0), convex[2:].all(axis=0) & (inner > np.pi)], axis=0)
    best = int((sharpest * 4.0**cured).argmax())
    return _Cut(notch, best, 0.0, sharpest[best])


def _bisector(points: np.ndarray, inner: np.ndarray, notch: int) -> _Cut:
    sides, offsets = spatial.unit(_following(points) - points), points - points[notch]
    ray = spatial.rotate(spatial.in_plane(inner[notch] / 2), sides[notch])
    before, after = _cross(offsets, ray), _cross(_following(offsets), ray)
    leaves = (before > 0) & (after <= 0)
    reach = spatial.divide(_cross(offsets, sides), _cross(ray, sides), leaves)
    side = int(np.where(reach > _STRAIGHT, reach, np.inf).argmin())
    share = spatial.divide(before, before - after, leaves)[side]
    is_clear_of_ends = 1e-3 < share < 1 - 1e-3
    sharpest = np.arccos(min(abs(spatial.dot(ray, sides[side])), 1.0))
    return _Cut(notch, side, float(share), sharpest * is_clear_of_ends)


def _best_cut(points: np.ndarray) -> _Cut | None:
    """From the deepest notch of a counter-clockwise polygon; None if it is convex."""
    inner = _angle(_following(points) - points, np.roll(points, 1, axis=0) - points)
    notch = int(inner.argmax())
    if inner[notch] <= np.pi + _STRAIGHT:
        return None
    # A diagonal comes first because it puts no seam in a flat side, for sliding bodies to catch on.
    cut = _best_diagonal(points, inner, notch)
    if cut.sharpest < _SLIVER:
        cut = max(cut, _bisector(points, inner, notch), key=lambda each: each.sharpest)
    if cut.sharpest == 0:
        raise OutlineError("it is too thin to divide into convex parts")
    return cut


@functools.lru_cache(maxsize=256)
def split(vertices: tuple[tuple[float, ...], ...]) -> Split:
    points = np.array(vertices)
    points = (points - points.mean(axis=0)) / (_size(points) or 1.0)
    farthest = points[spatial.norm(points).argmax()]
    if not abs(_cross(farthest, points)).max() > _STRAIGHT:
        raise OutlineError("it has no area")
    passed: list[tuple[int, int, int]] = []
    outline = _corners_of(points, list(range(len(points))), passed)
    corners = points[outline]
    if len(outline) < 3 or _crosses_itself(corners, _STRAIGHT) or _touches_itself(corners):
        raise OutlineError("its outline crosses or touches itself")
    if _cross(corners, _following(corners)).sum() < 0:
        outline.reverse()

    parts, pending, weights = [], [outline], np.eye(len(points))
    while pending:
        ring, placed = pending.pop(), weights @ points
        if (cut := _best_cut(placed[ring])) is None:
            parts.append(_corners_of(placed, ring, passed))
            continue
        start, end = ring[cut.notch], ring[cut.side]
        if cut.share:
            ends = weights[[end, ring[(cut.side + 1) % len(ring)]]]
            end, weights = len(weights), np.vstack([weights, [1 - cut.share, cut.share] @ ends])
            ring = [*ring[: cut.side + 1], end, *ring[cut.side + 1 :]]
        first, second = sorted(map(ring.index, (start, end)))
        pending += [ring[first : second + 1], ring[second:] + ring[: first + 1]]
    return Split(parts, outline, passed, weights[len(points) :].tolist())
