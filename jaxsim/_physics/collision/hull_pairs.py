"""Hulls against spheres and capsules, and the edges by which two hulls cross."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, apply, cross, dot, norm, unit, where
from jaxsim._physics.collision import faces
from jaxsim._physics.collision.rounded import capsule_capsule, closest_points, without_repeats
from jaxsim._physics.collision.shapes import Placed, Touch, against_plane, choose, one_point
from jaxsim._physics.collision.solids import Best, Polytope, Solid, separation
from jaxsim._physics.loops import take, when


def capsule_hull(a: Placed, b: Polytope) -> Touch:
    """The two ends of the stretch over the nearest face, or along the nearest edge; and the point
    closest to that edge."""
    ends = a.centre + jnp.stack([-a.half[1], a.half[1]])[:, None] * a.axes[:, 1]
    (core, local), hull = lax.stop_gradient((a, b.shape.to_local(ends))), b.frozen()

    def visit_face(best: Best, face: Array) -> Best:
        normal, offset = hull.plane(face)
        return best.versus(dot(local, normal).min() - offset, face)

    def visit_edge(best: Best, edge: Array) -> Best:
        apart = jnp.subtract(*closest_points(core, hull.rod(edge)))
        return best.versus(-dot(apart, apart), edge)

    face = hull.each_face(visit_face, Best.none(local))
    edge = hull.each_edge(visit_edge, Best.none(local)).which
    away = unit(jnp.subtract(*closest_points(core, hull.rod(edge))))
    clear = separation(Solid(core), hull, away) + core.radius
    facing = dot(apply(hull.shape.axes, hull.edge(edge)[1]), away)
    beside = take(hull.wiring.edges, edge)[2:]
    nearest = where(clear > face.score, where(facing[0] > facing[1], *beside), face.which)

    polygon = b.polygon(nearest, away, b.most_corners)
    sides, passes = faces.cutters(ends, polygon, jnp.zeros_like(clear))
    sides = where(passes, sides, -1)
    points = jnp.stack([faces.cut(ends[i], ends[1 - i], polygon, sides[i]) for i in (0, 1)])
    origin = b.shape.centre + b.plane(nearest)[1] * polygon.normal
    by_face = against_plane(points[np.array([0, 1, 1])], origin, polygon.normal)
    # A core that is not clear of the hull leaves it by a face.
    over = (clear <= 0) | (passes & (by_face.core_gap.min() > 0))
    use_face = jnp.stack([over, over, clear <= 0])
    return without_repeats(choose(use_face, by_face, capsule_capsule(a, b.rod(edge))), a)


def sphere_hull(a: Placed, b: Polytope) -> Touch:
    touch = capsule_hull(a._replace(half=jnp.zeros_like(a.half)), b)
    return Touch._make(x[:1] for x in touch)


def crossing_edges(a: Polytope, b: Polytope, face: Array, margin: Array) -> tuple[Array, Touch]:
    """The greatest gap across an edge of each, and that contact.

    Only edges of a within `margin` of b's `face` can matter.
    """
    second = b.frozen()
    first = a.frozen().seen_from(second.shape)
    plane, offset = second.plane(face)

    def visit_a(best: Best, edge_a: Array) -> Best:
        ends, normals = first.edge(edge_a)
        ends = first.shape.to_world(ends)

        def against_all(best: Best) -> Best:
            along = unit(ends[1] - ends[0])
            own = apply(first.shape.axes, normals)

            def visit_b(best: Best, edge_b: Array) -> Best:
                (start, end), others = second.edge(edge_b)

                def measure(best: Best) -> Best:
                    normal = cross(along, end - start)
                    length, outward = norm(normal), dot(normal, others.sum(axis=0))
                    usable = (length > 1e-3 * norm(end - start)) & (
                        outward * dot(normal, own.sum(axis=0)) < 0
                    )
                    gap = jnp.sign(outward) * dot(normal, ends[0] - start) / length
                    return best.versus(where(usable, gap, -np.inf), jnp.stack([edge_a, edge_b]))

                # Their common normal must lie between the normals of each one's faces.
                between = (dot(others, along).prod() < 0) & (dot(own, end - start).prod() < 0)
                return when(between, measure, best)

            return second.each_edge(visit_b, best)

        return when(dot(ends, plane).min() - offset < margin, against_all, best)

    firsts = [take(own.wiring.runs, own.row)[1, 0] for own in (a, b)]
    gap, edges = first.each_edge(visit_a, Best.none(plane)._replace(which=jnp.stack(firsts)))
    rod_a, rod_b = a.rod(edges[0]), b.rod(edges[1])
    normal = unit(cross(rod_a.axes[:, 1], rod_b.axes[:, 1]))
    outward = apply(b.shape.axes, second.edge(edges[1])[1].sum(axis=0))
    normal = where(dot(normal, outward) < 0, -normal, normal)
    return gap, one_point(normal, *closest_points(rod_a, rod_b))
