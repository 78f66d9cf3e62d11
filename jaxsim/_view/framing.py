"""Which part of the world a picture shows."""

from __future__ import annotations

import numpy as np

from jaxsim._math.spatial import norm
from jaxsim._view import flat, lens, meshes, space
from jaxsim._view.film import Film

_VAST = {2: 4.0, 3: 1.2}  # Scenery this many times the size of the action is cut to fit.


def _box(points: np.ndarray) -> np.ndarray:
    return np.array([points.min(axis=0), points.max(axis=0)])


def _clouds(film: Film) -> list[tuple[int, np.ndarray]]:
    """Everything that has an end, as points on bodies."""
    document = film.scene.document
    scene = document.description
    if scene.dimensions == 2:
        return [*flat.body_points(scene, document.presentation()).items(), *flat.fixtures(scene)]
    shapes = [(shape.body, points) for shape, points in space.shape_clouds(film.scene)]
    bare = [
        (row, np.zeros((1, 3))) for row, body in enumerate(scene.bodies) if body.kind != "static"
    ]
    return [*shapes, *bare, *space.fixtures(film.scene)]


def _grounds(film: Film) -> list[tuple[np.ndarray, np.ndarray]]:
    """A point and the normal of each boundless floor or wall, in the world."""
    found = []
    for figure in film.scene.description.figures:
        if figure.kind == "halfplane":
            found.append((figure.body, figure.corners[0], figure.normals[0]))
    for shape in space.looks_of(film.scene):
        if shape.kind == "halfspace":
            origin, above = space.on_body(film.scene, shape, np.array([[0, 0, 0], [0, 1.0, 0]]))
            found.append((shape.body, origin, above - origin))
    return [(film.point(row, at)[0], film.rotation[0, row] @ normal) for row, at, normal in found]


def _action(film: Film, up: int) -> np.ndarray:
    """The box round what moves, and round the scenery that is near it."""
    bodies, dimensions = film.scene.description.bodies, film.position.shape[-1]
    moving, fixed = [], []
    for row, local in _clouds(film):
        points = film.points(row, local if len(local) <= 24 else meshes.corners(*_box(local)))
        if len(local) > 24:  # A round thing's box is larger when turned, but the thing is not.
            reach, centres = norm(local).max(), film.position[:, row, None]
            points = np.clip(points, centres - reach, centres + reach)
        if bodies[row].kind == "static":
            fixed.append(_box(points[0]))
        else:
            moving.append(points)
    if not moving:
        return _box(np.concatenate(fixed)) if fixed else np.zeros((2, dimensions))
    path = np.concatenate(moving, axis=1)
    start = _box(np.concatenate([path[0], *fixed]))
    points = path[np.isfinite(path).all(axis=-1)]
    grounds = _grounds(film)
    if fixed and not grounds:  # What falls off the scenery would shrink all the rest to nothing.
        points = points[points[:, up] >= start[0, up] - norm(start[1] - start[0])]
    box = _box(points)
    if len(moving) == 1 and not fixed:  # A lone body would fill the picture.
        room = 2 * np.ptp(path[0], axis=0).max()
        box = _box(np.array([*box, box.mean(axis=0) - room, box.mean(axis=0) + room]))
    size, middle = norm(box[1] - box[0]), box.mean(axis=0)
    near = [box]
    for part in fixed:
        is_vast = part[1] - part[0] > _VAST[dimensions] * size
        nearest = np.clip(middle, *part)
        if is_vast.any():  # Only its face towards the action counts.
            part = np.array([nearest, nearest])
        near.append(part)
    box = _box(np.concatenate(near))
    feet = [middle - (middle - at) @ normal * normal for at, normal in grounds]
    return _box(np.array([*box, *feet]))


def _fitted(film: Film, up: int) -> np.ndarray:
    box = _action(film, up)
    camera = film.scene.document.presentation().camera
    if camera and lens.can_see(camera):  # The floor lies evenly round what it faces.
        reach = np.minimum(
            abs(box - camera.target).max(axis=0), 0.7 * norm(camera.eye - camera.target)
        )
        box = np.where(np.arange(3) == up, box, camera.target + np.array([-reach, reach]))
    size = np.ptp(box, axis=0).max() or 2.0
    half = np.ptp(box, axis=0) / 2 + 0.12 * size
    if len(half) == 2:
        return box.mean(axis=0) + np.array([-half, half])
    level = np.arange(3) != up
    half = np.where(level, np.maximum(half, 0.27 * size), half - 0.08 * size)
    return box.mean(axis=0) + np.array([-half, half])


def _asked(film: Film) -> np.ndarray | None:
    """The file's view, if it has an area."""
    document = film.scene.document
    if (window := document.presentation().window) is None:
        return None
    width = lens.ASPECT * window.half_height if window.half_width is None else window.half_width
    if not min(half := np.array([width, window.half_height])) > 0:
        return None
    return window.centre + np.array([-half, half])


def leaves_view(film: Film, row: int) -> bool:
    """Whether a body's centre goes beyond the view that the file states."""
    if (view := _asked(film)) is None:
        return False
    return bool(((film.position[:, row] < view[0]) | (film.position[:, row] > view[1])).any())


def bounds_of(films: list[Film], up: int) -> np.ndarray:
    """(2, D) for all of these together."""
    boxes = [_fitted(film, up) if (asked := _asked(film)) is None else asked for film in films]
    return _box(np.concatenate(boxes))


def dot_of(window: np.ndarray) -> float:
    """A hundredth of the height of a picture that holds this part of its plane."""
    width, height = window[1] - window[0]
    return float(max(width / lens.ASPECT, height)) / 100
