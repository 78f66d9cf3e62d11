"""Hulls against spheres and capsules."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, apply, dot, unit, where
from jaxsim._physics.collision import faces
from jaxsim._physics.collision.rounded import capsule_capsule, closest_points, without_repeats
from jaxsim._physics.collision.shapes import Placed, Touch, against_plane, choose
from jaxsim._physics.collision.solids import Best, Polytope, Solid, separation
from jaxsim._physics.loops import take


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
