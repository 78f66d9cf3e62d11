"""Finds the copies between the caller's arrays and scratch memory, and those that can be spared."""

from __future__ import annotations

import collections
from collections.abc import Collection
from typing import NamedTuple

from jaxsim._compiler.ir import Address, Block, Buffer, Store, address_of, bulk_store, statements


class Transfer(NamedTuple):
    """A loop that only copies consecutive elements, from these two addresses on."""

    outside: Address
    inside: Address
    is_read: bool


def transfer_of(loop: Block) -> Transfer | None:
    store = bulk_store(loop)
    if not (store and store.mask is None and (source := address_of(store.value))):
        return None
    is_read = store.address.buffer.is_scratch
    outside, inside = (source, store.address) if is_read else (store.address, source)
    if not (inside.buffer.is_scratch and outside.buffer.argument is not None):
        return None
    return Transfer(outside._replace(base=None), inside._replace(base=None), is_read)


def _copies(root: Block) -> dict[Block, Transfer]:
    return {x: own for x in root.body if isinstance(x, Block) and (own := transfer_of(x))}


def _store_counts(root: Block) -> collections.Counter[Buffer]:
    return collections.Counter(x.address.buffer for x in statements(root) if isinstance(x, Store))


def unchanged_copies(root: Block, put_off: Collection[Block]) -> list[Buffer]:
    """The buffers that every tile fills from an argument, and that nothing else stores to."""
    counts = _store_counts(root)
    found = (own for x, own in _copies(root).items() if x not in put_off)
    return [x.inside.buffer for x in found if x.is_read and counts[x.inside.buffer] == 1]


def optional_copies(root: Block) -> dict[Block, int]:
    """The copies that alone write a result, with its position. It need not be made at all."""
    counts = _store_counts(root)
    results = {x: own.outside.buffer for x, own in _copies(root).items() if not own.is_read}
    return {
        x: own.argument
        for x, own in results.items()
        if own.argument is not None and counts[own] == 1
    }


class RoundTrip(NamedTuple):
    """The copies of an argument to a buffer, and of that to a result. Only branches use it between.

    If the two arrays are one, neither copy is needed until such a branch is taken.
    """

    inward: Block
    outward: Block
    branches: set[Block]


def round_trips(root: Block) -> list[RoundTrip]:
    """Of the arguments that are seldom used."""
    copies = _copies(root)
    wanted = {x.inside.buffer for x in copies.values() if x.outside.buffer.is_seldom_used}
    if not wanted:  # As in all but a single step, which spares a walk of the whole program.
        return []
    users: dict[Buffer, set[Block]] = {buffer: set() for buffer in wanted}

    def visit(block: Block, branch: Block) -> None:
        for statement in block.body:
            if isinstance(statement, Block) and statement not in copies:
                visit(statement, branch if statement.condition is None else statement)
            elif (address := address_of(statement)) and address.buffer in users:
                users[address.buffer].add(branch)

    visit(root, root)
    found = []
    for inward, (_, (buffer, _, _), is_read) in copies.items():
        if is_read and root not in users.get(buffer, {root}):
            match [x for x in copies if x is not inward and copies[x].inside.buffer is buffer]:
                case [outward] if not copies[outward].is_read and outward.count == buffer.size:
                    found.append(RoundTrip(inward, outward, users[buffer]))
    return found
