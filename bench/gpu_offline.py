"""What can be learnt of a GPU's work without one."""

import re
import time
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core

from bench.gpu_cases import case
from bench.scenes import variations
from jaxsim._compiler.analysis import bind, opened, scan_counts
from jaxsim._compiler.gpu import ptx, toolkit
from jaxsim._compiler.lockstep import in_lockstep
from jaxsim._compiler.lockstep.flow import callee
from jaxsim._compiler.nesting import FUSED

WAITING_RUNS, WAITING_STEPS = 32, 300


class Resources(NamedTuple):
    """Of one thread, in bytes. Spills are summed over the code, however often each part runs."""

    registers: int
    spill_stores: int
    spill_loads: int
    local_memory: int
    scratch: int
    seconds: float  # That ptxas took.


def resources_in(report: str) -> tuple[int, ...]:
    """The first four of `Resources`, from what ptxas says of each function."""
    labels = "registers", "bytes spill stores", "bytes spill loads", "bytes stack frame"
    found = [re.findall(rf"(\d+) {label}", report) for label in labels]
    if not all(found):
        raise ValueError(f"ptxas's report is not understood: {report[:200]}")
    return tuple(sum(map(int, numbers)) for numbers in found)


def equations_in(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from equations_in(inner)


def resources(name: str, dtype: str, capability: str) -> Resources:
    with jax.enable_x64(dtype == "float64"):
        traced = jax.make_jaxpr(jax.vmap(case(name, "fused")))(*variations(ptx.WARP))
        *_, steps = (x for x in equations_in(traced.jaxpr) if x.primitive.name == FUSED)
        code = steps.params["program"].gpu_code(steps.params["batched"])
    began = time.perf_counter()
    found = resources_in(toolkit.assemble(code.text, capability).report)
    return Resources(*found, code.scratch_bytes // ptx.WARP, time.perf_counter() - began)


def with_waits(function, arguments) -> tuple[list, jax.Array]:
    """A jaxpr's results, and how often XLA would have the host read a test from a GPU.

    That is at each branch, and at each turn and the end of a loop whose count it does not know.
    """
    jaxpr, waits = opened(function), jnp.int32(0)
    values = dict(zip(jaxpr.constvars, getattr(function, "consts", ()), strict=True))
    values.update(zip(jaxpr.invars, arguments, strict=True))

    def read(atom):
        return atom.val if isinstance(atom, core.Literal) else values[atom]

    for equation in jaxpr.eqns:
        results, more = _apply(equation, [*map(read, equation.invars)])
        values.update(zip(equation.outvars, results, strict=True))
        waits = waits if more is None else waits + more
    return [*map(read, jaxpr.outvars)], waits


def _apply(equation, inputs):
    name, params = equation.primitive.name, equation.params
    if name == FUSED:
        pruned, batched = params["program"].pruned(), params["batched"]
        if any(batched):
            pruned = jax.make_jaxpr(lambda *x, one=pruned: in_lockstep(one, x, batched))(*inputs)
        return with_waits(pruned, inputs)
    if called := callee(equation):
        return with_waits(called[0], [inputs[i] for i in called[1]])
    if name == "cond":
        branches = [lambda x, own=own: with_waits(own, x) for own in params["branches"]]
        results, waits = lax.switch(inputs[0], branches, inputs[1:])
        return results, waits + 1
    if name == "while":
        tested, fixed = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

        def goes_on(now):
            return core.jaxpr_as_fun(params["cond_jaxpr"])(*inputs[:tested], *now[0])[0]

        def turn(now):
            results, waits = with_waits(params["body_jaxpr"], [*inputs[tested:fixed], *now[0]])
            return results, now[1] + waits + 1

        return lax.while_loop(goes_on, turn, (inputs[fixed:], jnp.int32(1)))
    if name == "scan":
        fixed, carried = scan_counts(params)

        def row(now, items):
            results, waits = with_waits(params["jaxpr"], [*inputs[:fixed], *now[0], *items])
            return (results[:carried], now[1] + waits), results[carried:]

        first, rows = (inputs[fixed : fixed + carried], jnp.int32(0)), inputs[fixed + carried :]
        (carry, waits), stacks = lax.scan(row, first, rows, params["length"], params["reverse"])
        return [*carry, *stacks], waits
    return bind(equation, *inputs), None


def host_waits(name: str) -> float:
    """For each step of a batch, counted by running it on the CPU."""
    factors = variations(WAITING_RUNS).astype(np.float32)
    traced = jax.make_jaxpr(jax.vmap(case(name, "xla", WAITING_STEPS)))(*factors)
    count = jax.jit(lambda *x: with_waits(traced, x)[1]).lower(*factors)
    quickly = {"xla_backend_optimization_level": 0}
    return int(count.compile(quickly)(*factors)) / WAITING_STEPS
