"""What acts on the bodies from outside: gravity, retention, loads, clips and pushes."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, apply, cross, join, linear, where
from jaxsim._model.motion import Velocity
from jaxsim._model.stacking import indices
from jaxsim._model.types import Bodies, Links, Memory, Model, State
from jaxsim._physics.dynamics import clips
from jaxsim._physics.dynamics.fluid import find_drag
from jaxsim._physics.dynamics.kinematics import Posture, Twists, over_trees, spread
from jaxsim._physics.dynamics.links import arm_of, members, momentum, on_bodies
from jaxsim._physics.dynamics.loads import Loading, Purpose, WholeStep, find_loading
from jaxsim._physics.dynamics.momentum import body_momentum
from jaxsim._physics.loops import add_to, fold, put, take
from jaxsim._physics.passes import foreseen

_MOST_LENT = 0.01  # Of the heaviest body's mass.


class Applied(NamedTuple):
    """The outer forces of one kick."""

    start: Velocity  # The lagging one, with the kick of the bodies that need no impulse for it.
    twists: Twists  # The same, at this posture.
    impulses: Array  # (B, 6) on the others.
    impelled: np.ndarray  # The loose bodies that may be among those.
    loading: Loading | None
    falling: Twists | None  # The free acceleration, where there are other loads than gravity.
    goal: Pose | None  # Where the bodies that ride a clip are after the step.
    drag: tuple[Array, Array] | None = None  # Of a fluid, as `find_drag` gives it.


class GivenPushes(NamedTuple):
    """The caller's wrenches (N, 6) on the links."""

    coming: Array | None  # In the coming step.
    past: Array  # () the share of the kick that has the last step's instead.

    def are_felt(self, memory: Memory) -> Array:
        return memory.is_pushed | (self.coming is not None)

    def mean(self, memory: Memory) -> Array:
        last = memory.pushes * self.past
        return last if self.coming is None else last + self.coming * (1 - self.past)


def find_pushes(model: Model, memory: Memory, coming: Array | None, purpose: Array) -> GivenPushes:
    """A kick straddles two steps, so each one's pushes count for its share."""
    past = memory.owed / (memory.owed + model.dt / 2) * (model.options.integrator == "leapfrog")
    past = where(purpose == Purpose.MOVE, past, 1.0)
    return GivenPushes(coming, where(memory.steps == 0, 0.0, past))


def coasted(model: Model, own: Bodies | Links, twist: Array, duration: Array) -> Array:
    """A free twist after gravity and retention have acted for `duration`, to half a step on."""
    fall = duration * own.gravity
    if model.topology.has_retention:
        twist = twist * jnp.repeat(own.retention**duration, 3)
        fall = fall * own.retention[0] ** (model.dt / 2)
    return join(linear(twist) + fall, angular(twist))


def coasting_impulse(model: Model, own: Links, rotation: Array, twist: Array, span: Array) -> Array:
    """The impulse that does the same."""
    if not model.topology.has_retention:
        return join(own.mass * (span * own.gravity), jnp.zeros_like(angular(twist)))
    return momentum(own, rotation, coasted(model, own, twist, span) - twist)


def _coasting_impulses(
    model: Model, pose: Pose, twists: Array, duration: Array, bodies: np.ndarray
) -> Array:
    forest, blank = model.topology.forest, jnp.zeros_like(twists)

    def of_link(impulses: Array, link: Array) -> Array:
        own, (body, arm) = take(model.links, link), arm_of(model, pose, link)
        rotation = spatial.compose(take(pose.rotation, body), own.seat.rotation)
        twist = spatial.twist_at(take(twists, body), arm)
        impulse = coasting_impulse(model, own, rotation, twist, duration)
        return add_to(impulses, body, spatial.wrench_from(impulse, arm))

    def of_body(impulses: Array, body: Array) -> Array:
        own, torque = take(model.bodies, body), angular(take(blank, body))
        if forest.compounds:  # Gravity may be scaled differently for each of its links.
            arms = apply(spatial.matrix(take(pose.rotation, body)), own.imbalance)
            torque = cross(arms, np.eye(len(arms), dtype=np.float32)).sum(axis=0)
        return put(impulses, body, duration * join(own.mass * own.gravity, torque))

    if model.topology.has_retention:
        return fold(of_link, blank, members(model, bodies))
    is_short = model.alignment.unrolls and len(bodies) <= 2 * len(forest.dofs)
    return fold(of_body, blank, indices(bodies), unroll=is_short)


