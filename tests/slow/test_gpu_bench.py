"""`python -m bench.gpu`: its measurements on a stand-in for a GPU, its verdicts and its report."""

import functools
import multiprocessing
import threading

import jax
import jax.numpy as jnp
import pytest
from jax import lax
from stand_in_gpu import NAME, standing_in

from bench import gpu, gpu_jobs, gpu_offline, gpu_report, gpu_timing
from bench.gpu_jobs import Job
from bench.gpu_timing import USUAL, Timing
from jaxsim._compiler.gpu import devices, toolkit

pytestmark = pytest.mark.long


def cells(report, title, case):
    rows = report.partition(title)[2].splitlines()
    return next(row for row in rows if row.startswith(f"| {case} ")).strip("| ").split(" | ")


def test_on_a_gpu_it_compares_and_times(monkeypatch):
    for module in (gpu_report, gpu_timing):
        monkeypatch.setattr(module, "SIZES", (32, 64))
        monkeypatch.setattr(module, "USUAL", 64)
    monkeypatch.setattr(gpu_timing, "COMPARED_RUNS", 16)
    jobs = [Job(engine, "chain2", "float32") for engine in ("kernel", "gradient", "cpu")]
    with standing_in() as device:
        results = {job: gpu_jobs.attempt(job, lambda: None) for job in jobs}
        report = gpu_report.report(
            results | {Job("mjx", "chain2", "float32"): gpu_jobs.LATE}, devices.tightest_gpu()
        )
    assert {32, 64} == {launch.scenes for launch in device.launches} - {40}
    assert NAME in report and not gpu_report.faults(results)
    assert cells(report, "difference", "chain2")[2:] == ["0.0e+00", "", "0.0e+00"]
    *speeds, _, late = cells(report, "Steps a second", "chain2")[2:]
    assert len([int(speed.replace(",", "")) for speed in speeds]) == 3 and late == "out of time"


def test_what_is_slow_takes_fewer_runs_or_steps_and_says_so(monkeypatch):
    monkeypatch.setattr(gpu_timing, "LONG_SECONDS", 1e-9)
    monkeypatch.setattr(gpu_timing, "USUAL", 8)
    found = gpu_timing._timing(jnp.add, (4, 8, 16), 1, lambda: None)
    assert [speed == "left out" for speed in gpu_report._speeds(found)] == [False, False, True]
    pytest.importorskip("mujoco.mjx")
    assert gpu_report._speeds(gpu_timing.mjx("chain2", lambda: None))[0].endswith(" (4 steps)")


def test_differences_failures_and_missed_targets_are_faults():
    def faults(**results):
        given = {"kernel": Timing(1, {USUAL: 100.0}, 0.0)} | results
        return gpu_report.faults({Job(engine, "go1", "float32"): x for engine, x in given.items()})

    assert not faults(mjx=Timing(1, {USUAL: 10.0}), warp="failed: its own", xla=gpu_jobs.LATE)
    assert "9.1 times mjx" in faults(mjx=Timing(1, {USUAL: 11.0}))[0]
    assert "0.5 times warp" in faults(warp=Timing(1, {USUAL: 200.0}))[0]
    assert "differs" in faults(xla=Timing(1, {USUAL: 1.0}, 0.01))[0]
    assert "costs 6.5" in faults(gradient=Timing(1, {USUAL: 1.0}, 0.0, 6.5))[0]
    assert "out of memory" in faults(gradient=Timing(1, {USUAL: gpu_timing.NO_ROOM}))[0]
    assert "why" in faults(kernel="failed: why")[0]


def test_waits_are_the_tests_of_branches_and_of_loops_without_a_count():
    def turn(x, _):
        x = lax.while_loop(lambda y: y < x + 3, lambda y: y + 1, x)  # 3 turns, and so 4 tests.
        return lax.cond(x > 7, jnp.negative, jnp.positive, x), x

    function = jax.jit(functools.partial(lax.scan, turn, xs=None, length=5))
    (last, stack), waits = gpu_offline.with_waits(jax.make_jaxpr(function)(0), [jnp.int32(0)])
    assert (last, stack.tolist(), waits) == (-3, [3, 6, 9, -6, -3], 5 * (4 + 1))


@pytest.mark.skipif(not toolkit.ptxas(), reason="NVIDIA's ptxas is absent")
def test_without_a_gpu_it_reports_that_chain8_spills_nothing_in_float32():
    job = Job("ptxas", "chain8", "float32")
    report = gpu_report.report(gpu_jobs.run_all([job], 300, 1), None)
    registers, *spills = cells(report, "A thread", "chain8")[2:6]
    assert "nothing below has run on one" in report
    assert 32 < int(registers) <= 255 and spills == ["0", "0", "0"]


def test_the_earliest_job_that_waits_is_next():
    turns, order = gpu_jobs._Turns(multiprocessing.get_context("spawn"), 4), []

    def work(rank):
        turns.take(rank)
        order.append(rank)
        turns.end(rank)

    turns.take(0)
    threads = [threading.Thread(target=work, args=[rank]) for rank in (3, 1, 2)]
    for thread in threads:
        thread.start()
    while turns._states[1:] != [gpu_jobs.WAITING] * 3:
        pass
    turns.end(0)
    for thread in threads:
        thread.join()
    assert order == [1, 2, 3]


def test_what_is_unfinished_at_the_deadline_is_marked():
    jobs = gpu.plan(["walker"], has_gpu=False)
    assert "3 measurements ran out of time" in gpu_report.report(
        gpu_jobs.run_all(jobs, 0.2, 2), None
    )
