"""Ready-made World scenes."""

from __future__ import annotations

from jaxsim._formats.world.schema import SOLIDS
from jaxsim._scene.scene import Scene, from_dict

__all__ = ["create_five_solids_scene", "create_platonic_scene"]


def create_platonic_scene() -> Scene:
    """A picture of the five Platonic solids and a sphere, in a row along X. It has no bodies."""
    nodes = [
        {"id": solid, "type": solid, "pose": {"x": 1.5 * (index - 2.5), "y": 0.5, "z": 0.0}}
        for index, solid in enumerate(SOLIDS)
    ]
    camera = {"kind": "perspective", "eye": [0, 3, 10], "target": [0, 0.5, 0], "fov": 50}
    return from_dict({"version": 1, "title": "Platonic solids", "nodes": nodes, "camera": camera})


create_five_solids_scene = create_platonic_scene
