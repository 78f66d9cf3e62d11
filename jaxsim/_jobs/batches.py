"""What a job is made of, and one call of it on this process's devices."""

from __future__ import annotations

import concurrent.futures
import contextvars
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from jaxsim._base import notices
from jaxsim._compiler import interrupt
from jaxsim._compiler.gpu import devices

CHUNK_SECONDS = 2.0
CHUNK_BYTES = 64 * 2**20

Arrays = dict[str, np.ndarray]
Gap = tuple[int, range]  # A part's index, and runs of it that are yet to do.
T = TypeVar("T")


class Part(NamedTuple):
    """Runs that share a compilation: those of one scene, then those of the next.

    `compute`, `size` and `device` may be pickled and called on a worker.
    """

    scenes: Sequence[int]  # Their places in the sweep.
    runs: int  # Of each.
    inputs: Callable[[int, int], Any]  # From a start and a stop to a pytree with a row a run.
    # From those, padded to a whole batch, and the count of real rows, to results with a row a run.
    compute: Callable[[Any, int], Arrays]
    size: Callable[[], int]  # The most runs in a batch, for the devices of the calling process.
    named: Callable[
        [int, Arrays], Arrays
    ]  # From a scene and results to those that it has, by name.
    device: Callable[[], str]  # The name of that on which `compute` last ran.

    @property
    def total(self) -> int:
        return len(self.scenes) * self.runs


class Chunk(NamedTuple):
    """The results of consecutive runs of a part."""

    part: int
    start: int
    arrays: Arrays
    device: str


def row_count(tree: Any) -> int:
    return len(jax.tree.leaves(tree)[0])


def byte_count(arrays: Arrays) -> int:
    return sum(values.nbytes for values in arrays.values())


def run_batch(compute: Callable[[Any, int], Arrays], inputs: Any, size: int) -> Arrays:
    real = row_count(inputs)
    rows = np.minimum(np.arange(size), real - 1)  # All batches have one shape, so one compilation.
    results = jax.device_get(compute(jax.tree.map(lambda x: x[rows], inputs), real))
    return {name: values[:real] for name, values in results.items()}


def over_devices(function: Callable[..., Any], in_axes: tuple[int | None, ...]) -> Any:
    """`jit(vmap(function, in_axes))`, with a batch of any size shared among the default devices."""
    batched = jax.vmap(function, in_axes)

    @functools.partial(jax.jit, static_argnums=0)
    @notices.compiling()  # It runs only to be traced.
    def sharded(among: tuple[Any, ...], *arguments: Any) -> Any:
        count = row_count(arguments[in_axes.index(0)])
        among = among[:count]
        if len(among) == 1:
            return batched(*arguments)
        rows = np.minimum(np.arange(count + -count % len(among)), count - 1)
        padded = [
            x if axis is None else jax.tree.map(lambda leaf: jnp.asarray(leaf)[rows], x)
            for x, axis in zip(arguments, in_axes, strict=True)
        ]
        # XLA cannot partition a call of the kernel, so each device is handed its own rows.
        results = jax.shard_map(
            batched,
            mesh=Mesh(np.array(among), "runs"),
            in_specs=tuple(
                PartitionSpec() if a is None else PartitionSpec("runs") for a in in_axes
            ),
            out_specs=PartitionSpec("runs"),
            check_vma=False,
        )(*padded)
        return jax.tree.map(lambda x: x[:count], results)

    return lambda *arguments: sharded(devices.default_devices(), *arguments)


def interruptibly(function: Callable[..., T], *arguments: Any) -> T:
    """Call it in another thread: Python acts on Ctrl-C only between calls to native code.

    If the wait is broken off, that thread is ended too, as soon as it can be.
    """
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
    is_x64, device = jax.enable_x64.value, jax.default_device.value  # Each thread has its own.

    def work() -> None:
        try:
            with jax.enable_x64(is_x64), jax.default_device(device):
                outcome.set_result(function(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    run = contextvars.copy_context().run
    thread = threading.Thread(target=run, args=[work], name="jaxsim-batch", daemon=True)
    try:
        thread.start()
        while not concurrent.futures.wait([outcome], 0.1).done:  # The signal may wake another.
            pass
    except BaseException:
        # Python drops an exception that meets a finaliser, and a kernel may be about to start.
        for _ in range(3):
            if not outcome.done():
                interrupt(thread)
                concurrent.futures.wait([outcome], 0.1)
        notices.dismiss(thread)
        raise
    return outcome.result()
