"""When the next impact comes, or the next stop to look for one. One date serves the whole scene."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._compiler import placeholder
from jaxsim._math.spatial import Array, angular, divide, linear, norm, where
from jaxsim._model.stacking import indices
from jaxsim._model.types import Model
from jaxsim._physics.constraints.rows import Gaps
from jaxsim._physics.constraints.tolerances import Tolerances
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import collect, fold, put, take, when

_EARLIEST = -2  # Steps by which an impact may be dated back.
_FAST = 0.5  # Of two shapes' inner radii, in a step.
_JOLTED = 0.05  # Of a shape's inner radius, in a step.
_POINT = 1e-6  # m


class Next(NamedTuple):
    """The coming impact, or a stop to look at a fast body again."""

    wait: Array  # s; more than a step if there is none.
    due: list[Array]  # (C,) bool for each `Gaps`: the rows that meet then.
    is_impact: Array  # () bool, as are the next two.
    is_urgent: Array  # Something is too fast for it to be dated back.
    is_stride: Array  # It takes several impacts at once, some of them early.


def _horizon(gaps: list[Gaps], dt: Array) -> tuple[Array, Array]:
    """The nearest, and whether any pair is fast."""
    horizon, is_fast = jnp.full_like(dt, np.inf), jnp.array(False)
    for haste in (own.haste for own in gaps if own.haste is not None):
        horizon = where(haste.horizon < horizon, haste.horizon, horizon)
        is_fast |= haste.crossing * dt > _FAST
    return horizon, is_fast


def _next_impact(
    model: Model,
    time: Array | float,
    gaps: list[Gaps],
    is_flying: Callable[[int, Array], Array],
    twist: Twists,
    acceleration: Twists,
    bends: Array = True,
) -> Next:
    """When the first near row that `is_flying(table, row)` closes, from `time` within the step."""
    dt = model.dt
    never = (2 - _EARLIEST) * dt
    wait, dates, (horizon, is_urgent) = never, [], _horizon(gaps, dt)
    for table, own in enumerate(gaps):

        def date(row: Array) -> Array:
            gap, rate = take(own.gap, row), own.rows.rate(row, twist)[0]
            change = own.rows.rate(row, acceleration)[0] + where(bends, take(own.bend, row)[0], 0.0)
            # The earlier root of gap + rate t + change t²/2, in the form that holds at no change.
            discriminant = rate**2 - 2 * change * gap
            real = discriminant > 0
            closing = where(real, jnp.sqrt(where(real, discriminant, 1.0)), 0.0) - rate
            meets = (real | (gap < 0)) & (closing > 0)
            wait = divide(2 * gap, closing, meets)
            # No impact is left for so long. That point came in from the side, and strikes now.
            return where(meets, where(time + wait < _EARLIEST * dt, 0.0, wait), never)

        def visit(found: tuple[Array, Array], row: Array) -> tuple[Array, Array]:
            time = when(is_flying(table, row), lambda _: date(row), never)
            return where(time < found[0], time, found[0]), put(found[1], row, time)

        wait, times = own.nearby.fold(visit, (wait, placeholder(own.gap.shape, dt.dtype)))
        dates.append(times)
    # A large pile has more impacts than a step takes. Once behind, it catches up in strides.
    is_stride = (time + wait < -dt / 2) & ~is_urgent & (not model.topology.is_planar)
    is_impact = wait <= horizon
    wait = where(is_impact, wait, horizon)
    latest = where(is_stride, wait + dt / 2, wait)
    due = [
        collect(lambda row: take(times, row) <= latest, len(times), only=own.nearby)
        for own, times in zip(gaps, dates, strict=True)
    ]
    return Next(wait, due, is_impact, is_urgent, is_stride)


def first_impact(kick: Kick) -> Next:
    ahead = kick.twists(kick.new)
    gaps = [own.widened(ahead, kick.model.dt) for own in kick.gaps]

    def is_flying(table: int, row: Array) -> Array:
        return ~take(kick.tables[table].table.active, row)

    motion = map(kick.twists, (kick.now, kick.acceleration))
    return _next_impact(kick.model, 0.0, gaps, is_flying, *motion)


def meets_impact(kick: Kick) -> Array:
    """Whether the first comes within the step. Mostly no gap is open that could close."""
    dt = kick.model.dt
    may_meet = _horizon(kick.gaps, dt)[0] <= dt
    for gaps, coupled in zip(kick.gaps, kick.tables, strict=False):
        near = gaps.widened(kick.twists(kick.new), dt).nearby
        may_meet = near.fold(lambda found, row: found | ~take(coupled.table.active, row), may_meet)
    if kick.speculates is not None:
        may_meet &= ~kick.speculates
    return when(may_meet, lambda _: first_impact(kick).wait <= dt, may_meet)


def _speeds(model: Model, twists: Twists) -> Array:
    return norm(linear(twists.bodies)) + norm(angular(twists.bodies)) * model.bodies.size


def _jolt(model: Model, before: Twists, after: Twists) -> Array:
    """1/s: the most speed that a shape has from an impact, over its inner radius."""
    owners, shapes = indices([shape.body for shape in model.topology.shapes]), model.shapes

    def visit(most: Array, shape: Array, body: Array) -> Array:
        (old, new), swing = take((before.bodies, after.bodies), body), take(shapes.swing, shape)
        speed = jnp.minimum(*(norm(linear(x)) + norm(angular(x)) * swing for x in (new, new - old)))
        inner = take(shapes.inner, shape)
        return jnp.maximum(most, speed / where(inner > 0, inner, _POINT))

    table = np.column_stack([indices(range(len(owners))), owners])
    return jax.lax.stop_gradient(fold(visit, jnp.zeros_like(model.dt), table))


def next_after(
    model: Model,
    small: Tolerances,
    gaps: list[Gaps],
    is_held: Callable[[int, Array], Array],
    time: Array,
    before: Twists,
    after: Twists,
    acceleration: Twists,
) -> Next:
    """The impact that follows a stop, which has closed each row that `is_held(table, row)`."""
    gaps = [own.widened(after + acceleration * (model.dt / 2), model.dt) for own in gaps]

    def is_flying(table: int, row: Array) -> Array:
        rows, is_free = gaps[table].rows, ~is_held(table, row)
        return when(
            is_free, lambda _: rows.rate(row, after)[0] < -small.of_row(rows, row).slow, is_free
        )

    # The bends belong to the twists before, so after a blow the rest of the step goes without.
    is_struck = _speeds(model, after - before).max() > small.slow
    if (haste := gaps[0].haste) is not None:
        # So do the horizons, and the choice of pairs that are near. Look again before moving on.
        jolt = when(is_struck, lambda _: _jolt(model, before, after), jnp.zeros_like(time))
        horizon = where(jolt * model.dt > _JOLTED, 0.0, haste.horizon)
        haste = haste._replace(horizon=horizon, crossing=jnp.maximum(haste.crossing, jolt))
        gaps[0] = dataclasses.replace(gaps[0], haste=haste)
    return _next_impact(model, time, gaps, is_flying, after, acceleration, ~is_struck)
