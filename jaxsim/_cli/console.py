"""How the commands speak, and how they stop."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator

import typer

from jaxsim._base.errors import FitWarning, SceneWarning


def printable(text: str) -> str:
    """A file's text must not send the terminal control codes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def show(lines: Iterable[str]) -> None:
    """A command's result, on standard output."""
    typer.echo("\n".join(map(printable, lines)))


def say(message: str) -> None:
    """One line on standard error."""
    typer.echo(printable(message), err=True)


@contextlib.contextmanager
def saying_warnings() -> Iterator[None]:
    """As they come, such as that of a bad file or of a damaged checkpoint."""
    with warnings.catch_warnings(action="always", category=SceneWarning):
        warnings.simplefilter("ignore", FitWarning)  # The fit's summary has them.
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        yield


@contextlib.contextmanager
def stopping_on_interrupt(advice: str = "") -> Iterator[None]:
    """Ends the process on Ctrl-C, with the message that says how to resume."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        say(str(interrupt) or f"interrupted. {advice}".strip())
        sys.stdout.flush()
        os._exit(130)  # Native code may still be running in a thread, which Python would outlive.
