"""From a URDF file to a Rig document.

Entities nest as the links do: a link, the origin of a joint on it, that joint's child. So a joint's
two ends are frames that coincide at position 0, whichever bodies they belong to.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

from jaxsim._base.errors import suggest
from jaxsim._description import Findings
from jaxsim._formats import json_file
from jaxsim._formats.meshes import Hollows
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.validate import check_record
from jaxsim._formats.urdf import posing
from jaxsim._formats.urdf.elements import element_of, warn_of_leftovers
from jaxsim._formats.urdf.masses import Components, weigh
from jaxsim._formats.urdf.robot import Joint, Link, Robot, read_robot
from jaxsim._formats.urdf.self_collision import allow_self_collision
from jaxsim._formats.urdf.shapes import ShapeReader, floor
from jaxsim._formats.urdf.touching import Reach
from jaxsim._formats.xml_file import Node

EVERY_JOINT = "*"  # In `drives`: each joint that is no mimic, and has no entry of its own.
_EVERY_LINK = "*"  # In `hollows`, likewise.
_KINDS = {"revolute": "hinge", "continuous": "hinge", "planar": "hinge", "prismatic": "slider"}


def _per_unit(joint: Joint) -> float:
    return 1.0 if joint.type == "prismatic" else math.degrees(1)


def _joint(joint: Joint, child: Link, origin: str, robot: Robot) -> Components:
    fields: dict[str, Any] = {"kind": _KINDS.get(joint.type, "fixed"), "a": child.name, "b": origin}
    fields |= {"anchorA": [0.0] * 3, "anchorB": [0.0] * 3}
    if not joint.has_coordinate:
        return {schema.Joint.key: fields}
    unit = _per_unit(joint)
    lower, upper = (unit * limit for limit in joint.limits)
    fields |= {"axis": joint.axis, "position": min(max(0.0, lower), upper)}
    fields |= {key: stop for key, stop in (("min", lower), ("max", upper)) if math.isfinite(stop)}
    if joint.damping:
        fields["damping"] = joint.damping
    if joint.mimic:
        leader, multiplier, offset = joint.mimic
        multiplier *= unit / _per_unit(robot.joints[leader])
        fields |= {"mimic": leader, "mimicMultiplier": multiplier, "mimicOffset": unit * offset}
    else:
        fields["velocity"] = 0.0  # So that a velocity given to the base moves the whole robot.
    more = {"kind": "planar" if joint.type == "planar" else None, "friction": joint.friction}
    more = {key: value for key, value in more.items() if value}
    return {schema.Joint.key: fields} | ({schema.JointExtension.key: more} if more else {})


def _actuator(joint: Joint, drive: dict[str, Any], findings: Findings) -> Components:
    """`drive` has a Rig actuator's fields, with angles in radians. The joint's limits fill in."""
    place, fields = f"drives[{joint.name!r}]", {**drive, "joint": joint.name}
    findings.require(drive.get("joint", joint.name) == joint.name, place, "remove its joint.")
    check_record(schema.Actuator, fields, place, findings)
    mode = fields.get("mode", "position")
    fields.setdefault("effort", joint.effort or None)
    if mode != "effort":
        fields.setdefault("maxSpeed", joint.velocity or None)
    fields = {key: value for key, value in fields.items() if value is not None}
    if mode == "position" and "target" in fields:
        outside = not joint.limits[0] <= fields["target"] <= joint.limits[1]
        message = "its drive's target, in radians or metres, is outside its limits"
        findings.warn(joint.name, message, only_if=outside)
    for key in fields.keys() & ({"maxSpeed"} if mode == "effort" else {"maxSpeed", "target"}):
        fields[key] *= _per_unit(joint)
    return {schema.Actuator.key: fields}


def _read_drives(drives: Any, robot: Robot, findings: Findings) -> dict[str, dict[str, Any]]:
    """The drive of every joint that gets an actuator."""
    example = "as in {'elbow': {'stiffness': 100}}"
    if not isinstance(drives, Mapping) or not all(isinstance(d, Mapping) for d in drives.values()):
        raise findings.error("drives", f"give each joint's name a dict of fields, {example}.")
    moving = {name: joint for name, joint in robot.joints.items() if joint.has_coordinate}
    for name in drives:
        if name not in moving and name != EVERY_JOINT:
            message = f"no joint that turns or slides is named {name!r}. {suggest(name, moving)}"
            raise findings.error("drives", message)
    stated = {name: dict(fields) for name, fields in drives.items()}
    stated = json_file.plain_copy(stated, f"{findings.source}: drives")
    leading = [name for name, joint in moving.items() if not joint.mimic]
    if (shared := stated.pop(EVERY_JOINT, None)) is None:
        return {name: {"mode": "effort"} for name in leading} | stated
    check_record(schema.Actuator, {**shared, "joint": None}, f"drives[{EVERY_JOINT!r}]", findings)
    return dict.fromkeys(leading, shared) | stated


def _read_hollows(hollows: Any, robot: Robot, findings: Findings) -> dict[Link, Hollows]:
    """The choice for every link."""
    stated: Mapping[str, Any] = hollows if isinstance(hollows, Mapping) else {_EVERY_LINK: hollows}
    for name, choice in stated.items():
        if name not in robot.links and name != _EVERY_LINK:
            raise findings.error(
                "hollows", f"no link is named {name!r}. {suggest(name, robot.links)}"
            )
        if choice not in (choices := get_args(Hollows)):
            raise findings.error("hollows", f"found {choice!r}. {suggest(choice, choices)}")
    usual = stated.get(_EVERY_LINK, "auto")
    return {link: stated.get(name, usual) for name, link in robot.links.items()}


def _under(parent: str) -> Components:
    return {schema.Relationship.key: {"parent": parent}}


class _Entities:
    """A link and a joint of one name share an entity, so both are found by that name."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self.parts: dict[str, Components] = {name: {} for name in (*robot.links, *robot.joints)}

    def add(self, name: str, components: Components) -> str:
        names = itertools.chain([name], (f"{name}{count}" for count in itertools.count(2)))
        unused = next(own for own in names if own not in self.parts)
        self.parts[unused] = components
        return unused

    def hang(self, link: Link, joint: Joint) -> None:
        own = self.parts[link.name]
        placed = _under(joint.parent.name) | {schema.Transform.key: posing.transform(joint.origin)}
        if joint.type == "floating":
            own |= placed | {schema.Articulation.key: {}}
            return
        origin = self.add(f"{joint.name}.origin", placed)
        own |= _under(origin)
        if schema.Rigidbody.key in own and own[schema.Rigidbody.key].get("bodyType") != "static":
            self.parts[joint.name] |= _joint(joint, link, origin, self.robot)

    def document(self) -> dict[str, Any]:
        entities = [{"id": name, "components": own} for name, own in self.parts.items() if own]
        about = {"title": self.robot.name, "defaultUnit": "m"}
        return {"rig": "1.0.0", "document": about, "entities": entities}


