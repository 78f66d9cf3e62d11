"""The links of a scene in space as a forest: their mounts, and sums along its trees.

It is array code over static tables, so what it costs to compile does not grow with the scene.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose
from jaxsim._model.coordinates import Layout
from jaxsim._model.specs import NO_JOINT
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._model.types import Gauges, Model, Motors

then = jax.vmap(Pose.then)
inverted = jax.vmap(Pose.inverse)
rotated = jax.vmap(spatial.rotate)


class Linkage(NamedTuple):
    """The constants of a model that joint space is worked out from. Results carry them along."""

    centres: Array  # (N, 3) m, of mass, each in its link's own frame.
    mass: Array  # (N,) kg
    inertia: Array  # (N, 3, 3) kg m², about the centre, in the link's axes.
    gravity: Array  # (N, 3) m/s²
    frame_a: Pose  # (J, ...) of the joints. These and the poses below are from centres of mass.
    frame_b: Pose
    armature: Array  # (J,) kg m² or kg
    seats: Pose | None  # (F, ...) of the massless frames, in their carriers.
    sensors: Pose | None  # (S, ...)
    markers: Pose | None  # (M, ...)
    gauges: Gauges | None
    motors: Motors | None
    effort: Array | None  # (A,) as in `Actuators`, with motors.
    lifts: Array | None  # (N, 3) m/s² of `gravity` that is borne for each link.


def linkage_of(model: Model) -> Linkage | None:
    """None in the plane. It only refers to the model's arrays, so it costs nothing until used."""
    if model.topology.is_planar:
        return None
    links, joints = model.links, model.joints
    return Linkage(
        model.centres,
        links.mass,
        links.inertia,
        links.gravity if model.lifts is None else links.gravity + model.lifts,
        joints.frame_a,
        joints.frame_b,
        joints.armature,
        model.frames,
        None if model.sensors is None else model.sensors.pose,
        model.markers,
        model.gauges,
        model.actuators.motors,
        None if model.actuators.motors is None else model.actuators.effort,
        model.lifts,
    )


def rows(table: Any, index: Array) -> Any:
    return jax.tree.map(lambda x: jnp.asarray(x)[index], table)


def either(condition: np.ndarray, if_true: Any, if_false: Any) -> Any:
    """For tables of vectors, row by row."""
    return jax.tree.map(lambda x, y: jnp.where(condition[:, None], x, y), if_true, if_false)


def joined(*tables: Pose | None) -> Pose:
    present = [table for table in tables if table is not None]
    return Pose(*map(jnp.concatenate, zip(*present, strict=True)))


def shifted(position: Array) -> Pose:
    """Poses that do not turn."""
    return Pose(position, jnp.zeros((len(position), 4), position.dtype).at[:, 3].set(1))


class Ends(NamedTuple):
    """Of each link's mount, or of each joint."""

    a: np.ndarray  # Links.
    b: np.ndarray
    frame_a: Pose  # In those, from their centres.
    frame_b: Pose

    def in_world(self, pose: Pose) -> tuple[Pose, Pose]:
        return then(rows(pose, self.a), self.frame_a), then(rows(pose, self.b), self.frame_b)


def joint_ends(topology: Topology, linkage: Linkage) -> Ends:
    a, b = indices([(joint.a, joint.b) for joint in topology.joints]).reshape(-1, 2).T
    return Ends(a, b, linkage.frame_a, linkage.frame_b)


def mount_ends(topology: Topology, layout: Layout, linkage: Linkage) -> Ends:
    links, joints = indices(range(len(layout.joint))), len(topology.joints)
    own = either(layout.kind == "free", -linkage.centres, 0.0)
    seat = np.zeros_like(links)  # Row 0 of those that follow the joints' is no offset at all.
    seat[[frame.body for frame in topology.forest.frames]] = range(
        1, len(topology.forest.frames) + 1
    )
    index_a, index_b = (
        np.where(layout.joint == NO_JOINT, joints + other, layout.joint) for other in (links, seat)
    )
    frame_a = rows(joined(linkage.frame_a, shifted(own)), index_a)
    frame_b = rows(joined(linkage.frame_b, shifted(own[:1]), linkage.seats), index_b)
    if (is_ball := layout.kind == "ball").any():
        # Its coordinates are the child's turn in the child's own axes, whichever end that is.
        child, parent = either(layout.is_reversed, (frame_b, frame_a), (frame_a, frame_b))
        back = inverted(child)._replace(position=jnp.zeros_like(own))
        aligned = then(child, back), then(parent, back)
        frame_a, frame_b = either(is_ball, aligned, (frame_a, frame_b))
    is_swapped = layout.is_reversed & ~is_ball
    a, b = np.where(is_swapped, [layout.parent, links], [links, layout.parent])
    return Ends(a, b, frame_a, frame_b)


def down_the_trees(layout: Layout, own: Any, combine: Callable[[Any, Any], Any] = jnp.add) -> Any:
    """For each link, its ancestors' rows combined with its own. Row 0 must change nothing."""

    def double_the_reach(total: Any, ancestors: Array) -> tuple[Any, None]:
        return combine(rows(total, ancestors), total), None

    return lax.scan(double_the_reach, own, layout.ancestors)[0]


def up_the_trees(layout: Layout, own: Array) -> Array:
    """For each link but the world, the sum of its row and those of all that hang from it."""

    def double_the_reach(total: Array, ancestors: Array) -> tuple[Array, None]:
        return total.at[ancestors].add(total), None

    return lax.scan(double_the_reach, own, layout.ancestors)[0]
