"""Builds a model from values of which some are traced.

Building is straight-line code for each body and joint that a traced value reaches. For many values,
XLA takes minutes and gigabytes to compile that and its gradient, and the fused kernel seconds.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jaxsim._base.recent import recent
from jaxsim._compiler import fuse
from jaxsim._math.spatial import Array
from jaxsim._model.build import Built
from jaxsim._model.types import Model, State

Build = Callable[[Mapping[str, Array], str | None], Built]

_FEW = 24  # Traced numbers. XLA compiles so few quickly, and keeps apart what each one reaches.


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, eq=False)
class _Known:
    """An array that no traced value reaches. It goes round the kernel, so as to stay a constant."""

    array: Any


def _is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


@recent(16)
def _fused(build: Build, clip: str | None, *plain: tuple[str, tuple[int, ...], bytes]) -> Any:
    def start(traced: dict[str, Array]) -> Any:
        values = {name: np.frombuffer(content).reshape(shape) for name, shape, content in plain}
        built = build(values | traced, clip)
        return jax.tree.map(lambda x: x if _is_traced(x) else _Known(x), (built.model, built.state))

    return fuse(start)


def build_start(
    build: Build, values: Mapping[str, Array], clip: str | None, may_fuse: bool
) -> tuple[Model, State]:
    """`values` are tracers, or NumPy arrays of float64."""
    traced = {name: value for name, value in values.items() if _is_traced(value)}
    if not may_fuse or sum(value.size for value in traced.values()) <= _FEW:
        built = build(values, clip)
        return built.model, built.state
    plain = [(name, x.shape, x.tobytes()) for name, x in values.items() if name not in traced]
    start: tuple[Model, State] = jax.tree.map(
        lambda x: x.array if isinstance(x, _Known) else x,
        _fused(build, clip, *plain)(traced),
        is_leaf=lambda x: isinstance(x, _Known),
    )
    return start
