"""The bytes of a sweep's NetCDF file, for a lazy `Dataset` that does not hold that file open.

Windows refuses to replace an open file, and the earlier result is usually still alive when a sweep
is repeated.
"""

from __future__ import annotations

import io
import mmap
import os
from pathlib import Path
from typing import Any


def _stamp(facts: os.stat_result) -> tuple[int, int]:
    return facts.st_size, facts.st_mtime_ns


class ResultReader(io.RawIOBase):
    """It reads its own `copy` if it has one, and else opens the file anew for each read."""

    def __init__(
        self, path: Path, copy: mmap.mmap | None = None, stamp: tuple[int, int] | None = None
    ) -> None:
        self._path, self._copy, self._position = path.resolve(), copy, 0
        self._stamp = stamp or _stamp(path.stat())

    def __reduce__(self) -> tuple[Any, ...]:
        return ResultReader, (self._path, None, self._stamp)

    def __deepcopy__(self, memo: Any) -> ResultReader:
        return ResultReader(self._path, self._copy, self._stamp)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._stamp[0]}
        self._position = origins[whence] + offset
        return self._position

    def _from_file(self, buffer: Any) -> int:
        with self._path.open("rb") as file:
            if _stamp(os.fstat(file.fileno())) != self._stamp:
                raise OSError(
                    f"{self._path} has changed since this result was written to it. Give each "
                    "sweep its own file, or `.load()` the result before the file is replaced."
                )
            file.seek(self._position)
            return file.readinto(buffer)

    def readinto(self, buffer: Any) -> int:
        if self._copy is None:
            count = self._from_file(buffer)
        else:
            count = len(content := self._copy[self._position : self._position + len(buffer)])
            memoryview(buffer).cast("B")[:count] = content
        self._position += count
        return count
