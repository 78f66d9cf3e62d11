"""Long tables of which few rows are set lie side by side in memory."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._compiler import fuse, placeholder, simd
from jaxsim._physics.loops import Sparse, collect, take

COUNT = 300


def from_tables(x):
    """Reads them by row, by a run of rows, at a fixed place, and where each scene chooses."""
    rows = Sparse.of((x > 0.8) | (np.arange(COUNT) < 12))

    def row(index):
        own = take(x, index)
        return own, own * np.arange(3, dtype=np.float32), own + np.eye(2, 4, dtype=np.float32)

    tables = collect(row, COUNT, only=rows, blank=placeholder)

    def add(total, index):
        return 0.9 * total + jnp.concatenate([own.ravel() for own in take(tables, index)])

    chosen = (10 * x[0]).astype(np.int32)
    run = lax.dynamic_slice_in_dim(tables[1], chosen, 3)
    return jnp.concatenate([rows.fold(add, jnp.zeros(12, x.dtype)), run.ravel(), tables[2][5, 1]])


def test_tables_that_share_records_keep_their_own_numbers(monkeypatch):
    x, plans, plan = np.random.default_rng(0).random((19, COUNT), np.float32), [], simd.plan_records
    monkeypatch.setattr(simd, "plan_records", lambda root: plans.append(plan(root)) or plans[-1])
    found = jax.vmap(fuse(from_tables, strict=True))(x)
    np.testing.assert_allclose(found, jax.vmap(from_tables)(x), 1e-5)
    assert [(own.start, own.width) for own in plans[0].values()] == [(0, 1), (1, 3), (4, 8)]
