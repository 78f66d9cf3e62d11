"""Which gaps carry force through a step, and how fast each of those may close.

In an inelastic scene, as every MJCF model is, impacts are solved within the kick. A gap that may
close keeps its present rate for the share of the step that closes it. So the step ends where an
impact at that instant would have taken it, and the next kick stops what is left. A gap that
unforeseen forces close is entered for one step, and then eased out. No stops are made for fast
bodies: the step splits instead where a contact's normal swings by 0.5 rad in it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxsim._compiler import placeholder
from jaxsim._math.spatial import Array, clip, divide, where
from jaxsim._model.types import Model
from jaxsim._physics.constraints.rows import Gaps, Table
from jaxsim._physics.constraints.softness import yielding
from jaxsim._physics.constraints.tolerances import Tolerances
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.loops import Sparse, put, take, when

_UNSTEADY = 1.5  # The factor by which a bend may have been stronger earlier in a kick.


def opening_rate(gaps: Gaps, row: Array, lagging: Twists, owed: Array) -> Array:
    # A taut rope on a curved path seems to stretch at the lagging twist, and is no impact.
    return gaps.rows.rate(row, lagging)[0] - owed * jnp.minimum(take(gaps.bend, row)[0], 0)


def is_borne(
    model: Model, gaps: Gaps, row: Array, load: Array, rate: Array, small: Tolerances
) -> Array:
    """Whether a row has a load, and closes no faster than that could stop in a step.

    A solve may leave so much. Any more is an impact: a load stays in its slot, which may have
    passed to another corner that is still coming down.
    """
    if gaps.haste is None:  # A rope's or a limit's row never changes its place.
        return load[0] > 0
    rows = gaps.rows
    inverse_mass = sum(take(model.bodies.inverse_mass, rows.body(x, row)) for x in rows.sides)
    return (load[0] > 0) & (rate >= -small.slow - load[0] * inverse_mass * model.dt)


def _room(gap: Array, small: Tolerances, dt: Array) -> Array:
    """m/s at which a gap may close. An overlap must open."""
    per_step = 1 / dt
    push = 0.2 * (-gap - small.skin) * per_step
    push = where(push > small.push_out, small.push_out, where(push > 0, push, 0.0))
    return where(gap > small.skin, (gap - small.skin) * per_step, 0.0) - push


def _sorted(gaps: Gaps, sort: Callable[[Array], tuple[Array, ...]]) -> Table:
    """`sort(row)` says whether a near row is active, and gives its bias and any compliance."""

    def visit(found: tuple[Sparse, Any], row: Array) -> tuple[Sparse, Any]:
        is_active, *own = sort(row)
        return found[0].marked(row, is_active), put(found[1], row, own)

    like = [gaps.bend, gaps.give and gaps.gap]
    blank = jax.tree.map(lambda own: placeholder(own.shape, own.dtype), like)
    active, (bias, compliance) = gaps.nearby.fold(visit, (Sparse.empty(len(gaps.rows)), blank))
    return dataclasses.replace(gaps.table(active, bias), compliance=compliance)


def _speculated(
    gaps: Gaps, loads: Array, lagging: Twists, small: Tolerances, row: Array, dt: Array
) -> tuple[Array, Array]:
    """Whether a row may close within the step, and its bias.

    An open one may go on at its present rates for the share of the step that closes it. The step
    then ends where an impact at that instant would have taken it, and the next kick does the rest.
    """
    gap, bend, load = take((gaps.gap, gaps.bend, loads), row)
    rate, is_open = gaps.rows.rate(row, lagging), (gap > 0) & (load[0] <= 0)
    speed = where(rate[0] < 0, -rate[0], 0.0)
    room = where(is_open, gap * (1 / dt), _room(gap, small, dt))
    free = where(is_open, room / jnp.maximum(speed + small.slow / 4, room), 0.0)
    leeway = small.margin + (0.0 if gaps.leeway is None else take(gaps.leeway, row))
    closes = (load[0] > 0) | (gap < 2 * dt * speed + leeway)
    return closes, bend * dt / 2 + jnp.append(room, -free * rate[1:])


def _in_crowd(
    gaps: Gaps, loads: Array, lagging: Twists, small: Tolerances, row: Array, dt: Array
) -> tuple[Array, Array]:
    """The same where another impact may stop either body, and the one behind it then comes on."""
    closes, bias = _speculated(gaps, loads, lagging, small, row, dt)
    coming = sum(jnp.maximum(-own[0], 0) for own in gaps.rows.rates_of_ends(row, lagging))
    return closes | (take(gaps.gap, row) < dt * coming), bias


def lasting(
    model: Model,
    gaps: Gaps,
    loads: Array,
    lagging: Twists,
    owed: Array,
    usual: Tolerances,
    dt: Array,
    speculates: Array | None,
) -> Table:
    """The rows that are closed already. Unless it `speculates`, the others are left to impacts."""

    def sort(row: Array) -> tuple[Array, ...]:
        gap, bend, load = take((gaps.gap, gaps.bend, loads), row)
        # What its own bend closes by the kick's end is no impact either. Without gravity, that is
        # all that keeps a contact whose load was lost, as when it moves to another slot.
        span = _UNSTEADY * (owed + dt / 2)
        small, rate = usual.of_row(gaps.rows, row), opening_rate(gaps, row, lagging, span)
        is_slow = rate >= -small.slow
        closed = is_borne(model, gaps, row, load, rate, small) | ((gap <= small.skin) & is_slow)
        # A ball that rolls up to a seam nears the next tile's corner, but will only graze it.
        grazes = (load[0] <= 0) & (rate < 0) & (rate**2 < 2 * bend[0] * (gap + small.skin))
        room = _room(gap, small, dt) - where(grazes, rate, 0.0)
        found = closed, (bend * dt / 2).at[0].add(room)
        if speculates is not None:
            # What a speculative step has left of an impact may have to be timed.
            found = (closed & is_slow) | (speculates & (load[0] > 0)), found[1]
            is_open = speculates & ~found[0]
            found = when(is_open, lambda _: _in_crowd(gaps, loads, lagging, small, row, dt), found)
        return *found, None

    return _sorted(gaps, sort)


def closing(
    gaps: Gaps, loads: Array, lagging: Twists, owed: Array, small: Tolerances, dt: Array
) -> Table:
    """Where nothing bounces: the rows that are closed, or may close within the step."""

    def sort(row: Array) -> tuple[Array, ...]:
        gap, bend = take((gaps.gap, gaps.bend), row)
        rate, bias = gaps.rows.rate(row, lagging), bend * dt / 2
        speed = where(rate[0] < 0, -rate[0], 0.0)

        def soft(_: tuple[Array, ...]) -> tuple[Array, ...]:
            assert gaps.give is not None
            inside = dt / 2 - divide(gap, speed, speed > 0)
            share = where(
                speed > 0, clip(inside / (owed + dt / 2), 0.0, 1.0), where(gap < 0, 1.0, 0.0)
            )
            depth = where(gap < 0, gap, 0.0)
            own, compliance = yielding(take(gaps.give, row), depth, rate[0], owed, dt, share)
            return share > 0, bias.at[0].set(own), compliance

        rigid = _speculated(gaps, loads, lagging, small, row, dt)
        if gaps.give is None:
            return *rigid, None
        return when(~gaps.is_rigid(row), soft, (*rigid, jnp.zeros_like(gap)))

    return _sorted(gaps, sort)
