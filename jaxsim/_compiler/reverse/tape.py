"""Runs a block forward, and gives its values back later.

Every turn of every loop has its own place on the tape, so the place is the same in all lanes, and a
branch that is not taken leaves its memory untouched.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np

from jaxsim._compiler.arrays import Arrays
from jaxsim._compiler.builder import parameter
from jaxsim._compiler.ir import (
    BOOL,
    Address,
    Block,
    Buffer,
    Store,
    UnsupportedError,
    Value,
    statements,
)
from jaxsim._compiler.reverse.copies import copy_of
from jaxsim._compiler.reverse.plan import Plan
from jaxsim._compiler.reverse.replay import Lookup, Replay
from jaxsim._compiler.reverse.snapshots import Snapshots

# A store to the tape misses the caches, and costs as much as several of these.
_CHEAP = frozenset(["add", "sub", "mul", "fma", "neg", "abs"])
_DEEPEST = 2  # Operations, one after another.


@dataclasses.dataclass
class _Frame:
    """One block's part of the tape."""

    written: Block
    visits: int  # The product of the counts of the loops around it, and its own.
    visit: Value  # Which of them this is, on the way forward.
    visit_back: Value  # And on the way back.
    tapes: dict[np.dtype, Buffer] = dataclasses.field(default_factory=dict)
    places: dict[Value, Address] = dataclasses.field(default_factory=dict)


class Tape(Replay):
    """The forward pass of a block's body. What it keeps lasts until the block `lasting` ends."""

    def __init__(
        self, b: Arrays, outer: Lookup, buffers: dict[Buffer, Buffer], plan: Plan, lasting: Block
    ) -> None:
        super().__init__(b, outer, buffers)
        self._plan, self._lasting = plan, lasting
        self._last_turns: dict[Block, _LastTurn] = {}
        self._frames: dict[Block, _Frame] = {}
        self._homes: dict[Value, _Frame] = {}
        self._turns: dict[Value, Value] = {}  # The counters, on the way back.
        self._overwritten: set[Value] = set()  # The loads that cannot be repeated later.
        # For each block that is run again: the buffers that it needs put back, and their copies.
        self._lost: dict[Block, list[Buffer]] = {}
        self._copies: dict[tuple[Block, Buffer], Snapshots] = {}

    def record(self, root: Block) -> Tape:
        self._find_overwritten(root, set())
        with self.b.branch(self.b.constant(True, BOOL)):  # In a block of its own, to compile apart.
            self._record(root, 1, self.b.constant(0))
        return self

    def _find_overwritten(self, block: Block, later: set[Buffer]) -> None:
        """`later` holds the buffers that are stored to after `block`, and gains its own."""
        for statement in reversed(block.body):
            match statement:
                case Store():
                    later.add(statement.address.buffer)
                case Value(op="load", detail=address) if address.buffer in later:
                    self._overwritten.add(statement)
                case Block(condition=None):
                    later.update(self._plan.stored(statement), _declared(statement))
                    self._lost[statement] = [x for x in self._plan.loaded(statement) if x in later]
                    self._find_overwritten(statement, later)
                case Block():
                    self._lost[statement] = [x for x in self._plan.loaded(statement) if x in later]
                    self._find_overwritten(statement, later)

    def _record(self, block: Block, visits: int, visit: Value) -> None:
        frame = self._frames[block] = _Frame(self.b.block, visits, visit, visit)
        for statement in block.body:
            if isinstance(statement, Block) and self._plan.is_active(statement):
                self._record_inner(statement, frame)
            elif isinstance(statement, Buffer) and visits == 1 and not statement.is_blank:
                kept = self.b.allocate(statement.dtype, statement.size, self._lasting)
                self.buffers[statement] = kept
            else:
                self.statement(statement)
            if isinstance(statement, Value):
                self._homes[statement] = frame

    def _record_inner(self, block: Block, around: _Frame) -> None:
        if block.counter and block.count is None:
            raise UnsupportedError("reverse mode cannot run through a while loop")
        with self.entering(block):
            visits, visit = around.visits * (block.count or 1), around.visit
            if block.counter:
                visit = self._nested(visit, block, self.values[block.counter])
            if not (block.transposes or block in self._plan.repeated):
                self._record(block, visits, visit)
                return
            self._frames[block] = _Frame(self.b.block, visits, visit, visit)
            for old in self._lost[block]:
                if old not in block.transposes:
                    copies = self._copies[block, old] = Snapshots(
                        self.b, old, visits, self._lasting
                    )
                    copies.save(self.buffers[old], visit)
            if block in self._plan.brief:
                self._last_turns[block] = _LastTurn(self, block)
            elif not block.transposes:
                self.body(block)

    def of_turn(self, block: Block, unfinished: list[Callable[[], None]]) -> Tape:
        """The tape of the turn of a repeated block that the way back has reached.

        What is added to `unfinished` must be called once all of the way back is written.
        """
        if block not in self._last_turns:
            again = Tape(self.b, self.recall, self.restored(block), self._plan, self.b.block)
            return again.record(block)
        unfinished.append(self._last_turns[block].run_again_unless_last())
        return self._last_turns[block]

    def _nested(self, visit: Value, loop: Block, turn: Value) -> Value:
        return self.b.op("add", self.b.op("mul", visit, self.b.constant(loop.count)), turn)

    def go_back_into(self, block: Block, around: Block, turn: Value | None) -> None:
        visit = self._frames[around].visit_back
        if block.counter and turn:
            self._turns[block.counter], visit = turn, self._nested(visit, block, turn)
        self._frames[block].visit_back = visit

    def restored(self, block: Block) -> dict[Buffer, Buffer]:
        """The memory for running this turn of a block again."""
        buffers = dict(self.buffers)
        for old in self._plan.stored(block) | dict.fromkeys(self._lost[block]):
            buffers[old] = self.b.allocate(old.dtype, old.size)
            if (block, old) in self._copies:
                self._copies[block, old].restore(buffers[old], self._frames[block].visit_back)
        return buffers

    def recall(self, old: Value) -> Value:
        """What a value was on the way forward, in the turns that the way back has reached."""
        # What is worked out again, such as the hash of a counter, may reach a term by many paths.
        known: dict[Value, Value] = {}

        def once(value: Value) -> Value:
            if value not in known:
                known[value] = self._recall(value, once)
            return known[value]

        return once(old)

    def _recall(self, old: Value, recall: Lookup) -> Value:
        if old in self._turns:
            return self._turns[old]
        if old not in self._homes:
            return self.value(old)
        if old.op in ("neg", "stop") or self._is_repeatable(old, self._homes[old], _DEEPEST):
            return self.compute(old, recall)
        frame, new = self._homes[old], self.values[old]
        if new.op == "const":
            return new
        if new not in frame.places:
            frame.places[new] = self._extend(frame, new.dtype)
            frame.written.body.append(Store(frame.places[new], new, None))
        return self.b.load(frame.places[new]._replace(base=frame.visit_back))

    def _is_repeatable(self, old: Value, frame: _Frame, depth: int) -> bool:
        """Whether a few operations give it again, with nothing more on the tape of this `frame`."""
        if not old.varying:
            return True
        if old not in self._homes:
            return False
        if self._homes[old].visits < frame.visits:
            return True
        if old.op == "load":
            return old not in self._overwritten
        is_cheap = depth > 0 and old.op in _CHEAP
        return is_cheap and all(self._is_repeatable(x, frame, depth - 1) for x in old.args)

    def _extend(self, frame: _Frame, dtype: np.dtype) -> Address:
        if dtype not in frame.tapes:
            frame.tapes[dtype] = self.b.allocate(dtype, 0, self._lasting)
        tape = frame.tapes[dtype]
        offset = tape.frame or 0
        tape.frame, tape.size = offset + 1, tape.size + frame.visits
        return Address(tape, frame.visit, offset)


