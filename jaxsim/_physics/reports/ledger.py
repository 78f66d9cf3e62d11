"""Where energy is, and where it has gone.

Work is summed from each force or impulse and the velocity that it acts on, never taken as the
remainder. Here *work* is a pair: what is dissipated, and what is put in from outside.
"""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, dot, join, linear, where
from jaxsim._model.motion import Configuration, Velocity
from jaxsim._model.types import Model, State
from jaxsim._physics.constraints import drives
from jaxsim._physics.constraints.lasting import opening_rate
from jaxsim._physics.dynamics import loads
from jaxsim._physics.dynamics.kinematics import Twists, dof_coordinates, locate
from jaxsim._physics.dynamics.links import link_twists, momentum
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import fold, take, when
from jaxsim._physics.reports.needs import link_momenta, needed_in, retention_wrenches
from jaxsim._physics.reports.reactions import Reactions, on_links, reactions_of
from jaxsim._physics.reports.tendons import tendon_energy, tendon_power


def kinetic_energy(model: Model, state: State, joint_rates: Array, dof_rates: Array) -> Array:
    twists = join(state.velocity, state.angular_velocity)

    def add(total: Array, index: Array) -> Array:
        link, rotation, own = take((model.links, state.rotation, twists), index)
        return total + dot(own, momentum(link, rotation, own)) / 2

    geared = where(state.memory.broken, 0.0, model.joints.armature * joint_rates**2 / 2)
    geared = geared[model.topology.row_joints].sum() + dot(model.dofs.armature, dof_rates**2) / 2
    return fold(add, geared, model.topology.links_of("dynamic"))


def spring_energies(kick: Kick) -> Array:
    """In each joint that is a row, broken or not."""
    model, rows, geometry = kick.model, kick.model.topology.row_joints, kick.survey.course.geometry
    if geometry is None or not len(rows):
        return jnp.zeros(0, model.dt.dtype)
    stretch = drives.spring_stretch(model, rows, geometry.coordinate[: len(rows)])
    return model.joints.stiffness[rows] * stretch**2 / 2


def potential_energy(state: State, kick: Kick) -> Array:
    model, pose = kick.model, kick.posture.pose
    total = -dot(model.links.mass, dot(model.links.gravity, state.position))
    total += where(state.memory.broken[model.topology.row_joints], 0.0, spring_energies(kick)).sum()
    if any(own.is_sprung for own in model.topology.joints):
        joints = drives.joints_of(model.topology)[0][: len(model.topology.forest.dofs)]
        wound = drives.spring_stretch(
            model, joints, dof_coordinates(model, kick.memory.configuration)
        )
        total += dot(model.joints.stiffness[joints], wound**2) / 2
    total += tendon_energy(kick)
    if model.topology.loads.springs:
        total += loads.springs(model, pose, jnp.zeros_like(kick.lagging.bodies))[1]
    if model.topology.loads.has_attraction:
        total += loads.attraction(model, pose.position)[1]
    return total


def timed_work(kick: Kick, end: Configuration) -> Array:
    """J that the loads of a planar scene put in over the step to `end`."""
    if not kick.model.topology.has_loads:
        return 0.0
    poses = kick.posture.pose, locate(kick.model, end).pose
    return loads.timed_work(kick.model, kick.step, *poses)


def _bears_on_kinematic(model: Model) -> bool:
    forest = model.topology.forest
    return any(forest.links[own.branch.parent] == "kinematic" for own in forest.hung)


def _by_kinematic_bodies(reactions: Reactions, needed: Array | None, twists: Twists) -> Array:
    """J that bodies which nothing can slow put in through these reactions."""
    model, forest = reactions.model, reactions.model.topology.forest
    if not len(bodies := forest.bodies_of("kinematic")):
        return jnp.zeros_like(model.dt)
    loaded = on_links(reactions, needed if _bears_on_kinematic(model) else None)
    return -(loaded.links[forest.leads[bodies]] * twists.bodies[bodies, None]).sum()


def impact_work(reactions: Reactions, before: Twists, after: Twists, jolt: Twists) -> Array:
    """`jolt` is the whole change, with what the joints that are rows took out beforehand."""
    mean, lost = (before + after) * 0.5, jnp.zeros_like(reactions.model.dt)
    for coupled, own in zip(reactions.tables, reactions.impulses, strict=True):
        lost = coupled.over_active(
            lambda lost, row: lost - dot(take(own, row), coupled.table.rows.rate(row, mean)), lost
        )
    needed = link_momenta(reactions.model, reactions.pose, jolt.bodies)
    return jnp.array([lost, _by_kinematic_bodies(reactions, needed, mean)])


