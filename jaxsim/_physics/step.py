"""The step: one kick, then one drift."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, dot, linear, where
from jaxsim._model.topology import Topology
from jaxsim._model.types import Books, Memory, Model, State, Status
from jaxsim._physics import passes
from jaxsim._physics.accuracy import excused_residual
from jaxsim._physics.breaking import Borne, bear
from jaxsim._physics.collision.pools import overflows
from jaxsim._physics.constraints.actuators import advance_set_points
from jaxsim._physics.constraints.holding import Revision
from jaxsim._physics.crowding import count_impacts, may_crowd, with_impacts
from jaxsim._physics.crushing import is_crushed
from jaxsim._physics.dating import first_impact, meets_impact
from jaxsim._physics.dynamics import clips
from jaxsim._physics.dynamics.applied import find_pushes
from jaxsim._physics.dynamics.drift import carry, drift, root_glides
from jaxsim._physics.dynamics.loads import WholeStep
from jaxsim._physics.impacts import (
    Passage,
    departure,
    move_through_impacts,
)
from jaxsim._physics.kick import Kick, solve_kick
from jaxsim._physics.loops import Sparse, collect, put, rarely, take, when, with_rows
from jaxsim._physics.problem import pose_problem
from jaxsim._physics.reports import ledger
from jaxsim._physics.reports.events import Journal, note_step
from jaxsim._physics.solver.coupling import Coupled

_PATIENCE = 50  # Steps in a row that a solve may stay far from converged.
_CALM = 0.25  # The share of a lingering change of load that is kept. Twice that is too much.
_PARTED = 0.02  # Of a joint's size or the ropes' length, or radians.


class Control(NamedTuple):
    """What the caller gives for one step, and so for each of its parts."""

    step: WholeStep
    command: Array  # (A,)
    pushes: Array | None  # (N, 6)


def find_kick(
    model: Model, state: State, control: Control, purpose: Array, revision: Revision | None
) -> Kick:
    """The first half of a step, which a sample takes too: every force at this state."""
    pushes = find_pushes(model, state.memory, control.pushes, purpose)
    problem = pose_problem(model, state, control.step, control.command, pushes, purpose, revision)
    return solve_kick(problem)


def move(
    state: State,
    kick: Kick,
    control: Control,
    borne: Borne,
    keeps_books: bool,
    journal: Journal | None,
) -> tuple[State, Borne, Journal | None]:
    """The second half: one step, or one part of it, on from `state`."""
    kick, loads = _with_new_loads(kick)
    passage = _travel(kick, loads, keeps_books)
    memory = _handed_on(kick, passage, control)
    broken, borne = bear(kick, passage.jolts, borne)
    memory = memory._replace(broken=broken, loads=_warm_start(kick, passage, memory))
    if keeps_books:
        memory = memory._replace(**_closed_books(kick, passage, memory.broken)._asdict())
    if journal is not None:
        journal = note_step(journal, kick, passage.struck, memory.broken)
    status = state.status | _faults(kick, passage, memory)
    return dataclasses.replace(state, status=status, memory=memory), borne, journal


def flag(condition: Array, status: Status) -> Array:
    return where(condition, np.int32(status), np.int32(0))


def _with_new_loads(kick: Kick) -> tuple[Kick, tuple[Array, ...]]:
    """Few contacts are active, so their new loads overwrite the old. Of those, the kick is left
    with the active rows."""
    topology, rate = kick.model.topology, 1 / kick.duration
    old, new = list(kick.memory.loads), [impulses * rate for impulses in kick.impulses]

    def clear(loads: Array, row: Array) -> Array:
        # In the plane, a contact without a load may still have a derivative.
        is_set = (take(loads, row)[0] != 0) | topology.is_planar
        return when(is_set, lambda x: put(x, row, jnp.zeros_like(x[0])), loads)

    for index, groups in zip(topology.sparse_tables, kick.memory.loaded, strict=True):
        coupled = kick.tables[index]
        loads, old[index] = old[index], coupled.scaled(old[index], 1, coupled.unset())
        loaded = Sparse(np.ones(len(loads), bool), groups)
        new[index] = coupled.scaled(kick.impulses[index], rate, loaded.fold(clear, loads))
    return dataclasses.replace(kick, memory=kick.memory._replace(loads=tuple(old))), tuple(new)


def _travel(kick: Kick, loads: tuple[Array, ...], keeps_books: bool) -> Passage:
    """To the step's end. If that takes no impact, its velocity is that of the middle."""
    model, start = kick.model, departure(kick, loads, keeps_books)

    def with_work(passage: Passage) -> Passage:
        if passage.books is None:
            return passage
        work = ledger.kick_work(kick, passage.time, moves=True)
        return passage._replace(books=passage.books._replace(work=work))

    end = drift(model, start.configuration, kick.new, model.dt)
    velocity = carry(model, start.configuration.pose, end.pose, kick.new)
    plain = with_work(start._replace(time=model.dt / 2, configuration=end, velocity=velocity))
    if not kick.gaps or model.topology.is_inelastic:
        return plain

    def through_impacts(same: Passage) -> Passage:
        start = departure(kick, same.loads, keeps_books)
        passage = move_through_impacts(kick, with_work(start), first_impact(kick))
        # Stops make a step less exact, so if they have all been only to look, it goes without.
        # No row is `within_reach` of such a stop, so the loads are the same either way.
        stopped, same = passage._replace(loads=()), same._replace(loads=())
        chosen = when((passage.blows > 0) | passage.overrun, lambda _: stopped, same)
        return chosen._replace(loads=passage.loads)

    return rarely(meets_impact(kick), through_impacts, plain)


