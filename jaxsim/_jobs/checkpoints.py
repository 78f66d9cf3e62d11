"""A checkpoint folder: a manifest, a lock, and numbered Orbax checkpoints of arrays by name.

Every release must read what any earlier one wrote: `tests/checkpoints` keeps each version.
"""

from __future__ import annotations

import contextlib
import errno
import json
import logging
import os
import re
import shutil
import urllib.parse
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim._errors import SceneError, import_extra, warn_caller
from jaxsim._files import FULL_DISK
from jaxsim._jobs.batches import Arrays, byte_count
from jaxsim._jobs.digests import digest
from jaxsim._releases import release

VERSION = 1
_OVERHEAD_BYTES = 2**17  # Of the small files in one save.
_MANIFEST, _DRAFT, _LOCK = "jaxsim.json", ".jaxsim.json", ".lock"

Folder = str | os.PathLike[str]


def _orbax() -> Any:
    return import_extra("orbax.checkpoint", "checkpoint", "a checkpoint")


@contextlib.contextmanager
def _sparing_the_log() -> Iterator[None]:
    """Orbax logs through Abseil, which configures the root logger if that has no handler.

    Dask's every notice would then be printed, and the user's own `basicConfig` would do nothing.
    """
    logging.root.addHandler(placeholder := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(placeholder)


def _path(folder: Folder) -> Path:
    return Path(folder).expanduser()


def _key(name: str) -> str:
    """Orbax takes a key for a path, and an id may hold anything."""
    return urllib.parse.quote(name, safe="", errors="surrogatepass")


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array).data)


class Store:
    """The saves in a folder, each of which is whole or absent."""

    @_sparing_the_log()
    def __init__(self, folder: Folder) -> None:
        self._name, self._path = os.fspath(folder), _path(folder).resolve()
        self._checkpointer = _orbax().Checkpointer(_orbax().PyTreeCheckpointHandler())

    def saves(self) -> list[Path]:
        """The oldest first."""
        numbered = (path for path in self._path.iterdir() if path.name.isdecimal())
        return sorted(numbered, key=lambda path: int(path.name))

    @_sparing_the_log()
    def add(self, arrays: Arrays, notes: Any = None) -> None:
        """`notes` is JSON."""
        arrays = {name: np.asarray(x) for name, x in arrays.items()}
        index = [[name, x.dtype.name, x.shape, _checksum(x)] for name, x in arrays.items()]
        # Orbax refuses empty arrays, which the index describes fully, and an empty tree.
        tree = {_key(name): x for name, x in arrays.items() if x.size} or {"none": np.zeros(1)}
        path = self._path / f"{max((int(p.name) for p in self.saves()), default=0) + 1:06}"
        try:
            # Orbax's threads would log pages of tracebacks on finding the disk full.
            if shutil.disk_usage(self._path).free < byte_count(arrays) + _OVERHEAD_BYTES:
                raise OSError(errno.ENOSPC, "")
            contents = {"arrays": index, "notes": notes}
            self._checkpointer.save(path, tree, custom_metadata=contents)
            for file in path.glob("_*"):  # Orbax leaves its own files to the system's cache.
                with file.open("ab") as stream:
                    os.fsync(stream.fileno())
        except (OSError, ValueError) as error:
            self._remove_unfinished()
            raise _write_error(error, self._name) from error

    def _remove_unfinished(self) -> None:
        for path in self._path.glob("[0-9]*.orbax-checkpoint-tmp*"):
            shutil.rmtree(path, ignore_errors=True)

    @_sparing_the_log()
    def read(self, path: Path) -> tuple[Arrays, Any]:
        """The arrays and the notes of one of the `saves`."""
        try:
            contents = self._checkpointer.metadata(path).custom_metadata
            tree, arrays = self._checkpointer.restore(path), {}
            for name, dtype, shape, checksum in contents["arrays"]:
                arrays[name] = np.asarray(tree[_key(name)] if all(shape) else [], dtype)
                arrays[name] = arrays[name].reshape(shape)
                if _checksum(arrays[name]) != checksum:
                    raise ValueError(f"the checksum of {name!r} is wrong")
        except (MemoryError, PermissionError):
            raise
        except Exception as error:  # Orbax raises many kinds, `Exception` itself among them.
            raise SceneError(f"{self._name}: the save {path.name} is damaged.") from error
        return arrays, contents["notes"]

    def intact(self) -> Iterator[tuple[Arrays, Any]]:
        """What each save holds, the oldest first. A damaged one is set aside."""
        for path in self.saves():
            try:
                yield self.read(path)
            except SceneError as error:
                warn_caller(f"{error} It is renamed, and its work will be done again.")
                shutil.rmtree(aside := path.with_suffix(".damaged"), ignore_errors=True)
                path.rename(aside)

    def latest(self) -> Arrays | None:
        """What `replace` was last given."""
        return next((arrays for arrays, _ in reversed(list(self.intact()))), None)

    def replace(self, arrays: Arrays, notes: Any = None) -> None:
        """Add a save, and only then remove the older ones."""
        older = self.saves()
        self.add(arrays, notes)
        for path in older:
            shutil.rmtree(path)


