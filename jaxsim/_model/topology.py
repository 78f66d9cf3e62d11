"""A scene's structure: all that keys a compilation. It holds no ids and no continuous values."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from typing import Literal, NamedTuple

import numpy as np

from jaxsim._description import BodyKind, DriveMode, JointKind, PlanarJointKind, SensorKind
from jaxsim._model.forest import Forest
from jaxsim._model.shapes import SLOTS, Kinds, ShapeSpec
from jaxsim._model.stacking import indices

# A joint's equality rows: how many hold a distance, and how many an angle.
_HELD = {"fixed": (3, 3), "hinge": (3, 2), "slider": (2, 3), "ball": (3, 0), "planar": (1, 2)}
_HELD |= {"pin": (2, 0), "rod": (1, 0), "rail": (1, 0), "orientation": (0, 1)}

# What a joint's force is reported as, unless it is a "reaction".
_REPORTED = {"distance": "tension", "rod": "tension", "spring": "spring", "rail": "normal"}

VACANT = 2**31 - 1  # In place of a pair, in a pool. It sorts after them all.
NO_JOINT = -1


class Quantity(NamedTuple):
    unit: str  # A flag has none.
    shape: tuple[int, ...] = ()

    def zeros(self, count: int) -> np.ndarray:
        return np.zeros((count, *self.shape), float if self.unit else bool)


# What each kind of sensor gives.
SENSED: dict[str, dict[str, Quantity]] = {
    "imu": {"acceleration": Quantity("m/s²", (3,)), "angular_velocity": Quantity("rad/s", (3,))},
    "wrench": {"force": Quantity("N", (3,)), "torque": Quantity("N m", (3,))},
    "range": {"distance": Quantity("m"), "hit": Quantity("")},
    "trigger": {"overlap": Quantity("")},
}
FEELING = ("imu", "wrench")  # The kinds that feel an impact.


class JointSpec(NamedTuple):
    kind: JointKind | PlanarJointKind
    a: int  # Links.
    b: int
    has_lower: bool = False
    has_upper: bool = False
    is_damped: bool = False
    has_friction: bool = False
    has_armature: bool = False  # Said only of a joint that is a row.
    can_break: bool = False
    may_be_redundant: bool = False  # It closes a loop, or holds a body whose rotation is locked.

    @property
    def held(self) -> tuple[int, int]:
        if self.kind == "distance" and self.has_lower and self.has_upper:
            return 1, 0  # A rod, for as long as the two bounds are equal.
        return _HELD.get(self.kind, (0, 0))

    @property
    def is_angular(self) -> bool:
        return self.kind in ("hinge", "ball", "planar", "pin", "orientation")

    @property
    def force_kind(self) -> str:
        return _REPORTED.get(self.kind, "reaction")


class Mount(NamedTuple):
    """What a dynamic body hangs from, in `qpos`. A free body has `NO_JOINT` to the world."""

    link: int
    parent: int
    joint: int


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


class StrandSpec(NamedTuple):
    """A straight stretch of rope, from one node to the next."""

    segment: int  # Counted over all ropes. Each has one length and one tension.
    a: int  # Bodies.
    b: int
    is_round: bool  # At either end.


class LoadSpecs(NamedTuple):
    """The body of each load, or both of them."""

    pushes: tuple[int, ...] = ()
    couples: tuple[int, ...] = ()
    shakes: tuple[int, ...] = ()
    springs: tuple[tuple[int, int], ...] = ()
    windows: int = 0  # How many of the pushes start or end.
    has_drag: bool = False
    has_quadratic_drag: bool = False
    has_attraction: bool = False


class ClipSpec(NamedTuple):
    """The clip that plays. Carriers are counted from 1, and 0 is the world."""

    actuators: tuple[int, ...] = ()  # Those that it commands.
    parents: tuple[int, ...] = ()  # Of each carrier.
    riders: tuple[tuple[int, int], ...] = ()  # Each one's link and carrier.
    numbers: tuple[int, ...] = ()  # Keys in each command, then in each carrier's x, y and z.
    rotations: tuple[int, ...] = ()  # Keys in each carrier's.


class SensorSpec(NamedTuple):
    kind: SensorKind
    link: int
    joint: int | None  # The one that a wrench sensor measures.
    has_rate: bool
    has_end: bool  # These two are of a range sensor's beam.
    is_cone: bool


class TableSpec(NamedTuple):
    """One of the solver's tables of rows."""

    kind: Literal["contacts", "ropes", "limits", "drives"]
    rows: int
    directions: int = 1
    joints: tuple[int, ...] = ()  # Of each limit or drive.
    is_on_dofs: bool = False  # Whether those joints' coordinates are dofs.
    sides: tuple[int, ...] = ()  # 1 for a lower limit, and -1 for an upper.
    actuators: tuple[int, ...] = ()  # Of the first drives. The others are dry friction.


