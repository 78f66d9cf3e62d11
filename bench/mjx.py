"""Times the six benchmark scenes on the CPU: the fused kernel, the XLA path, and MuJoCo's MJX.

    python -m bench.mjx [--dtype float32] [--gradient] [--engine NAME ...] [SCENE ...]

Every run has its own mass for the first body and its own gravity. `--gradient` times reverse mode,
from that body's last position to those two. Each engine and scene gets a process. It exits with
status 1 if a target is missed. `bench.gpu` does the like on a GPU.
"""

import argparse
import itertools
import os
import sys
from typing import NamedTuple

import jax

import jaxsim
from bench.peer import MuJoCo
from bench.processes import fresh_processes
from bench.scenes import PLAN, STEPS, shipped, sweeper, variations, varied
from bench.speed import best_time, timed
from jaxsim._compiler import core_count

ENGINES = ("mjx", "fused", "xla")
TARGETS = {"fused": 20, "xla": 3}  # Times MJX's speed.
ENOUGH_SECONDS, REPEATS = 3.0, 5


class Result(NamedTuple):
    runs: int
    speed: float  # Steps a second.
    compiling: float  # Seconds.


def run_count(name: str, engine: str) -> int:
    ours, theirs = PLAN[name]
    return (ours if engine == "fused" else theirs // 4) * core_count()


def mjx_run(peer: MuJoCo, gradient: bool):
    """The first body's last position, from the factors on mass and gravity."""
    from mujoco import mjx

    if gradient:  # MJX has no reverse mode with more. This also makes it faster.
        peer.model.opt.iterations = 1
    model, data = mjx.put_model(peer.model), mjx.put_data(peer.model, peer.start())

    def run(mass, gravity, steps=STEPS):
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
        return jax.lax.fori_loop(0, steps, step, start).xipos[1]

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
    run = mjx_run(MuJoCo(name), gradient) if engine == "mjx" else own_run(shipped(name), engine)
    one = jax.grad(lambda *own: run(*own).sum(), (0, 1)) if gradient else run
    factors = jax.device_put(tuple(variations(runs)))
    compiled = jax.jit(jax.vmap(one)).lower(*factors).compile()
    return lambda: jax.block_until_ready(compiled(*factors))


def measure(name: str, engine: str, dtype: str, gradient: bool) -> Result:
    jax.config.update("jax_enable_x64", dtype == "float64")
    runs, made = run_count(name, engine), []
    compiling = timed(lambda: made.append(prepare(name, engine, dtype, gradient, runs)))
    return Result(runs, runs * STEPS / best_time(made[0], REPEATS, ENOUGH_SECONDS), compiling)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=f"of {', '.join(PLAN)}")
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    parser.add_argument("--gradient", action="store_true")
    parser.add_argument("--engine", choices=ENGINES, action="append")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenes) - set(PLAN):
        parser.error(f"no scene named {unknown.pop()!r}")
    os.environ["JAX_PLATFORMS"] = "cpu"

    print(f"{arguments.dtype}, {STEPS} steps. Targets are in brackets.\n")
    print("| Scene | Engine | Runs | Steps/s | Times MJX | Compile, s |")
    print("|---" * 6 + "|")
    engines = [engine for engine in ENGINES if engine in (arguments.engine or ENGINES)]
    results, all_met = {}, True
    with fresh_processes() as pool:
        for name, engine in itertools.product(arguments.scenes or PLAN, engines):
            job = pool.submit(measure, name, engine, arguments.dtype, arguments.gradient)
            result = results[name, engine] = job.result()
            met, lead = True, ""
            if engine != "mjx" and (peer := results.get((name, "mjx"))):
                ratio, target = result.speed / peer.speed, TARGETS[engine]
                met, lead = ratio >= target, f"{ratio:.1f} ({target})"
            figures = f"{result.runs:,} | {result.speed:,.0f} | {lead} | {result.compiling:.0f}"
            print(f"| {name} | {engine} | {figures} |" + " MISSED" * (not met), flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
