"""The length of a rope, one straight strand at a time.

The arc on a round node is its radius times the turn between two strands' headings, less its own
turn if it grips. So each strand can take the terms in its own heading, and a segment's length is
the sum over its strands, up to a constant. Headings count whole turns: a rope never lifts off.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from jaxsim._description import Description
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose
from jaxsim._model.specs import StrandSpec
from jaxsim._model.stacking import given, stack
from jaxsim._model.types import Strands


class Pull(NamedTuple):
    """One strand, from its end a to its end b."""

    used: Array  # m, its share of the segment's length.
    length: Array  # m, of the straight part.
    direction: Array  # (2,)
    heading: Array  # rad
    arms: tuple[Array, Array]  # From each body's centre of mass to its node.


def pull(strand: Strands, a: Pose, b: Pose, heading: Array, is_round: bool) -> Pull:
    """`heading` is a recent one. Without `is_round`, both radii must be zero."""
    arms = spatial.rotate(a.rotation, strand.point[0]), spatial.rotate(b.rotation, strand.point[1])
    apart = (b.position - a.position) + (arms[1] - arms[0])
    if not is_round:
        length = spatial.norm(apart)
        return Pull(length, length, spatial.unit(apart, (0, 0)), heading, arms)
    direction, length = spatial.tangent_between(apart, strand.radius[1] - strand.radius[0])
    heading = spatial.nearest_turn(spatial.angle_of(direction[1], direction[0]), heading)
    wound = [strand.radius[end] * (heading - own.rotation[2]) for end, own in enumerate((a, b))]
    return Pull(length + wound[1] - wound[0], length, direction, heading, arms)


class Laid(NamedTuple):
    specs: tuple[StrandSpec, ...]
    strands: Strands | None
    lengths: Array  # (segments,)
    headings: Array  # (strands,)


def lay_ropes(scene: Description) -> Laid:
    specs, strands, headings = [], [], []
    lengths: list[Array] = []
    for rope in scene.ropes:
        for count, ends in enumerate(itertools.pairwise(rope.nodes)):
            if count == 0 or ends[0].grips:
                lengths.append(0.0)
            a, b = (node.centre.body for node in ends)
            is_round = any(node.radius is not None for node in ends)
            strand = Strands(
                spatial.array([node.centre.point for node in ends]),
                spatial.array([given(node.radius, 0.0) for node in ends]),
                size=0.0,
            )
            posed = pull(strand, scene.bodies[a].pose, scene.bodies[b].pose, 0.0, is_round)
            specs.append(StrandSpec(len(lengths) - 1, a, b, is_round))
            strands.append(strand._replace(size=posed.length))
            headings.append(posed.heading)
            lengths[-1] += posed.used
        lengths[-1] += rope.slack
    if not strands:
        return Laid((), None, np.zeros(0), np.zeros(0))
    stacked = stack(strands, strands[0])
    return Laid(tuple(specs), stacked, spatial.array(lengths), spatial.array(headings))
