"""Refuses any element or attribute that is unknown, misplaced or not simulated."""

from __future__ import annotations

from jaxsim._base.errors import suggest
from jaxsim._description import Findings
from jaxsim._formats.mjcf import schema
from jaxsim._formats.mjcf.show import SHOWN
from jaxsim._formats.xml_file import Node


def key_of(node: Node, parent: str) -> str:
    """In the schema's tables."""
    both = f"{parent}/{node.tag}"
    return both if both in schema.ATTRIBUTES or both in schema.REFUSED else node.tag


def _check_place(child: Node, parent: str, findings: Findings) -> None:
    if (what := schema.REFUSED.get(key_of(child, parent.rpartition("/")[2]))) is not None:
        raise findings.error(child.place, f"{what.lower()} is not simulated. Remove it.")
    if child.tag in schema.MACROS:
        remedy = "Have MuJoCo write it out: mujoco.MjSpec.from_file(path).to_xml()."
        raise findings.error(child.place, f"this element is not read. {remedy}")
    if child.tag not in (known := schema.CHILDREN.get(parent, "").split()):
        hint = suggest(child.tag, known, lambda tag: f"<{tag}>") if known else "It holds none."
        message = f"<{parent.rpartition('/')[2]}> has no such element. {hint}"
        raise findings.error(child.place, message)


def validate(node: Node, findings: Findings, key: str = "mujoco") -> None:
    if key in schema.UNREAD:
        return
    known = schema.ATTRIBUTES.get(key) or SHOWN.get(key, "").split()
    for name in node.attributes:
        if name not in known and not name.startswith(("xmlns", "xsi:")):
            raise findings.error(node.place, f"it has no attribute {name}. {suggest(name, known)}")
    if any(map(str.isalnum, node.stray)):  # Published files have a > too many here and there.
        findings.warn(node.place, f"the text {node.stray.strip()!r:.40} in it is not read")
    for child in node.children:
        _check_place(child, key, findings)
        validate(child, findings, key_of(child, node.tag))
