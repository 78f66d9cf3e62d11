"""Whether a job's batches go to JAX's default devices, or stay on the CPU."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import jax

from jaxsim._base.errors import warn_caller
from jaxsim._compiler import as_interrupt, core_count
from jaxsim._compiler.gpu import devices, launch
from jaxsim._model.types import Backend

T = TypeVar("T")

CPU = "cpu"
_LEAST_SECONDS = 10.0  # On the CPU. Assembling a GPU's kernel takes about as long.


def _host() -> Any:
    """None if `JAX_PLATFORMS` leaves it out."""
    with contextlib.suppress(RuntimeError):
        return jax.local_devices(backend=CPU)[0]
    return None


class Placement:
    """It may be pickled, and then decides anew for the devices of the process that has it."""

    def __init__(self, runs: int, core_seconds: float, backend: Backend, diverges: bool) -> None:
        """`core_seconds` is roughly what all the runs would take one core of a CPU."""
        self._runs, self._core_seconds, self._backend = runs, core_seconds, backend
        self._diverges, self._has_failed = diverges, False
        self._last = CPU

    def _may_move(self) -> bool:
        is_ours = self._backend == "auto" and jax.default_device.value is None
        return is_ours and devices.default_devices()[0].platform != CPU and _host() is not None

    def _is_small(self) -> bool:
        fills_all = self._runs >= devices.SCENES_PER_CORE * len(devices.default_devices())
        is_wide = fills_all and devices.gains(self._runs, True, self._diverges)
        return not is_wide or self._core_seconds < _LEAST_SECONDS * core_count()

    def within(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call it with the job's devices as the default."""
        stays = self._may_move() and (self._has_failed or self._is_small())
        with jax.default_device(_host()) if stays else contextlib.nullcontext():
            return function(*arguments)

    def run(self, compute: Callable[..., T], *arguments: Any) -> T:
        """One batch. `compute` must wait for its results, so that an error shows here."""
        return self.within(self._attempt, compute, *arguments)

    def _attempt(self, compute: Callable[..., T], *arguments: Any) -> T:
        name, before = devices.default_devices()[0].device_kind, launch.calls.copy()
        try:
            with as_interrupt():
                results = compute(*arguments)
        except (jax.errors.JaxRuntimeError, ValueError) as error:  # XLA raises both.
            if not self._may_move():
                raise
            self._has_failed = True
            results = self.run(compute, *arguments)  # If this fails too, the GPU is not to blame.
            reason = str(error).strip().rpartition("\n")[2][:300]
            warn_caller(f"the CPU takes the runs over, as {name} failed: {reason}")
            return results
        used = launch.calls - before
        self._last = name if not used[CPU] else f"{name} and {CPU}" if used["gpu"] else CPU
        return results

    def last_device(self) -> str:
        """The name of that which took the steps of the last batch."""
        return self._last
