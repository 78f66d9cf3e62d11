"""The kernel's own reverse mode against JAX's."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from controllers import REAL
from jax import lax
from programs import EIGHTHS, EXACT, SCENES, SMOOTH, large
from stand_in_gpu import on_the_cpu

from jaxsim._compiler import fuse, program
from jaxsim._compiler.reverse import tape
from jaxsim._physics.loops import fold, rarely
from jaxsim._physics.time_loops import repeat_until, repeat_while, scan_in_groups

pytestmark = pytest.mark.usefixtures("x64")


KERNELS = 1 + (jax.default_backend() == "gpu")  # A GPU's is tried against the CPU's.
UNEVEN = np.arange(12, dtype=np.float32).reshape(4, 3) / 100


def stops(x, y, i):
    table = large(x)
    changed = lax.stop_gradient(table).at[i].set(y[0, 0])
    return lax.stop_gradient(x) * y * x, changed * table, lax.stop_gradient(table)[i] * x[0, 0]


def solves_a_full_system(x, y, i):
    """The solver's own derivative is wrong, and the matrix is not symmetric."""
    matrix = np.eye(3) * (20 + x[0] ** 2) + x[1:]

    def solver(product, right_side):
        def improve(carry):
            return carry[0] + 1, carry[1] + (right_side - product(carry[1])) / (21 + x[0] ** 2)

        start = jnp.int32(0), jnp.zeros(3)
        return lax.stop_gradient(lax.while_loop(lambda c: c[0] < 80, improve, start)[1])

    def once(total, row):
        solved = lax.custom_linear_solve(lambda v: matrix @ v, row + total, solver, solver)
        return solved * 10, None

    return lax.scan(once, x[0], y)[0]


def nested_loops(x, y, i):
    """Tables that inner loops read are overwritten afterwards, and rows are skipped by lane."""

    def outer(carry, row):
        table, total = carry

        def inner(total, index):
            def add(total):
                return jnp.sin(total * table[index % 4] / 4 + row) + jnp.cos(total * y[0]) / 9

            return lax.cond(y[index % 4, 1] > total[0], add, lambda total: total, total), None

        total = lax.scan(inner, total, jnp.arange(7))[0]
        return (table.at[i].set(total), total), total

    return lax.scan(outer, (x, y[0]), y)


def checkpointed(x, y, i):
    def tick(carry):
        return carry[0] - 1, jnp.sin(carry[1] + y[0]) * x[1] / 4

    def stretch(value, count):
        value = repeat_while(lambda carry: carry[0] > 0, tick, (count, value), 7, 3)[1]
        return value, value * y[1]

    return scan_in_groups(stretch, x[0], jnp.clip(jnp.arange(5, dtype=i.dtype) + i, 0, 7), 2, 0)


def ends_early(x, y, i):
    """Nested loops that each scene leaves at its own turn. Their tables change afterwards."""

    def until(is_done, change, value, most):
        return fold(lambda own, _: rarely(~is_done(own), change, own), value, most)

    bias = jnp.cos(x[1, 1] * y[2, 2])  # From outside every loop.

    def outer(carry):
        count, table, total = carry

        def inner(own):
            return own[0] + 1, jnp.sin(own[1] * table[own[0] % 4] / 4 + y[0] * scale + bias)

        scale = jnp.cos(total) * x[0, 0] / 4
        total = until(lambda own: own[0] > (i + count) % 3, inner, (count * 0, total), 20)[1]
        return count + 1, table.at[count % 4].add(total), total

    def step(carry, row):
        _, table, total = until(lambda own: own[0] >= i % 4, outer, (i * 0, *carry), 20)
        return (table / 2 + row, total), total

    return lax.scan(jax.checkpoint(step), (x, y[1]), y)


def runs_ahead(x, y, i):
    """Each scene retries its own steps. Only in the kernel do the others go on meanwhile."""

    def attempt(own):
        left, tries, value = own
        is_done = tries >= (i + left) % 4
        return (
            left - is_done,
            jnp.where(is_done, 0, tries + 1),
            jnp.sin(value + y[left % 4]) * x[1] / 4,
        )

    def tick(carry):
        return repeat_until(lambda own: own[1] == 0, lambda own: own[0] > 1, attempt, *carry, 4)

    start = (jnp.clip(i + 3, 0, 7), i * 0, x[0]), i * 0
    return repeat_while(lambda carry: carry[0][0] > 0, tick, start, 7, 3)[0][2]


def mostly_zeros(x, y, i):
    """Each scene sets a few rows of a large table, the last among them. Signs of zero matter."""

    def step(table, row):
        place = jnp.where(i > 4, 100, (17 * i + (8 * row[0]).astype(i.dtype)) % 100)
        seen = jnp.sin(table[place] + table[0] + x[0]) * jnp.copysign(1.0, table[50, 0])
        return table.at[place].add(seen * row / 8), seen

    return lax.scan(jax.checkpoint(step), jnp.zeros((101, 3)).at[50].set(-0.0), jnp.tile(y, (2, 1)))


