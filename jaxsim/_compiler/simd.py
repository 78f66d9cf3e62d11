"""Writes the intermediate form as LLVM assembly with one scene in each SIMD lane."""

from __future__ import annotations

from jaxsim._compiler.ir import BOOL, Address, Block, Buffer, Store, Value
from jaxsim._compiler.llvm import Typed, Writer


class LaneWriter(Writer):
    _attributes = 'nounwind "min-legal-vector-width"="512"'

    def __init__(self, root: Block, word_bytes: int, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(root, word_bytes)

    def _scenes_from(self, first: str) -> str:
        # Lanes past the end repeat the last scene, so that they read and write nothing new.
        indices = self._widen("i64")
        wanted = self._emit(f"add {indices} {self._spread('i64', first)}, {self._ramp('i64')}")
        last = self._spread("i64", self._emit("sub i64 %scenes, 1"))
        return self._intrinsic("smin", [indices], indices, [(indices, wanted), (indices, last)])

    def _any(self, flags: str) -> str:
        bits = self._emit(f"bitcast {self._widen('i1')} {flags} to i{self.lanes}")
        return self._emit(f"icmp ne i{self.lanes} {bits}, 0")

    def _load(self, value: Value) -> str:
        buffer = value.detail.buffer
        element = self._stored_type(buffer)
        kind = self._widen(element) if value.varying else element
        pointer = self._pointer(value.detail)
        if pointer[0].startswith("<"):
            arguments = [pointer, ("i32", "1"), self._mask(None), (kind, "poison")]
            loaded = self._intrinsic("masked.gather", [kind, pointer[0]], kind, arguments)
        else:
            loaded = self._read(kind, pointer, buffer)
        if value.dtype != BOOL:
            return loaded
        test = "slt" if buffer.is_scratch else "ne"
        return self._emit(f"icmp {test} {kind} {loaded}, zeroinitializer")

    def _store(self, store: Store) -> None:
        buffer = store.address.buffer
        kind, value = self._widen(self._stored_type(buffer)), self._operand(store.value, True)
        if buffer.dtype == BOOL:
            widen = "sext" if buffer.is_scratch else "zext"
            value = self._emit(f"{widen} {self._widen('i1')} {value} to {kind}")
        pointer, mask = self._pointer(store.address), self._mask(store.mask)
        if pointer[0].startswith("<"):
            arguments = [(kind, value), pointer, ("i32", "1"), mask]
            self._intrinsic("masked.scatter", [kind, pointer[0]], "void", arguments)
            return
        if store.mask is not None:
            # Volatile, or LLVM makes this a masked store, which takes ten times as long on AMD.
            old = self._emit(f"load volatile {kind}, {' '.join(pointer)}")
            value = self._emit(f"select {' '.join(mask)}, {kind} {value}, {kind} {old}")
        self._lines.append(f"store {kind} {value}, {' '.join(pointer)}")

    def _mask(self, mask: Value | None) -> Typed:
        return self._widen("i1"), "splat (i1 1)" if mask is None else self._operand(mask, True)

    def _pointer(self, address: Address) -> Typed:
        """One pointer to a whole register's worth, or else a separate one for each lane."""
        pointer = super()._pointer(address)
        if not (address.buffer.is_scratch and pointer[0].startswith("<")):
            return pointer
        lanes = self._widen("i32"), self._ramp("i32")
        return self._advance(pointer, self._stored_type(address.buffer), lanes)

    def _stored_bytes(self, buffer: Buffer) -> int:
        # Flags as wide as the floats blend with them freely.
        flags = buffer.dtype == BOOL and buffer.is_scratch
        return self._word_bytes if flags else buffer.dtype.itemsize

    def _spread(self, kind: str, uniform: str) -> str:
        if not uniform.startswith("%"):
            return f"splat ({kind} {uniform})"
        vector = self._widen(kind)
        first = self._reuse(f"insertelement {vector} poison, {kind} {uniform}, i32 0")
        spread = f"{self._widen('i32')} zeroinitializer"
        return self._reuse(f"shufflevector {vector} {first}, {vector} poison, {spread}")

    def _ramp(self, kind: str) -> str:
        return "<" + ", ".join(f"{kind} {lane}" for lane in range(self.lanes)) + ">"

    def _widen(self, kind: str) -> str:
        return f"<{self.lanes} x {kind}>"