class UrdfOptions(NamedTuple):
    """Those of `load` that are for URDF."""

    floating: bool = False
    self_collision: bool = False
    drives: Mapping[str, Mapping[str, Any]] | None = None
    hollows: Hollows | Mapping[str, Hollows] = "auto"
    skip_missing: bool = False


def to_rig(outer: Node, folder: Path, findings: Findings, options: UrdfOptions) -> dict[str, Any]:
    """`folder` is where the file lies, for finding its meshes."""
    floating, self_collision, drives, hollows, skip_missing = options
    robot = read_robot(element := element_of(outer, findings))
    reader = ShapeReader(element, folder, _read_hollows(hollows, robot, findings), skip_missing)
    driven = _read_drives({} if drives is None else drives, robot, findings)

    root, is_fixed = robot.root, robot.root.name == "world" or not floating
    for joint in robot.joints.values() if floating and is_fixed else ():
        if joint.parent is root and joint.type == "fixed":
            joint.type = "floating"
    free = [link for link in root.beyond() if link.joint and link.joint.type == "floating"]
    free += [] if is_fixed else [root]
    shapes = reader.read(list(robot.links.values()), Reach(root, free, floating, self_collision))
    warn_of_leftovers(element)

    entities, bodies = _Entities(robot), weigh(root, is_fixed, shapes, findings)
    for link in root.beyond():
        entities.parts[link.name] |= bodies[link]
        if link.joint:
            entities.hang(link, link.joint)
        for shape in shapes[link]:
            entities.add(f"{link.name}.collision", _under(link.name) | shape)
    entities.parts[root.name][schema.Articulation.key] = {"fixedBase": is_fixed}
    for name, drive in driven.items():
        entities.parts[name] |= _actuator(robot.joints[name], drive, findings)
    if floating:
        entities.add("floor", floor())
    entities.parts.setdefault("world", {})[schema.World.key] = {"gravity": [0.0, 0.0, -9.81]}

    document = posing.posed(entities.document())
    posing.set_free(document, [link.name for link in free], floating, findings.source)
    for top in dict.fromkeys([root, *free]) if self_collision else ():
        allow_self_collision(document, top, findings)
    return document