class _LastTurn(Tape):
    """The tape of a block that mostly runs once. Each turn overwrites it, so the last need not be
    run again. It keeps all that it reads of the memory that its rerun has copies of."""

    def __init__(self, around: Tape, block: Block) -> None:
        b, self._around, self._block = around.b, around, block
        super().__init__(b, self._parameter, dict(around.buffers), around._plan, around._lasting)
        self._parameters: dict[Value, Value] = {}
        self._is_fresh = Address(b.allocate(BOOL, 1, self._lasting), None, 0)
        self._mark(True)
        self._find_overwritten(block, {*around._lost[block], *self._plan.stored(block)})
        with b.routine() as self._running:
            self._routine = b.block
            self._record(block, 1, b.constant(0))
        # A value that `around` must itself recall is made when asked for, so ahead of the routine.
        b.block.body.pop()
        for old, new in self._parameters.items():
            new.args = (around.value(old),)
        b.block.body.append(self._routine)
        self.outer = around.recall

    def _parameter(self, old: Value) -> Value:
        if (known := self._around.values.get(old)) and known.op == "const":
            return known
        if old not in self._parameters:
            self._parameters[old] = parameter(self._routine, old.dtype, old.varying)
        return self._parameters[old]

    def _mark(self, is_fresh: bool) -> None:
        """In every lane, as the tape is written in all."""
        self.b.block.body.append(Store(self._is_fresh, self.b.constant(is_fresh, BOOL), None))

    def run_again_unless_last(self) -> Callable[[], None]:
        """Gives what finishes that, once the tape is complete."""
        b, around = self.b, self._around
        with b.branch(b.op("xor", b.load(self._is_fresh), b.constant(True, BOOL))):
            restored = around.restored(self._block)
            buffers = {around.buffers[old]: restored[old] for old in around.buffers}
            given = {new: around.recall(old) for old, new in self._parameters.items()}
            given[self._running], body = b.running, b.block.body
        self._mark(False)
        return lambda: body.append(copy_of(self._routine, given, buffers))


def _declared(block: Block) -> list[Buffer]:
    return [statement for statement in statements(block) if isinstance(statement, Buffer)]
