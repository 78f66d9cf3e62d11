"""A scene's structure: all that keys a compilation. It holds no ids and no continuous values."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import jax
import numpy as np

from jaxsim._description import (
    BodyKind,
)
from jaxsim._model.forest import Forest
from jaxsim._model.shapes import Kinds, ShapeSpec, slots_of
from jaxsim._model.specs import (
    ActuatorSpec,
    ClipSpec,
    EqualitySpec,
    GaugeSpec,
    JointSpec,
    LoadSpecs,
    MimicSpec,
    Mount,
    SensorSpec,
    StrandSpec,
    TableSpec,
    TendonRowSpec,
    TendonSpec,
)
from jaxsim._model.stacking import indices

VACANT = 2**31 - 1  # In place of a pair, in a pool. It sorts after them all.


def _stops(specs: Iterable[tuple[int, JointSpec | TendonSpec]]) -> list[tuple[int, int]]:
    return [
        (index, side)
        for index, spec in specs
        for side, is_present in ((1, spec.has_lower), (-1, spec.has_upper))
        if is_present
    ]


class PairSort(NamedTuple):
    """What the pairs of one table of contacts have in common."""

    jointed: bool  # Each touches a jointed body.
    # A dated impact repeats the work on each table, so these are said only where there are none.
    is_grounded: bool = False  # The second shape cannot move.
    is_smooth: bool = False  # There is no friction, so a row has only its normal.


class PairGroup(NamedTuple):
    """Consecutive pairs of the same two kinds of shape."""

    kinds: Kinds
    sort: PairSort
    pairs: range
    capacity: int | None  # Of a pool, whose slots go to the pairs that are near. Else all own some.

    @property
    def slot_count(self) -> int:
        return slots_of(self.kinds) * (self.capacity or len(self.pairs))


@dataclasses.dataclass(frozen=True)
class Pairs:
    """The P pairs of shapes that can collide. As they may be many, a digest stands for them."""

    groups: tuple[PairGroup, ...] = ()  # In the order of their sorts.
    # Each pair that collides only once some joints have all broken, and those joints.
    unless_joined_by: tuple[tuple[int, tuple[int, ...]], ...] = ()
    digest: str = ""
    pairings: tuple[int, ...] = ()  # The pair of each of the scene's, or -1 if neither can move.
    has_turning: tuple[int, ...] = ()  # The pairs with torsional or rolling friction.
    has_soft: bool = False
    shapes: np.ndarray = dataclasses.field(
        default_factory=lambda: np.zeros((0, 2), np.int32), compare=False, repr=False
    )

    def __len__(self) -> int:
        return len(self.shapes)

    def of(self, group: PairGroup) -> np.ndarray:
        return self.shapes[group.pairs.start : group.pairs.stop]

    def materials(self, shape_count: int) -> np.ndarray:
        """(P, 2) the rows of `Materials` that each combines. A pairing's own is taken twice."""
        rows = self.shapes.copy()
        for index, pair in enumerate(self.pairings):
            if pair >= 0:
                rows[pair] = shape_count + index
        return rows


class ContactSet(NamedTuple):
    """The contact slots of all pairs of one sort."""

    sort: PairSort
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


