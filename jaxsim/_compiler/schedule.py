"""Reorders each block so that few values are alive at once.

Array code makes every element of one intermediate before any of the next, far more than there are
registers. Here a value is made just before its first use, and one that still sits in memory is
loaded again rather than kept, also by a block within.
"""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Collection

from jaxsim._compiler.footprints import Footprints
from jaxsim._compiler.ir import (
    Address,
    Block,
    Buffer,
    Statement,
    Store,
    Value,
    may_overlap,
    operands,
)

_RELOAD_AFTER = 32  # Statements since a load was last used.


def schedule(root: Block) -> None:
    _schedule(root, (), Footprints())


def _schedule(block: Block, left_in_memory: Collection[Value], footprints: Footprints) -> None:
    """The loads that are `left_in_memory` are from outside, and the block must make its own."""
    if block.is_ordered:
        return
    order: list[Statement] = []
    waiting: set[Value] = set()
    intact: dict[Buffer, dict[Value, None]] = collections.defaultdict(dict)  # Repeatable loads.
    latest: dict[Value, tuple[Value, float]] = {}  # A load's newest copy, and its last use.

    # A value goes on tape as soon as it is made, which then need not be any sooner.
    records = {x.value: x for x in block.body if isinstance(x, Store) and x.address.buffer.frame}
    recorded: set[Statement] = set()

    def fresh(value: Value) -> Value:
        is_outer = value in left_in_memory
        if not (is_outer or value in latest):
            return value
        copy, used = latest.get(value, (value, -math.inf))
        if len(order) - used > _RELOAD_AFTER and (is_outer or value in intact[value.detail.buffer]):
            order.append(copy := dataclasses.replace(value))
        latest[value] = copy, len(order)
        return copy

    def is_repeatable(value: Value, written: set[Buffer]) -> bool:
        if value.op != "load" or value.dtype.kind != "f" or not _is_cheap(value.detail):
            return False
        return value.detail.buffer not in written and value in intact.get(value.detail.buffer, ())

    def place(wanted: Value | None) -> None:
        stack = [wanted]
        while stack:
            value = stack.pop()
            if value is None or value not in waiting:
                continue
            if missing := [operand for operand in operands(value) if operand in waiting]:
                stack += [value, *reversed(missing)]
                continue
            waiting.remove(value)
            value.args = tuple(map(fresh, value.args))
            order.append(value)
            if record := records.get(value):
                place(record.address.base)
                order.append(record)
                recorded.add(record)
            if value.op == "load" and value.varying and _is_cheap(value.detail):
                latest[value] = value, len(order)

    for statement in block.body:
        if isinstance(statement, Value):
            waiting.add(statement)
            if statement.op == "load":
                intact[statement.detail.buffer][statement] = None
            continue
        used, stored, pinned = footprints.of(statement)
        left: set[Value] = set()
        if isinstance(statement, Block):
            written = {address.buffer for address in stored}
            left = {x for x in used if x in left_in_memory or is_repeatable(x, written)} - pinned
        for operand in used:
            place(operand.detail.base if operand in left else operand)
        if statement in recorded:
            continue
        if isinstance(statement, Store):
            statement.value = fresh(statement.value)
        for address in [x for x in stored if x.buffer in intact]:
            loads = intact[address.buffer]
            for load in [load for load in loads if may_overlap(load.detail, address)]:
                place(load)
                del loads[load]
        if isinstance(statement, Block):
            _schedule(statement, left, footprints)
        order.append(statement)
    block.body = order


def _is_cheap(address: Address) -> bool:
    return address.buffer.is_scratch and not (address.base and address.base.varying)
