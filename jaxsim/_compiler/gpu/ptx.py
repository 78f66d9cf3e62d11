"""Compiles the intermediate form to PTX, NVIDIA's assembly, with one scene in each thread.

The entry point is `kernel(pointers, scratch, scenes)`, with the table of pointers passed by value.
A block is one warp, and has its own part of `scratch`, where its threads' elements lie side by side
so that their accesses coalesce. A warp that finishes its scenes takes those a whole grid on.

Like SIMD lanes, a warp's threads vote at each branch and take it together, with their stores
masked. ptxas then needs fewer instructions. The program must be lowered without `sharing`, as no
other kernel takes over when a list overflows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import llvmlite.binding as llvm
import numpy as np

from jaxsim._compiler.elementwise import LIBRARY_FUNCTIONS
from jaxsim._compiler.gpu import toolkit
from jaxsim._compiler.gpu.hoisting import hoist_loads
from jaxsim._compiler.gpu.rounding import ROUNDED
from jaxsim._compiler.instructions import Typed
from jaxsim._compiler.ir import Block, Buffer, Store, Value, address_of, statements
from jaxsim._compiler.llvm import Writer
from jaxsim._compiler.machine import COMPILING, without_passes

WARP = 32
_TRIPLE = "nvptx64-nvidia-cuda"
_CONSTANT_BYTES = 60_000  # Of the 64 KiB in the constant bank.
# Statements. Unrolled, a copy waits for several loads at once. Longer loops only slow ptxas down.
_LONGEST_UNROLLED = 3
_LOADS_IN_FLIGHT = 64  # A quarter of a thread's registers. More gain little.
_REGISTER_KINDS = {"i16": "h", "i32": "r", "i64": "l"}  # As inline assembly names them.
_LIBRARY = {"rem": "fmod", "pow": "pow", **{name: name for name in LIBRARY_FUNCTIONS}}


class Ptx(NamedTuple):
    text: str
    scratch_bytes: int  # For each block.
    arguments: tuple[int, ...]  # The positions of the arrays whose addresses are in `pointers`.


class ThreadWriter(Writer):
    lanes = WARP
    _attributes = "nounwind noinline"
    _memory = "ptr addrspace(1)"
    _longest_branch = 12_000  # Around a call, a thread spills what the callee has no room for.

    def __init__(self, root: Block, strides: Sequence[int]) -> None:
        """`strides` are the elements from one scene to the next in each array, or 0 if shared."""
        self._strides = strides
        addresses = filter(None, map(address_of, statements(root)))
        buffers = {address.buffer for address in addresses}
        self.passed = sorted({x.argument for x in buffers if x.argument is not None}) or [0]
        tables = sum(buffer.table.nbytes for buffer in buffers if buffer.table is not None)
        self._table_space = f"addrspace({4 if tables <= _CONSTANT_BYTES else 1})"
        self.needs_library = False
        word_bytes = max([4, *(buffer.dtype.itemsize for buffer in buffers if buffer.is_scratch)])
        super().__init__(root, word_bytes)
        self.text = "\n".join(self.definitions)

    def _kernel(self, root: Block) -> list[str]:
        self._jump("tile")
        first = self._emit("phi i64 [%first, %entry], [%next, %again]")
        self._fork(self._emit(f"icmp slt i64 {first}, %scenes"), "work", "done")
        # Threads past the end repeat the last scene, so that they read and write nothing new.
        wanted, last = self._emit(f"add i64 {first}, %lane"), self._emit("sub i64 %scenes, 1")
        self._scene = self._intrinsic("smin", ["i64"], "i64", [("i64", wanted), ("i64", last)])
        self._declarations[self._scene] = "i64"
        self._block(root, 0)
        self._jump("again")
        memory, table = self._memory, f"ptr byval([{len(self.passed)} x i64]) align 8"
        registers = {"thread": "tid", "block": "ctaid", "blocks": "nctaid"}
        return [
            f'target triple = "{_TRIPLE}"',
            *(f"declare i32 @llvm.nvvm.read.ptx.sreg.{own}.x()" for own in registers.values()),
            f"@pointers = internal addrspace(3) global [{len(self.passed)} x i64] undef, align 8",
            f"define ptx_kernel void @kernel({table} %pointers,",
            f"    {memory} noalias %all, i64 %scenes) nounwind {{",
            "entry:",
            *self._sharing_pointers(),
            *(f"%{x} = call i32 @llvm.nvvm.read.ptx.sreg.{r}.x()" for x, r in registers.items()),
            f"%own = getelementptr [{self.scratch_bytes} x i8], {memory} %all, i32 %block",
            f"%scratch = getelementptr [{self._word_bytes} x i8], {memory} %own, i32 %thread",
            f"%before = mul i32 %block, {WARP}",
            "%first = zext i32 %before to i64",
            "%lane = zext i32 %thread to i64",
            f"%threads = mul i32 %blocks, {WARP}",
            "%grid = zext i32 %threads to i64",
            *self._lines,
            f"%next = add i64 {first}, %grid",
            "br label %tile\ndone:\nret void\n}",
        ]

    def _slot(self, index: int) -> str:
        return f"ptr addrspace(3) getelementptr (i64, ptr addrspace(3) @pointers, i32 {index})"

    def _sharing_pointers(self) -> list[str]:
        """Each thread would copy a parameter to its stack, to show it to another function.

        All of a block's threads write the same words here, so none need wait for another.
        """
        lines = []
        for index in range(len(self.passed)):
            lines += [
                f"%slot{index} = getelementptr i64, ptr %pointers, i32 {index}",
                f"%pointer{index} = load {self._memory}, ptr %slot{index}",
                f"store {self._memory} %pointer{index}, {self._slot(index)}",
            ]
        return lines

    def _loop_hints(self, loop: Block) -> str:
        if len(statements(loop)) <= _LONGEST_UNROLLED:
            return ""
        name = f"!{next(self._serial)}"
        self._globals[name] = f'{name} = distinct !{{{name}, !{{!"llvm.loop.unroll.disable"}}}}'
        return f", !llvm.loop {name}"

    def _row_bytes(self, buffer: Buffer) -> int:
        # Each thread keeps to its own word of every row, so none need wait for another's stores.
        return WARP * self._word_bytes

    def _origin(self, buffer: Buffer) -> Typed:
        if buffer.argument is None:
            return super()._origin(buffer)
        slot = self.passed.index(buffer.argument)
        start = self._memory, self._reuse(f"load {self._memory}, {self._slot(slot)}")
        row = f"[{self._strides[buffer.argument]} x {self._stored_type(buffer)}]"
        return self._advance(start, row, ("i64", self._scene))

    def _read(self, kind: str, pointer: Typed, buffer: Buffer) -> str:
        # What nothing writes may be read early, and through the read-only cache.
        promise = "" if buffer.is_scratch else ", !invariant.load !{}"
        return self._emit(f"load {kind}, {' '.join(pointer)}{promise}")

    def _table(self, buffer: Buffer, space: str = "") -> Typed:
        return super()._table(buffer, self._table_space)

    def _on_floats(self, name: str, *operands: str) -> str:
        """An intrinsic, an instruction, or "unless": the first, unless it is zero or NaN."""
        if name.startswith("llvm."):
            return self._call(name, "float", [("float", x) for x in operands])
        if name == "unless":
            is_usual = self._emit(f"fcmp one float {operands[0]}, 0.0")
            return self._emit(f"select i1 {is_usual}, float {operands[0]}, float {operands[1]}")
        return self._emit(f"{name} float {', '.join(operands)}")

    def _any(self, flags: str) -> str:
        arguments = [("i32", str(2**WARP - 1)), ("i1", super()._any(flags))]
        return self._call("llvm.nvvm.vote.any.sync", "i1", arguments)

    def _across_lanes(self, op: str, running: Value, value: Value) -> str:
        assert op == "some", op
        return self._any(self._emit(f"and i1 {self._operand(running)}, {self._operand(value)}"))

    def _store(self, store: Store) -> None:
        if store.mask is None:
            super()._store(store)
            return
        # LLVM has no store with a predicate, and would branch around each.
        buffer, kind = store.address.buffer, self._type(store.value.dtype, True)
        value, bits = self._operand(store.value), 8 * self._stored_bytes(buffer)
        word = f"i{max(bits, 16)}"
        value = self._emit(f"{'zext' if bits == 8 else 'bitcast'} {kind} {value} to {word}")
        given = f"i1 {self._operand(store.mask)}, {' '.join(self._pointer(store.address))}"
        code = f'"@$0 st.global.b{bits} [$1], $2;", "b,l,{_REGISTER_KINDS[word]},~{{memory}}"'
        self._lines.append(f"call void asm sideeffect {code}({given}, {word} {value})")

    def _compute(self, value: Value) -> str:
        if value.op in ROUNDED and value.dtype == np.float32:
            return ROUNDED[value.op](self._on_floats, *map(self._operand, value.args))
        if value.op not in _LIBRARY or value.dtype.kind != "f":
            return super()._compute(value)
        self.needs_library = True
        kind = self._type(value.dtype, True)
        name = f"__nv_{_LIBRARY[value.op]}{'f' if kind == 'float' else ''}"
        return self._call(name, kind, [(kind, self._operand(arg)) for arg in value.args])


def compile_ptx(program: Block, strides: Sequence[int]) -> Ptx:
    """For sm_70, which the driver compiles on for any later GPU."""
    hoist_loads(program, _LOADS_IN_FLIGHT)
    code = ThreadWriter(program, strides)
    # Strength reduction would keep a pointer in registers for each array that a loop visits.
    with COMPILING, without_passes("lsr"):
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        # PTX 8.1 lifts the limit of 4 KiB on a kernel's parameters.
        machine = llvm.Target.from_triple(_TRIPLE).create_target_machine("sm_70", "+ptx81", opt=2)
        module = llvm.parse_assembly(code.text, context := llvm.create_context())
        module.data_layout = str(machine.target_data)
        if code.needs_library:
            _link_library(module, context)
        module.verify()
        return Ptx(machine.emit_assembly(module), code.scratch_bytes, tuple(code.passed))


def _link_library(module: llvm.ModuleRef, context: llvm.ContextRef) -> None:
    """Add the functions that it calls from libdevice, NVIDIA's libm."""
    library = llvm.parse_bitcode(toolkit.libdevice(), context)
    library.triple, library.data_layout = module.triple, module.data_layout
    for function in library.functions:
        if not function.is_declaration:
            function.linkage = "linkonce_odr"  # Only what is called gets linked.
    module.link_in(library)
