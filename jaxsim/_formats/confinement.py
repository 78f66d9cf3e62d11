"""Keeps the files that an uploaded scene names within the upload. Beyond it, none exists."""

from __future__ import annotations

import contextlib
import contextvars
import os
from collections.abc import Iterator
from pathlib import Path

_upload: contextvars.ContextVar[Path | None] = contextvars.ContextVar("upload", default=None)


@contextlib.contextmanager
def confined_to(folder: Path | None) -> Iterator[None]:
    token = _upload.set(folder and folder.resolve())
    try:
        yield
    finally:
        _upload.reset(token)


def upload_folder() -> Path | None:
    return _upload.get()


def is_reachable(path: Path) -> bool:
    top = _upload.get()
    return top is None or Path(os.path.realpath(path)).is_relative_to(top)


def is_file(path: Path) -> bool:
    # `Path.is_file` would raise on a name that is too long, and in a forbidden folder.
    return os.path.isfile(path) and is_reachable(path)  # noqa: PTH113
