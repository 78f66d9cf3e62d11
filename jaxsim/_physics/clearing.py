"""Clears the overlap that bodies are put in. They are moved, and gain no speed by it.

The joints of a tree give way only where nothing else can, so a robot with its feet in the floor is
lifted in its pose. Each pair parts the shortest way, so a body past the middle of a slab comes out
on its far side. The few skins of overlap that a run itself may leave are left to the solver.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, angular, divide, linear, where
from jaxsim._model.motion import Configuration
from jaxsim._model.topology import Topology
from jaxsim._model.types import Model, State
from jaxsim._physics.constraints import mechanism
from jaxsim._physics.constraints.mechanism import Mechanism
from jaxsim._physics.constraints.rows import Gaps, Table
from jaxsim._physics.constraints.tolerances import Tolerances
from jaxsim._physics.dynamics.drift import drift
from jaxsim._physics.dynamics.inertia import Inertia, factorise, unchanged
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.dynamics.momentum import response
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import collect, take, when
from jaxsim._physics.solver.coupling import Coupled, couple
from jaxsim._physics.solver.gauss_seidel import ONLY_SWEEPS, Accuracy, solve

PASSES = 40
_OPEN = 1e-3  # Of its size, or rad: a loop that a keyframe leaves so open is closed first.
_MOST_TURN = 0.5  # rad in a pass, beyond which the rows no longer describe the motion.


def closing_table(gaps: Gaps, is_cleared: Array, dt: Array) -> Table:
    """Frictionless rows that undo some overlaps in one step, and let no other grow."""
    gap = where(gaps.near & ((gaps.gap > 0) | is_cleared), gaps.gap, 0.0)
    bias = jnp.zeros_like(gaps.bend).at[:, 0].set(gap / dt)
    active = gaps.near if gaps.give is None else gaps.near & (gaps.give.inverse_mass == 0)
    return Table(gaps.rows, active, bias, jnp.zeros_like(gap) if gaps.has_friction else None)


def nudge(
    model: Model,
    configuration: Configuration,
    inertia: Inertia,
    joints: Mechanism | None,
    tables: Sequence[Coupled],
    small: Tolerances,
) -> tuple[Configuration, Array]:
    """One step of Newton's method, least for the heaviest bodies; and whether it moved any."""
    dt, change, topology = model.dt, unchanged(model), model.topology
    still = Twists(jnp.zeros((len(topology.bodies), topology.freedoms), dt.dtype), change.dofs)
    if joints is not None:
        change = joints.cancel(joints.error / dt, change)[0]
    aimed, zeros = [own.aimed(still) for own in tables], [0 * own.table.bias for own in tables]
    solution = solve(aimed, still, change, zeros, 8, Accuracy(1e-6 * small.slow), ONLY_SWEEPS)
    velocity = response(model, inertia, solution.change)
    rates = velocity.rates * model.dofs.per_size[: len(velocity.rates)]
    turn = dt * jnp.abs(jnp.append(angular(velocity.roots), rates)).max()
    share = where(turn > _MOST_TURN, divide(_MOST_TURN, turn, turn > _MOST_TURN), 1.0)
    moves = dt * jnp.abs(linear(velocity.roots)).max() + turn * model.bodies.size.min()
    return drift(model, configuration, velocity, share * dt), moves > 1e-6 * small.skin


def can_overlap(topology: Topology) -> bool:
    """A planar scene is cleared as it is settled."""
    may_start_amiss = topology.is_inelastic and (topology.tables or topology.has_mechanism)
    return not topology.is_planar and bool(topology.contact_sets or may_start_amiss)


def _is_cleared(kick: Kick, gaps: Gaps) -> bool:
    """Limits are, where joints start as they are stated, and so perhaps beyond them."""
    return gaps.surfaces is not None or kick.model.topology.is_inelastic


def _deep(kick: Kick, gaps: Gaps) -> Array:
    """(C,) bool: deeper than a run leaves a contact, even one whose impact is to be dated back."""
    small, dt = kick.small, kick.step.dt
    usual = small.slow * small.parts * dt + 4 * small.skin + 1e-4 * kick.model.bodies.size.min()

    def is_deep(row: Array) -> Array:
        closing = jnp.minimum(gaps.rows.rate(row, kick.lagging)[0], 0)
        return (take(gaps.gap, row) < 2 * dt * closing - usual) & gaps.is_rigid(row)

    return collect(is_deep, len(gaps.rows), only=gaps.nearby)


def is_needed(kick: Kick) -> Array:
    def check(_: Array) -> Array:
        found = [_deep(kick, gaps).any() for gaps in kick.gaps if _is_cleared(kick, gaps)]
        if (joints := kick.mechanism) is not None:  # A pass leaves them open, to second order.
            is_open = joints.worst(joints.error) > 64 * jnp.finfo(joints.error.dtype).eps
            found.append(is_open & (kick.memory.clearing < PASSES))
            if kick.model.topology.is_inelastic:
                found.append(joints.worst(joints.error) > _OPEN)
        return jnp.array(found).any()

    return when(kick.memory.clearing > 0, check, np.False_)


def _yielding_dofs(topology: Topology) -> np.ndarray:
    """(n,) bool: those round a loop that may start open. Its rows could not move firm ones."""
    forest, flags = topology.forest, np.zeros(len(topology.forest.dofs) + 1, bool)
    for ends in topology.joint_bodies[topology.row_joints] if topology.is_inelastic else ():
        flags[np.setxor1d(*forest.paths[forest.tips[ends]])] = True
    return flags[:-1]


def clear(state: State, kick: Kick) -> State:
    """One pass. Joints in trees give way only where nothing else can, so a robot keeps its pose."""
    model, memory, joints = kick.model.rolled(), state.memory, None
    firmness = np.finfo(model.dt.dtype).eps ** -0.5 * ~_yielding_dofs(model.topology)
    inertia = factorise(model, kick.posture, None, lambda dof, own: take(firmness, dof) * own)
    if kick.mechanism is not None:
        joints = mechanism.assemble(model, kick.mechanism.geometry, inertia, memory.broken, None)
    deep = [_is_cleared(kick, gaps) and _deep(kick, gaps) for gaps in kick.gaps]
    tables = [closing_table(*own, model.dt) for own in zip(kick.gaps, deep, strict=True)]
    coupled = [couple(model, table, inertia, joints) for table in tables]
    moved, moves = nudge(model, memory.configuration, inertia, joints, coupled, kick.small)
    left = where(moves, memory.clearing - 1, 0)
    return dataclasses.replace(state, memory=memory._replace(configuration=moved, clearing=left))
