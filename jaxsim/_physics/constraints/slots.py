"""The rows of one pair of shapes, from their closest points."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import (
    Array,
    apply,
    cross,
    dot,
    unit,
    where,
)
from jaxsim._model.shapes import Kinds, traits_of
from jaxsim._model.types import Surfaces
from jaxsim._physics.collision import Outlook, Placed, Solid, Touch, collide
from jaxsim._physics.collision.moving import (
    Moving,
)
from jaxsim._physics.constraints.rows import Jacobian

# Tangents are built across one of these. They are oblique, so that the switch between them, which
# costs a warm start, does not fall on a level floor or an upright wall.
_OBLIQUE = np.array([[0.6, 0.48, 0.64], [0.8, -0.36, -0.48]], np.float32)


class Slots(NamedTuple):
    jacobian: Jacobian
    gap: Array
    bend: Array
    near: Any  # Flags, or a `Sparse` for a whole set.
    haste: Any = None  # The `Haste` of a whole set.
    # What is not known beforehand, if there are pools.
    surfaces: Surfaces | None = None
    pairs: Array | None = None
    bodies: tuple[Array, ...] = ()
    point: Array | None = None  # As in `Rows`.


def _frames(normal: Array) -> Array:
    """Each slot's normal and tangents, as rows."""
    if normal.shape[-1] == 2:
        return jnp.stack([normal, spatial.left(normal)], axis=1)
    aslant = jnp.abs(dot(normal, _OBLIQUE[0]))[:, None] < 0.9
    tangent = unit(cross(normal, where(aslant, _OBLIQUE[0], _OBLIQUE[1])))
    return jnp.stack([normal, tangent, cross(normal, tangent)], axis=1)


def pair_rows(
    kinds: Kinds,
    a: Moving,
    b: Moving,
    solids: Callable[[Placed, Placed], tuple[Solid, Solid]],
    outlook: Outlook,
    dt: Array,
) -> tuple[Slots, Array, Array]:
    """With the velocity (slots, 3) of each point on a past that on b, and of each normal."""
    rolls = any(own.rolls for own in traits_of(kinds))

    def meet(*shapes: Placed) -> tuple[tuple[Array, ...], Touch]:
        touch = collide(kinds, *solids(*shapes), outlook)
        return touch[: 3 if rolls else 1], touch

    _, (swing, *rates), touch = jax.jvp(
        meet, (a.shape, b.shape), (a.rate(), b.rate()), has_aux=True
    )
    normal = touch.normal
    gap, point = touch.between_surfaces(a.shape, b.shape)
    frame = _frames(normal)

    # Both bodies are pushed at one point, midway between the surfaces, to keep angular momentum.
    levers = [cross((point - a.pivot)[:, None], frame), cross(frame, (point - b.pivot)[:, None])]

    # The second derivative of the gap n·(on_a - on_b), with both points fixed in their bodies.
    # A normal that swings through more than half a radian in a step says nothing about that step.
    whole, swing = swing, where(dot(swing, swing)[:, None] * dt**2 < 0.25, swing, 0.0)
    slip = a.velocity(touch.on_a) - b.velocity(touch.on_b)
    change = a.acceleration(touch.on_a) - b.acceleration(touch.on_b)
    curving = 2 * dot(swing, slip) - dot(swing, swing) * touch.core_gap
    if rolls:  # Then it is the first derivative of n·slip, as the points move.
        change += a.passing(touch.on_a, rates[0], dt) - b.passing(touch.on_b, rates[1], dt)
        curving = dot(swing, slip)
    bend = apply(frame, change)
    bend = jnp.concatenate([bend[:, :1] + curving[:, None], bend[:, 1:]], axis=1)
    near = touch.valid & (gap < outlook.reach)
    jacobian = Jacobian(frame, jnp.stack(levers, axis=1))
    return Slots(jacobian, gap, bend, near, point=point), slip, whole
