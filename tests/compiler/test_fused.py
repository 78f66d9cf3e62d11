"""The kernel and lockstep batches against `jax.vmap`, for each primitive, on generated inputs."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from controllers import REAL, WHOLE
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jax.extend import core
from programs import EIGHTHS, EXACT, SCENES, SMOOTH, swing

from jaxsim import SceneWarning
from jaxsim._compiler import UnsupportedError, fuse
from jaxsim._compiler.analysis import is_shorthand, written_out
from jaxsim._compiler.draws import DRAWING_RULES
from jaxsim._compiler.elementwise import SCALAR_RULES
from jaxsim._compiler.lockstep import rules
from jaxsim._compiler.nesting import inlined
from jaxsim._compiler.shaping import SHAPING_RULES
from jaxsim._compiler.sharing import SHARING


def compare(function, dtype, elements):
    fused = jax.jit(jax.vmap(fuse(function, strict=True)))
    lockstep = jax.jit(jax.vmap(fuse(function, native=False)))
    reference = jax.jit(jax.vmap(function))

    @settings(max_examples=20, deadline=None, derandomize=True, database=None)
    @given(seed=st.integers(0, 2**32))
    def check(seed):
        rng = np.random.default_rng(seed)
        x, y = rng.choice(elements, (2, SCENES, 4, 3)).astype(dtype)
        i = rng.integers(-2, 7, SCENES, np.int32)
        results = [fused(x, y, i), lockstep(x, y, i)], [reference(x, y, i)] * 2
        for got, expected in zip(*map(jax.tree.leaves, results), strict=True):
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
            # Sums run in another order and fuse other products: some roundings of the largest.
            tolerance = 64 * np.finfo(dtype).eps
            scale = np.abs(np.nan_to_num(np.asarray(expected, float), posinf=0, neginf=0)).max()
            np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance * scale)

    check()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", EXACT)
@pytest.mark.long
def test_primitives_treat_special_values_as_xla_does(name, dtype, x64):
    compare(EXACT[name], dtype, [*EIGHTHS, *[np.nan, np.inf, -np.inf] * 4])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", SMOOTH)
def test_primitives_agree_with_xla(name, dtype, x64):
    compare(SMOOTH[name], dtype, EIGHTHS)


@pytest.mark.parametrize("name", ["loops in a branch", "dynamic slices"])
def test_arrays_too_large_for_one_index(name, monkeypatch):
    monkeypatch.setattr(rules, "_MOST_PLACES", 0)
    compare(SMOOTH[name], np.float32, EIGHTHS)


def test_arctangent_is_right_to_two_roundings(x64):
    angles = np.linspace(-np.pi, np.pi, 10_001)
    y, x = np.sin(angles), np.cos(angles)
    got = jax.vmap(fuse(jnp.arctan2, strict=True))(y, x)
    np.testing.assert_allclose(got, np.arctan2(y, x), rtol=2 * np.finfo(float).eps)


def test_every_rule_is_exercised():
    def names(jaxpr):
        for equation in jaxpr.eqns:
            yield equation.primitive.name
            if is_shorthand(equation):
                yield from names(written_out(equation))
            for inner in core.jaxprs_in_params(equation.params):
                yield from names(inner)

    x = jnp.ones((4, 3))
    functions = (EXACT | SMOOTH | WHOLE | REAL).values()
    used = {
        name
        for f in functions
        for name in names(inlined(jax.make_jaxpr(f)(x, x, jnp.int32(1))).jaxpr)
    }
    unborn = {name for name in ("log2", "polynomial", "one_minus_square") if not hasattr(lax, name)}
    assert {*SCALAR_RULES, *SHAPING_RULES, *DRAWING_RULES} - used == unborn


@pytest.mark.parametrize("name", ["placeholder", "unrolled", *SHARING])
def test_a_users_function_may_have_an_intrinsics_name(name):
    def own(x):
        return checkpoint_name(2 * x + 1, name)

    own.__name__ = name
    got = jax.vmap(fuse(lambda x: jax.jit(own)(x), strict=True))(jnp.arange(4.0))
    np.testing.assert_array_equal(got, [1, 3, 5, 7])


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: lambda x, r: f(x[0], r[0]),
        lambda f: lambda x, r: jax.vmap(lambda r: jax.vmap(f, (0, None))(x, r))(r),
        lambda f: lambda x, r: jax.vmap(f, (1, 0))(x.T, r),
        lambda f: jax.vmap(jax.grad(f, (0, 1))),
        lambda f: jax.grad(lambda x, r: jax.vmap(f, (0, None))(x, r[0]).sum(), (0, 1)),
        lambda f: jax.jit(jax.vmap(jax.jacfwd(f, (0, 1)))),
        lambda f: jax.vmap(jax.hessian(f)),
        lambda f: jax.vmap(jax.jacrev(jax.jacrev(f))),
    ],
)
@pytest.mark.parametrize("how", [{"strict": True}, {"native": False}], ids=["kernel", "lockstep"])
def test_fused_calls_compose_with_transformations(transform, how, x64):
    rng = np.random.default_rng(0)
    starts, rates = rng.normal(size=(5, 2)), rng.uniform(1, 2, 5)
    got, expected = (transform(f)(starts, rates) for f in (fuse(swing, **how), swing))
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-11), got, expected)


def test_a_missing_rule_falls_back_to_xla_unless_strict():
    x = jnp.arange(129.0)  # Too many for the kernel to sort.
    with pytest.warns(SceneWarning, match="'sort'.* XLA.* slower") as caught:
        np.testing.assert_array_equal((sort := fuse(jnp.sort))(x[::-1]), x)
        np.testing.assert_array_equal(jax.vmap(sort)(jnp.stack([x, x[::-1]]))[1], x)
    assert len(caught) == 1
    with pytest.raises(UnsupportedError, match="no rule for"):
        fuse(jnp.cbrt, strict=True)(x)
