"""Velocities that meet every joint exactly, from which a run can start again.

Across a joint that is a row, those of a run are chords of its path, or the mean of two. What the
joint forbids of them is small, but a file's reader drops it link by link, which changes the motion.
An impulse of the joint does not: the next kick takes it back.
"""

from __future__ import annotations

from jaxsim._math.spatial import Array, angular, join, linear
from jaxsim._model.types import Model, State
from jaxsim._physics.constraints import mechanism
from jaxsim._physics.constraints.joints import survey_joints
from jaxsim._physics.dynamics.inertia import factorise
from jaxsim._physics.dynamics.kinematics import locate, spread
from jaxsim._physics.dynamics.links import link_twists
from jaxsim._physics.edits import projected
from jaxsim._physics.reports.readings import joint_motion


def tangent_motion(model: Model, state: State) -> tuple[Array, Array, Array]:
    """The links' linear and angular velocities, and the joints' rates, at the end of a run."""
    model, memory = model.rolled(), state.memory
    posture = locate(model, memory.configuration)
    geometry = survey_joints(model, memory.configuration, posture.pose, memory.coordinates)
    joints = mechanism.assemble(model, geometry, factorise(model, posture), memory.broken, None)
    velocity = projected(model, posture, join(state.velocity, state.angular_velocity))
    twists = spread(model, posture, joints.constrain(velocity)[0])
    links = link_twists(model, posture.pose, twists.bodies)
    return linear(links), angular(links), joint_motion(model, memory, posture.pose, twists)[1]
