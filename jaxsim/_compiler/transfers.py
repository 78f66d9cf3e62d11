"""Copies between the caller's arrays, which have a row for each scene, and SIMD lanes.

A gather or a scatter for each element would cost several times a step of a small scene. These
routines move squares of elements instead, and transpose them in registers.
"""

from __future__ import annotations

import collections
import itertools
from typing import NamedTuple

from jaxsim._compiler.ir import Address, Block, Buffer, Store, Value, statements


class Transfer(NamedTuple):
    """A loop that only copies consecutive elements, from these two addresses on."""

    outside: Address
    inside: Address
    is_read: bool


def transfer_of(loop: Block) -> Transfer | None:
    match loop.body:
        case [Value(op="load") as load, Store(mask=None) as store] if store.value is load:
            source, target = load.detail, store.address
        case _:
            return None
    is_read = target.buffer.is_scratch
    outside, inside = (source, target) if is_read else (target, source)
    is_across = inside.buffer.is_scratch and outside.buffer.argument is not None
    is_consecutive = source.base is target.base is loop.counter and not inside.buffer.frame
    if not (loop.count and is_across and is_consecutive):
        return None
    return Transfer(outside._replace(base=None), inside._replace(base=None), is_read)


def unchanged_copies(root: Block) -> list[Buffer]:
    """The buffers that every tile fills from an argument, and that nothing else stores to."""
    stores = (x.address.buffer for x in statements(root) if isinstance(x, Store))
    counts = collections.Counter(stores)
    found = (transfer_of(x) for x in root.body if isinstance(x, Block))
    return [x.inside.buffer for x in found if x and x.is_read and counts[x.inside.buffer] == 1]


