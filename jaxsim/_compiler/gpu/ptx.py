"""Compiles the intermediate form to PTX, NVIDIA's assembly, with one scene in each thread.

The entry point is `kernel(pointers, scratch, scenes)`, with the table of pointers passed by value.
A block is one warp, and has its own part of `scratch`, where its threads' elements lie side by side
so that their accesses coalesce. A thread that finishes its scene takes the one a whole grid on.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import llvmlite.binding as llvm

from jaxsim._compiler.elementwise import LIBRARY_FUNCTIONS
from jaxsim._compiler.gpu import toolkit
from jaxsim._compiler.instructions import Typed
from jaxsim._compiler.ir import Block, Buffer, Value, address_of, statements
from jaxsim._compiler.llvm import Writer
from jaxsim._compiler.machine import COMPILING, without_passes

WARP = 32
_TRIPLE = "nvptx64-nvidia-cuda"
_CONSTANT_BYTES = 60_000  # Of the 64 KiB in the constant bank.
# Statements. Unrolled, a copy waits for several loads at once. Longer loops only slow ptxas down.
_LONGEST_UNROLLED = 3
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
        self._scene = self._emit("phi i64 [%first, %entry], [%next, %again]")
        self._declarations[self._scene] = "i64"
        self._fork(self._emit(f"icmp slt i64 {self._scene}, %scenes"), "work", "done")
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
            "%rank = add i32 %before, %thread",
            "%first = zext i32 %rank to i64",
            f"%threads = mul i32 %blocks, {WARP}",
            "%grid = zext i32 %threads to i64",
            *self._lines,
            f"%next = add i64 {self._scene}, %grid",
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
        # Threads are at different places in the code, so each keeps to its own word of every row.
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

    def _compute(self, value: Value) -> str:
        if value.op not in _LIBRARY or value.dtype.kind != "f":
            return super()._compute(value)
        self.needs_library = True
        kind = self._type(value.dtype, True)
        name = f"__nv_{_LIBRARY[value.op]}{'f' if kind == 'float' else ''}"
        return self._call(name, kind, [(kind, self._operand(arg)) for arg in value.args])


def compile_ptx(program: Block, strides: Sequence[int]) -> Ptx:
    """For sm_70, which the driver compiles on for any later GPU."""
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
