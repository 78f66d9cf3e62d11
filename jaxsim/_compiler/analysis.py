"""Questions about a jaxpr whose answers steer the lowering."""

from __future__ import annotations

from typing import Any

import numpy as np
from jax.extend import core

from jaxsim._compiler.arrays import SMALL
from jaxsim._compiler.elementwise import SCALAR_RULES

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


def opened(function: Any) -> Any:
    return getattr(function, "jaxpr", function)


def scan_counts(params: Any) -> tuple[int, int]:
    """How many of a scan's inputs are constant, and how many carried."""
    if "num_consts" in params:  # JAX 0.10
        return params["num_consts"], params["num_carry"]
    constants, carry, _ = params["ft_in"].unpack()
    return len(constants), len(carry)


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


def unrolled_cost(jaxpr: Any) -> float:
    """Roughly how many scalar operations a jaxpr takes once unrolled; infinite if it branches."""
    total = 0.0
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        if name in ("while", "cond", "custom_linear_solve"):
            return np.inf
        inner = sum(map(unrolled_cost, core.jaxprs_in_params(equation.params)))
        total += inner * equation.params.get("length", 1)
        if name in SCALAR_RULES:
            total += min(equation.outvars[0].aval.size, SMALL)
    return total
