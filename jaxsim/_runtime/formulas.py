"""A user's own function of a `Path`: a sweep's measure, or a fit's column.

Forces and energies cost time to sample, so a run takes only the fields that the function reads.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import partial_eval

from jaxsim._model.topology import Topology
from jaxsim._model.types import Model, Names, State
from jaxsim._physics.reports.linkage import Linkage, linkage_of
from jaxsim._physics.reports.readings import Readings, blank_readings
from jaxsim._runtime.laws import tracing
from jaxsim._runtime.results import Path, recorded_fields


def _zeros(topology: Topology, count: int) -> Readings:
    blank = blank_readings(topology, recorded_fields(topology), float)
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (count, *x.shape)), blank)


def path_of(taken: Readings, count: int, names: Names, model: Model, last: Any) -> Path:
    """Of the first `count` samples. A field that was not taken reads zero."""
    pairs = zip(taken, _zeros(model.topology, count), strict=True)
    readings = Readings._make(zero if own is None else own[:count] for own, zero in pairs)
    return Path(readings, names, model.topology, last, _linkage=linkage_of(model))


def on_samples(
    function: Callable[[Path], Any], count: int, model: Model, last: State | None
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """It as a function of arrays, and arguments to trace that with. The first is the samples."""

    def applied(samples: Readings, last: Any, linkage: Linkage | None) -> Any:
        return function(Path(samples, model.names, model.topology, last, _linkage=linkage))

    return applied, (jax.eval_shape(lambda: _zeros(model.topology, count)), last, linkage_of(model))


def trace_formula(
    function: Callable[[Path], Any], count: int, model: Model, last: State | None, place: str
) -> tuple[frozenset[str], Any]:
    """The fields of `Readings` that it reads, and the shapes that it gives for `count` samples."""
    applied, (samples, *rest) = on_samples(function, count, model, last)
    with tracing(place):
        traced, shapes = jax.make_jaxpr(applied, return_shape=True)(samples, *rest)
    used = partial_eval.dce_jaxpr(traced.jaxpr, True)[1]
    present = [field for field, own in samples._asdict().items() if own is not None]
    read = (field for field, is_read in zip(present, used, strict=False) if is_read)
    return frozenset(read), shapes
