"""Single operations on arrays that have the batch as a last axis, or are shared by all scenes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._compiler.analysis import bind
from jaxsim._compiler.elementwise import SCALAR_RULES

# XLA ends a kernel at each reduction, so up to this many terms are combined one by one instead.
_FEW_TERMS = 12
_MOST_PLACES = 2**31 - 1  # Elements that one 32-bit index can reach.


class Batch(NamedTuple):
    size: int
    mask: jax.Array | None = None  # (size,) bool: the scenes that came this way, if not all.

    def varies(self, x: Any, aval: Any) -> bool:
        return bool(jnp.ndim(x) > aval.ndim)

    def spread(self, x: Any, aval: Any, shape: Sequence[int] | None = None) -> jax.Array:
        """`x` with a batch axis, and broadcast from the shape of `aval` to `shape`."""
        shape = aval.shape if shape is None else shape
        axes = [*range(aval.ndim), *[len(shape)] * self.varies(x, aval)]
        return lax.broadcast_in_dim(x, (*shape, self.size), axes)

    def within(self, condition: jax.Array) -> Batch:
        """The scenes here that meet a condition, which may be the same for all."""
        if not condition.ndim:
            return self
        return self._replace(mask=condition if self.mask is None else condition & self.mask)

    def merge(self, new: jax.Array, old: jax.Array) -> jax.Array:
        if self.mask is None:
            return new
        return lax.select(lax.broadcast_in_dim(self.mask, new.shape, [new.ndim - 1]), new, old)


def apply(batch: Batch, equation: Any, inputs: Sequence[Any]) -> list[Any]:
    """An equation without loops or branches, of which some input varies."""
    avals, name = [atom.aval for atom in equation.invars], equation.primitive.name
    # A cast between widths adds or takes a last axis.
    if name in (*SCALAR_RULES, "copy", "stop_gradient") and name != "bitcast_convert_type":
        shape = equation.outvars[0].aval.shape
        return bind(equation, *(batch.spread(*x, shape) for x in zip(inputs, avals, strict=True)))
    if name in ("concatenate", "stack", "split", "unstack", "squeeze", "rev"):
        return bind(equation, *map(batch.spread, inputs, avals))
    if name in _RULES and (result := _RULES[name](batch, equation, *inputs)) is not None:
        return [result]
    axes = [-1 if batch.varies(*x) else None for x in zip(inputs, avals, strict=True)]
    return jax.vmap(functools.partial(bind, equation), axes, -1)(*inputs)


# Each rule gives its one result, or None to leave the case to `jax.vmap`.


def _shape(batch: Batch, equation: Any) -> tuple[int, ...]:
    return (*equation.outvars[0].aval.shape, batch.size)


def _broadcast(batch: Batch, equation: Any, x: Any) -> Any:
    shape = _shape(batch, equation)
    return lax.broadcast_in_dim(
        x, shape, [*equation.params["broadcast_dimensions"], len(shape) - 1]
    )


def _reshape(batch: Batch, equation: Any, x: Any) -> Any:
    order = equation.params["dimensions"]
    return lax.reshape(x, _shape(batch, equation), order and (*order, x.ndim - 1))


def _transpose(batch: Batch, equation: Any, x: Any) -> Any:
    return lax.transpose(x, (*equation.params["permutation"], x.ndim - 1))


def _slice(batch: Batch, equation: Any, x: Any) -> Any:
    start, limit, strides = map(equation.params.get, ("start_indices", "limit_indices", "strides"))
    return lax.slice(x, (*start, 0), (*limit, batch.size), strides and (*strides, 1))


def _pad(batch: Batch, equation: Any, x: Any, fill: Any) -> Any:
    return (
        None if jnp.ndim(fill) else lax.pad(x, fill, [*equation.params["padding_config"], (0,) * 3])
    )


def _reduce(combine: Callable[..., Any], batch: Batch, equation: Any, x: Any) -> Any:
    axes = equation.params["axes"]
    if not 0 < math.prod(x.shape[axis] for axis in axes) <= _FEW_TERMS:
        return bind(equation, x)[0]
    for axis in sorted(axes, reverse=True):
        x = functools.reduce(
            combine, [lax.index_in_dim(x, i, axis, False) for i in range(x.shape[axis])]
        )
    return x


def _places(batch: Batch, starts: Sequence[Any], outer: Any, inner: Any) -> jax.Array:
    """(*inner, size, 1): where each scene's own block lies in the flattened array."""
    shape = (*inner, batch.size)
    places = lax.broadcasted_iota(np.int32, shape, len(inner))
    for axis, start in enumerate(starts):
        first = jnp.clip(start, 0, outer[axis] - inner[axis]).astype(np.int32)
        stride = batch.size * math.prod(outer[axis + 1 :])
        places += (first + lax.broadcasted_iota(np.int32, shape, axis)) * stride
    return places


