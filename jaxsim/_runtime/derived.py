"""Readings that are worked out from samples afterwards: of gauges, motors and markers."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._description.gauges import GAUGED
from jaxsim._math.spatial import Array
from jaxsim._model.specs import GaugeSpec
from jaxsim._model.topology import Topology
from jaxsim._model.types import Names
from jaxsim._physics.reports import gauges, joint_space
from jaxsim._physics.reports.linkage import Linkage
from jaxsim._physics.reports.motors import MotorReadings, motor_fields, motor_readings
from jaxsim._physics.reports.readings import Readings
from jaxsim._runtime.instants import at_each_instant

_LINEAR, _ANGULAR = ("m", "m/s", "N"), ("rad", "rad/s", "N m")
_LABELS = {1: (), 3: tuple("xyz"), 4: tuple("xyzw")}
Units = tuple[str | None, ...]  # Of a coordinate, its rate and its force.


@dataclasses.dataclass(frozen=True)
class Derived:
    """Some of the numbers that a function gives at each instant, and compiles once for."""

    function: Callable[[Topology, Linkage, Readings], Array]  # To a flat array.
    places: int | tuple[int, ...]
    fields: frozenset[str]  # Those of `Readings` that it needs.
    unit: str | None
    labels: tuple[str, ...] = dataclasses.field(default=(), compare=False)

    def pick(self, topology: Topology, linkage: Linkage, readings: Readings) -> Array:
        # Under `jit`, a field that is not passed on need never be found.
        needed = readings._replace(**dict.fromkeys(set(Readings._fields) - self.fields))
        whole = at_each_instant(self.function, topology, linkage, needed)
        return whole[..., np.array(self.places, np.int32)]


@functools.cache
def _gauges_of(kind: str) -> Callable[..., Array]:
    return lambda *sample: gauges.read_gauges(kind, *sample).ravel()


@functools.cache
def _motors_by(key: str) -> Callable[..., Array]:
    return lambda *sample: getattr(motor_readings(*sample), key)


@functools.cache
def _site_by(index: int, part: int) -> Callable[..., Array]:
    def find(topology: Topology, linkage: Linkage, readings: Readings) -> Any:
        return joint_space.frame(
            topology, linkage, joint_space.Motion.of(readings), np.int32(index)
        )[part]

    return find


def _joint_units(topology: Topology, joint: int) -> Units:
    return _ANGULAR if topology.joints[joint].traits.is_angular else _LINEAR


def tendon_units(topology: Topology, tendon: int) -> Units:
    """One over joints has whatever its coefficients give it."""
    return _LINEAR if topology.tendons[tendon].strands else (None,) * 3


def _gauge_unit(topology: Topology, spec: GaugeSpec) -> str | None:
    subject, _, _, unit = GAUGED[spec.kind]
    if isinstance(unit, str):
        return unit
    if subject == "actuator" or spec.kind == "tendonactuatorfrc":  # A gear has units of its own.
        return None
    return (_joint_units if subject == "joint" else tendon_units)(topology, spec.rows[0])[unit]


def of_gauge(names: Names, topology: Topology, row: int) -> dict[str, Derived]:
    if (spec := topology.gauges[row]).kind == "unread":
        raise SceneError(f"the sensor {names.gauges[row]!r} is not read. See `scene.warnings`.")
    first, labels = (
        spec.width * topology.gauges_of(spec.kind).tolist().index(row),
        _LABELS[spec.width],
    )
    # A `rotation` has its w last, as everywhere but in MuJoCo's own arrays.
    places = tuple(first + ("wxyz" if "w" in labels else "xyz").index(own) for own in labels)
    fields, unit = gauges.gauge_fields(topology, spec.kind), _gauge_unit(topology, spec)
    found = Derived(_gauges_of(spec.kind), places or first, fields, unit, labels)
    return {GAUGED[spec.kind].key: found}


def of_all_gauges(names: Names, topology: Topology) -> Derived:
    labels = []
    for name, spec in zip(names.gauges, topology.gauges, strict=True):
        parts = range(spec.width) if spec.kind == "unread" else "wxyz"[-spec.width :]
        labels += [name] if spec.width == 1 else [f"{name}.{part}" for part in parts]
    fields = gauges.gauge_fields(topology, *{own.kind for own in topology.gauges})
    return Derived(gauges.sensordata, tuple(range(len(labels))), fields, None, tuple(labels))


def of_actuator(topology: Topology, row: int) -> dict[str, Derived]:
    keys, fields = MotorReadings._fields[:4], motor_fields(topology)
    return {key: Derived(_motors_by(key), row, fields, None) for key in keys}


def of_marker(topology: Topology, row: int) -> dict[str, Derived]:
    index = len(topology.links) + len(topology.sensors) + row
    keys, found = joint_space.Motion._fields[:4], {}
    for part, (key, unit) in enumerate(zip(keys, ("m", "", "m/s", "rad/s"), strict=True)):
        labels = _LABELS[4 if key == "rotation" else 3]
        places = tuple(range(len(labels)))
        found[key] = Derived(_site_by(index, part), places, frozenset(keys), unit, labels)
    return found
