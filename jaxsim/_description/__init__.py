"""What every format is read into: a scene in SI units and radians, as its file poses it.

Any number here may be a JAX tracer. Whether a field is None is structure, and is never traced.
Shapes are given for space. In the plane, vectors and rotations are shorter: see `_spatial`.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from typing import ClassVar, Literal, NamedTuple

import jax

from jaxsim._base.errors import SceneError
from jaxsim._description.joints import JOINTS, JointKind, JointTraits, PlanarJointKind
from jaxsim._description.shapes import SHAPES, FigureKind, ShapeKind, ShapeTraits
from jaxsim._math.hulls import Hull, Solid
from jaxsim._math.spatial import Array, Pose
from jaxsim._math.tracks import Clock, Track

BodyKind = Literal["static", "kinematic", "dynamic"]
DriveMode = Literal["position", "velocity", "effort"]
Dynamics = Literal["none", "integrator", "filter"]  # From a command to an activation.
SensorKind = Literal["imu", "wrench", "range", "trigger"]
CombineRule = Literal["average", "minimum", "multiply", "maximum"]  # The later of two wins.


@dataclasses.dataclass
class Findings:
    """Collects what is wrong with a scene, or worth saying, while it is read and built."""

    source: str
    warnings: list[str] = dataclasses.field(default_factory=list)
    valid: Array = True  # Whether the traced values pass every check.
    misspellings: list[str] = dataclasses.field(default_factory=list)  # Among the warnings.
    notes: list[str] = dataclasses.field(default_factory=list)  # Likewise.
    # The warnings whose conditions are traced, each with its condition.
    undecided: list[tuple[str, Array]] = dataclasses.field(default_factory=list)

    def require(self, condition: Array, place: str, message: str) -> None:
        if isinstance(condition, jax.Array):
            self.valid = self.valid & condition
        elif not condition:
            raise self.error(place, message)

    def error(self, place: str, message: str) -> SceneError:
        return SceneError(f"{self.source}: {place}: {message}")

    def warn(self, identifier: str, message: str, *, only_if: Array = True) -> None:
        if isinstance(only_if, jax.Array):
            self.undecided.append((f"{identifier}: {message}", only_if))
        elif only_if:
            self.warnings.append(f"{identifier}: {message}")

    def note(self, identifier: str, message: str, *, only_if: Array) -> None:
        """A warning that is listed but never issued: bodies follow a number, as was meant."""
        if not isinstance(only_if, jax.Array) and only_if:
            self.warn(identifier, message)
            self.notes.append(self.warnings[-1])

    def news(self, known: Collection[str]) -> list[str]:
        """The warnings to issue to a user who has seen those that are `known`."""
        quiet = {*known, *self.notes}
        return [warning for warning in self.warnings if warning not in quiet]

    def misspelt(self, identifier: str, message: str) -> None:
        """A warning that is issued by itself, as a default replaces what was meant."""
        self.warn(identifier, message)
        self.misspellings.append(self.warnings[-1])


@dataclasses.dataclass(frozen=True)
class Body:
    id: str  # The world has none, nor has a massless link between two joints of one body.
    kind: BodyKind
    pose: Pose  # Of its origin, in the world.
    velocity: Array  # (3,) of the centre of mass.
    angular_velocity: Array  # (3,)
    gravity: Array  # (3,)
    mass: Array | None = None  # None here, and in the next two, derives it from the shapes.
    centre: Array | None = None  # (3,) of mass, body frame.
    inertia: Array | None = None  # (3, 3) about the centre of mass, body axes.
    retention: Array | None = None  # (2,) the share of linear and angular velocity left after 1 s.
    locks_rotation: bool = False
    bare_radius: float = 0.5  # Of the solid ball whose inertia, or size, it takes if it has none.
    lift: Array | None = None  # The share of its weight that is borne for it.
    start: Pose | None = None  # Of a free body's origin, if it is moved there from its `pose`.
    principal: Array | None = None  # In a medium: the rotation (4,) of its inertia's own axes.


class Frame(NamedTuple):
    """A body without mass that rides on another. It is static to the solver, and only reported."""

    body: int
    carrier: int
    shapes: tuple[int, ...]  # Those of the carrier's whose contact forces are reported as its own.


class Softness(NamedTuple):
    """How a contact, a limit or an equality gives way, in MuJoCo's model of that."""

    reference: Array  # (2,) `solref`
    impedance: Array  # (5,) `solimp`


