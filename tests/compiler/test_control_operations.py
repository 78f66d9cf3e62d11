"""Networks, random numbers and the like in the kernel, against XLA."""

import functools
import math
from inspect import signature

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from controllers import REAL, WHOLE
from jax import lax, random
from programs import EIGHTHS, SCENES, swing
from scipy import special

from jaxsim import SceneWarning
from jaxsim._compiler import fuse


@pytest.mark.parametrize("is_x64", [False, True])
@pytest.mark.parametrize("name", [*WHOLE, *REAL])
def test_values_are_xlas(name, is_x64):
    function, rng = (WHOLE | REAL)[name], np.random.default_rng(0)
    x, y = rng.choice(EIGHTHS, (2, 9 * SCENES, 4, 3))
    i = rng.integers(-2, 7, len(x), np.int32)
    ways = function, fuse(function, strict=True), fuse(function, native=False)
    with jax.enable_x64(is_x64):
        results = [jax.tree.leaves(jax.device_get(jax.jit(jax.vmap(f))(x, y, i))) for f in ways]
    for expected, *others in zip(*results, strict=True):
        for got in others:
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
            if name in WHOLE:
                np.testing.assert_array_equal(got, expected)
            else:  # Sums run in another order: some roundings of the largest.
                tolerance = 64 * np.finfo(got.dtype).eps * np.abs(expected).max()
                np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance)


