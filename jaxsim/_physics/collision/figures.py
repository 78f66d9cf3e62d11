"""Discs, convex polygons and half-planes, in the plane.

Two figures are parted by the line of one side. Near a pair of corners several lines part them, and
the right one is the last to be crossed. So a box slides over the seam between two tiles, or onto
the tip of a wedge, without tripping.
"""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim._math.spatial import Array, apply, clip, divide, dot, left, norm, unit, where
from jaxsim._model.shapes import Sides
from jaxsim._physics.collision.shapes import Outlook, Placed, Touch, against_plane
from jaxsim._physics.loops import fold, take

# m: two points collide as if they were this wide together, or their impact would have no normal.
_POINTS_APART = 1e-6


def _sides(figure: Placed) -> Sides:
    """Its sides in the world."""
    start, normal, length = figure.outline
    return Sides(figure.to_world(start), apply(figure.axes, normal), length)


def _choose(condition: Array, one: Sides, other: Sides) -> Sides:
    return jax.tree.map(lambda x, y: where(condition, x, y), one, other)


def _best(sides: Sides, score: Callable[[Sides], Array]) -> tuple[Sides, Array]:
    def rated(index: Array) -> tuple[Sides, Array]:
        side = take(sides, index)
        return side, lax.stop_gradient(score(side))

    def visit(best: tuple[Sides, Array], index: Array) -> tuple[Sides, Array]:
        side, own = rated(index + 1)
        return _choose(own > best[1], side, best[0]), where(own > best[1], own, best[1])

    return fold(visit, rated(0), len(sides.length) - 1)


def _parting(sides: Sides, points: Array, shift: Array, slack: Array) -> tuple[Sides, Array]:
    """The side that best parts `points`, which move by `shift`, from its figure; and its score."""
    lead = 2 * jnp.abs(shift).sum()  # Puts every side that parts them ahead of any that does not.

    def score(side: Sides) -> Array:
        gap = dot(points - side.start, side.normal).min()
        return gap + where(gap > -slack, lead + dot(side.normal, shift), 0.0)

    return _best(sides, score)


def _ends_facing(sides: Sides, normal: Array) -> Array:
    """The ends (2, 2) of the side that faces most against `normal`, in order to its left."""
    side, _ = _best(sides, lambda side: -dot(side.normal, normal))
    return jnp.stack([side.start + side.length * left(side.normal), side.start])


def _against(points: Array, side: Sides) -> Touch:
    return against_plane(points, side.start, side.normal)


def disc_disc(a: Placed, b: Placed, outlook: Outlook) -> Touch:
    apart, missing = a.centre - b.centre, _POINTS_APART - a.radius - b.radius
    normal = unit(apart)
    on_b = b.centre + where(missing > 0, missing, 0.0) * normal
    # Points that start at the same place have no side to be on.
    valid = (missing <= 0) | (dot(apart, apart) > (_POINTS_APART / 2) ** 2)
    return Touch(normal[None], a.centre[None], on_b[None], valid[None])


def disc_halfplane(a: Placed, b: Placed, outlook: Outlook) -> Touch:
    return _against(a.centre[None], take(_sides(b), 0))


def polygon_halfplane(a: Placed, b: Placed, outlook: Outlook) -> Touch:
    edge = take(_sides(b), 0)
    return _against(_ends_facing(_sides(a), edge.normal), edge)


def disc_polygon(a: Placed, b: Placed, outlook: Outlook) -> Touch:
    is_point = a.radius <= outlook.slack
    shift = where(is_point, outlook.shift, 0.0)
    side, _ = _parting(_sides(b), a.centre[None], shift, outlook.slack)
    along = dot(a.centre - side.start, left(side.normal))
    corner = side.start + where(along < 0, 0.0, side.length) * left(side.normal)
    rounds = ((along < 0) | (along > side.length)) & ~is_point & (norm(a.centre - corner) > 0)
    by_corner = Sides(corner, unit(a.centre - corner), side.length)
    return _against(a.centre[None], _choose(rounds, by_corner, side))


def polygon_polygon(a: Placed, b: Placed, outlook: Outlook) -> Touch:
    """The side that faces the parting one, cut down to the stretch that lies over it."""
    of_a, of_b, (shift, slack) = _sides(a), _sides(b), outlook[:2]
    side_a, score_a = _parting(of_a, of_b.start, -shift, slack)
    side_b, score_b = _parting(of_b, of_a.start, shift, slack)
    on_a = score_a > score_b + slack
    side = _choose(on_a, side_a, side_b)
    ends = where(on_a, _ends_facing(of_b, side_a.normal), _ends_facing(of_a, side_b.normal))

    along = dot(ends - side.start, left(side.normal))
    span = along[1] - along[0]
    cut = divide(clip(along, 0.0, side.length) - along, span, span > slack)
    shares = clip(cut + jnp.arange(2, dtype=cut.dtype), 0.0, 1.0)
    touch = _against(ends[0] + shares[:, None] * (ends[1] - ends[0]), side)
    reach = slack + jnp.abs(dot(shift, left(side.normal)))
    over = (along[1] >= -reach) & (along[0] <= side.length + reach)
    touch = touch._replace(valid=touch.valid & over)
    # Reversed, so that a point keeps its slot whichever figure's side is chosen.
    swapped = Touch(-touch.normal, touch.on_b[::-1], touch.on_a[::-1], touch.valid)
    return jax.tree.map(lambda x, y: where(on_a, x, y), swapped, touch)
