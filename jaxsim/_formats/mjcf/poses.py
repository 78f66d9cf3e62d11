"""Where bodies, joints and sites are in the world, before any keyframe."""

from __future__ import annotations

from collections.abc import Collection

from jaxsim._description import Site
from jaxsim._formats.mjcf.frames import angle_unit, direction, from_wxyz
from jaxsim._formats.mjcf.parts import Part
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose


def coordinate_unit(spec: Spec, joint: Part) -> float:
    """Radians or metres in one unit of its `ref`, `springref` and `range`."""
    return 1.0 if joint["type"] == "slide" else angle_unit(spec.compiler)


def anchor_and_axis(spec: Spec, joint: Part) -> tuple[Array, Array]:
    """In its body's frame."""
    anchor, axis = joint.vector("pos"), spatial.z_axis()
    if joint["type"] in ("hinge", "slide"):
        axis = direction(joint.vector("axis"), joint, "axis", spec.findings)
    if joint.frame is None:
        return anchor, axis
    return joint.frame.point(anchor), spatial.rotate(joint.frame.rotation, axis)


def _to_springref(spec: Spec, joint: Part) -> Pose:
    anchor, axis = anchor_and_axis(spec, joint)
    travel = (joint["springref"] - joint["ref"]) * coordinate_unit(spec, joint)
    if joint["type"] == "slide":
        return Pose(travel * axis, spatial.identity())
    turn = spatial.about(axis, spatial.array(travel if joint["type"] == "hinge" else 0.0))
    return Pose(anchor - spatial.rotate(turn, anchor), turn)


def body_poses(
    spec: Spec, *, upright: Collection[int] = (), relaxed: bool = False, cued: bool = False
) -> list[Pose]:
    """At MuJoCo's `qpos0`, or with every joint `relaxed` at its `springref`.

    The `upright` bodies are given the world's axes. If `cued`, mocap bodies follow the keyframe.
    """
    poses = [spatial.origin()]
    for index, body in enumerate(spec["body"][1:], 1):
        pose = poses[body.body].then(spec.pose(body)) if body.body else spec.pose(body)
        if index in upright:
            pose = pose._replace(rotation=spatial.identity())
        if cued and "mpos" in body:
            pose = pose._replace(position=spatial.array(body.values["mpos"]))
        if cued and "mquat" in body:
            pose = pose._replace(rotation=from_wxyz(spatial.array(body.values["mquat"])))
        for joint in spec.joints_of[index] if relaxed else ():
            pose = pose.then(_to_springref(spec, spec["joint"][joint]))
        poses.append(pose)
    return poses


def site_of(spec: Spec, part: Part, attribute: str) -> tuple[int, Pose]:
    """The body of the site that a part names, and the site's pose in it."""
    site = spec["site"][spec.find("site", part, attribute)]
    return site.body, spec.pose(site)


def point_of(spec: Spec, part: Part) -> Site:
    body, pose = site_of(spec, part, "site")
    return Site(body, pose.position)
