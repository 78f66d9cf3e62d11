"""Checks and times jaxsim on a GPU, or reports what can be known without one.

    python -m bench.gpu [--out FILE] [--minutes N] [CASE ...]

Each measurement gets a process. They compile side by side, and take the GPU in turn, the weightiest
first. What is unfinished when the time is up is marked so. It exits with status 1 if the GPU
disagrees with the CPU, if one of jaxsim's measurements fails, or if a target is missed.
"""

import argparse
import functools
import itertools
import multiprocessing.connection
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax

from bench import gpu_offline, gpu_timing
from bench.gpu_cases import EARLY, GRADIENTS, ROBOTS, SCENES
from bench.gpu_timing import NO_ROOM, SIZES, USUAL, Timing
from bench.scenes import STEPS
from jaxsim._base.files import replacing
from jaxsim._compiler import core_count
from jaxsim._compiler.gpu import devices, toolkit

CASES = ("chain8", "cube", "walker", "go1", "humanoid", "planar", "controller")
CASES += tuple(name for name in SCENES if name not in CASES)
DTYPES = ("float32", "float64")
CAPABILITY = "8.9"  # Without a GPU: that of an L4 or an RTX 4090.
TOLERANCES = {"float32": 1e-3, "float64": 1e-6}
TIMES_MJX, GRADIENT_COST = 10, 6
# Of the GPU's memory, for each process. Most is left for the one whose turn it is.
CONTEXT_BYTES = 3 * 2**30
LATE, FAILED, ABSENT = "out of time", "failed", "not installed"
IDLE, WAITING, HOLDING = range(3)


class Job(NamedTuple):
    engine: str
    case: str
    dtype: str


Results = dict[Job, Any]  # A measurement, or why there is none.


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


def _compiles_for_minutes(job: Job) -> bool:
    return job.engine in ("gradient", "xla") and job.case in ("go1", "walker")


def attempt(job: Job, take_turn: Callable[[], None]) -> Any:
    try:
        if job.engine == "ptxas":
            return gpu_offline.resources(job.case, job.dtype, CAPABILITY)
        if job.engine == "waits":
            return gpu_offline.host_waits(job.case)
        return gpu_timing.measure(*job, take_turn)
    except (ImportError, SystemExit) as error:  # The latter is for the stock robots.
        return f"{ABSENT}: {error}"
    except Exception as error:
        last = str(error).strip().rpartition("\n")[2]
        return f"{FAILED}: {type(error).__name__}: {last[:200]}"


class _Turns:
    """Gives the GPU to the first job in the plan that waits for it."""

    def __init__(self, context: Any, count: int) -> None:
        self._lock, self._states = context.Semaphore(), context.RawArray("b", count)

    def take(self, rank: int) -> None:
        self._states[rank] = WAITING
        while WAITING in self._states[:rank] or not self._lock.acquire(block=False):
            time.sleep(0.02)
        self._states[rank] = HOLDING

    def end(self, rank: int) -> None:
        """For the parent to call, once the job's process has gone and its memory is free."""
        state, self._states[rank] = self._states[rank], IDLE
        if state == HOLDING:
            self._lock.release()


def _serve(job: Job, take_turn: Callable[[], None], pipe: Any) -> None:
    os.setpgid(0, 0)  # So that its ptxas ends with it.
    pipe.send(attempt(job, take_turn))


