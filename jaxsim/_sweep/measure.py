"""A sweep's `measure`: named functions of each run's `Path`."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp

from jaxsim._base.errors import SceneError
from jaxsim._jobs.traces import formula_trace
from jaxsim._math.spatial import Array
from jaxsim._model.types import Model, Names, State
from jaxsim._physics.reports.readings import Readings
from jaxsim._runtime.formulas import path_of, trace_formula
from jaxsim._runtime.results import Path
from jaxsim._scene.stack import Start


# Compared by identity, so that each sweep traces the function anew, with its globals as they are.
@dataclasses.dataclass(frozen=True, eq=False)
class Measure:
    functions: dict[str, Any]
    names: Names
    samples: int
    fields: frozenset[str]  # Those of `Readings` that it reads.
    shapes: dict[str, tuple[int, ...]]  # Of its results, by name.

    def __call__(self, model: Model, taken: Readings, last: State) -> dict[str, Array]:
        return _results(self.functions, path_of(taken, self.samples, self.names, model, last))

    def trace(self, model: Model, state: State) -> list[Any]:
        """What a checkpoint knows it by."""
        results = functools.partial(_results, self.functions)
        return [*self.shapes, formula_trace(self.functions, results, self.samples, model, state)]


def _results(functions: Mapping[str, Any], path: Path) -> dict[str, Array]:
    found: dict[str, Array] = collections.OrderedDict()  # JAX would sort a plain dict's keys.
    for name, function in functions.items():
        result = function(path)
        for key, value in result.items() if isinstance(result, Mapping) else [(name, result)]:
            if str(key) in found:
                raise SceneError(f"measure: two results are named {str(key)!r}. Rename one.")
            found[str(key)] = _as_numbers(key, value)
    return found


def _as_numbers(name: str, value: Any) -> Array:
    try:
        return jnp.asarray(value).astype(float)
    except (TypeError, ValueError):
        fix = "Return a number, an array, or a dict of them."
        raise SceneError(f"measure: {name!r} is {value!r:.40}. {fix}") from None


def read_measure(given: Any, start: Start, samples: int) -> Measure | None:
    """Traces it once, to learn its results and spare the runs whatever it does not read."""
    if given is None:
        return None
    functions = dict(given) if isinstance(given, Mapping) else {"measure": given}
    if not functions or not all(map(callable, functions.values())):
        fix = "Give a function of a Path, or a dict of them."
        raise SceneError(f"measure: found {given!r:.40}. {fix}")
    (model, state), results = start, functools.partial(_results, functions)
    fields, found = trace_formula(results, samples, model, state, "measure")
    shapes = {name: value.shape for name, value in found.items()}
    return Measure(functions, model.names, samples, fields, shapes)
