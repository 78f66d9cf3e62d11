"""The most that a scene file may hold. Each is checked by counting, before the slow work on it."""

from __future__ import annotations

from jaxsim._description import Findings

JSON_BYTES = 64 * 2**20
JSON_VALUES = 2_000_000
JSON_CONTAINERS = 500_000  # Lists and objects, which cost far more to parse than numbers do.
JSON_DEPTH = 100  # Copying and saving a document recurse through it.

XML_BYTES = 16 * 2**20
XML_ELEMENTS = 200_000
XML_DEPTH = 100
INCLUDES = 200  # Files. The three limits above are for an MJCF model with all of them.

ARCHIVE_BYTES = 256 * 2**20  # Packed, and expanded. No scene file is larger.
ARCHIVE_MEMBERS = 10_000

MESH_BYTES = 64 * 2**20
MESH_VERTICES = 5_000_000
HEIGHTS = 4_200_000  # Of one height field.

ENTITIES = 20_000  # Of a Rig document, or nodes of a World scene.
BODIES = 1000  # Static ones count only as shapes.
SHAPES = 2000  # Any two may be a pair, so this bounds the pairs too.
JOINTS = 2000
FORCES = 5000
POLYGON_VERTICES = 200
PLANAR_VERTICES = 20_000  # Of all polygons.


def check(count: int, most: int, what: str, place: str, findings: Findings) -> None:
    if count > most:
        message = f"it has {count:,} {what}, and the limit is {most:,}. Use fewer."
        raise findings.error(place, message)


def check_size(size: int, most: int, what: str, findings: Findings) -> None:
    if size > most:
        message = f"the limit for {what} is {most >> 20} MiB. Simplify or leave out dense meshes."
        raise findings.error("$", message)
