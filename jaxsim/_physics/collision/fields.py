"""A height field as a mesh of triangles, of which only those under a shape are ever read.

All is in the field's *plan* frame: X runs along a row, Y from row to row, and Z up. Each cell is
cut from its first corner to the opposite one, as MuJoCo cuts it. A ring of cells with no width
hangs from the border, as the field's walls.

So a step's cost grows with the cells under the shapes and not with the field, and the runs of a
batch share one copy, unless there is a gradient in the heights. The field is solid all the way
down: a body that starts under it is lifted onto it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, apply_transposed, cross, dot, norm, unit, where
from jaxsim._physics.collision.shapes import Placed
from jaxsim._physics.collision.solids import Solid
from jaxsim._physics.loops import take, when

T = TypeVar("T")
S = TypeVar("S", bound=Solid)

# The steps in column and row to a vertex's neighbours, counter-clockwise.
_RING = np.array([[1, 0], [1, 1], [0, 1], [-1, 0], [-1, -1], [0, -1]], np.int32)
_CELL = 3  # So many of those are the other corners of its cell.


class Fan(NamedTuple):
    """A vertex and its six edges. Its cell has the first three, and the two faces between them."""

    point: Array  # (3,)
    spokes: Array  # (6, 3) m to each neighbour.

    def spoke(self, index: Array) -> Array:
        """From -1 to 3."""
        return take(self.spokes[np.arange(-1, 4)], index + 1)

    def normal(self, face: Array) -> Array:
        """Between a spoke and the next. It is zero at a corner of the walls, which has no area."""
        return unit(cross(self.spoke(face), self.spoke(face + 1)), (0, 0, 0))


@dataclasses.dataclass(frozen=True)
class Field(Solid):
    heights: Array  # (R, C) m: the rows of all the scene's fields.
    first: Array  # () int32, its own first row.
    cells: Array  # (2,) int32 along X and Y.

    def frozen(self) -> Self:
        shape, heights = lax.stop_gradient((self.shape, self.heights))
        return dataclasses.replace(self, shape=shape, heights=heights)

    @property
    def plan(self) -> Placed:
        x, y, z = self.shape.axes.T
        return self.shape._replace(axes=jnp.stack([x, -z, y], axis=1))

    @property
    def half(self) -> Array:
        return self.shape.half[::2]

    @property
    def spacing(self) -> Array:
        return 2 * self.half / self.cells.astype(self.half.dtype)

    def in_plan(self, solid: S) -> S:
        return solid.seen_from(self.plan)

    def turned_to_plan(self, vector: Array) -> Array:
        return apply_transposed(self.plan.axes, vector)

    def in_cells(self, point: Array) -> Array:
        """(2,) how many columns and rows a point lies past the first."""
        return (point[:2] + self.half) / self.spacing

    def _cell(self, point: Array, walls: int) -> Array:
        place = jnp.floor(self.in_cells(point))
        last = self.cells.astype(place.dtype) - 1 + walls
        # In this order, so that NaN gives a cell too.
        return where(place > last, last, where(place > -walls, place, -walls)).astype(np.int32)

    def _height(self, vertex: Array) -> Array:
        at = self.first + vertex[1], vertex[0]
        return lax.dynamic_slice(self.heights, at, (1, 1), allow_negative_indices=False)[0, 0]

    def surface(self, point: Array) -> tuple[Array, Array]:
        """The height of the surface over or under a point, and its slopes (2,) there."""
        cell = self._cell(point, walls=0)
        within = self.in_cells(point) - cell.astype(point.dtype)
        is_first = within[0] > within[1]
        middle = cell + where(is_first, _RING[0], _RING[2])
        start, corner, end = map(self._height, (cell, middle, cell + 1))
        rises = jnp.stack([corner - start, end - corner])
        rises = where(is_first, rises, rises[::-1])
        return start + (rises * within).sum(), rises / self.spacing

    def depth(self, point: Array) -> Array:
        """m that a point lies under the plane of the face over it, or within the walls if less."""
        height, slopes = self.surface(point)
        under = (height - point[2]) * lax.rsqrt(1 + dot(slopes, slopes))
        return jnp.minimum(under, (self.half - jnp.abs(point[:2])).min())

    def fan(self, vertex: Array, bottom: Array) -> Fan:
        """The walls reach to below the height `bottom`."""
        wanted = vertex + np.vstack([np.zeros((1, 2), np.int32), _RING])
        inside = jnp.clip(wanted, 0, self.cells)
        heights = jnp.stack([self._height(own) for own in inside])
        foot = lax.stop_gradient(jnp.minimum(heights, bottom) - self.spacing.sum())
        heights = where((wanted == inside).all(axis=1), heights, foot)
        point = jnp.append(inside[0].astype(heights.dtype) * self.spacing - self.half, heights[0])
        steps = (inside[1:] - inside[0]).astype(heights.dtype) * self.spacing
        return Fan(point, jnp.column_stack([steps, heights[1:] - heights[0]]))

    def farthest_look(self, a: Placed) -> Array:
        """m around a shape beyond which no cell is read, however fast it is."""
        return 2 * (a.size + self.spacing.sum())

    def each_cell(self, a: Solid, look: Array, visit: Callable[[T, Array, Fan], T], value: T) -> T:
        """`visit(value, vertex, fan)` for the cells that may be within `look` of a frozen solid."""
        (low, high), room = _bounds(a), a.shape.radius + look
        first, last = self._cell(low[:2] - room, walls=1), self._cell(high + room, walls=1)

        def is_near(fan: Fan) -> Array:
            """The ground under a cell against the solid's box, in the plan's axes and its own."""
            corners = fan.point + jnp.vstack([jnp.zeros_like(low), fan.spokes[:_CELL]])
            least, most = corners.min(axis=0), corners.max(axis=0)
            apart = jnp.maximum(low - most, jnp.append(least[:2] - high, 0))
            local, up = a.shape.to_local(corners), a.shape.axes[2]
            nearest = where(up < 0, local.min(axis=0), -local.max(axis=0))
            beside = jnp.maximum(nearest - a.shape.half, 0)
            return (norm(jnp.maximum(apart, 0)) <= room) & (norm(beside) <= room)

        def step(state: tuple[Array, T]) -> tuple[Array, T]:
            vertex, value = state
            fan = self.fan(vertex, bottom(a.shape, look))
            value = when(is_near(fan), lambda value: visit(value, vertex, fan), value)
            next_row = jnp.stack([first[0], vertex[1] + 1])
            return where(vertex[0] < last[0], vertex + _RING[0], next_row), value

        return lax.while_loop(lambda state: state[0][1] <= last[1], step, (first, value))[1]


def _bounds(a: Solid) -> tuple[Array, Array]:
    """Of its core: the least X, Y and Z, and the greatest X and Y."""
    axes = jnp.eye(3, dtype=a.shape.centre.dtype)
    low = jnp.stack([a.support(-axes[i])[i] for i in range(3)])
    return low, jnp.stack([a.support(axes[i])[i] for i in range(2)])


def bottom(a: Placed, look: Array) -> Array:
    """A height below all that a shape in the plan frame could meet."""
    return a.centre[2] - a.size - look
