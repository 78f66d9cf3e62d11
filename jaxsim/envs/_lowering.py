"""Runs an environment's transition as one kernel, and keeps a failed step out of derivatives."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from jaxsim._compiler import by_path, close_over, from_paths
from jaxsim._math.spatial import Array
from jaxsim._model.types import Model
from jaxsim._runtime.kernels import caller_for
from jaxsim.envs._records import TimeStep

Leaves = dict[str, Array]  # Of a `TimeStep`, by their paths.


def in_kernel(
    change: Callable[..., TimeStep], model: Model, now: TimeStep, *rest: Array
) -> TimeStep:
    """`change(now, *rest)`, lowered whole, with any steps of this model inside it."""

    def of_leaves(leaves: Leaves, *rest: Array) -> Leaves:
        return by_path(change(from_paths(leaves, now), *rest))

    def call(*flat: Array) -> Leaves:
        leaves: Leaves = caller_for(model)(*jax.tree.unflatten(structure, flat))
        return leaves

    arguments = by_path(now), *rest
    flat, structure = jax.tree.flatten((close_over(of_leaves, *arguments), *arguments))
    guarded = jax.custom_jvp(call)
    guarded.defjvp(functools.partial(_tangents_if_ok, call), symbolic_zeros=True)
    later: TimeStep = from_paths(guarded(*flat), now)
    return later


def _tangents_if_ok(call: Callable[..., Leaves], values: Any, tangents: Any) -> Any:
    """Reverse mode would send 0 times NaN back through a failed step, so both sides are masked."""
    moved = [i for i, tangent in enumerate(tangents) if not isinstance(tangent, SymbolicZero)]
    results = call(*values)

    def masked(tangent: Array) -> Array:
        is_float = jnp.issubdtype(tangent.dtype, np.floating)
        return jnp.where(results[".status"] == 0, tangent, 0) if is_float else tangent

    def of_moved(*own: Array) -> Leaves:
        new = dict(zip(moved, own, strict=True))
        return call(*(new.get(i, value) for i, value in enumerate(values)))

    changes = jax.jvp(of_moved, [values[i] for i in moved], [masked(tangents[i]) for i in moved])[1]
    return results, jax.tree.map(masked, changes)
