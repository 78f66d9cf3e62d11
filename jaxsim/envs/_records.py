"""What an environment gives to its own functions, and what it gives back."""

from __future__ import annotations

import dataclasses
from typing import Any

import jax

from jaxsim._math.spatial import Array
from jaxsim._model.types import State
from jaxsim._physics.reports.readings import Readings
from jaxsim._runtime.results import Observation


@dataclasses.dataclass(frozen=True)
class Transition:
    """One step of an episode, as an `Env`'s functions get it.

    At the start of an episode, and for `command` and `pushes`, `before` is `seen`.
    """

    before: Observation
    action: Array  # Zeros at the start of an episode.
    seen: Observation
    memory: Any
    steps: Array  # () int32: those that the episode has taken up to `seen`.
    key: Array  # Random, and another for each function and each step.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class TimeStep:
    """What `Env.reset` and `Env.step` give. It holds only arrays.

    A step that ends an episode starts the next. The first six fields are then of the step that
    ended, and the others of the new episode.
    """

    reward: Array
    terminated: Array  # () bool: the task says that it is over.
    truncated: Array  # () bool: it ran out of steps, or its `status` is not 0.
    status: Array  # () int32, a sum of `Status` flags.
    final_observation: Any  # The same as `observation`, unless an episode has just ended.
    info: dict[str, Any]
    observation: Any
    state: State
    memory: Any
    parameters: dict[str, Array]  # As they were drawn.
    steps: Array  # () int32
    key: Array
    _drawn: list[Array]  # The parts of the model that the parameters reach.
    _sample: Readings  # What the next step will read as `before`.

    @property
    def done(self) -> Array:
        return self.terminated | self.truncated
