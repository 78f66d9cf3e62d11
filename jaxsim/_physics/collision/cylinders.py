"""Cylinders against spheres, capsules and rays, and where their sides and rims meet the rest.

The side and rims are truly round, so a cylinder rolls smoothly, also over an edge. A cap that lies
within 0.002 rad of flat stands on a polygon of 16 sides, which reaches 98 % of its radius, or up to
102 % as a support.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeVar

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
from jaxsim._model.shapes import Shapes
from jaxsim._physics.collision.ellipsoids import Feature, line_and_rim
from jaxsim._physics.collision.field_parts import FacedParts, Visit, rod_and_line
from jaxsim._physics.collision.hull_pairs import capsule_hull
from jaxsim._physics.collision.rounded import along_core, closest_points, without_repeats
from jaxsim._physics.collision.shapes import Placed, Touch, choose, one_point, rod
from jaxsim._physics.collision.solids import LEVEL, Cylinder, Faced, Polytope, across, separation
from jaxsim._physics.collision.stretches import Stretch, in_tube
from jaxsim._physics.loops import fold, take, when

_HALVINGS = 12
_NEWTON_STEPS = 4
_SQUARE = 0.05  # rad: a normal that leans further along the axis belongs to a rim.
_SPOKES = 8  # The points of a cylinder's rim that it can stand on.
_FLAT = 0.01  # rad: a normal that is nearer to a cap's says little of where on its rim it is.

T = TypeVar("T")
Line = Callable[[Array], Placed]  # An edge, or a rim's tangent near the given point.


def _against(points: Array, cylinder: Cylinder) -> Touch:
    """In the half-plane through the axis and a point, the cylinder is a rectangle."""
    shape = cylinder.shape
    local = shape.to_local(points)
    radial, end = unit(local[..., ::2], (1, 0)), where(local[..., 1] < 0, -1.0, 1.0)
    beyond = jnp.stack([norm(local[..., ::2]), end * local[..., 1]], axis=-1) - shape.half[:2]
    # A point inside leaves by the nearer of the side and the cap.
    nearer = jnp.arange(2) == beyond.argmax(axis=-1, keepdims=True)
    offset = where((beyond > 0) | nearer, beyond, 0.0)
    way = where((beyond > 0).all(axis=-1, keepdims=True), unit(offset), nearer.astype(offset.dtype))

    def in_world(own: Array) -> Array:
        x, z = own[..., 0] * radial[..., 0], own[..., 0] * radial[..., 1]
        return apply(shape.axes, jnp.stack([x, end * own[..., 1], z], axis=-1))

    return Touch(in_world(way), points, points - in_world(offset), jnp.ones(len(points), bool))


def _recedes(point: Array, direction: Array, half: Array) -> Array:
    """Whether a direction leads along the normal of `_against`, all in the cylinder's own frame."""
    radius = norm(point[::2])
    beyond = jnp.stack([radius, jnp.abs(point[1])]) - half[:2]
    weights = where(beyond.max() > 0, jnp.maximum(beyond, 0), jnp.arange(2) == beyond.argmax())
    # Both rates are times the radius, which spares a division.
    outward = where(radius > 0, dot(point[::2], direction[::2]), direction[0])
    upward = where(point[1] < 0, -direction[1], direction[1]) * where(radius > 0, radius, 1.0)
    return weights[0] * outward + weights[1] * upward > 0


def sphere_cylinder(a: Placed, b: Cylinder) -> Touch:
    return _against(a.centre[None], b)


