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

from jaxsim._math.spatial import Array, Pose, angular, divide, dot, linear, norm, where
from jaxsim._model.shapes import is_continuous
from jaxsim._model.types import Books, Memory, Model
from jaxsim._physics.constraints import mechanism
from jaxsim._physics.constraints.rows import Gaps, Table
from jaxsim._physics.constraints.survey import survey
from jaxsim._physics.constraints.tolerances import Tolerances
from jaxsim._physics.dynamics.bodies import carry, drift, mobility_at
from jaxsim._physics.forces import Kick
from jaxsim._physics.loops import collect, fill, fold, rarely, take
from jaxsim._physics.reports import ledger
from jaxsim._physics.reports.reactions import find_reactions, on_bodies
from jaxsim._physics.solver.coupling import Coupled, couple
from jaxsim._physics.solver.gauss_seidel import Solution, solve
from jaxsim._physics.solver.islands import within_reach

# One date serves the whole scene. Impacts beyond the most that a step takes are found in the next
# step and dated back, by at most so many steps.
_MOST_IN_A_STEP = 32
_MOST_IN_A_PILE = 4  # For scenes in space, which are often piles, unless they ask for more.
_MOST_STOPS = 128  # With continuous bodies, which take a few for each impact.
_EARLIEST = -2
_LIVELY = 0.5  # A restitution.
_FAR = 0.1  # Of a body's size.


class Next(NamedTuple):
    """The coming impact, or a stop to look at a continuous body again."""

    wait: Array  # s; more than a step if there is none.
    due: list[Array]  # (C,) bool for each `Gaps`: the rows that meet then.
    acceleration: Array  # (N, 6) until then.


