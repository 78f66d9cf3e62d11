"""What a statement needs from outside it, and what it changes there."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import NamedTuple

from jaxsim._compiler.ir import (
    Address,
    Block,
    Buffer,
    Statement,
    Store,
    Value,
    address_of,
    operands,
)


class Footprint(NamedTuple):
    used: dict[Value, None]  # In the order of their first use.
    stored: dict[Address, None]
    pinned: set[Value]  # Those of the `used` that an ordered block takes as they are.


class Footprints:
    """Each block is read once, so this holds only for those that have not changed since."""

    def __init__(self) -> None:
        self._known: dict[Block, Footprint] = {}

    def of(self, statement: Statement) -> Footprint:
        if not isinstance(statement, Block):
            stored = {statement.address: None} if isinstance(statement, Store) else {}
            return Footprint(dict.fromkeys(operands(statement)), stored, set())
        if statement not in self._known:
            self._known[statement] = self._of_block(statement)
        return self._known[statement]

    def _of_block(self, block: Block) -> Footprint:
        used, stored, pinned = list(operands(block)), list[Address](), set[Value]()
        own: set[Value | Buffer | None] = {block.counter}
        for statement in block.body:
            if isinstance(statement, Block):
                inner = self.of(statement)
                used += inner.used
                stored += inner.stored
                pinned |= inner.pinned
                continue
            used += operands(statement)
            if isinstance(statement, Store):
                stored.append(statement.address)
            elif isinstance(statement, Value | Buffer):
                own.add(statement)
        outer = dict.fromkeys(value for value in used if value not in own)
        changed = dict.fromkeys(address for address in stored if address.buffer not in own)
        return Footprint(outer, changed, set(outer) if block.is_ordered else pinned - own)


class Buffers:
    """Which statements touch which buffers. It too reads each block once."""

    def __init__(self) -> None:
        self._users: dict[Block, dict[Buffer, list[int]]] = {}

    def users(self, block: Block) -> dict[Buffer, list[int]]:
        """For each buffer, the positions of the statements that declare, load or store to it."""
        if block not in self._users:
            found = self._users[block] = collections.defaultdict(list)
            for position, statement in enumerate(block.body):
                if isinstance(statement, Block):
                    for buffer, own in self.users(statement).items():
                        if statement.body[own[0]] is not buffer:
                            found[buffer].append(position)
                elif isinstance(statement, Buffer):
                    found[statement].append(position)
                elif address := address_of(statement):
                    found[address.buffer].append(position)
        return self._users[block]

    def accesses(self, statement: Statement, buffer: Buffer) -> Iterator[Statement]:
        """The loads and stores in one of a buffer's `users`, in their order."""
        if not isinstance(statement, Block):
            yield statement
            return
        for position in self.users(statement)[buffer]:
            yield from self.accesses(statement.body[position], buffer)
