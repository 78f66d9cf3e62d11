"""What a textbook problem states: its parameters, its apparatus and its answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from jaxsim._math.spatial import Array

Json = dict[str, Any]  # Part of a document. Any number in it may be a tracer.

G = 9.8  # m/s²


class Domain(NamedTuple):
    """The values of a parameter for which its problem makes sense."""

    holds: Callable[[Array], Array]
    wording: str  # Follows "must".


ANY = Domain(lambda value: True, "be a number")
POSITIVE = Domain(lambda value: value > 0, "be positive")
NOT_NEGATIVE = Domain(lambda value: value >= 0, "not be negative")


def between(low: float, high: float) -> Domain:
    return Domain(
        lambda value: (value > low) & (value < high), f"be above {low:g} and below {high:g}"
    )


def within(low: float, high: float) -> Domain:
    return Domain(lambda value: (value >= low) & (value <= high), f"be from {low:g} to {high:g}")


class Parameter(NamedTuple):
    default: float
    label: str
    unit: str
    slider: tuple[float, float, float]  # The least and greatest usual values, and a step.
    domain: Domain


def given(
    default: float,
    label: str,
    unit: str,
    slider: tuple[float, float, float],
    domain: Domain = POSITIVE,
) -> Array:
    """Declares a parameter in a `Problem`'s class. On an instance, that name holds its value."""
    return Parameter(default, label, unit, slider, domain)


def coefficient(default: float, label: str = "Coefficient of friction") -> Array:
    # Sliding blocks start to tip at 1.5, the least ratio of width to height among them.
    return given(default, label, "", (0, 1.2, 0.01), NOT_NEGATIVE)


class Apparatus(NamedTuple):
    bodies: Sequence[Json]
    forces: Sequence[Json] = ()
    constraints: Sequence[Json] = ()


class Problem:
    """A problem with a value for each of its parameters.

    `apparatus` and `dt` may meet tracers, so they never branch on a value. The other methods are
    for display, and only ever see plain numbers.
    """

    id: ClassVar[str]
    title: ClassVar[str]
    description: ClassVar[str]
    chapter: ClassVar[str]
    topic: ClassVar[str]
    duration: ClassVar[float]  # s: long enough to watch at the defaults.
    gravity: ClassVar[float] = G  # m/s², downward.

    def __init__(self, values: Mapping[str, Array]) -> None:
        vars(self).update(values)

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        """In the order that they are declared, a base class's first."""
        return {
            name: member
            for owner in reversed(cls.__mro__)
            for name, member in vars(owner).items()
            if isinstance(member, Parameter)
        }

    def apparatus(self) -> Apparatus:
        raise NotImplementedError

    def dt(self) -> Array:
        return 1e-3

    def answers(self) -> dict[str, float]:
        """The textbook's results by label, without any that would be infinite."""
        raise NotImplementedError

    def cautions(self) -> dict[str, bool]:
        """Ways in which values, each of them usual, can spoil the problem, and whether these do."""
        return {}

    def end_time(self) -> float:
        return self.duration

    def endings(self) -> list[Json]:
        """The finish rules, other than the clock's reaching `end_time`."""
        return []

    def focus(self) -> str | None:
        """The body to watch. None is the first that can move."""
        return None

    def view(self) -> Json:
        raise NotImplementedError
