"""What a sweep asks of one scene, checked before anything runs."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsim._base.arguments import checked_step
from jaxsim._base.errors import SceneError, suggest
from jaxsim._base.recent import recent
from jaxsim._formats.parameters import Edit
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._runtime import budget
from jaxsim._runtime.controls import Controls, read_controls
from jaxsim._runtime.engine import count_samples, sample_counts
from jaxsim._runtime.laws import close_loop
from jaxsim._runtime.outputs import Event, Output, known_events, known_outputs, usual_outputs
from jaxsim._runtime.precision import on_device
from jaxsim._scene.stack import Start
from jaxsim._sweep.grid import Grid, check_names
from jaxsim._sweep.measure import Measure, read_measure


class Wishes(NamedTuple):
    """The arguments of `sweep` that hold for each of its scenes."""

    grid: Grid
    until: float
    outputs: Sequence[str] | None
    record_every: int | None
    at: str | None
    measure: Any
    gradient: tuple[str, ...]
    controls: Any
    control_every: int
    options: dict[str, Any]  # Of `Scene.compile`.


def _steps_of_runs(scene: LoadedScene, grid: Grid) -> np.ndarray:
    """Each run's step in seconds, broadcastable to the grid. Infinite where there can be none."""
    values = grid.at(np.indices(grid.shape, sparse=True))
    parameters = {name: scene.parameter(name) for name in values if name not in scene.gains}
    edits = [Edit(name, p.field, p.part, values[name]) for name, p in parameters.items()]
    step = np.asarray(scene.document.step(edits))
    return np.where(step > 0, step, np.inf)


@dataclasses.dataclass(frozen=True)
class Schedule:
    """How many steps each run takes, and when it is sampled."""

    dt: float  # Of every run, unless `step_varies`.
    steps: np.ndarray  # For each run, broadcastable to the grid.
    longest: int
    step_varies: bool
    every: int | None

    @classmethod
    def of(cls, scene: LoadedScene, wishes: Wishes) -> Schedule:
        grid, dt, every = wishes.grid, wishes.options["dt"], wishes.record_every
        sampler = "record_every" if wishes.measure is None else "measure"
        every = 1 if every is None and wishes.measure is not None else every
        swept = next((name for name in grid.axes if scene.parameter(name).field.is_step), None)
        if swept and (dt is not None or every is not None):
            raise SceneError(f"{swept!r} is swept, so leave out dt and {sampler}.")
        step = _steps_of_runs(scene, grid) if dt is None else checked_step(dt)
        distinct = np.unique(step[step < np.inf])
        varies = len(distinct) > 1
        if varies and every is not None:
            raise SceneError(
                "the scenario chooses different steps for these values, so the runs share no "
                f"times. Give dt, or leave out {sampler}."
            )
        common = float(distinct[0]) if len(distinct) else scene.dt
        steps = budget.count_steps(wishes.until, step if varies else common)
        every = None if every is None else scene.steps_between_samples(every)
        return cls(common, steps, int(steps.max()), varies, every)

    @property
    def samples(self) -> int:
        return 1 if self.every is None else count_samples(self.longest, self.every)

    def counts(self, grid: Grid, runs: np.ndarray) -> np.ndarray:
        """The steps before each sample, with a row for each of these runs."""
        if self.every is not None:
            return np.tile(sample_counts(self.longest, self.every), (len(runs), 1))
        return np.broadcast_to(self.steps, grid.shape or (1,))[grid.indices(runs)][:, None]


@dataclasses.dataclass(frozen=True)
class Plan:
    scene: LoadedScene
    start: Start  # Only its structure and shapes, if any parameter is given to the runs.
    schedule: Schedule
    controls: Controls
    outputs: dict[str, Output | Event]
    at: Event | None
    measure: Measure | None
    held: dict[str, float]  # The parameters of the gradient that are not swept.

    @property
    def control_steps(self) -> int:
        """0 for constant controls."""
        return self.schedule.longest * any(x.ndim for x in self.controls.columns.values())


def offered(start: Start) -> dict[str, Output | Event]:
    return {**known_events(start[0]), **known_outputs(start[0])}


def _held(scene: LoadedScene, wishes: Wishes) -> dict[str, float]:
    names = [name for name in wishes.gradient if name not in wishes.grid.axes]
    check_names(scene, names)
    values = {name: scene.parameter(name).value for name in names}
    for name, value in values.items():
        if value is None:
            raise SceneError(f"{scene.source}: gradient: {name!r} has no value. Set or sweep it.")
    return values


def start_at(scene: LoadedScene, options: Mapping[str, Any], values: Mapping[str, Any]) -> Start:
    return jax.tree.map(on_device, scene.unsettled(values, **options))


@recent(64)
def _shapes(scene: LoadedScene, names: tuple[str, ...], is_x64: bool, **options: Any) -> Start:
    """Remembered, as tracing the scene can take as long as a thousand runs of it."""
    return jax.eval_shape(functools.partial(start_at, scene, options), dict.fromkeys(names, 0.0))


def make_plan(scene: LoadedScene, wishes: Wishes) -> Plan:
    """Outputs that the scene lacks are left out, as another scene may have them."""
    check_names(scene, wishes.grid.axes)
    held = _held(scene, wishes)
    start = scene.unsettled(**wishes.options)  # It checks the options, before they key a cache.
    if given := (*wishes.grid.axes, *held):
        # Giving a parameter may add structure, such as a drag, and with it outputs.
        start = _shapes(scene, given, jax.enable_x64.value, **wishes.options)
    schedule, known, at = Schedule.of(scene, wishes), offered(start), None
    wanted = wishes.outputs
    if wanted is None:
        wanted = usual_outputs(start[0]) if wishes.measure is None else []
    if wishes.at is not None:
        events = known_events(start[0])
        if not isinstance(wishes.at, str) or (at := events.get(wishes.at)) is None:
            hint = suggest(wishes.at, events)
            raise SceneError(f"{scene.source}: at: no event named {wishes.at!r}. {hint}")
        wanted = [*wanted, wishes.at]
    in_advance = None if scene.controller else wishes.controls
    controls = read_controls(in_advance, scene.ids["actuators"], schedule.longest)
    if scene.controller:  # So that a fault in it is found before anything runs.
        jax.eval_shape(functools.partial(close_loop, scene.controller, scene.control_every), *start)
    outputs = {name: known[name] for name in wanted if name in known}
    measure = read_measure(wishes.measure, start, schedule.samples)
    plan = Plan(scene, start, schedule, controls, outputs, at, measure, held)
    if plan.control_steps and controls.times is None and schedule.step_varies:
        raise SceneError("the step is swept, so give controls as a timed table.")
    return plan
