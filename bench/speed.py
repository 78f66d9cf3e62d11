"""Times the six benchmark scenes in jaxsim and in MuJoCo's threaded C `rollout`.

    python -m bench.speed [--dtype float32] [SCENE ...]

Each scene gets a fresh process, so that its compile time and peak memory are its own. In it the
two engines take turns, on the same cores, and each one's best time counts. Every run has its own
mass for the first body and its own gravity. With a GPU, jaxsim runs there, and is also checked
against its CPU results.
"""

import argparse
import concurrent.futures
import copy
import multiprocessing
import resource
import statistics
import sys
import time
from pathlib import Path

import jax
import numpy as np

import jaxsim
from bench.accuracy import FIGURES, Motion, motion_of
from jaxsim._compiler import core_count

ROOT = Path(__file__).parent.parent
STEPS = 500
REPEATS = 9
# Runs for each core, in jaxsim and in MuJoCo: about a second's work.
PLAN = {
    "chain2": (2048, 512),
    "chain8": (1024, 256),
    "cube": (2048, 256),
    "stack5": (256, 64),
    "balls27": (128, 24),
    "walker": (256, 128),
}
# The ratios to reach: in each scene, and in their geometric mean.
LEAST_RATIO, MEAN_RATIO = {"float64": 2, "float32": 4}, {"float64": 6, "float32": 12}
LARGE_SWEEP, LARGE_SWEEP_MB = 100_000, 1000
GPU_RUNS = 16384
GPU_CHECK_SECONDS = 0.2  # Short, because chains and piles amplify rounding.


def shipped(name: str) -> jaxsim.Scene:
    return jaxsim.load(ROOT / "scenes" / "rig" / f"{name}.rig")


def shipped_files() -> list[Path]:
    return [x for x in sorted(ROOT.glob("scenes/*/*.*")) if x.suffix in (".json", ".rig", ".urdf")]


def variations(runs: int) -> np.ndarray:
    """Factors on mass and on gravity."""
    return np.random.default_rng(0).uniform(0.9, 1.1, (runs, 2)).T


def varied(scene: jaxsim.Scene, mass, gravity) -> dict:
    name = f"{scene.bodies[1]}.mass"
    return {name: scene.parameters()[name] * mass, "world.gravity.y": -9.81 * gravity}


def sweeper(scene: jaxsim.Scene, runs: int, dtype: str, backend: str = "auto"):
    body, values = scene.bodies[1], varied(scene, *variations(runs))

    def sweep(until: float = STEPS * scene.dt) -> np.ndarray:
        table = jaxsim.sweep(
            scene, values, until, paired=True, dtype=dtype, backend=backend, progress=False
        )
        assert (table["status"] == "ok").all(), np.unique(table["status"])
        return table[f"{body}.position"].values

    return sweep


class MuJoCo:
    def __init__(self, name: str) -> None:
        import mujoco.rollout  # Only after jaxsim's memory has been measured.

        self.api = mujoco
        self.model = mujoco.MjModel.from_xml_path(str(ROOT / "bench" / "mujoco" / f"{name}.xml"))

    def start(self):
        data = self.api.MjData(self.model)
        self.api.mj_resetDataKeyframe(self.model, data, 0)
        return data

    def sweeper(self, runs: int):
        """Models, outputs and threads are all made beforehand, outside the timing."""
        api, data, models = self.api, self.start(), []
        for mass, gravity in variations(runs).T:
            model = copy.copy(self.model)
            model.body_mass[1] *= mass
            model.body_inertia[1] *= mass
            model.opt.gravity *= gravity
            api.mj_setConst(model, self.start())
            models.append(model)
        whole = api.mjtState.mjSTATE_FULLPHYSICS
        first = np.empty(api.mj_stateSize(self.model, whole))
        api.mj_getState(self.model, data, first, whole)
        arguments = {
            "initial_state": np.tile(first, (runs, 1)),
            "control": np.tile(data.ctrl, (runs, STEPS, 1)) if self.model.nu else None,
            "state": np.zeros((runs, STEPS, len(first))),
        }
        workers = [self.start() for _ in range(core_count())]
        pool = api.rollout.Rollout(nthread=core_count())
        return lambda: pool.rollout(models, workers, nstep=STEPS, **arguments)

    def motion(self, seconds: float) -> Motion:
        api, data, samples = self.api, self.start(), []
        self.model.opt.enableflags |= api.mjtEnableBit.mjENBL_ENERGY
        for _ in range(round(seconds / self.model.opt.timestep) + 1):
            api.mj_step(self.model, data)  # Leaves the derived quantities of the step's start.
            axes = data.xmat[1:].reshape(-1, 3, 3)
            samples.append((data.xipos[1:].copy(), axes.copy(), data.energy.sum()))
        return Motion(*map(np.array, zip(*samples, strict=True)))


