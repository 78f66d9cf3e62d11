"""Joint coordinates from the motion of the links, and that motion from them, at one instant."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, cross, join, linear, twist_at
from jaxsim._model.coordinates import PLACES, RATES, Layout, layout_of
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._physics.reports.linkage import (
    Ends,
    Linkage,
    down_the_trees,
    either,
    inverted,
    joined,
    joint_ends,
    mount_ends,
    rotated,
    rows,
    shifted,
    then,
)
from jaxsim._physics.reports.readings import Readings


class Motion(NamedTuple):
    """N links and J joints, by their fields of `Readings`. One that is not needed may be None."""

    position: Array  # (N, 3) m, of the centres of mass.
    rotation: Array  # (N, 4)
    velocity: Array  # (N, 3) m/s
    angular_velocity: Array  # (N, 3) rad/s
    joint_position: Array  # (J,) need only be within half a turn: it counts a hinge's turns.

    @classmethod
    def of(cls, readings: Readings) -> Motion:
        return cls._make(getattr(readings, field) for field in cls._fields)

    @property
    def pose(self) -> Pose:
        # A fit interpolates between samples, which shortens a quaternion.
        return Pose(self.position, spatial.unit(self.rotation, (0, 0, 0, 1)))

    @property
    def twist(self) -> Array:
        return join(self.velocity, self.angular_velocity)


def _places(ends: Ends, pose: Pose, near: Array) -> Array:
    """(n, `PLACES`), with each angle on the turn that is nearest to `near`."""
    a, b = ends.in_world(pose)
    # Taking the difference first keeps its digits, far from the origin.
    back = inverted(b)._replace(position=jnp.zeros_like(b.position))
    origin, turn = then(back, a._replace(position=a.position - b.position))
    angle = spatial.nearest_turn(2 * spatial.angle_of(turn[:, 2], turn[:, 3]), near)
    return join(origin, turn[:, 3:], turn[:, :3], angle[:, None])


def qpos(topology: Topology, linkage: Linkage, motion: Motion) -> Array:
    layout = layout_of(topology)
    near = jnp.append(motion.joint_position, 0)[layout.joint]
    return _places(mount_ends(topology, layout, linkage), motion.pose, near)[layout.qpos]


def qvel(topology: Topology, linkage: Linkage, motion: Motion) -> Array:
    layout, pose = layout_of(topology), motion.pose
    ends = mount_ends(topology, layout, linkage)
    a, b = ends.in_world(pose)
    of_a, of_b = (twist_at(motion.twist[end], a.position - pose.position[end]) for end in ends[:2])
    velocity = rotated(inverted(b).rotation, linear(of_a - of_b))
    spin = rotated(inverted(a).rotation, angular(of_a - of_b))
    return join(velocity, spin)[layout.qvel]


def joint_positions(topology: Topology, linkage: Linkage, motion: Motion) -> Array:
    """(J,) what `Readings.joint_position` would be, of joints outside the trees too."""
    places = _places(joint_ends(topology, linkage), motion.pose, motion.joint_position)
    x, y, z, w = places[:, 4], places[:, 5], places[:, 6], places[:, 3]
    swing = 2 * spatial.angle_of(*(spatial.norm(jnp.stack(own, -1)) for own in ((x, y), (z, w))))
    found = {
        "angle": places[:, 7],
        "slide": places[:, 2],
        "swing": swing,
        "length": spatial.norm(places[:, :3]),
        "turn": 2 * spatial.angle_of(spatial.norm(places[:, 4:7]), jnp.abs(w)),
    }
    own = np.array(
        ["turn" if x.counts_twist else x.traits.coordinate for x in topology.joints], str
    )
    return sum(jnp.where(own == coordinate, values, 0) for coordinate, values in found.items())


def site(topology: Topology, linkage: Linkage, pose: Pose, index: Array) -> tuple[Array, Pose]:
    """The link of a *site*, and its pose. Sites are the links' own frames, sensors and markers."""
    mounts = (own.link for own in topology.sensors)
    links = indices([*range(len(topology.links)), *mounts, *topology.markers])
    poses = joined(shifted(-linkage.centres), linkage.sensors, linkage.markers)
    link, local = rows((links, poses), index)
    return link, rows(pose, link).then(local)


