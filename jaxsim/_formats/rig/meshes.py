"""Rig's meshes, which collide as convex hulls."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from jaxsim._description import Findings, Shape
from jaxsim._formats.meshes import DecompositionError, Hollows, Surface, TriangleMesh, Visitor
from jaxsim._formats.records import Whole
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.entities import Entity, Stage
from jaxsim._math import spatial
from jaxsim._math.hulls import Hull, Solid, span
from jaxsim._math.spatial import Array


class Mesh(schema.Component):
    key = "rig.geometry.mesh"
    positions: list[float]
    mode: Literal["triangles", "lines", "line-strip"]
    indices: list[Whole] = Field([])
    loops: list[Whole] = Field([])
    loop_sizes: list[Whole] = Field([])
    normals: list[float] = Field([])
    texcoords: list[float] = Field([])
    face_colors: list[list[float]] = Field([])
    face_palette: list[Whole] = Field([])


class MeshExtension(schema.Component):
    """How a concave mesh collides. It goes on the entity of the mesh collider.

    Attributes:
        hollows: `auto`, `keep` or `fill`, as in `load`.
        filled_depth: Written when a URDF robot is saved: the mesh is the hull of one that had a
            hollow of this depth. Adding a shape that would fit in there is an error.
    """

    key = "x.jaxsim.mesh"
    hollows: Hollows = "auto"
    filled_depth: float | None = Field(None, gt=0)


class Cut(NamedTuple):
    """A mesh collider, in the mesh's own numbers."""

    hulls: list[Hull]
    solid: Solid | None  # What they weigh as together, if not as themselves.
    remarks: list[str]


def _carrier(entity: Entity, stage: Stage) -> Entity | None:
    collider = entity.get(schema.Collider)
    if collider is None or collider.kind != "mesh":
        return None
    return stage.entities.get(collider.mesh or entity.id)


def colliding_meshes(stage: Stage) -> set[Entity | None]:
    return {_carrier(entity, stage) for entity in stage.entities.values()}


def read_mesh(entity: Entity, stage: Stage, findings: Findings) -> TriangleMesh:
    """That of an entity's mesh collider."""
    carrier = _carrier(entity, stage)
    if carrier is None or (mesh := carrier.get(Mesh)) is None:
        lack = f"{carrier.id!r} has no {Mesh.key}" if carrier else "it names another scene's entity"
        message = f"{lack}. Add a mesh, or name an entity of this scene that has one."
        raise findings.error(entity.place(schema.Collider, "mesh"), message)

    def require(condition: object, field: str, message: str) -> None:
        findings.require(bool(condition), carrier.place(Mesh, field), message)

    count, rest = divmod(len(mesh.positions), 3)
    message = f"found {len(mesh.positions)} numbers. Write x, y and z for each vertex."
    require(count and not rest, "positions", message)
    for field in ("indices", "loops"):
        bad = next((index for index in getattr(mesh, field) if not 0 <= index < count), None)
        require(bad is None, field, f"found {bad}. Write vertex numbers from 0 to {count - 1}.")
    points = np.array(mesh.positions, float).reshape(-1, 3)
    require(np.abs(points).max() < 1e12, "positions", "a number is too large. Keep below 1e12.")
    indices, loops = (np.array(own, int) for own in (mesh.indices, mesh.loops))
    faces = np.zeros((0, 3), int)
    if mesh.mode == "triangles":
        message = f"found {len(indices)} numbers. Write three for each triangle."
        require(len(indices) % 3 == 0, "indices", message)
        if len(indices):
            faces = indices.reshape(-1, 3)
        elif len(loops):
            sizes = mesh.loop_sizes or [len(loops)]
            message = f"they must be 0 or more, and add up to the {len(loops)} numbers of loops."
            require(min(sizes) >= 0 and sum(sizes) == len(loops), "loop_sizes", message)
            faces = _fans(loops, sizes)
        elif count % 3 == 0:  # Otherwise they are loose points.
            faces = np.arange(count).reshape(-1, 3)
    if len(indices) or len(loops):
        used = np.union1d(indices, loops)
        points, faces = points[used], np.searchsorted(used, faces)
    message = "they lie on one line, so they enclose nothing. Use a capsule, or add vertices."
    require(span(points) > 1, "positions", message)
    return _mesh(points.tobytes(), faces.astype(np.int64).tobytes())


def _fans(loops: np.ndarray, sizes: list[int]) -> np.ndarray:
    polygons = np.split(loops, np.cumsum(sizes)[:-1])
    fans = [(own[0], own[i], own[i + 1]) for own in polygons for i in range(1, len(own) - 1)]
    return np.array(fans, int).reshape(-1, 3)


@functools.lru_cache(maxsize=128)  # A document is read again whenever a parameter changes.
def _mesh(points: bytes, faces: bytes) -> TriangleMesh:
    rows = np.frombuffer(points).reshape(-1, 3), np.frombuffer(faces, np.int64).reshape(-1, 3)
    return TriangleMesh([Surface(*rows)])


def _stretch(entity: Entity) -> Array:
    """From a mesh's own numbers to metres, in its entity's axes."""
    return spatial.matmul(spatial.matrix(entity.pose.rotation).T, entity.basis)


def placed_hull(hull: Hull, entity: Entity) -> Hull:
    return hull._replace(vertices=spatial.apply(_stretch(entity), hull.vertices))


def cut_mesh(
    entity: Entity,
    stage: Stage,
    find_visitors: Callable[[], Collection[Visitor]],
    findings: Findings,
) -> Cut:
    """Its scale is plain. What can touch it is only sought if that matters, as a pile has many."""
    mesh = read_mesh(entity, stage, findings)
    more = entity.get(MeshExtension) or MeshExtension.model_construct()
    # Rounded, or each turn of a body would make it another mesh to decompose.
    size = float(f"{abs(stretch := _stretch(entity)).max():.9g}")
    stretch = size * (stretch / size).round(9) + 0.0
    visitors = find_visitors() if more.filled_depth or not mesh.is_made_of_hulls else ()
    fill = f'accept the hull with "{MeshExtension.key}": {{"hollows": "fill"}}.'
    if more.filled_depth and more.hollows != "fill":
        # With a margin, as the pieces of a visitor measure a little otherwise than its file did.
        fits = (
            own.girth.thickness < 1.8 * size * more.filled_depth
            for own in visitors
            if not own.is_kin
        )
        message = (
            "this hull fills a hollow of the mesh that it was made from, and something in the "
            'scene would fit in there. Save the URDF robot again from hollows="keep" or "fill", '
            f"or {fill}"
        )
        findings.require(not any(fits), entity.place(MeshExtension, "filled_depth"), message)
    try:
        hulls, remarks, _ = mesh.pieces(stretch, visitors, more.hollows)
    except DecompositionError as why:
        remedy = f"You can also give it convex parts, or {fill}"
        message = f"its convex hull would fill a hollow. {why} {remedy}"
        raise findings.error(entity.place(schema.Collider, "mesh"), message) from None
    return Cut(hulls, mesh.solid, remarks)


def in_pieces(shape: Shape, entity: Entity, cut: Cut | None) -> list[Shape]:
    """The shapes that an entity's collider becomes. Only a mesh has a `cut`."""
    if cut is None:
        return [shape]
    share = cut.solid and cut.solid._replace(volume=cut.solid.volume / len(cut.hulls))
    share = share and share.stretched(_stretch(entity))
    return [dataclasses.replace(shape, hull=placed_hull(x, entity), solid=share) for x in cut.hulls]
