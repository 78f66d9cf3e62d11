"""The fused call as a JAX primitive, so that it composes with `jit`, `vmap` and derivatives.

Its parameters are the `program` of one scene and which arguments are `batched` along their first
axis. If any is, every result is too. Once JAX has looked for dead code, `unused` lists the results
that nothing reads. Only the CPU's kernel takes note of that.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend import core
from jax.interpreters import ad, batching, mlir, partial_eval

from jaxsim._base.cache import cached
from jaxsim._base.notices import compiling
from jaxsim._compiler.arrays import is_key
from jaxsim._compiler.gpu import devices
from jaxsim._compiler.gpu.driver import DeviceError, Stream
from jaxsim._compiler.gpu.launch import Shorten, warn_of_fallback
from jaxsim._compiler.handler import call_kernel
from jaxsim._compiler.interrupts import raise_beyond_xla
from jaxsim._compiler.lockstep import in_lockstep
from jaxsim._compiler.nesting import FUSED
from jaxsim._compiler.program import Choices, Flags, Program, at_hand, chosen, is_float
from jaxsim._compiler.successors import successors
from jaxsim._compiler.tracing import plain_primitives, without_collections

_fused = core.Primitive(FUSED)
_fused.multiple_results = True


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Keys:
    """An array of `jax.random`'s keys, as it crosses into or out of a kernel."""

    words: jax.Array
    generator: Any = dataclasses.field(metadata={"static": True})


def _without_keys(tree: Any) -> Any:
    def plain(x: Any) -> Any:
        return _Keys(jax.random.key_data(x), jax.random.key_impl(x)) if is_key(x) else x

    return jax.tree.map(plain, tree)


def _with_keys(tree: Any) -> Any:
    def typed(x: Any) -> Any:
        return jax.random.wrap_key_data(x.words, impl=x.generator) if isinstance(x, _Keys) else x

    return jax.tree.map(typed, tree, is_leaf=lambda x: isinstance(x, _Keys))


