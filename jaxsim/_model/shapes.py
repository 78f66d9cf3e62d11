"""The model's rows for shapes, and what of a shape is structure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim._description import Description, Figure, Shape
from jaxsim._description.shapes import SHAPES, FigureKind, ShapeKind, ShapeTraits
from jaxsim._math import spatial
from jaxsim._math.hulls import Faces, Hull
from jaxsim._math.spatial import Array, Pose, dot, norm, z_axis
from jaxsim._model.polytopes import Hulls, Wiring, hull_rows, inner_radius, wiring
from jaxsim._model.stacking import indices, stack

Kinds = tuple[ShapeKind | FigureKind, ShapeKind | FigureKind]


def traits_of(kinds: Kinds) -> tuple[ShapeTraits, ShapeTraits]:
    return SHAPES[kinds[0]], SHAPES[kinds[1]]


def slots_of(kinds: Kinds) -> int:
    """The contact points that a pair of shapes keeps."""
    first = SHAPES[kinds[0]]
    return first.slots_on.get(kinds[1], first.slots)


class ShapeSpec(NamedTuple):
    kind: ShapeKind | FigureKind
    link: int
    body: int
    sides: int = 0  # Of a figure.
    faces: Faces = ()  # Of a hull.
    sees: tuple[int, ...] | None = None  # The shapes that it detects, if it is a sensor.
    trigger: int | None = None  # Which sensor that is. The pieces of a mesh share one.
    grid: tuple[int, ...] = ()  # The rows and columns of a height field.

    @property
    def traits(self) -> ShapeTraits:
        return SHAPES[self.kind]

    @property
    def rank(self) -> int:
        """A pair lists the lower first."""
        return list(SHAPES).index(self.kind)


class Sides(NamedTuple):
    """The V sides of a figure, about its centre. A figure with fewer repeats its last."""

    start: Array  # (V, 2) m. The side runs from here to the left of its normal.
    normal: Array  # (V, 2)
    length: Array  # (V,) m


class Shapes(NamedTuple):
    """S shapes, each a box of `half` sides grown by `radius`: a sphere's box is a point.

    A polygon, a cylinder, an ellipsoid and a hull lie within their boxes. A half-space has only
    its frame. A height field's box ends at its highest point, and has no bottom.
    """

    offset: Array  # (S, 3) m, body frame.
    axes: Array  # (S, 3, 3) columns, body frame.
    half: Array  # (S, 3) m
    radius: Array  # (S,) m
    corner: Array  # (S,) m, from the box's centre to its corners.
    swing: Array  # (S,) m, a bound on their distance from the centre of mass.
    inner: Array  # (S,) m, the radius of a ball inside it; of a polygon, half its width.
    # A capsule that holds it, about the same centre. That of a half-space lies along its normal.
    spine: Array  # (S, 3) unit, body frame.
    spine_length: Array  # (S,) m to either side.
    girth: Array  # (S,) m, its radius.
    sides: Sides | None = None  # In the plane.
    hulls: Hulls | None = None
    heights: Array | None = None  # (R, C) m: the rows of each height field in turn, padded.

    @property
    def rows(self) -> Shapes:
        """Only what every shape has a row of."""
        return self._replace(sides=None, hulls=None, heights=None)


def _boxed(traits: ShapeTraits, offset: Array, axes: Array, half: Array, radius: Array) -> Shapes:
    corner, inner, rod = traits.corner(half), half.min() + radius, traits.rod(axes, half, radius)
    return Shapes(offset, axes, half, radius, corner, norm(offset) + corner, inner, *rod)


def _shape_row(shape: Shape, pose: Pose) -> tuple[Shapes, Hull | None]:
    """`pose` is the shape's, in its body."""
    axes, hull, traits = spatial.matrix(pose.rotation), shape.hull, shape.traits
    if shape.heights is not None:
        half = spatial.array([shape.half[0], shape.heights.max(), shape.half[2]])
        return _boxed(traits, pose.position, axes, half, 0.0)._replace(inner=0.0), None
    if hull is None:
        return _boxed(traits, pose.position, axes, shape.half, shape.radius), None
    low, high = hull.vertices.min(axis=0), hull.vertices.max(axis=0)
    row = _boxed(traits, pose.point((low + high) / 2), axes, (high - low) / 2, 0.0)
    hull = hull._replace(vertices=hull.vertices - (low + high) / 2)
    corner = norm(hull.vertices).max()
    return row._replace(
        corner=corner, swing=norm(row.offset) + corner, inner=inner_radius(hull)
    ), hull


