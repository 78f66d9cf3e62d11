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

from jaxsim._math.spatial import Array, angular, join, linear, minmod, where
from jaxsim._model.motion import Velocity
from jaxsim._model.stacking import indices
from jaxsim._model.types import Commands, Model, Shown, State, Status
from jaxsim._physics import attempts, clearing
from jaxsim._physics.attempts import Attempt
from jaxsim._physics.collision.pools import overflows
from jaxsim._physics.dynamics import clips, loads
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.dynamics.links import link_poses, link_twists
from jaxsim._physics.dynamics.loads import Purpose, WholeStep
from jaxsim._physics.edits import take_edits
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import take, with_rows
from jaxsim._physics.reports import ledger, readings, sensors
from jaxsim._physics.reports.events import Journal
from jaxsim._physics.reports.readings import Readings
from jaxsim._physics.step import Control, flag
from jaxsim._physics.time_loops import (
    checkpoint_spacing,
    repeat_until,
    repeat_while,
    scan_in_groups,
)

_LOST = 0.01  # Of a body's size.


def _velocity_now(kick: Kick) -> Velocity:
    """The mean of two chords is a little shorter than the tangent. In the plane the joints that are
    rows restore it, which makes the speed on a rod exact."""
    if kick.mechanism is None or not kick.model.topology.is_planar:
        return kick.now
    return kick.mechanism.constrain(kick.now)[0]


def _twists_shown(kick: Kick) -> Twists:
    model, memory = kick.model, kick.memory
    if model.options.integrator == "leapfrog":
        velocity = _velocity_now(kick)
    else:  # Half a step behind the poses, even if an impact has dated the velocity otherwise.
        velocity = kick.old + kick.acceleration * (memory.owed - model.dt / 2)
    return kick.twists(velocity)


def _synchronise(state: State, kick: Kick, twists: Twists) -> State:
    """With the links' motion brought up to date."""
    model, memory, forest = kick.model, state.memory, kick.model.topology.forest
    pose = link_poses(model, kick.posture.pose)
    twist = link_twists(model, kick.posture.pose, twists.bodies)
    if model.topology.is_planar:  # The first sample is as given, even if the joints forbid that.
        twist = where(memory.steps == 0, join(state.velocity, state.angular_velocity), twist)
    coordinates = memory.coordinates
    if forest.dof_of:
        joints, dofs = indices(list(forest.dof_of.items())).T
        coordinates = with_rows(coordinates, joints, memory.configuration.angles[dofs])
    finite = jnp.array([jnp.isfinite(x).all() for x in (*pose, twist)])
    lost = (jnp.abs(memory.rounding) > _LOST * model.bodies.size[forest.roots, None]).any()
    return dataclasses.replace(
        state,
        time=memory.steps * kick.step.dt,
        status=state.status
        | flag(~finite.all(), Status.NON_FINITE)
        | flag(overflows(kick.memory), Status.TOO_MANY_CONTACTS)
        | flag(kick.has_failed, Status.STEP_TOO_LONG)
        | flag(lost, Status.LOST_PRECISION),
        position=pose.position,
        rotation=pose.rotation,
        velocity=linear(twist),
        angular_velocity=angular(twist),
        memory=memory._replace(shown=Shown(pose, twist), coordinates=coordinates),
    )


def _catch_up(state: State, kick: Kick, books: bool) -> State:
    """Bring the lagging velocity to the time of the poses, for good.

    This is done where a load starts or ends. One kick across that instant would show friction the
    mean of two forces.
    """
    memory = state.memory._replace(velocity=_velocity_now(kick), owed=jnp.zeros_like(kick.duration))
    if books:
        work = memory.work + ledger.kick_work(kick, memory.owed, moves=False)
        memory = memory._replace(work=work)
    return dataclasses.replace(state, memory=memory)


def _control(
    model: Model, state: State, commands: Commands, start: Array, purpose: Array
) -> Control:
    """A sample holds the last step's command, unless there has been none, or that is of a curve."""
    memory, pushes = state.memory, None

    def current(rows: Array, back: int = 0) -> Array:
        if len(rows) == 1:
            return rows[0]
        return take(rows, jnp.clip(memory.steps - start - back, 0, len(rows) - 1))

    held = memory.command
    if commands.flows is not None:  # The kick takes the mean of this and the last command.
        coming, last, earlier = (current(commands.rows, back) for back in range(3))
        held += where(
            commands.flows & (purpose == Purpose.READ), minmod(coming - last, last - earlier), 0.0
        )
    command = clips.with_tracks(model, memory.steps, current(commands.rows), commands.given)
    command = where((purpose == Purpose.MOVE) | (memory.steps == 0), command, held)
    if commands.pushed is not None:
        pushes = jnp.zeros_like(memory.pushes).at[commands.pushed].add(current(commands.pushes))
    return Control(WholeStep(model.dt, memory.steps), command, pushes)


