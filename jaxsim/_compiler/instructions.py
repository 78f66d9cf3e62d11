"""LLVM's spelling of types, operands and arithmetic, and the text that they are written into."""

from __future__ import annotations

import functools
import itertools
import struct

import numpy as np

from jaxsim._compiler.elementwise import LIBRARY_FUNCTIONS
from jaxsim._compiler.ir import Value

Typed = tuple[str, str]  # A type, and an operand of that type.

_NAMES = {"bool": "i1", "float32": "float", "float64": "double"}
_NAMES |= {f"{sign}int{bits}": f"i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_TYPES = {np.dtype(ours): theirs for ours, theirs in _NAMES.items()}  # `dtype.name` is slow.
_SUFFIXES = {"float": "f32", "double": "f64", "ptr": "p0"}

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
    **{shift: ("", shift) for shift in ("shl", "lshr", "ashr")},
    "eq": ("fcmp oeq", "icmp eq"),
    "ne": ("fcmp une", "icmp ne"),
    "lt": ("fcmp olt", "icmp slt"),
    "le": ("fcmp ole", "icmp sle"),
    "gt": ("fcmp ogt", "icmp sgt"),
    "ge": ("fcmp oge", "icmp sge"),
}
_UNSIGNED = {"div": "udiv", "rem": "urem", **{op: f"icmp u{op}" for op in ("lt", "le", "gt", "ge")}}
_INTRINSICS = {
    "fma": "fmuladd",
    "abs": "fabs",
    "copysign": "copysign",
    **{op: op for op in ("sqrt", "floor", "ceil", "round", "roundeven", "pow", *LIBRARY_FUNCTIONS)},
}


def literal(value: np.generic) -> str:
    if value.dtype.kind == "f":
        return f"0x{struct.pack('>d', float(value.item())).hex()}"
    return str(int(value.item()))


@functools.cache
def _suffix(kind: str) -> str:
    """How an intrinsic's name spells a type."""
    lanes, _, element = kind.strip("<>").rpartition(" x ")
    return (lanes and f"v{lanes}") + _SUFFIXES.get(element, element)


class Instructions:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._globals: dict[object, str] = {}
        self._names: dict[Value, str] = {}
        self._serial = itertools.count()
        self._label = "entry"
        self._reusable: dict[str, str] = {}  # Address and splat instructions in this basic block.

    def _arithmetic(self, value: Value) -> str:
        op, kind = value.op, self._type(value.dtype, value.varying)
        typed = [
            (self._type(arg.dtype, value.varying), self._operand(arg, value.varying))
            for arg in value.args
        ]
        (first_type, first), floating = typed[0], value.args[0].dtype.kind == "f"
        if op in _BINARY:
            instruction = _BINARY[op][not floating]
            if value.args[0].dtype.kind in "bu":
                instruction = _UNSIGNED.get(op, instruction)
            return self._emit(f"{instruction} {first_type} {first}, {typed[1][1]}")
        if op == "parameter":
            return first
        if op == "select":
            return self._emit("select " + ", ".join(map(" ".join, typed)))
        if op == "neg":
            return self._emit(
                f"fneg {kind} {first}" if floating else f"sub {kind} zeroinitializer, {first}"
            )
        if op == "convert":
            return self._convert(value, first_type, first)
        if op == "bitcast":
            return self._emit(f"bitcast {first_type} {first} to {kind}")
        if op == "abs" and not floating:
            return self._intrinsic("abs", [kind], kind, [*typed, ("i1", "0")])
        return self._intrinsic(_INTRINSICS[op], [kind], kind, typed)

    def _convert(self, value: Value, source_type: str, source: str) -> str:
        old, new = value.args[0].dtype, value.dtype
        kind = self._type(new, value.varying)
        wider = new.itemsize > old.itemsize
        if old.kind == new.kind == "f":
            instruction = "fpext" if wider else "fptrunc"
        elif old.kind == "f":
            name = "fptosi.sat" if new.kind == "i" else "fptoui.sat"
            return self._intrinsic(name, [kind, source_type], kind, [(source_type, source)])
        elif new.kind == "f":
            instruction = "sitofp" if old.kind == "i" else "uitofp"
        elif wider:
            instruction = "sext" if old.kind == "i" else "zext"
        else:
            instruction = "trunc" if new.itemsize < old.itemsize else "bitcast"
        return self._emit(f"{instruction} {source_type} {source} to {kind}")

    def _operand(self, value: Value, varying: bool = False) -> str:
        name = literal(value.detail) if value.op == "const" else self._names[value]
        return self._spread(_TYPES[value.dtype], name) if varying > value.varying else name

    def _spread(self, kind: str, uniform: str) -> str:
        """A uniform operand, as a varying one."""
        return uniform

    def _widen(self, kind: str) -> str:
        """The type of a varying value."""
        return kind

    def _type(self, dtype: np.dtype, varying: bool) -> str:
        return self._widen(_TYPES[dtype]) if varying else _TYPES[dtype]

    def _intrinsic(
        self, name: str, overloads: list[str], result: str, arguments: list[Typed]
    ) -> str:
        return self._call(".".join(["llvm", name, *map(_suffix, overloads)]), result, arguments)

    def _call(self, name: str, result: str, arguments: list[Typed]) -> str:
        types = ", ".join(kind for kind, _ in arguments)
        self._globals[name] = f"declare {result} @{name}({types})"
        call = f"call {result} @{name}({', '.join(map(' '.join, arguments))})"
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

    def _fork(self, condition: str, taken: str, otherwise: str, hints: str = "") -> None:
        """Branch, and carry on writing at `taken`."""
        self._start(f"br i1 {condition}, label %{taken}, label %{otherwise}{hints}", taken)

    def _start(self, terminator: str, label: str) -> None:
        self._lines += [terminator, f"{label}:"]
        self._label = label
        self._reusable = {}
