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

from jaxsim._compiler import placeholder
from jaxsim._math.spatial import Array, divide, dot, where
from jaxsim._physics.constraints.rows import within_bounds, within_cone
from jaxsim._physics.dynamics.inertia import Whitened
from jaxsim._physics.loops import add_to, collect, fold, put, take, when
from jaxsim._physics.solver.coupling import Coupled, push_all

_SHORTENINGS = 5  # Each to a quarter.

Vector = tuple[Array, ...]  # (C, D) for each table.


def _per_row(tables: Sequence[Coupled], function: Callable[..., Any], *vectors: Any) -> Any:
    """`function(coupled, row, *that row of each vector)` for active rows. The rest are unset."""
    return tuple(
        collect(
            lambda row: function(coupled, row, *take(own, row)),
            len(coupled.table.rows),
            only=coupled.active,
            blank=placeholder,
        )
        for coupled, *own in zip(tables, *vectors, strict=True)
    )


def _summed(tables: Sequence[Coupled], function: Callable[..., Array], *vectors: Vector) -> Array:
    """The sum of the same."""
    total = jnp.zeros((), vectors[0][0].dtype)
    for coupled, *own in zip(tables, *vectors, strict=True):
        total = coupled.over_active(
            lambda x, row: x + function(coupled, row, *take(own, row)), total
        )
    return total


def _weights(coupled: Coupled, row: Array, impulse: Array) -> Array:
    """The root of each direction's step size if it is strictly within its bounds, and else 0."""
    table, steps = coupled.table, take(coupled.steps, row)
    weights = [where(table.is_inside(row, impulse[0]), steps[0], 0.0)]
    if table.friction is not None:
        limit = take(table.friction, row) * table.pressing(impulse[0])
        sticks = dot(impulse[1:], impulse[1:]) < 0.999 * limit**2
        weights += [where(sticks, steps[1], 0.0)] * (len(impulse) - 1)
    return jnp.sqrt(lax.stop_gradient(jnp.array(weights)))


def _bounded(coupled: Coupled, row: Array, impulse: Array) -> Array:
    table = coupled.table
    normal = within_bounds(table, row, impulse[:1])
    if table.friction is None:
        return normal
    return jnp.append(normal, within_cone(table, row, impulse[1:], normal[0]))


class _Search(NamedTuple):
    """Of conjugate gradients, in one table or one row."""

    x: Array
    residual: Array
    direction: Array
    image: Array


