"""One engine on one scene of `bench.gpu`. It compiles at once, and waits its turn to run."""

import os
import time
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple
from unittest import mock

import jax
import numpy as np

from bench.gpu_cases import EARLY, case, gradient_case, humanoid_file
from bench.mjx import mjx_run
from bench.peer import MuJoCo
from bench.scenes import STEPS, variations
from bench.speed import best_time, timed
from jaxsim._compiler.gpu.launch import disagreement

SIZES, USUAL = (1024, 8192, 65536), 8192  # Runs in a batch.
COMPARED_RUNS = 256
REPEATS, ENOUGH_SECONDS = 3, 1.0
LONG_SECONDS = 10.0  # So long a first call is not repeated, as loading the code is little of it.


class Timing(NamedTuple):
    compiling: float  # Seconds, for the first batch.
    speeds: dict[int, float | None]  # Steps a second, by the runs. None if they do not fit.
    difference: float | None = None  # From the CPU's kernel, as in a first use's trial.
    cost: float | None = None  # Of a gradient, in runs.


def _compiled(function, runs: int):
    factors = tuple(map(jax.numpy.asarray, variations(runs)))
    compiled = jax.jit(jax.vmap(function)).lower(*factors).compile()
    return lambda: jax.block_until_ready(compiled(*factors))


def _speed(call, steps: int) -> float | None:
    try:
        first = timed(call)
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        return None
    return steps / (first if first > LONG_SECONDS else best_time(call, REPEATS, ENOUGH_SECONDS))


def _timing(function, sizes, steps: int, turn: AbstractContextManager, expected=None) -> Timing:
    began = time.perf_counter()
    calls = {sizes[0]: _compiled(function, sizes[0])}
    compiling, difference = time.perf_counter() - began, None
    calls |= {runs: _compiled(function, runs) for runs in sizes[1:]}
    with turn:
        if expected is not None:
            difference = disagreement(np.asarray(calls[sizes[0]]())[: len(expected), 0], expected)
        speeds = {runs: _speed(call, runs * steps) for runs, call in calls.items()}
    return Timing(compiling, speeds, difference)


def _on_the_cpu():
    return jax.default_device(jax.devices("cpu")[0])


def _expected(make, name: str) -> np.ndarray:
    with _on_the_cpu():
        return np.asarray(_compiled(make(name, "fused"), COMPARED_RUNS)())[:, 0]


def kernel(name: str, turn) -> Timing:
    return _timing(case(name, "fused"), SIZES, STEPS, turn, _expected(case, name))


def gradient(name: str, turn) -> Timing:
    expected, forward = _expected(gradient_case, name), _compiled(case(name, "fused", EARLY), USUAL)
    found = _timing(gradient_case(name, "fused"), [USUAL], EARLY, turn, expected)
    with turn:
        speeds = _speed(forward, USUAL * EARLY), found.speeds[USUAL]
    return found._replace(cost=speeds[0] / speeds[1] if all(speeds) else None)


def cpu(name: str, _) -> Timing:
    """On one core, as the others are busy compiling."""
    with _on_the_cpu(), mock.patch.dict(os.environ, JAXSIM_THREADS="1"):
        return _timing(case(name, "fused"), [COMPARED_RUNS], STEPS, nullcontext())


def xla(name: str, turn) -> Timing:
    return _timing(case(name, "xla", EARLY), [USUAL], EARLY, turn, _expected(case, name))


def _peer(name: str) -> MuJoCo:
    if name != "humanoid":
        return MuJoCo(name)
    # Its file asks for RK4, which is slower, and for a solver that MJX lacks.
    peer = MuJoCo(mjcf=humanoid_file().read_text())
    peer.model.opt.integrator = peer.api.mjtIntegrator.mjINT_EULER
    peer.model.opt.solver = peer.api.mjtSolver.mjSOL_NEWTON
    return peer


def mjx(name: str, turn) -> Timing:
    return _timing(mjx_run(_peer(name), gradient=False), [USUAL], STEPS, turn)


def _room(peer: MuJoCo) -> dict[str, int]:
    """For twice the most contacts and rows that MuJoCo has. Warp drops any beyond."""
    data, counts = peer.start(), [(12, 32)]  # Its own humanoid has twice these.
    for _ in range(STEPS):
        peer.api.mj_step(peer.model, data)
        counts.append((data.ncon, data.nefc))
    contacts, rows = 2 * np.max(counts, axis=0)
    return {"nconmax": int(contacts), "njmax": int(rows)}


def warp(name: str, turn) -> Timing:
    """As its own benchmarks run it: a step is captured once, and replayed. All runs are alike."""
    import mujoco_warp
    import warp as wp

    room, began = _room(peer := _peer(name)), time.perf_counter()
    model = mujoco_warp.put_model(peer.model)

    def fresh(runs: int):
        return mujoco_warp.put_data(peer.model, peer.start(), nworld=runs, **room)

    mujoco_warp.step(model, fresh(1))
    compiling = time.perf_counter() - began
    with turn:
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


def measure(engine: str, name: str, dtype: str, turn) -> Timing:
    engines = {own.__name__: own for own in (kernel, gradient, cpu, xla, mjx, warp)}
    with jax.enable_x64(dtype == "float64"):
        return engines[engine](name, turn)
