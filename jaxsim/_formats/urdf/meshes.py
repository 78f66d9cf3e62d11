"""Finding and reading the mesh files that a robot names. Nothing is fetched from a network."""

from __future__ import annotations

import io
import os
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxsim._formats.urdf.elements import Element

MAX_MESH_BYTES = 64 * 2**20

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


def read_points(path: Path, element: Element) -> np.ndarray:
    """The vertices (V, 3) of a mesh file, which `element` names."""
    import trimesh

    if (kind := path.suffix[1:].lower()) not in _FORMATS:
        raise Unusable(f"is in no format that is read ({', '.join(_FORMATS)})")
    if path.stat().st_size > MAX_MESH_BYTES:
        limit = f"the limit for a mesh is {MAX_MESH_BYTES // 2**20} MiB"
        raise element.error(f"{path.name!r} is too large: {limit}. Simplify it.")
    try:
        # Given only bytes, trimesh cannot follow the mesh to any further file.
        content = io.BytesIO(path.read_bytes())
        scene = trimesh.load(content, kind, force="scene", process=False, skip_materials=True)
        points = np.concatenate([part.vertices for part in scene.dump()])  # type: ignore
    except Exception as error:  # Each format's reader fails in ways of its own.
        raise Unusable(f"cannot be read ({error!s:.60})") from None
    if not np.isfinite(points).all():
        raise Unusable("has a vertex that is not finite")
    return points
