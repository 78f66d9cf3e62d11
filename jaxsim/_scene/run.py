"""One run on NumPy arrays."""

from __future__ import annotations

import contextlib
import warnings
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxsim._base.arguments import one_of
from jaxsim._math.spatial import Array
from jaxsim._model.types import Model, State, Status
from jaxsim._physics.reports.events import CAPACITY, Journal, blank_journal
from jaxsim._physics.reports.readings import Readings
from jaxsim._runtime.budget import check_result_size, sample_bytes
from jaxsim._runtime.controls import Controls, commands, read_controls
from jaxsim._runtime.engine import advance_noting, count_samples, sample_counts
from jaxsim._runtime.results import Entries, Run, recorded_fields, status_words

if TYPE_CHECKING:
    from jaxsim._scene.scene import Scene

_BLOCK = 128  # Samples in one call. A fixed number, so that runs of any length share a kernel.


def precision(dtype: Any) -> contextlib.AbstractContextManager[Any]:
    """Makes `dtype` JAX's float type, in this thread alone."""
    name = dtype if isinstance(dtype, str) else getattr(dtype, "__name__", str(dtype))
    one_of("dtype", name, ("float32", "float64"))
    return jax.enable_x64(name == "float64")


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


def check_request(model: Model, steps: int, every: int, controls: Any) -> Controls:
    """It needs no compiled code, so a refusal comes at once."""
    size = count_samples(steps, every) * sample_bytes(model, recorded_fields(model.topology))
    check_result_size(size, "Raise record_every.")
    given = read_controls(controls, model.names.actuators, steps)
    if given.times is not None:
        remedy = "Run it in parts, each from the last one's `final`."
        check_result_size(8 * steps * len(model.names.actuators), remedy, "a command for each step")
    return given


def sample_run(
    scene: Scene, model: Model, state: State, steps: int, every: int, controls: Controls
) -> tuple[Run, State]:
    """The samples, and the last state."""
    samples, rows = steps // every + 1, commands(model, controls, 0.0, steps)
    counts = sample_counts(steps, every)
    journal, blocks, pages = blank_journal(model.topology, model.dt.dtype), [], []
    for block in np.pad(counts, (0, -len(counts) % _BLOCK), constant_values=-1).reshape(-1, _BLOCK):
        state, journal, readings, entries = _run_block(model, state, journal, rows, block)
        blocks.append(readings)
        pages += entries
    status = str(status_words([state.status])[0])
    if status != "ok":
        crowded = state.status & int(Status.TOO_MANY_CONTACTS)
        remedy = ". Make room for more with `scene.with_neighbours`." if crowded else ""
        warnings.warn(f"this run cannot be trusted: {status}{remedy}", RuntimeWarning, stacklevel=3)
    readings = jax.tree.map(lambda *parts: np.concatenate(parts), *blocks)
    result = Run(
        jax.tree.map(lambda x: x[:samples], readings),
        model.names,
        model.topology,
        status,
        jax.tree.map(lambda x: x[len(counts) - 1], readings),
        jax.tree.map(lambda *parts: np.concatenate(parts), *pages),
        scene,
    )
    return result, state
