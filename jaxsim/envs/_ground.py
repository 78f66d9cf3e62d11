"""The ground that a robot walks on."""

from __future__ import annotations

import dataclasses

import jax.numpy as jnp
import numpy as np

from jaxsim._description import Description
from jaxsim._math import spatial
from jaxsim._math.spatial import Array

LEVELS = 99  # The bumps rise by whole steps, which keeps their file short.
_POINTS = 96  # Along each side of rough ground.
_CELL = 0.8  # Between those points, over the height of the hips.


@dataclasses.dataclass(frozen=True, eq=False)
class Ground:
    """A level floor. A square of bumps about the origin may lie on it."""

    level: float  # m
    bumps: np.ndarray | None = None  # (rows along Y, columns along X) m above it, 0 at the rim.
    half: float = 0.0  # m, half the side of that square.

    def height(self, points: Array) -> Array:
        """Below each of the points (n, 3)."""
        if self.bumps is None:
            return jnp.full(len(points), self.level)
        last = len(self.bumps) - 1
        grid = jnp.clip((points[:, :2] / self.half + 1) * last / 2, 0, last)
        cell = jnp.minimum(jnp.floor(grid), last - 1)
        (x, y), (column, row) = (grid - cell).T, cell.astype(np.int32).T
        table, first = jnp.asarray(self.bumps.ravel(), float), row * (last + 1) + column
        # A height field cuts each cell along the diagonal on which x and y rise together.
        side = table[first + jnp.where(x > y, 1, last + 1)]
        rise = (side - table[first]) * jnp.maximum(x, y)
        rise += (table[first + last + 2] - side) * jnp.minimum(x, y)
        return self.level + table[first] + rise


def floor_level(scene: Description) -> float | None:
    """The height of its highest level plane, if it has one."""
    poses = [
        scene.bodies[shape.body].pose.then(shape.pose)
        for shape in scene.shapes
        if shape.kind == "halfspace"
    ]
    level = [x for x in poses if spatial.rotate(x.rotation, spatial.y_axis())[2] > 1 - 1e-9]
    return max((float(pose.position[2]) for pose in level), default=None)


def rough_ground(level: float, hips: float, roughness: float) -> Ground:
    """Always the same bumps, in proportion to the height of the hips."""
    steps = np.random.default_rng(0).integers(0, LEVELS + 1, (_POINTS - 2,) * 2)
    shares = np.pad(steps, 1) / LEVELS
    return Ground(level, roughness * hips * shares, _CELL * hips * (_POINTS - 1) / 2)
