"""Puts a scene together: joint frames from the poses as written, then poses and velocities that
meet the joints."""

from __future__ import annotations

import dataclasses
import graphlib
from typing import NamedTuple

import numpy as np

from jaxsim._description import Description, Findings, Frame, Joint, Mimic
from jaxsim._description.mass import MassProperties, point_spread, turned
from jaxsim._math import spatial
from jaxsim._math.spatial import (
    Array,
    Pose,
    apply,
    cross,
    dot,
    identity,
    norm,
    rotate,
    unit,
    where,
    z_axis,
)
from jaxsim._model.tree import Branch

# What a file's rounding can explain, and so draws no warning.
_SAME_PLACE = 1e-4  # m
_SAME_ANGLE = 2e-3  # rad
_SAME_SPEED = 1e-3  # Relative.

_SUNK, _SUNK_OF_TRAVEL = 1e-4, 1e-3  # How far past a stop is still on it: m or rad, and a share.


class Motion(NamedTuple):
    pose: Pose  # Of the centre of mass.
    velocity: Array
    spin: Array

    def velocity_at(self, point: Array) -> Array:
        return self.velocity + cross(self.spin, point - self.pose.position)


@dataclasses.dataclass
class Fitted:
    """A joint in its bodies. Each frame's Z is the joint's axis."""

    frame_a: Pose
    frame_b: Pose
    position: Array
    velocity: Array  # For a ball joint (3,): the child's relative spin, in the child's frame.
    slide: Array = None  # (2, 3) of a planar joint: a's anchor in frame b, and its velocity there.
    swing: Array = None  # Of a ball joint that starts away from its rest: frame a's rotation in b.


def _frames(joint: Joint, child_is_a: bool, findings: Findings) -> tuple[Pose, Pose, Array]:
    """Both frames in the world, and the coordinate that the poses imply."""
    a, b = (end.frame.position if end.anchor is None else end.anchor for end in (joint.a, joint.b))
    turn_a = turn_b = spatial.compose(joint.a.frame.rotation, spatial.from_z(joint.axis))
    coordinate, gap = np.float64(0), a - b
    if joint.traits.is_cord:
        return Pose(a, identity()), Pose(b, identity()), norm(gap)
    zero = joint.b.frame.rotation
    if joint.rest is not None:
        zero = spatial.compose(zero, joint.rest)
        turn_b = spatial.compose(zero, spatial.from_z(joint.axis))
    if joint.traits.counts_turns:
        relative = spatial.compose(spatial.inverse(zero), joint.a.frame.rotation)
        angle = 2 * spatial.angle_of(dot(relative[:3], joint.axis), relative[3])
        coordinate = spatial.nearest_turn(angle, 0.0)
        turn_b = spatial.compose(turn_a, spatial.about(z_axis(), -coordinate))
    axis = rotate(turn_a, z_axis())
    if joint.kind == "slider":
        coordinate = dot(gap, axis)
        gap = gap - coordinate * axis
    if joint.kind == "planar":
        gap = dot(gap, axis) * axis

    apart, given = norm(gap) > _SAME_PLACE, (joint.a.anchor is not None, joint.b.anchor is not None)
    if all(given):
        findings.note(
            joint.id, "its anchors do not meet, so bodies are moved to them", only_if=apart
        )
    else:
        keeps_a = given[0] if any(given) else child_is_a
        a, b = (a, b + gap) if keeps_a else (a - gap, b)
        kept = f"the {'anchor' if any(given) else 'origin'} of {'a' if keeps_a else 'b'}"
        findings.warn(
            joint.id, f"its anchors do not meet, so it is placed at {kept}", only_if=apart
        )
    return Pose(a, turn_a), Pose(b, turn_b), coordinate


