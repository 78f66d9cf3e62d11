"""Spheres and capsules against each other and against boxes.

Each slot is one point of a's core and the nearest point of b's. A capsule's core runs along its Y
axis, and places on it are signed distances from its centre.
"""

from __future__ import annotations

import jax.numpy as jnp

from jaxsim._math.spatial import Array, apply, apply_transposed, clip, divide, dot, unit, where
from jaxsim._physics.collision.shapes import Placed, Touch, against_plane
from jaxsim._physics.loops import when


def along_core(capsule: Placed, places: Array) -> Array:
    return capsule.centre + places[..., None] * capsule.axes[:, 1]


def _nearest_place(capsule: Placed, points: Array) -> Array:
    along = dot(points - capsule.centre, capsule.axes[:, 1])
    return clip(along, -capsule.half[1], capsule.half[1])


def _between(on_a: Array, on_b: Array) -> Touch:
    return Touch(unit(on_a - on_b), on_a, on_b, jnp.ones(len(on_a), bool))


def _against_capsule(points: Array, capsule: Placed) -> Touch:
    return _between(points, along_core(capsule, _nearest_place(capsule, points)))


def _against_box(points: Array, box: Placed) -> Touch:
    local = box.to_local(points)
    beyond = jnp.abs(local) - box.half
    # A point inside leaves by the nearest face.
    inside = (beyond <= 0).all(axis=-1, keepdims=True)
    face = jnp.arange(3) == beyond.argmax(axis=-1, keepdims=True)
    side = where(local < 0, -1.0, 1.0)
    nearest = where((beyond > 0) | (inside & face), side * box.half, local)
    normal = where(inside, side * face, unit(where(beyond > 0, side * beyond, 0.0)))
    return Touch(
        apply(box.axes, normal), points, box.to_world(nearest), jnp.ones(len(points), bool)
    )


def without_repeats(touch: Touch, capsule: Placed) -> Touch:
    """Of two ends and the closest point, drop those that add nothing."""
    gap, tolerance = touch.core_gap, 1e-4 * capsule.radius
    apart = jnp.abs(touch.on_a[0] - touch.on_a[1]).sum() > tolerance
    closer = gap[2] < gap[:2].min() - tolerance
    return touch._replace(valid=jnp.array([True, apart, closer]))


def sphere_sphere(a: Placed, b: Placed) -> Touch:
    return _between(a.centre[None], b.centre[None])


def sphere_capsule(a: Placed, b: Placed) -> Touch:
    return _against_capsule(a.centre[None], b)


def sphere_box(a: Placed, b: Placed) -> Touch:
    return _against_box(a.centre[None], b)


def sphere_halfspace(a: Placed, b: Placed) -> Touch:
    return against_plane(a.centre[None], b.centre, b.axes[:, 1])


def capsule_halfspace(a: Placed, b: Placed) -> Touch:
    ends = against_plane(along_core(a, jnp.array([-a.half[1], a.half[1]])), b.centre, b.axes[:, 1])
    return ends._replace(valid=jnp.array([True, a.half[1] > 1e-4 * a.radius]))


def nearest_on_line(start: Array, direction: Array, other_start: Array, other: Array) -> Array:
    """How far along a line, of unit `direction`, it comes closest to another; 0 if parallel."""
    cosine, apart = dot(direction, other), other_start - start
    sine_squared = 1 - cosine**2
    crossing = sine_squared > 64 * jnp.finfo(cosine.dtype).eps
    return divide(dot(apart, direction) - cosine * dot(apart, other), sine_squared, crossing)


def closest_points(a: Placed, b: Placed) -> tuple[Array, Array]:
    """The point of each of two capsules' cores that is closest to the other."""
    place = nearest_on_line(a.centre, a.axes[:, 1], b.centre, b.axes[:, 1])
    on_b = along_core(b, _nearest_place(b, along_core(a, clip(place, -a.half[1], a.half[1]))))
    return along_core(a, _nearest_place(a, on_b)), on_b


def capsule_capsule(a: Placed, b: Placed) -> Touch:
    """The two ends of the stretch where they lie side by side, and the closest point."""
    length = a.half[1]
    closest = nearest_on_line(a.centre, a.axes[:, 1], b.centre, b.axes[:, 1])
    guesses = along_core(a, jnp.array([-length, length, clip(closest, -length, length)]))
    places = _nearest_place(a, along_core(b, _nearest_place(b, guesses)))
    return without_repeats(_against_capsule(along_core(a, places), b), a)


def capsule_box(a: Placed, b: Placed) -> Touch:
    """The two ends of the stretch that lies over the nearest face, and the closest point."""
    start, direction = b.to_local(a.centre), apply_transposed(b.axes, a.axes[:, 1])
    length = a.half[1]
    reach = length * jnp.abs(direction)
    within = jnp.abs(start) + reach <= b.half
    over_one_face = (within.sum() == 2) & (within | (jnp.abs(start) > reach)).all()
    places = when(
        ~over_one_face,
        lambda _: _places_near_edges(start, direction, length, b.half),
        jnp.array([-length, length, length]),
    )
    return without_repeats(_against_box(along_core(a, places), b), a)


def _places_near_edges(start: Array, direction: Array, length: Array, half: Array) -> Array:
    """`capsule_box`'s three places on a core, given in the frame of a box of `half` sides."""
    slanted = jnp.abs(direction) > 1e-6
    reach = where(direction < 0, -half, half)
    enters, leaves = (
        clip(
            where(slanted, divide(side * reach - start, direction, slanted), side * length),
            -length,
            length,
        )
        for side in (-1, 1)
    )

    # Half the slope of the squared distance rises along the core, linearly between these knots.
    knots = jnp.concatenate([jnp.array([-length, length]), enters, leaves])
    points = start + knots[:, None] * direction
    slopes = dot(points - clip(points, -half, half), direction)
    low = (-length, slopes[0])
    high = (length, slopes[1])
    for knot in zip(knots[2:], slopes[2:], strict=True):
        low = _pick((knot[1] <= 0) & (knot[0] > low[0]), knot, low)
        high = _pick((knot[1] > 0) & (knot[0] < high[0]), knot, high)
    rise = high[1] - low[1]
    share = where(high[1] <= 0, 1.0, clip(divide(-low[1], rise, rise > 1e-9 * length), 0.0, 1.0))
    closest = low[0] + share * (high[0] - low[0])

    across = jnp.arange(3) != (jnp.abs(start + closest * direction) - half).argmax()
    first = where(across, enters, -length).max()
    last = where(across, leaves, length).min()
    ends = where(first < last, jnp.array([first, last]), jnp.array([-length, length]))
    return jnp.append(ends, closest)


def _pick(
    condition: Array, new: tuple[Array, Array], old: tuple[Array, Array]
) -> tuple[Array, Array]:
    return where(condition, new[0], old[0]), where(condition, new[1], old[1])