def _write_error(error: Exception, name: str) -> OSError:
    # TensorStore, which writes for Orbax, gives the system's code only in its text.
    quoted = re.search(r"os_error_code='(\d+)'", str(error))
    code = int(quoted[1]) if quoted else getattr(error, "errno", None) or errno.EIO
    remedy = ". Make room, then repeat the same call" * (code in FULL_DISK)
    advice = f"What was saved before is kept{remedy}"
    return OSError(code, f"{os.strerror(code)}. {advice}", name)


def check_folder(folder: Any, kind: str, digests: Mapping[str, str]) -> bool:
    """Whether this request has used the folder before. It is refused if anything else has."""
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise SceneError(f"checkpoint: found {folder!r:.40}. Give the path of a folder.")
    path, name, other = _path(folder), os.fspath(folder), "Give another folder"
    if blocking := next((p for p in (path, *path.parents) if p.is_file()), None):
        raise SceneError(f"{name}: {blocking} is a file, not a folder. {other}.")
    if not (path / _MANIFEST).exists():
        # File browsers leave hidden files, and a disk's top folder has lost+found.
        if any(p.name[0] != "." and p.name != "lost+found" for p in path.glob("*")):
            raise SceneError(f"{name}: this folder holds files, and is no checkpoint. {other}.")
        return False
    try:
        manifest = json.loads((path / _MANIFEST).read_bytes())
        if is_known := manifest["version"] <= VERSION:
            found, stored = manifest["kind"], dict(manifest["request"])
    except (ValueError, KeyError, TypeError) as error:
        raise SceneError(f"{name}: its {_MANIFEST} is damaged. {other}.") from error
    if not is_known:
        raise SceneError(
            f"{name}: this checkpoint is of version {manifest['version']}, and this release reads "
            f"up to {VERSION}. Upgrade jaxsim."
        )
    if found != kind:
        raise SceneError(f"{name}: this checkpoint holds a {found}, not a {kind}. {other}.")
    if changed := [key for key in {**digests, **stored} if stored.get(key) != digests.get(key)]:
        raise SceneError(
            f"{name}: this checkpoint is of another {kind}, which differs in "
            f"{', '.join(changed)}. {other}, or delete this one to start again."
        )
    return True


@contextlib.contextmanager
def _locked(folder: Folder) -> Iterator[None]:
    """The system frees the lock when its process ends, however that happens."""
    locket = import_extra("locket", "checkpoint", "a checkpoint")
    _path(folder).mkdir(parents=True, exist_ok=True)
    lock = locket.lock_file(_path(folder).resolve() / _LOCK, timeout=0)
    try:
        lock.acquire()
    except locket.LockError:
        raise SceneError(
            f"{os.fspath(folder)}: this checkpoint is in use by another process or thread. "
            "Wait for that to end, or give another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _write_manifest(folder: Folder, kind: str, digests: Mapping[str, str]) -> None:
    manifest = {"version": VERSION, "kind": kind, "release": release(), "request": digests}
    try:
        with (_path(folder) / _DRAFT).open("w") as draft:
            json.dump(manifest, draft, indent=2)
            draft.flush()
            os.fsync(draft.fileno())  # Were a power cut to empty it, every save would be lost.
        Path(draft.name).replace(_path(folder) / _MANIFEST)
    except OSError as error:
        raise _write_error(error, os.fspath(folder)) from error


def _warn_of_another_release(folder: Folder, kind: str) -> None:
    begun = json.loads((_path(folder) / _MANIFEST).read_bytes()).get("release")
    if begun and release() and begun != release():
        warn_caller(
            f"{os.fspath(folder)}: this {kind} was begun by jaxsim {begun}, and this is "
            f"{release()}, whose results may differ. Those that are saved are kept."
        )


def how_to_resume(folder: Folder) -> str:
    return f"To resume from {os.fspath(folder)}, repeat the same call or command."


@contextlib.contextmanager
def open_checkpoint(folder: Folder, kind: str, request: Mapping[str, Any]) -> Iterator[Store]:
    """The folder, for this caller alone. An entry of `request` that is None counts as absent."""
    digests = {key: digest(value) for key, value in request.items() if value is not None}
    check_folder(folder, kind, digests)  # Before the lock's file is made.
    store = Store(folder)
    with _locked(folder):
        if not check_folder(folder, kind, digests):
            _write_manifest(folder, kind, digests)
        elif digests:  # Without a request, nothing is resumed.
            _warn_of_another_release(folder, kind)
        store._remove_unfinished()
        try:
            yield store
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"interrupted. {how_to_resume(folder)}") from None
