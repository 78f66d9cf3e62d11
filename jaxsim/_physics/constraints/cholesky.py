"""A block-sparse Cholesky factorisation that tolerates redundant and empty rows."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, apply, apply_transposed, diagonal, matmul, where
from jaxsim._model.blocks import Blocks
from jaxsim._physics.loops import add_to, collect, fold, put, take, when


def _whiten(block: Array, original: Array, used: Array) -> Array:
    """The triangular G with GᵀG = block⁻¹. Unused rows, and redundant ones, become zero."""
    size = len(block)
    floor = 16 * jnp.finfo(block.dtype).eps * original
    rest = jnp.concatenate([jnp.triu(block), jnp.eye(size, dtype=block.dtype)], axis=1)
    rows = []
    for k in range(size):
        dropped = (rest[k, k] <= floor[k]) | ~used[k]
        inverse = 1 / where(dropped, 1.0, rest[k, k])
        row = where(dropped, 0.0, rest[k])
        rest = rest - where(np.arange(size) > k, inverse * row[:size], 0.0)[:, None] * row
        rows.append(row[size:] * jnp.sqrt(inverse))
    return jnp.stack(rows)


def factorise(blocks: Blocks, matrix: Array, used: Array) -> Array:
    """Diagonal entries become whitening matrices, and the others a unit lower triangle.

    Of a diagonal entry, only the upper triangle is read.
    """
    original = collect(lambda block: diagonal(take(matrix, block)), len(blocks.hard))

    def eliminate(matrix: Array, action: Array, target: Array, left: Array, right: Array) -> Array:
        def pivot(matrix: Array) -> Array:
            return put(matrix, target, _whiten(*take((matrix, original, used), target)))

        def scale(matrix: Array) -> Array:
            return put(matrix, target, matmul(take(matrix, left), jnp.tril(take(matrix, right)).T))

        def update(matrix: Array) -> Array:
            return add_to(matrix, target, -matmul(take(matrix, left), take(matrix, right).T))

        def update_diagonal(matrix: Array) -> Array:
            entry = take(matrix, left)
            return add_to(matrix, target, -jnp.triu(matmul(entry, entry.T)))

        actions = [pivot, scale, update_diagonal, update]
        return lax.switch(action, actions[: blocks.elimination[:, 0].max() + 1], matrix)

    def make_unit(matrix: Array, entry: Array, row: Array, column: Array) -> Array:
        return put(matrix, entry, matmul(take(matrix, entry), jnp.tril(take(matrix, column))))

    return fold(make_unit, fold(eliminate, matrix, blocks.elimination), blocks.below)


def solve(blocks: Blocks, factors: Array, right_side: Array, live: Array | None = None) -> Array:
    """`live` (B,) marks the blocks that the way forward may leave other than zero, if not all."""

    def forward(x: Array, entry: Array, row: Array, column: Array) -> Array:
        def eliminate(x: Array) -> Array:
            return add_to(x, row, -apply(take(factors, entry), take(x, column)))

        return eliminate(x) if live is None else when(take(live, column), eliminate, x)

    def backward(x: Array, entry: Array, row: Array, column: Array) -> Array:
        return add_to(x, column, -apply_transposed(take(factors, entry), take(x, row)))

    def diagonal(x: Array, block: Array) -> Array:
        whitening = jnp.tril(take(factors, block))
        return put(x, block, apply_transposed(whitening, apply(whitening, take(x, block))))

    x = fold(diagonal, fold(forward, right_side, blocks.below), len(blocks.hard), only=live)
    return fold(backward, x, blocks.below, reverse=True)
