"""Shows that a long compilation is under way, on standard error or in a notebook's cell.

A compilation has stages: tracing, the kernel, and XLA's own. Between them other code runs, which
may print or return, so each stage erases its notice and only the time carries over.
"""

from __future__ import annotations

import contextlib
import contextvars
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax.monitoring
from rich.console import Console

Show = Callable[[str | None], None]  # Replaces the text, or erases it.

PATIENCE = 2.0  # s
_TICK = 0.2  # s
_XLA_EVENT = "/jax/core/compile/backend_compile_duration"

_chosen: contextvars.ContextVar[Show | None] = contextvars.ContextVar("show", default=None)


@contextlib.contextmanager
def shown_by(show: Show) -> Iterator[None]:
    """For a caller that has a line of its own to show it on, or wants none."""
    token = _chosen.set(show)
    try:
        yield
    finally:
        _chosen.reset(token)


def hidden(is_hidden: bool = True) -> contextlib.AbstractContextManager[None]:
    return shown_by(lambda text: None) if is_hidden else contextlib.nullcontext()


def _in_cell() -> Show:
    """Rich would need ipywidgets for this, and leave a widget in the notebook."""
    from IPython.display import DisplayHandle

    handle: Any = DisplayHandle()
    publish = handle.display

    def show(text: str | None) -> None:
        nonlocal publish
        publish({"text/plain": text or ""}, raw=True)
        publish = handle.update

    return show


def _display() -> Show | None:
    if (chosen := _chosen.get()) is not None:
        return chosen
    console, stream = Console(stderr=True), sys.stderr
    if console.is_jupyter:
        return _in_cell()
    if not (console.is_interactive and stream and stream.isatty()):
        return None
    # The cursor stays at the start, so that anything else that is printed takes the line over.
    return lambda text: print(f"\x1b[K{text or ''}\r", end="", file=stream, flush=True)


class _Stage(threading.Thread):
    def __init__(self, spent: float) -> None:
        super().__init__(name="jaxsim-notice", daemon=True)
        self.began = time.monotonic() - spent
        self._show, self._ended = _display(), threading.Event()

    def begin(self) -> None:
        if self._show is not None:
            self.start()

    def run(self) -> None:
        assert self._show is not None
        shown = None
        while not self._ended.wait(_TICK):
            seconds = time.monotonic() - self.began
            if seconds >= PATIENCE and (text := f"jaxsim: compiling, {seconds:.0f} s") != shown:
                self._show(shown := text)
        if shown:
            self._show(None)

    def end(self) -> None:
        self._ended.set()
        if self.is_alive():
            self.join()


class _Compilation(threading.local):
    spent = 0.0  # s, in its earlier stages.
    awaits_xla = False
    in_xla: contextlib.ExitStack | None = None


_compilation = _Compilation()
_stages: dict[threading.Thread, _Stage] = {}


@contextlib.contextmanager
def compiling(then_xla: bool = False) -> Iterator[None]:
    """A stage. If `then_xla`, what XLA next compiles on this thread is the last."""
    _compilation.awaits_xla |= then_xla
    if (thread := threading.current_thread()) in _stages:
        yield
        return
    stage = _stages[thread] = _Stage(_compilation.spent)
    try:
        stage.begin()
        yield
    except BaseException:
        stage.began, _compilation.awaits_xla = time.monotonic(), False
        raise
    finally:
        del _stages[thread]
        _compilation.spent = time.monotonic() - stage.began
        stage.end()


def dismiss(thread: threading.Thread) -> None:
    """Erase the notice of a thread that nobody waits for any more."""
    if (stage := _stages.get(thread)) is not None:
        stage.end()


def _xla_begins(event: str, *_: Any, **__: Any) -> None:
    if (
        event == _XLA_EVENT
        and _compilation.awaits_xla
        and threading.current_thread() not in _stages
    ):
        _compilation.awaits_xla, _compilation.in_xla = False, contextlib.ExitStack()
        _compilation.in_xla.enter_context(compiling())


def _xla_ends(event: str, *_: Any, **__: Any) -> None:
    if event == _XLA_EVENT and (stage := _compilation.in_xla) is not None:
        stage.close()
        _compilation.spent, _compilation.in_xla = 0.0, None


jax.monitoring.register_scalar_listener(_xla_begins)
jax.monitoring.register_event_duration_secs_listener(_xla_ends)
