"""One impact: the rows that share in it, the inertia that they meet, and their impulses.

Restitution is Newton's, on the normal speed. With friction, or at several points, that law can
create energy. Such an impact is blended with an inelastic one until it creates none, unless the
restitution is above 1. Touching bodies share an impact, unless they bear no force and their
restitution is above `_LIVELY`. Those pass it on in turn, so Newton's cradle needs no gaps.

A bounce is not shared with a gap that is about to close, or has just opened, however narrow it is.
Those come in their turn, so the outcome does not depend on the skin. Turns that go on within the
skin are a *collapse*: endless bounces in next to no time, whose limit is an inelastic impact.

Dry friction in a joint takes no part in impacts. A joint's damper does, if it would stop the joint
within a hundredth of a step.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._compiler import placeholder
from jaxsim._math.spatial import Array, divide, dot, where
from jaxsim._model.motion import Velocity
from jaxsim._model.types import Model
from jaxsim._physics.constraints.lasting import is_borne, opening_rate
from jaxsim._physics.constraints.rows import Gaps, Table
from jaxsim._physics.dynamics.inertia import Inertia, factorise, unchanged
from jaxsim._physics.dynamics.kinematics import Posture, Twists, spread
from jaxsim._physics.dynamics.momentum import response
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import Sparse, fold, put, take, when
from jaxsim._physics.solver.coupling import Coupled, blank_impulses
from jaxsim._physics.solver.gauss_seidel import Accuracy, Method, solve

_LIVELY = 0.5  # A restitution.
_LATE = 1e-3  # Of a body's size.
_TIE = 1e-6  # Of a body's size: gaps that differ by less close together.
_SLIVER = 0.01  # Of a step.
# Of the energy at stake: what an elastic impact may seem to gain, through its solve and rounding.
_ROUNDING = {"float32": 1e-4, "float64": 1.5e-7}


class Closed(NamedTuple):
    """One `Gaps` at a stop."""

    table: Table  # The rows that may share in an impact, with how fast each must part.
    begins: Array  # (C,) bool, where near: those that it starts from.
    is_late: Array  # (C,) bool, where near: those that closed too long ago.
    has_late: Array  # () bool
    has_new: Array  # () bool: some row has just closed.
    first: Array  # () m: the narrowest gap of those that bounce, or infinity.


def find_closed(
    gaps: Gaps, due: Array, loads: Array, twist: Twists, kick: Kick, wait: Array, is_stride: Array
) -> Closed:
    """At a stop that comes `wait` s after the last."""

    def sort(found: tuple[Any, ...], row: Array) -> tuple[Any, ...]:
        gap, is_due, load = take((gaps.gap, due, loads), row)
        small, rate = kick.small.of_row(gaps.rows, row), gaps.rows.rate(row, twist)
        # The date was an estimate, so the row that set it is given some room.
        # One that is still wider open is dated again.
        allowed = where(is_stride, -rate[0] * small.dt / 2, 2 * small.skin)
        room = where(is_due, allowed, where(load[0] > 0, 3 * small.skin, 0.0))
        bias, shares = jnp.zeros_like(rate), gap <= small.skin + jnp.maximum(room, 0)
        if gaps.surfaces is not None:
            surface = take(gaps.surfaces, row)
            # In a World scene that speed is the format's, and so that of a whole step.
            least = small.slow * (small.parts if kick.model.topology.tight_contacts else 1)
            bounces = (rate[0] < -surface.threshold) & (rate[0] < -least)
            bias = bias.at[0].set(where(bounces, surface.restitution * rate[0], 0.0))
            # Lively bodies that merely touch pass an impact on in turn, as in Newton's cradle.
            idle = ~is_due & (load[0] * kick.duration <= small.trifle) & (rate[0] >= -small.slow)
            shares &= ~(idle & (surface.restitution > _LIVELY))
        begins = is_due | (rate[0] < -small.slow)
        size = take(kick.model.bodies.size, gaps.rows.body(gaps.rows.sides[0], row))
        opening = opening_rate(gaps, row, twist, small.dt)
        is_free = ~is_borne(kick.model, gaps, row, load, opening, small)
        is_late = (gap < -3 * small.skin - _LATE * size) & (rate[0] < -small.slow) & is_free
        # One that is too deep to have closed since the last stop came in from the side, just now.
        is_late &= gap > rate[0] * wait
        is_new = shares & begins & (is_due | is_free)
        sharing, rows, has_late, has_new, first = found
        rows = put(rows, row, (bias, begins, is_late))
        first = where(shares & (bias[0] < 0) & (gap < first), gap, first)
        return sharing.marked(row, shares), rows, has_late | is_late, has_new | is_new, first

    unset = tuple(placeholder(own.shape, own.dtype) for own in (gaps.bend, due, due))
    never = jnp.full((), np.inf, gaps.gap.dtype)
    blank = Sparse.empty(len(gaps.rows)), unset, np.False_, np.False_, never
    sharing, (bias, *flags), *anywhere = gaps.nearby.fold(sort, blank)
    return Closed(gaps.table(sharing, bias), *flags, *anywhere)


def in_turn(
    kick: Kick,
    gaps: list[Gaps],
    tables: list[Table],
    first: Array,
    due: list[Array],
    loads: Sequence[Array],
    twist: Twists,
    chatters: Array,
) -> list[Table]:
    """The tables, without the rows whose turn is not now. If it `chatters`, parting ones stay.

    `first` is the least `Closed.first` of them all.
    """

    def thinned(rows: Gaps, table: Table, due: Array, loads: Array) -> Table:
        def stays(row: Array) -> Array:
            gap, is_due, load, bias = take((rows.gap, due, loads, table.bias), row)
            small, rate = kick.small.of_row(rows.rows, row), rows.rows.rate(row, twist)[0]
            size = take(kick.model.bodies.size, rows.rows.body(rows.rows.sides[0], row))
            is_later = (bias[0] < 0) & (gap > jnp.maximum(first, 0) + _TIE * size + small.blur)
            has_parted = (rate > small.slow) & (load[0] <= 0) & ~chatters
            return is_due | ~(is_later | has_parted)

        return table.only(stays)

    def thin(_: list[Sparse]) -> list[Sparse]:
        rows = zip(gaps, tables, due, loads, strict=False)
        return [thinned(*own).sparse for own in rows]

    left = when(first < np.inf, thin, [own.sparse for own in tables])
    return [
        dataclasses.replace(table, active=own.flags, groups=own.groups)
        for table, own in zip(tables, left, strict=True)
    ]


def struck_inertia(kick: Kick, posture: Posture) -> Inertia:
    """A damper that would stop its joint in a sliver of the step takes part in the impact.

    Otherwise a motion with next to no inertia would get a vast rate, and keep it to the step's end.
    """
    model, driving = kick.model.rolled(), kick.drives
    if driving is None:
        return factorise(model, posture)

    def stiffen(dof: Array, inertia: Array) -> Array:
        return _damped_inertia(model, take(driving.laws.passive.damping, dof), inertia)

    return factorise(model, posture, None, stiffen)


def _damped_inertia(model: Model, damping: Array, inertia: Array) -> Array:
    return jnp.maximum(damping * model.dt - inertia / _SLIVER, 0)


def damped_work(kick: Kick, inertia: Inertia, before: Twists, after: Twists) -> Array:
    """J that those dampers take."""
    if kick.drives is None or inertia.pivots is None:
        return 0.0
    damping = kick.drives.laws.passive.damping[: len(inertia.pivots)]
    added = _damped_inertia(kick.model, damping, inertia.pivots)
    return dot(added, after.rates**2 - before.rates**2) / 2


def _work(tables: Sequence[Coupled], impulses: Sequence[Array], twists: Twists) -> Array:
    total = jnp.zeros((), twists.bodies.dtype)
    for coupled, own in zip(tables, impulses, strict=True):
        rate = coupled.table.rows.rate
        total = coupled.over_active(
            lambda x, row: x + dot(take(own, row), rate(row, twists)), total
        )
    return total


def _meant_gain(gaps: list[Gaps], tables: Sequence[Coupled], impulses: Sequence[Array]) -> Array:
    """J, twice over, that restitutions above 1 are meant to create."""
    total = jnp.zeros((), impulses[0].dtype)
    for rows, coupled, own in zip(gaps, tables, impulses, strict=True):

        def add(total: Array, row: Array) -> Array:
            assert rows.surfaces is not None
            restitution, impulse = take((rows.surfaces.restitution, own), row)
            beyond = divide(restitution - 1, restitution, restitution > 1)
            return total - impulse[0] * take(coupled.table.bias, row)[0] * beyond

        total = total if rows.surfaces is None else coupled.over_active(add, total)
    return total


def _turns_back(
    kick: Kick, tables: Sequence[Coupled], impulses: Sequence[Array], before: Twists
) -> Array:
    """Whether an impulse falls on a row that was parting."""
    found = jnp.array(False)
    for coupled, own in zip(tables, impulses, strict=True):

        def visit(found: Array, row: Array) -> Array:
            rows = coupled.table.rows
            parts = rows.rate(row, before)[0] > kick.small.of_row(rows, row).slow
            return found | (parts & (take(own, row)[0] > 0))

        found = coupled.over_active(visit, found)
    return found


def resolve(
    kick: Kick,
    inertia: Inertia,
    gaps: list[Gaps],
    tables: Sequence[Coupled],
    before: Twists,
    may_collapse: Array,
) -> tuple[Velocity, tuple[Array, ...]]:
    """The change of velocity in an impact, and its impulses.

    With friction, or at several points, Newton's restitution can create energy. An impact without
    any cannot, so the two are then blended, as near to the first as creates none.
    """
    model, small = kick.model.rolled(), kick.small
    twists = functools.partial(spread, model, inertia.posture)
    # Far tighter than for forces: no later step can correct what an impact leaves.
    sweeps, accuracy = model.options.iterations, Accuracy(1e-8 * small.slow + small.noise)
    blank = functools.partial(blank_impulses, model.topology, tables)

    def attempt(last: tuple[Any, ...], is_lively: Array) -> tuple[Any, ...]:
        aimed = [
            own.aimed(before, lambda row: where(is_lively, take(own.table.bias, row), 0.0))
            for own in tables
        ]
        zeros = tuple(map(Coupled.zeroed, tables, blank()))
        solution = solve(aimed, before, unchanged(model), zeros, sweeps, accuracy, Method())
        found = response(model, inertia, solution.change), solution.impulses
        after = before + twists(found[0])
        meant = where(is_lively, _meant_gain(gaps, tables, found[1]), last[2])
        lost = -_work(tables, found[1], before)
        gain = _work(tables, found[1], after) - lost - meant

        def blended(dead: Any) -> Any:
            more = jax.tree.map(jnp.subtract, last[0], dead)
            # Twice the energy gained, as a quadratic in the share of the lively impact.
            slope, curve = _work(tables, more[1], after), _work(tables, more[1], twists(more[0]))
            squared = slope**2 - curve * gain
            is_real = (gain < 0) & (squared > 0)
            root = jnp.sqrt(where(is_real, squared, 1.0))
            share = jnp.minimum(divide(-gain, slope + root, is_real & (slope + root > 0)), 1)
            return jax.tree.map(lambda x, y: x + share * y, dead, more)

        gains = gain > _ROUNDING[gain.dtype.name] * jnp.abs(lost)
        ends = may_collapse & is_lively
        ends = when(ends, lambda _: _turns_back(kick, tables, found[1], before), ends)
        change, impulses = when(~is_lively & ~last[3], blended, found)
        rows = zip(tables, impulses, last[0][1], strict=True)  # Few are active, so few are copied.
        impulses = tuple(own.scaled(new, 1, old) for own, new, old in rows)
        return (change, impulses), gains | ends, meant, ends

    def maybe(last: tuple[Any, ...], turn: Array) -> Any:
        return when(last[1], lambda last: attempt(last, turn == 0), last)

    rest = jax.tree.map(jnp.zeros_like, kick.now)
    first = (rest, blank()), jnp.array(True), jnp.zeros_like(model.dt), jnp.array(False)
    found: tuple[Velocity, tuple[Array, ...]] = fold(maybe, first, 2)[0]
    return found
