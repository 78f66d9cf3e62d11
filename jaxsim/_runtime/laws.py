"""Turns a controller into a law that the kernel can ask, and learns what it reads."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.arguments import numbers
from jaxsim._base.errors import SceneError, suggest
from jaxsim._compiler import by_path, close_over, from_paths
from jaxsim._math.spatial import Array
from jaxsim._model.types import Model, State
from jaxsim._physics.feedback import Feedback, Law
from jaxsim._physics.reports.linkage import Linkage, linkage_of
from jaxsim._physics.reports.readings import Readings, blank_readings, possible_fields
from jaxsim._runtime.controllers import Controller
from jaxsim._runtime.results import Observation


@contextlib.contextmanager
def tracing(place: str) -> Iterator[None]:
    """Says what to do about a user's function that JAX cannot trace."""
    try:
        yield
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise SceneError(
            f"{place}: JAX cannot trace it: {str(error).splitlines()[0].rstrip('.')}. "
            "Use jax.numpy for numpy, and jnp.where for an if or a mask."
        ) from error


def observable(model: Model) -> Readings:
    """The types of all that an observation holds."""
    fields = possible_fields(model.topology) - {"controls"}
    blank: Readings = jax.eval_shape(lambda: blank_readings(model.topology, fields, model.dt.dtype))
    return blank


def observation_of(readings: Readings, model: Model, linkage: Linkage | None) -> Observation:
    turns = readings.joint_position
    return Observation(readings, model.names, model.topology, _linkage=linkage, _turns=turns)


def fields_in(is_read: Readings) -> tuple[str, ...]:
    return tuple(field for field, flag in is_read._asdict().items() if flag)


def read_command(answer: Any, actuators: Sequence[str], place: str) -> tuple[Array, list[bool]]:
    """A function's commands (A,), and which of them it gave."""
    if isinstance(answer, Mapping):
        for name, value in answer.items():
            if name not in actuators:
                raise SceneError(f"{place}: no actuator named {name!r}. {suggest(name, actuators)}")
            if (found := numbers(value, f"{place}: {name!r}")).size != 1:
                raise SceneError(f"{place}: {name!r} has the shape {found.shape}. Give one number.")
        row = [jnp.asarray(answer.get(name, 0), float).reshape(()) for name in actuators]
        return jnp.array(row, float), [name in answer for name in actuators]
    row = numbers(answer, f"{place}: its result")
    if row.ndim > 1 or row.size != len(actuators):
        raise SceneError(
            f"{place}: its result has the shape {row.shape}. Return a number for each of "
            f"{list(actuators)}, or a dict of some of them."
        )
    return jnp.asarray(row, float).reshape(-1), [True] * len(actuators)


def as_arrays(memory: Any, place: str) -> Any:
    """With strong types, which a loop keeps."""

    def array(leaf: Any) -> Array:
        try:
            found = jnp.asarray(leaf)
        except (TypeError, ValueError):
            raise SceneError(f"{place}: found {leaf!r:.40}. Give numbers or arrays.") from None
        return found.astype(found.dtype) if jax.typeof(found).weak_type else found

    return jax.tree.map(array, memory)


def as_type(array: Array, dtype: Any) -> Array:
    return array if array.dtype == dtype else array.astype(dtype)  # A key has no `astype`.


def _form(tree: Any) -> tuple[Any, ...]:
    leaves, structure = jax.tree.flatten(tree)
    return structure, *(leaf.shape for leaf in leaves)


def check_alike(first: Any, later: Any, place: str) -> None:
    if _form(first) != _form(later):
        before, after = (jax.tree.map(np.shape, own) for own in (first, later))
        raise SceneError(
            f"{place}: it starts with the shape {before!r:.80}, and comes back with "
            f"{after!r:.80}. Keep its form from one call to the next."
        )


def _promoted(memory: dict[str, Array], following: Callable[[Any], Any]) -> dict[str, Array]:
    """In types that hold all that follows: an integral that starts from 0 becomes a float."""
    while memory:
        later = following(memory)
        types = {
            path: wider
            for path, x in memory.items()
            if x.dtype != later[path].dtype
            and (wider := jnp.result_type(x.dtype, later[path].dtype)) != x.dtype
        }
        if not types:
            break
        memory = memory | {path: memory[path].astype(own) for path, own in types.items()}
    return memory


def close_loop(
    controller: Controller | None, every: int, model: Model, state: State
) -> tuple[Law | None, Feedback | None]:
    """It is first asked at this state."""
    if controller is None:
        return None, None
    given: list[bool] = []
    place = "Controller: memory"

    def answer(readings: Readings, linkage: Linkage | None, leaves: Any) -> tuple[Array, Any]:
        seen, memory = observation_of(readings, model, linkage), from_paths(leaves, first)
        commands, later = dataclasses.replace(controller, memory=memory)(seen)
        command, given[:] = read_command(commands, model.names.actuators, "controls")
        check_alike(memory, kept := as_arrays(later.memory, place), place)
        return command.astype(model.dt.dtype), by_path(kept)

    def keeping_types(*arguments: Any) -> tuple[Array, Any]:
        command, later = answer(*arguments)
        return command, {path: as_type(x, memory[path].dtype) for path, x in later.items()}

    arguments = observable(model), linkage_of(model)
    memory = by_path(first := as_arrays(controller.memory, place))
    with tracing("controls"):
        memory = _promoted(memory, lambda own: jax.eval_shape(answer, *arguments, own)[1])
        function = close_over(keeping_types, *arguments, memory)
    fields, steps = fields_in(function.reads(*arguments, memory)[0]), state.memory.steps
    return Law(function, tuple(given), fields, every), Feedback.start(model, memory, steps)


def memory_left(controller: Controller | None, feedback: Feedback | None, last: State) -> Any:
    if controller is None or feedback is None:
        return None
    return from_paths(feedback.memory_at(last.memory.steps), controller.memory)
