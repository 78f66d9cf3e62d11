"""Writes statements of a differentiable program into a program that can run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from jaxsim._compiler.arrays import Arrays
from jaxsim._compiler.elementwise import WHOLE
from jaxsim._compiler.ir import Address, Block, Buffer, Leave, Statement, Store, Value

Lookup = Callable[[Value], Value]


def lanes_of(condition: Value) -> Value:
    """What each lane gave to the condition of a branch or a `Leave`."""
    return condition.args[0] if condition.op == "any" else condition


class Replay:
    """`outer` gives the values, and `buffers` the memory, that the statements take from outside."""

    def __init__(self, b: Arrays, outer: Lookup, buffers: dict[Buffer, Buffer]) -> None:
        self.b, self.outer, self.buffers = b, outer, buffers
        self.values: dict[Value, Value] = {}

    def value(self, old: Value) -> Value:
        if old.op == "const":
            return self.b.constant(old.detail, old.dtype)
        return self.values.get(old) or self.outer(old)

    def address(self, old: Address, lookup: Lookup) -> Address:
        buffer = self.buffers[old.buffer] if old.buffer.is_scratch else old.buffer
        return Address(buffer, old.base and lookup(old.base), old.offset)

    def compute(self, old: Value, lookup: Lookup) -> Value:
        match old.op:
            case "load":
                return self.b.load(self.address(old.detail, lookup))
            case "residual":  # Zero, with the derivative of a difference.
                return self.b.constant(0, old.dtype)
            case "stop":
                return lookup(old.args[0])
            case "convert":
                return self.b.convert(lookup(old.args[0]), old.dtype)
            case "bitcast":
                return self.b.bitcast(lookup(old.args[0]), old.dtype)
            case op if op in WHOLE:
                return WHOLE[op](self.b, *map(lookup, old.args))
        return self.b.op(old.op, *map(lookup, old.args))

    def statement(self, old: Statement) -> None:
        match old:
            case Value() if old.op != "any":
                self.values[old] = self.compute(old, self.value)
            case Buffer(is_blank=False):
                self.buffers[old] = self.b.allocate(old.dtype, old.size)
            # The caller's arrays hold the results' adjoints now.
            case Store() if old.address.buffer.is_scratch:
                self.b.store(self.address(old.address, self.value), self.value(old.value))
            case Leave():
                self.b.continue_while(self.value(lanes_of(old.condition)))
            case Block(transposes=()):
                with self.entering(old):
                    self.body(old)

    def body(self, block: Block) -> None:
        for statement in block.body:
            self.statement(statement)

    @contextlib.contextmanager
    def entering(self, block: Block) -> Iterator[None]:
        if block.condition is not None:
            with self.b.branch(self.value(lanes_of(block.condition))):
                yield
        else:
            assert block.counter is not None
            with self.b.loop(block.count) as self.values[block.counter]:
                self.b.block.is_ordered = block.is_ordered
                yield
