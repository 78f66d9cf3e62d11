"""The step: one kick, then one drift.

Velocities are kept half a step behind the poses, which makes semi-implicit Euler second order. To
report them at the time of the poses takes the next kick, so every stretch of steps ends with a
force solve that moves nothing. It is never kept: how often a run is sampled does not change it.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Collection

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._model.types import Model, State, Status
from jaxsim._physics.bodies import carry, drift
from jaxsim._physics.drives import advance_set_points
from jaxsim._physics.forces import Kick, solve_forces
from jaxsim._physics.impacts import first_impact, move_through_impacts
from jaxsim._physics.loops import rarely, take, when
from jaxsim._physics.readings import Readings, blank_readings, read
from jaxsim._spatial import Array, Pose, norm, where

_PATIENCE = 50  # Steps in a row that a solve may stay far from converged.
_PARTED = 0.02  # Of a joint's size, or radians.
_LOST = 0.01  # Of a body's size.


def _flag(condition: Array, status: Status) -> Array:
    return where(condition, np.int32(status), np.int32(0))


def _move(model: Model, state: State, kick: Kick, command: Array) -> State:
    dt, memory, pose = model.dt, state.memory, Pose(state.position, state.rotation)
    end = drift(model, pose, kick.twist, dt)
    moved = (end, carry(model, pose, end, kick.twist), jnp.zeros_like(kick.joint_loads), dt / 2)
    rounding = end.position - pose.position - dt * kick.twist[:, :3]
    if kick.gaps:
        first = first_impact(model, kick)
        moved = rarely(
            first.wait <= dt,
            lambda _: move_through_impacts(model, pose, memory, kick, first),
            moved,
        )
    end, twist, jolts, owed = moved

    can_break = np.array([joint.can_break for joint in model.topology.joints], bool)
    impulse = norm(dt * kick.joint_loads[:, :3] + jolts[:, :3])
    far = kick.solution.residual > 0.1 * kick.small.push_out + 1e3 * kick.small.noise
    unconverged = where(far, memory.unconverged + 1, 0)
    # Rows that contradict each other would pile up force from step to step without end.
    kept = where(unconverged >= _PATIENCE, 0.5, 1.0) / kick.duration
    memory = memory._replace(
        steps=memory.steps + 1,
        twist=twist,
        owed=owed,
        broken=memory.broken | (can_break & (impulse > model.joints.break_impulse)),
        command=command,
        set_point=advance_set_points(model, memory.set_point, command),
        loads=tuple(kept * impulses for impulses in kick.solution.impulses),
        unconverged=unconverged,
    )
    if dt.dtype != np.float64:
        memory = memory._replace(rounding=memory.rounding + lax.stop_gradient(rounding))
    status = state.status | _flag(unconverged >= _PATIENCE, Status.UNCONVERGED)
    if kick.mechanism is not None:
        memory = memory._replace(coordinates=kick.mechanism.geometry.coordinate)
        status |= _flag(kick.mechanism.worst(kick.mechanism.error) > _PARTED, Status.JOINT_PARTED)
    return dataclasses.replace(
        state, status=status, position=end.position, rotation=end.rotation, memory=memory
    )


def _synchronise(model: Model, state: State, kick: Kick) -> State:
    memory = state.memory
    twist = kick.now if model.options.integrator == "leapfrog" else memory.twist
    finite = jnp.array([jnp.isfinite(x).all() for x in (state.position, state.rotation, twist)])
    lost = (jnp.abs(memory.rounding) > _LOST * model.bodies.size[:, None]).any()
    return dataclasses.replace(
        state,
        time=memory.steps * model.dt,
        status=state.status
        | _flag(~finite.all(), Status.NON_FINITE)
        | _flag(lost, Status.LOST_PRECISION),
        velocity=twist[:, :3],
        angular_velocity=twist[:, 3:],
        memory=memory._replace(reported=twist),
    )


def _resume(model: Model, state: State) -> State:
    """Take in any change that a user has made to the velocities."""
    memory = state.memory
    given = jnp.concatenate([state.velocity, state.angular_velocity], axis=1)
    memory = memory._replace(twist=memory.twist + (given - memory.reported))
    if model.options.integrator == "semi_implicit_euler":  # Its first kick is a whole step long.
        memory = memory._replace(owed=where(memory.steps == 0, model.dt / 2, memory.owed))
    return dataclasses.replace(state, memory=memory)


def simulate(
    model: Model,
    state: State,
    commands: Array,
    start: Array,
    counts: Array,
    fields: Collection[str],
    longest: int | None,
) -> tuple[State, Readings]:
    """Take `counts[i]` steps and a sample of `fields` for each i, or neither if negative.

    `commands` (T, A) has a row for each step from step `start`; its last row holds.
    `longest` bounds the counts. Without it they need no recompiling, but reverse mode cannot run.
    """

    def tick(state: State, moving: Array, blank: Readings) -> tuple[State, Readings]:
        memory = state.memory
        row = jnp.minimum(memory.steps - start, len(commands) - 1)
        command = commands[0] if len(commands) == 1 else take(commands, row)
        command = where(moving | (memory.steps == 0), command, memory.command)
        kick = solve_forces(model, Pose(state.position, state.rotation), memory, command)

        def sample(_: object) -> tuple[State, Readings]:
            now = _synchronise(model, state, kick)
            readings = read(model, now, kick)._asdict()
            return now, Readings(**{k: v if k in fields else None for k, v in readings.items()})

        return lax.cond(
            moving, lambda kept: (_move(model, state, kick, command), kept), sample, blank
        )

    blank = blank_readings(model.topology, fields, model.dt.dtype)

    def stretch(state: State, count: Array) -> tuple[State, Readings]:
        def visit(carry: tuple[State, Readings], index: Array) -> tuple[State, Readings]:
            return tick(carry[0], index < count, carry[1])

        if longest is None:
            return lax.fori_loop(0, count + 1, lambda i, carry: visit(carry, i), (state, blank))

        @functools.partial(jax.checkpoint, prevent_cse=False)
        def bounded(carry: tuple[State, Readings], index: Array) -> tuple[object, None]:
            return when(index <= count, lambda carry: visit(carry, index), carry), None

        return lax.scan(bounded, (state, blank), jnp.arange(longest + 1, dtype=np.int32))[0]

    return lax.scan(stretch, _resume(model, state), counts)
