"""A convolution, as one product of the weights with a copy of every window."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._compiler.ir import UnsupportedError


def convolution(
    signal: jax.Array,
    weights: jax.Array,
    *,
    window_strides: Sequence[int],
    padding: Sequence[tuple[int, int]],
    lhs_dilation: Sequence[int],
    rhs_dilation: Sequence[int],
    dimension_numbers: lax.ConvDimensionNumbers,
    feature_group_count: int,
    batch_group_count: int,
    preferred_element_type: Any,
    **_: Any,
) -> jax.Array:
    if signal.dtype.kind != "f":  # XLA's sums of integers saturate here, and not in a product.
        raise UnsupportedError("the kernel has convolutions only of floats")
    signal_axes, weight_axes, result_axes = dimension_numbers
    signal, weights = signal.transpose(signal_axes), weights.transpose(weight_axes)
    gaps = [(*ends, step - 1) for ends, step in zip(padding, lhs_dilation, strict=True)]
    signal = lax.pad(signal, signal.dtype.type(0), [(0, 0, 0), (0, 0, 0), *gaps])
    outputs, inputs, *window = weights.shape

    # For each axis in space: its index, by the place in the window and by the window.
    taps = [np.arange(size) * step for size, step in zip(window, rhs_dilation, strict=True)]
    starts = [
        np.arange(0, length - own.max(initial=0), stride)
        for length, own, stride in zip(signal.shape[2:], taps, window_strides, strict=True)
    ]
    grid = np.ix_(*taps, *starts)
    windows = signal[:, :, *map(np.add, grid, grid[len(taps) :])]

    # At most one of the two kinds has several groups.
    groups, count = feature_group_count * batch_group_count, len(signal) // batch_group_count
    terms, places = inputs * math.prod(window), [*map(len, starts)]
    windows = windows.reshape(batch_group_count, count, feature_group_count, terms, *places)
    result = jnp.einsum(
        "gnt...,got->ngo...",
        windows.swapaxes(1, 2).reshape(groups, count, terms, *places),
        weights.reshape(groups, outputs // groups, terms),
        preferred_element_type=preferred_element_type,
    )
    return result.reshape(count, outputs, *places).transpose(np.argsort(result_axes))
