"""The model's rows for sensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim._description import Beam, Description, Findings, Sensor
from jaxsim._description.mass import MassProperties
from jaxsim._math.spatial import Pose, origin
from jaxsim._model.specs import SENSED, SensorSpec
from jaxsim._model.stacking import given, stack
from jaxsim._model.topology import Topology
from jaxsim._model.tree import grow_tree
from jaxsim._model.types import Held, Sensors


class Mounted(NamedTuple):
    ids: tuple[str, ...]  # An id repeats if it has sensors of several kinds.
    specs: tuple[SensorSpec, ...]
    rows: Sensors | None


def _mount(sensor: Sensor, joint: int | None, own: MassProperties) -> tuple[SensorSpec, Sensors]:
    beam = sensor.beam or Beam(0.0, None, None)
    optional = (sensor.rate, beam.farthest, beam.cone)
    spec = SensorSpec(sensor.kind, sensor.body, joint, *(x is not None for x in optional))
    pose = Pose(sensor.pose.position - own.centre, sensor.pose.rotation)
    return spec, Sensors(pose, sensor.gravity, beam.nearest, *(given(x, 1.0) for x in optional))


def mount_sensors(
    scene: Description, masses: Sequence[MassProperties], findings: Findings
) -> Mounted:
    zones = {shape.sensor: shape.body for shape in scene.shapes if shape.sensor is not None}
    triggers = [
        Sensor(id, "trigger", row, origin(), None, np.zeros(3)) for id, row in zones.items()
    ]
    hung = {branch.child: branch.joint for branch in grow_tree(scene)} if scene.sensors else {}
    mounted = []
    for sensor in scene.sensors + triggers:
        joint = hung.get(sensor.body) if sensor.kind == "wrench" else None
        if sensor.kind == "wrench" and joint is None:
            why = "it is not on a body that hangs from a joint"
            findings.warn(sensor.id, f"not simulated: its wrench sensor, as {why}")
        else:
            mounted.append((sensor.id, *_mount(sensor, joint, masses[sensor.body])))
    if not mounted:
        return Mounted((), (), None)
    ids, specs, rows = zip(*mounted, strict=True)
    return Mounted(ids, specs, stack(rows, rows[0]))


def nothing_held(topology: Topology) -> dict[str, Held]:
    return {
        kind: Held(np.full(count, -1, np.int32), tuple(own.zeros(count) for own in keys.values()))
        for kind, keys in SENSED.items()
        if (count := len(topology.sensors_of(kind)))
    }
