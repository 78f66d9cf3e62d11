"""A user's function as a pytree: its code is static, and the numbers that it holds are leaves.

So it can be the argument of a fused function, with derivatives in those numbers. Two functions that
differ only in them share a kernel, in this process and on disk.
"""

from __future__ import annotations

import dataclasses
import hashlib
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src.state.discharge import discharge_state  # It has no public name.
from jax.extend import core
from jax.interpreters import partial_eval
from jax.tree_util import keystr

from jaxsim._base.errors import SceneError
from jaxsim._compiler.program import Program, chosen, is_float
from jaxsim._compiler.tracing import plain_primitives

_ORDERS = 2  # Of the custom derivatives that a digest follows.


@dataclasses.dataclass(frozen=True)
class Code:
    digest: str
    jaxpr: core.ClosedJaxpr = dataclasses.field(compare=False, repr=False)
    used: tuple[str, ...]  # The paths of the arguments' leaves that it reads.
    results: Any  # Their tree.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Closure:
    numbers: jax.Array  # Those that were written in the code, such as a gain.
    arrays: list[Any]
    code: Code = dataclasses.field(metadata={"static": True})

    def reads(self, *arguments: Any) -> tuple[Any, ...]:
        """For each leaf of arguments like those that it was made with, whether it is read."""
        return tuple(
            jax.tree.map_with_path(lambda path, _: keystr(path) in self.code.used, arguments)
        )

    def __call__(self, *arguments: Any) -> Any:
        """Leaves that it does not read may be None."""
        given = by_path(arguments)
        leaves = [given[path] for path in self.code.used]
        flat = core.jaxpr_as_fun(self.code.jaxpr)(*self.numbers, *self.arrays, *leaves)
        return self.code.results.unflatten(flat)


def close_over(function: Callable[..., Any], *arguments: Any) -> Closure:
    """Traces `function`, which may close over tracers. Only the arguments' types are read."""
    with plain_primitives():
        traced, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        traced = _without_refs(traced)
    jaxpr, needed, used = partial_eval.dce_jaxpr_consts(
        traced.jaxpr, [True] * len(traced.out_avals)
    )
    constants = chosen([*zip(traced.jaxpr.constvars, traced.consts, strict=True)], needed)
    may_change = [_may_change(value) for _, value in constants]
    pairs = [*zip(jaxpr.constvars, (value for _, value in constants), strict=True)]
    arrays, tables = chosen(pairs, may_change), chosen(pairs, [not x for x in may_change])
    equations, numbers = _without_numbers(jaxpr.eqns)
    jaxpr = jaxpr.replace(
        constvars=[var for var, _ in tables],
        invars=[*numbers, *(var for var, _ in arrays), *jaxpr.invars],
        eqns=equations,
        debug_info=jaxpr.debug_info._replace(arg_names=None),
    )
    closed, results = core.ClosedJaxpr(jaxpr, [x for _, x in tables]), jax.tree.structure(shapes)
    digest = hashlib.sha256("\n".join(_words(closed, _ORDERS)).encode()).hexdigest()
    code = Code(digest, closed, tuple(chosen([*by_path(arguments)], used)), results)
    return Closure(jnp.array([*numbers.values()], float), [x for _, x in arrays], code)


