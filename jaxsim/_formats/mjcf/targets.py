"""What an actuator acts on, and the bounds that a joint or a tendon sets on all that do."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import NamedTuple

from jaxsim._description import Motor
from jaxsim._formats.mjcf.parts import Part, is_on
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, where

_TARGETS = {"joint": "joint", "jointinparent": "joint", "tendon": "tendon", "site": "site"}
_REFUSED = {"refsite": "a reference site", "body": "adhesion"}
_REFUSED |= dict.fromkeys(("cranksite", "slidersite"), "a slider-crank")


class Target(NamedTuple):
    kind: str  # "joint", "tendon" or "site".
    row: int
    is_scalar: bool  # Whether it has one coordinate, and so reads only the first number of `gear`.


def target_of(spec: Spec, actuator: Part) -> Target:
    for attribute, what in _REFUSED.items():
        message = f"it has a {attribute}, and {what} is not simulated. Remove it."
        spec.require(attribute not in actuator, actuator, message)
    if len(stated := [key for key in _TARGETS if key in actuator]) != 1:
        raise spec.error(actuator, "it needs exactly one joint, tendon or site. Name one.")
    row = spec.find(kind := _TARGETS[stated[0]], actuator, stated[0])
    is_scalar = kind == "tendon" or (
        kind == "joint" and spec[kind][row]["type"] in ("hinge", "slide")
    )
    message = "jointinparent is simulated only on a hinge or a slide. Use joint."
    spec.require(is_scalar or stated != ["jointinparent"], actuator, message)
    return Target(kind, row, is_scalar)


def _joints_of(spec: Spec, target: Target, gear: Array) -> Iterator[tuple[int, Array | None]]:
    """Each joint that it drives, and its load for each unit of force, unless that varies."""
    if target.kind == "joint":
        yield from [(target.row, gear)] * target.is_scalar
    elif (part := spec[target.kind][target.row]).tag == "fixed":
        yield from ((spec.find("joint", step, "joint"), gear * step["coef"]) for step in part.path)
    else:
        sites = [step for step in part.path if step.tag == "site"]
        bodies = [spec["site"][spec.find("site", step, "site")].body for step in sites] or [
            part.body,
            0,
        ]
        lineages = [set(_lineage(spec, body)) for body in bodies]
        for body in sorted(set.union(*lineages) - set.intersection(*lineages)):
            yield from ((joint, None) for joint in spec.joints_of[body])


def _lineage(spec: Spec, body: int) -> Iterator[int]:
    while body:
        yield body
        body = spec["body"][body].body


def _limit(spec: Spec, part: Part) -> Array | None:
    if part.values.get("type") in ("ball", "free"):
        return None
    bounds = spec.bounds(part, "actuatorfrcrange", "actuatorfrclimited")
    return None if bounds is None else spatial.array(bounds)


def _times(bounds: Array, factor: Array) -> Array:
    return where(factor < 0, bounds[::-1], bounds) * factor


def _clamped(motor: Motor, limit: Array) -> Motor:
    forces = limit if motor.forces is None else spatial.clip(motor.forces, limit[0], limit[1])
    return motor._replace(forces=forces)


def _require_unreached(
    spec: Spec, part: Part, limit: Array, loads: list[tuple[Motor, Array | None]]
) -> None:
    """By the sum of these forces, each of which is bounded and counts so many times over."""
    message = "actuatorfrcrange is simulated only for one actuator that acts here directly, or if "
    message += "the actuators' own forcerange keeps within it. Use that."
    is_known = all(own.forces is not None and factor is not None for own, factor in loads)
    spec.require(is_known, part, message)
    reach: Array = sum(_times(own.forces, factor) for own, factor in loads)
    spec.require((reach[0] >= limit[0]) & (reach[1] <= limit[1]), part, message)


def _refuse_lift_within(spec: Spec, joint: Part) -> None:
    if joint["actuatorgravcomp"] == "true":
        lifted = [index for index, body in enumerate(spec["body"]) if is_on(body["gravcomp"])]
        message = "actuatorgravcomp within an actuatorfrcrange is not simulated. Remove one."
        spec.require(all(joint.body not in _lineage(spec, x) for x in lifted), joint, message)


def within_target_limits(spec: Spec, targets: list[Target], motors: list[Motor]) -> list[Motor]:
    """With each `actuatorfrcrange` as a bound on the force of the one actuator that it holds."""
    motors, pulling = list(motors), collections.defaultdict(list)
    driving: dict[int, list[tuple[int, Array | None]]] = collections.defaultdict(list)
    for index, target in enumerate(targets):
        if target.kind == "tendon":
            pulling[target.row].append(index)
        for row, factor in _joints_of(spec, target, motors[index].gear):
            driving[row].append((index, factor))
    for row, own in pulling.items():
        if (limit := _limit(spec, tendon := spec["tendon"][row])) is not None and own[1:]:
            _require_unreached(spec, tendon, limit, [(motors[index], 1.0) for index in own])
        elif limit is not None:
            motors[own[0]] = _clamped(motors[own[0]], limit)
    for row, loads in driving.items():
        if (limit := _limit(spec, joint := spec["joint"][row])) is None:
            continue
        _refuse_lift_within(spec, joint)
        (index, gear), *others = loads
        if others or targets[index].kind != "joint":
            _require_unreached(spec, joint, limit, [(motors[own], factor) for own, factor in loads])
        else:
            motors[index] = _clamped(motors[index], _times(limit, 1 / where(gear == 0, 1.0, gear)))
    return motors
