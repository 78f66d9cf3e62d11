"""One engine on one scene of `bench.gpu`. It compiles at once, and waits its turn to run."""

import math
import os
import time
from typing import NamedTuple
from unittest import mock

import jax
import numpy as np

from bench.gpu_cases import EARLY, ROBOTS, case, gradient_case, humanoid_file
from bench.mjx import mjx_run
from bench.peer import MuJoCo
from bench.scenes import STEPS, variations
from bench.speed import best_time, timed
from jaxsim._compiler.gpu.launch import disagreement

SIZES, USUAL = (1024, 8192, 65536), 8192  # Runs in a batch.
COMPARED_RUNS = 256
REPEATS, ENOUGH_SECONDS = 3, 1.0
LONG_SECONDS = 2.5  # All measurements share one GPU, so none goes on to more runs after this.
SURE_SECONDS = 10.0  # So long a first call is not repeated, as loading the code is little of it.
TRIAL_STEPS = 4
NO_ROOM, TOO_LONG = "out of memory", "left out"


class Timing(NamedTuple):
    compiling: float  # Seconds, for the first batch.
    speeds: dict[int, float | str]  # By the runs: steps a second, or why there is no figure.
    difference: float | None = None  # From the CPU's kernel, as in a first use's trial.
    cost: float | None = None  # Of a gradient, in runs.
    steps: int | None = None  # If fewer than planned.


def _compiled(function, runs: int, *shared):
    """A call, which takes any `shared` arguments anew."""
    factors = tuple(map(jax.numpy.asarray, variations(runs)))
    batched = jax.vmap(function, (0, 0, *[None] * len(shared)))
    compiled = jax.jit(batched).lower(*factors, *shared).compile()
    return lambda *shared: jax.block_until_ready(compiled(*factors, *shared))


def _run(call) -> tuple[float, np.ndarray | None]:
    """The seconds that it takes and what it gives, which is None if memory does not suffice."""
    results = []
    try:
        first = timed(lambda: results.append(call()))
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        return math.inf, None
    seconds = first if first > SURE_SECONDS else best_time(call, REPEATS, ENOUGH_SECONDS)
    return seconds, np.asarray(results[0][:COMPARED_RUNS])


def _timing(function, sizes, steps: int, take_turn, expected=None) -> Timing:
    began = time.perf_counter()
    calls = {sizes[0]: _compiled(function, sizes[0])}
    compiling, difference = time.perf_counter() - began, None
    calls |= {runs: _compiled(function, runs) for runs in sizes[1:]}
    speeds: dict[int, float | str] = dict.fromkeys(sizes, TOO_LONG)
    take_turn()
    for runs, call in calls.items():
        seconds, found = _run(call)
        if found is None:
            speeds[runs] = NO_ROOM
            continue
        speeds[runs] = runs * steps / seconds
        if expected is not None:
            difference = max(disagreement(found[: len(expected), 0], expected), difference or 0.0)
        if seconds > LONG_SECONDS and runs >= USUAL:
            break
    return Timing(compiling, speeds, difference)


def _on_the_cpu():
    return jax.default_device(jax.devices("cpu")[0])


def _expected(make, name: str) -> np.ndarray:
    with _on_the_cpu():
        return np.asarray(_compiled(make(name, "fused"), COMPARED_RUNS)())[:, 0]


def kernel(name: str, take_turn) -> Timing:
    return _timing(case(name, "fused"), SIZES, STEPS, take_turn, _expected(case, name))


def gradient(name: str, take_turn) -> Timing:
    expected, forward = _expected(gradient_case, name), _compiled(case(name, "fused", EARLY), USUAL)
    found = _timing(gradient_case(name, "fused"), [USUAL], EARLY, take_turn, expected)
    if isinstance(speed := found.speeds[USUAL], str):
        return found
    return found._replace(cost=USUAL * EARLY / speed / _run(forward)[0])


def cpu(name: str, _) -> Timing:
    """On one core, as the others are busy compiling."""
    with _on_the_cpu(), mock.patch.dict(os.environ, JAXSIM_THREADS="1"):
        return _timing(case(name, "fused"), [COMPARED_RUNS], STEPS, lambda: None)


def xla(name: str, take_turn) -> Timing:
    return _timing(case(name, "xla", EARLY), [USUAL], EARLY, take_turn, _expected(case, name))


def _peer(name: str) -> MuJoCo:
    if name != "humanoid":
        return MuJoCo(name)
    # Its file asks for RK4, which is slower, and for a solver that MJX lacks.
    peer = MuJoCo(mjcf=humanoid_file().read_text())
    peer.model.opt.integrator = peer.api.mjtIntegrator.mjINT_EULER
    peer.model.opt.solver = peer.api.mjtSolver.mjSOL_NEWTON
    return peer


def mjx(name: str, take_turn) -> Timing:
    """Unless it is for a target, it takes only the first steps that it has time for."""
    run, began = mjx_run(_peer(name), gradient=False), time.perf_counter()
    if name in ROBOTS and not jax.enable_x64.value:
        return _timing(run, [USUAL], STEPS, take_turn)
    call = _compiled(run, USUAL, STEPS)
    compiling = time.perf_counter() - began
    take_turn()
    trial, found = _run(lambda: call(TRIAL_STEPS))
    if found is None:
        return Timing(compiling, {USUAL: NO_ROOM})
    steps = min(TRIAL_STEPS * math.ceil(LONG_SECONDS / trial), STEPS)
    seconds = trial if steps == TRIAL_STEPS else timed(lambda: call(steps))
    speeds = {USUAL: USUAL * steps / seconds}
    return Timing(compiling, speeds, steps=steps if steps < STEPS else None)


def _room(peer: MuJoCo) -> dict[str, int]:
    """For twice the most contacts and rows that MuJoCo has. Warp drops any beyond."""
    data, counts = peer.start(), [(12, 32)]  # Its own humanoid has twice these.
    for _ in range(STEPS):
        peer.api.mj_step(peer.model, data)
        counts.append((data.ncon, data.nefc))
    contacts, rows = 2 * np.max(counts, axis=0)
    return {"nconmax": int(contacts), "njmax": int(rows)}


def warp(name: str, take_turn) -> Timing:
    """As its own benchmarks run it: a step is captured once, and replayed. All runs are alike."""
    import mujoco_warp
    import warp as wp

    room, began = _room(peer := _peer(name)), time.perf_counter()
    model = mujoco_warp.put_model(peer.model)

    def fresh(runs: int):
        return mujoco_warp.put_data(peer.model, peer.start(), nworld=runs, **room)

    mujoco_warp.step(model, fresh(1))
    compiling = time.perf_counter() - began
    take_turn()
    data = fresh(USUAL)
    with wp.ScopedCapture() as capture:
        mujoco_warp.step(model, data)
    wp.capture_launch(capture.graph)
    wp.synchronize()
    began = time.perf_counter()
    for _ in range(STEPS):
        wp.capture_launch(capture.graph)
    wp.synchronize()
    seconds = time.perf_counter() - began
    flags = mujoco_warp.OverflowType
    if (data.overflow.numpy() & (flags.NEFC | flags.BROADPHASE | flags.NARROWPHASE)).any():
        raise OverflowError("it dropped contacts")
    return Timing(compiling, {USUAL: USUAL * STEPS / seconds})


def measure(engine: str, name: str, dtype: str, take_turn) -> Timing:
    """`take_turn` waits for the GPU, which is then this process's until it ends."""
    engines = {own.__name__: own for own in (kernel, gradient, cpu, xla, mjx, warp)}
    with jax.enable_x64(dtype == "float64"):
        return engines[engine](name, take_turn)