class Finish(NamedTuple):
    """The further properties of a surface. Two combine as MuJoCo combines them."""

    priority: int  # The higher one decides alone, in all but the margin.
    directions: int  # That it resists: 1, 3 with sliding, 4 with torsion, or 6 with rolling too.
    torsion: Array  # m: the torque that resists spinning, over the normal force.
    rolling: Array  # m
    margin: Array  # m. Two shapes touch at the sum of theirs.
    softness: Softness
    is_soft: bool  # If neither of those that decide is, a contact is rigid.


@dataclasses.dataclass(frozen=True)
class Material:
    friction: Array
    restitution: Array
    threshold: Array | None  # m/s; None yields to the other shape's.
    friction_rule: CombineRule | None
    restitution_rule: CombineRule | None
    static_friction: Array | None = None  # None in all of a scene's materials, or in none.
    finish: Finish | None = None  # Likewise.


@dataclasses.dataclass(frozen=True)
class Shape:
    """A box of `half` sides, grown by `radius`, unless it is one of the following.

    A cylinder lies along Y, as a capsule does, and fills its box, as an ellipsoid does. A hull is
    its `hull`, and its `half` is not read. A half-space is all that lies below its frame's XZ
    plane, and a height field all below its `heights`, within `half` along X and Z.
    """

    kind: ShapeKind
    body: int
    pose: Pose  # In the body's frame.
    half: Array  # (3,)
    radius: Array
    density: Array | None
    material: Material
    layer: int
    mask: int  # Bit `layer` is set for each layer it hits.
    hull: Hull | None = None
    sensor: str | None = None  # Its id, if it only detects overlap: no force, and no mass.
    solid: Solid | None = None  # What a hull weighs as, if it only stands in for a mesh.
    heights: Array | None = (
        None  # (rows, columns) m along Y. Columns run along X, and rows along -Z.
    )

    @property
    def traits(self) -> ShapeTraits:
        return SHAPES[self.kind]


class Pairing(NamedTuple):
    """Two shapes that collide whatever their layers and bodies, with a material of their own."""

    shapes: tuple[int, int]
    material: Material  # Its margin is the whole pair's.


@dataclasses.dataclass(frozen=True)
class Figure:
    """A convex shape in the plane, in its body's frame. That body states its own mass properties.

    A disc has one corner, its centre, and a half-plane one on its edge. A polygon's corners run
    counter-clockwise, and side i runs from corner i to the next.
    """

    kind: FigureKind
    body: int
    corners: Array  # (V, 2)
    normals: Array  # (V, 2) unit, out of each side; zero for a disc.
    radius: Array  # 0 unless it is a disc.
    material: Material
    layer: ClassVar[int] = 0
    mask: ClassVar[int] = -1


class Anchor(NamedTuple):
    body: int
    point: Array  # From its centre of mass, in its frame.


@dataclasses.dataclass(frozen=True)
class PlanarJoint:
    """A joint in the plane, given in its bodies' own frames. At least one of them is dynamic.

    A pin holds the anchors together, and a rod holds them `value` metres apart. A rail holds a's
    anchor on the line through b's that makes the angle `value` with b's X axis. An orientation
    holds a's angle at b's plus `value`.
    """

    id: str
    kind: PlanarJointKind
    a: Anchor
    b: Anchor
    value: Array = 0.0


class RopeNode(NamedTuple):
    centre: Anchor
    radius: Array | None = None  # Positive if the rope goes round clockwise. None is a point.
    grips: bool = False  # The rope cannot slip on it, so a *segment* of the rope ends here.


