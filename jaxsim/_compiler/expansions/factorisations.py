"""What `solve`, `inv`, `det` and `cholesky` are made of."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim._compiler.expansions.rows import MOST_ROWS, indices, require_at_most


def _swapped(array: jax.Array, first: jax.Array, second: jax.Array) -> jax.Array:
    return array.at[first].set(array[second]).at[second].set(array[first])


@functools.partial(jnp.vectorize, signature="(m,n)->(m,n),(k),(m)")
def lu(matrix: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Both factors in one matrix, the row that each step swapped in, and the rows' final order."""
    require_at_most(MOST_ROWS, max(matrix.shape), "lu")
    rows, columns = map(indices, matrix.shape)
    if not matrix.size:
        return matrix, indices(0), rows

    def eliminate(a: jax.Array, k: jax.Array) -> tuple[jax.Array, jax.Array]:
        pivot = lax.argmax(jnp.where(rows >= k, abs(a[:, k]), -1), 0, jnp.int32)
        a = _swapped(a, k, pivot)
        # Below a zero pivot all is zero, so a singular matrix has finite factors, as in LAPACK.
        head, rest = jnp.where(a[k, k] == 0, 1, a[k, k]), jnp.where(columns > k, a[k], 0)

        def reduced(row: jax.Array, a: jax.Array) -> jax.Array:
            factor = a[row, k] / head
            return a.at[row].set(a[row] - factor * rest).at[row, k].set(factor)

        def visit(a: jax.Array, row: jax.Array) -> tuple[jax.Array, None]:
            return lax.cond(row > k, reduced, lambda _, a: a, row, a), None

        return lax.scan(visit, a, rows)[0], pivot

    both, pivots = lax.scan(eliminate, matrix, indices(min(matrix.shape)))
    return both, pivots, final_order(pivots, permutation_size=len(rows))


@functools.partial(jnp.vectorize, signature="(k)->(m)", excluded=["permutation_size"])
def final_order(pivots: jax.Array, *, permutation_size: int) -> jax.Array:
    def swap(order: jax.Array, k: jax.Array) -> tuple[jax.Array, None]:
        return _swapped(order, k, pivots[k]), None

    return lax.scan(swap, indices(permutation_size), indices(len(pivots)))[0]


@functools.partial(jnp.vectorize, signature="(n,n)->(n,n)")
def cholesky(matrix: jax.Array) -> jax.Array:
    require_at_most(MOST_ROWS, len(matrix), "cholesky")
    rows = indices(len(matrix))

    def add_column(lower: jax.Array, k: jax.Array) -> tuple[jax.Array, None]:
        left = matrix[:, k] - lower @ lower[k]
        return lower.at[:, k].set(jnp.where(rows >= k, left / jnp.sqrt(left[k]), 0)), None

    lower = lax.scan(add_column, jnp.zeros_like(matrix), rows)[0]
    return jnp.where(lower[-1, -1] > 0, lower, jnp.nan)  # A failure reaches the last pivot.


def triangular_solve(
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
    rows = indices(a.shape[-1])

    @functools.partial(jnp.vectorize, signature="(n,n),(n,m)->(n,m)")
    def substitute(a: jax.Array, b: jax.Array) -> jax.Array:
        def add_row(x: jax.Array, k: jax.Array) -> tuple[jax.Array, None]:
            left = b[k] - jnp.where(rows < k if lower else rows > k, a[k], 0) @ x
            return x.at[k].set(left if unit_diagonal else left / a[k, k]), None

        return lax.scan(add_row, jnp.zeros_like(b), rows, reverse=not lower)[0]

    solved: jax.Array = substitute(a, b) if left_side else substitute(a, b.mT).mT
    return solved
