"""Projected Gauss-Seidel over contacts, ropes, limits and saturating drives.

A *round* is a fixed number of sweeps, enough for derivatives to converge along with the values.
Only a steady load, whose derivative the coming steps go on refining, may end one early.
A scene takes more rounds only while it is unconverged, with a direct pass when sweeps have stalled.
A contact with static friction that still slips at convergence goes on with its kinetic friction.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, dot, where
from jaxsim._physics.constraints.rows import slips, within_bounds, within_cone
from jaxsim._physics.loops import collect, fold, put, rarely, take, when
from jaxsim._physics.solver.coupling import Coupled, bodies_in_play, push_all
from jaxsim._physics.solver.direct import direct_pass

_ROUNDS = 5
_ROUNDS_TO_STICK = 7  # More, for the attempt with static friction.
_STALLED = 0.95  # Sweeps have stalled when each leaves more than this share of the residual.


class Solution(NamedTuple):
    twist: Array  # (N, 6)
    impulses: tuple[Array, ...]  # (C, D) for each table.
    residual: Array  # () m/s: the largest correction in the last sweep.

    @property
    def least_slip(self) -> Array:
        """m/s: a slower slip may be only what the sweeps have left."""
        return 30 * self.residual + 1e-9 + 32 * jnp.finfo(self.twist.dtype).eps * self._speed

    @property
    def _speed(self) -> Array:
        return jnp.abs(lax.stop_gradient(self.twist)).max()


def _normal_step(step: Array, own: Array, old: Array) -> Array:
    """Strong friction at a corner lifts it. It falls with the normal impulse, so the step must be
    shorter, or the two would switch each other on and off for ever."""
    # The step keeps its derivative: it decides how redundant contacts share their load.
    lift, normal = lax.stop_gradient((step * dot(own[1:], old[1:]), old[0]))
    strong = lift > normal / 2
    return where(strong, step * normal / where(strong, normal + lift, 1.0), step)


def _relax(coupled: Coupled, twist: Array, impulses: Array, row: Array) -> tuple[Array, ...]:
    """Solve one row, with all others held."""
    table = coupled.table
    old, own, steps, bias = take((impulses, coupled.own, coupled.steps, table.bias), row)
    excess = coupled.excess(twist, row, old) + bias
    step = steps[0] if table.friction is None else _normal_step(steps[0], own, old)
    new = within_bounds(table, row, old[:1] - step * excess[:1])
    if table.friction is not None:
        slip = excess[1:] + own[1:] * (new - old[:1])
        tangents = within_cone(old[1:] - steps[1] * slip, take(table.friction, row), new[0])
        new = jnp.append(new, tangents)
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


def _giving_way(tables: Sequence[Coupled], released: list[Array | None]) -> list[Coupled]:
    def changed(coupled: Coupled, own: Array) -> Coupled:
        friction = where(own, coupled.table.kinetic_friction, coupled.table.friction)
        table = dataclasses.replace(coupled.table, friction=friction)
        return dataclasses.replace(coupled, table=table)

    return [c if own is None else changed(c, own) for c, own in zip(tables, released, strict=True)]


class _Progress(NamedTuple):
    solution: Solution
    stalled: Array
    released: list[Array | None]  # (C,) bool for each table with static friction.
    changed: Array  # () bool: a contact has been released since the last sweep.


def _release(tables: Sequence[Coupled], progress: _Progress) -> _Progress:
    solution, released, changes = progress.solution, [], jnp.array(False)
    least = solution.least_slip
    for coupled, own, old in zip(tables, solution.impulses, progress.released, strict=True):
        if old is not None:
            table = coupled.table
            new = collect(
                lambda row: slips(table, row, solution.twist, take(own, row), least),
                len(own),
                only=table.active & (table.friction != table.kinetic_friction),
            )
            old, changes = old | new, changes | new.any()
        released.append(old)
    return _Progress(solution, progress.stalled, released, changes)


def _passed_on(
    tables: Sequence[Coupled], idle: Array, old: Sequence[Array], new: Solution
) -> Solution:
    """With the change of the impulses also in the twists of the `idle` bodies."""
    twist = new.twist
    for coupled, before, after in zip(tables, old, new.impulses, strict=True):
        if coupled.reached is not None:
            twist = push_all([dataclasses.replace(coupled, among=idle)], twist, [after - before])
    return new._replace(twist=twist)


def solve(
    tables: Sequence[Coupled],
    twist: Array,
    impulses: Sequence[Array],
    sweeps: int,
    tolerance: Array,
    *,
    steady: Array | None = None,
    thorough: bool = True,
) -> Solution:
    """Improve `impulses`, which `twist` already includes, until no row is `tolerance` (m/s) off.

    A round ends after a quarter of its sweeps if they leave no more than `steady` (m/s).
    Unless `thorough` it leaves out the direct pass, and compiles faster.
    """
    if not tables:
        return Solution(twist, (), jnp.zeros_like(tolerance))
    # Joints pass an impulse on to many bodies that no row reads. Those get the sum, at the end.
    playing = bodies_in_play(tables, len(twist))
    tables = [dataclasses.replace(own, among=playing) for own in tables]
    can_stick = [coupled.table.kinetic_friction is not None for coupled in tables]
    rounds = _ROUNDS + _ROUNDS_TO_STICK * any(can_stick)

    def one_round(progress: _Progress, count: Array) -> _Progress:
        current = _giving_way(tables, progress.released)

        def directly(solution: Solution) -> Solution:
            return Solution(*direct_pass(current, *solution[:2]), solution.residual)

        def sweep(carry: tuple[Solution, Array], index: Array) -> tuple[Solution, Array]:
            solution, halfway = carry
            halfway = where(index == sweeps // 2, solution.residual, halfway)
            if steady is None:
                return _sweep(current, solution), halfway
            wanted = (4 * index < sweeps) | (solution.residual > steady)
            return when(wanted, lambda own: _sweep(current, own), solution), halfway

        solution = progress.solution
        if any(can_stick):
            solution = solution._replace(
                residual=where(progress.changed, np.inf, solution.residual)
            )
        if thorough:
            solution = rarely(progress.stalled, directly, solution)
        solution, halfway = fold(sweep, (solution, solution.residual), sweeps)
        stalled = solution.residual > halfway * _STALLED ** (sweeps - sweeps // 2)
        progress = _Progress(solution, stalled, progress.released, progress.changed)
        if not any(can_stick):
            return progress
        decided = (solution.residual <= tolerance) | (count == _ROUNDS_TO_STICK)
        progress = progress._replace(changed=jnp.array(False))
        return when(decided, lambda progress: _release(current, progress), progress)

    def maybe_round(progress: _Progress, count: Array) -> _Progress:
        unconverged = progress.solution.residual > tolerance
        if any(can_stick):
            unconverged |= progress.changed
        return rarely(unconverged, lambda progress: one_round(progress, count), progress)

    needed = jnp.array([coupled.table.active.any() for coupled in tables]).any()
    start = Solution(twist, tuple(impulses), where(needed, np.inf, jnp.zeros_like(tolerance)))
    released = [
        jnp.zeros_like(coupled.table.active) if sticks else None
        for coupled, sticks in zip(tables, can_stick, strict=True)
    ]
    no = jnp.array(False)
    solution = fold(maybe_round, _Progress(start, no, released, no), rounds).solution
    return _passed_on(tables, ~playing, impulses, solution)
