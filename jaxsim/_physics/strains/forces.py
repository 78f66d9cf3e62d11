"""The strain of the loads of a planar scene, and of a fluid."""

from __future__ import annotations

import dataclasses
import itertools

import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, cross, divide, dot, linear, norm, unit, where
from jaxsim._model.stacking import indices
from jaxsim._physics.constraints.rows import Jacobian, Rows, Table
from jaxsim._physics.dynamics import loads
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import add_to, fold, take, when
from jaxsim._physics.solver.coupling import couple
from jaxsim._physics.strains.measuring import CROSSING, PHASE, SWERVE, greatest, trusted

_DRAGGED = 0.5  # The share of a velocity that a fluid may take in a step.


def of_springs(kick: Kick) -> Array:
    """In the plane. Each body sums the squared frequencies that its springs would have alone."""
    model, pose = kick.model, kick.posture.pose
    assert model.loads is not None
    springs, ends = model.loads.springs, indices(model.topology.loads.springs)
    is_dynamic = np.array(model.topology.bodies) == "dynamic"
    inertia = model.bodies.inertia[:, 0, 0]
    is_locked = np.isin(range(len(inertia)), model.topology.forest.locked)
    lightness = divide(1.0, inertia, is_dynamic & ~is_locked & (inertia > 0))

    def add(totals: Array, index: Array, *bodies: Array) -> Array:
        own = take(springs, index)
        arms = [spatial.rotate(take(pose.rotation, x), own.points[i]) for i, x in enumerate(bodies)]
        apart = take(pose.position, bodies[0]) + arms[0] - take(pose.position, bodies[1]) - arms[1]
        way = unit(apart, (1, 0))
        levers = jnp.stack([cross(arms[0], way), cross(way, arms[1])])
        rows = Rows.between(model, ends, True, Jacobian(way[None, None], levers[None, :, None]))
        rows = dataclasses.replace(rows, bodies=tuple(body[None] for body in bodies))
        table = Table(rows, np.ones(1, bool), jnp.zeros((1, 1), way.dtype))
        give = couple(model.rolled(), table, kick.inertia, kick.mechanism).own[0, 0]
        for body in bodies:
            totals = add_to(totals, body, jnp.abs(own.stiffness) * give)
        return totals

    def exactly(_: Array) -> Array:
        table = loads.numbered(model.topology.loads.springs)
        return fold(add, jnp.zeros_like(inertia), table)[is_dynamic].max(initial=0)

    reach = dot(springs.points, springs.points)
    most = model.bodies.inverse_mass[ends] + reach * lightness[ends]
    bound = dot(jnp.abs(springs.stiffness), most.sum(axis=1))
    return when(bound * model.dt**2 > PHASE**2 / 8, exactly, bound) * PHASE**-2


def of_shakes(kick: Kick) -> Array:
    assert kick.model.loads is not None
    return (kick.model.loads.shakes.frequency**2).max() * PHASE**-2


def of_attraction(kick: Kick) -> Array:
    model, velocity = kick.model, linear(kick.lagging.bodies)

    def measure(strength: Array, apart: Array, passing: Array) -> Array:
        distance, squared = norm(apart), dot(passing, passing)
        # One that is too fast to be caught must still be seen to pass, if it is deflected at all.
        seen = where(strength > 1e-6 * distance * squared, squared * CROSSING**-2, 0.0)
        nearness = divide(1.0, distance, distance > 0)
        return jnp.maximum(strength * nearness * (1 / SWERVE), seen) * nearness**2

    assert model.loads is not None
    position, mass, sources = kick.posture.pose.position, model.bodies.mass, model.loads.sources
    constant, dynamic = model.loads.attraction, model.topology.links_of("dynamic")

    def to_source(body: Array, index: Array) -> Array:
        own = take(sources, index)
        return measure(own.strength, own.position - take(position, body), take(velocity, body))

    def mutual(a: Array, b: Array) -> Array:
        apart, passing = (take(own, a) - take(own, b) for own in (position, velocity))
        return measure(constant * (take(mass, a) + take(mass, b)), apart, passing)

    sourced = indices(list(itertools.product(dynamic, range(len(sources.strength)))))
    pairs = indices(list(itertools.combinations(dynamic, 2)))
    return jnp.maximum(greatest(kick, to_source, sourced), greatest(kick, mutual, pairs))


def of_drag(kick: Kick) -> Array:
    """How fast it changes a velocity, for that velocity. It is stable at any rate."""
    model, velocity = kick.model, linear(kick.lagging.bodies)
    rate = loads.resistance(model, velocity) * model.bodies.inverse_mass

    def while_changing(_: Array) -> Array:
        change = norm(linear(kick.twists(kick.acceleration).bodies))
        speed = norm(velocity) + kick.small.slow
        return (rate * jnp.minimum(rate, change / speed)).max()

    strain = rate.max() ** 2
    strain = when(strain * model.dt**2 > PHASE**2 / 8, while_changing, strain)
    return trusted(kick, strain * PHASE**-2)


def of_fluid(kick: Kick) -> Array:
    """Its drag is taken at the forecast velocity, which is stable up to twice this share."""
    assert kick.applied.drag is not None
    return (kick.applied.drag[1] / _DRAGGED) ** 2
