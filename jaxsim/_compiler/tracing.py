"""The settings under which a kernel is traced and made."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

from jax._src import config  # JAX offers no public way to set these flags for one thread.

# Each swaps a primitive that the kernel knows for an experimental one that means the same.
_EXPERIMENTS = ("remat3", "scan3", "custom_jvp3", "custom_vjp3")


@contextlib.contextmanager
def without_collections() -> Iterator[None]:
    """A compilation makes millions of objects, which Python would search for cycles many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def plain_primitives() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name in _EXPERIMENTS:
            if (flag := getattr(config, name, None)) is not None and flag.value:
                stack.enter_context(flag(False))
        yield
