"""Contact with a face: the part of one polygon that lies over another, held by five points.

Four are spread as widely as may be, and do not depend on the tilt, so that a body at rest keeps
them. The fifth is the deepest of the others. Only if the polygon leans on a side that none of the
four is on, the highest of them gives way to that side's other end.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._compiler import placeholder
from jaxsim._math.spatial import Array, cross, divide, dot, norm, unit, where
from jaxsim._physics.collision.solids import Best, Polygon
from jaxsim._physics.loops import collect, fold, take, when

_UNCUT = -1


def _side(polygon: Polygon, index: Array, normal: Array) -> tuple[Array, Array]:
    """A corner, and the way in from the side that runs from it, seen along `normal`."""
    start, end = take(polygon.corners, index), take(polygon.corners, index + 1)
    inward, middle = cross(normal, end - start), polygon.corners[:3].sum(axis=0) * (1 / 3)
    return start, where(dot(inward, middle - start) < 0, -inward, inward)


def _unit_side(polygon: Polygon, index: Array, normal: Array) -> tuple[Array, Array]:
    start, inward = _side(polygon, index, normal)
    return start, unit(inward)


def _in_use(polygon: Polygon) -> Array:
    return jnp.arange(len(polygon.corners) - 1) < polygon.count


def _sides(polygon: Polygon, normal: Array, only: Array = True) -> tuple[Array, Array]:
    """All of them, for a search that meets each many times."""
    count, wanted = len(polygon.corners) - 1, _in_use(polygon) & only
    return collect(
        lambda index: _unit_side(polygon, index, normal), count, only=wanted, blank=placeholder
    )


def cutters(
    ends: Array, face: Polygon, slack: Array, known: tuple[Array, Array] | None = None
) -> tuple[Array, Array]:
    """The sides (2,) at which a line (2, 3) enters and leaves a face, and whether it passes over.

    An end within `slack` of the face is not cut. Its `_sides` may be `known`.
    """
    ends, face = lax.stop_gradient((ends, face))

    def visit(found: tuple[Array, ...], index: Array) -> tuple[Array, ...]:
        lost, sides = found
        corner, inward = take(known, index) if known else _unit_side(face, index, face.normal)
        depth = dot(ends - corner, inward)
        outside = depth < -slack
        share = jnp.minimum(divide(depth, depth - depth[::-1], outside & ~outside.all()), 1.0)
        share = where(outside.all(), 2.0, share)
        return where(share > lost, share, lost), where(share > lost, index, sides)

    def while_it_may_pass(found: tuple[Array, ...], index: Array) -> tuple[Array, ...]:
        return when((index < face.count) & (found[0].sum() <= 1), lambda x: visit(x, index), found)

    start = jnp.zeros(2, ends.dtype), jnp.full(2, _UNCUT, np.int32)
    lost, sides = fold(while_it_may_pass, start, len(face.corners) - 1)
    return sides, lost.sum() <= 1


def cut(end: Array, other: Array, face: Polygon, side: Array) -> Array:
    """An end of a line, moved towards the other as far as the side that cuts it."""
    corner, inward = _side(face, jnp.maximum(side, 0), face.normal)
    depth, rise = dot(end - corner, inward), dot(other - end, inward)
    share = divide(-depth, rise, (side != _UNCUT) & (rise > 0))
    return end + where(share > 1, 1.0, share) * (other - end)


class _Corner(NamedTuple):
    """Of the overlap: a cut end of the incident polygon's side, or a corner of the face."""

    end: Array  # The incident corner, or -1.
    other: Array  # The one at its side's other end.
    side: Array  # Of the face.


def _place(corner: _Corner, incident: Polygon, face: Polygon) -> Array:
    end, other = (take(incident.corners, jnp.maximum(i, 0)) for i in corner[:2])
    below, slope = (
        take(face.corners, jnp.maximum(corner.side, 0)),
        dot(incident.normal, face.normal),
    )
    height = divide(dot(end - below, incident.normal), slope, slope < -1e-3)
    return where(corner.end < 0, below + height * face.normal, cut(end, other, face, corner.side))


