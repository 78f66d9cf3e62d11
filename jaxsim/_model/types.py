"""`Model` and `State`: the fixed-shape pytrees that the engine steps. All units are SI.

`forest` says what links, bodies, dofs and roots are. Shapes are given for space.
In the plane, vectors and rotations are shorter: see `_math.spatial`.
"""

from __future__ import annotations

import dataclasses
import enum
from typing import Any, Literal, NamedTuple

import jax

from jaxsim._math.spatial import Array, Pose
from jaxsim._math.tracks import Clock, Track
from jaxsim._model.motion import Configuration, Velocity
from jaxsim._model.shapes import Shapes
from jaxsim._model.topology import Topology

Backend = Literal["auto", "fused", "xla"]
Integrator = Literal["leapfrog", "semi_implicit_euler"]

UNBOUNDED = 1e30  # In place of a bound that is absent. It is finite in float32 too.


class Status(enum.IntFlag):
    """Why a run cannot be trusted. `State.status` is a sum of these flags, and 0 if all is well.

    `str(Status(code))` gives the words that `Run.status` and a sweep show. The status of one run
    never affects another in its batch.

    Attributes:
        INVALID_PARAMETER: A swept or traced value is one that a file could not hold.
        NON_FINITE: A position or velocity became infinite or NaN.
        UNCONVERGED: Contacts or limits stayed far from solved for 50 steps, or parts of steps.
        JOINT_PARTED: A joint that is solved as a constraint was open by 2 % of its size or 0.02
            rad, or a rope stretched by 2 % of the length of all ropes.
        LOST_PRECISION: Rounding has swallowed motion worth 1 % of a body's size.
        TOO_MANY_IMPACTS: A body rattled faster than the steps could resolve its impacts.
        TOO_MANY_CONTACTS: More shapes were near each other than there is room for.
        STEP_TOO_LONG: Something moved or vibrated too fast even for a 256th of the time step.
    """

    INVALID_PARAMETER = 1
    NON_FINITE = 2
    UNCONVERGED = 4
    JOINT_PARTED = 8
    LOST_PRECISION = 16
    TOO_MANY_IMPACTS = 32
    TOO_MANY_CONTACTS = 64
    STEP_TOO_LONG = 128

    def __str__(self) -> str:
        words = [str(flag.name).lower().replace("_", " ") for flag in self]
        return ", ".join(words).replace("non finite", "non-finite") or "ok"


class Links(NamedTuple):
    """N links. Their frames lie at the centres of mass."""

    mass: Array  # (N,) kg; 0 unless dynamic.
    inertia: Array  # (N, 3, 3) kg m², own axes.
    gravity: Array  # (N, 3) m/s²
    retention: Array  # (N, 2): the share of linear and angular velocity that one second leaves.
    size: Array  # (N,) m, the radius of gyration: the length that tolerances are relative to.
    seat: Pose  # (N, 3) and (N, 4), in the frame of its body.


class Bodies(NamedTuple):
    """B bodies, each made of one link or more. Their frames lie at the centres of mass."""

    mass: Array  # (B,) kg; 0 unless dynamic.
    inverse_mass: Array  # (B,)
    inertia: Array  # (B, 3, 3) kg m², body axes.
    inverse_inertia: Array  # (B, 3, 3); 0 unless it is loose and may turn.
    lightness: Array  # (B,) the root of the inverse mass, if it is loose; else 0.
    whitening: Array  # (B, 3, 3): the lower triangle G whose GᵀG is the inverse inertia.
    gravity: Array  # (B, 3) m/s², at the centre of mass.
    imbalance: Array  # (B, 3, 3) N m: the sum over its links of the weight times the seat.
    retention: Array  # (B, 2), of its lead link.
    size: Array  # (B,) m


