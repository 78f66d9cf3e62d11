"""The links and joints that a URDF file states, checked to form one tree."""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple, TypeVar

import numpy as np

from jaxsim._base.errors import suggest
from jaxsim._formats import limits
from jaxsim._formats.geometry import about_fixed_axes
from jaxsim._formats.urdf.elements import Element
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose

_TYPES = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar")


class Inertial(NamedTuple):
    mass: float
    centre: Array  # (3,) link frame.
    tensor: Array  # (3, 3) about the centre, link axes.

    def moved(self, pose: Pose) -> Inertial:
        """The same, seen from a frame in which its own has this pose."""
        axes = spatial.matrix(pose.rotation)
        return Inertial(self.mass, pose.point(self.centre), axes @ self.tensor @ axes.T)


class Mimic(NamedTuple):
    leader: str
    multiplier: float
    offset: float


@dataclasses.dataclass
class Joint:
    name: str
    element: Element
    type: str
    parent: Link
    origin: Pose
    axis: list[float] = dataclasses.field(default_factory=list)
    limits: tuple[float, float] = (-math.inf, math.inf)
    effort: float = 0.0  # 0 is no limit, here and in the next.
    velocity: float = 0.0
    damping: float = 0.0
    friction: float = 0.0
    mimic: Mimic | None = None

    @property
    def has_coordinate(self) -> bool:
        return self.type not in ("fixed", "floating")


@dataclasses.dataclass(eq=False)
class Link:
    name: str
    element: Element
    inertial: Inertial
    joint: Joint | None = None  # To its parent.
    children: list[Link] = dataclasses.field(default_factory=list)

    @property
    def is_welded(self) -> bool:
        return self.joint is not None and self.joint.type == "fixed"

    def beyond(self) -> list[Link]:
        """This link and all that hang from it, the nearest first."""
        found = [self]
        for link in found:
            found += link.children
        return found


class Robot(NamedTuple):
    name: str
    root: Link
    links: dict[str, Link]  # In the file's order, as are the joints.
    joints: dict[str, Joint]


def _direction(element: Element, name: str, default: str) -> list[float]:
    values = element.numbers(name, len(default.split()), default)
    if not 0 < spatial.norm(np.array(values)) < math.inf:
        raise element.error(
            f'it is zero or immense. Give it the length 1, as in {name}="{default}".'
        )
    return values


def read_origin(holder: Element) -> Pose:
    origin = holder.defaulted("origin")
    if "quat_xyzw" in origin.unread and "rpy" in origin.unread:
        raise origin.error("it has both rpy and quat_xyzw. Keep one.")
    stated = spatial.unit(np.array(_direction(origin, "quat_xyzw", "0 0 0 1")), spatial.identity())
    turn = about_fixed_axes(np.array(origin.numbers("rpy", 3, "0 0 0")))
    return Pose(np.array(origin.numbers("xyz", 3, "0 0 0")), spatial.compose(turn, stated))


def _read_link(element: Element) -> Link:
    name, own = element.text("name"), Inertial(0.0, np.zeros(3), np.zeros((3, 3)))
    if (inertial := element.optional("inertial")) is not None:
        (mass,) = inertial.one("mass").amounts("value")
        inertia = inertial.defaulted("inertia")
        xx, yy, zz, xy, xz, yz = (
            inertia.number(key, "0") for key in ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
        )
        tensor = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        own = Inertial(mass, own.centre, tensor).moved(read_origin(inertial))
    return Link(name, element, own)


def _read_limit(joint: Joint) -> None:
    limit, warn = joint.element.defaulted("limit"), joint.element.findings.warn
    is_stated = bool(limit.unread)
    caps = limit.bound("effort"), limit.bound("velocity")
    joint.effort, joint.velocity = (cap if 0 < cap < math.inf else 0.0 for cap in caps)
    for name, cap in zip(("effort", "velocity"), caps, strict=True):
        warn(joint.name, f"its {name} limit is negative, so it has none", only_if=cap < 0)
    if joint.type == "planar":
        return
    lower, upper = limit.bound("lower"), limit.bound("upper")
    if joint.type == "continuous":
        return
    if lower == upper and math.isinf(lower):
        raise limit.error("lower and upper are the same infinity. Write -inf and inf.")
    if not is_stated or lower > upper:
        why = "its lower limit is above its upper" if is_stated else "it has no <limit>"
        warn(joint.name, f"{why}, so it moves without limits")
    else:
        joint.limits = lower, upper