def _handed_on(kick: Kick, passage: Passage, control: Control) -> Memory:
    model, old, end = kick.model, kick.memory, passage.configuration
    allowed = 0.1 * kick.small.push_out + 1e3 * kick.small.noise
    is_doubtful = passage.blows > 0
    if model.topology.is_inelastic or may_crowd(model.topology):  # Their tolerances may be above.
        is_doubtful |= kick.residual > allowed
        allowed += excused_residual(kick, kick.tolerance)
    is_far = (kick.residual > allowed) & bool(kick.tables)
    is_far = when(is_doubtful & ~is_far, lambda _: is_crushed(kick), is_far)
    is_smooth = (old.owed == model.dt / 2) & (passage.time == model.dt / 2)
    pushes = control.pushes
    may_be_struck = kick.may_touch if model.topology.is_inelastic and kick.gaps else None
    return old._replace(
        steps=old.steps + 1,
        is_warm=jnp.array(True),
        configuration=end._replace(pose=clips.arrive(model, end.pose, kick.applied.goal)),
        velocity=passage.velocity,
        owed=model.dt - passage.time,
        trend=passes.next_trend(old, passage.acceleration, is_smooth, may_be_struck),
        coordinates=kick.survey.course.coordinates,
        command=control.command,
        set_point=advance_set_points(model, old.set_point, control.command),
        pushes=when(old.is_pushed, jnp.zeros_like, old.pushes) if pushes is None else pushes,
        is_pushed=jnp.array(pushes is not None),
        clearing=jnp.int32(0),
        sliding=_still_sliding(kick),
        headings=kick.survey.headings,
        acceleration=linear(kick.twists(kick.acceleration).bodies)[: len(old.acceleration)],
        unconverged=where(is_far, old.unconverged + 1, 0),
        rounding=_rounding(kick),
        recent_impacts=_recent_impacts(kick, passage),
        # A pool moves its loads about.
        loaded=loaded_anywhere(model.topology) if model.topology.pools else passage.loaded,
    )


def loaded_anywhere(topology: Topology) -> tuple[tuple[Array, ...], ...]:
    """`Memory.loaded` where nothing is known, as when a run begins."""
    tables = (Sparse.empty(topology.tables[index].rows) for index in topology.sparse_tables)
    return tuple(tuple(map(jnp.ones_like, own.groups)) for own in tables)


