"""The end of a run, as the values of a keyframe."""

from __future__ import annotations

from typing import Any

import numpy as np

from jaxsim._formats.document import Moment
from jaxsim._formats.json_file import KeyPath
from jaxsim._formats.mjcf.describe import Described
from jaxsim._formats.mjcf.frames import to_wxyz
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._math.spatial import compose, cross, inverse, rotate


def _of_free(now: Moment, body: int) -> tuple[np.ndarray, np.ndarray]:
    turn, spin = now.rotation[body], now.angular_velocity[body]
    arm = rotate(turn, now.centres[body])
    place = np.concatenate([now.position[body] - arm, to_wxyz(turn)])
    return place, np.concatenate(
        [now.velocity[body] - cross(spin, arm), rotate(inverse(turn), spin)]
    )


def _of_ball(now: Moment, described: Described, row: int) -> tuple[np.ndarray, np.ndarray]:
    joint, bodies = described.description.joints[row], described.description.bodies
    a, b = joint.a.body, joint.b.body
    rest = compose(inverse(bodies[b].pose.rotation), bodies[a].pose.rotation)
    turn = compose(inverse(compose(now.rotation[b], rest)), now.rotation[a])
    spin = now.angular_velocity[a] - now.angular_velocity[b]
    return to_wxyz(turn), rotate(inverse(now.rotation[a]), spin)


def values_at(spec: Spec, described: Described, now: Moment) -> dict[KeyPath, Any]:
    values: dict[KeyPath, Any] = {}
    for index, joint in enumerate(spec["joint"]):
        if joint["type"] == "free":
            place, rate = _of_free(now, joint.body)
        elif joint["type"] == "ball":
            place, rate = _of_ball(now, described, described.joint_rows[index][0])
        else:
            (row,) = described.joint_rows[index]
            place, rate = now.joint_position[row], now.joint_velocity[row]
        values["joint", index, "qpos"], values["joint", index, "qvel"] = (
            place.tolist(),
            rate.tolist(),
        )
    for index, actuator in enumerate(described.description.actuators):
        values["actuator", index, "ctrl"] = now.command[index]
        if actuator.motor and actuator.motor.dynamics != "none":
            values["actuator", index, "act"] = now.set_point[index]
    if now.dt != spec.option["timestep"]:
        values["option", 0, "timestep"] = now.dt
    return values
