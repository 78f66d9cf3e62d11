"""`fit`: reads the request, searches from every start, and reports the best."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxsim._base import notices
from jaxsim._base.arguments import checked_step, one_of, positive_or_none, whole_number
from jaxsim._base.errors import FitWarning, SceneError, warn_caller
from jaxsim._data import Recording
from jaxsim._fit.columns import Column, read_columns, read_weights
from jaxsim._fit.losses import LOSSES, Loss
from jaxsim._fit.race import race
from jaxsim._fit.replay import Replay
from jaxsim._fit.report import first_values, report
from jaxsim._fit.result import Fit
from jaxsim._fit.search import Problem
from jaxsim._fit.unknowns import Ranges, Unknowns, read_parameters
from jaxsim._fit.windows import Windows, cut
from jaxsim._jobs.checkpoints import open_checkpoint
from jaxsim._jobs.digests import Opened
from jaxsim._jobs.traces import controller_trace, formula_trace
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._model.types import Backend, Integrator, Options
from jaxsim._runtime.controllers import Controller
from jaxsim._runtime.precision import precision
from jaxsim._scene.scene import Scene, loaded_of

_MOST_STARTS = 256  # Each has a thread.


def fit(
    scene: Scene,
    data: Any,
    parameters: Mapping[str, tuple[float, float]],
    columns: Mapping[Any, Any] | None = None,
    *,
    time: str | Sequence[str] | None = None,
    window: float | None = None,
    starts: int = 1,
    seed: int = 0,
    weights: Mapping[Any, Any] | None = None,
    loss: str = "linear",
    loss_scale: float | None = None,
    evaluations: int = 500,
    checkpoint: str | os.PathLike[str] | None = None,
    units: Mapping[str, str] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
    controls: Any = None,
    control_every: int = 1,
    dt: float | None = None,
    clip: str | None = None,
    dtype: Any = "float64",
    backend: Backend = "auto",
    integrator: Integrator | None = None,
    iterations: int = Options.iterations,
    progress: bool | None = None,
) -> Fit:
    """Find the parameter values that best reproduce some measurements, with standard errors.

    This is SciPy's bounded least squares, on the simulation's exact Jacobians. A search that ends
    far from the data tries again on the first 1/32 of each window, and doubles that until it has
    all of it. This finds an oscillation even from a guess that is far out of phase.

    Ctrl-C returns the best values so far with a warning, or raises `KeyboardInterrupt` if there are
    none yet. The options from `units` to `encoding` are those of `Recording`, and those from `dt`
    on are those of `sweep`.

    Args:
        scene: The search starts from its values, or from the middle of a range that does not
            contain the scene's value.
        data: A path, a DataFrame, a dict of arrays or a `Recording`, or a list of them.
        parameters: `{name: (low, high)}` in the file's units, for any parameter but the time step.
            A bound may be infinite. With `{}` the scene is only compared with the data.
        columns: `{column: output}`, with outputs named as in `sweep`. By default, the columns that
            are named as outputs. A tuple of columns matches a vector, or a rotation as `("qx",
            "qy", "qz", "qw")`, whose residual is the shortest rotation between the two, in radians
            about the world's axes. An output may also be a JAX function of the `Path` with a value
            for each time. The simulation is interpolated linearly between steps, and gaps in the
            data are left out. A column can be compared only once.
        time: The column of times, or a list of them for runs that lie side by side.
        window: Seconds after which a run starts afresh from its recording's `initial`. Driving
            forces, clips and controls keep the recording's clock. With a controller, windows start
            when it is called, and it may not have a memory, whose value then would be unknown.
        starts: How many searches to run in one batch, at most 256. The first starts from the
            scene's values, and the rest from a Latin hypercube over the ranges, which is
            logarithmic in those above zero.
        seed: The seed of those starting points.
        weights: `{column: weight}`, which multiplies its residuals. One over the noise is best. A
            weight may be a number, an array, a column's name or a function of the recording, and 0
            leaves a row out. A vector is weighted whole or by its columns, and a rotation whole.
        loss: `"linear"`, or against outliers `"soft_l1"`, `"huber"` or `"cauchy"`.
        loss_scale: The weighted residual beyond which a robust loss flattens. By default it follows
            twice the residuals' robust standard deviation.
        evaluations: The most simulations that each search may take.
        checkpoint: A folder that keeps each search's best point, every 3 s and at the end. The same
            call resumes from those points.
        controls: Commands, as `Recording` takes them, or a controller, whose gains can be fitted.
        control_every: Steps between calls of a controller.
    """
    if not isinstance(scene, Scene):
        raise SceneError(f"fit takes a Scene, not {scene!r:.40}. Read the file with jaxsim.load.")
    loaded = loaded_of(scene).under(controls, control_every)
    one_of("loss", loss, LOSSES)
    window = positive_or_none("window", window)
    loss_scale = positive_or_none("loss_scale", loss_scale)
    starts = whole_number("starts", starts, 1, _MOST_STARTS)
    seed, evaluations = (
        whole_number("seed", seed, 0, 2**63),
        whole_number("evaluations", evaluations, 1),
    )
    step = scene.dt if dt is None else float(checked_step(dt))
    options: dict[str, Any] = {"dt": step, "clip": clip, "backend": backend}
    options |= {"integrator": integrator, "iterations": iterations}
    shared = read_parameters(loaded, parameters)
    recordings = _recordings(
        data,
        time=time,
        units=units,
        separator=separator,
        decimal=decimal,
        header=header,
        encoding=encoding,
        controls=None if loaded.controller else controls,
    )
    _check_controller(loaded.controller, recordings, window)
    sources = [recording._table.source for recording in recordings]
    for recording, source in zip(recordings, sources, strict=True):
        for name in recording.initial.keys() & parameters.keys():
            raise SceneError(f"{source}: {name!r} is in both initial and parameters. Keep one.")

    with precision(dtype), notices.hidden(progress is False):
        chosen = read_columns(loaded, columns, recordings[0])
        weighing = read_weights(chosen, weights)
        windows = cut(loaded, recordings, chosen, weighing, window, step)
        unknowns = _unknowns(tuple(parameters), shared, windows)
        rounding = float(np.finfo(dtype).eps) ** 0.57  # 1e-9 or 1e-4: runs gather errors.
        spread = _spread(chosen, windows)
        problem = Problem(unknowns, windows, Loss(loss, loss_scale), spread, rounding)
        points = unknowns.starts(starts, seed)
        replay = Replay(loaded, unknowns, chosen, windows, starts, options)
        with contextlib.ExitStack() as stack:
            store = None
            if checkpoint is not None:
                request = {  # As the user gave it, so that any release finds the same digests.
                    "scene": loaded,
                    **_recorded(recordings, chosen, weighing),
                    "parameters": parameters,
                    "columns": [column.label or column.function for column in chosen],
                    "window": window,
                    "loss": (loss, loss_scale),
                    "starts": (starts, seed),
                    "options": (step, clip, np.dtype(dtype).name, integrator, iterations),
                }
                if loaded.controller is not None:
                    request["controller"] = (Opened(controls), control_every)
                traces = _traces(loaded, chosen, unknowns, windows, options)
                store = stack.enter_context(open_checkpoint(checkpoint, "fit", request, traces))
            outcome = race(problem, replay, points, evaluations, store, progress)
        if outcome is None:
            # This may name the value at fault.
            loaded.build(first_values(problem, points[0]))
            raise SceneError(
                f"{loaded.source}: no start gives finite residuals and derivatives. The first "
                f"one's status is: {replay([points[0]])[0].status}. Check the ranges, the initial "
                "values and any function in columns, or use more starts."
            )
        result = report(loaded, problem, chosen, sources, outcome, replay)
    for warning in result.warnings:
        warn_caller(warning, FitWarning)
    return result


def _recordings(data: Any, **reading: Any) -> list[Recording]:
    tables = list(data) if isinstance(data, list | tuple) else [data]
    if not tables:
        raise SceneError("there are no data. Give a table or a Recording, or a list of them.")
    stated = [name for name, value in reading.items() if value is not None]
    if stated and all(isinstance(table, Recording) for table in tables):
        raise SceneError(f"a Recording has read its table already. Give {stated[0]}= to it.")
    time = reading.pop("time")
    if not (clocks := list(time) if isinstance(time, list | tuple) else [time]):
        raise SceneError("time: the list is empty. Name a column of times for each run.")
    return [
        table if isinstance(table, Recording) else Recording(table, time=clock, **reading)
        for table in tables
        for clock in (clocks[:1] if isinstance(table, Recording) else dict.fromkeys(clocks))
    ]


def _check_controller(
    controller: Controller | None, recordings: Sequence[Recording], window: float | None
) -> None:
    if controller is None:
        return
    for recording in recordings:
        if recording.controls is not None:
            raise SceneError(
                f"{recording._table.source}: it has controls of its own, and the fit has a "
                "controller. Keep one: a controller can look up commands by `seen.time`."
            )
    if window is not None and controller.memory is not None:
        raise SceneError(
            "window: the controller's memory at the start of each window is not known. "
            "Leave out window, or fit to the recorded commands."
        )


def _traces(
    scene: LoadedScene,
    columns: Sequence[Column],
    unknowns: Unknowns,
    windows: Windows,
    options: Mapping[str, Any],
) -> dict[str, list[Any]]:
    model, rows, traces = scene.built.model, windows.weights.shape[1], {}
    if any(own.function for own in columns):
        traces["columns"] = [
            formula_trace(f, f, rows, model, None) if (f := own.function) else own.label
            for own in columns
        ]
    if scene.controller:
        varied = *unknowns.shared, *unknowns.initial, *windows.lanes.given
        traces["controller"] = [controller_trace(scene, varied, *scene.unsettled(**options))]
    return traces


def _recorded(
    recordings: Sequence[Recording], columns: Sequence[Column], weights: Sequence[Any]
) -> dict[str, Any]:
    """The parts of a request that each recording has, with what they read from its table."""

    def read(recording: Recording, given: Any) -> Any:
        if isinstance(given, tuple | list):
            return [read(recording, part) for part in given]
        if isinstance(given, Mapping):
            return {name: read(recording, part) for name, part in given.items()}
        if isinstance(given, str):
            return recording[given]
        return given(recording) if callable(given) else given

    names = [column.names for column in columns]
    return {
        "data": [(own.t, read(own, names)) for own in recordings],
        "initial": [(own.start, read(own, own.initial)) for own in recordings],
        "controls": [own.controls for own in recordings],
        "weights": [read(own, weights) for own in recordings],
    }


def _unknowns(names: tuple[str, ...], shared: Ranges, windows: Windows) -> Unknowns:
    common = np.repeat(np.array(shared)[:, None], len(windows.t), axis=1)
    table = np.dstack([common, *map(np.array, windows.fitted.values())])
    return Unknowns(names, tuple(windows.fitted), Ranges(*table))


def _spread(columns: Sequence[Column], windows: Windows) -> float:
    """Of the weighted data about their means, or about zero if they are constant."""
    own = zip(columns, windows.lanes.measured, strict=True)
    data = np.concatenate([values[..., : len(column.parts)] for column, values in own], axis=-1)
    data = np.ma.array(np.nan_to_num(data), mask=windows.weights == 0)
    about_mean, about_zero = (
        float(np.sqrt(((x * windows.weights) ** 2).mean()))
        for x in (data - data.mean(axis=(0, 1)), data)
    )
    return max(about_mean, 1e-4 * about_zero) or float(windows.weights.max())
