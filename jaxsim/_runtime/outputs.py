"""Outputs by name, such as `cube.position.y`, `elbow.torque` or `energy.kinetic`."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence

import jax.numpy as jnp

from jaxsim._base.errors import SceneError, suggest
from jaxsim._base.recent import recent
from jaxsim._math.spatial import Array
from jaxsim._model.specs import SENSED
from jaxsim._model.topology import Topology
from jaxsim._model.types import Model, Names
from jaxsim._physics.reports import joint_space
from jaxsim._physics.reports.events import watched
from jaxsim._physics.reports.linkage import linkage_of
from jaxsim._physics.reports.readings import ENERGIES, Readings
from jaxsim._runtime import derived
from jaxsim._runtime.coordinates import Coordinates
from jaxsim._runtime.derived import Derived
from jaxsim._runtime.instants import at_each_instant
from jaxsim._runtime.results import (
    FORCE_KINDS,
    JOINT_FIELDS,
    TENDON_FIELDS,
    body_fields,
    sensor_fields,
)

_BODY_UNITS = {"position": "m", "velocity": "m/s", "acceleration": "m/s²", "rotation": ""}
_BODY_UNITS |= {"angle": "rad", "angular_velocity": "rad/s", "angular_acceleration": "rad/s²"}

# The dimension that each of MuJoCo's arrays lies along, and the fields of `Readings` it is from.
JOINT_SPACE_DIMENSIONS = {"qpos": "coordinate", "qvel": "dof", "sensordata": "sensor_entry"}
_SOURCES = {
    "qpos": ("position", "rotation", "joint_position"),
    "qvel": ("position", "rotation", "velocity", "angular_velocity"),
}


@dataclasses.dataclass(frozen=True)
class Output:
    field: str  # Of `Readings`, or "qpos" or "qvel". With a `source`, it is only a name.
    index: tuple[int, ...]
    unit: str | None  # None if its parts have different ones.
    # Of its parts, if it is a vector. They may hold ids, which do not tell two outputs apart.
    labels: tuple[str, ...] = dataclasses.field(default=(), compare=False)
    is_absent: bool = False  # A kind of force that the scene lacks.
    source: Derived | None = None

    @classmethod
    def of(cls, field: str, source: Derived) -> Output:
        return cls(field, (), source.unit, source.labels, source=source)

    @property
    def fields(self) -> frozenset[str]:
        """Those of `Readings` that it needs."""
        if self.source is not None:
            return self.source.fields
        return frozenset(_SOURCES.get(self.field, [self.field]))

    @property
    def dimension(self) -> str | None:
        usual = "quaternion" if len(self.labels) == 4 else "axis"
        return JOINT_SPACE_DIMENSIONS.get(self.field, usual) if self.labels else None

    @property
    def is_flag(self) -> bool:
        return self.field in ("joint_broken", "range_hit", "trigger_overlap")

    def pick(self, samples: Readings, model: Model) -> Array:
        """This output from readings whose first axis is time."""
        if self.source is not None and (linkage := linkage_of(model)):
            return self.source.pick(model.topology, linkage, samples)[:, *self.index]
        if self.field in _SOURCES and (linkage := linkage_of(model)):
            function = joint_space.qpos if self.field == "qpos" else joint_space.qvel
            whole = at_each_instant(
                function, model.topology, linkage, joint_space.Motion.of(samples)
            )
            return whole[:, *self.index]
        values = getattr(samples, self.field)[:, *self.index]
        return jnp.zeros_like(values) if self.is_absent else values


@dataclasses.dataclass(frozen=True)
class Event:
    """The first time that something happens: a `Subject` with these members comes on."""

    kind: str
    members: tuple[int, ...]
    is_flag = False


def known_events(model: Model) -> Mapping[str, Event]:
    return _events_of(model.names, model.topology)


@recent(4)
def _events_of(names: Names, topology: Topology) -> dict[str, Event]:
    found = {}
    for kind, members in watched(topology).subjects:
        if kind == "joint":
            found[f"{names.joints[members[0]]}.break"] = Event(kind, members)
        for one, other in (members, members[::-1]) if kind == "contact" else ():
            if one:
                found[f"{names.bodies[one]}.first_contact"] = Event(kind, (one,))
            if one and other:
                name = f"{names.bodies[one]}.first_contact.{names.bodies[other]}"
                found[name] = Event(kind, members)
    return found


def known_outputs(model: Model) -> Mapping[str, Output]:
    return _outputs_of(model.names, model.topology)


@recent(4)  # Listing them takes as long as hundreds of runs.
def _outputs_of(names: Names, topology: Topology) -> dict[str, Output]:
    axes = tuple("xyz"[: topology.dimensions])
    found = {f"energy.{kind}": Output(kind, (), "J") for kind in ENERGIES}
    for row, body in enumerate(names.bodies):
        if not body:
            continue
        for key, (field, part) in body_fields(topology).items():
            labels = () if part else tuple("xyzw") if field == "rotation" else axes
            found[f"{body}.{key}"] = Output(field, (row, *part), _BODY_UNITS[key], labels)
        for kind in FORCE_KINDS:
            absent = kind not in topology.force_kinds
            index = (row, 0 if absent else topology.force_kinds.index(kind))
            found[f"{body}.force.{kind}"] = Output("force", index, "N", axes, absent)
    for row, (joint, spec) in enumerate(zip(names.joints, topology.joints, strict=True)):
        if not joint:
            continue
        unit, effort = ("rad", "N m") if spec.traits.is_angular else ("m", "N")
        for key, own in zip(JOINT_FIELDS, (unit, f"{unit}/s", "N", "N m", effort, ""), strict=True):
            part = (0,) if key == "torque" and topology.is_planar else ()
            labels = axes if key in ("force", "torque") and not part else ()
            output = Output(f"joint_{key}", (row, *part), own, labels)
            found[f"{_joint_prefix(names, joint)}.{key}"] = output
    found |= _sensor_outputs(names, topology) | _mjcf_outputs(names, topology)
    found |= _gauge_outputs(names, topology, found)
    for name, output in list(found.items()):
        for place, label in enumerate(output.labels):
            one = dataclasses.replace(output, index=(*output.index, place), labels=())
            found[f"{name}.{label}"] = one
    return found if topology.is_planar else found | _joint_space_outputs(names, topology)


def _joint_space_outputs(names: Names, topology: Topology) -> dict[str, Output]:
    coordinates, found = Coordinates(names, topology), {}
    for array in _SOURCES if coordinates else ():
        units = coordinates.units(array)
        found[array] = Output(array, (), None, tuple(units))
        for place, (label, unit) in enumerate(units.items()):
            found[f"{array}.{label}"] = Output(array, (place,), unit)
    return found


def _mjcf_outputs(names: Names, topology: Topology) -> dict[str, Output]:
    """Names are shared between kinds of part, so each of these says its kind."""
    found = {}
    for row, marker in enumerate(names.markers):
        for key, source in derived.of_marker(topology, row).items():
            found[f"{marker}.{key}"] = Output.of("frame", source)
    for row, actuator in enumerate(names.actuators if topology.has_motors else ()):
        for key, source in derived.of_actuator(topology, row).items():
            found[f"{actuator}.actuator.{key}"] = Output.of("actuator", source)
    for row, tendon in enumerate(names.tendons):
        units = derived.tendon_units(topology, row)
        for key, unit in zip(TENDON_FIELDS if tendon else (), units, strict=False):
            found[f"{tendon}.tendon.{key}"] = Output(f"tendon_{key}", (row,), unit)
    return found


def _gauge_outputs(names: Names, topology: Topology, taken: Collection[str]) -> dict[str, Output]:
    found = {}
    for row, gauge in enumerate(names.gauges):
        if topology.gauges[row].kind == "unread":
            continue
        for key, source in derived.of_gauge(names, topology, row).items():
            name = f"{gauge}.sensor.{key}" if f"{gauge}.{key}" in taken else f"{gauge}.{key}"
            found[name] = Output.of("gauge", source)
    if names.gauges:
        found["sensordata"] = Output.of("sensordata", derived.of_all_gauges(names, topology))
    return found


def _joint_prefix(names: Names, joint: str) -> str:
    return f"{joint}.joint" if joint in names.bodies else joint


def _sensor_outputs(names: Names, topology: Topology) -> dict[str, Output]:
    found = {}
    taken = {(body, "angular_velocity") for body in names.bodies}
    taken |= {(joint, key) for joint in names.joints for key in JOINT_FIELDS}
    for sensor, keys in sensor_fields(names, topology).items():
        for key, (kind, row) in keys.items():
            unit, shape = SENSED[kind][key]
            name = f"{sensor}.sensor.{key}" if (sensor, key) in taken else f"{sensor}.{key}"
            found[name] = Output(f"{kind}_{key}", (row,), unit, tuple("xyz") if shape else ())
    return found


def usual_outputs(model: Model) -> list[str]:
    """The motion of every body that can move and every joint with a coordinate, and sensors."""
    moving = [model.names.bodies[row] for row in model.topology.links_of("dynamic", "kinematic")]
    keys = [key for key in body_fields(model.topology) if "acceleration" not in key]
    names = [f"{body}.{key}" for body in moving if body for key in keys]
    if model.topology.is_planar:
        return names
    for joint, spec in zip(model.names.joints, model.topology.joints, strict=True):
        fields = ["position", "velocity"] * (spec.kind != "fixed") + ["broken"] * spec.can_break
        names += [f"{_joint_prefix(model.names, joint)}.{field}" for field in fields if joint]
    return names + list(_sensor_outputs(model.names, model.topology))


def find_outputs(model: Model, names: Sequence[str] | str | None, source: str) -> dict[str, Output]:
    known = known_outputs(model)
    wanted = usual_outputs(model) if names is None else [names] if isinstance(names, str) else names
    for name in wanted:
        if name not in known:
            raise SceneError(f"{source}: no output named {name!r}. {suggest(name, known)}")
    return {name: known[name] for name in wanted}
