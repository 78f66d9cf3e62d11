"""The direct pass, for what Gauss-Seidel is too slow at: a heavy body resting on a light one.

Rows that are within their bounds are solved together as equalities, by conjugate gradients. The
step is then shortened until, with the bounds enforced, it lowers the energy; unguarded it explodes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._physics.coupling import Coupled, push_all
from jaxsim._physics.loops import fill, fold, take, when
from jaxsim._physics.rows import within_bounds, within_cone
from jaxsim._spatial import Array, divide, dot, where

_ITERATIONS = 48
_SHORTENINGS = 5  # Each to a quarter.

Vector = tuple[Array, ...]  # (C, D) for each table.


def _inner(x: Vector, y: Vector) -> Array:
    return sum((a * b).sum() for a, b in zip(x, y, strict=True))


def _plus(x: Vector, scale: Array, y: Vector) -> Vector:
    return jax.tree.map(lambda a, b: a + scale * b, x, y)


def _times(x: Vector, y: Vector) -> Vector:
    return jax.tree.map(jnp.multiply, x, y)


def _per_row(tables: Sequence[Coupled], function: Callable[..., Array], *vectors: Vector) -> Vector:
    """`function(coupled, row, *that row of each vector)` for every active row."""
    return tuple(
        fill(
            lambda row: function(coupled, row, *take(own, row)),
            jnp.zeros_like(own[0]),
            len(own[0]),
            only=coupled.table.active,
        )
        for coupled, *own in zip(tables, *vectors, strict=True)
    )


def _weights(coupled: Coupled, row: Array, impulse: Array) -> Array:
    """The root of each direction's step size if it is strictly within its bounds, and else 0."""
    table, steps = coupled.table, take(coupled.steps, row)
    free = impulse[0] > 0 if table.bound is None else jnp.abs(impulse[0]) < take(table.bound, row)
    weights = [where(free, steps[0], 0.0)]
    if table.friction is not None:
        sticks = (
            dot(impulse[1:], impulse[1:]) < 0.999 * (take(table.friction, row) * impulse[0]) ** 2
        )
        weights += [where(sticks, steps[1], 0.0)] * (len(impulse) - 1)
    return jnp.sqrt(lax.stop_gradient(jnp.array(weights)))


def _bounded(coupled: Coupled, row: Array, impulse: Array) -> Array:
    table = coupled.table
    normal = within_bounds(table, row, impulse[:1])
    if table.friction is None:
        return normal
    return jnp.append(normal, within_cone(impulse[1:], take(table.friction, row) * normal[0]))


def _conjugate_gradients(operator: Callable[[Vector], Vector], right_side: Vector) -> Vector:
    start = _inner(right_side, right_side)
    enough = start * jnp.finfo(start.dtype).eps

    def iterate(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        count, size, x, residual, direction = carry
        image = operator(direction)
        curvature = _inner(direction, image)
        length = divide(size, curvature, curvature > 0)
        residual = _plus(residual, -length, image)
        new_size = _inner(residual, residual)
        x = _plus(x, length, direction)
        return count + 1, new_size, x, residual, _plus(residual, new_size / size, direction)

    zeros = jax.tree.map(jnp.zeros_like, right_side)
    carry = (jnp.int32(0), start, zeros, right_side, right_side)
    return lax.while_loop(lambda c: (c[0] < _ITERATIONS) & (c[1] > enough), iterate, carry)[2]


def direct_pass(tables: Sequence[Coupled], twist: Array, impulses: Vector) -> tuple[Array, Vector]:
    def excess(twist: Array, impulses: Vector) -> Vector:
        return _per_row(tables, lambda c, row, own: c.excess(twist, row, own), impulses)

    def moved_by(impulses: Vector) -> Array:
        return push_all(tables, jnp.zeros_like(twist), impulses)

    weights = _per_row(tables, _weights, impulses)
    gradient = _plus(excess(twist, impulses), 1.0, tuple(c.table.bias for c in tables))
    # Four corners of a face are redundant, so the scaled system's diagonal is raised a little.
    # Other rows seldom are, and ropes on a nearly massless wheel need it lower.
    rounding = 100 * float(jnp.finfo(twist.dtype).eps)
    ridges = tuple(max(1e-10 if c.table.friction is None else 1e-6, rounding) for c in tables)

    def operator(x: Vector) -> Vector:
        change = _times(weights, x)
        return _plus(_times(weights, excess(moved_by(change), change)), 1.0, _times(ridges, x))

    # The system is linear, so its derivative is another solve, not that of the iterations.
    scaled = lax.custom_linear_solve(
        operator, _times(weights, gradient), _conjugate_gradients, symmetric=True
    )
    step = _times(weights, scaled)

    def attempt(carry: tuple[Array, ...], length: Array) -> tuple[Array, ...]:
        tried = _per_row(tables, _bounded, _plus(impulses, -length, step))
        change = _plus(tried, -1.0, impulses)
        moved = moved_by(change)
        lower = _inner(change, _plus(gradient, 0.5, excess(moved, change))) < 0
        return when(lower, lambda _: (twist + moved, tried, jnp.array(False)), carry)

    lengths = 0.25 ** np.arange(_SHORTENINGS, dtype=np.float32)
    new_twist, new_impulses, _ = fold(
        lambda carry, length: when(carry[2], lambda carry: attempt(carry, length), carry),
        (twist, impulses, jnp.array(True)),
        lengths,
    )
    return new_twist, new_impulses
