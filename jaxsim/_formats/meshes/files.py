"""Reading the mesh files that a robot names."""

from __future__ import annotations

import io
import json
import urllib.parse
import xml.sax
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._formats import limits
from jaxsim._formats.confinement import is_file
from jaxsim._formats.meshes.parts import Surface
from jaxsim._math.hulls import span

_FORMATS = ("stl", "obj", "ply", "off", "glb", "gltf", "dae")
_Y_UP_TO_Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


class Unusable(Exception):
    """Why an element gives no shape."""


def _buffers(content: bytes, folder: Path) -> dict[str, Path]:
    """The files in which a glTF file keeps its numbers."""
    names = (own.get("uri", "data:") for own in json.loads(content).get("buffers", ()))
    found = {x: folder / urllib.parse.unquote(x) for x in names if not x.startswith("data:")}
    if lost := [name for name, path in found.items() if not is_file(path)]:
        raise Unusable(f"keeps its vertices in {lost[0]!r}, which was not found beside it")
    return found


def _load(content: bytes, kind: str, others: dict[str, bytes], is_painted: bool) -> Any:
    import defusedxml.sax
    import trimesh

    if kind == "dae":  # Its reader would expand XML entities.
        defusedxml.sax.parseString(content, xml.sax.ContentHandler())
    # A binary STL file states its length, and may be padded. Text there would state gigabytes.
    end = 84 + 50 * int.from_bytes(content[80:84], "little")
    if kind == "stl" and end <= len(content):
        content = content[:end]
    elif kind in ("stl", "obj", "off", "gltf"):  # Only names and comments can be other than ASCII.
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()
        content = text.expandtabs(1).encode()
    options: dict[str, Any] = {"split_objects": True, "split_groups": True} if kind == "obj" else {}
    # Given only bytes, trimesh cannot follow the mesh to any further file.
    options |= {"resolver": others} if others else {}
    options["skip_materials"] = not is_painted
    return trimesh.load(io.BytesIO(content), kind, force="scene", process=False, **options)


def _surface(part: Any, kind: str) -> Surface:
    points = np.array((part.convert_units("meters") if kind == "dae" else part).vertices)
    faces = np.array(getattr(part, "faces", ()), int).reshape(-1, 3)
    return Surface(points @ _Y_UP_TO_Z_UP.T if kind in ("glb", "gltf") else points, faces)


def read_surfaces(
    path: Path, refusal: Callable[[str], SceneError], excerpt: Callable[[bytes], bytes] = bytes
) -> list[Surface]:
    """`refusal` words the error for a file past a limit, and `excerpt` picks what to read of it."""
    return [surface for _, surface in read_objects(path, refusal, excerpt)]


def read_objects(
    path: Path,
    refusal: Callable[[str], Exception],
    excerpt: Callable[[bytes], bytes] = bytes,
    materials: dict[str, bytes] | None = None,
) -> list[tuple[Any, Surface]]:
    """Each as trimesh has it too. It has colours if `materials` is given: any files of them."""

    def limit(amount: int, most: int, what: str) -> None:
        if amount > most:
            message = f"{path.name!r} is too large: the limit is {most:,} {what}. Simplify it."
            raise refusal(message)

    if (kind := path.suffix[1:].lower()) not in _FORMATS:
        raise Unusable(f"is in no format that is read ({', '.join(_FORMATS)})")
    limit(path.stat().st_size, limits.MESH_BYTES, "bytes")
    try:
        if (content := path.read_bytes()).startswith(b"version https://git-lfs"):
            raise Unusable("is only a pointer to Git LFS (`git lfs pull` fetches the file)")
        content = excerpt(content)
        # Text has a vertex to a line, and is too slow to parse for them to be counted afterwards.
        limit(content.count(b"\n"), limits.MESH_VERTICES, "lines")
        buffers = _buffers(content, path.parent) if kind == "gltf" else {}
        limit(sum(own.stat().st_size for own in buffers.values()), limits.MESH_BYTES, "bytes")
        others = {name: own.read_bytes() for name, own in buffers.items()} | (materials or {})
        scene = _load(content, kind, others, materials is not None)
        placed = [scene.geometry[scene.graph[node][1]] for node in scene.graph.nodes_geometry]
        limit(sum(len(part.vertices) for part in placed), limits.MESH_VERTICES, "vertices")
        parts = scene.dump()
        surfaces = [_surface(part, kind) for part in parts]
    except (SceneError, Unusable):
        raise
    except Exception as error:  # Each format's reader fails in ways of its own.
        raise Unusable(f"cannot be read ({error!s:.60})") from None
    points = np.concatenate([np.zeros((0, 3)), *(own.points for own in surfaces)])
    if not len(points) or not (abs(points) < 1e12).all():
        raise Unusable("cannot be read (it is cut short, has no vertices, or one is not finite)")
    if any(((own.faces < 0) | (own.faces >= len(own.points))).any() for own in surfaces):
        raise Unusable("cannot be read (a face names a vertex that is not there)")
    if span(points) < 2:
        raise Unusable("has no volume")
    return list(zip(parts, surfaces, strict=True))
