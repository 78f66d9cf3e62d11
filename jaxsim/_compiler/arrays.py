"""Arrays inside the kernel.

A small array is a NumPy array of scalar `Value`s, so reshaping and slicing it cost nothing. A large
one, or one indexed by a loop counter, is a strided `View` of a buffer, and is worked on by loops.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxsim._compiler.builder import Builder
from jaxsim._compiler.ir import Address, Buffer, UnsupportedError, Value

SMALL = 256  # Elements; above this, straight-line code costs more to compile than it saves.
# Elements; above this, what is in memory already is worked on there, by a loop. It takes in a
# humanoid's coordinates. With 31, a GPU's registers no longer hold a chain of eight links.
TINY = 26

KEY = np.dtype(np.uint64)  # Holds a key of `jax.random`.

_DTYPES = frozenset(
    map(np.dtype, ("bool", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"))
)


@dataclasses.dataclass(frozen=True)
class View:
    buffer: Buffer
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    base: Value | None = None  # The part of the offset that is known only at run time.
    stopped: bool = False  # No derivative passes through it.

    @classmethod
    def of(cls, buffer: Buffer, shape: Sequence[int]) -> View:
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return cls(buffer, tuple(shape), strides)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        dense = View.of(self.buffer, self.shape).strides
        return all(
            n == 1 or s == d for n, s, d in zip(self.shape, self.strides, dense, strict=True)
        )

    def restride(self, shape: Sequence[int], strides: Sequence[int], shift: int = 0) -> View:
        offset = self.offset + shift
        return View(self.buffer, tuple(shape), tuple(strides), offset, self.base, self.stopped)

    def transpose(self, axes: Sequence[int]) -> View:
        return self.restride([self.shape[a] for a in axes], [self.strides[a] for a in axes])

    def __getitem__(self, slices: tuple[slice, ...]) -> View:
        spans = [range(n)[part] for n, part in zip(self.shape, slices, strict=True)]
        steps = list(zip(spans, self.strides, strict=True))
        shift = sum(span.start * stride for span, stride in steps)
        return self.restride([len(s) for s in spans], [s.step * n for s, n in steps], shift)

    def addresses(self) -> Iterator[Address]:
        offsets = [self.offset]
        for count, stride in zip(self.shape, self.strides, strict=True):
            offsets = [offset + i * stride for offset in offsets for i in range(count)]
        return (Address(self.buffer, self.base, offset) for offset in offsets)


Array = np.ndarray | View


def dtype_of(aval: Any) -> np.dtype:
    if aval.dtype in _DTYPES:
        return np.dtype(aval.dtype)
    if str(aval.dtype) == "key<fry>":
        return KEY
    raise UnsupportedError(f"the fused kernel has no type {aval.dtype}")


def is_key(x: Any) -> bool:
    return hasattr(x, "dtype") and jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)


def _needs_loop(arrays: Sequence[Array]) -> bool:
    """Whether to work on arrays of one shape by a loop, rather than element by element."""
    views = [array for array in arrays if isinstance(array, View)]
    in_memory = len(views) == len(arrays) and any(
        v.buffer.is_scratch and any(v.strides) for v in views
    )
    return arrays[0].size > (TINY if in_memory else SMALL)


def pack(values: Sequence[Value], shape: Sequence[int] = ()) -> np.ndarray:
    return np.fromiter(values, object, len(values)).reshape(shape)


class Arrays(Builder):
    """A builder that works on whole arrays, and knows which buffers are still needed."""

    def __init__(self) -> None:
        super().__init__()
        self._held: list[Any] = []
        self._pristine: set[Buffer] = set()  # The copies of arguments that nothing has claimed.
        self._borrowed: set[Buffer] = set()  # Those that `in_memory` may hand out again.

    @contextlib.contextmanager
    def holding(self, arrays: Any) -> Iterator[None]:
        """Keep `arrays`, a collection that may change meanwhile, from being overwritten."""
        self._held.append(arrays)
        yield
        self._held.pop()

    def claim(self, array: Array, dtype: np.dtype, others: Sequence[Array] = ()) -> View:
        """Writable memory with the array's contents: its own, if nothing else uses it."""
        if (
            isinstance(array, View)
            and array.buffer.is_scratch
            and array == View.of(array.buffer, array.shape)
            and array.buffer not in self._borrowed
            and array.buffer not in _buffers(itertools.chain(others, *self._held))
        ):
            self._pristine.discard(array.buffer)
            array.buffer.pattern = None
            return array
        return self.duplicate(array, dtype)

    def read(self, argument: View) -> View:
        self.transfer(own := self.empty(argument.shape, argument.buffer.dtype), argument)
        self._pristine.add(own.buffer)
        return own

    def empty(self, shape: Sequence[int], dtype: np.dtype) -> View:
        return View.of(self.allocate(dtype, math.prod(shape)), shape)

    def zeros(self, shape: Sequence[int], dtype: np.dtype) -> View:
        return self.duplicate(self.broadcast(pack([self.constant(0, dtype)]), shape, ()), dtype)

    def duplicate(self, array: Array, dtype: np.dtype) -> View:
        target = self.empty(array.shape, dtype)
        self.copy(target, array)
        return target

    def literal(self, numbers: Any, dtype: np.dtype) -> Array:
        if dtype == KEY and is_key(numbers):
            with jax.ensure_compile_time_eval():
                words = np.asarray(jax.random.key_data(numbers)).astype(KEY)
            numbers = words[..., 0] << KEY.type(32) | words[..., 1]
        numbers = np.asarray(numbers, dtype)
        if numbers.size > SMALL:
            return self._constant_view(numbers)
        return pack([self.constant(n, dtype) for n in numbers.flat], numbers.shape)

    def _constant_view(self, numbers: np.ndarray) -> View:
        """An axis along which nothing changes gets no stride, so indexing it yields constants."""
        shape = numbers.shape
        for axis in range(numbers.ndim):
            first = numbers.take([0], axis)
            if np.broadcast_to(first, numbers.shape).tobytes() == numbers.tobytes():
                numbers = first
        return self._stretch(View.of(self.table(numbers), numbers.shape), shape, range(len(shape)))

    def values(self, array: Array) -> np.ndarray:
        if isinstance(array, View):
            loaded = pack([self.load(address) for address in array.addresses()], array.shape)
            return self._stopped(loaded) if array.stopped else loaded
        return array

    def stop_gradient(self, array: Array) -> Array:
        if not self.is_differentiable:
            return array
        if isinstance(array, View):
            return dataclasses.replace(array, stopped=True)
        return self._stopped(array)

    def _stopped(self, values: np.ndarray) -> np.ndarray:
        return pack([self.op("stop", value) for value in values.flat], values.shape)

    def scalar(self, array: Array) -> Value:
        value: Value = self.values(array).item()
        return value

    def detach(self, array: Array) -> Array:
        """Read a small part of a buffer now, so that the buffer is free to change afterwards."""
        return self.values(array) if array.size <= SMALL else array

    def in_memory(self, array: Array) -> View:
        if isinstance(array, View):
            return array
        dtype = array.flat[0].dtype
        if all(value.op == "const" for value in array.flat):
            numbers = np.array([value.detail for value in array.flat], dtype)
            return self._constant_view(numbers.reshape(array.shape))
        view = _source(array)
        if view is None or view.buffer not in self._pristine:
            view = self.once(("in memory", *array.flat), lambda: self._spilled(array))
        self._borrowed.add(view.buffer)
        return view if view.shape == array.shape else View.of(view.buffer, array.shape)

    def _spilled(self, values: np.ndarray) -> View:
        view = self.duplicate(values, values.flat[0].dtype)
        view.buffer.pattern = [value if value.op == "const" else None for value in values.flat]
        return view

    def reshape(self, array: Array, shape: Sequence[int]) -> Array:
        if isinstance(array, View) and not array.is_contiguous:
            small = array.size <= SMALL
            array = self.values(array) if small else self.duplicate(array, array.buffer.dtype)
        if isinstance(array, View):
            return array.restride(shape, View.of(array.buffer, shape).strides)
        return array.reshape(shape)

    def broadcast(self, array: Array, shape: Sequence[int], axes: Sequence[int]) -> Array:
        """Spread an array, whose own axes become `axes`, over `shape`."""
        if math.prod(shape) <= (TINY if array.size == 1 else SMALL):
            sizes = dict(zip(axes, array.shape, strict=True))
            aligned = self.values(array).reshape([sizes.get(a, 1) for a in range(len(shape))])
            return np.broadcast_to(aligned, shape)
        return self._stretch(self.in_memory(array), shape, axes)

    def _stretch(self, view: View, shape: Sequence[int], axes: Sequence[int]) -> View:
        kept = {a: s for a, n, s in zip(axes, view.shape, view.strides, strict=True) if n != 1}
        return view.restride(shape, [kept.get(a, 0) for a in range(len(shape))])

    def window(self, array: Array, starts: Sequence[Value], shape: Sequence[int]) -> Array:
        """The block of `shape` whose first element is at `starts`, which must be in range."""
        if not isinstance(array, View) and all(start.op == "const" for start in starts):
            parts: list[Any] = [
                slice(s.detail, s.detail + n) for s, n in zip(starts, shape, strict=True)
            ]
            return array[np.newaxis, *parts][0, ...]
        view = self.in_memory(array)
        base, offset = view.base, view.offset
        for start, stride in zip(starts, view.strides, strict=True):
            term = self.op("mul", start, self.constant(stride))
            if term.op == "const":
                offset += int(term.detail)
            else:
                base = term if base is None else self.op("add", base, term)
        return View(view.buffer, tuple(shape), view.strides, offset, base, view.stopped)

    def row(self, array: Array, index: Value) -> Array:
        rest = array.shape[1:]
        if 0 in rest:
            return pack([], rest)
        row = self.window(array, [index, *[self.constant(0)] * len(rest)], (1, *rest))
        return row.restride(rest, row.strides[1:]) if isinstance(row, View) else row[0, ...]

    def rows(self, count: int, unroll: bool) -> Iterator[Value]:
        """Indices 0 to `count` - 1: one after another as constants, or as one loop's counter."""
        if unroll or count <= 1:
            yield from (self.constant(index) for index in range(count))
        else:
            with self.loop(count) as counter:
                yield counter

    def write(
        self, target: Array, function: Callable[..., Value], *sources: Array, unrolled: int = TINY
    ) -> None:
        """Store `function` of each element of the sources, which have the target's shape."""
        if target.size == 0:
            return
        assert isinstance(target, View)
        in_registers = not any(isinstance(source, View) for source in sources)
        # Each access to the caller's arrays takes an instruction for every lane.
        views = [array for array in (target, *sources) if isinstance(array, View)]
        limit = unrolled if all(view.buffer.argument is None for view in views) else 1
        if target.size <= limit or in_registers:
            columns = [self.values(source).flat for source in sources]
            results = [function(*args) for args in zip(*columns, strict=True)]
            for address, result in zip(target.addresses(), results, strict=True):
                self.store(address, result)
            return
        views = [target, *(self.in_memory(source) for source in sources)]
        if all(view.is_contiguous or not any(view.strides) for view in views):
            views = [view.restride([view.size], [int(any(view.strides))]) for view in views]
        for index in self.rows(views[0].shape[0], unroll=False):
            first, *rest = (self.row(view, index) for view in views)
            self.write(first, function, *rest, unrolled=unrolled)

    def copy(self, target: Array, source: Array) -> None:
        self.write(target, lambda value: value, source)

    def transfer(self, target: View, source: View) -> None:
        """Copy contiguous arrays by a loop even if it has one turn: see `transfers`."""
        if target.size:
            with self.loop(target.size) as index:
                value = self.scalar(self.row(source.restride([source.size], [1]), index))
                self.store(Address(target.buffer, index, target.offset), value)

    def assign(self, targets: Sequence[View], sources: Sequence[Array]) -> None:
        """Copy all sources at once: one may lie in another's target."""
        moves = [
            (target, source)
            for target, source in zip(targets, sources, strict=True)
            if not (isinstance(source, View) and source == target)
        ]
        overwritten = {target.buffer for target, _ in moves}
        safe = [
            self.duplicate(source, source.buffer.dtype)
            if isinstance(source, View) and source.buffer in overwritten
            else source
            for _, source in moves
        ]
        for (target, _), source in zip(moves, safe, strict=True):
            self.copy(target, source)

    def map(
        self,
        function: Callable[..., Value],
        arrays: Sequence[Array],
        dtype: np.dtype,
        unrolled: int = SMALL,
    ) -> Array:
        """Apply a scalar function to arrays that broadcast together.

        A long function is written out at most `unrolled` times, and otherwise goes in a loop.
        """
        shapes = {array.shape for array in arrays}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        spread = [
            array if array.shape == shape else self.broadcast(array, shape, range(len(array.shape)))
            for array in arrays
        ]
        if unrolled < SMALL and math.prod(shape) > unrolled:
            spread = [self.in_memory(array) for array in spread]
        elif not _needs_loop(spread):
            columns = [self.values(array).flat for array in spread]
            return pack([function(*args) for args in zip(*columns, strict=True)], shape)
        result = self.empty(shape, dtype)
        self.write(result, function, *spread, unrolled=min(unrolled, TINY))
        return result


def _source(values: np.ndarray) -> View | None:
    """The view that these were loaded from, if there is one."""
    if any(value.op != "load" for value in values.flat):
        return None
    buffer, base, offset = values.flat[0].detail
    nexts = (np.moveaxis(values, axis, -1).flat[int(n > 1)] for axis, n in enumerate(values.shape))
    view = View(buffer, values.shape, tuple(x.detail.offset - offset for x in nexts), offset, base)
    return view if [*view.addresses()] == [value.detail for value in values.flat] else None


def _buffers(arrays: Iterable[Array]) -> list[Buffer]:
    return [array.buffer for array in arrays if type(array) is View]
