"""The colours that a mesh file gives its triangles. Textures are not read."""

from __future__ import annotations

import codecs
import collections
import functools
import re
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from jaxsim._formats import limits
from jaxsim._formats.appearance import Rgba, Triangles
from jaxsim._formats.confinement import is_file
from jaxsim._formats.meshes.files import Unusable, read_objects
from jaxsim._formats.meshes.parts import joined

_GAMMA = 2.2  # Of sRGB, near enough.


def _libraries(path: Path) -> dict[str, bytes]:
    """The materials of an OBJ file, if they lie beside it."""
    if path.suffix.lower() != ".obj" or path.stat().st_size > limits.MESH_BYTES:
        return {}
    named = re.search(rb"mtllib(.*)", path.read_bytes())
    name = named[1].decode(errors="replace").strip() if named else ""
    beside = path.parent / PureWindowsPath(name).name
    is_usable = is_file(beside) and beside.stat().st_size <= limits.MESH_BYTES
    return {name: beside.read_bytes().removeprefix(codecs.BOM_UTF8)} if is_usable else {}


def _untextured(content: bytes) -> bytes:
    """Of COLLADA, whose reader drops an object if a texture of it names what is not there."""
    content = re.sub(rb"(?s)<newparam\b.{0,1000}?</newparam>", b"", content)
    texture = rb"(?s)<texture\s[^<>]{0,1000}(?:/>|(?<!/)>.{0,2000}?</texture>)"
    return re.sub(texture, b"<color>1 1 1 1</color>", content)


def _paint(part: Any, is_linear: bool) -> Rgba | None:
    """Always opaque, as exporters disagree on which end of COLLADA's transparency is clear."""
    visual = part.visual
    if visual is None or visual.kind is None:
        return None
    stated = visual.material.main_color if visual.kind == "texture" else visual.main_color
    red, green, blue = (np.asarray(stated[:3]) / 255) ** (1 / _GAMMA if is_linear else 1)
    return float(red), float(green), float(blue), 1.0


@functools.lru_cache(maxsize=128)
def _read(
    path: Path, scale: tuple[float, ...], stamp: tuple[int, int]
) -> dict[Rgba | None, Triangles]:
    surfaces = collections.defaultdict(list)
    excerpt = _untextured if path.suffix.lower() == ".dae" else bytes
    for part, surface in read_objects(path, Unusable, excerpt, _libraries(path)):
        if len(surface.faces):
            surfaces[_paint(part, path.suffix.lower() in (".glb", ".gltf"))].append(surface)
    if not surfaces:
        raise Unusable("has no triangles")
    wholes = {paint: joined(own) for paint, own in surfaces.items()}
    return {paint: Triangles(own.points * scale, own.faces) for paint, own in wholes.items()}


def read_painted(path: Path, scale: np.ndarray) -> dict[Rgba | None, Triangles]:
    """Its triangles by their colour. A file is read again only once it has changed."""
    facts = path.stat()
    return _read(path, tuple(scale), (facts.st_mtime_ns, facts.st_size))
