"""A World scene, as `Scene` sees it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from jaxsim._description import Description, Findings, Presentation
from jaxsim._formats.document import Document, Moment
from jaxsim._formats.json_file import KeyPath
from jaxsim._formats.parameters import Edit, Parameter, new_values, written
from jaxsim._formats.world import schema, solver_state
from jaxsim._formats.world.describe import describe, present
from jaxsim._formats.world.parameters import find_parameters, with_value
from jaxsim._formats.world.solids import angles_of
from jaxsim._formats.world.validate import validate


def _with(content: dict[str, Any], changes: Mapping[KeyPath, Any]) -> dict[str, Any]:
    for path, value in changes.items():
        content = written(content, path, np.asarray(value, float).tolist())
    return content


class WorldDocument(Document):
    integrator = "semi_implicit_euler"
    rigid: bool

    def __init__(self, content: dict[str, Any], findings: Findings, *, rigid: bool) -> None:
        """`rigid` simulates the true solids, which spin and rub, in place of v1's."""
        self.content, self.rigid = content, rigid
        self._records = validate(content, rigid, findings)
        self.description = describe(self._records, rigid, findings)

    @property
    def title(self) -> str | None:
        return self._records.title

    def presentation(self) -> Presentation:
        return present(self._records, self.description)

    def parameters(self, starts: Mapping[str, tuple[Any, Any]]) -> dict[str, Parameter]:
        return find_parameters(self._records, self.rigid)

    def describe(self, edits: Sequence[Edit], findings: Findings) -> Description:
        records = self._records
        for path, value in new_values(edits).items():
            records = with_value(records, path, value)
        return describe(records, self.rigid, findings)

    def edited(self, edits: Sequence[Edit], findings: Findings) -> Document:
        changes = new_values([edit for edit in edits if edit.is_change])
        return WorldDocument(_with(self.content, changes), findings, rigid=self.rigid)

    def _motion(self, now: Moment) -> Iterator[tuple[KeyPath, Any]]:
        sim = self._records.sim
        if now.dt != sim.dt:
            yield ("sim", "dt"), now.dt
        for index, (body, node) in enumerate(zip(sim.bodies, self._records.moved, strict=True)):
            if not body.awake:
                continue
            row, path = index + 1, ("sim", "bodies", index)
            pose = dict(zip("xyz", now.position[row], strict=True))
            yield (*path, "velocity"), now.velocity[row]
            if self.rigid:
                pose |= zip(("rx", "ry", "rz"), angles_of(now.rotation[row]), strict=True)
                yield (*path, "angularVelocity"), np.degrees(now.angular_velocity[row])
            yield from ((("nodes", node, "pose", key), value) for key, value in pose.items())

    def resumed(self, now: Moment, findings: Findings) -> Document:
        sim = {key: x for key, x in self.content.get("sim", {}).items() if key != schema.SOLVER}
        content = self.content | {"sim": sim} if "sim" in self.content else self.content
        content = _with(content, dict(self._motion(now)))
        assert now.warm_start is not None
        records = validate(content, self.rigid, Findings(""))
        if state := solver_state.record(now.warm_start, records, self.rigid):
            content = written(content, ("sim", schema.SOLVER), state)
        return WorldDocument(content, findings, rigid=self.rigid)
