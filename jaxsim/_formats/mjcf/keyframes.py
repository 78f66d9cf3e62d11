"""The values that a scene starts from. A keyframe lists them, and each part gets its share."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from jaxsim._base.errors import suggest
from jaxsim._description import Findings
from jaxsim._formats.json_file import KeyPath
from jaxsim._formats.mjcf.frames import to_wxyz
from jaxsim._formats.mjcf.poses import coordinate_unit
from jaxsim._formats.mjcf.shortcuts import general_law
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._formats.xml_file import Node

START = "jaxsim_start"  # The keyframe that is loaded unless another is asked for.
ARRAYS = ("qpos", "qvel", "ctrl", "act", "mpos", "mquat")
_DOFS = {"free": 6, "ball": 3}


def at_rest(spec: Spec) -> dict[KeyPath, Any]:
    """Each part's share of each array, if there is no keyframe. They are in the arrays' order."""
    found: dict[KeyPath, Any] = {}
    for index, joint in enumerate(spec["joint"]):
        place: Any = joint["ref"] * coordinate_unit(spec, joint)
        if joint["type"] == "free":
            pose = spec.pose(spec["body"][joint.body])
            place = [*pose.position.tolist(), *to_wxyz(pose.rotation).tolist()]
        found["joint", index, "qpos"] = [1.0, 0.0, 0.0, 0.0] if joint["type"] == "ball" else place
        dofs = _DOFS.get(joint["type"])
        found["joint", index, "qvel"] = [0.0] * dofs if dofs else 0.0
    for index, actuator in enumerate(spec["actuator"]):
        found["actuator", index, "ctrl"] = 0.0
        if general_law(actuator)["dyntype"] != "none":
            found["actuator", index, "act"] = 0.0
    for index, body in enumerate(spec["body"]):
        if body["mocap"] == "true":
            position, rotation = spec.pose(body)
            found["body", index, "mpos"] = position.tolist()
            found["body", index, "mquat"] = to_wxyz(rotation).tolist()
    return found


def start_values(spec: Spec) -> dict[KeyPath, Any]:
    """Likewise, with what the parts have been given."""
    return {
        (kind, index, array): np.array(spec[kind][index].values.get(array, rest)).tolist()
        for (kind, index, array), rest in at_rest(spec).items()
    }


def cued(spec: Spec) -> Spec:
    """With the start's values on its parts. An array that is too short leaves the rest as it is."""
    if START not in spec.names["key"]:
        return spec
    key, rests, values = spec["key"][spec.names["key"][START]], at_rest(spec), {}
    for array in (array for array in ARRAYS if array in key):
        given, used = key[array].tolist(), 0
        for path, rest in ((path, rest) for path, rest in rests.items() if path[2] == array):
            own, used = given[used : used + np.size(rest)], used + np.size(rest)
            if own:
                values[path] = own + rest[len(own) :] if isinstance(rest, list) else own[0]
        message = f"its {array} has {len(given)} numbers, and the model has {used}. Remove some."
        spec.require(len(given) <= used, key, message)
    return spec.changed(values, spec.findings)


def with_start(outer: Node, key: Node) -> Node:
    """The tree with this as its start. It comes last, so the other keyframes keep their numbers."""
    children = []
    for child in outer.children:
        if child.tag == "keyframe":
            kept = [own for own in child.children if own.attributes.get("name") != START]
            children += [dataclasses.replace(child, children=kept)] * bool(kept)
        else:
            children.append(child)
    others = {name: text for name, text in key.attributes.items() if name != "name"}
    key = dataclasses.replace(key, attributes={"name": START, **others})
    return dataclasses.replace(outer, children=[*children, Node("keyframe", {}, [key])])


def find_key(outer: Node, wanted: str | int, findings: Findings) -> Node:
    """By its name or its number."""
    keys = [key for section in outer.all("keyframe") for key in section.all("key")]
    names = [key.attributes.get("name") or str(index) for index, key in enumerate(keys)]
    for choices in (names, [str(index) for index in range(len(keys))]):
        if str(wanted) in choices:
            return keys[choices.index(str(wanted))]
    message = f"the file has none named {wanted!r:.40}. {suggest(str(wanted), names)}"
    raise findings.error("keyframe", message)
