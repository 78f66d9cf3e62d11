"""Which links of a robot still pass through each other when it collides with itself."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from jaxsim._description import Findings
from jaxsim._formats.convex import Convex, convex_of, overlap
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.bodies import owner_of, read_shape
from jaxsim._formats.rig.entities import Stage, set_stage
from jaxsim._formats.urdf.robot import Link
from jaxsim._math.spatial import origin


def _welded_groups(root: Link) -> dict[Link, list[Link]]:
    """The links that move as one, by the first of them. A floating joint ends the robot."""
    tops, groups = {root: root}, {root: [root]}
    for link in root.beyond()[1:]:
        if link.joint and link.joint.type != "floating" and link.joint.parent in tops:
            tops[link] = tops[link.joint.parent] if link.is_welded else link
            groups.setdefault(tops[link], []).append(link)
    return groups


def _neighbourhoods(groups: Mapping[Link, list[Link]]) -> Iterator[list[Link]]:
    """Each group with the one that it hangs from, and onwards past any that has no mass."""
    tops = {link: top for top, group in groups.items() for link in group}
    for top, group in groups.items():
        near = list(group)
        while top.joint and top.joint.parent in tops:
            top = tops[top.joint.parent]
            near += groups[top]
            if any(link.inertial.mass > 0 for link in groups[top]):
                break
        yield near


def _solids(stage: Stage) -> dict[str, list[Convex]]:
    """Each body's shapes, in the world."""
    found, unheard = collections.defaultdict(list), Findings("")
    for entity in stage.entities.values():
        shape, owner = read_shape(entity, 0, origin(), stage, unheard), owner_of(entity)
        if shape and owner and shape.kind != "halfspace":
            found[owner.id].append(convex_of(shape))
    return found


def allow_self_collision(document: dict[str, Any], root: Link, findings: Findings) -> None:
    """Have the robot of this root collide with itself. `document` is in its first pose."""
    stage, groups = set_stage(document, Findings("")), _welded_groups(root)
    solids = _solids(stage)
    # Frames have no shapes of their own: theirs belong to the body that they ride on.
    near = ([link.name for link in own if link.name in solids] for own in _neighbourhoods(groups))
    exclude = [names for names in near if len(names) > 1]
    links = [link.name for group in groups.values() for link in group if link.name in solids]
    overlapping = [
        [a, b]
        for a, b in itertools.combinations(links, 2)
        if not any(a in names and b in names for names in exclude)
        and any(itertools.starmap(overlap, itertools.product(solids[a], solids[b])))
    ]
    if overlapping:
        pairs = ", ".join(f"{a} and {b}" for a, b in overlapping)
        message = f"these links overlap in the file's pose, so pass through each other: {pairs}"
        findings.warn(root.name, message)
    components = stage.entities[root.name].components
    components[schema.Articulation.key]["selfCollide"] = True
    components[schema.ArticulationExtension.key] = {"exclude": exclude + overlapping}
