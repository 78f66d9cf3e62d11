"""What a saved pile needs, besides the format's own fields, to go on as if it had not stopped."""

from __future__ import annotations

from typing import Any

import numpy as np

from jaxsim._description import WarmStart
from jaxsim._formats.world import schema
from jaxsim._formats.world.solids import half_extents
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, dot


def checksum(scene: schema.Scene, rigid: bool) -> Array:
    """A blend of the numbers that the solver's state belongs to. They may be traced."""
    sim, numbers = scene.sim, [float(rigid)]
    for body, node in zip(sim.bodies, (scene.nodes[i] for i in scene.moved), strict=True):
        pose, kinds = (
            node.pose,
            (schema.SOLIDS.index(node.solid), len(body.shape or ""), body.awake),
        )
        numbers += [pose.x, pose.y, pose.z, pose.rx, pose.ry, pose.rz, *half_extents(node)]
        numbers += [*body.velocity, *body.angular_velocity, body.mass, *map(float, kinds)]
    numbers += [sim.dt, *sim.gravity, sim.ground.y]
    return dot(spatial.array(numbers), np.cos(np.arange(len(numbers))))


def read(scene: schema.Scene, rigid: bool) -> WarmStart | None:
    """It applies only to the scene as it was saved."""
    saved = scene.sim.solver
    if saved is None or len(saved.lags) != len(scene.sim.bodies):
        return None
    found = checksum(scene, rigid)
    applies = abs(found - saved.checksum) < 1e3 * np.finfo(found.dtype).eps * (1 + abs(found))
    forces = {(x.shapes[0], x.shapes[1], x.point): np.array(x.force) for x in saved.contacts}
    return WarmStart(saved.owed, saved.strain, np.array([[0] * 6, *saved.lags]), forces, applies)


def record(warm: WarmStart, scene: schema.Scene, rigid: bool) -> dict[str, Any] | None:
    """None where the format's own fields are enough: without contacts, or for a lone bounce."""
    was_struck = not np.isclose(warm.owed, scene.sim.dt / 2, 1e-6, 0)
    is_split = warm.strain * scene.sim.dt**2 > 1
    if not (warm.forces or is_split or (was_struck and warm.owed and len(scene.sim.bodies) > 1)):
        return None
    contacts = [
        {"shapes": [a, b], "point": point, "force": force.tolist()}
        for (a, b, point), force in warm.forces.items()
    ]
    numbers = {"checksum": float(checksum(scene, rigid)), "owed": warm.owed, "strain": warm.strain}
    return {**numbers, "lags": warm.lags[1:].tolist(), "contacts": contacts}
