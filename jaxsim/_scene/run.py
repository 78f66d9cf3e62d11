"""`Run`, as users call it."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from jaxsim._base.errors import SceneError
from jaxsim._loaded.run_record import RunRecord
from jaxsim._math.spatial import Array
from jaxsim._runtime.results import Result

# `_view` imports matplotlib, which is slow, so whatever draws imports it on first use.
if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from jaxsim._view.runs import Grid, Overlay

Final = TypeVar("Final")  # `Scene`, whose module imports this one.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Run(Result, Generic[Final]):
    """The result of `Scene.run`, as NumPy arrays with time along the first axis.

    Values are in SI units and radians, and in the world frame unless stated otherwise.
    """

    _record: RunRecord
    _resume: Callable[[], Final]

    @property
    def status(self) -> str:
        """`"ok"`, or the reasons why the run cannot be trusted. `Status` explains them."""
        return self._record.status

    @functools.cached_property
    def final(self) -> Final:
        """The scene at the last step. Running it continues this run, with the clock back at 0."""
        return self._resume()

    @property
    def t(self) -> Array:
        """The times of the samples, in seconds. There are `steps // record_every + 1`."""
        return self._record.t

    @property
    def controls(self) -> Array:
        """(samples, actuators): the commands for the step that follows each sample."""
        return self._readings.controls

    @property
    def memory(self) -> Any:
        """A controller's memory at the last step, to pass on when running `final`."""
        return self._record.memory

    @property
    def time_end(self) -> float:
        """The time of the last step in seconds, which may be later than the last sample."""
        return self._record.time_end

    @property
    def labels(self) -> list[str]:
        """The ids of the bodies."""
        return list(filter(None, self._names.bodies))

    @property
    def events(self) -> list[dict[str, Any]]:
        """A dict with the `time`, `kind` and `bodies` of each event, in order of time.

        They do not depend on `record_every`. Contacts and taut ropes that are there from the start
        give no event. The kinds are:

        - `contact_begin`, at the instant of the impact, and `contact_end`, to within a step.
          Bounces within one step count as one.
        - `friction_slip` and `friction_stick`, when a contact with friction starts or stops
          sliding. One that slides from the outset slips at time 0.
        - `rope_taut` and `rope_slack`, for a rope, each side of a wheel, or a distance joint at its
          `max`. `bodies` is empty.
        - `joint_break`, with the further key `joint`.
        """
        return self._record.events()

    def _alone(self) -> Overlay:
        from jaxsim._view.runs import Overlay

        return Overlay([self._record])

    def plot(self, id: str | None = None, quantities: Sequence[str] | str | None = None) -> Figure:
        """Graphs of a body's motion and forces, and of the energy. By default it is the focus.

        `quantities` picks from `position`, `velocity`, `acceleration` (in the plane),
        `angular_velocity`, `force` and `energy`.
        """
        return self._alone().plot(id, quantities)

    def free_body(self, id: str | None = None, t: float = 0.0) -> Figure:
        """The forces on a body, by default the focus, in the sample nearest to `t` seconds."""
        from jaxsim._view.runs import plot_free_body

        return plot_free_body(self._record, id, t)

    def show(self, *, follow: str | None = None) -> None:
        """Play the run under a notebook's cell, or else in the browser.

        In space, the camera can `follow` the body with that id.
        """
        self._alone().show(follow=follow)

    def save(self, path: str | os.PathLike[str], *, follow: str | None = None) -> None:
        """Write a player that works offline (.html), an animation (.gif), or the last frame."""
        self._alone().save(path, follow=follow)

    def _repr_html_(self) -> str:
        from jaxsim._view.summary import of_run

        return of_run(self._record)


class PlanarRun(Run[Final]):
    """The result of running a planar scene: a `Run` that also knows when it `finished`."""

    # Soliton's notebooks call a body's id its label.
    def body(self, label: str) -> dict[str, Array]:
        """`position`, `velocity` and `acceleration` of the centre, and the same of its `angle`."""
        return super().body(label)

    def force(self, label: str, kind: str) -> Array:
        """The sum of one kind of force on a body, such as `normal` or `tension`; zero if none."""
        return super().force(label, kind)

    @property
    def finished(self) -> dict[str, Any] | None:
        """The `time` and `reason` of the first of the scene's finish rules to be met, or None.

        The rule met in the earliest step counts, or of several the first listed. It shows once the
        run has gone two steps further and the rule's `hold` has passed, so `run(4)` does not yet
        show a `time` of 4. If the scene is still for 0.5 s after that rule was met, the result
        becomes that of `rest`.
        """
        return self._record.finished()


def run_of(record: RunRecord, resume: Callable[[], Final]) -> Run[Final]:
    kind = PlanarRun if record.topology.is_planar else Run
    return kind(
        record.samples, record.names, record.topology, record, resume, _linkage=record.linkage
    )


def record_of(run: Run) -> RunRecord:
    return run._record


def _records(caller: str, runs: Any, most: int) -> tuple[list[RunRecord], list[str] | None]:
    """And their names, if they are given. A generator is stopped once it has made too many."""
    listed = runs.values() if isinstance(runs, Mapping) else runs
    found = list(itertools.islice(listed, most + 1)) if isinstance(listed, Iterable) else []
    if not found or not all(isinstance(run, Run) for run in found):
        raise SceneError(
            f"{caller} takes a list or a dict of runs. To see some of a sweep's, make each with "
            "scene.replace(values).run(until)."
        )
    if len(found) > most:
        raise SceneError(f"{caller}: there are too many runs. The limit is {most}.")
    return list(map(record_of, found)), list(map(str, runs)) if isinstance(runs, Mapping) else None


def overlay(runs: Iterable[Run] | Mapping[Any, Run]) -> Overlay:
    """Several runs, to `plot`, `show` or `save` together.

    A dict's keys name them. Those of a list are named by the parameters in which they differ.
    """
    from jaxsim._view.runs import MOST_RUNS, overlay_of

    return overlay_of(*_records("overlay", runs, MOST_RUNS))


def grid(runs: Iterable[Run] | Mapping[Any, Run]) -> Grid:
    """Up to 64 runs side by side, to `show` or `save`. They are named as in `overlay`."""
    from jaxsim._view.runs import MOST_TILES, grid_of

    return grid_of(*_records("grid", runs, MOST_TILES))
