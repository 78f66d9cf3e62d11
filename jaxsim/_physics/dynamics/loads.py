"""Applied forces, springs, drag and gravitation: the loads of scenes in the plane.

A kick straddles two steps, and takes its share of each. A force that depends on time or velocity
has one value for a whole step, so its work is exactly that value times the step's displacement.
One that depends on the pose is taken at the middle of the kick.
"""

from __future__ import annotations

import enum
import itertools
from typing import NamedTuple

import jax.numpy as jnp

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, cross, divide, dot, join, linear, norm, where
from jaxsim._model.stacking import indices
from jaxsim._model.types import Loads, Memory, Model, State
from jaxsim._physics.loops import add_to, fold, take


class Purpose(enum.IntEnum):
    """What a force solve is for."""

    MOVE = 0  # The kick of a step.
    SYNC = 1  # The part of it that brings the velocities to the time of the poses.
    READ = 2  # The forces at that instant.


class WholeStep(NamedTuple):
    """The step that a kick belongs to, of which the model may have only a part."""

    dt: Array  # () s
    index: Array  # () int32
    elapsed: Array = 0.0  # () s in its earlier parts.

    @property
    def is_begun(self) -> Array:
        return self.elapsed > 0


class Levels(NamedTuple):
    """How much of each load that depends on time is acting."""

    pushes: Array  # (P,)
    shakes: Array  # (K,)


class Loading(NamedTuple):
    wrenches: dict[str, Array]  # (N, 6) N and N m, by kind.
    lagging_drag: Array  # (N,) kg/s, the drag that works at the lagging twists.
    ballast: Array  # (N,) kg: the impulse of the rest of the drag, for each m/s after the kick.


def _loads(model: Model) -> Loads:
    assert model.loads is not None
    return model.loads


def numbered(bodies: tuple[object, ...]) -> Array:
    return indices([(index, *indices(own).flat) for index, own in enumerate(bodies)])


def _nothing(model: Model) -> Array:
    return jnp.zeros((len(model.topology.bodies), model.topology.freedoms), model.dt.dtype)


def levels_over(model: Model, step: WholeStep) -> Levels:
    """Pushes have one level for a whole step, in which a window counts for its share."""
    pushes, shakes = _loads(model).pushes, _loads(model).shakes
    begins, ends = step.index * step.dt, (step.index + 1) * step.dt

    def within(time: Array) -> Array:  # Half open, so that only one step has the derivative.
        return where(time < begins, begins, where(time >= ends, ends, time))

    share = jnp.ones_like(pushes.start)
    if model.topology.loads.windows:
        share = (within(pushes.end) - within(pushes.start)) / (ends - begins)
    swing = jnp.cos(shakes.frequency * (begins + step.elapsed + model.dt / 2) + shakes.phase)
    return Levels(where(share < 0, 0.0, share), swing)


def _levels_at(model: Model, time: Array) -> Levels:
    pushes, shakes = _loads(model).pushes, _loads(model).shakes
    just_after = time * (1 + 4 * jnp.finfo(time.dtype).eps)  # Steps times dt can round down.
    acting = (pushes.start <= just_after) & (just_after < pushes.end)
    return Levels(acting.astype(time.dtype), jnp.cos(shakes.frequency * time + shakes.phase))


def _levels_before(model: Model, step: WholeStep) -> Levels:
    last = levels_over(model, step._replace(index=where(step.is_begun, step.index, step.index - 1)))
    shakes = levels_over(model, step._replace(elapsed=step.elapsed - model.dt)).shakes
    return last._replace(shakes=shakes)


def switches(model: Model, step: WholeStep) -> Array:
    """Whether a push is stronger or weaker in this step than in the last."""
    change = levels_over(model, step).pushes - _levels_before(model, step).pushes
    return (jnp.abs(change) > 1e-6).any()


