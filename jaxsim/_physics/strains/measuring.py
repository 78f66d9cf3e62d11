"""What the measures of strain share."""

from __future__ import annotations

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import fold

SWERVE = 0.004  # rad: angular acceleration times dt². Whipping chains then keep 1 % of energy.
PHASE = 0.1  # rad of a vibration, whose energy then swings by 0.25 %.
CROSSING = 0.5  # Of two shapes' inner radii.
MOST_PARTS = 256  # Of a step.
ROUGH_PARTS = 64  # The most that are taken where the status does not depend on them.


def greatest(kick: Kick, measure: Callable[..., Array], over: np.ndarray) -> Array:
    zero = jnp.zeros_like(kick.duration)
    return fold(lambda most, *row: jnp.maximum(most, measure(*row)), zero, over)


def asking_for(parts: int) -> float:
    """The strain, times a whole step squared, that is met with just so many parts."""
    return (0.49 * parts) ** 2  # They aim at half the length that a measure allows.


def trusted(kick: Kick, strain: Array, parts: int = ROUGH_PARTS) -> Array:
    """A measure that asks for shorter parts, up to so many, but does no harm without them."""
    most = jnp.minimum(8 / kick.model.dt**2, asking_for(parts) / kick.step.dt**2)
    return jnp.minimum(strain, most)
