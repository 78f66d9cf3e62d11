"""The loop over steps and samples.

Velocities are kept half a step behind the poses, which makes semi-implicit Euler second order. To
report them at the time of the poses takes another kick, so every stretch of steps ends with a
force solve that moves nothing. It is never kept: how often a run is sampled does not change it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, Pose, angular, join, linear, where
from jaxsim._model.types import Commands, Model, State, Status
from jaxsim._physics.collision.pools import overflows
from jaxsim._physics.dynamics import clips, loads
from jaxsim._physics.dynamics.loads import Purpose
from jaxsim._physics.forces import Kick, solve_forces
from jaxsim._physics.loops import take
from jaxsim._physics.reports import ledger, readings, sensors
from jaxsim._physics.reports.events import Journal
from jaxsim._physics.reports.readings import Readings
from jaxsim._physics.reports.riders import follow_carriers
from jaxsim._physics.step import flag, move
from jaxsim._physics.time_loops import checkpoint_spacing, repeat_while, scan_in_groups

_LOST = 0.01  # Of a body's size.


def _twist_now(kick: Kick) -> Array:
    """The mean of two chords is a little shorter than the tangent. In the plane the joints restore
    it, which makes a pinned body's spin exact."""
    joints = kick.reactions.mechanism
    if joints is None or not joints.topology.is_planar:
        return kick.now
    return joints.constrain(kick.now)[0]


def _synchronise(model: Model, state: State, kick: Kick) -> State:
    memory = state.memory
    if model.options.integrator == "leapfrog":
        twist = _twist_now(kick)
    else:  # Half a step behind the poses, even if an impact has dated the twists otherwise.
        twist = memory.twist + (memory.owed - model.dt / 2) * kick.acceleration
    twist = where(memory.steps == 0, join(state.velocity, state.angular_velocity), twist)
    pose, twist = follow_carriers(model, Pose(state.position, state.rotation), twist)
    finite = jnp.array([jnp.isfinite(x).all() for x in (*pose, twist)])
    lost = (jnp.abs(memory.rounding) > _LOST * model.bodies.size[:, None]).any()
    return dataclasses.replace(
        state,
        time=memory.steps * model.dt,
        status=state.status
        | flag(~finite.all(), Status.NON_FINITE)
        | flag(overflows(kick.memory), Status.TOO_MANY_CONTACTS)
        | flag(lost, Status.LOST_PRECISION),
        position=pose.position,
        rotation=pose.rotation,
        velocity=linear(twist),
        angular_velocity=angular(twist),
        memory=memory._replace(reported=twist),
    )


def _catch_up(model: Model, state: State, kick: Kick, books: bool) -> State:
    """Bring the lagging twists to the time of the poses, for good.

    This is done where a push starts or ends. One kick across that instant would show friction the
    mean of two forces.
    """
    memory = state.memory._replace(twist=_twist_now(kick), owed=jnp.zeros_like(model.dt))
    if books:
        pose = Pose(state.position, state.rotation)
        work = ledger.kick_work(model, pose, state.memory, kick, memory.owed, moves=False)
        memory = memory._replace(books=memory.books._replace(work=memory.books.work + work))
    return dataclasses.replace(state, memory=memory)


def _resume(model: Model, state: State) -> State:
    """Take in any change that a user has made to the velocities."""
    memory = state.memory
    given = join(state.velocity, state.angular_velocity)
    memory = memory._replace(twist=memory.twist + (given - memory.reported))
    if model.options.integrator == "semi_implicit_euler":  # Its first kick is a whole step long.
        memory = memory._replace(owed=where(memory.steps == 0, model.dt / 2, memory.owed))
    return dataclasses.replace(state, memory=memory)


class _Stretch(NamedTuple):
    state: State
    journal: Journal | None
    sample: Readings
    left: Array  # () int32: the steps to take, and then the solves of the sample.


