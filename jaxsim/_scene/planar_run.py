"""The run of a planar scene, which also knows how its problem ended."""

from __future__ import annotations

import dataclasses
from typing import Any

from jaxsim._formats.planar import PlanarDocument
from jaxsim._formats.planar.finish import History, finished
from jaxsim._math.spatial import Array
from jaxsim._runtime.results import Run


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlanarRun(Run):
    """The samples of a planar scene's `run`, as NumPy arrays."""

    _document: PlanarDocument
    _dt: float
    _steps: int

    @classmethod
    def _of(cls, run: Run, **own: Any) -> PlanarRun:
        return cls(**{f.name: getattr(run, f.name) for f in dataclasses.fields(run)}, **own)

    # Soliton's notebooks call a body's id its label.
    def body(self, label: str) -> dict[str, Array]:
        """`position`, `velocity` and `acceleration` of the centre, and the same of its `angle`."""
        return super().body(label)

    def force(self, label: str, kind: str) -> Array:
        """The sum of one kind of force on a body, such as `normal` or `tension`; zero if none."""
        return super().force(label, kind)

    @property
    def finished(self) -> dict[str, Any] | None:
        """The `time` and `reason` of the scene's first finish rule to be met, or None."""
        if not (rules := self._document.records.finish):
            return None
        return finished(rules, History(self._dt, self._steps, self.events, self._stills))
