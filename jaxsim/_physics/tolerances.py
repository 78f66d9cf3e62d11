"""The speeds and lengths that count as small in one scene."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsim._model.types import Model
from jaxsim._spatial import Array, Pose, norm


class Tolerances(NamedTuple):
    slow: Array  # m/s: what gravity adds in four steps. A slower approach is no impact.
    skin: Array  # m: within this of touching, a contact is left where it is.
    push_out: Array  # m/s: the fastest that overlap is undone.
    noise: Array  # m/s: the rounding error of a velocity.

    def margin(self, dt: Array) -> Array:
        """How near a gap must be to matter, on top of what the present velocities close."""
        return 4 * self.skin + self.slow * dt


def tolerances(model: Model, pose: Pose, twist: Array) -> Tolerances:
    dynamic = model.topology.bodies_of("dynamic")
    rows = dynamic if len(dynamic) else [0]
    bodies = jax.tree.map(lambda x: x[jnp.array(rows)], (model.bodies, pose.position, twist))
    (body, position, own), dt = jax.lax.stop_gradient((bodies, model.dt))
    rounding = 8 * jnp.finfo(twist.dtype).eps
    slow = 4 * norm(body.gravity).max() * dt + 1e-6
    skin = slow * dt / 4 + rounding * (jnp.abs(position).max() + body.size.max())
    # The second term, a fiftieth of a body a second, is for scenes without gravity.
    push_out = slow / 4 + 0.02 * body.size.min()
    return Tolerances(slow, skin, push_out, 4 * rounding * (slow + jnp.abs(own[:, :3]).max()))