def simulate(
    model: Model,
    state: State,
    journal: Journal | None,
    commands: Commands,
    start: Array,
    counts: Array,
    fields: Collection[str],
    longest: int | None,
) -> tuple[State, Journal | None, Readings]:
    """Take `counts[i]` steps and a sample of `fields` for each i, or neither if negative.

    The rows of `commands` begin at step `start`.
    `longest` bounds the counts. Without it they need no recompiling, but reverse mode cannot run.
    """
    topology = model.topology
    books = readings.needs_books(topology, fields)
    # Loads differ between the half step that is owed and the instant, which takes its own solve.
    later = readings.FORCE_FIELDS.intersection(fields) if topology.has_loads else frozenset()
    solves = 2 if later else 1
    windows = topology.loads.windows if model.options.integrator == "leapfrog" else 0
    stops = sensors.most_stops(topology, fields)
    # The most in a stretch. Each edge of a window changes a push's level at two steps, at most.
    ticks = (longest or 0) + solves + min(4 * windows + stops, longest or 0)
    spacing = 0 if longest is None else checkpoint_spacing(ticks * len(counts))

    def tick(now: _Stretch) -> _Stretch:
        state, memory = now.state, now.state.memory
        purpose = action = where(now.left > solves, np.int32(Purpose.MOVE), solves + 1 - now.left)
        end = memory.steps + jnp.maximum(now.left - solves, 0)
        if stops:
            due = (now.left > solves) & sensors.is_due(model, state, end, fields)
            purpose = action = where(due, np.int32(Purpose.SYNC), action)
        if windows:
            lags = (now.left > solves) & (memory.owed != 0) & loads.switches(model, memory.steps)
            purpose = where(lags, np.int32(Purpose.SYNC), purpose)
            action = where(lags, np.int32(solves + 1), action)
        rows = commands.rows
        row = jnp.minimum(memory.steps - start, len(rows) - 1)
        command = rows[0] if len(rows) == 1 else take(rows, row)
        command = clips.with_tracks(model, memory.steps, command, commands.given)
        command = where((purpose == Purpose.MOVE) | (memory.steps == 0), command, memory.command)
        kick = solve_forces(model, state, command, purpose)

        def step(now: _Stretch) -> _Stretch:
            moved = move(model, now.state, kick, command, books, now.journal)
            return _Stretch(*moved, now.sample, now.left - 1)

        def sample(now: _Stretch, wanted: Collection[str]) -> _Stretch:
            found = readings.read(model, now.state, kick, wanted)
            return now._replace(sample=now.sample._replace(**found), left=now.left - 1)

        def synchronise(now: _Stretch) -> _Stretch:
            state = sensors.sense(model, _synchronise(model, now.state, kick), kick, end, fields)
            sampled = sample(now._replace(state=state), frozenset(fields) - later)
            # A stop for a sensor is not the stretch's own sample, which is still to come.
            return sampled._replace(left=where(due, now.left, sampled.left)) if stops else sampled

        actions: list[Callable[[_Stretch], _Stretch]] = [step, synchronise]
        if later:
            actions.append(lambda now: sample(now, later))
        if windows:
            actions.append(lambda now: now._replace(state=_catch_up(model, now.state, kick, books)))
        return lax.switch(action, actions, now)

    blank = readings.blank_readings(topology, fields, model.dt.dtype)

    def stretch(carry: tuple[State, Journal | None], count: Array) -> tuple[Any, Readings]:
        now = _Stretch(*carry, blank, where(count < 0, np.int32(0), count + solves))
        if longest is None:
            now = lax.while_loop(lambda now: now.left > 0, tick, now)
        else:
            now = repeat_while(lambda now: now.left > 0, tick, now, ticks, spacing)
        return (now.state, now.journal), now.sample

    start_of_run = _resume(model, state), journal
    (state, journal), samples = scan_in_groups(stretch, start_of_run, counts, spacing // ticks, -1)
    return state, journal, samples
