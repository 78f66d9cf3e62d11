"""Velocities that meet the joints exactly, from which a run can start again.

Those of a run are chords of its path, or the mean of two. What the joints forbid of them is small,
but a file's reader drops it body by body, which changes the motion. An impulse of the joints does
not: the next kick takes it back.
"""

from __future__ import annotations

from jaxsim._math.spatial import Array, Pose, angular, join, linear
from jaxsim._model.types import Model, State
from jaxsim._physics.constraints import mechanism
from jaxsim._physics.constraints.joints import coordinate_rates, joint_geometry
from jaxsim._physics.dynamics.bodies import mobility_at


def tangent_motion(model: Model, state: State) -> tuple[Array, Array, Array]:
    """The bodies' linear and angular velocities, and the joints' rates."""
    pose, memory = Pose(state.position, state.rotation), state.memory
    geometry = joint_geometry(model, pose, memory.coordinates)
    joints = mechanism.assemble(model, geometry, mobility_at(model, pose), memory.broken, None)
    twist, _ = joints.constrain(join(state.velocity, state.angular_velocity))
    return linear(twist), angular(twist), coordinate_rates(model, geometry, twist)
