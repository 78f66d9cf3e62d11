"""A task's own functions, and the checks of what they return."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.arguments import numbers
from jaxsim._base.errors import SceneError
from jaxsim._math.spatial import Array
from jaxsim._model.types import Commands, Model
from jaxsim._runtime.controls import with_pushes
from jaxsim._runtime.laws import as_arrays, as_type, check_alike, read_command, tracing
from jaxsim.envs._records import Transition


class Verdict(NamedTuple):
    reward: Array
    terminated: Array
    info: dict[str, Any]
    memory: Any


@dataclasses.dataclass(frozen=True)
class Task:
    """The arguments of `Env`. Its methods check what they return."""

    observation: Callable[[Transition], Any]
    reward: Callable[[Transition], Any]
    terminated: Callable[[Transition], Any] | None
    info: Callable[[Transition], Mapping[str, Any]] | None
    command: Callable[[Transition], Any] | None
    pushes: Callable[[Transition], Mapping[str, Any]] | None
    remember: Callable[[Transition], Any] | None
    memory: Callable[[Array], Any] | None
    parameters: Callable[[Array], Mapping[str, Any]] | None
    start: Callable[..., Any] | None

    def call(self, name: str, default: Any, *arguments: Any) -> Any:
        if (function := getattr(self, name)) is None:
            return default
        with tracing(name):
            return function(*arguments)

    def _of(self, name: str, default: Any, move: Transition) -> Any:
        place = [field.name for field in dataclasses.fields(self)].index(name)
        own = dataclasses.replace(move, key=jax.random.fold_in(move.key, place))
        return self.call(name, default, own)

    def first_memory(self, key: Array) -> Any:
        return as_arrays(self.call("memory", None, key), "memory")

    def draw(self, key: Array) -> dict[str, Array]:
        values = self.call("parameters", {}, key)
        if not isinstance(values, Mapping):
            raise SceneError(f"parameters: it returns {values!r:.40}. Return a dict by name.")
        return {
            name: jnp.asarray(numbers(x, f"parameters: {name!r}")) for name, x in values.items()
        }

    def act(self, model: Model, move: Transition) -> Commands:
        answer = self._of("command", move.action, move)
        row, given = read_command(answer, model.names.actuators, "command")
        rows = Commands(
            jnp.where(np.array(given, bool), row, model.actuators.target)[None],
            np.array(given, bool),
        )
        return with_pushes(rows, model, self._of("pushes", None, move), 1)

    def judge(self, move: Transition) -> Verdict:
        reward = _one("reward", self._of("reward", None, move), float)
        terminated = _one("terminated", self._of("terminated", False, move), bool)
        info = self._of("info", {}, move)
        if not isinstance(info, Mapping):
            raise SceneError(f"info: it returns {info!r:.40}. Return a dict of numbers.")
        memory = as_arrays(self._of("remember", move.memory, move), "remember")
        check_alike(move.memory, memory, "memory")
        return Verdict(reward, terminated, as_arrays(dict(info), "info"), like(move.memory, memory))

    def look(self, move: Transition) -> Any:
        if (found := self._of("observation", None, move)) is None:
            raise SceneError("observation: it returns None. Return an array, or a dict of them.")
        if isinstance(found, list):
            found = jnp.concatenate(
                [x.ravel() for x in jax.tree.leaves(as_arrays(found, "observation"))]
            )
        return as_arrays(found, "observation")


def like(first: Any, later: Any) -> Any:
    """The `later` memory, which must fit in the types of the `first`."""

    def cast(old: Array, new: Array) -> Array:
        if jnp.issubdtype(new.dtype, np.floating) and not jnp.issubdtype(old.dtype, np.floating):
            raise SceneError(
                "memory: a whole number comes back as a float. Start it as 0.0, not 0."
            )
        return as_type(new, old.dtype)

    return jax.tree.map(cast, first, later)


def _one(name: str, value: Any, dtype: type) -> Array:
    found = as_arrays(value, name)
    if not isinstance(found, jax.Array) or found.size != 1:
        shown = f"the shape {found.shape}" if isinstance(found, jax.Array) else f"{value!r:.40}"
        raise SceneError(f"{name}: it returns {shown}. Return one value, for one scene.")
    return found.reshape(()).astype(dtype)
