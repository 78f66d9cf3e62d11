"""Constraint rows, as the iterative solver takes them."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._compiler import in_every_lane
from jaxsim._math.spatial import Array, apply, divide, dot, join, unit, where
from jaxsim._model.forest import Forest
from jaxsim._model.types import Give, Model, Surfaces
from jaxsim._physics.collision.haste import Haste
from jaxsim._physics.constraints.ends import (
    End,
    Place,
    Reach,
    coupling,
    own_coupling,
    place_of,
    whitened_end,
)
from jaxsim._physics.dynamics.inertia import Inertia
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.loops import Sparse, collect, take, when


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
    forest: Forest
    bodies: tuple[Array, ...]  # (C,) for each end. With a pool: traced, and set only where near.
    sides: tuple[int, ...]  # The ends at which anything moves.
    reaches: dict[int, Reach]  # Of those that an impulse can move.
    jointed: bool  # Whether an impulse here travels on through joints.
    jacobian: Jacobian | WideJacobian
    members: frozenset[int]  # All the bodies that the rows can act on.
    may_overlap: bool  # Whether two ends of one row can be on one body, or in one tree.
    pairs: Array | None = None  # (C,) of contacts, among the topology's. Traced like `bodies`.
    points: Array | None = None  # (C, 3) m, of contacts that are near, if a gauge feels touch.

    @classmethod
    def between(
        cls, model: Model, bodies: np.ndarray, jointed: bool, jacobian: Jacobian | WideJacobian
    ) -> Rows:
        forest = model.topology.forest
        moving = np.isin(bodies, forest.bodies_of("dynamic", "kinematic")).any(axis=0)
        sides = tuple(np.flatnonzero(moving).tolist()) or (0,)
        reaches = {side: Reach.of(forest, np.unique(bodies[:, side])) for side in sides}
        reaches = {side: reach for side, reach in reaches.items() if any(reach)}
        trees = np.sort(forest.tree_of[bodies], axis=1)
        overlap = bool(((trees[:, 1:] == trees[:, :-1]) & (trees[:, 1:] >= 0)).any())
        members = frozenset(np.unique(bodies).tolist())
        return cls(forest, tuple(bodies.T), sides, reaches, jointed, jacobian, members, overlap)

    def __len__(self) -> int:
        return len(self.bodies[0])

    def body(self, side: int, row: Array) -> Array:
        """At one end of a row that is near. The runs that share a pool have the same there."""
        body = take(self.bodies[side], row)
        return body if isinstance(self.bodies[side], np.ndarray) else in_every_lane(body)

    def rate(self, row: Array, twists: Twists) -> Array:
        return sum(self.rates_of_ends(row, twists))

    def rates_of_ends(self, row: Array, twists: Twists) -> list[Array]:
        """(D,) each: what its body's motion adds to the row's rate."""
        jacobian = take(self.jacobian, row)
        return [
            apply(jacobian.on(side), take(twists.bodies, self.body(side, row)))
            for side in self.sides
        ]

    def places(self, row: Array) -> list[Place]:
        reaches = self.reaches.items()
        return [place_of(self.forest, own, self.body(side, row)) for side, own in reaches]

    def whitened(self, inertia: Inertia, row: Array) -> list[End]:
        jacobian = take(self.jacobian, row)
        return [
            whitened_end(self.forest, inertia, reach, self.body(side, row), jacobian.on(side))
            for side, reach in self.reaches.items()
        ]

    def inverse_mass(self, row: Array, ends: list[End]) -> Array:
        """(D, D): one row's J M⁻¹ Jᵀ, from its `whitened` ends."""
        total = sum(map(own_coupling, ends))
        placed = zip(ends, self.places(row), strict=True) if self.may_overlap else ()
        for one, other in itertools.combinations(placed, 2):
            shared = jnp.asarray(coupling(*one, *other))
            total += shared + shared.T
        return total

    def least_inverse_mass(self, model: Model, row: Array) -> Array:
        """Far less than a row on a tree has, unless the tree's joints forbid its direction."""
        bodies = [self.body(side, row) for side, own in self.reaches.items() if own.depth]
        masses = [take(model.tree_mass, body) for body in bodies]
        return sum(divide(jnp.finfo(mass.dtype).eps ** 0.5, mass, mass > 0) for mass in masses)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DofRows(Rows):
    """Rows along single dofs."""

    dofs: np.ndarray  # (C,)
    scale: Array  # (C,) from a dof's rate to the row's.

    @classmethod
    def along(cls, model: Model, dofs: np.ndarray, scale: Array) -> DofRows:
        nothing = jnp.zeros((1, 1, 1, model.topology.freedoms), scale.dtype)
        bodies = model.topology.forest.dof_table[dofs, 2:]
        rows = Rows.between(model, bodies, True, WideJacobian(nothing))
        return cls(**vars(rows), dofs=dofs, scale=scale)

    def rates_of_ends(self, row: Array, twists: Twists) -> list[Array]:
        return [(take(self.scale, row) * take(twists.rates, take(self.dofs, row)))[None]]

    def places(self, row: Array) -> list[Place]:
        return [place_of(self.forest, self.reaches[0], *take((self.bodies[0], self.dofs), row))]

    def whitened(self, inertia: Inertia, row: Array) -> list[End]:
        body, along = take((self.bodies[0], (self.dofs, self.scale)), row)
        nothing = jnp.zeros((1, inertia.couplings.shape[1]), self.scale.dtype)
        return [whitened_end(self.forest, inertia, self.reaches[0], body, nothing, along)]

    def least_inverse_mass(self, model: Model, row: Array) -> Array:
        return 0.0


