"""Appends operations to the intermediate form, folding constants and merging equal terms."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from jaxsim._compiler.ir import BOOL, INDEX, Address, Block, Buffer, Leave, Store, Value, divisor

T = TypeVar("T")

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_ACROSS_LANES = ("any", "some", "first", "give_up")  # Their results are uniform.

FOLDS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": np.left_shift,
    "lshr": lambda x, y: (x.view(f"u{x.itemsize}") >> y.view(f"u{y.itemsize}")).view(x.dtype),
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


@dataclasses.dataclass
class _Scope:
    """A block under construction, and what can be reused inside it."""

    block: Block
    mask: Value | None  # The lanes whose results count; None is all.
    terms: dict[tuple[Any, ...], Any]
    contents: dict[Buffer, dict[Address, Value]]
    written: set[Buffer] = dataclasses.field(default_factory=set)


class Builder:
    # If so, what has a derivative of its own stays one operation: see `elementwise.WHOLE`.
    is_differentiable = False

    def __init__(self) -> None:
        self.root = Block()
        self._scope = _Scope(self.root, None, {}, {})
        self._constants: dict[tuple[np.dtype, bytes], Value] = {}
        self._tables: dict[tuple[np.dtype, bytes], Buffer] = {}

    @property
    def block(self) -> Block:
        """The block under construction."""
        return self._scope.block

    def constant(self, number: Any, dtype: np.dtype = INDEX) -> Value:
        scalar = dtype.type(number)
        key = (dtype, scalar.tobytes())
        if key not in self._constants:
            self._constants[key] = Value("const", (), dtype, False, scalar)
        return self._constants[key]

    def op(self, op: str, *args: Value) -> Value:
        """The result of `op`, in the type of its last argument unless it is a comparison."""
        dtype = BOOL if op in COMPARISONS else args[-1].dtype
        if op in FOLDS and args[0].op == args[-1].op == "const":  # None takes three.
            with np.errstate(all="ignore"):
                return self.constant(FOLDS[op](*(arg.detail for arg in args)), dtype)
        return self._simplify(op, args) or self._append(op, args, dtype)

    def convert(self, value: Value, dtype: np.dtype) -> Value:
        if value.dtype == dtype:
            return value
        if dtype == BOOL:
            return self.op("ne", value, self.constant(0, value.dtype))
        if value.dtype == BOOL:
            return self.op("select", value, self.constant(1, dtype), self.constant(0, dtype))
        if value.op == "const" and (dtype.kind == "f" or value.dtype.kind != "f"):
            return self.constant(value.detail.astype(dtype), dtype)
        return self._append("convert", (value,), dtype)

    def bitcast(self, value: Value, dtype: np.dtype) -> Value:
        """The same bits as another type of the same width."""
        if value.op == "const":
            return self.constant(value.detail.view(dtype), dtype)
        if "f" not in (value.dtype.kind, dtype.kind) or value.dtype == dtype:
            return self.convert(value, dtype)
        return self._append("bitcast", (value,), dtype)

    def _simplify(self, op: str, args: tuple[Value, ...]) -> Value | None:
        x, y = args[0], args[-1]
        if op == "select":
            if x.op == "const":
                return args[1] if x.detail else y
            return y if args[1] is y else None
        if op == "stop" and (x.op in ("const", "stop") or x.dtype.kind != "f"):
            return x
        if op in ("and", "or") and x is y:
            return x
        if op == "neg" and x.op == "neg":
            return x.args[0]
        if op == "div" and y.equals(1):
            return x
        if op == "sub":
            return self._simplify_difference(x, y)
        if op == "add" and x.dtype == BOOL:  # A sum of flags would wrap round.
            return self.op("or", x, y)
        if op in ("add", "mul", "and", "or"):
            return self._simplify_symmetric(op, x, y) or self._simplify_symmetric(op, y, x)
        return None

    def _simplify_symmetric(self, op: str, x: Value, y: Value) -> Value | None:
        if op == "add":
            if x.equals(0) or y.equals(0):
                return y if x.equals(0) else x
            # Fusing here rather than in LLVM makes rounding independent of the lane count.
            return self.op("fma", *x.args, y) if _is_product(x) else None
        if x.op != "const":
            return None
        if op == "mul":
            # A literal zero marks a term that is absent, so it absorbs even an infinity.
            if x.equals(0) or x.equals(1):
                return x if x.equals(0) else y
            return self.op("neg", y) if x.equals(-1) else None
        if x.dtype == BOOL:
            return y if bool(x.detail) == (op == "and") else x
        return None

    def _simplify_difference(self, x: Value, y: Value) -> Value | None:
        if x.equals(0) or y.equals(0):
            return x if y.equals(0) else self.op("neg", y)
        if _is_product(y):
            return self.op("fma", self.op("neg", y.args[0]), y.args[1], x)
        return self.op("fma", *x.args, self.op("neg", y)) if _is_product(x) else None

    def _append(self, op: str, args: tuple[Value, ...], dtype: np.dtype) -> Value:
        key = (op, dtype, *args)
        value: Value | None = self._scope.terms.get(key)
        if value is None:
            varying = op not in _ACROSS_LANES and any(arg.varying for arg in args)
            value = self._scope.terms[key] = Value(op, args, dtype, varying)
            self.block.body.append(value)
        return value

    def once(self, key: tuple[Any, ...], make: Callable[[], T]) -> T:
        """What was made for this key in the current block or one around it, or else a new one."""
        if key not in self._scope.terms:
            self._scope.terms[key] = make()
        made: T = self._scope.terms[key]
        return made

    def allocate(self, dtype: np.dtype, size: int, within: Block | None = None) -> Buffer:
        """Scratch memory that lasts until the end of the current block, or of one around it."""
        buffer = Buffer(dtype, size, self._scope.mask)
        if within is None:
            self.block.body.append(buffer)
        else:
            within.body.insert(0, buffer)
        return buffer

    def table(self, numbers: np.ndarray) -> Buffer:
        key = (numbers.dtype, numbers.tobytes())
        if key not in self._tables:
            self._tables[key] = Buffer(numbers.dtype, numbers.size, table=numbers.ravel())
        return self._tables[key]

    def load(self, address: Address) -> Value:
        buffer, base = address.buffer, address.base
        if buffer.table is not None and base is None:
            return self.constant(buffer.table[address.offset], buffer.dtype)
        if buffer.pattern:
            step = math.gcd(divisor(base), len(buffer.pattern))
            first, *others = buffer.pattern[address.offset % step :: step]
            if first is not None and all(x and x.equals(first.detail) for x in others):
                return first
        known = self._scope.contents.setdefault(buffer, {})
        if address not in known:
            is_common = buffer.table is not None or buffer.is_shared
            varying = not is_common or (base is not None and base.varying)
            known[address] = Value("load", (), buffer.dtype, varying, address)
            self.block.body.append(known[address])
        return known[address]

    def store(self, address: Address, value: Value) -> None:
        scope, buffer = self._scope, address.buffer
        known = scope.contents.setdefault(buffer, {})
        if known.get(address) is value:
            return
        for other in [other for other in known if other.base is not address.base]:
            del known[other]
        known[address] = value
        scope.written.add(buffer)
        # Lanes that are sitting out must keep what an older buffer holds for them.
        mask = None if buffer.mask is scope.mask else scope.mask
        scope.block.body.append(Store(address, value, mask))

    @contextlib.contextmanager
    def loop(self, count: int | None) -> Iterator[Value]:
        """Repeat the body `count` times, or until `continue_while` stops it; yields the counter."""
        counter = Value("counter", (), INDEX, False, count)
        with self._enter(Block(counter=counter, count=count), self._scope.mask, {}):
            yield counter

    def continue_while(self, condition: Value) -> None:
        self.block.body.append(Leave(self._in_any_lane(condition)))

    @contextlib.contextmanager
    def branch(self, condition: Value) -> Iterator[None]:
        """Run the body for the lanes where `condition` holds, and skip it if there are none."""
        mask = self._running(condition) if condition.varying else self._scope.mask
        contents = {buffer: dict(known) for buffer, known in self._scope.contents.items()}
        with self._enter(Block(condition=self._in_any_lane(condition)), mask, contents):
            yield

    @contextlib.contextmanager
    def routine(self) -> Iterator[Value]:
        """A block that takes no value from outside but through a `parameter`. Yields the first of
        those, which is the lanes that run."""
        block = Block(condition=self.constant(True, BOOL))
        mask = parameter(block, BOOL, varying=True)
        mask.args = (self.running,)
        with self._enter(block, mask, {}):
            self._scope.terms = {}
            yield mask

    @property
    def running(self) -> Value:
        """The lanes whose results count."""
        return self._running(self.constant(True, BOOL))

    def across_lanes(self, op: str, value: Value) -> Value:
        """One of `sharing`'s operations, over the lanes that run."""
        if not value.varying and op != "give_up":
            return value
        return self._append(op, (self.running, value), value.dtype)

    def _running(self, condition: Value) -> Value:
        mask = self._scope.mask
        return condition if mask is None else self.op("and", mask, condition)

    def _in_any_lane(self, condition: Value) -> Value:
        if not condition.varying:
            return condition
        return self._append("any", (self._running(condition),), BOOL)

    @contextlib.contextmanager
    def _enter(
        self, block: Block, mask: Value | None, contents: dict[Buffer, dict[Address, Value]]
    ) -> Iterator[None]:
        outer = self._scope
        outer.block.body.append(block)
        known_terms = len(outer.terms)
        self._scope = inner = _Scope(block, mask, outer.terms, contents)
        yield
        while len(outer.terms) > known_terms:
            outer.terms.popitem()
        for buffer in inner.written:
            outer.contents.pop(buffer, None)
        outer.written |= inner.written
        self._scope = outer


def parameter(routine: Block, dtype: np.dtype, varying: bool) -> Value:
    """Its one argument, which is yet to be set, is the value that it stands for."""
    routine.body.insert(0, value := Value("parameter", (), dtype, varying))
    return value


def _is_product(value: Value) -> bool:
    return value.op == "mul" and value.dtype.kind == "f"
