"""From joint coordinates to the poses, twists and accelerations of the bodies.

A *twist* is a velocity and a spin in one vector, and a *wrench* a force and a torque. Both are in
world axes and at a body's own centre of mass, so a light link far from its root loses no precision.

Throughout the engine, shapes are given for space. In the plane, a twist's 6 numbers become 3 and a
vector's 3 become 2: the locked directions are left out.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, apply, cross, join, linear, matmul, where
from jaxsim._model.motion import Configuration, Vector, Velocity
from jaxsim._model.stacking import indices
from jaxsim._model.types import Dofs, Model
from jaxsim._physics.loops import add_to, fold, put, take

T = TypeVar("T")


class Posture(NamedTuple):
    """All that follows from a configuration. Without trees, that is only the poses."""

    pose: Pose  # (B, 3) and (B, 4)
    inertia: Array = None  # (B, 3, 3) in world axes, of the bodies in trees.
    offsets: Array = None  # (n + 1, 3) m from each dof's parent to its body.
    screws: Array = None  # (n + 1, 6) the twist that a unit rate gives that body.
    centres: Array = None  # (T, 3) m from each trunk to its tree's centre of mass.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Twists(Vector):
    """A `Velocity` at one posture."""

    bodies: Array  # (B, 6)
    rates: Array  # (n,)


def outwards(model: Model, visit: Callable[..., T], value: T) -> T:
    """Apply `visit(value, dof, parent, body)` to each dof, parents first."""
    forest = model.topology.forest
    return fold(visit, value, forest.dof_table, unroll=model.alignment.unrolls)


def inwards(model: Model, visit: Callable[..., T], value: T) -> T:
    forest = model.topology.forest
    return fold(visit, value, forest.dof_table, reverse=True, unroll=model.alignment.unrolls)


def over_trees(model: Model, visit: Callable[..., T], value: T) -> T:
    """Apply `visit(value, body)` to each dynamic body in a tree."""
    forest = model.topology.forest
    return fold(visit, value, forest.in_trees, unroll=model.alignment.unrolls)


def over_floating(model: Model, visit: Callable[..., T], value: T) -> T:
    """Apply `visit(value, body, its tree, its trunk)` to each body of a floating tree."""
    forest = model.topology.forest
    bodies = np.flatnonzero(forest.trunk_of < len(forest.trunks))
    table = indices(np.column_stack([bodies, forest.trunk_of[bodies], forest.root_of[bodies]]))
    return fold(visit, value, table, unroll=model.alignment.unrolls)


def is_kind(model: Model, kind: str, dof: Array) -> Array:
    return take(np.array([own.kind == kind for own in model.topology.forest.dofs]), dof)


def upper(matrix: Array) -> Array:
    """A symmetric matrix from its upper triangle, so that the lower need not be worked out."""
    return where(np.tri(len(matrix), k=-1, dtype=bool), matrix.T, matrix)


def _dof_row(model: Model, dof: Array) -> Dofs:
    """With constants for the numbers that are known to be 0 or ±1."""
    own, slides = take(model.dofs, dof), is_kind(model, "slider", dof)
    screw = join(where(slides, linear(own.screw), 0.0), where(slides, 0.0, angular(own.screw)))
    if model.topology.is_planar or not (rows := model.alignment.rows):
        return own._replace(screw=screw)
    is_known = np.array([[x is not None for x in row] for row in rows])
    known = np.array([[x or 0 for x in row] for row in rows], np.float32)
    numbers = where(*take((is_known, known), dof), join(own.seat.rotation, screw))
    return own._replace(seat=Pose(own.seat.position, numbers[:4]), screw=numbers[4:])


def _turn(model: Model, configuration: Configuration, dof: Array, axis: Array) -> Array:
    angle = where(is_kind(model, "hinge", dof), take(configuration.angles, dof), 0.0)
    if model.topology.is_planar:
        return spatial.in_plane(axis[0] * angle)
    turn, forest = spatial.about(axis, angle), model.topology.forest
    if not len(forest.balls):
        return turn
    every = np.arange(len(forest.dofs))
    swing = take(configuration.swings, take(indices(np.searchsorted(forest.balls, every)), dof))
    return where(take(np.isin(every, forest.balls), dof), swing, turn)


def _world_inertia(model: Model, body: Array, axes: Array) -> Array:
    inertia = take(model.bodies.inertia, body)
    return inertia if model.topology.is_planar else upper(matmul(matmul(axes, inertia), axes.T))


def _centres(model: Model, position: Array) -> Array:
    """(T, 3) m from each trunk to its tree's centre of mass."""

    def weigh(centres: Array, body: Array, tree: Array, trunk: Array) -> Array:
        share = take(model.bodies.mass, body) * (1 / take(model.tree_mass, trunk))
        return add_to(centres, tree, share * (take(position, body) - take(position, trunk)))

    return over_floating(
        model, weigh, jnp.zeros_like(position[: len(model.topology.forest.trunks)])
    )


