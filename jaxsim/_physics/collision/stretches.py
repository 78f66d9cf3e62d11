"""A ray passes through a convex shape along one *stretch*: the distances at which it enters and
leaves, reversed if it misses. A primitive gives those of the parts that it is the union of, for a
ray in its own frame."""

from __future__ import annotations

import functools

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, divide, dot, where, y_axis
from jaxsim._model.shapes import Shapes

Stretch = tuple[Array, Array]


def below(height: Array, climb: Array) -> Stretch:
    """Below a plane, for a ray that starts `height` above it and rises by `climb` a metre."""
    # A ray within rounding of parallel would meet the plane at a distance that means nothing.
    crosses = jnp.abs(climb) > 8 * jnp.finfo(climb.dtype).eps
    crossing, never = divide(-height, climb, crosses), ~crosses & (height > 0)
    enters = where(crosses & (climb < 0), crossing, where(never, np.inf, -np.inf))
    return enters, where(crosses & (climb > 0), crossing, np.inf)


def within(start: Array, direction: Array, radius: Array) -> Stretch:
    """Within a ball about the origin, or a tube if both vectors lie across it."""
    speed = dot(direction, direction)
    moves = speed > jnp.finfo(speed.dtype).eps ** 2
    middle = divide(-dot(start, direction), speed, moves)
    nearest = start + middle * direction
    room = radius**2 - dot(nearest, nearest)
    cuts = moves & (room > 0)
    half = jnp.sqrt(where(cuts, divide(room, speed, cuts), 1.0))
    half = where(cuts, half, where(room > 0, np.inf, -np.inf))
    return middle - half, middle + half


def both(one: Stretch, other: Stretch) -> Stretch:
    return where(other[0] > one[0], other[0], one[0]), where(other[1] < one[1], other[1], one[1])


def slab(start: Array, direction: Array, half: Array) -> Stretch:
    return both(below(start - half, direction), below(-start - half, -direction))


def in_tube(start: Array, direction: Array, radius: Array, half: Array) -> Stretch:
    across = 1 - y_axis()
    tube = within(across * start, across * direction, radius)
    return both(tube, slab(start[1], direction[1], half))


def through_sphere(shape: Shapes, start: Array, direction: Array) -> list[Stretch]:
    return [within(start, direction, shape.radius)]


def through_capsule(shape: Shapes, start: Array, direction: Array) -> list[Stretch]:
    caps = [within(start - end, direction, shape.radius) for end in (shape.half, -shape.half)]
    return [*caps, in_tube(start, direction, shape.radius, shape.half[1])]


def through_box(shape: Shapes, start: Array, direction: Array) -> list[Stretch]:
    return [functools.reduce(both, map(slab, start, direction, shape.half))]


def through_halfspace(shape: Shapes, start: Array, direction: Array) -> list[Stretch]:
    return [below(start[1], direction[1])]
