"""Questions about a jaxpr whose answers steer the lowering."""

from __future__ import annotations

import functools
from typing import Any

import jax
import numpy as np
from jax.extend import core

from jaxsim._compiler.arrays import SMALL
from jaxsim._compiler.elementwise import SCALAR_RULES
from jaxsim._compiler.expansions import EXPANSIONS
from jaxsim._compiler.products import is_large_product

# Primitives that only call a function, and the parameter that holds it.
CALLS = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "closed_call": "call_jaxpr",
    "eval_jaxpr": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "custom_vmap_call": "call",
}
# Unrolling turns indices into constants, so zeros fold away and values stay in registers; past
# this many operations the compile time outweighs it.
_UNROLL_BUDGET = 300
_HASHES = ("random_bits", "random_split", "random_fold_in")
_COSTLY = ("while", "cond", "custom_linear_solve", *_HASHES, *EXPANSIONS)
# These give a view of their first operand, and copy nothing.
_VIEWS = (
    *("transpose", "reshape", "squeeze", "broadcast_in_dim", "rev", "slice", "dynamic_slice"),
    *("split", "unstack", "copy", "stop_gradient"),
)


def opened(function: Any) -> Any:
    return getattr(function, "jaxpr", function)


def bind(equation: Any, *inputs: Any, **changes: Any) -> list[Any]:
    primitive = equation.primitive
    with equation.ctx.manager:
        results = primitive.bind(*inputs, **primitive.get_bind_params(equation.params | changes))
    return list(results) if primitive.multiple_results else [results]


def is_shorthand(equation: Any) -> bool:
    """Newer JAX keeps some of `jax.numpy` whole, such as `searchsorted`, until it compiles."""
    is_whole = equation.primitive.name == "call_hi_primitive"
    return is_whole and type(equation.params["_prim"]).__module__.startswith("jax._src.numpy")


def written_out(equation: Any) -> core.ClosedJaxpr:
    """One of the `EXPANSIONS`, or a shorthand, in plainer primitives."""
    expand = EXPANSIONS.get(equation.primitive.name) or equation.primitive.to_lojax
    with jax.numpy_rank_promotion("allow"):
        trace = jax.make_jaxpr(functools.partial(expand, **equation.params))
        return trace(*(x.aval for x in equation.invars))


def scan_counts(params: Any) -> tuple[int, int]:
    """How many of a scan's inputs are constant, and how many carried."""
    if "num_consts" in params:  # JAX 0.10
        return params["num_consts"], params["num_carry"]
    constants, carry, _ = params["ft_in"].unpack()
    return len(constants), len(carry)


def source_of_effects(equation: Any) -> str:
    """The primitive that has them, within any calls, loops and branches."""
    inner = (own for jaxpr in core.jaxprs_in_params(equation.params) for own in jaxpr.eqns)
    found = next((own for own in inner if own.effects), None)
    return str(equation.primitive.name) if found is None else source_of_effects(found)


def is_checkpointed(jaxpr: Any) -> bool:
    return any(equation.primitive.name == "remat2" for equation in jaxpr.eqns)


def passed_through(branches: Any, position: int) -> int | None:
    """The operand that some branch returns at `position`, as it is or with a part replaced."""
    origins = (_origin(opened(branch), position) for branch in branches)
    return next((origin for origin in origins if origin is not None), None)


def _origin(jaxpr: Any, position: int) -> int | None:
    result = jaxpr.outvars[position]
    for equation in reversed(jaxpr.eqns):
        if (output := _index(equation.outvars, result)) is None:
            continue
        name, source = equation.primitive.name, None
        if name in ("dynamic_update_slice", "scatter", "scatter-add"):
            source = 0
        elif name == "jit":
            source = _origin(opened(equation.params["jaxpr"]), output)
        if source is None:
            return None
        result = equation.invars[source]
    return _index(jaxpr.invars, result)


def _index(variables: Any, wanted: Any) -> int | None:
    return next((index for index, var in enumerate(variables) if var is wanted), None)


def indexed(jaxpr: Any) -> set[Any]:
    """What is indexed here, or goes into a call, loop or branch that might index it."""
    return {
        atom
        for equation in jaxpr.eqns
        if equation.primitive.name in ("dynamic_slice", "gather")
        or any(True for _ in core.jaxprs_in_params(equation.params))
        for atom in equation.invars
        if isinstance(atom, core.Var)
    }


def indexed_by_loops(jaxpr: Any) -> set[Any]:
    """What a scan right here, and so not in a branch, may index in every turn."""
    found = set()
    for equation in jaxpr.eqns:
        if equation.primitive.name == "scan" and not is_unrolled(equation.params):
            body, fixed = opened(equation.params["jaxpr"]), scan_counts(equation.params)[0]
            pairs, inside = zip(equation.invars[:fixed], body.invars, strict=False), indexed(body)
            found |= {x for x, own in pairs if own in inside and isinstance(x, core.Var)}
    return found


def is_unrolled(scan: Any) -> bool:
    """From its parameters."""
    length = scan["length"]
    return bool(length <= 1 or length * unrolled_cost(opened(scan["jaxpr"])) <= _UNROLL_BUDGET)


def large_factors(function: Any) -> set[int]:
    """The positions of the arguments that go into a large product as they are, as weights do."""

    @functools.cache
    def search(jaxpr: Any) -> set[int]:
        found: set[Any] = set()
        for equation in reversed(jaxpr.eqns):
            operands = equation.invars
            if is_large_product(equation) or equation.primitive.name == "conv_general_dilated":
                factors = operands
            elif equation.primitive.name in _VIEWS:
                factors = [] if found.isdisjoint(equation.outvars) else operands[:1]
            else:
                # A callee's arguments are its equation's last operands.
                bodies = map(opened, _bodies(equation))
                factors = [operands[i - len(x.invars)] for x in bodies for i in search(x)]
            found.update(atom for atom in factors if isinstance(atom, core.Var))
        return {position for position, var in enumerate(jaxpr.invars) if var in found}

    return search(opened(function))


def _bodies(equation: Any) -> Any:
    name = equation.primitive.name
    if parameter := CALLS.get(name) or {"scan": "jaxpr", "while": "body_jaxpr"}.get(name):
        return [equation.params[parameter]]
    return equation.params["branches"] if name == "cond" else []


def unrolled_cost(jaxpr: Any) -> float:
    """Roughly how many scalar operations a jaxpr takes once unrolled.

    It is infinite for one that branches, or that is costly whatever its size.
    """
    total = 0.0
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        if name in _COSTLY or is_large_product(equation):
            return np.inf
        inner = sum(map(unrolled_cost, core.jaxprs_in_params(equation.params)))
        total += inner * equation.params.get("length", 1)
        if name in SCALAR_RULES:
            total += min(equation.outvars[0].aval.size, SMALL)
    return total
