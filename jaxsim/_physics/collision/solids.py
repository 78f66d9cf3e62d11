"""Convex solids, as a search for the axis that parts two of them sees each one.

Searches run on `frozen` solids and return only which features meet. The contact is then worked out
from those features, so no derivative passes through a search.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, apply, apply_transposed, cross, dot, matmul, unit, where
from jaxsim._model.polytopes import Hulls, Wiring, wiring
from jaxsim._physics.collision.shapes import Placed, rod_between
from jaxsim._physics.loops import collect, fold, take, when

T = TypeVar("T")

_VERTICES, _EDGES, _FACES = range(3)
_CUBE = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], np.float32)
_CUBE_FACES = ((4, 6, 7, 5), (2, 3, 7, 6), (1, 5, 7, 3), (0, 1, 3, 2), (0, 4, 5, 1), (0, 2, 6, 4))

_CAP_SIDES = 16
LEVEL = 2e-3  # rad: a cap that tilts less has no lowest point worth following.


class Best(NamedTuple):
    score: Array
    which: Array  # int32

    @classmethod
    def none(cls, like: Array) -> Best:
        return cls(jnp.full((), -np.inf, like.dtype), jnp.zeros((), np.int32))

    def versus(self, score: Array, which: Array) -> Best:
        better = score > self.score
        return Best(where(better, score, self.score), where(better, which, self.which))


class Polygon(NamedTuple):
    """A face in the world, or with two corners a line."""

    corners: Array  # (N + 1, 3): those past the last repeat the first.
    count: Array
    normal: Array  # (3,) out of its solid.


def across(vector: Array, axis: Array) -> Array:
    """The part of a vector at right angles to a unit axis."""
    return vector - dot(vector, axis)[..., None] * axis


def _one_of(three: Array, index: Array) -> Array:
    """`take`, without a trip through memory."""
    return where(index == 0, three[0], where(index == 1, three[1], three[2]))


@dataclasses.dataclass(frozen=True)
class Solid:
    """A box grown by a radius, unless a subclass says otherwise."""

    shape: Placed

    def frozen(self) -> Self:
        return dataclasses.replace(self, shape=lax.stop_gradient(self.shape))

    def seen_from(self, frame: Placed) -> Self:
        """With another shape's own frame for the world."""
        centre, axes = frame.to_local(self.shape.centre), matmul(frame.axes.T, self.shape.axes)
        return dataclasses.replace(self, shape=self.shape._replace(centre=centre, axes=axes))

    def support(self, direction: Array) -> Array:
        """A point of its core that lies farthest along a direction."""
        local = apply_transposed(self.shape.axes, direction)
        return self.shape.to_world(where(local < 0, -self.shape.half, self.shape.half))

    def face_normal(self, direction: Array) -> Array:
        """That of the face which is most turned in a direction."""
        local = apply_transposed(self.shape.axes, direction)
        is_most = np.arange(len(local)) == jnp.abs(local).argmax()
        return apply(self.shape.axes, where(is_most, jnp.sign(local), 0.0))


class Figure(Solid):
    """A polygon in the plane."""

    def _most(self, vectors: Array, direction: Array) -> Array:
        return take(vectors, dot(vectors, apply_transposed(self.shape.axes, direction)).argmax())

    def support(self, direction: Array) -> Array:
        return self.shape.to_world(self._most(self.shape.outline.start, direction))

    def face_normal(self, direction: Array) -> Array:
        return apply(self.shape.axes, self._most(self.shape.outline.normal, direction))


def separation(a: Solid, b: Solid, normal: Array) -> Array:
    """The gap along any unit `normal` from b to a, which is never more than their distance."""
    return dot(normal, a.support(-normal) - b.support(normal)) - a.shape.radius - b.shape.radius


