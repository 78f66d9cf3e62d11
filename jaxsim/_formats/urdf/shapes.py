"""A link's `<collision>` elements, as the components of Rig colliders."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxsim._base.errors import suggest
from jaxsim._formats.meshes import DecompositionError, Girth, Hollows, TriangleMesh, Visitor, girth
from jaxsim._formats.meshes.files import Unusable, read_surfaces
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.meshes import Mesh, MeshExtension
from jaxsim._formats.urdf.elements import Element
from jaxsim._formats.urdf.masses import Components
from jaxsim._formats.urdf.packages import MeshFinder
from jaxsim._formats.urdf.posing import transform
from jaxsim._formats.urdf.robot import Link, read_origin
from jaxsim._formats.urdf.touching import Reach
from jaxsim._math.hulls import Hull
from jaxsim._math.spatial import Pose

_KINDS = ("box", "sphere", "cylinder", "capsule", "mesh")


def y_to_z() -> Pose:
    return Pose(np.zeros(3), np.array([0.5**0.5, 0, 0, 0.5**0.5]))


def read_scale(mesh: Element) -> np.ndarray:
    count = 1 if len(mesh.unread.get("scale", "").split()) == 1 else 3
    return np.broadcast_to(mesh.numbers("scale", count, "1 1 1"), 3)


def floor() -> Components:
    slab = {"kind": "box", "halfExtents": [1000.0, 0.5, 1000.0], "offset": [0.0, -0.5, 0.0]}
    return {
        schema.Transform.key: transform(y_to_z()),
        schema.Collider.key: slab,
        schema.ColliderExtension.key: {"kind": "halfspace"},
    }


class _Primitive(NamedTuple):
    components: Components
    girth: Girth


class _MeshFile(NamedTuple):
    element: Element
    path: Path
    mesh: TriangleMesh
    scale: np.ndarray  # (3,)

    @property
    def girth(self) -> Girth:
        return girth(self.mesh.hull.vertices * self.scale)


class _Missing(NamedTuple):
    element: Element
    what: str  # As in "its mesh 'a.stl' was not found".


class _Collision(NamedTuple):
    pose: Pose
    shape: _Primitive | _MeshFile | _Missing


def _primitive(kind: str, shape: Element) -> _Primitive:
    fields: dict[str, Any] = {"kind": kind}
    found = {schema.Collider.key: fields}
    if kind == "box":
        widths = shape.amounts("size", 3)
        fields["halfExtents"] = [side / 2 for side in widths]
    else:
        (fields["radius"],) = shape.amounts("radius")
        widths = [2 * fields["radius"]] * 3
    if kind == "capsule":  # Its length leaves out the caps.
        fields["height"] = widths[2] = shape.amounts("length")[0] + widths[0]
    if kind == "cylinder":
        (widths[2],) = shape.amounts("length")
        fields |= {"kind": "capsule", "height": widths[2]}
        found[schema.ColliderExtension.key] = {"kind": "cylinder"}
    if widths.count(0) == 1:
        raise Unusable("has no volume. Give it a thickness")
    return _Primitive(found, Girth(*sorted(widths)))


def _drawn(hulls: list[Hull], scale: np.ndarray) -> dict[str, Any]:
    """A Rig mesh with each hull as a part."""
    turning = int(np.sign(scale).prod())  # A mirror image has its faces inside out.
    positions: list[float] = []
    indices: list[int] = []
    for vertices, faces in hulls:
        fans = [(own[0], own[i], own[i + 1]) for own in faces for i in range(1, len(own) - 1)]
        indices += (np.array(fans)[:, ::turning] + len(positions) // 3).ravel().tolist()
        positions += (vertices * scale).ravel().tolist()
    return {"positions": positions, "mode": "triangles", "indices": indices}


class ShapeReader:
    """`robot` is the outer element of a file in `folder`."""

    def __init__(
        self, robot: Element, folder: Path, hollows: Mapping[Link, Hollows], skip_missing: bool
    ) -> None:
        named = (own.unread.get("filename", "") for own in robot.descendants() if own.tag == "mesh")
        self._finder = MeshFinder(folder, (name.strip() for name in named))
        self._hollows, self._skip_missing = hollows, skip_missing
        self._meshes: dict[Path, TriangleMesh] = {}
        self._written: dict[tuple[Path, bytes, frozenset[Visitor], Hollows], Components] = {}
        self._doubts: set[str] = set()
        self._reductions: list[tuple[float, str, str]] = []  # Each one's loss, link and remark.

    def _mesh_file(self, link: Link, shape: Element, filename: str) -> _MeshFile | None:
        scale = read_scale(shape)
        if np.count_nonzero(scale) < 2:
            return None
        if not scale.all():
            raise Unusable("has no volume. Give it a scale other than 0")
        path, doubt = self._finder.find(filename)
        if doubt and doubt not in self._doubts:
            self._doubts.add(doubt)
            shape.findings.misspelt(link.name, doubt)
        if path not in self._meshes:
            self._meshes[path] = TriangleMesh(read_surfaces(path, shape.error))
        return _MeshFile(shape, path, self._meshes[path], scale)

    def _collision(self, link: Link, collision: Element) -> _Collision | None:
        pose, geometry = read_origin(collision), collision.one("geometry")
        if not geometry.children:
            raise geometry.error("it holds no shape. Give it one.")
        geometry.drop_repeats(geometry.children)
        element = geometry.one(geometry.children[0].tag)
        kind = element.tag.rpartition(":")[2]  # Drake writes <drake:capsule>.
        filename = element.text("filename") if kind == "mesh" else ""
        what = f"its mesh {filename!r}" if filename else f"its {kind}"
        try:
            if kind not in _KINDS:
                element.unread.clear()
                raise Unusable(f"is no known shape. {suggest(kind, _KINDS)}")
            shape = (
                self._mesh_file(link, element, filename) if filename else _primitive(kind, element)
            )
        except Unusable as why:
            return _Collision(pose, _Missing(element, f"{what} {why}"))
        if shape is None or (isinstance(shape, _Primitive) and not shape.girth.thickness):
            # A point or a line is how files say that a link has no shape.
            element.findings.warn(link.name, f"not simulated: {what} has no volume")
            return None
        # Rig's cylinders and capsules lie along Y, and URDF's along Z.
        return _Collision(pose.then(y_to_z()) if kind in ("cylinder", "capsule") else pose, shape)

    def _leave_out(self, link: Link, shape: _Missing, can_touch: bool) -> None:
        if can_touch and not self._skip_missing:
            raise shape.element.error(
                f"{link.name!r} can touch something, but {shape.what.rstrip('.')}"
                f"{'' if shape.what.endswith('?') else '.'} To go on without such shapes, "
                "load the file with skip_missing=True (--skip-missing)."
            )
        shape.element.findings.warn(link.name, f"not simulated: {shape.what}")

    def _hulls(self, link: Link, shape: _MeshFile, visitors: frozenset[Visitor]) -> Components:
        (element, path, mesh, scale), choice = shape, self._hollows[link]
        try:
            pieces = mesh.pieces(stretch := np.diag(abs(scale)), visitors, choice)
        except DecompositionError as why:
            raise element.error(
                f"the convex hull of {path.name!r} would fill a hollow of {link.name!r}. {why} "
                "You can also export the mesh as convex parts, or accept its hull with "
                'hollows="fill" (--hollows fill).'
            ) from None
        if pieces.loss and len(pieces.remarks) == 1:
            self._reductions.append((pieces.loss, link.name, f"{path.name}: {pieces.remarks[0]}"))
        elif pieces.remarks:
            element.findings.warn(link.name, f"{path.name}: {'; '.join(pieces.remarks)}")
        found = {schema.Collider.key: {"kind": "mesh"}, Mesh.key: _drawn(pieces.hulls, scale)}
        if choice == "auto" and (depth := mesh.hollow_depth(pieces, stretch)):
            found[MeshExtension.key] = {"filledDepth": float(f"{depth:.3g}")}
        return found

    def _components(
        self, link: Link, shape: _Primitive | _MeshFile, visitors: frozenset[Visitor]
    ) -> Components:
        if isinstance(shape, _Primitive):
            return shape.components
        key = shape.path, shape.scale.tobytes(), visitors, self._hollows[link]
        if key not in self._written:
            self._written[key] = self._hulls(link, shape, visitors)
        return {name: dict(fields) for name, fields in self._written[key].items()}

    def read(self, links: list[Link], reach: Reach) -> dict[Link, list[Components]]:
        """How finely a mesh is cut, and whether one may be missing, depends on what it can meet."""
        stated = [
            (link, own)
            for link in links
            for element in link.element.all("collision")
            if (own := self._collision(link, element))
        ]
        shaped = dict.fromkeys(link for link, _ in stated)
        met = {link: [other for other in shaped if reach.meet(link, other)] for link in shaped}
        usable = []
        sizes: dict[Link, set[Girth]] = {link: set() for link in shaped}
        for link, (pose, shape) in stated:
            if isinstance(shape, _Missing):
                self._leave_out(link, shape, bool(met[link]) or link in reach.over_floor)
                continue
            usable.append((link, pose, shape))
            if met[link]:
                sizes[link].add(shape.girth)

        found: dict[Link, list[Components]] = {link: [] for link in links}
        for link, pose, shape in usable:
            visitors = frozenset(
                Visitor(size, reach.are_kin(link, other), link in reach.limbs)
                for other in (met[link] if isinstance(shape, _MeshFile) else ())
                for size in sizes[other]
            )
            placed = {schema.Transform.key: transform(pose)}
            found[link].append(placed | self._components(link, shape, visitors))
        if self._reductions:  # Nearly every mesh of a robot has one, so the worst stands for all.
            (_, name, remark), others = max(self._reductions), len(self._reductions) - 1
            links[0].element.findings.warn(
                name, remark + f" (and less of {others} more)" * bool(others)
            )
        return found
