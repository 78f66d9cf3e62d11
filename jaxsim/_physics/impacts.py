"""Impacts, each at its own instant within the step.

Resolved at the step's edge instead, a bounce gains energy and its gradient has the wrong sign.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import NamedTuple

import jax.numpy as jnp

from jaxsim._model.types import Memory, Model
from jaxsim._physics import drives, mechanism
from jaxsim._physics.bodies import carry, drift, mobility_at
from jaxsim._physics.contacts import find_contacts
from jaxsim._physics.coupling import couple
from jaxsim._physics.forces import Kick, joint_impulses
from jaxsim._physics.joints import joint_geometry
from jaxsim._physics.loops import collect, fill, fold, rarely, take
from jaxsim._physics.rows import Gaps, Table
from jaxsim._physics.solver import Solution, solve
from jaxsim._spatial import Array, Pose, divide, dot, where

# One date serves the whole scene. Impacts beyond the most that a step takes are found in the next
# step and dated back, by at most so many steps.
_MOST_IN_A_STEP = 4
_EARLIEST = -2


class Next(NamedTuple):
    """The coming impact."""

    wait: Array  # s; more than a step if there is none.
    due: list[Array]  # (C,) bool for each `Gaps`: the rows that meet then.


def next_impact(
    dt: Array, gaps: list[Gaps], flying: list[Array], twist: Array, acceleration: Array
) -> Next:
    """When the first of the `flying` rows closes."""
    never = (2 - _EARLIEST) * dt
    wait, dates = never, []
    for own, candidates in zip(gaps, flying, strict=True):

        def date(row: Array) -> Array:
            gap, rate = take(own.gap, row), own.rows.rate(row, twist)[0]
            change = own.rows.rate(row, acceleration)[0] + take(own.bend, row)[0]
            # The earlier root of gap + rate t + change t²/2, in the form that holds at no change.
            discriminant = rate**2 - 2 * change * gap
            real = discriminant > 0
            closing = where(real, jnp.sqrt(where(real, discriminant, 1.0)), 0.0) - rate
            meets = (real | (gap < 0)) & (closing > 0)
            time = divide(2 * gap, closing, meets)
            return where(meets, where(time < _EARLIEST * dt, _EARLIEST * dt, time), never)

        times = fill(date, jnp.full(len(own.rows), never), len(own.rows), only=candidates)
        wait = fold(
            lambda t, row: where(take(times, row) < t, take(times, row), t), wait, len(times)
        )
        dates.append(times)
    return Next(wait, [times <= wait for times in dates])


def first_impact(model: Model, kick: Kick) -> Next:
    flying = [
        gaps.near & ~table.active for gaps, table in zip(kick.gaps, kick.tables, strict=False)
    ]
    return next_impact(model.dt, kick.gaps, flying, kick.now, kick.acceleration)


def _struck(gaps: Gaps, due: Array, loads: Array, twist: Array, kick: Kick, dt: Array) -> Table:
    """The rows that share in the impact, and how fast each must part."""
    small = kick.small

    def sort(row: Array) -> tuple[Array, Array]:
        gap, is_due, load = take((gaps.gap, due, loads), row)
        rate = gaps.rows.rate(row, twist)
        # The date was an estimate, so the row that set it is given some room.
        room = where(is_due, -rate[0] * dt / 2, where(load[0] > 0, 3 * small.skin, 0.0))
        bias = jnp.zeros_like(rate)
        if gaps.surfaces is not None:
            surface = take(gaps.surfaces, row)
            bounces = (rate[0] < -surface.threshold) & (rate[0] < -small.slow)
            bias = bias.at[0].set(where(bounces, surface.restitution * rate[0], 0.0))
        return gap <= small.skin + jnp.maximum(room, 0), bias

    active, bias = collect(sort, len(gaps.rows), only=gaps.near)
    return Table(gaps.rows, active, bias, gaps.surfaces and gaps.surfaces.friction)


def _without_gain(
    tables: list[Table], before: Array, solution: Solution
) -> tuple[Array, tuple[Array, ...]]:
    """Newton's restitution with friction can create energy. If so, weaken the impact."""
    works = jnp.zeros(2, before.dtype)  # Of the impulses, at the twists before and after.
    for table, own in zip(tables, solution.impulses, strict=True):

        def add(works: Array, row: Array) -> Array:
            rates = [table.rows.rate(row, twist) for twist in (before, solution.twist)]
            return works + dot(jnp.stack(rates), take(own, row))

        works = fold(add, works, len(own), only=table.active)
    lost, gained = -works[0], works[1]
    gains = (lost > 0) & (gained > lost * (1 + 10 * jnp.finfo(lost.dtype).eps ** 0.5))
    excess = divide(gained - lost, gained + lost, gains)
    twist = solution.twist - excess * (solution.twist - before)
    return twist, tuple((1 - excess) * own for own in solution.impulses)


