"""A block-sparse Cholesky factorisation that tolerates redundant and empty rows."""

from __future__ import annotations

import jax.numpy as jnp
from jax import lax

from jaxsim._math.spatial import Array, apply, apply_transposed, divide, matmul, whitening
from jaxsim._model.blocks import Blocks
from jaxsim._physics.loops import add_to, fold, put, take


def _whiten(block: Array, original: Array, used: Array) -> Array:
    """The triangular G with GᵀG = block⁻¹. Unused rows, and redundant ones, become zero."""
    floor = 16 * jnp.finfo(block.dtype).eps * original
    return whitening(block, lambda k, pivot: divide(1.0, pivot, ~(pivot <= floor[k]) & used[k]))


def factorise(blocks: Blocks, matrix: Array, original: Array, used: Array) -> Array:
    """Diagonal entries become whitening matrices, and the others a unit lower triangle.

    Of a diagonal entry, only the upper triangle is read. A row is redundant if next to nothing is
    left of its `original` (B, R) size.
    """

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


def solve(blocks: Blocks, factors: Array, right_side: Array) -> Array:
    def forward(x: Array, entry: Array, row: Array, column: Array) -> Array:
        return add_to(x, row, -apply(take(factors, entry), take(x, column)))

    def backward(x: Array, entry: Array, row: Array, column: Array) -> Array:
        return add_to(x, column, -apply_transposed(take(factors, entry), take(x, row)))

    def diagonal(x: Array, block: Array) -> Array:
        whitening = jnp.tril(take(factors, block))
        return put(x, block, apply_transposed(whitening, apply(whitening, take(x, block))))

    x = fold(diagonal, fold(forward, right_side, blocks.below), len(blocks.hard))
    return fold(backward, x, blocks.below, reverse=True)
