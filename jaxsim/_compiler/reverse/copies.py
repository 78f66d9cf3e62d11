"""A block that is written once, and runs in two places.

Reverse mode adds to a taped block until the whole way back is written, so it is copied last.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from jaxsim._compiler.ir import Address, Block, Buffer, Leave, Statement, Store, Value


def copy_of(block: Block, given: Mapping[Value, Value], buffers: Mapping[Buffer, Buffer]) -> Block:
    """With other values `given` to its parameters, and other `buffers` for some from outside."""
    values: dict[Value | None, Value] = {}
    memory = dict(buffers)

    def value(old: Value | None) -> Value | None:
        return values.get(old, old)

    def address(old: Address) -> Address:
        return Address(memory.get(old.buffer, old.buffer), value(old.base), old.offset)

    def copied(old: Statement) -> Statement:
        match old:
            case Value():
                args = (given[old],) if old in given else tuple(values.get(x, x) for x in old.args)
                detail = address(old.detail) if old.op == "load" else old.detail
                values[old] = Value(old.op, args, old.dtype, old.varying, detail)
                return values[old]
            case Store():
                return Store(
                    address(old.address), values.get(old.value, old.value), value(old.mask)
                )
            case Leave():
                return Leave(values.get(old.condition, old.condition))
            case Buffer():
                memory[old] = dataclasses.replace(old)
                return memory[old]
        if old.counter is not None:
            values[old.counter] = dataclasses.replace(old.counter)
        condition, counter = value(old.condition), value(old.counter)
        return dataclasses.replace(
            old, condition=condition, counter=counter, body=[*map(copied, old.body)]
        )

    return dataclasses.replace(block, body=[*map(copied, block.body)])
