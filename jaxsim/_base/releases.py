"""Which releases of jaxsim and its libraries are at work."""

from __future__ import annotations

import functools
import importlib.metadata

DISTRIBUTION = "jaxsim-scenes"


@functools.cache
def release(package: str = DISTRIBUTION) -> str | None:
    """None for a clone that is not installed."""
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def is_another(other: str | None) -> bool:
    """Whether it is not the release of jaxsim at work. One that is not known passes for any."""
    return bool(other and release() and other != release())