def _start(joint: Joint, implied: Array, findings: Findings) -> Array:
    """The coordinate to start from: the stated one, else the implied one, within the limits."""
    if joint.kind in ("fixed", "ball"):
        return implied
    position = implied if joint.position is None else joint.position
    if joint.kind == "spring":
        return position
    lower, upper = _limits(joint)
    # A pose does not say which turn it is on.
    if joint.traits.counts_turns and joint.position is None:
        inside = spatial.clip(position, lower, upper)
        edge = where(
            position < lower, inside + np.pi, where(position > upper, inside - np.pi, inside)
        )
        other = spatial.nearest_turn(position, edge)
        position = where(
            _excess(other, lower, upper) < _excess(position, lower, upper), other, position
        )
    excess = _excess(position, lower, upper)
    message = "it starts outside its limits, so at the nearer one"
    findings.warn(joint.id, message, only_if=excess > _tolerance(joint))
    if joint.position is None:
        return spatial.clip(position, lower, upper)
    # A run rests a little way into a stop, and a scene saved from it must start as it is written.
    travel = upper - (0.0 if joint.kind == "distance" and joint.lower is None else lower)
    slight = (excess < _SUNK) & (excess < _SUNK_OF_TRAVEL * travel)
    return where(slight, position, spatial.clip(position, lower, upper))


def _limits(joint: Joint) -> tuple[Array, Array]:
    return (
        -np.inf if joint.lower is None else joint.lower,
        np.inf if joint.upper is None else joint.upper,
    )


def _excess(x: Array, lower: Array, upper: Array) -> Array:
    return abs(x - spatial.clip(x, lower, upper))


def _tolerance(joint: Joint) -> float:
    return _SAME_ANGLE if joint.traits.counts_turns else _SAME_PLACE


def _projected_rate(
    joint: Joint,
    frame: Pose,
    parent: Motion,
    child: Motion,
    own: MassProperties,
    findings: Findings,
) -> Array:
    """The part of the child's motion on the parent that the joint allows, as a rate."""
    velocity = child.velocity - parent.velocity_at(child.pose.position)
    spin, arm = child.spin - parent.spin, child.pose.position - frame.position
    axis, spread = rotate(frame.rotation, z_axis()), turned(child.pose.rotation, own.spread)
    # A bob that is given a velocity and no spin is meant to swing, so keeps its angular momentum.
    # A link written at rest on a moving parent is meant to follow it.
    is_moving = (child.velocity != 0).any()
    swings = (spin == 0).all() & (is_moving | (parent.velocity == 0).all())
    # With both at rest, each of the two has the derivative of its own rule.
    thrown = where(is_moving | (velocity != 0).any(), velocity, child.velocity)
    momentum, inertia = where(swings, cross(arm, thrown), 0.0), spread + point_spread(arm)
    rate, kept_spin = np.float64(0), np.zeros(3)
    if joint.kind == "hinge":
        moment = dot(axis, apply(inertia, axis))  # 0 if all of the child's mass is on the axis.
        rate = dot(spin, axis) + dot(momentum, axis) / where(moment > 0, moment, 1.0)
        kept_spin = rate * axis
    elif joint.kind == "ball":
        kept_spin = spin + spatial.spin_of(inertia, momentum)
        rate = rotate(spatial.inverse(child.pose.rotation), kept_spin)
    elif joint.kind == "slider":
        rate = dot(velocity, axis)
    kept = rate * axis if joint.kind == "slider" else cross(kept_spin, arm)
    if joint.kind == "planar":
        rate = dot(spin, axis)
        kept, kept_spin = velocity - dot(velocity, axis) * axis, rate * axis
    dropped = norm(velocity - kept) + own.size * norm(spin - kept_spin)
    stated = norm(child.velocity) + own.size * norm(child.spin)
    findings.warn(
        joint.id,
        "the part of its bodies' velocities that it forbids is dropped",
        only_if=(stated > 0) & (dropped > _SAME_SPEED * stated),
    )
    return rate


def _slide(a: Motion, b: Motion, anchor: Array, plane: Pose) -> Array:
    motion = spatial.array([anchor - plane.position, a.velocity_at(anchor) - b.velocity_at(anchor)])
    return spatial.matmul(motion, spatial.matrix(plane.rotation)) * np.array([1.0, 1.0, 0.0])


def _fit_as_stated(joint: Joint, a: Pose, b: Pose) -> Fitted:
    """Of a joint with a `reference`, whose bodies have these poses."""
    assert joint.reference is not None
    turn = spatial.from_z(joint.axis) if joint.kind in ("hinge", "slider") else identity()
    frame = Pose(joint.a.anchor, spatial.compose(joint.a.frame.rotation, turn))
    zero, position = frame, np.float64(0) if joint.position is None else joint.position
    velocity = (
        np.zeros(3 if joint.kind == "ball" else ()) if joint.velocity is None else joint.velocity
    )
    if joint.kind == "hinge":
        zero = frame.then(Pose(np.zeros(3), spatial.about(z_axis(), -joint.reference)))
    elif joint.kind == "slider":
        zero = frame.then(Pose(-joint.reference * z_axis(), identity()))
    elif joint.closes_loop:  # Its two frames need not meet as posed.
        zero = Pose(joint.b.anchor, joint.b.frame.rotation)
    frames = a.inverse().then(frame), b.inverse().then(zero)
    if joint.kind == "ball":
        return Fitted(*frames, np.float64(0), velocity, swing=joint.position)
    return Fitted(*frames, position, velocity)


