"""The parts of the Rig format that are read: their fields, defaults and ranges.

Numbers are in the document's units. A default of None means that absence has its own meaning.

The manual's tables of fields are made from these docstrings.
"""

from __future__ import annotations

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from jaxsim._description import BodyKind, CombineRule, DriveMode
from jaxsim._formats.records import Vector, Whole

Quaternion = Annotated[list[float], Field(min_length=4, max_length=4)]
Tensor = Annotated[list[float], Field(min_length=6, max_length=6)]


class Record(BaseModel):
    model_config = ConfigDict(
        strict=True, extra="forbid", allow_inf_nan=False, alias_generator=to_camel, defer_build=True
    )

    @classmethod
    def keys(cls) -> list[str]:
        return [to_camel(name) for name in cls.model_fields]


class Envelope(Record):
    rig: str
    entities: list[Any]
    document: dict[str, Any] = {}


class EntityRecord(Record):
    id: str
    components: dict[str, dict[str, Any]]


COMPONENTS: dict[str, type[Component]] = {}  # Every one that is read, wherever it is defined.


class Component(Record):
    key: ClassVar[str]

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        COMPONENTS[cls.key] = cls


class Named(Component):
    key = "rig.meta.named"
    name: str
    stable_id: str = ""


class Vertex(Component):
    key = "rig.spatial.vertex"


class Relationship(Component):
    """A parent only places an entity at load. It is not a joint, and a cycle is an error.

    Attributes:
        parent: The id of the entity that this one's transform is relative to.
        order: No effect on the simulation.
    """

    key = "rig.spatial.relationship"
    parent: str | None
    order: Whole = 0


class Transform(Component):
    """The entity's pose, relative to its parent.

    Attributes:
        rotation: A quaternion [x, y, z, w], within 0.001 of unit length.
        scale: Multiplies shapes, offsets, anchors and `centerOfMass`, but not a stated mass or
            inertia. Under unequal scale a radius takes the largest factor.
        shear: Not simulated, and warned of.
    """

    key = "rig.spatial.transform"
    position: Vector = [0.0, 0.0, 0.0]
    rotation: Quaternion = [0.0, 0.0, 0.0, 1.0]
    scale: Vector = [1.0, 1.0, 1.0]
    shear: Vector = [0.0, 0.0, 0.0]


class World(Component):
    """Settings for the whole scene. There is no implicit ground.

    Attributes:
        gravity: 9.81 m/s² along -Y if absent.
        step_seconds: The time step.
    """

    key = "rig.sim.world"
    gravity: Vector | None = None
    step_seconds: float = Field(0.001, gt=0)


class Rigidbody(Component):
    """Makes the entity a body.

    Attributes:
        body_type: `dynamic`; `static`, which stays; or `kinematic`, which keeps its velocities, and
            pushes without being pushed.
        velocity: Of the centre of mass, in the world frame.
        angular_velocity_degrees: In the world frame.
        mass: If absent, the sum of density times volume if any shape has a density, or else 1.
        center_of_mass: In the body's frame, or the shapes' centroid if absent. Stating it does not
            change a derived inertia.
        inertia: [ixx, iyy, izz, ixy, ixz, iyz], the tensor's entries about the centre of mass. If
            absent, that of uniform solids, or with no shape that of a ball of radius 0.5.
        drag: The share of its velocity that it loses in one second.
        angular_drag: The same for its angular velocity.
        gravity: Replaces the world's gravity, and overrides `gravityScale`.
        gravity_scale: Multiplies the world's gravity.
        lock_rotation: The body only translates.
        can_sleep: No effect: bodies never sleep.
        continuous: No effect: no body ever tunnels.
    """

    key = "rig.sim.rigidbody"
    body_type: BodyKind = "dynamic"
    velocity: Vector = [0.0, 0.0, 0.0]
    angular_velocity_degrees: Vector = [0.0, 0.0, 0.0]
    mass: float | None = Field(None, gt=0)
    center_of_mass: Vector | None = None
    inertia: Tensor | None = None
    drag: float = Field(0.0, ge=0, le=1)
    angular_drag: float = Field(0.0, ge=0, le=1)
    gravity: Vector | None = None
    gravity_scale: float = 1.0
    lock_rotation: bool = False
    can_sleep: bool = True
    continuous: bool = False


