"""The report of `bench.gpu`, and its verdict on agreement and speed."""

import itertools
from typing import Any

import jax

from bench import gpu_offline
from bench.gpu_cases import EARLY, ROBOTS
from bench.gpu_jobs import CAPABILITY, DTYPES, FAILED, LATE, Job, Results
from bench.gpu_timing import NO_ROOM, SIZES, USUAL, Timing
from bench.scenes import STEPS
from jaxsim._compiler import core_count
from jaxsim._compiler.gpu import devices

TOLERANCES = {"float32": 1e-3, "float64": 1e-6}
TIMES_MJX, GRADIENT_COST = 10, 6


def _table(title: str, heads: list[str], rows: list[list[str]]) -> list[str]:
    lines = [heads, ["---"] * len(heads), *(row + [""] * (len(heads) - len(row)) for row in rows)]
    return [title, "", *(f"| {' | '.join(line)} |" for line in lines), ""] if rows else []


def _cell(result: Any, show) -> str:
    if isinstance(result, str):
        return result.partition(":")[0]
    return "" if result is None else show(result)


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
