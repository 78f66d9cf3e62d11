"""Moves loads ahead, so that a thread waits for many at once.

A load that misses the caches takes hundreds of cycles, and a thread stalls at its first use. ptxas
does not move one past a store at another index, as it cannot tell the buffers apart.
"""

from __future__ import annotations

import collections

from jaxsim._compiler.ir import Address, Block, Buffer, Leave, Statement, Store, Value, may_overlap


def hoist_loads(block: Block, most: int) -> None:
    """At `most` so many loads wait together, each in a register."""
    order: list[Statement] = []
    early: list[Statement] = []
    late: dict[Statement, None] = {}
    stored: dict[Buffer, list[Address]] = collections.defaultdict(list)
    count = 0

    def flush() -> None:
        nonlocal count
        order.extend([*early, *late])
        for waiting in (early, late, stored):
            waiting.clear()
        count = 0

    for statement in block.body:
        match statement:
            case Value(op="load", detail=address):
                if count == most:
                    flush()
                is_stored = any(may_overlap(x, address) for x in stored[address.buffer])
                if is_stored or address.base in late:
                    late[statement] = None
                else:
                    early.append(statement)
                    count += 1
            case Value(dtype=dtype, args=args) if dtype.kind != "i" or late.keys() & args:
                late[statement] = None
            case Value() | Buffer():  # What an address may be made of.
                early.append(statement)
            case Store():
                stored[statement.address.buffer].append(statement.address)
                late[statement] = None
            case Block() | Leave():
                flush()
                order.append(statement)
                if isinstance(statement, Block):
                    hoist_loads(statement, most)
    flush()
    block.body = order
