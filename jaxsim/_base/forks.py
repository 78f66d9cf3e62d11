"""Stops a forked process from waiting for ever on JAX's threads, which a fork does not copy."""

from __future__ import annotations

import os

from jax._src import (
    xla_bridge,
)  # Nothing public tells whether JAX has started, without starting it.

_had_started = False  # JAX, when this process last forked.
_lacks_threads = False


def _before_fork() -> None:
    global _had_started
    _had_started = xla_bridge.backends_are_initialized()  # The child could find its lock taken.


def _in_child() -> None:
    global _lacks_threads
    _lacks_threads = _had_started


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def refuse_if_forked() -> None:
    """To be called before anything that computes with JAX."""
    if _lacks_threads:
        raise RuntimeError(
            "jaxsim cannot compute in a process that was forked after JAX had started, as it "
            "would hang. Start processes with 'spawn': multiprocessing.get_context('spawn').Pool() "
            "or ProcessPoolExecutor(mp_context=multiprocessing.get_context('spawn')). "
            "Or use jaxsim.sweep, which takes every core."
        )
