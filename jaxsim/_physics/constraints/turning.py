"""Torsional and rolling friction: rows about a contact's normal, and about its two tangents.

Each is bounded apart from the other and from sliding, by the contact's load in the last kick.
"""

from __future__ import annotations

import dataclasses

import jax.numpy as jnp

from jaxsim._compiler import placeholder
from jaxsim._math.spatial import Array
from jaxsim._model.types import Memory, Model
from jaxsim._physics.constraints.rows import Gaps, Jacobian, Table
from jaxsim._physics.loops import Sparse, collect, take


def turning_tables(
    model: Model, memory: Memory, gaps: list[Gaps], contacts: list[Table]
) -> list[Table]:
    duration, tables = memory.owed + model.dt / 2, []
    for index, slots in model.topology.turning_slots.items():
        rows, surfaces, loads = gaps[index].rows, gaps[index].surfaces, memory.loads[index]
        assert surfaces is not None and rows.pairs is not None
        active = contacts[index].active[slots] & (loads[slots, 0] > 0)

        def prepare(row: Array) -> tuple[Jacobian, Array, Array]:
            frame, load, arms = take((rows.jacobian[0], loads, surfaces.turning), take(slots, row))
            # Spins are measured at this radius, which makes them speeds like those of other rows.
            radius = take(model.bodies.size, take(rows.bodies[0], take(slots, row)))
            most = duration * load[0] * arms / radius
            return Jacobian(0 * frame, radius * jnp.stack([frame, -frame])), most[0], most[1]

        jacobian, torsion, rolling = collect(
            prepare, len(slots), only=Sparse.of(active), blank=placeholder
        )
        own = dataclasses.replace(
            rows,
            bodies=tuple(x[slots] for x in rows.bodies),
            jacobian=jacobian,
            pairs=rows.pairs[slots],
        )
        tables.append(Table(own, active, jnp.zeros((len(slots), 3), loads.dtype), rolling, torsion))
    return tables
