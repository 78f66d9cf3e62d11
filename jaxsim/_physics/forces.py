"""The force solve: the one kick of a step, from loads, drives, joints, ropes and contacts."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
from jax import lax

from jaxsim._math.spatial import Array, Pose, angular, join, linear, where
from jaxsim._model.types import Memory, Model, State
from jaxsim._physics.collision.pools import refill
from jaxsim._physics.constraints import mechanism
from jaxsim._physics.constraints.rows import Gaps, Table, slips
from jaxsim._physics.constraints.survey import survey
from jaxsim._physics.constraints.tolerances import Tolerances, tolerances
from jaxsim._physics.dynamics import clips, drives
from jaxsim._physics.dynamics.bodies import Mobility, coast, mobility_at, respond_all
from jaxsim._physics.dynamics.loads import Loading, find_loading
from jaxsim._physics.loops import collect, take
from jaxsim._physics.reports.reactions import Reactions, find_reactions
from jaxsim._physics.solver.coupling import Coupled, couple, push_all
from jaxsim._physics.solver.gauss_seidel import Solution, solve

_MOST_LENT = 0.01  # Of the heaviest body's mass.


@dataclasses.dataclass(frozen=True)
class Kick:
    duration: Array  # s: from the time of the lagging twists to half a step after the poses.
    acceleration: Array  # (N, 6)
    now: Array  # (N, 6) the twists at the time of the poses.
    gaps: list[Gaps]
    headings: Array
    solution: Solution  # With the twists after the kick.
    lingers: Array  # () bool: the solve changed the velocities by next to nothing.
    reactions: Reactions  # Its tables: one for each of `gaps`, then drives that can saturate.
    drives: drives.Drives | None
    loading: Loading | None
    small: Tolerances
    goal: Pose | None  # Where the bodies that ride a clip are after the step.
    memory: Memory  # The state's, with its pools and what goes with them as in these rows.

    def slips(self, table: int, row: Array) -> Array:
        """Whether a contact slides on after this kick."""
        own, solution = self.reactions.tables[table].as_released(), self.solution
        impulse = take(solution.impulses[table], row)
        return slips(own, row, solution.twist, impulse, solution.least_slip)


def opening_rate(gaps: Gaps, row: Array, memory: Memory) -> Array:
    # A taut rope on a curved path seems to stretch at the lagging twist, and is no impact.
    bend = jnp.minimum(take(gaps.bend, row)[0], 0)
    return gaps.rows.rate(row, memory.twist)[0] - memory.owed * bend


def _lasting(gaps: Gaps, loads: Array, memory: Memory, usual: Tolerances, dt: Array) -> Table:
    """The rows that may carry force through this step. The others are left to be impacts."""

    def sort(row: Array) -> tuple[Array, Array]:
        gap, bend, load = take((gaps.gap, gaps.bend, loads), row)
        small, rate = usual.of_row(gaps.rows, row), opening_rate(gaps, row, memory)
        closed = (load[0] > 0) | ((gap <= small.skin) & (rate >= -small.slow))
        room = where(gap > small.skin, (gap - small.skin) / dt, 0.0)
        # A ball that rolls up to a seam nears the next tile's corner, but will only graze it.
        grazes = (load[0] <= 0) & (rate < 0) & (rate**2 < 2 * bend[0] * (gap + small.skin))
        room -= where(grazes, rate, 0.0)
        push = 0.2 * (-gap - small.skin) / dt
        push = where(push > small.push_out, small.push_out, where(push > 0, push, 0.0))
        return closed, (bend * dt / 2).at[0].add(room - push)

    return gaps.table(*collect(sort, len(gaps.rows), only=gaps.near))


def _tolerance(tables: Sequence[Coupled], impulses: Sequence[Array], small: Tolerances) -> Array:
    """What one step leaves unsolved, the next ones mend. Not so under a load far heavier than the
    body that bears it, where the error would ring for ever, so there the tolerance is tighter."""
    load = small.slow
    for coupled, own in zip(tables, impulses, strict=True):
        borne = where(coupled.table.active, own[:, 0] * coupled.own[:, 0], 0.0)
        load = jnp.maximum(load, lax.stop_gradient(borne).max())
    return 1e-4 * small.slow * (small.slow / load) ** 2


def _lingers(solution: Solution, start: Array, tolerance: Array) -> Array:
    change = jnp.abs(linear(solution.twist - start)).max()
    return change < 10 * tolerance


def _with_ballast(mobility: Mobility, twist: Array, ballast: Array) -> tuple[Mobility, Array]:
    """Drag on the new velocity acts as mass at rest that the body picks up."""
    kept = 1 / (1 + ballast * mobility.linear)
    slowed = join(kept[:, None] * linear(twist), angular(twist))
    return mobility._replace(linear=kept * mobility.linear), slowed


def _steadied(
    model: Model, mobility: Mobility, old: Array, twist: Array, stiffness: Array
) -> tuple[Mobility, Array]:
    """Taut ropes can shake a nearly massless ring or wheel faster than a step can follow.

    Such a body is given just the mass and inertia to keep it steady, up to a share of the heaviest.
    """
    mass, size = lax.stop_gradient((model.bodies.mass, model.bodies.size))
    most = _MOST_LENT * mass.max() * jnp.stack([jnp.ones_like(size), size**2], axis=1)
    least = jnp.minimum(stiffness * model.dt**2, most)
    excess = least * jnp.stack([mobility.linear, mobility.angular[:, 0, 0]], axis=1)
    kept = 1 / where(excess > 1, excess, 1.0)
    slower = Mobility(kept[:, 0] * mobility.linear, kept[:, 1:, None] * mobility.angular)
    return slower, twist - (1 - join(kept[:, :1], kept)) * (twist - old)


def solve_forces(model: Model, state: State, command: Array, purpose: Array) -> Kick:
    topology, memory, pose = model.topology, state.memory, Pose(state.position, state.rotation)
    dt, old = model.dt, memory.twist
    duration, mobility = memory.owed + dt / 2, mobility_at(model, pose)
    twist, goal = clips.steer(model, memory.steps, pose, coast(model, old, duration))
    loading, falling = None, None
    if topology.has_loads:
        loading = find_loading(model, state, purpose)
        loaded = respond_all(mobility, sum(loading.wrenches.values()))
        twist += duration * loaded
        falling = join(linear(loaded) + model.bodies.gravity, angular(loaded))
        if topology.loads.has_drag:
            mobility, twist = _with_ballast(mobility, twist, loading.ballast)
    small = tolerances(model, pose, old, falling)
    memory = refill(model, pose, old, memory, small.margin)
    gaps, geometry, headings, stiffness = survey(model, pose, old, mobility, memory, small)
    if stiffness is not None:
        mobility, twist = _steadied(model, mobility, old, twist, stiffness)
    tables = [_lasting(g, f, memory, small, dt) for g, f in zip(gaps, memory.loads, strict=False)]

    joints, driving, direct = None, None, None
    if geometry is not None:
        driving = drives.drives(model, memory, command, geometry, mobility, pose)
        tables += driving.bounded
        twist = drives.apply_efforts(model, geometry, mobility, driving.effort, twist)
        joints = mechanism.assemble(model, geometry, mobility, memory.broken, driving.compliance)
        twist, direct = mechanism.first_pass(model, joints, old, twist, driving.bias)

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
    # The first step has no forces to start from, and decides what static friction holds.
    tolerance = where(memory.steps == 0, 0.0, _tolerance(coupled, impulses, small)) + small.noise
    solution = solve(
        coupled, twist, impulses, model.options.iterations, tolerance, steady=small.noise
    )

    driven = 0.0 if driving is None else drives.driven_impulses(model, driving, solution.impulses)
    reactions = find_reactions(model, joints, tables, solution.impulses, direct, driven)
    acceleration = (solution.twist - old) * (1 / duration)
    now = old + memory.owed * acceleration
    return Kick(
        duration,
        acceleration,
        now,
        gaps,
        headings,
        solution,
        _lingers(solution, twist, tolerance),
        reactions,
        driving,
        loading,
        small,
        goal,
        memory,
    )
