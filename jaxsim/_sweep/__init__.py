"""`sweep`: scenes at many values of their parameters, in batches of bounded memory."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import jax.numpy as jnp

from jaxsim._base import notices
from jaxsim._base.arguments import checked_step
from jaxsim._base.errors import SceneError, suggest, warn_caller
from jaxsim._jobs.checkpoints import open_checkpoint
from jaxsim._jobs.chunks import Piece, run_parts
from jaxsim._jobs.clients import check_client
from jaxsim._jobs.digests import Opened
from jaxsim._jobs.traces import controller_trace
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._model.types import Backend, Integrator, Options
from jaxsim._runtime.precision import precision
from jaxsim._runtime.results import Path
from jaxsim._scene.scene import Scene, loaded_of
from jaxsim._sweep.batching import make_parts
from jaxsim._sweep.cautions import warn_of_changes, warn_of_statuses
from jaxsim._sweep.destination import check_room, gather, read_out
from jaxsim._sweep.grid import Grid, Sampler, read_grid
from jaxsim._sweep.layout import Layout
from jaxsim._sweep.plan import Plan, Wishes, make_plan, offered
from jaxsim._sweep.progress import progress_bar
from jaxsim._sweep.provenance import provenance, run_arguments
from jaxsim._sweep.scenes import read_scenes
from jaxsim._sweep.stores import Results

if TYPE_CHECKING:
    import xarray

FilePath = str | os.PathLike[str]


def sweep(
    scene: Scene | Iterable[Scene | FilePath] | Mapping[str, Scene | FilePath] | FilePath,
    parameters: Mapping[str, Any] | None = None,
    until: float | None = None,
    outputs: Sequence[str] | None = None,
    *,
    record_every: int | None = None,
    at: str | None = None,
    measure: Callable[[Path], Any] | Mapping[str, Callable[[Path], Any]] | None = None,
    gradient: bool | Sequence[str] = False,
    paired: bool = False,
    rows: Any = None,
    samples: int | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    sampler: Sampler = "random",
    seed: int | None = None,
    out: FilePath | None = None,
    checkpoint: FilePath | None = None,
    client: Any = None,
    dt: float | None = None,
    controls: Any = None,
    control_every: int = 1,
    clip: str | None = None,
    dtype: Any = "float64",
    backend: Backend = "auto",
    integrator: Integrator | None = None,
    iterations: int = Options.iterations,
    progress: bool | None = None,
) -> xarray.Dataset:
    """Run a scene, or each of a list or folder of them, at every combination of `parameters`.

    What to vary: `paired` takes the lists row by row, along `run`, as `rows` does a table.
    `samples` adds the dimension `sample`, along which `sampler` draws `ranges` and the file's
    domains. The same `seed` gives the same draws.

    What to keep: each run's `status`, and the `outputs` at the last step, along `t` with
    `record_every`, or `at` an event. `measure` is a JAX function of a run's `Path`. `gradient` adds
    derivatives by the swept parameters, or by those that it names. A run whose values no file could
    hold gives NaN.

    `controls` may be a controller, which is asked every `control_every` steps. A `Controller`'s
    gains are parameters too, as in `controller.kp`.

    `out` is a .csv, .parquet or .nc file to write, with which the result need not fit in memory.
    The same call resumes from the folder `checkpoint`, and `client` runs it on a Dask cluster.
    `progress` shows a bar; by default only in a terminal.
    """
    scenes = {
        label: loaded_of(own).under(controls, control_every) if isinstance(own, Scene) else own
        for label, own in read_scenes([scene] if isinstance(scene, Scene) else scene).items()
    }
    single = cast(LoadedScene, next(iter(scenes.values()))) if isinstance(scene, Scene) else None
    if until is None:
        raise SceneError("sweep needs until. Give the seconds to simulate, as in until=1.0.")
    if at is not None and record_every is not None:
        raise SceneError("at keeps one instant, and record_every many. Leave one of them out.")
    if client is not None:
        check_client(client)
    path, listed = read_out(out), {} if parameters is None else parameters
    grid = read_grid(single, listed, paired, samples, seed, rows, ranges, sampler)
    options = {
        "dt": dt if dt is None else float(checked_step(dt)),
        "clip": clip,
        "backend": backend,
    }
    options |= {"integrator": integrator, "iterations": iterations}
    wanted = None if outputs is None else _names("outputs", outputs)
    slopes = _gradient_names(gradient, grid)
    wishes = Wishes(
        grid, until, wanted, record_every, at, measure, slopes, controls, control_every, options
    )

    with precision(dtype), notices.hidden(progress is False), contextlib.ExitStack() as stack:
        plans, errors = _make_plans(scenes, wishes)
        layout = Layout(plans, wishes, errors if single is None else None)
        parts, floats, store = make_parts(plans, wishes), jnp.result_type(float).name, None
        check_room(layout, path)
        for plan in plans.values():
            warn_of_changes(plan, grid)
        # Before `out` is touched, which the folder's user may be writing.
        if checkpoint is not None:
            request = run_arguments(wishes, floats) | {
                "scenes": [(place, plan.scene) for place, plan in plans.items()],
                "values": [(name, own.dimension, own.values) for name, own in grid.axes.items()],
                "measure": measure,
            }
            if callable(controls):
                request["controls"] = Opened(controls)
            traces = _traces(list(plans.values()), wishes)
            store = stack.enter_context(open_checkpoint(checkpoint, "sweep", request, traces))

        doubtful: dict[str, int] = {}

        def fill(results: Results) -> None:
            def keep(piece: Piece) -> None:
                arrays = dict(piece.arrays)
                status, first = arrays.pop("status"), piece.scene * grid.size + piece.start
                results.put(first, status, layout.fitted(piece.scene, arrays))
                report(len(status))

            with progress_bar(len(plans) * grid.size, progress) as report:
                run_parts(parts, keep, store, client)
            doubtful.update(results.doubtful())

        draws = {"samples": samples, "ranges": ranges, "sampler": sampler, "seed": seed}
        record = provenance(scenes, wishes, floats, draws if samples else {})
        title = single.title if single else f"{len(scenes)} scene{'s' * (len(scenes) > 1)}"
        attributes = {"scene": title, "until": until, "provenance": record}
        dataset = gather(layout, path, fill, attributes | ({"at": at} if at else {}))
    warn_of_statuses(doubtful, layout.runs)
    return dataset


def _traces(plans: Sequence[Plan], wishes: Wishes) -> dict[str, list[Any]]:
    varied = *wishes.grid.axes, *wishes.gradient
    return {
        "measure": [own.measure.trace(*own.start) for own in plans if own.measure],
        "controls": [
            controller_trace(own.scene, varied, *own.start) for own in plans if own.scene.controller
        ],
    }


def _names(place: str, given: Any) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise SceneError(f"{place}: found {given!r:.40}. Give a list of names.")
    return list(dict.fromkeys(names))


def _gradient_names(gradient: Any, grid: Grid) -> tuple[str, ...]:
    if gradient is True and not grid.axes:
        raise SceneError("gradient: no parameter is swept. Name those to take it by.")
    if gradient is None or isinstance(gradient, bool):
        return tuple(grid.axes) if gradient else ()
    return tuple(_names("gradient", gradient))


def _make_plans(
    scenes: Mapping[str, LoadedScene | SceneError], wishes: Wishes
) -> tuple[dict[int, Plan], dict[str, str]]:
    """Those that can run, by their places, and for every scene what is wrong with it."""
    plans, faults = {}, {}
    for place, (label, scene) in enumerate(scenes.items()):
        try:
            if isinstance(scene, SceneError):
                raise scene
            plans[place] = make_plan(scene, wishes)
        except SceneError as error:
            faults[label] = error
    if not plans:  # Then the request is likelier to be at fault than a file.
        raise faults[min(faults, key=lambda label: isinstance(scenes[label], SceneError))]
    found = {name for plan in plans.values() for name in plan.outputs}
    if missing := [name for name in wishes.outputs or () if name not in found]:
        known = {name: None for plan in plans.values() for name in offered(plan.start)}
        source = plans[0].scene.source if len(scenes) == 1 else "outputs"
        raise SceneError(f"{source}: no output named {missing[0]!r}. {suggest(missing[0], known)}")
    errors = {x: str(faults.get(x, "")).encode(errors="backslashreplace").decode() for x in scenes}
    for label in faults:
        warn_caller(f"{label} is not run: {errors[label]}")
    return plans, errors
