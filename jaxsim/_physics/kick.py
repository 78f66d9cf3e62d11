"""The kick: a step's one change of velocity, from loads, drives, joints, ropes and contacts."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._compiler import placeholder
from jaxsim._math.spatial import Array, linear, where
from jaxsim._model.motion import Velocity
from jaxsim._model.types import Memory, Model, State
from jaxsim._physics import passes
from jaxsim._physics.collision.pools import refill
from jaxsim._physics.constraints import drives, mechanism
from jaxsim._physics.constraints.drives import Drives
from jaxsim._physics.constraints.holding import Revision, find_holding, holding_table
from jaxsim._physics.constraints.mechanism import Mechanism
from jaxsim._physics.constraints.rows import Gaps, Table, slips
from jaxsim._physics.constraints.survey import Survey, survey
from jaxsim._physics.constraints.tolerances import Tolerances, tolerances
from jaxsim._physics.dynamics import momentum
from jaxsim._physics.dynamics.applied import Applied, GivenPushes, added_inertia, find_applied
from jaxsim._physics.dynamics.inertia import (
    Inertia,
    Whitened,
    factorise,
    unchanged,
    unwhiten,
    unwhiten_roots,
    whiten,
)
from jaxsim._physics.dynamics.kinematics import (
    Posture,
    Twists,
    locate,
    over_trees,
    spread,
    velocity_forces,
)
from jaxsim._physics.dynamics.links import on_bodies
from jaxsim._physics.dynamics.loads import WholeStep
from jaxsim._physics.loops import Sparse, add_to, fill, take, when
from jaxsim._physics.solver.coupling import Coupled, couple, push_all
from jaxsim._physics.solver.gauss_seidel import Accuracy, least_slip, solve


@dataclasses.dataclass(frozen=True)
class Problem:
    """All that a kick is solved from."""

    model: Model
    step: WholeStep
    memory: Memory  # The state's, with its pools and what goes with them as in these rows.
    applied: Applied
    pushes: GivenPushes
    small: Tolerances
    survey: Survey
    inertia: Inertia
    drives: Drives | None
    mechanism: Mechanism | None
    tables: list[Coupled]  # One for each of the survey's gaps, then drives that can saturate.

    @property
    def duration(self) -> Array:
        """s, from the time of the lagging velocity to half a step after the poses."""
        return self.memory.owed + self.model.dt / 2

    @property
    def posture(self) -> Posture:
        return self.inertia.posture

    @property
    def lagging(self) -> Twists:
        return self.survey.course.twists

    def twists(self, velocity: Velocity) -> Twists:
        return spread(self.model, self.posture, velocity)


class _Solved(NamedTuple):
    new: Velocity
    impulses: tuple[Array, ...]  # (C, D) N s for each table.
    direct: Array | None  # The mechanism's, but for its answer to those.
    residual: Array  # () m/s: the largest correction in the solver's last sweep.
    lingers: Array  # () bool: the solver changed the velocities by next to nothing.
    inertial: Array  # (T, 6) N and N m: the sum of each floating tree's velocity forces.


@dataclasses.dataclass(frozen=True)
class Kick(Problem):
    """A problem with its solution. What only some steps need is worked out on demand."""

    old: Velocity
    new: Velocity
    acceleration: Velocity
    impulses: tuple[Array, ...]  # These four are as in `_Solved`.
    direct: Array | None
    residual: Array
    lingers: Array
    has_failed: Array  # () bool: the velocity forces would not settle, so were left out.
    overloaded: Array | None  # (C,) bool: the drives that were taken to hold, but cannot.

    @property
    def gaps(self) -> list[Gaps]:
        return self.survey.gaps

    @property
    def now(self) -> Velocity:
        """The velocity at the time of the poses."""
        return self.old + self.acceleration * self.memory.owed

    def slipping(self) -> Callable[[int, Array], Array]:
        """Tells whether a row of a table of contacts slides on after this kick."""
        ahead = self.twists(self.new)
        least = least_slip(self.residual, ahead)

        def slides(index: int, row: Array) -> Array:
            table = self.tables[index].table.as_released()
            excess = table.rows.rate(row, ahead) + take(table.bias, row)
            return slips(table, row, excess, take(self.impulses[index], row), least)

        return slides


def opening_rate(gaps: Gaps, row: Array, lagging: Twists, owed: Array) -> Array:
    # A taut rope on a curved path seems to stretch at the lagging twist, and is no impact.
    return gaps.rows.rate(row, lagging)[0] - owed * jnp.minimum(take(gaps.bend, row)[0], 0)


def _lasting(
    gaps: Gaps, loads: Array, lagging: Twists, owed: Array, usual: Tolerances, dt: Array
) -> Table:
    """The rows that may carry force through this step. The others are left to be impacts."""
    per_step = 1 / dt

    def sort(row: Array) -> tuple[Array, Array]:
        gap, bend, load = take((gaps.gap, gaps.bend, loads), row)
        small, rate = usual.of_row(gaps.rows, row), opening_rate(gaps, row, lagging, owed)
        closed = (load[0] > 0) | ((gap <= small.skin) & (rate >= -small.slow))
        room = where(gap > small.skin, (gap - small.skin) * per_step, 0.0)
        # A ball that rolls up to a seam nears the next tile's corner, but will only graze it.
        grazes = (load[0] <= 0) & (rate < 0) & (rate**2 < 2 * bend[0] * (gap + small.skin))
        room -= where(grazes, rate, 0.0)
        push = 0.2 * (-gap - small.skin) * per_step
        push = where(push > small.push_out, small.push_out, where(push > 0, push, 0.0))
        return closed, (bend * dt / 2).at[0].add(room - push)

    blank = jnp.zeros_like(gaps.near), placeholder(gaps.bend.shape, gaps.bend.dtype)
    return gaps.table(*fill(sort, blank, len(gaps.rows), only=Sparse.of(gaps.near)))


def pose_problem(
    model: Model,
    state: State,
    step: WholeStep,
    command: Array,
    pushes: GivenPushes,
    purpose: Array,
    revision: Revision | None,
) -> Problem:
    topology, memory = model.topology, state.memory
    posture = locate(model, memory.configuration)
    lagging = spread(model, posture, memory.velocity)
    applied = find_applied(model, state, posture, lagging, step, purpose)
    small = tolerances(model, posture.pose, lagging.bodies, applied.falling, step.dt)
    memory = refill(model, posture.pose, lagging.bodies, memory, small.margin)
    seen = survey(model, memory.configuration, posture, memory.velocity, lagging, memory, small)
    gaps = zip(seen.gaps, memory.loads, strict=False)
    tables = [_lasting(*own, lagging, memory.owed, small, model.dt) for own in gaps]

    added, driving, joints = added_inertia(model, applied.loading, seen.stiffness), None, None
    if drives.are_driven(topology):
        holds = find_holding(model, memory, seen.gaps, revision)
        laws = drives.find_laws(model, memory, command, seen.course, holds)
        stiffen = functools.partial(drives.stiffening, model, memory, laws)
        inertia = factorise(model, posture, added, stiffen)
        driving = drives.find_drives(model, memory, laws, seen.course, inertia)
        tables += driving.tables
    else:
        inertia = factorise(model, posture, added)
    if topology.has_mechanism:
        assert seen.course.geometry is not None
        compliance = None if driving is None else driving.compliance
        joints = mechanism.assemble(model, seen.course.geometry, inertia, memory.broken, compliance)
    coupled = [couple(model, own, inertia, joints).aimed(applied.twists) for own in tables]
    return Problem(
        model, step, memory, applied, pushes, small, seen, inertia, driving, joints, coupled
    )


def _accuracy(problem: Problem) -> Accuracy:
    """What one step leaves unsolved, the next ones mend. Not so under a load far heavier than
    the loose body that bears it: the error would ring for ever, so there the tolerance is tighter.

    Limbs that close a loop through the ground leave their last error only over hundreds of sweeps,
    so one round a step must do. While they move, an error small beside their speed does no harm.
    """
    model, small = problem.model, problem.small
    load = slow = small.slow
    for coupled, own in zip(problem.tables, problem.memory.loads, strict=True):

        def heavier(load: Array, row: Array) -> Array:
            impulse = problem.duration * take(own, row)[0]
            borne = lax.stop_gradient(impulse * take(coupled.own, row)[0])
            return where(borne > load, borne, load)

        if any(reach.has_loose for reach in coupled.table.rows.reaches.values()):
            load = coupled.over_active(heavier, load)
    # The first step has no forces to start from, and decides what static friction holds.
    scale = where(problem.memory.is_warm, (slow / load) ** 2, 0.0)
    if not _is_robot(model):
        return Accuracy(1e-4 * slow * scale + small.noise, small.noise)
    speed = passes.pace(model, problem.memory.velocity) * _tree_size(model)
    ample = 1e-4 * slow + jnp.minimum(1e-3 * speed, 2e-3 * slow)
    return Accuracy(1e-2 * slow * scale + small.noise, small.noise, ample * scale + small.noise)


def _is_robot(model: Model) -> bool:
    return bool(model.topology.forest.dofs) and not model.topology.is_planar


def _may_stack(model: Model) -> bool:
    """Whether a heavy body may rest on a light one. Within a tree, the factors solve that."""
    forest = model.topology.forest
    trees = np.unique(forest.tree_of[forest.bodies_of("dynamic")])
    return not _is_robot(model) or len(trees) > 1


def _tree_size(model: Model) -> Array:
    return lax.stop_gradient(model.bodies.size[model.topology.forest.in_trees]).max()


def _outer_impulses(problem: Problem) -> Callable[[Array | None], Whitened]:
    """Gives the change of velocity that nothing restrains, less any velocity forces (B, 6)."""
    model, applied = problem.model, problem.applied
    inertia, driving = problem.inertia, problem.drives
    topology, forest, impulses = model.topology, model.topology.forest, applied.impulses
    loose, forces = applied.impelled, None if driving is None else driving.forces
    if len(pushing := drives.pushing_rows(topology)):
        assert driving is not None and problem.mechanism is not None
        impulses = drives.with_efforts(model, problem.mechanism.geometry, driving.efforts, impulses)
        loose = np.union1d(loose, np.intersect1d(topology.joint_bodies[pushing], forest.loose))

    def add_pushes(change: Whitened) -> Whitened:
        pushes = on_bodies(model, inertia.posture.pose, problem.pushes.mean(problem.memory))
        pushed = whiten(model.rolled(), inertia, pushes, None, forest.loose)
        return change + pushed * problem.duration

    pushed = when(problem.pushes.are_felt(problem.memory), add_pushes, unchanged(model))

    def change(needed: Array | None) -> Whitened:
        def take_out(left: Array, body: Array) -> Array:
            return add_to(left, body, -problem.duration * take(needed, body))

        if not (forest.dofs or len(loose)):
            return pushed
        return whiten(model, inertia, over_trees(model, take_out, impulses), forces, loose) + pushed

    return change


def _slack(problem: Problem) -> Array:
    """rad/s. Where friction or drives are at work, the solver leaves errors of its own."""
    model = problem.model
    kinds = (spec.kind for spec in model.topology.tables)
    rubs = [x.is_needed for x, kind in zip(problem.tables, kinds, strict=True) if kind != "ropes"]
    if not rubs:
        return 0.0
    return where(jnp.array(rubs).any(), 1e-3 * problem.small.slow / _tree_size(model), 0.0)


def _outcome(problem: Problem, new: Velocity, inertial: Array) -> tuple[Velocity, Velocity]:
    """The velocities before and after, such that each floating tree has the momentum it is due."""
    model, old, posture = problem.model, problem.memory.velocity, problem.posture
    if not len(model.topology.forest.trunks):
        return old, new
    change = momentum.with_momentum(model, posture, new - old)
    change = dataclasses.replace(change, momentum=change.momentum + problem.duration * inertial)
    now = old + change * (problem.memory.owed / problem.duration)
    old += momentum.shortfall(model, posture, now)
    return old, old + change


def _with_held(problem: Problem, solved: _Solved) -> tuple[tuple[Array, ...], Array | None]:
    """The impulses, with those of the drives that hold, and which of those are too great."""
    if (found := holding_table(problem.model.topology)) is None or problem.drives is None:
        return solved.impulses, None
    impulses, table = list(solved.impulses), problem.tables[found[0]].table
    held = drives.held_impulses(problem.model, problem.drives, problem.inertia, solved.new.rates)
    impulses[found[0]] = where(table.active[:, None], impulses[found[0]], held[:, None])
    assert table.bound is not None
    return tuple(impulses), ~table.active & (jnp.abs(held) > table.bound)


def solve_kick(problem: Problem) -> Kick:
    model, memory, tables, joints = problem.model, problem.memory, problem.tables, problem.mechanism
    start, inertia, duration = problem.applied.start, problem.inertia, problem.duration
    accuracy, unrestrained = _accuracy(problem), _outer_impulses(problem)
    if joints is not None:
        bias = None if problem.drives is None else problem.drives.bias
        excess = mechanism.first_excess(joints, problem.lagging, problem.applied.twists, bias)

    def attempt(last: _Solved, needed: Array | None) -> _Solved:
        inertial = momentum.about_centres(model, inertia.posture, lambda body: take(needed, body))

        def outcome(change: Whitened) -> Velocity:
            return _outcome(problem, start + unwhiten(model, inertia, change), inertial)[1]

        change, direct = unrestrained(needed), None
        if joints is not None:
            change, direct = joints.cancel(excess + joints.added_rates(change), change)
        # With last step's forces in, the velocity is nearly final, so the joints can be met exactly
        # before the solver's small corrections, which then keep to them.
        rows = zip(tables, memory.loads, last.impulses, strict=True)
        warm = [own.scaled(loads, duration, into) for own, loads, into in rows]
        change = push_all(tables, change, warm)
        if joints is not None:
            course = problem.survey.course
            change, direct = mechanism.further_passes(joints, course, outcome, change, direct)
        sweeps, twists = model.options.iterations, problem.applied.twists
        found = solve(tables, twists, change, warm, sweeps, accuracy, thorough=_may_stack(model))
        moved = unwhiten_roots(model, inertia, found.change.roots - change.roots)
        lingers = jnp.abs(linear(moved)).max() < 10 * accuracy.least
        new = start + unwhiten(model, inertia, found.change)
        return _Solved(new, found.impulses, direct, found.residual, lingers, inertial)

    def one_pass(last: _Solved, guess: Velocity) -> tuple[_Solved, Velocity]:
        solved = attempt(last, velocity_forces(model, inertia.posture, guess))
        return solved, memory.velocity + (solved.new - memory.velocity) * (memory.owed / duration)

    direct = None if joints is None else jnp.zeros_like(joints.error)
    rest, zero = jax.tree.map(jnp.zeros_like, start), jnp.zeros_like(duration)
    idle, has_failed = tuple(map(jnp.zeros_like, memory.loads)), np.False_
    blank = _Solved(rest, idle, direct, zero, np.False_, rest.momentum)
    if model.topology.forest.dofs:
        guess, slack = passes.foreseen(memory), _slack(problem)
        solved, has_failed = passes.in_passes(model, one_pass, blank, guess, slack)
    else:
        solved = attempt(blank, None)
    old, new = _outcome(problem, solved.new, solved.inertial)
    impulses, overloaded = _with_held(problem, solved)
    return Kick(
        **vars(problem),
        old=old,
        new=new,
        acceleration=(new - old) * (1 / duration),
        impulses=impulses,
        direct=solved.direct,
        residual=solved.residual,
        lingers=solved.lingers,
        has_failed=has_failed,
        overloaded=overloaded,
    )


def driven_change(kick: Kick) -> Velocity:
    """The part of a kick that drives, dampers and dry friction made."""
    assert kick.drives is not None
    model, inertia = kick.model.rolled(), kick.inertia
    topology, joints, count = model.topology, kick.mechanism, len(kick.gaps)
    impulses, loose = jnp.zeros_like(kick.lagging.bodies), topology.forest.loose[:0]
    if len(drives.pushing_rows(topology)):
        assert joints is not None
        impulses = drives.with_efforts(model, joints.geometry, kick.drives.efforts, impulses)
        loose = topology.forest.loose
    change = whiten(model, inertia, impulses, kick.drives.forces, loose)
    if joints is not None:
        is_spring = np.array(
            [topology.joints[j].kind == "spring" for j in topology.row_joints], bool
        )
        bias = jnp.pad(where(is_spring, 0.0, kick.drives.bias), (0, len(topology.mimics)))
        excess = where(joints.blocks.soft, bias[:, None], 0.0)
        change = joints.cancel(excess + joints.added_rates(change), change)[0]
    return unwhiten(model, inertia, push_all(kick.tables[count:], change, kick.impulses[count:]))
