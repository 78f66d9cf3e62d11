"""How arrays get into a kernel and out of it."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from programs import swing

from jaxsim._compiler import fuse, handler, machine, simd
from jaxsim._compiler.kernel import Kernel
from jaxsim._compiler.successors import successors

SCENES = 37  # Several registers' worth, and a rest.


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """So that the same memory serves one register's scenes after another's."""
    monkeypatch.setenv("JAXSIM_THREADS", "1")


@pytest.mark.parametrize("lanes", [2, 4, 8, 16])
def test_arrays_of_any_length_and_type_cross_unchanged(lanes, monkeypatch, x64):
    monkeypatch.setattr(machine.Processor, "lanes", lambda *_: lanes)
    rng = np.random.default_rng(0)
    arrays = [
        rng.integers(0, 2 if dtype is bool else 100, (SCENES, length)).astype(dtype)
        for dtype in (bool, np.uint8, np.float32, np.float64)
        for length in (1, 3, 16, 35)
    ]
    flipped = fuse(lambda *lists: [[x[::-1] for x in own] for own in lists], strict=True)
    own, shared = jax.vmap(flipped, (0, None))(arrays, [x[0] for x in arrays])
    for x, one, other in zip(arrays, own, shared, strict=True):
        np.testing.assert_array_equal(one, x[:, ::-1], strict=True)
        np.testing.assert_array_equal(other, np.broadcast_to(x[0, ::-1], x.shape), strict=True)


def test_a_shared_argument_that_is_changed_in_place_is_fresh_for_each_scene():
    def function(index, changed, kept):
        return changed.at[index].add(kept[index]), lax.fori_loop(0, index, lambda *x: x[1] * 2, 1)

    arguments = np.arange(SCENES) % 20, jnp.arange(20.0), jnp.arange(20.0) + 1
    ways = fuse(function, strict=True), function
    jax.tree.map(
        np.testing.assert_array_equal, *(jax.vmap(f, (0, None, None))(*arguments) for f in ways)
    )


def test_a_state_takes_the_memory_of_the_last_but_the_caller_keeps_its_own():
    def step(state):
        return {"x": state["v"][::-1] + 1, "v": state["x"] * 2, "table": state["table"].T}

    def steps(function):
        return jax.jit(lambda x: lax.fori_loop(0, 3, lambda _, x: jax.vmap(function)(x), x))

    rng = np.random.default_rng(0)
    shapes = {"x": [5], "v": [5], "table": [20, 20]}  # The table is read in place.
    start = {name: rng.random((SCENES, *shape), np.float32) for name, shape in shapes.items()}
    fused, given = steps(fuse(step, strict=True)), jax.tree.map(jnp.array, start)
    assert fused.lower(given).as_text().count("output_operand_alias<") == 2
    jax.tree.map(np.testing.assert_array_equal, fused(given), steps(step)(start))
    jax.tree.map(np.testing.assert_array_equal, given, start)


def note(state):
    """Now and then it reads the log, and at other times it writes there."""
    x, log = state["x"], state["log"]
    x = lax.cond(x % 29 == 0, lambda: x + log.sum() % 3, lambda: x)
    log = lax.cond(x % 31 == 0, lambda log: log.at[x % 40].add(x), lambda log: log, log)
    return {"x": x + 1, "log": log}


def only_read(state):
    return {"x": note(state)["x"], "log": state["log"]}


def note_and_swap(state):
    """The log is told by its name to succeed the spare, whose memory it then takes."""
    noted = note(state)
    return {"x": noted["x"], "log": state["spare"], "spare": noted["log"]}


@pytest.mark.parametrize("function", [note, only_read, note_and_swap])
@pytest.mark.parametrize("is_shared", [False, True])
def test_what_is_seldom_used_is_right_whether_or_not_it_is_copied(function, is_shared, monkeypatch):
    monkeypatch.setattr(simd.LaneWriter, "_longest_branch", 1)  # Each becomes a function.
    trips, find = [], simd.round_trips
    monkeypatch.setattr(simd, "round_trips", lambda x: trips.extend(found := find(x)) or found)
    rng = np.random.default_rng(0)
    logs = rng.integers(0, 99, (2, *[SCENES] * (not is_shared), 40), np.int32)
    start = {"x": np.arange(SCENES, dtype=np.int32) // 3, "log": logs[0]}
    start |= {"spare": logs[1]} if function is note_and_swap else {}
    axes = {name: None if is_shared and name != "x" else 0 for name in start}

    def steps(step):
        first = jax.vmap(step, [axes])
        return jax.jit(lambda x: lax.fori_loop(0, 80, lambda _, x: jax.vmap(step)(x), first(x)))

    fused = fuse(function, strict=True, seldom_used=("[0]['log']", "[0]['spare']"))
    jax.tree.map(np.testing.assert_array_equal, steps(fused)(start), steps(function)(start))
    assert any(trip.branches for trip in trips)


def test_successors_are_told_by_their_names():
    x = np.zeros(3)
    state = {"position": x, "shown": {"position": x}, "time": x[0]}
    assert successors(({"position": x[:2]}, state, x), (state, x)) == {1: 0, 2: 1, 3: 2}


def test_arrays_that_are_not_read_are_not_passed():
    function = jax.jit(fuse(lambda x, y, z: 2 * y, strict=True))
    assert function(1.0, 2.0, 3.0) == 4
    assert "@jaxsim_kernel(%arg1)" in function.lower(1.0, 2.0, 3.0).as_text()


@pytest.mark.parametrize("scenes", [1, SCENES])
def test_results_that_are_not_used_are_not_made(scenes):
    both = jax.vmap(fuse(lambda x: (2 * x, jnp.sin(x[:3]), x[::-1]), strict=True))
    x = np.arange(5.0 * scenes, dtype=np.float32).reshape(scenes, 5)
    second = jax.jit(lambda x: both(x)[1])
    assert re.search(rf"@jaxsim_kernel.*-> tensor<{scenes}x3xf32>", second.lower(x).as_text())
    np.testing.assert_allclose(second(x), np.sin(x[:, :3]), atol=1e-6)
    slopes = jax.jit(jax.grad(lambda x: jax.checkpoint(second)(x).sum()))(x)
    np.testing.assert_allclose(slopes, np.cos(x) * (np.arange(5) < 3), atol=1e-6)
    np.testing.assert_array_equal(jax.jit(both)(x)[2], x[:, ::-1])


@pytest.fixture
def watched(monkeypatch):
    """The calls that go through Python, if all count as brief however busy the machine is."""
    calls, call = [], Kernel.__call__
    monkeypatch.setattr(handler, "_UNWATCHED", 1e4)
    monkeypatch.setattr(Kernel, "__call__", lambda *x: calls.append(x[-1]) or call(*x))
    return calls


def stir(state, gain):
    """The last of these passes through the denormal numbers."""
    x, faint = state["x"], state["faint"]
    return {"x": jnp.sin(gain * x[::-1]) + x / 2, "faint": faint / 2}


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("scenes", [1, SCENES])
def test_a_loop_of_brief_calls_leaves_python_out_and_gives_the_same_bits(
    scenes, threads, watched, monkeypatch
):
    monkeypatch.setenv("JAXSIM_THREADS", str(threads))
    turn, rng = jax.vmap(fuse(stir, strict=True), (0, None)), np.random.default_rng(0)
    state = {"x": rng.random((scenes, 5), np.float32), "faint": np.full(scenes, 1e-30, np.float32)}
    loop = jax.jit(lambda x: lax.scan(lambda x, _: (turn(x, 3.0),) * 2, x, length=60)[1])
    paths = [jax.tree.map(np.asarray, loop(state)) for _ in range(3)]
    assert watched == [scenes] * 3  # The first of each execution.
    for index in range(60):
        state = turn(state, 3.0)
        for path, name in itertools.product(paths, state):
            np.testing.assert_array_equal(path[name][index], state[name])


def test_a_brief_call_that_gets_no_memory_is_left_to_python(watched, monkeypatch):
    monkeypatch.setattr(handler, "ALIGNMENT", 2**62)
    turn = jax.vmap(fuse(lambda x: x + 1, strict=True))
    ends = jax.jit(lambda x: lax.fori_loop(0, 9, lambda _, x: turn(x), x))(np.arange(SCENES))
    np.testing.assert_array_equal(ends, np.arange(SCENES) + 9)
    assert watched == [SCENES] * 9


def test_several_threads_can_run_one_loop_at_once(watched, monkeypatch):
    monkeypatch.setenv("JAXSIM_THREADS", "3")
    turn = jax.vmap(fuse(lambda x: x + 1, strict=True))
    loop = jax.jit(lambda x: lax.fori_loop(0, 2000, lambda _, x: turn(x), x))
    starts = np.arange(8 * SCENES, dtype=np.float32).reshape(8, SCENES)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal([*pool.map(loop, starts)], starts + 2000)


def test_a_kernel_runs_without_jit_and_is_exported_as_plain_xla():
    function, x = fuse(lambda x: lax.fori_loop(0, 3, lambda _, x: 2 * x, x), strict=True), 1.5
    with jax.disable_jit():
        assert function(x) == 12
    assert jax.export.export(jax.jit(function))(x).call(x) == 12


def test_a_gradient_passes_through_shard_map():
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), "runs")
    own, shared = jax.sharding.PartitionSpec("runs"), jax.sharding.PartitionSpec()
    product = jax.vmap(fuse(lambda x, gain: gain * x**2, strict=True), (0, None))
    spread = jax.shard_map(product, mesh=mesh, in_specs=(own, shared), out_specs=own)
    by_x, by_gain = jax.jit(jax.grad(lambda *x: spread(*x).sum(), (0, 1)))(jnp.arange(4.0), 3.0)
    np.testing.assert_array_equal(by_x, 6 * np.arange(4))
    assert by_gain == 14


def test_a_call_that_fails_raises_its_own_error_and_the_next_works(monkeypatch):
    function = jax.jit(fuse(lambda x: x + 1, strict=True))
    assert function(1.0) == 2
    with monkeypatch.context() as patch, pytest.raises(Exception, match="JAXSIM_THREADS: found"):
        patch.setenv("JAXSIM_THREADS", "many")
        function(1.0).block_until_ready()
    assert function(2.0) == 3


@pytest.mark.parametrize("how", [{"strict": True}, {"native": False}], ids=["kernel", "lockstep"])
@pytest.mark.parametrize("flag", ["jax_remat3", "jax_scan3"])
def test_jaxs_experimental_primitives_change_nothing(flag, how):
    def slopes():
        function = fuse(lambda *x: jax.checkpoint(swing)(*x), **how)
        return jax.vmap(jax.value_and_grad(function), (None, 0))(jnp.ones(2), jnp.arange(3.0))

    if (before := getattr(jax.config, flag, None)) is None:
        pytest.skip(f"this JAX has no {flag}")
    expected = slopes()
    jax.config.update(flag, True)
    try:
        jax.tree.map(np.testing.assert_array_equal, slopes(), expected)
    finally:
        jax.config.update(flag, before)
