"""The settings under which JAX traces what a kernel is made from."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from jax._src import config  # JAX offers no public way to set these flags for one thread.

# Each swaps a primitive that the kernel knows for an experimental one that means the same.
_EXPERIMENTS = ("remat3", "scan3", "custom_jvp3", "custom_vjp3")


@contextlib.contextmanager
def plain_primitives() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name in _EXPERIMENTS:
            if (flag := getattr(config, name, None)) is not None and flag.value:
                stack.enter_context(flag(False))
        yield
