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
    """One step of an episode, as the functions of an `Env` receive it.

    Attributes:
        before: The scene before the action. At the start of an episode, and for `command` and
            `pushes`, it is the same as `seen`.
        action: The action, or zeros at the start of an episode.
        seen: The scene after the action.
        memory: The episode's memory.
        steps: The number of actions that the episode has taken up to `seen`.
        key: A random key, which is new for each function and each step.
    """

    before: Observation
    action: Array
    seen: Observation
    memory: Any
    steps: Array
    key: Array


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class TimeStep:
    """What `Env.reset` and `Env.step` return. It holds only arrays.

    The step that ends an episode also starts the next. The first six fields then describe the step
    that ended, and the others the new episode.

    Attributes:
        reward: For the step just taken.
        terminated: Whether the task ended the episode.
        truncated: Whether the episode ran out of steps, or its `status` is not 0.
        status: A sum of `Status` flags. If it is not 0, the reward is 0 and has no gradient, and
            `final_observation` is the last good one.
        final_observation: The same as `observation`, unless an episode has just ended.
        info: What the task's `info` returned.
        observation: What the policy should act on next.
        state: The simulation's state.
        memory: The episode's memory.
        parameters: The values that were drawn for the episode.
        steps: The number of actions that the episode has taken.
        key: The episode's random key.
    """

    reward: Array
    terminated: Array
    truncated: Array
    status: Array
    final_observation: Any
    info: dict[str, Any]
    observation: Any
    state: State
    memory: Any
    parameters: dict[str, Array]
    steps: Array
    key: Array
    _drawn: list[Array]  # The parts of the model that the parameters reach.
    _sample: Readings  # What the next step will read as `before`.

    @property
    def done(self) -> Array:
        """Whether the episode was terminated or truncated."""
        return self.terminated | self.truncated
