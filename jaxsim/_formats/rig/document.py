"""A Rig document, as `Scene` sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from jaxsim._description import Description, Findings
from jaxsim._formats.document import Document, Moment
from jaxsim._formats.parameters import Edit, Parameter
from jaxsim._formats.rig.describe import describe
from jaxsim._formats.rig.domains import read_domains
from jaxsim._formats.rig.entities import set_stage
from jaxsim._formats.rig.parameters import find_parameters, with_edits
from jaxsim._formats.rig.resume import snapshot
from jaxsim._formats.rig.validate import validate


class RigDocument(Document):
    def __init__(self, content: dict[str, Any], findings: Findings) -> None:
        validate(content, findings)
        self.content = content
        self._stage = set_stage(content, findings)
        self.description, self._cuts = describe(self._stage, findings)
        self.domains = read_domains(self._stage, self.parameters, findings)

    @property
    def title(self) -> str | None:
        title = self.content.get("document", {}).get("title")
        return str(title) if title else None

    def parameters(self, starts: Mapping[str, tuple[Any, Any]]) -> dict[str, Parameter]:
        return find_parameters(self._stage, self.description, starts)

    def describe(self, edits: Sequence[Edit], findings: Findings) -> Description:
        stage = set_stage(with_edits(self.content, edits, findings), findings)
        return describe(stage, findings, self._cuts)[0]

    def edited(self, edits: Sequence[Edit], findings: Findings) -> Document:
        return type(self)(with_edits(self.content, edits, findings), findings)

    def resumed(self, now: Moment, findings: Findings) -> Document:
        return type(self)(snapshot(self.content, self._stage, self.description, now), findings)
