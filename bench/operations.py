"""Counts what each benchmark scene's kernel does in a step, and how near that is to the peak.

    python -m bench.operations [--dtype float32] [--depth N] [SCENE ...]

`--depth` also lists the share of each function of the physics, down to so many calls deep. The
counts are exact, so they can guide tuning on a busy machine. The peak is measured, on one core.
"""

import argparse
import collections
import os
from unittest import mock

import jax
import numpy as np
from jax.extend import core

from bench.scenes import PLAN_WITH_ROBOTS as PLAN
from bench.scenes import STEPS, benchmark_scene, sweeper
from bench.speed import REPEATS, timed
from jaxsim._compiler import fuse, lowering, machine
from jaxsim._compiler.ir import Block, Buffer, Store, Value, statements
from jaxsim._compiler.simd import LaneWriter

ARITHMETIC = {"fma": 2, "add": 1, "sub": 1, "mul": 1, "div": 1, "sqrt": 1}
LOOPS = ("loops.py", "time_loops.py")
COUNTED_RUNS, MOST_BLOCKS, LEAST_SHARE = 32, 100_000, 0.01


def peak(dtype: str) -> float:
    """Floating-point operations a second, in many short, independent chains of multiply-adds."""
    width, depth, turns, runs = 16, 8, 2000, 1024

    def turn(_, x):
        for _ in range(depth):
            x = x * x + 0.125
        return x

    with jax.enable_x64(dtype == "float64"):
        chains = jax.jit(jax.vmap(fuse(lambda x: jax.lax.fori_loop(0, turns, turn, x))))
        start = jax.numpy.zeros((runs, width))
        seconds = min(timed(lambda: chains(start).block_until_ready()) for _ in range(REPEATS))
    return 2 * width * depth * turns * runs / seconds


def callers(equation) -> list[str]:
    frames = equation.source_info.traceback.frames if equation.source_info.traceback else []
    own = [x for x in frames if "_physics" in x.file_name and not x.file_name.endswith(LOOPS)]
    return [frame.function_name.partition(".<locals>")[0] for frame in reversed(own)]


def executed(name: str, dtype: str) -> list[tuple[object, tuple[str, ...], float]]:
    """Each statement, the functions that wrote it, and how often a register's step runs it."""
    blocks, visits, origins, around = [], np.zeros(MOST_BLOCKS, np.int64), {}, []
    apply = lowering._Lowering._apply

    def noting(self, equation, inputs):
        block, before = self.block, len(self.block.body)
        around.append(equation)
        results = apply(self, equation, inputs)
        if new := block.body[before:]:
            origin = tuple(dict.fromkeys(x for own in around for x in callers(own)))
            is_call = any(True for _ in core.jaxprs_in_params(equation.params))
            for inner in (x for statement in new for x in statements(statement)):
                origins.setdefault(inner, origin + (equation.primitive.name,) * is_call)
        around.pop()
        return results

    class Counting(LaneWriter):
        def _block(self, block, *rest):
            place = visits[len(blocks) :].ctypes.data
            self._emit(f"atomicrmw add ptr inttoptr (i64 {place} to ptr), i64 1 monotonic")
            blocks.append(block)
            super()._block(block, *rest)

    with (
        mock.patch.object(lowering._Lowering, "_apply", noting),
        mock.patch.object(machine, "LaneWriter", Counting),
    ):
        scene = benchmark_scene(name)
        sweeper(scene, COUNTED_RUNS, dtype, "fused")()  # Not the kernel that is timed.
    found = []
    for block, count in zip(blocks, visits / (visits[0] * STEPS), strict=False):
        origin = origins.get(block, ())
        for statement in block.body:
            origin = origins.get(statement, origin)  # A repeated load takes its neighbour's.
            found += [(statement, origin, count)] * (not isinstance(statement, Buffer | Block))
    return found


def flops(statement) -> int:
    is_float = isinstance(statement, Value) and statement.varying and statement.dtype.kind == "f"
    return ARITHMETIC.get(statement.op, 0) if is_float else 0


def print_shares(found: list, depth: int) -> None:
    totals = collections.Counter()
    for _, origin, count in found:
        totals.update({origin[:level]: count for level in range(min(depth, len(origin)) + 1)})

    def place(path):
        return [(-totals[path[: level + 1]], name) for level, name in enumerate(path)]

    for path in sorted(totals, key=place)[1:]:
        if (share := totals[path] / totals[()]) > LEAST_SHARE:
            print(f"{share:8.1%}{'  ' * len(path)}{path[-1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=f"of {', '.join(PLAN)}")
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    parser.add_argument("--depth", type=int, default=0)
    arguments = parser.parse_args()
    os.environ |= {"JAXSIM_CACHE": "off", "JAXSIM_THREADS": "1"}
    most = peak(dtype := arguments.dtype)
    print(f"{dtype}. One core's peak is {most / 1e9:.0f} GFLOP/s.\n")
    print("| Scene | Operations a step | Loads and stores | FLOP a step | Share of the peak |")
    print("|---" * 5 + "|")
    for name in arguments.scenes or PLAN:
        found, runs = executed(name, dtype), PLAN[name][0]
        sweep = sweeper(benchmark_scene(name), runs, dtype)
        speed = runs * STEPS / min(timed(sweep) for _ in range(4))
        every = sum(count for _, _, count in found)
        memory = sum(
            n for x, _, n in found if isinstance(x, Store) or getattr(x, "op", 0) == "load"
        )
        work = sum(flops(x) * count for x, _, count in found)
        share = work * speed / most
        print(f"| {name} | {every:,.0f} | {memory / every:.0%} | {work:,.0f} | {share:.0%} |")
        print_shares(found, arguments.depth)


if __name__ == "__main__":
    main()
