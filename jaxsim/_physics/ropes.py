"""Ropes as rows: each segment's slack is a gap that must not close."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from jaxsim._model.ropes import pull
from jaxsim._model.topology import Topology, indices
from jaxsim._model.types import Model
from jaxsim._physics.loops import add_to, fold, put, take
from jaxsim._physics.rows import Gaps, Rows, WideJacobian
from jaxsim._spatial import Array, Pose, angular, cross, divide, dot, join, left, linear


def _strand_table(topology: Topology) -> Array:
    """Each strand, its segment, its two bodies, and their places in the flattened Jacobian."""
    bodies = topology.segment_bodies.tolist()

    def place(segment: int, body: int) -> int:
        own = bodies[segment]
        return segment * len(own) + (own.index(body) if body and body in own else len(own) - 1)

    return indices(
        [
            (index, segment, a, b, place(segment, a), place(segment, b))
            for index, (_, segment, a, b, _) in enumerate(topology.strands)
        ]
    )


@jax.jit
def _measure(model: Model, pose: Pose, twist: Array, headings: Array) -> tuple[Array, ...]:
    topology, strands = model.topology, model.strands
    assert strands is not None
    is_round = any(strand.is_round for strand in topology.strands)

    def add(totals: tuple[Array, ...], index: Array, segment: Array, *ends: Array) -> Array:
        slack, bend, directions, headings = totals
        strand, bodies = take(strands, index), ends[:2]
        own = pull(
            strand, take(pose, ends[0]), take(pose, ends[1]), take(headings, index), is_round
        )
        parting, turning = 0.0, 0.0  # The velocity and centripetal acceleration of b, less a's.
        for end, sign in enumerate((-1, 1)):
            moving, arm = take(twist, bodies[end]), own.arms[end]
            parting += sign * (linear(moving) + cross(angular(moving), arm))
            turning -= sign * angular(moving) ** 2 * arm
            lever = cross(arm, own.direction) - strand.radius[end]
            directions = add_to(directions, ends[2 + end], -sign * join(own.direction, lever))
        # A strand that swings through more than half a radian in a step says nothing about it.
        across = dot(parting, left(own.direction))
        swing = divide(across**2, own.length, 2 * jnp.abs(across) * model.dt < own.length)
        return (
            add_to(slack, segment, -own.used),
            add_to(bend, segment, -swing - dot(turning, own.direction)),
            directions,
            put(headings, index, own.heading),
        )

    lengths, shape = model.rope_lengths, (*topology.segment_bodies.shape, 1, topology.freedoms)
    flat = jnp.zeros((topology.segment_bodies.size, topology.freedoms), twist.dtype)
    start = (lengths, jnp.zeros_like(lengths), flat, headings)
    slack, bend, directions, headings = fold(add, start, _strand_table(topology))
    return slack, bend[:, None], directions.reshape(shape), headings


def find_ropes(model: Model, pose: Pose, twist: Array, headings: Array) -> tuple[list[Gaps], Array]:
    """The ropes' rows, if there are any, and the strands' headings given recent ones."""
    topology = model.topology
    if not topology.strands:
        return [], headings
    slack, bend, directions, headings = _measure(model, pose, twist, headings)
    jointed = not topology.jointed_bodies.isdisjoint(topology.segment_bodies.flat)
    rows = Rows.between(model, topology.segment_bodies, jointed, WideJacobian(directions))
    return [Gaps(rows, slack, bend, jnp.ones(len(slack), bool), None)], headings
