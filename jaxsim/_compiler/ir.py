"""The kernel's intermediate form: scalar operations of one scene, in nested blocks.

A value is *varying* if it can differ between the scenes that share a SIMD register, and
*uniform* otherwise. Whatever crosses a loop or a branch goes through a buffer, which only the
writer may turn into `registers`.
"""

from __future__ import annotations

import collections
import dataclasses
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

BOOL = np.dtype(bool)
INDEX = np.dtype(np.int32)


class UnsupportedError(NotImplementedError):
    """The function holds something that the kernel has no rule for."""


@dataclasses.dataclass(eq=False, slots=True)
class Value:
    """One scalar. `detail` is a "const"'s number, a "load"'s `Address` or a "counter"'s count."""

    op: str
    args: tuple[Value, ...] = dataclasses.field(repr=False)  # As a tree, they have no end.
    dtype: np.dtype
    varying: bool
    detail: Any = None

    def equals(self, number: float) -> bool:
        return self.op == "const" and bool(self.detail == number)


@dataclasses.dataclass(eq=False, slots=True)
class Buffer:
    """Flat storage: scratch memory, unless it is a constant table or the caller's array."""

    dtype: np.dtype
    size: int
    mask: Value | None = None  # The lanes that were running when it was allocated.
    table: np.ndarray | None = None
    argument: int | None = None  # Position among the kernel's inputs, then outputs.
    # If it was written once, whole or row by row: each element that is a known constant.
    pattern: list[Value | None] | None = None
    # If it is a tape, which keeps values for reverse mode: the elements from one base to the next.
    frame: int | None = None
    is_blank: bool = False  # It begins as a `placeholder`.
    is_shared: bool = False  # It is an argument that is the same for all scenes.
    is_seldom_used: bool = False  # It is an argument that mostly passes through untouched.

    @property
    def is_scratch(self) -> bool:
        return self.table is None and self.argument is None


class Address(NamedTuple):
    """Element `base + offset` of a buffer, or `base * frame + offset` of a tape."""

    buffer: Buffer
    base: Value | None
    offset: int


@dataclasses.dataclass(eq=False, slots=True)
class Store:
    address: Address
    value: Value
    mask: Value | None


@dataclasses.dataclass(eq=False, slots=True)
class Leave:
    """Ends the enclosing loop unless the uniform `condition` holds."""

    condition: Value


@dataclasses.dataclass(eq=False, slots=True)
class Block:
    """Statements that run if `condition` holds, or repeatedly with `counter` going up from 0."""

    condition: Value | None = None
    counter: Value | None = None
    count: int | None = None  # None repeats until a `Leave`.
    body: list[Statement] = dataclasses.field(default_factory=list)
    is_checkpoint: bool = False  # Reverse mode is asked to run each turn again, and not to tape it.
    is_ordered: bool = False  # Its statements were written in the best order.
    # If any, the block is run only by reverse mode, on the adjoints of these buffers.
    transposes: tuple[Buffer, ...] = ()


Statement = Value | Store | Leave | Block | Buffer


def operands(statement: Statement) -> Sequence[Value]:
    found: tuple[Value | None, ...] = ()
    if isinstance(statement, Value):
        if statement.op != "load":
            return statement.args
        found = (statement.detail.base,)
    elif isinstance(statement, Store):
        found = (statement.address.base, statement.mask, statement.value)
    elif not isinstance(statement, Buffer):
        found = (statement.condition,)
    return [value for value in found if value is not None]


def address_of(statement: Statement) -> Address | None:
    if isinstance(statement, Value) and statement.op == "load":
        address: Address = statement.detail
        return address
    return statement.address if isinstance(statement, Store) else None


def bulk_store(loop: Block) -> Store | None:
    """The store, if a loop only sets consecutive elements to a constant, or to another buffer's."""
    match loop.body:
        case [Store() as store] if store.value.op == "const":
            addresses = [store.address]
        case [Value(op="load") as load, Store() as store] if store.value is load:
            addresses = [store.address, load.detail]
        case _:
            return None
    are_consecutive = all(x.base is loop.counter and not x.buffer.frame for x in addresses)
    are_apart = len({x.buffer for x in addresses}) == len(addresses)
    return store if loop.count and are_consecutive and are_apart else None


