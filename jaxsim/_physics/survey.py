"""Everything that restrains the bodies at one pose."""

from __future__ import annotations

from typing import NamedTuple

from jaxsim._model.types import Memory, Model
from jaxsim._physics.bodies import Mobility
from jaxsim._physics.contacts import find_contacts
from jaxsim._physics.drives import find_stops
from jaxsim._physics.joints import Geometry, joint_geometry
from jaxsim._physics.ropes import find_ropes
from jaxsim._physics.rows import Gaps
from jaxsim._physics.tolerances import Tolerances
from jaxsim._spatial import Array, Pose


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
