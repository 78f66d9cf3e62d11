"""Measures what ten times the bodies cost, for a chain and for loose balls.

    python -m bench.growth [--dtype float32] [chain] [balls]

The larger scenes repeat the parts of `chain8` and `balls27`: a longer chain, and a wider heap of
the same depth. Each gets a fresh process and an empty cache, and is swept as in `bench.speed`.
Times are processor times. A run's memory is its model, its state and its share of the kernel's
scratch memory; the process's peak is mostly Python, JAX and LLVM.
"""

import argparse
import copy
import os
import sys
import time
from typing import NamedTuple
from unittest import mock

import jax

import jaxsim
from bench.piles import heap, rig_of
from bench.processes import fresh_processes
from bench.scenes import PLAN, STEPS, shipped, sweeper
from bench.speed import best_time, peak_megabytes
from jaxsim._compiler import core_count, program

ENOUGH_SECONDS, REPEATS = 60, 3
COMPILING_TARGET = 3


def longer_chain(links: int = 80) -> dict:
    """Level at the start, as `chain8` is."""
    document = shipped("chain8").to_dict()
    *_, link, hinge = document["entities"]
    for i in range(8, links):
        link, hinge = copy.deepcopy((link, hinge))
        link["id"], hinge["id"] = f"link{i}", f"link{i}-hinge"
        link["components"]["rig.spatial.transform"]["position"][0] += 0.5
        hinge["components"]["rig.sim.joint"] |= {"a": f"link{i}", "b": f"link{i - 1}"}
        document["entities"] += [link, hinge]
    return document


def wider_heap() -> dict:
    return rig_of(heap()).to_dict()


# The shipped scene, the larger one, and the most that time and memory may grow by.
FAMILIES = {"chain": ("chain8", longer_chain, 15), "balls": ("balls27", wider_heap, 25)}


class Cost(NamedTuple):
    step: float  # µs of one core, for one run.
    memory: float  # kB for one run.
    peak: float  # MB of the process.
    compiling: float  # s, with reading the document.


def processor_time(function) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def measure(document: dict, runs: int, dtype: str) -> Cost:
    start = time.process_time()
    scene = jaxsim.from_dict(document)
    sweep = sweeper(scene, runs, dtype, "fused")
    with mock.patch.object(program, "Kernel", wraps=program.Kernel) as made:
        sweep(0)  # Any length of run has the same kernel.
    compiling = time.process_time() - start
    scratch = max(code.scratch_bytes / code.lanes for (code, _), _ in made.call_args_list)
    seconds = best_time(sweep, REPEATS, ENOUGH_SECONDS, processor_time)
    with jax.enable_x64(dtype == "float64"):
        arrays = sum(leaf.nbytes for leaf in jax.tree.leaves(scene.compile()))
    step = 1e6 * seconds / (runs * STEPS)
    return Cost(step, (arrays + scratch) / 1000, peak_megabytes(), compiling)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=" or ".join(FAMILIES))
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    arguments = parser.parse_args()
    if unknown := set(arguments.families) - set(FAMILIES):
        parser.error(f"no family named {unknown.pop()!r}")
    os.environ["JAXSIM_CACHE"] = "off"

    print(f"{arguments.dtype}, {STEPS} steps, {core_count()} cores. Targets are in brackets.\n")
    print("| Scene | A step, µs | A run's memory, kB | Peak, MB | Compile, s |")
    print("|---" * 5 + "|")
    all_met = True
    with fresh_processes() as pool:
        for family in arguments.families or FAMILIES:
            name, larger, target = FAMILIES[family]
            runs, costs = PLAN[name][0] * core_count(), []
            sizes = {name: (shipped(name).to_dict(), runs), f"{name}0": (larger(), runs // 8)}
            for label, size in sizes.items():
                costs.append(pool.submit(measure, *size, arguments.dtype).result())
                print(f"| {label} | {' | '.join(f'{x:,.2f}' for x in costs[-1])} |", flush=True)
            limits = Cost(target, target, target, COMPILING_TARGET)
            growth = [(new / old, most) for old, new, most in zip(*costs, limits, strict=True)]
            met = all(ratio <= most for ratio, most in growth)
            cells = " | ".join(f"{ratio:.1f} ({most})" for ratio, most in growth)
            print(f"| Growth | {cells} |" + " MISSED" * (not met), flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
