"""Paths as users write them, and writing files so that a failure leaves the old one whole."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from pathlib import Path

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


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` only if the block succeeds."""
    target = user_path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{_stem(target)}{uuid.uuid4().hex}{target.suffix}")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())  # Or a power cut could leave neither the old nor the new.
        with contextlib.suppress(OSError):  # The file is new, or its disk keeps no modes.
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename is not None and Path(error.filename) != draft:  # Of some other file.
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)
