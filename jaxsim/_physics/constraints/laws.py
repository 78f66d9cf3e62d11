"""Springs and dampers along one coordinate, taken implicitly through a kick.

They are centred in time, so second order, and stable along their axes at any gain. One that rings
splits the step. A well damped one that is too fast for the step must not, so a damper then acts
just late enough not to reverse the motion, and a damped spring late enough not to overshoot. A
damper also acts late on a joint whose last two kicks were opposite, as in a motion that moves next
to no mass, and in a run's first kick if it is strong.
"""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp

from jaxsim._math.spatial import Array, clip, divide, where

NO_GAIN = 1e-15  # kg: keeps the compliance of a row with neither stiffness nor damping finite.


class Timing(NamedTuple):
    """When in a kick a spring and a damper act."""

    duration: Array  # () s
    dt: Array
    lag: Array  # s by which the spring is taken later, which damps it.
    lateness: Array  # Of the damping: 0 acts on the old rate, and 1 on the new.


class Law(NamedTuple):
    """A force that is linear in a coordinate and its rate."""

    pull: Array  # At the present coordinate and no rate.
    stiffness: Array
    damping: Array

    def plus(self, other: Law) -> Law:
        return Law(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def timing(
        self, inertia: Array, dt: Array, owed: Array, ringing: Array = 0.0, sets_off: Array = False
    ) -> Timing:
        """Both terms are centred in time, which is second order and stable at any gain.

        What is too fast for the step would then ring. So a damper is taken just late enough not to
        reverse the motion, and a damped spring late enough not to overshoot. Several joints can
        share a motion with less inertia than any one has, which shows only by its `ringing`. As a
        run `sets_off` that is not yet known, so a damper that could ring is taken late.
        """
        _, stiffness, damping = self
        duration, held = owed + dt / 2, jnp.maximum(damping, 4 * inertia / dt)
        is_stiff = stiffness * dt > held
        softness = divide(1.0, stiffness, is_stiff)
        criticality = damping**2 * softness / (4 * inertia)  # The damping ratio, squared.
        lag = where(criticality < 1, criticality, 1.0) * (dt - held * softness)
        whole = duration * (damping + lag * stiffness)
        least = whole - inertia - stiffness * dt**2 / 4
        is_late = least * duration > whole * owed
        lateness = where(is_late, divide(least, whole, is_late), owed / duration)
        ringing = where(sets_off, clip(8 * damping * dt / inertia - 1, 0.0, 1.0), ringing)
        ringing = where(10 * stiffness * dt**2 < inertia, ringing, 0.0)  # Or the spring made it.
        return Timing(duration, dt, lag, lateness + (1 - lateness) * ringing)

    def added_inertia(self, timing: Timing) -> Array:
        """How much the impulse falls for each m/s that the kick adds to the rate."""
        damping = self.damping + timing.lag * self.stiffness
        return timing.duration * timing.lateness * damping + self.stiffness * timing.dt**2 / 4

    def impulse(self, timing: Timing, rate: Array, change: Array = 0.0) -> Array:
        damping = self.damping + timing.lag * self.stiffness
        return timing.duration * (self.pull - damping * rate) - self.added_inertia(timing) * change

    def as_row(self, timing: Timing, rate: Array) -> tuple[Array, Array]:
        """The bias and the compliance of a row that has this force, from the lagging `rate`."""
        compliance = 1 / (self.added_inertia(timing) + NO_GAIN)
        return -rate - compliance * self.impulse(timing, rate), compliance
