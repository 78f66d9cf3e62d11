"""What the collision functions take and give."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp

from jaxsim._model.shapes import Sides
from jaxsim._spatial import Array, apply, apply_transposed, dot


class Placed(NamedTuple):
    """A shape in the world: a box of `half` sides, its *core*, grown by `radius`."""

    centre: Array  # (3,)
    axes: Array  # (3, 3) columns
    half: Array  # (3,)
    radius: Array  # ()
    sides: Sides | None = None  # Of a figure, in its own frame.

    @property
    def outline(self) -> Sides:
        assert self.sides is not None
        return self.sides

    def to_local(self, point: Array) -> Array:
        return apply_transposed(self.axes, point - self.centre)

    def to_world(self, point: Array) -> Array:
        return self.centre + apply(self.axes, point)


class Outlook(NamedTuple):
    """What settles which side two figures meet by, when they meet corner to corner."""

    shift: Array  # (2,) m that a moves relative to b in the coming step.
    slack: Array  # m of overlap that still counts as apart.


class Touch(NamedTuple):
    """The slots of one pair: a point on each core, and the normal from b to a."""

    normal: Array  # (slots, 3)
    on_a: Array  # (slots, 3)
    on_b: Array  # (slots, 3)
    valid: Array  # (slots,) bool

    @property
    def core_gap(self) -> Array:
        return dot(self.normal, self.on_a - self.on_b)


def against_plane(points: Array, origin: Array, normal: Array) -> Touch:
    feet = points - dot(points - origin, normal)[:, None] * normal
    return Touch(jnp.tile(normal, (len(points), 1)), points, feet, jnp.ones(len(points), bool))