@dataclasses.dataclass(frozen=True)
class Rope:
    """A massless rope in the plane, through at least one dynamic body."""

    nodes: list[RopeNode]
    slack: Array  # m in its last segment, as posed; negative if overstretched. Others have none.

    @property
    def segments(self) -> int:
        return 1 + sum(node.grips for node in self.nodes[1:-1])


class Push(NamedTuple):
    at: Anchor
    force: Array  # N, fixed in the world, while start <= t < end.
    start: Array | None
    end: Array | None


class Couple(NamedTuple):
    body: int
    torque: Array  # (1,) N m


class Shake(NamedTuple):
    """The force `amplitude * cos(frequency * t + phase)`, at the centre of mass."""

    body: int
    amplitude: Array  # (2,) N
    frequency: Array  # rad/s
    phase: Array


class Spring(NamedTuple):
    a: Anchor
    b: Anchor
    stiffness: Array
    rest_length: Array
    pushes_only: bool


class Drag(NamedTuple):
    """The force `-coefficient * v`, times the speed if quadratic, at the centre of mass."""

    body: int
    coefficient: Array
    is_quadratic: bool


class Attraction(NamedTuple):
    """Newton's gravity between all dynamic bodies, and on them from fixed masses."""

    constant: Array
    fixed: list[tuple[Array, Array]]  # Each one's position and mass.


Load = Push | Couple | Shake | Spring | Drag | Attraction


@dataclasses.dataclass(frozen=True)
class JointEnd:
    body: int
    frame: Pose  # In the world.
    anchor: Array | None  # (3,) in the world; None leaves it to be inferred.


@dataclasses.dataclass(frozen=True)
class Mimic:
    leader: int
    multiplier: Array
    offset: Array


@dataclasses.dataclass(frozen=True)
class Joint:
    id: str  # The weld that only says where a body sits in its parent has none.
    kind: JointKind
    a: JointEnd
    b: JointEnd
    axis: Array  # (3,) unit, in a's frame: of a ball joint's cone, or normal to a planar joint.
    lower: Array | None
    upper: Array | None  # For a ball joint, the cone's half-angle.
    stiffness: Array
    damping: Array | None
    break_impulse: Array | None
    collides: bool
    position: Array | None
    velocity: Array | None
    mimic: Mimic | None = None  # Never part of a cycle.
    friction: Array | None = None  # N or N m of dry friction, on a hinge or slider.
    # Of a's frame in b's at a coordinate of 0, unless the poses imply it.
    rest: Array | None = None
    armature: Array = 0.0  # kg m² or kg that a geared motor adds to a hinge or slider.
    # With a `reference`, the bodies are posed at rest at that coordinate, and both anchors meet.
    # They are then moved to its `position` and `velocity`, which are taken as they stand. Such a
    # ball joint has a rotation (4,) and a spin (3,) for those, both in a's axes, and a reference of
    # 0. Its `upper` bounds its whole turn, and it may have damping, armature and a spring.
    reference: Array | None = None
    relaxed: Array | None = None  # The coordinate that its `stiffness` pulls towards, if it does.
    softness: Softness | None = None  # Of its limits, unless they are rigid.
    closes_loop: bool = False  # If so, no body hangs from it.

    @property
    def traits(self) -> JointTraits:
        return JOINTS[self.kind]


class Site(NamedTuple):
    body: int
    point: Array  # (3,) in its frame.


class Strand(NamedTuple):
    """A straight stretch of a tendon."""

    a: Site
    b: Site
    share: Array = 1.0  # Of its length that counts, as past a pulley.


class Thrust(NamedTuple):
    at: Site
    wrench: Array  # (6,) for each newton, in the body's axes.


@dataclasses.dataclass(frozen=True)
class Tendon:
    """A length that is a sum over joints or strands, and that forces may act along.

    One with a `thrust` has no length. It only takes an actuator's force to a body.
    """

    id: str  # It has none if it only serves an actuator or an equality.
    # Each joint, which has a `reference`, and the factor on its coordinate: (3,) for a ball joint.
    terms: tuple[tuple[int, Array], ...] = ()
    strands: tuple[Strand, ...] = ()
    thrust: Thrust | None = None
    lower: Array | None = None
    upper: Array | None = None
    softness: Softness | None = None  # Of those limits, unless they are rigid.
    stiffness: Array | None = None
    slack: Array = (0.0, 0.0)  # The lengths between which that spring is relaxed.
    damping: Array | None = None
    friction: Array | None = None


