"""`jaxsim sweep`."""

from __future__ import annotations

import functools
import runpy
from pathlib import Path
from typing import Annotated, Any

import jax
import typer

from jaxsim._base.errors import SceneError, suggest
from jaxsim._cli import options
from jaxsim._cli.console import say, stopping_on_interrupt
from jaxsim._cli.files import load_scene
from jaxsim._cli.options import option, repeated
from jaxsim._cli.tabulate import check_destinations, tabulate
from jaxsim._cli.values import Texts, commands, lists, ranges
from jaxsim._data import read_table
from jaxsim._jobs.checkpoints import how_to_resume
from jaxsim._jobs.clients import connected
from jaxsim._scene.scene import Scene
from jaxsim._sweep.scenes import read_scenes


def _measures(texts: Texts) -> dict[str, Any]:
    found, names_in = {}, functools.cache(runpy.run_path)
    for text in texts or []:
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


def sweep(
    files: Annotated[
        list[Path],
        typer.Argument(help="Scene files, or folders of them.", metavar="FILE..."),
    ],
    until: options.Until,
    vary: Annotated[Texts, repeated("START:STOP:COUNT, or 1,2,5.", "--vary", "NAME=VALUES")] = None,
    params: Annotated[
        Path | None, option("A table with a column for each parameter and a row for each run.")
    ] = None,
    samples: Annotated[
        int | None, option("Draw each --range, and a Rig file's domains, this often.")
    ] = None,
    drawn: Annotated[Texts, repeated("A parameter to draw.", "--range", "NAME=LOW:HIGH")] = None,
    sampler: Annotated[str, option("random, latin (hypercube) or sobol.")] = "random",
    seed: Annotated[int | None, option("Of those draws. Default: 0.")] = None,
    out: options.Out = None,
    plot: options.Plot = None,
    outputs: options.Outputs = None,
    record_every: Annotated[
        int | None, option("Steps between samples. Default: the end only.")
    ] = None,
    at: Annotated[
        str | None,
        option("Take the outputs at an event, such as ball.first_contact.", metavar="EVENT"),
    ] = None,
    measure: Annotated[
        Texts,
        repeated(
            "Run this file, and keep its JAX function of each run's path.",
            "--measure",
            "FILE.py:FUNCTION",
        ),
    ] = None,
    gradient: Annotated[
        bool, option("Add derivatives by the swept parameters.", "--gradient")
    ] = False,
    gradient_by: Annotated[
        Texts, repeated("Add derivatives by this parameter.", "--gradient-by", "NAME")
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
    settings: options.Settings = None,
    *,
    loading: options.Loading,
    controls: options.Controls = None,
    running: options.Running,
    layout: options.TableLayout,
) -> None:
    """Run scenes at every combination of some parameters' values, or at listed or random ones."""
    is_single = len(files) == 1 and not files[0].is_dir()
    is_varied = vary or params or drawn or gradient_by or samples is not None
    if is_single and files[0].exists() and not is_varied:
        raise SceneError(
            "there is nothing to sweep. Give --vary NAME=VALUES, --params, --samples or a folder."
        )
    check_destinations(out, plot, *files, *filter(None, [params]))
    stated = {name: own for name, own in layout._asdict().items() if own is not None}
    if params is None and stated:
        raise SceneError(
            f"--{next(iter(stated))} is for the table of --params. Give both, or neither."
        )
    if gradient and gradient_by:
        raise SceneError("--gradient and --gradient-by both choose parameters. Keep one of them.")
    request = {
        "parameters": lists("--vary", vary),
        "rows": params and read_table(params, **stated),
        "ranges": ranges("--range", drawn) or None,
        "measure": _measures(measure) or None,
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
        "controls": commands(controls),
        **running._asdict(),
    }

    def load(file: Path) -> Scene:
        return load_scene(file, settings, *loading)

    advice = "With --checkpoint FOLDER, a sweep can be resumed."
    advice = advice if checkpoint is None else how_to_resume(checkpoint)
    if workers is not None or scheduler is not None:
        jax.config.update("jax_platforms", "cpu")  # Or this process would take the workers' GPUs.
    with stopping_on_interrupt(advice):
        given = files if files[1:] else files[0]
        scenes = load(files[0]) if is_single else read_scenes(given, load)
        with connected(scheduler, workers) as client:
            if client is not None and not client.nthreads():
                say(f"{scheduler} has no workers yet. The sweep waits for them.")
            tabulate(scenes, out, plot, client=client, progress=True, **request)
