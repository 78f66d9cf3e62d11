"""The planar format's keys, types and defaults.

A traced number passes as it is, so ranges are not checked here but where the numbers are read.

The manual's tables of fields are made from these docstrings.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Literal

import jax
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WrapValidator,
    field_validator,
    model_validator,
)

from jaxsim._base.errors import backticked, suggest
from jaxsim._formats.json_file import KeyPath, shown
from jaxsim._formats.records import Whole, decimal_hint


class UnsupportedError(ValueError):
    """A part of the format that is refused by name."""

    def __init__(self, key: str) -> None:
        super().__init__(
            f"`{key}` is not supported: tracks, charges, magnets and their fields are not "
            "simulated. Remove it, or run this scene in Soliton."
        )


def _number(value: Any, as_float: Callable[[Any], float]) -> Any:
    return value if isinstance(value, jax.Array) else as_float(value)


def _two(things: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        if not isinstance(value, list) or len(value) != 2:
            fix = f"Write a list of two {things}, in brackets.{decimal_hint(value, 2)}"
            raise ValueError(f"found {shown(value)}. {fix}")
        return value

    return BeforeValidator(check)


Number = Annotated[float, WrapValidator(_number)]
Vector = Annotated[list[Number], _two("numbers")]
TwoIds = Annotated[list[str], _two("ids")]
Wrap = Literal["clockwise", "counter_clockwise"]


class Record(BaseModel):
    """An object whose unknown keys are kept, and warned of."""

    model_config = ConfigDict(strict=True, extra="allow", allow_inf_nan=False, defer_build=True)

    @classmethod
    def attributes(cls) -> dict[str, str]:
        """The attribute for each of the file's keys."""
        return {field.alias or name: name for name, field in cls.model_fields.items()}


