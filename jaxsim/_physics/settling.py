"""Mends a start that breaks its joints, overstretches a rope or overlaps.

Bodies are moved, each in inverse proportion to its mass, and gain no speed by it.
"""

from __future__ import annotations

import dataclasses

import jax.numpy as jnp

from jaxsim._math.spatial import Array, Pose, angular, divide, linear, where
from jaxsim._model.types import Model, State, Status
from jaxsim._physics.collision.pools import overflows, refill
from jaxsim._physics.constraints import mechanism
from jaxsim._physics.constraints.joints import joint_geometry
from jaxsim._physics.constraints.rows import Gaps, Table
from jaxsim._physics.constraints.survey import survey
from jaxsim._physics.constraints.tolerances import Tolerances, tolerances
from jaxsim._physics.dynamics.bodies import drift, mobility_at
from jaxsim._physics.loops import fold, rarely
from jaxsim._physics.solver.coupling import couple
from jaxsim._physics.solver.gauss_seidel import solve
from jaxsim._physics.step import flag

_PASSES = 40
_MOST_TURN = 0.5  # rad in a pass, beyond which the rows no longer describe the motion.


def _clearing(gaps: Gaps, small: Tolerances, dt: Array) -> Table:
    """Frictionless rows that undo, in one step, any overlap deeper than the skin."""
    gap = where(gaps.near & ((gaps.gap > 0) | (gaps.gap < -small.skin)), gaps.gap, 0.0)
    bias = jnp.zeros_like(gaps.bend).at[:, 0].set(gap / dt)
    return Table(gaps.rows, gaps.near, bias, gaps.surfaces and jnp.zeros_like(gap))


def _move_to_fit(model: Model, state: State) -> tuple[Pose, Array, Array]:
    """Newton's method on the poses. Gives them, the ropes' headings, and the status."""
    dt, rest = model.dt, jnp.zeros_like(state.memory.twist)

    def improve(carry: tuple[Pose, Array, Array, Array]) -> tuple[Pose, Array, Array, Array]:
        pose, memory = carry[0], state.memory._replace(headings=carry[1])
        mobility, small = mobility_at(model, pose), tolerances(model, pose, rest, None)
        memory = refill(model, pose, rest, memory, small.margin)
        status = carry[2] | flag(overflows(memory), Status.TOO_MANY_CONTACTS)
        gaps, geometry, headings, _ = survey(model, pose, rest, mobility, memory, small)
        twist, joints = rest, None
        if geometry is not None:
            joints = mechanism.assemble(model, geometry, mobility, memory.broken, None)
            twist = joints.cancel(joints.error / dt, rest)[0]
        tables = [_clearing(own, small, dt) for own in gaps]
        coupled = [couple(model, table, mobility, joints) for table in tables]
        zeros = [jnp.zeros_like(table.bias) for table in tables]
        twist = solve(coupled, twist, zeros, 8, 1e-6 * small.slow, thorough=False).twist
        turn = dt * jnp.abs(angular(twist)).max()
        share = where(turn > _MOST_TURN, divide(_MOST_TURN, turn, turn > _MOST_TURN), 1.0)
        moves = dt * jnp.abs(linear(twist)).max() + turn * model.bodies.size.min()
        return drift(model, pose, twist, share * dt), headings, status, moves > 1e-6 * small.skin

    start = (
        Pose(state.position, state.rotation),
        state.memory.headings,
        state.status,
        jnp.array(True),
    )
    return fold(lambda carry, _: rarely(carry[3], improve, carry), start, _PASSES)[:3]


def settle(model: Model, state: State) -> State:
    """The velocities are reported as given until the first step, which drops what joints forbid."""
    pose, headings, status = _move_to_fit(model, state)
    memory = state.memory._replace(headings=headings)
    if model.topology.joints:
        geometry = joint_geometry(model, pose, memory.coordinates)
        joints = mechanism.assemble(model, geometry, mobility_at(model, pose), memory.broken, None)
        rates = joints.rates(memory.twist)
        twist, impulses = joints.cancel(rates, memory.twist)
        work = memory.books.work.at[0].add(-(impulses * rates).sum() / 2)
        memory = memory._replace(twist=twist, books=memory.books._replace(work=work))
    return dataclasses.replace(
        state, status=status, position=pose.position, rotation=pose.rotation, memory=memory
    )
