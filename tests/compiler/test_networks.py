"""Neural networks in the kernel: their layers, and where their weights lie."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from programs import SCENES

from jaxsim._compiler import fuse, machine, program

INPUTS, WIDTH = 11, 40


def linen_network(key):
    nn = pytest.importorskip("flax.linen")

    class Network(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.Conv(4, 3, strides=2)(nn.Conv(8, 4, padding="CAUSAL")(x[:, None])).ravel()
            x = nn.LayerNorm()(nn.relu(nn.Dense(WIDTH)(x)))
            x = nn.GRUCell(WIDTH)(jnp.tanh(x), x)[1]
            x = nn.OptimizedLSTMCell(WIDTH)((x, -x), x)[1]
            return nn.softmax(nn.Dense(3)(nn.swish(x)))

    return Network().apply, jax.eval_shape(Network().init, key, jnp.zeros(INPUTS))


def nnx_network(key):
    nnx = pytest.importorskip("flax.nnx")

    def build():
        rngs = nnx.Rngs(key)
        first, last = nnx.Linear(INPUTS, WIDTH, rngs=rngs), nnx.Linear(WIDTH, 3, rngs=rngs)
        return nnx.Sequential(first, nnx.gelu, nnx.RMSNorm(WIDTH, rngs=rngs), nnx.elu, last)

    graph, weights = nnx.split(nnx.eval_shape(build))
    return lambda weights, x: nnx.merge(graph, weights)(x), weights


def equinox_network(key):
    eqx = pytest.importorskip("equinox")

    def build():
        mlp = eqx.nn.MLP(INPUTS, WIDTH, WIDTH, 1, jax.nn.softplus, key=key)
        cells = (cell(WIDTH, WIDTH, key=key) for cell in (eqx.nn.GRUCell, eqx.nn.LSTMCell))
        return mlp, eqx.nn.LayerNorm(WIDTH), *cells

    def apply(weights, x):
        mlp, norm, gru, lstm = eqx.combine(weights, rest)
        x = norm(mlp(x))
        return lstm(gru(x, -x), (x, x))[0]

    layers = eqx.filter_eval_shape(build)
    weights, rest = eqx.partition(layers, lambda x: isinstance(x, jax.ShapeDtypeStruct))
    return apply, weights


def recurrent(weights, x):
    """Its weights reach their products through a loop and a branch."""

    def turn(x, _):
        first, second = weights
        return lax.cond(x[0] > 0, lambda: jnp.tanh(x @ first) @ second.T, lambda: -x), None

    return lax.scan(turn, x, length=3)[0]


def drawn(shapes, batch=()):
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda x: jnp.asarray(rng.normal(0, 0.3, (*batch, *x.shape))), shapes)


def agree(got, expected):
    for own, wanted in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        # Several layers, each with sums of 40 terms in another order.
        tolerance = 256 * np.finfo(wanted.dtype).eps * np.abs(wanted).max()
        np.testing.assert_allclose(own, wanted, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("network", "is_x64"), [(linen_network, False), (nnx_network, True), (equinox_network, False)]
)
def test_layers_of_libraries_and_their_gradients(network, is_x64, monkeypatch):
    pull_back, made = program.pull_back, []
    monkeypatch.setattr(program, "pull_back", lambda *x: made.append(pull_back(*x)) or made[-1])

    def results(apply):
        def loss(weights):
            return (outputs := jax.vmap(apply, (None, 0))(weights, x))[:, 0].sum(), outputs

        return jax.jit(jax.grad(loss, has_aux=True))(weights)

    with jax.enable_x64(is_x64):
        apply, shapes = network(jax.random.key(0))
        weights, x = drawn(shapes), drawn(np.empty(INPUTS), [SCENES])
        agree(results(fuse(apply, strict=True)), results(apply))
    assert len(made) == 1


@pytest.mark.parametrize("axis", [None, 0], ids=["shared", "own"])
@pytest.mark.parametrize("is_x64", [False, True])
def test_weights_have_derivatives_in_both_modes(axis, is_x64):
    def results(function):
        def batch(weights):
            return jax.vmap(function, (axis, 0))(weights, x)

        outputs, pull_back = jax.vjp(batch, weights)
        return outputs, pull_back(x), jax.jvp(batch, [weights], [weights[::-1]])[1]

    with jax.enable_x64(is_x64):
        weights = drawn([np.empty((INPUTS, WIDTH))] * 2, [SCENES] * (axis == 0))
        x = drawn(np.empty(INPUTS), [SCENES])
        agree(
            *(
                jax.jit(results, static_argnums=0)(f)
                for f in (fuse(recurrent, strict=True), recurrent)
            )
        )


@pytest.fixture
def kernels(monkeypatch):
    made, compile = [], machine.machine_code
    monkeypatch.setattr(machine, "machine_code", lambda *x: made.append(compile(*x)) or made[-1])
    return made


def test_shared_weights_are_not_copied_and_give_the_same_bits(kernels):
    weights, x = drawn([np.empty((256, 256))] * 2), drawn(np.empty(256), [SCENES])
    function = fuse(recurrent, strict=True)
    shared = jax.vmap(function, (None, 0))(weights, x)
    own = jax.vmap(function)([jnp.stack([matrix] * SCENES) for matrix in weights], x)
    np.testing.assert_array_equal(shared, own)
    np.testing.assert_array_equal(shared[3], function(weights, x[3]))
    assert kernels[0].scratch_bytes < weights[0].nbytes < kernels[1].scratch_bytes
    assert (
        sum(map(len, kernels[0].object_files)) < 256 * 256
    )  # Not even a byte for each weight: loops.


def test_a_convolutions_shared_weights_are_not_copied(kernels):
    def layer(weights, x):
        return lax.conv(x, weights, [1], "VALID")

    weights, x = drawn(np.empty((256, 64, 4))), drawn(np.empty((1, 64, 5)), [SCENES])
    agree(*(jax.vmap(f, (None, 0))(weights, x) for f in (fuse(layer, strict=True), layer)))
    assert kernels[0].scratch_bytes < weights.nbytes


def test_one_kernel_serves_however_other_arguments_are_batched(kernels):
    function = fuse(lambda x, table, matrix: x @ matrix + table[1], strict=True)
    x, table, matrix = drawn([np.empty(20), np.empty((20, 20)), np.empty((20, 20))], [SCENES])
    jax.vmap(function, (0, 0, None))(x, table, matrix[0])
    jax.vmap(function, (0, None, None))(x, table[0], matrix[0])
    jax.vmap(function, (None, 0, None))(x[0], table, matrix[0])
    assert len(kernels) == 1
