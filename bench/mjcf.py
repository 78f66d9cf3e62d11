"""Times MJCF models under random commands, in jaxsim and in MuJoCo's threaded C `rollout`.

    python -m bench.mjcf [MODEL ...]

Both engines read the same file, with its own collisions, in float64. MuJoCo takes Euler steps where
the file says RK4. Every run has its own commands, drawn anew every ten steps over each actuator's
range, and gives its last state. Each model gets a fresh process, and no kernel is cached.
"""

import argparse
import operator
import os
import sys
import time
import warnings

import jax
import mujoco.rollout
import numpy as np

import jaxsim
from bench.mjcf_models import MODELS, mujoco_twin, random_commands
from bench.processes import fresh_processes
from bench.speed import timed
from jaxsim._compiler import core_count

STEPS, REPEATS = 500, 5
RUNS, PEER_RUNS, GRADIENT_RUNS = 128, 32, 32  # For each core.
# Each one's file, its keyframe, and the ratio to reach.
PLAN = {
    "half-cheetah": ("gymnasium/half_cheetah", None, 7),
    "ant": ("gymnasium/ant", None, 5),
    "go1": ("menagerie/unitree_go1", "home", 5),
    "humanoid": ("gymnasium/humanoid", None, 4),
    "h1": ("menagerie/unitree_h1", "home", 4),
}
FIRST_RESULT_SECONDS, GRADIENT_COST = 20, 6


def ending(name: str):
    """From a table of commands to the last state."""
    file, keyframe, _ = PLAN[name]
    model, state = jaxsim.load(MODELS[file], keyframe=keyframe).compile()
    return lambda commands: jaxsim.rollout(model, state, STEPS, STEPS, commands).state


def peer_of(name: str, commands: np.ndarray):
    file, keyframe, _ = PLAN[name]
    model = mujoco_twin(MODELS[file])
    if model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4:
        model.opt.integrator = mujoco.mjtIntegrator.mjINT_EULER
    workers, whole = (
        [mujoco.MjData(model) for _ in range(core_count())],
        mujoco.mjtState.mjSTATE_FULLPHYSICS,
    )
    if keyframe:
        mujoco.mj_resetDataKeyframe(model, workers[0], model.key(keyframe).id)
    first = np.empty(mujoco.mj_stateSize(model, whole))
    mujoco.mj_getState(model, workers[0], first, whole)
    states = np.zeros((len(commands), STEPS, len(first)))
    pool, first = mujoco.rollout.Rollout(nthread=core_count()), np.tile(first, (len(commands), 1))
    return lambda: pool.rollout(model, workers, first, commands, state=states)


def measure(name: str) -> tuple[str, bool]:
    jax.config.update("jax_enable_x64", True)
    warnings.simplefilter("ignore")  # Of visual meshes that are missing.
    runs, peer_runs, few = (count * core_count() for count in (RUNS, PEER_RUNS, GRADIENT_RUNS))
    commands = random_commands(mujoco_twin(MODELS[PLAN[name][0]]), runs, STEPS)
    on_device, began, end = jax.numpy.asarray(commands), time.perf_counter(), ending(name)
    batch = jax.jit(jax.vmap(lambda own: operator.attrgetter("position", "status")(end(own))))
    ok = (np.asarray(batch(on_device)[1]) == 0).mean()
    waited, peer = time.perf_counter() - began, peer_of(name, commands[:peer_runs])

    def ours() -> None:
        jax.block_until_ready(batch(on_device))

    best = np.min([(timed(ours), timed(peer)) for _ in range(REPEATS)], axis=0)
    speed, peer_speed = np.array([runs, peer_runs]) * STEPS / best
    slopes = jax.jit(jax.vmap(jax.grad(lambda own: end(own).position.sum())))
    backwards = min(timed(lambda: slopes(on_device[:few]).block_until_ready()) for _ in range(3))
    ratio, target, cost = speed / peer_speed, PLAN[name][2], backwards / few / (best[0] / runs)
    cells = [name, f"{speed:,.0f}", f"{peer_speed:,.0f}", f"{ratio:.1f} ({target})"]
    cells += [
        f"{waited:.0f} ({FIRST_RESULT_SECONDS})",
        f"{cost:.1f} ({GRADIENT_COST})",
        f"{ok:.0%}",
    ]
    is_quick = waited <= FIRST_RESULT_SECONDS and cost <= GRADIENT_COST
    return f"| {' | '.join(cells)} |", ratio >= target and is_quick and ok == 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(PLAN)}")
    names, verdicts = parser.parse_args().models or list(PLAN), []
    os.environ["JAXSIM_CACHE"] = "off"
    print(f"{STEPS} steps, {core_count()} cores. Targets are in brackets.\n")
    print("| Model | Steps/s | MuJoCo steps/s | Ratio | First result, s | Gradient, runs | ok |")
    print("|---" * 7 + "|")
    with fresh_processes() as pool:
        for name in names:
            row, met = pool.submit(measure, name).result()
            print(row if met else f"{row} MISSED", flush=True)
            verdicts.append(met)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
