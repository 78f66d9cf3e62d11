"""A clip as rows of the model, and where it starts its bodies."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim._base.errors import suggest
from jaxsim._description import Clip, Description, Findings
from jaxsim._description.mass import MassProperties
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, apply, identity, origin, rotate
from jaxsim._math.tracks import joined, spans
from jaxsim._model.assembly import Motion
from jaxsim._model.specs import ClipSpec
from jaxsim._model.stacking import stack
from jaxsim._model.tree import beyond, grow_tree
from jaxsim._model.types import Playback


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
    position, velocity = (apply(playback.basis[index], own) for own in numbers)
    rotation, spin = playback.rotations.at(time, span)
    local = Motion(Pose(position, rotation), velocity, spin)
    return _carried(fixed_on(parent, _row(playback.base, index)), local)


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
    if (tracks := joined(numbers)) is None:
        return Cued()
    spec = ClipSpec(
        tuple(clip.commands),
        tuple(0 if carrier.parent is None else carrier.parent + 1 for carrier in clip.carriers),
        tuple((rider.body, rider.carrier + 1) for rider in clip.riders),
        *(tuple(len(track.times) for track in tracks) for tracks in (numbers, rotations)),
    )
    seats = [rider.pose.then(Pose(masses[rider.body].centre, identity())) for rider in clip.riders]
    playback = Playback(
        clip.clock,
        tracks,
        joined(rotations),
        stack([carrier.base for carrier in clip.carriers], origin()),
        stack([carrier.basis for carrier in clip.carriers], np.eye(3)),
        stack(seats, origin()),
    )
    return Cued(spec, playback, _starts(spec, playback), clip.clock.start > 0)


def _starts(spec: ClipSpec, playback: Playback) -> tuple[Motion, ...]:
    time, motions = playback.clock.read(0.0)[0], [Motion(origin(), np.zeros(3), np.zeros(3))]
    parts = spans(spec.numbers)[len(spec.actuators) :].reshape(-1, 3, 2)
    for index, (parent, span) in enumerate(zip(spec.parents, spans(spec.rotations), strict=True)):
        values, rates = spatial.array([playback.numbers.at(time, own) for own in parts[index]]).T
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
