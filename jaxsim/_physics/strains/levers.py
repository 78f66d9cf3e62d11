"""The strain of forces that act off a body's centre, or along a line that can swing.

Such a force shakes a light body like a pendulum, and no damper along the line reaches that.
"""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, angular, apply, cross, divide, dot, norm, unit, where
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._physics.dynamics import loads
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import take, when
from jaxsim._physics.strains.joints import swinging
from jaxsim._physics.strains.measuring import PHASE, greatest

_OFF_CENTRE = 1e-6  # Of a body's size.


def _is_free(topology: Topology) -> np.ndarray:
    """(B,) bool. The measures of joints and ropes see to the other bodies."""
    held = [*topology.joint_bodies[swinging(topology)].flat, *topology.segment_bodies.flat]
    return np.isin(range(len(topology.bodies)), np.setdiff1d(topology.forest.loose, held))


def _shaking(kick: Kick, body: Array, point: Array, force: Array, nearness: Array) -> Array:
    """1/s² under a force at a point of a body, whose line turns by `nearness` rad/m."""
    model, arm = kick.model, norm(point)
    own, is_free = take((model.bodies, _is_free(model.topology)), body)
    force = where(is_free, jnp.abs(force), 0.0)

    def with_lever(squared: Array) -> Array:
        way, lightness = unit(point), jnp.trace(own.inverse_inertia)
        if not model.topology.is_planar:
            lightness -= dot(way, apply(own.inverse_inertia, way))
        way = spatial.rotate(take(kick.posture.pose.rotation, body), way)
        turning = cross(angular(take(kick.lagging.bodies, body)), way)
        return squared + force * arm * (1 + arm * nearness) * lightness + dot(turning, turning)

    return when(arm > _OFF_CENTRE * own.size, with_lever, force * nearness * own.inverse_mass)


def of_spring_joints(kick: Kick) -> Array:
    model, topology, geometry = kick.model, kick.model.topology, kick.survey.course.geometry
    assert kick.drives is not None and geometry is not None
    laws, first = kick.drives.laws.passive, len(topology.forest.dofs)

    def measure(row: Array, joint: Array, *bodies: Array) -> Array:
        pull, stiffness, _ = take(laws, first + row)
        # It is no stiffer sideways than along, but for the instant in which it is a point.
        reach = jnp.maximum(
            take(geometry.coordinate, row), divide(jnp.abs(pull), stiffness, stiffness > 0)
        )
        points = (take(frame.position, joint) for frame in model.joint_frames)
        nearness = divide(1.0, reach, reach > 0)
        total = sum(
            _shaking(kick, *end, pull, nearness) for end in zip(bodies, points, strict=True)
        )
        return where(take(kick.memory.broken, joint), 0.0, total)

    table = [
        (row, joint, *topology.joint_bodies[joint])
        for row, joint in enumerate(topology.row_joints)
        if topology.joints[joint].kind == "spring"
    ]
    return greatest(kick, measure, indices(table)) * PHASE**-2


def of_planar_loads(kick: Kick) -> Array:
    model, specs, pose = kick.model, kick.model.topology.loads, kick.posture.pose
    assert model.loads is not None
    pushes, springs, zero = model.loads.pushes, model.loads.springs, jnp.zeros_like(model.dt)
    levels = loads.levels_over(model, kick.step).pushes

    def of_push(index: Array, body: Array) -> Array:
        own, level = take((pushes, levels), index)
        return where(level > 0, _shaking(kick, body, own.point, norm(own.force), zero), 0.0)

    def of_spring(index: Array, *bodies: Array) -> Array:
        own = take(springs, index)
        ends = list(zip(bodies, own.points, strict=True))
        one, other = (take(pose, body).point(point) for body, point in ends)
        pull = own.stiffness * (norm(one - other) - own.rest_length)
        return sum(_shaking(kick, *end, pull, zero) for end in ends)

    pushed = greatest(kick, of_push, loads.numbered(specs.pushes))
    return jnp.maximum(pushed, greatest(kick, of_spring, loads.numbered(specs.springs))) * PHASE**-2