class _Stretch(NamedTuple):
    state: State
    journal: Journal | None
    sample: Readings
    left: Array  # () int32: the steps to take, and then the solves of the sample.
    attempt: Attempt | None  # At the coming step or sample, if its kick can be refused.


def _is_settled(now: _Stretch) -> Array:
    assert now.attempt is not None
    return ~now.attempt.goes_on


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
    books = readings.needs_books(fields)
    # Loads, and commands that flow, differ between the half step that is owed and the instant,
    # which takes its own solve.
    differ = topology.has_loads or commands.flows is not None
    later = readings.FORCE_FIELDS.intersection(fields) if differ else frozenset()
    solves = 2 if later else 1
    windows = topology.loads.windows if model.options.integrator == "leapfrog" else 0
    # Whoever asks for the depths of contacts is shown the overlap as it is.
    clears = clearing.can_overlap(topology) and "contact_depth" not in fields
    stops = sensors.most_stops(topology, fields)
    # The most in a stretch. Each edge of a window changes a push's level at two steps, at most.
    ticks = (longest or 0) + solves + min(4 * windows + stops, longest or 0)
    spacing = 0 if longest is None else checkpoint_spacing(ticks * len(counts))

    def tick(now: _Stretch) -> _Stretch:
        state, memory = now.state, now.state.memory
        purpose = action = where(now.left > solves, np.int32(Purpose.MOVE), solves + 1 - now.left)
        end = memory.steps + jnp.maximum(now.left - solves, 0)
        begins = (now.left > solves) & (now.attempt is None or now.attempt.done == 0)
        if stops:
            due = begins & sensors.is_due(model, state, end, fields)
            purpose = action = where(due, np.int32(Purpose.SYNC), action)
        if windows:
            lags = (
                begins
                & (memory.owed != 0)
                & loads.switches(model, WholeStep(model.dt, memory.steps))
            )
            purpose = where(lags, np.int32(Purpose.SYNC), purpose)
            action = where(lags, np.int32(solves + 1), action)
        control = _control(model, state, commands, start, purpose)
        trial = attempts.try_kick(model, state, control, purpose, now.attempt)
        kick = trial.kick
        seldom = dataclasses.replace(kick, model=kick.model.rolled())

        def step(now: _Stretch) -> _Stretch:
            state, journal, attempt = trial.move(now.state, now.attempt, books, now.journal)
            left = now.left - (state.memory.steps - now.state.memory.steps)
            return _Stretch(state, journal, now.sample, left, attempt)

        def sample(now: _Stretch, twists: Twists, wanted: Collection[str]) -> _Stretch:
            found = readings.read(now.state, seldom, twists, control.command, wanted)
            return now._replace(sample=now.sample._replace(**found), left=now.left - 1)

        def synchronise(now: _Stretch) -> _Stretch:
            twists = _twists_shown(seldom)
            state = sensors.sense(_synchronise(now.state, seldom, twists), seldom, end, fields)
            sampled = sample(now._replace(state=state), twists, frozenset(fields) - later)
            # A stop for a sensor is not the stretch's own sample, which is still to come.
            return sampled._replace(left=where(due, now.left, sampled.left)) if stops else sampled

        actions: list[Callable[[_Stretch], _Stretch]] = [step, synchronise]
        if later:
            actions.append(lambda now: sample(now, kick.lagging, later))
        if windows:
            actions.append(lambda now: now._replace(state=_catch_up(now.state, seldom, books)))
        if now.attempt is None:
            return lax.switch(action, actions, now)
        state, attempt = trial.noted(state, now.attempt)
        action = where(attempt.goes_on, np.int32(len(actions)), action)
        actions.append(lambda same: same)
        if clears:
            is_buried = ~attempt.goes_on & clearing.is_needed(seldom)
            action = where(is_buried, np.int32(len(actions)), action)
            attempt = attempt._replace(goes_on=attempt.goes_on | is_buried)
            actions.append(lambda now: now._replace(state=clearing.clear(now.state, seldom)))
        return lax.switch(action, actions, now._replace(state=state, attempt=attempt))

    def turn(now: _Stretch) -> _Stretch:
        most = attempts.MOST + clearing.PASSES * clears
        return tick(now) if first is None else repeat_until(_is_settled, tick, now, most)

    first = attempts.first_attempt(model)
    blank = readings.blank_readings(topology, fields, model.dt.dtype)

    def stretch(carry: tuple[State, Journal | None], count: Array) -> tuple[Any, Readings]:
        now = _Stretch(*carry, blank, where(count < 0, np.int32(0), count + solves), first)
        if longest is None:
            now = lax.while_loop(lambda now: now.left > 0, tick, now)
        else:
            now = repeat_while(lambda now: now.left > 0, turn, now, ticks, spacing)
        return (now.state, now.journal), now.sample

    start_of_run = take_edits(model, state), journal
    (state, journal), samples = scan_in_groups(stretch, start_of_run, counts, spacing // ticks, -1)
    return state, journal, samples
