"""Tells a kernel's caller of Ctrl-C, and the program of what stopped the kernel.

On a thread of Python's, the wait for a kernel ends with an exception like any other wait. But XLA
may call from a thread of its own, while the main thread is stuck in native code or has gone on.
Python tells that thread nothing, so a native handler in front of Python's counts the signals.

What a user sees, apart from the usual `KeyboardInterrupt`:

- Reading an array of the interrupted call raises, so no unfinished result is returned.
- In a loop of brief calls, only some look for it, about fifty a second (see `handler`).
- A compilation is abandoned once the pass of LLVM or XLA that is under way has ended.
- Under the user's own `jit`, JAX may report a `ValueError` or a `JaxRuntimeError` whose text ends
  in `KeyboardInterrupt`.
- If the user's own handler of SIGINT returns, the call carries on. If it raises, the call stops,
  unless it is the user's own `jit` and XLA runs it on a thread of its own.
- A call from another of the user's threads carries on, unless XLA runs it on a thread of its own.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import inspect
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from jaxsim._compiler.machine import loaded

_PYTHON = ctypes.pythonapi
_GET_HANDLER = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", _PYTHON))
_CALL_ON_MAIN = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(
    ("Py_AddPendingCall", _PYTHON)
)

_CALLED_BY_XLA = ("jax._src.buffer_callback", "jaxsim._compiler.handler")
_JAX_GLANCE = 0.25  # s. `block_until_ready` looks for a signal five times a second.

_WATCHING = threading.Lock()  # Or `_native` might make two of a function, and free one in use.
_heard = ctypes.c_int64()  # Interrupts so far.
_is_main_stuck = ctypes.c_int64()  # It has run no Python since this was set,
_heard_before = 0  # when there had been so many.
_handlers: set[int] = set()  # The addresses of ours.


@functools.cache
def _native(body: str) -> tuple[int, Any]:
    """A function's address, and what keeps it there. Python cannot run where these do."""
    return loaded("f", body)


def _counting_before(handler: int) -> int:
    return _native(
        f"""define void @f(i32 %signal, ptr %facts, ptr %context) {{
        atomicrmw add ptr inttoptr (i64 {ctypes.addressof(_heard)} to ptr), i64 1 monotonic
        call void inttoptr (i64 {handler} to ptr)(i32 %signal, ptr %facts, ptr %context)
        ret void }}"""
    )[0]


def _listen() -> None:
    """Only while Ctrl-C means `KeyboardInterrupt`: a program's own handler may want to carry on.

    `signal.signal` removes ours, and Jupyter calls that for every cell.
    """
    if os.name != "posix" or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return
    present = _GET_HANDLER(signal.SIGINT) or signal.SIG_DFL
    if present in _handlers or present in (signal.SIG_DFL, signal.SIG_IGN):
        return
    _handlers.add(ours := _counting_before(present))
    # A `struct sigaction` begins with the handler. Its flags and its mask stay as they are.
    action, sigaction = (ctypes.c_size_t * 64)(), ctypes.PyDLL(None).sigaction
    if sigaction(signal.SIGINT, None, action) == 0 and action[0] == present:
        action[0] = ours
        sigaction(signal.SIGINT, action, None)


def watch() -> Callable[[], bool]:
    """For a call that begins on this thread: whether an interrupt has come that it cannot feel."""
    global _heard_before
    if not isinstance(threading.current_thread(), threading._DummyThread):
        return lambda: False
    with _WATCHING:
        _listen()
        # A loop of XLA's makes many short calls. A signal between two is for that loop too,
        # unless the main thread has since had the chance to take it, and to ask for more.
        if not _is_main_stuck.value:
            clear = _native("define i32 @f(ptr %flag) { store i64 0, ptr %flag\nret i32 0 }")[0]
            _heard_before, _is_main_stuck.value = _heard.value, 1
            if _CALL_ON_MAIN(clear, ctypes.addressof(_is_main_stuck)):
                _is_main_stuck.value = 0
        before = _heard_before
    return lambda: _heard.value != before


def abandon_calls() -> None:
    """Stop the kernels that XLA's own threads are waiting for."""
    _heard.value += 1


def interrupt(thread: threading.Thread) -> None:
    """End a thread at its next line of Python, and the kernels that XLA may be running for it."""
    abandon_calls()
    if thread.ident is not None and thread.is_alive():
        _PYTHON.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit)
        )


def raise_beyond_xla(error: BaseException) -> None:
    """XLA makes a `ValueError` of what its callback raises. Raise this in place of that.

    The caller may be the user's own `jit`, with no frame of ours to catch it. Only a trace function
    runs in time, and Python removes one that raises. A debugger's is left alone.
    """
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") not in _CALLED_BY_XLA:
        frame = frame.f_back
    if not (frame and frame.f_back):
        time.sleep(_JAX_GLANCE)  # Then the main thread's own interrupt comes before this error.
    elif sys.gettrace() is None:

        def raise_it(*_: Any) -> Any:
            raise error

        frame.f_back.f_trace = raise_it
        sys.settrace(lambda *_: None)


@contextlib.contextmanager
def as_interrupt() -> Iterator[None]:
    """Around a call of ours, for what `raise_beyond_xla` cannot reach."""
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if str(error).rstrip(": \n").endswith("\nKeyboardInterrupt"):
            raise KeyboardInterrupt from None
        raise
