"""Makes the fused calls inside a fused function ordinary calls, so that all is one kernel."""

from __future__ import annotations

import functools
from typing import Any

import jax
from jax.extend import core
from jax.extend.core import primitives

FUSED = "jaxsim_fused"


def inlined(function: core.ClosedJaxpr) -> core.ClosedJaxpr:
    """The same function without a fused call at any depth. What holds none is kept as it is."""

    @functools.cache
    def of_function(old: Any) -> Any:
        if (jaxpr := getattr(old, "jaxpr", old)) is not old:
            return old if (new := of_function(jaxpr)) is jaxpr else old.replace(jaxpr=new)
        equations = [of_equation(equation) for equation in old.eqns]
        return old if _are_same(equations, old.eqns) else old.replace(eqns=equations)

    def of_parameter(old: Any) -> Any:
        if isinstance(old, core.Jaxpr | core.ClosedJaxpr):
            return of_function(old)
        if not isinstance(old, tuple) or _are_same(new := [*map(of_parameter, old)], old):
            return old
        return getattr(old, "_make", tuple)(new)

    def of_equation(old: Any) -> Any:
        if old.primitive.name == FUSED:
            body = _body([atom.aval for atom in old.invars], **old.params)
            return old.replace(primitive=primitives.closed_call_p, params={"call_jaxpr": body})
        params = {name: of_parameter(value) for name, value in old.params.items()}
        return (
            old if _are_same(params.values(), old.params.values()) else old.replace(params=params)
        )

    result: core.ClosedJaxpr = of_function(function)
    return result


def _are_same(these: Any, those: Any) -> bool:
    return all(this is that for this, that in zip(these, those, strict=True))


def _body(avals: list[Any], *, program: Any, batched: tuple[bool, ...], **_: Any) -> Any:
    if not any(batched):
        return program.jaxpr

    def one_by_one(*arguments: Any) -> Any:
        def one(rows: list[Any]) -> Any:
            pairs = zip(arguments, rows, strict=True)
            return program.function(*(whole if row is None else row for whole, row in pairs))

        pairs = zip(arguments, batched, strict=True)
        return jax.lax.map(one, [x if flag else None for x, flag in pairs])

    return jax.make_jaxpr(one_by_one)(*avals)
