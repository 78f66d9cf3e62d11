"""The figures, the player and the files of one run, or of several that are overlaid."""

from __future__ import annotations

import abc
import numbers
import os
import pathlib
import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from matplotlib.figure import Figure

from jaxsim._base.errors import SceneError
from jaxsim._base.files import PICTURES, destination_fault, replacing
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.run_record import RunRecord
from jaxsim._view import figures, graphs, page
from jaxsim._view.compose import Medium, compose, compose_apart, focus_of, legend_of, playback_of
from jaxsim._view.drawing import Show
from jaxsim._view.film import Film, film_of, readings_at, spread, still_of, times_of
from jaxsim._view.free_body import free_body
from jaxsim._view.labels import shortened

MOST_RUNS, MOST_TILES = 16, 64
_MOST_POINTS = 20_000  # In the line of a graph.
_MOST_GIF_FRAMES = 300
_KEY = r"(?:^|(?<=, ))([^,=]+) = "  # In a name such as "mass = 2, angle = 30".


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


class _Runs(abc.ABC):
    """Runs on one clock. A run that ends early stays where it ended."""

    _is_grid: ClassVar[bool] = False

    def __init__(self, runs: Sequence[RunRecord], names: Sequence[str] = ()) -> None:
        self._runs, self._names = runs, names

    @property
    def _title(self) -> str:
        titles = {run.scene.title for run in self._runs}
        return titles.pop() if len(titles) == 1 else f"{len(self._runs)} runs"

    @property
    def _times(self) -> np.ndarray:
        return times_of(max(self._runs, key=lambda run: run.time_end))

    @abc.abstractmethod
    def _staged(self, films: list[Film], medium: Medium, follow: str | None) -> Show: ...

    def _show(self, medium: Medium, follow: str | None) -> Show:
        frames, end = page.most_frames(self._runs, is_grid=self._is_grid), self._times[-1]
        if medium == "animation":
            watched = end / playback_of(self._runs[0].scene, end)
            frames = int(np.clip(figures.GIF_RATE * watched + 1, 2, _MOST_GIF_FRAMES))
        t = spread(self._times, frames)
        return self._staged([film_of(run, t) for run in self._runs], medium, follow)

    def _page(self, follow: str | None) -> str:
        return page.player(self._show("player", follow), self._runs)

    def show(self, *, follow: str | None = None) -> None:
        """Play the runs under a notebook's cell, or else in the browser.

        In space, the camera can `follow` the body with that id.
        """
        page.show(self._page(follow))

    def save(self, path: str | os.PathLike[str], *, follow: str | None = None) -> None:
        """Write a player that works offline (.html), an animation (.gif), or the last frame."""
        target = pathlib.Path(path)
        if fault := destination_fault(target, (".html", ".gif", *PICTURES)):
            raise SceneError(f"{os.fspath(path)}: {fault}")
        with replacing(target) as draft:
            if (ending := target.suffix.lower()) == ".html":
                draft.write_text(self._page(follow), encoding="utf-8")
            elif ending == ".gif":
                figures.write_gif(self._show("animation", follow), draft)
            else:
                show = self._show("figure", follow)
                figures.show_figure(show, len(show.drawings[0].t) - 1).savefig(draft)


class Grid(_Runs):
    """Runs side by side, each on a stage of its own, at one scale."""

    _is_grid = True

    def __repr__(self) -> str:
        return f"<Grid of {len(self._runs)} runs>"

    def _staged(self, films: list[Film], medium: Medium, follow: str | None) -> Show:
        drawings = compose_apart(films, medium=medium, follow=follow)
        title, names = self._title, self._names
        # A tile has little room, so the title says which parameters the names give.
        keys = {tuple(re.findall(_KEY, name)) for name in names}
        if len(keys) == 1 and (shared := keys.pop()):
            title += f", by {' and '.join(shared)}"
            names = [re.sub(_KEY, "", name) for name in names]
        return Show(drawings, title, [shortened(name, 48) for name in names])


class Overlay(_Runs):
    """Runs on one stage."""

    def __repr__(self) -> str:
        return f"<Overlay of {', '.join(self._names)}>"

    def _staged(self, films: list[Film], medium: Medium, follow: str | None) -> Show:
        drawing = compose(films, self._names, medium=medium, follow=follow)
        return Show([drawing], self._title)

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


def _names_of(caller: str, runs: Sequence[RunRecord], names: Sequence[str] | None) -> Sequence[str]:
    """Without `names`, they go by the parameters in which they differ."""
    if len({run.topology.dimensions for run in runs}) > 1:
        raise SceneError(f"{caller}: runs in the plane and in space cannot share a stage.")
    return _differences(runs) if names is None else names


def overlay_of(runs: Sequence[RunRecord], names: Sequence[str] | None) -> Overlay:
    return Overlay(runs, _names_of("overlay", runs, names))


def grid_of(runs: Sequence[RunRecord], names: Sequence[str] | None) -> Grid:
    return Grid(runs, _names_of("grid", runs, names))
