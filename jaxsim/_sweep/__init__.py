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
    """Run a scene, or many scenes, at every combination of some parameters' values.

    `parameters`, `rows` and `samples` combine: each point of the grid gets every row and the same
    draws. `controls`, `control_every`, `dt`, `clip`, `dtype`, `backend`, `integrator` and
    `iterations` are as in `Scene.run`. A `Controller`'s gains are parameters too.

    Every run's values are checked first. One that has to be adjusted, such as a start outside a
    joint's limits, gives a warning. A run whose values no file could hold, or that needs another
    structure, gives NaN and the status `invalid parameter`. Other runs that are not `ok` keep their
    numbers, and a `RuntimeWarning` counts them.

    If the time step itself is swept, each run takes its own `round(until / dt)` steps, and `dt`,
    `record_every` and `measure` cannot be used.

    Args:
        scene: A scene; a list or dict of scenes and paths; or a folder, whose `.json`, `.rig`,
            `.rigz`, `.urdf` and `.xml` files are read. Many scenes lie along the dimension `scene`,
            labelled by file name, title or key. One that is a bad file, or lacks a swept parameter
            or the event of `at`, gets a warning, the status `invalid scene` and a message in the
            coordinate `error`. An output that a scene lacks is NaN, or false for a flag. Planar
            scenes among 3D ones have NaN for the missing components. Each scene keeps its own time
            step, so `record_every` needs a common `dt`.
        parameters: `{name: values}`, in the file's units. Each becomes a dimension. One with the
            same name as an output is renamed `initial.<name>`.
        until: Seconds to simulate.
        outputs: What to keep, named after the accessors of `Run`: `cube.position`,
            `cube.position.y`, `cube.force.normal`, `elbow.effort`, `imu.acceleration`,
            `energy.dissipated`, `qpos`, `qpos.elbow`, `qvel`; for MJCF also `sensordata`,
            `tip.site.position`, `knee.actuator.force` and `cord.tendon.length`. Where ids clash,
            write `<id>.joint.position` or `<id>.sensor.position`. The time of an event, as `at`
            names it, is an output too. The default is the motion of every moving body and joint,
            and the readings of Rig sensors. Only what is asked for is computed.
        record_every: Keep a trajectory along `t`, with this many steps between samples. By default
            only the last step is kept.
        at: Keep the outputs just before an event, and its time: `ball.first_contact`,
            `ball.first_contact.wall` or `wire.break`. A contact that is there from the start does
            not count, and the time is NaN if the event does not come. Each run is simulated a
            second time up to the event, and extrapolated from the steps before it.
        measure: A JAX function of one run's `Path`, or a dict of them by name. It may return a
            number, an array or a dict of them. The path is sampled every `record_every` steps, or
            else at every step. With a measure there are no default outputs.
        gradient: Add `<name>.gradient`, along `parameter`, for every numeric result. `True` means
            with respect to the swept parameters, and a list may name others. This is forward mode,
            so the time grows with the number of parameters.
        paired: Take the equally long lists of `parameters` row by row, along `run`.
        rows: A table with a column for each parameter and a row for each run: a path, a DataFrame
            or a dict. An empty cell or an unknown column is an error, except for the nameless row
            numbers that pandas and R write. A unit in a heading is converted for a scenario's own
            parameters. For others, only units that every format shares, such as `kg`, are accepted.
        samples: The number of random draws, at most 10,000,000, along `sample`. A single Rig
            scene's domains are drawn too, except those of parameters that the call gives.
        ranges: `{name: (low, high)}` to draw uniformly.
        sampler: `"random"`, `"latin"` for a Latin hypercube, or `"sobol"` for scrambled Sobol
            points, which are most even when `samples` is a power of two.
        seed: The same seed gives the same draws. The default is 0.
        out: A `.csv`, `.parquet` or `.nc` file to write. The result then need not fit in memory. A
            NetCDF result is read lazily without holding the file open: from a temporary copy up to
            256 MiB, and beyond that from the file itself, so replacing the file then makes reading
            it raise `OSError`. A `/` in a name is written `%2F`.
        checkpoint: A folder that keeps finished runs. The same call resumes from it. It takes up to
            about as much disk as the result.
        client: A `distributed.Client`, to run on a Dask cluster.
        progress: Whether to show a progress bar. By default it shows in a terminal. `False` also
            hides the notice of a long compilation.

    Returns:
        The outputs and each run's `status`. Vectors lie along `axis`, rotations along
        `quaternion`, `qpos` along `coordinate` and `qvel` along `dof`. The attribute `outcome`
        counts the runs by status, `device` says where they ran, and `provenance` records the call
        and the scenes as JSON.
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
                results.devices.update(filter(None, [piece.device]))
                report(len(status), results.devices)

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
