"""XLA's way into a kernel on the CPU: a handler for its foreign function interface.

Python watches over a call so that Ctrl-C can stop it, which costs a sixth of a batch's step. So
where a loop of XLA's makes many brief calls, most run on XLA's threads without Python. The
first call of each execution, on each device, is always watched, as its arguments may make it
endless.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import itertools
import pathlib
import re
import threading
import time
import traceback
import weakref
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._compiler.interrupts import abandon_calls, raise_beyond_xla
from jaxsim._compiler.kernel import Kernel
from jaxsim._compiler.llvm import ALIGNMENT
from jaxsim._compiler.machine import loaded

_TARGET = "jaxsim_kernel"
_UNWATCHED = 0.02  # s from the start of a call that is watched to the next such.
_LONGEST_MESSAGE = 1024  # Bytes that `handler.ll` has room for.
_REGISTERING = threading.Lock()
# Whether Python is about to end, and how many of XLA's own threads are in it or on their way there.
_door = (ctypes.c_int64 * 2)()


class _Site(ctypes.Structure):
    """What the handler knows of one place in a program that calls a kernel."""

    _fields_ = (
        ("entry", ctypes.c_void_p),
        ("watched", ctypes.py_object),
        ("failed", ctypes.py_object),
        ("places", ctypes.c_void_p),  # Of XLA's arguments and then its results, among the pointers.
        ("strides", ctypes.c_void_p),
        ("blank_job", ctypes.c_void_p),
        ("job_bytes", ctypes.c_int64),
        ("shares_at", ctypes.c_int64),  # Bytes into the job.
        ("threads", ctypes.c_int64),
        ("scratch_bytes", ctypes.c_int64),
        ("execution", ctypes.c_int64),  # XLA's numbers for the run and the device that last called,
        ("brief_at", ctypes.c_int64),  # and the ns of the epoch when a watched call last was brief.
        ("patience", ctypes.c_int64),  # ns from then within which calls are not watched.
        ("door", ctypes.c_void_p),
    )


# The words of what one call's threads share. After its pointers come `Kernel.shares`.
_JOB = (
    "site",
    "finished",  # A lock, which the last helper that is awaited releases.
    "holders",  # The threads that may yet touch the job.
    "joined",  # The helpers that have begun.
    "awaited",  # Those, once the caller has counted them, less those that have ended.
    "stop",
    "pointers",
)


def _words(*fields: str) -> dict[str, int]:
    return {field: 8 * index for index, field in enumerate(fields)}


# Bytes into each structure. From `frame` on they are XLA's, as in `xla/ffi/api/c_api.h`.
_OFFSETS = {
    "site": _words(*(field[0] for field in _Site._fields_)),
    "job": _words(*_JOB),
    "share": _words("next_scene", "end"),
    "door": _words("is_shut", "visitors"),
    "now": _words("seconds", "nanoseconds"),
    "exception": _words("type", "value", "trace"),
    "frame": {"extension": 8, "api": 16, "context": 24, "arguments": 40, "results": 80}
    | {"attributes": 160},
    "list": {"count": 16, "items": 32},
    "buffer": {"data": 24},
    "attribute": {"value": 8},
    "extension": {"metadata": 24},
    "metadata": {"version": 8},
    "api": {"new_error": 48, "drop_error": 64, "schedule": 136, "run": 176, "device": 184},
    "request": _words("size", "extension", "first", "second", "third"),
}


def _assembly() -> str:
    lines, numbers = list[str](), itertools.count()

    def address(field: re.Match[str]) -> str:
        name, offset = f"%field.{next(numbers)}", _OFFSETS[field[1]][field[2]]
        lines.append(f"{name} = getelementptr i8, ptr %{field[1]}, i64 {offset}")
        return name

    for line in pathlib.Path(__file__).with_suffix(".ll").read_text("ascii").splitlines():
        lines.append(re.sub(r"%(\w+)->(\w+)", address, line.partition(";")[0]))
    return "\n".join(lines)


@functools.cache
def _register() -> object:
    """Gives what keeps the handler in memory."""
    address, engine = loaded("handle", _assembly())
    jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(ctypes.c_void_p(address)), "cpu")
    return engine


@atexit.register
def _shut_the_door() -> None:
    """XLA waits for its threads at exit, and one that asks a Python that has ended for the GIL
    never returns. So what is queued and has no effect to show is given up."""
    with contextlib.suppress(Exception):  # JAX reports it at its own barrier.
        jax.effects_barrier()
    _door[0] = 1
    for _ in range(5000):  # The child of a fork may count threads that it does not have.
        abandon_calls()
        time.sleep(0.001)  # Only then is a thread that found the door open sure to be counted.
        if not _door[1]:
            return


def _failed(error: BaseException, message: int) -> None:
    text = f"in a kernel:\n{''.join(traceback.format_exception_only(error))}"
    ctypes.memmove(message, ended := text.encode()[: _LONGEST_MESSAGE - 1] + b"\0", len(ended))
    raise_beyond_xla(error)


class _Call:
    """A kernel, as one place in a program calls it."""

    def __init__(
        self, kernel: Kernel, places: Sequence[int], strides: Sequence[int], scenes: int
    ) -> None:
        self._kernel, self._scenes, shares = kernel, scenes, kernel.shares(scenes)
        self._places, self._strides = np.array(places, np.int64), np.array(strides, np.int64)
        head = np.zeros(_JOB.index("pointers") + len(strides), np.int64)
        self._job = np.append(head, shares)
        self.site = _Site(
            entry=kernel.address,
            watched=weakref.proxy(self),
            failed=_failed,
            places=self._places.ctypes.data,
            strides=self._strides.ctypes.data,
            blank_job=self._job.ctypes.data,
            job_bytes=self._job.nbytes,
            shares_at=head.nbytes,
            threads=len(shares),
            scratch_bytes=kernel.scratch_bytes + ALIGNMENT,
            patience=int(1e9 * _UNWATCHED),
            door=ctypes.addressof(_door),
        )
        self._job[_JOB.index("site")] = ctypes.addressof(self.site)
        self._job[_JOB.index("holders")] = len(shares)

    def __call__(self, pointers: int) -> None:
        kernel, site, start = self._kernel, self.site, time.time_ns()
        kernel(pointers, site.strides, self._scenes)
        if kernel.is_light:  # After a long call, that is already too long ago.
            site.brief_at = start


def call_kernel(
    context: Any,
    kernel: Kernel,
    arguments: Sequence[Any],
    results: Sequence[Any],
    strides: Sequence[int],
    scenes: int,
    reused: Mapping[int, int],
    unused: Collection[int],
) -> Any:
    """Within a lowering that has this `context`. `reused` gives the result that may take the memory
    of each of some arguments. The `unused` results may come back as zeros."""
    with _REGISTERING:
        _register()
    # XLA need neither work out what is not read, nor find fresh pages for what is not used.
    first = len(arguments)
    read = [position for position in range(first) if position in kernel.arguments]
    made = [i for i in range(len(results)) if not (i in unused and first + i in kernel.optional)]
    call = _Call(kernel, [*read, *(first + i for i in made)], strides, scenes)
    # So it lives as long as the program, which JAX then neither stores nor sends elsewhere.
    context.module_context.add_host_callback(call)
    aliases = {i: made.index(reused[own]) for i, own in enumerate(read) if reused.get(own) in made}
    found = jax.ffi.ffi_call(_TARGET, [results[i] for i in made], input_output_aliases=aliases)(
        *(arguments[position] for position in read), site=np.uint64(ctypes.addressof(call.site))
    )
    given = dict(zip(made, found, strict=True))
    return [given[i] if i in given else jnp.zeros(x.shape, x.dtype) for i, x in enumerate(results)]
