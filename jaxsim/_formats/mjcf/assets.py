"""The meshes and height fields of a model. Each is read when it is first needed, and once."""

from __future__ import annotations

import functools
import hashlib
import re
from pathlib import Path

import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._description import Findings
from jaxsim._formats import limits
from jaxsim._formats.appearance import Triangles
from jaxsim._formats.confinement import is_file
from jaxsim._formats.meshes.files import Unusable, read_surfaces
from jaxsim._formats.meshes.parts import Surface, joined
from jaxsim._formats.mjcf.frames import direction, from_wxyz
from jaxsim._formats.mjcf.locations import Locations, named_files
from jaxsim._formats.mjcf.meshes import Mesh
from jaxsim._formats.mjcf.parts import Part
from jaxsim._formats.xml_file import Node
from jaxsim._math import spatial
from jaxsim._math.hulls import span

_MOST_NAMED = 3


def _bytes_of(path: Path) -> bytes:
    if path.stat().st_size > limits.MESH_BYTES:
        raise Unusable(f"is too large: the limit is {limits.MESH_BYTES:,} bytes")
    return path.read_bytes()


def _binary_mesh(content: bytes) -> Surface:
    """Four counts, then the vertices, normals, texture coordinates and faces that they count."""
    counts = np.frombuffer(content[:16].ljust(16), "<u4").tolist()
    if len(content) != 16 + np.dot(counts, [12, 12, 8, 12]):
        raise Unusable("cannot be read (its length is not the one that it states)")
    points = np.frombuffer(content, "<f4", 3 * counts[0], 16)
    faces = np.frombuffer(content[len(content) - 12 * counts[3] :], "<i4")
    return Surface(points.reshape(-1, 3), faces.reshape(-1, 3))


def _first_object(text: bytes) -> bytes:
    """An OBJ file without the faces of its later objects and groups."""
    face = re.search(rb"(?m)^[ \t]*f\s", text)
    later = face and re.compile(rb"(?m)^[ \t]*[og]\s").search(text, face.start())
    cut = later.start() if later else len(text)
    return text[:cut] + re.sub(rb"(?m)^[ \t]*f\s.*", b"", text[cut:])


def _check_grid(rows: int, columns: int) -> None:
    if min(rows, columns) < 2 or rows * columns > limits.HEIGHTS:
        most = f"from 2 by 2 to {limits.HEIGHTS:,} in all"
        raise Unusable(f"has {rows:,} by {columns:,} heights, and may have {most}")


def _picture(path: Path) -> np.ndarray:
    from PIL import Image

    try:
        with Image.open(path, formats=["PNG"]) as image:
            _check_grid(image.height, image.width)
            if image.mode.startswith("I"):  # MuJoCo keeps 8 bits of a grey, and only the red.
                return np.array(image)[::-1] >> 8
            return np.array(image.convert("RGBA"))[::-1, :, 0]
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise Unusable(f"cannot be read ({error!s:.60})") from None


def _binary_heights(content: bytes) -> np.ndarray:
    rows, columns = np.frombuffer(content[:8].ljust(8), "<i4").tolist()
    if len(content) != 8 + 4 * rows * columns:
        raise Unusable("cannot be read (its length is not the one that it states)")
    _check_grid(rows, columns)
    return np.frombuffer(content, "<f4", offset=8).reshape(rows, columns)


