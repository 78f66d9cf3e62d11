"""Runs machine code over a batch, on all cores."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import os
import queue
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxsim._compiler import interrupts
from jaxsim._compiler.cores import core_count
from jaxsim._compiler.llvm import ALIGNMENT
from jaxsim._compiler.machine import MachineCode, loaded

_ENTRY = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5, ctypes.c_int64)
_MOST_KEPT = 2**24  # Bytes of scratch memory that a thread keeps while it is idle,
_IDLE = 1.0  # which it is after so many seconds without a call.
_GLANCE = 0.05  # s between looks for an interrupt, which need not wake the thread that waits.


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
def _workers(process_id: int, flushes_denormals: bool) -> queue.SimpleQueue[Any]:
    """Takes a function, and a queue for its error or None.

    Threads do not survive a fork, and they treat denormals as the one that started them does.
    """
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
        _workers(os.getpid(), math.ulp(0.0) == 0).put((work, ends))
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
        self._lanes, self.scratch_bytes = code.lanes, code.scratch_bytes
        self.arguments, self.optional = code.arguments, code.optional
        self.address, self._engine = loaded("kernel", object_files=code.object_files)
        self._entry = _ENTRY(self.address)

    @property
    def is_light(self) -> bool:
        """Any thread can run it to its end, in memory taken for the one call."""
        return self.alone is None and self.scratch_bytes <= _MOST_KEPT

    def shares(self, scenes: int) -> np.ndarray:
        """For each thread, a cache line that holds its next scene and the one after its last.

        A thread helps with the others' only once its own is done, so that they seldom write to one
        line or page, and each finds in its cache what its last call left there.
        """
        tiles = -(-scenes // self._lanes)
        threads = max(1, min(core_count(), tiles))
        shares = np.zeros((threads, 8), np.int64)
        edges = [min(own * tiles // threads * self._lanes, scenes) for own in range(threads + 1)]
        shares[:, 0], shares[:, 1] = edges[:-1], edges[1:]
        return shares

    def __call__(self, pointers: int, strides: int, scenes: int) -> None:
        """Fill the outputs. The two tables are given by address, and are as `llvm` describes them.

        If it raises, as on Ctrl-C, the outputs are unfinished, and no thread touches them any more.
        """
        shares, stop, busy = self.shares(scenes), ctypes.c_uint8(), set[_Scratch]()
        rows, tickets = [*shares], iter(range(len(shares)))

        def work(scratch: _Scratch) -> None:
            memory = scratch.at_least(self.scratch_bytes + ALIGNMENT).ctypes.data
            aligned, own = memory + -memory % ALIGNMENT, next(tickets)
            busy.add(scratch)  # If that comes too late, the kernel finds `stop` set at once.
            for share in rows[own:] + rows[:own]:
                if share[0] < (end := share[1]):
                    self._entry(pointers, strides, aligned, share.ctypes, ctypes.byref(stop), end)
            busy.remove(scratch)

        try:
            _on_workers(work, len(shares))  # The caller only waits, so Ctrl-C reaches it.
        except BaseException:
            stop.value = 1
            while busy:  # XLA is about to free the arrays, so not even a second Ctrl-C ends this.
                with contextlib.suppress(BaseException):
                    time.sleep(0.001)
            raise
        if stop.value and self.alone:
            self.alone(pointers, strides, scenes)
