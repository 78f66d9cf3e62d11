"""Scene files, each read into one `Description`."""

from __future__ import annotations

import json
import pathlib
from typing import Any, NamedTuple

from jaxsim._base.errors import likeliest
from jaxsim._description import Findings
from jaxsim._formats import json_file, limits, mjcf, xml_file
from jaxsim._formats.document import Document
from jaxsim._formats.planar import PlanarDocument
from jaxsim._formats.rig import RigDocument
from jaxsim._formats.rig.archive import Archive, unpack
from jaxsim._formats.urdf import UrdfDocument, UrdfOptions, Visuals, to_rig
from jaxsim._formats.world import WorldDocument

# The first of these keys that a document has tells its format.
_MARKS: dict[str, Any] = {"rig": RigDocument, "schema": PlanarDocument, "entities": RigDocument}
_MARKS |= {"mujoco": mjcf.read_content}
_MARKS |= dict.fromkeys(("nodes", "camera", "version"), WorldDocument)
_STARTS = {"<": "XML", "{": "JSON"}
_SUFFIXES = {".urdf": "XML", ".xacro": "XML", ".xml": "XML", ".mjcf": "XML", ".rigz": "ZIP"}


class Wrapping(NamedTuple):
    """What a file held besides its document. It passes on to every scene made from that."""

    archive: Archive = Archive()
    warnings: tuple[str, ...] = ()  # Of importing it, which the document alone would not repeat.
    visuals: Visuals | None = None  # Of a URDF robot.


def _refuse(findings: Findings, formats: str, **given: bool) -> None:
    for option, is_given in given.items():
        message = f"this option is for {formats}, and this is not one. Leave it out."
        findings.require(not is_given, option, message)


def read(content: Any, findings: Findings, *, rigid: bool = False) -> Document:
    """The document of parsed JSON."""
    if isinstance(content, dict):
        problem = "missing field `schema`"
        reader = next((reader for key, reader in _MARKS.items() if key in content), None)
        if reader is WorldDocument:
            return WorldDocument(content, findings, rigid=bool(rigid))
        if reader is not None:
            _refuse(findings, "World scenes", rigid=rigid)
            document: Document = reader(content, findings)
            return document
        for mark in ("schema", "entities", "version"):
            if near := likeliest(mark, content):
                message = f"missing field `{mark}`. Is `{near}` meant for it?"
                raise findings.error("$", f"{json_file.INVALID}: {message}")
    else:
        problem = f"found {json_file.shown(content)}"
    raise findings.error(
        "$",
        f'{json_file.INVALID}: {problem}. It is not a planar scene, which has "schema": 1, '
        'not a World scene, which has "version": 1 and "nodes", '
        'and not a Rig document, which has the keys "rig" and "entities".',
    )


def _kind(content: bytes, suffix: str, findings: Findings) -> str:
    """By how it starts. Failing that, the name chooses which reader says what is wrong."""
    start = content[:4096].decode(json.detect_encoding(content), "ignore").lstrip()
    kind = _STARTS.get(start[:1]) or _SUFFIXES.get(suffix.lower(), "JSON")
    if not start and len(content) <= 4096:
        fault = json_file.INVALID if kind == "JSON" else f"invalid {kind}"
        raise findings.error("line 1, column 1", f"{fault}: the file is empty. Export it again.")
    return "ZIP" if content.startswith(b"PK") else kind


def read_file(
    path: pathlib.Path,
    findings: Findings,
    rigid: bool,
    robot: UrdfOptions,
    keyframe: str | int | None,
) -> tuple[Document, Wrapping]:
    """The document of a JSON, ZIP or XML file, and whatever else the file holds."""
    with path.open("rb") as file:
        content, archive = file.read(limits.ARCHIVE_BYTES + 1), Archive()
    given = {"drives": robot.drives is not None, "hollows": robot.hollows != "auto"}
    if (kind := _kind(content, path.suffix, findings)) == "XML":
        _refuse(findings, "World scenes", rigid=rigid)
        outer = xml_file.parse(content, findings)
        if outer.tag == "mujoco":
            _refuse(findings, "URDF robots", **robot._asdict() | given)
            return mjcf.read_xml(outer, path.parent, keyframe, findings), Wrapping()
        _refuse(findings, "MJCF files", keyframe=keyframe is not None)
        translated = to_rig(outer, path.parent, findings, robot)
        wrapping = Wrapping(
            Archive(), tuple(findings.warnings), Visuals(outer, path.parent.resolve())
        )
        return UrdfDocument(translated, findings), wrapping
    _refuse(findings, "URDF robots", **robot._asdict() | given)
    _refuse(findings, "MJCF files", keyframe=keyframe is not None)
    source = findings.source
    if kind == "ZIP":
        content, archive = unpack(content, findings)
        source += f": {archive.name}"
    return read(json_file.parse(content, source), findings, rigid=rigid), Wrapping(archive)
