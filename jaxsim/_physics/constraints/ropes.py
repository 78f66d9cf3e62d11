"""Ropes as rows: each segment's slack is a gap that must not close.

Tension T shakes a light body sideways. One with less mass than T dt² / L, for strands of length L,
is lent the difference, up to 1 % of the heaviest body's. So a wheel of 1e-6 kg stays steady.
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsim._math.spatial import (
    Array,
    Pose,
    angular,
    cross,
    dot,
    join,
    left,
    linear,
    norm,
    twist_at,
    where,
)
from jaxsim._model.ropes import pull
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._model.types import Memory, Model
from jaxsim._physics.constraints.rows import Gaps, Rows, WideJacobian
from jaxsim._physics.loops import add_to, fold, put, take

EYE = 16  # Skins: the radius within which a strand pulls less, the shorter it is.


def _strand_table(topology: Topology) -> Array:
    """Each strand, its segment, its two bodies, and their places in the flattened Jacobian."""
    bodies = topology.segment_bodies.tolist()

    def place(segment: int, body: int) -> int:
        own = bodies[segment]
        return segment * len(own) + (own.index(body) if body and body in own else len(own) - 1)

    return indices(
        [
            (index, segment, a, b, place(segment, a), place(segment, b))
            for index, (segment, a, b, _) in enumerate(topology.strands)
        ]
    )


class _Measures(NamedTuple):
    slack: Array  # (segments,) m
    bend: Array  # (segments,) m/s²
    directions: Array  # The flattened Jacobian.
    headings: Array  # (strands,) rad
    stiffness: Array  # (N, 2)


@jax.jit
def _measure(
    model: Model,
    pose: Pose,
    twist: Array,
    bends: Array | None,
    headings: Array,
    tensions: Array,
    skin: Array,
) -> _Measures:
    topology, strands, dt = model.topology, model.strands, model.dt
    assert strands is not None
    is_round, eye = any(strand.is_round for strand in topology.strands), EYE * skin

    def add(totals: _Measures, index: Array, segment: Array, *ends: Array) -> _Measures:
        (strand, heading), bodies = take((strands, totals.headings), index), ends[:2]
        own = pull(strand, take(pose, bodies[0]), take(pose, bodies[1]), heading, is_round)
        # Where an end reaches its peg the length has a kink, which is rounded so that it can rest.
        is_free = bodies[0] != bodies[1]
        in_eye = (own.length < eye) & (strand.radius[0] == strand.radius[1]) & is_free
        used = own.used + where(in_eye, (eye - own.length) ** 2 / (2 * eye), 0.0)
        direction = own.direction * where(in_eye, own.length / eye, 1.0)
        nearness = 1 / where(own.length < eye, eye, own.length)

        directions, stiffness, tension = (
            totals.directions,
            totals.stiffness,
            take(tensions, segment),
        )
        parting, turning = 0.0, 0.0  # The velocity and centripetal acceleration of b, less a's.
        for end, sign in enumerate((-1, 1)):
            moving, arm = take(twist, bodies[end]), own.arms[end]
            parting += sign * (linear(moving) + cross(angular(moving), arm))
            turning -= sign * angular(moving) ** 2 * arm
            if bends is not None:
                turning += sign * linear(twist_at(take(bends, bodies[end]), arm))
            lever = cross(arm, direction) - strand.radius[end]
            directions = add_to(directions, ends[2 + end], -sign * join(direction, lever))
            reach = norm(strand.point[end])
            sideways = jnp.array([nearness, reach + reach**2 * nearness])
            stiffness = add_to(stiffness, bodies[end], where(is_free, tension * sideways, 0.0))
        # A strand that swings through more than half a radian in a step says nothing about it.
        across = where(in_eye, dot(parting, parting), dot(parting, left(own.direction)) ** 2)
        swing = where(4 * across * (dt * nearness) ** 2 < 1, across * nearness, 0.0)
        return _Measures(
            add_to(totals.slack, segment, -used),
            add_to(totals.bend, segment, -swing - dot(turning, direction)),
            directions,
            put(totals.headings, index, own.heading),
            stiffness,
        )

    lengths = model.rope_lengths
    flat = jnp.zeros((topology.segment_bodies.size, topology.freedoms), twist.dtype)
    start = _Measures(
        lengths, jnp.zeros_like(lengths), flat, headings, jnp.zeros_like(twist[:, :2])
    )
    return fold(add, start, _strand_table(topology))


def find_ropes(
    model: Model, pose: Pose, twist: Array, bends: Array | None, memory: Memory, skin: Array
) -> tuple[list[Gaps], Array, Array | None]:
    """The ropes' rows if there are any, the strands' headings, and the bodies' stiffness."""
    topology, bodies = model.topology, model.topology.segment_bodies
    if not topology.strands:
        return [], memory.headings, None
    tensions = memory.loads[topology.rope_table][:, 0]
    found = _measure(model, pose, twist, bends, memory.headings, tensions, skin)
    jacobian = WideJacobian(found.directions.reshape(*bodies.shape, 1, topology.freedoms))
    rows = Rows.between(
        model, bodies, not topology.jointed_bodies.isdisjoint(bodies.flat), jacobian
    )
    gaps = Gaps(rows, found.slack, found.bend[:, None], jnp.ones(len(bodies), bool), None)
    return [gaps], found.headings, jax.lax.stop_gradient(found.stiffness)
