"""The parts of the Rig format that are read: their fields, defaults and ranges.

Numbers are in the document's units. A default of None means that absence has its own meaning.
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
    key = "rig.spatial.relationship"
    parent: str | None
    order: Whole = 0


class Transform(Component):
    key = "rig.spatial.transform"
    position: Vector = [0.0, 0.0, 0.0]
    rotation: Quaternion = [0.0, 0.0, 0.0, 1.0]
    scale: Vector = [1.0, 1.0, 1.0]
    shear: Vector = [0.0, 0.0, 0.0]


class World(Component):
    key = "rig.sim.world"
    gravity: Vector | None = None
    step_seconds: float = Field(0.001, gt=0)


class Rigidbody(Component):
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
    key = "rig.sim.actuator"
    joint: str | None
    mode: DriveMode = "position"
    effort: float | None = Field(None, gt=0)
    max_speed: float | None = Field(None, gt=0)
    stiffness: float | None = Field(None, ge=0)
    damping: float | None = Field(None, ge=0)
    target: float | None = None


class Articulation(Component):
    key = "rig.sim.articulation"
    fixed_base: bool = False
    self_collide: bool = False


class Domain(Component):
    key = "rig.sim.domain"
    target: str | None
    property_key: str
    min: float
    max: float
    seed: Whole = 0


class RigidbodyExtension(Component):
    """Mass properties that Rig forbids: those of a point mass, a thin rod or a massless link."""

    key = "x.jaxsim.rigidbody"
    mass: float | None = Field(None, ge=0)
    inertia: Tensor  # Its principal moments may be 0.


class MassExtension(Component):
    key = "x.jaxsim.inertial"
    mass_scale: float = Field(1.0, gt=0)  # Of a body's mass and inertia, as if it were denser.


class ColliderExtension(Component):
    """A shape that Rig lacks. The entity's collider sizes it, and stands in for it elsewhere."""

    key = "x.jaxsim.collider"
    kind: Literal["cylinder", "halfspace"]  # On a capsule, and on a box: all below its top.


class JointExtension(Component):
    """What a Rig joint has no field for."""

    key = "x.jaxsim.joint"
    kind: Literal["planar"] | None = None  # On a hinge: it may also slide across its axis.
    friction: float | None = Field(None, ge=0)  # Dry: a force, or a torque on a hinge.
    armature: float | None = Field(None, ge=0)  # Of a geared motor: a mass, or a hinge's inertia.
    rest_rotation: Quaternion | None = None  # Of a in b: at angle 0, or in the middle of a cone.


class ArticulationExtension(Component):
    key = "x.jaxsim.articulation"
    exclude: list[list[str]] = []  # Groups of bodies that pass through each other all the same.


class ActuatorExtension(Component):
    key = "x.jaxsim.actuator"
    set_point: float | None = None  # How far `maxSpeed` has let it move towards the target.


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
