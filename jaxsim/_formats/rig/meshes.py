"""Rig's meshes, which collide as their convex hulls."""

from __future__ import annotations

import functools
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from jaxsim._description import Findings
from jaxsim._formats.records import Whole
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.entities import Entity, Stage
from jaxsim._math.hulls import MAX_VERTICES, Hull, hull_of, principal_axes, span
from jaxsim._math.spatial import cross, dot

# Each is a share of the mesh's greatest width.
_BACKING = 0.01  # The thickness that a flat mesh is given.
_NOTICED = 1e-3  # A smaller dent or bulge is not worth a warning.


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


class Wrapped(NamedTuple):
    hull: Hull
    remarks: list[str]


def _carrier(entity: Entity, stage: Stage) -> Entity | None:
    collider = entity.get(schema.Collider)
    if collider is None or collider.kind != "mesh":
        return None
    return stage.entities.get(collider.mesh or entity.id)


def colliding_meshes(stage: Stage) -> set[Entity | None]:
    return {_carrier(entity, stage) for entity in stage.entities.values()}


def read_hull(entity: Entity, stage: Stage, findings: Findings) -> Hull:
    """The hull of an entity's mesh collider, in the mesh's own numbers."""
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
    triangles = np.zeros((0, 3, 3))
    if mesh.mode == "triangles":
        message = f"found {len(indices)} numbers. Write three for each triangle."
        require(len(indices) % 3 == 0, "indices", message)
        if len(indices) or not (len(loops) or count % 3):  # Otherwise they are loose points.
            triangles = (points[indices] if len(indices) else points).reshape(-1, 3, 3)
    if len(indices) or len(loops):
        points = points[np.union1d(indices, loops)]
    message = "they lie on one line, so they enclose nothing. Use a capsule, or add vertices."
    require(span(points) > 1, "positions", message)

    hull, remarks = _wrap(points.tobytes(), triangles.tobytes())
    for remark in remarks:
        findings.warn(entity.id, remark)
    return hull


@functools.lru_cache(maxsize=32)  # A document is read again whenever a parameter changes.
def _wrap(point_bytes: bytes, triangle_bytes: bytes) -> Wrapped:
    points, triangles = np.frombuffer(point_bytes), np.frombuffer(triangle_bytes)
    return wrap(points.reshape(-1, 3), triangles.reshape(-1, 3, 3))


def wrap(points: np.ndarray, triangles: np.ndarray) -> Wrapped:
    """The hull of points (N, 3) that are not on one line, and how it differs from their mesh."""
    (axes, widths), solid, remarks = principal_axes(points), points, []
    if flat := span(points) < 3:
        facing = cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        # Without a front, as when it is drawn on both sides, it faces along a positive axis.
        front = dot(facing.sum(axis=0), axes[2]) or axes[2][np.abs(axes[2]).argmax()]
        behind = -np.sign(front) * axes[2] * _BACKING * widths.max()
        solid = np.concatenate([points, points + behind])
        remarks.append(f"its mesh is flat, so it is backed by {_BACKING:.0%} of its width")
    hull = hull_of(solid)
    bulge = hull.heights(points).max() / widths.max()
    if bulge > _NOTICED / 10 and len(hull.vertices) > MAX_VERTICES * 3 // 4:
        remarks.append(
            f"its mesh's hull is reduced to {len(hull.vertices)} vertices, "
            f"which cuts off up to {bulge:.2%} of its width"
        )
    if not flat and len(triangles):
        dent = -hull.heights(triangles.mean(axis=1)).min() / widths.max()
        if dent > _NOTICED:
            remarks.append("its mesh is concave, and collides as its convex hull")
    return Wrapped(hull, remarks)
