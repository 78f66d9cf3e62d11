"""Takes the links' motion, as `State` gives it, into the engine's coordinates.

Only what differs from what the engine last showed is taken, so a state that nobody has changed goes
on bit for bit, and a derivative in any of its fields is still right.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, dot, join, linear, twist_at, where
from jaxsim._model.motion import Configuration, Velocity
from jaxsim._model.stacking import indices
from jaxsim._model.types import Memory, Model, Shown, State
from jaxsim._physics.clearing import PASSES
from jaxsim._physics.dynamics.inertia import factorise, unwhiten, whiten
from jaxsim._physics.dynamics.kinematics import Posture, is_kind, locate, spread
from jaxsim._physics.dynamics.links import arm_of, link_twists, momentum, on_bodies
from jaxsim._physics.dynamics.momentum import with_momentum
from jaxsim._physics.loops import add_to, collect, fold, take, when

_LIGHT = 1e-3  # Of a body's mass.


def _configuration(model: Model, links: Pose, coordinates: Array) -> Configuration:
    """That in which the links have these poses. `coordinates` (J,) count the hinges' turns."""
    forest, pose = model.topology.forest, links
    if forest.has_riders:

        def place(body: Array) -> Pose:
            own, seat = take((links, model.links.seat), take(forest.leads, body))
            return Pose(own.point(-seat.position), own.rotation)

        pose = collect(place, len(forest.leads))
    nothing = jnp.zeros(len(forest.dofs), model.dt.dtype)
    if not forest.dofs:
        return Configuration(pose, nothing, nothing, jnp.zeros((0, 4), nothing.dtype))
    dofs = forest.dofs
    table = [(x.joint, x.first, x.last, dofs[x.first].parent, x.body) for x in dofs]

    def measure(dof: Array) -> tuple[Array, Array]:
        joint, first, last, parent, body = take(tuple(indices(table).T), dof)
        seat, child = take(pose, parent).then(take(model.dofs.seat, first)), take(pose, body)
        screw = take(model.dofs.screw, dof)
        turn = spatial.compose(spatial.inverse(seat.rotation), child.rotation)
        if model.topology.is_planar:
            angle = screw[2] * turn[2]
        else:
            angle = 2 * spatial.angle_of(dot(turn[:3], screw[3:]), turn[3])
            angle = spatial.nearest_turn(angle, take(coordinates, joint))
        apart = child.point(-take(model.dofs.reach, last)) - seat.position
        slide = dot(apart, spatial.rotate(seat.rotation, linear(screw)))
        angle = where(is_kind(model, "hinge", dof), angle, 0.0)
        return where(is_kind(model, "slider", dof), slide, angle), turn

    angles, turns = collect(measure, len(dofs))
    swings = turns[forest.balls] if len(forest.balls) else jnp.zeros((0, 4), angles.dtype)
    found = Configuration(pose, angles, nothing, swings)
    position = pose.position.at[forest.trunks].add(locate(model.rolled(), found).centres)
    return found._replace(pose=Pose(position, pose.rotation))


def _spread_over_bodies(model: Model, pose: Pose, edits: Array) -> Array:
    """An edit (N, 6) of only nearly massless links, such as a foot, is meant for their body."""
    forest, is_edited = model.topology.forest, (edits != 0).any(axis=1)

    def note(found: tuple[Array, ...], link: Array) -> tuple[Array, ...]:
        body, arm = arm_of(model, pose, link)
        own, mass, flag = take((edits, model.links.mass, is_edited), link)
        count, weight = where(flag, 1.0, 0.0), where(flag, mass, 0.0)
        parts = twist_at(own, -arm), count, weight
        return tuple(add_to(total, body, part) for total, part in zip(found, parts, strict=True))

    zeros = jnp.zeros_like(model.bodies.mass)
    start = jnp.zeros_like(edits[: len(zeros)]), zeros, zeros
    totals, counts, masses = fold(note, start, len(forest.links))
    is_light = (counts > 0) & (masses <= _LIGHT * model.bodies.mass)
    is_light &= np.array(forest.bodies) == "dynamic"
    whole = link_twists(model, pose, totals / jnp.maximum(counts, 1)[:, None])
    return where(is_light[forest.body_of][:, None], whole, edits)


