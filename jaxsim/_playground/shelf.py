"""The scene files that the playground has open, and the options that they are read with."""

from __future__ import annotations

import collections
import dataclasses
import re
import tempfile
import threading
import uuid
from pathlib import Path
from typing import Any

import pydantic

from jaxsim._base.errors import SceneError
from jaxsim._formats.meshes import Hollows
from jaxsim._formats.urdf import EVERY_JOINT, UrdfOptions
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.reading import read_file
from jaxsim._playground import uploads

_MOST_OPEN = 16  # Uploads. The one that was used longest ago is dropped.


class Options(pydantic.BaseModel):
    """Those of `load`."""

    model_config = pydantic.ConfigDict(strict=True, extra="forbid", frozen=True)

    keyframe: str | None = None
    rigid: bool = False
    floating: bool = False
    self_collision: bool = False
    drives: bool = False  # Whether every joint has a position drive.
    stiffness: float | None = None  # Of those drives. None leaves these two to the engine.
    damping: float | None = None
    hollows: Hollows = "auto"
    skip_missing: bool = False


@dataclasses.dataclass(eq=False)
class SceneFile:
    path: Path
    name: str  # What the page calls it.
    upload: Path | None = None  # The folder that its paths may not leave.
    options: Options = dataclasses.field(default_factory=Options)  # Unless the page sets them.
    last: tuple[Options, LoadedScene] | None = None

    def read(self, options: Options) -> LoadedScene:
        if self.last is None or self.last[0] != options:
            gains = options.model_dump(include={"stiffness", "damping"}, exclude_none=True)
            drives = {EVERY_JOINT: gains} if options.drives else None
            robot = UrdfOptions(
                options.floating,
                options.self_collision,
                drives,
                options.hollows,
                options.skip_missing,
            )
            try:
                scene = read_file(self.path, self.name, options.rigid, robot, options.keyframe)
            except OSError as error:
                raise SceneError(f"{self.name}: {error.strerror}. Open it again.") from None
            self.last = options, scene
        return self.last[1]


@dataclasses.dataclass(eq=False)
class _Opened:
    name: str
    files: dict[str, SceneFile]  # By the key that the page asks for each with.
    folder: tempfile.TemporaryDirectory[str] | None = None


def _keyed(files: list[SceneFile]) -> dict[str, SceneFile]:
    return {f"file {uuid.uuid4().hex}": file for file in files}


class Shelf:
    def __init__(self) -> None:
        self._opened: collections.deque[_Opened] = collections.deque()  # The latest used is last.
        self._listed: dict[str, _Opened] = {}  # Of those with one name, the latest that has run.
        self._storing, self._is_closed = threading.Lock(), False

    def close(self) -> None:
        """Another thread may be serving a request. An upload that it is storing is waited for."""
        with self._storing:
            self._is_closed = True
            for opened in self._opened:
                if opened.folder:
                    opened.folder.cleanup()

    def listing(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "scenes": [(key, file.name) for key, file in opened.files.items()]}
            for name, opened in self._listed.copy().items()
        ]

    def _add(self, opened: _Opened) -> str:
        self._opened.append(opened)
        if len(opened.files) > 1:  # The others can then be chosen, even if the first is refused.
            self._listed[opened.name] = opened
        if len(self._opened) > _MOST_OPEN:
            self._opened.remove(old := next(each for each in self._opened if each.folder))
            self._listed = {name: own for name, own in self._listed.items() if own is not old}
            assert old.folder is not None
            old.folder.cleanup()
        return next(iter(opened.files))

    def add_file(self, file: SceneFile) -> str:
        """One on this machine, which stays open."""
        self.mark_shown(key := self._add(_Opened(file.name, _keyed([file]))))
        return key

    def add_upload(self, name: str, content: bytes, is_folder: bool) -> str:
        """The key of its first scene. Its name is only ever shown."""
        files = (uploads.split_folder if is_folder else uploads.split_zip)(name, content)
        if files is None:
            path = "scene" + "".join(re.findall(r"\.[a-zA-Z]{1,8}\Z", name))
            files, names = {path: content}, {path: name}
        else:
            names = {path: path for path in uploads.scenes_among(name, files)}
        with self._storing:
            if self._is_closed:
                raise SceneError("The playground has stopped. Start `jaxsim view` again.")
            folder = tempfile.TemporaryDirectory(prefix="jaxsim-upload-")
            try:
                uploads.write_files(name, files, top := Path(folder.name).resolve())
            except SceneError:
                folder.cleanup()
                raise
            scenes = [SceneFile(top / path, shown, top) for path, shown in names.items()]
            return self._add(_Opened(name, _keyed(scenes), folder))

    def _holder(self, key: str) -> _Opened:
        if (opened := next((each for each in self._opened if key in each.files), None)) is None:
            raise SceneError("This file is no longer open. Open it again.")
        return opened

    def file(self, key: str) -> SceneFile:
        with self._storing:
            self._opened.remove(opened := self._holder(key))
            self._opened.append(opened)
        return opened.files[key]

    def count_beside(self, key: str) -> int:
        """How many other scenes came with it."""
        return len(self._holder(key).files) - 1

    def mark_shown(self, key: str) -> None:
        opened = self._holder(key)
        self._listed[opened.name] = opened
