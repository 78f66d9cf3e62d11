"""Times three scenarios in jaxsim and in pymunk, and holds both to the textbook.

    python -m bench.planar [SCENARIO ...]

The engines take turns on the same cores, and each one's best time counts.
"""

import argparse
import concurrent.futures
import itertools
import multiprocessing
import sys

import numpy as np
from scipy import special

import jaxsim
from bench import pymunk_scenes
from bench.pymunk_scenes import DT, G
from bench.speed import timed
from jaxsim._compiler import core_count

RUNS = 4096
SECONDS = 1.0
STEPS = round(SECONDS / DT)
REPEATS = 3
TARGET = 10
PACKED = 64  # Runs in one pymunk space, which spares it most of Python's cost for each call.


def atwood_speed(m2):
    return G * (m2 - 2) / (m2 + 2) * SECONDS


def incline_speed(angle):
    return G * (np.sin(np.radians(angle)) - 0.4 * np.cos(np.radians(angle))) * SECONDS


def pendulum_speed(amplitude):
    modulus, frequency = np.sin(np.radians(amplitude) / 2), np.sqrt(G / 2)
    phase = special.ellipk(modulus**2) - frequency * SECONDS
    return np.abs(4 * modulus * frequency * special.ellipj(phase, modulus**2)[1])


# The swept parameter and its range, the body that is watched, and its speed by the textbook.
PLAN = {
    "atwood": ("m2", (2.5, 4), "m2", atwood_speed),
    "incline-friction": ("angle", (28, 45), "block", incline_speed),
    "simple-pendulum": ("amplitude", (5, 60), "bob", pendulum_speed),
}


def measure(name: str, pool: concurrent.futures.Executor) -> tuple[str, bool]:
    """One row of the table, and whether the target is met."""
    parameter, span, body, textbook = PLAN[name]
    scene, values, speeds = jaxsim.scenario(name), np.linspace(*span, RUNS), {}

    def ours() -> None:
        output = f"{body}.velocity"
        table = jaxsim.sweep(scene, {parameter: values}, SECONDS, [output], progress=False)
        assert (table["status"] == "ok").all(), np.unique(table["status"])
        speeds["ours"] = np.linalg.norm(table[output].values, axis=-1)

    def theirs(together: int) -> float:
        shares = [share.tolist() for share in np.array_split(values, core_count())]
        repeated = map(itertools.repeat, (STEPS, together))
        results = pool.map(pymunk_scenes.simulate, itertools.repeat(name), shares, *repeated)
        parts, seconds = zip(*results, strict=True)
        speeds[together] = np.concatenate(parts)
        return max(seconds)

    compiling = timed(ours) - timed(ours)
    turns = [
        (min(timed(ours) for _ in range(3)), theirs(1), theirs(PACKED)) for _ in range(REPEATS)
    ]
    speed, alone, packed = RUNS * STEPS / np.min(turns, axis=0)
    errors = [np.abs(speeds[key] / textbook(values) - 1).max() for key in ("ours", 1)]
    row = (
        f"| {name} | {speed:,.0f} | {alone:,.0f} | {speed / alone:.1f} ({TARGET}) "
        f"| {speed / packed:.1f} | {compiling:.1f} | {errors[0]:.1e} | {errors[1]:.1e} |"
    )
    return row, speed / alone >= TARGET


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=f"of {', '.join(PLAN)}")
    names = parser.parse_args().names or list(PLAN)
    if unknown := set(names) - set(PLAN):
        parser.error(f"no benchmark named {unknown.pop()!r}")

    print(
        f"{RUNS} runs of {STEPS} steps, float64, {core_count()} cores. Targets are in brackets.\n"
    )
    print(
        "| Scenario | Steps/s | pymunk steps/s | Ratio | Ratio, packed "
        "| Compile, s | Our error | pymunk's error |"
    )
    print("|---" * 8 + "|")
    all_met, context = True, multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(core_count(), context) as pool:
        for name in names:
            row, met = measure(name, pool)
            print(row if met else f"{row} MISSED", flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
