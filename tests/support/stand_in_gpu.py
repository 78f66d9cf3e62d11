"""A GPU for machines that have none: NVIDIA's driver and XLA's side of a launch, on the CPU.

The driver is called through its C interface, and is stricter than the real one: nothing queued
happens before a wait, fresh memory holds rubbish, and a copy, a launch or a store that is out of
bounds fails the test.
"""

import collections
import contextlib
import ctypes
import functools
import re
import traceback
from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.interpreters import mlir
from stand_in_warp import warp_of

from jaxsim._compiler import primitive, program
from jaxsim._compiler.gpu import devices, driver, ptx, toolkit

NAME = "Stand-in GPU"
ERRORS = {
    2: b"CUDA_ERROR_OUT_OF_MEMORY",
    100: b"CUDA_ERROR_NO_DEVICE",
    209: b"CUDA_ERROR_NO_BINARY_FOR_GPU",
    222: b"CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
    700: b"CUDA_ERROR_ILLEGAL_ADDRESS",
}
_STREAM, _RUBBISH, _GUARD_BYTES = 0x7F00_0000_0100, 0xFF, 256  # Rubbish is NaN, or -1.
_U32, _U64 = ctypes.c_uint32, ctypes.c_uint64


def _exported(method):
    """As a C function of the types in its annotations, which are those of `cuda.h`."""

    def bound(self):
        def function(*arguments):
            name = method.__name__
            try:
                return self.failures.get(name) or method(self, *arguments) or 0
            except BaseException:  # ctypes would only print it.
                self.misuses.append(traceback.format_exc())
                return 1

        return ctypes.CFUNCTYPE(ctypes.c_int, *method.__annotations__.values())(function)

    return functools.cached_property(bound)


class StandIn:
    """It is both the driver's library and JAX's device."""

    platform, device_kind, compute_capability = "gpu", NAME, "7.5"

    def __init__(self):
        self.core_count, self.free_bytes, self.gpus, self.cuda = 2, 2**30, 1, 12040
        self.context = 0x7F00_0000_0200
        self.failures = {}  # The status that a function gives, in place of doing anything.
        self.refuses_cubins, self.unloaded = False, 0
        self.after_kernel = lambda pointers: None
        self.launches, self.images, self.misuses = [], [], []
        self.assemblies, self.sources = {}, {}  # By PTX, and the PTX of each cubin.
        self._current, self._queue, self._memory, self._modules = [], [], {}, []

    def memory_stats(self):
        return {"bytes_limit": self.free_bytes + 2**20, "bytes_in_use": 2**20}

    def _allocate(self, size):
        whole = np.full(size + 2 * _GUARD_BYTES, _RUBBISH, np.uint8)
        self._memory[address := whole.ctypes.data + _GUARD_BYTES] = whole
        return address

    def _free(self, address):
        whole = self._memory.pop(address)
        assert (np.r_[whole[:_GUARD_BYTES], whole[-_GUARD_BYTES:]] == _RUBBISH).all()

    def bytes_at(self, address):
        return self._memory[address][_GUARD_BYTES:-_GUARD_BYTES]

    def _enqueue(self, stream, work):
        assert stream == _STREAM and self._current[-1:] == [self.context]
        self._queue.append(work)

    def _drain(self):
        while self._queue:
            self._queue.pop(0)()

    @_exported
    def cuInit(self, flags: _U32):
        return 0 if self.gpus else 100

    @_exported
    def cuDriverGetVersion(self, version: _U64):
        _U32.from_address(version).value = self.cuda

    @_exported
    def cuGetErrorName(self, status: _U32, name: _U64):
        ctypes.c_char_p.from_address(name).value = ERRORS.get(status)

    @_exported
    def cuDeviceGetCount(self, count: _U64):
        _U32.from_address(count).value = self.gpus

    @_exported
    def cuStreamGetCtx(self, stream: _U64, context: _U64):
        assert stream == _STREAM
        _U64.from_address(context).value = self.context

    @_exported
    def cuStreamSynchronize(self, stream: _U64):
        assert stream == _STREAM
        self._drain()
        return self.failures.get("cuStreamSynchronize")

    @_exported
    def cuCtxPushCurrent_v2(self, context: _U64):
        self._current.append(context)

    @_exported
    def cuCtxPopCurrent_v2(self, context: _U64):
        _U64.from_address(context).value = self._current.pop()

    @_exported
    def cuModuleLoadData(self, module: _U64, image: _U64):
        if is_cubin := ctypes.string_at(image, 4) == b"\x7fELF":
            if self.refuses_cubins:
                return 209
            text = next(y for x, y in self.sources.items() if ctypes.string_at(image, 999) == x)
        else:
            text = ctypes.string_at(image).decode()
        self.images.append("cubin" if is_cubin else "ptx")
        self._modules.append((self._current[-1], text))
        _U64.from_address(module).value = 2**40 + len(self._modules) - 1

    @_exported
    def cuModuleUnload(self, module: _U64):
        assert self._modules[module - 2**40][0] == self._current[-1] and not self._queue
        self._modules[module - 2**40] = None
        self.unloaded += 1

    @_exported
    def cuModuleGetFunction(self, function: _U64, module: _U64, name: ctypes.c_char_p):
        assert f".visible .entry {name.decode()}(" in self._modules[module - 2**40][1]
        _U64.from_address(function).value = module + 2**40

    @_exported
    def cuLaunchKernel(
        self,
        function: _U64,
        blocks: _U32,
        rows: _U32,
        layers: _U32,
        threads: _U32,
        thread_rows: _U32,
        thread_layers: _U32,
        shared_bytes: _U32,
        stream: _U64,
        parameters: _U64,
        extra: _U64,
    ):
        context, text = self._modules[function - 2**41]
        assert context == self.context and blocks > 0 and not extra
        assert rows == layers == thread_rows == thread_layers == 1 and threads == ptx.WARP
        # As the driver does, it takes the parameters' sizes from the code, and copies them now.
        declared = re.search(r"\.entry kernel\((.*?)\)", text, re.DOTALL)[1].split(",")
        sizes = [int(x[1]) if (x := re.search(r"\[(\d+)]", own)) else 8 for own in declared]
        places = (_U64 * len(sizes)).from_address(parameters)
        copies = map(ctypes.string_at, places, sizes)
        pointers, (scratch,), (scenes,) = (np.frombuffer(x, np.uint64) for x in copies)
        assert {*pointers.tolist(), int(scratch)} <= self._memory.keys() | {0}
        warp, room = warp_of(self.assemblies[text]), self.bytes_at(int(scratch)).size
        self.launches.append(SimpleNamespace(blocks=blocks, scenes=scenes, scratch_bytes=room))

        def work():
            for block in reversed(range(blocks)):  # No order is promised.
                warp(pointers.ctypes.data, int(scratch), int(scenes), block, blocks)
            self.after_kernel(pointers.tolist())

        self._enqueue(stream, work)

    @_exported
    def cuMemAlloc_v2(self, address: _U64, size: _U64):
        assert size and self._current
        _U64.from_address(address).value = self._allocate(size)

    @_exported
    def cuMemFree_v2(self, address: _U64):
        self._drain()  # The real one waits too.
        self._free(address)

    @_exported
    def cuMemcpyDtoHAsync_v2(self, host: _U64, device: _U64, size: _U64, stream: _U64):
        assert 0 < size <= self.bytes_at(device).size
        self._enqueue(stream, lambda: ctypes.memmove(host, device, size))

    @_exported
    def cuMemcpyHtoDAsync_v2(self, device: _U64, host: _U64, size: _U64, stream: _U64):
        assert 0 < size <= self.bytes_at(device).size
        self._enqueue(stream, lambda: ctypes.memmove(device, host, size))

    def buffer_callback(self, callback, shapes):
        """XLA's, with every array in this GPU's memory."""

        def on_host(_, results, *inputs):
            arrays = [np.asarray(x).reshape(-1).view(np.uint8) for x in (*inputs, *results)]
            addresses = [self._allocate(x.size) if x.size else 0 for x in arrays]
            pairs = [(x, address) for x, address in zip(arrays, addresses, strict=True)]
            given, made = pairs[: len(inputs)], pairs[len(inputs) :]
            for array, address in given:
                self._queue += [
                    functools.partial(ctypes.memmove, address, array.ctypes.data, array.size)
                ]
            shown = [
                SimpleNamespace(__cuda_array_interface__={"data": (x, False)}) for x in addresses
            ]
            try:
                callback(
                    SimpleNamespace(stream=_STREAM), shown[len(inputs) :], *shown[: len(inputs)]
                )
                self._drain()
                assert not self._current
                assert all((self.bytes_at(at) == x).all() for x, at in given if at), "input changed"
                for array, address in made:
                    ctypes.memmove(array.ctypes.data, address, array.size)
            finally:
                self._queue.clear()
                for address in filter(None, addresses):
                    self._free(address)

        return buffer_callback(on_host, shapes)

    def check(self):
        assert not self.misuses, self.misuses[0]
        assert not self._memory, "memory was not freed"


