"""Writes the intermediate form as LLVM assembly for one scene at a time.

The entry point is `kernel(pointers, strides, scratch, next_scene, stop, scenes)`. `strides` gives
the elements from one scene to the next in each array, 0 for an array that all share. Every thread
that calls it takes scenes from the counter `next_scene` until none is left. Once the byte `stop` is
set, it soon returns, and leaves the results unfinished. It sets that itself where scenes outgrow
their `sharing`. The pointer of an `optional` result may be null.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from jaxsim._compiler.instructions import Instructions, Typed, literal
from jaxsim._compiler.ir import BOOL, Address, Block, Buffer, Leave, Store, Value
from jaxsim._compiler.polling import polled_loops
from jaxsim._compiler.registers import plan_registers
from jaxsim._compiler.sharing import SHARING
from jaxsim._compiler.transfers import optional_copies

ALIGNMENT = 64  # Bytes: a cache line, and the widest vector.


class _Way(NamedTuple):
    """One way into a join: the basic block that it comes from, and what the registers hold."""

    label: str
    held: list[str]


class _Exit(NamedTuple):
    """Where the innermost loop ends, and the ways there so far."""

    label: str
    changed: list[Address]
    ways: list[_Way]


class Writer(Instructions):
    """Plain scalar code. Its subclasses run many scenes at once: in SIMD lanes, or GPU threads."""

    lanes = 1  # The scenes that share one block of scratch memory, element by element.
    _first_free = 0  # The byte of scratch memory at which the blocks' buffers begin.
    _attributes = "nounwind"
    _memory = "ptr"  # The type of a pointer to scratch memory.
    # A branch of more lines becomes a function: LLVM's time grows faster than a function's length.
    _longest_branch = 2000

    def __init__(self, root: Block, word_bytes: int) -> None:
        """`word_bytes` is the width of the floats."""
        super().__init__()
        self.scratch_bytes = 0
        self.may_give_up = False
        self.arguments: set[int] = set()  # The positions of the caller's arrays that are used.
        self.optional: dict[Block, int] = {}  # Copies, and the positions of the results they make.
        self._word_bytes = word_bytes
        # Of the names that a branch may take from outside.
        self._declarations = {"%pointers": "ptr", "%strides": "ptr", "%stop": "ptr"}
        self._polled: set[Block] = set()
        self._places: dict[Buffer, int] = {}
        self._scene = ""
        self._registers = plan_registers(root)
        self._held: dict[Address, str] = {}  # What the buffers that are in registers hold now.
        self._exit = _Exit("done", [], [])
        self.definitions = ["\n".join(self._kernel(root)), *self._globals.values()]

    def _kernel(self, root: Block) -> list[str]:
        self._polled, self.optional = polled_loops(root), optional_copies(root)
        self._jump("tile")
        self._lines.append("%is_later = phi i1 [0, %entry], [1, %again]")
        self._poll()
        first = self._emit(f"atomicrmw add ptr %next_scene, i64 {self.lanes} monotonic")
        self._fork(self._emit(f"icmp slt i64 {first}, %scenes"), "work", "done")
        self._scene = self._scenes_from(first)
        self._declarations[self._scene] = self._widen("i64")
        self._block(root, self._first_free)
        self._jump("again")
        return [
            "define void @kernel(ptr %pointers, ptr %strides, ptr noalias %scratch,",
            f"    ptr %next_scene, ptr %stop, i64 %scenes) {self._attributes} {{",
            "entry:",
            *self._lines,
            "br label %tile\ndone:\nret void\n}",
        ]

    def _scenes_from(self, first: str) -> str:
        return first

    def _poll(self) -> None:
        flag = self._emit("load atomic i8, ptr %stop monotonic, align 1")
        self._fork(self._emit(f"icmp eq i8 {flag}, 0"), self._fresh("go"), "done")

    def _block(self, block: Block, free_byte: int) -> None:
        for statement in block.body:
            match statement:
                case Value():
                    self._name(statement, self._compute(statement))
                case Store(address=address) if address.buffer in self._registers.buffers:
                    self._hold(address, self._masked(statement, self._holding(address)))
                case Store():
                    self._store(statement)
                case Buffer() if statement not in self._registers.buffers:
                    free_byte = self._allocate(statement, free_byte)
                case Leave():
                    self._exit.ways.append(self._way(self._exit.changed))
                    stay = self._fresh("stay")
                    self._fork(self._operand(statement.condition), stay, self._exit.label)
                case Block(condition=Value() as condition):
                    self._branch(statement, condition, free_byte)
                case Block() if statement in self.optional:
                    self._if_wanted(statement, free_byte)
                case Block():
                    self._loop(statement, free_byte)

    def _if_wanted(self, copy: Block, free_byte: int) -> None:
        result, after = self._entry("ptr", "%pointers", self.optional[copy]), self._fresh("after")
        self._fork(self._emit(f"icmp ne ptr {result}, null"), self._fresh("wanted"), after)
        self._loop(copy, free_byte)
        self._jump(after)

    def _branch(self, block: Block, condition: Value, free_byte: int) -> None:
        then, after = self._fresh("then"), self._fresh("after")
        skipped = self._way(changed := self._registers.changed[block])
        self._fork(self._operand(condition), then, after)
        first = len(self._lines)
        self._block(block, free_byte)
        if len(self._lines) - first > self._longest_branch and not changed:
            self._lines[first:] = [self._outline(then, self._lines[first:])]
            self._label = then
            if "%stop" in self._lines[-1]:  # It may have returned half way.
                self._poll()
        taken = self._way(changed)
        self._jump(after)
        self._join(changed, [skipped, taken])

    def _holding(self, address: Address) -> str:
        return self._held.get(address, "zeroinitializer")

    def _hold(self, address: Address, name: str) -> None:
        self._held[address] = name
        self._declarations[name] = self._type(address.buffer.dtype, True)

    def _masked(self, store: Store, old: str) -> str:
        """What an element holds after a store. With one scene, none that is reached is masked."""
        kind, new = self._type(store.value.dtype, True), self._operand(store.value, True)
        if self.lanes == 1 or store.mask is None or old == "zeroinitializer":  # Nothing to keep.
            return new
        mask = f"{self._widen('i1')} {self._operand(store.mask, True)}"
        return self._emit(f"select {mask}, {kind} {new}, {kind} {old}")

    def _way(self, changed: list[Address]) -> _Way:
        return _Way(self._label, [*map(self._holding, changed)])

    def _join(self, changed: list[Address], ways: list[_Way]) -> None:
        for index, address in enumerate(changed):
            sources = ", ".join(f"[{way.held[index]}, %{way.label}]" for way in ways)
            kind = self._type(address.buffer.dtype, True)
            self._hold(address, self._emit(f"phi {kind} {sources}"))

    def _allocate(self, buffer: Buffer, free_byte: int) -> int:
        self._places[buffer] = free_byte
        size = buffer.size * self._row_bytes(buffer)
        free_byte += -(-size // ALIGNMENT) * ALIGNMENT
        self.scratch_bytes = max(self.scratch_bytes, free_byte)
        return free_byte

    def _name(self, value: Value, name: str) -> None:
        self._names[value] = name
        self._declarations[name] = self._type(value.dtype, value.varying)

    def _outline(self, label: str, lines: list[str]) -> str:
        """Make a function of a branch, and give the call. Its results are all in memory."""
        body = "\n".join(lines)
        own = set(re.findall(r"^(%v\d+) =", body, re.MULTILINE))
        used = dict.fromkeys(re.findall(r"%v\d+|%pointers|%strides|%stop", body))
        taken = [name for name in used if name not in own]
        parameters = [f"{self._memory} noalias %scratch"]
        parameters += [f"{self._declarations[name]} {name}" for name in taken]
        signature = f"void @{label}({', '.join(parameters)})"
        end = "br label %done\ndone:\nret void" if "%stop" in used else "ret void"
        self._globals[label] = (
            f"define {signature} {self._attributes} {{\n{label}:\n{body}\n{end}\n}}"
        )
        return f"call {signature}"

    def _loop(self, block: Block, free_byte: int) -> None:
        assert block.counter is not None
        start, after_turn = self._turns(block)
        before = self._way(changed := self._registers.changed[block])
        head, latch, after, step = map(self._fresh, ("loop", "latch", "after", "step"))
        self._jump(head)
        counter = self._emit(f"phi i32 [{start}, %{before.label}], [%{step}, %{latch}]")
        self._name(block.counter, counter)
        first = len(self._lines)
        self._join(changed, [before])  # The way round is added once it is known.
        outer, self._exit = self._exit, _Exit(after, changed, [])
        self._block(block, free_byte)
        if block in self._polled:
            self._poll()
        self._jump(latch)
        self._lines.append(f"%{step} = bitcast i32 {after_turn(counter)} to i32")  # To name it.
        done = "0" if block.count is None else self._emit(f"icmp eq i32 %{step}, {block.count}")
        around = self._way(changed)
        for index, name in enumerate(around.held):
            self._lines[first + index] += f", [{name}, %{latch}]"
        self._fork(done, after, head, self._loop_hints(block))
        self._join(changed, [*self._exit.ways, around])
        self._exit = outer

    def _turns(self, loop: Block) -> tuple[str, Callable[[str], str]]:
        """The first turn to take, and a function from each to the next, or else to the count."""
        return "0", lambda turn: self._emit(f"add nuw nsw i32 {turn}, 1")

    def _loop_hints(self, loop: Block) -> str:
        """Metadata for the branch that ends a turn."""
        return ""

    def _compute(self, value: Value) -> str:
        if value.op == "load":
            is_held = value.detail.buffer in self._registers.buffers
            return self._holding(value.detail) if is_held else self._load(value)
        if value.op == "any":
            return self._any(self._operand(value.args[0]))
        if value.op in SHARING.values():
            return self._across_lanes(value.op, *value.args)
        return self._arithmetic(value)

    def _any(self, flags: str) -> str:
        return self._emit(f"freeze i1 {flags}")

    def _across_lanes(self, op: str, running: Value, value: Value) -> str:
        return self._emit(f"freeze {self._type(value.dtype, False)} {self._operand(value)}")

    def _load(self, value: Value) -> str:
        element = self._stored_type(value.detail.buffer)
        loaded = self._read(element, self._pointer(value.detail), value.detail.buffer)
        return self._emit(f"icmp ne {element} {loaded}, 0") if value.dtype == BOOL else loaded

    def _read(self, kind: str, pointer: Typed, buffer: Buffer) -> str:
        return self._emit(f"load {kind}, {' '.join(pointer)}")

    def _store(self, store: Store) -> None:
        element, value = self._stored_type(store.address.buffer), self._operand(store.value)
        if store.value.dtype == BOOL:
            value = self._emit(f"zext i1 {value} to {element}")
        self._lines.append(f"store {element} {value}, {' '.join(self._pointer(store.address))}")

    def _pointer(self, address: Address) -> Typed:
        return self._element(address, address.buffer.frame or 1)

    def _element(self, address: Address, step: int) -> Typed:
        """A pointer to a buffer's element `base * step + offset`."""
        buffer = address.buffer
        size = self._row_bytes(buffer) if buffer.is_scratch else self._stored_bytes(buffer)
        pointer = self._origin(buffer)
        if address.base is not None:
            base = self._type(address.base.dtype, address.base.varying), self._operand(address.base)
            pointer = self._advance(pointer, f"[{size * step} x i8]", base)
        # After the index, so that buffers share one address register.
        offset = self._places.get(buffer, 0) + address.offset * size
        return self._advance(pointer, "i8", ("i64", str(offset)))

    def _advance(self, pointer: Typed, unit: str, count: Typed) -> Typed:
        step = f"getelementptr inbounds {unit}, {' '.join(pointer)}, {' '.join(count)}"
        return self._widen("ptr") if count[0].startswith("<") else pointer[0], self._reuse(step)

    def _origin(self, buffer: Buffer) -> Typed:
        if buffer.table is not None:
            return self._table(buffer)
        if buffer.argument is None:
            return self._memory, "%scratch"
        start = self._entry("ptr", "%pointers", buffer.argument)
        if buffer.is_shared:
            return "ptr", start
        stride = self._spread("i64", self._entry("i64", "%strides", buffer.argument))
        skipped = (
            self._widen("i64"),
            self._reuse(f"mul {self._widen('i64')} {self._scene}, {stride}"),
        )
        return self._advance(("ptr", start), self._stored_type(buffer), skipped)

    def _table(self, buffer: Buffer, space: str = "") -> Typed:
        assert buffer.table is not None
        if buffer not in self._globals:
            element = self._stored_type(buffer)
            items = ", ".join(f"{element} {literal(item)}" for item in buffer.table)
            table = f"private {space} constant [{buffer.size} x {element}] [{items}]"
            self._globals[buffer] = f"@{self._fresh('table')} = {table}"
        return f"ptr {space}", self._globals[buffer].partition(" ")[0]

    def _entry(self, kind: str, table: str, position: int) -> str:
        self.arguments.add(position)
        pointer = self._reuse(f"getelementptr {kind}, ptr {table}, i64 {position}")
        return self._reuse(f"load {kind}, ptr {pointer}")

    def _row_bytes(self, buffer: Buffer) -> int:
        """What one element of a scratch buffer takes, for all lanes."""
        return self.lanes * self._stored_bytes(buffer)

    def _stored_bytes(self, buffer: Buffer) -> int:
        return buffer.dtype.itemsize

    def _stored_type(self, buffer: Buffer) -> str:
        if buffer.dtype == BOOL:
            return f"i{8 * self._stored_bytes(buffer)}"
        return self._type(buffer.dtype, False)
