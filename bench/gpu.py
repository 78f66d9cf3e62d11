"""Times the six benchmark scenes on a GPU: the fused kernel, the XLA path, and MuJoCo's MJX.

    python -m bench.gpu [--dtype float32] [--engine NAME ...] [SCENE ...]

Each engine and scene gets a process. They compile side by side, and once all have, they take the
GPU in turn. Every run has its own mass for the first body and its own gravity. jaxsim's results are
checked against its own on the CPU.
"""

import argparse
import concurrent.futures
import multiprocessing
import os
import sys
from typing import NamedTuple

import jax
import numpy as np

from bench.speed import (
    PLAN,
    STEPS,
    MuJoCo,
    shipped,
    sweeper,
    timed,
    variations,
)

RUNS = {"fused": 65536, "xla": 8192, "mjx": 8192}
ENOUGH_SECONDS, REPEATS = 1.0, 5  # A timing is repeated until it has reached either.
CHECK_SECONDS, CHECK_RUNS = 0.2, 256  # Short, because chains and piles amplify rounding.
CHECK_METRES = {"float64": 1e-6, "float32": 1e-3}


class Result(NamedTuple):
    speed: float  # Steps a second.
    compiling: float  # Seconds.
    difference: float  # Metres from the CPU's result, at most.


def mjx_sweeper(name: str, runs: int):
    from mujoco import mjx

    peer = MuJoCo(name)
    model, data = mjx.put_model(peer.model), mjx.put_data(peer.model, peer.start())

    def one(mass, gravity, steps):
        own = model.tree_replace(
            {
                "body_mass": model.body_mass.at[1].multiply(mass),
                "body_inertia": model.body_inertia.at[1].multiply(mass),
                "opt.gravity": model.opt.gravity * gravity,
            }
        )
        first = mjx.step(own, data)  # It widens some of the integers, which a loop may not.
        shapes = jax.tree.map(lambda x, y: x.astype(y.dtype), data, first)
        return jax.lax.fori_loop(0, steps, lambda _, now: mjx.step(own, now), shapes).qpos

    batched, factors = jax.jit(jax.vmap(one, (0, 0, None))), variations(runs)

    def sweep(until: float = STEPS * peer.model.opt.timestep) -> np.ndarray:
        return np.asarray(batched(*factors, round(until / peer.model.opt.timestep)))

    return sweep


def measure(name: str, engine: str, dtype: str, compiled, turn) -> Result:
    try:
        jax.config.update("jax_enable_x64", dtype == "float64")
        scene = shipped(name)
        if engine == "mjx":
            sweep, expected = mjx_sweeper(name, RUNS[engine]), None
        else:
            sweep = sweeper(scene, RUNS[engine], dtype, engine)
            with jax.default_device(jax.devices("cpu")[0]):
                expected = sweeper(scene, CHECK_RUNS, dtype)(CHECK_SECONDS)
        compiling = timed(lambda: sweep(0.0))
    finally:
        compiled.wait()
    with turn:
        times: list[float] = []
        while sum(times) < ENOUGH_SECONDS and len(times) < REPEATS:
            times.append(timed(sweep))
        difference = np.nan
        if expected is not None:
            difference = np.abs(sweep(CHECK_SECONDS)[:CHECK_RUNS] - expected).max()
    return Result(RUNS[engine] * STEPS / min(times), compiling, difference)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=f"of {', '.join(PLAN)}")
    parser.add_argument("--dtype", choices=list(CHECK_METRES), default="float64")
    parser.add_argument("--engine", choices=list(RUNS), action="append")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenes) - set(PLAN):
        parser.error(f"no scene named {unknown.pop()!r}")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The processes share one GPU.

    print(f"{jax.devices()[0].device_kind}, {arguments.dtype}, {STEPS} steps.\n")
    print("| Scene | Engine | Runs | Steps/s | Compile, s | From the CPU, m |\n" + "|---" * 6 + "|")
    jobs = [(n, e) for e in arguments.engine or RUNS for n in arguments.scenes or PLAN]
    context, agree = multiprocessing.get_context("spawn"), True
    with (
        context.Manager() as manager,
        concurrent.futures.ProcessPoolExecutor(len(jobs), context) as pool,
    ):
        shared = arguments.dtype, manager.Barrier(len(jobs)), manager.Lock()
        futures = {pool.submit(measure, *job, *shared): job for job in jobs}
        for future in concurrent.futures.as_completed(futures):
            (name, engine), result = futures[future], future.result()
            agree &= engine == "mjx" or result.difference < CHECK_METRES[arguments.dtype]
            check = "" if engine == "mjx" else f"{result.difference:.0e}"
            figures = f"{RUNS[engine]:,} | {result.speed:,.0f} | {result.compiling:.0f} | {check}"
            print(f"| {name} | {engine} | {figures} |", flush=True)
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
