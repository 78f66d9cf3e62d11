"""Routines that copy between the caller's arrays, which have a row for each scene, and SIMD lanes.

A gather or a scatter for each element would cost several times a step of a small scene. These
move squares of elements instead, and transpose them in registers.
"""

from __future__ import annotations

import itertools


class Routines:
    """LLVM assembly for elements of `outer` bits in the caller's arrays and `inner` in scratch.

    The two differ only for flags, which are 0 or 1 outside, and 0 or all ones inside. A square
    takes `width` elements of each scene: at most `lanes`, and no more than the array has.
    """

    def __init__(self, lanes: int, width: int, outer: int, inner: int, attributes: str) -> None:
        self._lanes, self._width, self._attributes = lanes, width, attributes
        self._element, self._word = f"i{outer}", f"i{inner}"
        self._piece, self._inner = f"<{width} x {self._element}>", self._vector(self._word)

    def _vector(self, kind: str) -> str:
        return f"<{self._lanes} x {kind}>"

    def _spread(self, name: str, kind: str, value: str) -> list[str]:
        vector, zeros = self._vector(kind), f"{self._vector('i32')} zeroinitializer"
        return [
            f"{name}.0 = insertelement {vector} poison, {kind} {value}, i32 0",
            f"{name} = shufflevector {vector} {name}.0, {vector} poison, {zeros}",
        ]

    def _resized(self, name: str, value: str, old: int, new: int) -> str:
        """A row of `old` words as one of `new`, of which those beyond the `old` are unset."""
        row = f"<{old} x {self._word}>"
        picks = ", ".join(f"i32 {i if i < old else 'poison'}" for i in range(new))
        return f"{name} = shufflevector {row} {value}, {row} poison, <{new} x i32> <{picks}>"

    def _widened(self, name: str, value: str, count: int) -> list[str]:
        outer, inner, flags = (f"<{count} x {x}>" for x in (self._element, self._word, "i1"))
        if outer == inner:
            return [f"{name} = bitcast {outer} {value} to {inner}"]
        return [
            f"{name}.set = icmp ne {outer} {value}, zeroinitializer",
            f"{name} = sext {flags} {name}.set to {inner}",
        ]

    def _narrowed(self, name: str, value: str, count: int) -> list[str]:
        outer, inner, flags = (f"<{count} x {x}>" for x in (self._element, self._word, "i1"))
        if outer == inner:
            return [f"{name} = bitcast {inner} {value} to {outer}"]
        return [
            f"{name}.set = icmp slt {inner} {value}, zeroinitializer",
            f"{name} = zext {flags} {name}.set to {outer}",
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
        """A loop over squares, whose rows are %outside and %inside.

        The last overlaps the one before it, as a masked store takes ten times as long on AMD.
        """
        lines = ["squares:", f"%last = sub i32 %count, {self._width}"]
        for i in range(self._lanes):
            lines += [
                f"%scene{i} = extractelement {self._vector('i64')} %scenes, i32 {i}",
                f"%skipped{i} = mul i64 %scene{i}, %stride",
            ]
        lines += [
            "br label %square\nsquare:",
            "%done = phi i32 [0, %squares], [%next, %square]",
            "%more = icmp slt i32 %done, %last",
            "%first = select i1 %more, i32 %done, i32 %last",
            f"%columns = getelementptr {self._element}, ptr %array, i32 %first",
            f"%rows = getelementptr {self._inner}, ptr %copy, i32 %first",
        ]
        for i in range(self._lanes):
            row = min(i, self._width - 1)  # Those past the end stand for the last.
            lines += [
                f"%outside{i} = getelementptr {self._element}, ptr %columns, i64 %skipped{i}",
                f"%inside{i} = getelementptr {self._inner}, ptr %rows, i32 {row}",
            ]
        return [
            *lines,
            *body,
            f"%next = add i32 %done, {self._width}",
            "br i1 %more, label %square, label %end",
        ]

    def _function(self, name: str, body: list[str]) -> str:
        parameters = f"ptr %array, i64 %stride, {self._vector('i64')} %scenes, ptr %copy"
        head = f"define void @{name}({parameters}, i32 %count, i1 %is_kept) {self._attributes} {{"
        return "\n".join([head, *body, "end:\nret void\n}"])

    def reader(self, name: str) -> str:
        """It skips an array that all scenes share, if the copy `is_kept` from the last tile."""
        lanes, width, body = self._lanes, self._width, []
        for i in range(lanes):
            body += [
                f"%read{i} = load {self._piece}, ptr %outside{i}, align 1",
                *self._widened(f"%wide{i}", f"%read{i}", width),
                self._resized(f"%in{i}", f"%wide{i}", width, lanes),
            ]
        stores = (f"store {self._inner} %out{i}, ptr %inside{i}" for i in range(width))
        lines = [
            "%is_shared = icmp eq i64 %stride, 0",
            "br i1 %is_shared, label %shared, label %squares\nshared:",
            "br i1 %is_kept, label %end, label %spread\nspread:",
            "%index = phi i32 [0, %shared], [%after, %spread]",
            f"%from = getelementptr {self._element}, ptr %array, i32 %index",
            f"%to = getelementptr {self._inner}, ptr %copy, i32 %index",
            f"%one = load {self._element}, ptr %from",
            *self._spread("%all", self._element, "%one"),
            *self._widened("%wide", "%all", lanes),
            f"store {self._inner} %wide, ptr %to",
            "%after = add i32 %index, 1",
            "%goes_on = icmp slt i32 %after, %count",
            "br i1 %goes_on, label %spread, label %end",
            *self._squares([*body, *self._transposed(), *stores]),
        ]
        return self._function(name, lines)

    def writer(self, name: str) -> str:
        body = [f"%in{i} = load {self._inner}, ptr %inside{i}" for i in range(self._lanes)]
        body += self._transposed()
        for i in range(self._lanes):
            body += [
                self._resized(f"%wide{i}", f"%out{i}", self._lanes, self._width),
                *self._narrowed(f"%narrow{i}", f"%wide{i}", self._width),
                f"store {self._piece} %narrow{i}, ptr %outside{i}, align 1",
            ]
        return self._function(name, self._squares(body))
