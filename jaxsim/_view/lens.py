"""Where a camera stands, and what it sees."""

from __future__ import annotations

import functools

import numpy as np

from jaxsim._description import Camera, Description
from jaxsim._math.spatial import norm, unit
from jaxsim._view.meshes import corners

ASPECT = 1.5  # Of a picture's width to its height, where nothing else says.
_FOV = 28.0  # Degrees.
_NEAREST = 0.02  # Of the distance to the target.


def vertical(scene: Description, camera: Camera | None, usual: int = 1) -> int:
    """The axis that the camera's top, or else gravity, is nearest to."""
    pulls = [body.gravity for body in scene.bodies if body.kind == "dynamic"]
    ups = [] if scene.dimensions == 2 else [camera.up] if camera else pulls
    return next((int(abs(up).argmax()) for up in ups if up.any()), usual)


def screen_axes(camera: Camera | None) -> np.ndarray:
    """Rows that point to the right and up, and in space towards the eye."""
    if camera is None:
        return np.eye(2)
    return _axes(tuple(camera.eye - camera.target), tuple(camera.up))


@functools.lru_cache(maxsize=8)  # Placing names projects hundreds of times.
def _axes(to_eye: tuple[float, ...], up: tuple[float, ...]) -> np.ndarray:
    back = unit(np.array(to_eye))
    right = unit(np.cross(up, back))
    return np.array([right, np.cross(back, right), back])


def project(camera: Camera | None, points: np.ndarray) -> np.ndarray:
    """Onto the plane through the target, in metres from it. What is behind the eye is NaN."""
    if camera is None:
        return points
    seen = (points - camera.target) @ screen_axes(camera).T
    depth = 1 - seen[..., 2:] / norm(camera.eye - camera.target)
    return seen[..., :2] / np.where(depth > _NEAREST, depth, np.nan)


def window(camera: Camera | None, bounds: np.ndarray) -> np.ndarray:
    """(2, 2): the corners of the picture, among projected points."""
    if camera is None:
        return bounds
    half = norm(camera.eye - camera.target) * np.tan(np.radians(camera.fov / 2))
    return half * np.array([[-ASPECT, -1], [ASPECT, 1]])


def widened(window: np.ndarray) -> np.ndarray:
    """The least that a picture of it shows, since no picture is a narrow strip."""
    size = window[1] - window[0]
    half = np.maximum(size, size[::-1] * [0.8, 0.3]) / 2
    return window.mean(axis=0) + np.array([-half, half])


def can_see(camera: Camera) -> bool:
    return bool(np.cross(camera.up, camera.eye - camera.target).any() and 0 < camera.fov < 180)


def camera_for(bounds: np.ndarray, up: int, given: Camera | None) -> Camera:
    """The file's if it can take a picture, or else one that sees the longer side of the bounds."""
    if given and can_see(given):
        return given
    size, top, middle = bounds[1] - bounds[0], np.eye(3)[up], bounds.mean(axis=0)
    first, second = (axis for axis in range(3) if axis != up)
    right = np.eye(3)[second if size[second] > 1.5 * size[first] else first]
    back = unit(0.42 * right + 0.36 * top + np.cross(right, top))
    axes = screen_axes(Camera(back, 0 * back, top, _FOV))
    seen = (corners(*bounds) - middle) @ axes.T
    slopes = 0.96 * np.tan(np.radians(_FOV / 2)) * np.array([ASPECT, 1.0])
    # Near corners look larger, so the middle of the picture is not the middle of the bounds.
    most, least = (seen[:, :2] + sign * slopes * seen[:, 2:] for sign in (1, -1))
    most, least = most.max(axis=0), least.min(axis=0)
    target = middle + (most + least) / 2 @ axes[:2]
    return Camera(target + ((most - least) / (2 * slopes)).max() * back, target, top, _FOV)
