"""Rearranges a finished program so that it skips more of what no scene needs."""

from __future__ import annotations

import collections
from collections.abc import Iterable

from jaxsim._compiler.footprints import Footprints
from jaxsim._compiler.ir import Block, Buffer, Leave, Statement, Value, operands


def sink_into_branches(block: Block, footprints: Footprints | None = None) -> None:
    """Move each value that only one branch uses into that branch."""
    footprints = footprints or Footprints()
    user: dict[Value, int | None] = {}  # The position of that branch, or None if there are others.
    next_store: dict[Buffer, int] = {}
    sunk: dict[int, list[Statement]] = collections.defaultdict(list)
    kept: list[Statement] = []

    def use(values: Iterable[Value], position: int | None) -> None:
        for operand in values:
            user[operand] = position if user.get(operand, position) == position else None

    for position, statement in reversed(list(enumerate(block.body))):
        if isinstance(statement, Value):
            branch = user.get(statement)
            if branch is not None and statement.op == "load":
                is_overwritten = next_store.get(statement.detail.buffer, branch) < branch
                branch = None if is_overwritten else branch
            use(operands(statement), branch)
            (kept if branch is None else sunk[branch]).append(statement)
            continue
        kept.append(statement)
        use(operands(statement), None)
        is_branch = isinstance(statement, Block) and statement.condition is not None
        used, stored, _ = footprints.of(statement)
        use(used, position if is_branch else None)
        next_store.update((address.buffer, position) for address in stored)

    for position, statement in enumerate(block.body):
        if isinstance(statement, Block):
            statement.body[:0] = sunk[position][::-1]
            sink_into_branches(statement, footprints)
    block.body = kept[::-1]


def leave_idle_loops(block: Block) -> None:
    """End a loop at the first turn that does nothing, if all later ones would do the same."""
    inner: list[Statement] = [own for own in block.body if not isinstance(own, Value)]
    for statement in inner:
        if isinstance(statement, Block):
            leave_idle_loops(statement)
    if not (block.count and len(inner) == 1 and isinstance(inner[0], Block) and inner[0].condition):
        return
    counting: set[Statement | None] = {block.counter}
    for statement in block.body:
        if not counting.isdisjoint(operands(statement)):
            counting.add(statement)
    if inner[0] not in counting:
        block.body.insert(block.body.index(inner[0]), Leave(inner[0].condition))
