"""Writes the intermediate form as LLVM assembly with one scene in each SIMD lane."""

from __future__ import annotations

from collections.abc import Callable

from jaxsim._compiler.flags import packed_flags
from jaxsim._compiler.instructions import Typed
from jaxsim._compiler.ir import (
    BOOL,
    Address,
    Block,
    Buffer,
    Store,
    Value,
    address_of,
    bulk_buffers,
    bulk_store,
)
from jaxsim._compiler.llvm import ALIGNMENT, Writer
from jaxsim._compiler.records import plan_records
from jaxsim._compiler.skimming import TURNS, Skim, skim_of
from jaxsim._compiler.transfers import (
    RoundTrip,
    round_trips,
    transfer_of,
    unchanged_copies,
)
from jaxsim._compiler.transposes import Routines


class LaneWriter(Writer):
    _attributes = 'nounwind "min-legal-vector-width"="512"'

    def __init__(self, root: Block, word_bytes: int, lanes: int) -> None:
        self.lanes = lanes
        self._packed, self._fields = packed_flags(root), plan_records(root)
        super().__init__(root, word_bytes)

    def _kernel(self, root: Block) -> list[str]:
        # These come first in memory, where no block's buffers overwrite them between tiles.
        self._kept: set[Buffer] = set()
        self._trips = round_trips(root)
        for buffer in unchanged_copies(root, [trip.inward for trip in self._trips]):
            self._first_free = self._allocate(buffer, self._first_free)
            self._kept.add(buffer)
        self._flags_at = self._first_free  # A byte for each, set once its buffer is filled.
        self._first_free += -(-len(self._trips) // ALIGNMENT) * ALIGNMENT
        return super()._kernel(root)

    def _block(self, block: Block, free_byte: int) -> None:
        for trip in self._trips:
            if block in trip.branches:
                self._make_if(self._is_filled(trip, False), trip.inward, trip)
        super()._block(block, free_byte)

    def _flag(self, trip: RoundTrip) -> str:
        place = str(self._flags_at + self._trips.index(trip))
        return " ".join(self._advance((self._memory, "%scratch"), "i8", ("i64", place)))

    def _is_filled(self, trip: RoundTrip, expected: bool) -> str:
        flag = self._emit(f"load i8, {self._flag(trip)}")
        return self._emit(f"icmp eq i8 {flag}, {int(expected)}")

    def _make_if(self, condition: str, copy: Block, trip: RoundTrip) -> None:
        self._fork(condition, self._fresh("copy"), after := self._fresh("after"))
        self._transfer(copy)
        self._lines.append(f"store i8 1, {self._flag(trip)}")
        self._jump(after)

    def _set_out(self, trip: RoundTrip) -> None:
        """An argument that is not its own result is copied at once, as it may be another one's."""
        source, target = map(self._array_of, (trip.inward, trip.outward))
        self._lines.append(f"store i8 0, {self._flag(trip)}")
        self._make_if(self._emit(f"icmp ne ptr {source}, {target}"), trip.inward, trip)

    def _array_of(self, copy: Block) -> str:
        transfer = transfer_of(copy)
        assert transfer is not None and transfer.outside.buffer.argument is not None
        return self._entry("ptr", "%pointers", transfer.outside.buffer.argument)

    def _allocate(self, buffer: Buffer, free_byte: int) -> int:
        if field := self._fields.get(buffer):
            return free_byte if field.start else super()._allocate(field.records, free_byte)
        return free_byte if buffer in self._kept else super()._allocate(buffer, free_byte)

    def _loop(self, block: Block, free_byte: int) -> None:
        trip = next((x for x in self._trips if block in (x.inward, x.outward)), None)
        if trip and block is trip.inward:
            self._set_out(trip)
        elif trip:
            self._make_if(self._is_filled(trip, True), block, trip)
        elif transfer_of(block):
            self._transfer(block)
        elif block.count and (store := bulk_store(block)) and self._is_all_packed(store):
            self._set_packed(store, block.count)
        else:
            super()._loop(block, free_byte)

    def _turns(self, loop: Block) -> tuple[str, Callable[[str], str]]:
        if (skim := skim_of(loop, self._packed)) is None:
            return super()._turns(loop)
        width = 8 * self._row_bytes(skim.flag.buffer)
        kind, busy = f"i{TURNS * width}", self._busy_turns(loop, skim, width)

        def first_of(flags: str) -> str:
            bit = self._intrinsic("cttz", [kind], kind, [(kind, flags), ("i1", "0")])
            return self._emit(f"udiv i32 {self._emit(f'trunc {kind} {bit} to i32')}, {width}")

        def after(turn: str) -> str:
            shift = self._emit(f"zext i32 {self._emit(f'mul i32 {turn}, {width}')} to {kind}")
            later = self._emit(f"shl {kind} {-(2**width)}, {shift}")
            return first_of(self._emit(f"and {kind} {busy}, {later}"))

        return self._emit(f"urem i32 {first_of(busy)}, {TURNS}"), after  # One is always taken.

    def _busy_turns(self, loop: Block, skim: Skim, width: int) -> str:
        """`width` bits for each. All are set if the flags are not consecutive, as at their end."""
        kind, counter, index = f"i{TURNS * width}", loop.counter, skim.flag.base
        assert counter and index

        def index_in(turn: int) -> str:
            self._names[counter] = str(turn)
            for value in skim.indexing:
                self._name(value, self._compute(value))
            return self._operand(index)

        first, last = index_in(0), index_in(TURNS - 1)
        span = self._emit(f"sub i32 {last}, {first}")
        up, down = (self._emit(f"icmp eq i32 {span}, {way * (TURNS - 1)}") for way in (1, -1))
        lowest = self._emit(f"select i1 {down}, i32 {last}, i32 0")
        self._names[index] = self._emit(f"select i1 {up}, i32 {first}, i32 {lowest}")
        busy = self._emit(f"load {kind}, {' '.join(self._pointer(skim.flag))}, align 1")
        for mask in skim.masks:
            row = self._emit(f"zext i{width} {self._row_of(mask)} to {kind}")
            rows = self._emit(f"mul {kind} {row}, {sum(2 ** (width * x) for x in range(TURNS))}")
            busy = self._emit(f"and {kind} {busy}, {rows}")
        turned = self._intrinsic("bswap", [kind], kind, [(kind, busy)])
        otherwise = self._emit(f"select i1 {down}, {kind} {turned}, {kind} -1")
        return self._emit(f"select i1 {up}, {kind} {busy}, {kind} {otherwise}")

    def _row_of(self, mask: Value | None) -> str:
        """A mask as a packed flag. LLVM takes the bits of a byte beyond the lanes to be clear."""
        bits = self._emit(f"bitcast {' '.join(self._mask(mask))} to i{self.lanes}")
        return bits if self.lanes >= 8 else self._emit(f"zext i{self.lanes} {bits} to i8")

    def _is_all_packed(self, store: Store) -> bool:
        return self._packed.issuperset(bulk_buffers(store))

    def _set_packed(self, store: Store, count: int) -> None:
        """A `bulk_store`, with as many elements at a time as fill a register."""
        row_bytes, source = self._row_bytes(store.address.buffer), address_of(store.value)
        row, most = f"i{8 * row_bytes}", ALIGNMENT // row_bytes
        mask = self._row_of(store.mask)

        def pointer(address: Address, start: int) -> str:
            place = Address(address.buffer, None, address.offset + start)
            return f"{' '.join(self._pointer(place))}, align 1"

        for start in range(0, count, most):
            size, target = min(most, count - start), pointer(store.address, start)
            kind = f"<{size} x {row}>"
            if source:
                new = self._emit(f"load {kind}, {pointer(source, start)}")
            else:
                new = f"splat ({row} {2**self.lanes - 1 if store.value.detail else 0})"
            if store.mask is not None:
                old = self._emit(f"load {kind}, {target}")
                changes = self._emit(f"xor {kind} {old}, {new}")
                changes = self._emit(f"and {kind} {changes}, {self._repeated(row, mask, size)}")
                new = self._emit(f"xor {kind} {old}, {changes}")
            self._lines.append(f"store {kind} {new}, {target}")

    def _transfer(self, copy: Block) -> None:
        transfer, count = transfer_of(copy), copy.count
        assert transfer and count
        outside, inside, is_read = transfer
        bits = [8 * self._stored_bytes(address.buffer) for address in (outside, inside)]
        # A power of two, so that few routines serve all the arrays.
        width = min(self.lanes, 1 << (count.bit_length() - 1))
        name = f"{'read' if is_read else 'write'}.{width}.{bits[0]}.{bits[1]}"
        if name not in self._globals:
            routines = Routines(self.lanes, width, bits[0], bits[1], self._attributes)
            self._globals[name] = (routines.reader if is_read else routines.writer)(name)
        position = outside.buffer.argument
        assert position is not None
        start = "ptr", self._entry("ptr", "%pointers", position)
        arguments = [
            self._advance(start, f"i{bits[0]}", ("i64", str(outside.offset))),
            ("i64", self._entry("i64", "%strides", position)),
            (self._widen("i64"), self._scene),
            self._pointer(inside),
            ("i32", str(count)),
            ("i1", "%is_later" if inside.buffer in self._kept else "0"),
        ]
        self._lines.append(f"call void @{name}({', '.join(map(' '.join, arguments))})")

    def _scenes_from(self, first: str) -> str:
        # Lanes past the end repeat the last scene, so that they read and write nothing new.
        indices = self._widen("i64")
        wanted = self._emit(f"add {indices} {self._spread('i64', first)}, {self._ramp('i64')}")
        last = self._spread("i64", self._emit("sub i64 %scenes, 1"))
        return self._intrinsic("smin", [indices], indices, [(indices, wanted), (indices, last)])

    def _any(self, flags: str) -> str:
        bits = self._emit(f"bitcast {self._widen('i1')} {flags} to i{self.lanes}")
        return self._emit(f"icmp ne i{self.lanes} {bits}, 0")

    def _across_lanes(self, op: str, running: Value, value: Value) -> str:
        flags, mask = self._widen("i1"), self._operand(running, True)
        if op == "first":
            kind = f"i{self.lanes}"
            bits = self._emit(f"bitcast {flags} {mask} to {kind}")
            lane = self._intrinsic("cttz", [kind], kind, [(kind, bits), ("i1", "1")])
            vector = f"{self._type(value.dtype, True)} {self._operand(value, True)}"
            return self._emit(f"extractelement {vector}, {kind} {lane}")
        found = self._any(self._emit(f"and {flags} {mask}, {self._operand(value, True)}"))
        if op == "give_up":
            self.may_give_up, after = True, self._fresh("after")
            self._fork(found, self._fresh("give_up"), after)
            self._lines.append("store atomic i8 1, ptr %stop monotonic, align 1")
            self._jump(after)
        return found

    def _load(self, value: Value) -> str:
        buffer = value.detail.buffer
        if buffer in self._packed:
            return self._unpacked(self._pointer(value.detail))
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
        if buffer in self._packed:
            self._store_packed(store)
            return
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

    def _unpacked(self, pointer: Typed) -> str:
        bits = self._emit(f"load i{self.lanes}, {' '.join(pointer)}")
        return self._emit(f"bitcast i{self.lanes} {bits} to {self._widen('i1')}")

    def _store_packed(self, store: Store) -> None:
        pointer = self._pointer(store.address)
        flags = self._masked(store, self._unpacked(pointer))
        bits = self._emit(f"bitcast {self._widen('i1')} {flags} to i{self.lanes}")
        self._lines.append(f"store i{self.lanes} {bits}, {' '.join(pointer)}")

    def _row_bytes(self, buffer: Buffer) -> int:
        return -(-self.lanes // 8) if buffer in self._packed else super()._row_bytes(buffer)

    def _mask(self, mask: Value | None) -> Typed:
        return self._widen("i1"), "splat (i1 1)" if mask is None else self._operand(mask, True)

    def _pointer(self, address: Address) -> Typed:
        """One pointer to a whole register's worth, or else a separate one for each lane."""
        field = self._fields.get(address.buffer)
        pointer = self._element(*field.located(address)) if field else super()._pointer(address)
        if not (address.buffer.is_scratch and pointer[0].startswith("<")):
            return pointer
        lanes = self._widen("i32"), self._ramp("i32")
        return self._advance(pointer, self._stored_type(address.buffer), lanes)

    def _stored_bytes(self, buffer: Buffer) -> int:
        flags = buffer.dtype == BOOL and buffer.is_scratch
        return self._word_bytes if flags else buffer.dtype.itemsize

    def _spread(self, kind: str, uniform: str) -> str:
        return self._repeated(kind, uniform, self.lanes)

    def _repeated(self, kind: str, uniform: str, count: int) -> str:
        if not uniform.startswith("%"):
            return f"splat ({kind} {uniform})"
        vector = f"<{count} x {kind}>"
        first = self._reuse(f"insertelement {vector} poison, {kind} {uniform}, i32 0")
        spread = f"<{count} x i32> zeroinitializer"
        return self._reuse(f"shufflevector {vector} {first}, {vector} poison, {spread}")

    def _ramp(self, kind: str) -> str:
        return "<" + ", ".join(f"{kind} {lane}" for lane in range(self.lanes)) + ">"

    def _widen(self, kind: str) -> str:
        return f"<{self.lanes} x {kind}>"
