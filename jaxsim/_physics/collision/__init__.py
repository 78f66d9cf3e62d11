"""Closest points of two shapes. Every pair of kinds has a fixed number of slots."""

from collections.abc import Callable

from jaxsim._model.shapes import Kinds
from jaxsim._physics.collision import boxes, figures, rounded
from jaxsim._physics.collision.shapes import Outlook, Placed, Touch

# Functions of two `Placed` shapes and, in the plane, an `Outlook`.
COLLIDE: dict[Kinds, Callable[..., Touch]] = {
    ("sphere", "sphere"): rounded.sphere_sphere,
    ("sphere", "capsule"): rounded.sphere_capsule,
    ("sphere", "box"): rounded.sphere_box,
    ("capsule", "capsule"): rounded.capsule_capsule,
    ("capsule", "box"): rounded.capsule_box,
    ("box", "box"): boxes.box_box,
    ("sphere", "halfspace"): rounded.sphere_halfspace,
    ("capsule", "halfspace"): rounded.capsule_halfspace,
    ("box", "halfspace"): boxes.box_halfspace,
    ("disc", "disc"): figures.disc_disc,
    ("disc", "polygon"): figures.disc_polygon,
    ("disc", "halfplane"): figures.disc_halfplane,
    ("polygon", "polygon"): figures.polygon_polygon,
    ("polygon", "halfplane"): figures.polygon_halfplane,
}

__all__ = ["COLLIDE", "Outlook", "Placed", "Touch"]