def timed(function) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def best_time(function, repeats: int, enough_seconds: float, measure=timed) -> float:
    """The shortest of `repeats` timings, or of fewer once they add up to `enough_seconds`."""
    times = list[float]()
    while len(times) < repeats and sum(times) < enough_seconds:
        times.append(measure(function))
    return min(times)


def peak_megabytes() -> float:
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def large_sweep(dtype: str) -> tuple[str, bool]:
    sweeper(shipped("cube"), LARGE_SWEEP, dtype)()
    peak = peak_megabytes()
    line = f"A sweep of {LARGE_SWEEP:,} cube runs peaks at {peak:.0f} MB ({LARGE_SWEEP_MB})."
    return line, peak < LARGE_SWEEP_MB


def gpu_difference(scene: jaxsim.Scene, dtype: str) -> float:
    """The furthest apart, in metres, that the two devices leave a body."""
    sweep = sweeper(scene, 256, dtype)
    with jax.default_device(jax.devices("cpu")[0]):
        on_cpu = sweep(GPU_CHECK_SECONDS)
    return np.abs(sweep(GPU_CHECK_SECONDS) - on_cpu).max()


def measure(name: str, dtype: str) -> tuple[str, bool, float]:
    """One row of the table, whether its targets are met, and its ratio."""
    scene, figure = shipped(name), FIGURES[name]
    on_gpu = jax.default_backend() != "cpu"
    runs, peer_runs = (count * core_count() for count in PLAN[name])
    runs = GPU_RUNS if on_gpu else runs
    ours = sweeper(scene, runs, dtype)
    compiling = timed(ours) - timed(ours)
    peak = peak_megabytes()

    peer = MuJoCo(name)
    theirs = peer.sweeper(peer_runs)
    best = np.min([(timed(ours), timed(theirs)) for _ in range(REPEATS)], axis=0)
    speed, peer_speed = np.array([runs, peer_runs]) * STEPS / best
    error = figure.measure(motion_of(scene, figure.seconds, dtype=dtype))
    peer_error = figure.measure(peer.motion(figure.seconds))

    ratio, target = speed / peer_speed, LEAST_RATIO[dtype]
    met = ratio >= target and error < figure.limit
    row = (
        f"| {name} | {speed:,.0f} | {peer_speed:,.0f} | {ratio:.1f} ({target}) | {compiling:.1f} "
        f"| {peak:.0f} | {figure.label} | {error:.2g} ({figure.limit}) | {peer_error:.2g} |"
    )
    if on_gpu:
        difference = gpu_difference(scene, dtype)
        met &= difference < (1e-6 if dtype == "float64" else 1e-3)
        row += f" GPU against CPU: {difference:.1e} m"
    return row, met, ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=f"of {', '.join(PLAN)}")
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenes) - set(PLAN):
        parser.error(f"no scene named {unknown.pop()!r}")

    print(f"{arguments.dtype}, {STEPS} steps, {core_count()} cores. Targets are in brackets.\n")
    print(
        "| Scene | Steps/s | MuJoCo steps/s | Ratio "
        "| Compile, s | Peak, MB | Accuracy | Ours | MuJoCo |"
    )
    print("|---" * 9 + "|")
    dtype, verdicts, ratios = arguments.dtype, [], []

    def report(line: str, met: bool) -> None:
        print(line if met else f"{line} MISSED", flush=True)
        verdicts.append(met)

    fresh = {"mp_context": multiprocessing.get_context("spawn"), "max_tasks_per_child": 1}
    with concurrent.futures.ProcessPoolExecutor(1, **fresh) as pool:
        for name in arguments.scenes or PLAN:
            row, met, ratio = pool.submit(measure, name, dtype).result()
            report(row, met)
            ratios.append(ratio)
        if not arguments.scenes:
            mean, target = statistics.geometric_mean(ratios), MEAN_RATIO[dtype]
            report(f"\nThe ratios' geometric mean is {mean:.1f} ({target}).", mean >= target)
            report(*pool.submit(large_sweep, dtype).result())
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
