"""The direct pass, for what Gauss-Seidel is too slow at: a heavy body resting on a light one.

Rows that are within their bounds are solved together as equalities, by conjugate gradients. The
step is then shortened until, with the bounds enforced, it lowers the energy; unguarded it explodes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, divide, dot, where
from jaxsim._physics.constraints.rows import within_bounds, within_cone
from jaxsim._physics.loops import fill, fold, put, take, when
from jaxsim._physics.solver.coupling import Coupled, push_all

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
    return jnp.append(normal, within_cone(impulse[1:], take(table.friction, row), normal[0]))


class _Search(NamedTuple):
    """Of conjugate gradients, in one table or one row."""

    x: Array
    residual: Array
    direction: Array
    image: Array


def _conjugate_gradients(
    tables: Sequence[Coupled], weights: Vector, like: Array, right_side: Vector
) -> Vector:
    """Only the rows with a weight are visited: in a pool they are a small share of the slots."""
    free = [c.table.active & (own > 0).any(axis=1) for c, own in zip(tables, weights, strict=True)]

    def visit(change: Callable[..., Any], total: Array, searches: list[_Search]) -> Any:
        """Apply `change(coupled, row, its weights, total, its search)` to every free row."""
        changed = []
        for coupled, weight, only, search in zip(tables, weights, free, searches, strict=True):

            def one(carry: tuple[Array, _Search], row: Array) -> tuple[Array, _Search]:
                total, own = change(coupled, row, take(weight, row), carry[0], take(carry[1], row))
                return total, put(carry[1], row, own)

            total, search = fold(one, (total, search), len(only), only=only)
            changed.append(search)
        return total, changed

    def iterate(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        count, size, turn, searches = carry

        def push(coupled: Coupled, row: Array, weight: Array, twist: Array, own: _Search) -> Any:
            direction = own.residual + turn * own.direction
            return coupled.push(twist, row, weight * direction), own._replace(direction=direction)

        def answer(coupled: Coupled, row: Array, weight: Array, total: Array, own: _Search) -> Any:
            image = _image(coupled, row, weight, moved, own.direction)
            return total + dot(own.direction, image), own._replace(image=image)

        def descend(_: Coupled, row: Array, weight: Array, total: Array, own: _Search) -> Any:
            x, residual = own.x + length * own.direction, own.residual - length * own.image
            return total + dot(residual, residual), own._replace(x=x, residual=residual)

        moved, searches = visit(push, jnp.zeros_like(like), searches)
        curvature, searches = visit(answer, zero, searches)
        length = divide(size, curvature, curvature > 0)
        new_size, searches = visit(descend, zero, searches)
        return count + 1, new_size, new_size / size, searches

    start = _inner(right_side, right_side)
    zero, enough = jnp.zeros_like(start), start * jnp.finfo(start.dtype).eps
    first = [_Search(*[jnp.zeros_like(own)] * 4)._replace(residual=own) for own in right_side]
    carry = (jnp.int32(0), start, zero, first)
    last = lax.while_loop(lambda c: (c[0] < _ITERATIONS) & (c[1] > enough), iterate, carry)[3]
    return tuple(own.x for own in last)


def _image(coupled: Coupled, row: Array, weight: Array, moved: Array, x: Array) -> Array:
    """One row of the scaled system's product with x, whose impulses have `moved` the bodies."""
    # Four corners of a face are redundant, so the diagonal is raised a little.
    # Other rows seldom are, and ropes on a nearly massless wheel need it lower.
    ridge = 1e-10 if coupled.table.friction is None else 1e-6
    ridge = max(ridge, 100 * float(jnp.finfo(x.dtype).eps))
    return weight * coupled.excess(moved, row, weight * x) + ridge * x


def direct_pass(tables: Sequence[Coupled], twist: Array, impulses: Vector) -> tuple[Array, Vector]:
    def excess(twist: Array, impulses: Vector) -> Vector:
        return _per_row(tables, lambda c, row, own: c.excess(twist, row, own), impulses)

    def moved_by(impulses: Vector) -> Array:
        return push_all(tables, jnp.zeros_like(twist), impulses)

    weights = _per_row(tables, _weights, impulses)
    gradient = _plus(excess(twist, impulses), 1.0, tuple(c.table.bias for c in tables))

    def operator(x: Vector) -> Vector:
        moved = moved_by(_times(weights, x))
        return _per_row(tables, lambda c, row, w, x: _image(c, row, w, moved, x), weights, x)

    # JAX asks for the solve and for its transpose, which are the same here.
    traced_once = jax.jit(functools.partial(_conjugate_gradients, tables, weights, twist))

    def invert(_: Any, right_side: Vector) -> Vector:
        return traced_once(right_side)

    # The system is linear, so its derivative is another solve, not that of the iterations.
    scaled = lax.custom_linear_solve(operator, _times(weights, gradient), invert, symmetric=True)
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
