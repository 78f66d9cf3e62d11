"""One frame of a `Drawing`, painted on matplotlib's axes."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.patheffects import withStroke

from jaxsim._view import lens
from jaxsim._view.drawing import MUTED, PAPER, Drawing, Layer, Solid, at_frame
from jaxsim._view.meshes import corners
from jaxsim._view.raster import Raster
from jaxsim._view.shading import lit, shadows

_POINTS = 0.8  # In a pixel.
_ACROSS, _UP = {-1: "right", 0: "center", 1: "left"}, {-1: "top", 0: "center", 1: "bottom"}


def _window(drawing: Drawing) -> np.ndarray:
    """What the camera sees, less any empty band above and below it."""
    window = lens.window(drawing.camera_at(0), drawing.bounds)
    if drawing.camera is None or drawing.followed:
        return window
    points = np.concatenate([corners(*drawing.bounds), *(own.points for own in drawing.labels)])
    heights = lens.project(drawing.camera, points)[:, 1]
    if not np.isfinite(heights[:8]).all():  # The camera is within the scene.
        return window
    room = 0.05 * np.ptp(window[:, 1])
    low, high = np.clip([np.nanmin(heights) - room, np.nanmax(heights) + room], *window[:, 1])
    return np.c_[window[:, 0], [low, high]] if low < high else window


def add_stage(figure: Figure, drawing: Drawing, place: Any = 111) -> Any:
    """Axes that show the drawing's bounds to scale, or what its camera sees."""
    axes = figure.add_subplot(place, aspect="equal")
    xlim, ylim = lens.widened(_window(drawing)).T
    axes.set(xlim=xlim, ylim=ylim)
    if drawing.camera is None:
        axes.set(xlabel="x (m)", ylabel="y (m)")
    else:
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.set_xlabel("" if drawing.followed else drawing.scale, color=MUTED)
    return axes


def stage_size(drawing: Drawing) -> np.ndarray:
    """In metres."""
    return np.ptp(lens.widened(_window(drawing)), axis=0)


def _distinct(drawing: Drawing, frame: int) -> list[Solid]:
    """Without those that lie on an earlier one, as overlaid runs' do: they would be mottled."""
    if not drawing.legend:
        return drawing.solids
    close = 1e-3 * np.ptp(drawing.bounds, axis=0).max()
    kept = []
    seen: dict[tuple[int, bytes], list[np.ndarray]] = {}
    for solid in drawing.solids:
        alike = seen.setdefault((len(solid.vertices), solid.triangles.tobytes()), [])
        points = drawing.posed(solid.body, solid.vertices, frame)
        if not any(abs(points - other).max() < close for other in alike):
            alike.append(points)
            kept.append(solid)
    return kept


def _paint_solids(axes: Any, drawing: Drawing, frame: int) -> list[Any]:
    distinct, artists = _distinct(drawing, frame), []
    for layer in (Layer.SCENERY, Layer.BODIES):
        if solids := [solid for solid in distinct if solid.layer == layer]:
            artists.append(Raster(functools.partial(lit, drawing, solids, frame), layer))
    if drawing.floor is not None:
        artists.append(Raster(functools.partial(shadows, drawing, frame), Layer.GUIDES + 0.5))
    return [axes.add_artist(artist) for artist in artists]


def paint(axes: Any, drawing: Drawing, frame: int, scale: float = 1.0) -> list[Any]:
    """The artists that it has added. `scale` is the axes' units in one of the drawing's."""
    camera = drawing.camera_at(frame)

    def flat(points: np.ndarray) -> np.ndarray:
        return scale * lens.project(camera, points)

    artists = _paint_solids(axes, drawing, frame) if camera else []
    for part in drawing.outlines:
        points = flat(drawing.posed(part.body, at_frame(part.points, frame), frame))
        style: dict[str, Any] = {"lw": _POINTS * part.width, "zorder": part.layer}
        if part.fill is None:
            artists += axes.plot(*points.T, color=part.stroke, solid_capstyle="round", **style)
        elif np.isfinite(points).all():
            shape = Polygon(points, fc=(part.fill, part.opacity), ec=part.stroke, **style)
            artists.append(axes.add_artist(shape))
    for trail in drawing.trails:
        since = -np.inf if trail.seconds is None else drawing.t[frame] - trail.seconds
        path = flat(drawing.position[: frame + 1, trail.body][drawing.t[: frame + 1] >= since])
        artists += axes.plot(*path.T, color=trail.colour, lw=1.2, alpha=0.55, zorder=Layer.TRAILS)
    halo = [withStroke(linewidth=2.2, foreground=PAPER, alpha=0.75)]
    for label in drawing.labels:
        if np.isfinite(point := flat(at_frame(label.points, frame))).all():
            style = {"ha": _ACROSS[label.side[0]], "va": _UP[label.side[1]], "ma": "center"}
            style |= {"color": label.colour, "path_effects": halo, "clip_on": True, "zorder": 10}
            artists.append(axes.text(*point, str(at_frame(label.texts, frame)), **style))
    return artists


def in_rows(handles: list[Line2D], names: list[str], most: int) -> dict[str, Any]:
    """The arguments of a legend that reads across, in even rows of at most `most`."""
    columns = math.ceil(len(names) / math.ceil(len(names) / most))
    order = sorted(range(len(names)), key=lambda i: i % columns)  # Matplotlib fills columns.
    labels = [names[i] for i in order]
    return {"handles": [handles[i] for i in order], "labels": labels, "ncols": columns}


def _most_across(entries: list[tuple[str, str]], inches: float) -> int:
    return max(1, int(12 * inches) // (max(len(name) for name, _ in entries) + 9))


def legend_height(entries: list[tuple[str, str]], width: float) -> float:
    """Inches, under a figure of that width."""
    return 0.2 + 0.22 * math.ceil(len(entries) / _most_across(entries, width)) if entries else 0.0


def add_legend(figure: Figure, entries: list[tuple[str, str]]) -> None:
    """Of the runs that are overlaid, under the figure."""
    if entries:
        handles = [Line2D([], [], color=colour, lw=3) for _, colour in entries]
        names = [name for name, _ in entries]
        most = _most_across(entries, figure.get_figwidth())
        figure.legend(**in_rows(handles, names, most), loc="outside lower center")