def _timed(model: Model, pose: Pose, levels: Levels) -> dict[str, Array]:
    specs, loads, zero = model.topology.loads, _loads(model), jnp.zeros(3, model.dt.dtype)

    def push(wrenches: Array, index: Array, body: Array) -> Array:
        own, level = take((loads.pushes, levels.pushes), index)
        arm, force = spatial.rotate(take(pose.rotation, body), own.point), level * own.force
        return add_to(wrenches, body, join(force, cross(arm, force)))

    def turn(wrenches: Array, index: Array, body: Array) -> Array:
        return add_to(wrenches, body, join(linear(zero), take(loads.couples, index)))

    def shake(wrenches: Array, index: Array, body: Array) -> Array:
        amplitude, level = take((loads.shakes.amplitude, levels.shakes), index)
        return add_to(wrenches, body, join(level * amplitude, angular(zero)))

    kinds = {"applied": (push, specs.pushes), "torque": (turn, specs.couples)}
    kinds["driving"] = (shake, specs.shakes)
    return {
        kind: fold(add, _nothing(model), numbered(bodies))
        for kind, (add, bodies) in kinds.items()
        if bodies
    }


def timed_work(model: Model, step: WholeStep, start: Pose, end: Pose) -> Array:
    """J that pushes, couples and shakes put in between these poses, within one step."""
    specs, loads, levels = model.topology.loads, _loads(model), levels_over(model, step)
    moved, turned = end.position - start.position, end.rotation - start.rotation

    def push(work: Array, index: Array, body: Array) -> Array:
        own, level = take((loads.pushes, levels.pushes), index)
        # `rotate` is linear in the cosine and sine, so their changes give the arm's.
        shift = take(moved, body) + spatial.rotate(take(turned, body), own.point)
        return work + level * dot(own.force, shift)

    work = fold(push, jnp.zeros_like(model.dt), numbered(specs.pushes))
    work += dot(loads.couples[:, 0], turned[indices(specs.couples), 2])
    return work + dot(levels.shakes, dot(loads.shakes.amplitude, moved[indices(specs.shakes)]))


def springs(model: Model, pose: Pose, glide: Array) -> tuple[Array, Array]:
    """The wrenches and the energy, with the bodies moved on by the small twists `glide`."""

    def add(totals: tuple[Array, Array], index: Array, *bodies: Array) -> tuple[Array, Array]:
        spring, (wrenches, energy) = take(_loads(model).springs, index), totals
        points, arms = [], []
        for body, local in zip(bodies, spring.points, strict=True):
            (position, rotation), own = take((pose, glide), body)
            arm = spatial.rotate(rotation, local)
            arms.append(arm + cross(angular(own), arm))
            points.append(position + linear(own) + arms[-1])
        apart = points[1] - points[0]
        length = norm(apart)
        stretch = length - spring.rest_length
        stiffness = where(stretch > 0, spring.pulling, spring.stiffness)
        # Written so that a spring of no rest length keeps its stiffness in the derivative.
        strain = where(length > 0, divide(stretch, length, length > 0), spring.rest_length == 0)
        force = stiffness * strain * apart
        for body, arm, sign in zip(bodies, arms, (1, -1), strict=True):
            wrenches = add_to(wrenches, body, sign * join(force, cross(arm, force)))
        return wrenches, energy + stiffness * stretch**2 / 2

    start = (_nothing(model), jnp.zeros_like(model.dt))
    return fold(add, start, numbered(model.topology.loads.springs))


