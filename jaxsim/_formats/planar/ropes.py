"""A planar document's ropes, and the lengths of their paths."""

from __future__ import annotations

import itertools

import numpy as np

from jaxsim._description import Rope, RopeNode
from jaxsim._formats.planar import schema
from jaxsim._formats.planar.stage import Place, Stage
from jaxsim._math import spatial
from jaxsim._math.spatial import Array

_NO_ARC = 1e-9  # rad: a rope that falls short of a whole turn by less only grazes its pulley.


def read_node(node: schema.Node, stage: Stage) -> RopeNode:
    given = node.inside
    match node.kind:
        case "attach":
            return RopeNode(stage.on(given.body, given.local))
        case "peg":
            return RopeNode(stage.fixed(given))
    radius = given.radius if given.wrap == "clockwise" else -given.radius
    if node.wheel:
        return RopeNode(stage.on(given.body), radius, grips=True)
    return RopeNode(stage.fixed(given.center), radius)


def _strand(start: RopeNode, end: RopeNode, stage: Stage) -> tuple[Array, Array]:
    first, second = (0.0 if node.radius is None else node.radius for node in (start, end))
    apart = stage.in_world(end.centre) - stage.in_world(start.centre)
    return spatial.tangent_between(apart, second - first)


def _arc(radius: Array, arriving: Array, leaving: Array) -> Array:
    turn = spatial.angle_of(spatial.cross(arriving, leaving)[0], spatial.dot(arriving, leaving))
    wrapped = spatial.where(radius > 0, -turn, turn)
    grazing = max(_NO_ARC, 16 * float(np.finfo(wrapped.dtype).eps))
    whole = spatial.where(wrapped < -grazing, wrapped + 2 * np.pi, 0.0)
    return abs(radius) * spatial.where(wrapped >= 0, wrapped, whole)


def segment_lengths(nodes: list[RopeNode], stage: Stage) -> list[Array]:
    """The path between each wheel or end and the next. Rope on a wheel's rim does not count."""
    strands = [_strand(*ends, stage) for ends in itertools.pairwise(nodes)]
    lengths = [strands[0][1]]
    for node, (before, after) in zip(nodes[1:-1], itertools.pairwise(strands), strict=True):
        if node.grips:
            lengths.append(0.0)
        elif node.radius is not None:
            lengths[-1] = lengths[-1] + _arc(node.radius, before[0], after[0])
        lengths[-1] = lengths[-1] + after[1]
    return lengths


def _check_nodes(rope: schema.Rope, place: Place) -> None:
    place.require(len(rope.nodes) >= 2, "a rope needs at least two nodes. Add its other end.")
    for index, node in enumerate(rope.nodes):
        if node.pulley and index in (0, len(rope.nodes) - 1):
            message = "a rope cannot begin or end at a pulley. Use a `peg`, or a `wheel` as a drum."
            raise place.at(index).error(message)
        if node.pulley or node.wheel:
            message = "a radius must not be negative. `wrap` says which way the rope goes round."
            place.at(index, node.kind, "radius").require(node.inside.radius >= 0, message)


def read_rope(rope: schema.Rope, stage: Stage, place: Place) -> Rope:
    _check_nodes(rope, place.at("nodes"))
    nodes = [read_node(node, stage) for node in rope.nodes]
    if rope.length is None:
        return Rope(nodes, 0.0)
    lengths, place = segment_lengths(nodes, stage), place.at("length")
    message = "a rope's length must be positive. Leave it out to have it measured."
    place.require(rope.length > 0, message)
    message = "the rope is too short to reach its last wheel. Lengthen it, or leave `length` out."
    place.require(rope.length >= sum(lengths[:-1]), message)
    return Rope(nodes, rope.length - sum(lengths))
