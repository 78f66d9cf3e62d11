"""The cheapest tests of whether two shapes may touch: by the balls and the rods round them.

A cylinder fills those, and its box, badly. So its pairs have a further test before their search.
"""

from __future__ import annotations

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, apply_transposed, clip, dot, norm, where
from jaxsim._model.shapes import Kinds, traits_of
from jaxsim._model.topology import PairGroup, Topology
from jaxsim._physics.collision.moving import Placements
from jaxsim._physics.collision.shapes import Placed
from jaxsim._physics.loops import fold, take

_PROJECTIONS = 2  # On each shape.

Test = Callable[[Placements, Array, Array, Array], Array]  # Of two shapes, within a margin.


def _balls(shapes: Placements, first: Array, second: Array, margin: Array) -> Array:
    (a, one), (b, other) = (take((shapes.centre, shapes.ball), own) for own in (first, second))
    return dot(a - b, a - b) < (one + other + margin) ** 2


def _rods(shapes: Placements, first: Array, second: Array, margin: Array) -> Array:
    """Along the line between points that are roughly nearest. Any line would be safe."""
    rods = shapes.centre, shapes.spine, shapes.model.shapes.spine_length, shapes.girth
    (a, along_a, half_a, one), (b, along_b, half_b, other) = take(rods, first), take(rods, second)
    apart, lean = a - b, dot(along_a, along_b)
    ahead_a, ahead_b = -dot(apart, along_a), dot(apart, along_b)

    on_a = clip((ahead_a + lean * ahead_b) / (1.001 - lean**2), -half_a, half_a)
    on_b = clip(ahead_b + lean * on_a, -half_b, half_b)
    line = apart + clip(ahead_a + lean * on_b, -half_a, half_a) * along_a - on_b * along_b
    gap = (
        dot(line, apart)
        - half_a * jnp.abs(dot(line, along_a))
        - half_b * jnp.abs(dot(line, along_b))
    )
    return (gap <= 0) | (gap**2 < dot(line, line) * (one + other + margin) ** 2)


def _rod_and_halfspace(shapes: Placements, first: Array, second: Array, margin: Array) -> Array:
    rods = shapes.centre, shapes.spine, shapes.model.shapes.spine_length, shapes.girth
    (a, along, half, one), (b, up, _, other) = take(rods, first), take(rods, second)
    return dot(a - b, up) - half * jnp.abs(dot(along, up)) < one + other + margin


def _nearest(has_rim: bool, shape: Placed, point: Array) -> Array:
    """The nearest point of a cylinder, or of any other shape's box."""
    local = shape.to_local(point)
    inside = clip(local, -shape.half, shape.half)
    if has_rim:
        radial = local * (shape.half[0] / jnp.maximum(norm(local[::2]), shape.half[0]))
        inside = where(np.array([True, False, True]), radial, inside)
    return shape.to_world(inside)


def has_rims(kinds: Kinds) -> bool:
    """A ball's contact with one costs no more than the test."""
    a, b = traits_of(kinds)
    return (a.has_rim or b.has_rim) and not a.is_ball and kinds[1] != "heightfield"


def rims_may_touch(kinds: Kinds, a: Placed, b: Placed, reach: Array) -> Array:
    """Along the line between points that are roughly nearest. Any line would be safe."""
    of_a, of_b = traits_of(kinds)

    def project(points: tuple[Array, Array], _: Array) -> tuple[Array, Array]:
        on_a = _nearest(of_a.has_rim, a, points[1])
        return on_a, _nearest(of_b.has_rim, b, on_a)

    # The cores' reaches, like the gap, are times the line's length.
    if kinds[1] == "halfspace":
        line, widths = b.axes[:, 1], 0.0
    else:
        on_a, on_b = fold(project, (a.centre, _nearest(of_b.has_rim, b, a.centre)), _PROJECTIONS)
        line = on_a - on_b
        widths = of_b.reach(b.half, 0.0, apply_transposed(b.axes, line))
    widths += of_a.reach(a.half, 0.0, apply_transposed(a.axes, line))
    return dot(line, a.centre - b.centre) - widths <= norm(line) * (reach + a.radius + b.radius)


def bounds_for(topology: Topology, group: PairGroup) -> list[Test]:
    """What cannot move is mostly a floor or a wall, which a ball or a rod fits badly."""
    if topology.is_planar or group.capacity or group.kinds[1] == "heightfield":
        return []
    if group.kinds[1] == "halfspace":
        return [_rod_and_halfspace]
    if (
        not np.isin(topology.pair_bodies[group.pairs], topology.forest.bodies_of("dynamic"))
        .all(axis=1)
        .any()
    ):
        return []
    return [_balls, _rods] if any(own.is_axial for own in traits_of(group.kinds)) else [_balls]


def needs_boxes(kinds: Kinds, bounds: list[Test]) -> bool:
    """Whether a test of the shapes' boxes could still rule a pair out."""
    return not bounds or not all(own.is_rod for own in traits_of(kinds))
