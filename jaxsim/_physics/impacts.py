"""Impacts, each at its own instant within the step.

Resolved at the step's edge instead, a bounce gains energy and its gradient has the wrong sign.

A step resolves a limited number in turn (`_most_impacts`). Further ones of slow bodies are found in
the next step and placed back in time, by at most two steps. A 3D scene that falls over half a step
behind, as a large pile does, takes half a step's impacts at once. Those come up to half a step
early, and their gradients are rougher.

Nothing may tunnel. Where two shapes move by over an eighth of the thinner one's inner radius, or an
impact speeds one up, the step stops to look for contacts before their gap could close unseen. If a
fast body needs more than `_MOST_STOPS`, the scene stands still for the rest of the step, and the
status is `TOO_MANY_IMPACTS`.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, where
from jaxsim._model.motion import Configuration, Velocity
from jaxsim._model.types import Books, Model
from jaxsim._physics.blows import damped_work, find_closed, in_turn, resolve, struck_inertia
from jaxsim._physics.constraints import mechanism
from jaxsim._physics.constraints.rows import Gaps
from jaxsim._physics.constraints.survey import survey
from jaxsim._physics.constraints.tolerances import Tolerances
from jaxsim._physics.crowding import count_impacts
from jaxsim._physics.dating import Next, next_after
from jaxsim._physics.dynamics.drift import carry, drift
from jaxsim._physics.dynamics.inertia import Inertia, unchanged
from jaxsim._physics.dynamics.kinematics import locate, spread
from jaxsim._physics.dynamics.momentum import response, shortfall
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import fold, marked_groups, put, rarely, take
from jaxsim._physics.reports import ledger
from jaxsim._physics.reports.jolts import with_jolt
from jaxsim._physics.reports.reactions import Reactions, row_impulses
from jaxsim._physics.solver.coupling import Coupled, couple
from jaxsim._physics.solver.gauss_seidel import ONLY_SWEEPS, Accuracy, solve
from jaxsim._physics.solver.islands import within_reach

# Impacts beyond the most that a step takes are found in the next step, and dated back.
_MOST_IN_A_STEP = 32
_MOST_IN_A_PILE = 4  # For scenes in space, which are often piles, and one for each limited joint.
_MOST_STOPS = 128  # In all. Fast bodies take a few for each impact, and none is left for later.
_MOST_RETREATS = 8
_CHATTER = 8  # Blows in a step, from which bounces within the skin are taken for a collapse.


class Passage(NamedTuple):
    """Part of the way through a step, or all of it."""

    time: Array  # s from the step's start to the time of the velocity.
    configuration: Configuration
    velocity: Velocity
    acceleration: Velocity  # Until the next impact.
    loads: tuple[Array, ...]  # (C, D) N in each of the solver's tables.
    loaded: tuple[tuple[Array, ...], ...]  # As in `Memory`.
    jolts: Array  # (rows, 6) the impulses in its impacts of the joints that are rows.
    books: Books | None  # With the work since the step's start.
    struck: list[Array]  # (C,) s for each `Gaps`: when each row first took an impulse, or inf.
    overrun: Array  # () bool: impacts come faster than the steps can take them.
    blows: Array  # () int32: the stops that were not only to look.
    impacts: Array  # () int32: the stops that count towards crowding.
    retreats: Array  # () int32: stops that came too late.


def departure(kick: Kick, loads: tuple[Array, ...], keeps_books: bool) -> Passage:
    topology, time = kick.model.topology, jnp.zeros_like(kick.duration)
    never = [jnp.full_like(gaps.gap, np.inf) for gaps in kick.gaps]
    jolts = jnp.zeros((len(topology.row_joints), topology.freedoms), time.dtype)
    memory, no, books = kick.memory, jnp.array(False), None
    if keeps_books:
        books = Books(jnp.zeros_like(memory.work), memory.jolts, memory.contact_jolts, memory.felt)
    motion = kick.memory.configuration, kick.now, kick.acceleration
    loaded = tuple(kick.tables[index].active.groups for index in topology.sparse_tables)
    return Passage(time, *motion, loads, loaded, jolts, books, never, no, *[jnp.int32(0)] * 3)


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

    def bending(rows: Gaps, row: Array) -> Array:
        # It belongs to the twists before. A strong one would press bodies apart that have parted.
        own = span * take(rows.bend, row)
        return own if rows.surfaces is None else where(jnp.abs(own) < 4 * small.slow, own, 0.0)

    tables = zip(coupled, gaps, strict=True)
    lasting = [own.aimed(ahead, functools.partial(bending, rows)) for own, rows in tables]
    impulses = [
        own.scaled(x, span, own.unset()) for own, x in zip(coupled, now.loads, strict=False)
    ]
    solution = solve(lasting, ahead, unchanged(model), impulses, sweeps, accuracy, ONLY_SWEEPS)
    rows = zip(coupled, solution.impulses, now.loads, strict=False)
    changed = tuple(own.scaled(new, 1 / span, old) for own, new, old in rows)
    acceleration = now.acceleration + response(model, inertia, solution.change) * (1 / span)
    loaded = tuple(
        coupled[index].over_active(marked_groups, groups) if index < len(coupled) else groups
        for index, groups in zip(model.topology.sparse_tables, now.loaded, strict=True)
    )
    loads = changed + now.loads[len(changed) :]
    return now._replace(acceleration=acceleration, loads=loads, loaded=loaded)


def _first_struck(coupled: Coupled, impulses: Array, times: Array, time: Array) -> Array:
    def note(times: Array, row: Array) -> Array:
        impulse, first = take((impulses, times), row)
        return put(times, row, where((impulse[0] > 0) & (first == np.inf), time, first))

    return coupled.over_active(note, times)


def _strike(kick: Kick, progress: tuple[Passage, Next]) -> tuple[Passage, Next]:
    """Move on to the coming impact, and resolve it with the rows as they are there."""
    model, small, (now, (wait, due, *_, is_stride)) = kick.model.rolled(), kick.small, progress
    memory = kick.memory._replace(
        headings=kick.survey.headings, coordinates=kick.survey.course.coordinates, loads=now.loads
    )
    gliding = now.velocity + now.acceleration * (wait / 2)
    configuration = drift(model, now.configuration, gliding, wait)
    posture, arriving = locate(model, configuration), now.velocity + now.acceleration * wait
    arriving = carry(model, now.configuration.pose, configuration.pose, arriving)
    if len(model.topology.forest.trunks):
        arriving += shortfall(model, posture, arriving)

    twists = functools.partial(spread, model, posture)
    velocity, before, inertia = arriving, twists(arriving), struck_inertia(kick, posture)
    gaps, course, *_ = survey(model, configuration, posture, arriving, before, memory, small)
    joints, direct = None, None
    if model.topology.has_mechanism:
        assert course.geometry is not None
        joints = mechanism.assemble(model, course.geometry, inertia, memory.broken, None)
        velocity, direct = joints.constrain(arriving)
        before = twists(velocity)

    rows = zip(gaps, due, now.loads, strict=False)
    closed = [find_closed(*own, before, kick, wait, is_stride) for own in rows]
    # A stop that comes too late is taken back, and the impact is dated from there.
    retreats = jnp.array([own.has_late for own in closed]).any()
    retreats &= (wait > 0) & (now.retreats < _MOST_RETREATS)
    is_blow = jnp.array([own.has_new for own in closed]).any() & ~retreats  # Or it is only to look.
    chatters = is_stride | (now.blows >= min(_CHATTER, _most_impacts(model) - 1))
    sharing, first = [own.table for own in closed], jnp.array([own.first for own in closed]).min()
    sharing = in_turn(kick, gaps, sharing, first, due, now.loads, before, chatters)
    tables = within_reach(
        model.topology, sharing, [functools.partial(take, own.begins) for own in closed], is_blow
    )
    coupled = [couple(model, table, inertia, joints) for table in tables]
    may_collapse = (first < np.inf) & chatters & ~is_stride
    change, impulses = resolve(kick, inertia, gaps, coupled, before, may_collapse)
    velocity += change

    after, time, books = twists(velocity), now.time + wait, now.books
    reactions = Reactions(model, posture.pose, coupled, impulses, joints, direct)
    if books is not None:
        work = books.work + wait * ledger.gliding_power(kick, gliding)
        work = work.at[0].add(damped_work(kick, inertia, before, after))
        jolt = twists(velocity - arriving)
        work += ledger.impact_work(reactions, before, after, jolt)
        books = with_jolt(books._replace(work=work), reactions, jolt, kick.step)
    struck = [_first_struck(*own, time) for own in zip(coupled, impulses, now.struck, strict=True)]
    stopped = count_impacts(model.topology, coupled, impulses, before, small.slow)
    now = now._replace(
        time=time,
        configuration=configuration,
        velocity=velocity,
        jolts=now.jolts + row_impulses(reactions),
        books=books,
        struck=struck,
        blows=now.blows + is_blow,
        impacts=now.impacts + (stopped > 0),
        retreats=now.retreats + retreats,
    )
    now = _with_forces_after(model, small, inertia, gaps, coupled, now)

    def is_held(table: int, row: Array) -> Array:
        is_active, is_late = take((sharing[table].active, closed[table].is_late), row)
        return is_active & ~(retreats & is_late)

    acceleration = twists(now.acceleration)
    return now, next_after(model, small, gaps, is_held, time, before, after, acceleration)


def _most_impacts(model: Model) -> int:
    topology = model.topology
    if topology.is_planar or topology.tight_contacts:
        return _MOST_IN_A_STEP
    limited = {joint for table in topology.tables_of("limits").values() for joint in table.joints}
    return _MOST_IN_A_PILE + len(limited)


def move_through_impacts(kick: Kick, start: Passage, first: Next) -> Passage:
    """The configuration at the step's end, with the velocity just after its last impact."""
    model, topology = kick.model.rolled(), kick.model.topology

    def strike(progress: tuple[Passage, Next, Array]) -> tuple[Passage, Next, Array]:
        return *_strike(kick, progress[:2]), progress[2] + progress[1].is_impact

    def is_behind(now: Passage, coming: Next) -> Array:
        """A few may be left to date back in a pile, but not after as many as the plane allows."""
        return now.time + coming.wait < (model.dt if topology.is_planar else -model.dt)

    def maybe_strike(progress: tuple[Passage, Next, Array], _: Array) -> Any:
        now, coming, count = progress
        has_room = coming.is_urgent | (count < _most_impacts(model))
        if not topology.is_planar:  # A large pile takes as many as keep it within a step.
            has_room |= is_behind(now, coming)
        return rarely(has_room & (now.time + coming.wait <= model.dt), strike, progress)

    stops = _MOST_STOPS if topology.contact_sets else _most_impacts(model)
    last, coming, _ = fold(maybe_strike, (start, first, jnp.int32(0)), stops)
    rest, overrun = model.dt - last.time, is_behind(last, coming)
    # Rather than pass through each other, fast bodies lose the rest of the step.
    held = coming.is_urgent & (coming.wait < rest)
    rest, overrun = where(held, 0.0, rest), overrun | held
    end = drift(model, last.configuration, last.velocity + last.acceleration * (rest / 2), rest)
    velocity = carry(model, last.configuration.pose, end.pose, last.velocity)
    return last._replace(configuration=end, velocity=velocity, overrun=overrun)
