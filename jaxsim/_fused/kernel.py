"""Compiles the intermediate form to machine code, and runs it over a batch on all cores."""

from __future__ import annotations

import concurrent.futures
import ctypes
import functools
import os
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from jaxsim._fused.ir import Block
from jaxsim._fused.llvm import ALIGNMENT, Writer
from jaxsim._fused.simd import LaneWriter

_ENTRY = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, ctypes.c_int64)
COMPILING = threading.Lock()


def core_count() -> int:
    """The cores that this process may use. Processes that share some set `JAXSIM_THREADS`."""
    if given := os.environ.get("JAXSIM_THREADS", "").strip():
        if not given.isdecimal() or int(given) < 1:
            raise ValueError(f"JAXSIM_THREADS: found {given!r}. Give a whole number, 1 or more.")
        return int(given)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def lane_count(word_bytes: int) -> int:
    """How many scenes fill one of this processor's vector registers."""
    features = llvm.get_host_cpu_features()
    return (64 if features.get("avx512f") else 32 if features.get("avx") else 16) // word_bytes


@functools.cache
def _workers(process_id: int) -> queue.SimpleQueue[Any]:
    """Takes a function and the future of its result. Threads do not survive a fork."""
    tasks: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def serve(work: Callable[[], None], task: concurrent.futures.Future[None]) -> None:
        try:
            work()
            task.set_result(None)
        except Exception as error:
            task.set_exception(error)

    def loop() -> None:
        while True:
            serve(*tasks.get())

    # Python would wait for an executor's threads at exit, however long ago Ctrl-C was pressed.
    for _ in range(core_count()):
        threading.Thread(target=loop, name="jaxsim", daemon=True).start()
    return tasks


class Kernel:
    def __init__(self, program: Block, lanes: int, word_bytes: int) -> None:
        code = LaneWriter(program, word_bytes, lanes) if lanes > 1 else Writer(program, word_bytes)
        self._lanes, self._scratch_bytes = lanes, code.scratch_bytes
        with COMPILING:
            llvm.initialize_native_target()
            llvm.initialize_native_asmprinter()
            machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
                cpu=llvm.get_host_cpu_name(),
                features=llvm.get_host_cpu_features().flatten(),
                opt=2,
                jit=True,
            )
            # The builder has already folded, merged and pruned, so LLVM's optimiser is not run.
            module = llvm.parse_assembly(code.text)
            module.verify()
            self._engine = llvm.create_mcjit_compiler(module, machine)  # Owns the machine code.
            self._engine.finalize_object()
            self._entry = _ENTRY(self._engine.get_function_address("kernel"))

    def __call__(self, arrays: Sequence[np.ndarray], strides: Sequence[int], scenes: int) -> None:
        """Fill the outputs, which follow the inputs in `arrays`. All must be C-contiguous."""
        pointers = np.array([array.ctypes.data for array in arrays], np.uintp)
        steps = np.array(strides, np.int64)
        next_scene = np.zeros(1, np.int64)

        def work() -> None:
            scratch = np.zeros(self._scratch_bytes + ALIGNMENT, np.uint8)
            aligned = scratch.ctypes.data + -scratch.ctypes.data % ALIGNMENT
            self._entry(
                pointers.ctypes.data, steps.ctypes.data, aligned, next_scene.ctypes.data, scenes
            )

        # XLA's own threads flush denormals and ours do not, so all tiles go to ours: a scene's
        # result must not depend on which thread took it.
        threads = min(core_count(), -(-scenes // self._lanes))
        tasks = [concurrent.futures.Future[None]() for _ in range(threads)]
        for task in tasks:
            _workers(os.getpid()).put((work, task))
        concurrent.futures.wait(tasks)
        for task in tasks:
            task.result()