class Equality(NamedTuple):
    """One tendon's change of length is a polynomial in another's, or else a constant."""

    follower: int
    leader: int | None
    origins: Array  # (2,) the lengths that those changes count from.
    coefficients: Array  # (5,) from the constant up.
    softness: Softness


class Motor(NamedTuple):
    """The force `input * (gain · x) + bias · x`, with x = (1, length, its rate).

    The length is `gear` times the coordinate, on which the force acts `gear` times over.
    The input is the command, or the activation that follows it.
    """

    gear: Array
    gain: Array  # (3,)
    bias: Array  # (3,)
    feeds_back: bool  # If not, only the first of each of those is read.
    commands: Array | None = None  # (2,) these three are bounds.
    forces: Array | None = None
    activations: Array | None = None
    dynamics: Dynamics = "none"
    lag: Array = 1.0  # s, the filter's time constant.
    activation: Array = 0.0  # At the start.


class Medium(NamedTuple):
    """A fluid. It drags on each body as on the box that has the same mass and inertia."""

    density: Array  # kg/m³
    viscosity: Array  # Pa s
    wind: Array  # (3,) m/s


@dataclasses.dataclass(frozen=True)
class Actuator:
    """All of a scene's have a `motor`, or none has. With one, only `target` is read besides."""

    id: str
    joint: int | None  # A hinge or a slider, if it has a motor. None if it acts on a tendon.
    mode: DriveMode = "effort"
    target: Array | None = None
    stiffness: Array | None = None
    damping: Array | None = None
    effort: Array | None = None
    speed: Array | None = None
    set_point: Array | None = None  # How far `speed` has let it get. None is the joint's position.
    motor: Motor | None = None
    tendon: int | None = None


class Carrier(NamedTuple):
    """A frame that tracks move within `base`."""

    id: str
    parent: int | None  # An earlier carrier, or the world.
    base: Pose  # In the parent's frame.
    basis: Array  # (3, 3): from the numbers of `position` to metres.
    position: list[Track]  # One for each axis.
    rotation: Track


class Rider(NamedTuple):
    body: int  # It is kinematic.
    carrier: int
    pose: Pose  # Of its origin, in the carrier's frame.


@dataclasses.dataclass(frozen=True)
class Clip:
    id: str
    clock: Clock
    commands: dict[int, Track]  # By actuator.
    carriers: list[Carrier]
    riders: list[Rider]


class Beam(NamedTuple):
    """It looks along -Z."""

    nearest: Array  # m
    farthest: Array | None
    cone: Array | None  # Its half-angle. None is one ray.


@dataclasses.dataclass(frozen=True)
class Sensor:
    id: str
    kind: SensorKind
    body: int
    pose: Pose  # In the body's frame.
    rate: Array | None  # Hz. None samples at every step.
    gravity: Array  # (3,) the acceleration at which it feels nothing.
    beam: Beam | None = None


class Marker(NamedTuple):
    """A frame that is fixed in a body, and only reported."""

    body: int
    pose: Pose  # In the body's frame.


@dataclasses.dataclass(frozen=True)
class Gauge:
    """A sensor of one quantity at one instant, with no rate and so no state."""

    id: str
    kind: str  # One of `GAUGED` in `_description/gauges.py`, or "unread".
    frame: Marker | None = None
    reference: Marker | None = None  # That the frame is seen from, if not the world.
    # Its joint, tendon or actuators, or the bodies of its subtree. For touch, see `zone`.
    rows: tuple[int, ...] = ()
    bounds: Array | None = None  # (2,) that each of its numbers is kept within.
    zone: Shape | None = None  # Within which it feels touch.
    width: int = 0  # How many numbers an unread one would give.