class Closed(Record):
    """An object whose unknown keys are errors."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, content: Any) -> Any:
        for key in content if isinstance(content, dict) else ():
            if key not in (known := cls.attributes()):
                hint = suggest(key, known, backticked)
                raise ValueError(f"unknown field {backticked(key)}. {hint}")
        return content


class Choice(Record):
    """An object with exactly one key, which names its kind."""

    refused: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _check_kind(cls, content: Any) -> Any:
        if not isinstance(content, dict) or len(content) != 1:
            kinds = ", ".join(map(backticked, cls.attributes()))
            raise ValueError(f"found {shown(content)}. Write an object with one key of {kinds}.")
        ((kind, inside),) = content.items()
        if kind in cls.refused:
            raise UnsupportedError(kind)
        if kind not in cls.attributes():
            hint = suggest(kind, cls.attributes(), backticked)
            raise ValueError(f"unknown variant {backticked(kind)}. {hint}")
        if inside is None:
            raise ValueError(f"`{kind}` is null. Write its value.")
        return content

    @property
    def kind(self) -> str:
        (kind,) = self.model_fields_set
        return kind

    @property
    def inside(self) -> Any:
        return getattr(self, self.kind)


class HalfPlane(Record):
    normal: Vector
    offset: Number


class Shape(Choice):
    """A body's `shape` has one of these keys.

    Attributes:
        circle: The radius, or 0 for a point. Two points collide as if 1e-6 m wide together.
        rectangle: The width and the height.
        polygon: 3 to 200 vertices, in either direction. It may be concave. Its centre of mass is
            its centroid: results give that point, and every `local` or `point` starts from it.
        halfplane: `{normal, offset}` in world coordinates. It is solid behind the normal.
    """

    refused = ("track",)
    circle: Number | None = None
    rectangle: Vector | None = None
    polygon: list[Vector] | None = None
    halfplane: HalfPlane | None = None


class Body(Closed):
    """An entry of `bodies`. All bodies collide, unless a pin or a rod joins them directly.

    Attributes:
        id: Any text but the empty one.
        kind: `rigid`; `particle`, which keeps its angle; or `static`, which never moves.
        mass: Needed unless it is static.
        position: The origin of the frame that the shape is drawn in.
        angle: That frame's angle.
        velocity: Of the centre of mass.
        friction: Static, then kinetic. A pair takes the larger of each, and a static coefficient
            below the kinetic one is raised to it.
        restitution: A pair takes the smaller. Above 1, a bounce gains energy.
        inertia: About the centre of mass. If absent, that of a uniform sheet.
        charge: Refused, unless it is 0.
        magnet: Refused.
        magnetisable: Refused.
    """

    id: str
    kind: Literal["particle", "rigid", "static"]
    shape: Shape
    mass: Number | None = None
    position: Vector = [0.0, 0.0]
    angle: Number = 0.0
    velocity: Vector = [0.0, 0.0]
    angular_velocity: Number = 0.0
    friction: Vector = [0.0, 0.0]
    restitution: Number = 1.0
    inertia: Number | None = None
    charge: float | None = None
    magnet: Any = None
    magnetisable: Any = None

    @field_validator("friction", "restitution", mode="before")
    @classmethod
    def _default_if_null(cls, value: Any, info: Any) -> Any:
        return cls.model_fields[info.field_name].default if value is None else value

    @field_validator("charge", "magnet", "magnetisable")
    @classmethod
    def _refuse(cls, value: Any, info: Any) -> Any:
        if value not in (None, 0):
            raise UnsupportedError(info.field_name)
        return value


class BodyPoint(Record):
    id: str
    local: Vector = [0.0, 0.0]


class Anchor(Choice):
    """The ends `a` and `b` of a spring, pin or rod each have one of these keys.

    Attributes:
        fixed: A point in the world.
        body: `{id, local}`: a body, and optionally a point on it.
    """

    fixed: Vector | None = None
    body: BodyPoint | None = None


class OnBody(Record):
    body: str


class Between(Record):
    a: Anchor
    b: Anchor


class Applied(OnBody):
    force: Vector
    point: Vector = [0.0, 0.0]
    start: Number | None = Field(None, alias="from")
    until: Number | None = None


class Torque(OnBody):
    torque: Number


class Spring(Between):
    stiffness: Number
    rest_length: Number | None = None
    pushes_only: bool = False


class Drag(OnBody):
    coefficient: Number


class Driving(OnBody):
    amplitude: Vector
    angular_frequency: Number
    phase: Number = 0.0


class FixedMass(Closed):
    at: Vector
    mass: Number


class Gravitation(Record):
    constant: Number
    fixed: list[FixedMass] | None = None


class Force(Choice):
    """An entry of `forces` has one of these keys.

    Attributes:
        applied: A force that is constant in the world frame, between the times `from` and `until`.
        torque: A constant couple.
        spring: Hooke's law. The stiffness may be negative. An absent `rest_length` is measured.
        linear_drag: Against the velocity, in proportion to the speed.
        quadratic_drag: The same, in proportion to its square.
        driving: A cosine in time. The `amplitude` is a vector.
        gravitation: Newton's law, among the moving bodies and from the `fixed` list of `{at,
            mass}`.
    """

    refused = ("electrostatics", "electric_field", "magnetic_field", "magnetostatics")
    applied: Applied | None = None
    torque: Torque | None = None
    spring: Spring | None = None
    linear_drag: Drag | None = None
    quadratic_drag: Drag | None = None
    driving: Driving | None = None
    gravitation: Gravitation | None = None


class Rod(Between):
    length: Number | None = None


class Slot(OnBody):
    origin: Vector
    direction: Vector
    local: Vector = [0.0, 0.0]


class FixedAngle(OnBody):
    angle: Number


class Attach(OnBody):
    local: Vector = [0.0, 0.0]


class Pulley(Record):
    center: Vector
    radius: Number
    wrap: Wrap


class Wheel(OnBody):
    radius: Number
    wrap: Wrap


class Node(Choice):
    """A rope's node has one of these keys. `wrap` is `clockwise` or `counter_clockwise`.

    Attributes:
        attach: At an end, a knot on a body. Elsewhere, a ring that the rope slides through.
        peg: The same, at a point fixed in the world.
        pulley: A fixed, frictionless circle. It cannot be an end.
        wheel: A circle on a body, which the rope grips. At an end it is a drum.
    """

    attach: Attach | None = None
    peg: Vector | None = None
    pulley: Pulley | None = None
    wheel: Wheel | None = None


class Rope(Record):
    nodes: list[Node]
    length: Number | None = None


class Constraint(Choice):
    """An entry of `constraints` has one of these keys.

    Attributes:
        pin: Keeps two points together.
        rod: Keeps two points at a distance. An absent `length` is measured.
        slot: Keeps a point of a body on a fixed line.
        fixed_angle: Keeps a body at an angle.
        rope: Keeps the path through its `nodes` no longer than `length`, which is measured if
            absent. That counts the straight strands and the arcs on pulleys, but not those on
            wheels. Any slack lies after the last wheel that the rope passes over.
    """

    pin: Between | None = None
    rod: Rod | None = None
    slot: Slot | None = None
    fixed_angle: FixedAngle | None = None
    rope: Rope | None = None


class World(Record):
    gravity: Vector
    dt: Number


class Answer(Record):
    name: str
    value: Number


class View(Record):
    center: Vector
    half_height: Number
    half_width: Number | None = None


class Syllabus(Record):
    grade: Whole = Field(alias="class")
    chapter: Any
    topic: str


class Trigger(Choice):
    """The `when` of a finish rule has one of these keys.

    Attributes:
        contact: Two ids. It is met when they first come together.
        separation: Two ids. It is met when they first part.
        time: It is met when the clock reaches these seconds.
        rest: It is met when no body has exceeded 0.001 m/s or rad/s for these seconds. Its time is
            when that began.
    """

    contact: TwoIds | None = None
    separation: TwoIds | None = None
    time: Number | None = None
    rest: Number | None = None


class FinishRule(Closed):
    when: Trigger
    hold: Number = 0.0


class Surface(Closed):
    centre: Vector
    radius: Number


class Scene(Closed):
    """The top level of the file.

    Attributes:
        version: The number 1.
        world: `gravity`, and the time step `dt`.
        bodies: At least one.
        ignore_collisions: Pairs of ids that pass through each other.
        focus: For display: the body that graphs show.
        answers: A list of `{name, value}`, which `scene.answers()` returns.
        view: For display: the `center`, `half_height` and optional `half_width` of the picture.
        description: For display.
        syllabus: For display: `class`, `chapter` and `topic`.
        finish: A list of `{when, hold}`: a trigger, and optional seconds to add to its time.
        playback: For display: the speed at which it plays.
        trails: For display: the ids of the bodies that leave one.
        trail_length: For display.
        surface: Checked and saved, but not drawn.
    """

    version: Whole = Field(alias="schema")
    title: str | None = None
    world: World
    bodies: list[Body]
    forces: list[Force] = []
    constraints: list[Constraint] = []
    ignore_collisions: list[TwoIds] = []
    focus: str | None = None
    answers: list[Answer] = []
    view: View | None = None
    description: str | None = None
    syllabus: Syllabus | None = None
    finish: list[FinishRule] = []
    playback: Number | None = None
    trails: list[str] | None = None
    trail_length: Number | None = None
    surface: Surface | None = None


def records(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Record]]:
    """Every object within `value`, itself included, with its path in the file."""
    if isinstance(value, Record):
        yield path, value
        for key, name in value.attributes().items():
            yield from records(getattr(value, name), (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from records(item, (*path, index))