FUNCTIONS = {
    lax.exp: np.exp,
    lax.exp2: np.exp2,
    lax.expm1: np.expm1,
    lax.sinh: np.sinh,
    lax.cosh: np.cosh,
    lax.asinh: np.arcsinh,
    lax.acosh: np.arccosh,
    lax.tanh: np.tanh,
    lax.logistic: lambda x: 1 / (1 + np.exp(-x)),
    lax.log: np.log,
    jnp.log2: np.log2,
    lax.log1p: np.log1p,
    lax.erf: np.vectorize(math.erf),
    lax.erfc: np.vectorize(math.erfc),
    lax.erf_inv: special.erfinv,
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_functions_are_right_to_a_few_roundings_everywhere(function, dtype, x64):
    info = np.finfo(dtype)
    sizes = [
        [0, 1, np.inf, np.nan, info.max, np.log(info.max) - 1e-3, np.log(info.max) + 0.69],
        np.geomspace(info.tiny, info.max / 2, 2000, dtype=float),
        np.linspace(0, 1, 3000),
        np.linspace(1, 30, 3000),
        np.linspace(30, 800, 3000),
        1 - np.geomspace(info.epsneg, 0.1, 1000),
        1 + np.geomspace(info.eps, 0.1, 1000),
    ]
    x = np.concatenate([*sizes, *map(np.negative, sizes)]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[function](x.astype(float)).astype(dtype)
    got = jax.vmap(fuse(function, strict=True))(x)
    # In float64 the references are themselves off by a rounding or two.
    np.testing.assert_allclose(got, expected, rtol=5 * info.eps, atol=info.tiny)
    np.testing.assert_array_equal(*(np.signbit(y)[(x == 0) & (expected == 0)] for y in (got, x)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sine_is_as_good_as_its_angle_is_known_however_large(dtype, x64):
    info = np.finfo(dtype)
    x = np.geomspace(1, info.max / 2, 20_000, dtype=float).astype(dtype)
    x = np.concatenate([x, -x])
    sine, cosine = jax.vmap(fuse(lambda x: (lax.sin(x), lax.cos(x)), strict=True))(x)
    allowed = np.where(abs(x) < 1e6, info.eps, abs(np.spacing(x)))
    assert (abs(sine - np.sin(x.astype(float))) <= allowed).all()
    assert (abs(cosine - np.cos(x.astype(float))) <= allowed).all()
    np.testing.assert_allclose(np.hypot(sine, cosine), 1, atol=1e-4)  # The series' error at 2 rad.


def test_the_largest_systems_have_the_textbooks_derivatives(x64):
    """Against NumPy, as on two cores JAX 0.10 can hang in large batches of factorisations."""
    a, b = np.split(np.random.default_rng(0).normal(size=(SCENES, 48, 49)), [48], 2)
    total = fuse(lambda a, b: jnp.linalg.solve(a, b).sum(), strict=True)
    x, dual = np.linalg.solve(a, b), np.linalg.solve(a.mT, np.ones_like(b))
    # The condition numbers reach a few thousand.
    close = functools.partial(chex.assert_trees_all_close, rtol=1e-8)
    close(jax.vmap(jax.value_and_grad(total, (0, 1)))(a, b), (x.sum((1, 2)), (-dual @ x.mT, dual)))

    half_log_det = fuse(lambda a: jnp.log(jnp.linalg.cholesky(a).diagonal()).sum(), strict=True)
    gram = a @ a.mT + np.eye(48)
    close(jax.vmap(jax.grad(half_log_det))(gram), np.linalg.inv(gram) / 2)


def test_matrices_without_factors_are_treated_as_by_xla(x64):
    def function(matrix):
        solution = jnp.linalg.solve(matrix, jnp.ones(4))
        determinant, cofactors = jax.value_and_grad(jnp.linalg.det)(matrix)
        return determinant, cofactors, jnp.isfinite(solution).all(), jnp.linalg.cholesky(matrix)

    diagonals = [1, 2, 4, 0], [0, 0, 0, 0], [1, -4, 4, 1], [1, 4, 4, -1], [1, 4, 16, 1]
    matrices = np.array([*map(np.diag, diagonals), np.ones((4, 4))])
    got, expected = (jax.vmap(f)(matrices) for f in (fuse(function, strict=True), function))
    chex.assert_trees_all_close(got, expected, rtol=1e-14)


def test_trials_that_are_certain_are_counted():
    """JAX's loop ends only if log1p(-0) is -0."""
    draw = fuse(lambda chance: random.binomial(random.key(0), 5, chance), strict=True)
    np.testing.assert_array_equal(jax.vmap(draw)(np.array([0.0, 1.0])), [0, 5])


@pytest.mark.skipif(not hasattr(lax, "log2"), reason="Older JAX divides two logarithms")
def test_the_binary_logarithm_of_a_power_of_two_is_whole():
    powers = np.arange(-126, 128, dtype=np.float32)
    np.testing.assert_array_equal(jax.vmap(fuse(jnp.log2, strict=True))(2**powers), powers)


def test_whole_powers_of_two_are_exact():
    powers = np.arange(-126, 128, dtype=np.float32)
    np.testing.assert_array_equal(jax.vmap(fuse(jnp.exp2, strict=True))(powers), 2**powers)


@pytest.mark.parametrize("how", [{"strict": True}, {"native": False}], ids=["kernel", "lockstep"])
def test_keys_go_in_and_out(how):
    fixed = random.key(7)

    def function(keys):
        first, second = random.split(keys["own"])
        return first, random.fold_in(fixed, random.bits(second)), random.bits(keys["raw"])

    keys = {"own": random.split(random.key(0), SCENES), "raw": random.PRNGKey(1)}
    for _ in ("cold", "warm"):
        ways = fuse(function, name="keys in and out", **how), function
        got, expected = (jax.vmap(f, [{"own": 0, "raw": None}])(keys) for f in ways)
        for own, wanted in zip(got, expected, strict=True):
            assert own.dtype == wanted.dtype
            assert (own == wanted).all()


def test_other_generators_run_on_xla():
    draw = fuse(random.bits)
    assert draw(random.key(1)) == random.bits(random.key(1))
    with pytest.warns(SceneWarning, match="rbg"):
        assert draw(key := random.key(1, impl="rbg")) == random.bits(key)
    with jax.threefry_partitionable(False), pytest.warns(SceneWarning, match="partitionable"):
        assert draw(random.key(1)) == random.bits(random.key(1))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x.at[1].apply(jnp.cos), "apply"),
        (lambda x: jnp.dot(x / 2, x, preferred_element_type=jnp.int32), "floats to integers"),
        (lambda x: jnp.linalg.inv(jnp.diag(x)), "'lu' is for up to 48 rows, not 49"),
        (lambda x: jnp.linalg.cholesky(jnp.diag(x)), "'cholesky' is for up to"),
        (lambda x: lax.conv(*[x.astype(jnp.int8)[None, None]] * 2, [1], "SAME"), "only of floats"),
        (lambda x: lax.top_k(jnp.tile(x, 3), 2)[0], "'top_k' is for up to 128 rows, not 147"),
    ],
)
def test_what_only_looks_like_a_known_operation_runs_on_xla(function, reason):
    x = jnp.arange(1.0, 50)
    with pytest.warns(SceneWarning, match=reason):
        np.testing.assert_allclose(fuse(function)(x), function(x), rtol=1e-6)


@pytest.mark.skipif("num_streams" not in signature(random.bits).parameters, reason="Older JAX")
def test_two_streams_of_bits_run_on_xla():
    draw = functools.partial(random.bits, shape=(3,), num_streams=2)
    with pytest.warns(SceneWarning, match="one stream"):
        np.testing.assert_array_equal(fuse(draw)(random.key(1)), draw(random.key(1)))


def test_nested_calls_have_forward_and_second_derivatives(x64):
    def outer(inner):
        return lambda start, rate: inner(start * rate, rate) ** 2

    arguments = np.array([0.3, -0.2]), 1.5
    ways = fuse(outer(fuse(swing)), strict=True), outer(swing)
    np.testing.assert_allclose(*(jax.jit(jax.hessian(f))(*arguments) for f in ways), rtol=1e-11)


def test_a_kept_kernel_needs_no_trace_of_the_calls_inside_it():
    @chex.assert_max_traces(n=1)
    def inner(x, matrix):
        return x @ matrix

    for _ in ("cold", "warm"):
        function = fuse(fuse(inner, name="inner call"), strict=True, name="outer call")
        assert function(np.ones(20), np.ones((20, 20)))[0] == 20
