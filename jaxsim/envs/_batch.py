"""Episodes of an `Env` that are kept on the device, and shown in NumPy."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.arguments import numbers
from jaxsim._base.errors import SceneError
from jaxsim._runtime.precision import precision
from jaxsim.envs._env import Env
from jaxsim.envs._records import TimeStep


class Outcome(NamedTuple):
    """These fields of `TimeStep`. They are views of the device's memory, and cannot be written."""

    observation: Any
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    status: np.ndarray
    final_observation: Any
    info: dict[str, Any]


@jax.jit
@jax.vmap
def _merged(is_fresh: jax.Array, fresh: TimeStep, old: TimeStep) -> Any:
    return jax.tree.map(functools.partial(jax.lax.select, is_fresh), fresh, old)


class Batch:
    """`shape` is `(count,)`, or `()` for one episode without an axis."""

    def __init__(self, env: Env, shape: tuple[int, ...], dtype: Any) -> None:
        self._shape, self._dtype = shape, dtype
        self._actions = (*shape, *env.action_bounds[0].shape)
        self._reset = jax.jit(jax.vmap(env.reset)) if shape else env.reset
        # A batch's step writes over the last one's arrays, which XLA would otherwise copy first.
        self._step = jax.jit(jax.vmap(env.step), donate_argnums=0) if shape else env.step
        with precision(dtype):
            self._float = jnp.result_type(float)
            self.observation_types = jax.eval_shape(env.reset, jax.random.key(0)).observation
        self.now: TimeStep | None = None

    def _begun(self) -> TimeStep:
        if self.now is None:
            raise SceneError("no episode is under way. Call reset() first.")
        return self.now

    def reset(self, seeds: Sequence[int], mask: np.ndarray | None = None) -> Any:
        """The first observations. Episodes outside the mask go on."""
        # These are `jax.random.key(seed)`, which in float32 would drop all but 32 bits of a seed.
        words = np.array([divmod(seed % 2**64, 2**32) for seed in seeds], np.uint32)
        with precision(self._dtype):
            keys = jax.random.wrap_key_data(jnp.asarray(words.reshape(*self._shape, 2)))
            fresh = self._reset(keys)
            self.now = now = fresh if mask is None else _merged(mask, fresh, self._begun())
        return jax.tree.map(np.array, now.observation)

    def step(self, actions: Any) -> Outcome:
        given = numbers(actions, "action")  # A copy, which the caller cannot change under the step.
        if given.shape != self._actions:
            raise SceneError(
                f"action: found the shape {given.shape}. Give the shape {self._actions}."
            )
        with precision(self._dtype):
            self.now = self._step(self._begun(), given.astype(self._float, copy=False))
        shown = Outcome._make(getattr(self.now, field) for field in Outcome._fields)
        outcome: Outcome = jax.tree.map(np.asarray, shown)
        return outcome
