"""The lengths of tendons, their Jacobians, and their limits."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, cross, divide, dot, join, linear, norm, where
from jaxsim._model.motion import Configuration
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._model.types import Model
from jaxsim._physics.constraints.ends import End, Place
from jaxsim._physics.constraints.rows import Gaps, Rows, WideJacobian
from jaxsim._physics.dynamics.inertia import Inertia, whiten
from jaxsim._physics.dynamics.kinematics import Twists, dof_coordinates
from jaxsim._physics.loops import take

_rotated = jax.vmap(spatial.rotate)


class Reached(NamedTuple):
    """What any tendon acts on."""

    dofs: np.ndarray  # (m,)
    links: np.ndarray  # (E,)
    bodies: np.ndarray  # (E,) of those.


@functools.lru_cache(maxsize=64)
def reached_by_tendons(topology: Topology) -> Reached:
    dofs = {dof for own in topology.tendons for dof in own.dofs}
    ends = {link for own in topology.tendons for strand in own.strands for link in strand}
    links = indices(sorted(ends | {x.thrust for x in topology.tendons if x.thrust is not None}))
    return Reached(indices(sorted(dofs)), links, topology.forest.body_of[links])


@dataclasses.dataclass(frozen=True)
class Strung:
    """T tendons, or rows that are made of them, at one posture."""

    reached: Reached
    length: Array  # (T,)
    bend: Array  # (T,) how its rate changes while no force acts.
    along: Array  # (T, m) its Jacobian in those dofs,
    wrenches: Array  # (T, E, 6) and in the twists of those bodies.

    @property
    def _arrays(self) -> tuple[Array, ...]:
        return self.length, self.bend, self.along, self.wrenches

    def rates(self, twists: Twists) -> Array:
        dofs, _, bodies = self.reached
        by_bodies = (self.wrenches * twists.bodies[bodies]).sum(axis=(-2, -1))
        return dot(self.along, twists.rates[dofs]) + by_bodies

    def changed(self, change: Callable[[Array], Array]) -> Strung:
        """With each array of rows passed through a function."""
        return Strung(self.reached, *map(change, self._arrays))

    def joined(self, other: Strung) -> Strung:
        pairs = zip(self._arrays, other._arrays, strict=True)
        return Strung(self.reached, *map(jnp.concatenate, pairs))

    def pulled(self, model: Model, forces: Array) -> tuple[Array, Array]:
        """What `forces` (T,) along them come to, on all bodies (B, 6) and along all dofs (n,)."""
        forest, (dofs, _, bodies) = model.topology.forest, self.reached
        wrenches = jnp.zeros((len(forest.bodies), 6), forces.dtype)
        wrenches = wrenches.at[bodies].add((forces[:, None, None] * self.wrenches).sum(axis=0))
        along = jnp.zeros(len(forest.dofs), forces.dtype)
        return wrenches, along.at[dofs].add(dot(self.along.T, forces))


def _with_strands(
    model: Model, strung: Strung, pose: Pose, twists: Array, bends: Array | None
) -> Strung:
    assert model.tendons is not None
    topology, points, shares = model.topology, model.tendons.points, model.tendons.shares
    table = [(index, *ends) for index, own in enumerate(topology.tendons) for ends in own.strands]
    (tendons, *links), ends = indices(table).T, []
    for side, own in enumerate(topology.forest.body_of[np.array(links)]):
        arm, twist = _rotated(pose.rotation[own], points[:, side]), twists[own]
        change = cross(angular(twist), cross(angular(twist), arm))
        if bends is not None:
            change += linear(spatial.twist_at(bends[own], arm))
        ends.append((arm, pose.position[own] + arm, linear(spatial.twist_at(twist, arm)), change))
    apart, parting, change = (b - a for a, b in zip(ends[0][1:], ends[1][1:], strict=True))
    length, direction, wrenches = norm(apart), spatial.unit(apart, (0, 0, 0)), strung.wrenches
    across = dot(parting, parting) - dot(parting, direction) ** 2
    # A strand that swings through more than half a radian in a step says nothing about it.
    bend = divide(across, length, 4 * across * model.dt**2 < length**2) + dot(change, direction)
    for sign, own, (arm, *_) in zip((-1, 1), links, ends, strict=True):
        pull = sign * shares[:, None] * direction
        places = np.searchsorted(strung.reached.links, own)
        wrenches = wrenches.at[tendons, places].add(join(pull, cross(arm, pull)))
    length, bend = (
        total.at[tendons].add(shares * part)
        for total, part in ((strung.length, length), (strung.bend, bend))
    )
    return Strung(strung.reached, length, bend, strung.along, wrenches)


def string(
    model: Model, configuration: Configuration, pose: Pose, twists: Array, bends: Array | None
) -> Strung | None:
    if model.tendons is None:
        return None
    specs, reached, dtype = model.topology.tendons, reached_by_tendons(model.topology), twists.dtype
    terms = [(index, dof) for index, own in enumerate(specs) for dof in own.dofs]
    tendons, dofs = indices(terms).reshape(-1, 2).T
    zeros, factors = jnp.zeros(len(specs), dtype), model.tendons.factors
    along = jnp.zeros((len(specs), len(reached.dofs)), dtype)
    along = along.at[tendons, np.searchsorted(reached.dofs, dofs)].add(factors)
    length = zeros.at[tendons].add(factors * dof_coordinates(model, configuration)[dofs])
    wrenches = jnp.zeros((len(specs), len(reached.links), 6), dtype)
    if thrusts := [(i, own.thrust) for i, own in enumerate(specs) if own.thrust is not None]:
        tendons, links = indices(thrusts).T
        turns, own = pose.rotation[model.topology.forest.body_of[links]], model.tendons.thrusts
        own = join(_rotated(turns, linear(own)), _rotated(turns, angular(own)))
        wrenches = wrenches.at[tendons, np.searchsorted(reached.links, links)].add(own)
    strung = Strung(reached, length, zeros, along, wrenches)
    if any(own.strands for own in specs):
        return _with_strands(model, strung, pose, twists, bends)
    return strung


@dataclasses.dataclass(frozen=True, kw_only=True)
class TendonRows(Rows):
    """Each may reach any part of any tree, so it is whitened as a whole change of velocity is."""

    model: Model
    strung: Strung

    @classmethod
    def of(cls, model: Model, strung: Strung) -> TendonRows:
        forest, (dofs, _, bodies) = model.topology.forest, strung.reached
        members = frozenset([*bodies.tolist(), *forest.dof_table[dofs, 2].tolist()])
        world, jointed = (
            indices([0] * len(strung.length)),
            bool(members & model.topology.jointed_bodies),
        )
        nothing = WideJacobian(None)
        return cls(
            forest, (world,), (), {}, jointed, nothing, members, False, model=model, strung=strung
        )

    @functools.cached_property
    def _moved(self) -> tuple[np.ndarray, np.ndarray]:
        """The dofs and the slots that an impulse changes."""
        forest, bodies = self.forest, indices(sorted(self.members))
        roots = np.intersect1d(forest.root_of[bodies], forest.bodies_of("dynamic"))
        return indices(
            np.setdiff1d(forest.paths[forest.tips[bodies]], len(forest.dofs))
        ), forest.slot_of[roots]

    def rate(self, row: Array, twists: Twists) -> Array:
        return self.strung.changed(lambda x: take(x, row)).rates(twists)[None]

    def places(self, row: Array) -> list[Place]:
        dofs, slots = self._moved
        return [Place(np.int32(0), dofs)] * bool(len(dofs)) + [Place(slot, None) for slot in slots]

    def whitened(self, inertia: Inertia, row: Array) -> list[End]:
        (dofs, slots), model = self._moved, self.model.rolled()
        own = self.strung.changed(lambda x: take(x, row)[None])
        loose = indices(np.intersect1d(own.reached.bodies, self.forest.loose))
        change = whiten(model, inertia, *own.pulled(model, jnp.ones_like(own.length)), loose)
        on_dofs = [End(None, change.dofs[dofs, None])] if len(dofs) else []
        return on_dofs + [End(change.roots[slot][None], None) for slot in slots]


def find_tendon_limits(
    model: Model, strung: Strung | None, twists: Twists, margin: Array
) -> list[Gaps]:
    found = []
    for spec in model.topology.tables_of("tendon limits").values():
        assert strung is not None and model.tendons is not None
        tendons, sides = indices(spec.joints), np.array(spec.sides, np.float32)
        own = strung.changed(lambda x: (x[tendons].T * sides).T)
        stops = where(sides > 0, model.tendons.lower[tendons], model.tendons.upper[tendons])
        leeway = 0.01 * jnp.abs(model.tendons.upper - model.tendons.lower)[tendons]
        gap, give = own.length - sides * stops, None
        near = gap < 2 * model.dt * jnp.abs(own.rates(twists)) + margin + leeway
        if any(model.topology.tendons[index].is_soft for index in tendons):
            give = jax.tree.map(lambda x: x[tendons], model.tendons.give)
        rows = TendonRows.of(model, own)
        found.append(Gaps(rows, gap, own.bend[:, None], near, None, give=give, leeway=leeway))
    return found