def _fit(
    joint: Joint,
    branch: Branch | None,
    written: list[Motion],
    masses: list[MassProperties],
    findings: Findings,
) -> Fitted:
    a, b = written[joint.a.body], written[joint.b.body]
    if joint.reference is not None:
        if joint.kind != "ball" and joint.softness is None and joint.position is not None:
            outside = _excess(joint.position, *_limits(joint)) > _tolerance(joint)
            message = "it starts outside its limits, so a run first moves it to the nearer one"
            findings.warn(joint.id, message, only_if=outside)
        return _fit_as_stated(joint, a.pose, b.pose)
    child_is_a = branch is None or branch.child == joint.a.body
    frame_a, frame_b, implied = _frames(joint, child_is_a, findings)
    position = _start(joint, implied, findings)
    whole = spatial.nearest_turn(implied, position) if joint.traits.counts_turns else implied
    if joint.position is not None:
        action = "bodies are moved to it" if branch else "it closes a loop, so the poses win"
        message = f"its position disagrees with its bodies' poses: {action}"
        say = findings.note if branch else findings.warn
        say(joint.id, message, only_if=abs(position - whole) > _tolerance(joint))

    is_stated = joint.velocity is not None and branch is not None
    if joint.traits.is_cord:
        apart = a.velocity_at(frame_a.position) - b.velocity_at(frame_b.position)
        rate = dot(apart, unit(frame_a.position - frame_b.position))
        if joint.kind == "distance" and joint.lower is not None and joint.upper is not None:
            rate = where(joint.lower == joint.upper, 0.0, rate)
    else:
        ends = (
            (frame_a, b, a, masses[joint.a.body])
            if child_is_a
            else (frame_b, a, b, masses[joint.b.body])
        )
        rate = _projected_rate(joint, *ends, findings if branch and not is_stated else Findings(""))
        rate = rate if child_is_a or joint.kind == "ball" else -rate
    if is_stated:
        child = a if child_is_a else b
        moves = norm(child.velocity) + norm(child.spin)
        differs = abs(joint.velocity - rate) > _SAME_SPEED * (abs(rate) + moves) + 1e-9
        message = "its velocity disagrees with its bodies' velocities: they take its own"
        findings.note(joint.id, message, only_if=(moves > 0) & differs)
        rate = joint.velocity
    elif joint.velocity is not None:
        differs = abs(joint.velocity - rate) > _SAME_SPEED * abs(rate) + 1e-9
        findings.warn(joint.id, "it closes a loop, so its velocity is not applied", only_if=differs)
    local = a.pose.inverse().then(frame_a), b.pose.inverse().then(frame_b)
    slide = _slide(a, b, frame_a.position, frame_b) if joint.kind == "planar" else None
    swung = joint.kind == "ball" and joint.rest is not None
    swing = frame_b.inverse().then(frame_a).rotation if swung else None
    return Fitted(*local, position if branch else whole, rate, slide, swing)


def _follow(joint: Joint, mimic: Mimic, own: Fitted, leader: Fitted, findings: Findings) -> None:
    position = mimic.multiplier * leader.position + mimic.offset
    velocity = mimic.multiplier * leader.velocity
    moved = abs(position - own.position) > _tolerance(joint)
    findings.note(joint.id, "it starts where its leader puts it", only_if=moved)
    outside = _excess(position, *_limits(joint)) > _tolerance(joint)
    findings.warn(joint.id, "its leader starts it outside its limits", only_if=outside)
    if joint.velocity is not None:
        differs = abs(velocity - own.velocity) > _SAME_SPEED * abs(velocity)
        findings.warn(joint.id, "its velocity is its leader's, not the one stated", only_if=differs)
    own.position, own.velocity = position, velocity