@jax.tree_util.register_static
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
    is_inelastic: bool = False
    tendons: tuple[TendonSpec, ...] = ()
    equalities: tuple[EqualitySpec, ...] = ()
    dragged: tuple[int, ...] = ()  # The links that a fluid acts on.
    markers: tuple[int, ...] = ()  # The link of each.
    gauges: tuple[GaugeSpec, ...] = ()
    gauge_shapes: tuple[ShapeSpec, ...] = ()  # What rays meet, then the zones. All are on links.
    has_motors: bool = False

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
        return tuple(dict.fromkeys(kinds + [joint.traits.force for joint in self.joints]))

    @functools.cached_property
    def force_kinds(self) -> tuple[str, ...]:
        """The kinds of force that can be other than zero."""
        loads = self.loads
        present = {"gravity": True, "applied": True, "driving": loads.shakes}
        has_drag = loads.has_drag or self.has_retention or self.dragged
        present |= {"spring": loads.springs, "drag": has_drag}
        present["tension"] = any(own.strands for own in self.tendons)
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
        tables = [*self.tables_of("limits").values(), *self.tables_of("drives").values()]
        limited = [joint for table in tables if not table.is_on_dofs for joint in table.joints]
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

    def gauges_of(self, *kinds: str) -> np.ndarray:
        return indices([i for i, spec in enumerate(self.gauges) if spec.kind in kinds])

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
                [VACANT] * group.capacity if group.capacity else group.pairs, slots_of(group.kinds)
            )
            for group in self.pairs.groups
        ]
        return np.concatenate([indices([]), *map(indices, parts)])

    def places_of(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of these pairs' n points: its pair, and (n, C) the slots that may hold it."""
        counts = [(slots_of(group.kinds), group) for group in self.pairs.groups]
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
        for sort, members in itertools.groupby(self.pairs.groups, lambda group: group.sort):
            groups, start = list(members), slot
            slot += sum(group.slot_count for group in groups)
            sets.append(ContactSet(sort, groups, slice(start, slot)))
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
        stops = _stops((j, self.joints[j]) for j in joints if self.joints[j].kind != "spring")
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

    def _tendon_limit_tables(self) -> list[TableSpec]:
        if not (stops := _stops(enumerate(self.tendons))):
            return []
        limited, sides = zip(*stops, strict=True)
        return [TableSpec("tendon limits", len(stops), 1, limited, sides=sides)]

    @functools.cached_property
    def tendon_rows(self) -> TendonRowSpec:
        actuators = enumerate(self.actuators)
        return TendonRowSpec(
            tuple(index for index, own in enumerate(self.tendons) if own.is_sprung),
            tuple(i for i, own in actuators if own.tendon is not None and own.mode != "effort"),
            tuple(index for index, own in enumerate(self.tendons) if own.has_friction),
            len(self.equalities),
        )

    @functools.cached_property
    def turning_slots(self) -> dict[int, np.ndarray]:
        """For each contact set that has any: the slots that may resist spinning or rolling."""
        has_turning = np.isin(np.arange(len(self.pairs)), self.pairs.has_turning)
        flags = [np.zeros(0, bool)]
        for group in self.pairs.groups:
            own = has_turning[group.pairs]
            own = np.full(group.capacity, own.any()) if group.capacity else own
            flags.append(np.repeat(own, slots_of(group.kinds)))
        slots = (np.flatnonzero(np.concatenate(flags)[own.slots]) for own in self.contact_sets)
        return {index: indices(own) for index, own in enumerate(slots) if len(own)}

    @functools.cached_property
    def tables(self) -> list[TableSpec]:
        """In the order that they are solved in. Those before the drives are gaps."""
        tables = [
            TableSpec("contacts", own.slot_count, 1 if own.sort.is_smooth else self.dimensions)
            for own in self.contact_sets
        ]
        tables += [TableSpec("ropes", len(self.segment_bodies))] * bool(self.strands)
        joints = range(len(self.joints))
        sorts = [([j for j in joints if (j in self.forest.dof_of) == x], x) for x in (True, False)]
        tables += [table for sort in sorts for table in self._limit_tables(*sort)]
        tables += self._tendon_limit_tables()
        tables += [table for sort in sorts for table in self._drive_tables(*sort)]
        if count := self.tendon_rows.spans[-1].stop:
            tables.append(TableSpec("tendons", count))
        return tables + [TableSpec("turning", len(own), 3) for own in self.turning_slots.values()]

    @property
    def sparse_tables(self) -> list[int]:
        """Those with a row for each slot, of which few are active."""
        return [*self.tables_of("contacts"), *self.tables_of("turning")]

    def tables_of(self, kind: str) -> dict[int, TableSpec]:
        """By their places among the `tables`."""
        return {index: table for index, table in enumerate(self.tables) if table.kind == kind}

    @property
    def rope_table(self) -> int:
        (index,) = self.tables_of("ropes")
        return index
