"""The kick: a step's one change of velocity, from loads, drives, joints, ropes and contacts."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, linear, where
from jaxsim._model.motion import Velocity
from jaxsim._physics import passes
from jaxsim._physics.accuracy import accuracy_of, excused_share, method_for, slack_of
from jaxsim._physics.constraints import drives, mechanism
from jaxsim._physics.constraints.holding import holding_table
from jaxsim._physics.constraints.rows import Gaps, slips
from jaxsim._physics.dynamics import momentum
from jaxsim._physics.dynamics.inertia import (
    Whitened,
    unchanged,
    unwhiten,
    unwhiten_roots,
    whiten,
)
from jaxsim._physics.dynamics.kinematics import (
    over_trees,
    velocity_forces,
)
from jaxsim._physics.dynamics.links import on_bodies
from jaxsim._physics.loops import add_to, take, when
from jaxsim._physics.problem import Problem
from jaxsim._physics.solver.coupling import blank_impulses, push_all
from jaxsim._physics.solver.gauss_seidel import least_slip, solve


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
    tolerance: Array  # () m/s of residual that the solver was allowed.
    has_failed: Array  # () bool: the velocity forces would not settle, so were left out.
    overloaded: Array | None  # (C,) bool: the drives that were taken to hold, but cannot.

    @property
    def gaps(self) -> list[Gaps]:
        return self.survey.gaps

    def impulse(self, index: int, row: Array) -> Array:
        """(D,) of any row of a table. In `impulses`, idle rows of the `sparse_tables` are unset."""
        own, is_active = take((self.impulses[index], self.tables[index].table.active), row)
        return where(is_active, own, 0.0)

    def is_touching(self, index: int) -> Array:
        """(C,) bool: the rows of a table of gaps that the solve took to be closed."""
        active, is_loaded = self.tables[index].table.active, self.impulses[index][:, 0] > 0
        if self.model.topology.is_inelastic:
            return active & is_loaded
        return active if self.speculates is None else active & (is_loaded | ~self.speculates)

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
            return slips(table, row, excess, self.impulse(index, row), least)

        return slides


def _with_drives(problem: Problem, impulses: Array) -> tuple[Array, Array | None, np.ndarray]:
    """Impulses (B, 6) with those of the drives that are no rows, theirs along the dofs, and the
    loose bodies that they reach."""
    model, driving, rigging = problem.model, problem.drives, problem.rigging
    topology, forces = model.topology, driving and driving.forces
    bodies = topology.joint_bodies[drives.pushing_rows(topology)].ravel()
    if len(bodies):
        assert driving is not None and problem.mechanism is not None
        impulses = drives.with_efforts(model, problem.mechanism.geometry, driving.efforts, impulses)
    if rigging is not None and rigging.efforts is not None:
        wrenches, along = rigging.strung.pulled(model, problem.duration * rigging.efforts)
        impulses, forces = impulses + wrenches, along + forces
        bodies = np.append(bodies, rigging.strung.reached.bodies)
    return impulses, forces, np.intersect1d(bodies, topology.forest.loose)


def _outer_impulses(problem: Problem) -> Callable[[Array | None], Whitened]:
    """Gives the change of velocity that nothing restrains, less any velocity forces (B, 6)."""
    model, applied = problem.model, problem.applied
    inertia, forest = problem.inertia, model.topology.forest
    impulses, forces, loose = _with_drives(problem, applied.impulses)
    loose = np.union1d(loose, applied.impelled)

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
    return tuple(impulses), ~table.active & (
        jnp.abs(held) > table.bound * (1 + 8 * jnp.finfo(held.dtype).eps)
    )


def solve_kick(problem: Problem) -> Kick:
    model, memory, tables, joints = problem.model, problem.memory, problem.tables, problem.mechanism
    start, inertia, duration = problem.applied.start, problem.inertia, problem.duration
    accuracy, unrestrained = accuracy_of(problem), _outer_impulses(problem)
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
        warm = last.impulses
        if not model.topology.is_inelastic:
            rows = zip(tables, memory.loads, warm, strict=True)
            warm = tuple(own.scaled(loads, duration, into) for own, loads, into in rows)
        change = push_all(tables, change, warm)
        if joints is not None:
            course = problem.survey.course
            change, direct = mechanism.further_passes(joints, course, outcome, change, direct)
        sweeps, twists = model.options.iterations, problem.applied.twists
        found = solve(tables, twists, change, warm, sweeps, accuracy, method_for(problem))
        moved = unwhiten_roots(model, inertia, found.change.roots - change.roots)
        lingers = jnp.abs(linear(moved)).max() < 10 * accuracy.least
        new = start + unwhiten(model, inertia, found.change)
        return _Solved(new, found.impulses, direct, found.residual, lingers, inertial)

    def one_pass(last: _Solved, guess: Velocity) -> tuple[_Solved, Velocity]:
        solved = attempt(last, velocity_forces(model, inertia.posture, guess))
        return solved, memory.velocity + (solved.new - memory.velocity) * (memory.owed / duration)

    direct = None if joints is None else jnp.zeros_like(joints.error)
    rest, zero = jax.tree.map(jnp.zeros_like, start), jnp.zeros_like(duration)
    idle, has_failed = blank_impulses(model.topology, tables), np.False_
    if model.topology.is_inelastic:  # Old forces may be far off, so passes hand on theirs.
        rows = zip(tables, memory.loads, idle, strict=True)
        idle = tuple(own.scaled(loads, duration, into) for own, loads, into in rows)
    blank = _Solved(rest, idle, direct, zero, np.False_, rest.momentum)
    if model.topology.forest.dofs:
        guess, slack = passes.foreseen(memory), slack_of(problem)
        share = excused_share(problem)
        solved, has_failed = passes.in_passes(model, one_pass, blank, guess, slack, share)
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
        tolerance=accuracy.tolerance,
        has_failed=has_failed,
        overloaded=overloaded,
    )


def driven_change(kick: Kick, first: int | None = None) -> Velocity:
    """The part of a kick that drives, dampers and dry friction made, or with those all the tables
    from the `first` on."""
    model, inertia = kick.model.rolled(), kick.inertia
    topology, joints, count = (
        model.topology,
        kick.mechanism,
        len(kick.gaps) if first is None else first,
    )
    change = whiten(model, inertia, *_with_drives(kick, jnp.zeros_like(kick.lagging.bodies)))
    if joints is not None and kick.drives is not None:
        is_spring = np.array(
            [topology.joints[j].kind == "spring" for j in topology.row_joints], bool
        )
        bias = jnp.pad(where(is_spring, 0.0, kick.drives.bias), (0, len(topology.mimics)))
        excess = where(joints.blocks.soft, bias[:, None], 0.0)
        change = joints.cancel(excess + joints.added_rates(change), change)[0]
    return unwhiten(model, inertia, push_all(kick.tables[count:], change, kick.impulses[count:]))
