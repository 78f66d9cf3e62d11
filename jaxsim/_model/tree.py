"""Which body hangs from which: a spanning forest over the joints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jaxsim._description import Description


class Branch(NamedTuple):
    joint: int
    parent: int
    child: int


def grow_tree(scene: Description) -> list[Branch]:
    """Parents come before children. A joint that is left out closes a loop."""
    ends = {index: (joint.a.body, joint.b.body) for index, joint in enumerate(scene.joints)}
    ends = {index: pair for index, pair in ends.items() if not scene.joints[index].closes_loop}
    ranks = {index: joint.traits.slackness for index, joint in enumerate(scene.joints)}
    return grow_forest(scene, ends, ranks, scene.roots)


def grow_forest(
    scene: Description,
    ends: dict[int, tuple[int, int]],
    ranks: Mapping[int, int],
    roots: Sequence[int],
) -> list[Branch]:
    """Over joints with these ends, the lower ranks first. What floats grows from `roots`."""
    depth = {index: 0 for index, body in enumerate(scene.bodies) if body.kind != "dynamic"}
    branches = []
    while ends := {j: pair for j, pair in ends.items() if not all(end in depth for end in pair)}:
        frontier = [
            Branch(joint, parent, child)
            for joint, pair in ends.items()
            for parent, child in (pair, pair[::-1])
            if parent in depth
        ]
        if not frontier:  # A floating mechanism. Files usually put the child in `a`.
            children, parents = zip(*ends.values(), strict=True)
            stated = [root for root in roots if root in children + parents]
            depth[next(iter(stated + [b for b in parents if b not in children]), parents[0])] = 0
            continue
        branch = min(frontier, key=lambda b: (ranks[b.joint], depth[b.parent]))
        depth[branch.child] = depth[branch.parent] + 1
        branches.append(branch)
    return branches


def beyond(branches: list[Branch], body: int) -> list[int]:
    """A body and all that hang from it."""
    found = [body]
    for branch in branches:
        if branch.parent in found:
            found.append(branch.child)
    return found
