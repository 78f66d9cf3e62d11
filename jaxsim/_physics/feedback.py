"""A controller in the loop over steps: it is asked at fixed intervals, and its command holds."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxsim._math.spatial import Array, where
from jaxsim._model.types import Model
from jaxsim._physics.reports.linkage import linkage_of
from jaxsim._physics.reports.readings import Readings


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Law:
    # A pytree, from readings, a linkage and a memory to a command (A,) and the next memory.
    function: Callable[..., tuple[Array, Any]]
    given: tuple[bool, ...] = dataclasses.field(metadata={"static": True})  # As in `Commands`.
    fields: tuple[str, ...] = dataclasses.field(metadata={"static": True})  # Those that it reads.
    every: int = dataclasses.field(metadata={"static": True})  # Steps.


class Feedback(NamedTuple):
    """What a controller has answered so far."""

    command: Array  # (A,)
    memory: Any  # That which it was last given,
    next_memory: Any  # and that which it gave back.
    asked: Array  # () int32: the step of that,
    due: Array  # and of its next answer.

    @classmethod
    def start(cls, model: Model, memory: Any, steps: Array) -> Feedback:
        return cls(model.actuators.target, memory, memory, steps, steps)

    def memory_at(self, steps: Array) -> Any:
        """What a run that goes on from this step must begin with, as it will ask again."""
        is_repeated = self.asked == steps
        return jax.tree.map(
            lambda old, new: jax.lax.select(is_repeated, old, new), self.memory, self.next_memory
        )


def ask(law: Law, last: Feedback, model: Model, sample: Readings, steps: Array) -> Feedback:
    command, memory = law.function(sample, linkage_of(model), last.next_memory)
    command = where(jnp.array(law.given, bool), command, model.actuators.target)
    return Feedback(command, last.next_memory, memory, steps, steps + law.every)