@dataclasses.dataclass(frozen=True)
class Polytope(Solid):
    hulls: Hulls
    wiring: Wiring
    row: Array  # Of `wiring.runs`.
    among: np.ndarray  # The rows that it may be, which bound the loops.

    def frozen(self) -> Self:
        shape, hulls = lax.stop_gradient((self.shape, self.hulls))
        return dataclasses.replace(self, shape=shape, hulls=hulls)

    @functools.cached_property
    def most_corners(self) -> int:
        runs = self.wiring.runs[self.among, _FACES]
        return max(int(self.wiring.loops[first:][:count, 1].max()) for first, count in runs)

    def _each(self, part: int, visit: Callable[[T, Array], T], value: T, stride: int = 1) -> T:
        """With a `stride`, visits the first of each so many. The last lot may overlap."""
        first, count = take(self.wiring.runs[:, part], self.row)
        counts = self.wiring.runs[self.among, part, 1]

        def step(value: T, index: Array) -> T:
            own = first + (index if stride == 1 else jnp.minimum(index, count - stride))
            if counts.min() == counts.max():
                return visit(value, own)
            return when(index < count, lambda value: visit(value, own), value)

        return fold(step, value, np.arange(0, counts.max(), stride, dtype=np.int32))

    def each_vertex(self, visit: Callable[[T, Array], T], value: T) -> T:
        return self._each(_VERTICES, visit, value)

    def each_edge(self, visit: Callable[[T, Array], T], value: T) -> T:
        return self._each(_EDGES, visit, value)

    def each_face(self, visit: Callable[[T, Array], T], value: T) -> T:
        return self._each(_FACES, visit, value)

    def plane(self, face: Array) -> tuple[Array, Array]:
        """A face's normal and offset, in its own frame."""
        return take((self.hulls.normals, self.hulls.offsets), face)

    def height(self, point: Array) -> tuple[Array, Array]:
        """How far a point lies above the face that it is highest above, and that face's normal."""
        local = self.shape.to_local(point)

        def visit(best: Best, face: Array) -> Best:
            normal, offset = self.plane(face)
            return best.versus(dot(normal, local) - offset, face)

        height, face = self.each_face(visit, Best.none(local))
        return height, apply(self.shape.axes, self.plane(face)[0])

    def edge(self, edge: Array) -> tuple[Array, Array]:
        """An edge's ends (2, 3) and its faces' normals (2, 3), in its own frame."""
        row = take(self.wiring.edges, edge)
        ends = jnp.stack([take(self.hulls.vertices, row[i]) for i in (0, 1)])
        return ends, jnp.stack([take(self.hulls.normals, row[i]) for i in (2, 3)])

    def rod(self, edge: Array) -> Placed:
        return rod_between(*self.shape.to_world(self.edge(edge)[0]))

    def _farthest(self, local: Array) -> Array:
        local, vertices = lax.stop_gradient((local, self.hulls.vertices))

        def visit(best: Best, first: Array) -> Best:
            reach = dot(lax.dynamic_slice_in_dim(vertices, first, 4), local)
            # In pairs, which takes half the operations of `max` and `argmax`, and waits less.
            one, other = (
                Best(reach[i], first + i).versus(reach[i + 1], first + i + 1) for i in (0, 2)
            )
            return best.versus(*one.versus(*other))

        return self._each(_VERTICES, visit, Best.none(local), stride=4).which

    def bounds(self) -> tuple[Array, Array]:
        """Its least and greatest coordinates (3,), in the frame that it is placed in."""

        def visit(found: tuple[Array, Array], vertex: Array) -> tuple[Array, Array]:
            arm, (low, high) = apply(self.shape.axes, take(self.hulls.vertices, vertex)), found
            return where(arm < low, arm, low), where(arm > high, arm, high)

        far = jnp.full_like(self.shape.centre, np.inf)
        low, high = self.each_vertex(visit, (far, -far))
        return self.shape.centre + low, self.shape.centre + high

    def support(self, direction: Array) -> Array:
        vertex = self._farthest(apply_transposed(self.shape.axes, direction))
        return self.shape.to_world(take(self.hulls.vertices, vertex))

    def facing(self, direction: Array) -> Array:
        """Of the faces at the vertex farthest along a direction, the one most turned that way."""
        local = apply_transposed(self.shape.axes, direction)
        vertex = self._farthest(local)

        def visit(best: Best, edge: Array) -> Best:
            row = take(self.wiring.edges, edge)
            meets = (row[0] == vertex) | (row[1] == vertex)
            for face in row[2:]:
                best = best.versus(where(meets, dot(self.plane(face)[0], local), -np.inf), face)
            return best

        return self.each_edge(visit, Best.none(local)).which

    def face_normal(self, direction: Array) -> Array:
        return apply(self.shape.axes, self.plane(self.facing(direction))[0])

    def polygon(self, face: Array, direction: Array, size: int, covers: Array = False) -> Polygon:
        """A face, with room for `size` corners."""
        first, count = take(self.wiring.loops, face)

        def corner(index: Array) -> Array:
            vertex = take(self.wiring.corners, first + jnp.minimum(index, count))
            return self.shape.to_world(take(self.hulls.vertices, vertex))

        normal = apply(self.shape.axes, self.plane(face)[0])
        return Polygon(collect(corner, size + 1), count, normal)


