"""Long arrays of flags, which take a bit for each lane, are set and copied whole, and skimmed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxsim._compiler import fuse, machine
from jaxsim._physics.loops import Sparse, collect, fold, put, take, when

COUNT = 150  # Registers full of bytes, and a part of one.


def flagged_sum(x):
    """Each branch is taken by some lanes, and must leave the flags of the others alone."""
    flags, others = (collect(lambda i: take(x, i) > y, COUNT, only=x < 0.9) for y in (0.3, 0.6))
    flags = when(x[0] > 0.5, lambda _: others, flags)
    flags = when(x[1] > 0.8, jnp.ones_like, flags)
    flags = when(x[2] > 0.8, jnp.zeros_like, flags)
    return fold(lambda total, i: total + i * i + 1, jnp.int32(0), COUNT, only=flags)


@pytest.mark.parametrize("lanes", [2, 4, 8, 16])
def test_a_branch_sets_the_flags_of_its_own_lanes(lanes, monkeypatch):
    x = np.random.default_rng(0).random((37, COUNT), np.float32)
    whole, set_packed = [], machine.LaneWriter._set_packed
    monkeypatch.setattr(machine.Processor, "lanes", lambda *_: lanes)
    monkeypatch.setattr(
        machine.LaneWriter, "_set_packed", lambda *own: whole.append(own[1]) or set_packed(*own)
    )
    found = jax.vmap(fuse(flagged_sum, strict=True))(x)
    np.testing.assert_array_equal(found, jax.vmap(flagged_sum)(x))
    assert {store.value.op for store in whole if store.mask is not None} == {"const", "load"}


def skimmed(function, lanes, monkeypatch):
    """How many of its loops are, in a kernel that gives the same as XLA."""
    x = np.random.default_rng(0).random((37, 700), np.float32)
    x[::3, 100:600] = 0
    loops, busy_turns = [], machine.LaneWriter._busy_turns
    monkeypatch.setattr(machine.Processor, "lanes", lambda *_: lanes)
    monkeypatch.setattr(
        machine.LaneWriter, "_busy_turns", lambda *own: loops.append(own[1]) or busy_turns(*own)
    )
    np.testing.assert_array_equal(jax.vmap(fuse(function, strict=True))(x), jax.vmap(function)(x))
    return len(loops)


def in_order(total, index):
    return 3 * total + index + 1


@pytest.mark.parametrize("lanes", [2, 4, 8, 16])
def test_a_loop_goes_from_one_set_flag_to_the_next_either_way(lanes, monkeypatch):
    def both_ways(x):
        flags = Sparse.of((x > 0.97).at[-1].set(x[1] > 0.5))  # Its last group is short.

        def sweep(total, turn):
            return flags.fold(in_order, total, backward=turn == 1)

        return when(x[0] > 0.3, lambda total: fold(sweep, total, 2), jnp.int32(0))

    assert skimmed(both_ways, lanes, monkeypatch) == 1


@pytest.mark.parametrize(("start", "stride"), [(-3, 1), (696, 1), (10, 2), (40, -3)])
def test_flags_that_are_not_consecutive_are_each_tested(start, stride, monkeypatch):
    def strided(x):
        flags = x > 0.7

        def visit(total, turn, first):
            is_set = take(flags, first + stride * turn)
            return when(is_set, lambda total: in_order(total, turn), total)

        def run(total, shift):
            return fold(lambda total, turn: visit(total, turn, start + shift), total, 8)

        return fold(run, jnp.int32(0), 5)

    assert skimmed(strided, 8, monkeypatch) == (stride == 1)


def test_a_loop_finds_the_flags_that_it_sets_itself(monkeypatch):
    def spreading(x):
        def visit(flags, index):
            goes_on = take(x, index) > 0.4
            return when(take(flags, index), lambda own: put(own, index + 1, goes_on), flags)

        def run(flags, group):
            return fold(lambda flags, turn: visit(flags, 8 * group + turn), flags, 8)

        return fold(in_order, jnp.int32(0), 700, only=fold(run, x > 0.9, 80))

    assert skimmed(spreading, 8, monkeypatch) == 0
