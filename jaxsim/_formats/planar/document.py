"""A planar document, as `Scene` sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from jaxsim._description import Description, Findings, Presentation
from jaxsim._formats.document import Document, Moment
from jaxsim._formats.parameters import Edit, Parameter
from jaxsim._formats.planar.describe import describe
from jaxsim._formats.planar.parameters import find_parameters, with_edits
from jaxsim._formats.planar.presentation import present
from jaxsim._formats.planar.resume import snapshot
from jaxsim._formats.planar.stage import Stage
from jaxsim._formats.planar.validate import read_records, validate


class PlanarDocument(Document):
    record_every = 10
    announces_each_warning = True

    def __init__(self, content: dict[str, Any], findings: Findings, *, stale: bool = False) -> None:
        """`stale` says that the file was edited after its answers were worked out."""
        self.content, self.stale = content, stale
        self.records = validate(content, findings)
        self.description = describe(self.records, self.records, findings)
        message = "they are stale, since a field was edited after they were worked out"
        findings.warn("answers", message, only_if=stale and bool(self.records.answers))

    @property
    def title(self) -> str | None:
        return self.records.title

    def answers(self) -> dict[str, float]:
        return {answer.name: answer.value for answer in self.records.answers}

    def presentation(self) -> Presentation:
        return present(self.records)

    def parameters(self, starts: Mapping[str, tuple[Any, Any]]) -> dict[str, Parameter]:
        return find_parameters(self.records, Stage(self.description.bodies))

    def _content_with(self, edits: Sequence[Edit], findings: Findings) -> dict[str, Any]:
        return with_edits(self.content, edits)

    def describe(self, edits: Sequence[Edit], findings: Findings) -> Description:
        records = read_records(self._content_with(edits, findings), findings)
        return describe(records, self.records, findings)

    def edited(self, edits: Sequence[Edit], findings: Findings) -> Document:
        changes = [edit for edit in edits if edit.is_change]
        stale = self.stale or outdates_answers(changes)
        return PlanarDocument(with_edits(self.content, changes), findings, stale=stale)

    def resumed(self, now: Moment, findings: Findings) -> Document:
        content = snapshot(
            self.content, self.records, Stage(self.description.bodies), now, findings
        )
        return PlanarDocument(content, findings, stale=self.stale)


def outdates_answers(edits: Sequence[Edit]) -> bool:
    """Whether the edits change the problem, and not only the step that it is solved with."""
    return any(not edit.field.is_step for edit in edits)
