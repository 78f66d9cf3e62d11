"""XML elements that know their line, and what of them has been read."""

from __future__ import annotations

import collections
import dataclasses
import functools
import math
import re
from collections.abc import Iterator

from jaxsim._base.errors import SceneError, likeliest
from jaxsim._description import Findings
from jaxsim._formats.xml_file import Node, retyping_hint

_BOUNDLESS = 1e16  # Gazebo's converter writes this for no limit, and others the largest double.
_EXPAND = "Expand it first: `xacro robot.urdf.xacro > robot.urdf`."
_WITHOUT_PHYSICS = ("visual", "material", "verbose")
_LABELS = ("name", "version", "xmlns", "xsi")
_HOMES = {  # Of what people write straight into a <link>.
    "<origin>": "<inertial>, <collision> or <joint>",
    "<mass>": "<inertial>",
    "<geometry>": "<collision>",
}


@functools.lru_cache(maxsize=256)
def _likeliest(name: str, sought: frozenset[str]) -> str | None:
    # Extensions are named after what they extend, as <collision_checking> is.
    return likeliest(name, sorted(own for own in sought if abs(len(own) - len(name)) < 3))


@dataclasses.dataclass(eq=False)
class Element:
    tag: str
    line: int
    findings: Findings
    unread: dict[str, str]  # Attributes.
    children: list[Element] = dataclasses.field(default_factory=list)
    is_read: bool = False
    sought: set[str] = dataclasses.field(default_factory=set)  # Tags and attributes, for hints.

    def error(self, message: str) -> SceneError:
        return self.findings.error(f"line {self.line}, <{self.tag}>", message)

    def all(self, tag: str) -> list[Element]:
        self.sought.add(tag)
        found = [child for child in self.children if child.tag == tag]
        for child in found:
            child.is_read = True
        return found

    def optional(self, tag: str) -> Element | None:
        """The first, which is the one that ROS reads."""
        found = self.all(tag)
        self.drop_repeats(found)
        return next(iter(found), None)

    def drop_repeats(self, rivals: list[Element]) -> None:
        """Of these children only the first counts."""
        if repeats := set(rivals[1:]):
            first, second, more = *rivals[:2], f", here and {len(repeats) - 1} more"
            what = f"<{second.tag}>{more * (len(repeats) > 1)}"
            why = f"the <{first.tag}> on line {first.line} comes first in this <{self.tag}>"
            self.findings.misspelt(f"line {second.line}", f"not simulated: {what}, as {why}")
            self.children = [child for child in self.children if child not in repeats]

    def one(self, tag: str) -> Element:
        if (found := self.optional(tag)) is None:
            near = likeliest(tag, [child.tag for child in self.children if not child.is_read])
            fix = f"Is <{near}> meant for it?" if near else "Add one."
            raise self.error(f"it has no <{tag}>. {fix}")
        return found

    def defaulted(self, tag: str) -> Element:
        """A child whose absence means the same as having no attributes."""
        return self.optional(tag) or Element(tag, self.line, self.findings, {})

    def text(self, name: str, default: str | None = None) -> str:
        self.sought.add(name)
        value = self.unread.pop(name, "").strip() or default
        if value is None:
            fix = (
                f"Is {near} meant for it?" if (near := likeliest(name, self.unread)) else "Add it."
            )
            raise self.error(f"it has no {name}. {fix}")
        if "${" in value or "$(" in value:
            raise self.error(f"{name} is {value!r:.40}, which is xacro. {_EXPAND}")
        return value

    def bound(self, name: str) -> float:
        """A number that is 0 if absent. It may be infinite, or so large as to stand for that."""
        if re.fullmatch(r"[+-]?inf(inity)?", self.unread.get(name, "").strip().lower()):
            return float(self.unread.pop(name))
        value = self.number(name, "0")
        return value if abs(value) < _BOUNDLESS else value * math.inf

    def numbers(self, name: str, count: int, default: str | None = None) -> list[float]:
        text = self.text(name, default)
        try:
            values = [float(word) for word in text.split()]
        except ValueError:
            values = []
        if len(values) != count or not all(map(math.isfinite, values)):
            wanted = "one finite number" if count == 1 else f"{count} numbers between spaces"
            remedy = retyping_hint(text) or f"Write {wanted}, with . for decimals."
            raise self.error(f"{name} is {text!r:.40}. {remedy}")
        return values

    def number(self, name: str, default: str | None = None) -> float:
        return self.numbers(name, 1, default)[0]

    def amounts(self, name: str, count: int = 1, default: str | None = None) -> list[float]:
        values = self.numbers(name, count, default)
        if min(values) < 0:
            raise self.error(f"{name} is negative. Write 0 or more.")
        return values

    def descendants(self) -> Iterator[Element]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def discard(self, *tags: str) -> None:
        """Drop children that the format itself says have no meaning here."""
        self.children = [child for child in self.children if child.tag not in tags]

    def _meant(self, name: str) -> str | None:
        return _likeliest(name, frozenset(self.sought))

    def leftovers(self) -> Iterator[tuple[str, str | None, int]]:
        """What has not been read, what it may be a misspelling of, and its line."""
        if names := [name for name in self.unread if name.partition(":")[0] not in _LABELS]:
            meant = next(filter(None, map(self._meant, names)), None)
            yield f"{', '.join(names)} of <{self.tag}>", meant, self.line
        for child in self.children:
            if child.is_read:
                yield from child.leftovers()
            elif child.tag not in _WITHOUT_PHYSICS:
                yield f"<{child.tag}>", self._meant(child.tag), child.line


def element_of(node: Node, findings: Findings) -> Element:
    unread = node.attributes | ({"the text": node.stray} if node.stray else {})
    element = Element(node.tag, node.line, findings, unread)
    if node.tag.startswith("xacro:"):
        raise element.error(f"this is xacro, not yet URDF. {_EXPAND}")
    element.children = [element_of(child, findings) for child in node.children]
    return element


def warn_of_leftovers(root: Element) -> None:
    lines = collections.defaultdict(list)
    for what, meant, line in root.leftovers():
        lines[what, meant].append(line)
    for (what, meant), (first, *others) in lines.items():
        message = f"not simulated: {what}" + (f", here and {len(others)} more" if others else "")
        if meant:
            fix = f"Did you mean {meant!r}?"
            if what == f"<{meant}>":
                fix = f'Write it as an attribute: {meant}="..."'
            root.findings.misspelt(f"line {first}", f"{message}. {fix}")
        elif what in _HOMES:
            root.findings.misspelt(f"line {first}", f"{message}. It belongs in {_HOMES[what]}.")
        else:
            root.findings.warn(f"line {first}", message)
