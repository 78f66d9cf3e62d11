"""Drops the part of a fill, or of a copy, that is overwritten before anything reads it.

JAX builds an array by setting the rows of one that is all zeros. Writing those zeros first would
take a sixth of a humanoid's step, as each is a miss in the first cache.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jaxsim._compiler.builder import FOLDS
from jaxsim._compiler.footprints import Buffers
from jaxsim._compiler.ir import (
    BOOL,
    Block,
    Leave,
    Statement,
    Store,
    Value,
    address_of,
    bulk_buffers,
    bulk_store,
)

_MOST_LEFT = 48  # Elements, which are then set one by one.
_LONGEST = 4096  # Turns of a loop that is followed.
_NEVER = np.iinfo(np.int64).max
_OF_INDICES = FOLDS | {"select": np.where}


def trim_fills(block: Block, buffers: Buffers | None = None) -> None:
    buffers, body = buffers or Buffers(), list[Statement]()
    users = buffers.users(block)
    leaves = [position for position, x in enumerate(block.body) if isinstance(x, Leave)]
    for position, statement in enumerate(block.body):
        if isinstance(statement, Block) and (fill := _fill_of(statement)):
            buffer, end = (
                fill.address.buffer,
                min((x for x in leaves if x > position), default=None),
            )
            later = [x for x in users[buffer] if position < x < (end or len(block.body))]
            is_last = end is None and block.body[users[buffer][0]] is buffer
            left = _needed(statement, fill, [block.body[x] for x in later], is_last, buffers)
            if len(left) <= min(_MOST_LEFT, (statement.count or 0) // 2):
                body += (x for turn in left for x in _turn_of(fill, int(turn)))
                continue
        elif isinstance(statement, Block):
            trim_fills(statement, buffers)
        body.append(statement)
    block.body = body


def _fill_of(loop: Block) -> Store | None:
    if (loop.count or 0) > _LONGEST or not (store := bulk_store(loop)):
        return None
    return store if all(x.is_scratch and x.dtype != BOOL for x in bulk_buffers(store)) else None


def _turn_of(fill: Store, turn: int) -> Iterator[Statement]:
    value = fill.value
    if value.op == "load":
        source = value.detail._replace(base=None, offset=value.detail.offset + turn)
        yield (value := dataclasses.replace(value, detail=source))
    yield Store(
        fill.address._replace(base=None, offset=fill.address.offset + turn), value, fill.mask
    )


def _needed(
    loop: Block, fill: Store, later: Sequence[Statement], is_last: bool, buffers: Buffers
) -> np.ndarray:
    """The turns whose elements may be read by the `later` statements, or after unless `is_last`."""
    buffer, _, start = fill.address
    # When each element is first read, and first certain to be overwritten.
    read, written = np.full((2, buffer.size), _NEVER)
    now = 0
    for statement in later:
        turns, accesses = _turns(statement), [*buffers.accesses(statement, buffer)]
        is_loop = isinstance(statement, Block) and len(turns) > 0
        counter = {statement.counter: turns} if isinstance(statement, Block) and is_loop else {}
        certain = set(statement.body) if isinstance(statement, Block) and is_loop else {statement}
        turn_times = now + len(accesses) * (turns if is_loop else np.zeros(1, np.int64))
        for position, access in enumerate(accesses):
            address, times = address_of(access), turn_times + position
            assert address is not None
            base = 0 if address.base is None else _index(address.base, counter)
            if base is None:
                if isinstance(access, Value):
                    read = np.minimum(read, times[0])
            elif isinstance(access, Value):
                np.minimum.at(read, _within(base + address.offset + 0 * times, read), times)
            elif (
                access in certain and isinstance(access, Store) and access.mask in (None, fill.mask)
            ):
                np.minimum.at(written, _within(base + address.offset + 0 * times, read), times)
        now = int(turn_times[-1]) + len(accesses)
        if (np.minimum(read, written) < _NEVER).all():
            break
    if not is_last:
        read = np.minimum(read, now)
    return np.flatnonzero((read < written)[start:][: loop.count])


def _within(indices: Any, elements: np.ndarray) -> np.ndarray:
    """A load in a branch may lie outside in the turns that skip it."""
    return np.clip(indices, 0, len(elements) - 1)


def _turns(statement: Statement) -> np.ndarray:
    """None, unless it is a loop that is certain to take them all."""
    if not isinstance(statement, Block) or any(isinstance(x, Leave) for x in statement.body):
        return np.arange(0)
    count = statement.count or 0
    return np.arange(count if count <= _LONGEST else 0)


def _index(value: Value, known: dict[Any, Any]) -> Any:
    """What it is in each turn, or None if that is found only at run time."""
    if value not in known:
        known[value] = None
        if value.op == "const":
            known[value] = value.detail
        elif value.op == "load" and (table := value.detail.buffer.table) is not None:
            if (base := _index(value.detail.base, known)) is not None:
                known[value] = table[_within(base + value.detail.offset, table)]
        elif value.op in _OF_INDICES and not value.varying:
            arguments = [_index(argument, known) for argument in value.args]
            if all(argument is not None for argument in arguments):
                known[value] = _OF_INDICES[value.op](*arguments)
    return known[value]
