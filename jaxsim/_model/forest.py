"""The structure of a scene's joint coordinates.

A *link* is what a file calls a body, and what results report. Links that are welded together move
as one *body*, which is all that a step visits. Joints that form trees give the bodies their degrees
of freedom, or *dofs*. A body that hangs from no other is a *root*: a *trunk* if it floats and bears
a tree, and *loose* if it floats alone.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim._description import BodyKind, Frame
from jaxsim._description.joints import JOINTS, DofKind
from jaxsim._model.stacking import indices
from jaxsim._model.tree import Branch


class Hung(NamedTuple):
    """A joint that is part of a tree."""

    branch: Branch  # Of links.
    kind: str
    is_reversed: bool  # Whether the child is its end b.


class Dof(NamedTuple):
    joint: int
    kind: DofKind
    axis: int
    parent: int  # A body: for all but the first of a joint's dofs, its own.
    body: int
    first: int  # Of its joint's dofs.
    last: int


@dataclasses.dataclass(frozen=True)
class Forest:
    links: tuple[BodyKind, ...]  # Link 0 is the world.
    hung: tuple[Hung, ...]  # Parents come before children.
    frames: tuple[Frame, ...]
    locked: tuple[int, ...]  # The links whose rotation is locked. None hangs from a joint.

    @functools.cached_property
    def _lead_of(self) -> list[int]:
        leads = list(range(len(self.links)))
        for (_, parent, child), kind, _ in self.hung:
            if kind == "fixed":
                leads[child] = leads[parent]
        for frame in self.frames:
            leads[frame.body] = leads[frame.carrier]
        return leads

    @functools.cached_property
    def leads(self) -> np.ndarray:
        """(B,) the link from which each body takes its kind and its axes."""
        return indices(sorted(set(self._lead_of)))

    @functools.cached_property
    def body_of(self) -> np.ndarray:
        """(N,) for each link."""
        return indices(np.searchsorted(self.leads, self._lead_of))

    @functools.cached_property
    def bodies(self) -> tuple[BodyKind, ...]:
        return tuple(self.links[lead] for lead in self.leads)

    @property
    def has_riders(self) -> bool:
        """Whether any link is not a body of its own."""
        return len(self.leads) < len(self.links)

    @functools.cached_property
    def compounds(self) -> frozenset[int]:
        """The bodies that hold several links with mass."""
        welded = (own.branch.child for own in self.hung if own.kind == "fixed")
        return frozenset(self.body_of[list(welded)].tolist())

    @functools.cached_property
    def dofs(self) -> tuple[Dof, ...]:
        found: list[Dof] = []
        for (joint, *links), kind, _ in self.hung:
            (parent, body), first = self.body_of[links].tolist(), len(found)
            motions = JOINTS[kind].motions or ()
            last = first + len(motions) - 1
            for count, motion in enumerate(motions):
                found.append(Dof(joint, *motion, body if count else parent, body, first, last))
        return tuple(found)

    @functools.cached_property
    def dof_of(self) -> dict[int, int]:
        """The dof that is a joint's coordinate, for the joints that have such a one."""
        slides = {own.branch.joint: JOINTS[own.kind].coordinate == "slide" for own in self.hung}
        return {
            dof.joint: index
            for index, dof in enumerate(self.dofs)
            if dof.kind == ("slider" if slides[dof.joint] else "hinge")
        }

    @functools.cached_property
    def has_chained_dofs(self) -> bool:
        """Whether any joint has several dofs, so that a dof's parent may be its own body."""
        return any(dof.parent == dof.body for dof in self.dofs)

    def dofs_of(self, joints: Sequence[int]) -> np.ndarray:
        return indices([self.dof_of[joint] for joint in joints])

    @functools.cached_property
    def dof_table(self) -> np.ndarray:
        """(n, 3): each dof, its parent and its body."""
        rows = [(index, dof.parent, dof.body) for index, dof in enumerate(self.dofs)]
        return indices(rows).reshape(-1, 3)

    @functools.cached_property
    def balls(self) -> np.ndarray:
        """The first dof of each ball joint."""
        return indices(sorted({dof.first for dof in self.dofs if dof.kind == "ball"}))

    @functools.cached_property
    def tips(self) -> np.ndarray:
        """(B,) each body's last dof. A root has the spare one, n, which moves nothing."""
        tips = np.full(len(self.leads), len(self.dofs), np.int32)
        for index, dof in enumerate(self.dofs):
            tips[dof.body] = index
        return tips

    @functools.cached_property
    def paths(self) -> np.ndarray:
        """(n + 1, depth): the dofs from the root out to each, padded with the spare one."""
        spare, paths = len(self.dofs), list[list[int]]()
        for index, dof in enumerate(self.dofs):
            above = index - 1 if dof.parent == dof.body else self.tips[dof.parent]
            paths.append([*(paths[above] if above < spare else ()), index])
        depth = max(map(len, paths), default=0)
        return indices([path + [spare] * (depth - len(path)) for path in [*paths, []]])

    def depth_of(self, tips: np.ndarray) -> int:
        """The longest of the paths to these dofs."""
        return int((self.paths[np.unique(tips)] < len(self.dofs)).sum(axis=1).max(initial=0))

    @functools.cached_property
    def root_of(self) -> np.ndarray:
        """(B,) for each body."""
        roots = np.arange(len(self.leads), dtype=np.int32)
        for dof in self.dofs:
            roots[dof.body] = roots[dof.parent]
        return roots

    @functools.cached_property
    def roots(self) -> np.ndarray:
        """The bodies that have a *slot* in a velocity: all if there is no tree, and otherwise the
        world and the roots that move."""
        moving = (body for body in np.unique(self.root_of) if self.bodies[body] != "static")
        return indices([0, *moving] if self.dofs else range(len(self.leads)))

    @functools.cached_property
    def slot_of(self) -> np.ndarray:
        """(B,) that of each body's root, or else the world's."""
        slots = np.zeros(len(self.leads), np.int32)
        slots[self.roots] = range(len(self.roots))
        return slots[self.root_of]

    def with_slots(self, bodies: np.ndarray) -> np.ndarray:
        """(n, 2): each of these roots, and its slot."""
        return np.column_stack([bodies, self.slot_of[bodies]])

    @functools.cached_property
    def in_trees(self) -> np.ndarray:
        """The dynamic bodies that have dofs, or bear any."""
        ends = np.unique(self.dof_table[:, 1:])
        return indices([body for body in ends if self.bodies[body] == "dynamic"])

    @functools.cached_property
    def trunks(self) -> np.ndarray:
        return self.in_trees[self.root_of[self.in_trees] == self.in_trees]

    @functools.cached_property
    def trunk_of(self) -> np.ndarray:
        """(B,) the place of each body's root among the T trunks, or T."""
        places = np.full(len(self.leads), len(self.trunks), np.int32)
        places[self.trunks] = range(len(self.trunks))
        return places[self.root_of]

    @functools.cached_property
    def tree_of(self) -> np.ndarray:
        """(B,) equal for bodies that an impulse on one can move, and -1 for what none can."""
        tops = np.where(np.array(self.bodies) == "dynamic", np.arange(len(self.bodies)), -1)
        for dof in self.dofs:
            tops[dof.body] = tops[dof.body] if tops[dof.parent] < 0 else tops[dof.parent]
        return indices(tops)

    @functools.cached_property
    def loose(self) -> np.ndarray:
        return np.setdiff1d(self.bodies_of("dynamic"), self.in_trees)

    def bodies_of(self, *kinds: BodyKind) -> np.ndarray:
        return indices([i for i, kind in enumerate(self.bodies) if kind in kinds])
