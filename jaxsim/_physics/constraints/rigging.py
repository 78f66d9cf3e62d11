"""What acts both ways along tendons: springs, dampers, actuators, dry friction and equalities."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, clip, where
from jaxsim._model.stacking import indices
from jaxsim._model.types import UNBOUNDED, Equalities, Memory, Model, Tendons
from jaxsim._physics.constraints.actuators import Actuation, actuator_flags
from jaxsim._physics.constraints.laws import NO_GAIN, Law
from jaxsim._physics.constraints.rows import Table
from jaxsim._physics.constraints.softness import yielding
from jaxsim._physics.constraints.tendons import Strung, TendonRows
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.loops import collect, take


class Rigging(NamedTuple):
    """T tendons in one kick."""

    strung: Strung
    efforts: Array | None  # (T,) N of the actuators, as far as those need no row.
    tables: list[Table]  # One of `Topology.tendon_rows`, if there are any.


def stretch_of(tendons: Tendons, length: Array) -> Array:
    """(T,) how far each is beyond its slack range."""
    low, high = tendons.slack.T
    return length - where(low == high, (low + high) / 2, clip(length, low, high))


def _efforts(model: Model, actuation: Actuation) -> Array | None:
    pulling = np.flatnonzero(~actuator_flags(model, "tendon", None))
    if not len(pulling):
        return None
    forces = where(actuator_flags(model, "mode", "effort"), actuation.law.pull, actuation.middles)
    tendons = indices([model.topology.actuators[index].tendon for index in pulling])
    return jnp.zeros(len(model.topology.tendons), forces.dtype).at[tendons].add(forces[pulling])


def _equated(model: Model, equalities: Equalities, strung: Strung) -> Strung:
    """Rows whose length is each equality's error."""
    specs, powers = model.topology.equalities, range(equalities.coefficients.shape[1])
    follower = strung.changed(lambda x: x[indices([own.follower for own in specs])])
    leader = strung.changed(lambda x: x[indices([own.leader or 0 for own in specs])])
    is_led, terms = np.array([own.leader is not None for own in specs]), equalities.coefficients.T
    moved = where(is_led, leader.length - equalities.origins[:, 1], 0.0)
    wanted = sum(terms[power] * moved**power for power in powers)
    slope = where(is_led, sum(k * terms[k] * moved ** (k - 1) for k in powers[1:]), 0.0)
    return dataclasses.replace(
        follower,
        length=follower.length - equalities.origins[:, 0] - wanted,
        along=follower.along - slope[:, None] * leader.along,
        wrenches=follower.wrenches - slope[:, None, None] * leader.wrenches,
    )


def _table(
    model: Model, memory: Memory, strung: Strung, actuation: Actuation, lagging: Twists
) -> Table:
    assert model.tendons is not None
    topology, tendons, dt, owed = model.topology, model.tendons, model.dt, memory.owed
    springs, actuators, rubbing = map(indices, topology.tendon_rows[:3])
    driven = indices([*springs, *(topology.actuators[index].tendon for index in actuators)])
    stretch = stretch_of(tendons, strung.length)
    is_taut = (stretch != 0) | (tendons.slack[:, 0] == tendons.slack[:, 1])
    stiffness = where(is_taut, tendons.stiffness, 0.0)
    parts = zip(Law(-stiffness * stretch, stiffness, tendons.damping), actuation.law, strict=True)
    law = Law(*(jnp.append(passive[springs], own[actuators]) for passive, own in parts))
    timing = law.timing(1 / (tendons.inverse_mass[driven] + NO_GAIN), dt, owed)
    bias, compliance = (
        jnp.pad(own, (0, len(rubbing))) for own in law.as_row(timing, strung.rates(lagging)[driven])
    )
    most = where(actuator_flags(model, "limits_effort"), model.actuators.effort, UNBOUNDED)
    bounds = [
        jnp.full(len(springs), UNBOUNDED, dt.dtype),
        most[actuators],
        tendons.friction[rubbing],
    ]
    rows = strung.changed(lambda x: x[np.append(driven, rubbing)])
    if (equalities := tendons.equalities) is not None:
        errors = _equated(model, equalities, strung)
        given = equalities.give, errors.length, errors.rates(lagging)
        own = collect(lambda row: yielding(*take(given, row), owed, dt), len(errors.length))
        bias, compliance = map(jnp.append, (bias, compliance), own)
        bounds.append(jnp.full_like(errors.length, UNBOUNDED))
        rows = rows.joined(errors)
    active, bound = jnp.ones(len(bias), bool), timing.duration * jnp.concatenate(bounds)
    return Table(
        TendonRows.of(model, rows), active, bias[:, None], bound=bound, compliance=compliance
    )


def rig(
    model: Model, memory: Memory, strung: Strung, actuation: Actuation, lagging: Twists
) -> Rigging:
    has_rows = bool(model.topology.tables_of("tendons"))
    tables = [_table(model, memory, strung, actuation, lagging)] if has_rows else []
    return Rigging(strung, _efforts(model, actuation), tables)
