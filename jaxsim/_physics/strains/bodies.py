"""The strain of free bodies and their contacts."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, angular, clip, divide, dot, linear, norm, where
from jaxsim._physics.collision.haste import Haste
from jaxsim._physics.dynamics.drift import wobble
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import take, when
from jaxsim._physics.strains.measuring import CROSSING, MOST_PARTS, greatest, trusted

_TURN = 0.8  # rad of a free body. It can be followed up to 2.8.
_WOBBLE = 0.03  # rad: the same as `SWERVE` for a free body, which keeps its energy in any case.
_SAG = 0.02  # Of a body's size: its acceleration times dt², which is also the skin.
_SUNK = 0.1  # The same, of two shapes' inner radii.
_TUMBLE = 0.1  # rad of a shape that is near another.
_LOST_TUMBLE = 0.2  # The same, for the sake of the status.
_RACE = 0.025  # rad round a rim. A coin then keeps its energy to 0.1 % through 70 wobbles.
_ROUGH_RACE = 0.15  # The same, for the shortest parts.


def of_roots(kick: Kick) -> Array:
    """How fast they spin and wobble."""
    model, forest = kick.model, kick.model.topology.forest

    def measure(body: Array, slot: Array) -> Array:
        spin = angular(take(kick.new.roots, slot))

        def with_wobble(strain: Array) -> Array:
            change = wobble(*take((model.bodies, kick.posture.pose.rotation), body), spin)
            return jnp.maximum(strain, norm(change) * (1 / _WOBBLE))

        squared = dot(spin, spin)
        return when(squared * model.dt**2 > _WOBBLE / 4, with_wobble, squared * _TURN**-2)

    moving = np.intersect1d(forest.roots, forest.bodies_of("dynamic", "kinematic"))
    return greatest(kick, measure, forest.with_slots(moving))


def of_small_bodies(kick: Kick) -> Array:
    """The skin must be thin beside a loose body, and no kick may fling it past what is near."""
    model, forest = kick.model, kick.model.topology.forest

    def measure(body: Array, slot: Array) -> Array:
        own, change = take(model.bodies, body), linear(take(kick.acceleration.roots, slot))
        if kick.speculates is not None:  # Its contacts allow for any body's being stopped.
            old, new = (linear(take(x.roots, slot)) for x in (kick.old, kick.new))
            kept = clip(divide(dot(new, old), dot(old, old), dot(old, old) > 0), 0.0, 1.0)
            change = where(kick.speculates, (new - kept * old) * (1 / kick.duration), change)
        # A contact that catches it may give it five times its weight, to no harm.
        return jnp.maximum(dot(change, change) / 25, dot(own.gravity, own.gravity)) / own.size**2

    shaped = np.intersect1d(forest.loose, model.topology.pair_bodies)
    return jnp.sqrt(greatest(kick, measure, forest.with_slots(shaped))) * (1 / _SAG)


def _hastes(kick: Kick) -> Haste:
    """With a row for each contact set."""
    found: Haste = jax.tree.map(lambda *x: jnp.stack(x), *(x.haste for x in kick.gaps if x.haste))
    return found


def of_tumbling(kick: Kick) -> Array:
    """A contact is solved along one normal for the whole step. Impacts each have their own."""
    squared = _hastes(kick).tumbling.max() ** 2
    lost, lasts = squared * _LOST_TUMBLE**-2, kick.may_touch | kick.model.topology.is_inelastic
    lost = where(lasts, lost, trusted(kick, lost, MOST_PARTS))
    return jnp.maximum(trusted(kick, squared * _TUMBLE**-2), lost)


def of_thin_shapes(kick: Kick) -> Array:
    """A point must not sink through a wall that is thinner than the skin."""
    return kick.small.slow / (4 * kick.model.dt * _hastes(kick).narrowest.min()) * (1 / _SUNK)


def of_rims(kick: Kick) -> Array:
    """A rim that passes through level races at any speed, but for a moment only, and the points
    that hold its cap are then hardly higher. So this never sets the status."""
    squared = _hastes(kick).racing.max() ** 2
    finest = trusted(kick, squared * _ROUGH_RACE**-2, MOST_PARTS)
    return jnp.maximum(trusted(kick, squared * _RACE**-2), finest)


def of_crossings(kick: Kick) -> Array:
    """Pools are filled once a step, and without impacts that is how often gaps are looked at."""
    crossing = _hastes(kick).crossing.max()
    return crossing**2 * CROSSING**-2
