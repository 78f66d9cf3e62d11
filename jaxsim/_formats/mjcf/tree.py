"""The bodies and the joints that they hang from, with massless links where one has several."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxsim._description import Body, Joint, JointEnd
from jaxsim._description.joints import JointKind
from jaxsim._formats.mjcf.frames import from_wxyz
from jaxsim._formats.mjcf.masses import Mass
from jaxsim._formats.mjcf.parts import Part, is_on
from jaxsim._formats.mjcf.passive import passive_fields, stiffness_of
from jaxsim._formats.mjcf.poses import anchor_and_axis, coordinate_unit
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, rotate

SPLIT = ("x", "y", "z", "turn")  # The joints that a free one may become.
_KINDS: dict[str, JointKind] = {"hinge": "hinge", "slide": "slider", "ball": "ball"}


class Tree(NamedTuple):
    bodies: list[Body]
    joints: list[Joint]
    rows: dict[int, list[int]]  # Of the joints that each of the file's has become.
    roots: list[int]
    outline: list[int]


def held_joint(name: str, kind: JointKind, a: JointEnd, b: JointEnd) -> Joint:
    """With no stops, spring or motion of its own."""
    blank: dict[str, Any] = dict.fromkeys(("lower", "upper", "damping", "break_impulse"))
    blank |= {"stiffness": 0.0, "collides": True, "position": None, "velocity": None}
    return Joint(name, kind, a, b, spatial.z_axis(), reference=np.float64(0), **blank)


def split_joints(spec: Spec) -> set[int]:
    """The free joints that something acts on, which a loose body has no coordinates for."""
    driven = {x["joint"] or x["jointinparent"] for x in spec["actuator"]}
    passive = ("damping", "armature", "stiffness", "frictionloss")
    return {
        index
        for index, joint in enumerate(spec["joint"])
        if joint["type"] == "free"
        and (
            joint.name in driven or is_on(*map(joint.__getitem__, passive), *joint["springdamper"])
        )
    }


def split_names(spec: Spec, joint: Part) -> list[str]:
    names = [f"{joint.name}.{end}" for end in SPLIT]
    while any(name in spec.names["joint"] for name in names):
        names = [f"{name}_" for name in names]
    return names


def _check(spec: Spec, index: int) -> None:
    body, joints = spec["body"][index], [spec["joint"][own] for own in spec.joints_of[index]]
    is_misplaced = body["mocap"] == "true" and bool(body.body or joints)
    message = "a mocap body is a child of the world, and has no joint. Correct that."
    spec.require(not is_misplaced, body, message)
    for joint in (joint for joint in joints if joint["type"] == "free"):
        message = "a free joint is the only joint of a child of the world. Correct that."
        spec.require(len(joints) == 1 and not body.body, joint, message)
        align = joint.values.get("align", "auto")
        if (spec.compiler["alignfree"] if align == "auto" else align) == "true":
            message = 'aligning a body with its inertia is not done. Set align="false".'
            spec.require(any(own.body == index for own in spec["body"]), joint, message)


def _coordinate(spec: Spec, part: Part, bare: Joint) -> Joint:
    """With what the file's joint states for each of its freedoms."""
    unit, stiffness = coordinate_unit(spec, part), stiffness_of(spec, part)
    relaxed = part["springref"] * unit if part["type"] in ("hinge", "slide") else bare.reference
    return dataclasses.replace(
        bare,
        armature=part["armature"],
        stiffness=0.0 if stiffness is None else stiffness,
        relaxed=None if stiffness is None else relaxed,
        **passive_fields(spec, part, unit),
    )


def _joint(spec: Spec, part: Part, pose: Pose, a: int, b: int) -> Joint:
    anchor, axis = anchor_and_axis(spec, part)
    anchor = pose.point(anchor)
    ends = JointEnd(a, pose, anchor), JointEnd(b, pose, anchor)
    position, velocity = part.values.get("qpos"), part.values.get("qvel")
    reference = np.float64(coordinate_unit(spec, part)) * part["ref"]
    if part["type"] == "ball":
        reference = np.float64(0)
        position = None if position is None else from_wxyz(spatial.array(position))
        velocity = None if velocity is None else spatial.array(velocity)
    elif position is None:
        position = reference
    stated = {"axis": axis, "reference": reference, "position": position, "velocity": velocity}
    bare = dataclasses.replace(held_joint(part.name, _KINDS[part["type"]], *ends), **stated)
    return _coordinate(spec, part, bare)


