"""A link's `<collision>` elements, as the components of Rig colliders."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from jaxsim._base.errors import suggest
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.meshes import Mesh, wrap
from jaxsim._formats.urdf.elements import Element
from jaxsim._formats.urdf.masses import Components
from jaxsim._formats.urdf.meshes import Unusable, find_mesh, read_mesh
from jaxsim._formats.urdf.posing import transform
from jaxsim._formats.urdf.robot import Link, read_origin
from jaxsim._math import hulls
from jaxsim._math.spatial import Pose

_KINDS = ("box", "sphere", "cylinder", "capsule", "mesh")


def _y_to_z() -> Pose:
    return Pose(np.zeros(3), np.array([0.5**0.5, 0, 0, 0.5**0.5]))


def floor() -> Components:
    slab = {"kind": "box", "halfExtents": [1000.0, 0.5, 1000.0], "offset": [0.0, -0.5, 0.0]}
    return {
        schema.Transform.key: transform(_y_to_z()),
        schema.Collider.key: slab,
        schema.ColliderExtension.key: {"kind": "halfspace"},
    }


def _primitive(kind: str, shape: Element) -> Components:
    if kind == "box":
        sizes = shape.amounts("size", 3)
        found: Components = {schema.Collider.key: {"halfExtents": [side / 2 for side in sizes]}}
    else:
        sizes = shape.amounts("radius")
        found = {schema.Collider.key: {"radius": sizes[0]}}
    if kind == "capsule":  # Its length leaves out the caps.
        found[schema.Collider.key]["height"] = shape.amounts("length")[0] + 2 * sizes[0]
    if kind == "cylinder":
        sizes += shape.amounts("length")
        found[schema.Collider.key] |= {"kind": "capsule", "height": sizes[1]}
        found[schema.ColliderExtension.key] = {"kind": "cylinder"}
    if min(sizes) == 0:
        raise Unusable("has no volume")
    return found


def _hull(link: Link, path: Path, shape: Element) -> hulls.Hull:
    points, triangles = read_mesh(path, shape)
    if hulls.span(points) < 2:
        raise Unusable("has no volume")
    hull, remarks = wrap(points, triangles)
    if remarks:
        shape.findings.warn(link.name, f"{path.name}: {'; '.join(remarks)}")
    return hull


class ShapeReader:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._hulls: dict[Path, hulls.Hull] = {}

    def _mesh(self, link: Link, shape: Element, filename: str) -> Components:
        count = 1 if len(shape.unread.get("scale", "").split()) == 1 else 3
        scale = np.broadcast_to(shape.numbers("scale", count, "1 1 1"), 3)
        if not scale.all():
            raise Unusable("has no volume")
        if (path := find_mesh(filename, self._folder)) not in self._hulls:
            self._hulls[path] = _hull(link, path, shape)
        vertices, faces = self._hulls[path]
        turning = int(np.sign(scale).prod())  # A mirror image has its faces inside out.
        triangles = [
            (face[0], face[i], face[i + 1])[::turning]
            for face in faces
            for i in range(1, len(face) - 1)
        ]
        mesh = {"positions": (vertices * scale).ravel().tolist(), "mode": "triangles"}
        return {schema.Collider.key: {}, Mesh.key: mesh | {"indices": np.ravel(triangles).tolist()}}

    def _read(self, link: Link, collision: Element) -> Components | None:
        pose, geometry = read_origin(collision), collision.one("geometry")
        if not geometry.children:
            raise geometry.error("it holds no shape. Give it one.")
        geometry.drop_repeats(geometry.children)
        shape, warn = geometry.one(geometry.children[0].tag), collision.findings.warn
        kind = shape.tag.rpartition(":")[2]  # Drake writes <drake:capsule>.
        filename = shape.text("filename") if kind == "mesh" else ""
        try:
            if kind not in _KINDS:
                shape.unread.clear()
                raise Unusable(f"is no known shape. {suggest(kind, _KINDS)}")
            found = self._mesh(link, shape, filename) if filename else _primitive(kind, shape)
        except Unusable as why:
            warn(
                link.name, f"not simulated: its {f'mesh {filename!r}' if filename else kind} {why}"
            )
            return None
        if kind in ("cylinder", "capsule"):  # Rig's lie along Y, and URDF's along Z.
            pose = pose.then(_y_to_z())
        found[schema.Collider.key] = {"kind": kind} | found[schema.Collider.key]
        return {schema.Transform.key: transform(pose), **found}

    def read(self, link: Link) -> list[Components]:
        return list(filter(None, (self._read(link, own) for own in link.element.all("collision"))))