class Surroundings(NamedTuple):
    """What gauges sense that moves nothing."""

    magnetic: Array  # (3,) T
    visible: list[Shape]  # To rays. A half-space ends at its `half` along X and Z, unless 0.


class WarmStart(NamedTuple):
    """What the solver knew at the end of the run that a scene of N loose bodies was saved from."""

    owed: float  # These two are as in the engine's `Memory`.
    strain: float
    lags: Array  # (N, 6) from the twists that the scene states to the lagging ones.
    forces: dict[tuple[int, int, int], Array]  # (3,) N at two shapes and a point of theirs.
    applies: Array = True  # Whether the scene is still as it was saved.


@dataclasses.dataclass(frozen=True)
class Description:
    dt: Array
    bodies: list[Body]  # The first is the world.
    shapes: list[Shape]
    joints: list[Joint]
    actuators: list[Actuator]
    roots: list[int]  # Bodies to grow mechanisms from, where none is tied to the world.
    ignoring: list[frozenset[int]]  # Groups of bodies that pass through each other.
    clips: list[Clip] = dataclasses.field(default_factory=list)  # Played only on request.
    frames: list[Frame] = dataclasses.field(default_factory=list)
    sensors: list[Sensor] = dataclasses.field(default_factory=list)  # Besides sensor shapes.
    # The bodies in the order of the file's hierarchy, if it has one. Siblings keep it in `qpos`.
    outline: list[int] = dataclasses.field(default_factory=list)
    tight_contacts: bool = False  # For a long step: a thinner skin, slower bounces, more impacts.
    warm_start: WarmStart | None = None
    # Nothing bounces, so an impact needs no instant of its own. Tendons and softness require this.
    is_inelastic: bool = False
    pairings: list[Pairing] = dataclasses.field(default_factory=list)
    tendons: list[Tendon] = dataclasses.field(default_factory=list)
    equalities: list[Equality] = dataclasses.field(default_factory=list)
    medium: Medium | None = None
    markers: dict[str, Marker] = dataclasses.field(default_factory=dict)  # By "name.site" and such.
    gauges: list[Gauge] = dataclasses.field(default_factory=list)
    surroundings: Surroundings | None = None  # If there are gauges.
    # MuJoCo's `impratio`, if soft contacts are to be as stiff as its pyramidal cones make them.
    pyramid_ratio: Array | None = None
    # The rest is for scenes in the plane, which have no shapes, joints or actuators.
    figures: list[Figure] = dataclasses.field(default_factory=list)
    planar_joints: list[PlanarJoint] = dataclasses.field(default_factory=list)
    ropes: list[Rope] = dataclasses.field(default_factory=list)
    loads: list[Load] = dataclasses.field(default_factory=list)
    touching: float = 0.0  # m: the gap within which events count two bodies as in contact.

    @property
    def dimensions(self) -> int:
        return len(self.bodies[0].velocity)

    @property
    def colliders(self) -> list[Shape | Figure]:
        return [*self.shapes, *self.figures]


class Window(NamedTuple):
    """The part of the plane to show."""

    centre: Array  # (2,)
    half_width: float | None
    half_height: float


class Camera(NamedTuple):
    eye: Array  # (3,)
    target: Array
    up: Array
    fov: float  # Degrees, from the bottom of the picture to its top.


@dataclasses.dataclass(frozen=True)
class Presentation:
    """How a file asks to be shown. None of it is simulated, traced or checked."""

    caption: str | None = None
    focus: str | None = None  # A body's id.
    window: Window | None = None
    camera: Camera | None = None
    duration: float | None = None  # s
    playback: float | None = None  # Simulated seconds in each second watched.
    trails: list[str] | None = None  # Bodies' ids.
    trail_seconds: float | None = None
    outlines: dict[int, Array] = dataclasses.field(default_factory=dict)  # Of polygons, by body.
    looks: list[Shape] | None = None  # To draw in place of the shapes that collide.
    props: dict[str, Shape] = dataclasses.field(default_factory=dict)  # Only drawn, by name.
