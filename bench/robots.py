"""Loads every URDF file of `example-robot-data`, and runs it for a second, fixed and floating.

    python -m bench.robots [--load-only] [--cache] [NAME ...]

A NAME picks the files whose names contain it. The robots are limp, and the floating ones fall on
the floor. Each file gets a fresh process, so that compiled programs do not pile up. A valid file
fails if a mesh is left out or its status is not ok, and an invalid one unless its fault is named.
"""

import argparse
import concurrent.futures
import multiprocessing
import os
import sys
import time
import warnings
from pathlib import Path

import jaxsim
from bench.robot_data import urdf_files

SECONDS, RECORD_EVERY = 1.0, 100
# What the refusal of each invalid file must say.
INVALID = {
    "alex_description/alex_psyonic_hands": "the mimic of 'Left_index_q2'",
    "romeo_description/romeo_laas_small": "the inertia of '",
    "ur_description/ur3": "it has 0 links",
}


def trial(path: Path, floating: bool, fault: str | None, load_only: bool) -> tuple[str, bool]:
    """Three cells of the table, and whether the file did as it should."""
    started = time.perf_counter()
    try:
        scene = jaxsim.load(path, floating=floating)
    except jaxsim.SceneError as error:
        message = str(error).removeprefix(f"{path}: ")
        return f"refused: {message} | |", fault is not None and fault in message
    loaded = time.perf_counter()
    if fault is not None:
        return "loaded, though invalid | |", False
    if lost := [line for line in scene.warnings if "not simulated: its mesh" in line]:
        return f"{lost[0]} | {loaded - started:.1f} |", False
    if load_only:
        return f"loaded | {loaded - started:.1f} |", True
    status = str(scene.run(SECONDS, RECORD_EVERY).status)
    return f"{status} | {loaded - started:.1f} | {time.perf_counter() - loaded:.1f}", status == "ok"


def row(name: str, path: Path, load_only: bool) -> tuple[str, bool]:
    warnings.simplefilter("ignore", jaxsim.SceneWarning)
    trials = [trial(path, floating, INVALID.get(name), load_only) for floating in (False, True)]
    cells, verdicts = zip(*trials, strict=True)
    return f"| {name} | {' | '.join(cells)} |", all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="such as go1, or talos_data/")
    parser.add_argument("--load-only", action="store_true", help="do not run them")
    parser.add_argument("--cache", action="store_true", help="use kernels compiled earlier")
    arguments, files = parser.parse_args(), urdf_files()
    if unknown := [part for part in arguments.names if not any(part in name for name in files)]:
        parser.error(f"no file's name contains {unknown[0]!r}")
    chosen = [name for name in files if any(part in name for part in arguments.names or [""])]
    if not arguments.cache:
        os.environ["JAXSIM_CACHE"] = "off"

    print("A run's time includes its compilation.\n")
    print("| File | Fixed | Load, s | Run, s | Floating | Load, s | Run, s |")
    print("|---" * 7 + "|")
    failed = []
    for name in chosen:
        with concurrent.futures.ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn")
        ) as pool:
            try:
                line, passed = pool.submit(row, name, files[name], arguments.load_only).result()
            except Exception as error:  # One crash must not hide the other files' results.
                line, passed = f"| {name} | {error!r:.200} |", False
        print(line if passed else f"{line} FAILED", flush=True)
        failed += [name] * (not passed)
    print(f"\n{len(chosen) - len(failed)} of {len(chosen)} files do as they should.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
