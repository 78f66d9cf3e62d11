"""A function of one scene, with its kernels and derivatives made on demand."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax._src.util import weakref_cache_key_types
from jax.extend import core
from jax.interpreters import partial_eval

from jaxsim._base.cache import cached
from jaxsim._base.errors import warn_caller
from jaxsim._base.recent import recent
from jaxsim._compiler import machine
from jaxsim._compiler.analysis import large_factors
from jaxsim._compiler.arrays import SMALL
from jaxsim._compiler.fills import trim_fills
from jaxsim._compiler.gpu import ptx
from jaxsim._compiler.gpu.launch import DeviceKernel, HostKernel, Shorten
from jaxsim._compiler.ir import Block, Buffer, UnsupportedError
from jaxsim._compiler.kernel import Kernel
from jaxsim._compiler.lowering import lower
from jaxsim._compiler.nesting import inlined
from jaxsim._compiler.reverse import pull_back
from jaxsim._compiler.schedule import schedule
from jaxsim._compiler.skipping import leave_idle_loops, sink_into_branches
from jaxsim._compiler.tracing import plain_primitives, without_collections

T = TypeVar("T")
Flags = tuple[bool, ...]

# The values that a loop may put on tape, for each scene, before its turns are run again instead.
# On an H100, 2**14 takes a third of the humanoid's memory, and 1.7 times as long.
_TAPE_ON_CPU, _TAPE_ON_GPU = 2**21, 2**17
_WIDEST_COPIED = 16
_MOST_TRACES = 16


def chosen(items: Sequence[Any], flags: Sequence[bool]) -> list[Any]:
    return [item for item, flag in zip(items, flags, strict=True) if flag]


def is_float(aval: Any) -> bool:
    return bool(jnp.issubdtype(aval.dtype, np.floating))


@recent(_MOST_TRACES)
def _made(make: Callable[[], Any]) -> Any:
    return make()


def at_hand(make: Callable[[], T]) -> Callable[[], T]:
    """Remembers a trace only until a few others have been made, as it dwarfs its kernel."""
    return functools.partial(_made, make)


def _ordered(lowered: Block) -> Block:
    trim_fills(lowered)
    sink_into_branches(lowered)
    schedule(lowered)
    leave_idle_loops(lowered)
    return lowered


@recent(1)  # For a batch that follows a single scene, or the other way round.
def _scheduled(program: Program, shared: tuple[int, ...]) -> Block:
    return _ordered(program._lower(False, {*program._tables, *shared}, shared))


class Choices(NamedTuple):
    """Those of `fuse`."""

    strict: bool
    native: bool


class Program:
    """Its identity keys JAX's caches, and `key` ours."""

    def __init__(
        self,
        trace: Callable[[], core.ClosedJaxpr],
        inputs: list[Any],
        outputs: list[Any],
        choices: Choices,
        key: str | None,
    ) -> None:
        self._trace = trace  # Put off, as often only the types are needed.
        self.inputs, self.outputs = inputs, outputs
        self.choices, self._key = choices, key
        self.successors: dict[int, int] = {}  # For some inputs, the output that replaces each.
        self.shorten: dict[int, Shorten] = {}  # For some inputs, what makes a trial brief.
        self.seldom_used: set[int] = set()  # The inputs that mostly pass through untouched.
        self.is_long = False  # A call's work dwarfs copying its arrays from a GPU and back.
        self.diverges = False  # Its scenes seldom take the same branches.
        self.tangent_of: tuple[Program, Flags] | None = None
        self.cotangent_of: tuple[Program, Flags, Flags] | None = None
        self._is_x64 = jnp.result_type(float) == np.float64
        self._has_warned = False
        self._cpu_kernels = functools.cache(self._cpu_kernel)
        self.gpu_kernel = functools.cache(self._gpu_kernel)
        self.tangent = functools.cache(self._tangent)
        self.cotangent = functools.cache(self._cotangent)

    def __repr__(self) -> str:
        return f"<program of {len(self.inputs)} arrays>"

    @property
    def jaxpr(self) -> core.ClosedJaxpr:
        return at_hand(self._inlined)()

    def _inlined(self) -> core.ClosedJaxpr:
        with jax.enable_x64(self._is_x64), plain_primitives():
            return inlined(self._trace())

    @property
    def function(self) -> Callable[..., list[Any]]:
        return core.jaxpr_as_fun(self.jaxpr)

    def pruned(self, wanted: Sequence[bool] | None = None) -> core.ClosedJaxpr:
        """Without what the `wanted` results, or else all, do not depend on."""
        wanted = [True] * len(self.outputs) if wanted is None else wanted
        pruned, _ = partial_eval.dce_jaxpr(self.jaxpr.jaxpr, wanted, instantiate=True)
        return core.ClosedJaxpr(pruned, self.jaxpr.consts)

    def _lower(
        self, on_gpu: bool, in_place: Collection[int], shared: Collection[int] = ()
    ) -> Block:
        lowered = functools.partial(lower, in_place=in_place, shared=shared, sharing=not on_gpu)
        if self.cotangent_of:
            # JAX's own reverse pass lowers too, but copies a whole array for each row it visits.
            with contextlib.suppress(UnsupportedError):
                original, moved, weighted = self.cotangent_of
                flags = iter(weighted)
                wanted = [is_float(aval) and next(flags) for aval in original.outputs]
                forward = lowered(original.pruned(wanted), differentiable=True)
                sink_into_branches(forward)  # So that the way back skips as much.
                results = {
                    position: Buffer(np.dtype(aval.dtype), aval.size, argument=argument)
                    for argument, (position, aval) in enumerate(
                        chosen([*enumerate(original.inputs)], moved), len(self.inputs)
                    )
                }
                return pull_back(forward, results, _TAPE_ON_GPU if on_gpu else _TAPE_ON_CPU)
        return lowered(self.pruned(), seldom_used=self.seldom_used)

    @property
    def _word_bytes(self) -> int:
        floats = filter(is_float, [*self.inputs, *self.outputs])
        return max((int(aval.dtype.itemsize) for aval in floats), default=4)

    @property
    def _tables(self) -> set[int]:
        """The inputs that are read in place: a scene reads few of a wide matrix's elements."""
        shapes = enumerate(aval.shape for aval in self.inputs)
        wide = {position for position, x in shapes if len(x) == 2 and min(x) > _WIDEST_COPIED}
        return wide - self._weights

    @functools.cached_property
    def _weights(self) -> set[int]:
        """The large inputs that are factors of products, which read every element."""
        if self.cotangent_of:
            return self.cotangent_of[0]._weights
        large = {position for position, aval in enumerate(self.inputs) if aval.size > SMALL}
        if not (large and self.choices.native):
            return set()
        return large & cached(self._key_for("weights"), lambda: large_factors(self.jaxpr))

    def _key_for(self, *purpose: Any) -> str | None:
        return self._key and f"{self._key} {purpose}"

    def _code(self, make: Callable[[], T], *target: Any) -> T | None:
        """None if this function has to run on XLA."""
        if not self.choices.native:
            return None
        try:
            # Custom derivatives are traced on the way.
            with jax.enable_x64(self._is_x64), plain_primitives(), without_collections():
                return cached(self._key_for(*target), make)
        except UnsupportedError as error:
            if self.choices.strict:
                raise
            if not self._has_warned:
                warn_caller(f"{error}, so all of this call runs on XLA, which is much slower.")
            self._has_warned = True
            return None

    def cpu_kernel(self, single_scene: bool, batched: Flags) -> Kernel | None:
        """One kernel serves whichever arguments are batched, unless they are weights."""
        shared = sorted(position for position in self._weights if not batched[position])
        return self._cpu_kernels(single_scene, tuple(shared))

    def overwritten(self, batched: Flags) -> dict[int, int]:
        """The inputs whose memory an output may take: a scene copies its own before it writes.

        XLA first copies an argument that the caller keeps, which only a batch's gain makes up for.
        """
        read_later = self._tables | self._weights
        return {
            source: target
            for source, target in self.successors.items()
            if batched[source] and source not in read_later
        }

    def _cpu_kernel(self, single_scene: bool, shared: tuple[int, ...]) -> Kernel | None:
        processor, word_bytes = machine.this_processor(), self._word_bytes
        target = processor, 1 if single_scene else processor.lanes(word_bytes), word_bytes
        code = self._code(
            lambda: machine.machine_code(_scheduled(self, shared), *target), *target, shared
        )
        if code is None:
            return None
        return Kernel(code, self._cpu_kernels(True, shared) if code.may_give_up else None)

    def strides(self, batched: Flags) -> list[int]:
        """The elements from one scene to the next in each input, then in each output."""
        per_scene = [*batched, *[True] * len(self.outputs)]
        pairs = zip([*self.inputs, *self.outputs], per_scene, strict=True)
        return [math.prod(aval.shape) * flag for aval, flag in pairs]

    def host_kernel(self, single_scene: bool, batched: Flags) -> HostKernel | None:
        if (kernel := self.cpu_kernel(single_scene, batched)) is None:
            return None
        types = [*self.inputs, *self.outputs]
        return HostKernel(kernel, types, self.strides(batched), len(self.inputs))

    def gpu_code(self, batched: Flags) -> ptx.Ptx | None:
        # What all scenes share is read in place, as a copy for each would not fit the GPU's cache.
        in_place = self._tables | {position for position, flag in enumerate(batched) if not flag}

        def make() -> ptx.Ptx:
            lowered = _ordered(self._lower(True, in_place))
            return ptx.compile_ptx(lowered, self.strides(batched))

        return self._code(make, batched)

    def _gpu_kernel(self, batched: Flags) -> DeviceKernel | None:
        host = self.host_kernel(False, batched)
        if host is None or (code := self.gpu_code(batched)) is None:
            return None
        return DeviceKernel(code, host, self.shorten, self.choices.strict)

    def _varying(self, moved: Flags, arguments: Sequence[Any]) -> Callable[..., list[Any]]:
        """The float results as a function of the `moved` arguments alone."""

        def function(*replacements: Any) -> list[Any]:
            new = iter(replacements)
            merged = [next(new) if flag else x for x, flag in zip(arguments, moved, strict=True)]
            return [result for result in self.function(*merged) if is_float(result)]

        return function

    def _derive(
        self, function: Callable[..., Any], extra: list[Any], outputs: list[Any], *how: Flags
    ) -> Program:
        inputs = [*self.inputs, *extra]
        shapes = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in inputs]
        count = len(self.inputs)

        def trace() -> core.ClosedJaxpr:
            # JAX would keep the trace for as long as the function that it is given lives.
            return jax.make_jaxpr(lambda *own: function(*own))(shapes[:count], shapes[count:])

        key = self._key_for(function.__name__, how)
        derived = Program(trace, inputs, outputs, self.choices, key)
        derived.shorten, derived.is_long = self.shorten, self.is_long
        derived.diverges = self.diverges
        return derived

    @property
    def _float_outputs(self) -> list[Any]:
        return list(filter(is_float, self.outputs))

    def _tangent(self, moved: Flags) -> Program:
        """From the arguments and tangents of the `moved` ones to tangents of the float results."""

        def tangents(arguments: list[Any], directions: list[Any]) -> Any:
            return jax.jvp(self._varying(moved, arguments), chosen(arguments, moved), directions)[1]

        program = self._derive(tangents, chosen(self.inputs, moved), self._float_outputs, moved)
        program.tangent_of = (self, moved)
        return program

    def _cotangent(self, moved: Flags, weighted: Flags) -> Program:
        """From the arguments and cotangents of the `weighted` float results to those of the `moved`
        arguments. What only the other results depend on is left out."""

        def cotangents(arguments: list[Any], weights: list[Any]) -> Any:
            function = self._varying(moved, arguments)
            _, transposed = jax.vjp(
                lambda *x: chosen(function(*x), weighted), *chosen(arguments, moved)
            )
            return transposed(weights)

        weights = chosen(self._float_outputs, weighted)
        program = self._derive(cotangents, weights, chosen(self.inputs, moved), moved, weighted)
        program.cotangent_of = (self, moved, weighted)
        return program


# Or JAX's caches would keep the last several hundred alive. Nothing public asks for this.
weakref_cache_key_types.add(Program)