def _free_start(spec: Spec, part: Part) -> tuple[Pose, Array, Array]:
    """Its pose, the velocity of its origin in the world, and its spin in its own axes."""
    pose, rates = spec.pose(spec["body"][part.body]), part.values.get("qvel", (0.0,) * 6)
    if (place := part.values.get("qpos")) is not None:
        pose = Pose(spatial.array(place[:3]), from_wxyz(spatial.array(place[3:])))
    return pose, spatial.array(rates[:3]), spatial.array(rates[3:])


def _split(spec: Spec, part: Part, pose: Pose, chain: list[int]) -> Iterator[Joint]:
    """The body is posed upright, so that the ball's rotation is its whole rotation."""
    start, velocity, spin = _free_start(spec, part)
    if stiffness_of(spec, part) is not None or is_on(*part["springdamper"]):
        is_upright = abs(spec.pose(spec["body"][part.body]).rotation[3]) > 1 - 1e-12
        message = "a spring on the free joint of a turned body is not simulated. Remove one."
        spec.require(is_upright, part, message)
    for k, name in enumerate(split_names(spec, part)):
        a, b = (JointEnd(link, pose, pose.position) for link in (chain[k + 1], chain[k]))
        if k == 3:
            stated = {"position": start.rotation, "velocity": spin}
        else:
            stated = {"position": start.position[k], "velocity": velocity[k]}
            stated |= {"axis": np.eye(3)[k], "reference": pose.position[k]}
        bare = held_joint(name, "ball" if k == 3 else "slider", a, b)
        yield _coordinate(spec, part, dataclasses.replace(bare, **stated))


def _body(spec: Spec, index: int, pose: Pose, own: Mass, is_loose: bool) -> Body:
    part, rest = spec["body"][index], np.zeros((2, 3))
    gravity = spec.option.vector("gravity") if spec.has("gravity") else np.zeros(3)
    body = Body(part.name if index else "", "static", pose, rest[0], rest[1], gravity, *own[:3])
    if not spec.moves[index]:
        return body
    lift = part.nonzero("gravcomp") if spec.has("spring") or spec.has("damper") else None
    body = dataclasses.replace(body, kind="dynamic", lift=lift, principal=own.axes)
    if not is_loose:
        return body
    start, velocity, spin = _free_start(spec, joint := spec["joint"][spec.joints_of[index][0]])
    if "qvel" in joint:
        velocity = velocity + rotate(start.rotation, spatial.cross(spin, own.centre))
        spin = rotate(start.rotation, spin)
        body = dataclasses.replace(body, velocity=velocity, angular_velocity=spin)
    return dataclasses.replace(body, start=start if "qpos" in joint else None)


def _link(body: Body) -> Body:
    centre, inertia = np.zeros(3), np.zeros((3, 3))
    return dataclasses.replace(body, id="", mass=0.0, centre=centre, inertia=inertia, lift=None)


def grow(spec: Spec, poses: list[Pose], masses: list[Mass], loops: list[Joint]) -> Tree:
    """What a parameter can add comes after all that has a name, which so keeps its row."""
    split = split_joints(spec)
    free = {x.body: index for index, x in enumerate(spec["joint"]) if x["type"] == "free"}
    roots = [body for body, joint in free.items() if joint not in split]
    bodies = [_body(spec, i, poses[i], own, i in roots) for i, own in enumerate(masses)]
    stated: list[tuple[int, Joint]] = []
    parted: list[tuple[int, Joint]] = []
    welds, outline = [], [0]
    for index, part in enumerate(spec["body"][1:], 1):
        _check(spec, index)
        own, pose = spec.joints_of[index], poses[index]
        count = len(SPLIT) if free.get(index) in split else len(own)
        chain = [part.body, *range(len(bodies), len(bodies) + count - 1), index]
        bodies += [_link(bodies[index])] * len(chain[2:])
        outline += chain[1:]
        if free.get(index) in split:
            parted += [(own[0], x) for x in _split(spec, spec["joint"][own[0]], pose, chain)]
        elif index not in free:
            for joint, a, b in zip(own, chain[1:], chain, strict=False):
                stated.append((joint, _joint(spec, spec["joint"][joint], pose, a, b)))
        if not own and spec.moves[index]:
            ends = (JointEnd(link, pose, pose.position) for link in (index, part.body))
            welds.append(held_joint("", "fixed", *ends))
    joints = [*stated, *((-1, loop) for loop in loops), *parted]
    rows: dict[int, list[int]] = {}
    for row, (joint, _) in enumerate(joints):
        rows.setdefault(joint, []).append(row)
    return Tree(bodies, [joint for _, joint in joints] + welds, rows, roots, outline)
