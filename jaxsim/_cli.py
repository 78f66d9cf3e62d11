"""The `jaxsim` command."""

from __future__ import annotations

import collections
import math
import sys
import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

import jaxsim
from jaxsim._errors import SceneError, SceneWarning
from jaxsim._tables import to_table, write_csv

if TYPE_CHECKING:
    import xarray

_MOST_VALUES = 10_000_000  # In one range.
_PICTURES = (".png", ".svg", ".pdf")

app = typer.Typer(
    help="Simulate rigid-body scenes, one at a time or by the thousand.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, **settings)


File = Annotated[Path, typer.Argument(help="A planar, World, Rig or URDF file.", metavar="FILE")]
Rigid = Annotated[bool, _option("World: simulate the true solids, which spin and rub.", "--rigid")]
Floating = Annotated[bool, _option("URDF: free the base, and add a floor.", "--floating")]
Clip = Annotated[str | None, _option("Rig: the id of a clip to play.", metavar="ID")]
Until = Annotated[float, _option("Seconds to simulate.")]
Out = Annotated[Path | None, _option("The CSV file to write. Without it, the table is printed.")]
Plot = Annotated[Path | None, _option("A picture to write: .png, .svg or .pdf.")]
Outputs = Annotated[
    list[str] | None,
    _option(
        "An output to keep, such as cube.position. Repeatable. Default: all motion.", "--output"
    ),
]
Settings = Annotated[
    list[str] | None, _option("Change a parameter. Repeatable.", "--set", metavar="NAME=VALUE")
]
Step = Annotated[float | None, _option("The step in seconds, instead of the file's.")]
Precision = Annotated[str, _option("float64 or float32.")]
Backend = Annotated[str, _option("auto, fused or xla.")]
Integrator = Annotated[
    str | None, _option("leapfrog, or semi_implicit_euler, which is a World scene's default.")
]
Iterations = Annotated[int, _option("Solver sweeps in a round.")]


def _say(message: str) -> None:
    """One line on standard error. A file's text cannot send the terminal control codes."""
    typer.echo(_printable(message), err=True)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _assignments(flag: str, texts: list[str]) -> dict[str, np.ndarray]:
    found = {}
    for text in texts:
        name, _, values = (part.strip() for part in text.rpartition("="))
        if name in found:
            raise SceneError(f"{flag} names {name!r} twice. Keep one.")
        try:
            found[name] = _numbers(values)
        except ValueError:
            name = ""
        if not name:
            forms = "NAME=0.5" if flag == "--set" else "NAME=1,2,5 or NAME=START:STOP:COUNT"
            limit = "" if flag == "--set" else f" and a count from 1 to {_MOST_VALUES:,}"
            raise SceneError(f"{flag} {text}: write {forms}, with decimal points{limit}.")
    return found


def _numbers(text: str) -> np.ndarray:
    if ":" not in text:
        return np.array([float(value) for value in text.split(",")])
    start, stop, count = text.split(":")
    if not 1 <= int(count) <= _MOST_VALUES:
        raise ValueError(count)
    return np.linspace(float(start), float(stop), int(count))


def _load(file: Path, settings: list[str] | None, rigid: bool, floating: bool) -> jaxsim.Scene:
    changes = _assignments("--set", settings or [])
    scene = jaxsim.load(file, rigid=rigid, floating=floating)
    return scene.replace({name: values.squeeze() for name, values in changes.items()})


def _check_destinations(file: Path, out: Path | None, plot: Path | None) -> None:
    """Before the work is done, rather than after."""
    for flag, path, endings in (("--out", out, (".csv",)), ("--plot", plot, _PICTURES)):
        if path is None:
            continue
        if path.suffix.lower() not in endings:
            raise SceneError(f"{flag} {path}: give a name that ends in {' or '.join(endings)}.")
        if path.is_dir() or path.resolve() == file.resolve():
            raise SceneError(
                f"{flag} {path}: that is a folder or the scene itself. Give another name."
            )
        if blocking := next((parent for parent in path.parents if parent.is_file()), None):
            raise SceneError(
                f"{flag} {path}: {blocking} is a file, not a folder. Give another name."
            )


def _simulate(
    file: Path,
    settings: list[str] | None,
    rigid: bool,
    floating: bool,
    out: Path | None,
    plot: Path | None,
    **request: Any,
) -> None:
    _check_destinations(file, out, plot)
    scene, started = _load(file, settings, rigid, floating), time.perf_counter()
    is_sweep = bool(request["parameters"]) or request.get("samples") is not None
    if not is_sweep:
        request["record_every"] = scene._sampling(request["record_every"])
    dataset: xarray.Dataset = jaxsim.sweep(scene, progress=is_sweep, **request)
    for warning in scene.warnings:
        _say(f"warning: {warning}")
    tally = collections.Counter(dataset["status"].values.flat)
    outcome = ", ".join(f"{count} {status}" for status, count in tally.most_common())
    runs = math.prod(dataset["status"].shape)
    _say(f"{runs} run{'s' * (runs > 1)} in {time.perf_counter() - started:.1f} s: {outcome}")

    table = to_table(dataset)
    if out is None:
        typer.echo(table.rename(columns=_printable).to_string(index=False, max_rows=40))
    else:
        write_csv(table, out)
        _say(f"wrote {out}: {len(table)} rows")
    if plot is not None:
        from jaxsim._plot import plot_sweep  # Matplotlib is slow to import.

        plot_sweep(dataset, plot)
        _say(f"wrote {plot}")


@app.command()
def run(
    file: File,
    until: Until,
    out: Out = None,
    plot: Plot = None,
    outputs: Outputs = None,
    record_every: Annotated[
        int | None, _option("Steps between samples. Default: 10 for a planar scene, else 1.")
    ] = None,
    settings: Settings = None,
    rigid: Rigid = False,
    floating: Floating = False,
    clip: Clip = None,
    dt: Step = None,
    dtype: Precision = "float64",
    backend: Backend = "auto",
    integrator: Integrator = None,
    iterations: Iterations = 8,
) -> None:
    """Run a scene once, and tabulate its motion against time."""
    _simulate(**locals(), parameters={})


@app.command()
def sweep(
    file: File,
    until: Until,
    vary: Annotated[
        list[str] | None,
        _option("NAME=START:STOP:COUNT or NAME=1,2,5. Repeatable.", metavar="NAME=VALUES"),
    ] = None,
    samples: Annotated[int | None, _option("Rig: draw the file's domains this often.")] = None,
    seed: Annotated[int | None, _option("Of those draws. Default: 0.")] = None,
    out: Out = None,
    plot: Plot = None,
    outputs: Outputs = None,
    record_every: Annotated[
        int | None, _option("Steps between samples. Default: the end only.")
    ] = None,
    paired: Annotated[
        bool, _option("Take the lists row by row, not as a grid.", "--paired")
    ] = False,
    settings: Settings = None,
    rigid: Rigid = False,
    floating: Floating = False,
    clip: Clip = None,
    dt: Step = None,
    dtype: Precision = "float64",
    backend: Backend = "auto",
    integrator: Integrator = None,
    iterations: Iterations = 8,
) -> None:
    """Run a scene at every combination of some parameters' values, or at random ones."""
    if not vary and samples is None:
        raise SceneError("there is nothing to sweep. Give --vary NAME=VALUES, or --samples.")
    options = dict(locals())
    _simulate(parameters=_assignments("--vary", options.pop("vary") or []), **options)


@app.command()
def check(
    file: File,
    parameters: Annotated[bool, _option("List the parameters too.", "--parameters")] = False,
    rigid: Rigid = False,
    floating: Floating = False,
) -> None:
    """Validate a scene, and list whatever in it is not simulated."""
    scene = _load(file, None, rigid, floating)
    lines = [f"{file}: valid, with a step of {scene.dt:g} s"]
    for kind in ("bodies", "joints", "actuators"):
        lines.append(f"{kind}: {', '.join(getattr(scene, kind)) or 'none'}")
    for kind in ("sensors", "clips"):
        lines += [f"{kind}: {', '.join(ids)}"] if (ids := getattr(scene, kind)) else []
    lines += [f"answer: {name} = {value:g}" for name, value in scene.answers().items()]
    lines += [f"warning: {warning}" for warning in scene.warnings]
    if parameters:
        lines += [f"{name} = {value:g}" for name, value in scene.parameters().items()]
    typer.echo("\n".join(map(_printable, lines)))


def main() -> None:
    try:
        # The commands print a scene's warnings themselves.
        with warnings.catch_warnings(action="ignore", category=SceneWarning):
            app(prog_name="jaxsim")
    except SceneError as error:
        _say(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        _say(f"error: {error.filename}: {error.strerror}. Check the path and its permissions.")
        sys.exit(2)
