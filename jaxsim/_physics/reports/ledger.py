"""Where energy is, and where it has gone.

Work is summed from each force or impulse and the velocity that it acts on, never taken as the
remainder. Here *work* is a pair: what is dissipated, and what is put in from outside.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp

from jaxsim._math.spatial import Array, Pose, dot, linear, where
from jaxsim._model.types import Memory, Model
from jaxsim._physics.constraints.joints import coordinate_rates
from jaxsim._physics.dynamics import drives, loads
from jaxsim._physics.dynamics.bodies import coast, momentum
from jaxsim._physics.forces import Kick, opening_rate
from jaxsim._physics.loops import fold, take
from jaxsim._physics.reports.reactions import Reactions, on_bodies


def kinetic_energy(model: Model, pose: Pose, twist: Array) -> Array:
    def add(total: Array, index: Array) -> Array:
        body, rotation, own = take((model.bodies, pose.rotation, twist), index)
        return total + dot(own, momentum(body, rotation, own)) / 2

    return fold(add, jnp.zeros_like(model.dt), model.topology.bodies_of("dynamic"))


def spring_energies(model: Model, kick: Kick) -> Array:
    """(J,) in each joint, broken or not."""
    if (joints := kick.reactions.mechanism) is None:
        return jnp.zeros_like(model.joints.size)
    stretch = drives.spring_stretch(model, joints.geometry.coordinate)
    return model.joints.stiffness * stretch**2 / 2


def potential_energy(model: Model, pose: Pose, memory: Memory, kick: Kick) -> Array:
    total = -dot(model.bodies.mass, dot(model.bodies.gravity, pose.position))
    total += where(memory.broken, 0.0, spring_energies(model, kick)).sum()
    if model.topology.loads.springs:
        total += loads.springs(model, pose, jnp.zeros_like(memory.twist))[1]
    if model.topology.loads.has_attraction:
        total += loads.attraction(model, pose.position)[1]
    return total


def retention_wrenches(model: Model, pose: Pose, memory: Memory, duration: Array) -> Array:
    """(N, 6) N and N m of the drag that takes a share of each body's velocity."""
    change = (coast(model, memory.twist, duration) - memory.twist) / duration
    change = change.at[:, : model.topology.dimensions].add(-model.bodies.gravity)
    return jax.vmap(momentum)(model.bodies, pose.rotation, change)


def _by_kinematic_bodies(model: Model, pose: Pose, reactions: Reactions, twist: Array) -> Array:
    """J that bodies which nothing can slow put in through these reactions."""
    kinematic = model.topology.bodies_of("kinematic")
    if not len(kinematic):
        return jnp.zeros_like(model.dt)
    return -(on_bodies(model, pose, reactions)[kinematic] * twist[kinematic, None]).sum()


def impact_work(model: Model, pose: Pose, reactions: Reactions, mean: Array) -> Array:
    """The work of an impact, given the `mean` of the twists before and after it."""
    lost = jnp.zeros_like(model.dt)
    for table, own in zip(reactions.tables, reactions.impulses, strict=True):
        lost = fold(
            lambda lost, row: lost - dot(take(own, row), table.rows.rate(row, mean)),
            lost,
            len(own),
            only=table.active,
        )
    return jnp.array([lost, _by_kinematic_bodies(model, pose, reactions, mean)])


def _lost_in_rows(memory: Memory, kick: Kick, twist: Array) -> Array:
    lost, small = jnp.zeros_like(kick.duration), kick.small
    tables = zip(kick.gaps, kick.reactions.tables, kick.solution.impulses, strict=False)
    for (gaps, table, impulses), loads_before in zip(tables, kick.memory.loads, strict=False):

        def add(lost: Array, row: Array) -> Array:
            works = take(impulses, row) * gaps.rows.rate(row, twist)
            # A steady normal force or tension does no work. One that catches a body does.
            least = where(take(loads_before, row)[0] > 0, small.slow, 1e-4 * small.slow)
            catches = opening_rate(gaps, row, memory) < -least - small.noise
            return lost - where(catches, works[0], 0.0) - works[1:].sum()

        lost = fold(add, lost, len(impulses), only=table.active)
    return lost


def _joint_power(model: Model, memory: Memory, kick: Kick, twist: Array) -> Array:
    joints, own = kick.reactions.mechanism, kick.drives
    assert joints is not None and own is not None
    rate = where(memory.broken, 0.0, coordinate_rates(model, joints.geometry, twist))
    change = coordinate_rates(model, joints.geometry, kick.solution.twist - memory.twist)
    damper, motor = (
        law.force - drives.gain_of(law, own.lateness, model.dt, kick.duration) * change
        for law in (own.damper, own.motor)
    )
    friction = drives.friction_impulses(model, kick.solution.impulses) / kick.duration
    motor += drives.driven_impulses(model, own, kick.solution.impulses) / kick.duration - friction
    return jnp.array([-dot(damper + friction, rate), dot(motor, rate)])


def kick_power(model: Model, pose: Pose, memory: Memory, kick: Kick, twist: Array) -> Array:
    """The rate of work, at these twists, of a kick's reactions, drives and retention."""
    topology = model.topology
    by_bodies = _by_kinematic_bodies(model, pose, kick.reactions, twist)
    power = jnp.array([_lost_in_rows(memory, kick, twist), by_bodies]) / kick.duration
    if topology.actuators or any(j.is_damped or j.has_friction for j in topology.joints):
        power += _joint_power(model, memory, kick, twist)
    if topology.has_retention:
        power = power.at[0].add(
            -(retention_wrenches(model, pose, memory, kick.duration) * twist).sum()
        )
    return power


def kick_work(
    model: Model, pose: Pose, memory: Memory, kick: Kick, lead: Array, *, moves: bool
) -> Array:
    """The work of a kick, from the time of the lagging twists until `lead` after the poses."""
    span = memory.owed + lead
    work = span * kick_power(model, pose, memory, kick, memory.twist + span / 2 * kick.acceleration)
    if kick.loading is None or not model.topology.loads.has_drag:
        return work
    old, new = linear(memory.twist), linear(kick.solution.twist)
    # Each part of the drag is so many kg times the velocity at one end of the kick. It works at
    # the mean of that velocity and the one that it leads to, or from.
    first = kick.loading.lagging_drag * (kick.duration if moves else memory.owed)
    second = kick.loading.ballast * lead / (model.dt / 2)
    lost = dot(first * (1 - first * model.bodies.inverse_mass / 2), dot(old, old))
    lost += dot(second * (1 + second * model.bodies.inverse_mass / 2), dot(new, new))
    return work.at[0].add(lost)


def drag_power(model: Model, twist: Array) -> Array:
    """The rate of work of drag, for the stretches between impacts."""
    if not model.topology.loads.has_drag:
        return jnp.zeros(2, twist.dtype)
    velocity = linear(twist)
    return jnp.array([dot(loads.resistance(model, velocity), dot(velocity, velocity)), 0])
