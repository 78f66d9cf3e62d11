"""Which buffers never reach memory, as what is stored and loaded again comes ten cycles later.

Most are the results of a short branch or loop, such as a sweep's velocities. One that lives long
would only be spilled, and copied from one place on the stack to another at every join.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

from jaxsim._compiler.ir import Address, Block, Buffer, Store, address_of

_LONGEST_LIFE = 500  # Statements.


class Registers(NamedTuple):
    buffers: set[Buffer]
    # For each block, those of their elements that it stores to, and that outlive it.
    changed: dict[Block, list[Address]]


def plan_registers(root: Block) -> Registers:
    clock = itertools.count()
    lives: dict[Buffer, tuple[int, int]] = {}
    indexed: set[Buffer] = set()
    stored: dict[Block, list[Address]] = {}

    def note(buffer: Buffer, start: int, end: int) -> None:
        lives[buffer] = min(lives.get(buffer, (start, end))[0], start), end

    def visit(block: Block) -> set[Buffer]:
        """Gives the buffers from outside that it uses. They are alive all through it."""
        start, used, written = next(clock), set[Buffer](), list[Address]()
        for statement in block.body:
            now = next(clock)
            if isinstance(statement, Block):
                used |= visit(statement)
                written += stored[statement]
            elif (address := address_of(statement)) and address.buffer.is_scratch:
                used.add(address.buffer)
                note(address.buffer, now, now)
                if address.base is not None:
                    indexed.add(address.buffer)
                elif isinstance(statement, Store):
                    written.append(address)
        used.difference_update(block.body)
        end = next(clock)
        for buffer in used:
            note(buffer, start, end)
        stored[block] = [address for address in dict.fromkeys(written) if address.buffer in used]
        return used

    visit(root)
    short = {x for x, (start, end) in lives.items() if end - start <= _LONGEST_LIFE} - indexed
    changed = {block: [x for x in own if x.buffer in short] for block, own in stored.items()}
    return Registers(short, changed)
