"""Calls, loops and branches of a batch. A scene that sits one out keeps its values."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from jaxsim._compiler.analysis import bind, opened, scan_counts, unrolled_cost
from jaxsim._compiler.lockstep.flow import Flags, Flow, callee
from jaxsim._compiler.lockstep.rules import Batch, apply

_CHEAP = 16  # Operations. A shorter branch takes less time than asking whether any scene needs it.


def in_lockstep(function: core.ClosedJaxpr, arguments: Sequence[Any], batched: Flags) -> list[Any]:
    """`function` of each scene. The `batched` arguments, and all results, have the scenes first."""
    pairs = list(zip(arguments, batched, strict=True))
    batch = Batch(next(len(x) for x, flag in pairs if flag))
    given = [jnp.moveaxis(x, 0, -1) if flag else x for x, flag in pairs]
    results = _Lockstep().call(batch, function, given)
    return [jnp.moveaxis(x, -1, 0) for x in map(batch.spread, results, function.out_avals)]


def _flags(batch: Batch, values: Sequence[Any], atoms: Sequence[Any]) -> Flags:
    return tuple(batch.varies(x, atom.aval) for x, atom in zip(values, atoms, strict=True))


def _once_if(needed: jax.Array, change: Callable[[Any], Any], value: Any) -> Any:
    # XLA copies the arrays that go through a conditional, but updates a loop's in place.
    done = jnp.array(False)
    return lax.while_loop(lambda c: c[0], lambda c: (done, change(c[1])), (needed, value))[1]


class _Lockstep:
    def __init__(self) -> None:
        self._flow = Flow()
        # As `jit`s, functions that are called from several places are traced once.
        self._shared = functools.cache(
            lambda function, size: jax.jit(
                lambda mask, x: self.call(Batch(size, mask), function, x)
            )
        )

    def call(self, batch: Batch, function: Any, arguments: Sequence[Any]) -> list[Any]:
        jaxpr = opened(function)
        values = dict(zip(jaxpr.constvars, getattr(function, "consts", ()), strict=True))
        values.update(zip(jaxpr.invars, arguments, strict=True))

        def read(atom: Any) -> Any:
            return atom.val if isinstance(atom, core.Literal) else values[atom]

        for equation in jaxpr.eqns:
            results = self._apply(batch, equation, list(map(read, equation.invars)))
            values.update(zip(equation.outvars, results, strict=True))
        return list(map(read, jaxpr.outvars))

    def _apply(self, batch: Batch, equation: Any, inputs: list[Any]) -> Sequence[Any]:
        if not any(given := _flags(batch, inputs, equation.invars)):
            return bind(equation, *inputs)
        if called := callee(equation):
            return self._shared(called[0], batch.size)(batch.mask, [inputs[i] for i in called[1]])
        rules = {"cond": self._cond, "scan": self._scan, "while": self._while}
        if equation.primitive.name not in rules:
            return apply(batch, equation, inputs)
        varying = self._flow.results(equation, given)

        def widened(values: Sequence[Any]) -> list[Any]:
            """The first results, with a batch axis on all that may come to vary."""
            rows = zip(values, equation.outvars, varying, strict=False)
            return [batch.spread(x, var.aval) if flag else x for x, var, flag in rows]

        return rules[equation.primitive.name](batch, equation, inputs, widened)

    def _scan(self, batch: Batch, equation: Any, inputs: list[Any], widened: Any) -> list[Any]:
        params = equation.params
        fixed, carried = scan_counts(params)

        def turn(carry: list[Any], items: list[Any]) -> tuple[list[Any], list[Any]]:
            results = self.call(batch, params["jaxpr"], [*inputs[:fixed], *carry, *items])
            return widened(results[:carried]), results[carried:]

        start, rows = widened(inputs[fixed : fixed + carried]), inputs[fixed + carried :]
        carry, stacks = lax.scan(turn, start, rows, params["length"], params["reverse"])
        return [*carry, *stacks]

    def _while(self, batch: Batch, equation: Any, inputs: list[Any], widened: Any) -> list[Any]:
        params = equation.params
        tested, fixed = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

        def with_test(carry: list[Any], among: Batch) -> tuple[Any, list[Any]]:
            (goes_on,) = self.call(among, params["cond_jaxpr"], [*inputs[:tested], *carry])
            return among.within(goes_on).mask if jnp.ndim(goes_on) else goes_on, carry

        def turn(state: tuple[Any, list[Any]]) -> tuple[Any, list[Any]]:
            goes_on, old = state
            among = batch._replace(mask=goes_on) if goes_on.ndim else batch
            new = widened(self.call(among, params["body_jaxpr"], [*inputs[tested:fixed], *old]))
            if goes_on.ndim:
                origins = enumerate(self._flow.origins(params["body_jaxpr"]), fixed - tested)
                rows = zip(new, old, origins, strict=True)
                new = [x if own == origin else among.merge(x, y) for x, y, (own, origin) in rows]
            return with_test(new, among)

        start = with_test(widened(inputs[fixed:]), batch)
        return lax.while_loop(lambda state: state[0].any(), turn, start)[1]

    def _cond(self, batch: Batch, equation: Any, inputs: list[Any], widened: Any) -> list[Any]:
        """The branches take turns at the results, each writing those of its own scenes."""
        which, *operands = inputs
        branches, avals = equation.params["branches"], [var.aval for var in equation.outvars]
        sources = self._flow.targets(branches)
        results = widened(
            [
                jnp.zeros(aval.shape, aval.dtype) if source is None else operands[source]
                for source, aval in zip(sources, avals, strict=True)
            ]
        )
        # Branches read these operands from the results, so that XLA need not keep both.
        in_place: dict[int | None, int] = {
            source: position
            for position, source in enumerate(sources)
            if source is not None and jnp.ndim(operands[source]) == jnp.ndim(results[position])
        }

        def take(branch: Any, among: Batch, old: list[Any]) -> list[Any]:
            given = [old[in_place[i]] if i in in_place else x for i, x in enumerate(operands)]
            new, origins = widened(self.call(among, branch, given)), self._flow.origins(branch)
            return [
                x
                if in_place.get(origin) == position or not among.varies(x, aval)
                else among.merge(x, y)
                for position, (x, y, origin, aval) in enumerate(
                    zip(new, old, origins, avals, strict=True)
                )
            ]

        for index, branch in enumerate(branches):
            jaxpr = opened(branch)
            returned = zip(jaxpr.outvars, sources, strict=True)
            if all(i is not None and x is jaxpr.invars[i] for x, i in returned):
                continue
            among = batch.within(taken := jnp.equal(which, index))
            if taken.ndim and unrolled_cost(jaxpr) <= _CHEAP:
                results = take(branch, among, results)
            else:
                needed = among.mask.any() if taken.ndim and among.mask is not None else taken
                results = _once_if(needed, functools.partial(take, branch, among), results)
        return results
