"""`jaxsim run` and `jaxsim sweep`."""

from __future__ import annotations

import functools
import runpy
import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import jaxsim
from jaxsim import _tables
from jaxsim._cli.options import (
    Backend,
    Clip,
    File,
    Floating,
    Integrator,
    Iterations,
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
    ranges,
    say,
    saying_warnings,
    stopping_on_interrupt,
)
from jaxsim._data import read_table
from jaxsim._errors import SceneError, SceneWarning, suggest
from jaxsim._files import PICTURES
from jaxsim._jobs.checkpoints import how_to_resume
from jaxsim._jobs.clients import connected
from jaxsim._sweep.destination import ENDINGS
from jaxsim._sweep.scenes import read_scenes

if TYPE_CHECKING:
    import xarray

_PRINTED_ROWS = 40
Out = Annotated[
    Path | None, option("A .csv, .parquet or .nc file to write. Without it, the table is printed.")
]


def _print(dataset: xarray.Dataset) -> None:
    import pandas

    ends = [slice(None)]
    if dataset["status"].size > 2 * _PRINTED_ROWS:  # The runs between these would not be shown.
        ends = [slice(_PRINTED_ROWS), slice(-_PRINTED_ROWS, None)]
    table = pandas.concat(piece for runs in ends for piece in _tables.tables(dataset, runs))
    if "scene" in table:  # The errors have been said, and are too long for a column.
        table = table.drop(columns="error").assign(scene=table["scene"].map(printable))
    typer.echo(table.rename(columns=printable).to_string(index=False, max_rows=_PRINTED_ROWS))


def _check_destinations(out: Path | None, plot: Path | None, *read: Path) -> None:
    check_destination("--out", out, ENDINGS, *read)
    check_destination("--plot", plot, PICTURES, *read)


def _simulate(scenes: Any, out: Path | None, plot: Path | None, **request: Any) -> None:
    """Exits with status 1 if any of many scenes could not run."""
    started = time.perf_counter()
    dataset = jaxsim.sweep(scenes, out=out, **request)
    for label, scene in scenes.items() if isinstance(scenes, dict) else [("", scenes)]:
        for warning in scene.warnings if isinstance(scene, jaxsim.Scene) else ():
            say(f"warning: {label and f'{label}: '}{warning}")
    runs, seconds = dataset["status"].size, time.perf_counter() - started
    say(f"{runs} run{'s' * (runs > 1)} in {seconds:.1f} s: {dataset.attrs['outcome']}")

    if out is None:
        _print(dataset)
    else:
        say(f"wrote {out}: {_tables.row_count(dataset)} rows")
    if plot is not None:
        from jaxsim._sweep.plot import plot_sweep  # Matplotlib is slow to import.

        plot_sweep(dataset, plot)
        say(f"wrote {plot}")
    if "error" in dataset.coords and any(dataset["error"].values):
        raise typer.Exit(1)


def _measures(texts: list[str]) -> dict[str, Any]:
    found, names_in = {}, functools.cache(runpy.run_path)
    for text in texts:
        file, _, name = text.rpartition(":")
        if not file.endswith(".py"):
            raise SceneError(f"--measure {text}: write FILE.py:FUNCTION.")
        functions = {key: own for key, own in names_in(file).items() if callable(own)}
        if name not in functions:
            raise SceneError(f"{file}: no function named {name!r}. {suggest(name, functions)}")
        if name in found:
            raise SceneError(f"--measure names {name!r} twice. Keep one.")
        found[name] = functions[name]
    return found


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
    _check_destinations(out, plot, file)
    scene = load_scene(file, settings, rigid, floating)
    with stopping_on_interrupt():
        _simulate(
            scene,
            out,
            plot,
            until=until,
            outputs=outputs,
            record_every=scene._sampling(record_every),
            progress=False,
            clip=clip,
            dt=dt,
            dtype=dtype,
            backend=backend,
            integrator=integrator,
            iterations=iterations,
        )