def _lower_on_cpu_by(rule):
    mlir.register_lowering(primitive._fused, primitive._lowering(rule), "cpu")


@contextlib.contextmanager
def standing_in(assembles=False):
    """The GPU is JAX's default device, and `jax.default_device` can still name the CPU.

    Unless it `assembles`, there is no ptxas, and the driver is given PTX.
    """
    gpu = StandIn()
    compile_ptx, assemble, cached = ptx.compile_ptx, toolkit.assemble, program.cached
    default_devices = devices.default_devices

    def compiled(lowered, strides):
        code = compile_ptx(lowered, strides)
        gpu.assemblies[code.text] = ptx.ThreadWriter(lowered, strides).text
        return code

    def assembled(text, capability):
        cubin = assemble(text, capability)
        gpu.sources[cubin.image[:999]] = text
        return cubin

    def cached_if_known(key, make):
        found = cached(key, make)
        return make() if isinstance(found, ptx.Ptx) and found.text not in gpu.assemblies else found

    def run(*arguments, **params):
        if jax.default_device.value is not None:
            return primitive._run_on_cpu(*arguments, **params)
        with mock.patch.object(primitive, "buffer_callback", gpu.buffer_callback):
            return primitive._run_on_cuda(*arguments, **params)

    changes = [
        (driver, "_library", lambda: gpu),
        (driver, "_orphans", collections.defaultdict(list)),
        (devices, "_cuda_devices", lambda: [gpu]),
        (
            devices,
            "default_devices",
            lambda: default_devices() if jax.default_device.value else (gpu,),
        ),
        (ptx, "compile_ptx", compiled),
        (program, "cached", cached_if_known),
        (toolkit, "assemble", assembled) if assembles else (toolkit, "ptxas", lambda: None),
    ]
    with contextlib.ExitStack() as stack:
        for change in changes:
            stack.enter_context(mock.patch.object(*change))
        stack.callback(jax.clear_caches)
        stack.callback(_lower_on_cpu_by, primitive._run_on_cpu)
        jax.clear_caches()
        _lower_on_cpu_by(run)
        yield gpu
    gpu.check()


def on_the_cpu():
    return jax.default_device(jax.devices("cpu")[0])
