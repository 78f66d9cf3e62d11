"""How far the sweeps and the passes of a kick must go."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, divide, dot, linear, where
from jaxsim._model.types import Model
from jaxsim._physics import passes
from jaxsim._physics.crowding import is_crowded, may_crowd
from jaxsim._physics.loops import take
from jaxsim._physics.problem import Problem
from jaxsim._physics.solver.gauss_seidel import ONLY_SWEEPS, Accuracy, Method

_TALL = 6  # Loose bodies in a stack.
_THOROUGH_EVERY = 64  # Steps.


def accuracy_of(problem: Problem) -> Accuracy:
    fine = _fine_accuracy(problem)
    if not may_crowd(problem.model.topology):
        return fine
    rough = jnp.maximum(_rough_tolerance(problem), fine.tolerance)
    return fine._replace(tolerance=where(_is_thorough(problem), fine.tolerance, rough))


def _fine_accuracy(problem: Problem) -> Accuracy:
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
    if model.topology.is_inelastic:  # Its impacts are in these solves, and are as loose as that.
        tolerance, ample = 1e-2 * slow + 1e-2 * speed, 1e-4 * slow + 2e-3 * speed
        return Accuracy(
            tolerance * scale + small.noise, small.noise, ample * scale + small.noise, 0.05
        )
    ample = 1e-4 * slow + jnp.minimum(1e-3 * speed, 2e-3 * slow)
    return Accuracy(1e-2 * slow * scale + small.noise, small.noise, ample * scale + small.noise)


def _is_robot(model: Model) -> bool:
    return bool(model.topology.forest.dofs) and not model.topology.is_planar


def _is_thorough(problem: Problem) -> Array:
    """() bool. A pile that moves cannot be solved exactly in every step, so it is now and then.

    That takes two steps, as the first one's forces include what stopped the errors of speed.
    """
    if not may_crowd(problem.model.topology):
        return np.True_
    memory = problem.memory
    return ((memory.steps % _THOROUGH_EVERY < 2) | ~memory.is_warm) & ~is_crowded(memory)


def _rough_tolerance(problem: Problem) -> Array:
    """It falls with the speed, or a solid on a narrow base could rock on its errors for ever.

    A crowd's is looser, unless the last step failed: a loaded contact can keep sinking within it.
    """
    slow, memory = problem.small.slow, problem.memory
    speed = jnp.abs(linear(lax.stop_gradient(problem.lagging.bodies))).max()
    moving = 1e-2 * jnp.minimum(speed, slow) + jnp.minimum(1e-2 * speed, slow / 4)
    return where(is_crowded(memory) & (memory.unconverged == 0), slow, moving)


def excused_residual(problem: Problem, tolerance: Array) -> Array:
    """A crowd that aims higher after a failed step is judged as before, lest it keep failing."""
    if may_crowd(problem.model.topology):
        usual = where(is_crowded(problem.memory), problem.small.slow, 0.0)
        tolerance = jnp.maximum(tolerance, usual)
    return 2 * tolerance


def method_for(problem: Problem) -> Method:
    """A heavy body on a light one needs the direct pass, unless the factors of a tree solve that.

    A tall stack comes to rest only if that pass is taken to its end.
    """
    model, forest = problem.model, problem.model.topology.forest
    if len(forest.loose) >= _TALL and not model.topology.is_planar:
        iterations = where(_is_thorough(problem), np.int32(200), np.int32(16))
        pile = model.topology if may_crowd(model.topology) else None
        return Method(iterations, alternates=True, pile=pile)
    trees = np.unique(forest.tree_of[forest.bodies_of("dynamic")])
    return ONLY_SWEEPS if _is_robot(model) and len(trees) < 2 else Method()


def _tree_size(model: Model) -> Array:
    return lax.stop_gradient(model.bodies.size[model.topology.forest.in_trees]).max()


def negligible_share(problem: Problem) -> Array:
    """A twentieth of the share of the joints' kinetic energy that their dampers take in a step."""
    if problem.drives is None or problem.inertia.pivots is None:
        return 0.0
    laws, count = problem.drives.laws, len(problem.inertia.pivots)
    is_hinged = np.array([dof.kind != "slider" for dof in problem.model.topology.forest.dofs])
    squares = where(is_hinged, laws.rate[:count] ** 2, 0.0)
    lost, kept = dot(laws.total.damping[:count], squares), dot(problem.inertia.pivots, squares)
    return lax.stop_gradient(0.1 * problem.step.dt * divide(lost, kept, kept > 0))


def excused_share(problem: Problem) -> Array:
    """Of the velocity, that the passes may leave. What an impact does to the velocity forces within
    its own step is not followed, whether it is dated or not."""
    if not problem.model.topology.is_inelastic:
        return 0.0
    share = negligible_share(problem)
    return where(problem.may_touch, jnp.minimum(50 * share, 0.1), share)


def slack_of(problem: Problem) -> Array:
    """rad/s. Where friction or drives are at work, the solver leaves errors of its own."""
    model = problem.model
    kinds = (spec.kind for spec in model.topology.tables)
    rubs = [x.is_needed for x, kind in zip(problem.tables, kinds, strict=True) if kind != "ropes"]
    if not rubs:
        return 0.0
    return where(jnp.array(rubs).any(), 1e-3 * problem.small.slow / _tree_size(model), 0.0)
