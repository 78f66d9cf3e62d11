"""Times the six benchmark scenes on JAX's device: the fused kernel, the XLA path, and MuJoCo's MJX.

    python -m bench.mjx [--dtype float32] [--gradient] [--engine NAME ...] [SCENE ...]

Every run has its own mass for the first body and its own gravity. `--gradient` times reverse mode,
from that body's last position to those two. Each engine and scene gets a process. With a GPU they
compile side by side and then take it in turn, and jaxsim's results are checked against the CPU's.
It exits with status 1 if they differ, or if a target is missed.
"""

import argparse
import concurrent.futures
import multiprocessing
import os
import sys
from typing import NamedTuple

import jax
import numpy as np

import jaxsim
from bench.peer import MuJoCo
from bench.scenes import PLAN, STEPS, shipped, sweeper, variations, varied
from bench.speed import best_time, timed
from jaxsim._compiler import core_count

ENGINES = ("mjx", "fused", "xla")
GPU_RUNS = {"fused": 65536, "xla": 8192, "mjx": 8192}
TARGETS = {"cpu": {"fused": 20, "xla": 3}, "gpu": {"fused": 10, "xla": 3}}  # Times MJX's speed.
ENOUGH_SECONDS, REPEATS = 3.0, 5
CHECK_SECONDS, CHECK_RUNS = 0.2, 256  # Short, because chains and piles amplify rounding.
CHECK_METRES = {"float64": 1e-6, "float32": 1e-3}


class Result(NamedTuple):
    runs: int
    speed: float  # Steps a second.
    compiling: float  # Seconds.
    difference: float  # Metres from the CPU's result, at most; 0 if it was not compared.


def run_count(name: str, engine: str, gradient: bool) -> int:
    if jax.default_backend() != "cpu":
        return GPU_RUNS[engine] // (8 if gradient else 1)
    ours, theirs = PLAN[name]
    return (ours if engine == "fused" else theirs // 4) * core_count()


def mjx_run(name: str, gradient: bool):
    """The first body's last position, from the factors on mass and gravity."""
    from mujoco import mjx

    peer = MuJoCo(name)
    if gradient:  # MJX has no reverse mode with more. This also makes it faster.
        peer.model.opt.iterations = 1
    model, data = mjx.put_model(peer.model), mjx.put_data(peer.model, peer.start())

    def run(mass, gravity):
        own = model.tree_replace(
            {
                "body_mass": model.body_mass.at[1].multiply(mass),
                "body_inertia": model.body_inertia.at[1].multiply(mass),
                "opt.gravity": model.opt.gravity * gravity,
            }
        )
        first = mjx.step(own, data)  # It widens some of the integers, which a loop may not.
        start = jax.tree.map(lambda x, y: x.astype(y.dtype), data, first)
        step = jax.checkpoint(lambda _, now: mjx.step(own, now), prevent_cse=False)
        return jax.lax.fori_loop(0, STEPS, step, start).xipos[1]

    return run


def own_run(scene: jaxsim.Scene, backend: str):
    def run(mass, gravity):
        start = scene.compile(varied(scene, mass, gravity), backend=backend)
        return jaxsim.rollout(*start, STEPS, STEPS).body(scene.bodies[1])["position"][-1]

    return run


def prepare(name: str, engine: str, dtype: str, gradient: bool, runs: int):
    """Compiles, and gives the call to time."""
    if engine != "mjx" and not gradient:
        (sweep := sweeper(shipped(name), runs, dtype, engine))(0.0)
        return sweep
    run = mjx_run(name, gradient) if engine == "mjx" else own_run(shipped(name), engine)
    one = jax.grad(lambda *own: run(*own).sum(), (0, 1)) if gradient else run
    factors = jax.device_put(tuple(variations(runs)))
    compiled = jax.jit(jax.vmap(one)).lower(*factors).compile()
    return lambda: jax.block_until_ready(compiled(*factors))


def measure(name: str, engine: str, dtype: str, gradient: bool, compiled, turn) -> Result:
    try:
        jax.config.update("jax_enable_x64", dtype == "float64")
        runs, made, expected = run_count(name, engine, gradient), [], None
        compiling = timed(lambda: made.append(prepare(name, engine, dtype, gradient, runs)))
        if jax.default_backend() != "cpu" and engine != "mjx" and not gradient:
            with jax.default_device(jax.devices("cpu")[0]):
                expected = sweeper(shipped(name), CHECK_RUNS, dtype)(CHECK_SECONDS)
    finally:
        compiled.wait()
    (call,), difference = made, 0.0
    with turn:
        seconds = best_time(call, REPEATS, ENOUGH_SECONDS)
        if expected is not None:
            difference = np.abs(call(CHECK_SECONDS)[:CHECK_RUNS] - expected).max()
    return Result(runs, runs * STEPS / seconds, compiling, difference)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=f"of {', '.join(PLAN)}")
    parser.add_argument("--dtype", choices=list(CHECK_METRES), default="float64")
    parser.add_argument("--gradient", action="store_true")
    parser.add_argument("--engine", choices=ENGINES, action="append")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenes) - set(PLAN):
        parser.error(f"no scene named {unknown.pop()!r}")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The processes share one GPU.

    device, dtype = jax.devices()[0], arguments.dtype
    print(f"{device.device_kind}, {dtype}, {STEPS} steps. Targets are in brackets.\n")
    print("| Scene | Engine | Runs | Steps/s | Times MJX | Compile, s | From the CPU, m |")
    print("|---" * 7 + "|")
    engines = [engine for engine in ENGINES if engine in (arguments.engine or ENGINES)]
    jobs = [(name, engine) for name in arguments.scenes or PLAN for engine in engines]
    at_once = 1 if device.platform == "cpu" else len(jobs)
    context, results, all_met = multiprocessing.get_context("spawn"), {}, True
    with (
        context.Manager() as manager,
        concurrent.futures.ProcessPoolExecutor(at_once, context, max_tasks_per_child=1) as pool,
    ):
        shared = dtype, arguments.gradient, manager.Barrier(at_once), manager.Lock()
        futures = {job: pool.submit(measure, *job, *shared) for job in jobs}
        for (name, engine), future in futures.items():
            result = results[name, engine] = future.result()
            met, lead = result.difference < CHECK_METRES[dtype], ""
            if engine != "mjx" and (peer := results.get((name, "mjx"))):
                ratio, target = result.speed / peer.speed, TARGETS[device.platform][engine]
                met, lead = met and ratio >= target, f"{ratio:.1f} ({target})"
            check = f"{result.difference:.0e}" if result.difference else ""
            figures = f"{result.runs:,} | {result.speed:,.0f} | {lead} | {result.compiling:.0f}"
            print(
                f"| {name} | {engine} | {figures} | {check} |" + " MISSED" * (not met), flush=True
            )
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
