"""Everything that restrains the bodies at one pose."""

from __future__ import annotations

from typing import NamedTuple

from jaxsim._math.spatial import Array, Pose
from jaxsim._model.types import Memory, Model
from jaxsim._physics.constraints.contacts import find_contacts
from jaxsim._physics.constraints.joints import Geometry, joint_geometry
from jaxsim._physics.constraints.ropes import find_ropes
from jaxsim._physics.constraints.rows import Gaps
from jaxsim._physics.constraints.tolerances import Tolerances
from jaxsim._physics.dynamics.bodies import Mobility
from jaxsim._physics.dynamics.drives import find_stops


class Survey(NamedTuple):
    gaps: list[Gaps]  # In the order of `Topology.row_shapes`.
    geometry: Geometry | None
    headings: Array  # Of the ropes' strands.
    stiffness: Array | None  # (N, 2) N/m and N m/rad that their tensions give each body.


def survey(
    model: Model, pose: Pose, twist: Array, mobility: Mobility, memory: Memory, small: Tolerances
) -> Survey:
    ropes, headings, stiffness = find_ropes(model, pose, twist, memory, small.skin)
    gaps = find_contacts(model, pose, twist, mobility, memory, small) + ropes
    if not model.topology.joints:
        return Survey(gaps, None, headings, stiffness)
    geometry = joint_geometry(model, pose, memory.coordinates)
    gaps += find_stops(model, pose, geometry, twist, memory.broken, small.margin)
    return Survey(gaps, geometry, headings, stiffness)
