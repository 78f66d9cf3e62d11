"""Programs that nobody thought of, run and differentiated in every way, against plain JAX."""

import chex
import jax
import numpy as np
import pytest
from programs import SCENES
from random_programs import SHAPES, arguments, program
from stand_in_gpu import standing_in

from jaxsim._compiler import fuse
from jaxsim._compiler import program as compiled

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("x64")]

SEEDS = range(4 * len(SHAPES))


def one_by_one(function, *given):
    return jax.tree.map(lambda *rows: np.stack(rows), *map(jax.jit(function), *given))


def gradient(function):
    def loss(*given):
        tables, rows, *_ = function(*given)
        return sum(x.ravel() @ (np.arange(x.size) % 5 - k) for k, x in enumerate(tables + rows))

    return jax.grad(loss, (0, 1))


@pytest.mark.parametrize("seed", SEEDS)
def test_values_are_jaxs(seed):
    function, given = program(seed), arguments(seed, SCENES)
    expected, kernel = one_by_one(function, *given), fuse(function, strict=True)
    chex.assert_trees_all_equal(one_by_one(kernel, *given), expected)
    chex.assert_trees_all_equal(jax.vmap(kernel)(*given), expected)
    chex.assert_trees_all_equal(jax.vmap(fuse(function, native=False))(*given), expected)
    with standing_in():
        chex.assert_trees_all_equal(jax.vmap(kernel)(*given), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_gradients_are_jaxs(seed, monkeypatch):
    if seed // len(SHAPES) % 2:  # Then loops are run again, rather than put on tape.
        monkeypatch.setattr(compiled, "_TAPE_ON_CPU", 200)
    function, given = program(seed, differentiable=True), arguments(seed, SCENES)
    found = jax.vmap(gradient(fuse(function, strict=True)))(*given)
    for got, expected in zip(found, one_by_one(gradient(function), *given), strict=True):
        # Slopes are exact too, until a long loop takes them past 2**53.
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-12 * abs(expected).max())
