"""A user's own function of a run's `Path`."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import partial_eval

from jaxsim._errors import SceneError
from jaxsim._model.topology import Topology
from jaxsim._model.types import Names, State
from jaxsim._physics.readings import Readings, blank_readings
from jaxsim._results import Path, recorded_fields
from jaxsim._spatial import Array
from jaxsim._stack import Start


# Compared by identity, so that each sweep traces the function anew, with its globals as they are.
@dataclasses.dataclass(frozen=True, eq=False)
class Measure:
    functions: dict[str, Any]
    names: Names
    samples: int
    fields: frozenset[str] = frozenset()  # Those of `Readings` that it reads.
    shapes: Any = None  # Of its results, by name.

    def __call__(self, topology: Topology, taken: Readings, last: State) -> dict[str, Array]:
        """A field that was not taken reads zero. No result depends on it."""
        blank = blank_readings(topology, recorded_fields(topology), float)
        zeros = jax.tree.map(lambda x: jnp.broadcast_to(x, (self.samples, *x.shape)), blank)
        readings = Readings._make(
            zero if own is None else own[: self.samples]
            for own, zero in zip(taken, zeros, strict=True)
        )
        path = Path(readings, self.names, topology, last)
        found: dict[str, Any] = {}
        for name, function in self.functions.items():
            result = function(path)
            found |= result if isinstance(result, Mapping) else {name: result}
        return {str(name): _as_numbers(name, value) for name, value in found.items()}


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
    (model, state), topology = start, start[0].topology
    measure = Measure(functions, model.names, samples)
    one = jax.eval_shape(lambda: blank_readings(topology, recorded_fields(topology), float))
    taken = jax.tree.map(lambda x: jax.ShapeDtypeStruct((samples, *x.shape), x.dtype), one)
    shapes: dict[str, tuple[int, ...]] = {}

    def results(taken: Readings, last: State) -> list[Array]:
        found = measure(topology, taken, last)
        shapes.update({name: value.shape for name, value in found.items()})
        return list(found.values())

    try:
        jaxpr = jax.make_jaxpr(results)(taken, state).jaxpr
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise SceneError(
            f"measure: JAX cannot trace it: {str(error).splitlines()[0].rstrip('.')}. "
            "Use jax.numpy for numpy, and jnp.where for an if or a mask."
        ) from error
    used = partial_eval.dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))[1]
    present = [field for field, own in taken._asdict().items() if own is not None]
    fields = frozenset(field for field, is_read in zip(present, used, strict=False) if is_read)
    return dataclasses.replace(measure, fields=fields, shapes=shapes)
