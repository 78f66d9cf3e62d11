"""The document of a scene at a later moment, from which its motion carries on.

It is a copy of the document, in its own units, with:

- bodies' transforms relative to their parents, and their velocities;
- the `position`, whole turns included, and `velocity` of hinges, sliders and distance joints;
- each actuator's last command as its `target`, sensors' latest samples, and the clip's `elapsed`;
- what was inferred at load: anchors, a spring's rest length as `min` and `max`, default gains, a
  speed-limited `setPoint`, and the `restRotation` of a ball joint, or of a hinge whose ends are
  half a turn apart across its axis;
- a new parent `<id>.unscaled` for a body that has turned under a parent of unequal scale, so that
  it keeps its shape;
- `stepSeconds`, if the run used another, and a version of at least `_OLDEST`.

A broken joint is removed with its actuators, the mimics that it led, and the tracks and domains of
their fields. An entity that has other components, or whose id is still mentioned, stays.
"""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from jaxsim._description import Description, Findings, Joint
from jaxsim._formats.document import Moment
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.bodies import owner_of
from jaxsim._formats.rig.clips import ClipExtension, animated_transforms
from jaxsim._formats.rig.entities import Entity, Stage, set_stage, unused_id
from jaxsim._formats.rig.joints import coordinate_unit, effort_unit, gain_unit
from jaxsim._formats.rig.placing import write_poses
from jaxsim._formats.rig.removal import remove_joints
from jaxsim._formats.rig.sensors import stored_samples
from jaxsim._math import spatial
from jaxsim._math.spatial import Pose, compose, inverse

_OLDEST = (0, 36, 0)  # The version that added a joint's position and velocity.


def _write(entity: Entity, component: type[schema.Component], **fields: Any) -> None:
    numbers = {key: (np.asarray(value, float) + 0.0).tolist() for key, value in fields.items()}
    entity.components.setdefault(component.key, {}).update(numbers)


def _pin(entity: Entity, component: type[schema.Component], **fields: Any) -> None:
    """Writes those that the file left to be inferred."""
    stated = entity.components.get(component.key, {})
    _write(entity, component, **{k: x for k, x in fields.items() if stated.get(k) is None})


def _centre(now: Moment, row: int) -> Pose:
    return Pose(now.position[row], spatial.unit(now.rotation[row], spatial.identity()))


def _poses(stage: Stage, scene: Description, now: Moment) -> dict[str, Pose]:
    poses = {}
    for row, body in enumerate(scene.bodies[1:], 1):
        if body.kind != "static":
            poses[body.id] = _centre(now, row).then(Pose(-now.centres[row], spatial.identity()))
        elif owner_of(stage.entities[body.id]) is stage.entities[body.id]:
            poses[body.id] = body.pose  # It stays, even if its parent does not.
    return poses


def _write_velocities(stage: Stage, scene: Description, now: Moment) -> None:
    for row, body in enumerate(scene.bodies):
        if body.kind == "static":
            continue
        entity, velocity = stage.entities[body.id], now.velocity[row] / stage.unit
        if entity.has(schema.Character):
            _write(entity, schema.Character, velocity=velocity)
        else:
            spin = np.degrees(now.angular_velocity[row])
            _write(entity, schema.Rigidbody, velocity=velocity, angularVelocityDegrees=spin)


def _pin_frames(stage: Stage, index: int, joint: Joint, now: Moment) -> None:
    entity, turns = stage.entities[joint.id], []
    for side, end, frames in zip("ab", (joint.a, joint.b), now.frames, strict=True):
        frame = _centre(now, end.body).then(Pose(*(part[index] for part in frames)))
        holder = stage.entities.get(entity.components[schema.Joint.key][side], stage.top)
        # Beyond these there is only rounding, which would make an anchor of 0 hard to read.
        digits = 14 - math.ceil(math.log10((1 + spatial.norm(frame.position)) / stage.unit))
        anchor = holder.local(frame.position).round(digits)
        _pin(entity, schema.Joint, **{f"anchor{side.upper()}": anchor})
        turns.append(compose(inverse(holder.pose.rotation), frame.rotation))
    rest = compose(turns[1], inverse(turns[0]))
    # Frames that are half a turn apart across a hinge's axis imply no angle.
    is_flipped = math.hypot(spatial.dot(rest[:3], joint.axis), rest[3]) < 1e-3
    if joint.kind == "ball" or (joint.kind in ("hinge", "planar") and is_flipped):
        _pin(entity, schema.JointExtension, restRotation=rest)


