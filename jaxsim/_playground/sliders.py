"""A slider for each of a scene's parameters, and the values that its box refuses."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from jaxsim._base.errors import SceneError
from jaxsim._description import Actuator, Joint
from jaxsim._formats.parameters import Parameter
from jaxsim._formats.rig import schema
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._playground.naming import WORLD, Namer
from jaxsim._playground.quantities import Quantity
from jaxsim._playground.wording import number, scenario_label
from jaxsim._scenarios.document import ScenarioDocument

JOINTS, COMMANDS = "Joints, as they start", "Commands"
_LARGEST = 1e100  # Of any number in a file: the cube of a larger one may overflow.
_BEYOND = 1e3  # Times a slider's reach, that a typed speed or a scenario's value may be.
_FAR_BEYOND = 1e9  # Likewise for the rest, whose reach is only a guess.
_LEADING = ("Mass", "Density", "Friction", "Restitution")  # What people change most.
_POSITIONS = [(schema.Joint.key, "position"), ("joint", "qpos")]
_TARGETS = [(schema.Actuator.key, "target"), ("actuator", "ctrl")]

Ends = tuple[float, float]


class Slider(NamedTuple):
    name: str
    label: str
    group: str
    min: float
    max: float
    step: float
    value: float
    limits: Ends  # Of what may be typed.

    @property
    def ends(self) -> str:
        return f"Its slider goes from {number(self.min)} to {number(self.max)}."

    def refusal(self, value: float, reason: str) -> SceneError:
        owner = f" of {self.group}" * (self.group not in ("", WORLD, JOINTS, COMMANDS))
        return SceneError(f"{self.label}{owner} cannot be {number(value)}: {reason}")

    def check(self, value: float) -> None:
        low, high = self.limits
        if low <= value <= high:
            return
        if self.group in (JOINTS, COMMANDS):
            raise self.refusal(value, f"it must be from {number(low)} to {number(high)}.")
        raise self.refusal(value, f"the limit on its size is {number(high)}. {self.ends}")


def check_sizes(sliders: list[Slider], source: str) -> None:
    for each in sliders:
        if abs(each.value) > _LARGEST:
            reason = f"that is too large to compute with. The limit is {number(_LARGEST)}."
            raise SceneError(f"{source}: {each.refusal(each.value, reason)}")


def _tidy(value: float) -> float:
    return float(f"{value:.9g}")


def _step(reach: float) -> float:
    return float(10.0 ** math.floor(math.log10(min(max(reach, 1e-300), 1e300) / 50)))


def _symmetric(reach: float) -> Ends:
    return -min(reach, 1e300), min(reach, 1e300)


def _guessed(name: str, group: str, label: str, own: Parameter, quantity: Quantity) -> Slider:
    """A file gives no ranges."""
    value, sign = float(own.value), quantity.sign
    reach = max(3 * abs(value), quantity.usual) or 1.0
    if quantity.words.startswith(("Restitution", "Turn about")):
        reach = max(quantity.usual, abs(value))
    elif quantity.words == "Moment of inertia" and (own.part or 0) >= 3:
        # Products have either sign, and the moments bound them.
        sign, reach = "any", max(abs(value), min(own.field.value[:3])) or 1.0
    step = _step(reach := min(reach, 1e300))
    high = step * math.ceil(round(reach / step, 9))
    low = -high if sign == "any" or value < 0 else min(step, value) if sign == "positive" else 0
    high = min([high, *(x.le for x in own.field.limits if getattr(x, "le", None) is not None)])
    limits = _symmetric(high * (_BEYOND if quantity.is_speed else _FAR_BEYOND))
    return Slider(name, label, group, _tidy(low), _tidy(high), _tidy(step), value, limits)


def _bounded(name: str, group: str, label: str, value: float, ends: Ends, usual: float) -> Slider:
    """An end may be infinite. The slider stays within them, on round numbers."""
    reach = max(usual, abs(value))
    low = ends[0] if math.isfinite(ends[0]) else min(-reach, ends[1] - reach)
    high = ends[1] if math.isfinite(ends[1]) else max(reach, low + reach)
    step, most = _step((high - low) / 2 or 1.0), _BEYOND * max(reach, abs(low), abs(high))
    low, high = step * math.ceil(round(low / step, 9)), step * math.floor(round(high / step, 9))
    limits = _tidy(max(ends[0], -most)), _tidy(min(ends[1], most))
    return Slider(name, label, group, _tidy(low), _tidy(high), _tidy(step), value, limits)


def _named(scene: LoadedScene, kinds: list[tuple[str, str]]) -> dict[str, str]:
    """The parameter of that kind, by the id of the joint or the actuator that has one."""
    found: dict[str, str] = {}
    for name, own in scene.parameters.items():
        path = own.field.path
        if own.shape == () and own.part is None and own.value is not None:
            if path[1:] == kinds[0]:
                owner = str(path[0])
            elif path[::2] == kinds[1]:
                owner = name[: name.rindex(".")].removesuffix(f".{path[0]}")
            else:
                continue
            found[owner] = name if own.listed else found.get(owner, name)
    return found


class _Controls:
    """The sliders of a scene's joints and actuators."""

    def __init__(self, scene: LoadedScene) -> None:
        self.scene, self.namer = scene, Namer(scene)
        self.positions, self.targets = _named(scene, _POSITIONS), _named(scene, _TARGETS)

    def _unit(self, joint: Joint | None) -> float:
        """Radians or metres in one of the file's."""
        name = self.positions.get(joint.id) if joint else None
        return self.scene.parameters[name].field.unit if name else 1.0

    def _travel(self, joint: Joint) -> tuple[Ends, float]:
        """Its limits, and a usual reach."""
        unit = self._unit(joint)
        low = -math.inf if joint.lower is None else float(joint.lower) / unit
        high = math.inf if joint.upper is None else float(joint.upper) / unit
        return (low, high), (math.pi if joint.kind == "hinge" else 1.0) / unit

    def _slider(self, name: str, group: str, label: str, ends: Ends, usual: float) -> Slider:
        return _bounded(name, group, label, float(self.scene.parameters[name].value), ends, usual)

    def joints(self) -> Iterator[Slider]:
        for joint in self.scene.description.joints:
            if joint.kind in ("hinge", "slider") and joint.id in self.positions and not joint.mimic:
                label = f"{joint.id} ({self.namer.units(joint)['coordinate']})"
                yield self._slider(self.positions[joint.id], JOINTS, label, *self._travel(joint))

    def _span(self, actuator: Actuator, kind: str) -> tuple[Ends, float]:
        joint, whole = self.namer.driven_by(actuator), (-math.inf, math.inf)
        if actuator.motor and (ends := actuator.motor.commands) is not None:
            return (float(ends[0]), float(ends[1])), 1.0
        if joint and kind == "target":
            return self._travel(joint)
        if kind == "speed":
            most, usual = actuator.speed, 2 * math.pi / self._unit(joint)
            return whole if most is None else _symmetric(float(most) / self._unit(joint)), usual
        if actuator.motor and (ends := actuator.motor.forces) is not None and kind != "command":
            return (float(ends[0]), float(ends[1])), 1.0
        effort = self.scene.parameters.get(f"{actuator.id}.effort")
        if effort and effort.value is not None:
            return _symmetric(float(effort.value)), 1.0
        return whole, 1.0 if kind == "command" else 10.0

    def commands(self) -> Iterator[Slider]:
        for actuator in self.scene.description.actuators:
            if actuator.id in self.targets:
                kind, unit = self.namer.command(actuator)
                label = f"{actuator.id} {kind}" + f" ({unit})" * bool(unit)
                span = self._span(actuator, kind)
                yield self._slider(self.targets[actuator.id], COMMANDS, label, *span)


