"""All of a model's parts, by kind and by name. Each kind is in the order of MuJoCo's ids."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsim._base.errors import SceneError, suggest
from jaxsim._description import Findings
from jaxsim._formats.json_file import KeyPath
from jaxsim._formats.mjcf import frames
from jaxsim._formats.mjcf.assets import Assets
from jaxsim._formats.mjcf.parts import Part, is_on, is_traced
from jaxsim._formats.xml_file import Node
from jaxsim._math.spatial import Array, Pose

_ALSO_DISABLED_BY = dict.fromkeys(("contact", "limit", "equality", "frictionloss"), "constraint")


def _numbers(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_numbers, value))
    return value if is_traced(value) else np.float64(value)


@dataclasses.dataclass(frozen=True, eq=False)
class Spec:
    """Body 0 is the world. "compiler", "option" and "flag" are kinds with one part each."""

    outer: Node
    parts: Mapping[str, list[Part]]
    names: Mapping[str, Mapping[str, int]]  # By kind.
    assets: Assets
    findings: Findings

    def __getitem__(self, kind: str) -> list[Part]:
        return self.parts[kind]

    @property
    def compiler(self) -> Part:
        return self["compiler"][0]

    @property
    def option(self) -> Part:
        return self["option"][0]

    def has(self, flag: str) -> bool:
        flags = self["flag"][0]
        return bool(flags[flag] == flags[_ALSO_DISABLED_BY.get(flag, flag)] == "enable")

    def changed(self, values: Mapping[KeyPath, Any], findings: Findings) -> Spec:
        """Each key is a kind, an index and an attribute. The numbers may be traced."""
        parts = {kind: list(own) for kind, own in self.parts.items()}
        for (kind, index, attribute), value in values.items():
            parts[kind][index] = parts[kind][index].changed({attribute: _numbers(value)})
        return dataclasses.replace(self, parts=parts, findings=findings)

    def error(self, part: Part, message: str) -> SceneError:
        return self.findings.error(part.place, message)

    def require(self, condition: Array, part: Part, message: str) -> None:
        self.findings.require(condition, part.place, message)

    def find(self, kind: str, part: Part, attribute: str) -> int:
        """The index of the part that another names."""
        if (name := part.values.get(attribute)) is None:
            raise self.error(part, f"it has no {attribute}. Add it.")
        if name not in (known := self.names[kind]):
            raise self.error(part, f"there is no {kind} named {name!r}. {suggest(name, known)}")
        return known[name]

    def pose(self, part: Part) -> Pose:
        """In the body that it is in."""
        return frames.local_pose(part, self.compiler, self.findings)

    def bounds(self, part: Part, attribute: str, switch: str) -> tuple[Array, Array] | None:
        """A range as it is written, if it is in force."""
        lower, upper = part.values.get(attribute, (0.0, 0.0))
        if (limited := part.values.get(switch, "auto")) == "auto":
            if self.compiler["autolimits"] == "false" and is_on(lower, upper):
                message = f"it has a {attribute}, and autolimits is off. State {switch} too."
                raise self.error(part, message)
            if not is_traced(lower, upper) and lower >= upper:
                message = f"its {attribute} is empty, so it is not limited"
                self.findings.warn(part.name, message, only_if=is_on(lower, upper))
                return None
        if limited == "false":
            return None
        message = f"its {attribute} is empty. Write the lower bound first."
        self.require(lower < upper, part, message)
        return lower, upper

    def _by_body(self, kind: str) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self["body"]]
        for index, part in enumerate(self[kind]):
            found[part.body].append(index)
        return found

    @functools.cached_property
    def joints_of(self) -> list[list[int]]:
        return self._by_body("joint")

    @functools.cached_property
    def geoms_of(self) -> list[list[int]]:
        return self._by_body("geom")

    @functools.cached_property
    def moves(self) -> list[bool]:
        """Whether each body has a joint, or hangs from one that has."""
        found = [False]
        for body, joints in zip(self["body"][1:], self.joints_of[1:], strict=True):
            found.append(bool(joints) or found[body.body])
        return found

    @functools.cached_property
    def welds(self) -> list[int]:
        """For each body, the topmost of those that it is welded to."""
        found = [0]
        for index, body in enumerate(self["body"][1:], 1):
            is_top = self.joints_of[index] or body["mocap"] == "true"
            found.append(index if is_top else found[body.body])
        return found
