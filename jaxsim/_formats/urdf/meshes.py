"""Finding and reading the mesh files that a robot names. Nothing is fetched from a network."""

from __future__ import annotations

import io
import os
import urllib.parse
import xml.sax
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._formats import limits
from jaxsim._formats.urdf.elements import Element

_FORMATS = ("stl", "obj", "ply", "off", "glb", "dae")


class Unusable(Exception):
    """Why a mesh gives no shape."""


def _listed(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _packages(name: str, above: list[Path]) -> Iterator[Path]:
    """Where a package may be, the likeliest first. `above` is the file's folder and its parents."""
    for place in [*above, *_listed("ROS_PACKAGE_PATH"), *_listed("AMENT_PREFIX_PATH")]:
        if place.name == name:
            yield place
        yield from (place / within / name for within in ("", "src", "share", f"{name}/share"))
    # A download seldom keeps the package's name.
    yield from (place for i, place in enumerate(above) if i < 3 or (place / "package.xml").exists())


def find_mesh(filename: str, folder: Path | None) -> Path:
    above = [] if folder is None else [folder.resolve(), *folder.resolve().parents]
    scheme, _, rest = filename.replace("\\", "/").rpartition("://")
    if scheme in ("package", "model"):
        name, _, rest = rest.lstrip("/").partition("/")
        bases = list(_packages(name, above))
        remedy = f"Put the file inside or beside {name!r}, or list that in ROS_PACKAGE_PATH"
    elif scheme in ("", "file"):
        bases = [Path()] if Path(rest).is_absolute() else above[:2]
        remedy = "A relative path starts at the file's folder"
    else:
        raise Unusable("is not a local file, and nothing is downloaded")
    for path in (base / own for own in (rest, urllib.parse.unquote(rest)) for base in bases):
        if os.path.isfile(path):  # noqa: PTH113, as this one also answers for a forbidden folder.
            return path
    raise Unusable(f"was not found. {remedy}")


def _load(content: bytes, kind: str) -> Any:
    import defusedxml.sax
    import trimesh

    if kind == "dae":  # Its reader would expand XML entities.
        defusedxml.sax.parseString(content, xml.sax.ContentHandler())
    # A binary STL file states its length, and may be padded. Text there would state gigabytes.
    end = 84 + 50 * int.from_bytes(content[80:84], "little")
    if kind == "stl" and end <= len(content):
        content = content[:end]
    elif kind in ("stl", "obj", "off"):  # Only names and comments can be other than ASCII.
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()
        content = text.expandtabs(1).encode()
    # Given only bytes, trimesh cannot follow the mesh to any further file.
    return trimesh.load(
        io.BytesIO(content), kind, force="scene", process=False, skip_materials=True
    )


def read_mesh(path: Path, element: Element) -> tuple[np.ndarray, np.ndarray]:
    """The vertices (V, 3) and triangles (T, 3, 3) of a mesh file, which `element` names."""

    def limit(amount: int, most: int, what: str) -> None:
        if amount > most:
            message = f"{path.name!r} is too large: the limit is {most:,} {what}. Simplify it."
            raise element.error(message)

    if (kind := path.suffix[1:].lower()) not in _FORMATS:
        raise Unusable(f"is in no format that is read ({', '.join(_FORMATS)})")
    limit(path.stat().st_size, limits.MESH_BYTES, "bytes")
    try:
        content = path.read_bytes()
        # Text has a vertex to a line, and is too slow to parse for them to be counted afterwards.
        limit(content.count(b"\n"), limits.MESH_VERTICES, "lines")
        scene = _load(content, kind)
        placed = [scene.geometry[scene.graph[node][1]] for node in scene.graph.nodes_geometry]
        limit(sum(len(part.vertices) for part in placed), limits.MESH_VERTICES, "vertices")
        parts = [part.convert_units("meters") if kind == "dae" else part for part in scene.dump()]
    except SceneError:
        raise
    except Exception as error:  # Each format's reader fails in ways of its own.
        raise Unusable(f"cannot be read ({error!s:.60})") from None
    points = np.concatenate([np.zeros((0, 3)), *(part.vertices for part in parts)])
    if not len(points) or not (abs(points) < 1e12).all():
        raise Unusable("cannot be read (it is cut short, has no vertices, or one is not finite)")
    faced = (part.triangles for part in parts if hasattr(part, "triangles"))
    return points, np.concatenate([np.zeros((0, 3, 3)), *faced])