class Dofs(NamedTuple):
    """n degrees of freedom. Each goes from a parent's frame to its `seat`, moves by its `screw`,
    and goes on by its `reach`. Those of one joint follow each other."""

    seat: Pose  # (n, 3) and (n, 4): the joint's anchor, with the child's axes at a coordinate of 0.
    screw: Array  # (n, 6) the twist of a unit rate, at the anchor and in the child's axes.
    reach: Array  # (n, 3) m from the anchor to the child's centre of mass, in its axes.
    armature: Array  # (n,) kg m² or kg
    heft: Array  # (n,) kg m² or kg: roughly what it moves, to tell an inertia from rounding.
    per_size: Array  # (n,) makes a rate one in radians a second.


@dataclasses.dataclass(frozen=True)
class Alignment:
    """For each dof, the numbers of its seat's rotation and its screw that are exactly 0 or ±1.

    With rows, the kernel spells out each pass over the trees and takes those as constants, so
    joints along the axes and flat mechanisms cost less. That is no part of a scene's structure.
    """

    rows: tuple[tuple[int | None, ...], ...] = ()
    upright: tuple[int, ...] = ()  # Static bodies that bear trees, and have the world's axes.

    @property
    def unrolls(self) -> bool:
        return bool(self.rows)

    def __and__(self, other: Alignment) -> Alignment:
        """What holds for both."""
        pairs = zip(self.rows, other.rows, strict=False)
        same = ((a if a == b else None for a, b in zip(*own, strict=True)) for own in pairs)
        upright = tuple(body for body in self.upright if body in other.upright)
        return Alignment(tuple(map(tuple, same)), upright)


class Give(NamedTuple):
    """How rows yield. At a gap r, each has a + R f = -damping r' - stiffness d r.

    The *impedance* d goes from `shallow` to `deep` over the `width`, and R is `inverse_mass`
    times (1 - d) / d.
    """

    inverse_mass: Array  # 1/kg. A row with 0 is rigid.
    stiffness: Array  # 1/s²
    damping: Array  # 1/s
    shallow: Array
    deep: Array
    width: Array  # m
    middle: Array  # The share of the width at which the curve turns,
    power: Array  # and its exponent.


class Surfaces(NamedTuple):
    """The combined materials of C contact slots."""

    friction: Array  # (C,)
    restitution: Array  # (C,)
    threshold: Array  # (C,) m/s: slower impacts do not bounce.
    static_friction: Array | None  # (C,), where it may differ.
    # The rest are for shapes with a `Finish`.
    margin: Array | None = None  # (C,) m: the gap at which they touch.
    turning: Array | None = None  # (C, 2) m of torsional and of rolling friction.
    give: Give | None = None


class Finishes(NamedTuple):
    """Each field of `Finish`, for S shapes."""

    priority: Array
    directions: Array
    turning: Array  # (S, 2)
    margin: Array
    reference: Array  # (S, 2)
    impedance: Array  # (S, 5)
    is_soft: Array
    inverse_mass: Array  # 1/kg of its link.
    pyramid: Array  # The inverse of `Description.pyramid_ratio`, or 0.
    step: Array  # s, the file's own. No time constant is under two of these.


class Materials(NamedTuple):
    """Those of S shapes, then of any pairings. All are floats, so that a model has a gradient."""

    friction: Array  # (S,)
    restitution: Array  # (S,)
    threshold: Array  # (S,) m/s
    static_friction: Array | None  # (S,)
    friction_rule: Array  # (S,) its rank among the rules, or -1 for the default.
    restitution_rule: Array  # (S,)
    has_threshold: Array  # (S,) 1 or 0
    finish: Finishes | None = None


class Joints(NamedTuple):
    """J joints. A coordinate is the motion of frame a in frame b, about or along Z."""

    frame_a: Pose  # (J, 3) and (J, 4), in the frame of link a.
    frame_b: Pose
    lower: Array  # (J,) rad or m; for a spring, the ends of its slack range.
    upper: Array  # (J,)
    stiffness: Array  # (J,) N/m
    damping: Array  # (J,) N s/m or N m s/rad
    break_impulse: Array  # (J,) N s
    size: Array  # (J,) m, a typical lever arm, to compare angles with lengths.
    friction: Array = 0.0  # (J,) N or N m of dry friction.
    armature: Array = 0.0  # (J,) kg m² or kg
    relaxed: Array = 0.0  # (J,) rad or m that the stiffness of a joint in a tree pulls towards.


