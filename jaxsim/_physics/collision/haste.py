"""How fast the pairs of shapes that are near each other move, for their size."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, angular, cross, divide, dot, linear, longest, norm, where
from jaxsim._model.shapes import Kinds, traits_of
from jaxsim._physics.collision.moving import Moving
from jaxsim._physics.collision.solids import LEVEL, Solid, across, separation
from jaxsim._physics.loops import when

_DEPTH = 0.125  # Of the thinner shape's inner radius: how far a pair may sink in unseen.


class Haste(NamedTuple):
    """Of the pairs of shapes that are near. Those that are slow for their size may be left out."""

    horizon: Array  # () s within which none can pass through the other.
    crossing: Array  # () 1/s: the greatest speed of two, over the sum of their inner radii.
    narrowest: Array  # () m: the least such sum, but for 0.
    tumbling: Array  # () rad/s: the fastest that a shape turns another side to its neighbour.
    racing: Array  # () rad/s: the fastest that a point of contact travels round a rim.
    needs_timing: Array  # () bool: some pair may bounce, or is too fast to be speculative.


def no_haste(dtype: Any) -> Haste:
    return Haste._make([*(jnp.full((), x, dtype) for x in (np.inf, 0, np.inf, 0, 0)), np.False_])


class Pairing(NamedTuple):
    kinds: Kinds
    a: Moving
    b: Moving
    solids: tuple[Solid, Solid]
    normal: Array  # (3,) of the nearest slot.
    is_near: Array  # () bool: some slot may close within the step.


def thinner(a: Moving, b: Moving) -> Array:
    """m, of the two inner radii. A point or a half-space has none, and does not count."""
    least = jnp.minimum(a.shape.inner, b.shape.inner)
    return where(least > 0, least, a.shape.inner + b.shape.inner)


def _unseen_depth(a: Moving, b: Moving, skin: Array) -> Array:
    return _DEPTH * thinner(a, b) + skin


def _turning(is_axial: bool, own: Moving, normal: Array) -> Array:
    """m/s, a bound on how fast its turning moves its surface along a normal."""
    spin = angular(own.twist)
    speed = norm(cross(spin, normal)) * own.arm
    if not is_axial:
        return speed
    # About its axis it turns into itself, as a rolling pencil does.
    tilting = across(spin, own.shape.axes[:, 1])
    orbiting = norm(cross(spin - tilting, own.shape.centre - own.pivot))
    return jnp.minimum(speed, norm(cross(tilting, normal)) * own.arm + orbiting)


def _horizon(pair: Pairing, skin: Array, dt: Array) -> Array:
    """s for which it may move before it must be looked at again, or infinity beyond a step.

    Its slots may not be where it will meet. But the gap along any normal bounds the distance, so
    sliding may just close that, and turning may go a little deeper.
    """
    kinds, a, b, (first, second), normal, _ = pair
    gap, depth = separation(first, second, normal), _unseen_depth(a, b, skin)
    sliding = dot(normal, linear(b.twist - a.twist))
    turning, unturned = 0.0, gap
    sides = (a, first, -normal), (b, second, normal)
    for traits, (own, whole, way) in zip(traits_of(kinds), sides, strict=True):
        rate = _turning(traits.is_axial, own, normal)
        most = own.arm - dot(way, whole.support(way) - own.pivot)  # That any turn could add.
        turning, unturned = turning + rate, unturned - where(rate > 0, most, 0.0)

    def time(room: Array, speed: Array) -> Array:
        soon = (speed > 0) & (speed * dt > room)
        return where(soon, divide(room, speed, soon), np.inf)

    wait = time(where(gap > 0, gap, 0.0) + depth, sliding + turning)
    however_turned = where(unturned + depth > 0, time(unturned + depth, sliding), 0.0)
    wait = where(however_turned > wait, however_turned, wait)
    # Turning may undo the sliding, as at the end of a toppling stick. Stops that were timed by
    # sliding alone would then follow each other without end.
    touching = time(gap, sliding - turning)
    closes = (gap > skin) & (sliding * dt > gap + depth)
    return where(closes & (touching < wait), touching, wait)


def _tumbling(is_axial: bool, own: Moving, normal: Array) -> Array:
    spin = angular(own.twist)
    if is_axial:
        spin = across(spin, own.shape.axes[:, 1])
    return norm(cross(spin, normal)) * divide(own.arm, own.arm + own.shape.radius, own.arm > 0)


def _racing(a: Moving, normal: Array) -> Array:
    """rad/s at which the lowest point of a cylinder travels round its rim."""
    axis = a.shape.axes[:, 1]
    swept, tilt = cross(axis, cross(angular(a.twist), axis)), cross(axis, normal)
    return jnp.abs(dot(swept, normal)) / (dot(tilt, tilt) + LEVEL**2)


def hastened(haste: Haste, pair: Pairing, restitution: Array, skin: Array, dt: Array) -> Haste:
    """With one more pair."""
    assert pair.kinds[1] != "heightfield", "only scenes without timed impacts have height fields"
    a, b, normal = lax.stop_gradient((pair.a, pair.b, pair.normal))
    traits = traits_of(pair.kinds)
    width = a.shape.inner + b.shape.inner

    def look_ahead(haste: Haste) -> Haste:
        wait = _horizon(pair, skin, dt)
        speed = norm(linear(a.twist - b.twist)) + sum(
            norm(angular(x.twist)) * x.arm for x in (a, b)
        )
        turns = [_tumbling(x.is_axial, own, normal) for x, own in zip(traits, (a, b), strict=True)]
        return haste._replace(
            horizon=where(wait < haste.horizon, wait, haste.horizon),
            crossing=jnp.maximum(divide(speed, width, width > 0), haste.crossing),
            tumbling=jnp.maximum(where(pair.is_near, jnp.maximum(*turns), 0.0), haste.tumbling),
        )

    haste = when(a.travel + b.travel > _unseen_depth(a, b, skin), look_ahead, haste)
    racing = where(pair.is_near, _racing(a, normal), 0.0) if traits[0].has_rim else 0.0
    is_fast = a.travel + b.travel >= thinner(a, b)
    return haste._replace(
        narrowest=jnp.minimum(where(width > 0, width, np.inf), haste.narrowest),
        racing=jnp.maximum(racing, haste.racing),
        needs_timing=haste.needs_timing | is_fast | (pair.is_near & (restitution > 0)),
    )


def glimpsed(haste: Haste, pair: Pairing, slip: Array, swing: Array, is_jointed: bool) -> Haste:
    """The same where no stops are made, from the `slip` and `swing` (slots, 3) of a pair.

    A gap is closed along one normal, at any speed, unless that normal swings. The rim of a limb
    cannot wobble as a coin's does.
    """
    kinds, (a, b, normal) = pair.kinds, lax.stop_gradient((pair.a, pair.b, pair.normal))
    traits, (slip, swing) = traits_of(kinds), lax.stop_gradient((slip, swing))
    if is_jointed and traits[0].is_rod and kinds[1] == "halfspace":
        return haste

    def note(haste: Haste) -> Haste:
        width, speed = a.shape.inner + b.shape.inner, norm(slip[0])
        crossing = divide(speed, width, width > 0)
        if kinds[1] != "heightfield":  # Whose next face may have any normal.
            crossing = jnp.minimum(crossing, longest(swing))
        shapes = zip(traits, (a, b), strict=True)
        turns = [_tumbling(x.is_axial, own, normal) for x, own in shapes if not x.is_rod]
        racing = _racing(a, normal) if traits[0].has_rim and not is_jointed else 0.0
        return haste._replace(
            crossing=jnp.maximum(crossing, haste.crossing),
            tumbling=functools.reduce(jnp.maximum, turns, haste.tumbling),
            racing=jnp.maximum(racing, haste.racing),
        )

    return when(pair.is_near, note, haste)
