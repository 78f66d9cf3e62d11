"""Loops and branches over the rows of arrays.

The engine visits bodies, joints and contacts through these, so its code does not grow with the
scene, and a row is skipped if no scene in a register, or on XLA in the batch, needs it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._compiler import unrolling
from jaxsim._math.spatial import Array

T = TypeVar("T")

_GROUP = 8  # Flags.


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


def with_rows(rows: Array, distinct: np.ndarray, new: Array) -> Array:
    """Unless JAX knows that the indices differ, its derivative has to find which of them wins."""
    return rows.at[distinct].set(new, unique_indices=True)


def add_to(rows: Array, index: Array, change: Array) -> Array:
    return put(rows, index, take(rows, index) + change)


def when(condition: Array, change: Callable[[T], T], value: T) -> T:
    return lax.cond(condition, change, lambda same: same, value)


def rarely(condition: Array, change: Callable[[T], T], value: T) -> T:
    """`when` for costly work.

    Reverse mode does the work again, rather than pass all its values out through every branch.
    """
    return when(condition, jax.checkpoint(change, prevent_cse=False), value)


def _level_sizes(count: int) -> list[int]:
    """Of ever coarser groups of so many flags, down to a single one."""
    sizes = [count]
    while sizes[-1] > 4 * _GROUP:
        sizes.append(-(-sizes[-1] // _GROUP))
    return [*sizes[1:], 1]


def marked_groups(
    groups: tuple[Array, ...], index: Array, is_set: Array = True
) -> tuple[Array, ...]:
    """Those of a `Sparse`, with one more flag."""
    places = [lax.div(index, np.int32(_GROUP**level)) for level in range(1, len(groups))]
    levels = zip(groups, [*places, 0], strict=True)
    return tuple(put(own, place, take(own, place) | is_set) for own, place in levels)


class Sparse(NamedTuple):
    """Flags of which few are set, in groups, and groups of those, that a loop can skip whole."""

    flags: Array  # (count,) bool
    groups: tuple[Array, ...]  # For each level, whether any flag in each group is set.

    @classmethod
    def of(cls, flags: Array, groups: tuple[Array, ...] | None = None) -> Sparse:
        """With the `groups` that they were marked in, if they were."""
        if groups is not None:
            return cls(flags, groups)
        levels = [flags]
        for size in _level_sizes(len(flags))[:-1]:

            def has_any(group: Array) -> Array:
                return lax.dynamic_slice(levels[-1], [group * _GROUP], [_GROUP]).any()

            levels.append(collect(has_any, size))
        return cls(flags, (*levels[1:], levels[-1].any()[None]))

    @classmethod
    def empty(cls, count: int) -> Sparse:
        return cls(jnp.zeros(count, bool), tuple(jnp.zeros(n, bool) for n in _level_sizes(count)))

    def any(self) -> Array:
        return self.groups[-1][0]

    def marked(self, index: Array, is_set: Array) -> Sparse:
        """With a flag that was clear."""
        return Sparse(put(self.flags, index, is_set), marked_groups(self.groups, index, is_set))

    def fold(self, change: Callable[[T, Array], T], value: T, backward: Array | None = None) -> T:
        """Apply `change(value, index)` for each flag that is set, from the last if `backward`."""
        count = len(self.flags)

        def over(size: int, value: T, group: Array) -> T:
            def visit(value: T, place: Array) -> T:
                place = place if backward is None else jnp.where(backward, size - 1 - place, place)
                index = group * size + place
                is_set = take(self.flags, index) & (count % size == 0 or index < count)
                return when(is_set, lambda value: change(value, index), value)

            return fold(visit, value, size)

        if len(self.groups) == 1:
            return when(self.any(), lambda value: over(count, value, 0), value)
        coarser = Sparse(self.groups[0], self.groups[1:])
        return coarser.fold(functools.partial(over, _GROUP), value, backward)


def fold(
    change: Callable[..., T],
    value: T,
    over: int | np.ndarray,
    *,
    only: Array | Sparse | None = None,
    reverse: bool = False,
    unroll: bool = False,
) -> T:
    """Apply `change(value, index)` for each index, skipping those that `only` marks false.

    `over` is a count, a list of indices, or a table whose columns become separate arguments.
    With `unroll` the kernel spells out every turn, and keeps the value in registers.
    """
    if isinstance(only, Sparse):
        return only.fold(change, value)
    table = np.arange(over, dtype=np.int32) if isinstance(over, int) else over
    if len(table) == 0:
        return value

    def body(value: T, row: tuple[Array, ...]) -> tuple[T, None]:
        if only is None:
            return change(value, *row), None
        return when(take(only, row[0]), lambda value: change(value, *row), value), None

    def scan(value: T) -> T:
        return lax.scan(body, value, tuple(np.atleast_2d(table.T)), reverse=reverse)[0]

    return unrolling(scan)(value) if unroll else scan(value)


def fill(
    row: Callable[..., T], into: T, over: int | np.ndarray, *, only: Array | Sparse | None = None
) -> T:
    """Set the chosen rows of `into` to `row(index)`."""
    return fold(lambda rows, i, *rest: put(rows, i, row(i, *rest)), into, over, only=only)


def collect(
    row: Callable[[Array], T],
    count: int,
    *,
    only: Array | Sparse | None = None,
    blank: Callable[..., Array] = jnp.zeros,
) -> T:
    """The rows `row(0)`, `row(1)` and so on, stacked; `blank` ones where `only` is false."""
    if only is None:
        return lax.map(row, np.arange(count, dtype=np.int32))
    traced_once = jax.jit(row)
    shapes: Any = traced_once.eval_shape(np.int32(0))
    rows = jax.tree.map(lambda leaf: blank((count, *leaf.shape), leaf.dtype), shapes)
    return fill(traced_once, rows, count, only=only)
