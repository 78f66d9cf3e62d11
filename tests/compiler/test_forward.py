"""Forward mode in the kernel. JAX writes it, with primitives that change between its versions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from controllers import REAL
from programs import EIGHTHS, EXACT, SCENES, SMOOTH

from jaxsim._compiler import fuse

pytestmark = pytest.mark.usefixtures("x64")

CASES = EXACT | SMOOTH | REAL


@pytest.mark.parametrize("name", CASES)
def test_tangents_are_jaxs(name):
    def pushed_forward(function):
        def one(x, y, i):
            results, changes = jax.jvp(lambda *own: function(*own, i), (x, y), (y + 1, x * x))
            return results, [own for own in jax.tree.leaves(changes) if own.dtype.kind == "f"]

        return jax.tree.leaves(jax.jit(jax.vmap(one))(x, y, i))

    rng = np.random.default_rng(0)
    x, y = rng.choice(EIGHTHS, (2, SCENES, 4, 3)) + rng.uniform(0.01, 0.1, (2, SCENES, 4, 3))
    i = rng.integers(-2, 7, SCENES, np.int32)
    ways = fuse(CASES[name], strict=True), CASES[name]
    for got, expected in zip(*map(pushed_forward, ways), strict=True):
        scale = np.abs(np.nan_to_num(np.asarray(expected, float))).max()
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-13 * scale)  # As in reverse.


X = np.array([-5.0, 0.3, 12.0])
ON_BITS = {
    "nextafter": (lambda x: jnp.nextafter(x, x * x), np.ones(3)),
    "ldexp": (lambda x: jnp.ldexp(x, np.array([3, -2, 0])), [8, 1 / 4, 1]),
    "frexp": (lambda x: jnp.frexp(x)[0], [1 / 8, 2, 1 / 16]),
}


@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="Older JAX computes these otherwise")
@pytest.mark.parametrize("how", [{"strict": True}, {"native": False}], ids=["kernel", "lockstep"])
@pytest.mark.parametrize("name", ON_BITS)
def test_functions_that_work_on_bits_keep_their_slopes(name, how):
    function, slopes = ON_BITS[name]
    fused = fuse(lambda x: function(x) @ x, **how)
    for mode in (jax.jacfwd, jax.jacrev):
        first, second = jax.vmap(mode(fused))(X[None]), jax.vmap(mode(mode(fused)))(X[None])
        np.testing.assert_allclose(first[0], slopes * X + function(X), rtol=1e-15)
        np.testing.assert_allclose(second[0], 2 * np.diag(slopes), rtol=1e-15)
