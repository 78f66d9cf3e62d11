"""Impacts, each at its own instant within the step.

Resolved at the step's edge instead, a bounce gains energy and its gradient has the wrong sign.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, angular, divide, dot, linear, norm, where
from jaxsim._model.motion import Configuration, Velocity
from jaxsim._model.shapes import is_continuous
from jaxsim._model.types import Books, Model
from jaxsim._physics.constraints import mechanism
from jaxsim._physics.constraints.rows import Gaps, Table
from jaxsim._physics.constraints.survey import survey
from jaxsim._physics.constraints.tolerances import Tolerances
from jaxsim._physics.dynamics.drift import carry, drift
from jaxsim._physics.dynamics.inertia import Inertia, factorise, unchanged
from jaxsim._physics.dynamics.kinematics import Posture, Twists, locate, spread
from jaxsim._physics.dynamics.momentum import response, shortfall
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import Sparse, collect, fill, fold, rarely, take, when
from jaxsim._physics.reports import ledger
from jaxsim._physics.reports.reactions import Reactions, row_impulses
from jaxsim._physics.solver.coupling import Coupled, couple
from jaxsim._physics.solver.gauss_seidel import Accuracy, solve
from jaxsim._physics.solver.islands import within_reach

# One date serves the whole scene. Impacts beyond the most that a step takes are found in the next
# step and dated back, by at most so many steps.
_MOST_IN_A_STEP = 32
_MOST_IN_A_PILE = 4  # For scenes in space, which are often piles, and one for each limited joint.
_MOST_STOPS = 128  # With continuous bodies, which take a few for each impact.
_EARLIEST = -2
_LIVELY = 0.5  # A restitution.
_SLIVER = 0.01  # Of a step.
_FAR = 0.1  # Of a body's size.


class Next(NamedTuple):
    """The coming impact, or a stop to look at a continuous body again."""

    wait: Array  # s; more than a step if there is none.
    due: list[Array]  # (C,) bool for each `Gaps`: the rows that meet then.


def next_impact(
    model: Model,
    time: Array | float,
    gaps: list[Gaps],
    flying: list[Array],
    twist: Twists,
    acceleration: Twists,
) -> Next:
    """When the first of the `flying` rows closes, counting from `time` within the step."""
    dt = model.dt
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
        if own.horizon is not None:
            wait = where(own.horizon < wait, own.horizon, wait)
        dates.append(times)
    latest = wait
    if not model.topology.is_planar and not is_continuous(model.topology.shapes):
        # A large pile has more impacts than a step takes. Once behind, it catches up in strides.
        latest = where(time + wait < -dt / 2, wait + dt / 2, wait)
    return Next(wait, [times <= latest for times in dates])


def first_impact(kick: Kick) -> Next:
    ahead = kick.twists(kick.new)
    gaps = [own.widened(ahead, kick.model.dt) for own in kick.gaps]
    flying = [own.near & ~x.table.active for own, x in zip(gaps, kick.tables, strict=False)]
    return next_impact(
        kick.model, 0.0, gaps, flying, *map(kick.twists, (kick.now, kick.acceleration))
    )


def meets_impact(kick: Kick) -> Array:
    """Whether the first comes within the step. Mostly no gap is open that could close."""
    dt, may_meet = kick.model.dt, jnp.array(False)
    for gaps, coupled in zip(kick.gaps, kick.tables, strict=False):
        near = Sparse.of(gaps.widened(kick.twists(kick.new), dt).near)
        may_meet = near.fold(lambda found, row: found | ~take(coupled.table.active, row), may_meet)
        if gaps.horizon is not None:
            may_meet |= gaps.horizon <= dt
    return when(may_meet, lambda _: first_impact(kick).wait <= dt, may_meet)


def _struck(
    gaps: Gaps, due: Array, loads: Array, twist: Twists, kick: Kick, dt: Array
) -> tuple[Table, Array]:
    """The rows that may share in the impact, with how fast each must part; and which begin it."""

    def sort(row: Array) -> tuple[Array, Array, Array]:
        gap, is_due, load = take((gaps.gap, due, loads), row)
        small, rate = kick.small.of_row(gaps.rows, row), gaps.rows.rate(row, twist)
        # The date was an estimate, so the row that set it is given some room.
        # Not so with continuous bodies, which it would stop in mid-air: they are dated again.
        allowed = -rate[0] * dt / 2 if gaps.horizon is None else 3 * small.skin
        room = where(is_due, allowed, where(load[0] > 0, 3 * small.skin, 0.0))
        bias, shares = jnp.zeros_like(rate), gap <= small.skin + jnp.maximum(room, 0)
        if gaps.surfaces is not None:
            surface = take(gaps.surfaces, row)
            bounces = (rate[0] < -surface.threshold) & (rate[0] < -small.slow)
            bias = bias.at[0].set(where(bounces, surface.restitution * rate[0], 0.0))
            # Lively bodies that merely touch pass an impact on in turn, as in Newton's cradle.
            idle = ~is_due & (load[0] * kick.duration <= small.trifle) & (rate[0] >= -small.slow)
            shares &= ~(idle & (surface.restitution > _LIVELY))
        return shares, bias, is_due | (rate[0] < -small.slow)

    shares, bias, begins = collect(sort, len(gaps.rows), only=gaps.near)
    return gaps.table(shares, bias), begins


def _share_without_gain(
    gaps: list[Gaps], tables: list[Table], impulses: tuple[Array, ...], *twists: Twists
) -> Array:
    """Newton's restitution with friction can create energy. If so, the impact must be weakened."""
    works = jnp.zeros(2, impulses[0].dtype)  # Of the impulses, at the twists before and after.
    for rows, table, own in zip(gaps, tables, impulses, strict=True):

        def add(works: Array, row: Array) -> Array:
            rates = [table.rows.rate(row, twist) for twist in twists]
            if rows.surfaces is not None:  # A restitution above 1 is meant to create energy.
                restitution = take(rows.surfaces.restitution, row)
                meant = where(restitution > 1, restitution, 1.0)
                rates[1] = rates[1].at[0].set(rates[1][0] / meant)
            return works + dot(jnp.stack(rates), take(own, row))

        works = fold(add, works, len(own), only=table.active)
    lost, gained = -works[0], works[1]
    gains = (lost > 0) & (gained > lost * (1 + 10 * jnp.finfo(lost.dtype).eps ** 0.5))
    return 1 - divide(gained - lost, gained + lost, gains)


