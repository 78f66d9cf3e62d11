"""One run of a scene, from the request to its record, and the scene that it leaves."""

from __future__ import annotations

import warnings
from typing import Any

import jax
import numpy as np

from jaxsim._base.arguments import checked_step
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.run_record import Entries, RunRecord
from jaxsim._math.spatial import Array, dot
from jaxsim._model.types import Model, State, Status
from jaxsim._physics.reports.events import CAPACITY, Journal, blank_journal
from jaxsim._physics.reports.linkage import linkage_of
from jaxsim._physics.reports.readings import Readings
from jaxsim._runtime.budget import check_result_size, count_steps, sample_bytes
from jaxsim._runtime.controls import Controls, commands, read_controls, with_pushes
from jaxsim._runtime.engine import advance_noting, count_samples, sample_counts
from jaxsim._runtime.precision import precision
from jaxsim._runtime.results import recorded_fields, status_words
from jaxsim._scene.ending import Ending

_BLOCK = 128  # Samples in one call. A fixed number, so that runs of any length share a kernel.


def _run_block(
    model: Model, state: State, journal: Journal, rows: Array, counts: Array
) -> tuple[State, Journal, Readings, list[Entries]]:
    """A block with more events than a journal holds is repeated, for the next pageful each time."""
    fields = recorded_fields(model.topology)
    pages: list[Entries] = []
    while True:
        page = journal._replace(count=np.int32(-CAPACITY * len(pages)))
        last, filled, readings = advance_noting(
            model, state, page, rows, np.int32(0), counts, fields=fields, longest=None
        )
        page, readings = jax.device_get((filled, readings))
        pages.append(Entries(page.times[: page.count], page.codes[: page.count]))
        if page.count <= CAPACITY:
            return last, page, readings, pages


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
    model: Model, state: State, steps: int, every: int, controls: Controls, pushes: Any
) -> tuple[Readings, Readings, Entries, State]:
    """The samples, the readings at the last step, the events, and the last state."""
    rows, counts = commands(model, controls, 0.0, steps), sample_counts(steps, every)
    rows = with_pushes(rows, model, pushes, steps)
    journal, blocks, pages = blank_journal(model.topology, model.dt.dtype), [], []
    for block in np.pad(counts, (0, -len(counts) % _BLOCK), constant_values=-1).reshape(-1, _BLOCK):
        state, journal, readings, entries = _run_block(model, state, journal, rows, block)
        blocks.append(readings)
        pages += entries
    readings = jax.tree.map(lambda *parts: np.concatenate(parts), *blocks)
    return (
        jax.tree.map(lambda x: x[: steps // every + 1], readings),
        jax.tree.map(lambda x: x[len(counts) - 1], readings),
        jax.tree.map(lambda *parts: np.concatenate(parts), *pages),
        jax.device_get(state),
    )


def _report_status(state: State) -> str:
    status = str(status_words([state.status])[0])
    if status != "ok":
        crowded = state.status & int(Status.TOO_MANY_CONTACTS)
        remedy = ". Make room for more with `scene.with_neighbours`." if crowded else ""
        # The level is that of whoever called `Scene.run`.
        warnings.warn(f"this run cannot be trusted: {status}{remedy}", RuntimeWarning, stacklevel=4)
    return status


def record_run(
    scene: LoadedScene,
    until: float,
    record_every: int | None,
    controls: Any,
    pushes: Any,
    dtype: Any,
    **options: Any,
) -> tuple[RunRecord, Ending]:
    """The options are those of `LoadedScene.compile`."""
    dt = scene.dt if options["dt"] is None else float(checked_step(options["dt"]))
    steps, every = int(count_steps(until, dt)), scene.steps_between_samples(record_every)
    with precision(dtype):
        given = _check_request(scene.built.model, steps, every, controls)
        model, state = scene.compile(None, **options)
        samples, last, entries, state = _sample(model, state, steps, every, given, pushes)
    status = _report_status(state)
    model = jax.device_get(model)
    structure = model.names, model.topology, linkage_of(model)
    record = RunRecord(scene, *structure, dt, steps, status, samples, last, entries)
    return record, Ending(dt, options["clip"], model, state, last)


def scene_after(scene: LoadedScene, ending: Ending) -> LoadedScene:
    later = scene.resumed(now := ending.moment(scene.built, scene.source))
    # Each whole turn of a hinge negates the quaternions beyond it at load. Undoing that changes
    # no pose, but lets the samples of the two runs join up.
    negated = dot(later.built.state.rotation, now.rotation)[:, None] < 0
    if later.description.joints and negated.any():
        return scene.resumed(now._replace(rotation=np.where(negated, -now.rotation, now.rotation)))
    return later