def run_all(jobs: list[Job], seconds: float, at_once: int) -> Results:
    context, deadline = multiprocessing.get_context("spawn"), time.monotonic() + seconds
    results, running = dict.fromkeys(jobs, LATE), {}
    # Half of the processes may go to those that would otherwise start too late.
    early = [*filter(_compiles_for_minutes, jobs)][: at_once // 2]
    waiting = [*dict.fromkeys([*early, *jobs])][::-1]
    turns = _Turns(context, len(jobs))
    try:
        while (waiting or running) and (left := deadline - time.monotonic()) > 0:
            while waiting and len(running) < at_once:
                ours, theirs = context.Pipe(duplex=False)
                take_turn = functools.partial(turns.take, jobs.index(job := waiting.pop()))
                process = context.Process(target=_serve, args=(job, take_turn, theirs))
                process.start()
                theirs.close()
                running[ours] = job, process
            for pipe in multiprocessing.connection.wait(list(running), left):
                job, process = running.pop(pipe)
                try:
                    results[job] = pipe.recv()
                except EOFError:
                    results[job] = f"{FAILED}: its process died"
                process.kill()
                process.join()
                turns.end(jobs.index(job))
                said = results[job] if isinstance(results[job], str) else "done"
                print(f"{' '.join(job)}: {said}", file=sys.stderr, flush=True)
    finally:
        for _, process in running.values():
            try:
                os.killpg(process.pid, signal.SIGKILL)
            except ProcessLookupError:  # It has not yet got that far.
                process.kill()
            process.join()
    return results


def _table(title: str, heads: list[str], rows: list[list[str]]) -> list[str]:
    lines = [heads, ["---"] * len(heads), *(row + [""] * (len(heads) - len(row)) for row in rows)]
    return [title, "", *(f"| {' | '.join(line)} |" for line in lines), ""] if rows else []


def _cell(result: Any, show) -> str:
    return (
        ""
        if result is None
        else result.partition(":")[0]
        if isinstance(result, str)
        else show(result)
    )


def _rows(results: Results, engine: str, cells) -> list[list[str]]:
    return [
        [job.case, job.dtype, *([_cell(x, str)] if isinstance(x, str) else cells(job, x))]
        for job, x in results.items()
        if job.engine == engine
    ]


def _speeds(found: Timing) -> list[str]:
    fewer = f" ({found.steps} steps)" if found.steps else ""
    return [x if isinstance(x, str) else f"{x:,.0f}{fewer}" for x in found.speeds.values()]


def offline_report(results: Results) -> list[str]:
    def figures(_: Job, found: gpu_offline.Resources) -> list[str]:
        return [*(f"{count:,}" for count in found[:-1]), f"{found.seconds:.1f}"]

    heads = ["Registers", "Spill stores", "Spill loads", "Local memory", "Scratch", "ptxas, s"]
    about = f"A thread of each kernel at compute capability {CAPABILITY}. Memory is in bytes."
    waits = f"XLA's waits for the host, in {gpu_offline.WAITING_RUNS} runs."
    return [
        "**JAX has no NVIDIA GPU here, so nothing below has run on one.**",
        "",
        *_table(about, ["Case", "Type", *heads], _rows(results, "ptxas", figures)),
        *_table(
            waits, ["Case", "Type", "A step"], _rows(results, "waits", lambda _, x: [f"{x:.0f}"])
        ),
    ]


def device_report(results: Results) -> list[str]:
    others = {"cpu": "One CPU core", "xla": "XLA", "mjx": "MJX", "warp": "MuJoCo Warp"}

    def beside(job: Job, show) -> list[str]:
        return [_cell(results.get(job._replace(engine=engine)), show) for engine in others]

    def speeds(job: Job, found: Timing) -> list[str]:
        return [*_speeds(found), *beside(job, lambda x: _speeds(x)[0])]

    def compiling(job: Job, found: Timing) -> list[str]:
        return [f"{found.compiling:.0f}", *beside(job, lambda x: f"{x.compiling:.0f}")[1:]]

    def difference(found: Timing) -> str:
        return NO_ROOM if found.difference is None else f"{found.difference:.1e}"

    def agreement(job: Job, found: Timing) -> list[str]:
        rest = (results.get(job._replace(engine=engine)) for engine in ("xla", "gradient"))
        return [_cell(x, difference) for x in (found, *rest)]

    def gradient(_: Job, found: Timing) -> list[str]:
        cost = f"{found.cost:.1f}" if found.cost else ""
        return [*_speeds(found), cost, f"{found.compiling:.0f}"]

    first, names = ["Case", "Type"], list(others.values())
    return [
        *_table(
            f"The largest difference from the CPU after {EARLY} steps, as a share of the largest "
            "position or slope, or of 1 if that is more.",
            [*first, "Kernel", "XLA", "Gradient"],
            _rows(results, "kernel", agreement),
        ),
        *_table(
            f"Steps a second, over {STEPS} steps, by the runs in the kernel's batch. The others "
            f"on the GPU take {USUAL:,} runs, and XLA only {EARLY} steps.",
            [*first, *(f"{runs:,}" for runs in SIZES), *names],
            _rows(results, "kernel", speeds),
        ),
        *_table(
            f"Gradients of {USUAL:,} runs of {EARLY} steps.",
            [*first, "Steps/s", "Cost in runs", "Compile, s"],
            _rows(results, "gradient", gradient),
        ),
        *_table(
            "Seconds to compile, after the CPU's kernel and beside other compilations.",
            [*first, "Kernel", *names[1:]],
            _rows(results, "kernel", compiling),
        ),
    ]


def _has_speed(result: Any) -> bool:
    return isinstance(result, Timing) and not isinstance(result.speeds[USUAL], str)


def faults(results: Results) -> list[str]:
    found = []
    for job, result in results.items():
        name, is_peer = " ".join(job), job.engine in ("mjx", "warp")
        if isinstance(result, str) and result.startswith(FAILED) and not is_peer:
            found.append(f"{name} {result}")
        if not isinstance(result, Timing):
            continue
        if result.difference is None and job.engine in ("kernel", "gradient"):
            found.append(f"{name} ran {NO_ROOM}")
        if (result.difference or 0) > TOLERANCES[job.dtype]:
            found.append(f"{name} differs from the CPU by {result.difference:.1e}")
        if job.case not in ROBOTS or job.dtype != DTYPES[0]:
            continue
        if (result.cost or 0) > GRADIENT_COST:
            found.append(f"{name} costs {result.cost:.1f} runs, and the target is {GRADIENT_COST}")
        ours = results.get(job._replace(engine="kernel"))
        if is_peer and _has_speed(ours) and _has_speed(result):
            target = TIMES_MJX if job.engine == "mjx" else 1
            if (lead := ours.speeds[USUAL] / result.speeds[USUAL]) < target:
                found.append(f"the kernel is {lead:.2g} times {name}, and the target is {target}")
    return found


def report(results: Results, gpu: devices.Gpu | None) -> str:
    machine = f"{gpu.name}, {gpu.multiprocessors} multiprocessors" if gpu else "No GPU"
    lines = [
        "# jaxsim on a GPU",
        "",
        f"{machine}; {core_count()} cores; JAX {jax.__version__}.",
        "",
    ]
    lines += device_report(results) if gpu else offline_report(results)
    of_peers = (
        f"{' '.join(job)} {x}"
        for job, x in results.items()
        if job.engine in ("mjx", "warp") and isinstance(x, str) and x.startswith(FAILED)
    )
    lines += [f"- {line}" for line in itertools.chain(faults(results), of_peers)]
    if late := list(results.values()).count(LATE):
        lines.append(f"- {late} measurements ran out of time. Name cases, or raise --minutes.")
    return "\n".join(lines).rstrip() + "\n"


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
