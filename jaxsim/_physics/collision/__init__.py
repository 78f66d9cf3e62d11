"""Closest points of two shapes. Every pair of kinds has a fixed number of slots.

`SHAPES` in `_description/shapes.py` gives them. So a box that rests on an eight-sided overlap with
another is held by four of its corners.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxsim._math.spatial import Array
from jaxsim._model.shapes import Kinds, Shapes, grids_of, slots_of, wiring_of
from jaxsim._model.topology import Topology
from jaxsim._model.types import Model
from jaxsim._physics.collision import (
    boxes,
    convex,
    cylinders,
    ellipsoids,
    figures,
    hull_pairs,
    rounded,
    stretches,
)
from jaxsim._physics.collision.field_pairs import against_field
from jaxsim._physics.collision.field_parts import CapsuleParts, Parts, PolytopeParts
from jaxsim._physics.collision.fields import Field
from jaxsim._physics.collision.shapes import Outlook, Placed, Touch
from jaxsim._physics.collision.solids import Box, Cylinder, Figure, Polytope, Solid
from jaxsim._physics.collision.stretches import Stretch
from jaxsim._physics.loops import take


class Collider(NamedTuple):
    """How one kind of shape is seen by a search, by a ray and by a height field.

    A hull and a height field read the model's tables, so `solid` and `rays.cast` make theirs.
    """

    solid: Callable[[Placed], Solid] = Solid
    ray: Callable[[Shapes, Array, Array], list[Stretch]] | None = None
    parts: type[Parts] = Parts


COLLIDERS: dict[str, Collider] = {
    "sphere": Collider(Solid, stretches.through_sphere),
    "capsule": Collider(Solid, stretches.through_capsule, CapsuleParts),
    "ellipsoid": Collider(
        ellipsoids.Ellipsoid, ellipsoids.through_ellipsoid, ellipsoids.EllipsoidParts
    ),
    "cylinder": Collider(Cylinder, cylinders.through_cylinder, cylinders.CylinderParts),
    "hull": Collider(parts=PolytopeParts),
    "box": Collider(Box.of, stretches.through_box, PolytopeParts),
    "halfspace": Collider(ray=stretches.through_halfspace),
    "heightfield": Collider(),
    "disc": Collider(),
    "polygon": Collider(Figure),
    "halfplane": Collider(),
}

# By what each takes: two shapes; two figures and an `Outlook`; a shape and a `Solid`; two of those.
_OF_SHAPES: dict[Kinds, Callable[[Placed, Placed], Touch]] = {
    ("sphere", "sphere"): rounded.sphere_sphere,
    ("sphere", "capsule"): rounded.sphere_capsule,
    ("sphere", "box"): rounded.sphere_box,
    ("sphere", "halfspace"): rounded.sphere_halfspace,
    ("capsule", "capsule"): rounded.capsule_capsule,
    ("capsule", "box"): rounded.capsule_box,
    ("capsule", "halfspace"): rounded.capsule_halfspace,
    ("box", "box"): boxes.box_box,
    ("box", "halfspace"): boxes.box_halfspace,
}
_OF_FIGURES: dict[Kinds, Callable[[Placed, Placed, Outlook], Touch]] = {
    ("disc", "disc"): figures.disc_disc,
    ("disc", "polygon"): figures.disc_polygon,
    ("disc", "halfplane"): figures.disc_halfplane,
    ("polygon", "polygon"): figures.polygon_polygon,
    ("polygon", "halfplane"): figures.polygon_halfplane,
}
_OF_ROUNDED: dict[Kinds, Callable[..., Touch]] = {
    ("sphere", "cylinder"): cylinders.sphere_cylinder,
    ("sphere", "hull"): hull_pairs.sphere_hull,
    ("capsule", "cylinder"): cylinders.capsule_cylinder,
    ("capsule", "hull"): hull_pairs.capsule_hull,
}
_OF_SOLIDS: dict[Kinds, Callable[..., Touch]] = {
    ("sphere", "ellipsoid"): ellipsoids.sphere_ellipsoid,
    ("capsule", "ellipsoid"): ellipsoids.capsule_ellipsoid,
    ("ellipsoid", "ellipsoid"): ellipsoids.ellipsoid_ellipsoid,
    ("ellipsoid", "cylinder"): ellipsoids.ellipsoid_faced,
    ("ellipsoid", "hull"): ellipsoids.ellipsoid_faced,
    ("ellipsoid", "box"): ellipsoids.ellipsoid_faced,
    ("ellipsoid", "halfspace"): ellipsoids.ellipsoid_halfspace,
}


class Scenery(NamedTuple):
    """Shapes that are no part of a step, with all that a ray needs of a `Model`."""

    dt: Array
    shapes: Shapes
    topology: Topology


def solid(model: Model | Scenery, among: np.ndarray, index: Array, shape: Placed) -> Solid:
    """The scene's shape `index`, which is one of the shapes `among`, all of one kind."""
    specs = model.topology.shapes
    kind = specs[among[0]].kind
    if kind == "hull":
        assert model.shapes.hulls is not None
        return Polytope(shape, model.shapes.hulls, wiring_of(specs), index, among)
    if kind == "heightfield":
        grid = take(grids_of(specs), index if len(among) > 1 else among[0])
        return Field(shape, model.shapes.heights, grid[0], grid[1:])
    return COLLIDERS[kind].solid(shape)


def collide(kinds: Kinds, a: Solid, b: Solid, outlook: Outlook) -> Touch:
    if kinds in _OF_SHAPES:
        return _OF_SHAPES[kinds](a.shape, b.shape)
    if kinds in _OF_FIGURES:
        return _OF_FIGURES[kinds](a.shape, b.shape, outlook)
    if kinds in _OF_ROUNDED:
        return _OF_ROUNDED[kinds](a.shape, b)
    if kinds in _OF_SOLIDS:
        return _OF_SOLIDS[kinds](a, b)
    if isinstance(b, Field):
        return against_field(a, b, outlook, COLLIDERS[kinds[0]].parts, slots_of(kinds))
    assert isinstance(a, Polytope | Cylinder)
    if isinstance(b, Polytope | Cylinder):
        return convex.convex_convex(a, b, outlook)
    return convex.convex_halfspace(a, b.shape)


__all__ = ["COLLIDERS", "Outlook", "Placed", "Solid", "Touch", "collide", "solid"]
