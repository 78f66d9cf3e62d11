"""Which hulls a mesh collides as, given what can touch it.

A part that lies within another's hull is left out, as nothing can reach it. A flat part is backed,
behind its front, by 1 % of its width. A drawing with concave or flat parts stays one hull while
nothing could enter its gaps, as when only a floor can touch it.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from jaxsim._formats.meshes import hollows
from jaxsim._formats.meshes.decomposition import decompose
from jaxsim._formats.meshes.hollows import Girth, Hollow, Hollows, Visitor
from jaxsim._formats.meshes.parts import Part, Surface, joined, parts_of
from jaxsim._formats.meshes.wrapping import BACKING, NOTICED, Wrapped
from jaxsim._math.hulls import MAX_VERTICES, Hull, Solid, hull_of, span, united

_FULL = 0.99  # Of its hull's volume, which a convex part fills but for rounding.


class Pieces(NamedTuple):
    hulls: list[Hull]  # In the mesh's own numbers.
    remarks: list[str]  # On how they differ from the mesh.
    loss: float  # The share of its width that reducing a hull cuts off. If any, a remark says so.


def _girth(part: Part, stretch: np.ndarray) -> Girth:
    return hollows.girth(part.wrapped.hull.vertices @ stretch.T)


def _hollow(part: Part, stretch: np.ndarray, least: float) -> Hollow | None:
    cavities = np.reshape(part.cavities, (-1, 3)) @ stretch.T
    return hollows.deepest_hollow(Surface(part.points @ stretch.T, part.faces), cavities, least)


def _is_convex(part: Part) -> bool:
    from scipy.spatial import ConvexHull

    if part.is_closed and abs(part.volume) < _FULL * ConvexHull(part.points).volume:
        return False
    if span(part.points) < 3 or part.wrapped.is_dented:  # What is flat is only a loose face.
        return False
    # A box without a lid has every triangle on its hull.
    least = 10 * NOTICED * np.ptp(part.points, axis=0).max()
    return part.is_closed or _hollow(part, np.eye(3), least) is None


def _is_within(part: Part, hull: Hull) -> bool:
    margin = NOTICED / 10 * np.ptp(part.points, axis=0).max()
    low, high = hull.vertices.min(axis=0) - margin, hull.vertices.max(axis=0) + margin
    if (part.points[0] < low).any() or (part.points[0] > high).any():
        return False
    return bool(hull.heights(part.points).max() <= margin)


def _remarks(kept: Sequence[Wrapped], count: int) -> list[str]:
    """Of the parts that collide as their hulls, among `count` pieces."""
    what, found = "its mesh" if count == 1 else "a part of its mesh", []
    if any(own.is_flat for own in kept):
        found.append(f"{what} is flat, so it is backed by {BACKING:.0%} of its width")
    if cut := max((own.cut for own in kept), default=0):
        found.append(
            f"the hull of {what} is reduced to {MAX_VERTICES} vertices, "
            f"which cuts off up to {cut:.2%} of its width"
        )
    if any(own.is_dented for own in kept):
        found.append(f"{what} is concave, and collides as its convex hull")
    return found


class TriangleMesh:
    """Its points are not on one line. A `stretch` (3, 3) takes them to the scene's lengths."""

    def __init__(self, surfaces: Sequence[Surface]) -> None:
        self._surfaces, self._whole = surfaces, Part(*joined(surfaces))

    @property
    def hull(self) -> Hull:
        return self._whole.wrapped.hull

    @functools.cached_property
    def _parts(self) -> list[Part]:
        parts = parts_of(self._surfaces) or [self._whole]
        if len(parts) == 1:
            parts[0].wrapped = self._whole.wrapped
        return parts

    @functools.cached_property
    def is_made_of_hulls(self) -> bool:
        """As a mesh is that was made for collisions."""
        return all(map(_is_convex, self._parts))

    @functools.cached_property
    def solid(self) -> Solid | None:
        """What it encloses, unless its hulls are just that."""
        if not any(part.is_closed for part in self._parts) or (
            self.is_made_of_hulls and not any(part.wrapped.cut for part in self._parts)
        ):
            return None
        return united([part.solid() for part in self._parts])

    def _deepest(self, stretch: np.ndarray, least: float) -> Hollow | None:
        """The hollow of one hull around all the parts."""
        cavities = [point for part in self._parts for point in part.cavities]
        return _hollow(Part(*joined(self._parts), cavities), stretch, least)

    def hollow_depth(self, pieces: Pieces, stretch: np.ndarray) -> float | None:
        """Of a hollow that is part of its form, if these pieces are one hull that fills it."""
        if len(pieces.hulls) > 1 or self.is_made_of_hulls:
            return None
        hollow = self._deepest(stretch, hollows.deep_for(_girth(self._whole, stretch)))
        return hollow.depth if hollow else None

    def _is_divided(self, stretch: np.ndarray, visitors: Collection[Visitor]) -> bool:
        """A drawing may have a hundred screws, which one hull serves as well against a floor."""
        own = _girth(self._whole, stretch)
        return (
            any(hollows.is_stranger(visitor, own) for visitor in visitors)
            or self.is_made_of_hulls
            or self._deepest(stretch, hollows.least_entered(own, visitors)) is not None
        )

    def _entered(
        self, part: Part, stretch: np.ndarray, visitors: Collection[Visitor], choice: Hollows
    ) -> Hollow | None:
        if choice == "fill" or not (visitors or choice == "keep"):
            return None
        if part.is_closed and not part.wrapped.cut and _is_convex(part):
            return None
        # By the whole mesh's size, or each screw's thread would be a hollow.
        own = _girth(self._whole, stretch)
        least = hollows.least_entered(own, visitors)
        least = min(least, hollows.deep_for(own)) if choice == "keep" else least
        return _hollow(part, stretch, max(least, NOTICED * own.length))

    def pieces(self, stretch: np.ndarray, visitors: Collection[Visitor], choice: Hollows) -> Pieces:
        """Raises `DecompositionError` rather than fill a hollow that a visitor could enter."""
        parts = self._parts
        if len(parts) > 1 and choice != "keep" and not self._is_divided(stretch, visitors):
            return Pieces([self.hull], _remarks([self._whole.wrapped], 1), self._whole.wrapped.cut)
        kept: list[Wrapped] = []
        cut: list[Hull] = []
        for part in parts:
            if any(_is_within(part, own.hull) for own in kept):
                continue
            if hollow := self._entered(part, stretch, visitors, choice):
                back = np.linalg.inv(stretch).T
                stretched = Surface(part.points @ stretch.T, part.faces)
                cut += [hull_of(own.vertices @ back) for own in decompose(stretched, hollow)]
            else:
                kept.append(part.wrapped)
        if len(kept) == 1 and not cut:
            kept = [self._whole.wrapped._replace(is_dented=kept[0].is_dented)]
        remarks = _remarks(kept, len(kept) + len(cut))
        remarks += [f"its mesh is hollow, so it is cut into {len(cut)} convex pieces"] * bool(cut)
        loss = max((own.cut for own in kept), default=0.0)
        return Pieces([own.hull for own in kept] + cut, remarks, loss)