def _figure_row(figure: Figure, most_sides: int) -> Shapes:
    corners, count = figure.corners, len(figure.corners)
    low, high = corners.min(axis=0), corners.max(axis=0)
    centre = (low + high) / 2
    this = np.minimum(np.arange(most_sides), count - 1)
    normals = figure.normals[this]
    lengths = dot(corners[(this + 1) % count] - corners[this], spatial.left(normals))
    sides = Sides(corners[this] - centre, normals, lengths)
    heights = dot(normals[:, None], corners)
    inner = (heights.max(axis=1) - heights.min(axis=1)).min() / 2 + figure.radius
    row = _boxed(SHAPES[figure.kind], centre, np.eye(2), (high - low) / 2, figure.radius)
    return row._replace(inner=inner, sides=sides)


def layers_meet(a: Shape | Figure, b: Shape | Figure) -> bool:
    return bool(a.mask >> b.layer & b.mask >> a.layer & 1)


def _seen_by(sensor: Shape, scene: Description) -> tuple[int, ...]:
    """Solid shapes of other bodies, in its layers. What is static sees only what can move."""
    return tuple(
        index
        for index, shape in enumerate(scene.shapes)
        if shape.sensor is None
        and shape.body != sensor.body
        and layers_meet(sensor, shape)
        and any(scene.bodies[own.body].kind != "static" for own in (sensor, shape))
        and not (sensor.traits.is_bottomless and shape.traits.is_bottomless)
    )


def wiring_of(shapes: Sequence[ShapeSpec]) -> Wiring:
    return wiring(tuple(shape.faces for shape in shapes))


def grids_of(shapes: Sequence[ShapeSpec]) -> np.ndarray:
    """(S, 3) each height field's first row of `Shapes.heights`, and its cells along X and Z."""
    rows, columns = np.array([shape.grid or (0, 0) for shape in shapes]).T
    return indices(np.column_stack([np.cumsum(rows) - rows, columns - 1, rows - 1]))


def _height_rows(shapes: Sequence[Shape]) -> Array | None:
    fields = [shape.heights for shape in shapes if shape.heights is not None]
    if len(fields) < 2:
        return spatial.array(fields[0]) if fields else None
    xp, widest = spatial.namespace(fields), max(own.shape[1] for own in fields)
    padded = [xp.pad(own, [(0, 0), (0, widest - own.shape[1])]) for own in fields]
    return spatial.array(xp.concatenate(padded))


def shape_specs(scene: Description, body_of: Sequence[int]) -> tuple[ShapeSpec, ...]:
    triggers = dict.fromkeys(shape.sensor for shape in scene.shapes if shape.sensor is not None)
    rows: dict[str | None, int] = {name: row for row, name in enumerate(triggers)}
    specs = [
        ShapeSpec(
            shape.kind,
            shape.body,
            body_of[shape.body],
            faces=() if shape.hull is None else shape.hull.faces,
            sees=None if shape.sensor is None else _seen_by(shape, scene),
            trigger=rows.get(shape.sensor),
            grid=() if shape.heights is None else shape.heights.shape,
        )
        for shape in scene.shapes
    ]
    for own in scene.figures:
        specs.append(ShapeSpec(own.kind, own.body, body_of[own.body], len(own.corners)))
    return tuple(specs)


def shape_rows(scene: Description, poses: Sequence[Pose]) -> Shapes:
    """`poses` are those of the shapes in space, each in its body."""
    most_sides = max((len(figure.corners) for figure in scene.figures), default=0)
    solids = list(map(_shape_row, scene.shapes, poses))
    rows, hulls = [row for row, _ in solids], hull_rows([hull for _, hull in solids])
    rows += [_figure_row(figure, most_sides) for figure in scene.figures]
    stacked = stack(rows, _boxed(ShapeTraits(), z_axis(), np.eye(3), z_axis(), 0))
    return stacked._replace(hulls=hulls, heights=_height_rows(scene.shapes))
