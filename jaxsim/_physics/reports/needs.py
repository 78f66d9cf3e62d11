"""How the links accelerate, and what their joints and contacts must give them for that."""

from __future__ import annotations

import jax.numpy as jnp

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, cross, join, linear
from jaxsim._model.types import Model
from jaxsim._physics.dynamics.applied import coasting_impulse
from jaxsim._physics.dynamics.drift import wobble
from jaxsim._physics.dynamics.kinematics import bend
from jaxsim._physics.dynamics.links import (
    angular_momentum,
    arm_of,
    link_poses,
    link_twists,
    momentum,
)
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import collect, take
from jaxsim._physics.reports.tendons import tendon_wrenches


def link_accelerations(kick: Kick) -> Array:
    """(N, 6) of each link's centre of mass and of its spin."""
    model, pose, now = kick.model, kick.posture.pose, kick.now
    changes, spins = kick.twists(kick.acceleration).bodies, angular(now.roots)
    if model.topology.forest.dofs:
        spins, bends = bend(model, kick.posture, now)
        changes += bends
    if model.topology.is_planar:
        return changes

    def accelerate(link: Array) -> Array:
        body, arm = arm_of(model, pose, link)
        own, rotation, spin, change = take((model.bodies, pose.rotation, spins, changes), body)
        # A kick changes a loose body's momentum. Its spin also changes without one, if it wobbles.
        change = spatial.twist_at(
            join(linear(change), angular(change) + wobble(own, rotation, spin)), arm
        )
        return join(linear(change) + cross(spin, cross(spin, arm)), angular(change))

    return collect(accelerate, len(model.topology.links))


def link_momenta(model: Model, pose: Pose, twists: Array) -> Array:
    """(N, 6) at these twists of the bodies."""
    found = (model.links, link_poses(model, pose).rotation, link_twists(model, pose, twists))
    return collect(lambda link: momentum(*take(found, link)), len(model.topology.links))


def coasting_wrenches(kick: Kick) -> Array:
    """(N, 6) N and N m of gravity, and of the drag that takes a share of each link's velocity."""
    model, pose = kick.model, kick.posture.pose
    twists = link_twists(model, pose, kick.lagging.bodies)
    found = (model.links, link_poses(model, pose).rotation, twists)

    def wrench(link: Array) -> Array:
        return coasting_impulse(model, *take(found, link), kick.duration) / kick.duration

    return collect(wrench, len(model.topology.links))


def retention_wrenches(kick: Kick) -> Array:
    links, wrenches = kick.model.links, coasting_wrenches(kick)
    return join(linear(wrenches) - links.mass[:, None] * links.gravity, angular(wrenches))


def outer_wrenches(kick: Kick) -> list[tuple[str, Array]]:
    """(N, 6) on the links of pushes, loads, fluid and tendons, each with its kind of force."""
    applied = kick.applied
    parts = [("applied", kick.pushes.mean(kick.memory)), *tendon_wrenches(kick).items()]
    parts += [] if applied.drag is None else [("drag", applied.drag[0])]
    return parts + ([] if applied.loading is None else list(applied.loading.wrenches.items()))


def needed_in(kick: Kick) -> Array | None:
    """(N, 6) the impulses of a kick's reactions on each link, if there are trees."""
    if not kick.model.topology.forest.hung:
        return None
    outer = coasting_wrenches(kick) + sum(wrenches for _, wrenches in outer_wrenches(kick))
    return kick.duration * (inertial_wrenches(kick) - outer)


def inertial_wrenches(kick: Kick) -> Array:
    """(N, 6) N and N m: how fast each link's momentum changes, about its centre of mass."""
    model, pose = kick.model, kick.posture.pose
    spins = angular(link_twists(model, pose, kick.twists(kick.now).bodies))
    found = (model.links, link_poses(model, pose).rotation, link_accelerations(kick), spins)

    def inertial(link: Array) -> Array:
        own, rotation, change, spin = take(found, link)
        gyroscopic = cross(spin, angular_momentum(own, rotation, spin))
        return momentum(own, rotation, change) + join(jnp.zeros_like(linear(change)), gyroscopic)

    return collect(inertial, len(model.topology.links))