CASES = {
    name: function
    for name, function in (EXACT | SMOOTH).items()
    if name not in ("comparisons", "logic", "positions", "integers", "conversions")  # No floats.
    and name not in ("while", "calls", "extreme reductions")  # See below.
    and name != "loops in a branch"  # JAX has no reverse mode for its `while`.
}
CASES |= REAL | {
    # JAX reads the nearest row for an index out of range, but gives it no derivative.
    "gathers": lambda x, y, i: SMOOTH["gathers"](x, y / 5, i),
    "large indexing": lambda x, y, i: SMOOTH["large indexing"](x, y / 2, i),
    # Three that tie for the maximum get a third each from JAX, and a half and two quarters here.
    "large reductions": lambda x, y, i: SMOOTH["large reductions"](x + UNEVEN, y, i),
    "precisions": lambda x, y, i: x.astype(jnp.float32).astype(x.dtype) * y,
    "ties": lambda x, y, i: (x[:2].max(0), y[:2].min(0), jnp.arctan2(x + 9, x + 9)),
    "stops": stops,
    "linear solve": solves_a_full_system,
    "unused input": lambda x, y, i: (x * x, jnp.floor(y)),
    "idle while": lambda x, y, i: EXACT["arithmetic"](
        SMOOTH["while"](*lax.stop_gradient((x, y, i)))[1], y, i
    )[2],
}
LOOPS = {"nested": nested_loops, "checkpointed": checkpointed, "solve": solves_a_full_system}
LOOPS |= {"ends early": ends_early, "runs ahead": runs_ahead, "mostly zeros": mostly_zeros}
LOOPS |= {name: SMOOTH[name] for name in ("updates in place", "scan", "reversed scan")}


def compare(function):
    def pulled_back(function):
        def loss(x, y, i):
            results = [r for r in jax.tree.leaves(function(x, y, i)) if r.dtype.kind == "f"]
            return sum(jnp.vdot(r, np.cos(np.arange(r.size))) for r in results)

        return jax.jit(jax.vmap(jax.grad(loss, (0, 1))))

    rng = np.random.default_rng(0)
    x, y = rng.choice(EIGHTHS, (2, 20 * SCENES, 4, 3))
    i = rng.integers(-2, 7, len(x), np.int32)
    with on_the_cpu():  # On a GPU, XLA skips a rounding to float32.
        reference = jax.device_get(pulled_back(function)(x, y, i))
    found = pulled_back(fuse(function, strict=True))(x, y, i)
    for got, expected in zip(found, reference, strict=True):
        # Where the function has a pole, it is a matter of rounding which of inf and NaN comes out.
        regular = np.isfinite(expected)
        assert regular.mean() > 0.3
        scale = np.abs(expected[regular]).max()
        np.testing.assert_allclose(got[regular], expected[regular], rtol=0, atol=1e-13 * scale)


@pytest.fixture
def pull_backs(monkeypatch):
    """The programs that the kernel's own reverse mode has made."""
    pull_back, made = program.pull_back, []
    monkeypatch.setattr(program, "pull_back", lambda *x: made.append(pull_back(*x)) or made[-1])
    return made


@pytest.mark.parametrize("name", CASES)
def test_adjoints_are_jaxs(name, pull_backs):
    compare(CASES[name])
    assert len(pull_backs) == KERNELS


@pytest.mark.parametrize("longest_tape", [0, 500, 10**6])
@pytest.mark.parametrize("name", LOOPS)
def test_adjoints_do_not_depend_on_which_loops_run_again(
    name, longest_tape, pull_backs, monkeypatch
):
    monkeypatch.setattr(program, "_TAPE_ON_CPU", longest_tape)
    monkeypatch.setattr(program, "_TAPE_ON_GPU", longest_tape)
    compare(LOOPS[name])
    assert len(pull_backs) == KERNELS


def test_a_loop_that_ends_early_keeps_the_tape_of_its_last_turn(monkeypatch):
    copy_of, copied = tape.copy_of, []
    monkeypatch.setattr(tape, "copy_of", lambda *x: copied.append(x) or copy_of(*x))
    monkeypatch.setattr(program, "_TAPE_ON_CPU", 0)
    compare(ends_early)
    assert len(copied) == 2


def test_a_custom_pull_back_is_left_to_jax(pull_backs):
    doubled = jax.custom_vjp(lambda x: x)
    doubled.defvjp(lambda x: (x, None), lambda _, weight: (2 * weight,))
    assert jax.grad(fuse(doubled, strict=True))(1.0) == 2
    assert not pull_backs


def test_a_pull_back_can_be_transposed_as_linear_solvers_do():
    def function(x, y):
        return jnp.cos(y), jnp.sin(x) * y

    def pushed_forward(function):
        def wanted(x, y):
            return jax.vmap(function, (0, None))(x, y)[1]

        result, pull_back = jax.vjp(wanted, UNEVEN.astype(float), np.arange(3.0))
        return jax.linear_transpose(pull_back, result)((result, result[1]))

    np.testing.assert_allclose(*map(pushed_forward, (fuse(function), function)), rtol=1e-13)
