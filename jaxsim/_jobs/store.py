"""Numbered Orbax checkpoints of arrays by name, in one folder."""

from __future__ import annotations

import contextlib
import errno
import logging
import os
import re
import shutil
import urllib.parse
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim._base.errors import SceneError, import_extra, warn_caller
from jaxsim._base.files import FULL_DISK, user_path
from jaxsim._base.forks import refuse_if_forked
from jaxsim._jobs.batches import Arrays, byte_count

_OVERHEAD_BYTES = 2**17  # Of the small files in one save.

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


def _key(name: str) -> str:
    """Orbax takes a key for a path, and an id may hold anything."""
    return urllib.parse.quote(name, safe="", errors="surrogatepass")


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array).data)


class Store:
    """The saves in a folder, each of which is whole or absent."""

    @_sparing_the_log()
    def __init__(self, folder: Folder) -> None:
        refuse_if_forked()
        self._name, self._path = os.fspath(folder), user_path(folder).resolve()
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
            self.remove_unfinished()
            raise write_error(error, self._name) from error

    def remove_unfinished(self) -> None:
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
            # One that is open, on Windows, goes the next time. Only the newest is ever used.
            shutil.rmtree(path, ignore_errors=True)


def write_error(error: Exception, name: str) -> OSError:
    # TensorStore, which writes for Orbax, gives the system's code only in its text.
    quoted = re.search(r"os_error_code='(\d+)'", str(error))
    code = int(quoted[1]) if quoted else getattr(error, "errno", None) or errno.EIO
    remedy = ". Make room, then repeat the same call" * (code in FULL_DISK)
    advice = f"What was saved before is kept{remedy}"
    return OSError(code, f"{os.strerror(code)}. {advice}", name)
