"""Lays long tables side by side in memory, row by row, if only a few of their rows are ever set.

A contact's numbers lie in a dozen such tables. Apart, each would take an entry in the processor's
table of pages, which the contacts of a large pile outnumber.
"""

from __future__ import annotations

import collections
import math
from typing import NamedTuple

from jaxsim._compiler.ir import Address, Block, Buffer, Value, address_of, statements

_FEWEST_ROWS = 256


class Field(NamedTuple):
    """A buffer's place in a record. Sizes are in elements."""

    records: Buffer  # Stands for all that it shares with. They are declared in one block.
    stride: int  # From one record to the next.
    start: int
    width: int  # Of the buffer's own rows.

    def located(self, address: Address) -> tuple[Address, int]:
        """An address of the buffer's among the records, and the step of its new base."""
        index, step = (None, 0) if address.base is None else _factors(address.base)
        row, column = divmod(address.offset, self.width)
        offset = row * self.stride + self.start + column
        return Address(self.records, index, offset), step // self.width * self.stride


def _factors(base: Value) -> tuple[Value, int]:
    """An address's base, as an index times a constant."""
    if base.op == "mul" and base.args[1].op == "const":
        return base.args[0], int(base.args[1].detail)
    return base, 1


def plan_records(root: Block) -> dict[Buffer, Field]:
    widths: dict[Buffer, int] = {}
    scanned = set[Buffer]()  # A loop over all the rows of one table would stride through them all.
    everything = statements(root)
    for buffer, base, _ in filter(None, map(address_of, everything)):
        if base is not None and buffer.is_blank and buffer.dtype.kind == "f":
            index, step = _factors(base)
            widths[buffer] = math.gcd(widths.get(buffer, buffer.size), step)
            if index.op == "counter":
                scanned.add(buffer)
    fields = {}
    for block in (own for own in everything if isinstance(own, Block)):
        alike = collections.defaultdict(list)
        for own in block.body:
            if isinstance(own, Buffer) and own in widths and own not in scanned:
                alike[own.size // widths[own], own.dtype].append(own)
        for (rows, dtype), buffers in alike.items():
            if rows >= _FEWEST_ROWS:
                # An even stride would leave some of the cache's sets unused.
                stride, start = sum(map(widths.__getitem__, buffers)) | 1, 0
                records = Buffer(dtype, rows * stride)
                for own in buffers:
                    fields[own] = Field(records, stride, start, widths[own])
                    start += widths[own]
    return fields
