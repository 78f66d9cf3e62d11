"""Rig's clips and tracks: commands for actuators, and paths for kinematic bodies."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from pydantic import Field

from jaxsim._description import Carrier, Clip, Description, Findings, Rider
from jaxsim._formats.records import Whole
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.entities import Entity, Stage
from jaxsim._formats.rig.joints import coordinate_unit, effort_unit
from jaxsim._math import spatial
from jaxsim._math.spatial import norm, origin
from jaxsim._math.tracks import Clock, Track, held, through

_PARTS = ("position.x", "position.y", "position.z")
_STRIDES = {"target": 1, "position": 3, "rotation": 4} | dict.fromkeys(_PARTS, 1)

_ByProperty = dict[str, list[Track]]


class ClipRecord(schema.Component):
    """An animation, which plays when `clip=` names its entity.

    Attributes:
        duration: In seconds.
        wrap: What follows: `once` holds the last values, `loop` starts again, and `ping-pong` runs
            backwards and then forwards again.
    """

    key = "rig.anim.clip"
    duration: float = Field(ge=0)
    wrap: Literal["once", "loop", "ping-pong"] = "once"


class ClipExtension(schema.Component):
    """How far a clip had played when the scene was saved."""

    key = "x.jaxsim.clip"
    elapsed: float = Field(0.0, ge=0)


class TrackRecord(schema.Component):
    """Keys for an actuator, or for a kinematic body or an entity above one.

    An actuator takes the value at the middle of each step, unless `controls=` names it. A kinematic
    body starts where the clip puts it, with all that is jointed to it, and is exactly on its track
    after every step. It pushes and carries what it touches, and that counts as `external_work`. At
    a key its velocity changes within one step, and the sample there reports the mean. A jump, or a
    move of under a step, places it without giving it speed. Kinematic bodies below it move with it.

    Attributes:
        clip: The id of its clip.
        target: The id of what it animates.
        property_key: `target` for an actuator; or `position`, `position.x` (y, z) or `rotation`,
            relative to the parent. A part overrides that part of a `position` track. A rotation
            turns steadily by the shorter arc. Any other track is not played, and is warned of.
        times: In seconds. The track is linear between them, and constant before and after. A
            repeated time makes a jump.
        values: In the document's units, with angles in degrees. They are not parameters.
        stride: Numbers in each key: 3 for `position`, 4 for `rotation`, and otherwise 1.
    """

    key = "rig.anim.track"
    clip: str | None
    target: str | None
    property_key: str
    times: list[float]
    values: list[float]
    stride: Whole


def _tracks(entity: Entity, record: TrackRecord, findings: Findings) -> list[Track]:
    """Three for a position, and otherwise one."""

    def require(condition: bool, field: str, message: str) -> None:
        findings.require(condition, entity.place(TrackRecord, field), message)

    name, stride = record.property_key, _STRIDES[record.property_key]
    times, values = np.array(record.times, float), np.array(record.values, float)
    require(record.stride == stride, "stride", f"found {record.stride}. Write {stride} for {name}.")
    require(len(times) > 0, "times", "it is empty. Write at least one time.")
    for late in np.flatnonzero(np.diff(times) < 0):
        require(False, "times", f"{times[late + 1]:g} follows {times[late]:g}. Sort the keys.")
    message = f"found {len(values)} numbers. Write {stride * len(times)}: {stride} for each time."
    require(len(values) == stride * len(times), "values", message)
    values = values.reshape(-1, stride)
    if name != "rotation":
        return [through(times, column) for column in values.T]
    for bad in np.flatnonzero(abs(norm(values) - 1) > 1e-3):
        message = f"the rotation at {times[bad]:g} s does not have the length 1."
        require(False, "values", f"{message} Write a unit quaternion, x, y, z, w.")
    return [through(times, spatial.unit(values, spatial.identity()))]


def _carrier(entity: Entity, tracks: _ByProperty, carriers: list[Entity], top: Entity) -> Carrier:
    """What its tracks leave out stays as its transform has it."""
    transform = entity.get(schema.Transform) or schema.Transform.model_construct()
    whole = tracks.get("position") or list(map(held, transform.position))
    position = [tracks.get(name, [own])[0] for name, own in zip(_PARTS, whole, strict=True)]
    rotation = spatial.unit(spatial.array(transform.rotation), spatial.identity())
    parent = entity.parent or top
    above = next((e for e in _chain(parent) if e in carriers), None)
    return Carrier(
        entity.id,
        None if above is None else carriers.index(above),
        (origin() if above is None else above.pose.inverse()).then(parent.pose),
        spatial.matmul(spatial.matrix(parent.pose.rotation).T, parent.basis),
        position,
        tracks.get("rotation", [held(rotation)])[0],
    )


def _chain(entity: Entity) -> Iterable[Entity]:
    """The entity and those above it, as far as a static or dynamic body, which no clip moves."""

    def can_follow(entity: Entity) -> bool:
        body = entity.get(schema.Rigidbody)
        return body is None or body.body_type == "kinematic" or entity.has(schema.Character)

    return itertools.takewhile(can_follow, entity.lineage())


def _riders(
    clip: str, carriers: list[Entity], stage: Stage, scene: Description, findings: Findings
) -> list[Rider]:
    riders = []
    for row, body in enumerate(scene.bodies[1:], 1):
        entity = stage.entities[body.id]
        above = next((e for e in _chain(entity) if e in carriers), None)
        if body.kind == "kinematic" and above is not None:
            riders.append(Rider(row, carriers.index(above), above.pose.inverse().then(body.pose)))
            continue
        if body.kind == "static" and not set(carriers).isdisjoint(entity.lineage()):
            findings.warn(body.id, f"it is static, so the clip {clip!r} leaves it behind")
        moves = body.kind == "dynamic" or norm(body.velocity) + norm(body.angular_velocity) > 0
        for carrier in (own for own in carriers if entity in own.lineage()):
            message = f"the clip {clip!r} moves it relative to where {body.id!r} starts"
            findings.warn(carrier.id, message, only_if=moves)
    return riders


def _command(track: Track, actuator: int, scene: Description, unit: float) -> Track:
    own = scene.actuators[actuator]
    assert own.joint is not None  # Rig has no tendons.
    kind = scene.joints[own.joint].kind
    factor = (effort_unit if own.mode == "effort" else coordinate_unit)(kind, unit)
    return Track(track.times, factor * track.values, factor * track.rates)


def _read_clip(
    entity: Entity,
    record: ClipRecord,
    tracks: dict[str, _ByProperty],
    stage: Stage,
    scene: Description,
    findings: Findings,
) -> Clip:
    commands = {
        index: _command(tracks[actuator.id]["target"][0], index, scene, stage.unit)
        for index, actuator in enumerate(scene.actuators)
        if "target" in tracks.get(actuator.id, ())
    }
    moved = [stage.entities[name] for name, own in tracks.items() if set(own) != {"target"}]
    moved.sort(key=lambda entity: len(list(entity.lineage())))
    progress = entity.get(ClipExtension) or ClipExtension.model_construct()
    wraps = record.wrap != "once" and record.duration > 0, record.wrap == "ping-pong"
    return Clip(
        entity.id,
        Clock(*map(np.float64, (progress.elapsed, record.duration)), *map(np.bool_, wraps)),
        commands,
        [_carrier(own, tracks[own.id], moved, stage.top) for own in moved],
        _riders(entity.id, moved, stage, scene, findings),
    )


def read_clips(stage: Stage, scene: Description, findings: Findings) -> list[Clip]:
    clips = {e.id: own for e in stage.entities.values() if (own := e.get(ClipRecord))}
    actuators = {actuator.id for actuator in scene.actuators}
    kinematic = [stage.entities[body.id] for body in scene.bodies if body.kind == "kinematic"]
    movable = {above.id for entity in kinematic for above in _chain(entity)}

    tracks: dict[str, dict[str, _ByProperty]] = collections.defaultdict(dict)
    for entity in stage.entities.values():
        if (record := entity.get(TrackRecord)) is None:
            continue
        clip, target, name = record.clip or "", record.target or "", record.property_key
        if clip not in clips:
            why = f"{record.clip!r} is not a clip"
        elif name not in _STRIDES:
            why = f"tracks set a target, a position or a rotation, not {name!r}"
        elif name == "target" and target not in actuators:
            why = f"{record.target!r} is not a simulated actuator"
        elif name != "target" and target not in movable:
            why = f"{record.target!r} is neither a kinematic body nor above one"
        elif name in tracks[clip].get(target, ()):
            why = f"an earlier track of {clip!r} sets the {name} of {target!r}"
        else:
            tracks[clip].setdefault(target, {})[name] = _tracks(entity, record, findings)
            late = record.times[-1] > clips[clip].duration * (1 + 1e-6)
            findings.warn(entity.id, "not played: its part after the clip's end", only_if=late)
            continue
        findings.warn(entity.id, f"not played: {why}")
    return [
        _read_clip(stage.entities[name], record, tracks[name], stage, scene, findings)
        for name, record in clips.items()
    ]


def animated_transforms(clip: Clip, elapsed: float) -> dict[str, dict[str, Any]]:
    """The transform of each entity that the clip moves, `elapsed` seconds into a run."""
    time = clip.clock.read(np.float64(elapsed))[0]
    return {
        carrier.id: {
            "position": [float(track.at(time)[0]) for track in carrier.position],
            "rotation": carrier.rotation.at(time)[0].tolist(),
        }
        for carrier in clip.carriers
    }
