"""Plays the model's clip: commands for actuators, and the next pose of each body that rides it."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, dot, join, linear, norm, where
from jaxsim._math.tracks import spans
from jaxsim._model.assembly import Motion
from jaxsim._model.clips import carrier_at, fixed_on
from jaxsim._model.stacking import indices
from jaxsim._model.types import Model, Playback
from jaxsim._physics.loops import collect, fold, put, take, with_rows


def _numbers(playback: Playback, tracks: np.ndarray, time: Array) -> tuple[Array, Array]:
    return collect(lambda track: playback.numbers.at(time, take(tracks, track)), len(tracks))


def with_tracks(model: Model, steps: Array, command: Array, given: Array) -> Array:
    """The commands of the coming step. Those that are not `given` follow their tracks."""
    spec, playback = model.topology.clip, model.playback
    if playback is None or not spec.actuators:
        return command
    # A command holds for a whole step, so it takes the value at the step's middle.
    time, played = playback.clock.read((steps + 0.5) * model.dt)[0], indices(spec.actuators)
    values = _numbers(playback, spans(spec.numbers)[: len(played)], time)[0]
    return where(given, command, with_rows(command, played, values))


def _carriers(model: Model, playback: Playback, time: Array) -> Motion:
    """The world, and then each carrier."""
    spec = model.topology.clip
    values, rates = _numbers(playback, spans(spec.numbers)[len(spec.actuators) :], time)
    numbers, turns = (values.reshape(-1, 3), rates.reshape(-1, 3)), spans(spec.rotations)

    def place(motions: Motion, index: Array, parent: Array) -> Motion:
        own, span = take((numbers, turns), index)
        motion = carrier_at(playback, index, take(motions, parent), own, span, time)
        return put(motions, index + 1, motion)

    zeros = jnp.zeros((len(turns) + 1, 3), time.dtype)
    still = Motion(Pose(zeros, join(zeros, zeros[:, :1] + 1)), zeros, zeros)
    return fold(place, still, indices(list(enumerate(spec.parents))))


def _chord(old: Pose, new: Pose, dt: Array) -> Array:
    """The steady twist that leads from one pose to the other."""
    turn = spatial.compose(new.rotation, spatial.inverse(old.rotation))
    sine = norm(turn[:3])
    angle = where(sine > 0, spatial.divide(spatial.angle_of(sine, turn[3]), sine, sine > 0), 1.0)
    return join(new.position - old.position, 2 * angle * turn[:3]) / dt


def steer(model: Model, steps: Array, pose: Pose, twist: Array) -> tuple[Array, Pose | None]:
    """The roots' twists that take the riders to their next poses, and those poses."""
    playback, seated, dt = model.playback, model.topology.clip.riders, model.dt
    if playback is None or not seated:
        return twist, None
    elapsed = (steps + 1) * dt
    time, pace = playback.clock.read(elapsed)
    carriers = _carriers(model, playback, time)

    def aim(
        found: tuple[Array, Pose], rider: Array, carrier: Array, body: Array, slot: Array
    ) -> Array:
        (old, size), before = take((pose, model.bodies.size), body), take(twist, slot)
        new, *rates = fixed_on(take(carriers, carrier), take(playback.seats, rider))
        new = new._replace(rotation=where(dot(new.rotation, old.rotation) < 0, -1, 1) * new[1])

        def speed(twist: Array) -> Array:
            return norm(linear(twist)) + size * norm(angular(twist))

        chord, tangent = _chord(old, new, dt), pace * join(*rates)
        # A jump, as where a loop starts over, is no motion: it would hurl whatever it touched.
        jumps = speed(chord) > 2 * (speed(before) + speed(tangent))
        rounding = norm(new.position) + size + speed(tangent) * (playback.clock.start + elapsed)
        steady = speed(chord - tangent) * dt <= 4 * jnp.finfo(dt.dtype).eps * rounding
        return put(found[0], slot, where(jumps | steady, tangent, chord)), put(found[1], body, new)

    table = indices([(index, carrier) for index, (_, carrier) in enumerate(seated)])
    bodies = model.topology.forest.with_slots(riders(model))
    return fold(aim, (twist, pose), np.column_stack([table, bodies]))


def riders(model: Model) -> np.ndarray:
    """Their bodies."""
    return model.topology.forest.body_of[[link for link, _ in model.topology.clip.riders]]


def arrive(model: Model, pose: Pose, goal: Pose | None) -> Pose:
    """Riders end each step exactly on their tracks."""
    if goal is None:
        return pose
    return fold(lambda pose, body: put(pose, body, take(goal, body)), pose, riders(model))
