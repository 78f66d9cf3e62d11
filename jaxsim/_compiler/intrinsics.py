"""Functions that are ordinary calls to XLA, but that the kernel knows by name."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax

_PREFIX = "jaxsim."  # No `def` has such a name, so a user's function is never mistaken for one.


def intrinsic(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`jax.jit`, under a name that `intrinsic_name` knows."""
    function.__name__ = _PREFIX + function.__name__
    return jax.jit(function, **options)


def intrinsic_name(equation: Any) -> str:
    """The name in the `def` of the intrinsic that it calls, or else an empty one."""
    name: str = equation.params["name"] if equation.primitive.name == "jit" else ""
    return name.removeprefix(_PREFIX) if name.startswith(_PREFIX) else ""


@functools.partial(intrinsic, static_argnums=(0, 1))
def placeholder(shape: tuple[int, ...], dtype: Any) -> jax.Array:
    """An array whose elements are never used before they are set: zeros, which the kernel skips."""
    return jax.numpy.zeros(shape, dtype)


def unrolling(scan: Callable[..., Any]) -> Callable[..., Any]:
    """A function of one `lax.scan`, which the kernel, but not XLA, unrolls however long it is."""

    def unrolled(*arguments: Any) -> Any:
        return scan(*arguments)

    return intrinsic(unrolled)
