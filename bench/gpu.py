"""Checks and times jaxsim on a GPU, or reports what can be known without one.

    python -m bench.gpu [--out FILE] [--minutes N] [CASE ...]

Each measurement gets a process. They compile side by side, and take the GPU in turn, the weightiest
first. What is unfinished when the time is up is marked so. It exits with status 1 if the GPU
disagrees with the CPU, if one of jaxsim's measurements fails, or if a target is missed.
"""

import argparse
import os
import sys
from pathlib import Path

from bench.gpu_cases import GRADIENTS, ROBOTS, SCENES
from bench.gpu_jobs import DTYPES, Job, run_all
from bench.gpu_report import faults, report
from jaxsim._base.files import replacing
from jaxsim._compiler import core_count
from jaxsim._compiler.gpu import devices, toolkit

CASES = ("chain8", "cube", "walker", "go1", "humanoid", "planar", "controller")
CASES += tuple(name for name in SCENES if name not in CASES)
# Of the GPU's memory, for each process. Most is left for the one whose turn it is.
CONTEXT_BYTES = 3 * 2**30


def plan(cases: list[str], has_gpu: bool) -> list[Job]:
    def each(engine: str, dtype: str, among=CASES) -> list[Job]:
        return [Job(engine, case, dtype) for case in cases if case in among]

    single, double = DTYPES
    if not has_gpu:
        return [*each("ptxas", single), *each("ptxas", double), *each("waits", single, SCENES)]
    others = [name for name in SCENES if name not in ROBOTS]
    return [
        *each("kernel", single),
        *each("gradient", single, GRADIENTS),
        *each("warp", single, ROBOTS),
        *each("mjx", single, ROBOTS),
        *each("kernel", double),
        *each("cpu", single),
        *each("mjx", single, others),
        *each("warp", single, others),
        *each("xla", single, SCENES),
        *each("gradient", double, GRADIENTS),
        *each("mjx", double, SCENES),
        *each("xla", double, SCENES),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--out", type=Path, default=Path("out/gpu.md"))
    parser.add_argument("--minutes", type=float, default=9.5)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no case named {unknown.pop()!r}")
    # The processes share one GPU, and no compile time is that of a kernel from the disk.
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAXSIM_CACHE": "off"}
    if (gpu := devices.tightest_gpu()) is None:
        devices.mention_unusable_gpu()
        if not toolkit.ptxas():
            parser.error("there is neither a GPU nor ptxas. Install nvidia-cuda-nvcc-cu12.")
    at_once = min(core_count(), max(gpu.free_bytes // CONTEXT_BYTES, 1)) if gpu else core_count()
    jobs = plan(arguments.cases or list(CASES), bool(gpu))
    results = run_all(jobs, 60 * arguments.minutes, at_once)
    print(text := report(results, gpu))
    with replacing(arguments.out) as draft:
        draft.write_text(text, "utf-8")
    print(f"wrote {arguments.out}", file=sys.stderr)
    return 1 if faults(results) else 0


if __name__ == "__main__":
    sys.exit(main())
