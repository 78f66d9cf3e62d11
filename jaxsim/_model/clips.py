"""A clip as rows of the model, what it holds at one time, and where it starts its bodies.

The functions of time take NumPy or JAX arrays, so that they serve the first state and the step.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxsim import _spatial as spatial
from jaxsim._description import Clip, Description, Findings, Track
from jaxsim._errors import suggest
from jaxsim._model.assembly import Motion
from jaxsim._model.mass import MassProperties
from jaxsim._model.rows import stack
from jaxsim._model.topology import ClipSpec
from jaxsim._model.tree import beyond, grow_tree
from jaxsim._model.types import Keys, Playback
from jaxsim._spatial import Array, Pose, apply, divide, identity, norm, origin, rotate, where


def clip_time(playback: Playback, elapsed: Array) -> tuple[Array, Array]:
    """The time within the clip, and how fast that runs: 1, 0 or -1."""
    time, duration = playback.start + elapsed, playback.duration
    laps = spatial.namespace(time).floor(divide(time, duration, playback.repeats))
    back, over = playback.reverses & (laps % 2 == 1), ~playback.repeats & (time >= duration)
    time = where(over, duration, time - laps * duration)
    return where(back, duration - time, time), where(over, 0.0, where(back, -1.0, 1.0))


def spans(counts: Sequence[int]) -> np.ndarray:
    """The first and the last key of each track."""
    ends = np.cumsum(counts, dtype=np.int32)
    return np.column_stack([ends - counts, ends - 1]).astype(np.int32)


def _latest_key(keys: Keys, span: Array, time: Array) -> tuple[Array, Array, Array]:
    """Its value and rate, and the time since. Before the first key, nothing changes."""
    key, last = span[0], span[1]
    for bit in reversed(range((len(keys.times) - 1).bit_length())):
        later = where(key + 2**bit < last, key + 2**bit, last)
        key = where(keys.times[later] <= time, later, key)
    since = time - keys.times[key]
    return keys.values[key], where(since < 0, 0.0, keys.rates[key]), since


def number_at(playback: Playback, span: Array, time: Array) -> tuple[Array, Array]:
    """A track's value, and its rate."""
    value, rate, since = _latest_key(playback.numbers, span, time)
    return value + since * rate, rate


def _carried(parent: Motion, local: Motion) -> Motion:
    """The motion of a frame that moves within another."""
    pose, turn = parent.pose.then(local.pose), parent.pose.rotation
    velocity = parent.velocity_at(pose.position) + rotate(turn, local.velocity)
    return Motion(pose, velocity, parent.spin + rotate(turn, local.spin))


def fixed_on(parent: Motion, pose: Pose) -> Motion:
    placed = parent.pose.then(pose)
    return Motion(placed, parent.velocity_at(placed.position), parent.spin)


def _row(poses: Pose, index: Array) -> Pose:
    return Pose(poses.position[index], poses.rotation[index])


def carrier_at(
    playback: Playback,
    index: Array,
    parent: Motion,
    numbers: tuple[Array, Array],
    span: Array,
    time: Array,
) -> Motion:
    """One carrier, from the values and rates of its position and the span of its rotation."""
    rotation, spin, since = _latest_key(playback.rotations, span, time)
    turned = spatial.about(spatial.unit(spin, (0, 0, 0)), since * norm(spin))
    position, velocity = (apply(playback.basis[index], own) for own in numbers)
    local = Motion(
        Pose(position, spatial.compose(rotation, turned)), velocity, rotate(rotation, spin)
    )
    return _carried(fixed_on(parent, _row(playback.base, index)), local)


def _keys(track: Track) -> Keys:
    times, values = track
    if len(times) == 1:  # Only these can be traced.
        return Keys(times, values, np.zeros((1, 3) if values.ndim == 2 else 1))
    lengths = np.diff(times, append=times[-1])
    if values.ndim == 1:
        return Keys(times, values, divide(np.diff(values, append=0), lengths, lengths > 0))
    from scipy.spatial.transform import Rotation

    turns = Rotation.from_quat(values).inv() * Rotation.from_quat(np.roll(values, -1, axis=0))
    return Keys(times, values, divide(turns.as_rotvec(), lengths[:, None], lengths[:, None] > 0))


