"""Unrolled loops, sparse loops and the passes that skip work, against plain JAX."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from programs import SCENES

from jaxsim._compiler import fuse, unrolling
from jaxsim._compiler.ir import Block, Leave, Value, statements
from jaxsim._compiler.lowering import lower
from jaxsim._compiler.skipping import leave_idle_loops, sink_into_branches
from jaxsim._physics.loops import Sparse, add_to, collect, fold, put, take, when

pytestmark = pytest.mark.usefixtures("x64")

KERNEL, LOCKSTEP = {"strict": True}, {"native": False}


def agree(function, reference, x, *others, how=KERNEL):
    """In a batch of values, and in their gradients in `x`."""

    def results(function):
        def loss(x, *others):
            leaves = jax.tree.leaves(found := function(x, *others))
            return sum(jnp.vdot(own, np.cos(np.arange(own.size))) for own in leaves), found

        return jax.jit(jax.vmap(jax.grad(loss, has_aux=True)))(x, *others)

    got, expected = (jax.tree.leaves(results(f)) for f in (fuse(function, **how), reference))
    assert np.any(expected[0])
    for own, wanted in zip(got, expected, strict=True):
        # Up to 100 turns each round a little differently.
        np.testing.assert_allclose(own, wanted, 0, 1e-13 * np.abs(wanted).max(), equal_nan=False)


def numbers(*shape):
    return np.random.default_rng(0).normal(size=(SCENES, *shape))


def lowered(function, *arguments):
    return lower(jax.make_jaxpr(function)(*arguments))


def loops(program):
    """The count of each loop that has a branch, which leaves out those that only copy arrays."""

    def blocks(block):
        return [own for own in statements(block) if isinstance(own, Block)]

    return [own.count for own in blocks(program) if own.count and len(blocks(own)) > 1]


def count_of(op, body):
    return sum(isinstance(own, Value) and own.op == op for own in body)


# Unrolling.


def branching_sums(x, wrap=unrolling, reverse=False):
    """A scan that branches, which the kernel would not unroll by itself."""

    def body(total, row):
        total = lax.cond(row[0] > 0, lambda: jnp.tanh(total) + row, lambda: total / 2)
        return total, total * row[1]

    return wrap(lambda x: lax.scan(body, x[0], x, reverse=reverse))(x)


def as_it_is(function):
    return function


@pytest.mark.parametrize(("count", "reverse"), [(1, False), (5, True), (33, False), (40, True)])
def test_an_unrolled_scan_gives_what_the_scan_does(count, reverse):
    own = functools.partial(branching_sums, reverse=reverse)
    agree(own, functools.partial(own, wrap=as_it_is), numbers(count, 2))


def test_only_the_scan_that_asks_for_it_is_unrolled():
    def nested(x, wrap):
        def body(total, row):
            return branching_sums(x[:7] + total * row, as_it_is)[0], None

        first = wrap(lambda total: lax.scan(body, total, x[:3])[0])(x[0])
        return branching_sums(x + first, as_it_is)[0]

    x = numbers(9, 2)
    assert loops(lowered(functools.partial(nested, wrap=as_it_is), x[0])) == [3, 7, 9]
    assert loops(lowered(functools.partial(nested, wrap=unrolling), x[0])) == [7, 7, 7, 9]
    agree(*(functools.partial(nested, wrap=wrap) for wrap in (unrolling, as_it_is)), x)


def test_a_request_to_unroll_that_meets_no_scan_does_not_reach_the_next():
    def function(x):
        return branching_sums(unrolling(jnp.tanh)(x), as_it_is)[0]

    assert loops(lowered(function, np.ones((9, 2)))) == [9]


@pytest.mark.parametrize("width", [2, 30], ids=["in registers", "in memory"])
def test_an_unrolled_fold_changes_rows_in_order_and_leaves_the_original(width):
    parents = np.array([0, 0, 1, 1, 3, 0, 5, 5, 7, 2], np.int32)
    table = np.column_stack([np.arange(1, 11, dtype=np.int32), parents])

    def folded(x, only):
        def hand_up(rows, child, parent):
            return add_to(rows, parent, jnp.tanh(take(rows, child)))

        return fold(hand_up, x, table, only=only, reverse=True, unroll=True), x

    def spelt_out(x, only):
        rows = x
        for child, parent in table[::-1]:
            rows = rows.at[parent].add(only[child] * jnp.tanh(rows[child]))
        return rows, x

    agree(folded, spelt_out, numbers(11, width), numbers(11) > -0.5)


# Sparse flags. Up to 32 are one group, and more are groups of 8, of which the last may be short.


def flag_patterns(count):
    """One for each scene: none, all, single flags at the edges of groups, and a few at random."""
    index, last_group = np.arange(count), (count - 1) // 8 * 8
    single = [index == own for own in (0, 7, 8, last_group - 1, last_group, count - 1)]
    return np.array([index < 0, index >= 0, *single, *(numbers(count)[:3] > 1)])


def sparse_chain(x, flags):
    """It tells the order of the visits, and any that is missed, repeated or out of range."""

    def visit(carry, index):
        total, visits = carry
        return 0.9 * total + jnp.tanh(take(x, index) + total), visits + 1.0 + index

    sparse = Sparse.of(flags)
    chained = fold(visit, (x[0], 0.0), len(x), only=sparse)
    return chained, collect(lambda i: take(x, i) ** 2, len(x), only=sparse, blank=jnp.ones)


def dense_chain(x, flags):
    def visit(total, row):
        return jnp.where(row[1], 0.9 * total + jnp.tanh(row[0] + total), total), None

    visits = jnp.sum(flags * (1.0 + np.arange(len(x))))
    return (lax.scan(visit, x[0], (x, flags))[0], visits), jnp.where(flags, x**2, 1)


@pytest.mark.parametrize("count", [1, 8, 13, 32, 33, 39, 40, 100, 300])
def test_a_sparse_loop_visits_each_set_flag_once_and_in_order(count):
    agree(sparse_chain, dense_chain, numbers(count), flag_patterns(count))


@pytest.mark.parametrize("count", [13, 33, 40])
def test_a_sparse_loop_does_the_same_on_xla(count):
    agree(sparse_chain, dense_chain, numbers(count), flag_patterns(count), how=LOCKSTEP)


@pytest.mark.parametrize("count", [13, 33, 40])
def test_a_sparse_loop_does_the_same_for_a_scene_alone(count):
    # In a batch, a group is visited if any scene needs it, which could hide one that was skipped.
    fused, plain, x = jax.jit(fuse(sparse_chain, **KERNEL)), jax.jit(dense_chain), numbers(count)[0]
    for flags in flag_patterns(count):
        check = functools.partial(np.testing.assert_allclose, rtol=1e-13)
        jax.tree.map(check, fused(x, flags), plain(x, flags))


@pytest.mark.parametrize(
    ("count", "flag", "groups"),
    [(32, 31, [1]), (32, -1, [0]), (33, 8, [0, 1, 0, 0, 0]), (40, 39, [0, 0, 0, 0, 1])],
)
def test_only_the_groups_with_a_set_flag_are_marked(count, flag, groups):
    assert Sparse.of(jnp.arange(count) == flag).groups[0].tolist() == groups


# Sinking values into the branches that use them.


def used_by_one_branch(x):
    costly = jnp.arctan(x[1])
    return when(x[0] > 0, lambda own: own * costly, x[2])


def used_by_an_inner_branch(x):
    costly = jnp.arctan(x[1])
    return when(x[0] > 0, lambda own: when(x[3] > 0, lambda own: own * costly, own + 1), x[2])


def used_after_the_branch(x):
    costly = jnp.arctan(x[1])
    return when(x[0] > 0, lambda own: own * costly, x[2]) + costly


def used_by_two_branches(x):
    costly = jnp.arctan(x[1])
    return when(x[3] > 0, lambda own: own + costly, when(x[0] > 0, lambda own: own * costly, x[2]))


def used_by_a_loop(x):
    costly = jnp.arctan(x[1])
    return fold(lambda own, _: jnp.tanh(own + costly), x[2], 400)


def depth_of(op, block, depth=0):
    """How many blocks lie round each such operation."""
    inner = (own for own in block.body if isinstance(own, Block))
    deeper = [found for own in inner for found in depth_of(op, own, depth + 1)]
    return [depth] * count_of(op, block.body) + deeper


@pytest.mark.parametrize(
    ("function", "depth"),
    [
        (used_by_one_branch, 1),
        (used_by_an_inner_branch, 2),
        (used_after_the_branch, 0),
        (used_by_two_branches, 0),
        (used_by_a_loop, 0),
    ],
)
def test_a_value_sinks_only_into_a_branch_that_alone_uses_it(function, depth):
    program = lowered(function, np.ones(4))
    assert depth_of("atan", program) == [0]
    sink_into_branches(program)
    assert depth_of("atan", program) == [depth]
    agree(function, function, numbers(4))


def overwritten_before_the_branch(x, index):
    old = take(x, index)
    x = put(x, index, x[0] * 3)
    return when(x[1] > 0, lambda own: own * old, x[2]), x


def overwritten_in_an_earlier_branch(x, index):
    old = take(x, index)
    x = when(x[0] > 0, lambda x: put(x, index, x[3]), x)
    return when(x[1] > 0, lambda own: own * old, x[2]), x


def overwritten_in_the_branch(x, index):
    old = take(x, index)
    return when(x[1] > 0, lambda x: add_to(put(x, index, x[0]), 2, old), x)


@pytest.mark.parametrize(
    "function",
    [overwritten_before_the_branch, overwritten_in_an_earlier_branch, overwritten_in_the_branch],
)
def test_a_load_does_not_sink_past_a_store_to_its_array(function):
    agree(function, function, numbers(300), np.arange(SCENES, dtype=np.int32) + 4)


# Leaving a loop whose remaining turns would do nothing.


def halves_while_large(x):
    return fold(lambda own, _: when(own > 1, lambda own: own / 2, own), 50 * x[0] ** 2, 8)


def adds_the_positive(x):
    return fold(lambda own, i: when(take(x, i) > 0, lambda own: own + take(x, i), own), x[0], 8)


def wakes_at_a_later_turn(x):
    return fold(lambda own, i: when(i > own, lambda own: own + x[1], own), x[0] + 4, 8)


def counts_outside_its_branch(x):
    return fold(lambda own, _: when(own > 4, lambda own: own * x[1], own) + 1, x[0], 8)


def has_two_branches(x):
    def turn(own, _):
        return when(own < 9, lambda own: own + 2, when(own > 8, lambda own: own * x[1], own))

    return fold(turn, x[0], 8)


@pytest.mark.parametrize(
    ("function", "leaves"),
    [
        (halves_while_large, 1),
        (adds_the_positive, 0),
        (wakes_at_a_later_turn, 0),
        (counts_outside_its_branch, 0),
        (has_two_branches, 0),
    ],
)
def test_a_loop_is_left_early_only_if_no_later_turn_could_do_anything(function, leaves):
    x = numbers(8)
    leave_idle_loops(program := lowered(function, x[0]))
    assert loops(program) == [8]
    assert sum(isinstance(own, Leave) for own in statements(program)) == leaves
    agree(function, function, x)
    # A scene alone has no neighbour to keep the loop going.
    alone = jax.jit(jax.value_and_grad(fuse(function, **KERNEL)))
    for own, *expected in zip(x, *jax.vmap(jax.value_and_grad(function))(x), strict=True):
        np.testing.assert_allclose(np.hstack(alone(own)), np.hstack(expected), 1e-13)
