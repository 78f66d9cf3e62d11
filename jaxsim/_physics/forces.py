"""The force solve: the one kick of a step, from gravity, drives, joints and lasting contacts."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
from jax import lax

from jaxsim._model.types import Memory, Model
from jaxsim._physics import drives, mechanism
from jaxsim._physics.bodies import Mobility, coast, mobility_at
from jaxsim._physics.contacts import find_contacts
from jaxsim._physics.coupling import Coupled, couple, push_all, push_freely
from jaxsim._physics.joints import joint_geometry
from jaxsim._physics.loops import collect, fold, take
from jaxsim._physics.mechanism import Mechanism
from jaxsim._physics.rows import Gaps, Table
from jaxsim._physics.solver import Solution, solve
from jaxsim._physics.tolerances import Tolerances, tolerances
from jaxsim._spatial import Array, Pose, where


@dataclasses.dataclass(frozen=True)
class Kick:
    duration: Array  # s: from the time of the lagging twists to half a step after the poses.
    twist: Array  # (N, 6) after the kick.
    acceleration: Array  # (N, 6)
    now: Array  # (N, 6) the twists at the time of the poses.
    gaps: list[Gaps]
    tables: list[Table]  # One for each of `gaps`, then one for drives that can saturate.
    solution: Solution
    mechanism: Mechanism | None
    joint_loads: Array  # (J, 6) N and N m
    small: Tolerances


def _lasting(gaps: Gaps, loads: Array, memory: Memory, small: Tolerances, dt: Array) -> Table:
    """The rows that may carry force through this step. The others are left to be impacts."""

    def sort(row: Array) -> tuple[Array, Array]:
        gap, bend, load = take((gaps.gap, gaps.bend, loads), row)
        # A taut rope on a curved path seems to stretch at the lagging twist, and is no impact.
        rate = gaps.rows.rate(row, memory.twist)[0] - memory.owed * jnp.minimum(bend[0], 0)
        closed = (load[0] > 0) | ((gap <= small.skin) & (rate >= -small.slow))
        room = where(gap > small.skin, (gap - small.skin) / dt, 0.0)
        push = 0.2 * (-gap - small.skin) / dt
        push = where(push > small.push_out, small.push_out, where(push > 0, push, 0.0))
        return closed, (bend * dt / 2).at[0].add(room - push)

    active, bias = collect(sort, len(gaps.rows), only=gaps.near)
    return Table(gaps.rows, active, bias, gaps.surfaces and gaps.surfaces.friction)


def _tolerance(tables: Sequence[Coupled], impulses: Sequence[Array], small: Tolerances) -> Array:
    """What one step leaves unsolved, the next ones mend. Not so under a load far heavier than the
    body that bears it, where the error would ring for ever, so there the tolerance is tighter."""
    load = small.slow
    for coupled, own in zip(tables, impulses, strict=True):
        borne = where(coupled.table.active, own[:, 0] * coupled.own[:, 0], 0.0)
        load = jnp.maximum(load, lax.stop_gradient(borne).max())
    return 1e-4 * small.slow * (small.slow / load) ** 2 + small.noise


def joint_impulses(
    model: Model,
    joints: Mechanism,
    mobility: Mobility,
    tables: Sequence[Table],
    impulses: tuple[Array, ...],
    direct: Array,
    effort: Array | float = 0.0,
) -> Array:
    """Each joint's whole impulse (J, 6): `direct`, and its answer to those in the `tables`."""
    pushed = jnp.zeros((len(model.topology.bodies), 6), direct.dtype)
    jointed = [(t, own) for t, own in zip(tables, impulses, strict=True) if t.rows.jointed]
    for table, own in jointed:
        pushed = fold(
            lambda twist, row: push_freely(table.rows, mobility, twist, row, take(own, row)),
            pushed,
            len(own),
            only=table.active,
        )
    total = direct + joints.constrain(pushed)[1] if jointed else direct
    return mechanism.wrenches(model, joints, total, effort + drives.axial_impulses(model, impulses))


def solve_forces(model: Model, pose: Pose, memory: Memory, command: Array) -> Kick:
    dt, old = model.dt, memory.twist
    duration = memory.owed + dt / 2
    small, mobility = tolerances(model, pose, old), mobility_at(model, pose)
    gaps = find_contacts(model, pose, old, mobility, memory.broken, small.margin(dt))
    twist = coast(model, old, duration)

    joints = None
    bounded: list[Table] = []
    if model.topology.joints:
        geometry = joint_geometry(model, pose, memory.coordinates)
        gaps += drives.find_stops(model, pose, geometry, old, memory.broken, small.margin(dt))
        compliance, bias, effort, bounded = drives.drives(
            model, memory, command, geometry, mobility
        )
        twist = drives.apply_efforts(model, geometry, mobility, effort, twist)
        joints = mechanism.assemble(model, geometry, mobility, memory.broken, compliance)
        twist, direct = mechanism.first_pass(model, joints, old, twist, bias)

    tables = [_lasting(g, f, memory, small, dt) for g, f in zip(gaps, memory.loads, strict=False)]
    tables += bounded
    coupled = [couple(model, table, mobility, joints) for table in tables]
    impulses = [
        where(table.active[:, None], duration * loads, 0.0)
        for table, loads in zip(tables, memory.loads, strict=True)
    ]
    # With last step's forces in, the twists are nearly final, so the joints can be met exactly
    # before the solver's small corrections, which then keep to them.
    twist = push_all(coupled, twist, impulses)
    if joints is not None:
        twist, direct = mechanism.further_passes(model, joints, pose, twist, direct)
    tolerance = _tolerance(coupled, impulses, small)
    solution = solve(coupled, twist, impulses, model.options.iterations, tolerance)

    loads = jnp.zeros((0, 6), old.dtype)
    if joints is not None:
        loads = joint_impulses(model, joints, mobility, tables, solution.impulses, direct, effort)
    acceleration = (solution.twist - old) * (1 / duration)
    now = old + memory.owed * acceleration
    return Kick(
        duration,
        solution.twist,
        acceleration,
        now,
        gaps,
        tables,
        solution,
        joints,
        loads / duration,
        small,
    )
