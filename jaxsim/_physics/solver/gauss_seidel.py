"""Projected Gauss-Seidel over contacts, ropes, limits and saturating drives.

A *round* is a fixed number of sweeps, enough for derivatives to converge along with the values.
Only a steady load, whose derivative the coming steps go on refining, may end one early.
A scene takes more rounds only while it is unconverged, with a direct pass when sweeps have stalled.
In a pile, an island of loose bodies that has converged sits out the further rounds.
A contact with static friction that still slips at convergence goes on with its kinetic friction.

A limb gives way far more easily in some directions than in others, so a contact on one that can
stick is solved in its three directions at once.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._compiler import placeholder
from jaxsim._math.spatial import Array, apply, divide, dot, where
from jaxsim._model.topology import Topology
from jaxsim._physics.constraints.rows import slips, within_bounds, within_cone
from jaxsim._physics.dynamics.inertia import Whitened
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.loops import collect, fold, put, rarely, take, when
from jaxsim._physics.solver.coupling import Coupled
from jaxsim._physics.solver.direct import direct_pass
from jaxsim._physics.solver.islands import unconverged_islands

_ROUNDS = 5
_ROUNDS_TO_STICK = 7  # More, for the attempt with static friction.
_STALLED = 0.95  # Sweeps have stalled when each leaves more than this share of the residual.


class Accuracy(NamedTuple):
    """Residuals in m/s."""

    tolerance: Array  # No further round is taken within this.
    steady: Array | None = None  # A round ends after a quarter of its sweeps within this,
    ample: Array | None = None  # or within this, if they have all but removed the first residual:
    settled: float = 0.01  # all but this share. What is left of a derivative's falls as fast.

    @property
    def least(self) -> Array:
        """What a round aims at."""
        return self.tolerance if self.ample is None else self.ample


class Method(NamedTuple):
    direct_iterations: Array | None = 48  # Of conjugate gradients. With None it compiles faster.
    # Sweeps that all run one way converge twice as fast, but they turn the slowest errors round
    # rather than remove them. With a warm start, a tall stack would tremble for ever.
    alternates: bool = False
    pile: Topology | None = None  # If the scene is one, whose islands converge on their own.


ONLY_SWEEPS = Method(direct_iterations=None)


class Solution(NamedTuple):
    change: Whitened  # Of the velocity, from the one that the tables are aimed from.
    impulses: tuple[Array, ...]  # (C, D) for each table.
    residual: Array  # () m/s: the largest correction in the last sweep.
    corrections: tuple[Array, ...] = ()  # (C,) m/s for each table of a pile: each row's last.


def least_slip(residual: Array, twists: Twists) -> Array:
    """m/s: a slower slip may be only what the sweeps have left."""
    speed = jnp.abs(lax.stop_gradient(twists.bodies)).max()
    return 30 * residual + 1e-9 + 32 * jnp.finfo(speed.dtype).eps * speed


def _normal_step(step: Array, own: Array, old: Array) -> Array:
    """Strong friction at a corner lifts it. It falls with the normal impulse, so the step must be
    shorter, or the two would switch each other on and off for ever."""
    # The step keeps its derivative: it decides how redundant contacts share their load.
    lift, normal = lax.stop_gradient((step * dot(own[1:], old[1:]), old[0]))
    strong = lift > normal / 2
    return when(strong, lambda step: divide(step * normal, normal + lift, strong), step)


def _projected(coupled: Coupled, row: Array, old: Array, excess: Array) -> Array:
    """A row's impulse after one step along its normal, and then one along its tangents."""
    table, (own, steps) = coupled.table, take((coupled.own, coupled.steps), row)
    has_cone = table.friction is not None and table.bound is None
    step = _normal_step(steps[0], own, old) if has_cone else steps[0]
    new = within_bounds(table, row, old[:1] - step * excess[:1])
    if table.friction is None:
        return new
    slip = excess[1:] + own[1:] * (new - old[:1])
    tangents = within_cone(table, row, old[1:] - steps[1] * slip, new[0])
    return jnp.append(new, tangents)


def _relax(coupled: Coupled, moved: Whitened, impulses: Array, row: Array) -> tuple[Any, ...]:
    """Solve one row, with all others held."""
    old, own, offset = take((impulses, coupled.own, coupled.offset), row)
    excess = coupled.excess(moved, row, old) + offset
    if coupled.inverse is None:
        new = _projected(coupled, row, old, excess)
    else:
        # A limb gives way far more easily in some directions than in others, which would take
        # those steps many sweeps. If the contact can stick, it is solved at once.
        table, inverse = coupled.table, take(coupled.inverse, row)
        new = old - apply(inverse, excess)
        sticks = table.is_inside(row, new[0]) & (inverse[0, 0] > 0)
        sticks &= dot(new[1:], new[1:]) < (take(table.friction, row) * table.pressing(new[0])) ** 2
        new = when(~sticks, lambda _: _projected(coupled, row, old, excess), new)
    change = new - old
    correction = lax.stop_gradient(jnp.abs(change).max() * own[0])
    return coupled.push(moved, row, change), put(impulses, row, new), correction


