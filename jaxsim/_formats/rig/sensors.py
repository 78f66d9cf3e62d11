"""Rig's IMU, wrench and range sensors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic import Field

from jaxsim._description import Beam, Body, Findings, Sensor, SensorKind
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.bodies import owner_of, scaled
from jaxsim._formats.rig.entities import Entity, Stage
from jaxsim._math.spatial import Array


class Imu(schema.Component):
    """An accelerometer and a gyroscope, without noise. On a dynamic body it feels its gravity.

    Attributes:
        rate_hz: Sample k is taken at the step nearest to k / `rateHz` (the earlier of two), and
            held until the next, whatever `record_every` is. An impact's impulse is spread over the
            steps for which it is held. If absent, the sensor is read at each of the run's samples.
        device: No effect.
        acceleration: The latest sample, which `run.final` writes. It is never read.
        angular_velocity_degrees: Likewise.
    """

    key = "rig.sensor.imu"
    rate_hz: float | None = Field(None, gt=0)
    device: str | None = None
    acceleration: schema.Vector | None = None
    angular_velocity_degrees: schema.Vector | None = None


class Wrench(schema.Component):
    """What its body exerts on its parent through their joint, about the sensor's origin.

    It includes the joint's drives, limits and friction, and is 0 once the joint has broken. The
    joint may be a weld. On a root, or a body without joints, the sensor is left out with a warning.

    Attributes:
        rate_hz: As for an IMU.
        device: No effect.
        force: The latest sample, which `run.final` writes. It is never read.
        torque: Likewise.
    """

    key = "rig.sensor.wrench"
    rate_hz: float | None = Field(None, gt=0)
    device: str | None = None
    force: schema.Vector | None = None
    torque: schema.Vector | None = None


class Range(schema.Component):
    """The distance to the nearest collider along -Z, on any layer.

    Rays pass through sensor colliders and the sensor's own body, but not through the other links of
    its robot, even those that are welded to it.

    Attributes:
        rate_hz: As for an IMU.
        device: No effect.
        distance: The latest sample, which `run.final` writes. It is never read.
        range_min: The reading for a collider that is nearer, or around the sensor.
        range_max: The reading if nothing is within it, or infinity if absent. `hit` is then false.
        fov_degrees: If above 0, the least of 19 rays counts: one on the axis, 6 halfway out, and 12
            on a cone of this full angle. A thin object can pass between them.
    """

    key = "rig.sensor.range"
    rate_hz: float | None = Field(None, gt=0)
    device: str | None = None
    distance: float | None = Field(None, ge=0)
    range_min: float = Field(0.0, ge=0)
    range_max: float | None = Field(None, gt=0)
    fov_degrees: float = Field(0.0, ge=0, le=180)


_RECORDS: dict[SensorKind, Any] = {"imu": Imu, "wrench": Wrench, "range": Range}


def settings(entity: Entity) -> Iterator[tuple[schema.Component, tuple[str, ...]]]:
    """Each of the entity's sensors, and its fields that are numbers to sweep."""
    for kind, component in _RECORDS.items():
        if record := entity.get(component):
            beam = ("range_min", "range_max", "fov_degrees") if kind == "range" else ()
            yield record, ("rate_hz", *beam)


def _beam(entity: Entity, record: Range, unit: float, findings: Findings) -> Beam:
    if record.range_max is not None:
        message = "it is not below rangeMax. Swap them, or remove one."
        place = entity.place(Range, "range_min")
        findings.require(record.range_min < record.range_max, place, message)
    is_ray = isinstance(record.fov_degrees, int | float) and record.fov_degrees == 0
    cone = None if is_ray else scaled(record.fov_degrees, np.pi / 360)
    return Beam(unit * record.range_min, scaled(record.range_max, unit), cone)


def read_sensors(
    stage: Stage, bodies: list[Body], rows: dict[Entity | None, int], findings: Findings
) -> Iterator[Sensor]:
    for entity in stage.entities.values():
        for kind, component in _RECORDS.items():
            if (record := entity.get(component)) is None:
                continue
            row = rows[next(filter(None, map(owner_of, entity.lineage())), None)]
            body = bodies[row]
            yield Sensor(
                entity.id,
                kind,
                row,
                body.pose.inverse().then(entity.pose),
                record.rate_hz,
                body.gravity if body.kind == "dynamic" else stage.gravity,
                _beam(entity, record, stage.unit, findings) if kind == "range" else None,
            )


def stored_samples(
    stage: Stage, samples: Mapping[str, Mapping[str, Array]]
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The id, component and fields that save each sensor's sample. None is a field to remove."""
    unit = stage.unit
    fields = {
        "acceleration": (Imu.key, "acceleration", unit),
        "angular_velocity": (Imu.key, "angularVelocityDegrees", np.pi / 180),
        "force": (Wrench.key, "force", unit),
        "torque": (Wrench.key, "torque", unit**2),
        "distance": (Range.key, "distance", unit),
    }
    for identifier, sample in samples.items():
        for name in filter(fields.__contains__, sample):
            (component, field, size), value = fields[name], np.asarray(sample[name], float)
            stored = (value / size).tolist() if np.isfinite(value).all() else None
            yield identifier, component, {field: stored}
