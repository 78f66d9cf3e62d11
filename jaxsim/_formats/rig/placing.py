"""Writes the transforms that give entities their poses in the world."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsim._description import Findings
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.entities import Entity, Stage, place, set_stage, unused_id
from jaxsim._math import spatial
from jaxsim._math.spatial import Pose, norm

_ROUNDING = 1e-12


def _stretch(entity: Entity) -> np.ndarray:
    """Its basis in its own axes: diagonal, unless it is turned under an unequal scale."""
    return np.asarray(spatial.matrix(entity.pose.rotation).T @ entity.basis)


def _is_diagonal(matrix: np.ndarray, diagonal: np.ndarray) -> bool:
    return bool(abs(matrix - np.diag(diagonal)).max() < 1e-9 * abs(diagonal).min())


def _unscaled_parent(entity: Entity, document: dict[str, Any], top: Entity, unit: float) -> Entity:
    """Hangs an entity from a new one that undoes the scale above it, and takes that scale itself.

    A body that turns under an unequal scale would change its shape.
    """
    above = [*entity.lineage(), top][1:]
    base = next(e for e in above if _is_diagonal(_stretch(e), _stretch(e).diagonal()))
    components = {
        schema.Relationship.key: {"parent": base.id or None},
        schema.Transform.key: {"scale": (unit / _stretch(base).diagonal()).tolist()},
    }
    name = unused_id(f"{entity.id}.unscaled", {raw["id"] for raw in document["entities"]})
    document["entities"].append({"id": name, "components": components})
    entity.components[schema.Relationship.key]["parent"] = name
    entity.parent = Entity(-1, name, components, base if base.id else None)
    place(entity.parent, unit, Findings(""))
    return entity.parent


def write_poses(document: dict[str, Any], poses: Mapping[str, Pose], was: Stage) -> Stage:
    """Changes the document, so that these entities have these poses and the sizes they had."""
    stage, unit, top = set_stage(document, Findings("")), was.unit, was.top
    for entity in sorted(stage.entities.values(), key=lambda e: len(list(e.lineage()))):
        place(entity, unit, Findings(""))  # Those above it have moved.
        pose, parent = poses.get(entity.id, entity.pose), entity.parent or top
        turns = norm(entity.pose.inverse().then(pose).rotation[:3]) > _ROUNDING
        if not turns and norm(pose.position - entity.pose.position) <= _ROUNDING * unit:
            continue
        transform = entity.components.setdefault(schema.Transform.key, {})
        if turns and not _is_diagonal(_stretch(parent), _stretch(parent)[0, 0] * np.ones(3)):
            parent, own = (
                _unscaled_parent(entity, document, top, unit),
                _stretch(was.entities[entity.id]),
            )
            transform["scale"] = (np.copysign(norm(own.T), own.diagonal()) / unit).tolist()
        transform["position"] = parent.local(pose.position).tolist()
        if turns:
            transform["rotation"] = parent.pose.inverse().then(pose).rotation.tolist()
        place(entity, unit, Findings(""))
    return stage
