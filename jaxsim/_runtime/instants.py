"""Applies a function of one instant in joint space to all of a result's samples."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxsim._base.forks import refuse_if_forked
from jaxsim._model.topology import Topology
from jaxsim._model.types import Backend
from jaxsim._physics.reports.joint_space import Motion
from jaxsim._physics.reports.linkage import Linkage
from jaxsim._physics.reports.readings import Readings
from jaxsim._runtime.kernels import call_compiled
from jaxsim._runtime.precision import precision

Sampled = Motion | Readings


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _mapped(
    function: Callable[..., Any],
    backend: Backend,
    topology: Topology,
    linkage: Linkage,
    motion: Sampled,
    *rest: Any,
) -> Any:
    def mapped(linkage: Linkage, motion: Sampled) -> Any:
        if backend == "xla":
            return function(topology, linkage, motion, *rest)
        return call_compiled(function, backend, topology, linkage, motion, *rest)

    # Both have the axes of a batch. Only the motion then has one of time.
    for axis in reversed(range(motion.position.ndim - 2)):
        mapped = jax.vmap(mapped, (0 if axis < linkage.centres.ndim - 2 else None, 0))
    return mapped(linkage, motion)


def at_each_instant(
    function: Callable[..., Any],
    topology: Topology,
    linkage: Linkage,
    motion: Sampled,
    *rest: Any,
    backend: Backend = "xla",
) -> Any:
    """Samples in NumPy are answered in NumPy, in their own precision, even under a `jit`."""
    refuse_if_forked()
    if not all(isinstance(leaf, np.ndarray) for leaf in jax.tree.leaves((linkage, motion))):
        return _mapped(function, backend, topology, linkage, motion, *rest)
    with precision(motion.position.dtype), jax.core.eval_context():
        return jax.tree.map(np.array, _mapped(function, backend, topology, linkage, motion, *rest))