def _recent_impacts(kick: Kick, passage: Passage) -> Array:
    topology = kick.model.topology
    if not may_crowd(topology):
        return kick.memory.recent_impacts
    count = count_impacts(topology, kick.tables, kick.impulses, kick.lagging, kick.small.slow)
    return with_impacts(kick.memory, count + passage.impacts)


def _still_sliding(kick: Kick) -> tuple[Array, ...]:
    """The contacts that slip, and will not come to a stop in the next kick."""
    if not kick.memory.sliding:
        return ()
    slipping, motion = kick.slipping(), [kick.twists(x) for x in (kick.new, kick.acceleration)]

    def in_table(index: int) -> Array:
        table = kick.tables[index].table

        def slides(row: Array) -> Array:
            slip, change = (table.rows.rate(row, own)[1:] for own in motion)
            return (dot(slip, slip + kick.model.dt * change) > 0) & slipping(index, row)

        return collect(slides, len(table.rows), only=table.active)

    return tuple(map(in_table, range(len(kick.memory.sliding))))


def _rounding(kick: Kick) -> Array:
    model, forest, lost = kick.model, kick.model.topology.forest, kick.memory.rounding
    if model.dt.dtype == np.float64:
        return lost
    position, travel = kick.posture.pose.position, model.dt * root_glides(model, kick.new)
    position = position[forest.roots] if forest.dofs else position
    rounding = lax.stop_gradient((position + travel) - position - travel)
    if kick.applied.goal is not None:  # What rides a clip is put back on its track.
        rounding = with_rows(rounding, forest.slot_of[clips.riders(model)], 0.0)
    return lost + rounding


def _calmed(coupled: Coupled, before: Array, loads: Array) -> Array:
    def calm(loads: Array, row: Array) -> Array:
        old, new = take((before, loads), row)
        return put(loads, row, where((new[0] > 0) & (old[0] > 0), old + _CALM * (new - old), new))

    return coupled.over_active(calm, loads)


def _warm_start(kick: Kick, passage: Passage, memory: Memory) -> tuple[Array, ...]:
    """The loads that the next step starts from.

    Part of each has only cancelled the last step's leftover speed. Applied again in full, that part
    makes a stack in space, whose slowest errors the sweeps turn round rather than remove, tremble.
    """
    topology, loads = kick.model.topology, passage.loads

    def calm(loads: tuple[Array, ...]) -> tuple[Array, ...]:
        return tuple(map(_calmed, kick.tables, kick.memory.loads, loads))

    if count := 0 if topology.is_planar else len(topology.contact_sets):
        is_plain = passage.time == kick.model.dt / 2
        loads = when(kick.lingers & is_plain, calm, loads[:count]) + loads[count:]
    # Rows that contradict each other would pile up force from step to step without end.
    return when(memory.unconverged >= _PATIENCE, lambda x: tuple(own / 2 for own in x), loads)


def _closed_books(kick: Kick, passage: Passage, broken: Array) -> Books:
    assert passage.books is not None
    newly = (broken & ~kick.memory.broken)[kick.model.topology.row_joints]
    snapped = where(newly, ledger.spring_energies(kick), 0.0).sum()
    applied = ledger.timed_work(kick, passage.configuration)
    work = kick.memory.work + (passage.books.work + jnp.array([snapped, applied]))
    return passage.books._replace(work=work)


def _faults(kick: Kick, passage: Passage, memory: Memory) -> Array:
    model, joints = kick.model, kick.mechanism
    status = flag(memory.unconverged >= _PATIENCE, Status.UNCONVERGED)
    status |= flag(passage.overrun, Status.TOO_MANY_IMPACTS)
    status |= flag(overflows(memory), Status.TOO_MANY_CONTACTS)
    if joints is not None:
        status |= flag(joints.worst(joints.error) > _PARTED, Status.JOINT_PARTED)
    if model.strands is not None:
        stretch = -kick.gaps[model.topology.rope_table].gap.min() - 10 * kick.small.skin
        status |= flag(stretch > _PARTED * model.strands.size.sum(), Status.JOINT_PARTED)
    return status
