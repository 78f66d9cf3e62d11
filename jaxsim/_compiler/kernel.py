"""Runs machine code over a batch, on all cores."""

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

from jaxsim._compiler.llvm import ALIGNMENT
from jaxsim._compiler.machine import COMPILING, MachineCode, this_processor

_ENTRY = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, ctypes.c_int64)


def core_count() -> int:
    """The cores that this process may use. Processes that share some set `JAXSIM_THREADS`."""
    if given := os.environ.get("JAXSIM_THREADS", "").strip():
        if not given.isdecimal() or int(given) < 1:
            raise ValueError(f"JAXSIM_THREADS: found {given!r}. Give a whole number, 1 or more.")
        return int(given)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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
    def __init__(self, code: MachineCode) -> None:
        self._lanes, self._scratch_bytes = code.lanes, code.scratch_bytes
        with COMPILING:
            empty = llvm.parse_assembly("")
            self._engine = llvm.create_mcjit_compiler(empty, this_processor().target())
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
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
