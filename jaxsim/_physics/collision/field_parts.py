"""The parts of a convex shape that can meet a face, an edge or a vertex of a height field.

Each gives a `Touch` without the axis of slots, as if the face or edge had no bounds.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import ClassVar, TypeVar

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import (
    Array,
    apply,
    clip,
    cross,
    divide,
    dot,
    unit,
    where,
)
from jaxsim._physics.collision.rounded import along_core
from jaxsim._physics.collision.shapes import Placed, Touch, choose
from jaxsim._physics.collision.solids import Cylinder, Polytope, Solid
from jaxsim._physics.loops import fold, take

T = TypeVar("T")
Visit = Callable[[T, Array], T]


def _from_point(on_a: Array, on_b: Array) -> Touch:
    return Touch(unit(on_a - on_b, (0, 0, 1)), on_a, on_b, jnp.array(True))


def _from_line(point: Array, start: Array, along: Array) -> Touch:
    return _from_point(point, start + dot(point - start, along) * along)


def rod_and_line(own: Placed, start: Array, along: Array, up: Array) -> Touch:
    """Of a rod and a line, with the normal on the side of `up`."""
    direction, apart = own.axes[:, 1], start - own.centre
    normal = cross(direction, along)
    crosses = dot(normal, normal) > 1e-6
    place = divide(dot(cross(apart, along), normal), dot(normal, normal), crosses)
    normal, on_a = unit(where(dot(normal, up) < 0, -normal, normal)), along_core(own, place)
    on_b = on_a - dot(on_a - start, normal) * normal
    return Touch(normal, on_a, on_b, crosses & (jnp.abs(place) <= own.half[1]))


@dataclasses.dataclass(frozen=True)
class Parts:
    """Those of a sphere, unless a subclass says otherwise."""

    solid: Solid
    # rad by which a normal may lean out of those that an edge or a vertex has. A shape that can
    # lie flat needs that to keep all its points as it trembles.
    lean: ClassVar[float] = 0.0

    def each_corner(self, visit: Visit[T], value: T) -> T:
        return visit(value, np.int32(0))

    def corner(self, index: Array, normal: Array) -> Array:
        """A point of its core that may rest on a face."""
        return self.solid.shape.centre

    def each_side(self, visit: Visit[T], value: T) -> T:
        return visit(value, np.int32(0))

    def on_edge(self, index: Array, start: Array, along: Array, up: Array) -> Touch:
        return _from_line(self.solid.shape.centre, start, along)

    def each_face(self, visit: Visit[T], value: T) -> T:
        return visit(value, np.int32(0))

    def on_vertex(self, index: Array, point: Array) -> Touch:
        return _from_point(self.solid.shape.centre, point)

    def depth(self, point: Array) -> Array:
        """About how far a point lies within it, in m."""
        return self.solid.shape.radius - self.on_vertex(np.int32(0), point).core_gap


class CapsuleParts(Parts):
    lean = 0.01

    def each_corner(self, visit: Visit[T], value: T) -> T:
        return fold(visit, value, np.array([-1, 1], np.int32))

    def corner(self, index: Array, normal: Array) -> Array:
        return along_core(self.solid.shape, index * self.solid.shape.half[1])

    def each_side(self, visit: Visit[T], value: T) -> T:
        return fold(visit, value, np.array([-1, 0, 1], np.int32))

    def on_edge(self, index: Array, start: Array, along: Array, up: Array) -> Touch:
        by_end = _from_line(self.corner(index, up), start, along)
        return choose(index == 0, rod_and_line(self.solid.shape, start, along, up), by_end)

    def on_vertex(self, index: Array, point: Array) -> Touch:
        core = self.solid.shape
        place = clip(dot(point - core.centre, core.axes[:, 1]), -core.half[1], core.half[1])
        return _from_point(along_core(core, place), point)


class FacedParts(Parts):
    solid: Polytope | Cylinder
    lean = 0.01

    def each_face(self, visit: Visit[T], value: T) -> T:
        return self.solid.each_face(visit, value)

    def _plane(self, face: Array, point: Array) -> tuple[Array, Array]:
        """A face's normal, and its offset from the centre."""
        normal, offset = self.solid.plane(face)
        return apply(self.solid.shape.axes, normal), offset

    def on_vertex(self, index: Array, point: Array) -> Touch:
        outward, offset = self._plane(index, point)
        height = dot(point - self.solid.shape.centre, outward) - offset
        return Touch(-outward, point - height * outward, point, jnp.array(True))

    def depth(self, point: Array) -> Array:
        return -self.solid.height(point)[0]


class PolytopeParts(FacedParts):
    solid: Polytope

    def each_corner(self, visit: Visit[T], value: T) -> T:
        return self.solid.each_vertex(visit, value)

    def corner(self, index: Array, normal: Array) -> Array:
        return self.solid.shape.to_world(take(self.solid.hulls.vertices, index))

    def each_side(self, visit: Visit[T], value: T) -> T:
        return self.solid.each_edge(visit, value)

    def on_edge(self, index: Array, start: Array, along: Array, up: Array) -> Touch:
        return rod_and_line(self.solid.rod(index), start, along, up)