@dataclasses.dataclass(frozen=True)
class Gaps:
    """Rows whose gap must not close: contacts, ropes and joint limits."""

    rows: Rows
    gap: Array  # (C,) m
    bend: Array  # (C, D) m/s²: how each direction's rate changes while the bodies move freely.
    near: Array  # (C,) bool: may close within a step. The other rows must not be read.
    surfaces: Surfaces | None  # None is smooth and inelastic.
    sliding: Array | None = None  # (C,) bool, with static friction: it has already given way.
    pinches: Array | None = None  # As in a `Table`.
    haste: Haste | None = None  # Of contacts.
    live: Array | None = None  # (C,) bool: the rows that may be read though not `near`, if any.
    give: Give | None = None  # If any is soft.
    leeway: Array | None = None  # (C,) m that forces may close in a step, beyond the usual margin.
    groups: tuple[Array, ...] | None = None  # Of `near`, as a `Sparse` has them.

    @property
    def has_friction(self) -> bool:
        return bool(self.bend.shape[1] > 1)

    @property
    def nearby(self) -> Sparse:
        return Sparse.of(self.near, self.groups)

    def is_rigid(self, row: Array) -> Array:
        return np.True_ if self.give is None else take(self.give.inverse_mass, row) == 0

    def widened(self, twists: Twists, dt: Array) -> Gaps:
        """With the limits near that these twists close in a step, as a strong drive's may."""
        if self.live is None:
            return self

        def closes(row: Array) -> Array:
            return take(self.gap, row) + 2 * dt * self.rows.rate(row, twists)[0] < 0

        return dataclasses.replace(
            self, near=self.near | (self.live & collect(closes, len(self.rows)))
        )

    def table(self, active: Sparse, bias: Array) -> Table:
        table = Table(self.rows, active.flags, bias, groups=active.groups)
        if self.surfaces is None or not self.has_friction:
            return table
        kinetic, static = self.surfaces.friction, self.surfaces.static_friction
        table = dataclasses.replace(table, friction=kinetic, pinches=self.pinches)
        if static is None:
            return table
        friction = where(self.sliding, kinetic, static)
        return dataclasses.replace(table, friction=friction, kinetic_friction=kinetic)


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows to solve. Each wants `rate + bias + compliance * impulse` to vanish, within bounds."""

    rows: Rows
    active: Array  # (C,) bool
    bias: Array  # (C, D) m/s
    friction: Array = None  # (C,): the tangents, if there are any, stay within this cone.
    # (C,) on the impulse either way; None only pushes. With it, `friction` is a bound in N s too.
    bound: Array | None = None
    compliance: Array | None = None  # (C,) in the first direction.
    kinetic_friction: Array | None = None  # (C,) what `friction` becomes if the row slips.
    # (C,) N s, above 0 for rows that oppose each other. Even unloaded they forbid motion either
    # way, so up to this pull they hold in the derivative.
    pinches: Array | None = None
    groups: tuple[Array, ...] | None = None  # Of `active`, as a `Sparse` has them.

    @property
    def sparse(self) -> Sparse:
        return Sparse.of(self.active, self.groups)

    def only(self, stays: Callable[[Array], Array]) -> Table:
        """With those of its active rows that `stays(row)`."""
        left = self.sparse.fold(
            lambda x, row: x.marked(row, stays(row)), Sparse.empty(len(self.rows))
        )
        return dataclasses.replace(self, active=left.flags, groups=left.groups)

    def is_inside(self, row: Array, normal: Array) -> Array:
        """Whether an impulse in a row's first direction is strictly within its bounds."""
        return normal > 0 if self.bound is None else jnp.abs(normal) < take(self.bound, row)

    def pressing(self, normal: Array) -> Array:
        """What `friction` is a share of, in a row with this impulse in its first direction."""
        return normal if self.bound is None else jnp.ones_like(normal)

    def as_released(self) -> Table:
        """For judging a solution in which any row may have been released."""
        if self.kinetic_friction is None:
            return self
        return dataclasses.replace(self, friction=self.kinetic_friction)


def _within(impulse: Array, limit: Array) -> Array:
    # Strictly inside, so that what is at rest with no friction does not stick in the derivative.
    return where(jnp.abs(impulse) < limit, impulse, limit * jnp.sign(impulse))


def within_bounds(table: Table, row: Array, impulse: Array) -> Array:
    if table.pinches is not None:
        pull = lax.stop_gradient(jnp.minimum(impulse, 0))
        return where(impulse <= -take(table.pinches, row), 0.0, impulse - pull)
    if table.bound is None:
        return where(impulse <= 0, 0.0, impulse)
    return _within(impulse, take(table.bound, row))


def within_cone(table: Table, row: Array, tangents: Array, normal: Array) -> Array:
    """Scale a friction impulse (2,) back onto the disc that the `normal` impulse () allows."""
    normal = table.pressing(normal)
    limit = take(table.friction, row) * normal
    if len(tangents) == 1:
        return _within(tangents, limit)
    # A branch, since the next row would have to wait for the square root and the division.
    slides = (normal > 0) & ~(dot(tangents, tangents) < limit**2)
    return when(slides, lambda x: limit * unit(x, np.zeros(2)), where(normal > 0, tangents, 0.0))


def slips(table: Table, row: Array, excess: Array, impulse: Array, least: Array) -> Array:
    """Whether a contact's friction is at its limit, and leaves it a slip of over `least` m/s.

    `excess` is its rate plus its bias.
    """
    slip = excess[1:]
    limit = (1 - 1e-6) * take(table.friction, row) * impulse[0]
    return (dot(impulse[1:], impulse[1:]) >= limit**2) & (dot(slip, slip) > least**2)