def controls_of(scene: LoadedScene) -> list[Slider]:
    if not (scene.description.joints or scene.description.actuators):
        return []
    controls = _Controls(scene)
    return [*controls.joints(), *controls.commands()]


def commanded_by(scene: LoadedScene, clip: str | None) -> set[str]:
    """The commands that a clip sets, so that their sliders would do nothing."""
    description, targets = scene.description, _named(scene, _TARGETS) if clip else {}
    rows = (row for each in description.clips if each.id == clip for row in each.commands)
    return {targets[id] for row in rows if (id := description.actuators[row].id) in targets}


def _rank(own: Parameter, quantity: Quantity) -> tuple[int, ...]:
    """Its place in a group: single numbers come before the parts of vectors, and inertia last."""
    leading = (i for i, word in enumerate(_LEADING) if quantity.words.startswith(word))
    is_inertia = quantity.words == "Moment of inertia"
    return next(leading, len(_LEADING)), is_inertia, own.part is not None


def sliders_of(scene: LoadedScene) -> list[Slider]:
    """A scenario's own parameters, or else the numbers of the file, grouped by their owners."""
    if isinstance(document := scene.document, ScenarioDocument):
        return [
            Slider(
                each["name"],
                scenario_label(each),
                "",
                min=each["min"],
                max=each["max"],
                step=each["step"],
                value=each["default"],
                limits=_symmetric(_BEYOND * max(abs(each["min"]), abs(each["max"]))),
            )
            for each in document.scenario.entry()["params"]
        ]
    controls, namer = controls_of(scene), Namer(scene)
    taken = {scene.parameters[each.name].field.path for each in controls}
    groups: dict[str, list[tuple[tuple[int, ...], Slider]]] = {WORLD: []}
    for name, own in scene.parameters.items():
        # No part of a quaternion can change alone.
        if own.listed and own.field.path not in taken and own.field.path[-1] != "rotation":
            group, label, quantity = namer.name(name, own)
            ranked = _rank(own, quantity), _guessed(name, group, label, own, quantity)
            groups.setdefault(group, []).append(ranked)
    ordered = (sorted(group, key=lambda ranked: ranked[0]) for group in groups.values())
    return controls + [slider for group in ordered for _, slider in group]


def following(sliders: list[Slider], edited: LoadedScene) -> list[Slider]:
    """With the scene's present values, as one may follow from another, and its present limits."""
    controls, now = {each.name: each for each in controls_of(edited)}, edited.parameters
    moved = (
        each._replace(value=float(now[each.name].value)) for each in sliders if each.name in now
    )
    return [
        own if (own := controls.get(each.name)) and own.limits != each.limits else each
        for each in moved
    ]
