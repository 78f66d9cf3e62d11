"""The rows that an expansion loops over, and how many are worth it."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from jaxsim._compiler.ir import UnsupportedError

# Past these, one call in each step of a small scene costs more than running all of it on XLA.
MOST_ROWS, LONGEST_SORT = 48, 128


def require_at_most(most: int, count: int, name: str) -> None:
    if count > most:
        raise UnsupportedError(f"the kernel's {name!r} is for up to {most} rows, not {count}")


def indices(count: int) -> jax.Array:
    return jnp.arange(count, dtype=jnp.int32)
