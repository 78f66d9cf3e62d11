"""`Env`, as users call it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.arguments import checked_step, numbers, require_shape, whole_number
from jaxsim._base.errors import SceneError
from jaxsim._math.spatial import Array
from jaxsim._model.types import UNBOUNDED, Backend, Commands, Integrator, Model, Options, State
from jaxsim._scene.run import Run
from jaxsim._scene.scene import Scene, loaded_of, run_from
from jaxsim.envs._episodes import Episodes
from jaxsim.envs._recording import record_episode
from jaxsim.envs._records import TimeStep, Transition
from jaxsim.envs._task import Task


class Env:
    """A scene and a task, as two pure functions of one episode: `reset` and `step`.

    Batch them with `jax.vmap`. They compute in JAX's default float type, and can be differentiated.
    `env.dt` is the time that one action lasts.

    The task's functions are compiled into one kernel with the physics. Those from `observation` to
    `remember` take a `Transition`. A step calls `command` and `pushes`, simulates, calls `reward`,
    `terminated` and `info`, then `remember`, and last `observation`. An episode begins with
    `parameters`, `start` and `memory`, each with a random key of its own. `dt`, `backend`,
    `integrator` and `iterations` are as in `Scene.compile`.

    Args:
        scene: What to simulate.
        observation: Returns an array, or a dict of them.
        reward: Returns a number.
        terminated: Returns whether the episode is over. By default it never is.
        info: Returns a dict of whatever else is worth recording.
        command: Turns the action into actuator commands. By default the action is the commands.
        pushes: Returns external forces on bodies, as `jaxsim.step` takes them.
        remember: Returns the memory for the next step. By default it stays the same.
        parameters: From a key to `{name: value}` of the scene's parameters, for each episode.
        start: From `(model, state, key)` to the first state, usually by `jaxsim.place`.
        memory: From a key to the first memory: any pytree of arrays, such as a goal.
        control_every: The number of time steps for which an action holds.
        episode_steps: The number of actions after which an episode is truncated.
        action_bounds: `(low, high)`, by default the actuators' own. It gives the action's shape,
            and nothing is clipped to it.
    """

    def __init__(
        self,
        scene: Scene,
        *,
        observation: Callable[[Transition], Any],
        reward: Callable[[Transition], Any],
        terminated: Callable[[Transition], Any] | None = None,
        info: Callable[[Transition], Mapping[str, Any]] | None = None,
        command: Callable[[Transition], Any] | None = None,
        pushes: Callable[[Transition], Mapping[str, Any]] | None = None,
        remember: Callable[[Transition], Any] | None = None,
        parameters: Callable[[Array], Mapping[str, Any]] | None = None,
        start: Callable[[Model, State, Array], State] | None = None,
        memory: Callable[[Array], Any] | None = None,
        control_every: int = 1,
        episode_steps: int | None = None,
        action_bounds: tuple[Any, Any] | None = None,
        dt: float | None = None,
        backend: Backend = "auto",
        integrator: Integrator | None = None,
        iterations: int = Options.iterations,
    ) -> None:
        if not isinstance(scene, Scene):
            raise SceneError(f"Env takes a Scene, not {scene!r:.40}. Read it with jaxsim.load.")
        of_steps = observation, reward, terminated, info, command, pushes, remember
        self._task = Task(*of_steps, memory, parameters, start)
        for name, function in vars(self._task).items():
            if not callable(function) and (
                function is not None or name in ("observation", "reward")
            ):
                raise SceneError(f"{name}: found {function!r:.40}. Give a function.")
        self.scene = scene
        self.control_every = whole_number("control_every", control_every, 1)
        self.episode_steps = (
            None if episode_steps is None else whole_number("episode_steps", episode_steps, 1)
        )
        self.dt = self.control_every * float(scene.dt if dt is None else checked_step(dt))
        self._options: dict[str, Any] = {"dt": dt, "clip": None, "backend": backend}
        self._options |= {"integrator": integrator, "iterations": iterations}
        self._build = functools.partial(loaded_of(scene).unsettled, **self._options)
        self.action_bounds = _read_bounds(action_bounds, self._build()[0])
        self._reset = jax.jit(lambda key: self._episodes().reset(key))
        self._step = jax.jit(lambda now, action: self._episodes().step(now, action, False))

    def __repr__(self) -> str:
        actions = self.action_bounds[0].size
        return f"<Env of {self.scene.title!r}: {actions} actions, every {self.dt:g} s>"

    def _episodes(self) -> Episodes:
        shape = self.action_bounds[0].shape
        return Episodes(self._task, self._build, shape, self.control_every, self.episode_steps)

    @property
    def model(self) -> Model:
        """The model with the scene's own parameters. `model_of` has those of an episode."""
        return loaded_of(self.scene).compile(None, **self._options)[0]

    def model_of(self, now: TimeStep) -> Model:
        """The model for `now.state`, with the parameters that were drawn for its episode."""
        return self._episodes().model_with(now._drawn)

    def reset(self, key: Any) -> TimeStep:
        """Start an episode. `key` is a JAX random key, or a seed."""
        now: TimeStep = self._reset(_read_key(key))
        return now

    def step(self, now: TimeStep, action: Any) -> TimeStep:
        """Take an action. If that ends the episode, the result holds the start of the next."""
        if not isinstance(now, TimeStep):
            raise SceneError(f"step: found {now!r:.40}. Give what `reset` or `step` returned.")
        if np.ndim(now.steps):
            raise SceneError("this is a batch of episodes. Apply the function to it with jax.vmap.")
        action, shape = numbers(action, "action"), self.action_bounds[0].shape
        require_shape("action", action, shape, remedy=f"Give the shape {shape}.")
        later: TimeStep = self._step(now, jnp.asarray(action, float))
        return later

    def run(
        self, policy: Callable[[Any], Any], key: Any = 0, steps: int | None = None
    ) -> Run[Scene]:
        """One episode as a `Run`, to `show` or `plot`, with a sample for each action.

        `policy` gives the action for an observation. It stops after `steps` actions at the latest.
        """
        if steps is None and self.episode_steps is None:
            raise SceneError("these episodes have no limit. Give steps, the most actions to take.")
        steps = whole_number("steps", self.episode_steps if steps is None else steps, 1)
        first = self.reset(key)
        commands = jax.jit(lambda now, action: self._episodes().commands(now, action))

        def moves(now: TimeStep) -> Iterator[tuple[State, Commands]]:
            for _ in range(steps):
                later = self.step(now, action := policy(now.observation))
                yield now.state, commands(now, jnp.asarray(action, float))
                if (now := later).done:
                    return

        scene, model = self.scene.replace(jax.device_get(first.parameters)), self.model_of(first)
        return run_from(*record_episode(loaded_of(scene), model, self.control_every, moves(first)))


