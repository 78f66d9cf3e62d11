"""Constraint rows, as the iterative solver takes them."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, apply, dot, join, unit, where
from jaxsim._model.types import Model, Surfaces
from jaxsim._physics.loops import take, when


class Jacobian(NamedTuple):
    """C rows between two bodies, of D directions: one, or a normal and its tangents."""

    linear: Array  # (C, D, 3) on the first body; the second takes the opposite.
    angular: Array  # (C, 2, D, 3)

    def on(self, side: int) -> Array:
        """One row's (D, 6) directions for one of its bodies."""
        return join(-self.linear if side else self.linear, self.angular[side])


class WideJacobian(NamedTuple):
    """C rows that each act on E different bodies."""

    directions: Array  # (C, E, D, 6)

    def on(self, side: int) -> Array:
        return self.directions[side]


@dataclasses.dataclass(frozen=True)
class Rows:
    bodies: tuple[Array, ...]  # (C,) for each end. With a pool: traced, and set only where near.
    sides: tuple[int, ...]  # The ends at which anything moves.
    jointed: bool  # Whether an impulse here travels on through joints.
    jacobian: Jacobian | WideJacobian
    members: frozenset[int]  # All the bodies that the rows can act on.
    pairs: Array | None = None  # (C,) of contacts, among the topology's. Traced like `bodies`.

    @classmethod
    def between(
        cls, model: Model, bodies: np.ndarray, jointed: bool, jacobian: Jacobian | WideJacobian
    ) -> Rows:
        moving = np.isin(bodies, model.topology.bodies_of("dynamic", "kinematic")).any(axis=0)
        sides = tuple(np.flatnonzero(moving).tolist()) or (0,)
        return cls(tuple(bodies.T), sides, jointed, jacobian, frozenset(np.unique(bodies).tolist()))

    def __len__(self) -> int:
        return len(self.bodies[0])

    def ends(self, row: Array) -> list[tuple[Array, Array]]:
        """Each body of one row, with the row's (D, 6) directions for it."""
        jacobian = take(self.jacobian, row)
        return [(take(self.bodies[side], row), jacobian.on(side)) for side in self.sides]

    def rate(self, row: Array, twist: Array) -> Array:
        return sum(apply(directions, take(twist, body)) for body, directions in self.ends(row))


@dataclasses.dataclass(frozen=True)
class Gaps:
    """Rows whose gap must not close: contacts, ropes and joint limits."""

    rows: Rows
    gap: Array  # (C,) m
    bend: Array  # (C, D) m/s²: how each direction's rate changes while the bodies move freely.
    near: Array  # (C,) bool: may close within a step. The other rows must not be read.
    surfaces: Surfaces | None  # None is smooth and inelastic.
    sliding: Array | None = None  # (C,) bool, with static friction: it has already given way.
    horizon: Array | None = None  # () s within which no continuous body can pass through anything.

    def table(self, active: Array, bias: Array) -> Table:
        if self.surfaces is None:
            return Table(self.rows, active, bias)
        kinetic, static = self.surfaces.friction, self.surfaces.static_friction
        if static is None:
            return Table(self.rows, active, bias, kinetic)
        friction = where(self.sliding, kinetic, static)
        return Table(self.rows, active, bias, friction, kinetic_friction=kinetic)


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows to solve. Each wants `rate + bias + compliance * impulse` to vanish, within bounds."""

    rows: Rows
    active: Array  # (C,) bool
    bias: Array  # (C, D) m/s
    friction: Array = None  # (C,): the tangents, if there are any, stay within this cone.
    bound: Array | None = None  # (C,) on the impulse either way; None only pushes.
    compliance: Array | None = None  # (C,)
    kinetic_friction: Array | None = None  # (C,) what `friction` becomes if the row slips.

    def as_released(self) -> Table:
        """For judging a solution in which any row may have been released."""
        if self.kinetic_friction is None:
            return self
        return dataclasses.replace(self, friction=self.kinetic_friction)


def _within(impulse: Array, limit: Array) -> Array:
    # Strictly inside, so that what is at rest with no friction does not stick in the derivative.
    return where(jnp.abs(impulse) < limit, impulse, limit * jnp.sign(impulse))


def within_bounds(table: Table, row: Array, impulse: Array) -> Array:
    if table.bound is None:
        return where(impulse <= 0, 0.0, impulse)
    return _within(impulse, take(table.bound, row))


def within_cone(tangents: Array, friction: Array, normal: Array) -> Array:
    """Scale a friction impulse (2,) back onto the disc that the `normal` impulse () allows."""
    limit = friction * normal
    if len(tangents) == 1:
        return _within(tangents, limit)
    # A branch, since the next row would have to wait for the square root and the division.
    slides = (normal > 0) & ~(dot(tangents, tangents) < limit**2)
    return when(slides, lambda x: limit * unit(x, np.zeros(2)), where(normal > 0, tangents, 0.0))


def slips(table: Table, row: Array, twist: Array, impulse: Array, least: Array) -> Array:
    """Whether a contact's friction is at its limit, and leaves it a slip of over `least` m/s."""
    slip = (table.rows.rate(row, twist) + take(table.bias, row))[1:]
    limit = (1 - 1e-6) * take(table.friction, row) * impulse[0]
    return (dot(impulse[1:], impulse[1:]) >= limit**2) & (dot(slip, slip) > least**2)