def projected(model: Model, posture: Posture, twists: Array) -> Velocity:
    """The velocity nearest in energy to these twists (N, 6) of the links, as after an impulse."""
    forest, pose, bodies = model.topology.forest, posture.pose, twists
    if forest.has_riders:

        def of_lead(body: Array) -> Array:
            lead = take(forest.leads, body)
            return twist_at(take(twists, lead), -arm_of(model, pose, lead)[1])

        bodies = collect(of_lead, len(forest.leads))
    bodies = where(np.array(forest.bodies)[:, None] == "static", 0.0, bodies)

    def rate(dof: Array) -> Array:
        parent, body = take((parents, forest.dof_table[:, 2]), dof)
        offset = take(pose.position, body) - take(pose.position, parent)
        relative = take(bodies, body) - twist_at(take(bodies, parent), offset)
        screw = take(posture.screws, dof)
        sliding = dot(linear(screw), linear(relative))
        return where(is_kind(model, "slider", dof), sliding, dot(angular(screw), angular(relative)))

    # Rates that are read off directly hold even where there is armature, or no mass to weigh by.
    parents = indices([forest.dofs[own.first].parent for own in forest.dofs])
    rates = collect(rate, len(parents)) if forest.dofs else bodies[:0, 0]
    trunks = jnp.zeros((len(forest.trunks), twists.shape[1]), twists.dtype)
    guess = Velocity(bodies[forest.roots] if forest.dofs else bodies, rates, trunks)
    if not (forest.dofs or forest.compounds):
        return guess

    def missing(link: Array) -> Array:
        own, body = take((model.links, forest.body_of), link)
        rotation = spatial.compose(take(pose.rotation, body), own.seat.rotation)
        return momentum(own, rotation, take(twists, link) - take(found, link))

    found = link_twists(model, pose, spread(model, posture, guess).bodies)
    impulses = on_bodies(model, pose, collect(missing, len(forest.links)))
    inertia = factorise(model, posture)
    loose = indices(np.intersect1d(forest.loose, [*forest.compounds]))
    return guess + unwhiten(model, inertia, whiten(model, inertia, impulses, None, loose))


def _with_momentum(model: Model, old: Memory, new: Memory) -> Velocity:
    def of(index: Array) -> Array:
        configuration, velocity = take(both, index)
        return with_momentum(model, locate(model, configuration), velocity).momentum

    if not len(model.topology.forest.trunks):
        return new.velocity
    both = jax.tree.map(
        lambda *x: jnp.stack(x), *((x.configuration, x.velocity) for x in (old, new))
    )
    before, after = collect(of, 2)
    momentum = old.velocity.momentum + (after - where(old.is_placed, before, 0.0))
    return dataclasses.replace(new.velocity, momentum=momentum)


@jax.custom_jvp
def _is_differentiated(values: Any) -> Array:
    """Whether a derivative by any of these is being taken."""
    return jnp.array(False)


_is_differentiated.defjvp(lambda *_: (jnp.array(True), np.zeros((), jax.dtypes.float0)))


def take_edits(model: Model, state: State) -> State:
    """It costs half a step, so it is skipped where it would change nothing, not even a slope."""
    memory = state.memory
    given = Shown(
        Pose(state.position, state.rotation), join(state.velocity, state.angular_velocity)
    )
    differ = jax.tree.leaves(jax.tree.map(lambda x, y: (x != y).any(), given, memory.shown))
    is_needed = jnp.array(differ).any() | ~(memory.is_placed & memory.is_warm)
    is_needed |= _is_differentiated((given, memory.shown))
    memory = when(is_needed, functools.partial(_with_edits, model, given), memory)
    return dataclasses.replace(state, memory=memory)


def _with_edits(model: Model, given: Shown, memory: Memory) -> Memory:
    forest = model.topology.forest
    # One loop serves both, so that equal poses give equal coordinates.
    last = jax.tree.map(lambda *x: where(memory.is_placed, *x), memory.shown.pose, given.pose)
    poses = jax.tree.map(lambda *x: jnp.stack(x), given.pose, last)
    found = collect(lambda i: _configuration(model, take(poses, i), memory.coordinates), 2)
    known = jax.tree.map(
        lambda x, own: where(memory.is_placed, own, x[0]), found, memory.configuration
    )
    configuration = jax.tree.map(
        lambda x, own: own + where(memory.is_placed, x[0] - x[1], 0.0), found, known
    )
    rolled = model.rolled()
    posture, edits = locate(rolled, configuration), given.twist - memory.shown.twist
    if forest.has_riders:
        edits = _spread_over_bodies(model, posture.pose, edits)
    velocity = memory.velocity + projected(rolled, posture, edits)
    new = memory._replace(configuration=configuration, velocity=velocity)
    new = new._replace(velocity=_with_momentum(rolled, memory._replace(configuration=known), new))
    if model.options.integrator == "semi_implicit_euler":  # Its first kick is a whole step long.
        new = new._replace(owed=where(memory.is_warm, memory.owed, model.dt / 2))
    is_moved = jnp.array([(x[0] != x[1]).any() for x in poses]).any()
    is_moved |= ~(memory.is_placed | memory.is_warm)
    new = new._replace(clearing=where(is_moved, np.int32(PASSES), memory.clearing))
    return new._replace(is_placed=jnp.array(True), shown=given)