class Collider(Component):
    """A shape of the nearest body at or above the entity, or else a static body of its own.

    Attributes:
        kind: `sphere`, `box`, `capsule` (along Y) or `mesh`.
        radius: Of a sphere or capsule.
        height: Of a capsule, caps included.
        half_extents: Of a box.
        mesh: The entity whose `rig.geometry.mesh` it takes, or this one if absent. The vertices
            that the mesh's `indices` or `loops` use count, and may not all lie on a line.
        offset: The shape's centre.
        sensor: It has no mass, exerts no force, and only detects overlap with the solid colliders
            of other bodies that `layer` and `mask` allow. A static one does not detect static ones.
            Overlap is tested at the run's samples, so a body can cross unseen between them.
        friction: One coefficient, for both sticking and sliding.
        restitution: From 0 to 1.
        restitution_threshold: Slower impacts do not bounce. It is 0.5 m/s if absent. A stated one
            wins, and of two the larger.
        density: Unused, and not a parameter, if the body states a mass.
        layer: Two shapes collide if each one's mask has the bit `1 << layer` of the other.
        mask: All layers if absent.
        friction_combine: `average` (if absent), `minimum`, `multiply` or `maximum`. A stated rule
            beats an unstated one, and of two the later in this list wins.
        restitution_combine: The same, but `maximum` if absent.
    """

    key = "rig.sim.collider"
    kind: Literal["sphere", "box", "capsule", "mesh"]
    radius: float | None = Field(None, gt=0)
    height: float | None = Field(None, ge=0)
    half_extents: Vector | None = None
    mesh: str | None = None
    offset: Vector = [0.0, 0.0, 0.0]
    sensor: bool = False
    friction: float = Field(0.5, ge=0)
    restitution: float = Field(0.0, ge=0, le=1)
    restitution_threshold: float | None = None
    density: float | None = Field(None, gt=0)
    layer: Whole = Field(0, ge=0)
    mask: Whole | None = Field(None, ge=0)
    friction_combine: CombineRule | None = None
    restitution_combine: CombineRule | None = None


class Character(Component):
    key = "rig.sim.character"
    radius: float = Field(gt=0)
    height: float = Field(ge=0)
    velocity: Vector = [0.0, 0.0, 0.0]
    step_height: float = 0.0
    slope_limit_degrees: float = 45.0
    jump_speed: float = 0.0
    floor_snap: float = 0.0
    grounded: bool = False
    up: Vector = [0.0, 1.0, 0.0]
    motion: Literal["grounded", "floating"] = "grounded"


