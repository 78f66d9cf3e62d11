"""Gymnasium's two interfaces to an `Env`. Only `single` and `vector` import this."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from jaxsim._base.arguments import whole_number
from jaxsim._base.errors import SceneError, suggest
from jaxsim._runtime.results import status_words
from jaxsim.envs._batch import Batch
from jaxsim.envs._env import Env

Info = dict[str, Any]


class SingleEnv(gymnasium.Env[Any, Any]):
    """One episode at a time. `env` is the pure `Env`."""

    def __init__(self, env: Env, dtype: Any) -> None:
        self.env, self.dt, self._batch = env, env.dt, Batch(env, (), dtype)
        self.metadata = {"render_modes": [], "render_fps": round(1 / env.dt)}
        self.observation_space = _space_of(self._batch.observation_types)
        self.action_space = _action_space(env)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        _check_options(options, [])
        super().reset(seed=(seed := _read_seed(seed)))
        return self._batch.reset([_drawn(self.np_random) if seed is None else seed]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        found = self._batch.step(action)
        info = jax.tree.map(lambda x: np.array(x)[()], found.info)
        if found.status:
            info["status"] = str(status_words(found.status))
        if found.terminated or found.truncated:
            self._batch.now = None  # The next has begun, but the caller has not seen its start.
        observation = jax.tree.map(np.array, found.final_observation)
        return observation, float(found.reward), bool(found.terminated), bool(found.truncated), info


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, np.ndarray]):
    """Many episodes. `env` is the pure `Env`."""

    def __init__(self, env: Env, num_envs: int, dtype: Any) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.env, self.dt, self._batch = env, env.dt, Batch(env, (self.num_envs,), dtype)
        self.metadata = {"render_modes": [], "render_fps": round(1 / env.dt)}
        self.metadata["autoreset_mode"] = gymnasium.vector.AutoresetMode.SAME_STEP
        self.single_observation_space = _space_of(self._batch.observation_types)
        self.single_action_space = _action_space(env)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        """A seed gives the episodes `seed`, `seed + 1` and so on, and a list gives each its own."""
        _check_options(options, ["reset_mask"])
        mask = self._read_mask((options or {}).get("reset_mask"))
        if isinstance(seed, list | tuple) or np.ndim(seed):
            if len(seeds := list(map(_read_seed, seed))) != self.num_envs:
                raise SceneError(f"seed: found {len(seeds)}. Give one, or {self.num_envs}.")
            if given := [own for own in seeds if own is not None]:
                self.np_random = np.random.default_rng(given)
        else:
            super().reset(seed=(seed := _read_seed(seed)))
            seeds = [None if seed is None else seed + i for i in range(self.num_envs)]
        whole = [_drawn(self.np_random) if own is None else own for own in seeds]
        return self._batch.reset(whole, mask), {}

    def _read_mask(self, given: Any) -> np.ndarray | None:
        if given is None:
            return None
        if (mask := np.array(given)).dtype != bool or mask.shape != (self.num_envs,):
            raise SceneError(f"reset_mask: found {given!r:.40}. Give {self.num_envs} booleans.")
        return None if mask.all() else mask

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        found = self._batch.step(actions)
        done = found.terminated | found.truncated
        infos = _masked(found.info, ~done)
        if done.any():
            last = np.full(self.num_envs, None, object)
            for row in np.flatnonzero(done):
                last[row] = jax.tree.map(lambda x: np.array(x[row]), found.final_observation)
            infos |= {"final_obs": last, "_final_obs": done.copy()}
            infos |= _masked({"final_info": found.info}, done)
        if found.status.any():
            for own in (infos, infos["final_info"]):
                own["_status"] = found.status != 0
                own["status"] = np.where(own["_status"], status_words(found.status), np.array(None))
        observation, reward, terminated, truncated = jax.tree.map(np.array, found[:4])
        return observation, reward, terminated, truncated, infos


def _masked(info: Mapping[str, Any], mask: np.ndarray) -> Info:
    """Copies, with zeros outside the mask, and the mask beside each as `_key`."""

    def shown(values: np.ndarray) -> np.ndarray:
        return np.where(mask.reshape(-1, *[1] * (values.ndim - 1)), values, values.dtype.type(0))

    found: Info = {}
    for key, own in info.items() if mask.any() else ():
        found[key] = _masked(own, mask) if isinstance(own, Mapping) else jax.tree.map(shown, own)
        found[f"_{key}"] = mask.copy()
    return found


def _space_of(types: Any) -> spaces.Space[Any]:
    if isinstance(types, Mapping):
        return spaces.Dict({key: _space_of(own) for key, own in types.items()})
    if isinstance(types, tuple):
        return spaces.Tuple(map(_space_of, types))
    if not isinstance(types, jax.ShapeDtypeStruct):
        raise SceneError(
            f"observation: Gymnasium has no space for a {type(types).__name__}. "
            "Return an array, or a dict of them."
        )
    low, high = {"b": (0, 1), "u": (0, None)}.get(types.dtype.kind, (-np.inf, np.inf))
    high = np.iinfo(types.dtype).max if high is None else high
    return spaces.Box(low, high, types.shape, types.dtype)


def _action_space(env: Env) -> spaces.Box:
    low, high = (bound.astype(np.float32) for bound in env.action_bounds)
    return spaces.Box(low, high, low.shape, np.float32)


def _read_seed(seed: Any) -> int | None:
    if seed is not None and not (isinstance(seed, Integral) and int(seed) >= 0):
        raise SceneError(f"seed: found {seed!r:.40}. Give a whole number from 0, or None.")
    return None if seed is None else int(seed)


def _drawn(generator: np.random.Generator) -> int:
    return int(generator.integers(2**63))


def _check_options(options: Any, known: list[str]) -> None:
    if not isinstance(options, Mapping | None):
        raise SceneError(f"options: found {options!r:.40}. Give a dict, or None.")
    if unknown := [key for key in options or () if key not in known]:
        raise SceneError(f"reset has no option {unknown[0]!r}. {suggest(unknown[0], known)}")
