"""Outputs by name, such as `cube.position.y`, `elbow.torque` or `energy.kinetic`."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from jaxsim._errors import SceneError, suggest
from jaxsim._model.types import Model
from jaxsim._physics.readings import FORCE_KINDS, Readings
from jaxsim._results import BODY_FIELDS, ENERGIES, JOINT_FIELDS
from jaxsim._spatial import Array

AXES = {"axis": list("xyz"), "quaternion": list("xyzw")}

_BODY_UNITS = {"position": "m", "velocity": "m/s", "rotation": "", "angular_velocity": "rad/s"}


@dataclasses.dataclass(frozen=True)
class Output:
    field: str  # Of `Readings`.
    index: tuple[int, ...]
    unit: str
    dimension: str | None = None  # Of `AXES`, if it is a vector.

    def pick(self, samples: Readings) -> Array:
        """This output from readings whose first axis is time."""
        return getattr(samples, self.field)[:, *self.index]


def _catalogue(model: Model) -> dict[str, Output]:
    names, found = model.names, {f"energy.{kind}": Output(kind, (), "J") for kind in ENERGIES}
    for row, body in enumerate(names.bodies[1:], 1):
        for field in BODY_FIELDS:
            dimension: str | None = "quaternion" if field == "rotation" else "axis"
            found[f"{body}.{field}"] = Output(field, (row,), _BODY_UNITS[field], dimension)
        for index, kind in enumerate(FORCE_KINDS):
            found[f"{body}.force.{kind}"] = Output("force", (row, index), "N", "axis")
    for row, (joint, spec) in enumerate(zip(names.joints, model.topology.joints, strict=True)):
        unit = "rad" if spec.is_angular else "m"
        for field, own in zip(JOINT_FIELDS, (unit, f"{unit}/s", "N", "N m", ""), strict=True):
            dimension = "axis" if field in ("force", "torque") else None
            found[f"{_joint_prefix(model, joint)}.{field}"] = Output(
                f"joint_{field}", (row,), own, dimension
            )
    for name, output in list(found.items()):
        for part, label in enumerate(AXES.get(output.dimension or "", ())):
            found[f"{name}.{label}"] = Output(output.field, (*output.index, part), output.unit)
    return found


def _joint_prefix(model: Model, joint: str) -> str:
    return f"{joint}.joint" if joint in model.names.bodies else joint


def _usual(model: Model) -> list[str]:
    """The motion of every body that can move, and of every joint with a coordinate."""
    moving = [model.names.bodies[row] for row in model.topology.bodies_of("dynamic", "kinematic")]
    names = [f"{body}.{field}" for body in moving for field in BODY_FIELDS]
    for joint, spec in zip(model.names.joints, model.topology.joints, strict=True):
        fields = ["position", "velocity"] * (spec.kind != "fixed") + ["broken"] * spec.can_break
        names += [f"{_joint_prefix(model, joint)}.{field}" for field in fields]
    return names


def find_outputs(model: Model, names: Sequence[str] | str | None, source: str) -> dict[str, Output]:
    known = _catalogue(model)
    wanted = _usual(model) if names is None else [names] if isinstance(names, str) else names
    for name in wanted:
        if name not in known:
            raise SceneError(f"{source}: no output named {name!r}. {suggest(name, known)}")
    return {name: known[name] for name in wanted}
