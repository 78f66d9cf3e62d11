"""Projected Gauss-Seidel over contacts, limits and saturating drives.

A *round* is a fixed number of sweeps, enough for derivatives to converge along with the values.
A scene takes more rounds only while it is unconverged, with a direct pass when sweeps have stalled.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._physics.coupling import Coupled
from jaxsim._physics.direct import direct_pass
from jaxsim._physics.loops import fold, put, rarely, take
from jaxsim._physics.rows import within_bounds, within_cone
from jaxsim._spatial import Array, where

_ROUNDS = 5
_STALLED = 0.95  # Sweeps have stalled when each leaves more than this share of the residual.


class Solution(NamedTuple):
    twist: Array  # (N, 6)
    impulses: tuple[Array, ...]  # (C, D) for each table.
    residual: Array  # () m/s: the largest correction in the last sweep.


def _relax(coupled: Coupled, twist: Array, impulses: Array, row: Array) -> tuple[Array, ...]:
    """Solve one row, with all others held."""
    table = coupled.table
    old, own, steps, bias = take((impulses, coupled.own, coupled.steps, table.bias), row)
    excess = coupled.excess(twist, row, old) + bias
    new = within_bounds(table, row, old[:1] - steps[0] * excess[:1])
    if table.friction is not None:
        slip = excess[1:] + own[1:] * (new - old[:1])
        limit = take(table.friction, row) * new[0]
        new = jnp.append(new, within_cone(old[1:] - steps[1] * slip, limit))
    change = new - old
    moved = lax.stop_gradient(jnp.abs(change).max() * own[0])
    return coupled.push(twist, row, change), put(impulses, row, new), moved


def _sweep(tables: Sequence[Coupled], solution: Solution) -> Solution:
    twist, impulses, residual = solution.twist, [], jnp.zeros_like(solution.residual)
    for coupled, own in zip(tables, solution.impulses, strict=True):

        def visit(carry: tuple[Array, ...], row: Array) -> tuple[Array, ...]:
            twist, own, moved = _relax(coupled, carry[0], carry[1], row)
            return twist, own, where(moved > carry[2], moved, carry[2])

        start = (twist, own, residual)
        twist, own, residual = fold(visit, start, len(own), only=coupled.table.active)
        impulses.append(own)
    return Solution(twist, tuple(impulses), residual)


def solve(
    tables: Sequence[Coupled],
    twist: Array,
    impulses: Sequence[Array],
    sweeps: int,
    tolerance: Array,
) -> Solution:
    """Improve `impulses`, which `twist` already includes, until no row is `tolerance` (m/s) off."""
    if not tables:
        return Solution(twist, (), jnp.zeros_like(tolerance))

    def one_round(carry: tuple[Solution, Array]) -> tuple[Solution, Array]:
        def directly(solution: Solution) -> Solution:
            return Solution(*direct_pass(tables, *solution[:2]), solution.residual)

        def sweep(carry: tuple[Solution, Array], index: Array) -> tuple[Solution, Array]:
            solution, halfway = carry
            return _sweep(tables, solution), where(index == sweeps // 2, solution.residual, halfway)

        solution, stalled = carry
        solution = rarely(stalled, directly, solution)
        solution, halfway = fold(sweep, (solution, solution.residual), sweeps)
        return solution, solution.residual > halfway * _STALLED ** (sweeps - sweeps // 2)

    def maybe_round(carry: tuple[Solution, Array], _: Array) -> tuple[Solution, Array]:
        return rarely(carry[0].residual > tolerance, one_round, carry)

    needed = jnp.array([coupled.table.active.any() for coupled in tables]).any()
    start = Solution(twist, tuple(impulses), where(needed, np.inf, jnp.zeros_like(tolerance)))
    return fold(maybe_round, (start, jnp.array(False)), _ROUNDS)[0]
