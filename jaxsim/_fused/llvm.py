"""Writes the intermediate form as LLVM assembly, with one scene in each SIMD lane.

The entry point is `kernel(pointers, strides, scratch, next_scene, scenes)`. `strides` gives the
elements from one scene to the next in each array, 0 for an array that all share. Every thread that
calls it takes tiles from the counter `next_scene` until none is left.
"""

from __future__ import annotations

import itertools
import re
import struct
from typing import NamedTuple

import numpy as np

from jaxsim._fused.elementwise import LIBRARY_FUNCTIONS
from jaxsim._fused.ir import BOOL, Address, Block, Buffer, Leave, Store, Value

ALIGNMENT = 64  # Bytes: a cache line, and the widest vector.
# A branch of more lines becomes a function: LLVM's time grows faster than a function's length.
_LONGEST_BRANCH = 2000
_ATTRIBUTES = 'nounwind "min-legal-vector-width"="512"'

_TYPES = {"bool": "i1", "int32": "i32", "int64": "i64", "float32": "float", "float64": "double"}
_SUFFIXES = {"i1": "i1", "i8": "i8", "i32": "i32", "i64": "i64", "float": "f32", "double": "f64"}

# Each operation's instruction for floats, and for integers.
_BINARY = {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "div": ("fdiv", "sdiv"),
    "rem": ("frem", "srem"),
    "and": ("", "and"),
    "or": ("", "or"),
    "xor": ("", "xor"),
    "eq": ("fcmp oeq", "icmp eq"),
    "ne": ("fcmp une", "icmp ne"),
    "lt": ("fcmp olt", "icmp slt"),
    "le": ("fcmp ole", "icmp sle"),
    "gt": ("fcmp ogt", "icmp sgt"),
    "ge": ("fcmp oge", "icmp sge"),
}
_INTRINSICS = {
    "fma": "fmuladd",
    "abs": "fabs",
    "copysign": "copysign",
    **{op: op for op in ("sqrt", "floor", "ceil", "round", "roundeven", "pow", *LIBRARY_FUNCTIONS)},
}


class Assembly(NamedTuple):
    text: str
    scratch_bytes: int


def assemble(root: Block, lanes: int, word_bytes: int) -> Assembly:
    """`word_bytes` is the width of the floats, which stored flags match, to blend freely."""
    writer = _Writer(lanes, word_bytes)
    return Assembly(writer.module(root), writer.scratch_bytes)


def _number(value: np.generic) -> str:
    if value.dtype.kind == "f":
        return f"0x{struct.pack('>d', float(value.item())).hex()}"
    return str(int(value.item()))


