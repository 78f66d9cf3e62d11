"""`single` and `vector`. Gymnasium is an extra, so their classes are imported only when called."""

from __future__ import annotations

from typing import Any

from jaxsim._base.errors import SceneError, import_extra
from jaxsim.envs._env import Env
from jaxsim.envs._make import make


def single(env: str | Env, *, dtype: Any = "float64", **options: Any) -> Any:
    """Wrap an `Env`, or the task that `make(env, **options)` gives, as a `gymnasium.Env`.

    It returns NumPy arrays, and needs `reset()` after an episode ends. A run that is not ok is
    truncated, and the info's `"status"` says why. The info of a reset is empty.
    """
    import_extra("gymnasium", "gymnasium", "envs.single")
    from jaxsim.envs._gymnasium import SingleEnv

    return SingleEnv(_read_env(env, options), dtype)


def vector(env: str | Env, num_envs: int = 1, *, dtype: Any = "float64", **options: Any) -> Any:
    """Wrap an `Env`, or the task of `make(env, **options)`, as a `gymnasium.vector.VectorEnv`.

    It returns NumPy arrays that you may keep and change. An episode restarts in the step that ends
    it (`AutoresetMode.SAME_STEP`), and that step's observation and info go to `infos["final_obs"]`
    and `infos["final_info"]`. A run that is not ok is truncated, and the info's `"status"` says
    why.

    `reset(seed=n)` seeds the episodes with `n`, `n + 1` and so on, a list seeds each one, and
    `None` goes on from `np_random`. `options={"reset_mask": mask}` restarts only some.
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
