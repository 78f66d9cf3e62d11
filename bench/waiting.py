"""Times what one user waits for: a first result or gradient, and one scene alone.

    python -m bench.waiting [first] [alone] [gradients] [chain]

It exits with status 1 if a target is missed.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import jax
import numpy as np

import jaxsim
from bench.gradients import in_float64, objective
from bench.growth import longer_chain
from bench.parts import parse_parts
from bench.peer import MuJoCo
from bench.processes import fresh_processes
from bench.scenes import PLAN, ROOT, STEPS, benchmark_scene, shipped_files, sweeper
from bench.speed import REPEATS, timed

QUICK, QUICK_SECONDS, COLD_SECONDS, WARM_SECONDS = ("cube", "chain8", "atwood"), 10, 30, 3
GRADIENT_SECONDS, CHAIN_SECONDS = 30, 8

Rows = Iterator[tuple[str, bool]]


def first() -> Rows:
    """From the start of a process to the end of a run of one second."""
    yield "| Scene | Cold, s | Warm, s |\n|---|---|---|", True
    compileall.compile_dir(ROOT / "jaxsim", quiet=1)  # As pip does, unless the install is editable.
    sources = {f"{x.parent.name}/{x.stem}": f"load({str(x)!r})" for x in shipped_files()}
    for name, source in {"atwood": "scenario('atwood')", **sources}.items():
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-c", f"import jaxsim; jaxsim.{source}.run(1.0)"]
            variables = os.environ | {"JAXSIM_CACHE": folder}
            cold, warm = (
                timed(lambda: subprocess.run(command, env=variables, check=True)) for _ in range(2)
            )
        most = QUICK_SECONDS if name.rpartition("/")[2] in QUICK else COLD_SECONDS
        row = f"| {name} | {cold:.1f} ({most}) | {warm:.1f} ({WARM_SECONDS}) |"
        yield row, cold <= most and warm <= WARM_SECONDS


def alone() -> Rows:
    """One `rollout` of one scene, against MuJoCo's, which then has one thread's work."""
    yield "| Scene | µs a step | MuJoCo | Ratio |\n|---|---|---|---|", True
    for name in (*PLAN, "go1"):
        start, theirs = benchmark_scene(name).compile(), MuJoCo(name).sweeper(1)
        ours = jax.jit(lambda *start: jaxsim.rollout(*start, STEPS, STEPS).state)
        calls = lambda: jax.block_until_ready(ours(*start)), theirs
        own, peer = np.min([[*map(timed, calls)] for _ in range(5 * REPEATS)], axis=0) * 1e6 / STEPS
        yield f"| {name} | {own:.1f} | {peer:.1f} | {peer / own:.2f} (1) |", own <= peer


def first_gradient(file) -> float:
    function, vector = objective(jaxsim.load(file), STEPS)
    return timed(lambda: jax.block_until_ready(jax.jit(jax.grad(function))(vector)))


def gradients() -> Rows:
    """Of a body's last position in every parameter, from an empty cache."""
    yield "| Scene | First gradient, s |\n|---|---|", True
    with fresh_processes() as pool:
        for file in shipped_files():
            seconds = pool.submit(in_float64, first_gradient, file).result()
            row = f"| {file.parent.name}/{file.stem} | {seconds:.1f} ({GRADIENT_SECONDS}) |"
            yield row, seconds <= GRADIENT_SECONDS


def compiling_chain() -> float:
    sweep = sweeper(jaxsim.from_dict(longer_chain(100)), 64, "float64")
    return timed(lambda: sweep(0))  # Any length of run has the same kernel.


def chain() -> Rows:
    with fresh_processes() as pool:
        seconds = pool.submit(compiling_chain).result()
    row = f"A sweep of a chain of 100 links compiles in {seconds:.1f} s ({CHAIN_SECONDS})."
    yield row, seconds <= CHAIN_SECONDS


def main() -> int:
    parts = {part.__name__: part for part in (first, alone, gradients, chain)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    chosen, all_met = parse_parts(parser, parts).parts, True
    os.environ["JAXSIM_CACHE"] = "off"
    jax.config.update("jax_enable_x64", True)
    for name in chosen:
        for row, met in parts[name]():
            print(row if met else f"{row} MISSED", flush=True)
            all_met &= met
        print()
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
