"""Rules for the primitives that rearrange, index or reduce arrays.

Each takes the builder, the abstract value of its result, its inputs and its parameters.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax

from jaxsim._compiler.arrays import SMALL, TINY, Array, Arrays, View, dtype_of, pack
from jaxsim._compiler.elementwise import SCALAR_RULES, maximum, minimum
from jaxsim._compiler.ir import BOOL, INDEX, UnsupportedError, Value, bounds


def _part(array: Array, parts: dict[int, slice]) -> Array:
    slices = tuple(parts.get(axis, slice(None)) for axis in range(len(array.shape)))
    return array[slices] if slices else array


def _reshape(b: Arrays, out: Any, x: Array, dimensions: Any = None, **_: Any) -> Array:
    return b.reshape(x if dimensions is None else x.transpose(dimensions), out.shape)


def _slice(
    b: Arrays, out: Any, x: Array, *, start_indices: Any, limit_indices: Any, strides: Any
) -> Array:
    steps = strides or [1] * len(x.shape)
    bounds = zip(start_indices, limit_indices, steps, strict=True)
    return b.detach(_part(x, {axis: slice(*bound) for axis, bound in enumerate(bounds)}))


def _concatenate(b: Arrays, out: Any, *pieces: Array, dimension: int) -> Array:
    if out.size <= SMALL:
        return np.concatenate([b.values(piece) for piece in pieces], dimension)
    result = b.empty(out.shape, dtype_of(out))
    for target, piece in zip(cut(result, dimension, pieces), pieces, strict=True):
        b.copy(target, piece)
    return result


def cut(array: Array, axis: int, pieces: Sequence[Any]) -> list[Array]:
    """Consecutive parts of an array, as long on `axis` as each of `pieces`."""
    edges = itertools.accumulate((piece.shape[axis] for piece in pieces), initial=0)
    return [_part(array, {axis: slice(*span)}) for span in itertools.pairwise(edges)]


def _stack(b: Arrays, out: Any, *pieces: Array, axis: int) -> Array:
    shape = [1 if a == axis else n for a, n in enumerate(out.shape)]
    return _concatenate(b, out, *(b.reshape(piece, shape) for piece in pieces), dimension=axis)


def _pad(b: Arrays, out: Any, x: Array, fill: Array, *, padding_config: Any) -> Array:
    if any(min(low, high) < 0 for low, high, _ in padding_config):  # Pad first, then trim.
        grown = [(max(low, 0), max(high, 0), gap) for low, high, gap in padding_config]
        cuts = [(max(-low, 0), max(-high, 0)) for low, high, _ in padding_config]
        whole = out.update(
            shape=[size + sum(cut) for size, cut in zip(out.shape, cuts, strict=True)]
        )
        kept = {axis: slice(low, low + out.shape[axis]) for axis, (low, _) in enumerate(cuts)}
        return _part(_pad(b, whole, x, fill, padding_config=grown), kept)
    inside = {
        axis: slice(low, size - high, gap + 1)
        for axis, (size, (low, high, gap)) in enumerate(zip(out.shape, padding_config, strict=True))
    }
    background = b.broadcast(fill, out.shape, ())
    result = b.duplicate(background, dtype_of(out)) if out.size > SMALL else b.values(background)
    if isinstance(result, View):
        b.copy(_part(result, inside), x)
        return result
    result = result.copy()
    result[tuple(inside.values())] = b.values(x)
    return result


def _iota(b: Arrays, out: Any, *, dimension: int, **_: Any) -> Array:
    counts = b.literal(np.arange(out.shape[dimension]), dtype_of(out))
    return b.broadcast(counts, out.shape, [dimension])


def _clamp(b: Arrays, starts: Sequence[Value], outer: Any, inner: Any) -> list[Value]:
    """The nearest starts at which a block of shape `inner` lies within the shape `outer`."""
    zero = b.constant(0)
    return [
        zero if whole == part else b.convert(_between(b, start, whole - part), INDEX)
        for start, whole, part in zip(starts, outer, inner, strict=True)
    ]


def _between(b: Arrays, index: Value, last: int) -> Value:
    if index.dtype.itemsize < INDEX.itemsize:  # Or `last` might not fit.
        index = b.convert(index, INDEX)
    least, most = bounds(index)
    if least >= 0 and most <= last:
        return index
    low, high = b.constant(0, index.dtype), b.constant(last, index.dtype)
    return minimum(b, maximum(b, index, low), high)


def _dynamic_slice(b: Arrays, out: Any, x: Array, *starts: Array, **_: Any) -> Array:
    inside = _clamp(b, [b.scalar(start) for start in starts], x.shape, out.shape)
    return b.detach(b.window(x, inside, out.shape))


def _dynamic_update_slice(b: Arrays, out: Any, x: Array, update: Array, *starts: Array) -> Array:
    inside = _clamp(b, [b.scalar(start) for start in starts], x.shape, update.shape)
    update = b.detach(update)
    if isinstance(x, np.ndarray) and all(start.op == "const" for start in inside):
        changed = x.copy()
        b.values(b.window(changed, inside, update.shape))[...] = b.values(update)
        return changed
    result = b.claim(x, dtype_of(out), [update])
    b.copy(b.window(result, inside, update.shape), update)
    return result


def _each_window(
    b: Arrays,
    operand: Array,
    indices: Array,
    windows: Array,
    shape: Sequence[int],
    numbers: Any,
    visit: Callable[[Array, Array, Value], None],
) -> None:
    """Visit each block of a gather or scatter: in `operand`, in `windows`, and if it fits."""
    window_axes, _, index_map, operand_batch, index_batch = numbers
    batch_axes = [axis for axis in range(len(windows.shape)) if axis not in window_axes]
    unroll = windows.size <= SMALL

    def descend(indices: Array, windows: Array, position: list[Value]) -> None:
        if len(position) < len(batch_axes):
            for i in b.rows(indices.shape[0], unroll):
                descend(b.row(indices, i), b.row(windows, i), [*position, i])
            return
        given = dict(zip(index_map, b.values(indices), strict=True))
        given |= {axis: position[i] for axis, i in zip(operand_batch, index_batch, strict=True)}
        starts = [given.get(axis, b.constant(0)) for axis in range(len(shape))]
        inside = _clamp(b, starts, operand.shape, shape)
        in_range = b.constant(True, BOOL)
        for start, clamped in zip(starts, inside, strict=True):
            in_range = b.op("and", in_range, b.op("eq", start, b.convert(clamped, start.dtype)))
        block = b.window(operand, inside, shape)
        visit(_drop_unit_axes(block), _drop_unit_axes(windows), in_range)

    descend(indices, windows.transpose([*batch_axes, *window_axes]), [])


def _drop_unit_axes(array: Array) -> Array:
    if isinstance(array, np.ndarray):
        return array.squeeze()
    kept = [axis for axis, size in enumerate(array.shape) if size != 1]
    return array.transpose(kept)


def _gather(
    b: Arrays,
    out: Any,
    x: Array,
    indices: Array,
    *,
    dimension_numbers: Any,
    slice_sizes: Any,
    mode: Any,
    fill_value: Any,
    **_: Any,
) -> Array:
    result = b.empty(out.shape, dtype_of(out))

    def visit(block: Array, target: Array, in_range: Value) -> None:
        if mode == lax.GatherScatterMode.FILL_OR_DROP:
            fill = b.scalar(b.literal(fill_value, dtype_of(out)))
            b.write(target, lambda value: b.op("select", in_range, value, fill), block)
        else:
            b.copy(target, block)

    _each_window(b, x, indices, result, slice_sizes, dimension_numbers, visit)
    return b.detach(result)


def _scatter(
    combine: Callable[[Arrays, Value, Value], Value],
    b: Arrays,
    out: Any,
    x: Array,
    indices: Array,
    updates: Array,
    *,
    dimension_numbers: Any,
    mode: Any,
    **_: Any,
) -> Array:
    result = b.claim(x, dtype_of(out), [indices, updates])
    window_axes, inserted, _, batched, _ = dimension_numbers
    sizes = (updates.shape[axis] for axis in window_axes)
    shape = [1 if axis in (*inserted, *batched) else next(sizes) for axis in range(out.ndim)]

    def visit(block: Array, update: Array, in_range: Value) -> None:
        applies = b.constant(True, BOOL) if mode == lax.GatherScatterMode.CLIP else in_range
        b.write(block, lambda x, y: b.op("select", applies, combine(b, x, y), x), block, update)

    if updates.size:
        _each_window(b, result, indices, updates, shape, dimension_numbers, visit)
    return result


def _overwrite(b: Arrays, out: Any, *inputs: Array, update_jaxpr: Any, **params: Any) -> Array:
    if update_jaxpr is not None:
        raise UnsupportedError("the fused kernel has no rule for '.at[].apply'")
    return _scatter(lambda b, old, new: new, b, out, *inputs, **params)


def _combine_all(op: str, combine: Callable[..., Value], terms: list[Value]) -> Value:
    # A chain lets a short sum fuse its products; a tree keeps the processor from waiting on one.
    if len(terms) <= (6 if op == "add" else 2):
        return functools.reduce(combine, terms)
    halves = terms[: len(terms) // 2], terms[len(terms) // 2 :]
    return combine(*(_combine_all(op, combine, half) for half in halves))


def _identity(op: str, dtype: np.dtype) -> Any:
    """What a reduction of nothing gives."""
    least, most = (0, 1) if dtype == BOOL else (-np.inf, np.inf)
    if dtype.kind in "iu":
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    return {"add": 0, "or": 0, "mul": 1, "and": np.int8(-1), "max": least, "min": most}[op]


def _reduce(op: str, b: Arrays, out: Any, x: Array, *, axes: Sequence[int], **_: Any) -> Array:
    dtype, count = dtype_of(out), math.prod(x.shape[axis] for axis in axes)
    combine = functools.partial(SCALAR_RULES[op], b)
    if count == 0:
        return b.literal(np.full(out.shape, _identity(op, dtype), dtype), dtype)
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    terms = b.reshape(x.transpose([*axes, *kept]), (count, *out.shape))
    if x.size <= SMALL:
        columns = b.values(terms).reshape(count, -1).T
        return pack([_combine_all(op, combine, [*column]) for column in columns], out.shape)
    total = b.duplicate(b.row(terms, b.constant(0)), dtype)
    for index in b.rows(count - 1, unroll=False):
        b.write(total, combine, total, b.row(_part(terms, {0: slice(1, None)}), index))
    return total


def _arg_extreme(comparison: str, b: Arrays, out: Any, x: Array, *, axes: Any, **_: Any) -> Array:
    dtype = dtype_of(out)

    def keep(best: Value, value: Value, old: Value, new: Value) -> Value:
        first_nan = b.op("and", b.op("ne", value, value), b.op("eq", best, best))
        return b.op("select", b.op("or", b.op(comparison, value, best), first_nan), new, old)

    def position(column: np.ndarray) -> Value:
        best, where = column[0], b.constant(0, dtype)
        for index, value in enumerate(column[1:], 1):
            where = keep(best, value, where, b.constant(index, dtype))
            best = keep(best, value, best, value)
        return where

    if x.size <= SMALL:
        columns = np.moveaxis(b.values(x), axes[0], -1).reshape(out.size, -1)
        return pack([position(column) for column in columns], out.shape)
    rows = b.in_memory(_axis_first(x, axes[0]))
    leaders = b.duplicate(b.row(rows, b.constant(0)), rows.buffer.dtype)
    places = b.zeros(out.shape, dtype)
    for counter in b.rows(rows.shape[0], unroll=False):
        row, place = b.row(rows, counter), b.convert(counter, dtype)
        b.write(places, functools.partial(keep, new=place), leaders, row, places)
        b.write(leaders, lambda best, value: keep(best, value, best, value), leaders, row)
    return places


def _axis_first(array: Array, axis: int) -> Array:
    return array.transpose([axis, *(a for a in range(len(array.shape)) if a != axis)])


def _running(op: str, b: Arrays, out: Any, x: Array, *, axis: int, reverse: bool) -> Array:
    combine, result = functools.partial(SCALAR_RULES[op], b), b.duplicate(x, dtype_of(out))
    rows = _part(_axis_first(result, axis), {0: slice(None, None, -1 if reverse else 1)})
    for index in b.rows(out.shape[axis] - 1, unroll=out.size <= TINY):
        row = b.row(_part(rows, {0: slice(1, None)}), index)
        b.write(row, combine, b.row(rows, index), row)
    return result


def _dot_general(
    b: Arrays, out: Any, x: Array, y: Array, *, dimension_numbers: Any, **_: Any
) -> Array:
    summed, batched = dimension_numbers
    inner = [x.shape[axis] for axis in summed[0]]
    shape, dtype = (*out.shape, *inner), dtype_of(out)
    factors, next_axis = [], len(batched[0])
    for side, array in enumerate((x, y)):
        free = [a for a in range(len(array.shape)) if a not in (*batched[side], *summed[side])]
        own = range(next_axis, next_axis + len(free))
        axes = [*range(len(batched[side])), *own, *range(out.ndim, len(shape))]
        ordered = array.transpose([*batched[side], *free, *summed[side]])
        factors.append(b.broadcast(ordered, shape, axes))
        next_axis = own.stop
    products = b.map(functools.partial(SCALAR_RULES["mul"], b, out_dtype=dtype), factors, dtype)
    return _reduce("add", b, out, products, axes=range(out.ndim, len(shape)))


def _reverse(b: Arrays, out: Any, x: Array, *, dimensions: Sequence[int]) -> Array:
    return _part(x, dict.fromkeys(dimensions, slice(None, None, -1)))


def _broadcast(b: Arrays, out: Any, x: Array, *, broadcast_dimensions: Any, **_: Any) -> Array:
    return b.broadcast(x, out.shape, broadcast_dimensions)


def _tile(b: Arrays, out: Any, x: Array, *, reps: Sequence[int]) -> Array:
    shape = [size for pair in zip(reps, x.shape, strict=True) for size in pair]
    return b.reshape(b.broadcast(x, shape, range(1, len(shape), 2)), out.shape)


def _platform_index(b: Arrays, out: Any, *, platforms: Any) -> Array:
    """A GPU takes the CPU's branch too, so that they agree. `jnp.diagonal` has such branches."""
    index = next((i for i, own in enumerate(platforms) if own is None or "cpu" in own), None)
    if index is None:
        raise UnsupportedError("the fused kernel needs a CPU's branch in 'platform_dependent'")
    return b.literal(index, dtype_of(out))


