"""The block pattern of a scene's joint equations, and the order in which to eliminate it.

Each joint that is a row, and each mimic, is one block of rows, padded to a common height. A block
acts on bodies through its *ends*: two for a joint, four for a mimic. Two blocks are coupled if they
have ends in one tree.
"""

from __future__ import annotations

import collections
import functools
import itertools
from typing import NamedTuple

import numpy as np

from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology

PIVOT, SCALE, UPDATE_DIAGONAL, UPDATE = range(4)


class Blocks(NamedTuple):
    """Entry `i` of the matrix is the diagonal of block `i`; off-diagonal entries follow."""

    hard: np.ndarray  # (B, R) bool: equality rows.
    soft: np.ndarray  # (B, R) bool: the row of a joint's spring, damper and unbounded drives.
    linear: np.ndarray  # (B, R) bool: hard rows in metres rather than radians.
    joint: np.ndarray  # (B,) each block's joint; a mimic's follower.
    redundant: np.ndarray  # (B,) bool
    curved: np.ndarray  # (B,) bool: it has hard rows that are not linear in the dofs.
    ends: np.ndarray  # (E, 3): end, block, body.
    moving_ends: np.ndarray  # Those on bodies that move.
    dynamic_ends: np.ndarray
    couplings: np.ndarray  # (n, 3): an entry, and the two different ends of its row and column.
    elimination: np.ndarray  # (n, 4): an action, the entry it changes, two it reads.
    below: np.ndarray  # (n, 3): entry, row block, column block, in the order of elimination.


@functools.lru_cache(maxsize=64)
def blocks_of(topology: Topology) -> Blocks:
    forest, specs, mimics = topology.forest, topology.joints, topology.mimics
    rows = topology.row_joints.tolist()
    driven = {a.joint for a in topology.actuators if a.mode != "effort" and not a.limits_effort}
    is_soft = [
        specs[j].is_damped or specs[j].has_armature or specs[j].kind == "spring" or j in driven
        for j in rows
    ]
    held = [specs[joint].held for joint in rows]
    held += [(0, 1) if specs[mimic.follower].traits.is_angular else (1, 0) for mimic in mimics]
    soft_count = indices(is_soft + [False] * len(mimics))[:, None]
    linear_count, hard_count = np.cumsum(indices(held).reshape(-1, 2), axis=1).T[:, :, None]
    row = np.arange((hard_count + soft_count).max(initial=1))

    members = [(joint,) for joint in rows] + list(mimics)
    acting = [
        (block, body)
        for block, group in enumerate(members)
        for body in topology.joint_bodies[list(group)].flat
    ]
    ends = indices([(end, *own) for end, own in enumerate(acting)]).reshape(-1, 3)
    dynamic = ends[np.isin(ends[:, 2], forest.bodies_of("dynamic"))]
    is_straight = np.array([set(group) <= forest.dof_of.keys() for group in members], bool)
    return Blocks(
        row < hard_count,
        (row >= hard_count) & (row < hard_count + soft_count),
        row < linear_count,
        indices([group[0] for group in members]),
        np.array([any(specs[joint].may_be_redundant for joint in group) for group in members]),
        (hard_count[:, 0] > 0) & ~is_straight,
        ends,
        ends[np.isin(ends[:, 2], forest.bodies_of("dynamic", "kinematic"))],
        dynamic,
        *_eliminate(len(members), dynamic, forest.tree_of),
    )


def _eliminate(
    count: int, ends: np.ndarray, tree_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A symbolic Cholesky factorisation in minimum-degree order, which leaves chains unfilled."""
    on_tree = collections.defaultdict(list)
    for end, block, body in ends.tolist():
        on_tree[tree_of[body]].append((end, block))
    shared = [pair for group in on_tree.values() for pair in itertools.permutations(group, 2)]
    neighbours: dict[int, set[int]] = {block: set() for block in range(count)}
    for (_, row), (_, column) in shared:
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
    couplings = [(entry[r, c], e, f) for (e, r), (f, c) in shared if (r, c) in entry]
    return (
        indices(couplings).reshape(-1, 3),
        indices(steps).reshape(-1, 4),
        indices([(entry[place], *place) for place in below]).reshape(-1, 3),
    )
