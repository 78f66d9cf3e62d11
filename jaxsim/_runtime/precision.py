"""The float type that a run computes in."""

from __future__ import annotations

import contextlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.arguments import one_of
from jaxsim._base.forks import refuse_if_forked


def precision(dtype: Any) -> contextlib.AbstractContextManager[Any]:
    """Makes `dtype` JAX's float type, in this thread alone."""
    refuse_if_forked()
    name = dtype if isinstance(dtype, str) else getattr(dtype, "__name__", str(dtype))
    one_of("dtype", name, ("float32", "float64"))
    return jax.enable_x64(name == "float64")


def on_device(leaf: Any) -> jax.Array:
    # Naming the type also makes it strong, so that a step's output has its input's types.
    dtype = jnp.result_type(float) if leaf.dtype.kind == "f" else leaf.dtype
    return jnp.asarray(leaf if isinstance(leaf, jax.Array) else np.array(leaf, dtype), dtype)
