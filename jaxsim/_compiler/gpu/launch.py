"""Runs a batch whose arrays lie on a GPU: there if that works, and otherwise on the CPU."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxsim._base.errors import warn_caller
from jaxsim._compiler.gpu import toolkit
from jaxsim._compiler.gpu.devices import Gpu
from jaxsim._compiler.gpu.driver import DeviceError, Stream
from jaxsim._compiler.gpu.ptx import WARP, Ptx
from jaxsim._compiler.kernel import Kernel

Shorten = Callable[[np.ndarray], np.ndarray]

_TRIAL_SCENES = WARP + 8  # So a second block runs, and some of its threads have no scene.
_BLOCKS_PER_MULTIPROCESSOR = 16  # Twice as many as it has the registers for.
_SCRATCH_SHARE = 0.7  # Of the free memory. A sweep needs a quarter for its arrays.

# The batches so far that ran on the "cpu" and on a "gpu", of those whose arrays lay on a GPU.
calls: collections.Counter[str] = collections.Counter()


@dataclasses.dataclass
class HostKernel:
    """The CPU's kernel, for arrays on a GPU. Their positions count inputs and then outputs."""

    kernel: Kernel
    types: Sequence[Any]  # Of one scene's arrays.
    strides: Sequence[int]  # In elements, or 0 for an input that all scenes share.
    input_count: int

    def blank(self, position: int, scenes: int) -> np.ndarray:
        own = self.types[position]
        return np.zeros((scenes, *own.shape) if self.strides[position] else own.shape, own.dtype)

    def inputs(self, stream: Stream, addresses: Sequence[int], scenes: int) -> dict[int, Any]:
        """Those that it reads, of the first scenes."""
        read = [i for i in range(self.input_count) if i in self.kernel.arguments]
        arrays = {position: self.blank(position, scenes) for position in read}
        stream.download([(array, addresses[position]) for position, array in arrays.items()])
        return arrays

    def outputs(self, inputs: dict[int, np.ndarray], scenes: int) -> dict[int, np.ndarray]:
        made = {i: self.blank(i, scenes) for i in range(self.input_count, len(self.types))}
        pointers, strides = np.zeros(len(self.types), np.uintp), np.array(self.strides, np.int64)
        for position, array in (inputs | made).items():
            pointers[position] = array.ctypes.data
        self.kernel(pointers.ctypes.data, strides.ctypes.data, scenes)
        return made

    def __call__(self, stream: Stream, addresses: Sequence[int], scenes: int) -> None:
        results = self.outputs(self.inputs(stream, addresses, scenes), scenes)
        stream.upload([(array, addresses[position]) for position, array in results.items()])
        calls["cpu"] += scenes > 1


def disagreement(found: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, as a share of the largest number or of 1, whichever is more."""
    with np.errstate(invalid="ignore"):
        same = (found == expected) | ((found != found) & (expected != expected))
        gaps = np.abs(found[~same].astype(float) - expected[~same])
    scale = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=1.0)
    return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0.0) / scale)


def _tolerance(dtype: np.dtype) -> float:
    """Arithmetic is the same to the bit, but `pow` and a few such come from another library.

    A contact's force can magnify their last bits a thousandfold.
    """
    return float(np.finfo(dtype).eps) ** (1 / 3) if dtype.kind == "f" else 0.0


def warn_of_fallback(reason: Exception) -> None:
    warn_caller(f"the kernel runs on the CPU instead of the GPU, as {reason}.")


class DeviceKernel:
    """On each GPU it first has to agree with the CPU on a few scenes."""

    def __init__(
        self, ptx: Ptx, host: HostKernel, shorten: Mapping[int, Shorten], strict: bool
    ) -> None:
        """`shorten` changes some inputs for that trial. If `strict`, a failure is an error."""
        self.ptx, self._host, self._shorten, self._strict = ptx, host, shorten, strict
        self._functions: dict[int | None, int | None] = {}  # By context. None if it failed there.
        self._cubins: list[bytes] = []
        self.assemble = functools.cache(self._assemble)

    def _assemble(self, capability: str) -> None:
        with contextlib.suppress(DeviceError):  # The driver can do it too.
            self._cubins.append(toolkit.assemble(self.ptx.text, capability).image)

    def blocks(self, scenes: int, gpu: Gpu) -> int:
        """As many as fill the GPU, or else the fewest that take as few rounds as memory allows."""
        affordable = int(gpu.free_bytes * _SCRATCH_SHARE) // max(self.ptx.scratch_bytes, 1)
        if not affordable:
            needed = f"{self.ptx.scratch_bytes / 2**20:,.0f} MiB"
            raise DeviceError(f"{WARP} scenes need {needed}, too much of the GPU's free memory")
        warps, filling = -(-scenes // WARP), gpu.multiprocessors * _BLOCKS_PER_MULTIPROCESSOR
        if affordable >= filling:
            return min(warps, filling)
        rounds = -(-warps // affordable)
        return -(-warps // rounds)

    def __call__(self, stream: Stream, addresses: Sequence[int], blocks: int, scenes: int) -> None:
        """The last address is that of the scratch memory."""

        def launch(function: int, addresses: Sequence[int], scenes: int) -> None:
            pointers = [addresses[position] for position in self.ptx.arguments]
            needed = min(blocks, -(-scenes // WARP))
            stream.launch(function, needed, WARP, [pointers, addresses[-1], scenes])

        try:
            if stream.context not in self._functions:
                trial = functools.partial(launch, loaded := self._load(stream))
                self._check(trial, stream, addresses, min(scenes, _TRIAL_SCENES))
                self._functions[stream.context] = loaded
            if (function := self._functions[stream.context]) is not None:
                launch(function, addresses, scenes)
                calls["gpu"] += 1
                return
        except DeviceError as error:
            self._give_up(stream, error)
        self._host(stream, addresses, scenes)

    def _give_up(self, stream: Stream, reason: DeviceError) -> None:
        try:
            stream.wait()
        except DeviceError:  # After a bad address, not even a copy works.
            raise DeviceError(
                f"the GPU is lost to this process, as {reason}. "
                'Start again with backend="xla", or with JAX_PLATFORMS=cpu.'
            ) from reason
        if self._strict:
            raise reason
        self._functions[stream.context] = None
        warn_of_fallback(reason)

    def _load(self, stream: Stream) -> int:
        for cubin in self._cubins:
            with contextlib.suppress(DeviceError):  # It is for another GPU, or a later driver.
                return stream.load(cubin, self)
        return stream.load(self.ptx.text.encode(), self)

    def _check(
        self,
        launch: Callable[[Sequence[int], int], None],
        stream: Stream,
        addresses: Sequence[int],
        scenes: int,
    ) -> None:
        """It writes to the first rows of the outputs, as the call itself will."""
        inputs, changed = self._host.inputs(stream, addresses, scenes), [*addresses]
        with contextlib.ExitStack() as stack:
            for position in self._shorten.keys() & inputs.keys():
                inputs[position] = self._shorten[position](inputs[position])
                changed[position] = stack.enter_context(stream.copy_of(inputs[position]))
            expected = self._host.outputs(inputs, scenes)
            launch(changed, scenes)
            found = {position: np.zeros_like(array) for position, array in expected.items()}
            stream.download([(array, addresses[position]) for position, array in found.items()])
        for position, array in expected.items():
            if (gap := disagreement(found[position], array)) > _tolerance(array.dtype):
                raise DeviceError(f"a trial on the GPU differed from the CPU's result by {gap:.1e}")