class _Progress(NamedTuple):
    """Part of the way through a step."""

    time: Array  # s since its start.
    pose: Pose
    twist: Array
    jolts: Array  # (J, 6) the joints' impulses so far.
    coming: Next


def _strike(model: Model, memory: Memory, kick: Kick, now: _Progress) -> _Progress:
    """Move on to the coming impact, and resolve it with the rows as they are there."""
    dt, (wait, due) = model.dt, now.coming
    pose = drift(model, now.pose, now.twist + wait / 2 * kick.acceleration, wait)
    twist = carry(model, now.pose, pose, now.twist + wait * kick.acceleration)

    margin, mobility = kick.small.margin(dt), mobility_at(model, pose)
    gaps = find_contacts(model, pose, twist, mobility, memory.broken, margin)
    joints = None
    if kick.mechanism is not None:
        geometry = joint_geometry(model, pose, kick.mechanism.geometry.coordinate)
        gaps += drives.find_stops(model, pose, geometry, twist, memory.broken, margin)
        joints = mechanism.assemble(model, geometry, mobility, memory.broken, None)
        twist, direct = joints.constrain(twist)

    rows = zip(gaps, due, kick.solution.impulses, strict=False)
    tables = [_struck(*own, twist, kick, dt) for own in rows]
    coupled = [couple(model, table, mobility, joints) for table in tables]
    zeros = [jnp.zeros_like(table.bias) for table in tables]
    # Far tighter than for forces: no later step can correct what an impact leaves.
    tolerance = 1e-8 * kick.small.slow + kick.small.noise
    solution = solve(coupled, twist, zeros, model.options.iterations, tolerance)
    twist, impulses = _without_gain(tables, twist, solution)
    jolts = now.jolts
    if joints is not None:
        jolts += joint_impulses(model, joints, mobility, tables, impulses, direct)

    flying = [
        collect(
            lambda row: own.rows.rate(row, twist)[0] < -kick.small.slow,
            len(own.rows),
            only=own.near & ~table.active,
        )
        for own, table in zip(gaps, tables, strict=True)
    ]
    # The bends belong to the twists before the impact, so the rest of the step goes without them.
    straight = [dataclasses.replace(own, bend=jnp.zeros_like(own.bend)) for own in gaps]
    coming = next_impact(dt, straight, flying, twist, kick.acceleration)
    return _Progress(now.time + wait, pose, twist, jolts, coming)


def move_through_impacts(
    model: Model, pose: Pose, memory: Memory, kick: Kick, first: Next
) -> tuple[Pose, Array, Array, Array]:
    """The poses at the step's end, the twists after its last impact, the joints' impulses, and the
    time since that impact."""

    def maybe_strike(now: _Progress, _: Array) -> _Progress:
        in_time = now.time + now.coming.wait <= model.dt
        return rarely(in_time, functools.partial(_strike, model, memory, kick), now)

    start = _Progress(
        jnp.zeros_like(model.dt), pose, kick.now, jnp.zeros_like(kick.joint_loads), first
    )
    time, pose, twist, jolts, _ = fold(maybe_strike, start, _MOST_IN_A_STEP)
    rest = model.dt - time
    end = drift(model, pose, twist + rest / 2 * kick.acceleration, rest)
    return end, carry(model, pose, end, twist), jolts, rest
