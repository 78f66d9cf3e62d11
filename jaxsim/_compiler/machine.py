"""Compiles the intermediate form to machine code for a processor."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from jaxsim._compiler.cores import core_count
from jaxsim._compiler.ir import Block
from jaxsim._compiler.llvm import Writer
from jaxsim._compiler.shares import in_shares
from jaxsim._compiler.simd import LaneWriter

COMPILING = threading.Lock()
# These take a third of LLVM's time, and make a kernel only a few percent faster.
_SLOW_PASSES = ("post-ra", "cgp", "lsr")


class Processor(NamedTuple):
    """In LLVM's words."""

    triple: str
    name: str
    features: str

    def lanes(self, word_bytes: int) -> int:
        """How many scenes fill one of its vector registers."""
        has = self.features.split(",")
        return (64 if "+avx512f" in has else 32 if "+avx" in has else 16) // word_bytes

    def target(self, optimised: bool = True) -> llvm.TargetMachine:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        family = llvm.Target.from_triple(self.triple)
        return family.create_target_machine(self.name, self.features, opt=2 * optimised, jit=True)


@functools.cache
def this_processor() -> Processor:
    features = llvm.get_host_cpu_features().flatten()
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


class MachineCode(NamedTuple):
    object_files: tuple[bytes, ...]
    lanes: int
    scratch_bytes: int  # For each thread.
    arguments: frozenset[int]  # The positions of the caller's arrays that it reads or writes.
    optional: frozenset[int]  # Those of the results that it can do without.
    may_give_up: bool  # Its scenes share a list, which may not hold them all.


@contextlib.contextmanager
def without_passes(*names: str) -> Iterator[None]:
    """LLVM's options are the whole process's, and Numba may be using it too."""
    try:
        for name in names:
            llvm.set_option("jaxsim", f"-disable-{name}=true")
        yield
    finally:
        for name in names:
            llvm.set_option("jaxsim", f"-disable-{name}=false")


def loaded(name: str, assembly: str = "", object_files: Sequence[bytes] = ()) -> tuple[int, object]:
    """The address in this process of a function of either, and what keeps it there."""
    with COMPILING:
        engine = llvm.create_mcjit_compiler(
            llvm.parse_assembly(assembly), this_processor().target()
        )
        for object_file in object_files:
            engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        engine.finalize_object()
        return engine.get_function_address(name), engine


def machine_code(
    program: Block, processor: Processor, lanes: int, word_bytes: int, optimised: bool = True
) -> MachineCode:
    code = LaneWriter(program, word_bytes, lanes) if lanes > 1 else Writer(program, word_bytes)
    modules = in_shares(code.definitions, core_count())
    with COMPILING, without_passes(*_SLOW_PASSES), ThreadPoolExecutor(len(modules)) as threads:
        made = tuple(threads.map(functools.partial(_object_file, processor, optimised), modules))
    positions = frozenset(code.arguments), frozenset(code.optional.values())
    return MachineCode(made, lanes, code.scratch_bytes, *positions, code.may_give_up)


def _object_file(processor: Processor, optimised: bool, assembly: str) -> bytes:
    """The builder has already folded, merged and pruned, so LLVM's optimiser is not run."""
    context = llvm.create_context()  # The global one keeps every constant for ever.
    module, target = llvm.parse_assembly(assembly, context), processor.target(optimised)
    module.triple, module.data_layout = processor.triple, str(target.target_data)
    module.verify()
    # This is `target.emit_object` without llvmlite's one lock for the whole process. LLVM needs
    # none for a context and a target that no other thread has.
    with ffi.OutputString() as error:
        if not (made := ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn(target, module, 1, error)):
            raise RuntimeError(str(error))
    start, size = ffi.lib.LLVMPY_GetBufferStart(made), ffi.lib.LLVMPY_GetBufferSize(made)
    object_file = ctypes.string_at(start, size)
    ffi.lib.LLVMPY_DisposeMemoryBuffer(made)
    return object_file
