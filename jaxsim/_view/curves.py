"""Circles, arrows, coils and ropes, as the points of lines. Leading axes are frames."""

from __future__ import annotations

import itertools

import numpy as np

from jaxsim._description import Rope
from jaxsim._math.spatial import left, norm, tangent_between, unit
from jaxsim._view.film import Film

_COILS = 9
_BENDS = 6  # In a slack strand.
_GRAZING = 1e-6  # rad: a rope that falls short of a whole turn by less only touches its pulley.


def heading(angle: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1)


def circle(radius: float, sides: int = 64) -> np.ndarray:
    return radius * heading(np.linspace(0, 2 * np.pi, sides, endpoint=False))


def arrow(tail: np.ndarray, tip: np.ndarray, head: float) -> np.ndarray:
    """A polygon (F, 7, 2) whose head is `head` long, unless the whole arrow is too short."""
    along, size = unit(tip - tail), np.minimum(head, 0.7 * norm(tip - tail))[:, None]
    neck, shaft, barb = tip - size * along, 0.11 * head * left(along), 0.42 * size * left(along)
    corners = [tail - shaft, neck - shaft, neck - barb, tip, neck + barb, neck + shaft]
    return np.stack([*corners, tail + shaft], axis=1)


def coil(a: np.ndarray, b: np.ndarray, radius: float) -> np.ndarray:
    """A spring between the points (F, D): a zigzag in the plane, and a helix in space."""
    along = unit(b - a)
    if a.shape[-1] == 2:
        places = np.linspace(0.1, 0.9, 4 * _COILS + 1)[np.r_[0, 1 : 4 * _COILS : 2, -1]]
        sides = np.r_[0, np.tile([1, -1], _COILS), 0][:, None] * left(along)[:, None]
    else:
        places = np.linspace(0.1, 0.9, 10 * _COILS + 1)
        first = unit(np.cross(along, np.eye(3)[abs(along[0]).argmin()]))
        turn = heading(np.linspace(0, 2 * np.pi * _COILS, len(places)))
        sides = turn @ np.stack([first, np.cross(along, first)], axis=1)
    wound = a[:, None] + places[:, None] * (b - a)[:, None] + radius * sides
    return np.concatenate([a[:, None], wound, b[:, None]], axis=1)


def _loose(start: np.ndarray, end: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """A wave that is about `slack` longer than the straight line. A sag would cut a table."""
    length = norm(end - start)
    if not (is_slack := slack > 1e-3 * length).any():
        return np.stack([start, end], axis=1)
    # The first term is exact for a shallow wave, and the second for ends that have met.
    height = np.sqrt(4 * length * slack / np.pi**2 + slack**2 / 4) / _BENDS * is_slack
    share = np.linspace(0, 1, 8 * _BENDS + 1)[:, None]
    across = height[:, None] * left(unit(end - start))
    straight = start[:, None] + share * (end - start)[:, None]
    return straight + np.sin(np.pi * _BENDS * share) * across[:, None]


def _wrapped(
    centre: np.ndarray, radius: float, before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """The arc between two strands' directions. `radius` is positive for a clockwise one."""
    first, last = (np.arctan2(each[:, 1], each[:, 0]) for each in (before, after))
    sense = -np.sign(radius)
    turn = np.unwrap((sense * (last - first) + _GRAZING) % (2 * np.pi) - _GRAZING)
    angles = first[:, None] + sense * turn[:, None] * np.linspace(0, 1, 25)
    return centre[:, None] + radius * left(heading(angles))


def rope_path(rope: Rope, film: Film, slack: np.ndarray) -> np.ndarray:
    """(F, P, 2), from the `slack` (F, segments) of this rope."""
    centres = [film.point(*node.centre) for node in rope.nodes]
    radii = [node.radius or 0.0 for node in rope.nodes]
    segments = np.cumsum([0, *(node.grips for node in rope.nodes[1:-1])])
    strands = [
        tangent_between(b - a, rb - ra)
        for (a, ra), (b, rb) in itertools.pairwise(zip(centres, radii, strict=True))
    ]
    lengths, pieces = np.array([length for _, length in strands]), []
    for i, (direction, length) in enumerate(strands):
        if i and radii[i]:
            pieces.append(_wrapped(centres[i], radii[i], strands[i - 1][0], direction))
        whole = lengths[segments == segments[i]].sum(axis=0)
        share = np.where(whole > 0, length / whole, 1.0)
        start, stop = (centres[end] + radii[end] * left(direction) for end in (i, i + 1))
        pieces.append(_loose(start, stop, share * np.maximum(slack[:, segments[i]], 0)))
    return np.concatenate(pieces, axis=1)
