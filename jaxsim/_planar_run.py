"""The run of a planar scene, which also knows how its problem ended and how to carry on."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsim._description import Findings
from jaxsim._errors import SceneError
from jaxsim._formats.planar import PlanarDocument
from jaxsim._formats.planar.finish import History, finished
from jaxsim._formats.planar.resume import Moment, resumed
from jaxsim._results import Run
from jaxsim._spatial import Array

if TYPE_CHECKING:
    from jaxsim._scene import Scene


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlanarRun(Run):
    """The samples of a planar scene's `run`, as NumPy arrays."""

    _scene: Scene
    _document: PlanarDocument
    _dt: float
    _steps: int

    @classmethod
    def of(cls, run: Run, **own: Any) -> PlanarRun:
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

    @functools.cached_property
    def final(self) -> Scene:
        """The scene at the last step. Running it continues this run, with the clock back at 0."""
        findings = Findings(self._scene._source)
        state = [np.asarray(getattr(self._last, field)) for field in Moment._fields[2:]]
        if not all(np.isfinite(part).all() for part in state):
            raise SceneError(f"{findings.source}: the run ended non-finite. Use a shorter step.")
        now = Moment(self._steps * self._dt, self._dt, *state)
        return self._scene._successor(resumed(self._document, now, findings), findings)
