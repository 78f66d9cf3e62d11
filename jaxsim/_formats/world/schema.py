"""The World format: its fields, defaults and ranges. Lengths are metres, and angles degrees.

The manual's tables of fields are made from these docstrings.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag
from pydantic.alias_generators import to_camel

from jaxsim._formats.json_file import KeyPath
from jaxsim._formats.records import Vector, Whole

Solid = Literal["tetrahedron", "hexahedron", "octahedron", "dodecahedron", "icosahedron", "sphere"]
SOLIDS: tuple[Solid, ...] = get_args(Solid)
INTEGRATOR = "semi_implicit_euler"
SOLVER = "x.jaxsim.solver"

Name = Annotated[str, Field(min_length=1)]
Length = Annotated[float, Field(gt=0)]

SIZE_FORMS = ("an edge", "three extents")  # Pydantic puts them in the path of an error.
Size = Annotated[
    Annotated[Length, Tag(SIZE_FORMS[0])]
    | Annotated[list[Length], Field(min_length=3, max_length=3), Tag(SIZE_FORMS[1])],
    Discriminator(lambda size: SIZE_FORMS[isinstance(size, list)]),
]


class Record(BaseModel):
    model_config = ConfigDict(
        strict=True, extra="allow", allow_inf_nan=False, alias_generator=to_camel, defer_build=True
    )


class Pose(Record):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    rx: float = 0.0
    ry: float = 0.0
    rz: float = 0.0


class Node(Record):
    """An entry of `nodes`. A node without a body neither moves nor collides.

    Attributes:
        type: `tetrahedron`, `hexahedron` or `cube`, `octahedron`, `dodecahedron`, `icosahedron` or
            `sphere`.
        pose: The centre `x`, `y`, `z`, and rotations `rx`, `ry`, `rz` about the fixed axes X, then
            Y, then Z. Each is 0 if absent.
        size: A polyhedron's edge, or the [w, h, d] of a box that it is stretched to fill. If
            absent, it fills a 1 m box. For an edge of 1, the five solids in the order above have
            the half-extents 0.354, 0.5, 0.707, 1.309 and 0.809.
        radius: Of a sphere.
    """

    id: Name
    type: Literal[Solid, "cube"]
    pose: Pose
    size: Size | None = None
    radius: float = Field(0.5, gt=0)

    @property
    def solid(self) -> Solid:
        return "hexahedron" if self.type == "cube" else self.type


class Camera(Record):
    """Where pictures look from.

    Attributes:
        kind: It is only kept.
    """

    kind: str | None = None
    eye: Vector = [3.0, 2.0, 5.0]
    target: Vector = [0.0, 0.0, 0.0]
    fov: float = 50.0
    up: Vector = [0.0, 1.0, 0.0]


class Surface(Record):
    restitution: float = 0.4
    friction: float = Field(0.5, ge=0)  # Not in v1: it acts only between rigid solids.


class Ground(Surface):
    y: float = 0.0


class Body(Surface):
    """An entry of `sim.bodies`.

    Attributes:
        restitution: Used as if clamped to [0, 0.6], so above that its gradient is 0.
        friction: Not in v1, and only for rigid solids. A contact takes the mean of its two.
        node_id: Each node has one body at most.
        angular_velocity: Only for rigid solids, in degrees a second about the world's axes.
        shape: `aabb` is the solid's box, kept along the world's axes. `sphere` has the largest
            half-extent as its radius. If absent, it is `sphere` on a sphere, and otherwise `aabb`.
            Rigid solids do not use it.
        awake: If false, it is a fixed obstacle that nothing wakes.
    """

    id: Name
    node_id: str
    mass: float = Field(1.0, gt=0)
    velocity: Vector = [0.0, 0.0, 0.0]
    angular_velocity: Vector = [0.0, 0.0, 0.0]
    shape: Literal["sphere", "aabb"] | None = None
    awake: bool = True


class Contact(Record):
    shapes: Annotated[list[Whole], Field(min_length=2, max_length=2)]
    point: Whole
    force: Vector


class SolverState(Record):
    """Not in v1: `solver_state` has its meaning."""

    checksum: float
    owed: float = Field(ge=0)
    strain: float = Field(ge=0)
    lags: list[Annotated[list[float], Field(min_length=6, max_length=6)]]
    contacts: list[Contact]


class Sim(Record):
    """The physics, under `sim`.

    Attributes:
        dt: The time step, in seconds.
        integrator: A label. Another value gives a warning, and changes nothing.
        ground: A level plane, which exists even if the key is absent. It has a height `y` (0), and
            a `restitution` and `friction` with the defaults of a body's.
        solver: Not in v1. `run.final` writes the contact forces here, and it is safe to delete.
    """

    dt: float = Field(0.016, gt=0)
    integrator: str = INTEGRATOR
    gravity: Vector = [0.0, -9.81, 0.0]
    ground: Ground = Field(default_factory=lambda: Ground.model_validate({}))
    bodies: list[Body] = []
    solver: SolverState | None = Field(None, validation_alias=SOLVER)


class Scene(Record):
    """The top level of the file.

    Attributes:
        version: The number 1.
        nodes: The solids. The list may be empty.
        camera: It may be empty.
        sim: With no bodies the scene is a picture, in which nothing moves.
    """

    version: Any
    title: str | None = None
    nodes: list[Node]
    camera: Camera
    sim: Sim = Field(default_factory=lambda: Sim.model_validate({}))

    def records(self) -> Iterator[tuple[KeyPath, Record]]:
        yield from {(): self, ("camera",): self.camera, ("sim",): self.sim}.items()
        yield ("sim", "ground"), self.sim.ground
        for index, node in enumerate(self.nodes):
            yield ("nodes", index), node
            yield ("nodes", index, "pose"), node.pose
        yield from ((("sim", "bodies", i), body) for i, body in enumerate(self.sim.bodies))

    @property
    def moved(self) -> list[int]:
        """The position in `nodes` of each body's node."""
        positions = {node.id: index for index, node in enumerate(self.nodes)}
        return [positions[body.node_id] for body in self.sim.bodies]