class Mimics(NamedTuple):
    multiplier: Array  # (M,)
    offset: Array  # (M,) rad or m


class Motors(NamedTuple):
    """The force `input * (gain · x) + bias · x` along a coordinate q, with x = (1, q, its rate)."""

    gear: Array  # (A,) it is within the next three already.
    gain: Array  # (A, 3)
    bias: Array  # (A, 3)
    middle: Array  # (A,) of the force's range, which reaches `effort` to either side.
    commands: Array  # (A, 2) these two are bounds.
    activations: Array
    lag: Array  # (A,) s


class Actuators(NamedTuple):
    """A actuators, in the units of their joints."""

    target: Array  # (A,) the command when no control is given.
    stiffness: Array  # (A,)
    damping: Array  # (A,)
    effort: Array  # (A,)
    speed: Array  # (A,)
    motors: Motors | None = None  # With these, only `target` and `effort` are read besides.


class Equalities(NamedTuple):
    origins: Array  # (E, 2)
    coefficients: Array  # (E, 5)
    give: Give


class Tendons(NamedTuple):
    """T tendons, with the terms, strands and thrusts of all of them in turn."""

    factors: Array  # (terms,) on the dofs' coordinates.
    points: Array  # (strands, 2, 3) m, each in its body.
    shares: Array  # (strands,)
    thrusts: Array  # (thrusts, 6) in the body's axes, about its centre of mass.
    lower: Array  # (T,)
    upper: Array
    give: Give  # Of those limits.
    stiffness: Array
    slack: Array  # (T, 2)
    damping: Array
    friction: Array
    inverse_mass: Array  # (T,) as the scene was posed.
    equalities: Equalities | None


class Drags(NamedTuple):
    """A fluid's drag on N links, along and then about the principal axes of each."""

    axes: Array  # (N, 3, 3) columns, in its body.
    viscous: Array  # (N, 6) for each unit of speed,
    quadratic: Array  # and of its square.
    rates: Array  # (N, 2, 6) both, over its mass or inertia.
    wind: Array  # (3,) m/s


class Strands(NamedTuple):
    """The two ends of each of R straight stretches of rope."""

    point: Array  # (R, 2, 2) m, the centre of the node in its body's frame.
    radius: Array  # (R, 2) m, positive where the rope goes round clockwise.
    size: Array  # (R,) m between the nodes as posed, to compare a stretch with.


class Pushes(NamedTuple):
    point: Array  # (P, 2) m, body frame.
    force: Array  # (P, 2) N
    start: Array  # (P,) s
    end: Array


class Shakes(NamedTuple):
    amplitude: Array  # (K, 2) N
    frequency: Array  # (K,) rad/s
    phase: Array


class Springs(NamedTuple):
    points: Array  # (L, 2, 2) m, each in its body's frame.
    stiffness: Array  # (L,) N/m
    pulling: Array  # (L,) N/m, the stiffness beyond the rest length.
    rest_length: Array  # (L,) m


class Sources(NamedTuple):
    position: Array  # (F, 2) m
    strength: Array  # (F,) m³/s², the fixed mass times the constant of gravitation.


class Loads(NamedTuple):
    pushes: Pushes
    couples: Array  # (Q, 1) N m
    shakes: Shakes
    springs: Springs
    drag: Array  # (B, 2): each body's linear (kg/s) and quadratic (kg/m) coefficient.
    attraction: Array  # () m³/kg/s², between dynamic bodies.
    sources: Sources


class Sensors(NamedTuple):
    """S sensors. A number that one lacks, or has no use for, is never read."""

    pose: Pose  # (S, 3) and (S, 4), in the frame of its link.
    gravity: Array  # (S, 3) m/s²
    nearest: Array  # (S,) m
    rate: Array  # (S,) Hz
    farthest: Array  # (S,) m
    cone: Array  # (S,) rad, the half-angle.


