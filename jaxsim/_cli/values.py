"""Reading the values of flags that are written NAME=VALUE."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from jaxsim._base.errors import SceneError

_MOST_VALUES = 10_000_000  # In one range.
T = TypeVar("T")
Texts = list[str] | None  # Those of a repeatable flag, which is None if it is not given.


def by_name(flag: str, texts: Texts, read: Callable[[str], T], form: str) -> dict[str, T]:
    """`read` raises ValueError for a value that is not of the `form`."""
    found = {}
    for text in texts or []:
        name, _, value = (part.strip() for part in text.rpartition("="))
        if name in found:
            raise SceneError(f"{flag} names {name!r} twice. Keep one.")
        try:
            found[name] = read(value)
        except ValueError:
            name = ""
        if not name:
            raise SceneError(f"{flag} {text}: write {form}.")
    return found


def _numbers(text: str) -> np.ndarray:
    return np.array([float(value) for value in text.split(",")])


def numbers_or_vectors(flag: str, texts: Texts) -> dict[str, np.ndarray]:
    form = "NAME=0.5, with a decimal point, or NAME=1,0,0 for a vector"
    return by_name(flag, texts, lambda text: _numbers(text).squeeze(), form)


def lists(flag: str, texts: Texts) -> dict[str, np.ndarray]:
    def spaced(text: str) -> np.ndarray:
        start, stop, count = text.split(":")
        if not (1 <= int(count) <= _MOST_VALUES and np.isfinite(float(stop) - float(start))):
            raise ValueError(text)
        return np.linspace(float(start), float(stop), int(count))

    form = (
        "NAME=1,2,5 or NAME=START:STOP:COUNT, "
        f"with decimal points and a count from 1 to {_MOST_VALUES:,}"
    )
    return by_name(flag, texts, lambda text: spaced(text) if ":" in text else _numbers(text), form)


def ranges(flag: str, texts: Texts) -> dict[str, tuple[float, float]]:
    def ends(text: str) -> tuple[float, float]:
        low, high = map(float, text.split(":"))
        return low, high

    return by_name(flag, texts, ends, "NAME=LOW:HIGH, with decimal points")


def gains(flag: str, text: str) -> dict[str, float]:
    try:
        stiffness, damping = map(float, text.split(","))
    except ValueError:
        raise SceneError(f"{flag} {text}: write STIFFNESS,DAMPING, such as 100,2.5.") from None
    return {"stiffness": stiffness, "damping": damping}


def commands(texts: Texts) -> dict[str, float] | None:
    """Constant controls."""
    return by_name("--control", texts, float, "ACTUATOR=0.5, with a decimal point") or None
