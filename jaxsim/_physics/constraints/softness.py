"""Rows that yield: soft contacts and limits, and equalities. `Give` has their law.

It is MuJoCo's: a spring and a damper on the gap, behind an impedance that grows with depth. Here
that is the rigid row with a compliance, centred in time, and scaled by the inverse masses in the
file's own pose.
"""

from __future__ import annotations

import jax.numpy as jnp

from jaxsim._math.spatial import Array, where
from jaxsim._model.types import Give
from jaxsim._physics.loops import when


def _impedance(give: Give, gap: Array) -> Array:
    """Two powers that meet at the `middle`, and are level at both ends."""
    share = jnp.minimum(jnp.abs(gap) / give.width, 1)
    is_first = share <= give.middle
    length = where(is_first, give.middle, 1 - give.middle)
    along = where(is_first, share, 1 - share) / length

    def raised(_: Array) -> Array:
        return where(along > 0, where(along > 0, along, 1.0) ** give.power, 0.0)

    rise = length * when(give.power != 2, raised, along**2)
    return give.shallow + where(is_first, rise, 1 - rise) * (give.deep - give.shallow)


def yielding(
    give: Give, gap: Array, rate: Array, owed: Array, dt: Array, share: Array = 1.0
) -> tuple[Array, Array]:
    """One row's bias and compliance, from its lagging `rate`, if it acts for a `share` of a kick.

    The damper is centred in time, and so is the spring, which makes both stable at any gain.
    """
    impedance = _impedance(give, gap)
    stiffness, damping = share * give.stiffness * impedance, share * give.damping
    lightness = 1 / (1 + damping * owed + stiffness * dt**2 / 4)
    change = -(owed + dt / 2) * (damping * rate + stiffness * gap) * lightness
    return -rate - change, give.inverse_mass * (1 / impedance - 1) * lightness


def scaled(give: Give, scale: Array) -> Give:
    """For rows that measure `scale` times the coordinate."""
    return give._replace(inverse_mass=give.inverse_mass * scale**2, width=give.width * abs(scale))
