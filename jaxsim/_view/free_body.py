"""A free-body diagram: one body alone, with an arrow for each kind of force on it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jaxsim._loaded.run_record import RunRecord
from jaxsim._math.spatial import dot, left, norm, unit
from jaxsim._view import curves, flat, graphs, lens, space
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
from jaxsim._view.film import matrices, readings_at
from jaxsim._view.labels import quantity

# Lengths are shares of the longest arrow.
_BODY = 0.42
_SHORTEST = 0.14  # So that a slight force still shows its direction.
_APART = 0.13  # Between arrows that point the same way.
_LABEL = np.array([0.36, 0.2])  # Half its width and height.
_HALF = np.array([1.8, 1.45])
_FAINT = 1e-5  # A smaller force is what a solver leaves of zero.


class Diagram(NamedTuple):
    drawing: Drawing
    newtons: float  # In a unit of length, but for frames with larger forces, which shrink to fit.
    axes: str  # The letters of the world's axes that lie across and up it.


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
    """(F, P, 2) for each of the body's shapes. `rotation` (F, 2, D) turns and flattens them."""
    document, onto = run.scene.document, rotation.swapaxes(1, 2)
    if run.topology.is_planar:
        clouds = [flat.body_points(document.description, document.presentation())[row]]
    else:
        clouds = [points for shape, points in space.shape_clouds(run.scene) if shape.body == row]
    if not (reach := max((norm(points).max() for points in clouds), default=0.0)):
        return [curves.circle(0.25 * _BODY)[None]]
    if run.topology.is_planar:
        return [_BODY / reach * clouds[0] @ onto]
    outward = curves.circle(1, 32) @ rotation  # (F, 32, 3), in the body's frame.
    rims = (points[(outward @ points.T).argmax(axis=-1)] for points in clouds)
    return [_BODY / reach * rim @ onto for rim in rims]


def _clear_of(centres: np.ndarray, others: list[np.ndarray], way: np.ndarray) -> np.ndarray:
    """Labels' centres (F, 2), moved along `way` or against it until they cover no others."""
    sense = np.zeros(len(centres))  # Away from the first that each covers.
    for _ in range(12):
        covers = np.zeros(len(centres), bool)
        for other in others:
            hit = (abs(centres - other) < 2 * _LABEL).all(axis=1)
            away = np.where(dot(centres - other, way) < 0, -1, 1)
            sense, covers = np.where(hit & (sense == 0), away, sense), covers | hit
        if not covers.any():
            break
        centres = centres + 0.07 * (sense * covers)[:, None] * way
    return centres


def free_body(run: RunRecord, row: int, t: np.ndarray) -> Diagram:
    seen = readings_at(run, t)
    forces = graphs.forces_on(run, seen, row)
    plane, count = _plane(run, list(forces.values())), len(t)
    largest = np.max([np.zeros(count), *map(norm, forces.values())], axis=0)
    newtons = float(np.median(largest[largest > 0])) if largest.any() else 1.0
    scale = np.maximum(largest, newtons)[:, None]

    own = colours_of(run.scene).get(row, STONE_EDGE)
    edge, fill = mixed(own, PAPER, 0.3), mixed(own, PAPER, 0.85)
    rims = _silhouettes(run, row, matrices(seen.rotation[:, row])[:, plane])
    outlines = [Outline(Layer.BODIES, 0, rim, edge, 1.4, fill) for rim in rims]
    labels: list[Label] = []
    directions: list[np.ndarray] = []
    for kind, force in forces.items():
        acts = norm(force) > _FAINT * scale[:, 0]
        vector = force[:, plane] / scale
        along = np.where(acts[:, None], unit(vector), np.nan)
        neighbours = sum((dot(along, other) > 0.97 for other in directions), np.zeros(count))
        tail = _APART * neighbours[:, None] * left(along)
        length = np.maximum(norm(vector), _SHORTEST)[:, None]
        directions.append(along)
        colour = graphs.force_colour(kind)
        shape = curves.arrow(tail, tail + length * along, 0.17)
        outlines.append(Outline(Layer.MARKS, 0, shape, colour, 0.5, colour))
        beyond = along / (abs(along) / (_LABEL + 0.04)).max(axis=1, keepdims=True)
        centres = tail + np.maximum(length, _BODY) * along + beyond
        centres += (neighbours > 0)[:, None] * left(along) * _LABEL
        centres = _clear_of(centres, [label.points for label in labels], left(along))
        texts = [f"{kind}\n{quantity(size, 'N')}" for size in norm(force)]
        labels.append(Label(texts, centres, (0, 0), colour))
    if (is_free := largest == 0).any():
        place = np.where(is_free[:, None], [0.0, -_BODY - 0.1], np.nan)
        labels.append(Label(["no forces"], place, (0, -1), MUTED))
    outlines.append(Outline(Layer.MARKS, 0, curves.circle(0.03, 12)[None], INK, 1.0, INK))
    still = np.zeros((count, 1, 2)), np.tile(np.eye(2), (count, 1, 1, 1))
    drawing = Drawing(seen.time, *still, np.array([-_HALF, _HALF]), outlines, labels)
    return Diagram(drawing, newtons, "".join("xyz"[axis] for axis in plane))