def _read_joint(element: Element, links: dict[str, Link]) -> Joint:
    def end(tag: str) -> Link:
        own = element.one(tag)
        if (name := own.text("link")) not in links:
            raise own.error(f"no link is named {name!r}. {suggest(name, links)}")
        return links[name]

    name, kind, child = element.text("name"), element.text("type"), end("child")
    if kind not in _TYPES:
        raise element.error(f"its type is {kind!r}. {suggest(kind, _TYPES)}")
    if child.joint is not None:
        message = f"{child.name!r} is the child of {child.joint.name!r} too, and URDF has no loops."
        raise element.error(f"{message} Remove one, and close the loop with <mimic> or in Rig.")
    joint = child.joint = Joint(name, element, kind, end("parent"), read_origin(element))
    joint.parent.children.append(child)
    if not joint.has_coordinate:
        element.discard("axis", "limit", *["dynamics"] * (kind == "fixed"))
        return joint

    joint.axis = _direction(element.defaulted("axis"), "xyz", "1 0 0")
    _read_limit(joint)
    if kind != "planar":
        dynamics = element.defaulted("dynamics")
        joint.damping, joint.friction = (
            dynamics.amounts(key, 1, "0")[0] for key in ("damping", "friction")
        )
    if (mimic := element.optional("mimic")) is not None:
        gearing = mimic.number("multiplier", "1"), mimic.number("offset", "0")
        joint.mimic = Mimic(mimic.text("joint"), *gearing)
    return joint


def _check_mimics(joints: dict[str, Joint]) -> None:
    """Afterwards every chain of mimics ends at a joint that moves freely."""
    for joint in joints.values():
        if joint.mimic and (name := joint.mimic.leader) not in joints:
            message = f"the mimic of {joint.name!r} has no leader: no joint is named {name!r}."
            raise joint.element.one("mimic").error(f"{message} {suggest(name, joints)}")
    dropped = {}
    for joint in filter(lambda joint: joint.mimic, joints.values()):
        chain, last = {joint.name: joint}, joint
        while (mimic := last.mimic) and mimic.leader not in chain:
            last = chain[mimic.leader] = joints[mimic.leader]
        if mimic and mimic.leader == joint.name:
            dropped[joint.name] = "it is part of a cycle"
        elif not (leader := list(chain.values())[1]).has_coordinate:
            dropped[joint.name] = f"{leader.name!r} has no position"
    for name, why in dropped.items():
        joints[name].mimic = None
        joints[name].element.findings.warn(name, f"not simulated: its mimic, as {why}")


def _check_travel(joint: Joint, joints: dict[str, Joint]) -> None:
    """ROS holds no follower to its limits, so files have some that would jam the mechanism."""
    leader, gain, shift = joint, 1.0, 0.0
    while mimic := leader.mimic:
        gain, shift = gain * mimic.multiplier, shift + gain * mimic.offset
        leader = joints[mimic.leader]
    low, high = sorted(gain * stop + shift if gain else shift for stop in leader.limits)
    (lower, upper), warn = joint.limits, joint.element.findings.warn
    if low < high and not max(low, lower) < min(high, upper):
        warn(joint.name, f"not simulated: its limits, which would keep {leader.name!r} from moving")
        joint.limits = -math.inf, math.inf
    else:
        warn(joint.name, "its limits are equal, so it cannot move", only_if=lower == upper)


_Named = TypeVar("_Named", Link, Joint)


def _by_name(parts: list[_Named]) -> dict[str, _Named]:
    named: dict[str, _Named] = {}
    for part in parts:
        if (other := named.setdefault(part.name, part)) is not part:
            message = f"the one on line {other.element.line} is named {part.name!r} too."
            raise part.element.error(f"{message} Rename one.")
    return named


def read_robot(element: Element) -> Robot:
    if element.tag != "robot":
        raise element.error(
            "this XML is not URDF, whose outer element is <robot>, nor MJCF, whose is <mujoco>. "
            "Convert it."
        )
    if not 0 < len(stated := element.all("link")) <= limits.BODIES:
        raise element.error(f"it has {len(stated):,} links. Give it from 1 to {limits.BODIES:,}.")
    shapes = sum(len(link.all("collision")) for link in stated)
    limits.check(shapes, limits.SHAPES, "shapes", f"line {element.line}, <robot>", element.findings)
    links = _by_name(list(map(_read_link, stated)))
    joints = _by_name([_read_joint(own, links) for own in element.all("joint")])
    _check_mimics(joints)
    for joint in joints.values():
        _check_travel(joint, joints)

    roots = [link for link in links.values() if link.joint is None]
    if len(roots) > 1:
        message = f"neither {roots[0].name!r} nor {roots[1].name!r} has a parent."
        raise roots[1].element.error(
            f'{message} Join them, with type="floating" to leave one free.'
        )
    reached = set(roots[0].beyond() if roots else ())
    for link in links.values():
        if link not in reached:
            raise link.element.error(f"the joints above {link.name!r} form a loop. Remove one.")
    return Robot(element.text("name", ""), roots[0], links, joints)
