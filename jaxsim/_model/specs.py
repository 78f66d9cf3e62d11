"""What of each joint, actuator, tendon, load and sensor is structure."""

from __future__ import annotations

import itertools
from typing import Literal, NamedTuple

import numpy as np

from jaxsim._description import DriveMode, Dynamics, SensorKind
from jaxsim._description.joints import JOINTS, JointKind, JointTraits, PlanarJointKind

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
    is_sprung: bool = False  # Said only of a joint in a tree.
    is_soft: bool = False  # At its limits.
    counts_twist: bool = False  # Of a ball joint: its coordinate is its whole turn.

    @property
    def traits(self) -> JointTraits:
        return JOINTS[self.kind]

    @property
    def form(self) -> str:
        """Its kind, as far as its coordinate goes."""
        return "twisting ball" if self.counts_twist else self.kind

    @property
    def held(self) -> tuple[int, int]:
        if self.kind == "distance" and self.has_lower and self.has_upper:
            return 1, 0  # A rod, for as long as the two bounds are equal.
        return self.traits.held


class Mount(NamedTuple):
    """What a dynamic body hangs from, in `qpos`. A free body has `NO_JOINT` to the world."""

    link: int
    parent: int
    joint: int


class MimicSpec(NamedTuple):
    follower: int  # Joints.
    leader: int


class ActuatorSpec(NamedTuple):
    joint: int  # `NO_JOINT` if it acts on a tendon.
    mode: DriveMode
    limits_effort: bool
    limits_speed: bool
    tendon: int | None = None
    dynamics: Dynamics = "none"

    @property
    def is_bounded_row(self) -> bool:
        """Whether it needs the iterative solver, because it both feeds back and can saturate."""
        return self.limits_effort and self.mode != "effort"


class TendonSpec(NamedTuple):
    dofs: tuple[int, ...]  # Of its terms.
    strands: tuple[tuple[int, int], ...]  # The links at the ends of each.
    thrust: int | None  # A link.
    has_lower: bool
    has_upper: bool
    is_soft: bool  # At those limits.
    is_sprung: bool  # Or damped.
    has_friction: bool


class EqualitySpec(NamedTuple):
    follower: int  # Tendons.
    leader: int | None


class TendonRowSpec(NamedTuple):
    """The rows that act both ways along tendons, in this order."""

    springs: tuple[int, ...]  # Tendons.
    actuators: tuple[int, ...]  # Those that feed back.
    rubbing: tuple[int, ...]  # Tendons.
    equalities: int

    @property
    def spans(self) -> list[slice]:
        edges = itertools.accumulate([*map(len, self[:3]), self.equalities], initial=0)
        return [slice(*span) for span in itertools.pairwise(edges)]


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


class GaugeSpec(NamedTuple):
    kind: str
    width: int
    link: int
    reference: int  # A link.
    rows: tuple[int, ...]  # As a `Gauge` has them. For touch, its zone among the `gauge_shapes`.


class TableSpec(NamedTuple):
    """One of the solver's tables of rows."""

    kind: Literal["contacts", "ropes", "limits", "tendon limits", "drives", "tendons", "turning"]
    rows: int
    directions: int = 1
    joints: tuple[int, ...] = ()  # Of each limit or drive. For tendon limits, the tendons.
    is_on_dofs: bool = False  # Whether those joints' coordinates are dofs.
    sides: tuple[int, ...] = ()  # 1 for a lower limit, and -1 for an upper.
    actuators: tuple[int, ...] = ()  # Of the first drives. The others are dry friction.
