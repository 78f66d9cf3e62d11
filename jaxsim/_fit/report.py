"""Turns the best trial into a `Fit`."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jaxsim._fit.columns import Column
from jaxsim._fit.curves import Curve, Curves
from jaxsim._fit.doubts import Doubts
from jaxsim._fit.race import Outcome
from jaxsim._fit.replay import Replay, Trial
from jaxsim._fit.result import Fit
from jaxsim._fit.search import Problem
from jaxsim._fit.uncertainty import uncertainty
from jaxsim._loaded.adjustments import Adjustment, find_adjustments
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._scene.scene import Scene


def _window_values(problem: Problem, point: np.ndarray, windows: Any) -> dict[str, np.ndarray]:
    """All that is set in one window, or in each of an array of them."""
    unknowns = problem.unknowns
    fitted = zip((*unknowns.shared, *unknowns.initial), unknowns.spread(point).T, strict=True)
    values = problem.windows.lanes.given | dict(fitted)
    return {name: own[windows] for name, own in values.items()}


def first_values(problem: Problem, point: np.ndarray) -> dict[str, np.ndarray]:
    return _window_values(problem, point, 0)


def _not_as_given(own: Adjustment, problem: Problem, sources: Sequence[str]) -> str:
    windows = problem.windows
    source, start = sources[windows.recording[own.last]], windows.start[own.last]
    share = f" (in {own.runs} of {len(windows.t)} runs, such as that of {source} at {start:g} s)"
    return f"with {own.values}, {own.warning}{share * (len(windows.t) > 1)}"


def _curves(problem: Problem, columns: Sequence[Column], trial: Trial) -> Iterator[Curve]:
    data = problem.windows.lanes.measured
    for column, measured, predicted in zip(columns, data, trial.predicted, strict=True):
        if column.is_rotation:  # A quaternion and its negative are the same orientation.
            measured = measured * np.sign((measured * predicted).sum(axis=-1, keepdims=True))
        for part, name in enumerate(column.names):
            yield Curve(name, column.unit, measured[..., part], predicted[..., part])


def report(
    scene: LoadedScene,
    problem: Problem,
    columns: Sequence[Column],
    sources: Sequence[str],
    outcome: Outcome,
    replay: Replay,
) -> Fit:
    import pandas

    trial, has_ended, is_interrupted = outcome
    unknowns, windows, found = problem.unknowns, problem.windows, uncertainty(problem, trial)
    names, count = list(unknowns.shared), len(unknowns.shared)
    parts = [part for column in columns for part in column.parts]
    doubts = Doubts(problem, trial, found)
    try:
        idle = list(doubts.of_idle(None if is_interrupted else replay))
    except KeyboardInterrupt:  # Its replays take time, and the search must not be lost to them.
        idle = list(doubts.of_idle(None))
    values_of = functools.partial(_window_values, problem, trial.point)
    adjustments = find_adjustments(scene, len(windows.t), values_of)
    warnings = [
        *windows.warnings,
        *(_not_as_given(own, problem, sources) for own in adjustments),
        *doubts.of_search(outcome),
        *idle,
        *doubts.of_combinations(),
        *doubts.of_bounds(),
        *doubts.of_residuals(parts),
    ]

    values = dict(zip(names, trial.point[:count].tolist(), strict=True))
    errors = found.errors[0, :count]
    finite = np.where(errors < np.inf, errors, np.nan)
    correlations = found.covariance / finite / finite[:, None]
    residuals = trial.residuals / np.where(problem.used, windows.weights, np.nan)
    recording, (window, row) = windows.recording, np.nonzero(~np.isnan(windows.t))
    within = np.arange(len(recording)) - np.searchsorted(recording, recording)

    def table(cells: np.ndarray, names: Sequence[str], *index: np.ndarray) -> pandas.DataFrame:
        levels = pandas.MultiIndex.from_arrays(index, names=["recording", "window", "t"])
        return pandas.DataFrame(cells, levels, list(names))

    initial, initial_errors = (
        table(cells[:, count:], unknowns.initial, recording, within, windows.start)
        for cells in (unknowns.spread(trial.point), found.errors)
    )
    index = recording[window], within[window], windows.t[window, row]
    fitted = first_values(problem, trial.point) if len(sources) == 1 else values
    return Fit(
        values=values,
        errors=dict(zip(names, errors.tolist(), strict=True)),
        correlations=pandas.DataFrame(correlations, names, names),
        initial=initial,
        initial_errors=initial_errors,
        residuals=table(residuals[window, row], parts, *index),
        rms=float(np.sqrt(np.nanmean(residuals**2))),
        converged=has_ended and not is_interrupted and not doubts.is_stalled,
        warnings=warnings,
        scene=Scene(scene.edited(fitted, [own.warning for own in adjustments])),
        controller=scene.controller_at(fitted),
        _curves=Curves(list(_curves(problem, columns, trial)), windows.t, recording, sources),
        _units=[column.residual_unit for column in columns for _ in column.parts],
        _is_interrupted=is_interrupted,
    )
