"""Closest points of two shapes. Every pair of kinds has a fixed number of slots."""

from collections.abc import Callable

from jaxsim._model.topology import ShapeKind
from jaxsim._physics.collision import boxes, rounded
from jaxsim._physics.collision.shapes import Placed, Touch

COLLIDE: dict[tuple[ShapeKind, ShapeKind], Callable[[Placed, Placed], Touch]] = {
    ("sphere", "sphere"): rounded.sphere_sphere,
    ("sphere", "capsule"): rounded.sphere_capsule,
    ("sphere", "box"): rounded.sphere_box,
    ("capsule", "capsule"): rounded.capsule_capsule,
    ("capsule", "box"): rounded.capsule_box,
    ("box", "box"): boxes.box_box,
}

__all__ = ["COLLIDE", "Placed", "Touch"]
