"""The terms of `M a + bias = force` in joint space, and Jacobians, at one instant."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import (
    Array,
    Pose,
    angular,
    apply,
    cross,
    dot,
    join,
    linear,
    matmul,
    twist_at,
)
from jaxsim._model.coordinates import Layout, layout_of
from jaxsim._model.topology import Topology
from jaxsim._physics.reports.joint_space import (
    Motion,
    axes_of,
    base_twists,
    qvel,
    site,
    summed_down,
)
from jaxsim._physics.reports.linkage import Linkage, up_the_trees


def _moves(layout: Layout, link: Array) -> Array:
    """(..., nv): whether each degree of freedom moves each of these links."""
    place, own = jnp.asarray(layout.start)[link][..., None], layout.qvel.link
    return (layout.start[own] <= place) & (place < layout.stop[own])


def world_inertias(linkage: Linkage, pose: Pose) -> Array:
    axes = jax.vmap(spatial.matrix)(pose.rotation)
    return matmul(matmul(axes, linkage.inertia), axes.swapaxes(1, 2))


def jacobian(topology: Topology, linkage: Linkage, motion: Motion, index: Array) -> Array:
    """(6, nv) of a site."""
    layout, pose = layout_of(topology), motion.pose
    link, own = site(topology, linkage, pose, index)
    arm = own.position - pose.position[jnp.asarray(layout.top)[link]]
    twists = twist_at(axes_of(topology, linkage, pose).twist, arm)
    return jnp.where(_moves(layout, link), twists.T, 0)


def mass_matrix(topology: Topology, linkage: Linkage, motion: Motion) -> Array:
    """(nv, nv), by the composite rigid body algorithm."""
    layout, pose = layout_of(topology), motion.pose
    (twist, _, arm), link = axes_of(topology, linkage, pose), layout.qvel.link
    mass, eye = linkage.mass[:, None], np.eye(3, dtype=np.int8)
    spread = dot(arm, arm)[:, None, None] * eye - arm[:, :, None] * arm[:, None, :]
    inertia = world_inertias(linkage, pose) + mass[..., None] * spread
    composite = up_the_trees(layout, join(mass, mass * arm, inertia.reshape(-1, 9)))[link]
    mass, moment, inertia = composite[:, :1], composite[:, 1:4], composite[:, 4:].reshape(-1, 3, 3)
    momentum = join(
        mass * linear(twist) + cross(angular(twist), moment),
        apply(inertia, angular(twist)) + cross(moment, linear(twist)),
    )
    # An entry is of the links that both move, which are those of the later of the two.
    lower = jnp.tril(jnp.where(_moves(layout, link), dot(momentum[:, None], twist), 0))
    armature = jnp.append(linkage.armature, 0)[layout.joint[link]]
    return lower + jnp.tril(lower, -1).T + jnp.diag(armature)


def bias(topology: Topology, linkage: Linkage, motion: Motion) -> Array:
    """(nv,), by the recursive Newton-Euler algorithm. A kinematic base keeps its velocity."""
    layout, pose = layout_of(topology), motion.pose
    axes, link = axes_of(topology, linkage, pose), layout.qvel.link
    own = axes.twist * qvel(topology, linkage, motion)[:, None]
    base, gained = base_twists(layout, motion), summed_down(layout, own)

    # Each axis is swept along by the link that holds it.
    held = base[link] + gained[axes.holder]
    swept = join(
        cross(angular(held), linear(own)) + cross(linear(held), angular(own)),
        cross(angular(held), angular(own)),
    )
    change = twist_at(summed_down(layout, swept), axes.offset)
    twist = twist_at(base + gained, axes.offset)
    spin, steady = angular(twist), motion.velocity[layout.parent[layout.top]]
    # So far these are changes at fixed points, which the centres of mass are passing through.
    acceleration = linear(change) + cross(spin, linear(twist)) - cross(angular(base), steady)

    inertia = world_inertias(linkage, pose)
    force = linkage.mass[:, None] * (acceleration - linkage.gravity)
    torque = apply(inertia, angular(change)) + cross(spin, apply(inertia, spin))
    wrench = up_the_trees(layout, join(force, torque + cross(axes.offset, force)))
    return dot(axes.twist, wrench[link])
