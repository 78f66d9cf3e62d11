"""Checks of the numbers and choices that callers pass."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.errors import SceneError, suggest

MAX_STEPS = 1_000_000_000  # Steps are counted in 32 bits.


def whole_number(name: str, value: Any, least: int, most: int = MAX_STEPS) -> int:
    if isinstance(value, jax.core.Tracer):
        raise SceneError(f"{name} is structure, which cannot be traced. Give a Python integer.")
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise SceneError(f"{name}: found {value!r}. Give a whole number from {least} to {most:,}.")
    return int(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> None:
    if value not in choices:
        raise SceneError(f"{name}: found {value!r}. {suggest(value, choices)}")


def positive_or_none(name: str, value: Any) -> float | None:
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise SceneError(f"{name}: found {value!r:.40}. Give a number above 0.")
    return None if value is None else float(value)


def numbers(value: Any, place: str) -> Any:
    """A float array: NumPy's unless it is being traced."""
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)):
        return jnp.asarray(value, float)
    try:
        array = np.asarray(value)
    except ValueError:  # Rows of different lengths.
        array = np.asarray(None)
    if array.dtype.kind not in "iuf":
        raise SceneError(f"{place}: found {value!r:.40}. Give numbers.")
    return array.astype(float)


def require_shape(place: str, array: Any, *patterns: tuple[int | None, ...], remedy: str) -> None:
    """It must have one of these shapes, in which None stands for any length."""
    for pattern in patterns:
        with contextlib.suppress(AssertionError):
            chex.assert_shape([array], [pattern])
            return
    found = f"the shape {np.shape(array)}" if hasattr(array, "shape") else f"{array!r:.40}"
    raise SceneError(f"{place}: found {found}. {remedy}")


def checked_step(dt: Any) -> Any:
    step = numbers(dt, "dt")
    if step.shape or (isinstance(step, np.ndarray) and not 0 < step < np.inf):
        raise SceneError(f"dt: found {dt!r}. Give a step in seconds, above 0.")
    return step
