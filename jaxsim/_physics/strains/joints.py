"""The strain of joints, drives and ropes."""

from __future__ import annotations

import itertools

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, angular, cross, divide, dot, join, linear, norm, where
from jaxsim._model.motion import Velocity
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._physics.accuracy import negligible_share
from jaxsim._physics.constraints import drives
from jaxsim._physics.constraints.ropes import EYE
from jaxsim._physics.dating import meets_impact
from jaxsim._physics.dynamics.kinematics import spread
from jaxsim._physics.kick import Kick, driven_change
from jaxsim._physics.loops import take, when
from jaxsim._physics.passes import turning
from jaxsim._physics.strains.measuring import PHASE, SWERVE, greatest, trusted

_RINGS = 0.7  # A damping ratio. With more, there is no swing to speak of.
_DAMPED = 0.6  # rad² more in a step for each unit of that ratio, as there are fewer swings.
_MOST_SWERVE = 0.1  # rad
_WHIRLED = 0.01  # Of the trees' kinetic energy.
_FAINT = 1e-5  # rad, or of a joint's size: an amplitude whose phase does not matter.


def swerve_bound(kick: Kick) -> Array:
    """A step's error of energy goes as the square of its swerve, and is 1e-5 of it at `SWERVE`.

    That need only be small beside what the joints' dampers take.
    """
    if not kick.model.topology.is_inelastic:
        return SWERVE
    return jnp.minimum(SWERVE * jnp.sqrt(1 + 1e5 * negligible_share(kick)), _MOST_SWERVE)


def of_trees(kick: Kick) -> Array:
    """The angular acceleration that drives do not account for.

    It is great where a chain whips, a gimbal nears its lock, or tension shakes a light link.
    """
    model, every = kick.model, turning(kick.model, kick.acceleration)

    def unrestrained(_: Array) -> Array:
        forced = turning(model, driven_change(kick, 0)) * lax.stop_gradient(1 / kick.duration)
        return jnp.minimum(jnp.abs(every), jnp.abs(every - forced)).max()

    def discounted(_: Array) -> Array:
        own = jnp.abs(every)
        if kick.drives is not None:
            driven = turning(model, driven_change(kick)) * lax.stop_gradient(1 / kick.duration)
            own = jnp.minimum(own, jnp.abs(every - driven))
        if kick.gaps:  # A contact that catches a body gives one sharp kick, whatever the step.
            last = jnp.abs(turning(model, kick.memory.trend[0]))
            own = where(kick.may_touch, jnp.minimum(own, last), own)
        return own.max()

    strain, bound = jnp.abs(every).max(), swerve_bound(kick)
    less = unrestrained if model.topology.is_inelastic else discounted
    matters = strain * model.dt**2 > bound * where(kick.small.parts > 1, 1 / 16, 1.0)
    return when(matters, less, strain) * (1 / bound)


def of_bodies_in_trees(kick: Kick) -> Array:
    """Near its lock, a gimbal's own angles race to no effect on what has mass."""
    model = kick.model.rolled()
    spins = angular(spread(model, kick.posture, kick.acceleration).bodies)
    felt = where(model.bodies.mass[:, None] > 0, jnp.abs(spins), 0.0).max()
    if len(sliders := np.flatnonzero([own.kind == "slider" for own in model.topology.forest.dofs])):
        slides = (kick.acceleration.rates * model.dofs.per_size)[sliders]
        felt = jnp.maximum(felt, jnp.abs(slides).max())
    return felt * (1 / swerve_bound(kick))


def crossed_slides(topology: Topology) -> np.ndarray:
    """Each slide that rides on another, that other, the body they turn with, and the one moved."""
    dofs = topology.forest.dofs
    return indices(
        [
            (index, index - 1, last.parent, own.body)
            for index, (last, own) in enumerate(itertools.pairwise(dofs), 1)
            if last.kind == own.kind == "slider" and own.parent == last.body
            if topology.bodies[last.parent] != "static"
        ]
    )


def of_crossed_slides(kick: Kick) -> Array:
    """A body that glides over a spinning one goes straight, while its coordinates whirl.

    Half a kick of their acceleration is then left in its velocity, where it shows as energy.
    """
    model, forest, twists = kick.model, kick.model.topology.forest, kick.lagging
    spins, floats = norm(angular(twists.bodies)), np.isin(forest.root_of, forest.trunks)
    speeds = norm(linear(twists.bodies)) + spins * model.bodies.size + kick.small.slow
    energy = dot(model.bodies.mass[forest.in_trees], speeds[forest.in_trees] ** 2)

    def measure(one: Array, other: Array, frame: Array, body: Array) -> Array:
        mass, whole, is_free = take((model.bodies.mass, model.tree_mass, floats), body)
        mass *= 1 - divide(mass, whole, is_free)  # Reduced, as the rest gives way.
        squared = take(twists.rates, one) ** 2 + take(twists.rates, other) ** 2
        return mass * squared * take(spins, frame) ** 2 / 4

    return divide(
        greatest(kick, measure, crossed_slides(model.topology)), _WHIRLED * energy, energy > 0
    )


def swinging(topology: Topology) -> np.ndarray:
    """The joints that are rows, and that hold something."""
    return indices([j for j in topology.row_joints if topology.joints[j].kind != "spring"])


