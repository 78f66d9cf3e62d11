"""Rig's joints, their mimics and their actuators."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from jaxsim._description import Actuator, Body, Findings, Joint, JointEnd, Mimic
from jaxsim._description.joints import JOINTS, JointKind
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.bodies import owner_of, scaled
from jaxsim._formats.rig.entities import Entity, Stage, warn_unused
from jaxsim._math import spatial
from jaxsim._math.spatial import norm, origin, y_axis

_DEGREE = np.pi / 180

# The kinds of joint that each field of the extension applies to.
EXTENDED_KINDS = {"kind": ("hinge",), "rest_rotation": ("hinge", "ball")}
EXTENDED_KINDS |= dict.fromkeys(("friction", "armature"), ("hinge", "slider"))


def coordinate_unit(kind: JointKind, unit: float) -> float:
    """Radians or metres in one of the document's units of a joint's coordinate."""
    return _DEGREE if JOINTS[kind].is_angular else unit


def gain_unit(kind: JointKind, unit: float) -> float:
    # Torque per radian and inertia hold a length squared; force per length and mass hold none.
    return unit**2 if JOINTS[kind].counts_turns else 1.0


def effort_unit(kind: JointKind, unit: float) -> float:
    return unit**2 if JOINTS[kind].counts_turns else unit


def _check(entity: Entity, joint: schema.Joint, findings: Findings) -> None:
    def require(condition: spatial.Array, field: str, message: str) -> None:
        findings.require(condition, entity.place(schema.Joint, field), message)

    require(joint.a != joint.b, "b", "a and b are the same. Name two different bodies.")
    require(
        norm(spatial.array(joint.axis)) > 0,
        "axis",
        "it is zero. Write a direction, as in [0, 1, 0].",
    )
    if joint.min is not None and joint.max is not None:
        require(joint.min <= joint.max, "min", "it is above max. Swap them, or remove one.")
    if joint.kind in ("distance", "spring"):
        for field in ("max", "position"):
            if (length := getattr(joint, field)) is not None:
                require(length >= 0, field, "a length cannot be negative. Write 0 or more.")
    if joint.kind == "distance" and joint.min is None and joint.max is None:
        findings.warn(entity.id, "a distance joint with neither min nor max holds nothing")
    every = {field for fields in schema.JOINT_FIELDS.values() for field in fields}
    unused = every - set(schema.JOINT_FIELDS[joint.kind])
    warn_unused(entity, joint, unused, f"on a {joint.kind} joint", findings)
    if joint.mimic is None:
        warn_unused(entity, joint, ("mimic_multiplier", "mimic_offset"), "without mimic", findings)
    if more := entity.get(schema.JointExtension):
        unused = {field for field, kinds in EXTENDED_KINDS.items() if joint.kind not in kinds}
        warn_unused(entity, more, unused, f"on a {joint.kind} joint", findings)


def _read_joint(
    entity: Entity, joint: schema.Joint, stage: Stage, rows: dict[Entity | None, int]
) -> Joint:
    def end(name: str | None, anchor: list[float] | None) -> JointEnd:
        if name is None:
            return JointEnd(0, origin(), scaled(anchor, stage.unit))
        holder = stage.entities[name]
        point = None if anchor is None else holder.point(anchor)
        return JointEnd(rows[owner_of(holder)], holder.pose, point)

    def number(field: str, factor: float) -> spatial.Array | None:
        applies = field in schema.JOINT_FIELDS[joint.kind]
        return scaled(getattr(joint, field), factor) if applies else None

    def extra(field: str) -> Any:
        applies = joint.kind in EXTENDED_KINDS[field]
        return getattr(entity.get(schema.JointExtension), field, None) if applies else None

    step, rest = coordinate_unit(joint.kind, stage.unit), extra("rest_rotation")
    armature = scaled(extra("armature"), gain_unit(joint.kind, stage.unit))
    has_axis = "axis" in schema.JOINT_FIELDS[joint.kind]
    return Joint(
        entity.id,
        extra("kind") or joint.kind,
        end(joint.a, joint.anchor_a),
        end(joint.b, joint.anchor_b),
        spatial.unit(spatial.array(joint.axis)) if has_axis else y_axis(),
        number("min", step),
        number("swing_degrees" if joint.kind == "ball" else "max", step),
        joint.stiffness if joint.kind == "spring" else 0.0,
        number("damping", gain_unit(joint.kind, stage.unit)),
        scaled(joint.break_force, stage.unit),
        joint.collide_connected,
        number("position", step),
        number("velocity", step),
        friction=scaled(extra("friction"), effort_unit(joint.kind, stage.unit)),
        rest=None if rest is None else spatial.unit(spatial.array(rest), spatial.identity()),
        armature=0.0 if armature is None else armature,
    )


def read_joints(
    stage: Stage, bodies: list[Body], rows: dict[Entity | None, int], findings: Findings
) -> list[Joint]:
    joints, records = {}, {}
    for entity in stage.entities.values():
        if (record := entity.get(schema.Joint)) is None:
            continue
        _check(entity, record, findings)
        if not all(name is None or name in stage.entities for name in (record.a, record.b)):
            findings.warn(entity.id, "not simulated: it joins a body of another scene")
            continue
        joint = _read_joint(entity, record, stage, rows)
        ends = {joint.a.body, joint.b.body}
        if len(ends) == 1 or all(bodies[end].kind != "dynamic" for end in ends):
            why = "both ends are on one body" if len(ends) == 1 else "neither end is dynamic"
            findings.warn(entity.id, f"not simulated: {why}")
            continue
        joints[entity.id], records[entity.id] = joint, record
    return [
        dataclasses.replace(joint, mimic=_read_mimic(name, records, stage.unit, findings))
        for name, joint in joints.items()
    ]


def _read_mimic(
    name: str, records: dict[str, schema.Joint], unit: float, findings: Findings
) -> Mimic | None:
    follower = records[name]
    if follower.mimic is None:
        return None
    chain, above = set(), follower.mimic
    while above in records and above not in chain:
        chain.add(above)
        above = records[above].mimic or ""
    leader = records.get(follower.mimic)
    if leader is None:
        why = f"{follower.mimic!r} is not a simulated joint"
    elif name in chain:
        why = "it is part of a cycle"
    elif any("position" not in schema.JOINT_FIELDS[joint.kind] for joint in (follower, leader)):
        why = "fixed and ball joints have no position"
    else:
        own, led = (coordinate_unit(joint.kind, unit) for joint in (follower, leader))
        multiplier = follower.mimic_multiplier * own / led
        return Mimic(list(records).index(follower.mimic), multiplier, follower.mimic_offset * own)
    findings.warn(name, f"not simulated: its mimic, as {why}")
    return None


def read_actuator(
    entity: Entity, joints: list[Joint], unit: float, findings: Findings
) -> Actuator | None:
    if (record := entity.get(schema.Actuator)) is None:
        return None
    index = next((i for i, joint in enumerate(joints) if joint.id == record.joint), None)
    if index is None or joints[index].kind not in ("hinge", "planar", "slider", "distance"):
        message = f"{record.joint!r} is not a simulated hinge, slider or distance joint"
        findings.warn(entity.id, f"not simulated: its actuator, as {message}")
        return None
    used = schema.ACTUATOR_FIELDS[record.mode]
    unused = set(schema.ACTUATOR_FIELDS["position"]) - set(used)
    warn_unused(entity, record, unused, f"in {record.mode} mode", findings)
    kind = joints[index].kind
    step, gain = coordinate_unit(kind, unit), gain_unit(kind, unit)
    effort = effort_unit(kind, unit)
    stiffness, damping, speed = (
        scaled(getattr(record, field), factor) if field in used else None
        for field, factor in (("stiffness", gain), ("damping", gain), ("max_speed", step))
    )
    target = scaled(record.target, effort if record.mode == "effort" else step)
    limit = scaled(record.effort, effort)
    reached = scaled(getattr(entity.get(schema.ActuatorExtension), "set_point", None), step)
    gains = stiffness, damping
    return Actuator(entity.id, index, record.mode, target, *gains, limit, speed, reached)
