"""Walks a jaxpr into the intermediate form, keeping its loops and branches."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Collection, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from jaxsim._compiler import analysis
from jaxsim._compiler.arrays import SMALL, Array, Arrays, View, dtype_of, pack
from jaxsim._compiler.draws import DRAWING_RULES
from jaxsim._compiler.elementwise import SCALAR_RULES, lower_elementwise
from jaxsim._compiler.expansions import EXPANSIONS
from jaxsim._compiler.intrinsics import intrinsic_name
from jaxsim._compiler.ir import (
    BOOL,
    INDEX,
    Address,
    Block,
    Buffer,
    UnsupportedError,
    Value,
    remove_dead_code,
)
from jaxsim._compiler.nesting import inlined
from jaxsim._compiler.products import is_large_product, is_truncated_product, large_product
from jaxsim._compiler.shaping import SHAPING_RULES, cut
from jaxsim._compiler.sharing import SHARING


def lower(
    function: core.ClosedJaxpr,
    in_place: Collection[int] = (),
    shared: Collection[int] = (),
    seldom_used: Collection[int] = (),
    differentiable: bool = False,
    sharing: bool = True,
) -> Block:
    """The program that reads one scene's arguments, applies `function` and writes its results.

    It starts by copying the arguments to scratch memory, except those at the positions `in_place`.
    Of those, the `shared` ones must be the same for all scenes, and are read as uniform values.
    If `differentiable`, it is not for running, but for `reverse.pull_back`.
    Without `sharing`, `in_any_lane` and its kin return their arguments.
    """
    lowering = _Lowering()
    lowering.is_differentiable, lowering.is_sharing = differentiable, sharing
    avals = [*function.in_avals, *function.out_avals]
    external = [
        View.of(Buffer(dtype_of(aval), math.prod(aval.shape), argument=position), aval.shape)
        for position, aval in enumerate(avals)
    ]
    inputs, outputs = external[: len(function.in_avals)], external[len(function.in_avals) :]
    for position in shared:
        inputs[position].buffer.is_shared = True
    for position in seldom_used:
        inputs[position].buffer.is_seldom_used = True
    arguments = [
        x if position in in_place else lowering.read(x) for position, x in enumerate(inputs)
    ]
    results = lowering.call(function, arguments)
    for output, result in zip(outputs, results, strict=True):
        if output.size:
            lowering.give(output, result)
    remove_dead_code(lowering.root)
    return lowering.root


class _Lowering(Arrays):
    is_sharing = True
    _unrolls = False  # Whether the next scan was asked to be unrolled.
    _is_in_rule = False  # Whether this is a part of a `custom_jvp`'s rule.

    def give(self, output: View, result: Array) -> None:
        if isinstance(result, View) and result.buffer.is_scratch and result.is_contiguous:
            self.transfer(output, result)
        elif result.size <= SMALL:
            self.transfer(output, self.duplicate(result, output.buffer.dtype))
        else:
            self.copy(output, result)

    def call(self, function: Any, arguments: Sequence[Array]) -> list[Array]:
        """Inline a jaxpr. Arguments that nobody else holds may be overwritten."""
        jaxpr = analysis.opened(function)
        constants = zip(jaxpr.constvars, getattr(function, "consts", ()), strict=True)
        live = {var: self.literal(value, dtype_of(var.aval)) for var, value in constants}
        live.update(zip(jaxpr.invars, arguments, strict=True))
        last_use = {
            var: position
            for position, atoms in enumerate([*(e.invars for e in jaxpr.eqns), jaxpr.outvars])
            for var in atoms
            if isinstance(var, core.Var)
        }
        live = {var: array for var, array in live.items() if var in last_use}
        # These go to memory as they are made, so that the branches on the way share the one copy.
        indexed = set() if self._unrolls else analysis.indexed_by_loops(jaxpr)

        def read(atom: Any) -> Array:
            if isinstance(atom, core.Literal):
                return self.literal(atom.val, dtype_of(atom.aval))
            return live[atom]

        with self.holding(live.values()):
            for position, equation in enumerate(jaxpr.eqns):
                inputs = [read(atom) for atom in equation.invars]
                for atom in equation.invars:
                    if isinstance(atom, core.Var) and last_use[atom] == position:
                        live.pop(atom, None)
                results = zip(equation.outvars, self._apply(equation, inputs), strict=True)
                live.update((var, array) for var, array in results if var in last_use)
                for var in equation.outvars:
                    if var in indexed and live[var].size > 1:
                        self.in_memory(live[var])
        return [read(atom) for atom in jaxpr.outvars]

    def _apply(self, equation: Any, inputs: list[Array]) -> Sequence[Array]:
        name, params = equation.primitive.name, equation.params
        results = [var.aval for var in equation.outvars]
        if equation.effects:
            culprit = analysis.source_of_effects(equation)
            raise UnsupportedError(f"the fused kernel cannot keep the side effects of {culprit!r}")
        if all(result.size == 0 for result in results):
            return [pack([], result.shape) for result in results]
        if name in SCALAR_RULES:
            return lower_elementwise(self, equation, inputs)
        if is_truncated_product(equation):
            raise UnsupportedError("the fused kernel has no 'dot_general' from floats to integers")
        if is_large_product(equation):
            return [large_product(self, results[0], *inputs, **params)]
        if rule := SHAPING_RULES.get(name) or DRAWING_RULES.get(name):
            return [rule(self, results[0], *inputs, **params)]
        intrinsic = intrinsic_name(equation)
        if name in ("empty", "empty2") or intrinsic == "placeholder":
            blanks = [self.empty(result.shape, dtype_of(result)) for result in results]
            for blank in blanks:
                blank.buffer.is_blank = True
            return blanks
        if self.is_differentiable and name == "custom_jvp_call" and not self._is_in_rule:
            return self._custom_jvp(equation, inputs)
        if self.is_differentiable and name == "custom_vjp_call":
            raise UnsupportedError("the fused kernel's reverse mode cannot follow a 'custom_vjp'")
        if self.is_sharing and (op := SHARING.get(intrinsic)):
            return [pack([self.across_lanes(op, self.scalar(inputs[0]))])]
        if intrinsic == "unrolled":
            self._unrolls = True
            outputs, self._unrolls = self.call(params["jaxpr"], inputs), False
            return outputs
        if name in analysis.CALLS:
            return self.call(params[analysis.CALLS[name]], inputs)
        if name in EXPANSIONS:
            return self.call(analysis.written_out(equation), inputs)
        if analysis.is_shorthand(equation):
            return self._shorthand(equation, inputs)
        match name:
            case "scan":
                return self._scan(results, inputs, params)
            case "while":
                return self._while(results, inputs, **params)
            case "cond":
                return self._cond(results, inputs, params["branches"])
            case "custom_linear_solve":
                return self._linear_solve(results, inputs, **params)
            case "optimization_barrier" | "reshard" | "sharding_constraint" | "device_put":
                return inputs
            case "split":
                return [self.detach(part) for part in cut(inputs[0], params["axis"], results)]
            case "unstack":
                axis, whole = params["axis"], inputs[0]
                rows = whole.transpose([axis, *(a for a in range(len(whole.shape)) if a != axis)])
                return [self.detach(self.row(rows, i)) for i in self.rows(len(results), True)]
        raise UnsupportedError(f"the fused kernel has no rule for {name!r}")

    def _shorthand(self, equation: Any, inputs: list[Array]) -> Sequence[Array]:
        if self.is_differentiable and any(dtype_of(x.aval).kind == "f" for x in equation.outvars):
            # Its parts may work on bits, as those of `ldexp` do, and so have no slope.
            raise UnsupportedError("JAX must differentiate a function that it keeps whole")
        return self.call(analysis.written_out(equation), inputs)

    def _custom_jvp(self, equation: Any, inputs: list[Array]) -> Sequence[Array]:
        """The function's values, with the derivatives of its rule's tangents.

        Those are linear in the inputs' tangents, so the inputs themselves can stand in for them.
        """
        moved = [i for i, atom in enumerate(equation.invars) if dtype_of(atom.aval).kind == "f"]
        dtypes = [dtype_of(var.aval) for var in equation.outvars]

        def with_tangents(given: list[Any], tangents: list[Any]) -> Any:
            def function(*floats: Any) -> Any:
                new = dict(zip(moved, floats, strict=True))
                results = analysis.bind(equation, *(new.get(i, x) for i, x in enumerate(given)))
                return [x for x, y in zip(results, dtypes, strict=True) if y.kind == "f"], results

            _, changes, results = jax.jvp(function, [given[i] for i in moved], tangents, True)
            return results, changes

        def graft(value: Value, change: Value) -> Value:
            slope = self.op("residual", change, self.constant(0, change.dtype))
            return self.op("add", self.op("stop", value), slope)

        avals = [atom.aval for atom in equation.invars]
        rule = inlined(jax.make_jaxpr(with_tangents)(avals, [avals[i] for i in moved]))
        self._is_in_rule = True
        outputs = self.call(rule, [*map(self.stop_gradient, inputs), *(inputs[i] for i in moved)])
        self._is_in_rule, changes = False, iter(outputs[len(dtypes) :])
        return [
            self.map(graft, [value, next(changes)], dtype) if dtype.kind == "f" else value
            for value, dtype in zip(outputs, dtypes, strict=False)
        ]

    def _linear_solve(
        self, results: list[Any], inputs: list[Array], *, const_lengths: Any, jaxprs: Any
    ) -> Sequence[Array]:
        edges = [0, *itertools.accumulate(const_lengths), None]
        of_product, _, of_solve, of_transpose, right_side = (
            inputs[start:end] for start, end in itertools.pairwise(edges)
        )
        if not self.is_differentiable:
            return self.call(jaxprs.solve, [*of_solve, *right_side])
        # The solution's derivative is A⁻¹ times that of the residual b - A x, with x held fixed.
        with self.holding(inputs):
            fixed = [self.stop_gradient(x) for x in self.call(jaxprs.solve, of_solve + right_side)]
            with self.holding(fixed):
                products = self.call(jaxprs.matvec, of_product + fixed)
                changes = [self.empty(aval.shape, dtype_of(aval)) for aval in results]
                for change, wanted, product in zip(changes, right_side, products, strict=True):
                    self.write(change, functools.partial(self.op, "residual"), wanted, product)
                with self.loop(1):
                    self.block.transposes = tuple(change.buffer for change in changes)
                    self.assign(
                        changes, self.call(jaxprs.transpose_solve, [*of_transpose, *changes])
                    )
        add = functools.partial(self.op, "add")
        pairs = zip(fixed, changes, strict=True)
        return [self.map(add, pair, pair[1].buffer.dtype) for pair in pairs]

    def _claim_all(self, arrays: Sequence[Array], avals: Any, kept: Sequence[Array]) -> list[View]:
        claimed: list[View] = []
        for array, aval in zip(arrays, avals, strict=False):
            claimed.append(self.claim(array, dtype_of(aval), [*kept, *claimed]))
        return claimed

    def _scan(self, results: list[Any], inputs: list[Array], params: Any) -> list[Array]:
        body, length = params["jaxpr"], params["length"]
        fixed, carried = analysis.scan_counts(params)
        constants, sequences = inputs[:fixed], inputs[fixed + carried :]
        carry: Sequence[Array] = inputs[fixed : fixed + carried]
        unroll = analysis.is_unrolled(params)
        if self._unrolls:
            unroll, self._unrolls, carry = True, False, [*map(self.values, carry)]
        stacks = [self.empty(aval.shape, dtype_of(aval)) for aval in results[carried:]]
        counts = [not unroll and self._counts_up(x) for x in sequences]
        if not unroll:
            carry = slots = self._claim_all(carry, results, [*constants, *sequences])
            sequences = [self.in_memory(x) if x.size else x for x in sequences]
            constants = self._spill_indexed(constants, analysis.opened(body))
        with self.holding([*constants, *sequences]):
            for counter in self.rows(length, unroll):
                if not unroll:
                    self.block.is_checkpoint = analysis.is_checkpointed(analysis.opened(body))
                index = counter
                if params["reverse"]:
                    index = self.op("sub", self.constant(length - 1), counter)
                items = [
                    pack([index]) if is_count else self.row(sequence, index)
                    for sequence, is_count in zip(sequences, counts, strict=True)
                ]
                outputs = self.call(body, [*constants, *carry, *items])
                for stack, output in zip(stacks, outputs[carried:], strict=True):
                    self.copy(self.row(stack, index), output)
                    if not unroll and not isinstance(output, View):
                        stack.buffer.pattern = [x if x.op == "const" else None for x in output.flat]
                if unroll:
                    carry = outputs[:carried]
                else:
                    self.assign(slots, outputs[:carried])
        return [*carry, *(self.detach(stack) if unroll else stack for stack in stacks)]

    def _counts_up(self, sequence: Array) -> bool:
        """Whether it is 0, 1, 2 and so on, as a loop's own counter is."""
        if len(sequence.shape) != 1:
            return False
        if not isinstance(sequence, View):
            return all(x.dtype == INDEX and x.equals(i) for i, x in enumerate(sequence))
        if (table := sequence.buffer.table) is None or table.dtype != INDEX:
            return False
        is_whole = sequence == View.of(sequence.buffer, table.shape)
        return is_whole and np.array_equal(table, range(table.size))

    def _spill_indexed(self, arrays: Sequence[Array], body: Any) -> list[Array]:
        """Put what a loop may index into memory beforehand, rather than on every turn."""
        indexed = analysis.indexed(body)
        return [
            self.in_memory(array) if array.size and array.shape and var in indexed else array
            for array, var in zip(arrays, body.invars, strict=False)
        ]

    def _while(
        self,
        results: list[Any],
        inputs: list[Array],
        *,
        cond_jaxpr: Any,
        cond_nconsts: int,
        body_jaxpr: Any,
        body_nconsts: int,
    ) -> Sequence[Array]:
        fixed = cond_nconsts + body_nconsts
        carry = self._claim_all(inputs[fixed:], results, inputs[:fixed])
        constants = self._spill_indexed(inputs[cond_nconsts:fixed], analysis.opened(body_jaxpr))
        with self.holding([*inputs[:fixed], *constants]), self.loop(None):
            with self.holding(carry):
                (test,) = self.call(cond_jaxpr, [*inputs[:cond_nconsts], *carry])
            if test.shape:
                raise UnsupportedError("the fused kernel has no batched while loop")
            running = self.scalar(test)
            self.continue_while(running)
            with self.branch(running):
                self.assign(carry, self.call(body_jaxpr, [*constants, *carry]))
        return carry

    def _cond(self, results: list[Any], inputs: list[Array], branches: Any) -> Sequence[Array]:
        which, operands = self.scalar(inputs[0]), inputs[1:]
        if which.op == "const":
            return self.call(branches[int(which.detail)], operands)
        # An operand that some branch passes through becomes the result, changed in place by the
        # others. Branches run in different lanes, so none sees what another wrote.
        targets: list[View] = []
        reused: set[int] = set()
        for position, aval in enumerate(results):
            source = analysis.passed_through(branches, position)
            if source is None or source in reused:
                targets.append(self.empty(aval.shape, dtype_of(aval)))
            else:
                reused.add(source)
                operands[source] = target = self.claim(operands[source], dtype_of(aval), targets)
                targets.append(target)
        outcomes = []
        for index, branch in enumerate(branches):
            with self.branch(self._is_case(which, index)):
                outcomes.append(self.call(branch, operands))
                self.assign(targets, outcomes[-1])
        return [*map(self._without_repeats, targets, zip(*outcomes, strict=True))]

    def _without_repeats(self, result: View, outcomes: Sequence[Array]) -> Array:
        """Elements that are one value in every branch stay one, so what follows is done once."""
        if any(isinstance(own, View) for own in outcomes):
            return result
        firsts: dict[tuple[Value, ...], Address] = {}
        sources = zip(*(self.values(own).flat for own in outcomes), strict=True)
        places = [*map(firsts.setdefault, sources, result.addresses())]
        return (
            result if len(firsts) == result.size else pack([*map(self.load, places)], result.shape)
        )

    def _is_case(self, which: Value, index: int) -> Value:
        if which.op == "select":  # JAX turns a flag into 0 or 1: test the flag itself.
            flag, *cases = which.args
            if all(case.op == "const" for case in cases):
                if_set, if_clear = (self.constant(case.equals(index), BOOL) for case in cases)
                clear = self.op("and", SCALAR_RULES["not"](self, flag), if_clear)
                return self.op("or", self.op("and", flag, if_set), clear)
        return self.op("eq", which, self.constant(index, which.dtype))
