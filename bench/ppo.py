"""Brax's PPO on any `Env`, with networks and batches that suit a few processor cores."""

import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import jax
from brax.training.agents.ppo import networks
from brax.training.agents.ppo import train as ppo

from jaxsim.envs import Env, ForBrax

SETTINGS = {
    "num_envs": 256,
    "unroll_length": 10,
    "num_minibatches": 4,
    "batch_size": 64,  # Unrolls in a minibatch.
    "num_updates_per_batch": 4,
    "learning_rate": 1e-3,
    "learning_rate_schedule": "ADAPTIVE_KL",
    "desired_kl": 0.03,
    "discounting": 0.95,
    "gae_lambda": 0.9,
    "reward_scaling": 0.1,
    "entropy_cost": 5e-3,
    "clipping_epsilon": 0.2,
    "max_grad_norm": 1.0,
    "normalize_observations": True,
    "num_eval_envs": 16,
    "deterministic_eval": True,
}


class Progress(NamedTuple):
    steps: int
    seconds: float  # Since `train` was called, with compilation and evaluation.
    mean_return: float  # Of the policy without its noise.
    metrics: dict  # Brax's own.


def train(
    env: Env,
    steps: int,
    *,
    reports: int = 10,
    report: Callable[[Progress], None] = lambda _: None,
    hidden: tuple[int, ...] = (64, 64),
    noise: float = 0.3,
    **settings,
) -> tuple[Callable, list[Progress]]:
    """The policy, from an observation to an action, and its learning curve.

    `noise` is the actions' first spread, over half their range. `settings` are `ppo.train`'s.
    """
    adapted, curve, began = ForBrax(env), [], time.perf_counter()

    def record(count, metrics):
        mean_return = float(metrics["eval/episode_reward"])
        curve.append(Progress(count, time.perf_counter() - began, mean_return, metrics))
        report(curve[-1])

    make_networks = functools.partial(
        networks.make_ppo_networks,
        policy_hidden_layer_sizes=hidden,
        value_hidden_layer_sizes=hidden,
        distribution_type="normal",
        noise_std_type="log",
        init_noise_std=noise,
        mean_kernel_init_fn=lambda: jax.nn.initializers.zeros,  # It starts with the action 0.
    )
    make_policy, weights, _ = ppo.train(
        adapted,
        steps,
        wrap_env=False,
        episode_length=env.episode_steps,
        network_factory=make_networks,
        num_evals=reports + 1,
        progress_fn=record,
        **SETTINGS | settings,
    )
    choose = make_policy(jax.device_get(weights), deterministic=True)
    return lambda observation: adapted.action(choose(observation, None)[0]), curve
