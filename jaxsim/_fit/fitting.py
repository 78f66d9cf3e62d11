"""`fit`: reads the request, searches from every start, and reports the best."""

from __future__ import annotations

import contextlib
import numbers
import os
import sys
import time as clock
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from rich.console import Console

from jaxsim import _run
from jaxsim._data import Recording
from jaxsim._engine import one_of, whole_number
from jaxsim._errors import SceneError, warn_caller
from jaxsim._fit.columns import Column, read_columns, read_weights
from jaxsim._fit.lockstep import in_lockstep
from jaxsim._fit.losses import LOSSES, Loss
from jaxsim._fit.replay import Replay, Trial
from jaxsim._fit.report import first_values, report
from jaxsim._fit.result import Fit
from jaxsim._fit.search import Problem, Search
from jaxsim._fit.unknowns import Ranges, Unknowns, read_parameters
from jaxsim._fit.windows import Windows, cut
from jaxsim._model.types import Backend, Integrator
from jaxsim._scene import Scene, checked_step

_MOST_STARTS = 256  # Each has a thread.
_PAUSE = 3.0  # s between lines of a log, and between checkpoints.


def fit(
    scene: Scene,
    data: Any,
    parameters: Mapping[str, tuple[float, float]],
    columns: Mapping[Any, Any] | None = None,
    *,
    time: str | None = None,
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
    dt: float | None = None,
    clip: str | None = None,
    dtype: Any = "float64",
    backend: Backend = "auto",
    integrator: Integrator | None = None,
    iterations: int = 8,
    progress: bool | None = None,
) -> Fit:
    """The values of `parameters`, each within its (low, high), that best reproduce the data.

    Ctrl-C returns the best so far. The options from `units` to `encoding`, and `time`, are those
    of `Recording`; those from `dt` on are those of `sweep`.

    Args:
        data: A path, a DataFrame, a dict of arrays or a `Recording`, or a list of them.
        columns: `{column: output}`. A tuple of columns matches a vector or a rotation, and an
            output may be a function of the `Path`. By default, columns that are named as outputs.
        window: Seconds after which a run starts afresh from its recording's `initial`.
        starts: Searches at once: one from the scene's values, the rest drawn with `seed`.
        weights: `{column: weight}`, which multiplies its residuals.
        loss: `"linear"`, or against outliers `"soft_l1"`, `"huber"` or `"cauchy"`.
        loss_scale: The weighted residual beyond which those relent. By default, twice the noise.
        evaluations: The most that each start may take.
        checkpoint: A folder that keeps the progress. The same call resumes from it.
    """
    if not isinstance(scene, Scene):
        raise SceneError(f"fit takes a Scene, not {scene!r:.40}. Read the file with jaxsim.load.")
    one_of("loss", loss, LOSSES)
    window, loss_scale = _positive("window", window), _positive("loss_scale", loss_scale)
    starts = whole_number("starts", starts, 1, _MOST_STARTS)
    seed, evaluations = (
        whole_number("seed", seed, 0, 2**63),
        whole_number("evaluations", evaluations, 1),
    )
    step = scene.dt if dt is None else float(checked_step(dt))
    options: dict[str, Any] = {"dt": step, "clip": clip, "backend": backend}
    options |= {"integrator": integrator, "iterations": iterations}
    shared = read_parameters(scene, parameters)
    recordings = _recordings(
        data,
        time=time,
        units=units,
        separator=separator,
        decimal=decimal,
        header=header,
        encoding=encoding,
    )
    sources = [recording._table.source for recording in recordings]
    for recording, source in zip(recordings, sources, strict=True):
        for name in recording.initial.keys() & parameters.keys():
            raise SceneError(f"{source}: {name!r} is in both initial and parameters. Keep one.")

    with _run.precision(dtype):
        chosen = read_columns(scene, columns, recordings[0])
        windows = cut(scene, recordings, chosen, read_weights(chosen, weights), window, step)
        unknowns = _unknowns(tuple(parameters), shared, windows)
        rounding = float(np.finfo(dtype).eps) ** 0.57  # 1e-9 or 1e-4: runs gather errors.
        spread = _spread(chosen, windows)
        problem = Problem(unknowns, windows, Loss(loss, loss_scale), spread, rounding)
        points = unknowns.starts(starts, seed)
        replay = Replay(scene, unknowns, chosen, windows, starts, options)
        searches = [Search(problem, point, evaluations) for point in points]
        with _progress(problem, searches, progress) as show:

            def answer(asked: list[np.ndarray]) -> list[Trial]:
                show()
                return replay(asked)

            interrupted = False
            try:
                in_lockstep(searches, answer)
            except KeyboardInterrupt:
                if not (interrupted := any(search.best for search in searches)):
                    raise

        if (leader := _leader(problem, searches)) is None:
            scene._build(first_values(problem, points[0]))  # This may name the value at fault.
            raise SceneError(
                f"{scene._source}: no start gives finite residuals and derivatives. The first "
                f"one's status is: {replay([points[0]])[0].status}. Check the ranges, the initial "
                "values and any function in columns, or use more starts."
            )
        search, trial = leader
        cut_short = None
        if interrupted:
            resume = " The same call resumes it." if checkpoint else ""
            cut_short = f"the search was interrupted, and this is its best so far.{resume}"
        elif not search.has_ended:
            cut_short = f"the search used all {evaluations} of its evaluations. Allow it more."
        attempt = None if interrupted else lambda point: replay([point])[0]
        result = report(scene, problem, chosen, sources, trial, cut_short, attempt)
    for warning in result.warnings:
        warn_caller(warning)
    return result


def _positive(name: str, value: Any) -> float | None:
    if value is not None and not (isinstance(value, numbers.Real) and 0 < float(value) < np.inf):
        raise SceneError(f"{name}: found {value!r:.40}. Give a number above 0.")
    return None if value is None else float(value)


def _recordings(data: Any, **reading: Any) -> list[Recording]:
    tables = list(data) if isinstance(data, list | tuple) else [data]
    if not tables:
        raise SceneError("there are no data. Give a table or a Recording, or a list of them.")
    stated = [name for name, value in reading.items() if value is not None]
    if stated and all(isinstance(table, Recording) for table in tables):
        raise SceneError(f"a Recording has read its table already. Give {stated[0]}= to it.")
    return [x if isinstance(x, Recording) else Recording(x, **reading) for x in tables]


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


def _leader(problem: Problem, searches: Sequence[Search]) -> tuple[Search, Trial] | None:
    found = [(search, search.best) for search in searches if search.best]
    return found[problem.best([trial for _, trial in found])] if found else None


@contextlib.contextmanager
def _progress(
    problem: Problem, searches: Sequence[Search], shown: bool | None
) -> Iterator[Callable[[], None]]:
    """Yields a function to call before each evaluation. None shows progress in a terminal."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda: None
        return
    console, count, printed = Console(stderr=True, highlight=False), 0, -np.inf
    with console.status("compiling") as status:

        def show() -> None:
            nonlocal count, printed
            if leader := _leader(problem, searches):
                count += 1
                text = f"evaluation {count}: residual {problem.noise(leader[1]):.6g}"
                status.update(text)
                if not console.is_interactive and clock.monotonic() > printed + _PAUSE:
                    console.print(text)  # A log cannot be redrawn.
                    printed = clock.monotonic()

        yield show
