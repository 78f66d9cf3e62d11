"""Runs machine code over a batch, on all cores."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxsim._compiler import interrupts
from jaxsim._compiler.cores import core_count
from jaxsim._compiler.llvm import ALIGNMENT
from jaxsim._compiler.machine import MachineCode, loaded

_ENTRY = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5, ctypes.c_int64)
_WORD_AT, _HEADER_BYTES = ctypes.c_size_t.from_address, object.__basicsize__
_MOST_KEPT = 2**24  # Bytes of scratch memory that a thread keeps while it is idle,
_IDLE = 1.0  # which it is after so many seconds without a call.
_GLANCE = 0.05  # s between looks for an interrupt, which need not wake the thread that waits.


def _address(array: np.ndarray) -> int:
    """`array.ctypes.data`, which for all of a call's arrays takes longer than a scene's step."""
    # In NumPy's C interface, the pointer to the data follows the object's header.
    return _WORD_AT(id(array) + _HEADER_BYTES).value


class _Scratch:
    """One thread's memory. Fresh pages would cost a short call more than its work does."""

    def __init__(self) -> None:
        self._kept = np.zeros(0, np.uint8)

    def at_least(self, size: int) -> np.ndarray:
        if self._kept.size < size:
            self._kept = np.zeros(size, np.uint8)
        return self._kept

    @property
    def patience(self) -> float | None:
        """s after which to let go of it."""
        return _IDLE if self._kept.size > _MOST_KEPT else None


@functools.cache
def _workers(process_id: int) -> queue.SimpleQueue[Any]:
    """Takes a function, and a queue for its error or None. Threads do not survive a fork."""
    tasks: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def serve(scratch: _Scratch, work: Callable[[_Scratch], None], ends: Any) -> None:
        try:
            work(scratch)
            ends.put(None)
        except Exception as error:
            ends.put(error)

    def loop() -> None:
        scratch = _Scratch()
        while True:
            try:
                serve(scratch, *tasks.get(timeout=scratch.patience))
            except queue.Empty:
                scratch = _Scratch()

    # Python would wait for an executor's threads at exit, however long ago Ctrl-C was pressed.
    for _ in range(core_count()):
        threading.Thread(target=loop, name="jaxsim", daemon=True).start()
    return tasks


def _on_workers(work: Callable[[_Scratch], None], count: int) -> None:
    is_interrupted = interrupts.watch()
    ends: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
    for _ in range(count):
        _workers(os.getpid()).put((work, ends))
    while count:
        if is_interrupted():
            raise KeyboardInterrupt
        try:
            error = ends.get(timeout=_GLANCE)
        except queue.Empty:
            continue
        if error is not None:
            raise error
        count -= 1


class Kernel:
    def __init__(self, code: MachineCode, alone: Kernel | None = None) -> None:
        """If the code gives up, `alone` takes the scenes one at a time."""
        self.alone = alone
        self._lanes, self._scratch_bytes = code.lanes, code.scratch_bytes
        self.arguments = code.arguments
        address, self._engine = loaded("kernel", object_files=code.object_files)
        self._entry = _ENTRY(address)

    def __call__(
        self, arrays: Sequence[np.ndarray], places: np.ndarray, strides: np.ndarray, scenes: int
    ) -> None:
        """Fill the outputs. The `arrays` are C-contiguous, and include all of `arguments`.

        `places` holds their positions among the inputs and then the outputs. If it raises, as on
        Ctrl-C, they are unfinished, and no thread touches them any more.
        """
        pointers, next_scene = np.zeros(len(strides), np.uintp), np.zeros(1, np.int64)
        pointers[places] = [*map(_address, arrays)]
        stop, busy = np.zeros(1, np.uint8), set[_Scratch]()

        def work(scratch: _Scratch) -> None:
            memory = scratch.at_least(self._scratch_bytes + ALIGNMENT)
            aligned = _address(memory) + -_address(memory) % ALIGNMENT
            tables = _address(pointers), _address(strides)
            busy.add(scratch)  # If that comes too late, the kernel finds `stop` set at once.
            self._entry(*tables, aligned, _address(next_scene), _address(stop), scenes)
            busy.remove(scratch)

        # The caller only waits, so that Ctrl-C reaches it, and so that a scene's result does not
        # depend on whether the thread that took it flushes denormals.
        threads = min(core_count(), -(-scenes // self._lanes))
        try:
            _on_workers(work, threads)
        except BaseException:
            stop[0] = 1
            while busy:  # XLA is about to free the arrays, so not even a second Ctrl-C ends this.
                with contextlib.suppress(BaseException):
                    time.sleep(0.001)
            raise
        if stop[0] and self.alone:
            self.alone(arrays, places, strides, scenes)
