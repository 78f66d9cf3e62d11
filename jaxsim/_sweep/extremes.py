"""Looks among a sweep's runs for those that are not run as asked."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator

import numpy as np

from jaxsim._base.errors import SceneError, warn_caller
from jaxsim._scenarios.document import ScenarioDocument
from jaxsim._sweep.grid import Grid
from jaxsim._sweep.plan import Plan, Wishes

_MOST_PARAMETERS = 12  # Each costs several builds of the scene.
_TAKEN_AS_GIVEN = ("mass", "friction", "restitution", "gravity")


def _ends(grid: Grid, idle: Collection[str]) -> Iterator[tuple[int, np.ndarray]]:
    """For each end of each parameter's range: its dimension, and the places nearest to that end."""
    names = [name for name in grid.axes if set(idle).isdisjoint(name.split(".")[1:])]
    for axis in map(grid.axes.__getitem__, names[:_MOST_PARAMETERS]):
        order = np.argsort(axis.values)
        for places in (order[:3], order[:-4:-1]):  # The very end may be invalid, as a mass of 0 is.
            yield list(grid.sizes).index(axis.dimension), places


def _values(grid: Grid, run: tuple[int, ...]) -> dict[str, np.ndarray]:
    return grid.at([np.asarray(index) for index in run])


def _moved(run: tuple[int, ...], dimension: int, places: np.ndarray) -> list[tuple[int, ...]]:
    return [(*run[:dimension], int(place), *run[dimension + 1 :]) for place in places]


def _warn(plan: Plan, values: dict[str, np.ndarray], warning: str) -> None:
    where = ", ".join(f"{name}={value:g}" for name, value in values.items())
    warn_caller(f"{plan.scene.source}: {where and f'with {where}, '}{warning}")


def warn_of_changes(plan: Plan, wishes: Wishes) -> None:
    """Tries both ends of each parameter. What is changed of one id is said for one run only."""
    scene, grid, schedule = plan.scene, wishes.grid, plan.schedule
    if schedule.every is not None and schedule.every > schedule.longest > 0:
        lost = f"a run has {schedule.longest} steps, so only its start is sampled"
        _warn(plan, {}, f"record_every is {schedule.every} and {lost}.")
    if isinstance(scene.document, ScenarioDocument):  # Its usual ranges are only for sliders.
        return
    middle, said = tuple(size // 2 for size in grid.shape), set()
    for dimension, places in _ends(grid, _TAKEN_AS_GIVEN):
        for run in _moved(middle, dimension, places):
            with contextlib.suppress(SceneError):  # The run's status will say so.
                for warning in scene.warnings_added_by(values := _values(grid, run)):
                    if (identifier := warning.partition(": ")[0]) not in said:
                        said.add(identifier)
                        _warn(plan, values, warning)
                break
