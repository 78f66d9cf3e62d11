"""Where a scene is and how it moves, in joint coordinates."""

from __future__ import annotations

import dataclasses
import operator
from typing import NamedTuple, Self

import jax
import numpy as np

from jaxsim._math.spatial import Array, Pose
from jaxsim._model.topology import Topology


class Vector:
    """A pytree that adds and scales as one vector. The number goes on the right."""

    def __add__(self, other: Self) -> Self:
        return jax.tree.map(operator.add, self, other)

    def __sub__(self, other: Self) -> Self:
        return jax.tree.map(operator.sub, self, other)

    def __mul__(self, factor: Array) -> Self:
        return jax.tree.map(lambda part: part * factor, self)


class Configuration(NamedTuple):
    # (B, 3) and (B, 4). Only the roots' rows are read. A trunk's has its tree's centre of mass.
    pose: Pose
    angles: Array  # (n,) rad or m. Those of ball joints are not read.
    remainders: Array  # (n,) what rounding has left out of those, in float32.
    swings: Array  # (balls, 4): each child's rotation from its seat.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Velocity(Vector):
    """A velocity, a change of one, or an acceleration."""

    roots: Array  # (slots, 6) twists at the centres of mass, in world axes.
    rates: Array  # (n,) of the dofs. A ball joint's are a spin in the child's axes.
    momentum: Array  # (T, 6) of each floating tree, about its centre of mass.


def at_rest(topology: Topology) -> Velocity:
    forest, width = topology.forest, topology.freedoms
    roots, trunks = (np.zeros((len(own), width)) for own in (forest.roots, forest.trunks))
    return Velocity(roots, np.zeros(len(forest.dofs)), trunks)
