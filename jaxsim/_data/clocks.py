"""Tells from its headings which of a table's columns hold times, and whose times they are.

Loggers save runs side by side, each with its own times. They mark the names of a run's columns, as
in `Run 2: Time`, `Time Run #2` and `t2`, or simply repeat them.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

from jaxsim._data.text import TIME_NAMES
from jaxsim._data.units import parse_unit

_LETTER = r"[^\W\d_]"
_COPY = re.compile(r"(.+)\.\d+")  # As pandas tells repeated names apart.


class Mark(NamedTuple):
    """What the names of one run's columns begin and end with."""

    before: str = ""
    after: str = ""

    def is_on(self, name: str) -> bool:
        return any(self) and name.startswith(self.before) and name.endswith(self.after)


def _around(word: str, name: str, flags: int = 0) -> re.Match[str] | None:
    return re.fullmatch(rf"(.*?)(?<!{_LETTER})({word})(?!{_LETTER})(.*)", name, flags)


def _usual_word(name: str) -> re.Match[str] | None:
    return _around("|".join(TIME_NAMES), name, re.IGNORECASE)


def _is_time(unit: str) -> bool:
    known, second = parse_unit(unit), parse_unit("s")
    return bool(known and second and known.kind == second.kind)


def likely_clocks(names: Sequence[str], units: Sequence[str]) -> list[int]:
    """The columns that say in both their names and their units that they hold times."""
    return [i for i, name in enumerate(names) if _usual_word(name) and _is_time(units[i])]


def as_first_written(names: Sequence[str]) -> list[str]:
    """With `x.1` as `x` again, if there is an `x`."""
    known = set(names)
    return [x[1] if (x := _COPY.fullmatch(name)) and x[1] in known else name for name in names]


def find_clocks(names: Sequence[str], units: Sequence[str], chosen: int) -> dict[int, Mark]:
    """The `chosen` column of times, and those that are named like it, each with its run's mark."""
    stem = names[chosen].rpartition(":")[2]
    if not (own := _usual_word(stem) or _around(f"{_LETTER}+", stem)):
        return {chosen: Mark()}
    return {
        index: Mark(found[1], found[3])
        for index, (name, unit) in enumerate(zip(names, units, strict=True))
        if index == chosen or unit == units[chosen] or _is_time(unit)
        if (found := _around(own[2], name))
    }


def find_owners(names: Sequence[str], clocks: dict[int, Mark]) -> dict[int, int]:
    """The clock of each column, where the headings show it."""
    places = collections.defaultdict(list)
    for index, name in enumerate(names):
        places[name].append(index)
    repeated = [clock for clock in clocks if len(places[names[clock]]) > 1]
    if any(clock + 1 in repeated for clock in repeated):  # One time in two units, not two runs.
        repeated = []
    times_come_last = bool(repeated) and repeated[0] > 0 and repeated[-1] == len(names) - 1

    def owner(index: int) -> int | None:
        namesakes = places[names[index]]
        if len(namesakes) == len(clocks) > 1:
            return list(clocks)[namesakes.index(index)]
        marked = [clock for clock, mark in clocks.items() if mark.is_on(names[index])]
        if marked and len(namesakes) == 1:
            return max(marked, key=lambda clock: len("".join(clocks[clock])))
        if times_come_last:
            return min(clock for clock in repeated if clock >= index)
        return max((clock for clock in repeated if clock <= index), default=None)

    found = {index: owner(index) for index in range(len(names))}
    return {index: clock for index, clock in found.items() if clock is not None}