def fuse(
    function: Callable[..., Any],
    *,
    strict: bool = False,
    native: bool = True,
    name: str | None = None,
    shorten: Mapping[str, Shorten] | None = None,
    seldom_used: tuple[str, ...] = (),
    is_long: bool = False,
    diverges: bool = False,
) -> Callable[..., Any]:
    """`function`, run as one native kernel on the CPU or on an NVIDIA GPU.

    It must take pytrees of arrays and close over no tracer. If the kernel has no rule for some part
    of it, it warns and runs on XLA, as other devices do, or if `strict` raises `UnsupportedError`.
    Unless `strict`, a GPU hands the CPU a small batch, and one whose kernel fails there.
    If a call `is_long`, copying its arrays costs little, so with more cores more counts as small.
    If it `diverges`, its scenes seldom take the same branches, and a CPU of a few cores takes all.
    A GPU's kernel is first tried against the CPU's. For that, `shorten` changes the arguments at
    some of `jax.tree_util.keystr`'s paths, whose last axes are then those of one scene.
    Arguments whose paths begin like one of the `seldom_used` mostly pass through untouched, which
    in a batch on the CPU can then cost nothing.
    A fused function that it calls becomes part of it, whatever that one's own choices.
    Unless `native` it always runs on XLA, where a batch of it still goes in lockstep.

    With a `name`, which must change whenever its code or ours does, its kernels are kept on disk.
    Whatever is static in its arguments must then show in full in their structure's `repr`.
    """

    @functools.cache
    def trace(
        structure: Any, shapes: tuple[Any, ...], default_float: Any, threefry_mode: bool
    ) -> tuple[Program, Any]:
        def traced() -> tuple[core.ClosedJaxpr, Any]:
            def on_plain_arrays(*arguments: Any) -> Any:  # JAX keeps the trace while this lives.
                return _without_keys(function(*_with_keys(arguments)))

            with (
                jax.disable_jit(False),
                jax.enable_x64(default_float == np.float64),
                jax.threefry_partitionable(threefry_mode),
                plain_primitives(),
                without_collections(),
                compiling(),
            ):
                tracer = jax.make_jaxpr(on_plain_arrays, return_shape=True)
                return tracer(*structure.unflatten(shapes))

        # A function with a name is the same whenever it is traced, so its trace need not be kept.
        traced = at_hand(traced) if name else functools.cache(traced)

        def result_types() -> tuple[list[tuple[Any, Any]], Any]:
            leaves, tree = jax.tree.flatten(traced()[1])
            return [(leaf.shape, leaf.dtype) for leaf in leaves], tree

        key = name and f"{name} {structure!r} {shapes} {default_float} {threefry_mode}"
        types, results = cached(key, result_types)
        inputs = [jax.core.ShapedArray(x.shape, x.dtype) for x in shapes]
        outputs = [jax.core.ShapedArray(*own) for own in types]
        choices = Choices(strict, native)
        program = Program(lambda: traced()[0], inputs, outputs, choices, key)
        given = structure.unflatten(inputs)
        program.successors = successors(given, results.unflatten(outputs))
        paths = [jax.tree_util.keystr(x) for x, _ in jax.tree.leaves_with_path(given)]
        program.shorten = {paths.index(path): how for path, how in (shorten or {}).items()}
        program.seldom_used = {i for i, path in enumerate(paths) if path.startswith(seldom_used)}
        program.is_long, program.diverges = is_long, diverges
        return program, results

    def fused(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(jax.tree.map(jnp.asarray, _without_keys(arguments)))
        shapes = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
        settings = jnp.result_type(float), jax.threefry_partitionable.value
        program, results = trace(structure, shapes, *settings)
        flat = _fused.bind(*_varying_alike(leaves), program=program, batched=(False,) * len(leaves))
        return _with_keys(results.unflatten(flat))

    return fused


def _varying_alike(arrays: list[Any]) -> list[Any]:
    """Within `shard_map`, all results differ between devices wherever any argument does."""
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return arrays
    axes = [jax.typeof(x).manual_axis_type.varying for x in arrays]
    of_any = frozenset().union(*axes)
    missing = (tuple(of_any - own) for own in axes)
    return [jax.lax.pcast(x, own, to="varying") for x, own in zip(arrays, missing, strict=True)]


def _batch_shape(arguments: Sequence[Any], batched: Flags) -> tuple[int, ...]:
    return next((tuple(x.shape[:1]) for x in chosen(arguments, batched)), ())


def _result_shapes(*arguments: Any, program: Program, batched: Flags, **_: Any) -> list[Any]:
    batch = _batch_shape(arguments, batched)
    return [jax.core.ShapedArray((*batch, *a.shape), a.dtype) for a in program.outputs]


@_fused.def_abstract_eval
def _result_types(*types: Any, **params: Any) -> list[Any]:
    shapes = _result_shapes(*types, **params)
    if not (types and types[0].manual_axis_type.varying):
        return shapes
    return [types[0].update(shape=x.shape, dtype=x.dtype, weak_type=False) for x in shapes]


@functools.partial(jax.jit, static_argnames=("program", "batched", "unused"))
def _bind_in_jit(*arguments: Any, **params: Any) -> Any:
    return _fused.bind(*arguments, **params)


@_fused.def_impl
def _run_eagerly(*arguments: Any, **params: Any) -> Any:
    with jax.disable_jit(False):
        return _bind_in_jit(*arguments, **params)


def _run_on_xla(context: Any, *arguments: Any, program: Program, batched: Flags, **_: Any) -> Any:
    if not any(batched):
        return program.function(*arguments)
    with plain_primitives():
        return in_lockstep(program.pruned(), arguments, batched)


@contextlib.contextmanager
def _passing_interrupts() -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as error:
        raise_beyond_xla(error)
        raise


def _run_on_cpu(
    context: Any, *arguments: Any, program: Program, batched: Flags, unused: tuple[int, ...] = ()
) -> Any:
    scenes, strides = math.prod(_batch_shape(arguments, batched)), program.strides(batched)
    if scenes >= devices.SCENES_PER_CORE:
        devices.mention_unusable_gpu()
    if (kernel := program.cpu_kernel(scenes == 1, batched)) is None:
        return _run_on_xla(context, *arguments, program=program, batched=batched)

    # A call that may be begun again must keep its arguments.
    reused = {} if kernel.alone else program.overwritten(batched)
    shapes = _result_shapes(*arguments, program=program, batched=batched)
    return call_kernel(context, kernel, arguments, shapes, strides, scenes, reused, unused)


def _on_stream(run: Callable[[Stream, list[int]], None], shapes: list[Any], *arguments: Any) -> Any:
    """`run` gets the addresses on the GPU of the arguments, and then of the results."""

    def launch(context: Any, results: Sequence[Any], *inputs: Any) -> None:
        addresses = [x.__cuda_array_interface__["data"][0] for x in (*inputs, *results)]
        with _passing_interrupts(), Stream(context.stream) as stream:
            run(stream, addresses)

    return buffer_callback(launch, shapes)(*arguments)


def _run_on_cuda(context: Any, *arguments: Any, program: Program, batched: Flags, **_: Any) -> Any:
    scenes, choices = math.prod(_batch_shape(arguments, batched)), program.choices
    host = None
    if scenes and (gpu := devices.tightest_gpu()):
        host = program.host_kernel(scenes == 1, batched)
    if host is None or gpu is None:
        return _run_on_xla(context, *arguments, program=program, batched=batched)
    shapes = _result_shapes(*arguments, program=program, batched=batched)
    if choices.strict or devices.gains(scenes, program.is_long, program.diverges):
        try:
            if kernel := program.gpu_kernel(batched):
                blocks = kernel.blocks(scenes, gpu)
                kernel.assemble(gpu.capability)
                # As a result, scratch memory comes from XLA's pool and returns to it.
                scratch = jax.ShapeDtypeStruct((blocks, kernel.ptx.scratch_bytes or 1), np.uint8)
                run = functools.partial(kernel, blocks=blocks, scenes=scenes)
                return _on_stream(run, [*shapes, scratch], *arguments)[:-1]
        except DeviceError as error:
            if choices.strict:
                raise
            warn_of_fallback(error)
    return _on_stream(functools.partial(host, scenes=scenes), shapes, *arguments)


def _lowering(rule: Callable[..., Any]) -> Any:
    """Of a rule that takes the lowering's context first. An export can hold no kernel."""

    def lower(context: Any, *arguments: Any, **params: Any) -> Any:
        is_exported = context.module_context.lowering_parameters.for_export
        own = functools.partial(_run_on_xla if is_exported else rule, context)
        return mlir.lower_fun(own, multiple_results=True)(context, *arguments, **params)

    return compiling(then_xla=True)(lower)


mlir.register_lowering(_fused, _lowering(_run_on_xla))
mlir.register_lowering(_fused, _lowering(_run_on_cpu), "cpu")
mlir.register_lowering(_fused, _lowering(_run_on_cuda), "cuda")


def _batch(arguments: Any, axes: Any, *, program: Program, batched: Flags, **_: Any) -> Any:
    """Merge a new batch axis with the one there may already be."""
    mapped = [axis is not None for axis in axes]
    leading = [
        x if a is None else jnp.moveaxis(x, a, 0) for x, a in zip(arguments, axes, strict=True)
    ]
    outer = _batch_shape(leading, tuple(mapped))
    inner = next(
        (
            x.shape[new : new + 1]
            for x, new, old in zip(leading, mapped, batched, strict=True)
            if old
        ),
        (),
    )

    def merge(x: Any, aval: Any, new: bool, old: bool) -> Any:
        if not (new or old):
            return x
        x = jnp.expand_dims(x, 1) if new and inner and not old else x
        spread = jnp.broadcast_to(x, (*outer, *inner, *aval.shape))
        return spread.reshape(math.prod((*outer, *inner)), *aval.shape)

    merged = map(merge, leading, program.inputs, mapped, batched)
    either = tuple(new or old for new, old in zip(mapped, batched, strict=True))
    results = _fused.bind(*merged, program=program, batched=either)
    return [x.reshape(*outer, *inner, *x.shape[1:]) for x in results], [0] * len(results)


def _jvp(arguments: Any, tangents: Any, *, program: Program, batched: Flags, **_: Any) -> Any:
    # Tangents come from a call of their own, linear in them, which reverse mode can transpose.
    moved = tuple(not isinstance(tangent, ad.Zero) for tangent in tangents)
    results = _fused.bind(*arguments, program=program, batched=batched)
    changes = iter(
        _fused.bind(
            *arguments,
            *chosen(tangents, moved),
            program=program.tangent(moved),
            batched=(*batched, *chosen(batched, moved)),
        )
    )
    return results, [
        next(changes) if is_float(x) else ad.Zero(jax.typeof(x).to_tangent_aval()) for x in results
    ]


def _transpose(cotangents: Any, *arguments: Any, program: Program, batched: Flags, **_: Any) -> Any:
    if program.tangent_of:
        original, moved = program.tangent_of
        weighted = tuple(not isinstance(cotangent, ad.Zero) for cotangent in cotangents)
        transposed, weights = original.cotangent(moved, weighted), chosen(cotangents, weighted)
        kept = (True,) * sum(moved)
    elif program.cotangent_of:
        original, moved, kept = program.cotangent_of
        transposed, weights = original.tangent(moved), [*map(ad.instantiate_zeros, cotangents)]
    else:
        raise NotImplementedError("only a derivative of a fused function can be transposed")
    count = len(moved)
    results = _fused.bind(
        *arguments[:count],
        *weights,
        program=transposed,
        batched=(*batched[:count], *[any(batched)] * len(weights)),
    )
    summed = [
        x.sum(axis=0) if any(batched) and not flag else x
        for x, flag in zip(chosen(results, kept), batched[count:], strict=True)
    ]
    wanted = map(ad.is_undefined_primal, arguments[count:])
    return [None] * count + [x if flag else None for x, flag in zip(summed, wanted, strict=True)]


def _note_unused(used: Sequence[bool], *rest: Any) -> tuple[list[bool], Any]:
    equation = rest[-1]  # Newer JAX passes more before it.
    unused = tuple(index for index, is_used in enumerate(used) if not is_used)
    noted = equation.replace(params=equation.params | {"unused": unused})
    return [any(used)] * len(equation.invars), noted if any(used) else None


partial_eval.dce_rules[_fused] = _note_unused
batching.primitive_batchers[_fused] = _batch
ad.primitive_jvps[_fused] = _jvp
ad.primitive_transposes[_fused] = _transpose
