"""Poses a translated robot, so that its document needs no correcting when it is read."""

from __future__ import annotations

import graphlib
from collections.abc import Collection
from typing import Any

import numpy as np

from jaxsim._description import Findings
from jaxsim._description.convex import reach_below
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.bodies import read_shape
from jaxsim._formats.rig.entities import set_stage
from jaxsim._math import spatial
from jaxsim._math.spatial import Pose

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


def set_free(document: dict[str, Any], free: Collection[str], has_floor: bool, source: str) -> None:
    """Cut these links from their parents, and raise them together until they clear the floor."""
    stage = set_stage(document, unheard := Findings(source))
    entities, lift = stage.entities, 0.0
    for entity in entities.values() if has_floor else ():
        is_free = any(above.id in free for above in entity.lineage())
        if is_free and (shape := read_shape(entity, 0, spatial.origin(), stage, unheard)):
            below = reach_below(shape, spatial.matrix(shape.pose.rotation)[2])
            lift = max(lift, float(CLEARANCE + below - shape.pose.position[2]))
    for name in free:
        position, rotation = entities[name].pose
        own = entities[name].components
        own[schema.Transform.key] = transform(Pose(position + lift * spatial.z_axis(), rotation))
        own.pop(schema.Relationship.key, None)
