"""Impacts, each at its own instant within the step.

Resolved at the step's edge instead, a bounce gains energy and its gradient has the wrong sign.
"""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from jaxsim._model.types import Memory, Model
from jaxsim._physics import drives, mechanism
from jaxsim._physics.bodies import carry, drift, mobility_at
from jaxsim._physics.contacts import find_contacts
from jaxsim._physics.coupling import couple
from jaxsim._physics.forces import Kick, joint_impulses
from jaxsim._physics.joints import joint_geometry
from jaxsim._physics.loops import collect, fill, fold, take
from jaxsim._physics.rows import Gaps, Table
from jaxsim._physics.solver import solve
from jaxsim._spatial import Array, Pose, divide, where

# One date serves the whole scene, so a second impact in a step is found in the next and dated back,
# by at most this many steps.
_EARLIEST = -2


def date_impacts(model: Model, kick: Kick) -> tuple[Array, list[Array]]:
    """The time from the step's start to the first impact, and to each row's; infinite for none."""
    dt = model.dt
    first, dates = jnp.array(np.inf, dt.dtype), []
    for gaps, table in zip(kick.gaps, kick.tables, strict=False):

        def date(row: Array) -> Array:
            gap, bend = take((gaps.gap, gaps.bend), row)
            rate = gaps.rows.rate(row, kick.now)[0]
            change = gaps.rows.rate(row, kick.acceleration)[0] + bend[0]
            # The earlier root of gap + rate t + change t²/2, in the form that holds at no change.
            discriminant = rate**2 - 2 * change * gap
            real = discriminant > 0
            closing = where(real, jnp.sqrt(where(real, discriminant, 1.0)), 0.0) - rate
            meets = (real | (gap < 0)) & (closing > 0)
            time = divide(2 * gap, closing, meets)
            return where(meets, where(time < _EARLIEST * dt, _EARLIEST * dt, time), np.inf)

        count, flying = len(gaps.rows), gaps.near & ~table.active
        own = fill(date, jnp.full(count, np.inf, dt.dtype), count, only=flying)
        first = fold(lambda t, row: where(take(own, row) < t, take(own, row), t), first, count)
        dates.append(own)
    return first, dates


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


def move_through_impact(
    model: Model, pose: Pose, memory: Memory, kick: Kick, first: Array, dates: list[Array]
) -> tuple[Pose, Array, Array]:
    """The poses at the step's end, the twists just after the impact, and the joints' impulses."""
    dt, half_way = model.dt, first / 2 * kick.acceleration
    then = drift(model, pose, kick.now + half_way, first)
    twist = carry(model, pose, then, kick.now + 2 * half_way)

    margin, mobility = kick.small.margin(dt), mobility_at(model, then)
    gaps = find_contacts(model, then, twist, mobility, memory.broken, margin)
    joints = None
    if kick.mechanism is not None:
        geometry = joint_geometry(model, then, kick.mechanism.geometry.coordinate)
        gaps += drives.find_stops(model, geometry, None, twist, memory.broken, margin)
        joints = mechanism.assemble(model, geometry, mobility, memory.broken, None)
        twist, direct = joints.constrain(twist)

    tables = [
        _struck(own, date <= first, loads, twist, kick, dt)
        for own, date, loads in zip(gaps, dates, kick.solution.impulses, strict=False)
    ]
    coupled = [couple(model, table, mobility, joints) for table in tables]
    zeros = [jnp.zeros_like(table.bias) for table in tables]
    # Far tighter than for forces: no later step can correct what an impact leaves.
    tolerance = 1e-8 * kick.small.slow + kick.small.noise
    twist, impulses, _ = solve(coupled, twist, zeros, model.options.iterations, tolerance)

    jolts = jnp.zeros_like(kick.joint_loads)
    if joints is not None:
        jolts = joint_impulses(model, joints, mobility, tables, impulses, direct)
    rest = dt - first
    end = drift(model, then, twist + rest / 2 * kick.acceleration, rest)
    return end, carry(model, then, end, twist), jolts
