"""Small JAX functions that between them use every primitive that the compiler knows."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

SCENES = 11  # Not a multiple of any lane count.


def as_integers(x):
    return jnp.round(3 * x).astype(jnp.int32)


def large(x):
    """Past the size at which arrays move from registers to memory."""
    return x.reshape(12, 1, 1) * jnp.arange(1, 31, dtype=x.dtype).reshape(1, 5, 6)


def running_sums(x, y, i, reverse=False, length=1):
    def body(carry, row):
        total, other = carry
        return (other + jnp.sin(row), total), total * row

    rows = jnp.concatenate([x] * length)
    return lax.scan(body, (y[0], y[1]), rows, reverse=reverse)


def updates_in_place(x, y, i):
    """The loop changes one copy of an array while the original is still needed."""

    def body(table, row):
        def change(table):
            old = table[row]
            return table.at[(row + i) % 4].add(old).at[row].set(-old)

        table = lax.cond(table[row, 0] > y[row, 0], change, lambda table: table, table)
        return table, table[row] + x[row]

    return lax.scan(body, x, jnp.array([0, 2, 1, 3, 2, 0])), x


def nested_branches(x, y, i):
    def inner(x, y):
        return lax.cond(x[0, 1] > 0, lambda: (y, x), lambda: (x.at[i].set(1.0), y))

    return lax.cond(y[0, 0] > 0, inner, lambda x, y: (x, x), x, y)


def counts_until(x, y, i):
    def body(carry):
        count, table = carry
        return count + 1, table.at[count % 4].add(y[0])

    return lax.while_loop(lambda carry: carry[0] < i, body, (jnp.int32(0), x))


def loops_in_a_branch(x, y, i):
    """Scenes that sit a branch out must keep their arrays, whatever its loops do in place."""

    def inner(table):
        table = updates_in_place(table, y, i)[0][0]
        return counts_until(table.at[1].set(2.0), y, i)[1]

    return lax.cond(y[1, 1] > 0, inner, lambda table: table, x)


def long_flags(x, y, i):
    """Arrays of flags that are filled, set in some lanes, and read with one index or with many."""

    def mark(flags, row):
        def flipped(flags):
            return tuple(
                own.at[7 * row].set(~own[7 * row + 1] ^ (y[row % 4, 0] > 0)) for own in flags
            )

        return lax.cond(x[row % 4, row % 3] > 0, flipped, lambda same: same, flags), None

    blank = jnp.zeros(300, bool), jnp.ones(300, bool), jnp.ones(300, bool)
    clear, full, scattered = lax.scan(mark, blank, jnp.arange(40, dtype=np.int32))[0]
    return where_set(clear, x), where_set(full, y), scattered[7 * abs(i)] * x


def where_set(flags, x):
    return lax.scan(lambda total, flag: (total / 2 + flag * x, None), x, flags[::7])[0]


def indexes_and_then_changes(x, y, i):
    """A loop indexes a part of an argument where that lies, and another then updates it."""

    def turn(carry, row):
        table, total = carry
        total = lax.cond(y[row, 0] > 0, lambda: total + x[1:, ::2][i % 3], lambda: total)
        return (table.at[row].add(total[0]), total + x[::-1][row, :2]), None

    def gather(total, row):
        return lax.cond(i > row, lambda: total + x[1:][row % 3] * (x + y)[row], lambda: total), None

    first = lax.scan(gather, y[0], jnp.arange(4))
    return first[0], lax.scan(turn, (x, y[0, :2]), jnp.arange(4))[0], (x + y)[abs(i) % 4]


def repeats_in_branches(x, y, i):
    """Elements that are equal in one branch, but not in the other, must stay apart."""
    return lax.cond(
        i > 2,
        lambda: jnp.stack([x[0], x[0], x[0], y[1]]) * 2,
        lambda: jnp.stack([y[0], y[0], x[1], x[1]]) * 3,
    )


def solves(x, y, i):
    diagonal = 1 + x * x
    return lax.custom_linear_solve(lambda v: diagonal * v, y, lambda _, v: v / diagonal)


# Functions of two (4, 3) arrays and an integer, which is sometimes out of range as an index.
EXACT = {
    "arithmetic": lambda x, y, i: (x + y, x - y, x * y, x / y, -x, abs(x), lax.rem(x, y)),
    "extremes": lambda x, y, i: (lax.max(x, y), lax.min(x, y), lax.clamp(y, x, y + 1)),
    "rounding": lambda x, y, i: (
        jnp.floor(x),
        jnp.ceil(x),
        jnp.round(x),
        lax.round(x),
        lax.sign(x),
    ),
    "comparisons": lambda x, y, i: (x < y, x <= y, x > y, x >= y, x == y, x != y, jnp.isfinite(x)),
    "logic": lambda x, y, i: ((x > 0) & (y > 0), (x > 0) | ~(y > 0), (x > 0) ^ (y > 0)),
    "conversions": lambda x, y, i: (
        x.astype(jnp.int32),
        x.astype(bool),
        (x > y) * i * y.dtype.type(1),
    ),
    "selection": lambda x, y, i: (jnp.where(x > y, x, y), lax.select_n(abs(i) % 3, x, y, -x)),
    "quadrants": lambda x, y, i: (jnp.arctan2(x, y), jnp.arctan2(-x, -y)),
    "positions": lambda x, y, i: (x.argmax(0), x.argmin(1), x.argmax()),
    "extreme reductions": lambda x, y, i: (x.max(0), x.min(), (x > 0).all(1), (y > 0).any()),
}
SMOOTH = {
    "long flags": long_flags,
    "indexes and then changes": indexes_and_then_changes,
    "repeats in branches": repeats_in_branches,
    "half powers": lambda x, y, i: (abs(x) + 1) ** 0.5,
    "powers": lambda x, y, i: (x**3, (abs(x) + 1) ** -2, jnp.square(x), (abs(x) + 1) ** y),
    "roots": lambda x, y, i: (jnp.sqrt(x), lax.rsqrt(abs(x) + 1), jnp.log(abs(x) + 1), jnp.exp(x)),
    "angles": lambda x, y, i: (jnp.sin(x), jnp.cos(x), jnp.tan(x / 4), jnp.tanh(x)),
    "inverse angles": lambda x, y, i: (
        *(jnp.arcsin(x / 5), jnp.arccos(x / 5), jnp.arctan(x), jnp.arctan2(x, y)),
    ),
    "integers": lambda x, y, i: (as_integers(x) * i - 2, as_integers(x) // 3, abs(-i) % 3, ~i),
    "shapes": lambda x, y, i: (
        x.T,
        x.reshape(2, 6),
        x[::-1],
        x[1:, ::2],
        x[None].squeeze(0).copy(),
    ),
    "joins": lambda x, y, i: (jnp.stack([x, y], 1), jnp.concatenate([x, y], 1), jnp.split(x, [1])),
    "unstack": lambda x, y, i: jnp.unstack(x, axis=1),
    "tiles": lambda x, y, i: (jnp.tile(x, (2, 3)), jnp.tile(y, (9, 5))),
    "padding": lambda x, y, i: lax.pad(x, y[0, 0], [(1, -2, 1), (-1, 2, 0)]),
    "sums": lambda x, y, i: (x.sum(0), x.sum(), y.prod(1), x[:0].sum(), lax.stop_gradient(x)),
    "products": lambda x, y, i: (x @ y.T, jnp.einsum("bi,bi->b", x, y), jnp.cross(x, y)),
    "dynamic slices": lambda x, y, i: (x[i], lax.dynamic_update_slice(x, y[:2, :2], (i, i)), x),
    "gathers": lambda x, y, i: (
        x[np.array([3, 0, 0])],
        x[as_integers(y[0])],
        jnp.take(x, as_integers(y[1]), axis=1, mode="fill", fill_value=7),
        jnp.take_along_axis(x, abs(as_integers(y)) % 3, axis=1),
    ),
    "scatters": lambda x, y, i: (
        x.at[i].set(y[0]),
        x.at[as_integers(y[0])].add(y[1:]),
        x.at[:, i].add(y[:, 0], mode="clip"),
    ),
    "large elementwise": lambda x, y, i: jnp.where(large(x) > 1, large(y), x[0, 0]),
    "large shapes": lambda x, y, i: (
        large(x).T.reshape(-1)[::-1],
        jnp.concatenate([large(x), large(y)[:, 1:]], 1),
        jnp.pad(large(x), 1),
    ),
    "large reductions": lambda x, y, i: (
        large(x / 30).sum(1),
        large(x).max(),
        large(x / 30) @ y[:2].ravel(),
    ),
    "large indexing": lambda x, y, i: (
        large(x)[as_integers(y).ravel()],
        large(x).at[as_integers(y).ravel()].add(large(y)),
        lax.dynamic_update_slice(large(x), large(x)[:10], (i, i, i)),
    ),
    "unrolled scan": running_sums,
    "scan": functools.partial(running_sums, length=60),
    "reversed scan": functools.partial(running_sums, length=60, reverse=True),
    "updates in place": updates_in_place,
    "nested branches": nested_branches,
    "switch": lambda x, y, i: lax.switch(i, [lambda: x, lambda: x * y, lambda: y]),
    "while": counts_until,
    "loops in a branch": loops_in_a_branch,
    "linear solve": solves,
    "calls": lambda x, y, i: jax.grad(lambda x: jax.checkpoint(jax.nn.relu)(x * x).sum() + x[0, 0])(
        x
    ),
}


EIGHTHS = np.arange(-32, 33) / 8  # Ties and exact zeros are common.


def swing(start, rate):
    def body(state, _):
        pulled = lax.cond(state[0] > 0, lambda: jnp.sin(state[0]), lambda: 2 * state[0])
        return state + 0.1 * jnp.array([state[1], -rate * pulled]), state[0]

    final, path = lax.scan(body, start, length=30)
    return final[0] + path.sum()
