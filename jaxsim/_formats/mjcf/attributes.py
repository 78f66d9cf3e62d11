"""The kinds of value that an attribute may hold, and how each is read from its text."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from jaxsim._base.errors import suggest
from jaxsim._formats.xml_file import retyping_hint

_BOUNDLESS = 1e30  # Stands for `inf` in a range, and fits in float32.


class Unreadable(Exception):
    """What is wrong with a value, as the rest of a sentence that begins with it."""


def floats(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split()]
    except ValueError:
        usual = "Write numbers between spaces, with . for decimals."
        raise Unreadable(retyping_hint(text) or usual) from None


class Attribute:
    """As it stands, one that is kept as text: a name, or something that is only for show."""

    default: Any = None

    def read(self, text: str, inherited: Any) -> Any:
        return text


@dataclasses.dataclass
class Word(Attribute):
    words: str  # The first is the default.
    refused: str = ""  # Those that MuJoCo has besides.

    def __post_init__(self) -> None:
        self.default = self.words.split()[0]

    def read(self, text: str, inherited: Any) -> str:
        if (text := text.strip()) in self.refused.split():
            raise Unreadable(f"That is not simulated. {suggest('', self.words.split())}")
        if text not in self.words.split():
            raise Unreadable(suggest(text, self.words.split()))
        return text


@dataclasses.dataclass
class Whole(Attribute):
    default: Any = 0  # With a tuple here, it holds any number of them.

    def read(self, text: str, inherited: Any) -> Any:
        is_list = isinstance(self.default, tuple)
        try:
            found = tuple(int(word) for word in text.split())
        except ValueError:
            raise Unreadable("Write whole numbers only.") from None
        if any(not -(2**31) <= number < 2**32 for number in found):
            raise Unreadable("Write numbers that fit in 32 bits.")
        if not is_list and len(found) != 1:
            raise Unreadable("Write one whole number.")
        return found if is_list else found[0]


@dataclasses.dataclass
class Numbers(Attribute):
    """One number, or a tuple of them. `Parameter` reads the bounds by these names."""

    default: Any
    fewest: int | None = None  # If fewer than all may be given, the rest stay as inherited.
    ge: float | None = None
    gt: float | None = None
    is_range: bool = False

    def read(self, text: str, inherited: Any) -> Any:
        found, is_vector = floats(text), isinstance(self.default, tuple)
        most = len(self.default) if is_vector else 1
        if self.is_range:
            found = np.clip(found, -_BOUNDLESS, _BOUNDLESS).tolist()
        if not (self.fewest or most) <= len(found) <= most or not all(map(math.isfinite, found)):
            count = f"{self.fewest} to {most}" if self.fewest else most
            wanted = f"{count} finite numbers between spaces" if is_vector else "one finite number"
            raise Unreadable(f"Write {wanted}.")
        if self.ge is not None and min(found) < self.ge:
            raise Unreadable(f"Write {self.ge:g} or more.")
        if self.gt is not None and min(found) <= self.gt:
            raise Unreadable(f"Write more than {self.gt:g}.")
        if not is_vector:
            return np.float64(found[0])
        rest = (self.default if inherited is None else inherited)[len(found) :]
        return tuple(map(np.float64, (*found, *rest)))


class Linear(Numbers):
    """A stiffness or a damping, after which MuJoCo allows the higher terms of a polynomial."""

    def read(self, text: str, inherited: Any) -> Any:
        if any(floats(text)[1:]):
            raise Unreadable("Terms beyond the linear one are not simulated. Write one number.")
        return super().read("".join(text.split()[:1]), inherited)


class Series(Attribute):
    """Any number of numbers."""

    def read(self, text: str, inherited: Any) -> np.ndarray:
        if not np.isfinite(found := np.array(floats(text))).all():
            raise Unreadable("Write only finite numbers.")
        return found


@dataclasses.dataclass
class Zero(Attribute):
    """It switches on something that is not simulated, unless it is 0."""

    what: str

    def read(self, text: str, inherited: Any) -> None:
        if any(floats(text)):
            raise Unreadable(f"{self.what} is not simulated. Remove it.")
