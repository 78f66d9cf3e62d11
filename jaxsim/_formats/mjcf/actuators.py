"""Actuators: what each acts on, and the law of its force."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from jaxsim._description import Actuator, Motor, Site, Tendon, Thrust
from jaxsim._formats.mjcf.parts import Part, Values, is_on, is_traced
from jaxsim._formats.mjcf.poses import coordinate_unit, site_of
from jaxsim._formats.mjcf.shortcuts import general_law
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._formats.mjcf.targets import Target, target_of, within_target_limits
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, rotate


def with_rotors(spec: Spec) -> Spec:
    """With the actuators' own armature and damping added to what they drive."""
    added: dict[tuple[Any, ...], Array] = {}
    for actuator in spec["actuator"]:
        for key in (key for key in ("armature", "damping") if is_on(actuator[key])):
            kind, row, is_scalar = target_of(spec, actuator)
            message = f"an actuator's {key} is not simulated on this {kind}. Remove it."
            spec.require(is_scalar and (kind, key) != ("tendon", "armature"), actuator, message)
            before = added.get((kind, row, key), spec[kind][row][key])
            added[kind, row, key] = before + actuator[key] * actuator["gear"][0] ** 2
    return spec.changed(added, spec.findings) if added else spec


def _is_servo(law: Values) -> bool:
    gain, stiffness = law["gainprm"][0], -law["biasprm"][1]
    is_affine = (law["gaintype"], law["biastype"]) == ("fixed", "affine")
    return is_affine and (is_traced(gain, stiffness) or gain == stiffness)


def has_ratio(actuator: Part) -> bool:
    """Whether its last bias is a damping ratio."""
    rate = (law := general_law(actuator))["biasprm"][2]
    return "dampratio" in actuator or (not is_traced(rate) and rate > 0 and _is_servo(law))


def _ranges(spec: Spec, actuator: Part, target: Target, law: Values) -> Part:
    """With the range that it inherits from its target."""
    if actuator.tag == "damper":
        actuator = actuator.changed({"ctrllimited": "true"})
    if not is_on(share := law["inheritrange"]) or not _is_servo(law):
        return actuator
    part, unit = spec[target.kind][target.row], 1.0
    message = "inheritrange needs a hinge, slide or tendon with a range. Give it one."
    spec.require(target.is_scalar and "range" in part, actuator, message)
    if target.kind == "joint":
        unit = coordinate_unit(spec, part)
    lower, upper = part["range"]
    middle, reach = unit * (upper + lower) / 2, unit * share * (upper - lower) / 2
    inherited = "actrange" if law["dyntype"] == "integrator" else "ctrlrange"
    return actuator.changed({inherited: (middle - reach, middle + reach)})


def _motor(spec: Spec, actuator: Part, target: Target) -> Motor:
    law = general_law(actuator)
    dynamics = law["dyntype"].removesuffix("exact")
    message = "more than one activation is not simulated. Remove actdim."
    spec.require(actuator.values.get("actdim", -1) <= 1, actuator, message)
    actuator = _ranges(spec, actuator, target, law)
    gain = [*law["gainprm"][:3]] if law["gaintype"] == "affine" else [law["gainprm"][0], 0.0, 0.0]
    bias = [*law["biasprm"][:3]] if law["biastype"] == "affine" else [0.0] * 3
    if not target.is_scalar and spec[target.kind][target.row]["type"] != "ball":
        gain[1] = bias[1] = 0.0  # A free joint and a site have a speed, and no length.
    commands, forces, activations = (
        spec.bounds(actuator, f"{key}range", f"{key}limited") for key in ("ctrl", "force", "act")
    )
    if not spec.has("actuation") or actuator["group"] in spec.option["actuatorgroupdisable"]:
        gain, bias, forces = [0.0] * 3, [0.0] * 3, None
    return Motor(
        actuator["gear"][0] if target.is_scalar else np.float64(1),
        spatial.array(gain),
        spatial.array(bias),
        is_on(*gain[1:], *bias[1:]),
        spatial.array(commands) if commands and spec.has("clampctrl") else None,
        spatial.array(forces) if forces else None,
        spatial.array(activations) if activations and dynamics != "none" else None,
        dynamics,
        law["dynprm"][0] if dynamics == "filter" else 1.0,
        actuator.values.get("act", 0.0),
    )


def _carrier(spec: Spec, actuator: Part, target: Target, rows: Mapping[int, list[int]]) -> Tendon:
    """That takes its force to a site, a ball joint or a free joint."""
    gear = actuator["gear"]
    first, second = spatial.array(gear[:3]), spatial.array(gear[3:])
    if target.kind == "site":
        body, (point, turn) = site_of(spec, actuator, "site")
        wrench = spatial.join(rotate(turn, first), rotate(turn, second))
        return Tendon("", thrust=Thrust(Site(body, point), wrench))
    factors = [first] if len(rows[target.row]) == 1 else [*gear[:3], second]
    return Tendon("", tuple(zip(rows[target.row], factors, strict=True)))


def read_actuators(
    spec: Spec, rows: Mapping[int, list[int]], tendons: list[Tendon]
) -> Iterator[Actuator]:
    """It adds to `tendons` those that only carry an actuator's force."""
    parts = spec["actuator"]
    targets = [target_of(spec, part) for part in parts]
    motors = [_motor(spec, *pair) for pair in zip(parts, targets, strict=True)]
    motors = within_target_limits(spec, targets, motors)
    for part, target, motor in zip(parts, targets, motors, strict=True):
        own = Actuator(part.name, None, target=part.values.get("ctrl", np.float64(0)), motor=motor)
        if not target.is_scalar:
            tendons.append(_carrier(spec, part, target, rows))
            yield dataclasses.replace(own, tendon=len(tendons) - 1)
        elif target.kind == "tendon":
            yield dataclasses.replace(own, tendon=target.row)
        else:
            yield dataclasses.replace(own, joint=rows[target.row][0])
