"""A slider for each of a scene's parameters."""

from __future__ import annotations

import math
from typing import NamedTuple

from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._scenarios.document import ScenarioDocument

# A file gives no ranges, so they go by the words in a parameter's name.
_POSITIVE = {"mass", "density", "dt", "stepSeconds", "radius", "size", "circle", "rectangle"}
_POSITIVE |= {"halfExtents", "height", "inertia", "length", "scale", "timestep", "diaginertia"}
_POSITIVE |= {"settotalmass", "impratio", "solimp", "solimplimit", "springdamper"}
_NOT_NEGATIVE = {"friction", "restitution", "stiffness", "damping", "coefficient", "rest_length"}
_NOT_NEGATIVE |= {"drag", "angularDrag", "angular_frequency", "constant", "viscosity"}
_NOT_NEGATIVE |= {"kp", "kv", "dampratio", "timeconst", "armature", "frictionloss"}
_PRODUCTS = ("inertia.3", "inertia.4", "inertia.5")
_DEGREES = (".rx", ".ry", ".rz")
_PARTS = (".x", ".y", ".z", ".w")
_LEADING = ("mass", "density", "friction", "restitution")  # What people change most.


class Slider(NamedTuple):
    name: str
    label: str
    group: str
    min: float
    max: float
    step: float
    value: float


def _guessed(name: str, owners: list[str], values: dict[str, float]) -> Slider:
    group = next((owner for owner in owners if name.startswith(f"{owner}.")), name.split(".")[0])
    label, value = name.removeprefix(f"{group}."), values[name]
    words, reach = set(label.split(".")), 3 * abs(value) or 1.0
    if "restitution" in words:
        reach = max(1.0, value)
    elif label.endswith(_PRODUCTS):  # They have either sign, and the moments bound them.
        words, reach = set(), max(abs(value), min(values[f"{name[:-1]}{i}"] for i in range(3)))
    elif label.endswith(_DEGREES):
        reach = max(180.0, abs(value))
    step = 10.0 ** math.floor(math.log10(reach / 50))
    high = step * math.ceil(round(reach / step, 9))
    low = -high
    if value >= 0 and words & (_POSITIVE | _NOT_NEGATIVE):
        low = min(step, value) if words & _POSITIVE else 0
    low, high, step = (float(f"{x:.9g}") for x in (low, high, step))
    return Slider(name, label, group, low, high, step, value)


def _rank(label: str) -> tuple[int, ...]:
    """Its place in a group: single numbers come before the parts of vectors, and inertia last."""
    leading = (i for i, word in enumerate(_LEADING) if word in label.split("."))
    return next(leading, len(_LEADING)), label.startswith("inertia."), label.endswith(_PARTS)


def sliders_of(scene: LoadedScene) -> list[Slider]:
    """A scenario's own parameters, or else every number of the file, grouped by their owners."""
    if isinstance(document := scene.document, ScenarioDocument):
        return [
            Slider(
                each["name"],
                f"{each['label']} ({each['unit']})" if each["unit"] else each["label"],
                "",
                *(each[key] for key in ("min", "max", "step", "default")),
            )
            for each in document.scenario.entry()["params"]
        ]
    named = {*scene.ids["bodies"], *scene.ids["joints"], *scene.ids["actuators"]}
    owners = sorted(named, key=len, reverse=True)
    values = scene.listed_values()
    sliders = [_guessed(name, owners, values) for name in values]
    groups = {group: i for i, group in enumerate(dict.fromkeys(each.group for each in sliders))}
    return sorted(sliders, key=lambda each: (groups[each.group], _rank(each.label)))
