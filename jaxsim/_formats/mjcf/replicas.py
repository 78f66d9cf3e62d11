"""Writes each <replicate> out as frames, with copies of whatever refers to what is in it."""

from __future__ import annotations

import dataclasses
import itertools

import numpy as np

from jaxsim._description import Findings
from jaxsim._formats import limits
from jaxsim._formats.mjcf import schema
from jaxsim._formats.mjcf.editing import as_text
from jaxsim._formats.mjcf.frames import local_pose
from jaxsim._formats.mjcf.parts import Part, read_values
from jaxsim._formats.mjcf.reading import read_settings
from jaxsim._formats.mjcf.validate import validate
from jaxsim._formats.xml_file import Node

Name = tuple[str, str]  # A kind of part, and the name of one.

# In the order in which they may refer to each other.
_SECTIONS = ("contact", "tendon", "equality", "actuator", "sensor")
_KINDS = {"freejoint": "joint", "jointinparent": "joint", "xbody": "body", "target": "body"}
_KINDS |= {"subtree": "body", "fixed": "tendon", "spatial": "tendon"}
_KINDS |= dict.fromkeys(schema.ACTUATORS, "actuator")


def _named_by(node: Node, attribute: str) -> Name:
    kinds = {"name": node.tag, "objname": node.attributes.get("objtype", "")}
    kinds["refname"] = node.attributes.get("reftype", "")
    kind = kinds.get(attribute, attribute.rstrip("12"))
    return _KINDS.get(kind, kind), node.attributes[attribute]


def _refers(node: Node, names: set[Name]) -> bool:
    stated = ((own, key) for own in node.walk() for key in own.attributes if key != "name")
    return any(_named_by(own, key) in names for own, key in stated)


def _copy(node: Node, names: set[Name], suffix: str) -> Node:
    attributes = {
        key: text + suffix * bool(text and (key == "name" or _named_by(node, key) in names))
        for key, text in node.attributes.items()
    }
    children = [_copy(child, names, suffix) for child in node.children]
    return dataclasses.replace(node, attributes=attributes, children=children)


class _Expander:
    def __init__(self, outer: Node, findings: Findings) -> None:
        self.outer, self.findings = outer, findings
        self.compiler = read_settings(outer, findings)["compiler"][0]
        self.elements = sum(1 for _ in outer.walk())

    def _make_room(self, node: Node, count: int) -> None:
        self.elements += count * sum(1 for _ in node.walk())
        limits.check(self.elements, limits.XML_ELEMENTS, "elements", node.place, self.findings)

    def _frames(self, node: Node, part: Part) -> list[Node]:
        """Each is turned by a multiple of the angles, and lies an offset on from the last."""
        found, position = [], np.zeros(3)
        for index in range(part["count"]):
            turned = part.changed({"pos": position, "euler": index * part.vector("euler")})
            stated = {key: as_text(turned[key]) for key in ("pos", "euler")}
            stated |= {"childclass": part["childclass"]} if part["childclass"] else {}
            found.append(dataclasses.replace(node, tag="frame", attributes=stated))
            position = local_pose(turned, self.compiler, self.findings).point(part.vector("offset"))
        return found

    def _replicas(self, node: Node) -> list[Node]:
        validate(dataclasses.replace(node, children=[]), self.findings, "replicate")
        table = schema.ATTRIBUTES["replicate"]
        values = read_values(node, table, {}, self.findings)
        part = Part(node, table | {"pos": table["offset"]}, values)
        message = "it needs a count of 1 or more, and no joint or <inertial> of its own."
        is_valid = (count := part["count"]) > 0 and not node.all("joint", "freejoint", "inertial")
        self.findings.require(is_valid, node.place, message)
        self._make_room(node, count)
        suffixes = [f"{part['sep'] or ''}{index:0{len(str(count))}}" for index in range(count)]
        names = {_named_by(own, "name") for own in node.walk() if "name" in own.attributes}
        for section in itertools.chain(*map(self.outer.all, _SECTIONS)):
            shared = [own for own in section.children if _refers(own, names)]
            for own in shared:
                self._make_room(own, count)
            names |= {_named_by(own, "name") for own in shared if "name" in own.attributes}
            section.children = list(itertools.filterfalse({*shared}.__contains__, section.children))
            section.children += [_copy(own, names, end) for end in suffixes for own in shared]
        frames = zip(self._frames(node, part), suffixes, strict=True)
        return [_copy(frame, names, suffix) for frame, suffix in frames]

    def expand(self, node: Node) -> None:
        children = []
        for child in node.children:
            self.expand(child)
            children += self._replicas(child) if child.tag == "replicate" else [child]
        node.children = children


def write_out(outer: Node, findings: Findings) -> None:
    expander = _Expander(outer, findings)
    for world in outer.all("worldbody"):
        expander.expand(world)
