"""The model's rows for shapes, and what of a shape is structure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim import _spatial as spatial
from jaxsim._description import Description, Figure, FigureKind, Shape, ShapeKind
from jaxsim._model.mass import MassProperties
from jaxsim._model.rows import stack
from jaxsim._spatial import Array, dot, norm, z_axis

Kinds = tuple[ShapeKind | FigureKind, ShapeKind | FigureKind]

# Contact points that a pair of shapes keeps. A pair lists its shapes in the order used here.
SLOTS: dict[Kinds, int] = {
    ("sphere", "sphere"): 1,
    ("sphere", "capsule"): 1,
    ("sphere", "box"): 1,
    ("capsule", "capsule"): 3,
    ("capsule", "box"): 3,
    ("box", "box"): 4,
    ("disc", "disc"): 1,
    ("disc", "polygon"): 1,
    ("disc", "halfplane"): 1,
    ("polygon", "polygon"): 2,
    ("polygon", "halfplane"): 2,
}


class ShapeSpec(NamedTuple):
    kind: ShapeKind | FigureKind
    body: int
    sides: int = 0  # Of a figure.


class Sides(NamedTuple):
    """The V sides of a figure, about its centre. A figure with fewer repeats its last."""

    start: Array  # (V, 2) m. The side runs from here to the left of its normal.
    normal: Array  # (V, 2)
    length: Array  # (V,) m


class Shapes(NamedTuple):
    """S shapes, each a box of `half` sides grown by `radius`: a sphere's box is a point.

    A polygon lies within its box.
    """

    offset: Array  # (S, 3) m, body frame.
    axes: Array  # (S, 3, 3) columns, body frame.
    half: Array  # (S, 3) m
    radius: Array  # (S,) m
    corner: Array  # (S,) m, from the box's centre to its corners.
    swing: Array  # (S,) m, a bound on their distance from the centre of mass.
    sides: Sides | None = None  # In the plane.


def _boxed(offset: Array, axes: Array, half: Array, radius: Array) -> Shapes:
    return Shapes(offset, axes, half, radius, norm(half), norm(offset) + norm(half))


def _shape_row(shape: Shape, own: MassProperties) -> Shapes:
    axes = spatial.matrix(shape.pose.rotation)
    return _boxed(shape.pose.position - own.centre, axes, shape.half, shape.radius)


def _figure_row(figure: Figure, most_sides: int) -> Shapes:
    corners, count = figure.corners, len(figure.corners)
    low, high = corners.min(axis=0), corners.max(axis=0)
    centre = (low + high) / 2
    this = np.minimum(np.arange(most_sides), count - 1)
    normals = figure.normals[this]
    lengths = dot(corners[(this + 1) % count] - corners[this], spatial.left(normals))
    sides = Sides(corners[this] - centre, normals, lengths)
    return _boxed(centre, np.eye(2), (high - low) / 2, figure.radius)._replace(sides=sides)


def shape_specs(scene: Description) -> tuple[ShapeSpec, ...]:
    specs = [ShapeSpec(shape.kind, shape.body) for shape in scene.shapes]
    return (*specs, *(ShapeSpec(own.kind, own.body, len(own.corners)) for own in scene.figures))


def shape_rows(scene: Description, masses: Sequence[MassProperties]) -> Shapes:
    most_sides = max((len(figure.corners) for figure in scene.figures), default=0)
    rows = [_shape_row(shape, masses[shape.body]) for shape in scene.shapes]
    rows += [_figure_row(figure, most_sides) for figure in scene.figures]
    return stack(rows, _boxed(z_axis(), np.eye(3), z_axis(), 0))
