"""The speeds and lengths that count as small in one scene."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, Pose, linear, longest
from jaxsim._model.types import Model
from jaxsim._physics.constraints.rows import Rows
from jaxsim._physics.dynamics.kinematics import Twists


class Tolerances(NamedTuple):
    slow: Array  # m/s: what gravity adds in four steps. A slower approach is no impact.
    skin: Array  # m: within this of touching, a contact is left where it is.
    blur: Array  # m: the rounding error of a gap.
    push_out: Array  # m/s: the fastest that overlap is undone.
    noise: Array  # m/s: the rounding error of a velocity.
    trifle: Array  # N s: a smaller impulse in a kick is no load, but what a solve has left.
    margin: Array  # m: how near a gap must be to matter, on top of what the velocities close.
    dt: Array
    parts: Array  # Into which the step is split.
    falling: Twists | None  # The free acceleration, where there are other loads than gravity.

    def give(self, inner: Array) -> Array:
        """m that shapes of this inner radius may have sunk in, before the step was split."""
        return jnp.maximum(self.skin, jnp.minimum(self.skin * self.parts**2, 0.004 * inner))

    def of_row(self, rows: Rows, row: Array) -> Tolerances:
        """Loads that press a gap shut harder than gravity would take its place."""
        if self.falling is None:
            return self
        pressed = -4 * self.dt * lax.stop_gradient(rows.rate(row, self.falling)[0]) + 1e-6
        more = jnp.maximum(pressed - self.slow, 0)
        return self._replace(
            slow=self.slow + more,
            skin=self.skin + more * self.dt / 4,
            push_out=self.push_out + more / 4,
        )


def tolerances(
    model: Model, pose: Pose, twist: Array, falling: Twists | None, whole_step: Array
) -> Tolerances:
    dynamic = model.topology.forest.bodies_of("dynamic")
    rows = dynamic if len(dynamic) else np.zeros(1, np.int32)
    model, pose, twist, falling = lax.stop_gradient((model, pose, twist, falling))
    dt, size, rounding = model.dt, model.bodies.size[rows], 8 * jnp.finfo(twist.dtype).eps
    gravity = longest(model.bodies.gravity[rows])
    if model.lifts is not None:
        gravity = jnp.maximum(gravity, longest(model.lifts))
    slow = fastest = 4 * gravity * dt + 1e-6
    if falling is not None:
        fastest = jnp.maximum(slow, 4 * longest(linear(falling.bodies[rows])) * dt)
    blur = rounding * (jnp.abs(pose.position[rows]).max() + size.max())
    skin = slow * dt / 4 + blur
    # The second term, a fiftieth of a body a second, is for scenes without gravity.
    push_out = slow / 4 + 0.02 * size.min()
    noise = 4 * rounding * (fastest + jnp.abs(linear(twist[rows])).max())
    trifle = model.bodies.mass[rows].min() * (1e-7 * slow + noise)
    margin = 4 * skin + (2 * fastest - slow) * dt + model.touching
    if model.topology.tight_contacts:  # For long steps, whose usual skin could be seen.
        slow, skin = slow / 2, skin - 0.99 * slow * dt / 4
        # What is struck may move as fast as any.
        margin += 2.5 * dt * longest(linear(twist[rows]))
    parts = lax.stop_gradient(whole_step) / dt
    return Tolerances(slow, skin, blur, push_out, noise, trifle, margin, dt, parts, falling)
