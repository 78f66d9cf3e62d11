"""The engine's memory before a first step."""

from __future__ import annotations

import numpy as np

from jaxsim._math.spatial import Pose
from jaxsim._model.motion import Configuration, at_rest
from jaxsim._model.sensors import nothing_held
from jaxsim._model.specs import FEELING
from jaxsim._model.topology import VACANT, Topology
from jaxsim._model.types import Jolts, Memory, Shown


def blank_memory(topology: Topology) -> Memory:
    """It knows no motion, so the first step takes all of that from `State`."""
    forest, dimensions, width = topology.forest, topology.dimensions, topology.freedoms
    links, bodies, dofs = len(forest.links), len(forest.bodies), len(forest.dofs)
    joints, actuators = len(topology.joints), len(topology.actuators)
    is_geared = any(joint.has_armature for joint in topology.joints)
    slots = [contacts.slot_count for contacts in topology.contact_sets]

    def poses(count: int) -> Pose:
        return Pose(np.zeros((count, dimensions)), np.zeros((count, dimensions + 1)))

    swings = np.zeros((len(forest.balls), 4))
    return Memory(
        steps=np.int32(0),
        is_placed=np.False_,
        is_warm=np.False_,
        configuration=Configuration(poses(bodies), np.zeros(dofs), np.zeros(dofs), swings),
        velocity=at_rest(topology),
        owed=np.float64(0),
        trend=(at_rest(topology), at_rest(topology))
        if dofs or is_geared or topology.dragged
        else (),
        strain=np.float64(0),
        doubt=np.float64(0),
        recent_impacts=np.float64(0),
        shown=Shown(poses(links), np.zeros((links, width))),
        coordinates=np.zeros(joints),
        broken=np.zeros(joints, bool),
        command=np.zeros(actuators),
        set_point=np.zeros(actuators),
        pushes=np.zeros((links, width)),
        is_pushed=np.False_,
        loads=tuple(np.zeros((table.rows, table.directions)) for table in topology.tables),
        sliding=tuple(np.zeros(count, bool) for count in slots if topology.has_static_friction),
        pinches=tuple(np.zeros(count) for count in slots if topology.is_planar),
        clearing=np.int32(0),
        headings=np.zeros(len(topology.strands)),
        acceleration=np.zeros((bodies * topology.loads.has_quadratic_drag, dimensions)),
        work=np.zeros(2),
        jolts=Jolts(
            np.int32(0),
            np.zeros((links, width)),
            np.zeros((links, len(topology.reaction_kinds), dimensions)),
            np.zeros((joints, width)),
        ),
        contact_jolts=tuple(np.zeros((count, 2, dimensions)) for count in slots),
        felt={kind: own for kind, own in nothing_held(topology).items() if kind in FEELING},
        held=nothing_held(topology),
        unconverged=np.int32(0),
        rounding=np.zeros((len(forest.roots), dimensions)),
        pools=tuple(np.full((own.capacity or 0) + 1, VACANT, np.int32) for own in topology.pools),
    )
