"""An `Env` in the form that Brax's trainers take."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.errors import SceneError, import_extra
from jaxsim._math.spatial import Array
from jaxsim.envs._env import Env
from jaxsim.envs._records import TimeStep


def _replicated(tree: Any, devices: Sequence[Any]) -> Any:
    """A copy on each device, along a new first axis."""
    # Under any other name than Brax gives that axis, its second epoch would compile again.
    mesh = jax.sharding.Mesh(np.array(devices), ("i",))
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("i"))
    return jax.tree.map(lambda x: jax.device_put(jnp.stack([x] * len(devices)), sharding), tree)


class ForBrax:
    """A batch of an `Env`, for Brax's `ppo.train(ForBrax(env), wrap_env=False, ...)`.

    Brax's own wrappers must stay off, as they restart every episode from one stored state. Its PPO
    learns nothing from a truncated step, so it needs no final observation. Its actions run from -1
    to 1, and `action` stretches them over the environment's bounds, where those are finite.

    Brax 0.14 calls `jax.device_put_replicated`, which JAX 0.10 has removed. Making a `ForBrax`
    puts that function back if it is missing.
    """

    def __init__(self, env: Env) -> None:
        if not isinstance(env, Env):
            raise SceneError(f"ForBrax takes an Env, not {env!r:.40}.")
        self._state = import_extra("brax.envs", "learn", "Training with Brax").State
        if not hasattr(jax, "device_put_replicated"):
            vars(jax)["device_put_replicated"] = _replicated
        self.env, (low, high) = env, env.action_bounds
        self.action_size = low.size
        is_bounded = np.isfinite(low) & np.isfinite(high)
        self._low, self._high = np.where(is_bounded, low, -1), np.where(is_bounded, high, 1)

    @property
    def observation_size(self) -> Any:
        """The length of an observation, or a dict of lengths."""
        seen = jax.eval_shape(self.env.reset, jax.random.key(0)).observation
        return jax.tree.map(lambda x: x.shape[-1], seen)

    def action(self, chosen: Array) -> Array:
        """Stretch an action of a Brax policy, from -1 to 1, over the environment's bounds."""
        share = (chosen.reshape(self._low.shape) + 1) / 2
        return self._low + share * (self._high - self._low)

    def _wrapped(self, now: TimeStep, steps: Array, total: Array) -> Any:
        """`steps` and `total` are the length and the return of the episode that took the step."""
        steps, done = steps.astype(float), now.done.astype(float)
        info = {"steps": steps, "truncation": (now.truncated & ~now.terminated).astype(float)}
        info |= {"episode_done": done, "episode_metrics": {"sum_reward": total, "length": steps}}
        metrics = {name: x.astype(float) for name, x in now.info.items() if np.ndim(x) == 1}
        # Brax casts every array of a state, which a random key does not allow.
        plain = dataclasses.replace(now, key=jax.random.key_data(now.key))
        return self._state(plain, now.observation, now.reward, done, metrics, info)

    def reset(self, keys: Array) -> Any:
        """Start an episode for each key, as a Brax `State`."""
        now = jax.vmap(self.env.reset)(keys)
        return self._wrapped(now, now.steps, now.reward)

    def step(self, state: Any, action: Array) -> Any:
        """Take a batch of Brax's actions."""
        plain = state.pipeline_state
        before = dataclasses.replace(plain, key=jax.random.wrap_key_data(plain.key))
        now = jax.vmap(self.env.step)(before, jax.vmap(self.action)(action))
        total = jnp.where(before.done, 0, state.info["episode_metrics"]["sum_reward"])
        return self._wrapped(now, before.steps + 1, total + now.reward)
