"""A free-body diagram: one body alone, with an arrow from where each force acts on it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxsim._loaded.run_record import RunRecord
from jaxsim._math.spatial import dot, left, norm, unit
from jaxsim._view import curves, flat, graphs, lens, space
from jaxsim._view.acting import Force, forces_acting
from jaxsim._view.compose import colours_of
from jaxsim._view.drawing import (
    INK,
    MUTED,
    PAPER,
    STONE_EDGE,
    Drawing,
    Label,
    Layer,
    Outline,
    mixed,
)
from jaxsim._view.film import Film, film_of
from jaxsim._view.labels import quantity

# Lengths are shares of the longest that an arrow may be.
_BODY = 0.42  # The reach of a round one.
_LONG_BODY = (1.3, 0.6)  # That of a thin one, across and up.
_SHORTEST = 0.14  # So that a slight force still shows its direction.
_APART = 0.1  # Between arrows that would lie on each other.
_LABEL = np.array([0.36, 0.2])  # Half its width and height.
_LETTER = 0.046  # Half the width of one.
_HALF = np.array([1.8, 1.45])
_FAINT = 1e-5  # A smaller force is what a solver leaves of zero.
_OFFSETS = np.concatenate([[[0, 0]], *(curves.circle(0.14 * ring, 8) for ring in range(1, 13))])

_Pair = tuple[np.ndarray, np.ndarray]


class Diagram(NamedTuple):
    drawing: Drawing
    newtons: float  # In a unit of length, but for frames with larger forces, which shrink to fit.
    axes: str  # The letters of the world's axes that lie across and up it.
    forces: list[Force]


def _plane(run: RunRecord, forces: list[np.ndarray]) -> list[int]:
    """The upright plane of two axes that shows most of the forces."""
    document = run.scene.document
    if run.topology.is_planar:
        return [0, 1]
    up = lens.vertical(document.description, document.presentation().camera)
    shares = sum((abs(unit(force, (0, 0, 0))).sum(axis=0) for force in forces), np.zeros(3))
    level = (axis for axis in range(3) if axis != up)
    return [max(level, key=lambda axis: round(float(shares[axis]), 3)), up]


def _silhouettes(run: RunRecord, row: int, rotation: np.ndarray) -> list[np.ndarray]:
    """(F, P, 2) m for each of the body's shapes. `rotation` (F, 2, D) turns and flattens them."""
    document, onto = run.scene.document, rotation.swapaxes(1, 2)
    if run.topology.is_planar:
        return [flat.body_points(document.description, document.presentation())[row] @ onto]
    clouds = [points for shape, points in space.shape_clouds(run.scene) if shape.body == row]
    outward = curves.circle(1, 32) @ rotation  # (F, 32, 3), in the body's frame.
    return [points[(outward @ points.T).argmax(axis=-1)] @ onto for points in clouds]


def _body_scale(rims: list[np.ndarray], arms: list[np.ndarray]) -> float:
    """Lengths in a metre. A long body is drawn larger, so that its forces stand apart."""
    points = np.concatenate([np.zeros((1, 2)), *(rim[0] for rim in rims)])
    reach = max(np.nan_to_num(norm(each)).max() for each in (points, *arms))
    width = np.ptp(points @ curves.circle(1, 32).T, axis=0).min()
    if not reach:
        return 0.0
    height = max(np.nan_to_num(abs(each[..., 1])).max() for each in (*rims, *arms, points))
    most = min(_LONG_BODY[0] / reach, _LONG_BODY[1] / (height or reach))
    return float(np.clip(0.3 / (width or np.inf), _BODY / reach, most))


def _arrow_scale(tails: list[np.ndarray], vectors: list[np.ndarray]) -> float:
    """The length of the longest arrow, such that each leaves room for its label."""
    rooms = [
        (_HALF - 2 * _LABEL - np.sign(vector) * tail) / np.maximum(abs(vector), 1e-9)
        for tail, vector in zip(tails, vectors, strict=True)
    ]
    return float(np.clip(np.min(rooms, initial=1), 0.5, 1))


def _clear_place(
    ideal: np.ndarray, half: np.ndarray, boxes: list[_Pair], inked: np.ndarray
) -> np.ndarray:
    """(F, 2): the nearest centre for a label that covers none of the `boxes`, which are centres
    and half sizes, and few of the points (F, P, 2) that are `inked`."""
    best, least = ideal.copy(), np.full(len(ideal), np.inf)
    for offset in _OFFSETS:
        # Those further out cannot be better.
        if not len(frames := np.flatnonzero((least > norm(offset)) & np.isfinite(ideal[:, 0]))):
            break
        centres = np.clip(ideal[frames] + offset, half - _HALF, _HALF - half)
        covered = sum((abs(centres - at[frames]) < half + size).all(axis=1) for at, size in boxes)
        hidden = (abs(inked[frames] - centres[:, None]) < 0.9 * half).all(axis=2).any(axis=1)
        is_better = (cost := norm(offset) + 9 * covered + 0.8 * hidden) < least[frames]
        best[frames[is_better]], least[frames[is_better]] = centres[is_better], cost[is_better]
    return best


