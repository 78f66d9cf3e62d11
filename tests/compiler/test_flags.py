"""Long arrays of flags, which take a bit for each lane, are set and copied whole."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxsim._compiler import fuse, machine
from jaxsim._physics.loops import collect, fold, take, when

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