class Passage(NamedTuple):
    """Part of the way through a step, or all of it."""

    time: Array  # s from the step's start to the time of the velocity.
    configuration: Configuration
    velocity: Velocity
    acceleration: Velocity  # Until the next impact.
    loads: tuple[Array, ...]  # (C, D) N in each of the solver's tables.
    jolts: Array  # (rows, 6) the impulses in its impacts of the joints that are rows.
    books: Books | None  # The links' impulses, and the work since the step's start.
    struck: list[Array]  # (C,) s for each `Gaps`: when each row first took an impulse, or inf.
    overrun: Array  # () bool: impacts come faster than the steps can take them.


def departure(kick: Kick, keeps_books: bool) -> Passage:
    topology, time = kick.model.topology, jnp.zeros_like(kick.duration)
    never = [jnp.full_like(gaps.gap, np.inf) for gaps in kick.gaps]
    jolts = jnp.zeros((len(topology.row_joints), topology.freedoms), time.dtype)
    rate, count = 1 / kick.duration, len(topology.contact_sets)
    contacts = zip(kick.tables[:count], kick.impulses, strict=False)  # Few of them are active.
    loads = tuple(
        own.scaled(impulses, rate, jnp.zeros_like(impulses)) for own, impulses in contacts
    )
    loads += tuple(impulses * rate for impulses in kick.impulses[count:])
    books = jax.tree.map(jnp.zeros_like, kick.memory.books) if keeps_books else None
    motion = kick.memory.configuration, kick.now, kick.acceleration
    return Passage(time, *motion, loads, jolts, books, never, jnp.array(False))


