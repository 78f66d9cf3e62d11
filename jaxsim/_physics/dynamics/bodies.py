"""Free rigid bodies: how they answer an impulse, and how they move between impulses.

A *twist* is a linear and an angular velocity in one vector, in the world frame. Its angular part
stands for an angular momentum, so it belongs to one pose, and `carry` takes it to another.

Throughout the engine, shapes are given for space. In the plane, a twist's 6 numbers become 3 and a
vector's 3 become 2: the locked directions are left out.
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsim._math import spatial
from jaxsim._math.spatial import (
    Array,
    Pose,
    angular,
    apply,
    apply_transposed,
    cross,
    dot,
    join,
    linear,
    matmul,
    where,
)
from jaxsim._model.types import Bodies, Model
from jaxsim._physics.loops import fill, fold, take, when

# (Half a step's turn)², rad², up to which a wobble can be followed. A faster body turns steadily.
_CONTRACTS = 0.3


class Mobility(NamedTuple):
    linear: Array  # (N,) 1/kg
    angular: Array  # (N, 3, 3) inverse inertia, world frame.

    def respond(self, impulse: Array) -> Array:
        """One body's change of twist under each of the impulses (..., 6)."""
        return join(self.linear * linear(impulse), apply(self.angular, angular(impulse)))


@jax.jit
def mobility_at(model: Model, pose: Pose) -> Mobility:
    if model.topology.is_planar:
        return Mobility(model.bodies.inverse_mass, model.bodies.inverse_inertia)

    def world_inverse_inertia(body: Array) -> Array:
        axes = spatial.matrix(take(pose.rotation, body))
        full = matmul(matmul(axes, take(model.bodies.inverse_inertia, body)), axes.T)
        return jnp.triu(full) + jnp.triu(full, 1).T

    zeros = jnp.zeros_like(model.bodies.inverse_inertia)
    angular = fill(world_inverse_inertia, zeros, model.topology.bodies_of("dynamic"))
    return Mobility(model.bodies.inverse_mass, angular)


def _spin_freely(body: Bodies, rotation: Array, spin: Array, duration: Array) -> Array:
    """The implicit midpoint rule on Euler's equations, which keeps the energy of a free body."""
    if spatial.is_planar(rotation):
        return spatial.in_plane(rotation[2] + duration * spin[0])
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
        turned = _spin_freely(body, rotation, angular(own), duration)
        return Pose(position + duration * linear(own), turned)

    return fill(moved, pose, model.topology.bodies_of("dynamic", "kinematic"))


@jax.jit
def carry(model: Model, old: Pose, new: Pose, twist: Array) -> Array:
    """The twists that have, at the new poses, the momentum that `twist` had at the old."""
    if model.topology.is_planar:
        return twist

    def carried(index: Array) -> Array:
        body, own = take((model.bodies, twist), index)
        before, after = (spatial.matrix(take(pose.rotation, index)) for pose in (old, new))
        spin = apply_transposed(before, own[3:])
        momentum = apply(body.inertia, spin)
        change = apply_transposed(after, apply(before, momentum)) - momentum
        return jnp.append(own[:3], apply(after, spin + apply(body.inverse_inertia, change)))

    return fill(carried, twist, model.topology.bodies_of("dynamic"))


def angular_momentum(body: Bodies, rotation: Array, spin: Array) -> Array:
    if spatial.is_planar(rotation):
        return apply(body.inertia, spin)
    axes = spatial.matrix(rotation)
    return apply(axes, apply(body.inertia, apply_transposed(axes, spin)))


def momentum(body: Bodies, rotation: Array, twist: Array) -> Array:
    return join(body.mass * linear(twist), angular_momentum(body, rotation, angular(twist)))


def respond_all(mobility: Mobility, impulses: Array) -> Array:
    """Every body's change of twist under its own impulse (N, 6)."""
    return jax.vmap(Mobility.respond)(mobility, impulses)


def coast(model: Model, twist: Array, duration: Array) -> Array:
    """The twists after gravity and retention have acted for `duration`, to half a step on."""

    def coasted(index: Array) -> Array:
        body, own = take((model.bodies, twist), index)
        fall = duration * body.gravity
        if model.topology.has_retention:
            own = own * jnp.repeat(body.retention**duration, 3)
            fall = fall * body.retention[0] ** (model.dt / 2)
        return join(linear(own) + fall, angular(own))

    return fill(coasted, twist, model.topology.bodies_of("dynamic"))
