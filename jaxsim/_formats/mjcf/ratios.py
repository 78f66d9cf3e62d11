"""Springs and dampers that are stated as ratios, and so depend on the inertia that they move."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import numpy as np

from jaxsim._description import Actuator, Description
from jaxsim._description.weights import InverseWeights, inverse_weights
from jaxsim._formats.mjcf.actuators import has_ratio
from jaxsim._formats.mjcf.parts import Part, is_on
from jaxsim._formats.mjcf.poses import coordinate_unit
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._math.spatial import Array, divide, where


def is_tuned(joint: Part) -> bool:
    return all(map(is_on, joint["springdamper"]))


def _sprung(spec: Spec, part: Part, scene: Description, rows: list[int], ease: Array) -> None:
    """`springdamper` is a time constant and a damping ratio."""
    freedoms = [3 if scene.joints[row].kind == "ball" else 1 for row in rows]
    weight = sum(count * ease[row] for count, row in zip(freedoms, rows, strict=True))
    inertia, (time, ratio) = divide(sum(freedoms), weight, weight > 0), part["springdamper"]
    spec.require(time * ratio > 0, part, "its springdamper needs two numbers above 0.")
    for row in rows:
        joint = scene.joints[row]
        if spec.has("damper"):
            joint = dataclasses.replace(joint, damping=2 * inertia / time)
        if spec.has("spring"):
            is_scalar = part["type"] in ("hinge", "slide")
            rest = part["springref"] * coordinate_unit(spec, part) if is_scalar else joint.reference
            joint = dataclasses.replace(
                joint, stiffness=inertia / (time * ratio) ** 2, relaxed=rest
            )
        scene.joints[row] = joint


def _damped(actuator: Actuator, ease: InverseWeights) -> Actuator:
    motor = actuator.motor
    assert motor is not None
    weight = (
        ease.tendons[actuator.tendon] if actuator.joint is None else ease.joints[actuator.joint]
    )
    weight = weight * motor.gear**2
    squared = divide(motor.gain[0], weight, weight > 0)
    critical = where(squared > 0, 2 * where(squared > 0, squared, 1.0) ** 0.5, 0.0)
    bias = motor.bias * where(np.arange(3) == 2, -critical, 1.0)
    return dataclasses.replace(actuator, motor=motor._replace(bias=bias))


def settle_ratios(spec: Spec, scene: Description, rows: Mapping[int, list[int]]) -> None:
    """In the description's own lists."""
    joints = [index for index, joint in enumerate(spec["joint"]) if is_tuned(joint)]
    actuators = [index for index, part in enumerate(spec["actuator"]) if has_ratio(part)]
    if not joints and not actuators:
        return
    ease = inverse_weights(scene)
    for index in joints:
        _sprung(spec, spec["joint"][index], scene, rows[index], ease.joints)
    for index in actuators:
        scene.actuators[index] = _damped(scene.actuators[index], ease)