def _with_forces_after(
    model: Model,
    small: Tolerances,
    inertia: Inertia,
    gaps: list[Gaps],
    coupled: list[Coupled],
    now: Passage,
) -> Passage:
    """With the acceleration and the rows' loads, now that an impact has closed or opened gaps.

    Without this a body that has landed would fall on, into the ground, for the rest of the step.
    """
    span, sweeps = model.dt / 2, model.options.iterations
    accuracy = Accuracy(1e-3 * small.slow + small.noise, small.noise)
    ahead = spread(model, inertia.posture, now.velocity + now.acceleration * span)
    lasting = [own.aimed(ahead, span * rows.bend) for own, rows in zip(coupled, gaps, strict=True)]
    struck = [own.table.active[:, None] for own in coupled]
    impulses = [where(own, span * load, 0.0) for own, load in zip(struck, now.loads, strict=False)]
    solution = solve(lasting, ahead, unchanged(model), impulses, sweeps, accuracy, thorough=False)
    rows = zip(struck, solution.impulses, now.loads, strict=False)
    changed = tuple(where(own, new / span, old) for own, new, old in rows)
    acceleration = now.acceleration + response(model, inertia, solution.change) * (1 / span)
    return now._replace(acceleration=acceleration, loads=changed + now.loads[len(changed) :])


def _speeds(model: Model, twists: Twists) -> Array:
    return norm(linear(twists.bodies)) + norm(angular(twists.bodies)) * model.bodies.size


def _coming(
    model: Model,
    small: Tolerances,
    gaps: list[Gaps],
    tables: list[Table],
    time: Array,
    before: Twists,
    after: Twists,
    acceleration: Twists,
) -> Next:
    """The impact that follows one in these tables."""
    gaps = [own.widened(after + acceleration * (model.dt / 2), model.dt) for own in gaps]
    flying = [
        collect(
            lambda row: own.rows.rate(row, after)[0] < -small.of_row(own.rows, row).slow,
            len(own.rows),
            only=own.near & ~table.active,
        )
        for own, table in zip(gaps, tables, strict=True)
    ]
    # The bends belong to the twists before the impact, so the rest of the step goes without them.
    straight = [dataclasses.replace(own, bend=jnp.zeros_like(own.bend)) for own in gaps]
    if gaps[0].horizon is not None:
        # So do the horizons, and the choice of pairs that are near. Look again before moving on.
        jolted = _speeds(model, after - before).max() > small.slow
        straight[0] = dataclasses.replace(straight[0], horizon=where(jolted, 0.0, gaps[0].horizon))
    return next_impact(model, time, straight, flying, after, acceleration)


def _struck_inertia(kick: Kick, posture: Posture) -> Inertia:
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


def _damped_work(kick: Kick, inertia: Inertia, before: Twists, after: Twists) -> Array:
    """J that those dampers take."""
    if kick.drives is None or inertia.pivots is None:
        return 0.0
    damping = kick.drives.laws.passive.damping[: len(inertia.pivots)]
    added = _damped_inertia(kick.model, damping, inertia.pivots)
    return dot(added, after.rates**2 - before.rates**2) / 2


