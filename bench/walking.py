"""Go1 learns to walk from a cold start, and the same policy then walks in MuJoCo.

python -m bench.walking [FILE] [--steps N] [--episodes N]

MuJoCo runs the file as it is, with all its contacts, so the file needs a floor and position servos.
"""

import argparse
import os
import time
import warnings

BEGAN = time.perf_counter()
os.environ.setdefault("JAXSIM_CACHE", "off")

# ruff: noqa: E402
import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pandas as pd

import jaxsim
from bench import ppo
from bench.mjcf_models import SAMPLES, mujoco_twin
from jaxsim.envs import Env, Transition, walking

MOST_SECONDS, LEAST_SHARE = 600, 0.8


def summary(rewards, falls, ends, info) -> dict[str, float]:
    """Of each run's first episode. The arrays are (steps, runs)."""
    counts = np.cumsum(ends, axis=0) - ends == 0
    errors = {name: np.asarray(values)[counts].mean() for name, values in info.items()}
    return {
        "return": (rewards * counts).sum(axis=0).mean(),
        "speed error, m/s": errors["speed_error"],
        "turning error, rad/s": errors["turning_error"],
        "falls": (falls & counts).any(axis=0).mean(),
    }


def in_jaxsim(env: Env, policy, first) -> dict[str, float]:
    def advance(now, _):
        now = jax.vmap(env.step)(now, jax.vmap(policy)(now.observation))
        return now, (now.reward, now.terminated | (now.status != 0), now.done, now.info)

    return summary(*jax.device_get(jax.lax.scan(advance, first, length=env.episode_steps)[1]))


def in_mujoco(env: Env, twin, policy, first) -> dict[str, float]:
    """From the same starts and commands. jaxsim only turns MuJoCo's coordinates into frames."""
    task, (model, state), key = env._task, env.scene.compile(), jax.random.key(0)

    @jax.jit
    @jax.vmap
    def judge_and_act(qpos, qvel, action, memory, steps):
        seen = jaxsim.observe(model, jaxsim.place(model, state, qpos, qvel))
        verdict = task.judge(Transition(seen, action, seen, memory, steps, key))
        action = policy(task.look(Transition(seen, action, seen, verdict.memory, steps, key)))
        commands = task.act(model, Transition(seen, action, seen, verdict.memory, steps, key))
        return verdict, action, commands.rows[0]

    starts = np.asarray(jax.vmap(lambda own: jaxsim.observe(model, own).qpos)(first.state))
    runs, verdicts = [mujoco.MjData(twin) for _ in starts], []
    for run, qpos in zip(runs, starts, strict=True):
        run.qpos = qpos
    action, memory = jnp.zeros((len(runs), *env.action_bounds[0].shape)), first.memory
    for step in range(env.episode_steps + 1):
        qpos, qvel = np.array([run.qpos for run in runs]), np.array([run.qvel for run in runs])
        verdict, action, commands = judge_and_act(qpos, qvel, action, memory, first.steps + step)
        memory = verdict.memory
        verdicts.append((verdict.reward, verdict.terminated, verdict.terminated, verdict.info))
        for run, ctrl in zip(runs, np.asarray(commands), strict=True):
            run.ctrl = ctrl
            mujoco.mj_step(twin, run, round(env.dt / twin.opt.timestep))
    return summary(*jax.tree.map(lambda *rows: np.array(rows), *verdicts[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", nargs="?", default=SAMPLES / "unitree_go1" / "scene.xml")
    parser.add_argument("--steps", type=int, default=6_000_000, help="actions to learn from")
    parser.add_argument("--episodes", type=int, default=64, help="to judge the policy by")
    options = parser.parse_args()

    def report(now: ppo.Progress) -> None:
        seconds = time.perf_counter() - BEGAN
        print(f"{now.steps:>12,} steps {seconds:5.0f} s   return {now.mean_return:.0f}", flush=True)

    with warnings.catch_warnings(action="ignore", category=jaxsim.SceneWarning):
        env = walking(options.file, backend="fused")
        # Short episodes show it more starts and commands. It is judged on whole ones.
        lessons = walking(options.file, backend="fused", episode_steps=150)
    policy, curve = ppo.train(lessons, options.steps, report=report)
    seconds, busy = time.perf_counter() - BEGAN, time.process_time()

    first = jax.vmap(env.reset)(jax.random.split(jax.random.key(1), options.episodes))
    rows = {
        "standing still": in_jaxsim(env, lambda _: jnp.zeros(env.action_bounds[0].shape), first),
        "jaxsim": in_jaxsim(env, policy, first),
        "MuJoCo": in_mujoco(env, mujoco_twin(options.file), policy, first),
    }
    share = rows["MuJoCo"]["return"] / rows["jaxsim"]["return"]
    print(f"\n{options.episodes} episodes of {env.episode_steps * env.dt:g} s:")
    print(pd.DataFrame(rows).T.round(3))
    print(
        f"\nTraining: {curve[-1].steps:,} steps in {seconds:.0f} s ({MOST_SECONDS})"
        f"{', missed' * (seconds > MOST_SECONDS)}, with {busy:.0f} s of processor time"
    )
    print(f"In MuJoCo: {share:.0%} of the return ({LEAST_SHARE:.0%})", end="")
    print(", missed" * bool(share < LEAST_SHARE))


if __name__ == "__main__":
    main()