class PairGroup(NamedTuple):
    """Consecutive pairs of the same two kinds of shape."""

    kinds: Kinds
    jointed: bool  # Whether each touches a jointed body.
    pairs: range
    capacity: int | None  # Of a pool, whose slots go to the pairs that are near. Else all own some.

    @property
    def slot_count(self) -> int:
        return SLOTS[self.kinds] * (self.capacity or len(self.pairs))


@dataclasses.dataclass(frozen=True)
class Pairs:
    """The P pairs of shapes that can collide. As they may be many, a digest stands for them."""

    groups: tuple[PairGroup, ...] = ()  # The jointed ones come last.
    # Each pair that collides only once some joints have all broken, and those joints.
    unless_joined_by: tuple[tuple[int, tuple[int, ...]], ...] = ()
    digest: str = ""
    shapes: np.ndarray = dataclasses.field(
        default_factory=lambda: np.zeros((0, 2), np.int32), compare=False, repr=False
    )

    def __len__(self) -> int:
        return len(self.shapes)

    def of(self, group: PairGroup) -> np.ndarray:
        return self.shapes[group.pairs.start : group.pairs.stop]


class ContactSet(NamedTuple):
    """The contact slots of all pairs that do, or of all that do not, touch a jointed body."""

    jointed: bool
    groups: list[PairGroup]
    slots: slice  # Within the scene's slots.

    @property
    def slot_count(self) -> int:
        return int(self.slots.stop - self.slots.start)

    @property
    def pairs(self) -> slice:
        return slice(self.groups[0].pairs.start, self.groups[-1].pairs.stop)

    @property
    def spans(self) -> list[slice]:
        """Each group's slots, within the set's."""
        edges = itertools.accumulate((group.slot_count for group in self.groups), initial=0)
        return [slice(*span) for span in itertools.pairwise(edges)]

    @property
    def has_pool(self) -> bool:
        return any(group.capacity for group in self.groups)


