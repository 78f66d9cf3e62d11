"""What controllers use and the physics does not, as functions like those of `programs`."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn, random
from jax.ad_checkpoint import checkpoint_name
from jax.scipy.linalg import cho_factor, cho_solve, lu_factor, lu_solve
from programs import as_integers, large

from jaxsim._compiler import fuse

MATRIX = np.cos(np.arange(37 * 21, dtype=np.float32)).reshape(37, 21)  # Whole blocks, and a rest.


def integers(x, y, i):
    results = []
    for dtype in (jnp.int32, jnp.uint32, jnp.int8, jnp.uint16):
        a, b = as_integers(x).astype(dtype), as_integers(y).astype(dtype)
        least = jnp.full_like(a, jnp.iinfo(dtype).min)
        shifts = lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic
        results += [op(a, b) for op in (lax.div, lax.rem, lax.lt, lax.max, jnp.mod, *shifts)]
        results += [lax.div(least, b), ~a, lax.sign(a), a.astype(x.dtype), abs(x).astype(dtype)]
    bytes_ = (as_integers(9 * own).astype(jnp.int8) for own in (x, y))
    return results, x[i.astype(jnp.uint8)], lax.mul(*bytes_, out_dtype=jnp.int32)


def sums_of_flags(x, y, i):
    """Such a sum is set if any of its terms is, however many are."""
    a, b = x > 0, y > 0
    many = (large(x) > 50).reshape(18, 20)
    return a @ b.T, many @ many.T


def reductions_of_nothing(x, y, i):
    whole = [x[:0].astype(dtype) for dtype in (bool, jnp.int8, jnp.uint32)]
    return (
        x[:0].max(0, initial=y[0, 0]),
        lax.linalg.lu(x[:, :0])[2],
        [f(own, [0]) for f in (lax.reduce_max, lax.reduce_min) for own in (x[:0], *whole)],
        [f(own, [0]) for f in (lax.reduce_and, lax.reduce_or) for own in whole],
    )


def orders(x, y, i):
    """There are many ties, zeros of both signs and NaNs."""
    coarse = jnp.where(y > 2, jnp.nan, jnp.round(x / 3))
    return (
        *(jnp.sort(coarse, 0), coarse.argsort(1), coarse.ravel().argsort(descending=True)),
        *(jnp.lexsort([as_integers(y).ravel(), (x > 0).ravel()]), jnp.sort(large(x), 1)),
        random.permutation(random.key(i), 40),
        *(lax.top_k(coarse, 2), lax.top_k(coarse, 4, axis=0), lax.top_k(large(x), 1)),
        *(lax.top_k(as_integers(y).astype(dtype), 2) for dtype in (jnp.int32, jnp.uint8)),
        jnp.argpartition(coarse.ravel(), 5),
    )


def keys_in_loops(x, y, i):
    def turn(key, row):
        key, own = random.split(key)
        key = lax.cond(row[0] > 0, lambda: random.fold_in(key, i), lambda: key)
        return key, own

    key, keys = lax.scan(turn, random.key(i), x)
    chosen = keys[i], keys[abs(as_integers(y[0])) % 4], keys.at[i].set(key)
    return [*map(random.key_data, (jnp.where(i > 2, key, random.clone(keys[0])), *chosen))]


def whole_draws(x, y, i):
    key = random.PRNGKey(i)
    return (
        random.split(key, (2, 3)),
        jax.vmap(random.bits)(random.split(key, 3)),
        random.bits(key, (300,), jnp.uint8),
        random.randint(key, (5,), -3, i),
        random.bernoulli(key, abs(x) / 4),
        random.choice(key, 7, (3,)),
        random.choice(key, 12, (3,), p=abs(x).ravel() + 1),
        random.categorical(key, x),
    )


def real_draws(x, y, i):
    key = random.key(i)
    return (
        random.uniform(key, (5,), x.dtype, x[0, 0], x[0, 0] + 1),
        x + y * random.normal(key, x.shape, x.dtype),
        random.truncated_normal(key, -1, 2, (3,), x.dtype),
    )


def noise_from_a_counter(x, y, i):
    """The key is a constant, so the draws are uniform values, which reverse mode does not tape."""
    key = random.wrap_key_data(np.array([3, 4], np.uint32))

    def turn(total, count):
        return total * random.uniform(random.fold_in(key, count), (), x.dtype) + y, None

    return lax.scan(turn, x, jnp.arange(3))[0]


def large_products(x, y, i):
    a, b = large(x / 30), large(y / 30)
    vector = a.ravel()[:37]
    return (
        vector @ MATRIX,
        MATRIX @ vector[:21],
        a.reshape(18, 20) @ b.reshape(20, 18)[:, :3],
        jnp.einsum("bij,bkj->bik", a, b),
        jnp.einsum("aij,bij->ba", a, b[:5]),
        jnp.outer(vector, vector[:9]),
        jnp.vdot(a, a),
    )


def convolutions(x, y, i):
    signal = large(x / 30).ravel()
    images, weights = signal[:168].reshape(2, 4, 7, 3), large(y / 30).ravel()
    convolve = lax.conv_general_dilated
    return (
        *(jnp.convolve(x[0], y[0], mode) for mode in ("full", "valid")),
        jnp.correlate(signal[:50], y.ravel(), "same"),
        convolve(
            images, weights[:48].reshape(2, 4, 3, 2), (2, 1), [(-1, 2), (1, 0)], (1, 2), (2, 1)
        ),
        convolve(images, weights[:24].reshape(6, 2, 2, 1), (1, 2), "SAME", feature_group_count=2),
        convolve(images, weights[:32].reshape(4, 4, 1, 2), (3, 1), "VALID", batch_group_count=2),
        convolve(x[None], y.reshape(2, 3, 2), [1], "SAME", dimension_numbers=("NWC", "WIO", "CWN")),
    )


def linear_systems(x, y, i):
    """The matrices are well conditioned. Each scene has its own rows to swap."""
    square = jnp.roll(12 * jnp.eye(4, dtype=x.dtype) + x @ y.T / 16, i, 0)
    stack = jnp.stack([square, -square.T])
    return (
        *(jnp.linalg.solve(square, y), jnp.linalg.inv(stack), jnp.linalg.det(stack)),
        *(
            part.astype(x.dtype)
            for own in (square[:, :3], square[:1])
            for part in lax.linalg.lu(own)
        ),
        lu_solve(lu_factor(square), y),
    )


def triangles(x, y, i):
    gram = x @ x.T + 9 * jnp.eye(4, dtype=x.dtype)
    results = [jnp.linalg.cholesky(jnp.stack([gram, 2 * gram])), cho_solve(cho_factor(gram), y)]
    square = gram / 32 + jnp.eye(4, dtype=x.dtype) + y[:, :1] / 16
    for left, lower, transpose in itertools.product([False, True], repeat=3):
        options = {"left_side": left, "lower": lower, "transpose_a": transpose}
        results += [
            lax.linalg.triangular_solve(square, y if left else y.T, unit_diagonal=unit, **options)
            for unit in (False, True)
        ]
    return results


@jax.custom_jvp
def rounded(x, scale, count):
    """Its rule has nothing to do with its slope."""
    return jnp.round(x) * scale, count + 1


@rounded.defjvp
def _(given, changes):
    (x, scale, count), (dx, dscale, _) = given, changes
    unmoved = np.zeros(count.shape, jax.dtypes.float0)
    return rounded(x, scale, count), (dx / (1 + x * x) + 3 * dscale, unmoved)


def nested(x, y, i):
    inner = fuse(lambda x, y: (jnp.sin(x) * y, jnp.cbrt(x)), native=False)  # Not in the kernel.

    def turn(total, row):
        return lax.cond(row[0] > 0, lambda: inner(total, row)[0], lambda: total + row), None

    return lax.scan(turn, x[0], y)[0], jax.jit(jax.vmap(inner, (0, None)))(x, y[0])[0]


# All results of these are integers, or exact.
WHOLE = {
    "integer types": integers,
    "sums of flags": sums_of_flags,
    "reductions of nothing": reductions_of_nothing,
    "orders": orders,
    "keys in loops": keys_in_loops,
    "whole draws": whole_draws,
    "bits": lambda x, y, i: (
        lax.bitcast_convert_type(x.astype(jnp.float32), jnp.uint32),
        jnp.nextafter(x + 1 / 16, y),
        jnp.searchsorted(jnp.arange(-3.0, 3), x),
        jnp.searchsorted(jnp.arange(-3.0, 3), x, side="right"),
    ),
    "large positions": lambda x, y, i: (large(x).argmax(), large(x).argmin(0), large(y).argmax(2)),
    "counted loop": lambda x, y, i: lax.fori_loop(0, i, lambda k, total: total + y[k % 4], x),
}
REAL = {
    "exponentials": lambda x, y, i: (
        *(jnp.expm1(x), jnp.log1p(abs(x)), lax.logistic(x), jnp.arctanh(x / 5)),
        *(lax.erf(x), lax.erfc(x), lax.erf_inv(x / 5)),
    ),
    "hyperbolic": lambda x, y, i: (
        *(jnp.sinh(x), jnp.cosh(x), jnp.arcsinh(x), jnp.arccosh(abs(x) + 1.125), jnp.exp2(x)),
    ),
    "newer primitives": lambda x, y, i: (
        *(jnp.log2(abs(x) + 1), jnp.polyval(y.ravel(), x / 4), jnp.polyval(y[:1, 0], x)),
        jax.jvp(jnp.tanh, [x], [y])[1],
    ),
    "activations": lambda x, y, i: (
        *(f(x) for f in (nn.relu, nn.softplus, nn.elu, nn.swish, nn.softmax, nn.log_softmax)),
        *(nn.gelu(x), nn.gelu(x, approximate=False), nn.relu(large(y)), jnp.tanh(large(y))),
    ),
    "running totals": lambda x, y, i: (
        *(jnp.cumsum(x, 1), jnp.cumprod(x, 0), lax.cumsum(large(x), 1, reverse=True)),
        *(f(x + MATRIX[:4, :3], 1) for f in (lax.cummax, lax.cummin)),
    ),
    "signals": lambda x, y, i: (
        jnp.interp(x, jnp.arange(-6.0, 6), y.ravel()),
        jnp.clip(checkpoint_name(x, "x"), -1, lax.optimization_barrier(y)),
        jnp.linalg.norm(x + 1 / 16, axis=1),
    ),
    "real draws": real_draws,
    "noise from a counter": noise_from_a_counter,
    "large products": large_products,
    "convolutions": convolutions,
    "linear systems": linear_systems,
    "triangles": triangles,
    "sorting": lambda x, y, i: (
        *(jnp.sort(x, 0), jnp.median(y), lax.sort_key_val(x, y)),
        lax.top_k(x, 2)[0],
    ),
    "diagonals": lambda x, y, i: (jnp.diag(x @ y.T), jnp.diagonal(large(x), 1), jnp.trace(x)),
    "other scatters": lambda x, y, i: (
        *(x.at[i].subtract(y[0]), x.at[i].multiply(y[0])),
        *(x.at[i].min(y[0]), x.at[:, 1].max(y[:, 0])),
    ),
    "custom rule": lambda x, y, i: rounded(x * y, y[0, 0], i)[0] * x,
    "nested": nested,
}
