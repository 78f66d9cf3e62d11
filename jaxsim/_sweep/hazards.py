"""Looks among a sweep's runs for the one that its step suits least."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator

import numpy as np

from jaxsim._errors import SceneError, warn_caller
from jaxsim._hazards import Hazard, is_exposed
from jaxsim._sweep.grid import Grid
from jaxsim._sweep.plan import Plan, Wishes

_MOST_PARAMETERS = 12  # Each costs two builds of the scene.
_ONLY_FOR_SPRINGS = (".mass", ".friction", ".restitution")  # No first speed or size follows these.


def _ends(grid: Grid, has_springs: bool) -> Iterator[tuple[int, np.ndarray]]:
    """For each end of each parameter's range: its dimension, and the places nearest to that end."""
    names = [name for name in grid.axes if has_springs or not name.endswith(_ONLY_FOR_SPRINGS)]
    for axis in map(grid.axes.__getitem__, names[:_MOST_PARAMETERS]):
        order = np.argsort(axis.values)
        for places in (order[:3], order[:-4:-1]):  # The very end may be invalid, as a mass of 0 is.
            yield list(grid.sizes).index(axis.dimension), places


def warn_of_hazards(plan: Plan, wishes: Wishes) -> None:
    """Tries both ends of one parameter after another, and keeps whichever is the worse."""
    scene, grid = plan.scene, wishes.grid
    if not is_exposed(scene._built.model):
        return

    @functools.cache
    def hazards(run: tuple[int, ...]) -> tuple[Hazard, Hazard] | None:
        with contextlib.suppress(SceneError):  # The run's status will say so.
            values = grid.at([np.asarray(index) for index in run])
            return scene._hazards(values, wishes.options["dt"], wishes.until)
        return None

    middle = tuple(size // 2 for size in grid.shape)
    has_springs = bool(scene._built.model.topology.loads.springs)
    for kind in range(2):
        run, worst = middle, (hazards(middle) or (Hazard(), Hazard()))[kind]
        for dimension, places in _ends(grid, has_springs):
            tries = [(*run[:dimension], int(place), *run[dimension + 1 :]) for place in places]
            tried, found = next(((own, hazards(own)) for own in tries if hazards(own)), (run, None))
            if found and found[kind].excess > worst.excess:
                run, worst = tried, found[kind]
        if worst.warning:
            values = grid.at([np.asarray(index) for index in run])
            where = ", ".join(f"{name}={value:g}" for name, value in values.items())
            warn_caller(f"{scene._source}: {where and f'with {where}, '}{worst.warning}")
