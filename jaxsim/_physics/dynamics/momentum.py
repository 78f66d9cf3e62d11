"""The momentum of floating trees.

A step in joint coordinates keeps it only to second order. So it is summed apart, from the outer
impulses, and each tree is moved as one rigid body by the little that it takes to agree.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, angular, apply, cross, dot, join, linear, where
from jaxsim._model.motion import Velocity
from jaxsim._model.types import Model
from jaxsim._physics.dynamics.inertia import Inertia, Whitened, unwhiten
from jaxsim._physics.dynamics.kinematics import Posture, over_floating, spread, upper
from jaxsim._physics.loops import add_to, fold, put, take


def _arm(posture: Posture, body: Array, tree: Array, trunk: Array) -> Array:
    """From a tree's centre of mass to that of one of its bodies."""
    position = posture.pose.position
    return take(position, body) - take(position, trunk) - take(posture.centres, tree)


def about_centres(model: Model, posture: Posture, wrench_on: Callable[[Array], Array]) -> Array:
    """(T, 6): the sum of a wrench on each body of each tree."""

    def add(totals: Array, body: Array, tree: Array, trunk: Array) -> Array:
        arm = _arm(posture, body, tree, trunk)
        return add_to(totals, tree, spatial.wrench_from(wrench_on(body), arm))

    shape = len(model.topology.forest.trunks), model.topology.freedoms
    return over_floating(model, add, jnp.zeros(shape, model.dt.dtype))


def body_momentum(model: Model, posture: Posture, body: Array, twist: Array) -> Array:
    """Of a body in a tree."""
    mass, inertia = take((model.bodies.mass, posture.inertia), body)
    return join(mass * linear(twist), apply(upper(inertia), angular(twist)))


@jax.jit
def with_momentum(model: Model, posture: Posture, velocity: Velocity) -> Velocity:
    """With the `momentum` that its other parts have at this posture."""
    if not len(model.topology.forest.trunks):
        return velocity
    twists = spread(model, posture, velocity).bodies
    found = about_centres(
        model, posture, lambda body: body_momentum(model, posture, body, take(twists, body))
    )
    return dataclasses.replace(velocity, momentum=found)


def response(model: Model, inertia: Inertia, change: Whitened) -> Velocity:
    """The change of velocity that an instant's impulses make, with its `momentum`."""
    return with_momentum(model, inertia.posture, unwhiten(model, inertia, change))


@jax.jit
def shortfall(model: Model, posture: Posture, velocity: Velocity) -> Velocity:
    """What must be added to a velocity for its trees to have its `momentum`."""
    forest, nothing = model.topology.forest, jax.tree.map(jnp.zeros_like, velocity)
    if not len(forest.trunks):
        return nothing
    missing = velocity.momentum - with_momentum(model, posture, velocity).momentum
    is_locked, eye = np.isin(forest.leads, forest.locked), np.eye(3, dtype=np.float32)

    def add(totals: Array, body: Array, tree: Array, trunk: Array) -> Array:
        mass, inertia = take((model.bodies.mass, posture.inertia), body)
        arm = _arm(posture, body, tree, trunk)
        spread = dot(arm, arm) * eye - arm[:, None] * arm if len(arm) == 3 else dot(arm, arm)
        return add_to(totals, tree, jnp.triu(inertia + mass * spread))

    def mend(roots: Array, trunk: Array, slot: Array) -> Array:
        tree = take(forest.trunk_of, trunk)
        inertia, own, centre = take((inertias, missing, posture.centres), tree)
        spin = where(take(is_locked, trunk), 0.0, spatial.spin_of(inertia, angular(own)))
        speed = linear(own) * (1 / take(model.tree_mass, trunk)) - cross(spin, centre)
        return put(roots, slot, join(speed, spin))

    inertias = over_floating(model, add, jnp.zeros_like(posture.inertia[: len(forest.trunks)]))
    roots = fold(mend, nothing.roots, forest.with_slots(forest.trunks))
    return dataclasses.replace(nothing, roots=roots)
