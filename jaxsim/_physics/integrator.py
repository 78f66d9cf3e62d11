"""The loop over steps and samples.

Velocities are kept half a step behind the poses, which makes semi-implicit Euler second order. To
report them at the time of the poses takes another kick, so every stretch of steps ends with a
force solve that moves nothing. It is never kept: how often a run is sampled does not change it.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, angular, join, linear, minmod, where
from jaxsim._model.motion import Velocity
from jaxsim._model.stacking import indices
from jaxsim._model.types import Commands, Model, Shown, State, Status
from jaxsim._physics import attempts, clearing
from jaxsim._physics.attempts import Attempt
from jaxsim._physics.collision.pools import overflows, with_pools_of, without_guests
from jaxsim._physics.dynamics import clips, loads
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.dynamics.links import link_poses, link_twists
from jaxsim._physics.dynamics.loads import Purpose, WholeStep
from jaxsim._physics.edits import take_edits
from jaxsim._physics.feedback import Feedback, Law, ask
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import take, when, with_rows
from jaxsim._physics.reports import ledger, readings, sensors
from jaxsim._physics.reports.events import Journal
from jaxsim._physics.reports.readings import Readings
from jaxsim._physics.step import Control, flag, loaded_anywhere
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


class Progress(NamedTuple):
    """What a run carries from one call to the next."""

    state: State
    journal: Journal | None = None
    feedback: Feedback | None = None  # If it has a controller.


class Schedule(NamedTuple):
    """Take `counts[i]` steps and then a sample for each i, or neither if that is negative."""

    counts: Array
    commands: Commands
    start: Array  # () int32: the step at which their rows begin.
    law: Law | None = None  # With one, only their pushes are read.


def _row(rows: Array, index: Array) -> Array:
    return rows[0] if len(rows) == 1 else take(rows, jnp.clip(index, 0, len(rows) - 1))


def _coming_command(model: Model, run: Progress, schedule: Schedule) -> Array:
    steps, commands = run.state.memory.steps, schedule.commands
    if run.feedback is None or schedule.law is None:
        command, given = _row(commands.rows, steps - schedule.start), commands.given
    else:
        command, given = run.feedback.command, np.array(schedule.law.given, bool)
    return clips.with_tracks(model, steps, command, given)


def _control(model: Model, run: Progress, schedule: Schedule, purpose: Array) -> Control:
    """A sample holds the last step's command, unless there has been none, or that is of a curve."""
    memory, commands, pushes = run.state.memory, schedule.commands, None
    held, index = memory.command, memory.steps - schedule.start
    if commands.flows is not None:  # The kick takes the mean of this and the last command.
        coming, last, earlier = (_row(commands.rows, index - back) for back in range(3))
        held += where(
            commands.flows & (purpose == Purpose.READ), minmod(coming - last, last - earlier), 0.0
        )
    command = _coming_command(model, run, schedule)
    command = where((purpose == Purpose.MOVE) | (memory.steps == 0), command, held)
    if commands.pushed is not None:
        pushes = jnp.zeros_like(memory.pushes).at[commands.pushed].add(_row(commands.pushes, index))
    return Control(WholeStep(model.dt, memory.steps), command, pushes)


class _Stretch(NamedTuple):
    """The steps up to a sample. A controller cuts them into legs, and sees the end of each."""

    state: State
    journal: Journal | None
    feedback: Feedback | None
    sample: Readings
    left: Array  # () int32: the steps of this leg, and then the solves of its sample.
    beyond: Array | None  # () int32: the steps after this leg, or -1 if it is the last.
    attempt: Attempt | None  # At the coming step or sample, if its kick can be refused.
    lead: Array  # () int32: as in `repeat_until`.

    @property
    def progress(self) -> Progress:
        return Progress(self.state, self.journal, self.feedback)


def _is_settled(now: _Stretch) -> Array:
    assert now.attempt is not None
    return ~now.attempt.goes_on


def _with_leg(now: _Stretch, count: Array, solves: int) -> _Stretch:
    """The first leg of `count` steps, or none if that is negative."""
    leg, beyond = count, None
    if now.feedback is not None:
        steps = now.state.memory.steps
        wait = now.feedback.due - steps
        # The very first sample shows the forces of the first command, so that must be known.
        stops = (wait < count) | ((wait == 0) & (steps == 0) & (count == 0))
        leg, beyond = where(stops, wait, count), where(stops, count - wait, np.int32(-1))
        is_lost = (leg > 0) & jnp.isnan(now.feedback.command).any()  # Limits might hide that.
        status = now.state.status | flag(is_lost, Status.NON_FINITE)
        now = now._replace(state=dataclasses.replace(now.state, status=status))
    return now._replace(left=where(count < 0, np.int32(0), leg + solves), beyond=beyond)


