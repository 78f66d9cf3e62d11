"""What each motor does at one instant, in its own units rather than its coordinate's."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, clip, divide, dot, where
from jaxsim._model.coordinates import layout_of
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._physics.reports import joint_space
from jaxsim._physics.reports.joint_space import Motion
from jaxsim._physics.reports.linkage import Linkage
from jaxsim._physics.reports.readings import Readings


class MotorReadings(NamedTuple):
    """(A,) each."""

    force: Array
    activation: Array  # 0 without one.
    length: Array
    velocity: Array
    demand: Array  # The force before clamping.


def motor_fields(topology: Topology) -> frozenset[str]:
    """Those of `Readings` that `motor_readings` needs."""
    if not topology.has_motors:
        return frozenset()
    pulls = any(own.tendon is not None for own in topology.actuators)
    return frozenset(
        [*Motion._fields, "actuator_input", *["tendon_length", "tendon_velocity"] * pulls]
    )


def joint_starts(topology: Topology) -> dict[int, tuple[int, int]]:
    """Where each joint begins in `qpos` and in `qvel`."""
    spans = layout_of(topology).spans.items()
    return {mount.joint: (span.qpos.start, span.qvel.start) for mount, span in spans}


def motor_readings(topology: Topology, linkage: Linkage, readings: Readings) -> MotorReadings:
    motors, specs, given = linkage.motors, topology.actuators, readings.actuator_input
    assert motors is not None and linkage.effort is not None
    motion, starts = Motion.of(readings), joint_starts(topology)
    place, rate = (of(topology, linkage, motion) for of in (joint_space.qpos, joint_space.qvel))
    rows = indices(
        [
            starts[x.joint] if x.tendon is None else (len(place) + x.tendon, len(rate) + x.tendon)
            for x in specs
        ]
    )
    if readings.tendon_length is not None:
        place = jnp.append(place, readings.tendon_length)
        rate = jnp.append(rate, readings.tendon_velocity)
    place, rate = place[rows[:, 0]], rate[rows[:, 1]]
    terms = jnp.stack([jnp.ones_like(place), place, rate], axis=1)
    demand = given * dot(motors.gain, terms) + dot(motors.bias, terms)
    clamped = clip(demand, motors.middle - linkage.effort, motors.middle + linkage.effort)
    force = where(np.array([own.limits_effort for own in specs]), clamped, demand)
    force, demand = (divide(own, motors.gear, motors.gear != 0) for own in (force, demand))
    activation = where(np.array([own.dynamics != "none" for own in specs]), given, 0.0)
    return MotorReadings(force, activation, motors.gear * place, motors.gear * rate, demand)
