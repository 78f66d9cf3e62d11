"""What the page calls each parameter of a file: its owner, its words and its unit."""

from __future__ import annotations

import collections
import functools
import itertools
import re
from typing import NamedTuple

from jaxsim._description import Actuator, Joint
from jaxsim._formats.mjcf import MjcfDocument
from jaxsim._formats.parameters import Parameter
from jaxsim._formats.planar import PlanarDocument
from jaxsim._formats.rig import RigDocument, schema
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._playground import quantities
from jaxsim._playground.mjcf import is_in_degrees
from jaxsim._playground.quantities import Quantity

WORLD = "World"
_LISTS = {"nodes": "Node", "fixed": "Fixed mass"}  # Of a planar file.


class Name(NamedTuple):
    group: str
    label: str
    quantity: Quantity


def _labelled(quantity: Quantity, part: int | None, units: dict[str, str], lead: str = "") -> str:
    words, unit = quantity.words, quantity.unit.format(**units)
    if part is not None:
        own = quantity.parts[part] if part < len(quantity.parts) else str(part + 1)
        words = own if own[0].isupper() else f"{words} {own}"
    return (f"{lead}: {words.lower()}" if lead else words) + f" ({unit})" * bool(unit)


def _looked_up(table: dict[str, Quantity], owner: object, key: str) -> Quantity:
    spaced = re.sub(r"_|(?=[A-Z])", " ", key).capitalize()
    return table.get(f"{owner}.{key}") or table.get(key) or Quantity(spaced)