def _after_leg(model: Model, law: Law, solves: int, now: _Stretch) -> _Stretch:
    assert now.feedback is not None
    steps = now.state.memory.steps
    feedback = when(
        steps == now.feedback.due,
        lambda last: ask(law, last, model, now.sample, steps),
        now.feedback,
    )
    return _with_leg(now._replace(feedback=feedback), now.beyond, solves)


def simulate(
    model: Model,
    run: Progress,
    schedule: Schedule,
    recorded: frozenset[str],
    longest: int | None,
    shows_overlap: bool = False,
) -> tuple[Progress, Readings]:
    """The samples hold the `recorded` fields. Overlap is cleared first, unless it is to be shown.

    `longest` bounds the counts. Without it they need no recompiling, but reverse mode cannot run.
    """
    topology, (counts, commands, _, law) = model.topology, schedule
    watched = frozenset(() if law is None else law.fields)
    fields = (recorded - {"controls"}) | watched
    books = readings.needs_books(fields)
    # Loads, and commands that flow, differ between the half step that is owed and the instant,
    # which takes its own solve.
    differ = topology.has_loads or commands.flows is not None
    later = readings.FORCE_FIELDS.intersection(fields) if differ else frozenset()
    solves = 2 if later else 1
    windows = topology.loads.windows if model.options.integrator == "leapfrog" else 0
    clears = clearing.can_overlap(topology) and not shows_overlap
    stops = sensors.most_stops(topology, fields)
    # The most in a stretch. Each edge of a window changes a push's level at two steps, at most.
    legs = 1 if law is None else 2 + (longest or 0) // law.every
    ticks = (longest or 0) + legs * solves + min(4 * windows + legs * stops, longest or 0)
    spacing = 0 if longest is None else checkpoint_spacing(ticks * len(counts))

    def act(now: _Stretch) -> _Stretch:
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
        control = _control(model, now.progress, schedule, purpose)
        trial = attempts.try_kick(model, state, control, purpose, now.attempt)
        kick = trial.kick
        if topology.pools:
            state = dataclasses.replace(state, memory=with_pools_of(memory, kick.memory))
            now = now._replace(state=state)
        seldom = dataclasses.replace(kick, model=kick.model.rolled())

        def step(now: _Stretch) -> _Stretch:
            state, journal, attempt = trial.move(now.state, now.attempt, books, now.journal)
            left = now.left - (state.memory.steps - now.state.memory.steps)
            return now._replace(state=state, journal=journal, left=left, attempt=attempt)

        def sample(now: _Stretch, twists: Twists, wanted: frozenset[str]) -> _Stretch:
            def read(own: frozenset[str], into: Readings) -> Readings:
                found = readings.read(now.state, seldom, twists, control.command, own)
                return into._replace(**found)

            if now.beyond is None:
                return now._replace(sample=read(wanted, now.sample), left=now.left - 1)
            rest, seen = (
                functools.partial(read, wanted - watched),
                read(wanted & watched, now.sample),
            )
            return now._replace(sample=when(now.beyond < 0, rest, seen), left=now.left - 1)

        def synchronise(now: _Stretch) -> _Stretch:
            twists = _twists_shown(seldom)
            state = sensors.sense(_synchronise(now.state, seldom, twists), seldom, end, fields)
            sampled = sample(now._replace(state=state), twists, fields - later)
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

    def settle(now: _Stretch) -> _Stretch:
        most = attempts.MOST + clearing.PASSES * clears
        if first is None:
            return act(now)
        # Scenes wait for each other before a sample, so that the register takes it only once.
        now, lead = repeat_until(_is_settled, lambda x: x.left > solves, act, now, now.lead, most)
        return now._replace(lead=lead)

    def tick(now: _Stretch) -> _Stretch:
        now = act(now) if longest is None else settle(now)
        if law is None:
            return now
        return when(now.left == 0, functools.partial(_after_leg, model, law, solves), now)

    first = attempts.first_attempt(model)
    blank = readings.blank_readings(topology, fields, model.dt.dtype)

    def stretch(run: Progress, count: Array) -> tuple[Progress, Readings]:
        now = _with_leg(_Stretch(*run, blank, count, None, first, jnp.int32(0)), count, solves)
        if longest is None:
            now = lax.while_loop(lambda now: now.left > 0, tick, now)
        else:
            now = repeat_while(lambda now: now.left > 0, tick, now, ticks, spacing)
        sample = now.sample._replace(**dict.fromkeys(watched - recorded))
        if "controls" in recorded:
            sample = sample._replace(controls=_coming_command(model, now.progress, schedule))
        return now.progress, sample

    state = take_edits(model, run.state)
    memory = state.memory._replace(loaded=loaded_anywhere(topology))
    run = run._replace(state=dataclasses.replace(state, memory=memory))
    run, samples = scan_in_groups(stretch, run, counts, spacing // ticks, -1)
    memory = without_guests(topology, run.state.memory)._replace(loaded=())
    return run._replace(state=dataclasses.replace(run.state, memory=memory)), samples
