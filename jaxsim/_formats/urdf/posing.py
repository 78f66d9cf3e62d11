"""Poses a translated robot, so that its document needs no correcting when it is read."""

from __future__ import annotations

import graphlib
from collections.abc import Collection
from typing import Any

import numpy as np

from jaxsim import _spatial as spatial
from jaxsim._description import Findings
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.entities import Entity, set_stage
from jaxsim._formats.rig.meshes import Mesh
from jaxsim._spatial import Pose

CLEARANCE = 1e-3  # m above the floor.


def transform(pose: Pose) -> dict[str, list[float]]:
    # Adding 0 turns -0.0 into 0.0.
    return {"position": (pose.position + 0).tolist(), "rotation": (pose.rotation + 0).tolist()}


def posed(document: dict[str, Any], stated: Collection[str] = ()) -> dict[str, Any]:
    """A copy with each child at its joint's `position`.

    Followers take that from their leaders, unless theirs is `stated`.
    """
    parts = {entity["id"]: dict(entity["components"]) for entity in document["entities"]}
    joints = {name: own[schema.Joint.key] for name, own in parts.items() if schema.Joint.key in own}
    leaders = {name: [own["mimic"]] if "mimic" in own else [] for name, own in joints.items()}
    for name in graphlib.TopologicalSorter(leaders).static_order():
        joint = joints[name]
        if "mimic" in joint and name not in stated:
            led = joint["mimicMultiplier"] * joints[joint["mimic"]]["position"]
            joint = {**joint, "position": led + joint["mimicOffset"]}
            joints[name] = parts[name][schema.Joint.key] = joint
        if "position" not in joint:
            continue
        axis, child = spatial.unit(np.array(joint["axis"])), parts[joint["a"]]
        if joint["kind"] == "slider":
            moved = {"position": (axis * joint["position"] + 0).tolist()}
        else:
            moved = {"rotation": (spatial.about(axis, np.radians(joint["position"])) + 0).tolist()}
        child[schema.Transform.key] = child.get(schema.Transform.key, {}) | moved
    entities = [{"id": name, "components": own} for name, own in parts.items()]
    return {**document, "entities": entities}


def _lowest(entity: Entity, collider: schema.Collider) -> float:
    up = entity.basis[2]  # The world's Z, in the shape's frame.
    radius, height = collider.radius or 0.0, collider.height or 0.0
    if collider.kind == "mesh":
        points = np.reshape(entity.components[Mesh.key]["positions"], (-1, 3))
        reach = -(points @ up).min()
    elif collider.kind == "box":
        reach = abs(up) @ collider.half_extents
    elif entity.has(schema.ColliderExtension):  # A cylinder.
        reach = abs(up[1]) * height / 2 + np.hypot(up[0], up[2]) * radius
    else:
        reach = abs(up[1]) * max(height / 2 - radius, 0) + radius
    return float(entity.pose.position[2] - reach)


def set_free(document: dict[str, Any], free: Collection[str], has_floor: bool) -> None:
    """Cut these links from their parents, and raise them together until they clear the floor."""
    entities = set_stage(document, Findings("")).entities
    heights = [
        _lowest(entity, collider)
        for entity in entities.values()
        if (collider := entity.get(schema.Collider)) and any(e.id in free for e in entity.lineage())
    ]
    lift = max(CLEARANCE - min(heights), 0) if has_floor and heights else 0
    for name in free:
        position, rotation = entities[name].pose
        own = entities[name].components
        own[schema.Transform.key] = transform(Pose(position + lift * spatial.z_axis(), rotation))
        own.pop(schema.Relationship.key, None)
