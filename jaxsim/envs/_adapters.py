"""`single` and `vector`. Gymnasium is an extra, so their classes are imported only when called."""

from __future__ import annotations

from typing import Any

from jaxsim._base.errors import SceneError, import_extra
from jaxsim.envs._env import Env
from jaxsim.envs._make import make


def single(env: str | Env, *, dtype: Any = "float64", **options: Any) -> Any:
    """A `gymnasium.Env`, of an `Env` or of the task that `make(env, **options)` gives."""
    import_extra("gymnasium", "gymnasium", "envs.single")
    from jaxsim.envs._gymnasium import SingleEnv

    return SingleEnv(_read_env(env, options), dtype)


def vector(env: str | Env, num_envs: int = 1, *, dtype: Any = "float64", **options: Any) -> Any:
    """A `gymnasium.vector.VectorEnv`, of an `Env` or of the task that `make(env, **options)` gives.

    One kernel steps all of its episodes, and restarts each in the step that ends it.
    """
    import_extra("gymnasium", "gymnasium", "envs.vector")
    from jaxsim.envs._gymnasium import VectorEnv

    return VectorEnv(_read_env(env, options), num_envs, dtype)


def _read_env(env: str | Env, options: dict[str, Any]) -> Env:
    if isinstance(env, str):
        return make(env, **options)
    if not isinstance(env, Env):
        raise SceneError(f"env: found {env!r:.40}. Give an Env, or a task's name, like 'Ant-v5'.")
    if options:
        raise SceneError(f"{next(iter(options))}: this Env is already made. Give it the option.")
    return env