def attraction(model: Model, position: Array) -> tuple[Array, Array]:
    """The wrenches and the energy of gravitation."""
    loads, mass, dynamic = _loads(model), model.bodies.mass, model.topology.links_of("dynamic")

    def newton(strength: Array, apart: Array) -> tuple[Array, Array]:
        distance = norm(apart)
        nearness = divide(1.0, distance, distance != 0)
        force = (strength * nearness**2) * (apart * nearness)
        return join(force, jnp.zeros(1, force.dtype)), -strength * nearness

    def to_source(totals: tuple[Array, Array], body: Array, index: Array) -> tuple[Array, Array]:
        source, (own, at) = take(loads.sources, index), take((mass, position), body)
        wrench, energy = newton(source.strength * own, source.position - at)
        return add_to(totals[0], body, wrench), totals[1] + energy

    def mutual(totals: tuple[Array, Array], a: Array, b: Array) -> tuple[Array, Array]:
        strength = loads.attraction * take(mass, a) * take(mass, b)
        wrench, energy = newton(strength, take(position, b) - take(position, a))
        return add_to(add_to(totals[0], a, wrench), b, -wrench), totals[1] + energy

    sourced = itertools.product(dynamic, range(len(loads.sources.strength)))
    totals = fold(to_source, (_nothing(model), jnp.zeros_like(model.dt)), indices(list(sourced)))
    return fold(mutual, totals, indices(list(itertools.combinations(dynamic, 2))))


def resistance(model: Model, velocity: Array) -> Array:
    """Each body's drag (N,), in kg/s."""
    by_speed, by_square = _loads(model).drag.T
    has_square = model.topology.loads.has_quadratic_drag
    return by_speed + by_square * norm(velocity) if has_square else by_speed


def _drag(
    model: Model, state: State, twist: Array, purpose: Array, past: Array
) -> tuple[Array, Array, Array]:
    """The force of the share `past` of the kick, its resistance, and the ballast of the rest."""
    memory, duration = state.memory, state.memory.owed + model.dt / 2
    old = where(purpose == Purpose.READ, state.velocity, linear(twist))
    lagging = past * resistance(model, old)
    # What would more than stop the body acts on its later velocity instead, so that it cannot ring.
    moves = purpose == Purpose.MOVE
    acting = where(moves, duration, where(purpose == Purpose.SYNC, memory.owed, 0.0))
    reverses = acting * lagging > model.bodies.mass
    excess = where(reverses, lagging - divide(model.bodies.mass, acting, reverses), 0.0)
    foreseen = old + duration * memory.acceleration if len(memory.acceleration) else old
    coming = where(moves, (1 - past) * resistance(model, foreseen), 0.0)
    kept = lagging - excess * (acting / duration)
    return -kept[:, None] * old, lagging - excess, acting * (coming + excess)


def _shares(model: Model, memory: Memory, purpose: Array) -> tuple[Array, Array]:
    """The share of a kick that belongs to the last step, and when the kick's middle is."""
    owed, half = memory.owed, model.dt / 2
    if model.options.integrator != "leapfrog":
        return where(purpose == Purpose.MOVE, 0.0, jnp.ones_like(owed)), jnp.zeros_like(owed)
    past = where(purpose == Purpose.MOVE, owed / (owed + half), 1.0)
    ahead = where(purpose == Purpose.MOVE, half, 0.0)
    return past, where(purpose == Purpose.READ, 0.0, (ahead - owed) / 2)


def find_loading(
    model: Model, state: State, pose: Pose, twist: Array, step: WholeStep, purpose: Array
) -> Loading:
    """`twist` is the lagging one. In the plane, each link is a body."""
    specs, memory = model.topology.loads, state.memory
    past, middle = _shares(model, memory, purpose)
    last, coming = _levels_before(model, step), levels_over(model, step)
    instant = _levels_at(model, step.index * step.dt)
    levels = Levels._make(
        where(purpose == Purpose.READ, now, new + past * (old - new))
        for old, new, now in zip(last, coming, instant, strict=True)
    )
    wrenches, glide = _timed(model, pose, levels), middle * twist
    if specs.springs:
        wrenches["spring"] = springs(model, pose, glide)[0]
    if specs.has_attraction:
        wrenches["gravity"] = attraction(model, pose.position + linear(glide))[0]
    lagging = ballast = jnp.zeros_like(model.bodies.mass)
    if specs.has_drag:
        force, lagging, ballast = _drag(model, state, twist, purpose, past)
        wrenches["drag"] = join(force, jnp.zeros_like(force[:, :1]))
    return Loading(wrenches, lagging, ballast)
