"""Turning a description's lists into the model's arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import jax
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array

T = TypeVar("T")


def stack(rows: Sequence[T], example: T) -> T:
    """Rows of numbers as arrays; `example` gives the shapes when there are none."""
    if not rows:
        return jax.tree.map(lambda leaf: np.zeros((0, *np.shape(leaf))), example)
    return jax.tree.map(lambda *leaves: spatial.array(list(leaves)), *rows)


def given(value: Array | None, default: Array) -> Array:
    return default if value is None else value


def indices(items: object) -> np.ndarray:
    return np.array(items, np.int32)
