"""A planar document that a scenario writes anew whenever one of its own parameters is set."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from jaxsim._description import Findings
from jaxsim._formats.document import Document
from jaxsim._formats.parameters import Edit, Field, Parameter
from jaxsim._formats.planar.document import PlanarDocument, outdates_answers
from jaxsim._formats.planar.parameters import with_edits
from jaxsim._math.spatial import Array
from jaxsim._scenarios import Scenario

_SCALED_UNITS = {"°": math.radians(1), "km": 1e3, "km/s": 1e3}  # The others are SI.


class ScenarioDocument(PlanarDocument):
    def __init__(
        self,
        scenario: Scenario,
        values: Mapping[str, Any],
        findings: Findings,
        overlay: Sequence[Edit] = (),
    ) -> None:
        """`overlay` holds the edits to the file's own fields, which are made last."""
        content = with_edits(scenario.document(values, findings), overlay)
        super().__init__(content, findings, stale=outdates_answers(overlay))
        self.scenario, self._overlay = scenario, overlay
        self.values = {name: float(x) for name, x in {**scenario.defaults, **values}.items()}

    @property
    def fields(self) -> dict[str, Array]:
        """The values of the file's own fields that have been set, by name."""
        return {edit.name: edit.number for edit in self._overlay}

    def parameters(self, starts: Mapping[str, tuple[Any, Any]]) -> dict[str, Parameter]:
        stated, own = self.scenario.problem.parameters(), {}
        for name, value in self.values.items():
            unit = _SCALED_UNITS.get(stated[name].unit, 1.0)
            own[name] = Parameter(Field((name,), value, unit=unit), None, True)
        return own | super().parameters(starts)

    def _merged(self, edits: Sequence[Edit]) -> tuple[dict[str, Any], list[Edit]]:
        """The scenario's values and the overlay, once these edits are made."""
        listed = {name for name, parameter in self.parameters({}).items() if parameter.listed}
        if listed <= {edit.name for edit in edits}:
            # A changed copy of `parameters()`, whose other fields would undo the scenario's work.
            edits = [edit for edit in edits if edit.is_change]
        values = {edit.name: edit.number for edit in edits if edit.name in self.values}
        fields = (*self._overlay, *(edit for edit in edits if edit.name not in values))
        overlay = {(edit.field.path, edit.part): edit for edit in fields}
        return self.values | values, list(overlay.values())

    def _content_with(self, edits: Sequence[Edit], findings: Findings) -> dict[str, Any]:
        values, overlay = self._merged(edits)
        return with_edits(self.scenario.document(values, findings), overlay)

    def edited(self, edits: Sequence[Edit], findings: Findings) -> Document:
        values, overlay = self._merged(edits)
        return ScenarioDocument(self.scenario, values, findings, overlay)

    def step(self, edits: Sequence[Edit]) -> Array:
        values, overlay = self._merged(edits)
        stated = (edit.number for edit in overlay if edit.field.is_step)
        return next(stated, self.scenario.step(values))
