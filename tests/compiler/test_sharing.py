"""A list that the scenes of a register share gives what each scene's own gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxsim._compiler import fuse, in_any_lane, in_every_lane, outgrows_sharing
from jaxsim._physics.loops import fold, put, take, when

pytestmark = pytest.mark.usefixtures("x64")

ROOM = 4


def squares_of_the_positive(x, is_idle):
    """Their sum, by way of a list of their places; and how long that list was."""

    def visit(listed, index):
        def enter(listed):
            count = in_every_lane(listed[1])
            return put(listed[0], count, index), count + ~outgrows_sharing(count == ROOM)

        return when(in_any_lane(take(x, index) > 0), enter, listed)

    def work(_):
        places, count = fold(visit, (jnp.zeros(ROOM + 1, np.int32), jnp.int32(0)), len(x))

        def add(total, entry):
            return total + jnp.maximum(take(x, in_every_lane(take(places, entry))), 0) ** 2

        return fold(add, jnp.zeros(()), ROOM, only=jnp.arange(ROOM) < count), count

    return when(~is_idle, work, (jnp.zeros(()), jnp.int32(0)))


def positive_at(*places):
    return np.array([[1.0 + i if i in own else -1 for i in range(12)] for own in places])


def results(x, is_idle, **how):
    function = jax.value_and_grad(fuse(squares_of_the_positive, **how), has_aux=True)
    (total, count), slopes = jax.vmap(function)(x, np.array(is_idle))
    kept = np.maximum(x, 0) * ~np.array(is_idle)[:, None]
    np.testing.assert_array_equal(total, (kept**2).sum(axis=1))
    np.testing.assert_array_equal(slopes, 2 * kept)
    return count.tolist()


def test_scenes_in_a_register_share_it_and_those_on_xla_do_not():
    x = positive_at((1, 5), (5, 9))
    assert results(x, [False, False], strict=True) == [3, 3]
    assert results(x, [False, False], native=False) == [2, 2]


def test_a_scene_that_has_taken_another_branch_has_no_part_in_it():
    assert results(positive_at((0, 1, 2, 3), (7,)), [True, False], strict=True) == [0, 1]


def test_scenes_that_outgrow_it_are_taken_one_at_a_time():
    assert results(positive_at((0, 1, 2), (7, 8, 9)), [False, False], strict=True) == [3, 3]
