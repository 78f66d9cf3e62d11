"""The figures, the player and the files of one run, or of several that are overlaid."""

from __future__ import annotations

import numbers
import os
import pathlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxsim._base.errors import SceneError
from jaxsim._base.files import PICTURES, destination_fault, replacing
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.run_record import RunRecord
from jaxsim._view import figures, graphs, page
from jaxsim._view.compose import compose, focus_of, legend_of, playback_of
from jaxsim._view.drawing import Drawing
from jaxsim._view.film import film_of, readings_at, spread, still_of, times_of
from jaxsim._view.free_body import free_body
from jaxsim._view.labels import shortened

MOST_RUNS = 16
_MOST_POINTS = 20_000  # In the line of a graph.
_MOST_GIF_FRAMES = 300


def plot_scene(scene: LoadedScene) -> Figure:
    return figures.scene_figure(compose([still_of(scene)], is_still=True), scene.title)


def _row(run: RunRecord, id: str | None) -> int:
    if id is None and (id := focus_of(run.scene)) is None:
        raise SceneError(
            f"{run.scene.source}: it has no bodies to plot. Draw it with scene.plot()."
        )
    return run.body_row(id)


def plot_free_body(run: RunRecord, id: str | None, t: Any) -> Figure:
    if isinstance(id, numbers.Real):
        raise SceneError(f"free_body takes a body's id first. For a time, write t={id}.")
    if np.ndim(t) == 0:  # As JAX and xarray give one number.
        t = np.asarray(t).item()
    row = _row(run, id)
    name, slack = run.names.bodies[row], 1e-6 * run.time_end
    if not isinstance(t, numbers.Real) or not -slack <= float(t) <= run.time_end + slack:
        raise SceneError(f"t: found {t!r}. Give a time in seconds, from 0 to {run.time_end:g}.")
    if run.topology.is_planar and run.topology.links[row] == "static":
        raise SceneError(
            f"{name!r} is static, so its forces are not recorded. Name one that moves."
        )
    diagram = free_body(run, row, np.array([float(t)]))
    title = f"Forces on {shortened(name)} at {diagram.drawing.t[0]:.6g} s"
    return figures.diagram_figure(diagram, title)


def _differences(runs: Sequence[RunRecord]) -> list[str]:
    """A name for each run, from the parameters that set it apart."""
    values = [run.scene.listed_values() for run in runs]
    shared = [name for name in values[0] if all(name in own for own in values)]
    varied = [name for name in shared if len({own[name] for own in values}) > 1]
    varied = [name for name in varied if "." not in name] or varied  # A scenario's own say it all.
    options = (
        [shortened(run.scene.title, 40) for run in runs],
        [", ".join(f"{name} = {own[name]:.4g}" for name in varied[:2]) for own in values],
    )
    distinct = (names for names in options if len(set(names)) == len(runs))
    return next(distinct, [f"run {index + 1}" for index in range(len(runs))])


class Overlay:
    """Runs on one stage and one clock. A run that ends early stays where it ended."""

    def __init__(self, runs: Sequence[RunRecord], names: Sequence[str] = ()) -> None:
        self._runs, self._names = runs, names

    def __repr__(self) -> str:
        return f"<Overlay of {', '.join(self._names)}>"

    @property
    def _title(self) -> str:
        titles = {run.scene.title for run in self._runs}
        return titles.pop() if len(titles) == 1 else f"{len(self._runs)} runs"

    @property
    def _times(self) -> np.ndarray:
        return times_of(max(self._runs, key=lambda run: run.time_end))

    def _drawing(self, t: np.ndarray) -> Drawing:
        return compose([film_of(run, t) for run in self._runs], self._names)

    def plot(self, id: str | None = None, quantities: Sequence[str] | str | None = None) -> Figure:
        """Graphs of a body and of the energy, as `Run.plot` draws them, a colour a run."""
        if id is not None and id not in self._runs[0].names.bodies and graphs.are_quantities(id):
            raise SceneError(f"plot takes a body's id first. For graphs, write quantities={id!r}.")
        rows = [_row(run, id) for run in self._runs]
        readings = [readings_at(run, spread(times_of(run), _MOST_POINTS)) for run in self._runs]
        each = list(zip(self._runs, readings, rows, strict=True))
        panels = [
            [(seen.time, graphs.graph(run, seen, row, quantity)) for run, seen, row in each]
            for quantity in graphs.quantities_of(self._runs[0], rows[0], quantities)
        ]
        bodies = dict.fromkeys(shortened(run.names.bodies[row]) for run, _, row in each)
        legend = legend_of(self._names)
        return figures.graph_figure(panels, f"{self._title}: {', '.join(bodies)}", legend)

    def _page(self) -> str:
        drawing = self._drawing(spread(self._times, page.most_frames(self._runs)))
        return page.player(drawing, self._title, self._runs)

    def show(self) -> None:
        """Play the runs under a notebook's cell, or else in the browser."""
        page.show(self._page())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a player that works offline (.html), an animation (.gif), or the last frame."""
        target = pathlib.Path(path)
        if fault := destination_fault(target, (".html", ".gif", *PICTURES)):
            raise SceneError(f"{os.fspath(path)}: {fault}")
        t, ending = self._times, target.suffix.lower()
        with replacing(target) as draft:
            if ending == ".html":
                draft.write_text(self._page(), encoding="utf-8")
            elif ending == ".gif":
                watched = t[-1] / playback_of(self._runs[0].scene, t[-1])
                count = int(np.clip(figures.GIF_RATE * watched + 1, 2, _MOST_GIF_FRAMES))
                figures.write_gif(self._drawing(spread(t, count)), self._title, draft)
            else:
                drawing = self._drawing(spread(t, page.most_frames(self._runs)))
                figures.scene_figure(drawing, self._title, len(drawing.t) - 1).savefig(draft)


def overlay_of(runs: Sequence[RunRecord], names: Sequence[str] | None) -> Overlay:
    """Without `names`, they go by the parameters in which they differ."""
    if len(runs) > MOST_RUNS:
        raise SceneError(f"overlay: found {len(runs):,} runs, and the limit is {MOST_RUNS}.")
    if len({run.topology.dimensions for run in runs}) > 1:
        raise SceneError("overlay: runs in the plane and in space cannot share a stage.")
    return Overlay(runs, _differences(runs) if names is None else names)
