"""How far a kick's motion strains the step.

Each measure is the square of a rate, in 1/s², over the square of the angle or share that it may
reach in a whole step. So a step can stay whole while every measure times dt² is under 1.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax

from jaxsim._math.spatial import Array
from jaxsim._model.shapes import traits_of
from jaxsim._model.topology import Topology
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import when
from jaxsim._physics.strains import bodies, contacts, forces, joints, levers


class Strain(NamedTuple):
    greatest: Array
    felt: Array  # The same, but for what moves no mass.
    swerving: Array  # The part of that which joints have. Its errors add up, as a drift of energy.


def _measures(topology: Topology) -> list[Callable[[Kick], Array]]:
    """But for that of the trees."""
    forest, specs = topology.forest, topology.loads
    has_spring = any(own.kind == "spring" for own in topology.joints)
    has_servo = any(own.mode == "position" and own.tendon is None for own in topology.actuators)
    has_servo |= any(own.is_sprung for own in topology.joints)
    has_skin = len(topology.pairs) and not topology.tight_contacts
    is_timed = len(topology.pairs) and not topology.is_inelastic
    present = {
        joints.of_row_joints: len(joints.swinging(topology)),
        joints.of_crossed_slides: len(joints.crossed_slides(topology)),
        bodies.of_roots: not topology.is_planar,
        bodies.of_small_bodies: has_skin and len(forest.loose),
        bodies.of_tumbling: len(topology.pairs),
        contacts.of_fast_contacts: is_timed,
        contacts.of_pressed_contacts: len(topology.pairs),
        contacts.of_stalls: is_timed and len(forest.bodies_of("dynamic")),
        bodies.of_thin_shapes: len(topology.pairs) and topology.is_planar,
        joints.of_ropes: topology.strands,
        bodies.of_rims: any(traits_of(own.kinds)[0].has_rim for own in topology.pairs.groups),
        bodies.of_crossings: topology.pools or (len(topology.pairs) and topology.is_inelastic),
        forces.of_springs: specs.springs,
        levers.of_planar_loads: specs.springs or specs.pushes,
        levers.of_spring_joints: has_spring,
        forces.of_shakes: specs.shakes,
        forces.of_attraction: specs.has_attraction,
        forces.of_drag: specs.has_drag,
        forces.of_fluid: topology.dragged,
        joints.of_ringing_drives: has_spring or has_servo,
    }
    return [measure for measure, applies in present.items() if applies]


def can_strain(topology: Topology) -> bool:
    return bool(topology.forest.dofs or _measures(topology))


def find_strain(kick: Kick) -> Strain:
    span, zero = kick.model.dt**2, jnp.zeros_like(kick.duration)
    found = {measure: measure(kick) for measure in _measures(kick.model.topology)}
    greatest = felt = functools.reduce(jnp.maximum, found.values(), zero)
    swerving = found.get(joints.of_row_joints, zero)
    if kick.model.topology.forest.dofs:
        own = joints.of_trees(kick)
        greatest = jnp.maximum(greatest, own)
        own = when(own * span > 1, lambda x: jnp.minimum(x, joints.of_bodies_in_trees(kick)), own)
        felt, swerving = jnp.maximum(felt, own), jnp.maximum(swerving, own)
    return lax.stop_gradient(Strain(greatest, felt, swerving))
