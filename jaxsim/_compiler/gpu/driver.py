"""NVIDIA's driver, which every machine with a GPU has, through its C interface.

NVIDIA's own bindings come in one release for each CUDA, which PyTorch and Colab pin.
"""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import weakref
from collections.abc import Iterator, Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

import numpy as np

# The types of each function's arguments, under the name that `cuda.h` gives it in the library.
SIGNATURES: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuDriverGetVersion": [POINTER(c_int)],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuStreamGetCtx": [c_void_p, POINTER(c_void_p)],
    "cuStreamSynchronize": [c_void_p],
    "cuCtxPushCurrent_v2": [c_void_p],
    "cuCtxPopCurrent_v2": [POINTER(c_void_p)],
    "cuModuleLoadData": [POINTER(c_void_p), c_void_p],
    "cuModuleUnload": [c_void_p],
    "cuModuleGetFunction": [POINTER(c_void_p), c_void_p, c_char_p],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemcpyDtoHAsync_v2": [c_void_p, c_uint64, c_size_t, c_void_p],
    "cuMemcpyHtoDAsync_v2": [c_uint64, c_void_p, c_size_t, c_void_p],
}


class DeviceError(RuntimeError):
    """The kernel cannot run on this GPU, or cannot be trusted there."""


@functools.cache
def _library() -> Any:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def _call(name: str, *arguments: Any) -> None:
    if (library := _library()) is None:
        raise DeviceError("NVIDIA's driver, libcuda.so.1, is not installed")

    def raw(name: str, *arguments: Any) -> int:
        function = getattr(library, name)
        function.argtypes = SIGNATURES[name]
        return int(function(*arguments))

    if status := raw(name, *arguments):
        raw("cuGetErrorName", status, byref(words := c_char_p()))
        raise DeviceError(f"{name} failed with {words.value.decode() if words.value else status}")


def _made(kind: Any, name: str, *arguments: Any) -> int:
    """What a function writes to its first argument."""
    _call(name, byref(result := kind()), *arguments)
    return int(result.value)


def gpu_count() -> int:
    """Those that `CUDA_VISIBLE_DEVICES` leaves. Asking takes none of their memory."""
    try:
        _call("cuInit", 0)
        return _made(c_int, "cuDeviceGetCount")
    except DeviceError:
        return 0


def newest_cuda() -> tuple[int, int]:
    """The last version that the driver supports."""
    major, rest = divmod(_made(c_int, "cuDriverGetVersion"), 1000)
    return major, rest // 10


# By context: the modules whose owners are gone. A finaliser may run at any time, so it only notes.
_orphans: dict[int | None, list[int]] = collections.defaultdict(list)


class Stream:
    """One of XLA's queues of work. While it is entered, its GPU is this thread's."""

    def __init__(self, handle: int) -> None:
        self._handle = handle
        _call("cuStreamGetCtx", handle, byref(context := c_void_p()))
        self.context = context.value

    def __enter__(self) -> Stream:
        _call("cuCtxPushCurrent_v2", self.context)
        return self

    def __exit__(self, *_: Any) -> None:
        _call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def wait(self) -> None:
        _call("cuStreamSynchronize", self._handle)

    def download(self, pairs: Sequence[tuple[np.ndarray, int]]) -> None:
        """Fill each C-contiguous array from an address, once all earlier work is done."""
        for array, address in pairs:
            if array.size:
                _call(
                    "cuMemcpyDtoHAsync_v2", array.ctypes.data, address, array.nbytes, self._handle
                )
        self.wait()

    def upload(self, pairs: Sequence[tuple[np.ndarray, int]]) -> None:
        for array, address in pairs:
            if array.size:
                _call(
                    "cuMemcpyHtoDAsync_v2", address, array.ctypes.data, array.nbytes, self._handle
                )
        self.wait()  # The arrays may go.

    @contextlib.contextmanager
    def copy_of(self, array: np.ndarray) -> Iterator[int]:
        address = _made(c_uint64, "cuMemAlloc_v2", array.nbytes)
        try:
            self.upload([(array, address)])
            yield address
        finally:
            _call("cuMemFree_v2", address)

    def load(self, image: bytes, owner: object) -> int:
        """The function `kernel` of a cubin or of PTX. It lasts as long as its `owner`."""
        while orphans := _orphans[self.context]:
            self.wait()
            _call("cuModuleUnload", orphans.pop())
        module = _made(c_void_p, "cuModuleLoadData", image + b"\0")
        weakref.finalize(owner, orphans.append, module)
        return _made(c_void_p, "cuModuleGetFunction", module, b"kernel")

    def launch(self, function: int, blocks: int, threads: int, parameters: Sequence[Any]) -> None:
        """Queue it. Each parameter is a word of 64 bits or a list of such, passed by value."""
        words = [np.array(parameter, np.uint64) for parameter in parameters]
        table = (c_void_p * len(words))(*(x.ctypes.data for x in words))
        _call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, self._handle, table, None)
