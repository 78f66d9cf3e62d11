"""Hulls, boxes and cylinders against each other: the axis of greatest separation, then five points.

Faces are tried first. Edges, sides and rims are searched only if the deepest point over the best
face does not prove that face right.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, apply, dot, where
from jaxsim._physics.collision import cylinders, faces
from jaxsim._physics.collision.boxes import BRUSH, SLACK
from jaxsim._physics.collision.separating import crossing_edges, parting_face
from jaxsim._physics.collision.shapes import Outlook, Placed, Touch, against_plane, choose
from jaxsim._physics.collision.solids import Best, Cylinder, Faced, Polytope
from jaxsim._physics.loops import fold, take, when

_SLOTS = 5
_NEARLY_LEVEL = 0.98  # A cosine. Crossing edges this near a face's normal keep that face's points.
_SIDEWAYS = 0.95  # A cosine.
_DEEP = 0.02  # Of the ball inside the smaller solid.
_SINKINGS = 32


def convex_halfspace(a: Faced, b: Placed) -> Touch:
    up = b.axes[:, 1]
    lowest = a.polygon(a.frozen().facing(-lax.stop_gradient(up)), -up, a.most_corners)
    points, valid = faces.points_of(lowest, up, SLACK * lax.stop_gradient(a.shape.inner))
    return against_plane(points, b.centre, up)._replace(valid=valid)


def _brushes(own: Faced, other: Faced, normal: Array, least: Array, known: Array) -> Array:
    """Whether the other reaches less than `least` into own's box, along an axis off the normal.

    `known` is one of its points.
    """

    def visit(brushes: Array, index: Array) -> Array:
        axis, half = take((own.shape.axes.T, own.shape.half), index)
        axis = where(dot(axis, other.shape.centre - own.shape.centre) < 0, -axis, axis)

        def depth(point: Array) -> Array:
            return half - dot(axis, point - own.shape.centre)

        # Any point of the other bounds the depth, which mostly spares the search.
        may_brush = (jnp.abs(dot(axis, normal)) < _SIDEWAYS) & (depth(known) < 2 * least)
        return when(
            may_brush, lambda x: x | (jnp.abs(depth(other.support(-axis))) < least), brushes
        )

    return fold(visit, jnp.array(False), 3)


def _with_crossing(by_face: Touch, crossing: Touch) -> Touch:
    """A single crossing takes the place of a nearly level face's nearest point."""
    padded = jax.tree.map(lambda x: x[np.minimum(np.arange(_SLOTS), 2)], crossing)
    padded = padded._replace(valid=padded.valid & (np.arange(_SLOTS) < 3))
    level = dot(by_face.normal[0], crossing.normal[0]) > _NEARLY_LEVEL
    joins = level & by_face.valid.any() & ~crossing.valid[1:].any()
    apart = jnp.abs(by_face.on_a - crossing.on_a[0]).sum(axis=1)
    nearest = jnp.arange(_SLOTS) == where(by_face.valid, apart, np.inf).argmin()
    return choose(joins, choose(nearest, take(crossing, 0), by_face), padded)


def _if_buried(a: Faced, b: Faced, gap: Array, touch: Touch, least: Array) -> Touch:
    """Far inside another solid, a cylinder's points may miss the overlap. One that is shown to lie
    in both then stands in for them."""
    normal, on_a, on_b, valid = lax.stop_gradient(touch.deepest())

    def sink(point: Array, _: Array) -> Array:
        for own in (a, b):
            height, outward = own.height(point)
            point = point - where(height > -least, height + least, 0.0) * outward
        return point

    def search(touch: Touch) -> Touch:
        point = fold(sink, where(valid, on_a, a.support(-normal)), _SINKINGS)
        inside = (a.height(point)[0] < 0) & (b.height(point)[0] < 0)
        stand_in = Touch(normal, point + gap / 2 * normal, point - gap / 2 * normal, inside)
        return choose(inside & (np.arange(_SLOTS) == 0), stand_in, touch)

    return when((gap < -least) & ~(valid & (dot(normal, on_a - on_b) < gap / 2)), search, touch)


def convex_convex(a: Faced, b: Faced, outlook: Outlook) -> Touch:
    first, second = a.frozen(), b.frozen()
    size = jnp.minimum(first.shape.inner, second.shape.inner)
    slack, corners = SLACK * size, max(a.most_corners, b.most_corners)
    reach, skin = lax.stop_gradient((outlook.reach, outlook.slack))
    of_b = parting_face(second, first, Best.none(size))
    of_a = parting_face(first, second, of_b._replace(score=of_b.score + slack))
    on_a = of_a.score > of_b.score + slack
    gap = where(on_a, of_a.score, of_b.score)
    (out_of_a, offset_a), (out_of_b, offset_b) = a.plane(of_a.which), b.plane(of_b.which)
    normal = where(on_a, -apply(a.shape.axes, out_of_a), apply(b.shape.axes, out_of_b))
    origin = where(on_a, a.shape.centre - offset_a * normal, b.shape.centre + offset_b * normal)

    way = lax.stop_gradient(normal)

    def by_face() -> Touch:
        face_a = a.polygon(where(on_a, of_a.which, first.facing(-way)), -normal, corners, on_a)
        face_b = b.polygon(where(on_a, second.facing(way), of_b.which), normal, corners, ~on_a)
        incident, face = choose(on_a, (face_b, face_a), (face_a, face_b))
        points, valid = faces.points_over(incident, face, slack)
        touch = against_plane(points, origin, face.normal)._replace(valid=valid)
        return choose(on_a, touch.swapped(), touch)

    def near(_: Touch) -> Touch:
        touch = by_face()
        deepest = lax.stop_gradient(where(touch.valid, touch.core_gap, np.inf).min())

        def across_edges(touch: Touch) -> Touch:
            margin = jnp.maximum(reach, -gap) + slack
            if isinstance(a, Cylinder):
                own, crossing = cylinders.crossing(a, b, margin, slack / 10)
            else:
                assert isinstance(b, Polytope)
                own, crossing = crossing_edges(a, b, of_b.which, margin)
            wins = (own > gap + slack) | ((own > gap - slack / 10) & (own < deepest - slack / 10))
            touch = when(wins, lambda touch: _with_crossing(touch, crossing), touch)
            if isinstance(a, Cylinder):
                return _if_buried(first, second, jnp.maximum(own, gap), touch, _DEEP * size)
            return touch

        proven = (deepest < gap + slack / 10) & (gap > -slack - skin)
        touch = when(~proven, across_edges, touch)
        # Without this, a hull sliding over two flush tiles would trip on the side of the second.
        met_by = lax.stop_gradient(touch.deepest().normal)
        least = jnp.minimum(slack + skin, BRUSH * size)
        brushes = _brushes(first, second, met_by, least, second.support(way))
        brushes |= _brushes(second, first, met_by, least, first.support(-way))
        return touch._replace(valid=touch.valid & ~brushes)

    apart = against_plane(jnp.tile(a.shape.centre, (_SLOTS, 1)), origin, normal)
    return when(gap < reach, near, apart._replace(valid=jnp.zeros(_SLOTS, bool)))