class Namer:
    def __init__(self, scene: LoadedScene) -> None:
        self.scene, self.document, self.description = scene, scene.document, scene.description
        self.joints = {joint.id: joint for joint in self.description.joints}
        self.actuators = {each.id: each for each in self.description.actuators}
        self.length, self.angle = "m", "rad"
        if type(self.document) is RigDocument:
            unit = self.document.content.get("document", {}).get("defaultUnit", "m")
            if schema.METRES_PER_UNIT.get(str(unit).strip().lower(), 1) != 1:
                self.length = str(unit).strip().lower()
            self.angle = "°"

    @functools.cached_property
    def _stated_angle(self) -> str:
        """Of an MJCF joint's range, which need not be that of its `qpos`."""
        assert isinstance(self.document, MjcfDocument)
        return "°" if is_in_degrees(self.document) else "rad"

    @functools.cached_property
    def _listed_parts(self) -> collections.Counter[object]:
        return collections.Counter(x.field.path for x in self.scene.parameters.values() if x.listed)

    def driven_by(self, actuator: Actuator) -> Joint | None:
        row = actuator.joint
        if row is None and actuator.tendon is not None:
            row = next((row for row, _ in self.description.tendons[actuator.tendon].terms), None)
        return None if row is None else self.description.joints[row]

    def units(self, joint: Joint | None = None) -> dict[str, str]:
        """Those of what turns about this joint, or else of what moves along a line."""
        length = self.length
        force, torque = ("N", "N·m") if length == "m" else (f"kg·{length}/s²", f"kg·{length}²/s²")
        if joint and joint.traits.is_angular:
            own = self.angle, torque, f"{torque}/rad", f"{torque}·s/rad"
        else:
            own = length, force, "N/m", "N·s/m"
        rotor = f"kg·{length}²" if own[1] == torque else "kg"
        keys = ("coordinate", "effort", "stiffness", "damping")
        return {"length": length, "rotor": rotor, **dict(zip(keys, own, strict=True))}

    def command(self, actuator: Actuator) -> tuple[str, str]:
        """What its command sets, and the unit. A gear or a gain leaves it a plain number."""
        units, mode = self.units(self.driven_by(actuator)), actuator.mode
        if motor := actuator.motor:
            gain, (_, by_length, by_speed) = motor.gain[0], motor.bias
            modes = {"effort": gain == 1 and not motor.feeds_back, "velocity": gain == -by_speed}
            modes["position"] = gain == -by_length
            is_direct = motor.gear == 1 and motor.dynamics != "integrator" and gain
            if actuator.joint is None or not is_direct or not any(modes.values()):
                return "command", ""
            mode = next(own for own in ("position", "velocity", "effort") if modes[own])
        if mode == "effort":
            return "force" if units["rotor"] == "kg" else "torque", units["effort"]
        if mode == "velocity":
            return "speed", f"{units['coordinate']}/s"
        return "target", units["coordinate"]

    def name(self, name: str, parameter: Parameter) -> Name:
        if isinstance(self.document, PlanarDocument):
            return self._in_plane(parameter)
        if isinstance(self.document, MjcfDocument):
            return self._in_mjcf(name, parameter)
        if isinstance(self.document, RigDocument):
            return self._in_rig(name, parameter)
        *owners, key = path = parameter.field.path
        quantity = _looked_up(quantities.WORLD, owners[-1], str(key))
        owner = name[: name.rindex(f".{key}")].removesuffix(".pose")
        group = WORLD if path[0] == "sim" and path[1] != "bodies" else owner
        return Name(group, _labelled(quantity, parameter.part, self.units()), quantity)

    def _in_plane(self, parameter: Parameter) -> Name:
        section, *path = parameter.field.path
        group, kind, lead = WORLD, "", ""
        if section == "bodies":
            group = self.document.content["bodies"][path.pop(0)]["id"]
        elif section != "world":
            items, (index, kind, *path) = self.document.content[section], path
            count = sum(kind in item for item in items[: int(index) + 1])
            group = str(kind).replace("_", " ").capitalize()
            group += " force" * (kind in ("applied", "driving")) + f" {count}"
            if isinstance(body := items[index][kind].get("body"), str):
                group += f", on {body}"
        quantity = _looked_up(quantities.PLANAR, kind, [x for x in path if isinstance(x, str)][-1])
        for key, index in itertools.pairwise(path):
            if key == "polygon":
                quantity = quantity._replace(words=f"Corner {int(index) + 1}")
            elif isinstance(index, int):
                lead = f"{_LISTS[str(key)]} {index + 1}"
        lead = {"a": "First end", "b": "Second end"}.get(str(path[0]), lead)
        return Name(group, _labelled(quantity, parameter.part, self.units(), lead), quantity)

    def _in_rig(self, name: str, parameter: Parameter) -> Name:
        entity, component, key = map(str, parameter.field.path)
        kind, joint = component.rpartition(".")[2], self.joints.get(entity)
        if kind == "actuator":
            joint = self.driven_by(self.actuators[entity])
        quantity, units = _looked_up(quantities.RIG, kind, key), self.units(joint)
        if kind == "joint" and key == "velocity" and units["coordinate"] == "°":
            quantity = quantity._replace(usual=720)
        # A URDF link may lend its name to the mass of the body that it is welded to.
        owner = entity if name.startswith(f"{entity}.") else name.rpartition(".")[0]
        group = WORLD if kind == "world" else owner
        return Name(group, _labelled(quantity, parameter.part, units), quantity)

    def _in_mjcf(self, name: str, parameter: Parameter) -> Name:
        kind, _, key = map(str, parameter.field.path)
        owner = name[: name.rindex(f".{key}")].removesuffix(f".{kind}")
        joint = self.joints.get(owner)
        if kind == "actuator":
            joint = self.driven_by(self.actuators[owner])
        elif kind == "tendon":
            row = next(i for i, own in enumerate(self.description.tendons) if own.id == owner)
            joint = self.driven_by(Actuator(owner, None, tendon=row))
        units = self.units(joint)
        if kind == "actuator":
            motor = self.actuators[owner].motor
            units["command"] = self.command(self.actuators[owner])[1]
            units["output"] = units["effort"] if motor and motor.gear == 1 else ""
        is_angle = kind == "joint" and units["coordinate"] == "rad"
        units["stated"] = self._stated_angle if is_angle else units["coordinate"]
        is_free = key in ("qpos", "qvel") and parameter.field.length in (6, 7)
        quantity = _looked_up(quantities.MJCF, "free" if is_free else kind, key)
        count = self._listed_parts[parameter.field.path]
        if (kind, key) == ("geom", "size") and count < 3:
            quantity = quantity._replace(parts=("Radius", "Half length"))
        part = None if key == "gear" and count == 1 else parameter.part
        group = WORLD if kind in ("option", "compiler") else owner
        return Name(group, _labelled(quantity, part, units), quantity)
