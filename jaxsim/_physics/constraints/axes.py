"""Rows along the coordinates of joints: limits, and the rows of drives."""

from __future__ import annotations

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, where
from jaxsim._model.motion import Configuration, Velocity
from jaxsim._model.specs import TableSpec
from jaxsim._model.stacking import indices
from jaxsim._model.types import Model
from jaxsim._physics.constraints.joints import Geometry, coordinate_rates, survey_joints
from jaxsim._physics.constraints.rows import DofRows, Gaps, Jacobian, Rows
from jaxsim._physics.constraints.softness import scaled
from jaxsim._physics.dynamics.drift import drift
from jaxsim._physics.dynamics.kinematics import Posture, Twists, locate, spread
from jaxsim._physics.loops import when

_LEAST_SIZE = 0.2  # Of the largest joint's.


def joint_rows(model: Model, geometry: Geometry, joints: np.ndarray, scale: Array) -> Rows:
    """Along `scale` (C,) times the coordinates of surveyed joints."""
    axis = geometry.axis[model.topology.surveyed(joints)] * scale[:, None, None]
    size = model.topology.dimensions
    jacobian = Jacobian(axis[:, :1, :size], axis[:, :, None, size:])
    return Rows.between(model, model.topology.joint_bodies[joints], True, jacobian)


def axis_rows(model: Model, geometry: Geometry | None, spec: TableSpec, scale: Array) -> Rows:
    if spec.is_on_dofs:
        return DofRows.along(model, model.topology.forest.dofs_of(spec.joints), scale)
    assert geometry is not None
    return joint_rows(model, geometry, indices(spec.joints), scale)


@dataclasses.dataclass(frozen=True)
class Course:
    """Where the joints are, and how they move."""

    configuration: Configuration
    velocity: Velocity
    twists: Twists
    geometry: Geometry | None
    coordinates: Array  # (J,) of late, and up to date for the surveyed joints.

    def bend(self, model: Model) -> Array:
        """How fast the rate of each surveyed joint changes while no force acts."""
        assert self.geometry is not None
        later = drift(model, self.configuration, self.velocity, model.dt)
        ahead = survey_joints(model, later, locate(model, later).pose, self.coordinates)
        straight = model.dt * coordinate_rates(model, self.geometry, self.twists.bodies)
        return 2 * (ahead.coordinate - self.geometry.coordinate - straight) / model.dt**2

    def centred_bend(self, model: Model, posture: Posture, velocity: Velocity) -> Array:
        """The same to second order, given the `velocity` at the time of the poses."""

        def towards(sign: Array) -> Array:
            twists = spread(model, posture, own := velocity * sign)
            return dataclasses.replace(self, velocity=own, twists=twists).bend(model)

        return lax.map(towards, jnp.array([1, -1], model.dt.dtype)).mean(axis=0)


def limit_scales(model: Model, spec: TableSpec) -> Array:
    """The factor from each limit's coordinate to its gap in metres."""
    is_angular = np.array([model.topology.joints[joint].traits.is_angular for joint in spec.joints])
    # A link with next to no inertia has next to no size, and all its travel would be in the skin.
    least = _LEAST_SIZE * lax.stop_gradient(model.joints.size).max()
    sizes = where(is_angular, jnp.maximum(model.joints.size[indices(spec.joints)], least), 1.0)
    return sizes * np.array(spec.sides, np.float32)


def _limits(model: Model, spec: TableSpec, course: Course, broken: Array, margin: Array) -> Gaps:
    topology, joints, scale = model.topology, indices(spec.joints), limit_scales(model, spec)
    lower, upper, geometry = model.joints.lower[joints], model.joints.upper[joints], course.geometry
    if spec.is_on_dofs:
        dofs = topology.forest.dofs_of(spec.joints)
        coordinate, rate = course.configuration.angles[dofs], course.twists.rates[dofs]
    else:
        assert geometry is not None
        rates, places = coordinate_rates(model, geometry, course.twists.bodies), topology.surveyed
        coordinate, rate = geometry.coordinate[places(joints)], rates[places(joints)]
    gap = scale * (coordinate - where(np.array(spec.sides) > 0, lower, upper))
    # A drive can add far more than gravity in one step, so the margin grows with the joint.
    leeway = 0.01 * model.joints.size[joints]
    near = gap < 2 * jnp.abs(model.dt * scale * rate) + margin + leeway
    give = jax.tree.map(lambda x: x[joints], model.stops)
    more = {"leeway": leeway, "give": give and scaled(give, scale)}
    rows, bend = axis_rows(model, geometry, spec, scale), jnp.zeros_like(gap)
    if spec.is_on_dofs:
        return Gaps(rows, gap, bend[:, None], near, None, live=np.True_, **more)
    may_be_rod = np.array([topology.joints[joint].held == (1, 0) for joint in joints])
    live = ~(broken[joints] | (may_be_rod & (lower == upper)))
    near &= live
    bend = when(near.any(), lambda _: scale * course.bend(model)[places(joints)], bend)
    return Gaps(rows, gap, bend[:, None], near, None, live=live, **more)


def find_limits(model: Model, course: Course, broken: Array, margin: Array) -> list[Gaps]:
    specs = model.topology.tables_of("limits").values()
    return [_limits(model, spec, course, broken, margin) for spec in specs]