class Routines:
    """LLVM assembly for elements of `outer` bits in the caller's arrays and `inner` in scratch.

    The two differ only for flags, which are 0 or 1 outside, and 0 or all ones inside.
    """

    def __init__(self, lanes: int, outer: int, inner: int, attributes: str) -> None:
        self._lanes, self._attributes = lanes, attributes
        self._element, self._word = f"i{outer}", f"i{inner}"
        self._outer, self._inner = self._vector(self._element), self._vector(self._word)
        self._overload = f"v{lanes}i{outer}.p0"

    def _vector(self, kind: str) -> str:
        return f"<{self._lanes} x {kind}>"

    def _spread(self, name: str, kind: str, value: str) -> list[str]:
        vector, zeros = self._vector(kind), f"{self._vector('i32')} zeroinitializer"
        return [
            f"{name}.0 = insertelement {vector} poison, {kind} {value}, i32 0",
            f"{name} = shufflevector {vector} {name}.0, {vector} poison, {zeros}",
        ]

    def _widened(self, name: str, value: str) -> list[str]:
        if self._outer == self._inner:
            return [f"{name} = bitcast {self._outer} {value} to {self._inner}"]
        return [
            f"{name}.set = icmp ne {self._outer} {value}, zeroinitializer",
            f"{name} = sext {self._vector('i1')} {name}.set to {self._inner}",
        ]

    def _narrowed(self, name: str, value: str) -> list[str]:
        if self._outer == self._inner:
            return [f"{name} = bitcast {self._inner} {value} to {self._outer}"]
        return [
            f"{name}.set = icmp slt {self._inner} {value}, zeroinitializer",
            f"{name} = zext {self._vector('i1')} {name}.set to {self._outer}",
        ]

    def _transposed(self) -> list[str]:
        """From the rows %in to the rows %out: each round interleaves the two halves' rows."""
        half, rounds, lines = self._lanes // 2, self._lanes.bit_length() - 1, []
        names = ["%in", *(f"%round{index}." for index in range(1, rounds)), "%out"]
        for old, new in itertools.pairwise(names):
            for row in range(self._lanes):
                pair, start = row // 2, row % 2 * half
                order = (start + i // 2 + i % 2 * self._lanes for i in range(self._lanes))
                picks = f"{self._vector('i32')} <{', '.join(f'i32 {i}' for i in order)}>"
                both = f"{self._inner} {old}{pair}, {self._inner} {old}{pair + half}"
                lines.append(f"{new}{row} = shufflevector {both}, {picks}")
        return lines

    def _squares(self, body: list[str]) -> list[str]:
        """A loop over squares. %outside and %inside are their rows, and %mask their columns."""
        lanes, indices = range(self._lanes), self._vector("i32")
        ramp = ", ".join(f"i32 {lane}" for lane in lanes)
        lines = ["squares:"]
        for i in lanes:
            lines += [
                f"%scene{i} = extractelement {self._vector('i64')} %scenes, i32 {i}",
                f"%skipped{i} = mul i64 %scene{i}, %stride",
            ]
        lines += [
            "br label %square\nsquare:",
            "%done = phi i32 [0, %squares], [%next, %square]",
            "%left = sub i32 %count, %done",
            "%last = sub i32 %left, 1",
            *self._spread("%limit", "i32", "%left"),
            f"%mask = icmp slt {indices} <{ramp}>, %limit",
            f"%columns = getelementptr {self._element}, ptr %array, i32 %done",
            f"%rows = getelementptr {self._inner}, ptr %copy, i32 %done",
        ]
        for i in lanes:
            # Rows past the end stand for the last one.
            lines += [
                f"%outside{i} = getelementptr {self._element}, ptr %columns, i64 %skipped{i}",
                f"%has{i} = icmp sgt i32 %left, {i}",
                f"%row{i} = select i1 %has{i}, i32 {i}, i32 %last",
                f"%inside{i} = getelementptr {self._inner}, ptr %rows, i32 %row{i}",
            ]
        return [
            *lines,
            *body,
            f"%next = add i32 %done, {self._lanes}",
            "%more = icmp slt i32 %next, %count",
            "br i1 %more, label %square, label %end",
        ]

    def _function(self, name: str, body: list[str]) -> str:
        parameters = f"ptr %array, i64 %stride, {self._vector('i64')} %scenes, ptr %copy"
        head = f"define void @{name}({parameters}, i32 %count, i1 %is_kept) {self._attributes} {{"
        return "\n".join([head, *body, "end:\nret void\n}"])

    def reader(self, name: str) -> dict[str, str]:
        """It skips an array that all scenes share, if the copy `is_kept` from the last tile."""
        load, mask = f"llvm.masked.load.{self._overload}", self._vector("i1")
        body = []
        for i in range(self._lanes):
            arguments = f"ptr %outside{i}, i32 1, {mask} %mask, {self._outer} zeroinitializer"
            body.append(f"%read{i} = call {self._outer} @{load}({arguments})")
            body += self._widened(f"%in{i}", f"%read{i}")
        # Downwards, so that the last row is written after those that stand for it.
        stores = (f"store {self._inner} %out{i}, ptr %inside{i}" for i in range(self._lanes))
        lines = [
            "%is_shared = icmp eq i64 %stride, 0",
            "br i1 %is_shared, label %shared, label %squares\nshared:",
            "br i1 %is_kept, label %end, label %spread\nspread:",
            "%index = phi i32 [0, %shared], [%after, %spread]",
            f"%from = getelementptr {self._element}, ptr %array, i32 %index",
            f"%to = getelementptr {self._inner}, ptr %copy, i32 %index",
            f"%one = load {self._element}, ptr %from",
            *self._spread("%all", self._element, "%one"),
            *self._widened("%wide", "%all"),
            f"store {self._inner} %wide, ptr %to",
            "%after = add i32 %index, 1",
            "%goes_on = icmp slt i32 %after, %count",
            "br i1 %goes_on, label %spread, label %end",
            *self._squares([*body, *self._transposed(), *[*stores][::-1]]),
        ]
        declaration = f"declare {self._outer} @{load}(ptr, i32, {mask}, {self._outer})"
        return {load: declaration, name: self._function(name, lines)}

    def writer(self, name: str) -> dict[str, str]:
        store, mask = f"llvm.masked.store.{self._overload}", self._vector("i1")
        body = [f"%in{i} = load {self._inner}, ptr %inside{i}" for i in range(self._lanes)]
        body += self._transposed()
        for i in range(self._lanes):
            body += self._narrowed(f"%narrow{i}", f"%out{i}")
            arguments = f"{self._outer} %narrow{i}, ptr %outside{i}, i32 1, {mask} %mask"
            body.append(f"call void @{store}({arguments})")
        declaration = f"declare void @{store}({self._outer}, ptr, i32, {mask})"
        return {store: declaration, name: self._function(name, self._squares(body))}
