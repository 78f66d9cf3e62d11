"""Keeps what is slow to make on disk, for later processes.

An entry is one file, written whole under another name and then renamed, so processes need no lock.
It starts with a digest of its key and content, and is made again if that does not match.

A kernel's key holds the scene's structure and alignment, the processor, the versions of Python,
JAX, llvmlite and NumPy, and a digest of the source of `KERNEL_MODULES` in `_runtime/kernels.py`.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.metadata
import os
import pickle
import sys
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import platformdirs

from jaxsim._base.files import replacing, user_path

T = TypeVar("T")

MOST_BYTES = 2**29
_ENDING = ".jaxsim"  # Nothing else in the folder is ever deleted.
_DIGEST_BYTES = 32


def _folder() -> Path | None:
    given = os.environ.get("JAXSIM_CACHE", "").strip()
    if given.lower() == "off":
        return None
    return user_path(given) if given else platformdirs.user_cache_path("jaxsim-scenes")


@cache
def _versions() -> str:
    return repr([sys.version, *map(importlib.metadata.version, ("jax", "llvmlite", "numpy"))])


def cached(key: str | None, make: Callable[[], T]) -> T:
    """`make()`, or what it gave before. `key` must say all that it depends on, or be None."""
    if key is None or (folder := _folder()) is None:
        return make()
    name = hashlib.sha256(f"{_versions()} {key}".encode())
    path = folder / f"{name.hexdigest()}{_ENDING}"

    def seal(content: bytes) -> bytes:
        return hashlib.sha256(name.digest() + content).digest()

    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        if entry[:_DIGEST_BYTES] == seal(entry[_DIGEST_BYTES:]):
            with contextlib.suppress(OSError):  # A folder that can only be read still serves.
                os.utime(path)
            found: T = pickle.loads(entry[_DIGEST_BYTES:])
            return found
    content = pickle.dumps(made := make())
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        # A draft counts as an entry, in case its writer is killed, so another may trim it away.
        with contextlib.suppress(FileNotFoundError), replacing(path) as draft:
            draft.write_bytes(seal(content) + content)
        _trim(folder)
    except OSError as error:
        remedy = "Set JAXSIM_CACHE to another folder, or to off."
        message = (
            f"{folder}: compiled scenes and cut meshes cannot be kept: {error.strerror}. {remedy}"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    return made


def _trim(folder: Path) -> None:
    """Delete the entries that were used longest ago, until the rest fit."""
    entries = []
    for path in folder.glob(f"*{_ENDING}"):
        with contextlib.suppress(FileNotFoundError):  # Another process is at it too.
            entries.append((path.stat(), path))
    total = 0
    for facts, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        total += facts.st_size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
