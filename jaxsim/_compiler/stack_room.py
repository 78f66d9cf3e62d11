"""Speeds up deep recursion, of which tracing and lowering are full.

CPython keeps its frames in chunks of 16 KiB, and maps and unmaps one for every call that crosses
the end of the last. A chunk's size is a power of two, so a huge frame leaves as much room after it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def with_room(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)


with_room.__code__ = with_room.__code__.replace(co_stacksize=2**16)
