"""Learning by gradients through the simulator, from a cold start, in float32.

    python -m bench.learning cartpole [--seed N]
    python -m bench.learning cheetah [--seconds 100]

The cart-pole learns to swing up. The half-cheetah learns to run for the same time by gradients and
by Brax's PPO, and both policies are then scored here and in Gymnasium's own environment.
Times include compilation.
"""

import argparse
import functools
import os
import sys
import time

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxsim
from bench.control import apply_network, random_network
from bench.scenes import ROOT

SWING_UP_SECONDS, UPRIGHT = 60, 0.98  # The least cosine in the last of six seconds.
HORIZON, EPISODES = 16, 64  # The actions that a gradient goes back through, and the batch.
CHEETAH = "HalfCheetah-v5"
_FOR_RUNNING = {"discounting": 0.98, "gae_lambda": 0.95, "unroll_length": 20}


def quiet_network(key, sizes):
    """It starts with small actions."""
    *hidden, (weights, bias) = random_network(key, sizes)
    return [*hidden, (weights / 10, bias)]


def improver(loss, rate):
    """Adam's first moments, and one step of it. `loss` also gives what to call it with next."""
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate, b2=0.95))

    @jax.jit
    def improve(layers, moments, given):
        slopes, given = jax.grad(loss, has_aux=True)(layers, given)
        change, moments = optimiser.update(slopes, moments)
        return optax.apply_updates(layers, change), moments, given

    return optimiser.init, improve


def swing_up(seed: int) -> bool:
    began, updates = time.perf_counter(), 1000
    model, state = jaxsim.load(ROOT / "scenes/urdf/cartpole.urdf").compile(dt=0.01)

    def path_of(layers, steps, qpos, qvel):
        def policy(seen):
            (x, angle), (speed, spin) = seen.qpos, seen.qvel
            felt = jnp.array([x, jnp.sin(angle), jnp.cos(angle), speed / 2, spin / 3])
            return {"slide": 20 * apply_network(layers, felt)}

        start = jaxsim.place(model, state, qpos, qvel)
        return jaxsim.rollout(model, start, steps, 4, policy, control_every=4)

    def loss(layers, key):
        key, draw = jax.random.split(key)
        starts = jax.random.uniform(draw, (2, 32, 2), minval=-1) * np.array(
            [[[1, np.pi]], [[1, 3]]]
        )
        path = jax.vmap(functools.partial(path_of, layers, 240))(*starts)
        (x, angle), spin, force = path.qpos.T, path.qvel.T[1], path.controls.T[0]
        rushing = (1 + jnp.cos(angle)) * spin**2
        return jnp.mean(1 - jnp.cos(angle) + 0.03 * (x**2 + rushing) + 3e-4 * force**2), key

    start, improve = improver(loss, optax.cosine_decay_schedule(0.005, updates))
    layers = quiet_network(key := jax.random.key(seed), (5, 32, 32, 1))
    moments = start(layers)
    for _ in range(updates):
        layers, moments, key = jax.block_until_ready(improve(layers, moments, key))
    seconds = time.perf_counter() - began

    hanging = np.linspace([0, np.pi - 0.25], [0, np.pi + 0.25], 64)
    angles = jax.vmap(functools.partial(path_of, layers, 600))(hanging, 0 * hanging).qpos[..., 1]
    raised = (jnp.cos(angles[:, -25:]).min(axis=1) > UPRIGHT).mean()
    met = bool(seconds < SWING_UP_SECONDS and raised >= 0.9)
    line = f"Learnt in {seconds:.0f} s ({SWING_UP_SECONDS}); {raised:.0%} of the poles end upright."
    print(line + " MISSED" * (not met))
    return met


def by_gradients(env, seconds: float, seed: int):
    """Each update follows a short stretch of every episode, which then goes on from there."""
    began = time.perf_counter()
    now = jax.vmap(env.reset)(jax.random.split(key := jax.random.key(seed), EPISODES))
    sizes = (now.observation.shape[1], 64, 64, env.action_bounds[0].size)

    def policy(layers, observation):
        return apply_network(layers, observation / np.repeat([1, 10], [8, 9]))  # Angles, rates.

    def loss(layers, now):
        def step(now, _):
            now = jax.vmap(env.step)(now, policy(layers, now.observation))
            return now, now.reward.mean()

        now, rewards = jax.lax.scan(step, now, length=HORIZON)
        return -rewards.mean(), now

    start, improve = improver(loss, 0.003)
    layers, steps = quiet_network(key, sizes), 0
    moments = start(layers)
    while time.perf_counter() - began < seconds:
        layers, moments, now = jax.block_until_ready(improve(layers, moments, now))
        steps += HORIZON * EPISODES
    return functools.partial(policy, layers), steps, time.perf_counter() - began


def by_ppo(env, steps: int, seed: int):
    from bench import ppo  # Brax is slow to import.

    policy, curve = ppo.train(env, steps, reports=2, seed=seed, **_FOR_RUNNING)
    return policy, curve[-1].steps, curve[-1].seconds


def returns(env, policy):
    def episode(key):
        def step(now, _):
            now = env.step(now, policy(now.observation))
            return now, now.reward

        return jax.lax.scan(step, env.reset(key), length=env.episode_steps)[1].sum()

    return jax.jit(jax.vmap(episode))(jax.random.split(jax.random.key(1000), 32))


def returns_in_mujoco(policy, parts: int, episodes: int = 8):
    """With each of the file's steps cut into so many parts."""
    envs, act = gymnasium.make_vec(CHEETAH, episodes, "sync"), jax.jit(jax.vmap(policy))
    for own in envs.envs:
        own.unwrapped.model.opt.timestep /= parts
        own.unwrapped.frame_skip *= parts
    observations, total = envs.reset(seed=0)[0], 0
    for _ in range(envs.spec.max_episode_steps):
        observations, rewards, *_ = envs.step(np.asarray(act(observations)))
        total += rewards
    return total


def cheetah(seconds: float, ppo_steps: int, seed: int) -> None:
    print("| Method | Actions | Seconds | Return, mean ± sd | In MuJoCo | At a fifth of its step |")
    print("|---" * 6 + "|")
    for name, train, budget in (("Gradients", by_gradients, seconds), ("PPO", by_ppo, ppo_steps)):
        jax.clear_caches()
        policy, steps, taken = train(env := jaxsim.envs.make(CHEETAH), budget, seed)
        scores = returns(env, policy), *(returns_in_mujoco(policy, parts) for parts in (1, 5))
        cells = " | ".join(f"{own.mean():.0f} ± {own.std():.0f}" for own in scores)
        print(f"| {name} | {steps:,} | {taken:.0f} | {cells} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=["cartpole", "cheetah"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=100, help="of learning by gradients")
    parser.add_argument("--ppo-steps", type=int, default=3_000_000, help="about as long")
    given = parser.parse_args()
    os.environ.setdefault("JAXSIM_CACHE", "off")
    if given.task == "cartpole":
        return 0 if swing_up(given.seed) else 1
    cheetah(given.seconds, given.ppo_steps, given.seed)
    return 0


if __name__ == "__main__":
    sys.exit(main())
