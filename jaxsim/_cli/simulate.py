"""`jaxsim run` and `jaxsim sweep`."""

from __future__ import annotations

import collections
import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import jaxsim
from jaxsim._cli.options import (
    PICTURES,
    Backend,
    Clip,
    File,
    Floating,
    Integrator,
    Iterations,
    Out,
    Outputs,
    Plot,
    Precision,
    Rigid,
    Settings,
    Step,
    Until,
    assignments,
    check_destination,
    load_scene,
    option,
    printable,
    say,
)
from jaxsim._errors import SceneError
from jaxsim._tables import to_table, write_csv

if TYPE_CHECKING:
    import xarray


def _simulate(
    file: Path,
    settings: list[str] | None,
    rigid: bool,
    floating: bool,
    out: Path | None,
    plot: Path | None,
    **request: Any,
) -> None:
    check_destination("--out", out, (".csv",), file)
    check_destination("--plot", plot, PICTURES, file)
    scene, started = load_scene(file, settings, rigid, floating), time.perf_counter()
    is_sweep = bool(request["parameters"]) or request.get("samples") is not None
    if not is_sweep:
        request["record_every"] = scene._sampling(request["record_every"])
    dataset: xarray.Dataset = jaxsim.sweep(scene, progress=is_sweep, **request)
    for warning in scene.warnings:
        say(f"warning: {warning}")
    tally = collections.Counter(dataset["status"].values.flat)
    outcome = ", ".join(f"{count} {status}" for status, count in tally.most_common())
    runs = math.prod(dataset["status"].shape)
    say(f"{runs} run{'s' * (runs > 1)} in {time.perf_counter() - started:.1f} s: {outcome}")

    table = to_table(dataset)
    if out is None:
        typer.echo(table.rename(columns=printable).to_string(index=False, max_rows=40))
    else:
        write_csv(table, out)
        say(f"wrote {out}: {len(table)} rows")
    if plot is not None:
        from jaxsim._plot import plot_sweep  # Matplotlib is slow to import.

        plot_sweep(dataset, plot)
        say(f"wrote {plot}")


def run(
    file: File,
    until: Until,
    out: Out = None,
    plot: Plot = None,
    outputs: Outputs = None,
    record_every: Annotated[
        int | None, option("Steps between samples. Default: 10 for a planar scene, else 1.")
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


def sweep(
    file: File,
    until: Until,
    vary: Annotated[
        list[str] | None,
        option("NAME=START:STOP:COUNT or NAME=1,2,5. Repeatable.", metavar="NAME=VALUES"),
    ] = None,
    samples: Annotated[int | None, option("Rig: draw the file's domains this often.")] = None,
    seed: Annotated[int | None, option("Of those draws. Default: 0.")] = None,
    out: Out = None,
    plot: Plot = None,
    outputs: Outputs = None,
    record_every: Annotated[
        int | None, option("Steps between samples. Default: the end only.")
    ] = None,
    paired: Annotated[
        bool, option("Take the lists row by row, not as a grid.", "--paired")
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
    _simulate(parameters=assignments("--vary", options.pop("vary") or []), **options)