def capsule_cylinder(a: Placed, b: Cylinder) -> Touch:
    """The two ends of the stretch that lies over the side or a cap, and the closest point."""
    length, direction = a.half[1], a.axes[:, 1]
    whole, core, still = jnp.stack([-length, length]), lax.stop_gradient(a), b.frozen().shape
    origin, way = still.to_local(core.centre), apply_transposed(still.axes, core.axes[:, 1])

    # The distance is convex along the core, so its slope has one root.
    def halve(shares: Array, _: Array) -> Array:
        middle = shares.mean()
        recedes = _recedes(origin + middle * core.half[1] * way, way, still.half)
        return where(recedes == np.array([False, True]), middle, shares)

    bracket = length * fold(halve, jnp.array([-1, 1], length.dtype), _HALVINGS)
    normals = _against(along_core(a, bracket), b).normal
    low, high = dot(normals, direction)
    share = where(high <= 0, 1.0, clip(divide(-low, high - low, high - low > 1e-9), 0.0, 1.0))
    closest = bracket[0] + share * (bracket[1] - bracket[0])

    start, climb = a.centre - b.shape.centre, dot(direction, b.axis)
    slanted, flat = jnp.abs(climb) > 1e-6, across(direction, b.axis)
    by_side = (
        divide(-dot(start, b.axis), climb, slanted),
        divide(b.shape.half[1], abs(climb), slanted),
    )
    run, leans = dot(flat, flat), dot(flat, flat) > 1e-12
    middle = divide(-dot(start, flat), run, leans)
    miss = across(start, b.axis) + middle * flat
    chord = divide(b.radius**2 - dot(miss, miss), run, leans)
    by_cap = middle, where(chord > 0, jnp.sqrt(where(chord > 0, chord, 1.0)), 0.0)
    centre, half = choose(dot(normals[0], b.axis) ** 2 > 0.5, by_cap, by_side)
    ends = clip(centre + jnp.stack([-half, half]), -length, length)
    places = jnp.append(where(ends[0] < ends[1], ends, whole), closest)
    return without_repeats(_against(along_core(a, places), b), a)


def _by_side(a: Cylinder, b: Faced) -> tuple[Array, Touch, Array]:
    """Along its side, a cylinder is a capsule. Last comes the best gap along any normal found."""
    core = rod(a.shape.centre, a.axis, a.shape.half[1])._replace(radius=a.radius)
    touch = capsule_cylinder(core, b) if isinstance(b, Cylinder) else capsule_hull(core, b)
    along = functools.partial(separation, a.frozen(), b.frozen())
    on_side = jnp.abs(dot(touch.normal, a.axis)) < _SQUARE
    gaps = lax.map(along, lax.stop_gradient(touch.normal))
    on_a = touch.on_a - a.radius * a.outward(touch.normal)
    touch = touch._replace(on_a=on_a, valid=touch.valid & on_side)
    return where(on_side, gaps, -np.inf).max(), touch, gaps.max()


def _tangent(cylinder: Cylinder, cap: Array, near: Array) -> Placed:
    outward = cylinder.outward(near - cylinder.shape.centre)
    point = cylinder.cap_centre(cap) + cylinder.radius * outward
    return rod(point, cross(cylinder.axis, outward), cylinder.radius)


def _meet(a: Cylinder, cap: Array, other: Line, points: Array, steps: int) -> Touch:
    """Newton's method on the tangents, from a point (2, 3) near a's rim and one near the other."""

    def step(touch: Touch, _: Array) -> Touch:
        own, theirs = _tangent(a, cap, touch.on_b), other(touch.on_a)
        normal = unit(cross(own.axes[:, 1], theirs.axes[:, 1]))
        outward = a.outward(own.centre - a.shape.centre) + cap * a.axis
        normal = where(dot(normal, outward) > 0, -normal, normal)
        return Touch(normal, *closest_points(own, theirs), touch.valid)

    return fold(
        step, Touch(jnp.zeros_like(points[0]), points[0], points[1], jnp.array(True)), steps
    )


def _line(solid: Faced, which: Array) -> Line:
    if isinstance(solid, Cylinder):
        return functools.partial(_tangent, solid, which)
    edge = solid.rod(which)
    return lambda near: edge


def _first_guess(a: Cylinder, cap: Array, b: Faced, which: Array) -> Array:
    """Where a's rim would meet b's edge or rim if they touched, which is in the cap's plane."""
    centre = a.cap_centre(cap)
    if isinstance(b, Polytope):
        edge = b.rod(which)
        climb = dot(edge.axes[:, 1], a.axis)
        place = divide(dot(centre - edge.centre, a.axis), climb, jnp.abs(climb) > 1e-9)
        return along_core(edge, clip(place, -edge.half[1], edge.half[1]))
    along, apart = unit(cross(a.axis, b.axis)), b.cap_centre(which) - centre
    toward = cross(along, a.axis)
    climb = dot(toward, b.axis)
    reach = clip(divide(dot(apart, b.axis), climb, jnp.abs(climb) > 1e-9), -a.radius, a.radius)
    chord = jnp.sqrt(jnp.abs(a.radius**2 - reach**2))
    return centre + reach * toward + where(dot(apart, along) < 0, -chord, chord) * along


