"""Paths as users write them, and writing files so that a failure leaves the old one whole."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import itertools
import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

PICTURES = (".png", ".svg", ".pdf")
FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def user_path(path: str | os.PathLike[str]) -> Path:
    # `Path.expanduser` would raise on a name such as ~draft.json.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _stem(target: Path) -> str:
    return f".{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}-"


def drafts(path: str | os.PathLike[str]) -> list[Path]:
    """Those of this file that a killed process has left."""
    target = user_path(path).resolve()
    return list(target.parent.glob(f"{_stem(target)}*"))


def destination_fault(path: Path, endings: Collection[str]) -> str | None:
    """Why a file of this name cannot be written, to be said before the work rather than after."""
    if (path := user_path(path)).suffix.lower() not in endings:
        return f"give a name that ends in {' or '.join(endings)}."
    if path.is_dir():
        return "that is a folder. Give another name."
    if blocking := next((parent for parent in path.parents if parent.is_file()), None):
        return f"{blocking} is a file, not a folder. Give another name."
    return None


class NotReplacedError(OSError):
    """A file is whole, but could not take the old one's place. It is `kept` under another name."""

    def __init__(self, number: int | None, reason: str, filename: str, kept: Path) -> None:
        super().__init__(number, reason, filename)
        self.kept = kept

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.errno, self.strerror, self.filename, self.kept)

    def __str__(self) -> str:
        return (
            f"{self.filename} cannot be replaced: {self.strerror}. Another program may have it "
            f"open. Nothing is lost: the new file is {self.kept}"
        )


def _set_aside(draft: Path, target: Path) -> Path:
    """Under a name that shows, and that the next writer does not take for a killed one's draft."""
    names = (target.with_stem(f"{target.stem}-new{count}") for count in itertools.count(1))
    with contextlib.suppress(OSError):
        return draft.rename(next(name for name in names if not name.exists()))
    return draft


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` only if the block succeeds.

    If it cannot, as on Windows while `path` is open, it is kept, and the error says where.
    """
    target = user_path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{_stem(target)}{uuid.uuid4().hex}{target.suffix}")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())  # Or a power cut could leave neither the old nor the new.
        with contextlib.suppress(OSError):  # The file is new, or its disk keeps no modes.
            shutil.copymode(target, draft)
    except BaseException as error:
        draft.unlink(missing_ok=True)
        if not isinstance(error, OSError) or Path(error.filename or draft) != draft:
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    try:
        draft.replace(target)
    except FileNotFoundError:  # There is nothing left to keep.
        raise
    except OSError as error:
        reason, kept = error.strerror or str(error), _set_aside(draft, target)
        raise NotReplacedError(error.errno, reason, os.fspath(path), kept) from error
