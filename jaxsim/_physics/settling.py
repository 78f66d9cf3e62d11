"""Mends a start that breaks its joints, overstretches a rope or overlaps.

Bodies are moved, each in inverse proportion to its mass, and gain no speed by it.
"""

from __future__ import annotations

import dataclasses

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, Pose, angular, divide, join, linear, where
from jaxsim._model.motion import Configuration, Velocity
from jaxsim._model.types import Model, State, Status
from jaxsim._physics.collision.pools import overflows, refill
from jaxsim._physics.constraints import mechanism
from jaxsim._physics.constraints.joints import survey_joints
from jaxsim._physics.constraints.rows import Gaps, Table
from jaxsim._physics.constraints.survey import survey
from jaxsim._physics.constraints.tolerances import Tolerances, tolerances
from jaxsim._physics.dynamics.drift import drift
from jaxsim._physics.dynamics.inertia import factorise, unchanged, unwhiten
from jaxsim._physics.dynamics.kinematics import Posture, Twists
from jaxsim._physics.loops import fold, rarely
from jaxsim._physics.solver.coupling import couple
from jaxsim._physics.solver.gauss_seidel import Accuracy, solve
from jaxsim._physics.step import flag

_PASSES = 40
_MOST_TURN = 0.5  # rad in a pass, beyond which the rows no longer describe the motion.


def _clearing(gaps: Gaps, small: Tolerances, dt: Array) -> Table:
    """Frictionless rows that undo, in one step, any overlap deeper than the skin."""
    gap = where(gaps.near & ((gaps.gap > 0) | (gaps.gap < -small.skin)), gaps.gap, 0.0)
    bias = jnp.zeros_like(gaps.bend).at[:, 0].set(gap / dt)
    return Table(gaps.rows, gaps.near, bias, gaps.surfaces and jnp.zeros_like(gap))


def _apart(model: Model) -> Model:
    """With every body loose and every joint a row, as coordinates cannot hold an open joint."""
    forest = dataclasses.replace(model.topology.forest, hung=())
    bodies, turns = model.bodies, np.isin(range(len(forest.links)), forest.locked, invert=True)
    inverse = divide(1.0, bodies.inertia, (bodies.inertia > 0) & turns[:, None, None])
    lightness, whitening = (
        where(x > 0, where(x > 0, x, 1.0) ** 0.5, 0.0) for x in (bodies.inverse_mass, inverse)
    )
    return dataclasses.replace(
        model.rolled(),
        topology=dataclasses.replace(model.topology, forest=forest),
        bodies=bodies._replace(lightness=lightness, whitening=whitening),
    )


def _at(pose: Pose) -> Configuration:
    nothing = jnp.zeros((0, 4), pose.position.dtype)
    return Configuration(pose, nothing[:, 0], nothing[:, 0], nothing)


def _moving(twists: Array) -> Velocity:
    return Velocity(twists, twists[:0, 0], twists[:0])


def _move_to_fit(model: Model, state: State) -> tuple[Pose, Array, Array]:
    """Newton's method on the poses. Gives them, the ropes' headings, and the status."""
    dt, rest = model.dt, _moving(jnp.zeros_like(state.memory.shown.twist))
    still = Twists(rest.roots, rest.rates)

    def improve(carry: tuple[Pose, Array, Array, Array]) -> tuple[Pose, Array, Array, Array]:
        pose, memory = carry[0], state.memory._replace(headings=carry[1])
        inertia, small = factorise(model, Posture(pose)), tolerances(model, pose, rest.roots, None)
        memory = refill(model, pose, rest.roots, memory, small.margin)
        status = carry[2] | flag(overflows(memory), Status.TOO_MANY_CONTACTS)
        seen = survey(model, _at(pose), inertia.posture, rest, still, memory, small)
        change, joints = unchanged(model), None
        if seen.course.geometry is not None:
            joints = mechanism.assemble(model, seen.course.geometry, inertia, memory.broken, None)
            change = joints.cancel(joints.error / dt, change)[0]
        tables = [_clearing(own, small, dt) for own in seen.gaps]
        coupled = [couple(model, table, inertia, joints).aimed(still) for table in tables]
        zeros = [jnp.zeros_like(table.bias) for table in tables]
        accuracy = Accuracy(1e-6 * small.slow)
        change = solve(coupled, still, change, zeros, 8, accuracy, thorough=False).change
        velocity = unwhiten(model, inertia, change)
        turn = dt * jnp.abs(angular(velocity.roots)).max()
        share = where(turn > _MOST_TURN, divide(_MOST_TURN, turn, turn > _MOST_TURN), 1.0)
        moves = dt * jnp.abs(linear(velocity.roots)).max() + turn * model.bodies.size.min()
        moved = drift(model, _at(pose), velocity, share * dt).pose
        return moved, seen.headings, status, moves > 1e-6 * small.skin

    pose = Pose(state.position, state.rotation)
    start = (pose, state.memory.headings, state.status, jnp.array(True))
    return fold(lambda carry, _: rarely(carry[3], improve, carry), start, _PASSES)[:3]


def settle(model: Model, state: State) -> State:
    """The velocities are reported as given until the first step, which drops what joints forbid."""
    model = _apart(model)
    pose, headings, status = _move_to_fit(model, state)
    memory = state.memory._replace(headings=headings)
    if model.topology.joints:
        given = join(state.velocity, state.angular_velocity)
        inertia = factorise(model, Posture(pose))
        geometry = survey_joints(model, _at(pose), pose, memory.coordinates)
        joints = mechanism.assemble(model, geometry, inertia, memory.broken, None)
        allowed, impulses = joints.constrain(_moving(given))
        lost = -(impulses * joints.rates(Twists(given, allowed.rates))).sum() / 2
        # The first step takes in whatever of the velocities is not yet shown.
        shown = memory.shown._replace(twist=given - allowed.roots)
        books = memory.books._replace(work=memory.books.work.at[0].add(lost))
        memory = memory._replace(shown=shown, books=books)
    return dataclasses.replace(
        state, status=status, position=pose.position, rotation=pose.rotation, memory=memory
    )
