"""The kinds of shape: the traits that other code asks about, and each one's closed forms.

All take a shape's `half` (3,) and `radius`, either of which may be traced. What a hull or a height
field keeps in tables of its own is worked out from those.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Literal

import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, dot, norm

ShapeKind = Literal[
    "sphere", "capsule", "cylinder", "ellipsoid", "box", "hull", "halfspace", "heightfield"
]
FigureKind = Literal["disc", "polygon", "halfplane"]

Rod = tuple[Array, Array, Array]  # A capsule's unit axis (3,), its half length and its radius.


def ball_profile(bands: int) -> np.ndarray:
    """Of the unit ball, as `ShapeTraits.profile` gives one."""
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, bands + 1)[1:-1]
    return np.array([(0, -1), *zip(np.cos(latitudes), np.sin(latitudes), strict=True), (0, 1)])


@dataclasses.dataclass(frozen=True)
class ShapeTraits:
    """A box of `half` sides, its *core*, grown by `radius`, unless a subclass says otherwise."""

    slots: int = 0  # The contact points that it keeps with its own kind, and with those after it.
    slots_on: Mapping[str, int] = dataclasses.field(default_factory=dict)  # Where that differs.
    is_curved: bool = False
    has_edges: bool = False
    is_ball: bool = False  # Its core is a point.
    is_rod: bool = False  # It fills its `rod`, so its slots follow it however it turns.
    is_axial: bool = False  # It is round about its Y axis, and long or flat along it.
    rolls: bool = False  # Its points of contact travel over it, with no core to stand in.
    is_searched: bool = False  # Its contacts cost enough to be worth a test of boxes first.
    is_bottomless: bool = False  # No ball holds it, and it has no mass.

    @property
    def has_rim(self) -> bool:
        """Whether it can wobble as a coin does, about its Y axis."""
        return self.is_curved and self.has_edges

    def bulk(self, half: Array, radius: Array) -> tuple[Array, Array]:
        """Its volume, and its principal inertias (3,) per unit mass."""
        squares = half**2
        return 8 * half[0] * half[1] * half[2], (squares.sum() - squares) / 3

    def reach(self, half: Array, radius: Array, direction: Array) -> Array:
        """How far it extends along unit vectors (..., 3) in its own axes, and against them."""
        return dot(half, abs(direction)) + radius

    def corner(self, half: Array) -> Array:
        """A bound on the distance of its core from its centre."""
        return norm(half)

    def rod(self, axes: Array, half: Array, radius: Array) -> Rod:
        """A capsule that holds it, about the same centre. The columns of `axes` are its own."""
        is_longest = np.arange(len(half)) == half.argmax()
        girth = norm(spatial.where(is_longest, 0.0, half)) + radius
        return dot(axes, 1.0 * is_longest), half.max(), girth

    def normals(self, half: Array, all_round: np.ndarray) -> np.ndarray:
        """Of planes that wrap it closely, given unit vectors (N, 3) that are spread evenly."""
        return all_round if self.is_curved else np.vstack([np.eye(3), -np.eye(3)])

    def profile(self, bands: int) -> np.ndarray | None:
        """(N, 2) the radii and heights, upwards, of rings about Y that outline its core when scaled
        by `half`. A curve is cut into so many `bands`. None if its core is its box."""
        return None


class _Capsule(ShapeTraits):
    """Along Y. A sphere is one with no straight part."""

    def bulk(self, half: Array, radius: Array) -> tuple[Array, Array]:
        r, h = radius, half[1]
        tube, caps = 2 * np.pi * r**2 * h, 4 / 3 * np.pi * r**3
        along = tube * r**2 / 2 + caps * 0.4 * r**2
        across = tube * (r**2 / 4 + h**2 / 3) + caps * (0.4 * r**2 + h**2 + 0.75 * h * r)
        return tube + caps, spatial.array([across, along, across]) / (tube + caps)


class _Ellipsoid(ShapeTraits):
    """It fills its box."""

    def bulk(self, half: Array, radius: Array) -> tuple[Array, Array]:
        squares, box = half**2, half[0] * half[1] * half[2]
        return 4 / 3 * np.pi * box, (squares.sum() - squares) / 5

    def reach(self, half: Array, radius: Array, direction: Array) -> Array:
        return norm(half * direction)

    def corner(self, half: Array) -> Array:
        return half.max()

    def normals(self, half: Array, all_round: np.ndarray) -> np.ndarray:
        return np.asarray(spatial.unit(all_round / half))  # Those of a ball, squeezed with it.

    def profile(self, bands: int) -> np.ndarray:
        return ball_profile(bands)


class _Cylinder(ShapeTraits):
    """Along Y. It fills its box."""

    def bulk(self, half: Array, radius: Array) -> tuple[Array, Array]:
        r, h = half[0], half[1]
        across = r**2 / 4 + h**2 / 3
        return 2 * np.pi * r**2 * h, spatial.array([across, r**2 / 2, across])

    def reach(self, half: Array, radius: Array, direction: Array) -> Array:
        return half[1] * abs(direction[..., 1]) + half[0] * norm(direction[..., ::2])

    def rod(self, axes: Array, half: Array, radius: Array) -> Rod:
        return axes[:, 1], half[1], half[0]

    def profile(self, bands: int) -> np.ndarray:
        return np.array([(1.0, -1.0), (1.0, 1.0)])


class _Halfspace(ShapeTraits):
    """All that lies below its XZ plane."""

    def rod(self, axes: Array, half: Array, radius: Array) -> Rod:
        """It lies along the normal."""
        return axes[:, 1], half.max(), radius


# In the order in which a pair lists its shapes: floors tend to come last.
SHAPES: dict[ShapeKind | FigureKind, ShapeTraits] = {
    "sphere": _Capsule(1, {"heightfield": 4}, is_curved=True, is_rod=True, is_ball=True),
    "capsule": _Capsule(
        3,
        {"ellipsoid": 1, "halfspace": 2, "heightfield": 4},
        is_curved=True,
        is_rod=True,
        is_axial=True,
    ),
    "ellipsoid": _Ellipsoid(1, {"heightfield": 4}, is_curved=True, rolls=True, is_searched=True),
    "cylinder": _Cylinder(
        5,
        {"heightfield": 6},
        is_curved=True,
        has_edges=True,
        is_axial=True,
        rolls=True,
        is_searched=True,
    ),
    "hull": ShapeTraits(5, {"heightfield": 6}, has_edges=True, is_searched=True),
    "box": ShapeTraits(4, {"heightfield": 6}, has_edges=True),
    "halfspace": _Halfspace(is_bottomless=True, is_rod=True),
    "heightfield": ShapeTraits(is_bottomless=True),
    "disc": ShapeTraits(1, is_curved=True, is_ball=True),
    "polygon": ShapeTraits(2, has_edges=True),
    "halfplane": ShapeTraits(is_bottomless=True),
}
