"""Sorting, convolutions and the parts of `solve`, `inv`, `det` and `cholesky`, in plainer terms.

XLA calls a library for these, which a lane or a GPU's thread cannot. Here all scenes take the same
turns, whatever their numbers. Each function takes its primitive's parameters.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._compiler.ir import UnsupportedError

# Past these, one call in each step of a small scene costs more than running all of it on XLA.
_MOST_ROWS, _LONGEST_SORT = 48, 128


def _require_at_most(most: int, count: int, name: str) -> None:
    if count > most:
        raise UnsupportedError(f"the kernel's {name!r} is for up to {most} rows, not {count}")


def _swapped(array: jax.Array, first: jax.Array, second: jax.Array) -> jax.Array:
    return array.at[first].set(array[second]).at[second].set(array[first])


def _indices(count: int) -> jax.Array:
    return jnp.arange(count, dtype=jnp.int32)


@functools.partial(jnp.vectorize, signature="(m,n)->(m,n),(k),(m)")
def _lu(matrix: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Both factors in one matrix, the row that each step swapped in, and the rows' final order."""
    _require_at_most(_MOST_ROWS, max(matrix.shape), "lu")
    rows, columns = map(_indices, matrix.shape)
    if not matrix.size:
        return matrix, _indices(0), rows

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

    both, pivots = lax.scan(eliminate, matrix, _indices(min(matrix.shape)))
    return both, pivots, _final_order(pivots, permutation_size=len(rows))


@functools.partial(jnp.vectorize, signature="(k)->(m)", excluded=["permutation_size"])
def _final_order(pivots: jax.Array, *, permutation_size: int) -> jax.Array:
    def swap(order: jax.Array, k: jax.Array) -> tuple[jax.Array, None]:
        return _swapped(order, k, pivots[k]), None

    return lax.scan(swap, _indices(permutation_size), _indices(len(pivots)))[0]


@functools.partial(jnp.vectorize, signature="(n,n)->(n,n)")
def _cholesky(matrix: jax.Array) -> jax.Array:
    _require_at_most(_MOST_ROWS, len(matrix), "cholesky")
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
    rows = _indices(operands[0].shape[dimension])
    _require_at_most(_LONGEST_SORT, len(rows), "sort")

    def places(*keys: jax.Array) -> Any:
        def place(k: jax.Array) -> jax.Array:
            before = rows < k
            for key in reversed(keys):
                before = _precedes(key, key[k]) | (before & ~_precedes(key[k], key))
            return before.sum(dtype=jnp.int32)

        return lax.map(place, rows)

    lines = [jnp.moveaxis(x, dimension, -1) for x in operands]
    signature = ",".join(["(n)"] * num_keys) + "->(n)"
    goals = jnp.vectorize(places, signature=signature)(*lines[:num_keys])
    moved = (jnp.put_along_axis(x, goals, x, -1, inplace=False) for x in lines)
    return [jnp.moveaxis(x, -1, dimension) for x in moved]


def _top_k(x: jax.Array, *, k: int, axis: int, **_: Any) -> tuple[jax.Array, jax.Array]:
    _require_at_most(_LONGEST_SORT, x.shape[axis], "top_k")
    key = x
    if x.dtype.kind == "f":  # Unlike sorting, it heeds the sign of a zero or a NaN.
        bits = x.view(f"i{x.dtype.itemsize}")
        key = jnp.where(bits < 0, bits ^ jnp.iinfo(bits.dtype).max, bits)
    places = lax.broadcasted_iota(jnp.int32, x.shape, axis)
    ordered = _sort(~key, x, places, dimension=axis, num_keys=1)[1:]
    values, indices = (lax.slice_in_dim(own, 0, k, axis=axis) for own in ordered)
    return values, indices


def _convolution(
    signal: jax.Array,
    weights: jax.Array,
    *,
    window_strides: Sequence[int],
    padding: Sequence[tuple[int, int]],
    lhs_dilation: Sequence[int],
    rhs_dilation: Sequence[int],
    dimension_numbers: lax.ConvDimensionNumbers,
    feature_group_count: int,
    batch_group_count: int,
    preferred_element_type: Any,
    **_: Any,
) -> jax.Array:
    """One product of the weights with a copy of every window."""
    if signal.dtype.kind != "f":  # XLA's sums of integers saturate here, and not in a product.
        raise UnsupportedError("the kernel has convolutions only of floats")
    signal_axes, weight_axes, result_axes = dimension_numbers
    signal, weights = signal.transpose(signal_axes), weights.transpose(weight_axes)
    gaps = [(*ends, step - 1) for ends, step in zip(padding, lhs_dilation, strict=True)]
    signal = lax.pad(signal, signal.dtype.type(0), [(0, 0, 0), (0, 0, 0), *gaps])
    outputs, inputs, *window = weights.shape

    # For each axis in space: its index, by the place in the window and by the window.
    taps = [np.arange(size) * step for size, step in zip(window, rhs_dilation, strict=True)]
    starts = [
        np.arange(0, length - own.max(initial=0), stride)
        for length, own, stride in zip(signal.shape[2:], taps, window_strides, strict=True)
    ]
    grid = np.ix_(*taps, *starts)
    windows = signal[:, :, *map(np.add, grid, grid[len(taps) :])]

    # At most one of the two kinds has several groups.
    groups, count = feature_group_count * batch_group_count, len(signal) // batch_group_count
    terms, places = inputs * math.prod(window), [*map(len, starts)]
    windows = windows.reshape(batch_group_count, count, feature_group_count, terms, *places)
    result = jnp.einsum(
        "gnt...,got->ngo...",
        windows.swapaxes(1, 2).reshape(groups, count, terms, *places),
        weights.reshape(groups, outputs // groups, terms),
        preferred_element_type=preferred_element_type,
    )
    return result.reshape(count, outputs, *places).transpose(np.argsort(result_axes))


EXPANSIONS: dict[str, Callable[..., Any]] = {
    "sort": _sort,
    "top_k": _top_k,
    "conv_general_dilated": _convolution,
    "lu": _lu,
    "lu_pivots_to_permutation": _final_order,
    "cholesky": _cholesky,
    "triangular_solve": _triangular_solve,
}