def _dynamic_slice(batch: Batch, equation: Any, x: Any, *starts: Any) -> Any:
    whole, sizes = equation.invars[0].aval, equation.params["slice_sizes"]
    if not any(map(jnp.ndim, starts)):
        starts = (*starts, jnp.zeros_like(starts[0]) if starts else 0)
        return lax.dynamic_slice(x, starts, (*sizes, batch.size), allow_negative_indices=False)
    if not batch.varies(x, whole) or x.size > _MOST_PLACES:
        return None
    places = _places(batch, starts, whole.shape, sizes)
    return x.ravel().at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _dynamic_update_slice(batch: Batch, equation: Any, x: Any, update: Any, *starts: Any) -> Any:
    whole, part = (atom.aval for atom in equation.invars[:2])
    x, update = batch.spread(x, whole), batch.spread(update, part)
    if not any(map(jnp.ndim, starts)):
        starts = (*starts, jnp.zeros_like(starts[0]) if starts else 0)
        old = lax.dynamic_slice(x, starts, update.shape, allow_negative_indices=False)
        return lax.dynamic_update_slice(
            x, batch.merge(update, old), starts, allow_negative_indices=False
        )
    if x.size > _MOST_PLACES:
        axes = [0 if jnp.ndim(start) else None for start in starts]
        replace = jax.vmap(functools.partial(bind, equation), [-1, -1, *axes], -1)
        return batch.merge(replace(x, update, *starts)[0], x)
    places = batch.merge(
        own := _places(batch, starts, whole.shape, part.shape), jnp.full_like(own, x.size)
    )
    changed = x.ravel().at[places].set(update, mode="drop", wrap_negative_indices=False)
    return changed.reshape(x.shape)


def _gather(batch: Batch, equation: Any, x: Any, indices: Any) -> Any:
    if batch.varies(indices, equation.invars[1].aval):
        return None
    numbers, sizes = equation.params["dimension_numbers"], equation.params["slice_sizes"]
    numbers = numbers._replace(offset_dims=(*numbers.offset_dims, equation.outvars[0].aval.ndim))
    return bind(equation, x, indices, dimension_numbers=numbers, slice_sizes=(*sizes, batch.size))[
        0
    ]


def _scatter(batch: Batch, equation: Any, x: Any, indices: Any, updates: Any) -> Any:
    whole, places, parts = (atom.aval for atom in equation.invars)
    if batch.varies(indices, places):
        return None
    numbers = equation.params["dimension_numbers"]
    numbers = numbers._replace(update_window_dims=(*numbers.update_window_dims, parts.ndim))
    x, updates = batch.spread(x, whole), batch.spread(updates, parts)
    return bind(equation, x, indices, updates, dimension_numbers=numbers)[0]


_RULES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "transpose": _transpose,
    "slice": _slice,
    "pad": _pad,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "scatter": _scatter,
    "scatter-add": _scatter,
    "reduce_sum": functools.partial(_reduce, lax.add),
    "reduce_prod": functools.partial(_reduce, lax.mul),
    "reduce_max": functools.partial(_reduce, lax.max),
    "reduce_min": functools.partial(_reduce, lax.min),
    "reduce_and": functools.partial(_reduce, lax.bitwise_and),
    "reduce_or": functools.partial(_reduce, lax.bitwise_or),
}