def by_path(tree: Any) -> dict[str, Any]:
    """Its leaves in order, without the user's own classes, which the disk cache cannot store."""
    return {keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def from_paths(leaves: Mapping[str, Any], like: Any) -> Any:
    return jax.tree.map_with_path(lambda path, _: leaves[keystr(path)], like)


def _without_refs(traced: core.ClosedJaxpr) -> core.ClosedJaxpr:
    """With plain arrays for the mutable ones that it makes, as no batch can follow those."""
    if any(isinstance(value, jax.Ref) for value in traced.consts):
        raise SceneError(
            "Your function uses a jax.Ref from outside it, which its runs cannot share. "
            "Take the array out beforehand with ref[...], and keep what changes in the memory."
        )
    # Unless kept whole, such functions as `ldexp` lose their derivatives.
    return discharge_state(traced, lower=False) if traced.effects else traced


def _may_change(value: Any) -> bool:
    """Other whole numbers are likely to be indices, which a kernel is faster for knowing."""
    is_random = jnp.issubdtype(value.dtype, jax.dtypes.prng_key) or value.dtype == np.uint32
    return isinstance(value, jax.core.Tracer) or is_random or is_float(value)


def _without_numbers(equations: Sequence[Any]) -> tuple[list[Any], dict[Any, float]]:
    """With a variable for each literal float."""
    numbers, default = {}, jnp.result_type(float)

    def replaced(atom: Any) -> Any:
        aval = atom.aval
        if not isinstance(atom, core.Literal) or aval.shape or aval.dtype != default:
            return atom
        numbers[var := core.Var(aval)] = float(atom.val)
        return var

    return [own.replace(invars=[*map(replaced, own.invars)]) for own in equations], numbers


def _words(value: Any, orders: int) -> Iterator[str]:
    """All that a jaxpr, or one of its parameters, computes. JAX's own text abridges that."""
    if isinstance(value, core.ClosedJaxpr):
        yield from _words_of_jaxpr(value.jaxpr, orders)  # In newer JAX, that is itself.
        yield from _words(value.consts, orders)
    elif isinstance(value, core.Jaxpr):
        yield from _words_of_jaxpr(value, orders)
    elif type(value).__name__ == "PRNGImpl":  # A generator of `jax.random`: a tuple of functions.
        yield value.name
    elif isinstance(value, tuple | list):
        yield f"{len(value)} items"
        for item in value:
            yield from _words(item, orders)
    elif isinstance(value, Program):
        yield from _words(value.jaxpr, orders) if value._key is None else [value._key]
    elif isinstance(value, jax.core.Tracer):
        yield uuid.uuid4().hex
    elif isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
        with jax.core.eval_context():
            yield from _words(jax.random.key_data(value), orders)
    elif hasattr(value, "__array__") and not isinstance(value, type):
        array = np.asarray(value)
        yield f"{array.dtype} {array.shape} {hashlib.sha256(array.tobytes()).hexdigest()}"
    else:  # A callback, or anything else that shows only its address, is like no other.
        yield uuid.uuid4().hex if " at 0x" in (text := repr(value)) else text


def _words_of_jaxpr(jaxpr: core.Jaxpr, orders: int) -> Iterator[str]:
    places: dict[Any, int] = {}

    def atoms(own: Sequence[Any]) -> Iterator[str]:
        for atom in own:
            if isinstance(atom, core.Literal):
                yield from _words([atom.aval, np.asarray(atom.val)], orders)
            else:
                yield f"{places.setdefault(atom, len(places))} {atom.aval}"

    yield from atoms([*jaxpr.constvars, *jaxpr.invars])
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        yield from atoms([*equation.invars, *equation.outvars])
        if equation.primitive.name not in ("custom_jvp_call", "custom_vjp_call"):
            yield from _words(sorted(equation.params.items()), orders)
            continue
        yield from _words(equation.params["call_jaxpr"], orders)
        if orders:
            yield from _words(_derivative(equation), orders - 1)
    yield from atoms(jaxpr.outvars)


def _derivative(equation: Any) -> core.ClosedJaxpr:
    """Of a call with a custom one, whose rule is Python that has yet to be traced."""
    moves = [is_float(atom.aval) for atom in equation.invars]
    moves[: equation.params["num_consts"]] = [False] * equation.params["num_consts"]
    inputs = [core.Var(atom.aval) for atom in equation.invars]
    outputs = [var for var in equation.outvars if is_float(var.aval)]
    about = equation.params["call_jaxpr"].jaxpr.debug_info.with_unknown_names()
    alone = core.Jaxpr([], inputs, outputs, [equation.replace(invars=inputs)], debug_info=about)

    def derivative(*values: Any) -> Any:
        def call(*moved: Any) -> Any:
            new = iter(moved)
            merged = [next(new) if flag else x for x, flag in zip(values, moves, strict=True)]
            return jax.core.eval_jaxpr(alone, [], *merged)

        moved = chosen(values, moves)
        if equation.primitive.name == "custom_jvp_call":
            return jax.jvp(call, moved, moved)
        results, pull_back = jax.vjp(call, *moved)
        return pull_back(results)

    shapes = [jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype) for x in equation.invars]
    with plain_primitives():
        return jax.make_jaxpr(derivative)(*shapes)
