"""The step: one kick, then one drift."""

from __future__ import annotations

import dataclasses
import functools

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, Pose, dot, linear, norm, where
from jaxsim._model.types import Books, Memory, Model, State, Status
from jaxsim._physics.collision.pools import overflows
from jaxsim._physics.dynamics import clips, loads
from jaxsim._physics.dynamics.bodies import carry, drift
from jaxsim._physics.dynamics.drives import advance_set_points
from jaxsim._physics.forces import Kick
from jaxsim._physics.impacts import Passage, departure, first_impact, move_through_impacts
from jaxsim._physics.loops import collect, rarely, when
from jaxsim._physics.reports import ledger
from jaxsim._physics.reports.events import Journal, note_step

_PATIENCE = 50  # Steps in a row that a solve may stay far from converged.
_CALM = 0.25  # The share of a lingering change of load that is kept. Twice that is too much.
_PARTED = 0.02  # Of a joint's size or the ropes' length, or radians.


def flag(condition: Array, status: Status) -> Array:
    return where(condition, np.int32(status), np.int32(0))


def _still_sliding(model: Model, memory: Memory, kick: Kick) -> tuple[Array, ...]:
    """The contacts that slip, and will not come to a stop in the next kick."""

    def slides(table: int, row: Array) -> Array:
        rows = kick.reactions.tables[table].rows
        slip, change = (rows.rate(row, x)[1:] for x in (kick.solution.twist, kick.acceleration))
        return (dot(slip, slip + model.dt * change) > 0) & kick.slips(table, row)

    return tuple(
        collect(functools.partial(slides, index), len(table.rows), only=table.active)
        for index, table in enumerate(kick.reactions.tables[: len(memory.sliding)])
    )


def _calmed(
    model: Model, old: tuple[Array, ...], kick: Kick, passage: Passage
) -> tuple[Array, ...]:
    """The loads that the next step starts from.

    Part of each has only cancelled the last step's leftover speed. Applied again in full, that part
    makes a stack in space, whose slowest errors the sweeps turn round rather than remove, tremble.
    """
    count = 0 if model.topology.is_planar else len(model.topology.contact_sets)
    if not count:
        return passage.loads

    def calm(loads: tuple[Array, ...]) -> tuple[Array, ...]:
        return tuple(
            where((new[:, :1] > 0) & (own[:, :1] > 0), own + _CALM * (new - own), new)
            for new, own in zip(loads, old, strict=False)
        )

    is_plain = passage.time == model.dt / 2
    return when(kick.lingers & is_plain, calm, passage.loads[:count]) + passage.loads[count:]


def _remember_solve(model: Model, memory: Memory, kick: Kick, passage: Passage) -> Memory:
    far = kick.solution.residual > 0.1 * kick.small.push_out + 1e3 * kick.small.noise
    unconverged = where(far, memory.unconverged + 1, 0)
    # Rows that contradict each other would pile up force from step to step without end.
    kept = where(unconverged >= _PATIENCE, 0.5, 1.0)
    return memory._replace(
        loads=tuple(kept * own for own in _calmed(model, memory.loads, kick, passage)),
        sliding=_still_sliding(model, memory, kick),
        acceleration=linear(kick.acceleration)[: len(memory.acceleration)],
        unconverged=unconverged,
    )


def _travel(model: Model, pose: Pose, memory: Memory, kick: Kick, start: Passage) -> Passage:
    """To the step's end. If that takes no impact, its twists are those of the middle."""
    twist = kick.solution.twist
    end = drift(model, pose, twist, model.dt)
    plain = start._replace(time=model.dt / 2, pose=end, twist=carry(model, pose, end, twist))
    if start.books is not None:
        work = ledger.kick_work(model, pose, memory, kick, model.dt / 2, moves=True)
        plain = plain._replace(books=start.books._replace(work=work))
    if not kick.gaps:
        return plain

    def through_impacts(_: Passage) -> Passage:
        begun = start
        if start.books is not None:
            work = ledger.kick_work(model, pose, memory, kick, start.time, moves=True)
            begun = start._replace(books=start.books._replace(work=work))
        return move_through_impacts(model, memory, kick, begun, first)

    first = first_impact(model, kick)
    return rarely(first.wait <= model.dt, through_impacts, plain)


def _close_books(
    model: Model, pose: Pose, memory: Memory, kick: Kick, passage: Passage, broken: Array
) -> Books:
    assert passage.books is not None
    snapped = where(broken & ~memory.broken, ledger.spring_energies(model, kick), 0.0).sum()
    applied = 0.0
    if model.topology.has_loads:
        applied = loads.timed_work(model, memory.steps, pose, passage.pose)
    work = memory.books.work + (passage.books.work + jnp.array([snapped, applied]))
    return passage.books._replace(work=work)


def move(
    model: Model, state: State, kick: Kick, command: Array, books: bool, journal: Journal | None
) -> tuple[State, Journal | None]:
    """One step on from `state`, whose force solve is `kick`."""
    dt, old, pose = model.dt, kick.memory, Pose(state.position, state.rotation)
    joints = kick.reactions.mechanism
    surveyed = old._replace(headings=kick.headings)
    if joints is not None:
        surveyed = surveyed._replace(coordinates=joints.geometry.coordinate)
    start = departure(pose, kick, old.books if books else None)
    passage = _travel(model, pose, surveyed, kick, start)

    can_break = np.array([joint.can_break for joint in model.topology.joints], bool)
    impulse = norm(linear(dt / kick.duration * kick.reactions.joints + passage.jolts))
    broken = old.broken | (can_break & (impulse > model.joints.break_impulse))
    memory = _remember_solve(model, surveyed, kick, passage)._replace(
        steps=old.steps + 1,
        twist=passage.twist,
        owed=dt - passage.time,
        broken=broken,
        command=command,
        set_point=advance_set_points(model, old.set_point, command),
        books=_close_books(model, pose, old, kick, passage, broken) if books else old.books,
    )
    if dt.dtype != np.float64:
        travel = dt * linear(kick.solution.twist)
        rounding = lax.stop_gradient((pose.position + travel) - pose.position - travel)
        if kick.goal is not None:  # What rides a clip is put back on its track.
            rounding = rounding.at[clips.riders(model)].set(0.0)
        memory = memory._replace(rounding=memory.rounding + rounding)
    if journal is not None:
        journal = note_step(model, journal, old, kick, passage.struck, broken)

    status = state.status | flag(memory.unconverged >= _PATIENCE, Status.UNCONVERGED)
    status |= flag(passage.overrun, Status.TOO_MANY_IMPACTS)
    status |= flag(overflows(memory), Status.TOO_MANY_CONTACTS)
    if joints is not None:
        status |= flag(joints.worst(joints.error) > _PARTED, Status.JOINT_PARTED)
    if model.strands is not None:
        stretch = -kick.gaps[model.topology.rope_table].gap.min() - 10 * kick.small.skin
        status |= flag(stretch > _PARTED * model.strands.size.sum(), Status.JOINT_PARTED)
    position, rotation = clips.arrive(model, passage.pose, kick.goal)
    moved = dataclasses.replace(
        state, status=status, position=position, rotation=rotation, memory=memory
    )
    return moved, journal
