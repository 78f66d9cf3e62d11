"""One run of a scene, from the request to its record, and the scene that it leaves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from jaxsim._base.arguments import checked_step
from jaxsim._base.errors import warn_caller
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.run_record import Entries, RunRecord
from jaxsim._math.spatial import dot
from jaxsim._model.types import Commands, Model, State, Status
from jaxsim._physics.feedback import Law
from jaxsim._physics.integrator import Progress, Schedule
from jaxsim._physics.reports.events import CAPACITY, blank_journal
from jaxsim._physics.reports.linkage import linkage_of
from jaxsim._physics.reports.readings import Readings
from jaxsim._runtime.budget import check_result_size, count_steps, sample_bytes
from jaxsim._runtime.controllers import read_controller
from jaxsim._runtime.controls import Controls, commands, read_controls, with_pushes
from jaxsim._runtime.engine import advance, count_samples, sample_counts
from jaxsim._runtime.laws import close_loop, memory_left
from jaxsim._runtime.precision import precision
from jaxsim._runtime.results import recorded_fields, status_words
from jaxsim._scene.ending import Ending

T = TypeVar("T")

_BLOCK = 128  # Samples in one call. A fixed number, so that runs of any length share a kernel.


def run_block(
    model: Model, run: Progress, schedule: Schedule
) -> tuple[Progress, Readings, list[Entries]]:
    """A block with more events than a journal holds is repeated, for the next pageful each time."""
    assert run.journal is not None
    fields = recorded_fields(model.topology)
    pages: list[Entries] = []
    while True:
        blank = run.journal._replace(count=np.int32(-CAPACITY * len(pages)))
        last, readings = advance(model, run._replace(journal=blank), schedule, fields, None)
        page, readings = jax.device_get((last.journal, readings))
        pages.append(Entries(page.times[: page.count], page.codes[: page.count]))
        if page.count <= CAPACITY:
            return last._replace(journal=page), readings, pages


def joined(blocks: Sequence[T]) -> T:
    whole: T = jax.tree.map(lambda *parts: np.concatenate(parts), *blocks)
    return whole


def _check_request(model: Model, steps: int, every: int, controls: Any) -> Controls:
    """It needs no compiled code, so a refusal comes at once."""
    size = count_samples(steps, every) * sample_bytes(model, recorded_fields(model.topology))
    check_result_size(size, "Raise record_every.")
    given = read_controls(controls, model.names.actuators, steps)
    if given.times is not None:
        remedy = "Run it in parts, each from the last one's `final`."
        check_result_size(8 * steps * len(model.names.actuators), remedy, "a command for each step")
    return given


def _sample(
    model: Model, run: Progress, rows: Commands, law: Law | None, steps: int, every: int
) -> tuple[Readings, Readings, Entries, Progress]:
    """The samples, the readings at the last step, the events, and how the run stands then."""
    counts, blocks, pages = sample_counts(steps, every), [], []
    for block in np.pad(counts, (0, -len(counts) % _BLOCK), constant_values=-1).reshape(-1, _BLOCK):
        run, readings, entries = run_block(model, run, Schedule(block, rows, np.int32(0), law))
        blocks.append(readings)
        pages += entries
    readings = joined(blocks)
    return (
        jax.tree.map(lambda x: x[: steps // every + 1], readings),
        jax.tree.map(lambda x: x[len(counts) - 1], readings),
        joined(pages),
        run,
    )


def _report_status(state: State) -> str:
    status = str(status_words([state.status])[0])
    if status != "ok":
        crowded = state.status & int(Status.TOO_MANY_CONTACTS)
        remedy = ". Make room for more with `scene.with_neighbours`." if crowded else ""
        warn_caller(f"this run cannot be trusted: {status}{remedy}", RuntimeWarning)
    return status


def record_run(
    scene: LoadedScene,
    until: float,
    record_every: int | None,
    controls: Any,
    control_every: int,
    pushes: Any,
    dtype: Any,
    **options: Any,
) -> tuple[RunRecord, Ending]:
    """The options are those of `LoadedScene.compile`."""
    dt = scene.dt if options["dt"] is None else float(checked_step(options["dt"]))
    steps, every = int(count_steps(until, dt)), scene.steps_between_samples(record_every)
    controller, control_every = read_controller(controls, control_every)
    with precision(dtype):
        given = _check_request(scene.built.model, steps, every, None if controller else controls)
        model, state = scene.compile(None, **options)
        rows = with_pushes(commands(model, given, 0.0, steps), model, pushes, steps)
        law, feedback = close_loop(controller, control_every, model, state)
        run = Progress(state, blank_journal(model.topology, model.dt.dtype), feedback)
        samples, last, entries, run = _sample(model, run, rows, law, steps, every)
        memory = memory_left(controller, run.feedback, run.state)
    return concluded(scene, model, run.state, dt, options["clip"], samples, last, entries, memory)


def concluded(
    scene: LoadedScene,
    model: Model,
    state: State,
    dt: float,
    clip: str | None,
    samples: Readings,
    last: Readings,
    entries: Entries,
    memory: Any = None,
) -> tuple[RunRecord, Ending]:
    model, state = jax.device_get((model, state))
    steps, status = int(state.memory.steps), _report_status(state)
    structure = model.names, model.topology, linkage_of(model)
    record = RunRecord(scene, *structure, dt, steps, status, samples, last, entries, memory)
    return record, Ending(dt, clip, model, state, last)


def scene_after(scene: LoadedScene, ending: Ending) -> LoadedScene:
    later = scene.resumed(now := ending.moment(scene.built, scene.source))
    # Each whole turn of a hinge negates the quaternions beyond it at load. Undoing that changes
    # no pose, but lets the samples of the two runs join up.
    negated = dot(later.built.state.rotation, now.rotation)[:, None] < 0
    if later.description.joints and negated.any():
        return scene.resumed(now._replace(rotation=np.where(negated, -now.rotation, now.rotation)))
    return later
