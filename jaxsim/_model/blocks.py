"""The block pattern of a scene's joint equations, and the order in which to eliminate it.

Each joint and each mimic is one block of rows, padded to a common height. A block acts on bodies
through its *ends*: two for a joint, four for a mimic. Two blocks are coupled if they share a
dynamic body.
"""

from __future__ import annotations

import collections
import functools
import itertools
from typing import NamedTuple

import numpy as np

from jaxsim._model.topology import Topology, indices

PIVOT, SCALE, UPDATE_DIAGONAL, UPDATE = range(4)


class Blocks(NamedTuple):
    """Entry `i` of the matrix is the diagonal of block `i`; off-diagonal entries follow."""

    hard: np.ndarray  # (B, R) bool: equality rows.
    soft: np.ndarray  # (B, R) bool: the row of a joint's spring, damper and unbounded drives.
    linear: np.ndarray  # (B, R) bool: hard rows in metres rather than radians.
    joint: np.ndarray  # (B,) each block's joint; a mimic's follower.
    redundant: np.ndarray  # (B,) bool
    moving_ends: np.ndarray  # (n, 3): end, block, body.
    dynamic_ends: np.ndarray  # (n, 3): likewise.
    couplings: (
        np.ndarray
    )  # (n, 4): entry, the two different ends of its row and column, their body.
    elimination: np.ndarray  # (n, 4): an action, the entry it changes, two it reads.
    below: np.ndarray  # (n, 3): entry, row block, column block, in the order of elimination.

    def reach(self, bodies: int) -> np.ndarray:
        """(N, B) bool: the blocks on each body, and those that eliminating them changes."""
        reach = np.zeros((bodies, len(self.hard)), bool)
        reach[self.moving_ends[:, 2], self.moving_ends[:, 1]] = True
        for _, row, column in self.below:
            reach[:, row] |= reach[:, column]
        return reach


@functools.lru_cache(maxsize=64)
def blocks_of(topology: Topology) -> Blocks:
    joints, mimics = topology.joints, topology.mimics
    driven = {a.joint for a in topology.actuators if a.mode != "effort" and not a.limits_effort}
    is_soft = [j.is_damped or j.kind == "spring" or i in driven for i, j in enumerate(joints)]
    held = [joint.held for joint in joints]
    held += [(0, 1) if joints[mimic.follower].is_angular else (1, 0) for mimic in mimics]
    soft_count = indices(is_soft + [False] * len(mimics))[:, None]
    linear_count, hard_count = np.cumsum(held, axis=1).T[:, :, None]
    row = np.arange(max(1, (hard_count + soft_count).max()))

    members = [(index,) for index in range(len(joints))] + list(mimics)
    acting = [
        (block, body)
        for block, group in enumerate(members)
        for joint in group
        for body in (joints[joint].a, joints[joint].b)
    ]
    ends = indices([(end, block, body) for end, (block, body) in enumerate(acting)])
    dynamic = ends[np.isin(ends[:, 2], topology.bodies_of("dynamic"))]
    return Blocks(
        row < hard_count,
        (row >= hard_count) & (row < hard_count + soft_count),
        row < linear_count,
        indices([group[0] for group in members]),
        np.array([any(joints[joint].may_be_redundant for joint in group) for group in members]),
        ends[np.isin(ends[:, 2], topology.bodies_of("dynamic", "kinematic"))],
        dynamic,
        *_eliminate(len(members), dynamic),
    )


def _eliminate(count: int, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A symbolic Cholesky factorisation in minimum-degree order, which leaves trees unfilled."""
    on_body = collections.defaultdict(list)
    for end, block, body in ends.tolist():
        on_body[body].append((end, block))
    shared = [
        (*pair, body)
        for body, group in on_body.items()
        for pair in itertools.permutations(group, 2)
    ]
    neighbours: dict[int, set[int]] = {block: set() for block in range(count)}
    for (_, row), (_, column), _ in shared:
        neighbours[row] |= {column} - {row}

    columns: dict[int, set[int]] = {}
    while neighbours:
        pivot = min(neighbours, key=lambda block: len(neighbours[block]))
        columns[pivot] = neighbours.pop(pivot)
        for block in columns[pivot]:
            neighbours[block] = (neighbours[block] | columns[pivot]) - {block, pivot}

    below = [(row, column) for column, rows in columns.items() for row in sorted(rows)]
    entry = {place: i for i, place in enumerate([*((b, b) for b in range(count)), *below])}
    steps = []
    for pivot, rows in columns.items():
        steps.append((PIVOT, pivot, pivot, pivot))
        steps += [(SCALE, entry[row, pivot], entry[row, pivot], pivot) for row in sorted(rows)]
        steps += [
            (
                UPDATE_DIAGONAL if row == column else UPDATE,
                entry[row, column],
                entry[row, pivot],
                entry[column, pivot],
            )
            for row, column in itertools.product(sorted(rows), repeat=2)
            if (row, column) in entry
        ]
    couplings = [(entry[r, c], e, f, body) for (e, r), (f, c), body in shared if (r, c) in entry]
    return (
        indices(couplings).reshape(-1, 4),
        indices(steps),
        indices([(entry[place], *place) for place in below]).reshape(-1, 3),
    )