def next_impact(
    model: Model,
    time: Array | float,
    gaps: list[Gaps],
    flying: list[Array],
    twist: Array,
    acceleration: Array,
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
    return Next(wait, [times <= latest for times in dates], acceleration)


def first_impact(model: Model, kick: Kick) -> Next:
    tables = zip(kick.gaps, kick.reactions.tables, strict=False)
    flying = [gaps.near & ~table.active for gaps, table in tables]
    return next_impact(model, 0.0, kick.gaps, flying, kick.now, kick.acceleration)


def _struck(
    gaps: Gaps, due: Array, loads: Array, twist: Array, kick: Kick, dt: Array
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


def _without_gain(
    gaps: list[Gaps], tables: list[Table], before: Array, solution: Solution
) -> tuple[Array, tuple[Array, ...]]:
    """Newton's restitution with friction can create energy. If so, weaken the impact."""
    works = jnp.zeros(2, before.dtype)  # Of the impulses, at the twists before and after.
    for rows, table, own in zip(gaps, tables, solution.impulses, strict=True):

        def add(works: Array, row: Array) -> Array:
            rates = [table.rows.rate(row, twist) for twist in (before, solution.twist)]
            if rows.surfaces is not None:  # A restitution above 1 is meant to create energy.
                restitution = take(rows.surfaces.restitution, row)
                meant = where(restitution > 1, restitution, 1.0)
                rates[1] = rates[1].at[0].set(rates[1][0] / meant)
            return works + dot(jnp.stack(rates), take(own, row))

        works = fold(add, works, len(own), only=table.active)
    lost, gained = -works[0], works[1]
    gains = (lost > 0) & (gained > lost * (1 + 10 * jnp.finfo(lost.dtype).eps ** 0.5))
    excess = divide(gained - lost, gained + lost, gains)
    twist = solution.twist - excess * (solution.twist - before)
    return twist, tuple((1 - excess) * own for own in solution.impulses)


def _forces_after(
    model: Model,
    small: Tolerances,
    gaps: list[Gaps],
    coupled: list[Coupled],
    twist: Array,
    acceleration: Array,
    loads: tuple[Array, ...],
) -> tuple[Array, tuple[Array, ...]]:
    """The acceleration and the rows' loads, now that an impact has closed or opened gaps.

    Without this a body that has landed would fall on, into the ground, for the rest of the step.
    """
    span, sweeps = model.dt / 2, model.options.iterations
    lasting = [
        dataclasses.replace(own, table=dataclasses.replace(own.table, bias=span * rows.bend))
        for own, rows in zip(coupled, gaps, strict=True)
    ]
    struck = [own.table.active[:, None] for own in coupled]
    impulses = [where(own, span * load, 0.0) for own, load in zip(struck, loads, strict=False)]
    ahead, tolerance = twist + span * acceleration, 1e-3 * small.slow + small.noise
    solution = solve(
        lasting, ahead, impulses, sweeps, tolerance, steady=small.noise, thorough=False
    )
    rows = zip(struck, solution.impulses, loads, strict=False)
    changed = tuple(where(own, new / span, old) for own, new, old in rows)
    return (solution.twist - twist) / span, changed + loads[len(changed) :]


class Passage(NamedTuple):
    """Part of the way through a step, or all of it."""

    time: Array  # s from the step's start to the time of the twists.
    pose: Pose
    twist: Array
    loads: tuple[Array, ...]  # (C, D) N in each of the solver's tables.
    jolts: Array  # (J, 6) the joints' impulses in its impacts.
    books: Books | None  # The bodies' impulses, and the work since the step's start.
    struck: list[Array]  # (C,) s for each `Gaps`: when each row first took an impulse, or inf.
    overrun: Array  # () bool: impacts come faster than the steps can take them.


def departure(pose: Pose, kick: Kick, books: Books | None) -> Passage:
    never = [jnp.full_like(gaps.gap, np.inf) for gaps in kick.gaps]
    jolts, time = jnp.zeros_like(kick.reactions.joints), jnp.zeros_like(kick.duration)
    loads = tuple(impulses * (1 / kick.duration) for impulses in kick.solution.impulses)
    books = jax.tree.map(jnp.zeros_like, books)
    return Passage(time, pose, kick.now, loads, jolts, books, never, jnp.array(False))


def _speeds(model: Model, twist: Array) -> Array:
    return norm(linear(twist)) + norm(angular(twist)) * model.bodies.size


def _strike(
    model: Model, memory: Memory, kick: Kick, progress: tuple[Passage, Next]
) -> tuple[Passage, Next]:
    """Move on to the coming impact, and resolve it with the rows as they are there."""
    dt, (now, (wait, due, acceleration)) = model.dt, progress
    gliding = now.twist + wait / 2 * acceleration
    pose = drift(model, now.pose, gliding, wait)
    twist = arriving = carry(model, now.pose, pose, now.twist + wait * acceleration)

    mobility = mobility_at(model, pose)
    gaps, geometry, *_ = survey(model, pose, twist, mobility, memory, kick.small)
    joints, direct = None, None
    if geometry is not None:
        joints = mechanism.assemble(model, geometry, mobility, memory.broken, None)
        twist, direct = joints.constrain(twist)

    rows = zip(gaps, due, now.loads, strict=False)
    closed, seeds = zip(*(_struck(*own, twist, kick, dt) for own in rows), strict=True)
    tables = within_reach(model.topology, closed, seeds)
    coupled = [couple(model, table, mobility, joints) for table in tables]
    zeros = [jnp.zeros_like(table.bias) for table in tables]
    # Far tighter than for forces: no later step can correct what an impact leaves.
    tolerance = 1e-8 * kick.small.slow + kick.small.noise
    solution = solve(coupled, twist, zeros, model.options.iterations, tolerance)
    before, (twist, impulses) = twist, _without_gain(gaps, tables, twist, solution)
    reactions = find_reactions(model, joints, tables, impulses, direct)

    time, books = now.time + wait, now.books
    if books is not None:
        power = ledger.kick_power(model, now.pose, memory, kick, gliding)
        work = books.work + wait * (power + ledger.drag_power(model, gliding))
        work += ledger.impact_work(model, pose, reactions, (before + twist) / 2)
        books = books._replace(work=work)
        if len(books.jolt):
            forces = books.jolt_forces + linear(on_bodies(model, pose, reactions))
            books = Books(work, books.jolt + twist - arriving, forces)
    struck = [
        where((own[:, 0] > 0) & (first == np.inf), time, first)
        for own, first in zip(impulses, now.struck, strict=True)
    ]

    flying = [
        collect(
            lambda row: own.rows.rate(row, twist)[0] < -kick.small.of_row(own.rows, row).slow,
            len(own.rows),
            only=own.near & ~table.active,
        )
        for own, table in zip(gaps, tables, strict=True)
    ]
    # The bends belong to the twists before the impact, so the rest of the step goes without them.
    straight = [dataclasses.replace(own, bend=jnp.zeros_like(own.bend)) for own in gaps]
    if gaps[0].horizon is not None:
        # So do the horizons, and the choice of pairs that are near. Look again before moving on.
        jolted = _speeds(model, twist - before).max() > kick.small.slow
        straight[0] = dataclasses.replace(straight[0], horizon=where(jolted, 0.0, gaps[0].horizon))
    acceleration, loads = _forces_after(
        model, kick.small, gaps, coupled, twist, acceleration, now.loads
    )
    coming = next_impact(model, time, straight, flying, twist, acceleration)
    jolts = now.jolts + reactions.joints
    return Passage(time, pose, twist, loads, jolts, books, struck, now.overrun), coming


def move_through_impacts(
    model: Model, memory: Memory, kick: Kick, start: Passage, first: Next
) -> Passage:
    """The poses at the step's end, with the twists just after its last impact."""

    def maybe_strike(progress: tuple[Passage, Next], _: Array) -> tuple[Passage, Next]:
        in_time = progress[0].time + progress[1].wait <= model.dt
        return rarely(in_time, functools.partial(_strike, model, memory, kick), progress)

    topology, continuous = model.topology, is_continuous(model.topology.shapes)
    most = _MOST_IN_A_STEP if topology.is_planar or topology.tight_contacts else _MOST_IN_A_PILE
    last, coming = fold(maybe_strike, (start, first), _MOST_STOPS if continuous else most)
    rest = model.dt - last.time
    # A few may be left to date back in a pile, but not after as many as the plane allows.
    overrun = last.time + coming.wait < (model.dt if topology.is_planar else -model.dt)
    if continuous:  # Rather than pass through each other, fast bodies lose the rest of the step.
        fast = (_speeds(model, last.twist) * rest > _FAR * model.bodies.size).any()
        held = fast & (coming.wait < rest)
        rest, overrun = where(held, 0.0, rest), overrun | held
    end = drift(model, last.pose, last.twist + rest / 2 * coming.acceleration, rest)
    return last._replace(pose=end, twist=carry(model, last.pose, end, last.twist), overrun=overrun)