class Box(Polytope):
    """Its faces are +X, +Y, +Z, -X, -Y and -Z. Working one out is quicker than looking it up."""

    support, face_normal = Solid.support, Solid.face_normal

    @classmethod
    def of(cls, shape: Placed) -> Box:
        axes = jnp.eye(3, dtype=shape.half.dtype)
        normals, offsets = jnp.concatenate([axes, -axes]), jnp.tile(shape.half, 2)
        hulls = Hulls(_CUBE * shape.half, normals, offsets)
        return cls(shape, hulls, wiring((_CUBE_FACES,)), np.int32(0), np.zeros(1, int))

    def plane(self, face: Array) -> tuple[Array, Array]:
        axis = where(face < 3, face, face - 3)
        sign = where(face < 3, 1, -1).astype(self.shape.half.dtype)
        return where(axis == np.arange(3), sign, 0.0), _one_of(self.shape.half, axis)

    def facing(self, direction: Array) -> Array:
        local = apply_transposed(self.shape.axes, direction)
        axis = jnp.abs(local).argmax().astype(np.int32)
        return where(_one_of(local, axis) < 0, axis + 3, axis)

    def polygon(self, face: Array, direction: Array, size: int, covers: Array = False) -> Polygon:
        axis, arms = where(face < 3, face, face - 3), (self.shape.axes * self.shape.half).T
        out, u, v = (_one_of(jnp.roll(arms, -turn, 0), axis) for turn in range(3))
        out, u, v = (where(face < 3, *both) for both in ((out, -out), (u, v), (v, u)))
        corners = self.shape.centre + out + jnp.stack([-u - v, u - v, u + v, v - u])
        closed = jnp.concatenate([corners, jnp.tile(corners[0], (size - 3, 1))])
        return Polygon(closed, jnp.int32(4), apply(self.shape.axes, self.plane(face)[0]))

    def edge_along(self, axis: int, is_high: Array) -> Array:
        """The one at the high or low ends (2,) of the next two axes."""
        sides = self.wiring.edges[:, 2:]

        def between(one: int, other: int) -> np.int32:
            faces = [(axis + 1) % 3 + one, (axis + 2) % 3 + other]
            return np.int32(np.isin(sides, faces).all(axis=1).argmax())

        return where(is_high[0], *(where(is_high[1], between(x, 0), between(x, 3)) for x in (0, 3)))


class Cylinder(Solid):
    """Its faces are numbered by their place along its axis: -1 and 1 for caps, 0 for the side."""

    most_corners = _CAP_SIDES

    @property
    def axis(self) -> Array:
        return self.shape.axes[:, 1]

    @property
    def radius(self) -> Array:
        return self.shape.half[0]

    @property
    def disc(self) -> Array:
        """(3, 3) m², the `Ellipsoid.spread` of a cap."""
        return self.radius**2 * matmul(self.shape.axes[:, ::2], self.shape.axes.T[::2])

    def cap_centre(self, face: Array) -> Array:
        return self.shape.centre + face * self.shape.half[1] * self.axis

    def outward(self, direction: Array) -> Array:
        """The radial direction nearest to another, or zero along the axis."""
        # In its own frame, so that what rounding leaves of an axial direction is still radial.
        flat = dot(direction[..., None, :], self.shape.axes.T[::2])
        return apply(self.shape.axes[:, ::2], unit(flat, (0, 0)))

    def support(self, direction: Array) -> Array:
        cap = self.cap_centre(where(dot(direction, self.axis) < 0, -1, np.int32(1)))
        return cap + self.radius * self.outward(direction)

    def each_face(self, visit: Callable[[T, Array], T], value: T) -> T:
        return fold(visit, value, np.array([-1, 1], np.int32))

    def plane(self, face: Array) -> tuple[Array, Array]:
        return face * jnp.array([0, 1, 0], self.radius.dtype), self.shape.half[1]

    def height(self, point: Array) -> tuple[Array, Array]:
        arm = point - self.shape.centre
        normals = jnp.stack([self.outward(arm), jnp.sign(dot(arm, self.axis)) * self.axis])
        heights = dot(normals, arm) - self.shape.half[:2]
        return heights.max(), where(heights[0] > heights[1], *normals)

    def facing(self, direction: Array) -> Array:
        along = dot(direction, self.axis)
        return where(along**2 > 0.5, jnp.sign(along), 0.0).astype(np.int32)

    def face_normal(self, direction: Array) -> Array:
        face = self.facing(direction)
        return where(face == 0, direction, face * self.axis)

    def polygon(self, face: Array, direction: Array, size: int, covers: Array = False) -> Polygon:
        """A line along its side, or a polygon on a cap, from the point farthest along `direction`.

        The polygon lies within the cap, unless it `covers` it.
        """
        tilt = across(direction, self.axis)
        first = self.outward(where(dot(tilt, tilt) > LEVEL**2, direction, self.shape.axes[:, 0]))
        radius = self.radius * where(covers, 1 / float(np.cos(np.pi / _CAP_SIDES)), 1.0)
        # Only the farthest point travels round the rim. The others move with the cylinder.
        fixed = apply(self.shape.axes, lax.stop_gradient(apply_transposed(self.shape.axes, first)))
        spokes = jnp.stack([fixed, cross(self.axis, fixed)], axis=1)
        angles = 2 * np.pi / _CAP_SIDES * np.arange(size + 1)
        circle = jnp.asarray(np.stack([np.cos(angles), np.sin(angles)], axis=1), radius.dtype)

        def corner(index: Array) -> Array:
            end = where(face == 0, where(index == 1, np.int32(1), -1), face)
            travels = (face == 0) | (index == 0) | (index >= _CAP_SIDES)
            spoke = where(travels, first, apply(spokes, take(circle, index)))
            return self.cap_centre(end) + radius * spoke

        count = where(face == 0, np.int32(2), _CAP_SIDES)
        return Polygon(collect(corner, size + 1), count, where(face == 0, first, face * self.axis))


Faced = Polytope | Cylinder
