"""Sorting, by counting."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim._compiler.expansions.rows import LONGEST_SORT, indices, require_at_most


def _precedes(x: jax.Array, y: jax.Array) -> jax.Array:
    return (x < y) | (jnp.isnan(y) & ~jnp.isnan(x))


def sort(*operands: jax.Array, dimension: int, num_keys: int, **_: Any) -> list[jax.Array]:
    """Each element goes to the place that counts those before it. Equal ones keep their order."""
    rows = indices(operands[0].shape[dimension])
    require_at_most(LONGEST_SORT, len(rows), "sort")

    def places(*keys: jax.Array) -> Any:
        def place(k: jax.Array) -> jax.Array:
            before = rows < k
            for key in reversed(keys):
                before = _precedes(key, key[k]) | (before & ~_precedes(key[k], key))
            return before.sum(dtype=jnp.int32)

        return lax.map(place, rows)

    lines = [jnp.moveaxis(x, dimension, -1) for x in operands]
    signature = ",".join(["(n)"] * num_keys) + "->(n)"
    goals = jnp.vectorize(places, signature=signature)(*lines[:num_keys])
    moved = (jnp.put_along_axis(x, goals, x, -1, inplace=False) for x in lines)
    return [jnp.moveaxis(x, -1, dimension) for x in moved]


def top_k(x: jax.Array, *, k: int, axis: int, **_: Any) -> tuple[jax.Array, jax.Array]:
    require_at_most(LONGEST_SORT, x.shape[axis], "top_k")
    key = x
    if x.dtype.kind == "f":  # Unlike sorting, it heeds the sign of a zero or a NaN.
        bits = x.view(f"i{x.dtype.itemsize}")
        key = jnp.where(bits < 0, bits ^ jnp.iinfo(bits.dtype).max, bits)
    places = lax.broadcasted_iota(jnp.int32, x.shape, axis)
    ordered = sort(~key, x, places, dimension=axis, num_keys=1)[1:]
    values, chosen = (lax.slice_in_dim(own, 0, k, axis=axis) for own in ordered)
    return values, chosen
