"""What a buffer held at each visit to a block that is run again.

The largest buffers hold a load for every contact that might occur, and nearly all are zero. A
stretch of zeros is only noted, as writing it out would sweep the tape from the cache.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

from jaxsim._compiler.arrays import SMALL, Arrays, View
from jaxsim._compiler.ir import BOOL, Address, Block, Buffer, Value

_STRETCH = 16  # Elements.


class Snapshots:
    """Room for `visits` copies of a buffer `like` this one, until the block `lasting` ends."""

    def __init__(self, b: Arrays, like: Buffer, visits: int, lasting: Block) -> None:
        self._b, self._size = b, like.size
        self._copies = View.of(
            b.allocate(like.dtype, visits * like.size, lasting), (visits, like.size)
        )
        is_large = like.size > SMALL and like.dtype.kind == "f"
        self._stretches = like.size // _STRETCH if is_large else 0
        self._is_kept = b.allocate(BOOL, visits * self._stretches, lasting)

    def save(self, source: Buffer, visit: Value) -> None:
        b, word = self._b, np.dtype(f"u{source.dtype.itemsize}")
        for live, copy, flag in self._parts(source, visit):
            if flag is None:
                b.copy(copy, live)
                continue
            # By their bits, as -0 is to come back too.
            bits = (b.bitcast(value, word) for value in b.values(live))
            is_set = b.convert(functools.reduce(functools.partial(b.op, "or"), bits), BOOL)
            b.store(flag, is_kept := b.across_lanes("some", is_set))
            with b.branch(is_kept):
                b.copy(copy, live)

    def restore(self, target: Buffer, visit: Value) -> None:
        b = self._b
        for live, copy, flag in self._parts(target, visit):
            if flag is None:
                b.copy(live, copy)
                continue
            b.copy(live, b.literal(np.zeros(_STRETCH), target.dtype))
            with b.branch(b.across_lanes("some", b.load(flag))):
                b.copy(live, copy)

    def _parts(self, buffer: Buffer, visit: Value) -> Iterator[tuple[View, View, Address | None]]:
        """Each stretch, its copy and its flag, inside a loop. Then the rest, which has no flag."""
        b, count = self._b, self._stretches
        pair = View.of(buffer, (self._size,)), b.in_memory(b.row(self._copies, visit))
        for index in b.rows(count, unroll=False):
            start = b.op("mul", index, b.constant(_STRETCH))
            live, copy = (b.in_memory(b.window(x, [start], [_STRETCH])) for x in pair)
            place = b.op("add", b.op("mul", visit, b.constant(count)), index)
            yield live, copy, Address(self._is_kept, place, 0)
        live, copy = (x[(slice(count * _STRETCH, None),)] for x in pair)
        yield live, copy, None