def _read_key(key: Any) -> Array:
    if isinstance(key, Integral):
        return jax.random.key(int(key))
    if getattr(key, "dtype", None) == np.uint32 and key.shape[-1:] == (2,):
        key = jax.random.wrap_key_data(key)
    if not (isinstance(key, jax.Array) and jnp.issubdtype(key.dtype, jax.dtypes.prng_key)):
        raise SceneError(f"reset: found {key!r:.40}. Give a seed, or jax.random.key(seed).")
    if key.shape:
        raise SceneError("this is a batch of keys. Apply `reset` to it with jax.vmap.")
    return key


def _read_bounds(given: Any, model: Model) -> tuple[np.ndarray, np.ndarray]:
    count = len(model.names.actuators)
    if given is None:
        motors = model.actuators.motors
        low, high = (
            np.tile([-np.inf, np.inf], (count, 1)).T if motors is None else motors.commands.T
        )
        return np.where(low > -UNBOUNDED, low, -np.inf), np.where(high < UNBOUNDED, high, np.inf)
    if not (isinstance(given, tuple | list) and len(given) == 2):
        raise SceneError(f"action_bounds: found {given!r:.40}. Give (low, high).")
    low, high = (numbers(bound, "action_bounds") for bound in given)
    shape = low.shape or high.shape or (count,)
    if {low.shape, high.shape} - {(), shape} or not (low <= high).all():
        raise SceneError("action_bounds: give low and high one shape, with low at most high.")
    return np.broadcast_to(low, shape).copy(), np.broadcast_to(high, shape).copy()