class Gauges(NamedTuple):
    """G gauges, and what they sense of N links."""

    pose: Pose  # (G, 3) and (G, 4), in the frame of its link.
    reference: Pose
    bounds: Array  # (G, 2)
    mass: Array  # (N,) kg, of static links too.
    gravity: Array  # (N, 3) m/s², likewise, and with any that is borne for a link.
    magnetic: Array  # (3,) T
    shapes: Shapes | None  # `Topology.gauge_shapes`


class Playback(NamedTuple):
    """A clip with F carriers and R riders."""

    clock: Clock
    numbers: Track  # All of them, joined.
    rotations: Any  # The same, or None without carriers.
    base: Pose  # (F, 3) and (F, 4)
    basis: Array  # (F, 3, 3)
    seats: Pose  # (R, 3) and (R, 4), of the centres of mass.


class Commands(NamedTuple):
    rows: Array  # (T, A), one for each step. The last holds.
    given: Array  # (A,) bool: the caller's own, which no track overrides.
    pushed: Array = None  # (P,) int32 links, or None if there are none.
    pushes: Array = None  # (T, P, 6) N and N m on them, likewise for each step.
    flows: Array = None  # () bool: the rows stand for a curve in time. None if they never do.


@dataclasses.dataclass(frozen=True)
class Options:
    backend: Backend = "auto"
    integrator: Integrator = "leapfrog"
    iterations: int = 8


@dataclasses.dataclass(frozen=True)
class Names:
    """The ids of a scene's rows. They are stripped before compiling, so they key nothing."""

    bodies: tuple[str, ...] = ()
    joints: tuple[str, ...] = ()
    actuators: tuple[str, ...] = ()
    sensors: tuple[str, ...] = ()
    tendons: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()
    gauges: tuple[str, ...] = ()


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Model:
    """Everything that stays the same during a run, as a pytree. `Scene.compile` makes one.

    Only `dt`, the time step in seconds, is public. The other fields may change between releases.
    """

    dt: Array  # s
    links: Links
    bodies: Bodies
    tree_mass: Array  # (B,) kg of the whole tree that each body is in.
    dofs: Dofs
    shapes: Shapes
    surfaces: Surfaces | Materials  # With pools, they are combined as pairs come near.
    joints: Joints
    joint_frames: tuple[Pose, Pose]  # The frames a and b of the joints, each in its body.
    mimics: Mimics
    actuators: Actuators
    strands: Strands | None
    rope_lengths: Array  # (segments,) m, as `ropes.pull` measures them.
    loads: Loads | None
    touching: Array  # () m: events count bodies this near as in contact.
    playback: Playback | None
    sensors: Sensors | None
    topology: Topology = dataclasses.field(metadata={"static": True}, repr=False)
    options: Options = dataclasses.field(metadata={"static": True})
    names: Names = dataclasses.field(metadata={"static": True})
    alignment: Alignment = dataclasses.field(metadata={"static": True}, repr=False)
    frames: Pose | None = None  # (F, 3) and (F, 4), each in the frame of its carrier.
    centres: Array | None = None  # (N, 3) m, of mass, each in its link's own frame.
    lifts: Array | None = None  # (N, 3) m/s² of gravity that is borne for each link.
    berth: Array | None = None  # () m: the widest gap at which two shapes touch, if that is not 0.
    stops: Give | None = None  # (J,) of the joints' limits, if any is soft.
    tendons: Tendons | None = None
    drags: Drags | None = None
    markers: Pose | None = None  # (M, 3) and (M, 4), each in the frame of its link.
    gauges: Gauges | None = None

    def rolled(self) -> Model:
        """For rare work, so that its loops over the trees stay loops, and compile quickly."""
        return dataclasses.replace(self, alignment=Alignment())


class Jolts(NamedTuple):
    """The sums over the impacts of one step."""

    step: Array  # () int32 at whose start they are reported.
    links: Array  # (N, 6) m/s and rad/s
    forces: Array  # (N, kinds, 3) N s
    joints: Array  # (J, 6) N s and N m s


class Books(NamedTuple):
    """The fields of `Memory` that never move anything, and so are kept only on request."""

    work: Array
    jolts: Jolts
    contact_jolts: tuple[Array, ...]
    felt: dict[str, Held]