@jax.jit
def locate(model: Model, configuration: Configuration) -> Posture:
    topology, forest, dtype = model.topology, model.topology.forest, model.dt.dtype
    if not forest.dofs:
        return Posture(configuration.pose)

    def move(posture: Posture, dof: Array, parent: Array, body: Array) -> Posture:
        own, (position, rotation) = _dof_row(model, dof), take(posture.pose, parent)
        anchor = spatial.rotate(rotation, own.seat.position)
        rotation = spatial.compose(rotation, own.seat.rotation)
        rotation = spatial.compose(rotation, _turn(model, configuration, dof, angular(own.screw)))
        axes = spatial.matrix(rotation)
        slide, arm = apply(axes, linear(own.screw)), apply(axes, own.reach)
        spin = angular(own.screw) if topology.is_planar else apply(axes, angular(own.screw))
        offset = anchor + slide * take(configuration.angles, dof) + arm
        moved = Pose(position + offset, rotation), _world_inertia(model, body, axes)
        screw = join(slide + cross(spin, arm), spin)
        return Posture(*put(posture[:2], body, moved), *put(posture[2:4], dof, (offset, screw)))

    def stand(inertia: Array, trunk: Array) -> Array:
        axes = spatial.matrix(take(configuration.pose.rotation, trunk))
        return put(inertia, trunk, _world_inertia(model, trunk, axes))

    rotation = configuration.pose.rotation
    for base in model.alignment.upright:
        rotation = put(rotation, base, spatial.identity().astype(dtype))
    count, sizes = len(forest.dofs) + 1, (topology.dimensions, topology.freedoms)
    start = Posture(
        Pose(configuration.pose.position, rotation),
        fold(stand, jnp.zeros_like(model.bodies.inertia), forest.trunks),
        *(jnp.zeros((count, size), dtype) for size in sizes),
    )
    posture = outwards(model, move, start)
    centres = _centres(model, posture.pose.position)

    def centre(position: Array, body: Array, tree: Array, _: Array) -> Array:
        return add_to(position, body, -take(centres, tree))

    position = over_floating(model, centre, posture.pose.position)
    return posture._replace(pose=Pose(position, posture.pose.rotation), centres=centres)


def on_roots(model: Model, slots: Array) -> Array:
    """(B, 6): each slot's twist in the row of its body, and zero in the rest."""
    forest = model.topology.forest
    if not forest.dofs:
        return slots
    rows = jnp.zeros((len(forest.bodies), slots.shape[1]), slots.dtype)
    table = forest.with_slots(forest.roots[1:])
    return fold(lambda rows, body, slot: put(rows, body, take(slots, slot)), rows, table)


@jax.jit
def spread(model: Model, posture: Posture, velocity: Velocity) -> Twists:
    def move(twists: Array, dof: Array, parent: Array, body: Array) -> Array:
        offset, screw, rate = take((posture.offsets, posture.screws, velocity.rates), dof)
        return put(twists, body, spatial.twist_at(take(twists, parent), offset) + screw * rate)

    return Twists(outwards(model, move, on_roots(model, velocity.roots)), velocity.rates)


def _relative_twist(model: Model, posture: Posture, rates: Array, dof: Array) -> Array:
    """The axes of a ball joint all turn with its child, so its first dof acts for the three."""
    forest, screws = model.topology.forest, posture.screws
    own = take(screws, dof) * take(rates, dof)
    if not len(forest.balls):
        return own
    is_first = take(np.isin(np.arange(len(forest.dofs)), forest.balls), dof)
    whole = own + sum(take(screws, dof + k) * take(rates, dof + k) for k in (1, 2))
    return where(is_first, whole, where(is_kind(model, "ball", dof), 0.0, own))


@jax.jit
def bend(model: Model, posture: Posture, velocity: Velocity) -> tuple[Array, Array]:
    """The spins (B, 3), and the accelerations (B, 6) while all coordinates keep their rates."""

    def move(found: tuple[Array, Array], dof: Array, parent: Array, body: Array) -> Array:
        (spin, above), offset = take(found, parent), take(posture.offsets, dof)
        own = _relative_twist(model, posture, velocity.rates, dof)
        curving = cross(spin, cross(spin, offset) + 2 * linear(own))
        curving = join(curving + cross(angular(own), linear(own)), cross(spin, angular(own)))
        return put(found, body, (spin + angular(own), spatial.twist_at(above, offset) + curving))

    twists = on_roots(model, velocity.roots)
    return outwards(model, move, (angular(twists), jnp.zeros_like(twists)))


def velocity_forces(model: Model, posture: Posture, velocity: Velocity) -> Array:
    """(B, 6) the wrenches that the bodies in trees need for that: centripetal and gyroscopic."""
    spins, bends = bend(model, posture, velocity)

    def need(wrenches: Array, body: Array) -> Array:
        mass, inertia, spin, own = take((model.bodies.mass, posture.inertia, spins, bends), body)
        torque = apply(inertia, angular(own)) + cross(spin, apply(inertia, spin))
        return put(wrenches, body, join(mass * linear(own), torque))

    return over_trees(model, need, jnp.zeros_like(bends))


def dof_coordinates(model: Model, configuration: Configuration) -> Array:
    """(n,) rad or m. Those of a ball joint that `counts_twist` are its turn, as a vector."""
    topology, forest, angles = model.topology, model.topology.forest, configuration.angles
    for ball, dof in enumerate(forest.balls.tolist()):
        if topology.joints[forest.dofs[dof].joint].counts_twist:
            angles = put(angles, dof, spatial.as_vector(configuration.swings[ball]))
    return angles
