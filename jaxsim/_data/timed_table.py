"""The rows of a table that one column of times covers, and the columns that go by it."""

from __future__ import annotations

import re

import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._data.clocks import as_first_written, find_clocks, find_owners, likely_clocks
from jaxsim._data.table import Table
from jaxsim._data.text import TIME_NAMES
from jaxsim._data.units import split_heading, tidy

NAME_THE_CLOCK = "Name the column of times with time= (--time)."


def usual_clocks(table: Table) -> list[str]:
    return [name for name in TIME_NAMES if name in table]


class TimedTable(Table):
    """Where runs lie side by side it is one of them, whose columns need not be called in full."""

    def __init__(self, whole: Table, time: str | None, fix: str = NAME_THE_CLOCK) -> None:
        """`fix` is for a table whose `time` is not given, and cannot be told."""
        super().__init__(whole.source, whole._sheet, whole._decimal)
        self._whole = whole
        self._plain = as_first_written(self._names)
        self.clock = self._only_clock(fix) if time is None else whole.index(time)
        self._clocks = find_clocks(self._plain, self._units, self.clock)
        self._owners = find_owners(self._plain, self._clocks)
        self._read_units_before_marks()
        self._rows = np.flatnonzero(~np.isnan(whole.numbers(self.time)))
        if not len(self):
            raise SceneError(f"{self.source}: column {self.time!r} holds no times. {fix}")

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def time(self) -> str:
        """What the column of times is called."""
        return self._called(self.clock)

    def _called(self, index: int) -> str:
        name = self._names[index]
        return name if self._whole._matches(name) == [index] else f"#{index + 1}"

    def _only_clock(self, fix: str) -> int:
        if len(usual := usual_clocks(self._whole)) > 1:  # `T` may be a tension or a temperature.
            both = "it has both 't' and 'time', in some letter case"
            raise SceneError(f"{self.source}: {both}. {fix}")
        found = self._whole._matches(usual[0]) if usual else likely_clocks(self._names, self._units)
        if not found:
            raise self.lacks("time", fix)
        if len(found) > 1:
            choices = " or ".join(repr(self._called(index)) for index in found)
            raise SceneError(f"{self.source}: it has several columns of times: {choices}. {fix}")
        return found[0]

    def _read_units_before_marks(self) -> None:
        """So that an unknown one, as in `x (px) Run #2`, does not pass for part of a name."""
        for index, heading in enumerate(map(tidy, self._headings)):
            mark = self._clocks[self._owners.get(index, self.clock)]
            ending = self._names[index].removeprefix(self._plain[index]) or mark.after
            if ending and not self._units[index]:
                self._units[index] = split_heading(heading.removesuffix(ending))[1]

    def _matches(self, name: str) -> list[int]:
        """Of columns that share a name, and of those that have it with a mark, this run's."""
        mark, (stem, unit) = self._clocks[self.clock], split_heading(tidy(str(name)))
        found = self._whole._matches(name)
        if not found:
            marked = self._whole._matches(f"{mark.before}{stem}{mark.after}")
            return [index for index in marked if unit in ("", self._units[index])]
        names = [] if re.fullmatch(r"#\d+", stem) else [self._names[index] for index in found]
        own = [i for i, clock in self._owners.items() if clock == self.clock]
        return (
            [i for i in own if i in found] or [i for i in own if self._plain[i] in names] or found
        )

    def place(self, row: int) -> str:
        return super().place(int(self._rows[row]))

    def numbers(self, name: str) -> np.ndarray:
        """A value that has no time, or another run's, is refused."""
        values = self._whole.numbers_at(index := self.index(name), name)
        is_known, cells = ~np.isnan(values), self._sheet.cells
        owner = self._owners.get(index, self.clock)
        if owner != self.clock and not cells[owner][is_known].equals(cells[self.clock][is_known]):
            raise SceneError(
                f"{self.source}: column {name!r} goes by the times of {self._called(owner)!r}, "
                f"not of {self.time!r}. Give those as time= (--time), or leave the run out of "
                "the column's name."
            )
        is_known[self._rows] = False
        if is_known.any():
            raise SceneError(
                f"{self._whole.place(int(is_known.argmax()))}, column {self.time!r}: the time is "
                f"missing for a value of {name!r}. Give it, or drop the row."
            )
        return values[self._rows]