class Held(NamedTuple):
    """The latest samples of the S sensors of one kind, kept only on request."""

    step: Array  # (S,) int32 at which each was taken, or -1.
    values: tuple[Array, ...]  # (S, ...) for each key of `SENSED`.


class Shown(NamedTuple):
    """The links' motion as it was last put in `State`, to notice a user's changes."""

    pose: Pose  # (N, 3) and (N, 4)
    twist: Array  # (N, 6)


class Memory(NamedTuple):
    """What one step hands to the next."""

    steps: Array  # () int32
    is_placed: Array  # () bool: if not, the `configuration` is yet to be taken from `State`.
    is_warm: Array  # () bool: it goes on from a step, so its forces and `owed` are known.
    configuration: Configuration
    velocity: Velocity  # It lags the configuration by `owed`.
    owed: Array  # () s of acceleration that `velocity` has yet to receive.
    trend: tuple[Velocity, ...]  # With trees, armature or a fluid: this acceleration, and the next.
    strain: Array  # () 1/s² of late, which decides into how many parts a step is split.
    doubt: Array  # () how near, and how often, the shortest part has come to being too long.
    recent_impacts: Array  # () a fading count, kept only for scenes that may become crowded.
    shown: Shown
    coordinates: Array  # (J,) of late, to count a hinge's turns.
    broken: Array  # (J,) bool
    command: Array  # (A,) at the last step.
    set_point: Array  # (A,) of position drives with a speed limit; or a motor's activation.
    pushes: Array  # (N, 6) N and N m that the caller put on each link in the last step.
    is_pushed: Array  # () bool: if not, those are all zero.
    loads: tuple[Array, ...]  # The force in each of the solver's rows, to start from next time.
    sliding: tuple[Array, ...]  # (C,) bool for each contact set, if it has static friction.
    pinches: tuple[Array, ...]  # (C,) N s for each contact set in the plane: `Table.pinches`.
    clearing: (
        Array  # () int32: the passes left in which to clear overlap, since bodies were placed.
    )
    headings: Array  # (R,) rad of each strand, to count its turns.
    acceleration: Array  # (B, 3) in the last kick. Without quadratic drag, there are no rows.
    work: Array  # (2,) J dissipated and J put in, up to the time of the lagging twists.
    jolts: Jolts
    contact_jolts: tuple[Array, ...]  # (C, 2, 3) for each contact set: a normal, and N s.
    felt: dict[str, Held]  # What impacts add to the coming sample of each IMU and wrench sensor.
    held: dict[str, Held]  # For each kind of sensor that the scene has.
    unconverged: Array  # () int32, steps in a row.
    rounding: Array  # (roots, 3) m of motion lost to rounding.
    pools: tuple[Array, ...]  # (capacity + 1,) int32: the pairs in each of `Topology.pools`.
    # Only within a run. For each of the `sparse_tables`, the groups of rows that may have loads.
    loaded: tuple[tuple[Array, ...], ...] = ()


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """One instant of a run. It holds only arrays, so `jnp.where` can reset part of a batch.

    Row 0 is the world, and the bodies follow in the order of `Scene.bodies`. In a planar scene,
    vectors have two components, an angular velocity has one, and a rotation is (cosine, sine,
    angle).

    A velocity that you change with `dataclasses.replace` takes effect at the next step. A jointed
    or welded body gets the impulse that would cause that change if it were free, and its joints
    share that out. For a welded link with at most 0.1 % of the mass that it moves with, such as a
    tool frame, the change goes to the whole welded group. A changed pose counts only as far as it
    changes a free body's pose or a joint's coordinate. To set joints exactly, use `place`.

    Attributes:
        time: In seconds.
        status: A sum of `Status` flags.
        position: (N, 3) m, of each centre of mass.
        rotation: (N, 4) quaternions (x, y, z, w).
        velocity: (N, 3) m/s.
        angular_velocity: (N, 3) rad/s, in the world frame.
        memory: The engine's joint coordinates and warm starts. It may change between releases.
    """

    time: Array
    status: Array
    position: Array
    rotation: Array
    velocity: Array
    angular_velocity: Array
    memory: Memory
