"""The World format: its fields, defaults and ranges. Lengths are metres, and angles degrees."""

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
    id: Name
    type: Literal[Solid, "cube"]
    pose: Pose
    size: Size | None = None
    radius: float = Field(0.5, gt=0)

    @property
    def solid(self) -> Solid:
        return "hexahedron" if self.type == "cube" else self.type


class Camera(Record):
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
    dt: float = Field(0.016, gt=0)
    integrator: str = INTEGRATOR
    gravity: Vector = [0.0, -9.81, 0.0]
    ground: Ground = Field(default_factory=lambda: Ground.model_validate({}))
    bodies: list[Body] = []
    solver: SolverState | None = Field(None, validation_alias=SOLVER)


class Scene(Record):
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