def _joined(tracks: Sequence[Track]) -> Keys | None:
    keys = list(map(_keys, tracks))
    return jax.tree.map(lambda *x: spatial.namespace(x).concatenate(x), *keys) if keys else None


class Cued(NamedTuple):
    """A clip, ready to play."""

    spec: ClipSpec = ClipSpec()
    playback: Playback | None = None
    starts: tuple[Motion, ...] = ()  # Of its riders' centres of mass.
    resumes: bool = False


def find_clip(scene: Description, name: str, findings: Findings) -> Clip:
    names = [clip.id for clip in scene.clips]
    if not isinstance(name, str) or name not in names:
        raise findings.error("clip", f"no clip named {name!r}. {suggest(name, names)}")
    return scene.clips[names.index(name)]


def cue(clip: Clip, masses: Sequence[MassProperties]) -> Cued:
    numbers = [*clip.commands.values(), *(t for own in clip.carriers for t in own.position)]
    rotations = [carrier.rotation for carrier in clip.carriers]
    if not numbers:
        return Cued()
    spec = ClipSpec(
        tuple(clip.commands),
        tuple(0 if carrier.parent is None else carrier.parent + 1 for carrier in clip.carriers),
        tuple((rider.body, rider.carrier + 1) for rider in clip.riders),
        *(tuple(len(track.times) for track in tracks) for tracks in (numbers, rotations)),
    )
    seats = [rider.pose.then(Pose(masses[rider.body].centre, identity())) for rider in clip.riders]
    playback = Playback(
        np.float64(clip.start),
        np.float64(clip.duration),
        np.bool_(clip.wrap != "once" and clip.duration > 0),
        np.bool_(clip.wrap == "ping-pong"),
        _joined(numbers),
        _joined(rotations),
        stack([carrier.base for carrier in clip.carriers], origin()),
        stack([carrier.basis for carrier in clip.carriers], np.eye(3)),
        stack(seats, origin()),
    )
    return Cued(spec, playback, _starts(spec, playback), clip.start > 0)


def _starts(spec: ClipSpec, playback: Playback) -> tuple[Motion, ...]:
    time, motions = clip_time(playback, 0.0)[0], [Motion(origin(), np.zeros(3), np.zeros(3))]
    parts = spans(spec.numbers)[len(spec.actuators) :].reshape(-1, 3, 2)
    for index, (parent, span) in enumerate(zip(spec.parents, spans(spec.rotations), strict=True)):
        values, rates = spatial.array([number_at(playback, own, time) for own in parts[index]]).T
        motions.append(carrier_at(playback, index, motions[parent], (values, rates), span, time))
    return tuple(
        fixed_on(motions[carrier], _row(playback.seats, index))
        for index, (_, carrier) in enumerate(spec.riders)
    )


def with_first_velocities(scene: Description, cued: Cued) -> Description:
    """Riders take the clip's velocities, as their written poses see them, for joints to pass on.

    A saved scene keeps its own: at a key they are the mean of two, as all that they drag are.
    """
    bodies = list(scene.bodies)
    for (row, _), start in zip(cued.spec.riders, cued.starts, strict=True):
        back = spatial.compose(bodies[row].pose.rotation, spatial.inverse(start.pose.rotation))
        velocity, spin = rotate(back, start.velocity), rotate(back, start.spin)
        bodies[row] = dataclasses.replace(bodies[row], velocity=velocity, angular_velocity=spin)
    return scene if cued.resumes else dataclasses.replace(scene, bodies=bodies)


def moved_to_start(scene: Description, cued: Cued, motions: Sequence[Motion]) -> list[Motion]:
    """Each rider goes to where the clip starts it, with all that hangs from it."""
    moved, branches = list(motions), grow_tree(scene) if cued.starts else []
    for (row, _), start in zip(cued.spec.riders, cued.starts, strict=True):
        shift = start.pose.then(motions[row].pose.inverse())
        hanging = beyond(branches, row)
        for body in hanging + [own.body for own in scene.frames if own.carrier in hanging]:
            pose, *rates = motions[body]
            moved[body] = Motion(shift.then(pose), *(rotate(shift.rotation, x) for x in rates))
    return moved