@dataclasses.dataclass(frozen=True)
class Topology:
    forest: Forest
    shapes: tuple[ShapeSpec, ...]
    pairs: Pairs
    joints: tuple[JointSpec, ...]
    mimics: tuple[MimicSpec, ...]
    actuators: tuple[ActuatorSpec, ...]
    has_retention: bool
    has_static_friction: bool
    dimensions: int
    strands: tuple[StrandSpec, ...]
    loads: LoadSpecs
    clip: ClipSpec
    sensors: tuple[SensorSpec, ...]
    tight_contacts: bool = False
    mounts: tuple[Mount, ...] = ()  # In the order of `qpos`.

    @property
    def is_planar(self) -> bool:
        return self.dimensions == 2

    @property
    def freedoms(self) -> int:
        return 3 if self.is_planar else 6

    @property
    def has_loads(self) -> bool:
        return self.loads != LoadSpecs()

    @functools.cached_property
    def reaction_kinds(self) -> tuple[str, ...]:
        """The kinds of force that its contacts, ropes and joints are reported as."""
        kinds = ["normal", "friction"] * bool(self.pairs) + ["tension"] * bool(self.strands)
        return tuple(dict.fromkeys(kinds + [joint.force_kind for joint in self.joints]))

    @functools.cached_property
    def force_kinds(self) -> tuple[str, ...]:
        """The kinds of force that can be other than zero."""
        loads = self.loads
        present = {"gravity": True, "applied": True, "driving": loads.shakes}
        present |= {"spring": loads.springs, "drag": loads.has_drag or self.has_retention}
        kinds = [kind for kind, specs in present.items() if specs]
        return tuple(dict.fromkeys([*kinds, *self.reaction_kinds]))

    @property
    def links(self) -> tuple[BodyKind, ...]:
        return self.forest.links

    @property
    def bodies(self) -> tuple[BodyKind, ...]:
        return self.forest.bodies

    def links_of(self, *kinds: BodyKind) -> np.ndarray:
        return indices([i for i, kind in enumerate(self.links) if kind in kinds])

    @functools.cached_property
    def joint_bodies(self) -> np.ndarray:
        """(J, 2) the bodies of the ends a and b."""
        return self.forest.body_of[indices([(own.a, own.b) for own in self.joints]).reshape(-1, 2)]

    @functools.cached_property
    def row_joints(self) -> np.ndarray:
        """The joints that are not part of a tree."""
        hung = [own.branch.joint for own in self.forest.hung]
        return indices(np.setdiff1d(range(len(self.joints)), hung))

    @functools.cached_property
    def surveyed_joints(self) -> np.ndarray:
        """Those whose geometry a step needs: the rows, then mimics and the cones of balls."""
        limited = [joint for table in self.tables if not table.is_on_dofs for joint in table.joints]
        mimicking = [joint for mimic in self.mimics for joint in mimic]
        return indices([*dict.fromkeys([*self.row_joints.tolist(), *mimicking, *limited])])

    def surveyed(self, joints: object) -> np.ndarray:
        """The places of these joints among the `surveyed_joints`."""
        places = np.zeros(len(self.joints), np.int32)
        places[self.surveyed_joints] = range(len(self.surveyed_joints))
        return places[indices(joints)]

    @property
    def has_mechanism(self) -> bool:
        return bool(len(self.row_joints) or self.mimics)

    def sensors_of(self, kind: str) -> np.ndarray:
        return indices([i for i, spec in enumerate(self.sensors) if spec.kind == kind])

    @functools.cached_property
    def jointed_bodies(self) -> frozenset[int]:
        ends = [
            *self.joint_bodies[self.row_joints].ravel().tolist(),
            *self.forest.in_trees.tolist(),
        ]
        return frozenset(body for body in ends if self.bodies[body] == "dynamic")

    @functools.cached_property
    def pools(self) -> list[PairGroup]:
        return [group for group in self.pairs.groups if group.capacity]

    @functools.cached_property
    def pair_of_slot(self) -> np.ndarray:
        """`VACANT` in a pool."""
        parts = [
            np.repeat(
                [VACANT] * group.capacity if group.capacity else group.pairs, SLOTS[group.kinds]
            )
            for group in self.pairs.groups
        ]
        return np.concatenate([indices([]), *map(indices, parts)])

    def places_of(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of these pairs' n points: its pair, and (n, C) the slots that may hold it."""
        counts = [(SLOTS[group.kinds], group) for group in self.pairs.groups]
        points = [point for count, own in counts for point in np.arange(own.slot_count) % count]
        wanted = [
            (pair, point)
            for pair in pairs.tolist()
            for count, group in counts
            if pair in group.pairs
            for point in range(count)
        ]
        owners, own_points = indices(wanted).reshape(-1, 2).T
        return owners, own_points[:, None] == indices(points)

    @functools.cached_property
    def pair_bodies(self) -> np.ndarray:
        return indices([shape.body for shape in self.shapes])[self.pairs.shapes]

    @functools.cached_property
    def pair_links(self) -> np.ndarray:
        return indices([shape.link for shape in self.shapes])[self.pairs.shapes]

    @functools.cached_property
    def pair_holders(self) -> np.ndarray:
        """`pair_links` as forces are reported: a frame's shapes are its own, not its carrier's."""
        holders = indices([shape.link for shape in self.shapes])
        for frame in self.forest.frames:
            holders[list(frame.shapes)] = frame.body
        return holders[self.pairs.shapes]

    @functools.cached_property
    def contact_sets(self) -> list[ContactSet]:
        sets, slot = [], 0
        for jointed, members in itertools.groupby(self.pairs.groups, lambda group: group.jointed):
            groups, start = list(members), slot
            slot += sum(group.slot_count for group in groups)
            sets.append(ContactSet(jointed, groups, slice(start, slot)))
        return sets

    @functools.cached_property
    def segment_bodies(self) -> np.ndarray:
        """(segments, n): the dynamic bodies that each pulls, padded with at least one 0."""
        groups = [
            sorted({end for s in strands for end in (s.a, s.b) if self.bodies[end] == "dynamic"})
            for _, strands in itertools.groupby(self.strands, lambda strand: strand.segment)
        ]
        width = max(map(len, groups), default=0) + 1
        return indices([own + [0] * (width - len(own)) for own in groups]).reshape(-1, width)

    def _limit_tables(self, joints: list[int], is_on_dofs: bool) -> list[TableSpec]:
        stops = [
            (joint, side)
            for joint, spec in ((joint, self.joints[joint]) for joint in joints)
            for side, is_present in ((1, spec.has_lower), (-1, spec.has_upper))
            if is_present and spec.kind != "spring"
        ]
        if not stops:
            return []
        limited, sides = zip(*stops, strict=True)
        return [TableSpec("limits", len(stops), 1, limited, is_on_dofs, sides)]

    def _drive_tables(self, joints: list[int], is_on_dofs: bool) -> list[TableSpec]:
        actuators = enumerate(self.actuators)
        bounded = [i for i, spec in actuators if spec.is_bounded_row and spec.joint in joints]
        driven = [self.actuators[actuator].joint for actuator in bounded]
        driven += [joint for joint in joints if self.joints[joint].has_friction]
        table = TableSpec("drives", len(driven), 1, (*driven,), is_on_dofs, actuators=(*bounded,))
        return [table] * bool(driven)

    @functools.cached_property
    def tables(self) -> list[TableSpec]:
        """In the order that they are solved in. All but the drives are gaps."""
        tables = [
            TableSpec("contacts", own.slot_count, self.dimensions) for own in self.contact_sets
        ]
        tables += [TableSpec("ropes", len(self.segment_bodies))] * bool(self.strands)
        for tables_of in (self._limit_tables, self._drive_tables):
            for flag in (True, False):
                joints = [j for j in range(len(self.joints)) if (j in self.forest.dof_of) == flag]
                tables += tables_of(joints, flag)
        return tables

    def tables_of(self, kind: str) -> dict[int, TableSpec]:
        """By their places among the `tables`."""
        return {index: table for index, table in enumerate(self.tables) if table.kind == kind}

    @property
    def rope_table(self) -> int:
        (index,) = self.tables_of("ropes")
        return index
