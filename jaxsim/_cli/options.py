"""What the commands share: their options, and how they speak."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import typer

import jaxsim
from jaxsim._errors import SceneError, SceneWarning
from jaxsim._files import destination_fault

_MOST_VALUES = 10_000_000  # In one range.
T = TypeVar("T")


def option(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, **settings)


File = Annotated[Path, typer.Argument(help="A planar, World, Rig or URDF file.", metavar="FILE")]
Rigid = Annotated[bool, option("World: simulate the true solids, which spin and rub.", "--rigid")]
Floating = Annotated[bool, option("URDF: free the base, and add a floor.", "--floating")]
Clip = Annotated[str | None, option("Rig: the id of a clip to play.", metavar="ID")]
Until = Annotated[float, option("Seconds to simulate.")]
Out = Annotated[Path | None, option("The CSV file to write. Without it, the table is printed.")]
Plot = Annotated[Path | None, option("A picture to write: .png, .svg or .pdf.")]
Outputs = Annotated[
    list[str] | None,
    option(
        "An output to keep, such as cube.position. Repeatable. Default: all motion.", "--output"
    ),
]
Settings = Annotated[
    list[str] | None, option("Change a parameter. Repeatable.", "--set", metavar="NAME=VALUE")
]
Step = Annotated[float | None, option("The step in seconds, instead of the file's.")]
Precision = Annotated[str, option("float64 or float32.")]
Backend = Annotated[str, option("auto, fused or xla.")]
Integrator = Annotated[
    str | None, option("leapfrog, or semi_implicit_euler, which is a World scene's default.")
]
Iterations = Annotated[int, option("Solver sweeps in a round.")]


def say(message: str) -> None:
    """One line on standard error. A file's text cannot send the terminal control codes."""
    typer.echo(printable(message), err=True)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


@contextlib.contextmanager
def saying_warnings() -> Iterator[None]:
    """As they come, such as that of a bad file or of a damaged checkpoint."""
    with warnings.catch_warnings(action="always", category=SceneWarning):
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


def by_name(flag: str, texts: list[str], read: Callable[[str], T], form: str) -> dict[str, T]:
    """From texts such as NAME=0.5. `read` raises ValueError for what is not of the `form`."""
    found = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.rpartition("="))
        if name in found:
            raise SceneError(f"{flag} names {name!r} twice. Keep one.")
        try:
            found[name] = read(value)
        except ValueError:
            name = ""
        if not name:
            raise SceneError(f"{flag} {text}: write {form}.")
    return found


def assignments(flag: str, texts: list[str]) -> dict[str, np.ndarray]:
    forms = "NAME=0.5" if flag == "--set" else "NAME=1,2,5 or NAME=START:STOP:COUNT"
    limit = "" if flag == "--set" else f" and a count from 1 to {_MOST_VALUES:,}"
    return by_name(flag, texts, _numbers, f"{forms}, with decimal points{limit}")


def ranges(flag: str, texts: list[str]) -> dict[str, tuple[float, float]]:
    def ends(text: str) -> tuple[float, float]:
        low, high = map(float, text.split(":"))
        return low, high

    return by_name(flag, texts, ends, "NAME=LOW:HIGH, with decimal points")


def _numbers(text: str) -> np.ndarray:
    if ":" not in text:
        return np.array([float(value) for value in text.split(",")])
    start, stop, count = text.split(":")
    if not (1 <= int(count) <= _MOST_VALUES and np.isfinite(float(stop) - float(start))):
        raise ValueError(text)
    return np.linspace(float(start), float(stop), int(count))


def load_scene(file: Path, settings: list[str] | None, rigid: bool, floating: bool) -> jaxsim.Scene:
    changes = assignments("--set", settings or [])
    scene = jaxsim.load(file, rigid=rigid, floating=floating)
    return scene.replace({name: values.squeeze() for name, values in changes.items()})


def check_destination(flag: str, path: Path | None, endings: tuple[str, ...], *read: Path) -> None:
    """Before the work is done, rather than after. `read` are the command's input files."""
    if path is None:
        return
    if fault := destination_fault(path, endings):
        raise SceneError(f"{flag} {path}: {fault}")
    if any(path.resolve() == file.resolve() for file in read):
        raise SceneError(f"{flag} {path}: the command reads that file. Give another name.")
