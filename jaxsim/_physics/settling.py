"""Mends a start that breaks its joints, overstretches a rope or overlaps.

Bodies are moved, each in inverse proportion to its mass, and gain no speed by it.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, Pose, divide, join, where
from jaxsim._model.motion import Configuration, Velocity
from jaxsim._model.types import Model, State, Status
from jaxsim._physics.clearing import PASSES, closing_table, nudge
from jaxsim._physics.collision.pools import overflows, refill, without_guests
from jaxsim._physics.constraints import mechanism
from jaxsim._physics.constraints.joints import survey_joints
from jaxsim._physics.constraints.rows import Gaps
from jaxsim._physics.constraints.survey import survey
from jaxsim._physics.constraints.tolerances import Tolerances, tolerances
from jaxsim._physics.dynamics.inertia import factorise, unchanged
from jaxsim._physics.dynamics.kinematics import Posture, Twists
from jaxsim._physics.loops import fold, rarely, take
from jaxsim._physics.solver.coupling import Coupled, couple
from jaxsim._physics.solver.gauss_seidel import ONLY_SWEEPS, Accuracy, Solution, solve
from jaxsim._physics.step import flag


def _opening(coupled: Coupled, touches: Array) -> Array:
    """The bias that asks a row that touches to open at 1 m/s, and leaves any other free."""
    return jnp.zeros_like(coupled.table.bias[0]).at[0].set(where(touches, -1.0, 1e9))


def _pinches(
    tables: list[Coupled], gaps: list[Gaps], still: Twists, model: Model, small: Tolerances
) -> list[Array]:
    """Those of each table. Rows oppose each other if no impulses can open them all."""
    touching = [own.near & (own.gap <= small.skin) for own in gaps]
    opening = [
        own.aimed(still, lambda row: _opening(own, take(touches, row)))
        for own, touches in zip(tables, touching, strict=True)
    ]

    def press(carry: tuple[Solution, tuple[Array, ...]], _: Array) -> tuple[Solution, Any]:
        accuracy, (change, impulses, *_) = Accuracy(1e-3 + small.noise), carry[0]
        return solve(opening, still, change, impulses, 8, accuracy, ONLY_SWEEPS), impulses

    zeros = tuple(jnp.zeros_like(own.table.bias) for own in tables)
    last, earlier = fold(press, (Solution(unchanged(model), zeros, small.noise), zeros), 2)
    grown = zip(tables, touching, last.impulses, earlier, strict=True)
    return [
        where(touches & ((new - old)[:, 0] * own.own[:, 0] > 1), small.trifle, 0.0)
        for own, touches, new, old in grown
    ]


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


def _move_to_fit(model: Model, state: State) -> State:
    """Newton's method on the poses."""
    dt, rest = model.dt, _moving(jnp.zeros_like(state.memory.shown.twist))
    still = Twists(rest.roots, rest.rates)

    def improve(carry: tuple[State, Array]) -> tuple[State, Array]:
        state, joints = carry[0], None
        pose = Pose(state.position, state.rotation)
        inertia = factorise(model, Posture(pose))
        small = tolerances(model, pose, rest.roots, None, dt)
        memory = refill(model, pose, rest.roots, state.memory, small.margin)
        seen = survey(model, _at(pose), inertia.posture, rest, still, memory, small)
        if seen.course.geometry is not None:
            joints = mechanism.assemble(model, seen.course.geometry, inertia, memory.broken, None)
        # Overlap within the skin is left, but for that of rows which oppose each other.
        tables = [closing_table(own, own.gap < -small.skin, dt) for own in seen.gaps]
        coupled = [couple(model, table, inertia, joints) for table in tables]
        pinches = _pinches(coupled, seen.gaps, still, model, small)[: len(memory.pinches)]
        for index, own in enumerate(pinches):
            gaps = seen.gaps[index]
            table = closing_table(gaps, (gaps.gap < -small.skin) | (own > 0), dt)
            table = dataclasses.replace(table, pinches=own)
            coupled[index] = dataclasses.replace(coupled[index], table=table)
        moved, moves = nudge(model, _at(pose), inertia, joints, coupled, small)
        return dataclasses.replace(
            state,
            status=state.status | flag(overflows(memory), Status.TOO_MANY_CONTACTS),
            position=moved.pose.position,
            rotation=moved.pose.rotation,
            memory=memory._replace(headings=seen.headings, pinches=tuple(pinches)),
        ), moves

    return fold(lambda own, _: rarely(own[1], improve, own), (state, jnp.array(True)), PASSES)[0]


def settle(model: Model, state: State) -> State:
    """The velocities are reported as given until the first step, which drops what joints forbid."""
    model = _apart(model)
    state = _move_to_fit(model, state)
    pose = Pose(state.position, state.rotation)
    memory = without_guests(model.topology, state.memory)
    if model.topology.joints:
        given = join(state.velocity, state.angular_velocity)
        inertia = factorise(model, Posture(pose))
        geometry = survey_joints(model, _at(pose), pose, memory.coordinates)
        joints = mechanism.assemble(model, geometry, inertia, memory.broken, None)
        allowed, impulses = joints.constrain(_moving(given))
        lost = -(impulses * joints.rates(Twists(given, allowed.rates))).sum() / 2
        # The first step takes in whatever of the velocities is not yet shown.
        shown = memory.shown._replace(twist=given - allowed.roots)
        memory = memory._replace(shown=shown, work=memory.work.at[0].add(lost))
    return dataclasses.replace(state, memory=memory)
