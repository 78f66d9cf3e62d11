"""What one run of a scene recorded, as NumPy arrays."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from jaxsim._formats.planar import PlanarDocument
from jaxsim._formats.planar.finish import History, finished
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._model.topology import Topology
from jaxsim._model.types import Names
from jaxsim._physics.reports.events import Subject, watched
from jaxsim._physics.reports.linkage import Linkage
from jaxsim._physics.reports.readings import Readings
from jaxsim._runtime.results import find_id

_EVENTS = {
    "contact": ("contact_end", "contact_begin"),
    "friction": ("friction_stick", "friction_slip"),
    "rope": ("rope_slack", "rope_taut"),
    "joint": ("", "joint_break"),
}


class Entries(NamedTuple):
    """What a run's journals held."""

    times: np.ndarray
    codes: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class RunRecord:
    scene: LoadedScene
    names: Names
    topology: Topology  # The run's own, as a clip adds to the scene's.
    linkage: Linkage | None
    dt: float  # s
    steps: int
    status: str  # "ok", or why the run cannot be trusted.
    samples: Readings  # With a first axis of time.
    last: Readings  # At the last step, which may not be a sample.
    entries: Entries
    memory: Any = None  # Its controller's, at the last step.

    @property
    def t(self) -> np.ndarray:
        return self.samples.time

    @property
    def time_end(self) -> float:
        return float(self.last.time)

    def body_row(self, id: str) -> int:
        return find_id("no body named", id, self.names.bodies, self.topology)

    def _switchings(self) -> list[tuple[float, Subject, bool]]:
        subjects, (times, codes) = watched(self.topology).subjects, self.entries
        order = np.argsort(times, kind="stable")
        return [(float(times[i]), subjects[codes[i] // 2], bool(codes[i] % 2)) for i in order]

    def events(self) -> list[dict[str, Any]]:
        events, names = [], self.names
        for time, (kind, members), on in self._switchings():
            if kind == "still":
                continue
            event = {"time": time, "kind": _EVENTS[kind][on], "bodies": []}
            if kind == "joint":
                spec, event["joint"] = self.topology.joints[members[0]], names.joints[members[0]]
                members = (spec.a, spec.b)
            if kind != "rope":
                event["bodies"] = [names.bodies[body] for body in members if body]
            events.append(event)
        return events

    def _stills(self) -> list[tuple[float, float]]:
        """The spans of time in which nothing moves."""
        times = [time for time, subject, _ in self._switchings() if subject.kind == "still"]
        return list(zip(times[::2], [*times[1::2], self.time_end], strict=False))

    def history(self) -> History:
        return History(self.dt, self.steps, self.events(), self._stills())

    def finished(self) -> dict[str, Any] | None:
        """The `time` and `reason` of the first finish rule to be met. Only the plane has any."""
        document = self.scene.document
        if not isinstance(document, PlanarDocument) or not (rules := document.records.finish):
            return None
        return finished(rules, self.history())
