"""How the coordinates move between impulses.

A loose body's spin stands for an angular momentum, so it belongs to one pose, and `carry` takes it
to another.
"""

from __future__ import annotations

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import (
    Array,
    Pose,
    angular,
    apply,
    apply_transposed,
    cross,
    dot,
    linear,
    where,
)
from jaxsim._model.motion import Configuration, Velocity
from jaxsim._model.stacking import indices
from jaxsim._model.types import Bodies, Model
from jaxsim._physics.loops import fill, fold, take, when

# (Half a step's turn)², rad², up to which a wobble can be followed. A faster body turns steadily.
_CONTRACTS = 0.3


def wobble(body: Bodies, rotation: Array, spin: Array) -> Array:
    """rad/s² by which a loose body's spin changes while its momentum stays."""
    axes = spatial.matrix(rotation)
    own = apply_transposed(axes, spin)
    return apply(axes, apply(body.inverse_inertia, cross(apply(body.inertia, own), own)))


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


def _advanced(configuration: Configuration, travel: Array) -> tuple[Array, Array]:
    """The angles and their remainders. A wheel's angle soon outgrows its steps in float32."""
    angles, remainders = configuration.angles, configuration.remainders
    if angles.dtype == np.float64:
        return angles + travel, remainders
    travel += remainders
    moved = angles + travel
    return moved, jax.lax.stop_gradient(travel - (moved - angles))


def root_glides(model: Model, velocity: Velocity) -> Array:
    """(slots, 3) m/s of the roots' positions. A tree's centre of mass follows its momentum."""
    forest = model.topology.forest

    def of_tree(_: Array, trunk: Array) -> Array:
        own = linear(take(velocity.momentum, take(forest.trunk_of, trunk)))
        return own * (1 / take(model.tree_mass, trunk))

    return fill(of_tree, linear(velocity.roots), forest.with_slots(forest.trunks)[:, ::-1])


@jax.jit
def drift(
    model: Model, configuration: Configuration, velocity: Velocity, duration: Array
) -> Configuration:
    """Where the scene is after `duration`, if loose bodies move freely and the rest steadily."""
    forest, pose = model.topology.forest, configuration.pose

    def moved(index: Array, slot: Array) -> Pose:
        body, (position, rotation) = take((model.bodies, pose), index)
        own = take(velocity.roots, slot)
        turned = _spin_freely(body, rotation, angular(own), duration)
        return Pose(position + duration * take(glides, slot), turned)

    def swung(ball: Array, dof: Array) -> Array:
        turn = spatial.by_vector(duration * jax.lax.dynamic_slice(velocity.rates, [dof], [3]))
        turned = spatial.compose(take(configuration.swings, ball), turn)
        return turned * jax.lax.rsqrt(dot(turned, turned))

    glides = root_glides(model, velocity)
    moving = np.intersect1d(forest.roots, forest.bodies_of("dynamic", "kinematic"))
    balls = np.column_stack([indices(range(len(forest.balls))), forest.balls])
    return Configuration(
        fill(moved, pose, forest.with_slots(moving)),
        *_advanced(configuration, duration * velocity.rates),
        fill(swung, configuration.swings, balls),
    )


@jax.jit
def carry(model: Model, old: Pose, new: Pose, velocity: Velocity) -> Velocity:
    """With the spins that have, at the new poses, the momentum that loose bodies had at the old."""
    forest = model.topology.forest
    if model.topology.is_planar:
        return velocity

    def carried(slot: Array, index: Array) -> Array:
        body, own = take(model.bodies, index), take(velocity.roots, slot)
        before, after = (spatial.matrix(take(pose.rotation, index)) for pose in (old, new))
        spin = apply_transposed(before, own[3:])
        momentum = apply(body.inertia, spin)
        change = apply_transposed(after, apply(before, momentum)) - momentum
        return jnp.append(own[:3], apply(after, spin + apply(body.inverse_inertia, change)))

    roots = fill(carried, velocity.roots, forest.with_slots(forest.loose)[:, ::-1])
    return dataclasses.replace(velocity, roots=roots)
