"""Runs a kernel's PTX over a batch on an NVIDIA GPU."""

from __future__ import annotations

import ctypes
import functools
import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsim._compiler import ptx

_SCRATCH_BYTES = 2**31  # For one launch, unless a single warp needs more.
_MOST_BLOCKS = 16384  # More than any GPU runs at once.


def _bindings() -> Any:
    try:
        return importlib.import_module("cuda.bindings.driver")
    except ModuleNotFoundError as error:
        advice = 'Install the extra "cuda", or use backend="xla".'
        raise ModuleNotFoundError(f"the GPU kernel needs cuda-bindings. {advice}") from error


def _driver(function: str, *arguments: Any) -> Any:
    driver = _bindings()
    status, *results = getattr(driver, function)(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f'{function} failed with {status.name}. Try backend="xla".')
    return results[0] if results else None


class CudaKernel:
    def __init__(self, code: ptx.Ptx) -> None:
        self.ptx = code

    def blocks(self, scenes: int) -> int:
        affordable = max(_SCRATCH_BYTES // max(self.ptx.scratch_bytes, 1), 1)
        return min(-(-scenes // ptx.WARP), affordable, _MOST_BLOCKS)

    @functools.cached_property
    def _function(self) -> Any:
        """A library belongs to no context, so one serves every GPU."""
        text = self.ptx.text.encode() + b"\0"
        library = _driver("cuLibraryLoadData", text, [], [], 0, [], [], 0)
        return _driver("cuLibraryGetKernel", library, b"kernel")

    def __call__(
        self, stream: int, arrays: Sequence[Any], strides: Sequence[int], scratch: Any, scenes: int
    ) -> None:
        """Queue the filling of the outputs, which follow the inputs in `arrays`. None is empty."""
        addresses = [_address(x) if x is not None else 0 for x in arrays]
        parameters = [
            np.array(x, np.uint64) for x in (addresses, strides, _address(scratch), scenes)
        ]
        table = (ctypes.c_void_p * len(parameters))(*(x.ctypes.data for x in parameters))
        grid = (self.blocks(scenes), 1, 1, ptx.WARP, 1, 1)
        _driver("cuLaunchKernel", int(self._function), *grid, 0, stream, ctypes.addressof(table), 0)


def _address(buffer: Any) -> int:
    address: int = buffer.__cuda_array_interface__["data"][0]
    return address
