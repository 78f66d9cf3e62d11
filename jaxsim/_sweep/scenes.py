"""The scenes of one sweep, of which some may be bad files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from jaxsim._base.errors import SceneError, warn_caller
from jaxsim._base.files import user_path
from jaxsim._scene.scene import Scene, load, loaded_of

_ENDINGS = (".json", ".rig", ".rigz", ".urdf", ".xml")
_MOST_NAMED = 5


def _files_in(folder: Path) -> dict[str, Path]:
    """Hidden files, and the notes beside a sweep's own table, go unmentioned."""
    files, others, endings = {}, [], ", ".join(_ENDINGS)
    for path in sorted(folder.iterdir()):
        name = path.name.lower()
        if name.startswith(".") or name.endswith(".csv.json"):
            continue
        if name.endswith(_ENDINGS) and not path.is_dir():
            files[path.name] = path
        else:
            others.append(path.name)
    if not files:
        raise SceneError(f"{folder}: no file in it ends in {endings}. Check the path.")
    if others:
        more = f" and {len(others) - _MOST_NAMED} more" * (len(others) > _MOST_NAMED)
        named = ", ".join(others[:_MOST_NAMED])
        warn_caller(f"{folder}: only files that end in {endings} are read, not {named}{more}.")
    return files


def _opened(items: Iterable[Any]) -> Iterator[Any]:
    """With each folder's files in its place."""
    for item in items:
        is_folder = isinstance(item, str | os.PathLike) and user_path(item).is_dir()
        yield from _files_in(user_path(item)).values() if is_folder else [item]


def _labelled(items: Iterable[Any]) -> dict[str, Any]:
    """By the name of its file, or else by its title. Later ones of the same name are numbered."""
    found: dict[str, Any] = {}
    repeats: dict[str, int] = {}
    for item in items:
        name = os.fspath(item) if isinstance(item, os.PathLike) else str(item)
        if isinstance(item, Scene):
            source = loaded_of(item).source
            name = item.title if source.startswith(("<", "scenario '")) else source
        label = name
        while label in found:
            repeats[name] = repeats.get(name, 1) + 1
            label = f"{name} ({repeats[name]})"
        found[label] = item
    return found


def read_scenes(given: Any, read: Callable[[Path], Scene] = load) -> dict[str, Scene | SceneError]:
    """From a folder, a list or a dict. A file that cannot be read is there as its error."""
    items: Mapping[Any, Any] = {}
    if isinstance(given, str | os.PathLike):
        if not (folder := user_path(given)).is_dir():
            fix = "Read one file with jaxsim.load" if folder.exists() else "Check the path"
            raise SceneError(f"{os.fspath(given)}: there is no such folder of scenes. {fix}.")
        items = _files_in(folder)
    elif isinstance(given, Iterable):
        items = given if isinstance(given, Mapping) else _labelled(_opened(given))
    kinds = Scene | SceneError | str | os.PathLike
    if not items or not all(isinstance(item, kinds) for item in items.values()):
        found = "an empty list" if isinstance(given, Iterable) and not items else repr(given)
        raise SceneError(
            f"sweep takes a Scene, a list of scenes or files, or a folder, not {found:.40}."
        )

    def attempt(item: Any) -> Scene | SceneError:
        try:
            return item if isinstance(item, Scene | SceneError) else read(Path(item))
        except SceneError as error:
            return error
        except OSError as error:
            return SceneError(f"{item}: {error.strerror}. Check the path and its permissions.")

    # A file's name need not be Unicode, and a label must be.
    return {
        str(label).encode(errors="backslashreplace").decode(): attempt(item)
        for label, item in items.items()
    }
