"""Where two shapes touch at given poses, to be drawn. It is no part of a step."""

from __future__ import annotations

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, Pose, where
from jaxsim._model.types import Model
from jaxsim._physics.collision import Outlook, Placed, collide, solid
from jaxsim._physics.loops import take


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Encounter:
    group: int = dataclasses.field(metadata={"static": True})  # Of the topology's pairs.
    shapes: Array  # (2,) a pair of that group.
    links: Pose  # (2, ...) of those that the shapes are on.
    reach: Array  # m: the widest gap that counts as a touch.


def touching_points(model: Model, met: Encounter) -> Array:
    """(slots, 3) midway between the surfaces, or NaN."""
    topology = model.topology
    group = topology.pairs.groups[met.group]
    seats = np.array([spec.link for spec in topology.shapes], np.int32)
    solids = []
    for side, among in enumerate(topology.pairs.of(group).T):
        index = met.shapes[side]
        body = take(met.links, side).then(take(model.links.seat, take(seats, index)).inverse())
        placed = Placed.of(take(model.shapes.rows, index), body)
        solids.append(solid(model, np.unique(among), index, placed))
    a, b = solids
    touch = collide(group.kinds, a, b, Outlook(jnp.zeros(3, met.reach.dtype), met.reach, met.reach))
    gap, points = touch.between_surfaces(a.shape, b.shape)
    return where((touch.valid & (gap < met.reach))[:, None], points, np.nan)
