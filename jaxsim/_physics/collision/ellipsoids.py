"""Ellipsoids against rays, height fields and, at one point, the other convex shapes.

The contact's normal is the one along which the gap is greatest, which holds for overlap too. It
belongs to a face of the other shape, or to a smooth *feature*, where Newton's method finds it.

One that is sunk by about its least radius may be pushed out by a longer way than the shortest.
"""

from __future__ import annotations

from typing import NamedTuple

import jax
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
    matmul,
    norm,
    unit,
    where,
)
from jaxsim._model.shapes import Shapes
from jaxsim._physics.collision.field_parts import Parts
from jaxsim._physics.collision.shapes import Placed, Touch, against_plane, choose
from jaxsim._physics.collision.solids import (
    Best,
    Cylinder,
    Faced,
    Polytope,
    Solid,
    across,
    separation,
)
from jaxsim._physics.collision.stretches import Stretch, within
from jaxsim._physics.loops import fold, take, when

_MOST_TRIALS = 60
_LONGEST_TURN = 0.5  # rad of the normal, in one trial.
_SETTLED = 0.01  # rad: a normal that Newton's method would still turn by more is left alone.
_DEEP = 0.25  # Of the ball inside the thinner shape.

# The spreads of two shapes, the way from one's centre to the other's, and a feature's `along`.
_Problem = tuple[list[Array], Array, Array]


class Ellipsoid(Solid):
    @property
    def spread(self) -> Array:
        """(3, 3) m². It reaches √(n · spread n) from its centre, along a unit vector n."""
        return matmul(self.shape.axes * self.shape.half**2, self.shape.axes.T)

    def shrunk(self, vector: Array) -> Array:
        """In the frame and to the scale that make it the unit ball."""
        return apply_transposed(self.shape.axes, vector) / self.shape.half

    def support(self, direction: Array) -> Array:
        half = self.shape.half
        return self.shape.to_world(half * unit(half * apply_transposed(self.shape.axes, direction)))


class Feature(NamedTuple):
    """A point or an endless line, grown by an ellipsoid that may be flat, as a rim is."""

    point: Array  # (3,)
    along: Array  # (3,) unit, or zero for a point.
    spread: Array | None = None  # (3, 3) m², as `Ellipsoid.spread`.


def _reach(spread: Array, normal: Array) -> tuple[Array, Array]:
    """From an ellipsoid's centre to its farthest point along a normal; and 1 / that height."""
    stretched = apply(spread, normal)
    squared = dot(stretched, normal)
    usable = squared > jnp.finfo(squared.dtype).eps ** 2 * jnp.abs(spread).sum()
    scale = divide(1.0, jnp.sqrt(where(usable, squared, 1.0)), usable)
    return stretched * scale, scale


def _newton(spreads: list[Array], apart: Array, along: Array, normal: Array) -> tuple[Array, Array]:
    """The gap along a normal that lies across `along`, and the turn (3,) to the greatest one."""
    is_line = dot(along, along) > 0
    aslant = where(jnp.abs(normal[0]) < 0.7, *np.eye(2, 3, dtype=np.float32))
    first = unit(cross(normal, where(is_line, along, aslant)))
    tangents = jnp.stack([first, where(is_line, 0.0, cross(normal, first))])
    radii = 0.0  # (2, 2) m: the sum of the radii of curvature.
    for spread in spreads:
        arm, scale = _reach(spread, normal)
        aside, apart = apply(tangents, arm), apart - arm
        radii += scale * (apply(tangents, apply(spread, tangents)) - aside[:, None] * aside)
    gap, slope = dot(apart, normal), apply(tangents, apart)
    (p, q), (_, r) = jnp.asarray(radii)
    r = where(is_line, p, r)
    # Deeper than a radius of curvature the gap is not concave, and so the step leaves it out.
    concave = (p + gap > 0) & ((p + gap) * (r + gap) - q**2 > 1e-4 * (p * r - q**2))
    p, r = p + where(concave, gap, 0.0), r + where(concave, gap, 0.0)
    turn = jnp.stack([r * slope[0] - q * slope[1], p * slope[1] - q * slope[0]])
    return gap, dot(tangents.T, divide(turn, p * r - q**2, p * r > q**2))


