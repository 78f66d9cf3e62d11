"""Where names go: beside their bodies, on the side that hides least throughout the run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxsim._description import Camera
from jaxsim._math.spatial import cross, norm, unit
from jaxsim._view import lens
from jaxsim._view.drawing import Drawing, Label, Layer

_LETTER = np.array([1.8, 3.6])  # Dots: the width and height of one.
_INKED = np.array([0.9, 0.7])  # The share of that which letters fill.
_GAP = 1.0  # Dots.
_APART = np.array([1.5, 0.0])  # Dots between two labels, or they read as one.
_LONGEST = 28  # Letters.
_SIDES = ((0, 1), (1, 0), (-1, 0), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
_FRAMES = 9  # That are compared.
_MOST_OBSTACLES = 4000


class Named(NamedTuple):
    text: str
    colour: str
    points: np.ndarray  # (F, P, D) round the thing that is named, in the world.
    is_scenery: bool = False  # It is named from within if there is room.


def shortened(text: str, longest: int = _LONGEST) -> str:
    """One line that any font and picture can hold."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def quantity(size: float, unit: str) -> str:
    rounded = float(f"{size:.3g}")
    return f"{rounded:g} {unit}" if 1e-3 <= rounded < 1e6 else f"{size:.2e} {unit}"


def half_size(text: str, dot: float) -> np.ndarray:
    return dot * _LETTER * [len(shortened(text)), 1] / 2


def _along(points: np.ndarray, spacing: float) -> np.ndarray:
    """Points at even distances along a line."""
    travelled = np.r_[0, np.cumsum(norm(np.diff(points, axis=0)))]
    if not np.isfinite(travelled[-1]):
        return points[:0]
    places = np.linspace(0, travelled[-1], int(min(travelled[-1] / spacing, 3000)) + 2)
    return np.stack([np.interp(places, travelled, part) for part in points.T], axis=1)


