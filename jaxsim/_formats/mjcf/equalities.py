"""Equalities: those that close loops become joints, and the rest tie tendons together."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np

from jaxsim._description import Equality, Joint, JointEnd, Tendon
from jaxsim._formats.mjcf.frames import from_wxyz
from jaxsim._formats.mjcf.parts import Part, is_on
from jaxsim._formats.mjcf.poses import body_poses, coordinate_unit, site_of
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._formats.mjcf.tendons import length_of, scalar_joint
from jaxsim._formats.mjcf.tree import held_joint
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose


def _active(spec: Spec, *tags: str) -> list[Part]:
    found = [own for own in spec["equality"] if own.tag in tags and own["active"] == "true"]
    return found if spec.has("equality") else []


def _ends(spec: Spec, part: Part, poses: list[Pose]) -> list[tuple[int, Pose]]:
    """The two frames that it holds together, each in its body. `poses` are those of `qpos0`."""
    if "site1" in part or "site2" in part:
        message = "it names both sites and bodies. Keep one of the two."
        spec.require("body1" not in part and "body2" not in part, part, message)
        return [site_of(spec, part, "site1"), site_of(spec, part, "site2")]
    a = spec.find("body", part, "body1")
    b = spec.find("body", part, "body2") if part["body2"] else 0
    anchor = Pose(part.vector("anchor"), spatial.identity())
    b_in_a = poses[a].inverse().then(poses[b])
    if part.tag == "connect":
        spec.require("anchor" in part, part, "it has no anchor. Add it.")
        return [(a, anchor), (b, b_in_a.inverse().then(anchor))]
    if is_on(*part["relpose"][3:]):
        stated = part.vector("relpose")
        return [(a, Pose(stated[:3], from_wxyz(stated[3:]))), (b, anchor)]
    return [(a, b_in_a.then(anchor)), (b, anchor)]


def read_loops(spec: Spec, poses: list[Pose]) -> Iterator[Joint]:
    """`poses` are those that the description gives the bodies."""
    parts = _active(spec, "connect", "weld")
    unmoved = body_poses(spec) if parts else []
    for part in parts:
        (a, _), (b, _) = ends = _ends(spec, part, unmoved)
        if spec.welds[a] == spec.welds[b] or not (spec.moves[a] or spec.moves[b]):
            continue  # Nothing that it holds can move.
        name = part.name
        while name in spec.names["joint"] or (name != part.name and name in spec.names["equality"]):
            name += "_"
        frames = [(body, poses[body].then(local)) for body, local in ends]
        held = (JointEnd(body, frame, frame.position) for body, frame in frames)
        turns = part.tag == "connect" or not is_on(part["torquescale"])
        joint = held_joint(name, "ball" if turns else "fixed", *held)
        yield dataclasses.replace(joint, closes_loop=True)


def read_equalities(
    spec: Spec, rows: Mapping[int, list[int]], tendons: list[Tendon]
) -> Iterator[Equality]:
    """It adds to `tendons` one for each joint that is tied."""

    def side(part: Part, attribute: str) -> tuple[int, Array]:
        if part.tag == "tendon":
            index = spec.find("tendon", part, attribute)
            return index, length_of(spec, spec["tendon"][index])
        joint = spec["joint"][index := scalar_joint(spec, part, attribute)]
        tendons.append(Tendon("", ((rows[index][0], np.float64(1)),)))
        return len(tendons) - 1, joint["ref"] * coordinate_unit(spec, joint)

    for part in _active(spec, "joint", "tendon"):
        first, second = f"{part.tag}1", f"{part.tag}2"
        message = f"it ties a {part.tag} to itself. Name another."
        follower, origin = side(part, first)
        spec.require(part[first] != part[second], part, message)
        leader, other = side(part, second) if part[second] else (None, 0.0)
        origins = spatial.array([origin, other])
        yield Equality(follower, leader, origins, part.vector("polycoef"), part.softness())
