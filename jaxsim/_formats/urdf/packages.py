"""Finding the files that a robot names, as ROS does. Nothing is fetched from a network.

A package is a folder whose `package.xml` states its name, or else a folder of that name. The first
with such a manifest hides any later one. The search goes through:

1. The folders that hold the URDF file.
2. All folders below those of `ROS_PACKAGE_PATH`, except hidden ones, those within a package and
   those with a `CATKIN_IGNORE` file.
3. `name`, `src/name` and `share/name` below the folders of `AMENT_PREFIX_PATH`, and below those
   that hold the file.
4. The packages beside the file's own.

A download may have lost both its name and its manifest. So the file's folder or one of its two
parents stands in for a package that is nowhere, with a warning unless it is named like `name-main`.
It never does if it is, or could be, another package that the file names.
"""

from __future__ import annotations

import functools
import os
import re
import urllib.parse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from jaxsim._formats.confinement import is_file, is_reachable, upload_folder
from jaxsim._formats.meshes.files import Unusable

_BRANCH = r"-(main|master|(\w+-)?devel|v?\d[\d.]*)"  # What an archive adds to its folder's name.
_LOCAL = ("", "file", "package")  # Schemes.
_MOST_PARTS = 50  # Of a path, that are tried in an upload.
_IGNORED = {"CATKIN_IGNORE", "COLCON_IGNORE", "AMENT_IGNORE"}


class Found(NamedTuple):
    path: Path
    doubt: str = ""  # What was assumed, if it may well be another file than was meant.


def _listed(variable: str) -> list[Path]:
    entries = "" if upload_folder() else os.environ.get(variable, "")
    return [Path(entry) for entry in entries.split(os.pathsep) if entry]


def _declared(folder: Path) -> str | None:
    """The name of the package that this folder is, if it has a manifest."""
    from defusedxml import ElementTree

    if not is_file(manifest := folder / "package.xml"):
        return folder.name if is_file(folder / "manifest.xml") else None
    try:
        return str(ElementTree.parse(manifest).findtext("{*}name") or folder.name).strip()
    except (OSError, SyntaxError, ValueError, LookupError):  # One bad package hides no other.
        return folder.name


def _crawl(top: Path) -> Iterator[Path]:
    """The folders at and below this one. None within a package counts."""
    seen = set()
    for name, folders, files in os.walk(top, followlinks=True):
        is_skipped = (real := os.path.realpath(name)) in seen or not _IGNORED.isdisjoint(files)
        is_last = not {"package.xml", "manifest.xml", "rospack_nosubdirs"}.isdisjoint(files)
        seen.add(real)
        folders[:] = [] if is_skipped or is_last else sorted(x for x in folders if x[0] != ".")
        if not is_skipped:
            yield Path(name)


def _split(filename: str) -> tuple[str, str, str]:
    """Its scheme, its package if it has one, and its path."""
    scheme, _, rest = filename.replace("\\", "/").rpartition("://")
    if scheme not in ("package", "model"):
        return scheme, "", rest
    name, _, rest = rest.lstrip("/").partition("/")
    return "package", name, rest


def _file_in(bases: Iterable[Path], rest: str) -> Path | None:
    paths = (base / own for base in bases for own in (rest, urllib.parse.unquote(rest)))
    return next(filter(is_file, paths), None)


class MeshFinder:
    """For a URDF file in `folder`, which names these `filenames`."""

    def __init__(self, folder: Path, filenames: Iterable[str]) -> None:
        self._above = [*filter(is_reachable, [folder.resolve(), *folder.resolve().parents])]
        self._named = {name for _, name, _ in map(_split, filenames) if name}
        self._homes = functools.cache(self._find_homes)

    @functools.cached_property
    def _on_package_path(self) -> list[tuple[Path, str | None]]:
        tops = _listed("ROS_PACKAGE_PATH")
        return [(folder, _declared(folder)) for top in tops for folder in _crawl(top)]

    def _candidates(self, name: str) -> Iterator[Path]:
        """The likeliest first."""
        yield from self._above
        yield from (folder for folder, declared in self._on_package_path if declared == name)
        yield from (folder for folder, _ in self._on_package_path if folder.name == name)
        for place in [*_listed("AMENT_PREFIX_PATH"), *self._above]:
            yield place
            yield from (place / within / name for within in ("", "src", "share", f"{name}/share"))
        if own := next(filter(_declared, self._above), None):
            yield from sorted(own.parent.glob("*/"))

    def _find_homes(self, name: str) -> list[Path]:
        """Folders of this name, as far as the first whose manifest says that it is the package."""
        found: list[Path] = []
        for folder in filter(is_reachable, self._candidates(name)):
            if _declared(folder) == name:
                return [*(own for own in found if not _declared(own)), folder]
            if folder.name == name and os.path.isdir(folder):  # noqa: PTH112
                found.append(folder)
        return found

    def _in_renamed_download(self, name: str, rest: str) -> Found | None:
        """A download seldom keeps the package's name, and may lack its manifest."""
        if any(map(_declared, self._homes(name))) or any(map(_declared, self._above)):
            return None
        if (path := _file_in(self._above[:3], rest)) is None:
            return None
        folder = next(base for base in self._above if _file_in([base], rest))
        if re.fullmatch(re.escape(name) + _BRANCH, folder.name):
            return Found(path)
        if self._homes(name):
            return None
        if any(folder in (self._homes(own) or [folder]) for own in self._named - {name}):
            return None  # It is another of the robot's packages, or could as well be.
        return Found(path, f"no package {name!r} was found, so {folder.name!r} is taken for it")

    def _in_upload(self, filename: str, top: Path) -> Found:
        """An upload may be cut from anywhere in a package, so the start of a path may be lost."""
        parts = _split(filename)[2].split("/")[-_MOST_PARTS:]
        for tail in ("/".join(parts[start:]) for start in range(len(parts))):
            if path := _file_in(self._above, tail):
                own = path.resolve().relative_to(top)
                doubt = f"{filename!r} was not found, so {own.as_posix()!r} is taken for it"
                is_sure = len(own.parts) > 1 and tuple(parts[-len(own.parts) :]) == own.parts
                return Found(path, "" if is_sure else doubt)
        raise Unusable("was not found")

    def find(self, filename: str) -> Found:
        try:
            return self._as_named(filename)
        except Unusable:
            if (top := upload_folder()) is None or _split(filename)[0] not in _LOCAL:
                raise
            return self._in_upload(filename, top)

    def _as_named(self, filename: str) -> Found:
        scheme, name, rest = _split(filename)
        if scheme == "package":
            homes = self._homes(name)
            if path := _file_in(homes, rest):
                return Found(path)
            if found := self._in_renamed_download(name, rest):
                return found
            if homes:
                raise Unusable(f"was not found in {os.fspath(homes[-1])!r}")
            remedy = f"Put the file inside or beside {name!r}, or list that in ROS_PACKAGE_PATH"
            raise Unusable(f"was not found. {remedy}")
        if scheme not in _LOCAL:
            raise Unusable("is not a local file, and nothing is downloaded")
        if path := _file_in([Path()] if Path(rest).is_absolute() else self._above[:2], rest):
            return Found(path)
        raise Unusable("was not found. A relative path starts at the file's folder")