def _overlap(incident: Polygon, face: Polygon, slack: Array) -> tuple[_Corner, Array]:
    """The corners that the overlap may have, and which it has."""
    size, present = len(face.corners) - 1, _in_use(incident)
    index = np.arange(size, dtype=np.int32)

    def side(index: Array) -> tuple[Array, Array]:
        ends = lax.dynamic_slice_in_dim(incident.corners, index, 2)
        return cutters(ends, face, slack, of_face)

    def covered(index: Array) -> Array:
        def visit(inside: Array, own: Array) -> Array:
            corner, inward = take(of_incident, own)
            return inside & (dot(take(face.corners, index) - corner, inward) > 0)

        return fold(visit, dot(incident.normal, face.normal) < -1e-3, size, only=present)

    of_face = _sides(face, face.normal)
    sides, passes = collect(side, size, only=present)
    is_cut = (passes & (sides != _UNCUT).T) | (present & ~passes)
    may_cover = is_cut.any() & (incident.count > 2)
    of_incident = _sides(incident, face.normal, may_cover)
    inside = collect(covered, size, only=_in_use(face) & may_cover)
    corners = _Corner(
        np.concatenate([index, index + 1, np.full_like(index, -1)]),
        np.concatenate([index + 1, index, index]),
        jnp.concatenate([*sides.T, index]),
    )
    return corners, jnp.concatenate([passes, passes & is_cut[1], inside])


def _spread(points: Array, valid: Array, normal: Array, slack: Array) -> tuple[Array, Array]:
    """Five of the valid points, as indices, and whether each adds anything."""

    def best(score: Callable[[Array, Array], Array]) -> tuple[Best, Array]:
        def visit(best: Best, index: Array) -> Best:
            return best.versus(score(take(points, index), index.astype(slack.dtype)), index)

        found = fold(visit, Best.none(slack), len(points), only=valid)
        return found, take(points, found.which)

    def widest(width: Callable[[Array], Array]) -> tuple[Best, Array]:
        # A regular polygon is full of ties, which rounding must not decide.
        return best(lambda point, rank: width(point) * (1 - 1e-4 * rank) - slack)

    first, p = best(lambda point, rank: 1 / (1 + rank))
    second, q = widest(lambda point: norm(point - p))
    along = unit(q - p)
    third, r = widest(lambda point: norm(cross(along, point - p)))
    corners, up = jnp.stack([p, q, r]), unit(cross(along, r - p))
    outward = unit(cross(jnp.roll(corners, -1, axis=0) - corners, up))
    fourth, s = widest(lambda point: dot(point - corners, outward).max())
    kept = jnp.stack([own.score > 0 for own in (first, second, third, fourth)])
    kept &= jnp.stack([True, True, kept[1], kept[1] & kept[2]])

    def deepest_besides(held: Array, counts: Array) -> tuple[Best, Array]:
        def depth(point: Array, rank: Array) -> Array:
            repeats = (counts & (dot(point - held, point - held) <= slack**2)).any()
            return where(repeats, -np.inf, dot(p - point, normal) - 2e-4 * slack * rank)

        return best(depth)

    fifth, t = deepest_besides(four := jnp.stack([p, q, r, s]), kept)
    chosen = jnp.stack([own.which for own in (first, second, third, fourth, fifth)])
    depths, kept = dot(p - four, normal), jnp.append(kept, fifth.score > -np.inf)
    clearly_deeper = depths.max() + slack / 10

    def with_both_ends(chosen: Array) -> Array:
        sixth, _ = deepest_besides(jnp.stack([p, q, r, s, t]), kept)
        # By their numbers, as a contact keeps its load only while it keeps its place.
        one, other = jnp.minimum(fifth.which, sixth.which), jnp.maximum(fifth.which, sixth.which)
        changed = jnp.append(where(np.arange(4) == depths.argmin(), one, chosen[:4]), other)
        return where(sixth.score > clearly_deeper, changed, chosen)

    return when(kept.all() & (fifth.score > clearly_deeper), with_both_ends, chosen), kept


def points_over(incident: Polygon, face: Polygon, slack: Array) -> tuple[Array, Array]:
    """Five points (5, 3) of `incident` that lie over `face`, and which are valid.

    The others may be anywhere.
    """
    still = lax.stop_gradient((incident, face))
    corners, valid = _overlap(*still, slack)
    points = collect(lambda i: _place(take(corners, i), incident, face), len(valid), only=valid)
    chosen, kept = _spread(lax.stop_gradient(points), valid, still[1].normal, slack)
    return jax.vmap(take, (None, 0))(points, chosen), kept


def points_of(incident: Polygon, normal: Array, slack: Array) -> tuple[Array, Array]:
    """The same over a face without bounds."""
    corners, normal = lax.stop_gradient((incident.corners[:-1], normal))
    chosen, kept = _spread(corners, _in_use(incident), normal, slack)
    return jax.vmap(take, (None, 0))(incident.corners, chosen), kept