def of_row_joints(kick: Kick) -> Array:
    """The same as for trees, of their bodies and of the line between the two."""
    model, joints = kick.model, swinging(kick.model.topology)
    is_tie = np.array([own.kind == "distance" and own.has_upper for own in model.topology.joints])
    sizes = model.joints.size + where(is_tie, model.joints.upper, 0.0)

    def under(acceleration: Velocity) -> Array:
        change = kick.twists(acceleration).bodies

        def measure(joint: Array, a: Array, b: Array) -> Array:
            one, other = take(change, a), take(change, b)
            own = join(
                linear(one - other) / take(sizes, joint), jnp.append(angular(one), angular(other))
            )
            return where(take(kick.memory.broken, joint), 0.0, jnp.abs(own).max())

        return greatest(
            kick, measure, np.column_stack([joints, model.topology.joint_bodies[joints]])
        )

    def discounted(strain: Array) -> Array:
        return jnp.minimum(
            strain, under(kick.acceleration - driven_change(kick) * (1 / kick.duration))
        )

    strain = under(kick.acceleration)
    if kick.drives is not None:
        strain = when(strain * model.dt**2 > SWERVE / 16, discounted, strain)
    return strain * (1 / SWERVE)


def of_ropes(kick: Kick) -> Array:
    """How fast the strands and their knots may swing, while they are taut or about to be."""
    model, topology, twists = kick.model, kick.model.topology, kick.lagging.bodies
    assert model.strands is not None
    points, slack = model.strands.point, kick.gaps[topology.rope_table].gap
    shortest = EYE * kick.small.skin * kick.small.parts**2

    def measure(index: Array, segment: Array, *bodies: Array) -> Array:
        knots, (a, b) = take(points, index), (take(twists, body) for body in bodies)
        one, other = (take(kick.posture.pose, x).point(knots[i]) for i, x in enumerate(bodies))
        spins = where(norm(knots) > 0, jnp.abs(jnp.append(angular(a), angular(b))), 0.0)
        parting, apart = linear(a - b), one - other
        swing = jnp.abs(cross(parting, apart)[0]) / (dot(apart, apart) + shortest**2)
        reach = 2 * (norm(parting) + dot(spins, norm(knots))) * kick.step.dt + kick.small.margin
        return where(take(slack, segment) < reach, jnp.maximum(swing, spins.max()), 0.0)

    table = indices([(index, *own[:3]) for index, own in enumerate(topology.strands)])
    return greatest(kick, measure, table) ** 2 * PHASE**-2


def of_ringing_drives(kick: Kick) -> Array:
    """Springs and drives in space are stable at any gain. One that rings must keep its pitch."""
    assert kick.drives is not None
    model, geometry, laws = kick.model, kick.survey.course.geometry, kick.drives.laws
    joints, inertia = drives.joints_of(model.topology)[0], kick.drives.inertias
    _, stiffness, damping = laws.total
    specs, tautening = [model.topology.joints[joint] for joint in joints], jnp.zeros_like(inertia)
    is_spring = np.array([own.kind == "spring" for own in specs])
    if geometry is not None and is_spring.any():
        now = jnp.append(kick.memory.configuration.angles, geometry.coordinate)[: len(joints)]
        ahead = drives.spring_stretch(model, joints, now + 2 * kick.step.dt * laws.rate)
        tautening = where(stiffness == 0, jnp.abs(ahead), 0.0)
        stiffness = where(tautening > 0, model.joints.stiffness[joints], stiffness)
    rings = (damping**2 < 4 * _RINGS**2 * stiffness * inertia) & ~kick.memory.broken[joints]
    rings &= stiffness * model.dt**2 > PHASE**2 / 8 * inertia

    def audible(_: Array) -> Array:
        squared = divide(stiffness, inertia, rings)
        change = jnp.abs(drives.axis_rates(model, geometry, kick.twists(kick.acceleration)))
        amplitude = change * (divide(1.0, squared, rings) + model.dt**2 / 4) + tautening
        size = where(
            np.array([own.traits.is_angular for own in specs]), 1.0, model.joints.size[joints]
        )
        # A drive's rate may only follow its command, unless the run starts with it.
        is_swing = is_spring | ~kick.memory.is_warm
        amplitude += where(is_swing, jnp.abs(laws.rate) * divide(1.0, squared, rings) ** 0.5, 0.0)
        # However faint, a spring's vibration matters if it is much of what the bodies do.
        speeds = norm(linear(kick.lagging.bodies))[model.topology.joint_bodies[joints]].max(axis=1)
        least = _FAINT**0.5 * speeds + kick.small.slow * kick.small.parts / 4
        matters = (amplitude > _FAINT * size) | (is_spring & (amplitude**2 * squared > least**2))
        ratio = damping * divide(0.5, stiffness * inertia, rings) * (stiffness * inertia) ** 0.5
        strains = where(rings, squared / (PHASE**2 + _DAMPED * ratio), 0.0)
        strain = where(matters, strains, 0.0).max()
        if not kick.gaps or model.topology.is_inelastic:
            return strain
        # After an impact it would stretch, unresisted, for the rest of the step.
        coming = where(meets_impact(kick), trusted(kick, strains.max()), 0.0)
        return jnp.maximum(strain, coming)

    return when(rings.any(), audible, jnp.zeros_like(model.dt))
