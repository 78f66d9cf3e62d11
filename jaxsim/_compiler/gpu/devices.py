"""The NVIDIA GPUs that JAX computes on, and those that it fails to."""

from __future__ import annotations

import functools
import logging
from typing import Any, NamedTuple

import jax

from jaxsim._compiler.cores import core_count
from jaxsim._compiler.gpu import driver

# The GPU threads that one core of a CPU is taken to be worth. While an H100 takes one step, a
# core of its machine takes that of 120 to 330 of the benchmark's scenes.
SCENES_PER_CORE = 256
# Scenes that each branch their own way idle most of a warp. An H100 then takes as many steps of 27
# balls as two to four cores do.
_CORES_FOR_DIVERGENCE = 4
_FREE_IF_UNKNOWN = 2**32  # Bytes. Only XLA's pooling allocators keep count.


class Gpu(NamedTuple):
    name: str
    capability: str  # As in "8.9".
    multiprocessors: int
    free_bytes: int  # In XLA's pool.


def default_devices() -> tuple[Any, ...]:
    """All of this process's devices, or the one that `jax.default_device` names."""
    chosen = jax.default_device.value
    return (chosen,) if isinstance(chosen, jax.Device) else tuple(jax.local_devices(backend=chosen))


def _cuda_devices() -> list[Any]:
    try:
        return jax.local_devices(backend="cuda")
    except RuntimeError:
        return []


def _free_bytes(device: Any) -> int:
    counts = device.memory_stats() or {}
    if not counts.get("bytes_limit"):
        return _FREE_IF_UNKNOWN
    return int(counts["bytes_limit"] - counts["bytes_in_use"])


def tightest_gpu() -> Gpu | None:
    """Of those that a computation may be meant for, the one with the least free memory."""
    if not (found := _cuda_devices()):
        return None
    device = min([x for x in found if x in default_devices()] or found, key=_free_bytes)
    return Gpu(
        device.device_kind, device.compute_capability, device.core_count, _free_bytes(device)
    )


@functools.cache
def mention_unusable_gpu() -> None:
    """Once, and not if the user has chosen JAX's platforms."""
    if jax.config.values["jax_platforms"] or _cuda_devices() or not driver.gpu_count():
        return
    version = driver.newest_cuda()
    extra = "cuda13" if version >= (13, 0) else "cuda12"
    remedy = f"in the clone, run pip install -e '.[{extra}]'"
    if version < (12, 1):
        remedy = f"install NVIDIA's driver 530 or later, and then, {remedy}"
    logging.getLogger("jaxsim").warning("jaxsim: JAX cannot use this machine's GPU: %s", remedy)


def gains(scenes: int, is_long: bool, diverges: bool) -> bool:
    """Whether a GPU should take a batch sooner than this machine's CPU. The hints are `fuse`'s."""
    if diverges and core_count() >= _CORES_FOR_DIVERGENCE:
        return False
    return scenes >= SCENES_PER_CORE * (core_count() if is_long else 1)
