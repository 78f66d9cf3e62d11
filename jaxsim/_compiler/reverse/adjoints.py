"""The way back: each statement in reverse order, from its result's adjoint to its operands'."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from jaxsim._compiler.arrays import Arrays, View
from jaxsim._compiler.ir import (
    Address,
    Block,
    Buffer,
    Store,
    Value,
    remove_dead_code,
    remove_dead_stores,
    statements,
)
from jaxsim._compiler.reverse.plan import Plan
from jaxsim._compiler.reverse.replay import Replay, lanes_of
from jaxsim._compiler.reverse.rules import share, sloped_arguments
from jaxsim._compiler.reverse.tape import Tape

# Elements. The adjoint of a larger buffer is cleared once, not at each visit to its block: the way
# back through a store clears it again, and little of such a buffer may be stored to at all.
_LARGE = 64


def pull_back(program: Block, results: Mapping[int, Buffer], longest_tape: int) -> Block:
    """The program that reads the outputs' adjoints where the differentiable `program` wrote them.

    `results` says where to write the adjoint of the input at each position.
    """
    b, plan = Arrays(), Plan(program, results, longest_tape)
    sums = {position: b.zeros((x.size,), x.dtype) for position, x in results.items() if x.size}
    adjoints = {buffer: sums[position].buffer for position, buffer in plan.inputs.items()}
    buffers = [old for old in statements(program) if isinstance(old, Buffer)]

    def cleared(chosen: Iterable[Buffer]) -> dict[Buffer, Buffer]:
        return {old: b.zeros((old.size,), old.dtype).buffer for old in chosen}

    adjoints |= cleared(old for old in buffers if old in plan.active and old.size > _LARGE)
    # What is unset is multiplied by an adjoint of zero. It may be stale, but must be a number.
    blanks = cleared(old for old in buffers if old.is_blank)
    way_back = _WayBack(b, plan, adjoints)
    way_back.body(program, Tape(b, lambda value: value, blanks, plan, b.root).record(program))
    for finish in way_back.unfinished:
        finish()
    for position, total in sums.items():
        b.copy(View.of(results[position], total.shape), total)
    remove_dead_code(b.root)
    remove_dead_stores(b.root)
    remove_dead_code(b.root)
    return b.root


class _WayBack:
    def __init__(self, b: Arrays, plan: Plan, adjoints: dict[Buffer, Buffer]) -> None:
        self._b, self._plan, self._adjoints = b, plan, adjoints
        self._cells: dict[Value, Address] = {}  # Where inner blocks add to a value's adjoint.
        self.unfinished: list[Callable[[], None]] = []

    def body(self, block: Block, tape: Tape) -> None:
        b, active = self._b, self._plan.active
        self._clear(block)
        sums: dict[Value, Value] = {}

        def gain(value: Value, amount: Value) -> None:
            sums[value] = b.op("add", amount, sums[value]) if value in sums else amount

        for old in reversed(block.body):
            if isinstance(old, Block) and self._plan.is_active(old):
                self._inner(old, block, tape)
            elif isinstance(old, Store) and old.address.buffer in active:
                address = self._address(old.address, tape)
                if old.value in active:
                    gain(old.value, b.load(address))
                if address.buffer.is_scratch:
                    b.store(address, b.constant(0, old.value.dtype))
            elif isinstance(old, Value) and old in active:
                if old in self._plan.captured:
                    gain(old, b.load(self._cells[old]))
                if (adjoint := sums.pop(old, None)) is None or adjoint.equals(0):
                    continue
                if old.op == "load":
                    self._add_to(self._address(old.detail, tape), adjoint)
                for position, arg in sloped_arguments(old):
                    if arg in active:
                        gain(arg, share(b, old, position, adjoint, tape.recall))
        for value, amount in sums.items():
            is_direct = value in self._plan.direct
            place = self._address(value.detail, tape) if is_direct else self._cells[value]
            self._add_to(place, amount)

    def _clear(self, block: Block) -> None:
        """Start the adjoints that a block keeps in memory."""
        for old in block.body:
            if isinstance(old, Buffer) and old in self._plan.active and old.size <= _LARGE:
                self._adjoints[old] = self._b.zeros((old.size,), old.dtype).buffer
        captured = [x for x in block.body if isinstance(x, Value) and x in self._plan.captured]
        for dtype in dict.fromkeys(value.dtype for value in captured):
            alike = [value for value in captured if value.dtype == dtype]
            cells = self._b.zeros((len(alike),), dtype).addresses()
            self._cells.update(zip(alike, cells, strict=True))

    def _address(self, old: Address, tape: Tape) -> Address:
        buffer = self._adjoints.get(old.buffer, old.buffer)
        return Address(buffer, old.base and tape.recall(old.base), old.offset)

    def _add_to(self, address: Address, amount: Value) -> None:
        self._b.store(address, self._b.op("add", amount, self._b.load(address)))

    def _inner(self, block: Block, around: Block, tape: Tape) -> None:
        b = self._b
        if block.condition is not None:
            with b.branch(tape.recall(lanes_of(block.condition))):
                tape.go_back_into(block, around, None)
                self.body(block, self._tape_of(block, tape))
            return
        assert block.count is not None
        with b.loop(block.count) as counter:
            tape.go_back_into(block, around, b.op("sub", b.constant(block.count - 1), counter))
            if block.transposes:
                adjoints = {old: self._adjoints[old] for old in block.transposes}
                Replay(b, tape.recall, tape.restored(block) | adjoints).body(block)
            else:
                self.body(block, self._tape_of(block, tape))

    def _tape_of(self, block: Block, around: Tape) -> Tape:
        return around.of_turn(block, self.unfinished) if block in self._plan.repeated else around
