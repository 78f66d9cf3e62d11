"""What can touch or sense each mesh of a Rig scene, which decides how finely the mesh is cut."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import numpy as np

from jaxsim._description import Description, Findings, Shape
from jaxsim._formats.meshes import Girth, Visitor, girth
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.entities import Entity, Stage
from jaxsim._formats.rig.meshes import Cut, cut_mesh
from jaxsim._formats.rig.sensors import Range


def _girth(shape: Shape) -> Girth:
    if shape.hull is not None:
        return girth(shape.hull.vertices)
    return Girth(*np.sort(2 * (shape.half + shape.radius)).tolist())


def _robot(entity: Entity) -> Entity | None:
    return next((own for own in entity.lineage() if own.has(schema.Articulation)), None)


def cut_meshes(
    stage: Stage, scene: Description, colliders: Mapping[Entity, Shape], findings: Findings
) -> dict[str, Cut]:
    """By entity. In `colliders` each mesh is one hull, and every number is plain."""
    size, robot = functools.cache(lambda own: _girth(colliders[own])), functools.cache(_robot)
    finite = {entity: own for entity, own in colliders.items() if own.kind != "halfspace"}
    kinds = [body.kind for body in scene.bodies]
    has_rays = any(entity.has(Range) for entity in stage.entities.values())

    def meet(a: Shape, b: Shape) -> bool:
        if a.sensor or b.sensor:
            is_met = not (a.sensor and b.sensor) and {kinds[a.body], kinds[b.body]} != {"static"}
        else:
            is_met = "dynamic" in (kinds[a.body], kinds[b.body])
            is_met = is_met and not any(a.body in own and b.body in own for own in scene.ignoring)
        return is_met and a.body != b.body and bool(a.mask >> b.layer & b.mask >> a.layer & 1)

    def visitors(entity: Entity, shape: Shape) -> set[Visitor]:
        home = robot(entity)
        found = {
            Visitor(size(other), home is not None and robot(other) is home)
            for other, own in finite.items()
            if meet(shape, own)
        }
        # A ray has no size, and would have every dent cut open. It counts as the mesh's equal.
        return found | ({Visitor(size(entity))} if has_rays else set())

    meshes = {entity: shape for entity, shape in finite.items() if shape.hull is not None}
    return {
        entity.id: cut_mesh(entity, stage, functools.partial(visitors, entity, shape), findings)
        for entity, shape in meshes.items()
    }
