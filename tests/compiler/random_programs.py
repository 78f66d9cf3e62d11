"""Programs drawn by chance: loops and branches within each other, over arrays that share memory.

Their numbers are small and whole, so nothing rounds, and every way to run one has the same result.
"""

import random
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

# In registers, on the edge of memory, in memory, with flags enough to skim, and read in place.
SHAPES = [(4, 3), (2, 2), (7, 4), (20, 14), (136, 2), (18, 17)]
_DEEPEST = 3


class Pool(NamedTuple):
    """What a statement may use, by kind."""

    tables: list  # (rows, columns)
    rows: list  # (columns,)
    flags: list  # (rows,) bool
    indices: list  # Of a row.


def arguments(seed, scenes):
    rng, (rows, columns) = np.random.default_rng(seed), SHAPES[seed % len(SHAPES)]
    tables = rng.integers(-8, 8, (2, scenes, rows, columns)).astype(float)
    return *tables, rng.integers(0, rows, scenes, np.int32)


def program(seed, differentiable=False):
    """A function of `arguments`. JAX has no reverse mode for a `while_loop`."""

    def function(x, y, i):
        writer = _Writer(seed, x.shape, differentiable, 0)
        pool = writer.block(Pool([x, y], [x[0]], [y[:, 0] > 4], [i]))
        return pool.tables[-3:], pool.rows[-2:], pool.flags[-1], pool.indices[-1]

    return function


def _wrapped(x):
    return x - 16 * jnp.floor((x + 8) / 16)