def _posed(a: Ellipsoid, feature: Feature) -> _Problem:
    spreads = [a.spread] if feature.spread is None else [a.spread, feature.spread]
    return spreads, a.shape.centre - feature.point, feature.along


def _first_guess(a: Ellipsoid, point: Array, along: Array) -> Array:
    """The normal at which the ellipsoid would meet a point or a line if it grew or shrank."""
    apart = across(a.shrunk(a.shape.centre - point), unit(a.shrunk(along), (0, 0, 0)))
    return _across_line(apply(a.shape.axes, apart / a.shape.half), along)


def _across_line(normal: Array, along: Array) -> Array:
    aslant = where(jnp.abs(along[0]) < 0.7, *np.eye(2, 3, dtype=np.float32))
    normal = across(unit(normal), along)
    return unit(where(dot(normal, normal) > 1e-6, normal, across(aslant, along)))


@jax.jit
def _climb(spreads: list[Array], apart: Array, along: Array, normal: Array) -> Array:
    """Newton's method from a guess, with each turn shortened until it widens the gap."""
    eps = jnp.finfo(normal.dtype).eps
    rounding = 4 * eps * jnp.abs(apart).sum()

    def trial(state: tuple[Array, ...]) -> tuple[Array, ...]:
        normal, gap, turn, count = state
        tried = unit(normal + turn)
        new, further = _newton(spreads, apart, along, tried)
        further *= _LONGEST_TURN / jnp.maximum(norm(further), _LONGEST_TURN)
        kept = choose(new >= gap - rounding, (tried, new, further), (normal, gap, turn / 3))
        return *kept, count + 1

    def goes_on(state: tuple[Array, ...]) -> Array:
        *_, turn, count = state
        return (count == 0) | ((dot(turn, turn) > eps) & (count < _MOST_TRIALS))

    start = normal, jnp.full_like(rounding, -np.inf), jnp.zeros_like(normal), jnp.int32(0)
    return lax.while_loop(goes_on, trial, start)[0]


def _search(a: Ellipsoid, feature: Feature, guess: Array) -> Array:
    """The normal, with no derivative."""
    return _climb(*lax.stop_gradient((*_posed(a, feature), guess)))


def _widest(a: Ellipsoid, b: Solid, guesses: Array, along: Array) -> Array:
    """Of some directions (N, 3), turned to lie across a line, the one with the greatest gap.

    Shapes that overlap may have several ways out, and the search finds the one nearest its guess.
    """

    def visit(best: tuple[Array, Array], index: Array) -> tuple[Array, Array]:
        normal = _across_line(take(guesses, index), along)
        gap = separation(a, b, normal)
        return choose(gap > best[0], (gap, normal), best)

    return fold(visit, (Best.none(along).score, along), len(guesses))[1]


def _thin_ways(own: Ellipsoid) -> Array:
    """(2, 3) along its shortest axis."""
    axis = take(own.shape.axes.T, own.shape.half.argmin())
    return jnp.stack([axis, -axis])


def _polished(problem: _Problem, normal: Array) -> Array:
    """Two more steps change next to nothing, but give it its first and second derivatives."""

    def step(normal: Array, _: Array) -> Array:
        turn = _newton(*problem, normal)[1]
        return unit(normal + where(dot(turn, turn) < _SETTLED**2, turn, 0.0))

    return fold(step, unit(across(normal, problem[2])), 2)


def _touch(a: Ellipsoid, normal: Array, on_b: Array) -> Touch:
    """`on_b` is any point of the other's core that lies farthest along the normal."""
    return against_plane(a.support(-normal)[None], on_b, normal)


