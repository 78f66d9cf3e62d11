"""The limits on a request's steps and on the memory that its result takes."""

from __future__ import annotations

import contextlib
import functools
import numbers
import os
import pathlib
from typing import Any

import jax
import numpy as np

from jaxsim._base.arguments import MAX_STEPS
from jaxsim._base.errors import SceneError
from jaxsim._base.recent import recent
from jaxsim._model.topology import Topology
from jaxsim._model.types import Model
from jaxsim._physics.reports.readings import blank_readings

MAX_RESULT_BYTES = 8 * 2**30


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
    return _sample_bytes(model.topology, fields, jax.enable_x64.value)


@recent(16)
def _sample_bytes(topology: Topology, fields: frozenset[str], is_x64: bool) -> int:
    shapes = jax.eval_shape(lambda: blank_readings(topology, fields, float))
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))
