"""Which links of a robot still pass through each other when it collides with itself."""

from __future__ import annotations

import collections
import itertools
from typing import Any

from jaxsim._description import Findings
from jaxsim._description.convex import Convex, convex_of, overlap
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.bodies import owner_of, read_shape
from jaxsim._formats.rig.entities import Stage, set_stage
from jaxsim._formats.rig.meshes import cut_mesh, in_pieces
from jaxsim._formats.urdf.robot import Link
from jaxsim._formats.urdf.touching import neighbourhoods, welded_groups
from jaxsim._math.spatial import origin

_TOUCHING = 1e-4  # m of overlap, as rounding in a file leaves between fingers that are closed.


def _solids(stage: Stage) -> dict[str, list[Convex]]:
    """Each body's shapes, in the world."""
    found: dict[str, list[Convex]] = collections.defaultdict(list)
    unheard = Findings("")
    for entity in stage.entities.values():
        shape, owner = read_shape(entity, 0, origin(), stage, unheard), owner_of(entity)
        if shape and owner and shape.kind != "halfspace":
            pieces = cut_mesh(entity, stage, tuple, unheard) if shape.hull else None
            found[owner.id] += map(convex_of, in_pieces(shape, entity, pieces))
    return found


def allow_self_collision(document: dict[str, Any], root: Link, findings: Findings) -> None:
    """Have the robot of this root collide with itself. `document` is in its first pose."""
    stage, groups = set_stage(document, Findings("")), welded_groups(root)
    solids = _solids(stage)
    # Frames have no shapes of their own: theirs belong to the body that they ride on.
    near = ([link.name for link in own if link.name in solids] for own in neighbourhoods(groups))
    exclude = [names for names in near if len(names) > 1]
    links = [link.name for group in groups.values() for link in group if link.name in solids]
    overlapping = [
        [a, b]
        for a, b in itertools.combinations(links, 2)
        if not any(a in names and b in names for names in exclude)
        and any(overlap(*pair, _TOUCHING) for pair in itertools.product(solids[a], solids[b]))
    ]
    if overlapping:
        pairs = ", ".join(f"{a} and {b}" for a, b in overlapping)
        message = f"these links overlap in the file's pose, so pass through each other: {pairs}"
        findings.warn(root.name, message)
    components = stage.entities[root.name].components
    components[schema.Articulation.key]["selfCollide"] = True
    components[schema.ArticulationExtension.key] = {"exclude": exclude + overlapping}