class Assets:
    """A document hands it on to those that are made from it, as no parameter changes an asset."""

    def __init__(self, locations: Locations) -> None:
        self.locations = locations
        self._meshes: dict[str, Mesh] = {}
        self._heights: dict[str, np.ndarray] = {}

    @functools.cached_property
    def for_show(self) -> Assets:
        """For what is only drawn, so that these hold only what is simulated."""
        shown = Assets(self.locations)
        shown._meshes |= self._meshes
        return shown

    def is_absent(self, asset: Part) -> bool:
        if asset.name in self._meshes:
            return False
        if "builtin" in asset:
            return True
        return bool(asset["file"]) and not is_file(self.locations.path(asset.node))

    def warn_of_missing(self, outer: Node, findings: Findings) -> None:
        paths = ((node, self.locations.path(node, key)) for node, key in named_files(outer))
        if lost := [(node, path.name) for node, path in paths if not is_file(path)]:
            names = ", ".join(name for _, name in lost[:_MOST_NAMED])
            more = f" and {len(lost) - _MOST_NAMED} more" * (len(lost) > _MOST_NAMED)
            findings.warn(lost[0][0].place, f"only for show, and not found: {names}{more}")

    def _path(self, asset: Part) -> Path:
        if not is_file(path := self.locations.path(asset.node)):
            raise Unusable(f"was not found at {path}")
        return path

    def _surface(self, asset: Part, findings: Findings) -> Surface:
        if "builtin" in asset:
            raise Unusable("is a builtin one, and those are not made")
        if not asset["file"]:
            points, faces = (asset.values.get(key, np.zeros(0)) for key in ("vertex", "face"))
            if len(points) % 3 or len(faces) % 3:
                raise Unusable("needs three numbers for each vertex and for each face")
            return Surface(points.reshape(-1, 3), faces.reshape(-1, 3).astype(int))
        if (path := self._path(asset)).suffix.lower() == ".msh":
            return _binary_mesh(_bytes_of(path))
        read = functools.partial(
            read_surfaces, path, functools.partial(findings.error, asset.place)
        )
        whole = joined(surfaces := read())
        if path.suffix.lower() != ".obj" or not surfaces[1:]:
            return whole
        # MuJoCo wraps all of the file's objects in the hull, and weighs only the first.
        return joined([*read(_first_object), Surface(whole.points, whole.faces[:0])])

    def _mesh(self, asset: Part, findings: Findings) -> Mesh:
        points, faces = self._surface(asset, findings)
        if ((faces < 0) | (faces >= len(points))).any():
            raise Unusable("has a face that names a vertex which is not there")
        turn = from_wxyz(direction(asset.vector("refquat"), asset, "refquat", findings))
        points = points.astype(np.float32) - asset.vector("refpos")  # As MuJoCo rounds them.
        points = points @ spatial.matrix(turn) * asset.vector("scale")
        if len(points) < 3 or not (abs(points) < 1e12).all() or span(points) < 2:
            raise Unusable("has no volume, or a vertex that is too far out")
        return Mesh(points, faces, asset["inertia"])

    def mesh(self, asset: Part, findings: Findings) -> Mesh:
        if asset.name not in self._meshes:
            try:
                self._meshes[asset.name] = self._mesh(asset, findings)
            except Unusable as why:
                raise unusable_mesh(asset, why, findings) from None
        return self._meshes[asset.name]

    def triangles(self, asset: Part, findings: Findings) -> Triangles:
        if asset.name not in self._meshes:
            self._meshes[asset.name] = self._mesh(asset, findings)
        return self._meshes[asset.name].triangles

    def _grid(self, asset: Part) -> np.ndarray:
        if asset["file"]:
            path = self._path(asset)
            is_picture = path.suffix.lower() == ".png" or asset["content_type"] == "image/png"
            return _picture(path) if is_picture else _binary_heights(_bytes_of(path))
        _check_grid(*(shape := (asset["nrow"], asset["ncol"])))
        if "elevation" not in asset:
            return np.zeros(shape)
        if len(asset["elevation"]) != np.prod(shape):
            raise Unusable(f"has {len(asset['elevation'])} elevations, and not nrow times ncol")
        return np.reshape(asset["elevation"], shape)[::-1]

    def heights(self, asset: Part, findings: Findings) -> np.ndarray:
        """(rows, columns) from 0 to 1. Rows run along the geom's Y, and columns along its X."""
        if asset.name not in self._heights:
            try:
                if not np.isfinite(grid := self._grid(asset).astype(float)).all():
                    raise Unusable("has a height that is not finite")
            except Unusable as why:
                message = f"the height field {asset.name!r} {why}. Correct it, or remove its geom."
                raise findings.error(asset.place, message) from None
            self._heights[asset.name] = (grid - grid.min()) / (np.ptp(grid) or 1.0)
        return self._heights[asset.name]

    def digest(self) -> str:
        """Of those that have been read."""
        arrays = [own for mesh in self._meshes.values() for own in (mesh.points, mesh.faces)]
        found = hashlib.sha256()
        for array in (*arrays, *self._heights.values()):
            found.update(array.astype(np.float32).tobytes())
        return found.hexdigest()


def unusable_mesh(asset: Part, why: Unusable, findings: Findings) -> SceneError:
    return findings.error(
        asset.place,
        f"the mesh {asset.name!r} {why}. It collides or gives a body its mass, so correct the file "
        'or meshdir. Or give its geoms contype="0" conaffinity="0", and their bodies an '
        "<inertial>.",
    )