def bulk_buffers(store: Store) -> list[Buffer]:
    """What a `bulk_store` writes, and what it reads if it copies."""
    return [x.buffer for x in (store.address, address_of(store.value)) if x]


def statements(statement: Statement) -> list[Statement]:
    """It, and all inside it."""
    found = [statement]
    if isinstance(statement, Block):
        for inner in statement.body:
            found += statements(inner) if isinstance(inner, Block) else (inner,)
    return found


def remove_dead_stores(block: Block) -> None:
    """Drop a store that another of its block overwrites, or whose buffer ends, before any load."""
    ending = {statement for statement in block.body if isinstance(statement, Buffer)}
    overwritten: dict[Buffer, set[Address]] = collections.defaultdict(set)
    kept = []
    for statement in reversed(block.body):
        if isinstance(statement, Store):
            address, later = statement.address, overwritten[statement.address.buffer]
            if address.buffer in ending or address in later:
                continue
            later.add(address)
        kept.append(statement)
        if isinstance(statement, Block):
            remove_dead_stores(statement)
        for inner in statements(statement):
            if isinstance(inner, Leave):
                overwritten.clear()
            elif isinstance(inner, Value) and (read := address_of(inner)):
                ending.discard(read.buffer)
                if later := overwritten.get(read.buffer, set()):
                    later -= {address for address in later if may_overlap(address, read)}
    block.body = kept[::-1]


def may_overlap(one: Address, other: Address) -> bool:
    return one.base is not other.base or one.offset == other.offset


def divisor(index: Value | None) -> int:
    """A number that an integer is certain to be a multiple of."""
    if index is None:
        return 0
    if index.op == "const":
        return int(index.detail)
    if index.op in ("add", "mul"):
        return (math.gcd if index.op == "add" else operator.mul)(*map(divisor, index.args))
    return 1


def bounds(index: Value) -> tuple[float, float]:
    """A range that an integer is certain to lie in."""
    if index.op == "const":
        return int(index.detail), int(index.detail)
    if index.op == "counter" and index.detail is not None:
        return 0, index.detail - 1
    if index.op == "load" and (table := index.detail.buffer.table) is not None:
        return int(table.min()), int(table.max())
    if index.op in ("add", "mul"):
        (low, high), (other_low, other_high) = map(bounds, index.args)
        if min(low, other_low) >= 0 and max(high, other_high) < 2**15:  # So it cannot overflow.
            combine = operator.add if index.op == "add" else operator.mul
            return combine(low, other_low), combine(high, other_high)
    return -np.inf, np.inf


def remove_dead_code(root: Block) -> None:
    """Keep only what the stores to the caller's arrays depend on."""
    # By their offsets, or under None if their place is known only at run time.
    stores: dict[Buffer, dict[int | None, list[Store]]] = collections.defaultdict(dict)
    parents: dict[Statement, Block] = {}

    def index(block: Block) -> None:
        for statement in block.body:
            parents[statement] = block
            if isinstance(statement, Store):
                buffer, base, offset = statement.address
                stores[buffer].setdefault(None if base else offset, []).append(statement)
            elif isinstance(statement, Block):
                index(statement)

    def claimed(buffer: Buffer, offset: int | None) -> list[Statement]:
        """The stores that a load may read, unless another has claimed them."""
        left = stores.get(buffer, {})
        keys = list(left) if offset is None else [offset, None]
        return [buffer, *(store for key in keys for store in left.pop(key, ()))]

    def needs(statement: Statement) -> list[Statement]:
        match statement:
            case Value(op="load", detail=address):
                return claimed(address.buffer, None if address.base else address.offset)
            case Block():
                leaves = [inner for inner in statement.body if isinstance(inner, Leave)]
                return [*leaves, *(x for own in statement.transposes for x in claimed(own, None))]
        return []

    index(root)
    live: set[Statement] = set()
    results = [buffer for buffer in stores if not buffer.is_scratch]
    pending: list[Statement | None] = [x for buffer in results for x in claimed(buffer, None)]
    while pending:
        statement = pending.pop()
        if statement is not None and statement not in live:
            live.add(statement)
            pending += [parents.get(statement), *operands(statement), *needs(statement)]

    for block in {root, *parents.values()}:
        block.body = [statement for statement in block.body if statement in live]