def _by_rim(
    a: Cylinder, b: Faced, margin: Array, slack: Array, rival: tuple[Array, Touch]
) -> tuple[Array, Touch]:
    """The greater of its own gap and the `rival`'s, whose contact wins ties within `slack`."""
    first, second = a.frozen(), b.frozen()

    def visit_cap(best: tuple[Array, ...], cap: Array) -> tuple[Array, ...]:
        def visit(best: tuple[Array, ...], which: Array) -> tuple[Array, ...]:
            line, centre = _line(second, which), first.cap_centre(cap)

            def measure(best: tuple[Array, ...]) -> tuple[Array, ...]:
                guess = jnp.tile(_first_guess(first, cap, second, which), (2, 1))
                touch = _meet(first, cap, line, guess, _NEWTON_STEPS)
                gap = separation(first, second, touch.normal)
                found = gap, cap, which, jnp.stack([touch.on_a, touch.on_b])
                # Between nearly level caps the normal may be right while the points are not.
                usable = (gap > 0) | (touch.core_gap < gap / 2 + slack)
                return choose(usable & (gap > best[0]), found, best)

            if isinstance(second, Cylinder):
                return measure(best)
            nearest = closest_points(rod(centre, first.axis, 0 * margin), line(centre))[1]
            return when(norm(nearest - centre) < first.radius + margin, measure, best)

        return (second.each_face if isinstance(second, Cylinder) else second.each_edge)(visit, best)

    one = jnp.ones((), np.int32)
    none = jnp.full_like(margin, -np.inf), one, one, jnp.tile(second.shape.centre, (2, 1))
    gap, cap, which, points = first.each_face(visit_cap, none)

    def refined(_: Touch) -> Touch:
        """Further steps should change nothing, but give the points their derivatives."""
        touch = one_point(*_meet(a, cap, _line(b, which), points, _NEWTON_STEPS)[:3])
        converged = touch.core_gap > gap - jnp.abs(gap) / 2 - slack
        return touch._replace(valid=touch.valid & converged)

    return jnp.maximum(gap, rival[0]), when(gap > rival[0] + slack, refined, rival[1])


def crossing(a: Cylinder, b: Faced, margin: Array, slack: Array) -> tuple[Array, Touch]:
    """The greatest gap across a side or a rim, and that contact. A side, which can lie along a
    whole line, wins ties within `slack`."""
    gap, touch, clear = _by_side(a, b)
    if isinstance(b, Cylinder):
        other, theirs, also = _by_side(b, a)
        gap, touch = choose(other > gap + slack, (other, theirs.swapped()), (gap, touch))
        clear = jnp.maximum(clear, also)
    gap, touch = _by_rim(a, b, margin, slack, (gap, touch))
    # Rims that are farther apart than they are wide may not be found, but do not overlap for that.
    lost = (gap < 0) & (clear > slack)
    return where(lost, clear, gap), touch._replace(valid=touch.valid & ~lost)


class CylinderParts(FacedParts):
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
            touch = rod_and_line(
                rod(own.shape.centre, own.axis, own.shape.half[1]), start, along, up
            )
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
            touch = rod_and_line(tangent, start, along, up)
            is_flat = (room > 0) & (norm(cross(touch.normal, own.axis)) < 10 * _FLAT)
            return touch._replace(valid=touch.valid & is_flat)

        return lax.switch(jnp.minimum(jnp.abs(index), 2), [by_side, by_rim, by_cap])


def through_cylinder(shape: Shapes, start: Array, direction: Array) -> list[Stretch]:
    return [in_tube(start, direction, shape.half[0], shape.half[1])]
