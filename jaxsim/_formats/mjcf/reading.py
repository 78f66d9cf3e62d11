"""From a model's tree of elements to its `Spec`."""

from __future__ import annotations

import dataclasses
import re
from pathlib import PurePosixPath

from jaxsim._description import Findings
from jaxsim._formats import limits
from jaxsim._formats.mjcf import schema
from jaxsim._formats.mjcf.assets import Assets
from jaxsim._formats.mjcf.classes import MAIN, Classes
from jaxsim._formats.mjcf.frames import local_pose
from jaxsim._formats.mjcf.parts import Part, Values, read_values
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._formats.mjcf.validate import validate
from jaxsim._formats.xml_file import Node
from jaxsim._math.spatial import Pose

_IN_BODIES = ("body", "inertial", "joint", "geom", "site", "camera")
# The section that each other kind is listed in, and its tag unless it has several.
_LISTED = {
    "mesh": ("asset", "mesh"),
    "hfield": ("asset", "hfield"),
    "pair": ("contact", "pair"),
    "exclude": ("contact", "exclude"),
    "tendon": ("tendon", None),
    "equality": ("equality", None),
    "actuator": ("actuator", None),
    "key": ("keyframe", None),
}
_MOST = {"body": limits.BODIES, "joint": limits.JOINTS, "tendon": limits.JOINTS}
_MOST |= {"equality": limits.JOINTS, "actuator": limits.JOINTS}


def _setting(tag: str, nodes: list[Node], findings: Findings) -> Part:
    """Of an element that may be repeated. The later one wins."""
    values: Values = {}
    for node in nodes:
        values = read_values(node, schema.ATTRIBUTES[tag], values, findings)
    return Part(nodes[-1] if nodes else Node(tag, {}), schema.ATTRIBUTES[tag], values, tag)


def read_settings(outer: Node, findings: Findings) -> dict[str, list[Part]]:
    nodes = {tag: outer.all(tag) for tag in ("compiler", "option")}
    nodes["flag"] = [flag for option in nodes["option"] for flag in option.all("flag")]
    found = {tag: [_setting(tag, own, findings)] for tag, own in nodes.items()}
    compiler = found["compiler"][0]
    is_sequence = re.fullmatch("[xyzXYZ]{3}", compiler.values.get("eulerseq", "xyz"))
    message = "write its eulerseq as three of x, y, z, X, Y and Z."
    findings.require(bool(is_sequence), compiler.place, message)
    message = "write its inertiagrouprange as two whole numbers."
    findings.require(len(compiler["inertiagrouprange"]) == 2, compiler.place, message)
    return found


class _Reader:
    def __init__(self, outer: Node, findings: Findings) -> None:
        self.findings, self.classes = findings, Classes(outer, findings)
        self.parts = read_settings(outer, findings)
        self.parts |= {kind: [] for kind in (*_IN_BODIES, *_LISTED)}
        self.parts["body"].append(Part(outer, schema.ATTRIBUTES["body"], {"name": "world"}))

    def add(self, kind: str, part: Part) -> None:
        most, what = _MOST.get(kind, limits.ENTITIES), f"elements like <{part.tag}>"
        limits.check(
            len(self.parts[kind]) + (kind != "body"), most, what, part.place, self.findings
        )
        self.parts[kind].append(part)

    def descend(self, holder: Node, body: int, frame: Pose | None, active: str) -> None:
        for node in holder.all(*_IN_BODIES, "frame", "freejoint"):
            part, kind = self.classes.part(node, node.tag, active=active), node.tag
            part = dataclasses.replace(part, body=body, frame=frame)
            within = self.classes.named(node, "childclass", active)
            if kind == "frame":
                pose = local_pose(part, self.parts["compiler"][0], self.findings)
                self.descend(node, body, pose, within)
                continue
            if kind == "freejoint":  # It takes nothing from a class.
                kind, table = "joint", schema.ATTRIBUTES["joint"] | part.table
                part = dataclasses.replace(part, table=table).changed({"type": "free"})
            if not body and kind in ("joint", "inertial"):
                raise self.findings.error(node.place, "the world has none. Put it in a <body>.")
            self.add(kind, part)
            if kind == "body":
                self.descend(node, len(self.parts["body"]) - 1, None, within)

    def list_section(self, section: Node, kind: str, tag: str | None) -> None:
        for node in section.all(tag) if tag else section.children:
            path = tuple(self.classes.part(own, "", node.tag) for own in node.children)
            self.add(
                kind, dataclasses.replace(self.classes.part(node, kind, section.tag), path=path)
            )


def _stated_name(kind: str, part: Part) -> str:
    file = part.values.get("file", "") if kind in ("mesh", "hfield") else ""
    return str(part.values.get("name") or PurePosixPath(file.replace("\\", "/")).stem)


def _name_parts(parts: dict[str, list[Part]], findings: Findings) -> dict[str, dict[str, int]]:
    """A part without a name is called after its kind and id, or after the part that it serves."""
    kinds = [kind for kind in (*_IN_BODIES, *_LISTED) if kind != "inertial"]
    names: dict[str, dict[str, int]] = {kind: {} for kind in kinds}
    for kind in kinds:
        for index, part in enumerate(parts[kind]):
            if (name := _stated_name(kind, part)) and names[kind].setdefault(name, index) != index:
                message = f"another {kind} is named {name!r}. Rename one."
                raise findings.error(part.place, message)
    taken = {name for own in names.values() for name in own}
    for kind in kinds:
        for index, part in enumerate(parts[kind]):
            name = _stated_name(kind, part)
            if not name and kind == "joint" and part["type"] == "free":
                name = parts["body"][part.body].name
            elif not name and kind == "actuator":
                name = part.values.get("joint") or part.values.get("tendon", "")
            if not name or names[kind].setdefault(name, index) != index:
                name = f"{kind}{index}"
                while name in taken:
                    name += "_"
                names[kind][name] = index
            parts[kind][index] = dataclasses.replace(part, name=name)
    return names


def read_spec(outer: Node, assets: Assets, findings: Findings) -> Spec:
    validate(outer, findings)
    reader = _Reader(outer, findings)
    for world in outer.all("worldbody"):
        reader.descend(world, 0, None, MAIN)
    for kind, (holder, tag) in _LISTED.items():
        for section in outer.all(holder):
            reader.list_section(section, kind, tag)
    for kind in _IN_BODIES[1:]:
        reader.parts[kind].sort(key=lambda part: part.body)
    return Spec(outer, reader.parts, _name_parts(reader.parts, findings), assets, findings)
