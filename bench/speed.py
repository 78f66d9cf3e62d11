"""Times the nine benchmark scenes in jaxsim and in MuJoCo's threaded C `rollout`.

    python -m bench.speed [--dtype float32] [--avx2] [SCENE ...]

Each scene gets a fresh process, so that its compile time and peak memory are its own. In it the
two engines take turns, on the same cores, and each one's best time counts. Every run has its own
mass for the first body, or a robot's trunk, and its own gravity. With a GPU, jaxsim runs there,
and is also checked against its CPU results.
"""

import argparse
import os
import resource
import statistics
import sys
import time

import jax
import numpy as np

import jaxsim
from bench.accuracy import FIGURES, motion_of
from bench.peer import MuJoCo
from bench.processes import fresh_processes
from bench.scenes import PLAN, PLAN_WITH_ROBOTS, STEPS, benchmark_scene, shipped, sweeper
from bench.standing import STANCES, root_height
from jaxsim._compiler import core_count, machine

REPEATS = 9
# The ratios to reach. These are set for float64, and float32 must be no slower.
LEAST_RATIO = {
    "chain2": 25,
    "chain8": 20,
    "a1": 5,
    "go1": 5,
    "talos": 3,
    # What the first release reached on one processor. On another, measure that release again.
    "cube": 19,
}
# Of the six shipped scenes: the least ratio of any, and their geometric mean.
SHIPPED_RATIO, MEAN_RATIO = {"float64": 7, "float32": 12}, {"float64": 15, "float32": 28}
# MuJoCo's contacts are soft: with stiff ones, its own A1 stands 2.5 mm higher.
STANDING_SECONDS, STANDING_MM = 2, 5
LARGE_SWEEP, LARGE_SWEEP_MB = 100_000, 1000
GPU_RUNS = 16384
GPU_CHECK_SECONDS = 0.2  # Short, because chains and piles amplify rounding.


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


def with_only_avx2() -> None:
    """Kernels as for most laptops."""
    laptop = machine.Processor(machine.this_processor().triple, "haswell", "+avx,+avx2,+fma")
    machine.this_processor = lambda: laptop


def large_sweep(dtype: str) -> tuple[str, bool]:
    sweeper(shipped("cube"), LARGE_SWEEP, dtype)()
    peak = peak_megabytes()
    line = f"A sweep of {LARGE_SWEEP:,} cube runs peaks at {peak:.0f} MB ({LARGE_SWEEP_MB})."
    return line, peak < LARGE_SWEEP_MB


def gpu_difference(scene: jaxsim.Scene, dtype: str) -> float:
    """The furthest apart, in metres, that the two devices leave a body."""
    sweep = sweeper(scene, 256, dtype, "fused")  # Or so few runs would stay on the CPU.
    with jax.default_device(jax.devices("cpu")[0]):
        on_cpu = sweep(GPU_CHECK_SECONDS)
    return np.abs(sweep(GPU_CHECK_SECONDS) - on_cpu).max()


def accuracy(name: str, scene: jaxsim.Scene, peer: MuJoCo, dtype: str) -> tuple[str, bool]:
    """The last three cells of a row, and whether the figure is within its limit."""
    if name in STANCES:
        ours = root_height(name, scene, STANDING_SECONDS, dtype=dtype)
        error = 1e3 * abs(ours - peer.root_height(STANDING_SECONDS))
        label = f"base's height off MuJoCo's at {STANDING_SECONDS} s, mm"
        return f"{label} | {error:.2g} ({STANDING_MM}) |", error < STANDING_MM
    figure = FIGURES[name]
    error = figure.measure(motion_of(scene, figure.seconds, dtype=dtype))
    peer_error = figure.measure(peer.motion(figure.seconds))
    return f"{figure.label} | {error:.2g} ({figure.limit}) | {peer_error:.2g}", error < figure.limit


def measure(name: str, dtype: str) -> tuple[str, bool, float]:
    """One row of the table, whether its targets are met, and its ratio."""
    scene = benchmark_scene(name)
    on_gpu = jax.default_backend() != "cpu"
    runs, peer_runs = (count * core_count() for count in PLAN_WITH_ROBOTS[name])
    runs = GPU_RUNS if on_gpu else runs
    ours = sweeper(scene, runs, dtype)
    compiling = timed(ours) - timed(ours)
    peak = peak_megabytes()

    peer = MuJoCo(name)
    theirs = peer.sweeper(peer_runs)
    best = np.min([(timed(ours), timed(theirs)) for _ in range(REPEATS)], axis=0)
    speed, peer_speed = np.array([runs, peer_runs]) * STEPS / best
    figures, is_accurate = accuracy(name, scene, peer, dtype)

    ratio = speed / peer_speed
    target = max(LEAST_RATIO.get(name, 0), SHIPPED_RATIO[dtype] if name in PLAN else 0)
    met = ratio >= target and is_accurate
    row = (
        f"| {name} | {speed:,.0f} | {peer_speed:,.0f} | {ratio:.1f} ({target}) | {compiling:.1f} "
        f"| {peak:.0f} | {figures} |"
    )
    if on_gpu:
        difference = gpu_difference(scene, dtype)
        met &= difference < (1e-6 if dtype == "float64" else 1e-3)
        row += f" GPU against CPU: {difference:.1e} m"
    return row, met, ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    names = list(PLAN_WITH_ROBOTS)
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=f"of {', '.join(names)}")
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    parser.add_argument("--avx2", action="store_true", help="use no wider registers")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenes) - set(names):
        parser.error(f"no scene named {unknown.pop()!r}")

    os.environ["JAXSIM_CACHE"] = "off"  # Or a second run would report no compiling.
    print(f"{arguments.dtype}, {STEPS} steps, {core_count()} cores. Targets are in brackets.\n")
    print(
        "| Scene | Steps/s | MuJoCo steps/s | Ratio "
        "| Compile, s | Peak, MB | Accuracy | Ours | MuJoCo |"
    )
    print("|---" * 9 + "|")
    dtype, verdicts, ratios = arguments.dtype, [], {}

    def report(line: str, met: bool) -> None:
        print(line if met else f"{line} MISSED", flush=True)
        verdicts.append(met)

    with fresh_processes(with_only_avx2 if arguments.avx2 else None) as pool:
        for name in arguments.scenes or names:
            row, met, ratios[name] = pool.submit(measure, name, dtype).result()
            report(row, met)
        if not arguments.scenes:
            mean, target = statistics.geometric_mean(map(ratios.get, PLAN)), MEAN_RATIO[dtype]
            line = f"The shipped scenes' ratios have the geometric mean {mean:.1f} ({target})."
            report(f"\n{line}", mean >= target)
            report(*pool.submit(large_sweep, dtype).result())
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
