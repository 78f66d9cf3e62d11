"""A scene's structure: all that keys a compilation. It holds no ids and no continuous values."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from typing import NamedTuple

import numpy as np

from jaxsim._description import BodyKind, DriveMode, JointKind, ShapeKind

# Contact points that a pair of shapes keeps. A pair lists its shapes in the order used here.
SLOTS: dict[tuple[ShapeKind, ShapeKind], int] = {
    ("sphere", "sphere"): 1,
    ("sphere", "capsule"): 1,
    ("sphere", "box"): 1,
    ("capsule", "capsule"): 3,
    ("capsule", "box"): 3,
    ("box", "box"): 4,
}

# A joint's equality rows: how many hold a distance, and how many an angle.
_HELD = {"fixed": (3, 3), "hinge": (3, 2), "slider": (2, 3), "ball": (3, 0)}


class ShapeSpec(NamedTuple):
    kind: ShapeKind
    body: int


class PairSpec(NamedTuple):
    a: int  # Shapes.
    b: int
    unless_joined_by: tuple[int, ...]  # The pair collides only once all these joints have broken.


class JointSpec(NamedTuple):
    kind: JointKind
    a: int  # Bodies.
    b: int
    has_lower: bool
    has_upper: bool
    is_damped: bool
    can_break: bool
    may_be_redundant: bool  # It closes a loop, or holds a body whose rotation is locked.

    @property
    def held(self) -> tuple[int, int]:
        if self.kind == "distance" and self.has_lower and self.has_upper:
            return 1, 0  # A rod, for as long as the two bounds are equal.
        return _HELD.get(self.kind, (0, 0))

    @property
    def is_angular(self) -> bool:
        return self.kind in ("hinge", "ball")


class MimicSpec(NamedTuple):
    follower: int  # Joints.
    leader: int


class ActuatorSpec(NamedTuple):
    joint: int
    mode: DriveMode
    limits_effort: bool
    limits_speed: bool

    @property
    def is_bounded_row(self) -> bool:
        """Whether it needs the iterative solver, because it both feeds back and can saturate."""
        return self.limits_effort and self.mode != "effort"


class PairGroup(NamedTuple):
    """Consecutive pairs of the same two kinds of shape."""

    kinds: tuple[ShapeKind, ShapeKind]
    pairs: range
    first_slot: int  # Within its `ContactSet`.


class ContactSet(NamedTuple):
    """The contact slots of all pairs that do, or of all that do not, touch a jointed body."""

    jointed: bool
    groups: list[PairGroup]
    slots: slice  # Within the scene's slots.
    bodies: np.ndarray  # (slots, 2)


def indices(items: object) -> np.ndarray:
    return np.array(items, np.int32)


@dataclasses.dataclass(frozen=True)
class Topology:
    bodies: tuple[BodyKind, ...]  # Body 0 is the world.
    shapes: tuple[ShapeSpec, ...]
    pairs: tuple[PairSpec, ...]  # Sorted by `pair_class`.
    joints: tuple[JointSpec, ...]
    mimics: tuple[MimicSpec, ...]
    actuators: tuple[ActuatorSpec, ...]
    has_drag: bool

    def bodies_of(self, *kinds: BodyKind) -> np.ndarray:
        return indices([i for i, kind in enumerate(self.bodies) if kind in kinds])

    @functools.cached_property
    def jointed_bodies(self) -> frozenset[int]:
        ends = (body for joint in self.joints for body in (joint.a, joint.b))
        return frozenset(body for body in ends if self.bodies[body] == "dynamic")

    def pair_class(self, pair: PairSpec) -> tuple[bool, tuple[ShapeKind, ShapeKind]]:
        a, b = self.shapes[pair.a], self.shapes[pair.b]
        return not self.jointed_bodies.isdisjoint((a.body, b.body)), (a.kind, b.kind)

    @functools.cached_property
    def pair_of_slot(self) -> np.ndarray:
        counts = indices([SLOTS[self.pair_class(pair)[1]] for pair in self.pairs])
        return np.repeat(indices(range(len(self.pairs))), counts)

    @functools.cached_property
    def slot_bodies(self) -> np.ndarray:
        ends = [(self.shapes[pair.a].body, self.shapes[pair.b].body) for pair in self.pairs]
        return indices(ends).reshape(-1, 2)[self.pair_of_slot]

    @functools.cached_property
    def contact_sets(self) -> list[ContactSet]:
        sets, pair, slot = [], 0, 0
        for jointed, classes in itertools.groupby(map(self.pair_class, self.pairs), lambda c: c[0]):
            groups, start = [], slot
            for (_, kinds), members in itertools.groupby(classes):
                count = len(list(members))
                groups.append(PairGroup(kinds, range(pair, pair + count), slot - start))
                pair, slot = pair + count, slot + count * SLOTS[kinds]
            slots = slice(start, slot)
            sets.append(ContactSet(jointed, groups, slots, self.slot_bodies[slots]))
        return sets

    @functools.cached_property
    def stops(self) -> list[tuple[int, int]]:
        """Each limit's joint, and 1 for a lower limit or -1 for an upper."""
        return [
            (index, side)
            for index, joint in enumerate(self.joints)
            for side, present in ((1, joint.has_lower), (-1, joint.has_upper))
            if present and joint.kind != "spring"
        ]

    @functools.cached_property
    def bounded_drives(self) -> np.ndarray:
        return indices([i for i, spec in enumerate(self.actuators) if spec.is_bounded_row])

    @functools.cached_property
    def row_shapes(self) -> list[tuple[int, int]]:
        """Rows and directions of each table of the iterative solver: contacts, limits, drives."""
        contacts = [(len(contacts.bodies), 3) for contacts in self.contact_sets]
        return contacts + [(n, 1) for n in (len(self.stops), len(self.bounded_drives)) if n]