def _lost_in_rows(kick: Kick, twists: Twists) -> Array:
    lost, small = jnp.zeros_like(kick.duration), kick.small
    tables = zip(kick.gaps, kick.tables, kick.impulses, kick.memory.loads, strict=False)
    for gaps, coupled, impulses, loads_before in tables:

        def add(lost: Array, row: Array) -> Array:
            works = take(impulses, row) * gaps.rows.rate(row, twists)
            # A steady normal force or tension does no work. One that catches a body does.
            least = where(take(loads_before, row)[0] > 0, small.slow, 1e-4 * small.slow)
            catches = opening_rate(gaps, row, kick.lagging, kick.memory.owed) < -least - small.noise
            catches |= ~gaps.is_rigid(row)  # What a soft one takes is lost, until it gives it back.
            return lost - where(catches, works[0], 0.0) - works[1:].sum()

        lost = coupled.over_active(add, lost)
    for index in kick.model.topology.tables_of("turning"):
        rate, own = kick.tables[index].table.rows.rate, kick.impulses[index]
        lost = kick.tables[index].over_active(
            lambda x, row: x - dot(take(own, row), rate(row, twists)), lost
        )
    return lost


def drive_forces(kick: Kick) -> tuple[Array, Array]:
    """(K,) along each axis: of dampers and dry friction, and of actuators."""
    model, geometry = kick.model, kick.survey.course.geometry
    assert kick.drives is not None
    change = drives.axis_rates(model, geometry, kick.twists(kick.new - kick.old))
    broken = kick.memory.broken[drives.joints_of(model.topology)[0]]
    lost, motor = drives.axial_impulses(model, kick.drives, change, kick.impulses)
    return where(broken, 0.0, lost / kick.duration), where(broken, 0.0, motor / kick.duration)


def _kick_power(kick: Kick, velocity: Velocity) -> Array:
    """The rate of work, at this velocity, of a kick's reactions, drives, retention and pushes."""
    model, twists, pose = kick.model, kick.twists(velocity), kick.posture.pose
    by_bodies = _by_kinematic_bodies(reactions_of(kick), needed_in(kick), twists)
    power = jnp.array([_lost_in_rows(kick, twists), by_bodies]) / kick.duration
    if kick.drives is not None:
        rates = drives.axis_rates(model, kick.survey.course.geometry, twists)
        lost, motor = drive_forces(kick)
        power += jnp.array([-dot(lost, rates), dot(motor, rates)])

    def of(wrenches: Array) -> Array:
        return (wrenches * link_twists(model, pose, twists.bodies)).sum()

    if kick.rigging is not None:
        power += tendon_power(kick, twists)
    if kick.applied.drag is not None:
        power = power.at[0].add(-of(kick.applied.drag[0]))
    if model.topology.has_retention:
        power = power.at[0].add(-of(retention_wrenches(kick)))
    is_pushed = kick.pushes.are_felt(kick.memory)
    return when(is_pushed, lambda x: x.at[1].add(of(kick.pushes.mean(kick.memory))), power)


def kick_work(kick: Kick, lead: Array, *, moves: bool) -> Array:
    """The work of a kick, from the time of the lagging velocity until `lead` after the poses."""
    model, owed, loading = kick.model, kick.memory.owed, kick.applied.loading
    span = owed + lead
    work = span * _kick_power(kick, kick.old + kick.acceleration * (span / 2))
    if loading is None or not model.topology.loads.has_drag:
        return work
    old, new = linear(kick.lagging.bodies), linear(kick.twists(kick.new).bodies)
    # Each part of the drag is so many kg times the velocity at one end of the kick. It works at
    # the mean of that velocity and the one that it leads to, or from.
    first = loading.lagging_drag * (kick.duration if moves else owed)
    second = loading.ballast * lead / (model.dt / 2)
    lost = dot(first * (1 - first * model.bodies.inverse_mass / 2), dot(old, old))
    lost += dot(second * (1 + second * model.bodies.inverse_mass / 2), dot(new, new))
    return work.at[0].add(lost)


def gliding_power(kick: Kick, velocity: Velocity) -> Array:
    """The rate of work in a stretch between impacts."""
    power = _kick_power(kick, velocity)
    if not kick.model.topology.loads.has_drag:
        return power
    own = linear(kick.twists(velocity).bodies)
    return power + dot(loads.resistance(kick.model, own), dot(own, own)) * np.array(
        [1, 0], np.float32
    )