def _sweep(
    tables: Sequence[Coupled], solution: Solution, backward: Array | None, elsewhere: Array
) -> Solution:
    """The residual `elsewhere` is that of the rows which these tables leave out."""
    change, impulses, residual, corrections = solution.change, [], elsewhere, []
    for index, (coupled, own) in enumerate(zip(tables, solution.impulses, strict=True)):

        def visit(carry: tuple[Any, ...], row: Array) -> tuple[Any, ...]:
            change, own, correction = _relax(coupled, carry[0], carry[1], row)
            noted = (put(rows, row, correction) for rows in carry[3:])
            return change, own, where(correction > carry[2], correction, carry[2]), *noted

        carry = change, own, residual, *solution.corrections[index : index + 1]
        change, own, residual, *noted = coupled.active.fold(visit, carry, backward)
        impulses.append(own)
        corrections += noted
    return Solution(change, tuple(impulses), residual, tuple(corrections))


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


def _release(tables: Sequence[Coupled], start: Twists, progress: _Progress) -> _Progress:
    solution, released, changes = progress.solution, [], jnp.array(False)
    least = least_slip(solution.residual, start)
    for coupled, own, old in zip(tables, solution.impulses, progress.released, strict=True):
        if old is not None:
            table = coupled.table

            def slides(row: Array) -> Array:
                impulse, offset = take((own, coupled.offset), row)
                excess = coupled.excess(solution.change, row, impulse) + offset
                return slips(table, row, excess, impulse, least)

            new = collect(
                slides,
                len(own),
                only=table.active & (table.friction != table.kinetic_friction),
            )
            old, changes = old | new, changes | new.any()
        released.append(old)
    return _Progress(solution, progress.stalled, released, changes)


def solve(
    tables: Sequence[Coupled],
    start: Twists,
    change: Whitened,
    impulses: Sequence[Array],
    sweeps: int,
    accuracy: Accuracy,
    method: Method,
) -> Solution:
    """Improve `impulses` until all rows are within the `accuracy`.

    The tables are aimed from the twists `start`, and the `change` of those includes the impulses.
    """
    tolerance, steady, ample, share = accuracy
    if not tables:
        return Solution(change, (), jnp.zeros_like(tolerance))
    can_stick = [coupled.table.kinetic_friction is not None for coupled in tables]
    rounds = _ROUNDS + _ROUNDS_TO_STICK * any(can_stick)

    def one_round(progress: _Progress, count: Array) -> _Progress:
        whole = current = _giving_way(tables, progress.released)
        elsewhere = jnp.zeros_like(tolerance)
        if method.pile is not None:
            may_rest, corrections = (count > 0) & ~progress.changed, progress.solution.corrections
            current, elsewhere = unconverged_islands(
                method.pile, whole, corrections, tolerance, may_rest
            )

        def directly(solution: Solution) -> Solution:
            return Solution(
                *direct_pass(current, *solution[:2], method.direct_iterations), *solution[2:]
            )

        def sweep(carry: tuple[Solution, Array, Array], index: Array) -> tuple[Any, ...]:
            solution, halfway, enough = carry
            halfway = where(index == sweeps // 2, solution.residual, halfway)
            backward = (index & 1) == 1 if method.alternates else None
            if steady is None:
                return _sweep(current, solution, backward, elsewhere), halfway, enough
            if ample is not None:
                settled = jnp.clip(share * solution.residual, steady, ample)
                enough = where(index == 1, settled, enough)
            wanted = (4 * index < sweeps) | (solution.residual > enough)
            return (
                when(wanted, lambda own: _sweep(current, own, backward, elsewhere), solution),
                halfway,
                enough,
            )

        solution = progress.solution
        if any(can_stick):
            solution = solution._replace(
                residual=where(progress.changed, np.inf, solution.residual)
            )
        if method.direct_iterations is not None:
            solution = rarely(progress.stalled, directly, solution)
        solution, halfway, _ = fold(sweep, (solution, solution.residual, steady), sweeps)
        stalled = solution.residual > halfway * _STALLED ** (sweeps - sweeps // 2)
        progress = _Progress(solution, stalled, progress.released, progress.changed)
        if not any(can_stick):
            return progress
        decided = (solution.residual <= tolerance) | (count == _ROUNDS_TO_STICK)
        progress = progress._replace(changed=jnp.array(False))
        return when(decided, lambda progress: _release(whole, start, progress), progress)

    def maybe_round(progress: _Progress, count: Array) -> _Progress:
        unconverged = progress.solution.residual > tolerance
        if any(can_stick):
            unconverged |= progress.changed
        return rarely(unconverged, lambda progress: one_round(progress, count), progress)

    needed = jnp.array([coupled.is_needed for coupled in tables]).any()
    first = Solution(change, tuple(impulses), where(needed, np.inf, jnp.zeros_like(tolerance)))
    if method.pile is not None:
        unset = (placeholder(own.shape[:1], own.dtype) for own in impulses)
        first = first._replace(corrections=tuple(unset))
    released = [
        jnp.zeros_like(coupled.table.active) if sticks else None
        for coupled, sticks in zip(tables, can_stick, strict=True)
    ]
    no = jnp.array(False)
    return fold(maybe_round, _Progress(first, no, released, no), rounds).solution
