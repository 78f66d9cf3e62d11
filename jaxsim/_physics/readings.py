"""What can be measured at one instant. None of it feeds back into the motion."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import jax.numpy as jnp

from jaxsim._model.topology import Topology
from jaxsim._model.types import Model, State
from jaxsim._physics.bodies import angular_momentum
from jaxsim._physics.drives import spring_stretch
from jaxsim._physics.forces import Kick
from jaxsim._physics.joints import coordinate_rates
from jaxsim._physics.loops import add_to, fold, take
from jaxsim._spatial import Array, apply_transposed, dot, where

FORCE_KINDS = ("gravity", "normal", "friction")


class Readings(NamedTuple):
    """N bodies, J joints and C contact slots. A field that was not asked for is None."""

    time: Array  # ()
    position: Array  # (N, 3)
    rotation: Array  # (N, 4)
    velocity: Array  # (N, 3)
    angular_velocity: Array  # (N, 3)
    force: Array  # (N, kinds, 3)
    joint_position: Array  # (J,)
    joint_velocity: Array  # (J,)
    joint_force: Array  # (J, 3)
    joint_torque: Array  # (J, 3)
    joint_broken: Array  # (J,) bool
    kinetic: Array  # ()
    potential: Array  # ()
    contact_depth: Array  # (C,)
    contact_normal: Array  # (C, 3)
    contact_force: Array  # (C, 3)


def blank_readings(topology: Topology, fields: Collection[str], dtype: Any) -> Readings:
    n, j, c = len(topology.bodies), len(topology.joints), len(topology.pair_of_slot)
    bodies = [(n, 3), (n, 4), (n, 3), (n, 3), (n, len(FORCE_KINDS), 3)]
    shapes = [(), *bodies, (j,), (j,), (j, 3), (j, 3), (j,), (), (), (c,), (c, 3), (c, 3)]
    return Readings._make(
        jnp.zeros(shape, bool if name == "joint_broken" else dtype) if name in fields else None
        for name, shape in zip(Readings._fields, shapes, strict=True)
    )


def read(model: Model, state: State, kick: Kick) -> Readings:
    """`kick` is the force solve at this state."""
    broken, zeros = state.memory.broken, jnp.zeros_like(model.joints.size)
    coordinate, rate, elastic = zeros, zeros, 0.0
    if kick.mechanism is not None:
        geometry = kick.mechanism.geometry
        twist = jnp.concatenate([state.velocity, state.angular_velocity], axis=1)
        coordinate, rate = geometry.coordinate, coordinate_rates(model, geometry, twist)
        stretch = where(broken, 0.0, spring_stretch(model, coordinate))
        elastic = dot(model.joints.stiffness, stretch**2) / 2
    kinetic, gravitational = _energies(model, state)
    return Readings(
        state.time,
        state.position,
        state.rotation,
        state.velocity,
        state.angular_velocity,
        _body_forces(model, kick),
        coordinate,
        rate,
        kick.joint_loads[:, :3],
        kick.joint_loads[:, 3:],
        broken,
        kinetic,
        gravitational + elastic,
        *_contacts(model, kick),
    )


def _energies(model: Model, state: State) -> Array:
    motion = (state.position, state.rotation, state.velocity, state.angular_velocity)

    def add(totals: Array, index: Array) -> Array:
        body, (position, rotation, velocity, spin) = take((model.bodies, motion), index)
        turning = dot(spin, angular_momentum(body, rotation, spin))
        kinetic = (body.mass * dot(velocity, velocity) + turning) / 2
        return totals + jnp.array([kinetic, -body.mass * dot(body.gravity, position)])

    return fold(add, jnp.zeros(2, model.dt.dtype), model.topology.bodies_of("dynamic"))


def _body_forces(model: Model, kick: Kick) -> Array:
    weight = model.bodies.mass[:, None] * model.bodies.gravity
    touching = jnp.zeros((len(weight), 2, 3), weight.dtype)
    count = len(model.topology.contact_sets)
    for table, impulses in zip(kick.tables[:count], kick.solution.impulses, strict=False):

        def add(totals: Array, row: Array) -> Array:
            frame, (a, b) = take((table.rows.jacobian.linear, table.rows.bodies), row)
            load = take(impulses, row) / kick.duration
            forces = jnp.stack([load[0] * frame[0], apply_transposed(frame[1:], load[1:])])
            return add_to(add_to(totals, a, forces), b, -forces)

        touching = fold(add, touching, len(impulses), only=table.active)
    return jnp.concatenate([weight[:, None], touching], axis=1)


def _contacts(model: Model, kick: Kick) -> list[Array]:
    nothing = jnp.zeros((0, 3), model.dt.dtype)
    parts: list[tuple[Array, ...]] = [(nothing[:, 0], nothing, nothing)]
    for index, gaps in enumerate(kick.gaps[: len(model.topology.contact_sets)]):
        frame = gaps.rows.jacobian.linear
        touching = gaps.near & ((gaps.gap <= kick.small.skin) | kick.tables[index].active)
        force = apply_transposed(frame, kick.solution.impulses[index]) / kick.duration
        vectors = (where(touching[:, None], vector, 0.0) for vector in (frame[:, 0], force))
        parts.append((where(touching, -gaps.gap, 0.0), *vectors))
    return [jnp.concatenate(column) for column in zip(*parts, strict=True)]
