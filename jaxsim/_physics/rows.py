"""Constraint rows between two bodies, as the iterative solver takes them."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._model.types import Model, Surfaces
from jaxsim._physics.loops import take
from jaxsim._spatial import Array, apply, clip, dot, unit, where


class Jacobian(NamedTuple):
    """C rows of D directions: one, or a normal and two tangents."""

    linear: Array  # (C, D, 3) on the first body; the second takes the opposite.
    angular: Array  # (C, 2, D, 3)

    def on(self, side: int) -> Array:
        """One row's (D, 6) directions for one of its bodies."""
        return jnp.concatenate([-self.linear if side else self.linear, self.angular[side]], axis=-1)


@dataclasses.dataclass(frozen=True)
class Rows:
    bodies: np.ndarray  # (C, 2)
    sides: tuple[int, ...]  # The columns of `bodies` in which anything moves.
    jointed: bool  # Whether an impulse here travels on through joints.
    jacobian: Jacobian

    @classmethod
    def between(cls, model: Model, bodies: np.ndarray, jointed: bool, jacobian: Jacobian) -> Rows:
        moving = np.isin(bodies, model.topology.bodies_of("dynamic", "kinematic")).any(axis=0)
        return cls(bodies, tuple(np.flatnonzero(moving).tolist()), jointed, jacobian)

    def __len__(self) -> int:
        return len(self.bodies)

    def ends(self, row: Array) -> list[tuple[Array, Array]]:
        """Each body of one row, with the row's (D, 6) directions for it."""
        jacobian = take(self.jacobian, row)
        return [(take(self.bodies[:, side], row), jacobian.on(side)) for side in self.sides]

    def rate(self, row: Array, twist: Array) -> Array:
        return sum(apply(directions, take(twist, body)) for body, directions in self.ends(row))


@dataclasses.dataclass(frozen=True)
class Gaps:
    """Rows whose gap must not close: contacts and joint limits."""

    rows: Rows
    gap: Array  # (C,) m
    bend: Array  # (C, D) m/s²: how each direction's rate changes while the bodies move freely.
    near: Array  # (C,) bool: may close within a step. The other rows must not be read.
    surfaces: Surfaces | None  # None is smooth and inelastic.


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows to solve. Each wants `rate + bias + compliance * impulse` to vanish, within bounds."""

    rows: Rows
    active: Array  # (C,) bool
    bias: Array  # (C, D) m/s
    friction: Array | None = None  # (C,): the tangents stay within this cone.
    bound: Array | None = None  # (C,) on the impulse either way; None only pushes.
    compliance: Array | None = None  # (C,)


def within_bounds(table: Table, row: Array, impulse: Array) -> Array:
    if table.bound is None:
        return where(impulse <= 0, 0.0, impulse)
    bound = take(table.bound, row)
    return clip(impulse, -bound, bound)


def within_cone(tangents: Array, limit: Array) -> Array:
    """Scale a friction impulse (2,) back onto the disc of radius `limit`."""
    # Strictly inside, so that a smooth contact at rest does not stick in the derivative.
    return where(dot(tangents, tangents) < limit**2, tangents, limit * unit(tangents, np.zeros(2)))