def against_feature(a: Ellipsoid, feature: Feature, guess: Array | None = None) -> Touch:
    guess = _first_guess(a, feature.point, feature.along) if guess is None else guess
    normal, on_b = _polished(_posed(a, feature), _search(a, feature, guess)), feature.point
    if feature.spread is not None:
        on_b += _reach(feature.spread, normal)[0]
    return _touch(a, normal, on_b)


def line_and_rim(line: Feature, own: Cylinder, cap: Array, guess: Array) -> Touch:
    """A rim is a flat ellipsoid. The normal points from the line to it."""
    centre = own.cap_centre(cap)
    problem = [own.disc], centre - line.point, line.along
    (disc,), apart, along = still = lax.stop_gradient(problem)
    if_touching = cross(along, apply(disc, cross(apart, along)))
    guesses = [_across_line(own, along) for own in (lax.stop_gradient(guess), if_touching)]
    gaps = [dot(own, apart - _reach(disc, own)[0]) for own in guesses]
    normal = _polished(problem, _climb(*still, where(gaps[0] > gaps[1], *guesses)))
    return against_plane((centre - _reach(own.disc, normal)[0])[None], line.point, normal)


def _part_of(rod: Placed, spread: Array | None, end: Array) -> Feature:
    """A rod's line if `end` is 0, and otherwise its end -1 or 1."""
    axis = rod.axes[:, 1]
    return Feature(rod.centre + end * rod.half[1] * axis, where(end == 0, axis, 0.0), spread)


class _Way(NamedTuple):
    """The best normal so far, and the part of a rod that it belongs to."""

    gap: Array
    normal: Array
    end: Array


def _search_rod(a: Ellipsoid, b: Solid, rod: Placed, spread: Array | None, hints: Array) -> _Way:
    """Along a rod of b's that is grown by a `spread`. All is frozen. `hints` (N, 3) are guesses."""

    def visit(best: _Way, end: Array) -> _Way:
        feature = _part_of(rod, spread, end)
        near, guesses = feature.point, [hints, _thin_ways(a)]
        if spread is not None:
            # A rim has a kink at its cap's normal. A guess that beats it stays clear of it.
            lowest = a.support(-end * rod.axes[:, 1])
            near += _reach(spread, lowest - near)[0] * jnp.abs(end)
            tilt = across(lowest - near, rod.axes[:, 1]) * a.shape.half.min()
            guesses.append(end * rod.axes[:, 1] * a.shape.half.max() ** 2 + tilt)
        guesses.append(_first_guess(a, near, feature.along))
        normal = _search(a, feature, _widest(a, b, jnp.vstack(guesses), feature.along))
        gap = separation(a, b, normal)
        return choose(gap > best.gap, _Way(gap, normal, end), best)

    return fold(visit, _no_way(a), np.array([0, -1, 1], np.int32))


def _no_way(a: Ellipsoid) -> _Way:
    return _Way(Best.none(a.shape.half).score, a.shape.axes[:, 1], jnp.int32(0))


def sphere_ellipsoid(a: Solid, b: Ellipsoid) -> Touch:
    return against_feature(b, Feature(a.shape.centre, jnp.zeros_like(a.shape.centre))).swapped()


def capsule_ellipsoid(a: Solid, b: Ellipsoid) -> Touch:
    core = a.frozen()
    _, normal, end = _search_rod(b.frozen(), core, core.shape, None, np.zeros((0, 3), np.float32))
    feature = _part_of(a.shape, None, end)
    return _touch(b, _polished(_posed(b, feature), normal), feature.point).swapped()


def ellipsoid_ellipsoid(a: Ellipsoid, b: Ellipsoid) -> Touch:
    first, second, none = a.frozen(), b.frozen(), jnp.zeros_like(b.shape.centre)
    apart = first.shape.centre - second.shape.centre
    guesses = [_first_guess(first, second.shape.centre, none), apart]
    guesses += [_thin_ways(first), _thin_ways(second)]
    guess = _widest(first, second, jnp.vstack(guesses), none)
    return against_feature(a, Feature(b.shape.centre, none, b.spread), guess)


