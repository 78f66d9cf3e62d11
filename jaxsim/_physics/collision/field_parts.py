"""The parts of a convex shape that can meet a face, an edge or a vertex of a height field.

Each gives a `Touch` without the axis of slots, as if the face or edge had no bounds.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import ClassVar, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import (
    Array,
    apply,
    apply_transposed,
    clip,
    cross,
    divide,
    dot,
    norm,
    unit,
    where,
)
from jaxsim._physics.collision.ellipsoids import Feature, against_feature, line_and_rim
from jaxsim._physics.collision.rounded import along_core
from jaxsim._physics.collision.shapes import Placed, Touch, choose, rod
from jaxsim._physics.collision.solids import LEVEL, Cylinder, Ellipsoid, Polytope, Solid, across
from jaxsim._physics.loops import fold, take

T = TypeVar("T")
Visit = Callable[[T, Array], T]

_SPOKES = 8  # The points of a cylinder's rim that it can stand on.
_FLAT = 0.01  # rad: a normal that is nearer to a cap's says little of where on its rim it is.


def _from_point(on_a: Array, on_b: Array) -> Touch:
    return Touch(unit(on_a - on_b, (0, 0, 1)), on_a, on_b, jnp.array(True))


def _from_line(point: Array, start: Array, along: Array) -> Touch:
    return _from_point(point, start + dot(point - start, along) * along)


def _crossing(own: Placed, start: Array, along: Array, up: Array) -> Touch:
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


class _OfCapsule(Parts):
    lean = 0.01

    def each_corner(self, visit: Visit[T], value: T) -> T:
        return fold(visit, value, np.array([-1, 1], np.int32))

    def corner(self, index: Array, normal: Array) -> Array:
        return along_core(self.solid.shape, index * self.solid.shape.half[1])

    def each_side(self, visit: Visit[T], value: T) -> T:
        return fold(visit, value, np.array([-1, 0, 1], np.int32))

    def on_edge(self, index: Array, start: Array, along: Array, up: Array) -> Touch:
        by_end = _from_line(self.corner(index, up), start, along)
        return choose(index == 0, _crossing(self.solid.shape, start, along, up), by_end)

    def on_vertex(self, index: Array, point: Array) -> Touch:
        core = self.solid.shape
        place = clip(dot(point - core.centre, core.axes[:, 1]), -core.half[1], core.half[1])
        return _from_point(along_core(core, place), point)


class _OfEllipsoid(Parts):
    solid: Ellipsoid

    def corner(self, index: Array, normal: Array) -> Array:
        return self.solid.support(-normal)

    def on_edge(self, index: Array, start: Array, along: Array, up: Array) -> Touch:
        return take(against_feature(self.solid, Feature(start, along)), 0)

    def on_vertex(self, index: Array, point: Array) -> Touch:
        return take(against_feature(self.solid, Feature(point, jnp.zeros_like(point))), 0)

    def depth(self, point: Array) -> Array:
        shrunk = self.solid.shrunk(point - self.solid.shape.centre)
        return (1 - norm(shrunk)) / norm(unit(shrunk) / self.solid.shape.half)


class _OfFaced(Parts):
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


class _OfPolytope(_OfFaced):
    solid: Polytope

    def each_corner(self, visit: Visit[T], value: T) -> T:
        return self.solid.each_vertex(visit, value)

    def corner(self, index: Array, normal: Array) -> Array:
        return self.solid.shape.to_world(take(self.solid.hulls.vertices, index))

    def each_side(self, visit: Visit[T], value: T) -> T:
        return self.solid.each_edge(visit, value)

    def on_edge(self, index: Array, start: Array, along: Array, up: Array) -> Touch:
        return _crossing(self.solid.rod(index), start, along, up)


class _OfCylinder(_OfFaced):
    """The sign of an index is that of a cap, and 0 is the side."""

    solid: Cylinder

    def each_corner(self, visit: Visit[T], value: T) -> T:
        spokes = np.arange(1, _SPOKES + 1, dtype=np.int32)
        return fold(visit, value, np.concatenate([spokes, -spokes]))

    def corner(self, index: Array, normal: Array) -> Array:
        own, axes = self.solid, self.solid.shape.axes
        tilt = across(normal, own.axis)
        lowest = own.outward(where(dot(tilt, tilt) > LEVEL**2, -normal, axes[:, 0]))
        # Only the lowest point travels round the rim. The others move with the cylinder.
        fixed = apply(axes, lax.stop_gradient(apply_transposed(axes, lowest)))
        angles = 2 * np.pi / _SPOKES * np.arange(_SPOKES)
        circle = jnp.asarray(np.stack([np.cos(angles), np.sin(angles)], axis=1), tilt.dtype)
        cosine, sine = take(circle, jnp.abs(index) - 1)
        spoke = where(jnp.abs(index) == 1, lowest, cosine * fixed + sine * cross(own.axis, fixed))
        return own.cap_centre(jnp.sign(index)) + own.radius * spoke

    def each_face(self, visit: Visit[T], value: T) -> T:
        return fold(visit, value, np.array([-1, 0, 1], np.int32))

    def _plane(self, face: Array, point: Array) -> tuple[Array, Array]:
        side = self.solid.outward(point - self.solid.shape.centre), self.solid.radius
        return choose(face == 0, side, super()._plane(face, point))

    def each_side(self, visit: Visit[T], value: T) -> T:
        return fold(visit, value, np.arange(-3, 4, dtype=np.int32))

    def on_edge(self, index: Array, start: Array, along: Array, up: Array) -> Touch:
        own, cap = self.solid, jnp.sign(index)

        def by_side() -> Touch:
            touch = _crossing(rod(own.shape.centre, own.axis, own.shape.half[1]), start, along, up)
            return touch._replace(on_a=touch.on_a - own.radius * touch.normal)

        def by_rim() -> Touch:
            touch = take(line_and_rim(Feature(start, along), own, cap, up), 0)
            return touch._replace(valid=norm(cross(touch.normal, own.axis)) > _FLAT)

        def by_cap() -> Touch:
            """One of the two places at which a line that lies along a cap crosses its rim."""
            centre, run = own.cap_centre(cap), own.outward(along)
            miss = across(across(start - centre, own.axis), run)
            room = own.radius**2 - dot(miss, miss)
            chord = jnp.sqrt(where(room > 0, room, 1.0))
            arm = miss + where(jnp.abs(index) == 2, chord, -chord) * run
            tangent = rod(centre + arm, unit(cross(own.axis, arm)), 2 * _FLAT * own.radius)
            touch = _crossing(tangent, start, along, up)
            is_flat = (room > 0) & (norm(cross(touch.normal, own.axis)) < 10 * _FLAT)
            return touch._replace(valid=touch.valid & is_flat)

        return lax.switch(jnp.minimum(jnp.abs(index), 2), [by_side, by_rim, by_cap])


PARTS: dict[str, type[Parts]] = {
    "sphere": Parts,
    "capsule": _OfCapsule,
    "ellipsoid": _OfEllipsoid,
    "cylinder": _OfCylinder,
    "hull": _OfPolytope,
    "box": _OfPolytope,
}