def _write_joints(stage: Stage, scene: Description, now: Moment) -> None:
    for index, joint in enumerate(scene.joints):
        entity, step = stage.entities[joint.id], coordinate_unit(joint.kind, stage.unit)
        if joint.kind not in ("distance", "spring"):
            _pin_frames(stage, index, joint, now)
        if joint.kind == "spring":  # It holds nothing, so its bodies say it all.
            for field in ("position", "velocity"):
                entity.components[schema.Joint.key].pop(field, None)
            if joint.lower is None and joint.upper is None:
                length = now.rest_length[index] / step
                _write(entity, schema.Joint, min=length, max=length)
        elif joint.kind not in ("fixed", "ball"):
            position, velocity = now.joint_position[index], now.joint_velocity[index]
            _write(entity, schema.Joint, position=position / step, velocity=velocity / step)


def _write_actuators(stage: Stage, scene: Description, now: Moment) -> None:
    for index, actuator in enumerate(scene.actuators):
        assert actuator.joint is not None  # Rig has no tendons.
        entity, kind = stage.entities[actuator.id], scene.joints[actuator.joint].kind
        step, gain = coordinate_unit(kind, stage.unit), gain_unit(kind, stage.unit)
        if now.command[index] != actuator.target:
            unit = effort_unit(kind, stage.unit) if actuator.mode == "effort" else step
            _write(entity, schema.Actuator, target=now.command[index] / unit)
        if actuator.mode != "effort":
            _pin(entity, schema.Actuator, damping=now.damping[index] / gain)
        if actuator.mode == "position":
            _pin(entity, schema.Actuator, stiffness=now.stiffness[index] / gain)
            if actuator.speed is not None:
                _write(entity, schema.ActuatorExtension, setPoint=now.set_point[index] / step)


def _write_progress(stage: Stage, scene: Description, now: Moment) -> None:
    """Of the clip that was playing. It may move entities that are not bodies."""
    if clip := next((clip for clip in scene.clips if clip.id == now.clip), None):
        _write(stage.entities[clip.id], ClipExtension, elapsed=clip.clock.start + now.time)
        for name, transform in animated_transforms(clip, now.time).items():
            _write(stage.entities[name], schema.Transform, **transform)


def _write_samples(stage: Stage, now: Moment) -> None:
    for name, key, fields in stored_samples(stage, now.samples):
        components = stage.entities[name].components
        components[key] = {k: x for k, x in (components[key] | fields).items() if x is not None}


def _write_step(document: dict[str, Any], stage: Stage, dt: float) -> None:
    if (world := stage.world) is None:
        world = Entity(-1, unused_id("world", {raw["id"] for raw in document["entities"]}), {})
        document["entities"].append({"id": world.id, "components": world.components})
    _write(world, schema.World, stepSeconds=dt)


def snapshot(
    content: dict[str, Any], was: Stage, scene: Description, now: Moment
) -> dict[str, Any]:
    document = copy.deepcopy(content)
    if tuple(map(int, document["rig"].split(".")[:2])) < _OLDEST[:2]:
        document["rig"] = ".".join(map(str, _OLDEST))
    _write_progress(set_stage(document, Findings("")), scene, now)
    stage = write_poses(document, _poses(was, scene, now), was)
    _write_samples(stage, now)
    if now.dt != scene.dt:
        _write_step(document, stage, now.dt)
    _write_velocities(stage, scene, now)
    _write_joints(stage, scene, now)
    _write_actuators(stage, scene, now)
    broken = [joint.id for joint, has in zip(scene.joints, now.joint_broken, strict=True) if has]
    if broken:
        remove_joints(document, broken)
    return document
