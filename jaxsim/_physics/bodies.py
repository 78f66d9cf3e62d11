"""Free rigid bodies: how they answer an impulse, and how they move between impulses.

A *twist* is a linear and an angular velocity in one vector of six, in the world frame. Its angular
part stands for an angular momentum, so it belongs to one pose, and `carry` takes it to another.
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsim import _spatial as spatial
from jaxsim._model.types import Bodies, Model
from jaxsim._physics.loops import fill, fold, take, when
from jaxsim._spatial import Array, Pose, apply, apply_transposed, cross, dot, matmul, where

# (Half a step's turn)², rad², up to which a wobble can be followed. A faster body turns steadily.
_CONTRACTS = 0.3


class Mobility(NamedTuple):
    linear: Array  # (N,) 1/kg
    angular: Array  # (N, 3, 3) inverse inertia, world frame.

    def respond(self, impulse: Array) -> Array:
        """One body's change of twist under each of the impulses (..., 6)."""
        turn = apply(self.angular, impulse[..., 3:])
        return jnp.concatenate([self.linear * impulse[..., :3], turn], axis=-1)


@jax.jit
def mobility_at(model: Model, pose: Pose) -> Mobility:
    def world_inverse_inertia(body: Array) -> Array:
        axes = spatial.matrix(take(pose.rotation, body))
        full = matmul(matmul(axes, take(model.bodies.inverse_inertia, body)), axes.T)
        return jnp.triu(full) + jnp.triu(full, 1).T

    zeros = jnp.zeros_like(model.bodies.inverse_inertia)
    angular = fill(world_inverse_inertia, zeros, model.topology.bodies_of("dynamic"))
    return Mobility(model.bodies.inverse_mass, angular)


def _spin_freely(body: Bodies, rotation: Array, spin: Array, duration: Array) -> Array:
    """The implicit midpoint rule on Euler's equations, which keeps the energy of a free body."""
    start = apply_transposed(spatial.matrix(rotation), spin)
    momentum, speed_squared = apply(body.inertia, start), dot(start, start)
    # The rule turns by 2 atan(x) for 2x, so its step is stretched by tan(x)/x, here in a Padé form.
    # A steady spin is then exact, up to 2.8 rad a step.
    x2 = spatial.clip(speed_squared * duration**2 / 4, 0.0, 2.0)
    half = duration / 2 * ((x2 - 105) * x2 + 945) / ((15 * x2 - 420) * x2 + 945)

    def iterate(count: int, guess: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        middle, change, last = guess
        for _ in range(count):
            change = cross(momentum + change, middle) * where(x2 < _CONTRACTS, half, 0.0)
            middle, last = start + apply(body.inverse_inertia, change), middle
        return middle, change, last

    guess = middle, _, last = iterate(3, (start, jnp.zeros_like(start), start))
    unsettled = dot(middle - last, middle - last) > 1e-12 * speed_squared
    middle, *_ = when(unsettled, lambda g: fold(lambda g, _: iterate(1, g), g, 16), guess)
    turned = spatial.compose(rotation, jnp.append(middle * half, 1))
    return turned * jax.lax.rsqrt(dot(turned, turned))


@jax.jit
def drift(model: Model, pose: Pose, twist: Array, duration: Array) -> Pose:
    """Where the bodies are after moving freely for `duration`."""

    def moved(index: Array) -> Pose:
        body, (position, rotation), own = take((model.bodies, pose, twist), index)
        return Pose(position + duration * own[:3], _spin_freely(body, rotation, own[3:], duration))

    return fill(moved, pose, model.topology.bodies_of("dynamic", "kinematic"))


@jax.jit
def carry(model: Model, old: Pose, new: Pose, twist: Array) -> Array:
    """The twists that have, at the new poses, the momentum that `twist` had at the old."""

    def carried(index: Array) -> Array:
        body, own = take((model.bodies, twist), index)
        before, after = (spatial.matrix(take(pose.rotation, index)) for pose in (old, new))
        spin = apply_transposed(before, own[3:])
        momentum = apply(body.inertia, spin)
        change = apply_transposed(after, apply(before, momentum)) - momentum
        return jnp.append(own[:3], apply(after, spin + apply(body.inverse_inertia, change)))

    return fill(carried, twist, model.topology.bodies_of("dynamic"))


def angular_momentum(body: Bodies, rotation: Array, spin: Array) -> Array:
    axes = spatial.matrix(rotation)
    return apply(axes, apply(body.inertia, apply_transposed(axes, spin)))


def coast(model: Model, twist: Array, duration: Array) -> Array:
    """The twists after gravity and drag have acted for `duration`, which ends half a step on."""

    def coasted(index: Array) -> Array:
        body, own = take((model.bodies, twist), index)
        fall = duration * body.gravity
        if model.topology.has_drag:
            own = own * jnp.repeat(body.retention**duration, 3)
            fall = fall * body.retention[0] ** (model.dt / 2)
        return jnp.append(own[:3] + fall, own[3:])

    return fill(coasted, twist, model.topology.bodies_of("dynamic"))