def _skins(drawing: Drawing, dot: float) -> Iterator[tuple[int, np.ndarray]]:
    """Points spread over each solid, with the body that they are on."""
    for solid in drawing.solids:
        if solid.layer != Layer.SCENERY:
            path = solid.vertices[solid.triangles[:: len(solid.triangles) // 24 + 1].ravel()]
            yield solid.body, _along(path, 3 * dot)


def _obstacles(
    drawing: Drawing, skins: list[tuple[int, np.ndarray]], frame: int, dot: float
) -> np.ndarray:
    found = [drawing.bounds[:0]]
    for part in drawing.outlines:
        if part.layer != Layer.GUIDES or part.fill:
            points = part.points[min(frame, len(part.points) - 1)]
            points = np.concatenate([points, points[:1]]) if part.fill else points
            found.append(edge := _along(drawing.posed(part.body, points, frame), 1.5 * dot))
            if part.fill and part.layer == Layer.BODIES and len(edge):
                found += [edge + share * (edge.mean(axis=0) - edge) for share in (0.3, 0.6)]
    found += [drawing.posed(body, points, frame) for body, points in skins]
    points = lens.project(drawing.camera, np.concatenate(found))
    middle = lens.window(drawing.camera, drawing.bounds).mean(axis=0)
    near = points[(abs(points - middle) < 100 * dot).all(axis=1)]
    return near[:: len(near) // _MOST_OBSTACLES + 1]


def _stacked(clouds: list[np.ndarray]) -> np.ndarray:
    """(2, F, P) of each frame's points (P, 2), filled up with NaN."""
    stack = np.full((2, len(clouds), max(map(len, clouds))), np.nan)
    for frame, points in enumerate(clouds):
        stack[:, frame, : len(points)] = points.T
    return stack


def _centroid(polygon: np.ndarray) -> np.ndarray:
    middle = polygon.mean(axis=0)
    here, following = polygon - middle, np.roll(polygon - middle, -1, axis=0)
    areas = cross(here, following)
    return middle + (areas * (here + following)).sum(axis=0) / (3 * areas.sum() or np.inf)


def _anchor(named: Named, side: tuple[int, int], axes: np.ndarray, dot: float) -> np.ndarray:
    """(F, D): just beyond the thing, on that side of it."""
    if side == (0, 0):
        return _centroid(named.points[0])[None].repeat(len(named.points), axis=0)
    direction = unit(np.array(side, float)) @ axes
    heights = named.points @ direction
    depths = heights.max(axis=1, keepdims=True) - heights
    # A soft choice of the outermost point gives the middle of a level side, and never jumps.
    weights = np.exp(-depths / (2 * dot))
    weights /= weights.sum(axis=1, keepdims=True)
    outermost = (weights[..., None] * (named.points + depths[..., None] * direction)).sum(axis=1)
    room = _GAP * dot + np.maximum(dot - depths.max(axis=1, keepdims=True) / 2, 0)
    return outermost + room * direction


def _giving_way(label: Label, others: list[Label], camera: Camera | None, dot: float) -> Label:
    """Hidden in the frames in which it would cover another, when neither could be read."""

    def box(own: Label) -> tuple[np.ndarray, np.ndarray]:
        half = half_size(own.texts[0], dot)
        return lens.project(camera, own.points) + half * own.side, _INKED * half

    (centres, half), points = box(label), label.points
    for at, size in map(box, others):
        if (covers := (abs(centres - at) < half + size).all(axis=1)).any():
            points = np.where(covers[:, None], np.nan, points)
    return label._replace(points=points)


def place(drawing: Drawing, names: list[Named], dot: float) -> list[Label]:
    """These names, clear of the drawing's own labels and of each other where that can be."""
    if not names:
        return drawing.labels
    camera, axes = drawing.camera, lens.screen_axes(drawing.camera)[:2]
    frames = np.unique(np.linspace(0, len(drawing.t) - 1, _FRAMES).astype(int))
    weights = np.where((frames == 0) | (frames == frames[-1]), 3.0, 1.0)  # Those that stay in view.
    skins = list(_skins(drawing, dot))
    obstacles = _stacked([_obstacles(drawing, skins, frame, dot) for frame in frames])
    low, high = lens.widened(lens.window(camera, drawing.bounds))
    labels = list(drawing.labels)
    taken = [(lens.project(camera, own.points), half_size(own.texts[0], dot)) for own in labels]
    # A name that has only one place, such as the ground's, is avoided by those that come first.
    pinned = {i: own for i, own in enumerate(names) if own.is_scenery and own.points.shape[1] == 1}
    for index, named in enumerate(names):
        ahead = (own for i, own in pinned.items() if i > index)
        boxes = taken + [(own.points[:, 0], half_size(own.text, dot)) for own in ahead]
        text, half = shortened(named.text), half_size(named.text, dot)
        some = named._replace(points=named.points[np.minimum(frames, len(named.points) - 1)])
        choices = []
        for rank, side in enumerate([(0, 0)] * named.is_scenery + list(_SIDES)):
            anchors = _anchor(some, side, axes, dot)
            centres = lens.project(camera, anchors) + half * side
            across, up = abs(obstacles - centres.T[..., None]) < half[:, None, None]
            hidden = (across & up).sum(axis=1)
            reach = half + _APART * dot
            covered = sum((abs(centres - at) < reach + size).all(axis=1) for at, size in boxes)
            outside = ((centres - half < low) | (centres + half > high)).any(axis=1)
            far = np.nan_to_num(norm(anchors - some.points.mean(axis=1)) / dot)
            costs = hidden + 40 * covered + 15 * outside + 0.04 * far
            choices.append(
                (np.average(costs, weights=weights) + 0.05 * rank + 0.5 * all(side), side, centres)
            )
        _, side, centres = min(choices, key=lambda choice: choice[0])
        taken.append((centres, half))
        label = Label([text], _anchor(named, side, axes, dot), side, named.colour)
        labels.append(_giving_way(label, labels, camera, dot))
    return labels
