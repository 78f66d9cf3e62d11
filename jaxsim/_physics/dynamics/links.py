"""The links, as they ride on their bodies."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, apply, apply_transposed, join, linear
from jaxsim._model.stacking import indices
from jaxsim._model.types import Bodies, Links, Model
from jaxsim._physics.loops import add_to, collect, fold, take


def angular_momentum(own: Bodies | Links, rotation: Array, spin: Array) -> Array:
    if spatial.is_planar(rotation):
        return apply(own.inertia, spin)
    axes = spatial.matrix(rotation)
    return apply(axes, apply(own.inertia, apply_transposed(axes, spin)))


def momentum(own: Bodies | Links, rotation: Array, twist: Array) -> Array:
    return join(own.mass * linear(twist), angular_momentum(own, rotation, angular(twist)))


def arm_of(model: Model, pose: Pose, link: Array) -> tuple[Array, Array]:
    """A link's body, and the way from that one's centre of mass to its own."""
    body = take(model.topology.forest.body_of, link)
    return body, spatial.rotate(take(pose.rotation, body), take(model.links.seat.position, link))


def link_poses(model: Model, pose: Pose) -> Pose:
    forest = model.topology.forest
    if not forest.has_riders:
        return pose

    def place(link: Array) -> Pose:
        return take(pose, take(forest.body_of, link)).then(take(model.links.seat, link))

    return collect(place, len(forest.links))


def link_twists(model: Model, pose: Pose, twists: Array) -> Array:
    """(N, 6) from those of the bodies."""
    if not model.topology.forest.has_riders:
        return twists

    def move(link: Array) -> Array:
        body, arm = arm_of(model, pose, link)
        return spatial.twist_at(take(twists, body), arm)

    return collect(move, len(model.topology.links))


def on_bodies(model: Model, pose: Pose, wrenches: Array) -> Array:
    """(B, 6) from wrenches on the links."""
    forest = model.topology.forest
    if not forest.has_riders:
        return wrenches

    def add(totals: Array, link: Array) -> Array:
        body, arm = arm_of(model, pose, link)
        return add_to(totals, body, spatial.wrench_from(take(wrenches, link), arm))

    return fold(add, jnp.zeros_like(wrenches[: len(forest.bodies)]), len(forest.links))


def members(model: Model, bodies: np.ndarray) -> np.ndarray:
    """The links of these bodies that may have mass."""
    links = model.topology.links_of("dynamic")
    return indices(links[np.isin(model.topology.forest.body_of[links], bodies)])
