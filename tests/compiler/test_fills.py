"""Fills that are overwritten are dropped, and no others."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from programs import SCENES

from jaxsim._compiler import fuse
from jaxsim._compiler.fills import trim_fills
from jaxsim._compiler.ir import Store, statements
from jaxsim._compiler.lowering import lower
from jaxsim._physics.loops import add_to, fold, put, take, when

pytestmark = pytest.mark.usefixtures("x64")

ROWS = 60  # Too many to unroll.
CHILDREN = np.arange(1, ROWS, dtype=np.int32)
TREE = np.column_stack([CHILDREN, CHILDREN // 3])


def sevens(x):
    return jnp.full((ROWS, 3), 7.0, x.dtype)


def grow(x):
    return lambda rows, child, parent: put(rows, child, take(rows, parent) / 2 + take(x, child))


def outwards(x, i):
    return fold(grow(x), sevens(x), TREE)


def children_first(x, i):
    return fold(grow(x), sevens(x), TREE, reverse=True)


def at_fixed_places(x, i):
    return fold(grow(x), sevens(x), TREE[:-2], unroll=True)


def some_rows(x, i):
    return fold(grow(x), sevens(x), TREE, only=x[:, 0] > 0)


def read_anywhere(x, i):
    def visit(rows, child):
        return put(rows, child, take(rows, i) + take(x, child))

    return fold(visit, sevens(x), ROWS)


def set_anywhere(x, i):
    return fold(lambda rows, child: put(rows, child + i, take(x, child)), sevens(x), ROWS)


def added_to(x, i):
    return fold(lambda rows, child: add_to(rows, child, take(x, child)), sevens(x), ROWS)


def ends_early(x, i):
    def visit(carry):
        return carry[0] + 1, put(carry[1], carry[0], take(x, carry[0]))

    return lax.while_loop(lambda carry: carry[0] < i, visit, (i * 0, sevens(x)))[1]


def in_a_branch(x, i):
    return when(i > ROWS // 2, lambda _: outwards(x, i), x)


def over_a_copy(x, i):
    return fold(grow(x), x, TREE) + x


# With the sevens that are still written, where that is not all of them.
CASES = {outwards: 3, at_fixed_places: 9, in_a_branch: 3, children_first: None, over_a_copy: 0}
CASES |= dict.fromkeys([some_rows, read_anywhere, set_anywhere, added_to, ends_early])


@pytest.mark.parametrize("function", CASES)
def test_a_fill_is_trimmed_to_what_is_read(function):
    rng = np.random.default_rng(0)
    x, i = rng.integers(-9, 9, (SCENES, ROWS, 3)) / 8, rng.integers(0, ROWS, SCENES, np.int32)
    got, expected = (jax.jit(jax.vmap(f))(x, i) for f in (fuse(function, strict=True), function))
    np.testing.assert_array_equal(got, expected)

    trim_fills(program := lower(jax.make_jaxpr(function)(x[0], i[0])))
    fills = [own for own in statements(program) if isinstance(own, Store) and own.value.equals(7)]
    one_by_one = all(own.address.base is None for own in fills)
    assert (len(fills) if one_by_one else None) == CASES[function]
