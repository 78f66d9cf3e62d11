"""The mass matrix M, factored as LᵀL along the trees.

This is the articulated-body recursion, so its cost grows only in proportion to the dofs. Impulses
are solved for in *whitened* coordinates u = L v, in which M is the identity: an impulse p adds
L⁻ᵀp to u, and that touches only the dofs between its body and the root.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import (
    Array,
    angular,
    apply,
    apply_transposed,
    dot,
    join,
    linear,
    matmul,
    where,
    wrench_from,
)
from jaxsim._model.forest import Forest
from jaxsim._model.motion import Vector, Velocity
from jaxsim._model.types import Model
from jaxsim._physics.dynamics.kinematics import Posture, inwards, on_roots, outwards, over_trees
from jaxsim._physics.loops import add_to, fill, fold, put, take


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Whitened(Vector):
    """A change of velocity, times L."""

    roots: Array  # (slots, 6)
    dofs: Array  # (n + 1,)


def unchanged(model: Model) -> Whitened:
    forest, dtype = model.topology.forest, model.dt.dtype
    roots = jnp.zeros((len(forest.roots), model.topology.freedoms), dtype)
    return Whitened(roots, jnp.zeros(len(forest.dofs) + bool(forest.dofs), dtype))


class Inertia(NamedTuple):
    """The factors at one posture. Rows that stand for nothing are zero."""

    posture: Posture
    lightness: Array  # (B,) takes a loose body's force to its whitened part,
    turning: Array  # (B, 3, 3) and its torque.
    trunks: Array = None  # (T + 1, 6, 6) does both for a trunk.
    scales: Array = None  # (n + 1,) the inverse root of the inertia that each dof meets.
    couplings: Array = None  # (n + 1, 6) the wrench that a whitened unit of it takes.
    pivots: Array = None  # (n,) kg m² or kg: that inertia, without what drives add to it.

    def loosely(self, body: Array, wrench: Array) -> Array:
        """The whitened parts of wrenches (..., 6) on a body, if it is loose."""
        lightness, turning = take((self.lightness, self.turning), body)
        return join(lightness * linear(wrench), apply(turning, angular(wrench)))

    def trunk_factor(self, forest: Forest, body: Array) -> Array:
        """(6, 6) of the tree that a body is in, if it floats."""
        return jnp.tril(take(self.trunks, take(forest.trunk_of, body)))

    def pass_on(self, dof: Array, wrench: Array, force: Array) -> tuple[Array, Array]:
        """A dof's whitened part of wrenches on its body and of a force along it, and what is left
        of them for its parent."""
        screw, offset = take((self.posture.screws, self.posture.offsets), dof)
        part = take(self.scales, dof) * (dot(screw, wrench) + force)
        return part, wrench_from(wrench - part[..., None] * take(self.couplings, dof), offset)


def _floor(heft: Array) -> Array:
    """The least inertia. A massless link, or a point mass on a ball, leaves only rounding."""
    return jnp.finfo(heft.dtype).eps ** 0.75 * jax.lax.stop_gradient(heft)


def _at_least(pivot: Array, least: Array) -> Array:
    return where(pivot < least, least, pivot)


def _packed(matrix: Array) -> Array:
    return matrix[np.triu_indices(len(matrix))]


def _unpacked(numbers: Array) -> Array:
    size = int((2 * len(numbers)) ** 0.5)
    places = np.zeros((size, size), np.int32)
    places[np.triu_indices(size)] = range(len(numbers))
    return numbers[np.maximum(places, places.T)]


def _loose_factors(model: Model, posture: Posture, added: Array | None) -> tuple[Array, Array]:
    lightness, turning = model.bodies.lightness, model.bodies.whitening
    if added is not None:
        lightness *= jax.lax.rsqrt(1 + added[:, 0] * lightness**2)
        turning *= jax.lax.rsqrt(1 + added[:, 1:, None] * turning**2)
    if model.topology.is_planar:
        return lightness, turning

    def in_world(body: Array) -> Array:
        axes = spatial.matrix(take(posture.pose.rotation, body))
        return matmul(jnp.tril(take(turning, body)), axes.T)

    return lightness, fill(in_world, jnp.zeros_like(turning), model.topology.forest.loose)


def _trunk_factors(model: Model, articulated: Array) -> Array:
    topology, forest = model.topology, model.topology.forest
    turns = np.arange(topology.freedoms) >= topology.dimensions
    is_locked = np.isin(forest.leads, forest.locked)

    def factor(_: Array, body: Array) -> Array:
        mass, size = take((model.tree_mass, model.bodies.size), body)
        least, held = _floor(mass * where(turns, size**2, 1.0)), turns & take(is_locked, body)

        def inverse(k: int, pivot: Array) -> Array:
            return where(held[k], 0.0, 1 / _at_least(pivot, least[k]))

        return spatial.whitening(_unpacked(take(articulated, body)), inverse)

    shape = (len(forest.trunks) + 1, topology.freedoms, topology.freedoms)
    table = np.column_stack([forest.trunk_of[forest.trunks], forest.trunks])
    return fill(factor, jnp.zeros(shape, articulated.dtype), table)


def factorise(
    model: Model,
    posture: Posture,
    added: Array | None = None,
    stiffen: Callable[[Array, Array], Array] | None = None,
) -> Inertia:
    """In the plane, `added` (B, 2) is a further mass and inertia for each body.

    `stiffen(dof, inertia)` is what implicit springs and dampers add to a dof's inertia.
    """
    topology, forest, dtype = model.topology, model.topology.forest, model.dt.dtype
    loose = Inertia(posture, *_loose_factors(model, posture, added))
    if not forest.dofs:
        return loose
    width, size = topology.freedoms, topology.dimensions

    def rigid(articulated: Array, body: Array) -> Array:
        mass, inertia = take((model.bodies.mass, posture.inertia), body)
        if added is not None:
            mass, inertia = mass + take(added, body)[0], inertia + take(added, body)[1]
        whole = jnp.pad(inertia, (size, 0)) + mass * jnp.diag(np.arange(width) < size)
        return put(articulated, body, _packed(whole))

    def eliminate(found: tuple[Array, ...], dof: Array, parent: Array, body: Array) -> Array:
        articulated, scales, couplings, pivots = found
        own, (screw, offset) = take(model.dofs, dof), take((posture.screws, posture.offsets), dof)
        inertia = _unpacked(take(articulated, body))
        wrench = apply(inertia, screw)
        pivot = _at_least(dot(screw, wrench) + own.armature, _floor(own.heft))
        scale = jax.lax.rsqrt(pivot if stiffen is None else pivot + stiffen(dof, pivot))
        coupling = scale * wrench
        left = _unpacked(_packed(inertia - coupling[:, None] * coupling))
        left = _packed(wrench_from(wrench_from(left, offset).T, offset))
        if forest.has_chained_dofs:
            articulated = put(articulated, body, jnp.zeros_like(left))
        factors = put((scales, couplings, pivots), dof, (scale, coupling, pivot))
        return add_to(articulated, parent, left), *factors

    count = len(forest.dofs)
    shapes = [(len(forest.bodies), width * (width + 1) // 2), count + 1, (count + 1, width), count]
    articulated, *blank = (jnp.zeros(shape, dtype) for shape in shapes)
    start = (over_trees(model, rigid, articulated), *blank)
    articulated, *factors = inwards(model, eliminate, start)
    return Inertia(*loose[:3], _trunk_factors(model, articulated), *factors)


def whiten(
    model: Model, inertia: Inertia, wrenches: Array, forces: Array | None, loose: np.ndarray
) -> Whitened:
    """Impulses (B, 6) on the bodies in trees and on those `loose` ones, and (n,) along the dofs."""
    forest, change = model.topology.forest, unchanged(model)

    def absorb(found: tuple[Array, Array], dof: Array, parent: Array, body: Array) -> Array:
        wrenches, force = found[0], 0.0 if forces is None else take(forces, dof)
        part, left = inertia.pass_on(dof, take(wrenches, body), force)
        if forest.has_chained_dofs:
            wrenches = put(wrenches, body, jnp.zeros_like(left))
        return add_to(wrenches, parent, left), put(found[1], dof, part)

    def on_loose(roots: Array, body: Array, slot: Array) -> Array:
        return put(roots, slot, inertia.loosely(body, take(wrenches, body)))

    def on_trunk(roots: Array, body: Array, slot: Array) -> Array:
        return put(roots, slot, apply(inertia.trunk_factor(forest, body), take(left, body)))

    left, dofs = inwards(model, absorb, (wrenches, change.dofs))
    roots = fold(on_loose, change.roots, forest.with_slots(loose))
    return Whitened(fold(on_trunk, roots, forest.with_slots(forest.trunks)), dofs)


def unwhiten_roots(model: Model, inertia: Inertia, roots: Array) -> Array:
    forest = model.topology.forest

    def on_loose(twists: Array, body: Array, slot: Array) -> Array:
        own, (lightness, turning) = take(roots, slot), take(inertia[1:3], body)
        twist = join(lightness * linear(own), apply_transposed(turning, angular(own)))
        return put(twists, slot, twist)

    def on_trunk(twists: Array, body: Array, slot: Array) -> Array:
        factor = inertia.trunk_factor(forest, body)
        return put(twists, slot, apply_transposed(factor, take(roots, slot)))

    twists = fold(on_loose, jnp.zeros_like(roots), forest.with_slots(forest.loose))
    return fold(on_trunk, twists, forest.with_slots(forest.trunks))


@jax.jit
def unwhiten(model: Model, inertia: Inertia, change: Whitened) -> Velocity:
    """The change of velocity. Its `momentum` is left at zero."""
    forest, posture = model.topology.forest, inertia.posture

    def move(found: tuple[Array, Array], dof: Array, parent: Array, body: Array) -> Array:
        offset, screw, coupling = take((posture.offsets, posture.screws, inertia.couplings), dof)
        carried = spatial.twist_at(take(found[0], parent), offset)
        rate = take(inertia.scales, dof) * (take(change.dofs, dof) - dot(coupling, carried))
        return put(found[0], body, carried + screw * rate), put(found[1], dof, rate)

    roots = unwhiten_roots(model, inertia, change.roots)
    rates = jnp.zeros(len(forest.dofs), roots.dtype)
    _, rates = outwards(model, move, (on_roots(model, roots), rates))
    return Velocity(roots, rates, jnp.zeros((len(forest.trunks), roots.shape[1]), roots.dtype))
