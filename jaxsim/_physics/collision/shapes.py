"""What the collision functions take and give."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import (
    Array,
    Pose,
    apply,
    apply_transposed,
    dot,
    matmul,
    matrix,
    norm,
    unit,
    where,
)
from jaxsim._model.shapes import Shapes, Sides
from jaxsim._physics.loops import take

T = TypeVar("T")


class Placed(NamedTuple):
    """A shape in the world: a box of `half` sides, its *core*, grown by `radius`."""

    centre: Array  # (3,)
    axes: Array  # (3, 3) columns
    half: Array  # (3,)
    radius: Array  # ()
    inner: Array = None  # () m, the radius of a ball inside it.
    sides: Sides | None = None  # Of a figure, in its own frame.

    @classmethod
    def of(cls, shape: Shapes, body: Pose) -> Placed:
        """One row of the model's shapes, at its body's pose. A figure has its body's axes."""
        return cls.turned(shape, body.position, matrix(body.rotation))

    @classmethod
    def turned(cls, shape: Shapes, position: Array, turn: Array) -> Placed:
        axes = matmul(turn, shape.axes) if len(turn) == 3 else turn
        centre = position + apply(turn, shape.offset)
        return cls(centre, axes, shape.half, shape.radius, shape.inner)

    @property
    def outline(self) -> Sides:
        assert self.sides is not None
        return self.sides

    @property
    def size(self) -> Array:
        """m, the radius of a ball around its box."""
        return norm(self.half) + self.radius

    def to_local(self, point: Array) -> Array:
        return apply_transposed(self.axes, point - self.centre)

    def to_world(self, point: Array) -> Array:
        return self.centre + apply(self.axes, point)


class Outlook(NamedTuple):
    """What the coming step holds for a pair. It settles which side two corners meet by."""

    shift: Array  # (3,) m that a moves relative to b in the coming step.
    slack: Array  # m of overlap that still counts as apart.
    reach: Array  # m: a wider gap cannot close.
    shifts: Callable[[Array], Array] | None = None  # The `shift` of any points (N, 3).
    loads: Array = None  # (slots,) N that each bore of late, given with the `shifts`.


class Touch(NamedTuple):
    """The slots of one pair: a point on each core, and the normal from b to a."""

    normal: Array  # (slots, 3)
    on_a: Array  # (slots, 3)
    on_b: Array  # (slots, 3)
    valid: Array  # (slots,) bool

    @property
    def core_gap(self) -> Array:
        return dot(self.normal, self.on_a - self.on_b)

    def deepest(self) -> Touch:
        """One slot: the first, if none is valid."""
        return take(self, where(self.valid, self.core_gap, np.inf).argmin())

    def between_surfaces(self, a: Placed, b: Placed) -> tuple[Array, Array]:
        """The gaps (slots,) of the shapes with their radii, and the points midway across those."""
        gap = self.core_gap - a.radius - b.radius
        return gap, self.on_a - (a.radius + gap / 2)[:, None] * self.normal

    def swapped(self) -> Touch:
        return Touch(-self.normal, self.on_b, self.on_a, self.valid)


def choose(condition: Array, one: T, other: T) -> T:
    """`where` on pytrees. A condition with an axis picks along the first of each of `other`'s."""

    def pick(x: Array, y: Array) -> Array:
        extra = (1,) * (jnp.ndim(y) - jnp.ndim(condition))
        return where(jnp.reshape(condition, (*jnp.shape(condition), *extra)), x, y)

    return jax.tree.map(pick, one, other)


def rod(centre: Array, direction: Array, half_length: Array) -> Placed:
    """A capsule of no thickness. Only its Y axis is set."""
    y = np.array([0, 1, 0], centre.dtype)
    return Placed(centre, direction[:, None] * y, half_length * y, jnp.zeros_like(half_length))


def rod_between(start: Array, end: Array) -> Placed:
    return rod((start + end) / 2, unit(end - start), norm(end - start) / 2)


def one_point(normal: Array, on_a: Array, on_b: Array) -> Touch:
    """In the first of three slots."""
    return Touch._make([*(jnp.tile(x, (3, 1)) for x in (normal, on_a, on_b)), jnp.arange(3) == 0])


def against_plane(points: Array, origin: Array, normal: Array) -> Touch:
    feet = points - dot(points - origin, normal)[:, None] * normal
    return Touch(jnp.tile(normal, (len(points), 1)), points, feet, jnp.ones(len(points), bool))