class Joint(Component):
    """Joins two bodies. Its coordinate is the motion of `a` relative to `b`.

    Attributes:
        kind: `fixed`, `hinge`, `slider`, `ball`, `distance` (a rod if `min` equals `max`, and a
            rope with `max` alone) or `spring`.
        a: An entity's id. An end that is `null`, or has no body, is fixed to the world.
        b: The other end.
        anchor_a: The joint's place in the frame of `a`.
        anchor_b: Its place in the frame of `b`.
        axis: Of a hinge or slider, in the frame of `a`.
        min: The lower limit, which does not bounce. A spring pulls only beyond `min` and `max`, and
            with neither it rests at its length at load.
        max: The upper limit.
        stiffness: Of a spring.
        damping: Of a hinge (per radian), slider or spring.
        break_force: An impulse. The joint breaks for good once its linear impulse within one step,
            impacts included, exceeds this. Its drives and mimics end with it.
        collide_connected: Lets the two bodies collide, unless they are welded into one. They also
            collide once the joint has broken.
        mimic: A joint to follow, at `mimicMultiplier` times its coordinate plus `mimicOffset`, in
            the document's units. Force passes both ways. Mimics may chain, but in a cycle they are
            dropped with a warning.
        swing_degrees: Of a ball joint: the cone for the +Y of `a`, about its direction at load.
        position: The starting coordinate: a hinge's degrees over any number of turns, a slider's
            (anchor A - anchor B) along the axis, or a length. It moves the child if the poses
            disagree by more than whole turns. If absent, a hinge's is the twist of `a` in `b`, on
            the turn that its limits allow. A start outside the limits goes to the nearer one,
            unless it is within 1e-4 m or rad and 0.1 % of the travel.
        velocity: The starting rate, which wins over the bodies' velocities. If absent, the joint
            keeps the relative motion that it allows, and drops the rest. But a body with a velocity
            and no spin on its parent keeps its angular momentum about the pivot, so a pendulum can
            be started by pushing its bob.
    """

    key = "rig.sim.joint"
    kind: Literal["fixed", "hinge", "slider", "ball", "distance", "spring"]
    a: str | None
    b: str | None
    anchor_a: Vector | None = None
    anchor_b: Vector | None = None
    axis: Vector = [0.0, 1.0, 0.0]
    min: float | None = None
    max: float | None = None
    stiffness: float = Field(0.0, ge=0)
    damping: float | None = Field(None, ge=0)
    break_force: float | None = Field(None, ge=0)
    collide_connected: bool = False
    mimic: str | None = None
    mimic_multiplier: float = 1.0
    mimic_offset: float = 0.0
    swing_degrees: float | None = Field(None, ge=0)
    position: float | None = None
    velocity: float | None = None


class Actuator(Component):
    """Drives a hinge, slider or distance joint. Gains are per radian or per unit of length.

    Attributes:
        joint: The joint's id.
        mode: `position` applies stiffness × (target - q) - damping × q̇, `velocity` applies damping
            × (target - q̇), and `effort` applies the target itself.
        effort: The greatest force or torque.
        max_speed: Limits the rate of a position's set point, or a velocity's target.
        stiffness: If absent, what gives 10 Hz for the bodies beyond the joint.
        damping: Critical if absent.
        target: The command. If absent, it is the starting position in `position` mode, or else 0.
    """

    key = "rig.sim.actuator"
    joint: str | None
    mode: DriveMode = "position"
    effort: float | None = Field(None, gt=0)
    max_speed: float | None = Field(None, gt=0)
    stiffness: float | None = Field(None, ge=0)
    damping: float | None = Field(None, ge=0)
    target: float | None = None


class Articulation(Component):
    """Applies to the bodies at and below its entity.

    Attributes:
        fixed_base: Makes the root static.
        self_collide: Without it, those bodies pass through each other.
    """

    key = "rig.sim.articulation"
    fixed_base: bool = False
    self_collide: bool = False


class Domain(Component):
    """A number that a sweep with `samples` draws uniformly. Loading and `run` do not draw it.

    Attributes:
        target: The id of the entity.
        property_key: One number, such as `mass` or `position.y`, of the first of the entity's
            components that has it. Any other key, or a second domain for it, gets a warning.
        seed: The draws depend on this, the sweep's seed and the parameter's name. More samples, or
            more domains, leave the earlier draws as they were.
    """

    key = "rig.sim.domain"
    target: str | None
    property_key: str
    min: float
    max: float
    seed: Whole = 0


class RigidbodyExtension(Component):
    """Mass properties that Rig forbids: those of a point mass, a thin rod or a massless link.

    Stating a mass or inertia both here and in the rigidbody is an error. As a parameter it has the
    same name in either.

    Attributes:
        mass: It may be 0 for a link between joints, and the inertia must then be 0 too. A free body
            needs mass, and so does a floating tree as a whole.
        inertia: Its principal moments may be 0.
    """

    key = "x.jaxsim.rigidbody"
    mass: float | None = Field(None, ge=0)
    inertia: Tensor


class MassExtension(Component):
    """Makes a body denser.

    Attributes:
        mass_scale: Multiplies the mass and the inertia, stated or derived. It is a parameter of
            every dynamic body, and is listed where the inertia is stated.
    """

    key = "x.jaxsim.inertial"
    mass_scale: float = Field(1.0, gt=0)