def frame(topology: Topology, linkage: Linkage, motion: Motion, index: Array) -> tuple[Array, ...]:
    """A site's position, rotation, velocity and spin."""
    link, pose = site(topology, linkage, motion.pose, index)
    twist = twist_at(motion.twist[link], pose.position - motion.position[link])
    return *pose, linear(twist), angular(twist)


class Axes(NamedTuple):
    """The nv degrees of freedom. Twists are in world axes, at the centre of their tree's top link.

    With one point for a whole tree they add up as they are, and a near one keeps their digits.
    """

    twist: Array  # (nv, 6) that a unit rate gives its link, and all that hang from that.
    holder: np.ndarray  # (nv,) the link in which that twist is constant.
    offset: Array  # (N, 3) m, from that point to each link's centre.


def axes_of(topology: Topology, linkage: Linkage, pose: Pose) -> Axes:
    layout = layout_of(topology)
    ends, (link, part) = mount_ends(topology, layout, linkage), layout.qvel
    a, b = rows(ends.in_world(pose), link)
    turns = part >= RATES.index("wx")
    signs = np.where(ends.a[link] == link, 1, -1).astype(np.int8)
    local = signs[:, None] * np.eye(3, dtype=np.int8)[part % 3]
    direction = rotated(either(turns, a.rotation, b.rotation), local.astype(a.position.dtype))
    reference = pose.position[layout.top]
    turning = join(cross(a.position - reference[link], direction), direction)
    twist = either(turns, turning, join(direction, jnp.zeros_like(direction)))
    return Axes(twist, np.where(turns, ends.a[link], ends.b[link]), pose.position - reference)


def base_twists(layout: Layout, motion: Motion) -> Array:
    """(N, 6) of the static or kinematic body that each link's tree stands on, as in `Axes`."""
    base = layout.parent[layout.top]
    return twist_at(motion.twist[base], motion.position[layout.top] - motion.position[base])


def summed_down(layout: Layout, each: Array) -> Array:
    """(N, 6): for each link, the sum of (nv, 6) over the degrees of freedom that move it."""
    own = jnp.zeros((len(layout.top), 6), each.dtype).at[layout.qvel.link].add(each)
    return down_the_trees(layout, own)


def posed(topology: Topology, linkage: Linkage, motion: Motion, qpos: Array) -> Motion:
    """With the links where `qpos` puts them. Its velocities are left as they were."""
    layout = layout_of(topology)
    ends, links = mount_ends(topology, layout, linkage), indices(range(len(layout.top)))
    places = jnp.zeros((len(links), len(PLACES)), qpos.dtype).at[layout.qpos].set(qpos)
    turn = spatial.unit(join(places[:, 4:7], places[:, 3:4]), (0, 0, 0, 1))
    about_z = jax.vmap(spatial.about, (None, 0))(jnp.array([0, 0, 1], qpos.dtype), places[:, 7])
    travel = Pose(places[:, :3], jax.vmap(spatial.compose)(turn, about_z))
    a_in_b = then(then(ends.frame_b, travel), inverted(ends.frame_a))
    local = either(ends.a == links, a_in_b, inverted(a_in_b))
    base = rows(Pose(motion.position, motion.rotation), layout.parent)
    pose = down_the_trees(layout, either(layout.top == links, then(base, local), local), then)

    turning = [index for index, own in enumerate(topology.joints) if own.traits.counts_turns]
    hinged = np.flatnonzero(np.isin(layout.joint, turning))
    near = motion.joint_position.at[layout.joint[hinged]].set(places[hinged, 7])
    return motion._replace(position=pose.position, rotation=pose.rotation, joint_position=near)


def moving(topology: Topology, linkage: Linkage, motion: Motion, qvel: Array) -> Motion:
    """With the links' velocities those that `qvel` gives."""
    layout, axes = layout_of(topology), axes_of(topology, linkage, motion.pose)
    twist = base_twists(layout, motion) + summed_down(layout, axes.twist * qvel[:, None])
    twist = twist_at(twist, axes.offset)
    return motion._replace(velocity=linear(twist), angular_velocity=angular(twist))