SHAPING_RULES: dict[str, Callable[..., Array]] = {
    "copy": lambda b, out, x: x,
    "name": lambda b, out, x, **_: x,
    "stop_gradient": lambda b, out, x: b.stop_gradient(x),
    "reshape": _reshape,
    "squeeze": lambda b, out, x, **_: b.reshape(x, out.shape),
    "transpose": lambda b, out, x, permutation: x.transpose(permutation),
    "broadcast_in_dim": _broadcast,
    "tile": _tile,
    "rev": _reverse,
    "slice": _slice,
    "concatenate": _concatenate,
    "stack": _stack,
    "pad": _pad,
    "iota": _iota,
    "platform_index": _platform_index,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "scatter": _overwrite,
    **{
        f"scatter-{op}": functools.partial(_scatter, SCALAR_RULES[op])
        for op in ("add", "sub", "mul", "min", "max")
    },
    "reduce_sum": functools.partial(_reduce, "add"),
    "reduce_prod": functools.partial(_reduce, "mul"),
    "reduce_max": functools.partial(_reduce, "max"),
    "reduce_min": functools.partial(_reduce, "min"),
    "reduce_and": functools.partial(_reduce, "and"),
    "reduce_or": functools.partial(_reduce, "or"),
    "cumsum": functools.partial(_running, "add"),
    "cumprod": functools.partial(_running, "mul"),
    "cummax": functools.partial(_running, "max"),
    "cummin": functools.partial(_running, "min"),
    "argmax": functools.partial(_arg_extreme, "gt"),
    "argmin": functools.partial(_arg_extreme, "lt"),
    "dot_general": _dot_general,
}