class _Writer:
    def __init__(self, seed, shape, differentiable, depth):
        self.chance, self.shape = random.Random(seed), shape
        self.differentiable, self.depth = differentiable, depth

    def pick(self, items):
        """Mostly a recent one, so that little is dead code."""
        return items[-1 - int(self.chance.expovariate(0.8)) % len(items)]

    def index(self, pool):
        if self.chance.random() < 0.25:
            return np.int32(self.chance.randrange(self.shape[0]))
        return self.pick(pool.indices)

    def block(self, pool):
        pool = Pool(*map(list, pool))
        makers = self.table, self.row, self.flag, self.place
        for _ in range(self.chance.randrange(4) + 6 * (self.depth == 0)):
            if self.chance.random() < 0.4 * (1 - self.depth / _DEEPEST):
                compound = self.chance.choice([self.branch, self.scan, self.scan, self.other_loop])
                for own, new in zip(pool, compound(pool), strict=True):
                    own.extend(new)
            else:
                (kind,) = self.chance.choices(range(4), [4, 2, 1, 1])
                pool[kind].append(makers[kind](pool))
        return pool

    def table(self, pool):
        a, b, row, flags = map(self.pick, (pool.tables, pool.tables, pool.rows, pool.flags))
        i, j, count = self.index(pool), self.index(pool), self.shape[0]
        choices = [
            lambda: _wrapped(a + b),
            lambda: _wrapped(a * row - b),
            lambda: jnp.where(flags[:, None], a, b),
            lambda: jnp.maximum(a, b[i]),
            lambda: a[::-1],
            lambda: a.T.reshape(self.shape),
            lambda: jnp.roll(a, 1, 0),
            lambda: jnp.broadcast_to(row, self.shape),
            lambda: jnp.zeros_like(a),
            lambda: jnp.asarray(np.arange(a.size).reshape(self.shape) % 3, a.dtype),
            lambda: lax.stop_gradient(a),
            lambda: a.at[i].set(row),
            lambda: a.at[i].set(a[j]).at[j].set(a[i]),
            lambda: a.at[i].set(_wrapped(a[i] + row)),
            lambda: a.at[i, j % row.size].set(row[0]),
            lambda: a.at[:, j % row.size].set(b[:, 0]),
            lambda: lax.dynamic_update_slice(a, b[1:], (i, 0 * i)),
            lambda: lax.dynamic_update_slice(a, row[None], (i, 0 * i)),
            lambda: _wrapped(a.at[jnp.stack([i, j])].add(b[:2])),
            lambda: a[(jnp.arange(count) + i) % count],
            lambda: _wrapped(jnp.cumsum(a, 0)),
        ]
        return self.chance.choice(choices)()

    def row(self, pool):
        a, u, v, i = *map(self.pick, (pool.tables, pool.rows, pool.rows)), self.index(pool)
        choices = [
            lambda: a[i],
            lambda: _wrapped(a[i] + u),
            lambda: _wrapped(u * v + 1),
            lambda: _wrapped(a.sum(0)),
            lambda: _wrapped(a[:, 0] @ a),
            lambda: u.at[i % u.size].set(v[1]),
            lambda: jnp.full_like(u, v[i % u.size]),
            lambda: jnp.ones_like(u),
        ]
        return self.chance.choice(choices)()

    def flag(self, pool):
        a, f, g, i = *map(self.pick, (pool.tables, pool.flags, pool.flags)), self.index(pool)
        choices = [
            lambda: a[:, 1] > 5,
            lambda: f ^ g[::-1],
            lambda: f.at[i].set(~g[i]),
            lambda: f.at[i].set(a[i, 0] > 0),
            lambda: jnp.zeros_like(f),
        ]
        return self.chance.choice(choices)()

    def place(self, pool):
        row, flags, i = self.pick(pool.rows), self.pick(pool.flags), self.index(pool)
        choices = [lambda: i + 1, lambda: row[0], lambda: flags.argmax(), lambda: i + flags[i]]
        return jnp.asarray(self.chance.choice(choices)()).astype(np.int32) % self.shape[0]

    def some(self, pool, counts):
        return Pool(
            *([self.pick(own) for _ in range(n)] for own, n in zip(pool, counts, strict=True))
        )

    def counts(self):
        return [self.chance.randint(*span) for span in ((0, 2), (1, 2), (0, 1), (0, 1))]

    def body(self, pool, counts):
        """From more values to `counts` of each kind. It is the same whenever JAX traces it."""
        seed = self.chance.random()

        def body(more):
            writer = _Writer(seed, self.shape, self.differentiable, self.depth + 1)
            known = Pool(*([*old, *new] for old, new in zip(pool, more, strict=True)))
            return writer.some(writer.block(known), counts)

        return body

    def condition(self, pool, i):
        row, flags = self.pick(pool.rows), self.pick(pool.flags)
        return self.chance.choice([row[0] > 0, flags[i], flags[i], i % 2 == 0])

    def branch(self, pool):
        given = self.some(pool, counts := self.counts())
        bodies = [self.chance.choice([self.body(pool, counts), lambda x: x]) for _ in range(3)]
        if self.chance.random() < 0.3:
            return lax.switch(self.index(pool) % 3, bodies, given)
        return lax.cond(self.condition(pool, self.index(pool)), *bodies[:2], given)

    def scan(self, pool):
        """Over the rows of a table. Like the physics, it may skip those whose flag is clear."""
        start, table = self.some(pool, counts := self.counts()), self.pick(pool.tables)
        body, flags = self.body(pool, counts), self.pick(pool.flags)
        skips, checkpoints, reverse = (self.chance.random() < 0.35 for _ in range(3))
        length = self.shape[0] if self.depth == 0 else min(self.shape[0], 3)

        def turn(carry, item):
            def work(carry):
                return body(carry._replace(rows=[row, *carry.rows], indices=[*carry.indices, i]))

            row, i = item
            carry = lax.cond(flags[i], work, lambda x: x, carry) if skips else work(carry)
            return carry, carry.rows[0]

        items = table[:length], jnp.arange(length, dtype=np.int32)
        turn = jax.checkpoint(turn) if checkpoints else turn
        last, stack = lax.scan(turn, start, items, reverse=reverse)
        return last._replace(tables=[jnp.concatenate([stack, table[length:]]), *last.tables])

    def other_loop(self, pool):
        start = self.some(pool, counts := self.counts())
        body, turns = self.body(pool, counts), self.index(pool) % 4
        if self.differentiable:
            return lax.fori_loop(
                0, 3, lambda k, carry: lax.cond(k < turns, body, lambda x: x, carry), start
            )
        return lax.fori_loop(0, turns, lambda _, carry: body(carry), start)
