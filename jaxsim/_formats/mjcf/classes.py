"""The classes of <default>, and the parts that they make of elements."""

from __future__ import annotations

from jaxsim._base.errors import suggest
from jaxsim._description import Findings
from jaxsim._formats.mjcf import schema
from jaxsim._formats.mjcf.parts import Part, Values, read_values
from jaxsim._formats.mjcf.shortcuts import LAW, general_law, shortcut_law
from jaxsim._formats.mjcf.validate import key_of
from jaxsim._formats.xml_file import Node

MAIN = "main"

_Class = dict[str, list[Part]]  # By kind: its default, then those of the classes above it.


def _inherited_by_actuator(tag: str, lineage: list[Part]) -> Values:
    """A shortcut takes its gains only from its like, or from a <general> with its type of gain."""
    shared = {k: v for own in lineage[:1] for k, v in own.values.items() if k not in LAW}
    gain = "affine" if tag == "damper" else "fixed"
    for own in lineage:
        if tag in ("general", own.tag) or (own.tag == "general" and own["gaintype"] == gain):
            return {**shared, **shortcut_law(tag, general_law(own))}
    return shared


class Classes:
    def __init__(self, outer: Node, findings: Findings) -> None:
        self._findings = findings
        self._classes: dict[str, _Class] = {MAIN: {}}
        for node in outer.all("default"):
            if node.attributes.get("class", MAIN) not in (MAIN, ""):
                message = f"the outermost class is always {MAIN!r}. Put this one inside it."
                raise findings.error(node.place, message)
            self._define(node, self._classes[MAIN])

    def _define(self, default: Node, own: _Class) -> None:
        for node in default.children:
            if node.tag != "default" and (key := key_of(node, "default")) in schema.ATTRIBUTES:
                kind = "actuator" if node.tag in schema.ACTUATORS else node.tag
                lineage = own.get(kind, [])
                for name in {"name", "class"} & node.attributes.keys():
                    raise self._findings.error(node.place, f"a default has no {name}. Remove it.")
                own[kind] = [self._read(node, key, lineage), *lineage]
        for node in default.all("default"):
            if not (name := node.attributes.get("class", "")) or name in self._classes:
                message = f"the class {name!r} is defined twice" if name else "it has no class"
                raise self._findings.error(node.place, f"{message}. Give it a name of its own.")
            self._classes[name] = dict(own)
            self._define(node, self._classes[name])

    def _read(self, node: Node, key: str, lineage: list[Part]) -> Part:
        inherited = lineage[0].values if lineage else {}
        if key in schema.ACTUATORS:
            inherited = _inherited_by_actuator(key, lineage)
        table = schema.ATTRIBUTES[key]
        return Part(node, table, read_values(node, table, inherited, self._findings))

    def named(self, node: Node, attribute: str, otherwise: str) -> str:
        if (name := node.attributes.get(attribute) or otherwise) not in self._classes:
            message = f"there is no class {name!r}. {suggest(name, self._classes)}"
            raise self._findings.error(node.place, message)
        return name

    def part(self, node: Node, kind: str, parent: str = "", active: str = MAIN) -> Part:
        """`parent` is the tag of the element that holds it, and `active` its `childclass`."""
        lineage = self._classes[self.named(node, "class", active)].get(kind, [])
        return self._read(node, key_of(node, parent), lineage)
