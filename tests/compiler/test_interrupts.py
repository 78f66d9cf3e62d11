"""Ctrl-C stops a kernel. Each endless call here would otherwise run for hours."""

import concurrent.futures
import contextlib
import signal
import subprocess
import sys
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from experiments import STONE
from jax import lax

import jaxsim
from jaxsim._compiler import core_count, fuse, interrupts, kernel, llvm
from jaxsim._compiler.ir import INDEX, Block, Value
from jaxsim._compiler.polling import polled_loops
from jaxsim._jobs.batches import interruptibly

ENDLESS = 2**31 - 1


def settle(x, turns):
    """It tends to the fixed point of the cosine."""

    def many(_, x):
        return lax.fori_loop(0, jnp.minimum(turns, 1000), lambda _, x: jnp.cos(x), x)

    return lax.fori_loop(0, turns, many, x)


SETTLE, DOTTIE = fuse(settle, strict=True), 0.7390851


def press():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.fixture
def pressing(monkeypatch):
    """Presses Ctrl-C in the next call of a kernel. Gives the thread that made that call."""

    @contextlib.contextmanager
    def during(delay=0.05):
        callers, watch = [], interrupts.watch

        def watched():
            found = watch()
            if not callers:
                callers.append(threading.current_thread())
                threading.Timer(delay, press).start()
            return found

        with monkeypatch.context() as patch:
            patch.setattr(interrupts, "watch", watched)
            yield callers

    return during


def all_workers_are_free():
    meeting = threading.Barrier(core_count())
    kernel._on_workers(lambda _: meeting.wait(30), meeting.parties)


@pytest.mark.parametrize(
    ("count", "turns"), [(1, ENDLESS), (100, ENDLESS), (10**6, 1000)], ids=["one", "long", "many"]
)
def test_a_users_jit_raises_the_interrupt_and_works_again(pressing, count, turns):
    function = jax.jit(jax.vmap(SETTLE, (0, None)))
    function(start := np.ones(count, np.float32), 0).block_until_ready()
    with pressing(), pytest.raises(KeyboardInterrupt):
        function(start, turns).block_until_ready()
    all_workers_are_free()
    np.testing.assert_allclose(function(start, 6), DOTTIE, 1e-5)


def test_a_loop_in_a_branch_that_became_a_function_stops_too(pressing, monkeypatch):
    monkeypatch.setattr(llvm.Writer, "_longest_branch", 1)
    function = jax.jit(fuse(lambda x, n: lax.cond(x > 0, settle, lambda x, n: x, x, n)))
    np.testing.assert_allclose(function(1.0, 6), DOTTIE, 1e-5)
    with pressing(), pytest.raises(KeyboardInterrupt):
        function(1.0, ENDLESS).block_until_ready()


def test_a_gradient_stops(pressing):
    def long(x):
        turn = jax.checkpoint(lambda x, _: (lax.fori_loop(0, 10**4, lambda _, x: jnp.cos(x), x), 0))
        return lax.scan(turn, x, length=10**4)[0]

    with pressing(), pytest.raises(KeyboardInterrupt):
        jax.jit(jax.vmap(jax.grad(fuse(long, strict=True))))(np.ones(10**5)).block_until_ready()
    all_workers_are_free()


def short_calls(x, turns):
    return lax.fori_loop(0, turns, lambda _, x: SETTLE(x, 6), x)


@pytest.mark.parametrize("count", [1, 100])
def test_a_users_loop_of_brief_calls_stops(pressing, count):
    function = jax.jit(jax.vmap(short_calls, (0, None)))
    function(start := np.ones(count, np.float32), 1).block_until_ready()
    with pressing(), pytest.raises(KeyboardInterrupt):
        function(start, ENDLESS).block_until_ready()
    np.testing.assert_allclose(function(start, 6), DOTTIE, 1e-5)


def test_a_loop_is_watched_by_the_clock_however_brief_its_first_call(monkeypatch):
    watched, call = [], kernel.Kernel.__call__
    monkeypatch.setattr(kernel.Kernel, "__call__", lambda *x: watched.append(None) or call(*x))

    def turn(x, _):
        pause = jax.pure_callback(lambda x: time.sleep(0.03) or x, jax.typeof(x), x)
        return SETTLE(pause, 0), None

    jax.jit(lambda x: lax.scan(turn, x, length=5)[0])(np.float32(1)).block_until_ready()
    assert len(watched) == 5