def _coasting_bodies(model: Model) -> np.ndarray:
    """Those that gravity speeds up whatever their mass: loose, of one link, and lent no mass."""
    topology, forest = model.topology, model.topology.forest
    if topology.loads.has_drag or topology.strands:
        return forest.loose[:0]
    return np.setdiff1d(forest.loose, list(forest.compounds)).astype(np.int32)


def _bears_trees(model: Model) -> bool:
    """Whether a tree hangs from a body that rides a clip."""
    forest = model.topology.forest
    return bool(np.isin(forest.dof_table[:, 1], clips.riders(model)).any())


def find_applied(
    model: Model, state: State, posture: Posture, lagging: Twists, step: WholeStep, purpose: Array
) -> Applied:
    topology, forest, memory = model.topology, model.topology.forest, state.memory
    duration, pose, coasting = memory.owed + model.dt / 2, posture.pose, _coasting_bodies(model)

    def coast(roots: Array, body: Array, slot: Array) -> Array:
        return put(
            roots, slot, coasted(model, take(model.bodies, body), take(roots, slot), duration)
        )

    roots = fold(coast, memory.velocity.roots, forest.with_slots(coasting))
    roots, goal = clips.steer(model, memory.steps, pose, roots)
    start = dataclasses.replace(memory.velocity, roots=roots)
    twists = spread(model, posture, start) if len(coasting) or goal is not None else lagging

    others = np.setdiff1d(forest.bodies_of("dynamic"), coasting)
    impulses = _coasting_impulses(model, pose, lagging.bodies, duration, others)
    if _bears_trees(model):  # `start` sweeps them along with it, which takes force.

        def resist(impulses: Array, body: Array) -> Array:
            swept = take(twists.bodies, body) - take(lagging.bodies, body)
            return add_to(impulses, body, -body_momentum(model, posture, body, swept))

        impulses = over_trees(model, resist, impulses)
    impelled = np.intersect1d(others, forest.loose).astype(np.int32)
    if topology.dragged:
        drag = find_drag(model, pose, spread(model, posture, foreseen(memory)).bodies)
        impulses += duration * on_bodies(model, pose, drag[0])
        return Applied(start, twists, impulses, forest.loose, None, None, goal, drag)
    if not topology.has_loads:
        return Applied(start, twists, impulses, impelled, None, None, goal)

    loading = find_loading(model, state, pose, lagging.bodies, step, purpose)
    loads, bodies = sum(loading.wrenches.values()), model.bodies
    impulses += duration * loads
    if topology.loads.has_drag:  # Drag on the new velocity acts as mass at rest that is picked up.
        slowing = loading.ballast[:, None] * linear(lagging.bodies)
        impulses -= join(slowing, jnp.zeros_like(angular(impulses)))
    fall = bodies.inverse_mass[:, None] * linear(loads) + bodies.gravity
    fall = join(fall, apply(bodies.inverse_inertia, angular(loads)))
    falling = Twists(fall, jnp.zeros_like(lagging.rates))
    return Applied(start, twists, impulses, forest.loose, loading, falling, goal)


def added_inertia(model: Model, loading: Loading | None, stiffness: Array | None) -> Array | None:
    """(B, 2) kg and kg m² that a planar scene's bodies carry through a kick, besides their own.

    Taut ropes, with the `stiffness` that they give, can shake a nearly massless ring or wheel
    faster than a step can follow. It is lent enough to keep steady, up to a share of the heaviest.
    """
    bodies, added = model.bodies, None
    if loading is not None and model.topology.loads.has_drag:
        added = jnp.stack([loading.ballast, jnp.zeros_like(loading.ballast)], axis=1)
    if stiffness is None:
        return added
    mass, size = lax.stop_gradient((bodies.mass, bodies.size))
    most = _MOST_LENT * mass.max() * jnp.stack([jnp.ones_like(size), size**2], axis=1)
    own = jnp.stack([bodies.mass, bodies.inertia[:, 0, 0]], axis=1)
    lent = jnp.minimum(stiffness * model.dt**2, most) - own
    least: Array = 0.0 if added is None else added
    return where(lent > least, lent, least)
