"""A slider for each of a scene's parameters."""

from __future__ import annotations

import math
from typing import NamedTuple

from jaxsim._scenario_document import ScenarioDocument
from jaxsim._scene import Scene

# A file gives no ranges, so they go by the words in a parameter's name.
_POSITIVE = {"mass", "density", "dt", "stepSeconds", "radius", "size", "circle", "rectangle"}
_POSITIVE |= {"halfExtents", "height", "inertia", "length", "scale"}
_NOT_NEGATIVE = {"friction", "restitution", "stiffness", "damping", "coefficient", "rest_length"}
_NOT_NEGATIVE |= {"drag", "angularDrag", "angular_frequency", "constant"}
_PARTS = (".x", ".y", ".z", ".w")


class Slider(NamedTuple):
    name: str
    label: str
    group: str
    min: float
    max: float
    step: float
    value: float


def _guessed(name: str, owners: list[str], value: float) -> Slider:
    group = next((owner for owner in owners if name.startswith(f"{owner}.")), name.split(".")[0])
    label = name.removeprefix(f"{group}.")
    words, reach = set(label.split(".")), 3 * abs(value) or 1.0
    if "restitution" in words:
        reach = max(1.0, value)
    elif not words & _POSITIVE and value == 0 and label.endswith(("rx", "ry", "rz")):
        reach = 180.0
    step = 10.0 ** math.floor(math.log10(reach / 50))
    high = step * math.ceil(reach / step)
    low = (
        -high if value < 0 else step if words & _POSITIVE else 0 if words & _NOT_NEGATIVE else -high
    )
    low, high, step = (float(f"{x:.9g}") for x in (low, high, step))
    return Slider(name, label, group, low, high, step, value)


def sliders_of(scene: Scene) -> list[Slider]:
    """A scenario's own parameters, or else every number of the file, grouped by their owners."""
    if isinstance(document := scene._document, ScenarioDocument):
        return [
            Slider(
                each["name"],
                f"{each['label']} ({each['unit']})" if each["unit"] else each["label"],
                "",
                *(each[key] for key in ("min", "max", "step", "default")),
            )
            for each in document._scenario.entry()["params"]
        ]
    owners = sorted({*scene.bodies, *scene.joints, *scene.actuators}, key=len, reverse=True)
    sliders = [_guessed(name, owners, value) for name, value in scene.parameters().items()]
    # Within a group, single numbers such as a mass come before the parts of vectors.
    groups = {group: i for i, group in enumerate(dict.fromkeys(each.group for each in sliders))}
    return sorted(sliders, key=lambda each: (groups[each.group], each.label[-2:] in _PARTS))
