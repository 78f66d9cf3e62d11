"""Searches for the axis that parts two solids most: a face's normal, or that of two edges."""

from __future__ import annotations

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, apply, apply_transposed, cross, dot, unit, where
from jaxsim._physics.collision.rounded import closest_points
from jaxsim._physics.collision.shapes import Touch, choose, one_point
from jaxsim._physics.collision.solids import Best, Box, Faced, Polytope
from jaxsim._physics.loops import take, when

_PARALLEL = 1e-3  # rad: two edges at a smaller angle have no common normal worth trying.

# Sets an edge of the second solid, with its score, against the best so far. A score is a gap times
# its own size, which ranks gaps without a square root.
_Offer = Callable[[Best, Array, Array], Best]


def parting_face(own: Faced, other: Faced, least: Best) -> Best:
    """The face with the greatest gap to the other solid, if that is more than `least`'s."""
    other = other.seen_from(own.shape)
    if isinstance(own, Box) and isinstance(other, Polytope):
        low, high = other.bounds()
        for face, gap in enumerate(jnp.append(low - own.shape.half, -high - own.shape.half)):
            least = least.versus(gap, np.int32(face))
        return least

    def against_box(best: Best, face: Array) -> Best:
        normal, offset = own.plane(face)
        width = jnp.abs(apply_transposed(other.shape.axes * other.shape.half, normal)).sum()
        return best.versus(dot(normal, other.shape.centre) - offset - width, face)

    def against_any(found: tuple[Best, Array], face: Array) -> tuple[Best, Array]:
        normal, offset = own.plane(face)

        def measure(found: tuple[Best, Array]) -> tuple[Best, Array]:
            point = other.support(-normal)
            gap = dot(normal, point) - offset
            return choose(gap > found[0].score, (Best(gap, face), point), found)

        # Any point of the other bounds the gap, and the last winner's rules out most faces.
        return when(dot(normal, found[1]) - offset > found[0].score, measure, found)

    if isinstance(other, Box):
        return own.each_face(against_box, least)
    return own.each_face(against_any, (least, other.support(-other.shape.centre)))[0]


def _across_hull(hull: Polytope, ends: Array, normals: Array, offer: _Offer, best: Best) -> Best:
    """Tries an edge against the hull's. Its `ends` and faces' `normals` are in the hull's frame."""
    along = unit(ends[1] - ends[0])

    def visit(best: Best, edge: Array) -> Best:
        (start, end), own = hull.edge(edge)
        side = end - start

        def measure(best: Best) -> Best:
            normal = cross(along, side)
            squared, outward = dot(normal, normal), dot(normal, own.sum(axis=0))
            usable = squared > _PARALLEL**2 * dot(side, side)
            usable &= outward * dot(normal, normals.sum(axis=0)) < 0
            apart = dot(normal, ends[0] - start)
            apart = where(outward < 0, -apart, apart)
            return offer(best, where(usable, apart * jnp.abs(apart) / squared, -np.inf), edge)

        # Their common normal must lie between the normals of each one's faces.
        between = (dot(own, along).prod() < 0) & (dot(normals, side).prod() < 0)
        return when(between, measure, best)

    return hull.each_edge(visit, best)


def _across_box(box: Box, ends: Array, normals: Array, offer: _Offer, best: Best) -> Best:
    """The same. Of the four edges along each axis, the common normal picks out one."""
    along, outward = ends[1] - ends[0], normals.sum(axis=0)
    for axis in range(3):
        rest = (axis + np.array([1, 2], np.int32)) % 3
        normal = jnp.stack([along[rest[1]], -along[rest[0]]])
        normal = where(dot(normal, outward[rest]) > 0, -normal, normal)
        squared = dot(normal, normal)
        usable = (normals[:, axis].prod() < 0) & (normal.prod() != 0)
        usable &= squared > _PARALLEL**2 * dot(along, along)
        apart = dot(normal, ends[0, rest]) - dot(jnp.abs(normal), box.shape.half[rest])
        score = where(usable, apart * jnp.abs(apart) / squared, -np.inf)
        best = offer(best, score, box.edge_along(axis, normal > 0))
    return best


def crossing_edges(a: Polytope, b: Polytope, face: Array, margin: Array) -> tuple[Array, Touch]:
    """The greatest gap across an edge of each, and that contact.

    Only edges of a within `margin` of b's `face` can matter.
    """
    second = b.frozen()
    first = a.frozen().seen_from(second.shape)
    plane, offset = second.plane(face)
    up, level = apply_transposed(first.shape.axes, plane), offset - dot(first.shape.centre, plane)

    def visit(best: Best, edge: Array) -> Best:
        ends, normals = first.edge(edge)

        def offer(best: Best, score: Array, other: Array) -> Best:
            return best.versus(score, jnp.stack([edge, other]))

        def against_all(best: Best) -> Best:
            placed = first.shape.to_world(ends), apply(first.shape.axes, normals)
            if isinstance(second, Box):
                return _across_box(second, *placed, offer, best)
            return _across_hull(second, *placed, offer, best)

        return when((dot(ends, up) < level + margin).any(), against_all, best)

    firsts = [take(own.wiring.runs, own.row)[1, 0] for own in (a, b)]
    score, edges = first.each_edge(visit, Best.none(plane)._replace(which=jnp.stack(firsts)))
    rod_a, rod_b = a.rod(edges[0]), b.rod(edges[1])
    normal = unit(cross(rod_a.axes[:, 1], rod_b.axes[:, 1]))
    outward = apply(b.shape.axes, second.edge(edges[1])[1].sum(axis=0))
    normal = where(dot(normal, outward) < 0, -normal, normal)
    gap = jnp.sign(score) * jnp.sqrt(jnp.abs(score))
    return gap, one_point(normal, *closest_points(rod_a, rod_b))
