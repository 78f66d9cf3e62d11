"""Sorting, and what `solve`, `inv`, `det` and `cholesky` are made of, in plainer operations.

XLA calls a library for these, which a lane or a GPU's thread cannot. Here all scenes take the same
turns, whatever their numbers. Each function takes its primitive's parameters.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim._compiler.ir import UnsupportedError

_LONGEST_SORT = 1024  # Every pair is compared.


def _indices(count: int) -> jax.Array:
    return jnp.arange(count, dtype=jnp.int32)


@functools.partial(jnp.vectorize, signature="(m,n)->(m,n),(k),(m)")
def _lu(matrix: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Both factors in one matrix, the row that each step swapped in, and the rows' final order."""
    rows, columns = map(_indices, matrix.shape)
    if not matrix.size:
        return matrix, _indices(0), rows

    def eliminate(carry: list[jax.Array], k: jax.Array) -> tuple[list[jax.Array], jax.Array]:
        pivot = lax.argmax(jnp.where(rows >= k, abs(carry[0][:, k]), -1), 0, jnp.int32)
        a, order = (x.at[k].set(x[pivot]).at[pivot].set(x[k]) for x in carry)
        # Below a zero pivot all is zero, so a singular matrix has finite factors, as in LAPACK.
        factors = a[:, k, None] / jnp.where(a[k, k] == 0, 1, a[k, k])
        below = jnp.where(columns > k, a - factors * a[k], jnp.where(columns == k, factors, a))
        return [jnp.where(rows[:, None] > k, below, a), order], pivot

    (both, order), pivots = lax.scan(eliminate, [matrix, rows], _indices(min(matrix.shape)))
    return both, pivots, order


@functools.partial(jnp.vectorize, signature="(n,n)->(n,n)")
def _cholesky(matrix: jax.Array) -> jax.Array:
    rows = _indices(len(matrix))

    def add_column(lower: jax.Array, k: jax.Array) -> tuple[jax.Array, None]:
        left = matrix[:, k] - lower @ lower[k]
        return lower.at[:, k].set(jnp.where(rows >= k, left / jnp.sqrt(left[k]), 0)), None

    lower = lax.scan(add_column, jnp.zeros_like(matrix), rows)[0]
    return jnp.where(lower[-1, -1] > 0, lower, jnp.nan)  # A failure reaches the last pivot.


def _triangular_solve(
    a: jax.Array,
    b: jax.Array,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    unit_diagonal: bool,
    **_: Any,
) -> jax.Array:
    if transpose_a == left_side:  # x a = b is aᵀ xᵀ = bᵀ.
        a, lower = a.mT, not lower
    rows = _indices(a.shape[-1])

    @functools.partial(jnp.vectorize, signature="(n,n),(n,m)->(n,m)")
    def substitute(a: jax.Array, b: jax.Array) -> jax.Array:
        def add_row(x: jax.Array, k: jax.Array) -> tuple[jax.Array, None]:
            left = b[k] - jnp.where(rows < k if lower else rows > k, a[k], 0) @ x
            return x.at[k].set(left if unit_diagonal else left / a[k, k]), None

        return lax.scan(add_row, jnp.zeros_like(b), rows, reverse=not lower)[0]

    solved: jax.Array = substitute(a, b) if left_side else substitute(a, b.mT).mT
    return solved


def _precedes(x: jax.Array, y: jax.Array) -> jax.Array:
    return (x < y) | (jnp.isnan(y) & ~jnp.isnan(x))


def _sort(*operands: jax.Array, dimension: int, num_keys: int, **_: Any) -> list[jax.Array]:
    """Each element goes to the place that counts those before it. Equal ones keep their order."""
    if (count := operands[0].shape[dimension]) > _LONGEST_SORT:
        raise UnsupportedError(f"the fused kernel has 'sort' for at most {_LONGEST_SORT} elements")
    rows = _indices(count)

    def places(*keys: jax.Array) -> Any:
        def place(k: jax.Array) -> jax.Array:
            before = rows < k
            for key in reversed(keys):
                before = _precedes(key, key[k]) | (before & ~_precedes(key[k], key))
            return before.sum(dtype=jnp.int32)

        return lax.map(place, rows)

    lines = [jnp.moveaxis(x, dimension, -1) for x in operands]
    goals = jnp.vectorize(places, signature=",".join(["(n)"] * num_keys) + "->(n)")(
        *lines[:num_keys]
    )
    moved = (jnp.put_along_axis(x, goals, x, -1, inplace=False) for x in lines)
    return [jnp.moveaxis(x, -1, dimension) for x in moved]


EXPANSIONS: dict[str, Callable[..., Any]] = {
    "sort": _sort,
    "lu": _lu,
    "cholesky": _cholesky,
    "triangular_solve": _triangular_solve,
}
