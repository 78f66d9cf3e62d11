"""A file, a folder or a zip that the page has sent, written to a folder of its own."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath

import pydantic

from jaxsim._base.errors import SceneError
from jaxsim._description import Findings
from jaxsim._formats import limits
from jaxsim._formats.rig.archive import read_members

MOST_BYTES, MOST_FILES = limits.ARCHIVE_BYTES, limits.ARCHIVE_MEMBERS
TOO_LARGE = (
    f"the limits are {MOST_BYTES >> 20} MiB and {MOST_FILES:,} files. "
    "Open a smaller part of it, or give the scene's path to `jaxsim view`."
)
_INDEX = pydantic.TypeAdapter(list[tuple[str, pydantic.NonNegativeInt]])
_XML = r"<(mujoco|robot)[\s>]"
# What marks a scene among files of each ending.
_MARKS = {".urdf": "", ".mjcf": "", ".rig": "", ".rigz": "", ".xml": _XML}
_MARKS |= {".json": r'"(world|entities|nodes|mujoco)"\s*:'}
_INCLUDE = re.compile(r"""<include\s+file\s*=\s*["'](?:[^"']*[/\\])?([^"'/\\]*)["']""")


def split_folder(name: str, content: bytes) -> dict[str, bytes]:
    """The page sends a line of JSON with each file's path and size, and then their bytes."""
    start = content.find(b"\n") + 1
    try:
        index = _INDEX.validate_json(content[:start])
    except pydantic.ValidationError:
        index = []
    if len(index) > MOST_FILES or len(content) - start > MOST_BYTES:
        raise SceneError(f"{name}: {TOO_LARGE}")
    files = {}
    for path, size in index:
        files[path], start = content[start : start + size], start + size
    if start != len(content) or not start:
        raise SceneError(f"{name}: it did not arrive whole. Open it again.")
    return files


def split_zip(name: str, content: bytes) -> dict[str, bytes] | None:
    """None if it is a scene in itself."""
    is_zip = content.startswith(b"PK") or name.lower().endswith(".zip")
    if is_zip and not name.lower().endswith(".rigz"):
        return read_members(content, Findings(name))
    return None


def _composed(path: str) -> str:
    """macOS stores an accent apart from its letter, and the text that names the file does not."""
    return unicodedata.normalize("NFC", path)


def write_files(name: str, files: Mapping[str, bytes], folder: Path) -> None:
    for path, content in files.items():
        if (parts := PureWindowsPath(_composed(path))).anchor or ".." in parts.parts:
            raise SceneError(f"{name}: the path {path!r:.200} leads outside it.")
        try:
            (target := folder.joinpath(*parts.parts)).parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            raise SceneError(f"{name}: {path!r:.200} could not be stored ({why}).") from None


def scenes_among(name: str, files: Mapping[str, bytes]) -> list[str]:
    """Their paths. The first is the likeliest to be meant: one that no other includes."""
    found, included = [], set()
    for own, content in files.items():
        path = PurePosixPath(_composed(own))
        if (mark := _MARKS.get(path.suffix.lower())) is None or path.name.startswith("."):
            continue
        text = content[: limits.XML_BYTES].decode(json.detect_encoding(content), "ignore")
        if re.search(mark, text):
            found.append(path)
            included |= set(_INCLUDE.findall(text))
    if not found:
        remedy = "Open the folder that has the scene's own file in it."
        if any(path.lower().endswith(".xacro") for path in files):
            remedy = "Turn its xacro into URDF first: xacro robot.urdf.xacro > robot.urdf"
        raise SceneError(f"{name}: it holds no scene, of URDF, MJCF, Rig or JSON. {remedy}")

    def rank(path: PurePosixPath) -> tuple[bool, bool, int, int, str]:
        return (
            path.name in included,
            path.stem != "scene",
            len(path.parts),
            len(path.stem),
            path.name,
        )

    return [path.as_posix() for path in sorted(found, key=rank)]
