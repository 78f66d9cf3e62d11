"""Products of large matrices, as loops over blocks whose sums stay in registers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from jaxsim._compiler.arrays import SMALL, Array, Arrays, View, dtype_of
from jaxsim._compiler.ir import Value

# Eight independent sums keep two units of four cycles busy, and leave some of AVX2's registers.
_SUMS = 8
_TERMS = 16  # Added to each sum between loading and storing it.


def is_large_product(equation: Any) -> bool:
    if equation.primitive.name != "dot_general":
        return False
    (summed, _), _ = equation.params["dimension_numbers"]
    terms = math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
    return bool(terms * equation.outvars[0].aval.size > SMALL)


def is_truncated_product(equation: Any) -> bool:
    """Whether it sums floats into integers. Ours take the result's type before they multiply."""
    if equation.primitive.name != "dot_general" or dtype_of(equation.outvars[0].aval).kind == "f":
        return False
    return any(dtype_of(atom.aval).kind == "f" for atom in equation.invars)


def large_product(
    b: Arrays, out: Any, x: Array, y: Array, *, dimension_numbers: Any, **_: Any
) -> Array:
    summed, batched = dimension_numbers
    left, right = (_stacked(b, *own) for own in zip((x, y), batched, summed, strict=True))
    result = b.zeros((*left.shape[:2], right.shape[1]), dtype_of(out))
    target = result
    if left.shape[1] > right.shape[1]:
        left, right, target = right, left, result.transpose([0, 2, 1])
    for batch in b.rows(left.shape[0], unroll=False):
        vectors, matrix, totals = (b.row(view, batch) for view in (left, right, target))
        for index in b.rows(vectors.shape[0], unroll=False):
            _accumulate(b, b.row(totals, index), matrix, b.row(vectors, index))
    return b.reshape(result, out.shape)


def _stacked(b: Arrays, array: Array, batched: Sequence[int], summed: Sequence[int]) -> View:
    """A factor with three axes: the batch, the free one and the summed one."""
    view = b.in_memory(array)
    free = [axis for axis in range(len(view.shape)) if axis not in (*batched, *summed)]
    groups = [[a for a in group if view.shape[a] > 1] for group in (batched, free, summed)]
    shape = [math.prod(view.shape[axis] for axis in group) for group in groups]
    if all(len(group) <= 1 for group in groups):  # So a transposed matrix is not copied.
        return view.restride(shape, [view.strides[group[0]] if group else 0 for group in groups])
    return b.in_memory(b.reshape(view.transpose([*batched, *free, *summed]), shape))


def _blocks(b: Arrays, count: int, size: int) -> Iterator[tuple[Value, int]]:
    """The start and length of each block: the whole ones in a loop, and then what is left."""
    whole, left = divmod(count, size)
    for index in b.rows(whole, unroll=False):
        yield b.op("mul", index, b.constant(size)), size
    if left:
        yield b.constant(count - left), left


def _accumulate(b: Arrays, totals: Array, matrix: Array, vector: Array) -> None:
    for first_term, terms in _blocks(b, vector.size, _TERMS):
        for first_sum, count in _blocks(b, totals.size, _SUMS):
            if first_sum.op != "const":  # In a loop of its own, where the sums take turns.
                b.block.is_ordered = True
            own = b.in_memory(b.window(totals, [first_sum], [count]))
            sums, dtype = [*b.values(own)], own.buffer.dtype
            factors = b.window(vector, [first_term], [terms])
            columns = b.window(matrix, [first_sum, first_term], [count, terms]).transpose([1, 0])
            for term in b.rows(terms, unroll=True):
                factor = b.convert(b.scalar(b.row(factors, term)), dtype)
                column = b.row(columns, term)
                for index in range(count):
                    weight = b.convert(b.scalar(b.row(column, b.constant(index))), dtype)
                    sums[index] = b.op("add", b.op("mul", weight, factor), sums[index])
            for address, total in zip(own.addresses(), sums, strict=True):
                b.store(address, total)