class ColliderExtension(Component):
    """A shape that Rig lacks. The entity's collider sizes it, and stands in for it elsewhere.

    Attributes:
        kind: `cylinder`, on a capsule; or `halfspace`, on a static or kinematic box, for all that
            lies below its top.
    """

    key = "x.jaxsim.collider"
    kind: Literal["cylinder", "halfspace"]


class JointExtension(Component):
    """What a Rig joint has no field for.

    Attributes:
        kind: `planar` lets a hinge also slide across its axis. Its coordinate, limits, damping,
            friction and drives stay those of the angle.
        friction: Dry friction of a hinge or slider: the torque or force below which it stays still.
        armature: The inertia or mass that a geared motor adds to a hinge or slider. It counts in
            the mass matrix and the kinetic energy, but not in a drive's default gains.
        rest_rotation: The rotation of `a` in `b` at a hinge's angle 0, or in the middle of a ball
            joint's cone.
    """

    key = "x.jaxsim.joint"
    kind: Literal["planar"] | None = None
    friction: float | None = Field(None, ge=0)
    armature: float | None = Field(None, ge=0)
    rest_rotation: Quaternion | None = None


class ArticulationExtension(Component):
    """Exceptions to `selfCollide`.

    Attributes:
        exclude: Lists of bodies' ids. Those of one list pass through each other.
    """

    key = "x.jaxsim.articulation"
    exclude: list[list[str]] = []


class ActuatorExtension(Component):
    """The state of a position drive with a `maxSpeed`.

    Attributes:
        set_point: How far it has moved towards the target. If absent, the joint's position.
    """

    key = "x.jaxsim.actuator"
    set_point: float | None = None


# Fields that name an entity, also in components that are not simulated.
REFERENCES = {
    Relationship.key: ("parent",),
    Collider.key: ("mesh",),
    Joint.key: ("a", "b", "mimic"),
    Actuator.key: ("joint",),
    Domain.key: ("target",),
    "rig.anim.track": ("clip", "target"),
    **{f"rig.sensor.{kind}": ("device",) for kind in ("imu", "wrench", "range")},
}

_COORDINATE = ("min", "max", "damping", "position", "velocity")

# The numbers that mean something for each kind of collider and joint, and each mode of actuator.
SIZE_FIELDS = {"sphere": ("radius",), "capsule": ("radius", "height"), "box": ("half_extents",)}
JOINT_FIELDS = {
    "fixed": (),
    "ball": ("swing_degrees",),
    "hinge": ("axis", *_COORDINATE),
    "slider": ("axis", *_COORDINATE),
    "distance": ("min", "max", "position", "velocity"),
    "spring": ("stiffness", *_COORDINATE),
}
ACTUATOR_FIELDS = {
    "position": ("stiffness", "damping", "max_speed"),
    "velocity": ("damping", "max_speed"),
    "effort": (),
}

_PREFIXES = {"": 1.0, "kilo": 1e3, "deci": 0.1, "centi": 0.01, "milli": 1e-3}
_PREFIXES |= {"micro": 1e-6, "nano": 1e-9}
METRES_PER_UNIT = {"m": 1.0, "km": 1e3, "dm": 0.1, "cm": 0.01, "mm": 1e-3, "um": 1e-6, "µm": 1e-6}
METRES_PER_UNIT |= {"in": 0.0254, "ft": 0.3048, "yd": 0.9144, "pt": 0.0254 / 72}
METRES_PER_UNIT |= {"nm": 1e-9, "μm": 1e-6, "micron": 1e-6, "microns": 1e-6}  # The Greek letter.
METRES_PER_UNIT |= {"yard": 0.9144, "yards": 0.9144}
METRES_PER_UNIT |= dict.fromkeys(("mi", "mile", "miles"), 1609.344)
METRES_PER_UNIT |= {"inch": 0.0254, "inches": 0.0254, "foot": 0.3048, "feet": 0.3048}
METRES_PER_UNIT |= {
    prefix + word: metres
    for prefix, metres in _PREFIXES.items()
    for word in ("metre", "metres", "meter", "meters")
}
