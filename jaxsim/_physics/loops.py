"""Loops and branches over the rows of arrays.

The engine visits bodies, joints and contacts through these, so its code does not grow with the
scene, and a row is skipped if no scene in a register, or on XLA in the batch, needs it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array

T = TypeVar("T")


def take(rows: T, index: Array) -> T:
    """Row `index` of every array in a pytree."""

    def row(array: Array) -> Array:
        return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)

    return jax.tree.map(row, rows)


def put(rows: T, index: Array, new: T) -> T:
    """Replace row `index` of every array, or as many rows from there on as `new` has."""

    def replace(array: Array, row: Array) -> Array:
        return lax.dynamic_update_index_in_dim(array, row, index, 0, allow_negative_indices=False)

    return jax.tree.map(replace, rows, new)


def add_to(rows: Array, index: Array, change: Array) -> Array:
    return put(rows, index, take(rows, index) + change)


def when(condition: Array, change: Callable[[T], T], value: T) -> T:
    return lax.cond(condition, change, lambda same: same, value)


def rarely(condition: Array, change: Callable[[T], T], value: T) -> T:
    """`when` for costly work.

    Reverse mode does the work again, rather than pass all its values out through every branch.
    """
    return when(condition, jax.checkpoint(change, prevent_cse=False), value)


def fold(
    change: Callable[..., T],
    value: T,
    over: int | np.ndarray,
    *,
    only: Array | None = None,
    reverse: bool = False,
) -> T:
    """Apply `change(value, index)` for each index, skipping those that `only` marks false.

    `over` is a count, a list of indices, or a table whose columns become separate arguments.
    """
    table = np.arange(over, dtype=np.int32) if isinstance(over, int) else over
    if len(table) == 0:
        return value

    def body(value: T, row: tuple[Array, ...]) -> tuple[T, None]:
        if only is None:
            return change(value, *row), None
        return when(take(only, row[0]), lambda value: change(value, *row), value), None

    return lax.scan(body, value, tuple(np.atleast_2d(table.T)), reverse=reverse)[0]


def fill(row: Callable[..., T], into: T, over: int | np.ndarray, *, only: Array | None = None) -> T:
    """Set the chosen rows of `into` to `row(index)`."""
    return fold(lambda rows, i, *rest: put(rows, i, row(i, *rest)), into, over, only=only)


def collect(
    row: Callable[[Array], T],
    count: int,
    *,
    only: Array | None = None,
    blank: Callable[..., Array] = jnp.zeros,
) -> T:
    """The rows `row(0)`, `row(1)` and so on, stacked; `blank` ones where `only` is false."""
    if only is None:
        return lax.map(row, np.arange(count, dtype=np.int32))
    traced_once = jax.jit(row)
    shapes: Any = traced_once.eval_shape(np.int32(0))
    rows = jax.tree.map(lambda leaf: blank((count, *leaf.shape), leaf.dtype), shapes)
    return fill(traced_once, rows, count, only=only)