@pytest.mark.parametrize("turns", [6, ENDLESS])
def test_python_ends_while_a_call_is_still_queued(turns):
    program = f"""
import jax, jax.numpy as jnp
from jaxsim._compiler import fuse
function = jax.jit(fuse(lambda x, n: jax.lax.fori_loop(0, n, lambda _, x: jnp.cos(x), x)))
slow_one, ones = jax.jit(lambda x: (x @ x @ x @ x)[0, 0]), jnp.ones((1000, 1000))
function(slow_one(ones), 1).block_until_ready()
function(slow_one(ones), {turns})
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300)


@pytest.mark.skipif(jax.__version_info__ >= (0, 12), reason="The caller's thread makes the call")
@pytest.mark.parametrize("function", [SETTLE, short_calls], ids=["one call", "many calls"])
def test_a_kernel_on_xlas_own_thread_stops_and_gives_no_result(pressing, function):
    function, ones = jax.jit(function), jnp.ones((1000, 1000))
    slow_one = jax.jit(lambda x: (x @ x @ x @ x)[0, 0] / 1e9)  # What waits for it is queued.
    function(slow_one(ones), 1).block_until_ready()
    with pressing() as callers, pytest.raises(KeyboardInterrupt):
        result = function(slow_one(ones), ENDLESS)
        result.block_until_ready()
    assert isinstance(callers[0], threading._DummyThread)
    with pytest.raises(Exception, match="KeyboardInterrupt"):
        np.asarray(result)
    np.testing.assert_allclose(function(slow_one(ones), 6), DOTTIE, 1e-5)


@pytest.mark.parametrize("is_queued", [False, True])
def test_a_program_that_handles_the_signal_itself_gets_the_whole_result(pressing, is_queued):
    def count(x, turns):
        return lax.fori_loop(0, turns, lambda _, x: (x[0] + 1, jnp.cos(x[1])), (0, x))

    heard, ones = [], jnp.ones((1000, 1000) if is_queued else (1, 1))
    function, first = jax.jit(fuse(count)), jax.jit(lambda x: (x @ x @ x)[0, 0])
    jax.block_until_ready(function(first(ones), 1))
    signal.signal(signal.SIGINT, lambda *_: heard.append(None))
    with pressing(0):
        turns, last = jax.block_until_ready(function(first(ones), 10**7))
    while not heard:
        time.sleep(0.01)
    assert turns == 10**7 and last == pytest.approx(DOTTIE)


def test_another_thread_of_the_program_carries_on(pressing):
    function = jax.jit(SETTLE)
    function(1.0, 1)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        with pressing(), pytest.raises(KeyboardInterrupt):
            outcome = pool.submit(function, 1.0, 20_000)
            while True:
                time.sleep(0.01)
        assert outcome.result() == pytest.approx(DOTTIE)


def test_a_job_that_is_interrupted_before_its_kernel_never_starts_it():
    threads, started = [], []

    def job():
        threads.append(threading.current_thread())
        press()
        for _ in range(3000):  # As if it were tracing.
            time.sleep(0.01)
        started.append(None)

    with pytest.raises(KeyboardInterrupt):
        interruptibly(job)
    threads[0].join()
    assert not started


def fit(until):
    table = {"t": np.array([0, 0.5, 1]) * until, "y": [0.0, 1, 2]}
    ranges, columns = {"world.gravity.y": (-20, 0)}, {"y": "stone.position.y"}
    return jaxsim.fit(STONE, table, ranges, columns, dt=1e-3)


JOBS = {
    "run": lambda until: STONE.run(until, record_every=10**9, dt=1e-3),
    "sweep": lambda until: jaxsim.sweep(STONE, {"stone.velocity.y": range(64)}, until, dt=1e-3),
    "fit": fit,
}


@pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning")
@pytest.mark.parametrize("name", JOBS)
def test_an_endless_job_is_abandoned(pressing, name, monkeypatch):
    stopped, call = threading.Event(), kernel.Kernel.__call__

    def noted(*arguments):
        try:
            call(*arguments)
        except BaseException:
            stopped.set()
            raise

    monkeypatch.setattr(kernel.Kernel, "__call__", noted)
    with pressing(), pytest.raises(KeyboardInterrupt):
        JOBS[name](1e6)
    assert stopped.wait(30)
    all_workers_are_free()


def test_only_loops_that_may_take_long_look_for_it():
    def loop(count, *inner, size=10):
        value = Value("counter", (), INDEX, False)
        return Block(counter=value, count=count, body=[*[value] * size, *inner])

    steps, group = loop(None, loop(100, loop(20))), loop(1000, loop(1000))
    assert polled_loops(Block(body=[loop(100), loop(12, steps), group])) == {steps, group}
