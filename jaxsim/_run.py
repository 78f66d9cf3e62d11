"""One run on NumPy arrays, and the checks that `run` and `sweep` share."""

from __future__ import annotations

import contextlib
import functools
import numbers
import os
import pathlib
import warnings
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxsim._controls import commands, read_controls
from jaxsim._engine import MAX_STEPS, advance_noting, one_of, sample_counts, whole_number
from jaxsim._errors import SceneError
from jaxsim._model.types import Model, State, Status
from jaxsim._physics.events import CAPACITY, Journal, blank_journal
from jaxsim._physics.readings import Readings, blank_readings
from jaxsim._results import Entries, Run, recorded_fields, status_words
from jaxsim._spatial import Array

if TYPE_CHECKING:
    from jaxsim._scene import Scene

MAX_RESULT_BYTES = 8 * 2**30
_BLOCK = 128  # Samples in one call. A fixed number, so that runs of any length share a kernel.


def precision(dtype: Any) -> contextlib.AbstractContextManager[Any]:
    """Makes `dtype` JAX's float type, in this thread alone."""
    name = dtype if isinstance(dtype, str) else getattr(dtype, "__name__", str(dtype))
    one_of("dtype", name, ("float32", "float64"))
    return jax.enable_x64(name == "float64")


def count_steps(until: Any, dt: Any) -> Any:
    if not isinstance(until, numbers.Real) or not 0 <= float(until) < np.inf:
        raise SceneError(f"until: found {until!r}. Give a time in seconds, 0 or more.")
    steps = np.rint(float(until) / dt)
    if np.max(steps) > MAX_STEPS:
        raise SceneError(
            f"until: {until} s takes {np.max(steps):.3g} steps, and the limit is {MAX_STEPS:,}. "
            "Use a shorter time or a longer step."
        )
    return steps.astype(np.int32)


@functools.cache
def memory_limit() -> int:
    """The most bytes of one result: fewer on a small machine, or in a small container."""
    limits = [MAX_RESULT_BYTES]
    with contextlib.suppress(AttributeError, OSError, ValueError):  # Not every system says.
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits.append(int(pathlib.Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def in_words(size: int) -> str:
    """A count of bytes."""
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"


def check_result_size(size: int, remedy: str, what: str = "the result") -> None:
    if size > memory_limit():
        limit = f"the limit in memory is {in_words(memory_limit())}"
        raise SceneError(f"{what} would take {in_words(size)}, and {limit}. {remedy}")


def sample_bytes(model: Model, fields: frozenset[str]) -> int:
    shapes = jax.eval_shape(lambda: blank_readings(model.topology, fields, float))
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))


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


def run(
    scene: Scene, model: Model, state: State, steps: int, record_every: int, controls: Any
) -> tuple[Run, State]:
    """The samples, and the last state."""
    every = whole_number("record_every", record_every, 1)
    samples, fields = steps // every + 1, recorded_fields(model.topology)
    check_result_size(samples * sample_bytes(model, fields), "Raise record_every.")
    rows = commands(model, read_controls(controls, model.names.actuators, steps), 0.0, steps)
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