def ellipsoid_halfspace(a: Ellipsoid, b: Solid) -> Touch:
    return _touch(a, b.shape.axes[:, 1], b.shape.centre)


def _by_edges(a: Ellipsoid, b: Polytope, by_face: Array) -> tuple[Array, Feature]:
    first, second = a.frozen(), b.frozen()
    least, most = first.shape.half.min(), first.shape.half.max()

    def bounds(edge: Array) -> Array:
        """(2,) on an edge's gap, from how much the ellipsoid would have to grow to meet it."""
        start, end = first.shrunk(second.shape.to_world(second.edge(edge)[0]) - first.shape.centre)
        share = clip(-dot(start, end - start) / dot(end - start, end - start), 0.0, 1.0)
        growth = norm(start + share * (end - start)) - 1
        return growth * where(growth > 0, jnp.stack([least, most]), jnp.stack([most, least]))

    none = Best.none(least)
    nearest = second.each_edge(lambda best, edge: best.versus(-bounds(edge)[1], edge), none)

    # In an overlap, the best way out may be over any edge that is nearer than that by a face.
    farthest = jnp.maximum(-nearest.score, -by_face)

    def visit(best: tuple[_Way, Array], edge: Array) -> tuple[_Way, Array]:
        def measure(best: tuple[_Way, Array]) -> tuple[_Way, Array]:
            normals = apply(second.shape.axes, second.edge(edge)[1])
            way = _search_rod(first, second, second.rod(edge), None, normals)
            return choose(way.gap > best[0].gap, (way, edge), best)

        return when((edge == nearest.which) | (bounds(edge)[0] <= farthest), measure, best)

    way, edge = second.each_edge(visit, (_no_way(first), nearest.which))
    return way.normal, _part_of(b.rod(edge), None, way.end)


def _by_side_or_rim(a: Ellipsoid, b: Cylinder) -> tuple[Array, Feature]:
    """A cylinder is its axis, grown by a disc."""
    first, second = a.frozen(), b.frozen()
    outward = (first.shape.centre - second.shape.centre)[None]
    _, normal, end = _search_rod(first, second, second.shape, second.disc, outward)
    return normal, _part_of(b.shape, b.disc, end)


def ellipsoid_faced(a: Ellipsoid, b: Faced) -> Touch:
    """Edges, sides and rims are searched only if the best face's point is beside it, or deep."""
    first, second = a.frozen(), b.frozen()

    def visit(best: Best, face: Array) -> Best:
        normal, offset = second.plane(face)
        lowest = first.support(-apply(second.shape.axes, normal))
        return best.versus(dot(normal, second.shape.to_local(lowest)) - offset, face)

    gap, face = second.each_face(visit, Best.none(first.shape.centre))
    normal, offset = b.plane(face)
    normal = apply(b.shape.axes, normal)
    by_face = _touch(a, normal, b.shape.centre + offset * normal)

    def beside(by_face: Touch) -> Touch:
        normal, feature = _by_edges(a, b, gap) if isinstance(b, Polytope) else _by_side_or_rim(a, b)
        normal = _polished(_posed(a, feature), normal)
        touch = _touch(a, normal, b.support(normal))
        return choose(touch.core_gap > gap, touch, by_face)

    foot = lax.stop_gradient(by_face.on_b[0])
    rounding = 8 * jnp.finfo(gap.dtype).eps * (jnp.abs(foot).max() + second.shape.half.max())
    is_deep = gap < -_DEEP * jnp.minimum(first.shape.inner, second.shape.inner)
    return when(is_deep | (second.height(foot)[0] > rounding), beside, by_face)


class EllipsoidParts(Parts):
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


def through_ellipsoid(shape: Shapes, start: Array, direction: Array) -> list[Stretch]:
    return [within(start / shape.half, direction / shape.half, 1.0)]
