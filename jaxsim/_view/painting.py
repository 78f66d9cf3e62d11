"""One frame of a `Drawing`, painted on matplotlib's axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.patheffects import withStroke

from jaxsim._description import Camera
from jaxsim._math.spatial import dot, norm, unit
from jaxsim._view import lens
from jaxsim._view.drawing import MUTED, PAPER, Drawing, Layer, Solid, at_frame
from jaxsim._view.meshes import corners

_POINTS = 0.8  # In a pixel.
_SHADOW = "#c3cad5"
_ACROSS, _UP = {-1: "right", 0: "center", 1: "left"}, {-1: "top", 0: "center", 1: "bottom"}
_PIECES = 20  # Across the picture. Triangles are sorted by depth, which long ones would defeat.


def _window(drawing: Drawing) -> np.ndarray:
    """What the camera sees, less any empty band above and below it."""
    window = lens.window(drawing.camera, drawing.bounds)
    if drawing.camera is None:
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
        axes.set_xlabel(drawing.scale, color=MUTED)
    return axes


def stage_size(drawing: Drawing) -> np.ndarray:
    """In metres."""
    return np.ptp(lens.widened(_window(drawing)), axis=0)


def _halved(triangles: np.ndarray, longest: float) -> np.ndarray:
    """The same surface (T, 3, 3), cut across its long edges."""
    done = []
    for _ in range(10):
        edges = norm(np.roll(triangles, -1, axis=1) - triangles)
        long = edges.max(axis=1) > longest
        done.append(triangles[~long])
        order = (edges[long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[long], order[..., None], axis=1).swapaxes(0, 1)
        middle = (a + b) / 2
        triangles = np.concatenate([np.stack([a, middle, c], 1), np.stack([middle, b, c], 1)])
    return np.concatenate([*done, triangles])


def _faces(drawing: Drawing, solid: Solid, frame: int, camera: Camera) -> tuple[np.ndarray, ...]:
    """The triangles that face the camera, and their lit colours."""
    right, _, back = lens.screen_axes(camera)
    triangles = drawing.posed(solid.body, solid.vertices, frame)[solid.triangles]

    def normals(of: np.ndarray) -> np.ndarray:
        return unit(np.cross(of[:, 1] - of[:, 0], of[:, 2] - of[:, 0]), (0, 0, 0))

    triangles = triangles[dot(normals(triangles), camera.eye - triangles[:, 0]) > 0]
    triangles = _halved(triangles, np.ptp(drawing.bounds, axis=0).max() / _PIECES)
    light = unit(np.eye(3)[drawing.up] + 0.55 * back - 0.45 * right)
    shade = (0.76 + 0.36 * dot(normals(triangles), light))[:, None]
    lit = np.minimum(shade * to_rgb(solid.colour), 1)
    return triangles, np.c_[lit, np.full(len(shade), solid.opacity)]


def _shadows(drawing: Drawing, frame: int) -> np.ndarray:
    """Triangles on the floor, straight under the solids."""
    casting = (s for s in drawing.solids if s.layer == Layer.BODIES and s.opacity == 1)
    posed = [drawing.posed(s.body, s.vertices, frame)[s.triangles] for s in casting]
    shadows = np.concatenate([np.zeros((0, 3, 3)), *posed])
    facing = np.cross(shadows[:, 1] - shadows[:, 0], shadows[:, 2] - shadows[:, 0])
    shadows = np.clip(shadows[facing[:, drawing.up] > 0], *drawing.bounds)
    shadows[..., drawing.up] = drawing.floor
    return shadows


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


def _paint_solids(axes: Any, drawing: Drawing, frame: int, camera: Camera) -> list[Any]:
    def add(triangles: np.ndarray, colours: np.ndarray, zorder: float) -> Any:
        flat = lens.project(camera, triangles)
        order = np.argsort(-norm(triangles.mean(axis=1) - camera.eye))
        order = order[np.isfinite(flat[order]).all(axis=(1, 2))]
        # An edge of its own colour closes the hairline between two triangles.
        edges = colours[order] * (colours[order, 3:] == 1)
        faces = PolyCollection(flat[order], fc=colours[order], ec=edges, lw=0.45, zorder=zorder)
        return axes.add_collection(faces, autolim=False)

    artists, distinct = [], _distinct(drawing, frame)
    for layer in (Layer.SCENERY, Layer.BODIES):
        solids = (solid for solid in distinct if solid.layer == layer)
        if faces := [_faces(drawing, solid, frame, camera) for solid in solids]:
            triangles, colours = map(np.concatenate, zip(*faces, strict=True))
            artists.append(add(triangles, colours, layer))
    if drawing.floor is not None:
        shadows = _shadows(drawing, frame)
        artists.append(
            add(shadows, np.tile(to_rgba(_SHADOW), (len(shadows), 1)), Layer.GUIDES + 0.5)
        )
    return artists


def paint(axes: Any, drawing: Drawing, frame: int, scale: float = 1.0) -> list[Any]:
    """The artists that it has added. `scale` is the axes' units in one of the drawing's."""
    camera = drawing.camera

    def flat(points: np.ndarray) -> np.ndarray:
        return scale * lens.project(camera, points)

    artists = _paint_solids(axes, drawing, frame, camera) if camera else []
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