class _Writer:
    def __init__(self, lanes: int, word_bytes: int) -> None:
        self.scratch_bytes = 0
        self._lanes = lanes
        self._word_bytes = word_bytes
        self._lines: list[str] = []
        self._globals: dict[object, str] = {}
        self._names: dict[Value, str] = {}
        self._declarations: dict[str, str] = {}  # Of the names that a branch may take from outside.
        self._places: dict[Buffer, int] = {}
        self._serial = itertools.count()
        self._label = "entry"
        self._reusable: dict[str, str] = {}  # Address and splat instructions in this basic block.

    def module(self, root: Block) -> str:
        lanes, indices = self._lanes, self._vector("i64")
        self._jump("tile")
        first = self._emit(f"atomicrmw add ptr %next_scene, i64 {lanes} monotonic")
        self._fork(self._emit(f"icmp slt i64 {first}, %scenes"), "work", "done")
        # Lanes past the end repeat the last scene, so that they read and write nothing new.
        wanted = self._emit(f"add {indices} {self._splat('i64', first)}, {self._ramp('i64')}")
        last = self._splat("i64", self._emit("sub i64 %scenes, 1"))
        self._scene = self._intrinsic(
            f"smin.v{lanes}i64", indices, [(indices, wanted), (indices, last)]
        )
        self._declarations[self._scene] = indices
        self._block(root, 0, "done")
        return "\n".join(
            [
                "define void @kernel(ptr %pointers, ptr %strides, ptr noalias %scratch,",
                f"    ptr %next_scene, i64 %scenes) {_ATTRIBUTES} {{",
                "entry:",
                *self._lines,
                "br label %tile\ndone:\nret void\n}",
                *self._globals.values(),
            ]
        )

    def _block(self, block: Block, free_byte: int, loop_exit: str) -> None:
        for statement in block.body:
            match statement:
                case Value():
                    self._name(statement, self._compute(statement))
                case Store():
                    self._store(statement)
                case Buffer():
                    self._places[statement] = free_byte
                    size = statement.size * self._lanes * self._stored_bytes(statement)
                    free_byte += -(-size // ALIGNMENT) * ALIGNMENT
                    self.scratch_bytes = max(self.scratch_bytes, free_byte)
                case Leave():
                    self._fork(self._operand(statement.condition), self._fresh("stay"), loop_exit)
                case Block(condition=Value() as condition):
                    then, after = self._fresh("then"), self._fresh("after")
                    self._fork(self._operand(condition), then, after)
                    first = len(self._lines)
                    self._block(statement, free_byte, loop_exit)
                    if len(self._lines) - first > _LONGEST_BRANCH:
                        self._lines[first:] = [self._outline(then, self._lines[first:])]
                    self._jump(after)
                case Block():
                    self._loop(statement, free_byte)

    def _name(self, value: Value, name: str) -> None:
        self._names[value] = name
        self._declarations[name] = self._type(value.dtype, value.varying)

    def _outline(self, label: str, lines: list[str]) -> str:
        """Make a function of a branch, and give the call. Its results are all in memory."""
        body = "\n".join(lines)
        own = set(re.findall(r"^(%v\d+) =", body, re.MULTILINE))
        taken = [name for name in dict.fromkeys(re.findall(r"%v\d+", body)) if name not in own]
        parameters = ["ptr %pointers", "ptr %strides", "ptr noalias %scratch"]
        parameters += [f"{self._declarations[name]} {name}" for name in taken]
        signature = f"void @{label}({', '.join(parameters)})"
        self._globals[label] = (
            f"define {signature} {_ATTRIBUTES} {{\n{label}:\n{body}\nret void\n}}"
        )
        return f"call {signature}"

    def _loop(self, block: Block, free_byte: int) -> None:
        assert block.counter is not None
        before = self._label
        head, latch, after, step = map(self._fresh, ("loop", "latch", "after", "step"))
        self._jump(head)
        counter = self._emit(f"phi i32 [0, %{before}], [%{step}, %{latch}]")
        self._name(block.counter, counter)
        self._block(block, free_byte, after)
        self._jump(latch)
        self._lines.append(f"%{step} = add nuw nsw i32 {counter}, 1")
        done = "0" if block.count is None else self._emit(f"icmp eq i32 %{step}, {block.count}")
        self._fork(done, after, head)

    def _compute(self, value: Value) -> str:
        if value.op == "load":
            return self._load(value)
        if value.op == "any":
            flags = self._operand(value.args[0])
            bits = self._emit(f"bitcast {self._vector('i1')} {flags} to i{self._lanes}")
            return self._emit(f"icmp ne i{self._lanes} {bits}, 0")
        op, kind = value.op, self._type(value.dtype, value.varying)
        typed = [
            (self._type(arg.dtype, value.varying), self._operand(arg, value.varying))
            for arg in value.args
        ]
        (first_type, first), floating = typed[0], value.args[0].dtype.kind == "f"
        if op in _BINARY:
            instruction = _BINARY[op][not floating]
            if value.args[0].dtype == BOOL:
                instruction = instruction.replace("icmp s", "icmp u")
            return self._emit(f"{instruction} {first_type} {first}, {typed[1][1]}")
        if op == "select":
            return self._emit("select " + ", ".join(map(" ".join, typed)))
        if op == "neg":
            return self._emit(
                f"fneg {kind} {first}" if floating else f"sub {kind} zeroinitializer, {first}"
            )
        if op == "convert":
            return self._convert(value, first_type, first)
        suffix = self._suffix(_TYPES[value.dtype.name], value.varying)
        if op == "abs" and not floating:
            return self._intrinsic(f"abs.{suffix}", kind, [*typed, ("i1", "0")])
        return self._intrinsic(f"{_INTRINSICS[op]}.{suffix}", kind, typed)

    def _convert(self, value: Value, source_type: str, source: str) -> str:
        old, new = value.args[0].dtype, value.dtype
        kind = self._type(new, value.varying)
        if (old.kind, new.kind) == ("f", "i"):
            suffixes = [self._suffix(_TYPES[dtype.name], value.varying) for dtype in (new, old)]
            return self._intrinsic(
                ".".join(["fptosi.sat", *suffixes]), kind, [(source_type, source)]
            )
        wider = new.itemsize > old.itemsize
        instruction = {
            "if": "sitofp",
            "ff": "fpext" if wider else "fptrunc",
            "ii": "sext" if wider else "trunc",
        }[old.kind + new.kind]
        return self._emit(f"{instruction} {source_type} {source} to {kind}")

    def _load(self, value: Value) -> str:
        address: Address = value.detail
        element = self._stored_type(address.buffer)
        kind = self._vector(element) if value.varying else element
        pointer, scattered = self._pointer(address)
        if scattered:
            arguments = [(self._vector("ptr"), pointer), self._mask(None), (kind, "poison")]
            name = f"masked.gather.{self._suffix(element, True)}.v{self._lanes}p0"
            loaded = self._intrinsic(name, kind, [arguments[0], ("i32", "1"), *arguments[1:]])
        else:
            loaded = self._emit(f"load {kind}, ptr {pointer}")
        if value.dtype != BOOL:
            return loaded
        test = "slt" if address.buffer.is_scratch else "ne"
        return self._emit(f"icmp {test} {kind} {loaded}, zeroinitializer")

    def _store(self, store: Store) -> None:
        buffer = store.address.buffer
        element = self._stored_type(buffer)
        kind, value = self._vector(element), self._operand(store.value, True)
        if buffer.dtype == BOOL:
            widen = "sext" if buffer.is_scratch else "zext"
            value = self._emit(f"{widen} {self._vector('i1')} {value} to {kind}")
        pointer, scattered = self._pointer(store.address)
        mask = self._mask(store.mask)
        if scattered:
            name = f"masked.scatter.{self._suffix(element, True)}.v{self._lanes}p0"
            arguments = [(kind, value), (self._vector("ptr"), pointer), ("i32", "1"), mask]
            self._intrinsic(name, "void", arguments)
            return
        if store.mask is not None:
            # Volatile, or LLVM makes this a masked store, which takes ten times as long on AMD.
            old = self._emit(f"load volatile {kind}, ptr {pointer}")
            value = self._emit(f"select {' '.join(mask)}, {kind} {value}, {kind} {old}")
        self._lines.append(f"store {kind} {value}, ptr {pointer}")

    def _mask(self, mask: Value | None) -> tuple[str, str]:
        return self._vector("i1"), "splat (i1 1)" if mask is None else self._operand(mask, True)

    def _pointer(self, address: Address) -> tuple[str, bool]:
        """Where an element is, and whether that takes a separate pointer for each lane."""
        buffer, base = address.buffer, address.base
        element = self._stored_type(buffer)
        scattered = buffer.argument is not None or (base is not None and base.varying)
        pointer_type = self._vector("ptr") if buffer.argument is not None else "ptr"
        pointer = self._origin(buffer)

        def advance(unit: str, count: str, per_lane: bool = False) -> None:
            nonlocal pointer, pointer_type
            count_type = self._vector("i32") if per_lane else "i32"
            step = f"getelementptr inbounds {unit}, {pointer_type} {pointer}, {count_type} {count}"
            pointer = self._reuse(step)
            pointer_type = self._vector("ptr") if per_lane else pointer_type

        unit = self._vector(element) if buffer.is_scratch else element
        if base is not None:
            advance(unit, self._operand(base), base.varying)
        if buffer.is_scratch:
            # After the index, so that buffers share one address register.
            advance(f"[{ALIGNMENT} x i8]", str(self._places[buffer] // ALIGNMENT))
            if scattered:
                advance(element, self._ramp("i32"), per_lane=True)
        advance(unit, str(address.offset))
        if scattered and self._lanes == 1:  # LLVM is slow to turn a gather into this.
            return self._emit(f"extractelement {pointer_type} {pointer}, i32 0"), False
        return pointer, scattered

    def _origin(self, buffer: Buffer) -> str:
        element = self._stored_type(buffer)
        if buffer.table is not None:
            if buffer not in self._globals:
                items = ", ".join(f"{element} {_number(number)}" for number in buffer.table)
                table = f"private constant [{buffer.size} x {element}] [{items}]"
                self._globals[buffer] = f"@{self._fresh('table')} = {table}"
            return self._globals[buffer].partition(" ")[0]
        if buffer.argument is None:
            return "%scratch"
        start = self._entry("ptr", "%pointers", buffer.argument)
        stride = self._entry("i64", "%strides", buffer.argument)
        indices = self._vector("i64")
        skipped = self._reuse(f"mul {indices} {self._scene}, {self._splat('i64', stride)}")
        return self._reuse(f"getelementptr {element}, ptr {start}, {indices} {skipped}")

    def _entry(self, kind: str, table: str, position: int) -> str:
        pointer = self._reuse(f"getelementptr {kind}, ptr {table}, i64 {position}")
        return self._reuse(f"load {kind}, ptr {pointer}")

    def _stored_bytes(self, buffer: Buffer) -> int:
        flags = buffer.dtype == BOOL and buffer.is_scratch
        return self._word_bytes if flags else buffer.dtype.itemsize

    def _stored_type(self, buffer: Buffer) -> str:
        if buffer.dtype == BOOL:
            return f"i{8 * self._stored_bytes(buffer)}"
        return _TYPES[buffer.dtype.name]

    def _operand(self, value: Value, as_vector: bool = False) -> str:
        kind = _TYPES[value.dtype.name]
        if value.op == "const":
            return f"splat ({kind} {_number(value.detail)})" if as_vector else _number(value.detail)
        name = self._names[value]
        return self._splat(kind, name) if as_vector and not value.varying else name

    def _splat(self, kind: str, scalar: str) -> str:
        vector = self._vector(kind)
        first = self._reuse(f"insertelement {vector} poison, {kind} {scalar}, i32 0")
        spread = f"{self._vector('i32')} zeroinitializer"
        return self._reuse(f"shufflevector {vector} {first}, {vector} poison, {spread}")

    def _ramp(self, kind: str) -> str:
        return "<" + ", ".join(f"{kind} {lane}" for lane in range(self._lanes)) + ">"

    def _vector(self, kind: str) -> str:
        return f"<{self._lanes} x {kind}>"

    def _type(self, dtype: np.dtype, varying: bool) -> str:
        return self._vector(_TYPES[dtype.name]) if varying else _TYPES[dtype.name]

    def _suffix(self, kind: str, varying: bool) -> str:
        return f"v{self._lanes}{_SUFFIXES[kind]}" if varying else _SUFFIXES[kind]

    def _intrinsic(self, name: str, result: str, arguments: list[tuple[str, str]]) -> str:
        types = ", ".join(kind for kind, _ in arguments)
        self._globals[name] = f"declare {result} @llvm.{name}({types})"
        call = f"call {result} @llvm.{name}({', '.join(map(' '.join, arguments))})"
        if result == "void":
            self._lines.append(call)
            return ""
        return self._emit(call)

    def _fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._serial)}"

    def _emit(self, instruction: str) -> str:
        name = self._fresh("%v")
        self._lines.append(f"{name} = {instruction}")
        return name

    def _reuse(self, instruction: str) -> str:
        if instruction not in self._reusable:
            self._reusable[instruction] = self._emit(instruction)
        return self._reusable[instruction]

    def _jump(self, label: str) -> None:
        self._start(f"br label %{label}", label)

    def _fork(self, condition: str, taken: str, otherwise: str) -> None:
        """Branch, and carry on writing at `taken`."""
        self._start(f"br i1 {condition}, label %{taken}, label %{otherwise}", taken)

    def _start(self, terminator: str, label: str) -> None:
        self._lines += [terminator, f"{label}:"]
        self._label = label
        self._reusable = {}
