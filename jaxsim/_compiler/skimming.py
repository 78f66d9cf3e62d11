"""Finds the loops that act only where one of a run of flags is set, so can go from one to the next.

A pile has thousands of slots for each hundred that touch. One load tells which of a loop's turns
have work, where a test in each would cost as much as a short turn, and often be mispredicted.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from jaxsim._compiler.ir import Address, Block, Buffer, Store, Value, operands, statements

TURNS = 8
_FEWEST_FLAGS = 128  # Most of a shorter array's are set, and then a test in each turn is quicker.


class Skim(NamedTuple):
    """A loop's flags. Their index changes by at most one from turn to turn."""

    flag: Address
    indexing: list[Value]  # What the loop computes for that index, in order.
    masks: list[Value]  # From outside. Only the lanes that have all of these count.


def _conjuncts(loop: Block, condition: Value) -> list[Value]:
    if condition.op != "and" or condition not in loop.body:
        return [condition]
    return [own for arg in condition.args for own in _conjuncts(loop, arg)]


def _indexing(loop: Block, index: Value) -> list[Value] | None:
    """None unless the index changes by at most one a turn."""
    inside, needed = set(loop.body), set[Value]()

    def pace(value: Value) -> float:
        """The most that it changes by."""
        if value not in inside:
            return float(value is loop.counter)
        needed.add(value)
        paces = [*map(pace, value.args)]
        if value.op == "load":
            return 2
        if value.op in ("add", "sub") or not any(paces):
            return sum(paces)
        if value.op == "select":
            test, *cases = value.args
            is_extreme = test.op in ("lt", "gt") and list(test.args) == cases
            return max(paces[1:]) if is_extreme or not paces[0] else 2
        return 2

    if pace(index) != 1:
        return None
    return [own for own in loop.body if isinstance(own, Value) and own in needed]


def skim_of(loop: Block, packed: Collection[Buffer]) -> Skim | None:
    """If it has one branch and nothing else, which needs one of the `packed` flags to be set."""
    match [own for own in loop.body if not isinstance(own, Value | Buffer)]:
        case [Block(condition=Value(op="any") as condition) as branch]:
            pass
        case _:
            return None
    has_effects = any(isinstance(own, Value) and own.op == "give_up" for own in loop.body)
    if has_effects or loop.count != TURNS:
        return None
    conjuncts = _conjuncts(loop, operands(condition)[0])
    masks = [own for own in conjuncts if own not in loop.body]
    for own in conjuncts:
        if own.op != "load" or own in masks or (flag := own.detail).buffer not in packed:
            continue
        is_long = flag.buffer.size >= _FEWEST_FLAGS
        if is_long and flag.base and (indexing := _indexing(loop, flag.base)) is not None:
            stored = (x.address.buffer for x in statements(branch) if isinstance(x, Store))
            return None if flag.buffer in stored else Skim(flag, indexing, masks)
    return None