def sweep(
    files: Annotated[
        list[Path],
        typer.Argument(help="Scene files, or folders of them.", metavar="FILE..."),
    ],
    until: Until,
    vary: Annotated[
        list[str] | None,
        option("NAME=START:STOP:COUNT or NAME=1,2,5. Repeatable.", metavar="NAME=VALUES"),
    ] = None,
    params: Annotated[
        Path | None, option("A table with a column for each parameter and a row for each run.")
    ] = None,
    samples: Annotated[
        int | None, option("Draw each --range, and a Rig file's domains, this often.")
    ] = None,
    drawn: Annotated[
        list[str] | None,
        option("A parameter to draw. Repeatable.", "--range", metavar="NAME=LOW:HIGH"),
    ] = None,
    sampler: Annotated[str, option("random, latin (hypercube) or sobol.")] = "random",
    seed: Annotated[int | None, option("Of those draws. Default: 0.")] = None,
    out: Out = None,
    plot: Plot = None,
    outputs: Outputs = None,
    record_every: Annotated[
        int | None, option("Steps between samples. Default: the end only.")
    ] = None,
    at: Annotated[
        str | None,
        option("Take the outputs at an event, such as ball.first_contact.", metavar="EVENT"),
    ] = None,
    measure: Annotated[
        list[str] | None,
        option(
            "Run this file, and keep its JAX function of each run's path. Repeatable.",
            metavar="FILE.py:FUNCTION",
        ),
    ] = None,
    gradient: Annotated[
        bool, option("Add derivatives by the swept parameters.", "--gradient")
    ] = False,
    gradient_by: Annotated[
        list[str] | None, option("Add derivatives by this parameter. Repeatable.", metavar="NAME")
    ] = None,
    checkpoint: Annotated[
        Path | None, option("A folder that keeps finished runs. The same command resumes.")
    ] = None,
    scheduler: Annotated[
        str | None, option("Run on the Dask cluster at this address.", metavar="ADDRESS")
    ] = None,
    workers: Annotated[
        int | None, option("Run on this many new Dask workers, on this machine.")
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
    separator: Annotated[
        str | None, option("Of the --params table: one sign, tab or space.")
    ] = None,
    decimal: Annotated[str | None, option("Its decimal mark.")] = None,
    header: Annotated[int | None, option("The line of its column names.")] = None,
    encoding: Annotated[str | None, option("Its encoding. Default: UTF-8.")] = None,
) -> None:
    """Run scenes at every combination of some parameters' values, or at listed or random ones."""
    is_single = len(files) == 1 and not files[0].is_dir()
    is_varied = vary or params or drawn or gradient_by or samples is not None
    if is_single and files[0].exists() and not is_varied:
        raise SceneError(
            "there is nothing to sweep. Give --vary NAME=VALUES, --params, --samples or a folder."
        )
    _check_destinations(out, plot, *files, *filter(None, [params]))
    layout: dict[str, Any] = {"separator": separator}
    layout |= {"decimal": decimal, "header": header, "encoding": encoding}
    if params is None and (idle := [name for name, own in layout.items() if own is not None]):
        raise SceneError(f"--{idle[0]} is for the table of --params. Give both, or neither.")
    if gradient and gradient_by:
        raise SceneError("--gradient and --gradient-by both choose parameters. Keep one of them.")
    request = {
        "parameters": assignments("--vary", vary or []),
        "rows": params and read_table(params, **layout),
        "ranges": ranges("--range", drawn or []) or None,
        "measure": _measures(measure or []) or None,
        "gradient": gradient_by or gradient,
        "paired": paired,
        "samples": samples,
        "sampler": sampler,
        "seed": seed,
        "until": until,
        "outputs": outputs,
        "record_every": record_every,
        "at": at,
        "checkpoint": checkpoint,
        "clip": clip,
        "dt": dt,
        "dtype": dtype,
        "backend": backend,
        "integrator": integrator,
        "iterations": iterations,
    }

    def load(file: Path) -> jaxsim.Scene:
        with warnings.catch_warnings(action="ignore", category=SceneWarning):  # Said at the end.
            return load_scene(file, settings, rigid, floating)

    advice = "With --checkpoint FOLDER, a sweep can be resumed."
    advice = advice if checkpoint is None else how_to_resume(checkpoint)
    with stopping_on_interrupt(advice), saying_warnings():
        given = files if files[1:] else files[0]
        scenes = load(files[0]) if is_single else read_scenes(given, load)
        with connected(scheduler, workers) as client:
            if client is not None and not client.nthreads():
                say(f"{scheduler} has no workers yet. The sweep waits for them.")
            _simulate(scenes, out, plot, client=client, progress=True, **request)
