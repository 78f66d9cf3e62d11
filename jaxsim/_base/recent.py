"""Keeps what is slow to make in memory, for as long as it is among the most recently used."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from jax.extend.backend import register_backend_cache

T = TypeVar("T")


def recent(count: int) -> Callable[[Callable[..., T]], functools._lru_cache_wrapper[T]]:
    """`functools.lru_cache`, which `jax.clear_caches` empties too."""

    def decorate(function: Callable[..., T]) -> Any:
        remembering = functools.lru_cache(count)(function)
        register_backend_cache(remembering, function.__qualname__)
        return remembering

    return decorate
