"""Where values go in a jaxpr: which differ between scenes, and which are updated in place."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from jax.extend import core

from jaxsim._compiler.analysis import CALLS, opened, scan_counts

Flags = tuple[bool, ...]


def either(*flags: Sequence[bool]) -> Flags:
    return tuple(map(any, zip(*flags, strict=True)))


def callee(equation: Any) -> tuple[Any, list[int]] | None:
    """The function that an equation merely calls, and the positions of its arguments."""
    name, params = equation.primitive.name, equation.params
    positions = list(range(len(equation.invars)))
    if name == "custom_linear_solve":
        lengths = params["const_lengths"]
        own = positions[lengths.matvec + lengths.vecmat :][: lengths.solve]
        return params["jaxprs"].solve, own + positions[sum(lengths) :]
    return (params[CALLS[name]], positions) if name in CALLS else None


class Flow:
    """Remembers its answers, since nested loops ask the same again and again."""

    def __init__(self) -> None:
        self.varying = functools.cache(self._varying)
        self.origins = functools.cache(self._origins)

    def _varying(self, function: Any, given: Flags) -> Flags:
        """Which results may differ between scenes, if the `given` arguments do."""
        jaxpr = opened(function)
        varying = {var for var, flag in zip(jaxpr.invars, given, strict=True) if flag}

        def flags(atoms: Sequence[Any]) -> Flags:
            return tuple(isinstance(atom, core.Var) and atom in varying for atom in atoms)

        for equation in jaxpr.eqns:
            if any(inputs := flags(equation.invars)):
                results = zip(equation.outvars, self.results(equation, inputs), strict=True)
                varying.update(var for var, flag in results if flag)
        return flags(jaxpr.outvars)

    def results(self, equation: Any, given: Flags) -> Flags:
        params, everything = equation.params, (True,) * len(equation.outvars)
        if called := callee(equation):
            return self.varying(called[0], tuple(given[i] for i in called[1]))
        match equation.primitive.name:
            case "cond" if not given[0]:
                return either(*(self.varying(branch, given[1:]) for branch in params["branches"]))
            case "scan":
                return self._settled(params["jaxpr"], given, *scan_counts(params))
            case "while":
                tested, fixed = params["cond_nconsts"], params["body_nconsts"]
                carry = self._settled(params["body_jaxpr"], given[tested:], fixed, len(everything))
                (diverges,) = self.varying(params["cond_jaxpr"], given[:tested] + carry)
                return everything if diverges else carry
        return everything

    def _settled(self, body: Any, given: Flags, fixed: int, carried: int) -> Flags:
        """The flags of a loop's carry, and then of its other results."""
        carry = given[fixed : fixed + carried]
        while True:
            results = self.varying(body, given[:fixed] + carry + given[fixed + carried :])
            if (wider := either(carry, results[:carried])) == carry:
                return carry + results[carried:]
            carry = wider

    def _origins(self, function: Any) -> list[int | None]:
        """For each result, the argument that it equals in the scenes that a mask leaves out.

        This holds for arguments that vary, as only those are updated under the mask.
        """
        jaxpr = opened(function)
        origin: dict[Any, int | None] = {var: index for index, var in enumerate(jaxpr.invars)}

        def of(atom: Any) -> int | None:
            return origin.get(atom) if isinstance(atom, core.Var) else None

        for equation in jaxpr.eqns:
            for var, source in zip(equation.outvars, self._sources(equation), strict=False):
                origin[var] = None if source is None else of(equation.invars[source])
        return list(map(of, jaxpr.outvars))

    def _sources(self, equation: Any) -> Sequence[int | None]:
        params = equation.params
        if called := callee(equation):
            return [None if i is None else called[1][i] for i in self.origins(called[0])]
        match equation.primitive.name:
            case "dynamic_update_slice":
                return [0]
            case "cond":
                return [None if i is None else 1 + i for i in self.targets(params["branches"])]
            case "scan":
                fixed, carried = scan_counts(params)
                origins = enumerate(self.origins(params["jaxpr"])[:carried], fixed)
                return [own if own == origin else None for own, origin in origins]
        return []

    def targets(self, branches: Sequence[Any]) -> list[int | None]:
        """For each result of a `cond`, an operand that can be updated in place to become it."""
        chosen: list[int | None] = []
        for origins in zip(*map(self.origins, branches), strict=True):
            chosen.append(next((i for i in origins if i is not None and i not in chosen), None))
        return chosen
