"""Times `walker` in closed loop, against an open-loop `rollout` of the same commands.

    python -m bench.control [--dtype float32]

A 64-64 network reads `qpos` and `qvel` every 10 steps. It runs inside the kernel, and then in a
user's own `lax.scan` over `vmap(step)`. All three make the same motion, so only the loop differs.
"""

import argparse
import itertools
import sys

import jax
import jax.numpy as jnp
import numpy as np

import jaxsim
from bench.scenes import STEPS, shipped
from bench.speed import REPEATS, timed
from jaxsim._compiler import core_count

EVERY, WIDTHS, RUNS_PER_CORE = 10, (64, 64), 256
LEAST_SHARE = {"in the kernel": 0.7, "scan over vmap(step)": 0.5}


def random_network(key, sizes):
    keys = jax.random.split(key, len(sizes) - 1)
    return [
        (jax.random.normal(own, (inputs, outputs)) / inputs**0.5, jnp.zeros(outputs))
        for own, (inputs, outputs) in zip(keys, itertools.pairwise(sizes), strict=True)
    ]


def apply_network(layers, x):
    for weights, bias in layers:
        x = jnp.tanh(x @ weights + bias)
    return x


def loops():
    """The three ways to run the batch. Each gives the last positions."""
    model, state = shipped("walker").compile(backend="fused")
    seen, runs = jaxsim.observe(model, state), RUNS_PER_CORE * core_count()
    sizes = (seen.qpos.size + seen.qvel.size, *WIDTHS, len(model.actuators.target))
    layers = random_network(jax.random.key(0), sizes)
    speeds = 0.1 * jax.random.normal(jax.random.key(1), (runs, seen.qvel.size))
    starts = jax.vmap(lambda qvel: jaxsim.place(model, state, qvel=qvel))(speeds)

    def policy(seen):
        change = apply_network(layers, jnp.concatenate([seen.qpos, seen.qvel]))
        return model.actuators.target + 0.2 * change

    def closed(state, every=STEPS):
        return jaxsim.rollout(model, state, STEPS, every, policy, control_every=EVERY)

    def opened(state, rows):
        return jaxsim.rollout(model, state, STEPS, STEPS, rows).state.position

    def by_hand(states):
        def period(states, _):
            commands = jax.vmap(lambda own: policy(jaxsim.observe(model, own)))(states)

            def step(states, _):
                return jax.vmap(jaxsim.step, (None, 0, 0))(model, states, commands), None

            return jax.lax.scan(step, states, length=EVERY)[0], None

        return jax.lax.scan(period, states, length=STEPS // EVERY)[0].position

    rows = jax.vmap(lambda own: closed(own, EVERY).controls[:-1].repeat(EVERY, axis=0))(starts)
    jobs = {
        "open loop": (jax.vmap(opened), starts, rows),
        "in the kernel": (jax.vmap(lambda own: closed(own).state.position), starts),
        "scan over vmap(step)": (by_hand, starts),
    }

    def ready(function, *arguments):
        compiled = jax.jit(function)
        return lambda: np.asarray(compiled(*arguments))

    return {name: ready(*job) for name, job in jobs.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    dtype = parser.parse_args().dtype
    jax.config.update("jax_enable_x64", dtype == "float64")
    runs = loops()
    ends = [run() for run in runs.values()]
    best = np.min([[timed(run) for run in runs.values()] for _ in range(REPEATS)], axis=0)
    print(f"{dtype}, {len(ends[0])} runs of {STEPS} steps, {core_count()} cores.\n")
    print("| Loop | Steps/s | Share of open loop | Median distance from its end, m |")
    print("|---" * 4 + "|")
    verdicts = []
    for name, seconds, end in zip(runs, best, ends, strict=True):
        share, least = best[0] / seconds, LEAST_SHARE.get(name, 1)
        apart = np.median(np.abs(end - ends[0]).max(axis=(1, 2)))
        row = (
            f"| {name} | {len(end) * STEPS / seconds:,.0f} | {share:.2f} ({least}) | {apart:.1g} |"
        )
        print(row + " MISSED" * bool(share < least))
        verdicts.append(share >= least)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