def _hang(joint: Joint, fitted: Fitted, parent: Motion, child_is_a: bool) -> Motion:
    """The child's motion, where the joint settles all of it."""
    sign = 1 if child_is_a else -1
    frames = (fitted.frame_b, fitted.frame_a)[::sign]
    pivot = parent.pose.then(frames[0])
    travel = Pose(np.zeros(3), identity())
    if joint.kind == "hinge":
        travel = Pose(np.zeros(3), spatial.about(z_axis(), fitted.position))
    elif joint.kind == "slider":
        travel = Pose(fitted.position * z_axis(), identity())
    elif joint.kind == "planar":
        travel = Pose(fitted.slide[0], spatial.about(z_axis(), fitted.position))
    elif fitted.swing is not None:
        travel = Pose(np.zeros(3), fitted.swing)
    travel = travel if child_is_a else travel.inverse()
    pose = pivot.then(travel).then(frames[1].inverse())

    if joint.kind == "ball":
        rate = rotate(pose.rotation, fitted.velocity)
    else:
        rate = sign * fitted.velocity * rotate(pivot.rotation, z_axis())
    velocity = parent.velocity_at(pose.position)
    if joint.kind == "slider":
        return Motion(pose, velocity + rate, parent.spin)
    if joint.kind == "planar":  # It turns about a's anchor, which slides in b's plane.
        plane, pivot = (pivot, pivot.then(travel))[::sign]
        velocity = velocity + sign * rotate(plane.rotation, fitted.slide[1])
    return Motion(pose, velocity + cross(rate, pose.position - pivot.position), parent.spin + rate)


def _tether(fitted: Fitted, was: Pose, parent: Motion, child: Motion, child_is_a: bool) -> Motion:
    """The child's motion, where the joint settles only a length. `was` is the parent as written."""
    frames = (fitted.frame_b, fitted.frame_a)[:: 1 if child_is_a else -1]
    pose = parent.pose.then(was.inverse().then(child.pose))
    start, end = parent.pose.point(frames[0].position), pose.point(frames[1].position)
    direction = unit(end - start)
    shift = (fitted.position - norm(end - start)) * direction
    rate = dot(child._replace(pose=pose).velocity_at(end) - parent.velocity_at(start), direction)
    velocity = child.velocity + (fitted.velocity - rate) * direction
    return Motion(Pose(pose.position + shift, pose.rotation), velocity, child.spin)


def seat_of(frame: Frame, motions: list[Motion]) -> Pose:
    """A frame's pose in its carrier."""
    return motions[frame.carrier].pose.inverse().then(motions[frame.body].pose)


def assemble(
    scene: Description, branches: list[Branch], masses: list[MassProperties], findings: Findings
) -> tuple[list[Motion], list[Fitted]]:
    written = [
        Motion(
            body.pose.then(Pose(own.centre, identity())),
            body.velocity,
            body.angular_velocity,
        )
        for body, own in zip(scene.bodies, masses, strict=True)
    ]
    in_tree = {branch.joint: branch for branch in branches}
    fitted = [
        _fit(joint, in_tree.get(index), written, masses, findings)
        for index, joint in enumerate(scene.joints)
    ]
    leaders = {i: [joint.mimic.leader] for i, joint in enumerate(scene.joints) if joint.mimic}
    for index in graphlib.TopologicalSorter(leaders).static_order():
        if (mimic := scene.joints[index].mimic) and index in in_tree:
            _follow(scene.joints[index], mimic, fitted[index], fitted[mimic.leader], findings)

    motions = list(written)
    for index, body in enumerate(scene.bodies):
        if body.start is not None:
            pose = body.start.then(Pose(masses[index].centre, identity()))
            motions[index] = motions[index]._replace(pose=pose)
    for index, parent, child in branches:
        joint = scene.joints[index]
        child_is_a = child == joint.a.body
        if joint.traits.is_cord:
            was = written[parent].pose
            motions[child] = _tether(
                fitted[index], was, motions[parent], written[child], child_is_a
            )
        else:
            motions[child] = _hang(joint, fitted[index], motions[parent], child_is_a)
    for frame in scene.frames:
        carrier = motions[frame.carrier]
        pose = carrier.pose.then(seat_of(frame, written))
        motions[frame.body] = Motion(pose, carrier.velocity_at(pose.position), carrier.spin)
    return motions, fitted