def _strike(kick: Kick, progress: tuple[Passage, Next]) -> tuple[Passage, Next]:
    """Move on to the coming impact, and resolve it with the rows as they are there."""
    model, small, (now, (wait, due)) = kick.model.rolled(), kick.small, progress
    memory = kick.memory._replace(
        headings=kick.survey.headings, coordinates=kick.survey.course.coordinates
    )
    gliding = now.velocity + now.acceleration * (wait / 2)
    configuration = drift(model, now.configuration, gliding, wait)
    posture, arriving = locate(model, configuration), now.velocity + now.acceleration * wait
    arriving = carry(model, now.configuration.pose, configuration.pose, arriving)
    if len(model.topology.forest.trunks):
        arriving += shortfall(model, posture, arriving)

    twists = functools.partial(spread, model, posture)
    velocity, before, inertia = arriving, twists(arriving), _struck_inertia(kick, posture)
    gaps, course, *_ = survey(model, configuration, posture, arriving, before, memory, small)
    joints, direct = None, None
    if model.topology.has_mechanism:
        assert course.geometry is not None
        joints = mechanism.assemble(model, course.geometry, inertia, memory.broken, None)
        velocity, direct = joints.constrain(arriving)
        before = twists(velocity)

    rows = zip(gaps, due, now.loads, strict=False)
    closed, seeds = zip(*(_struck(*own, before, kick, model.dt) for own in rows), strict=True)
    tables = within_reach(model.topology, closed, seeds)
    coupled = [couple(model, table, inertia, joints).aimed(before) for table in tables]
    zeros = [jnp.zeros_like(table.bias) for table in tables]
    # Far tighter than for forces: no later step can correct what an impact leaves.
    sweeps, accuracy = model.options.iterations, Accuracy(1e-8 * small.slow + small.noise)
    solution = solve(coupled, before, unchanged(model), zeros, sweeps, accuracy)
    change = response(model, inertia, solution.change)
    share = _share_without_gain(gaps, tables, solution.impulses, before, twists(velocity + change))
    velocity, impulses = velocity + change * share, tuple(share * x for x in solution.impulses)

    after, time, books = twists(velocity), now.time + wait, now.books
    reactions = Reactions(model, posture.pose, coupled, impulses, joints, direct)
    if books is not None:
        work = books.work + wait * ledger.gliding_power(kick, gliding)
        books = books._replace(work=work.at[0].add(_damped_work(kick, inertia, before, after)))
        books = ledger.with_impact(books, reactions, before, after, twists(velocity - arriving))
    struck = [
        where((own[:, 0] > 0) & (first == np.inf), time, first)
        for own, first in zip(impulses, now.struck, strict=True)
    ]
    jolts = now.jolts + row_impulses(reactions)
    now = Passage(time, configuration, velocity, *now[3:5], jolts, books, struck, now.overrun)
    now = _with_forces_after(model, small, inertia, gaps, coupled, now)
    return now, _coming(model, small, gaps, tables, time, before, after, twists(now.acceleration))


def _most_impacts(model: Model) -> int:
    topology = model.topology
    if is_continuous(topology.shapes):
        return _MOST_STOPS
    if topology.is_planar or topology.tight_contacts:
        return _MOST_IN_A_STEP
    limited = {joint for table in topology.tables_of("limits").values() for joint in table.joints}
    return _MOST_IN_A_PILE + len(limited)


def move_through_impacts(kick: Kick, start: Passage, first: Next) -> Passage:
    """The configuration at the step's end, with the velocity just after its last impact."""
    model, topology = kick.model.rolled(), kick.model.topology

    def maybe_strike(progress: tuple[Passage, Next], _: Array) -> tuple[Passage, Next]:
        in_time = progress[0].time + progress[1].wait <= model.dt
        return rarely(in_time, functools.partial(_strike, kick), progress)

    last, coming = fold(maybe_strike, (start, first), _most_impacts(model))
    rest = model.dt - last.time
    # A few may be left to date back in a pile, but not after as many as the plane allows.
    overrun = last.time + coming.wait < (model.dt if topology.is_planar else -model.dt)
    if is_continuous(topology.shapes):
        # Rather than pass through each other, fast bodies lose the rest of the step.
        twists = spread(model, locate(model, last.configuration), last.velocity)
        fast = (_speeds(model, twists) * rest > _FAR * model.bodies.size).any()
        held = fast & (coming.wait < rest)
        rest, overrun = where(held, 0.0, rest), overrun | held
    end = drift(model, last.configuration, last.velocity + last.acceleration * (rest / 2), rest)
    velocity = carry(model, last.configuration.pose, end.pose, last.velocity)
    return last._replace(configuration=end, velocity=velocity, overrun=overrun)