def _beside(tail: np.ndarray, tip: np.ndarray, others: list[_Pair]) -> np.ndarray:
    """(F, 1): how many earlier arrows it would lie on."""
    along, length = unit(tip - tail), norm(tip - tail)
    count = np.zeros(len(tail))
    for ends in others:
        across, ahead = (
            np.array([dot(x - tail, way) for x in ends]) for way in (left(along), along)
        )
        shared = np.minimum(ahead.max(axis=0), length) - np.maximum(ahead.min(axis=0), 0)
        count += (abs(across).max(axis=0) < 0.8 * _APART) & (shared > 0.05)
    return count[:, None]


def _labels(
    forces: list[Force], arrows: list[_Pair], rims: list[np.ndarray], colours: list[str]
) -> Iterator[Label]:
    """Each beyond the tip of its arrow and clear of the body, if there is room."""
    boxes: list[_Pair] = []
    for force, (tail, tip), colour in zip(forces, arrows, colours, strict=True):
        name, along = force.name.removeprefix("reaction: "), unit(tip - tail)
        half = np.maximum(_LABEL, [_LETTER * len(name), 0])
        depth = np.max([dot(rim - tail[:, None], along[:, None]).max(axis=1) for rim in rims], 0)
        reach = np.maximum(norm(tip - tail), np.minimum(depth, _BODY))
        reach += 1 / (abs(along) / (half + 0.04)).max(axis=1)
        inked = np.concatenate([np.linspace(*ends, 5, axis=1) for ends in arrows], axis=1)
        centres = _clear_place(tail + reach[:, None] * along, half, boxes, inked)
        boxes.append((centres, half))
        texts = [f"{name}\n{quantity(size, 'N')}" for size in norm(force.force)]
        yield Label(texts, centres, (0, 0), colour)


@np.errstate(all="ignore")
def free_body(run: RunRecord, row: int, t: np.ndarray, film: Film | None = None) -> Diagram:
    """`film` is that of these times, if there is one already."""
    film = film or film_of(run, t)
    forces = forces_acting(run, row, film)
    plane, count = _plane(run, [own.force for own in forces]), len(t)
    largest = np.max([np.zeros(count), *(norm(own.force) for own in forces)], axis=0)
    newtons = float(np.median(largest[largest > 0])) if largest.any() else 1.0
    scale = np.maximum(largest, newtons)[:, None]
    acts = [norm(own.force)[:, None] > _FAINT * scale for own in forces]
    arms = [own.arm[:, plane] * is_on for own, is_on in zip(forces, acts, strict=True)]
    rims = _silhouettes(run, row, film.rotation[:, row, plane])
    metre = _body_scale(rims, arms)
    rims = [metre * rim for rim in rims if metre * norm(rim).max() > 0.02]
    rims = rims or [curves.circle(0.25 * _BODY)[None]]
    points, vectors = [metre * arm for arm in arms], [x.force[:, plane] / scale for x in forces]
    longest = _arrow_scale(points, vectors)

    own = colours_of(run.scene).get(row, STONE_EDGE)
    edge, fill = mixed(own, PAPER, 0.3), mixed(own, PAPER, 0.85)
    outlines = [Outline(Layer.BODIES, 0, rim, edge, 1.4, fill) for rim in rims]
    shades = graphs.force_colours([force.kind for force in forces])
    arrows: list[_Pair] = []
    for is_on, tail, vector in zip(acts, points, vectors, strict=True):
        along = np.where(is_on, unit(vector), np.nan)
        arrows.append((tail, tail + np.maximum(longest * norm(vector), _SHORTEST)[:, None] * along))
    asides = [
        _APART * _beside(*ends, arrows[:i]) * left(unit(ends[1] - ends[0]))
        for i, ends in enumerate(arrows)
    ]
    arrows = [(tail + by, tip + by) for (tail, tip), by in zip(arrows, asides, strict=True)]
    for (tail, tip), colour in zip(arrows, shades, strict=True):
        for shape in (curves.arrow(tail, tip, 0.17), tail[:, None] + curves.circle(0.03, 12)):
            outlines.append(Outline(Layer.MARKS, 0, shape, colour, 0.5, colour))
    labels = list(_labels(forces, arrows, rims, shades))
    if (is_free := largest == 0).any():
        place = np.where(is_free[:, None], [0.0, -_BODY - 0.1], np.nan)
        labels.append(Label(["no forces"], place, (0, -1), MUTED))
    outlines.append(Outline(Layer.MARKS, 0, curves.circle(0.03, 12)[None], INK, 1.0, INK))
    still = np.zeros((count, 1, 2)), np.tile(np.eye(2), (count, 1, 1, 1))
    drawing = Drawing(film.t, *still, np.array([-_HALF, _HALF]), outlines, labels)
    return Diagram(drawing, newtons / longest, "".join("xyz"[axis] for axis in plane), forces)