def _conjugate_gradients(
    tables: Sequence[Coupled],
    weights: Vector,
    like: Whitened,
    iterations: Array,
    right_side: Vector,
) -> Vector:
    def visit(change: Callable[..., Any], total: Any, searches: list[_Search]) -> Any:
        """Apply `change(coupled, row, its weights, total, its search)` to every active row."""
        changed = []
        for coupled, weight, search in zip(tables, weights, searches, strict=True):

            def one(carry: tuple[Any, _Search], row: Array) -> tuple[Any, _Search]:
                total, own = change(coupled, row, take(weight, row), carry[0], take(carry[1], row))
                return total, put(carry[1], row, own)

            total, search = coupled.over_active(one, (total, search))
            changed.append(search)
        return total, changed

    def iterate(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        count, size, turn, searches = carry

        def push(coupled: Coupled, row: Array, weight: Array, total: Whitened, own: _Search) -> Any:
            direction = own.residual + turn * own.direction
            return coupled.push(total, row, weight * direction), own._replace(direction=direction)

        def answer(coupled: Coupled, row: Array, weight: Array, total: Array, own: _Search) -> Any:
            image = _image(coupled, row, weight, moved, own.direction)
            return total + dot(own.direction, image), own._replace(image=image)

        def descend(_: Coupled, row: Array, weight: Array, total: Array, own: _Search) -> Any:
            x, residual = own.x + length * own.direction, own.residual - length * own.image
            return total + dot(residual, residual), own._replace(x=x, residual=residual)

        moved, searches = visit(push, jax.tree.map(jnp.zeros_like, like), searches)
        curvature, searches = visit(answer, zero, searches)
        length = divide(size, curvature, curvature > 0)
        new_size, searches = visit(descend, zero, searches)
        return count + 1, new_size, new_size / size, searches

    start = _summed(tables, lambda _, __, x: dot(x, x), right_side)
    zero, enough = jnp.zeros_like(start), start * jnp.finfo(start.dtype).eps
    first = list(_per_row(tables, lambda _, __, x: _Search(0 * x, x, 0 * x, 0 * x), right_side))
    carry = (jnp.int32(0), start, zero, first)
    last = lax.while_loop(lambda c: (c[0] < iterations) & (c[1] > enough), iterate, carry)[3]
    return tuple(own.x for own in last)


def _image(coupled: Coupled, row: Array, weight: Array, moved: Whitened, x: Array) -> Array:
    """One row of the scaled system's product with x, whose impulses have `moved` the bodies."""
    # Four corners of a face are redundant, so the diagonal is raised a little.
    # Other rows seldom are, and ropes on a nearly massless wheel need it lower.
    ridge = 1e-10 if coupled.table.friction is None else 1e-6
    ridge = max(ridge, 100 * float(jnp.finfo(x.dtype).eps))
    return weight * coupled.excess(moved, row, weight * x) + ridge * x


def direct_pass(
    tables: Sequence[Coupled], start: Whitened, impulses: Vector, iterations: Array
) -> tuple[Whitened, Vector]:
    def moved_by(impulses: Vector) -> Whitened:
        return push_all(tables, jax.tree.map(jnp.zeros_like, start), impulses)

    def weighted(x: Vector) -> Vector:
        found: Vector = _per_row(tables, lambda _, __, weight, own: weight * own, weights, x)
        return found

    def operator(x: Vector) -> Any:
        moved = moved_by(weighted(x))
        return _per_row(tables, lambda c, row, w, x: _image(c, row, w, moved, x), weights, x)

    def slope(coupled: Coupled, row: Array, impulse: Array) -> Array:
        return coupled.excess(start, row, impulse) + take(coupled.offset, row)

    weights, gradient = _per_row(tables, _weights, impulses), _per_row(tables, slope, impulses)
    # JAX asks for the solve and for its transpose, which are the same here.
    traced_once = jax.jit(
        functools.partial(_conjugate_gradients, tables, weights, start, iterations)
    )

    def invert(_: Any, right_side: Vector) -> Vector:
        return traced_once(right_side)

    def invert_transposed(_: Any, right_side: Vector) -> Vector:
        """Reverse mode reads all the rows of this, so none may be left unset."""
        solved = zip(tables, traced_once(right_side), strict=True)
        return tuple(coupled.scaled(own, 1, jnp.zeros_like(own)) for coupled, own in solved)

    # The system is linear, so its derivative is another solve, not that of the iterations.
    inverses = invert, invert_transposed
    step = weighted(
        lax.custom_linear_solve(operator, weighted(gradient), *inverses, symmetric=True)
    )

    def attempt(carry: tuple[Any, ...], length: Array) -> tuple[Any, ...]:
        def shift(coupled: Coupled, row: Array, old: Array, step: Array) -> Array:
            return _bounded(coupled, row, old - length * step) - old

        def energy(coupled: Coupled, row: Array, change: Array, slope: Array) -> Array:
            return dot(change, slope + coupled.excess(moved, row, change) / 2)

        def accept(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            tried = tuple(
                coupled.over_active(lambda x, row: add_to(x, row, take(own, row)), old)
                for coupled, old, own in zip(tables, carry[1], change, strict=True)
            )
            return carry[0] + moved, tried, jnp.array(False)

        moved = moved_by(change := _per_row(tables, shift, carry[1], step))
        return when(_summed(tables, energy, change, gradient) < 0, accept, carry)

    lengths = 0.25 ** np.arange(_SHORTENINGS, dtype=np.float32)
    new_change, new_impulses, _ = fold(
        lambda carry, length: when(carry[2], lambda carry: attempt(carry, length), carry),
        (start, impulses, jnp.array(True)),
        lengths,
    )
    return new_change, new_impulses
