"""One engine on one scene of `bench.gpu`. It compiles at once, and waits its turn to run."""

import time
from contextlib import AbstractContextManager
from typing import NamedTuple

import jax
import numpy as np

from bench.gpu_cases import EARLY, case, gradient_case, humanoid_file
from bench.mjx import mjx_run
from bench.peer import MuJoCo
from bench.scenes import STEPS, variations
from bench.speed import best_time
from jaxsim._compiler.gpu.launch import disagreement

SIZES, USUAL = (1024, 8192, 65536), 8192  # Runs in a batch.
COMPARED_RUNS = 256
REPEATS, ENOUGH_SECONDS = 3, 1.0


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
        call()
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        return None
    return steps / best_time(call, REPEATS, ENOUGH_SECONDS)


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
    expected = _expected(gradient_case, name)
    found = _timing(gradient_case(name, "fused"), [USUAL], EARLY, turn, expected)
    forward, speed = _timing(case(name, "fused", EARLY), [USUAL], EARLY, turn), found.speeds[USUAL]
    return found._replace(cost=speed and forward.speeds[USUAL] / speed)


def cpu(name: str, turn) -> Timing:
    with _on_the_cpu():
        return _timing(case(name, "fused"), SIZES[:1], STEPS, turn)


def xla(name: str, turn) -> Timing:
    return _timing(case(name, "xla"), [USUAL], STEPS, turn, _expected(case, name))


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


def warp(name: str, turn) -> Timing:
    """As its own benchmarks run it: a step is captured once, and replayed. All runs are alike."""
    import mujoco_warp
    import warp as wp

    peer, began = _peer(name), time.perf_counter()
    model = mujoco_warp.put_model(peer.model)

    def fresh(runs: int):
        return mujoco_warp.put_data(peer.model, peer.start(), nworld=runs)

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
        return Timing(compiling, {USUAL: USUAL * STEPS / (time.perf_counter() - began)})


def measure(engine: str, name: str, dtype: str, turn) -> Timing:
    engines = {own.__name__: own for own in (kernel, gradient, cpu, xla, mjx, warp)}
    with jax.enable_x64(dtype == "float64"):
        return engines[engine](name, turn)
