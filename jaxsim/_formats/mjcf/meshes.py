"""What MuJoCo makes of a mesh: one hull, a mass distribution, and primitives that fit it."""

from __future__ import annotations

import dataclasses
import functools

import numpy as np

from jaxsim._formats.appearance import Triangles
from jaxsim._formats.meshes.files import Unusable
from jaxsim._formats.meshes.wrapping import Wrapped, wrap
from jaxsim._formats.mjcf.frames import from_axes
from jaxsim._math import spatial
from jaxsim._math.hulls import Solid, span
from jaxsim._math.spatial import Pose, cross, dot, norm


def _areas(triangles: np.ndarray) -> np.ndarray:
    """(T, 3) along their normals."""
    return cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def _weights(triangles: np.ndarray, rule: str) -> np.ndarray:
    """Of the triangles themselves, or of the tetrahedra between them and the origin."""
    if rule == "shell":
        return np.asarray(norm(_areas(triangles)))
    volumes = dot(_areas(triangles), triangles[:, 0]) / 3
    return np.asarray(abs(volumes) if rule == "legacy" else volumes * np.sign(volumes.sum()))


@dataclasses.dataclass(eq=False)
class Mesh:
    points: np.ndarray  # (N, 3) m, in the frame of a geom that uses it.
    faces: np.ndarray  # (T, 3)
    rule: str  # Its `inertia` attribute.

    @functools.cached_property
    def _outside(self) -> np.ndarray:
        """The triangles (T, 3, 3) of its whole hull, facing out."""
        from scipy.spatial import ConvexHull

        if span(self.points) < 3:
            raise Unusable("has no volume")
        triangles = self.points[(hull := ConvexHull(self.points)).simplices]
        is_reversed = dot(_areas(triangles), hull.equations[:, :3]) < 0
        return np.where(is_reversed[:, None, None], triangles[:, ::-1], triangles)

    @functools.cached_property
    def wrapped(self) -> Wrapped:
        is_flat = span(self.points) < 3
        corners = self.points if is_flat else np.unique(self._outside.reshape(-1, 3), axis=0)
        return wrap(corners, np.zeros((0, 3, 3)))

    @functools.cached_property
    def triangles(self) -> Triangles:
        """To draw. A cloud of points is drawn as its hull."""
        if len(self.faces):
            return Triangles(self.points, self.faces)
        corners = self._outside.reshape(-1, 3)
        return Triangles(corners, np.arange(len(corners)).reshape(-1, 3))

    @functools.cached_property
    def solid(self) -> Solid:
        """A shell's volume is its area."""
        is_hull = self.rule == "convex" or not len(self.faces)
        triangles = self._outside if is_hull else self.points[self.faces]
        corners = 3 if self.rule == "shell" else 4
        areas = norm(_areas(triangles))
        # The legacy rule counts every tetrahedron as positive, so the apexes matter: first the
        # middle of the surface, and then the centre that this gives.
        apex = areas @ triangles.mean(axis=1) / areas.sum()
        weights = _weights(triangles - apex, self.rule)
        if not weights.sum() > 1e-12 * np.ptp(self.points, axis=0).max() ** (corners - 1):
            raise Unusable('has no volume, which only inertia="shell" allows')
        centre = apex + weights @ (triangles - apex).sum(axis=1) / (corners * weights.sum())
        weights = _weights(about := triangles - centre, self.rule)
        points = np.concatenate([about, about.sum(axis=1, keepdims=True)], axis=1)
        moment = (points * weights[:, None, None]).reshape(-1, 3).T @ points.reshape(-1, 3)
        moment /= corners * (corners + 1) * weights.sum()
        return Solid(weights.sum(), centre, moment.trace() * np.eye(3) - moment)

    def fitted(self, kind: str, to_bounds: bool) -> tuple[Pose, np.ndarray]:
        """The pose and the `size` of a primitive, whose Z is the axis of least inertia."""
        moments, axes = (own[..., ::-1] for own in np.linalg.eigh(self.solid.spread))
        pose = Pose(self.solid.centre, from_axes(axes[:, 0], axes[:, 2]))
        half = np.sqrt(np.maximum(1.5 * (moments.sum() - 2 * moments), 0))
        across = np.max if to_bounds else np.mean
        if to_bounds:
            seen = (self.points - pose.position) @ spatial.matrix(pose.rotation)
            half = np.ptp(seen, axis=0) / 2
            pose = pose._replace(position=pose.point(seen.min(axis=0) + half))
        if kind == "sphere":
            return pose, np.array([across(half), 0.0, 0.0])
        if kind in ("capsule", "cylinder"):
            radius = across(half[:2])
            caps = 0.0 if kind == "cylinder" else radius if to_bounds else radius / 2
            return pose, np.array([radius, max(half[2] - caps, 0.0), 0.0])
        return pose, half
