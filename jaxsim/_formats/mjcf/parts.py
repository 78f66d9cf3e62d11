"""One element with its attributes read, and those of its class filled in."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax

from jaxsim._description import Findings, Softness
from jaxsim._formats.mjcf import schema
from jaxsim._formats.mjcf.attributes import Unreadable
from jaxsim._formats.xml_file import Node
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose

Values = Mapping[str, Any]  # Vectors are tuples, so that one traced number leaves the rest plain.

# Ways to say one thing. Stating one drops any other that was inherited.
_RIVALS = (tuple(schema.ORIENTATIONS), ("diaginertia", "fullinertia"), ("kv", "dampratio"))


@dataclasses.dataclass(frozen=True, eq=False)
class Part:
    node: Node
    table: schema.Table
    values: Values  # Those that the file states, on it or through a class.
    name: str = ""
    body: int = 0  # That it is in. For a body, that is its parent.
    frame: Pose | None = None  # Of the <frame> elements round it, in that body.
    path: tuple[Part, ...] = ()  # A tendon's joints, sites and pulleys.

    def __getitem__(self, attribute: str) -> Any:
        return self.values.get(attribute, self.table[attribute].default)

    def __contains__(self, attribute: str) -> bool:
        return attribute in self.values

    @property
    def tag(self) -> str:
        return self.node.tag

    @property
    def place(self) -> str:
        return self.node.place

    def vector(self, attribute: str) -> Array:
        return spatial.array(self[attribute])

    def nonzero(self, attribute: str) -> Array | None:
        return self[attribute] if is_on(self[attribute]) else None

    def softness(self, suffix: str = "") -> Softness:
        return Softness(self.vector(f"solref{suffix}"), self.vector(f"solimp{suffix}"))

    def is_soft(self, suffix: str = "") -> bool:
        return f"solref{suffix}" in self or f"solimp{suffix}" in self

    def changed(self, values: Values) -> Part:
        return dataclasses.replace(self, values={**self.values, **values})


def is_traced(*numbers: Array) -> bool:
    return any(isinstance(number, jax.Array) for number in numbers)


def is_on(*numbers: Array) -> bool:
    """Whether any of them may be other than 0."""
    return is_traced(*numbers) or any(numbers)


def read_values(node: Node, table: schema.Table, inherited: Values, findings: Findings) -> Values:
    own = {}
    for name, text in node.attributes.items():
        try:
            if name in table and text.strip():  # A blank one counts as absent.
                own[name] = table[name].read(text, inherited.get(name))
        except Unreadable as why:
            raise findings.error(node.place, f"{name} is {text!r:.40}. {why}") from None
    if len(node.attributes.get("springlength", "").split()) == 1:
        own["springlength"] = own["springlength"][:1] * 2
    values = {**inherited, **own}
    integrates = node.tag == "intvelocity" or values.get("dyntype") == "integrator"
    if ("actrange" if integrates else "ctrlrange") in own and "inheritrange" not in own:
        values.pop("inheritrange", None)
    for rivals in _RIVALS:
        if (stated := [name for name in rivals if name in own])[1:]:
            raise findings.error(node.place, f"it has both {stated[0]} and {stated[1]}. Keep one.")
        if stated:
            values = {k: v for k, v in values.items() if k in own or k not in rivals}
    return values
