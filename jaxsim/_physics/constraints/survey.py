"""Everything that restrains the bodies at one posture."""

from __future__ import annotations

from typing import NamedTuple

from jaxsim._math.spatial import Array
from jaxsim._model.motion import Configuration, Velocity
from jaxsim._model.types import Memory, Model
from jaxsim._physics.constraints.axes import Course, find_limits
from jaxsim._physics.constraints.contacts import find_contacts
from jaxsim._physics.constraints.joints import survey_joints
from jaxsim._physics.constraints.ropes import find_ropes
from jaxsim._physics.constraints.rows import Gaps
from jaxsim._physics.constraints.tendons import Strung, find_tendon_limits, string
from jaxsim._physics.constraints.tolerances import Tolerances
from jaxsim._physics.dynamics.kinematics import Posture, Twists, bend
from jaxsim._physics.loops import with_rows


class Survey(NamedTuple):
    gaps: list[Gaps]  # In the order of `Topology.tables`.
    course: Course
    headings: Array  # Of the ropes' strands.
    stiffness: Array | None  # (B, 2) N/m and N m/rad that their tensions give each body.
    strung: Strung | None


def survey(
    model: Model,
    configuration: Configuration,
    posture: Posture,
    velocity: Velocity,
    twists: Twists,
    memory: Memory,
    small: Tolerances,
) -> Survey:
    """`twists` is the `velocity` at this posture."""
    topology, pose, geometry, coordinates = model.topology, posture.pose, None, memory.coordinates
    bends = bend(model, posture, velocity)[1] if topology.forest.dofs else None
    ropes, headings, stiffness = find_ropes(model, pose, twists.bodies, bends, memory, small.skin)
    contacts = find_contacts(model, pose, twists.bodies, bends, memory, small)
    if len(surveyed := topology.surveyed_joints):
        geometry = survey_joints(model, configuration, pose, coordinates)
        coordinates = with_rows(coordinates, surveyed, geometry.coordinate)
    course = Course(configuration, velocity, twists, geometry, coordinates)
    limits = find_limits(model, course, memory.broken, small.margin)
    strung = string(model, configuration, pose, twists.bodies, bends)
    limits += find_tendon_limits(model, strung, twists, small.margin)
    return Survey(contacts + ropes + limits, course, headings, stiffness, strung)
