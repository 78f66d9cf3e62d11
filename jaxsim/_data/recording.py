"""One measured run: its table, how it began and what drove it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._data.table import Table, read_table
from jaxsim._data.text import TIME_NAMES
from jaxsim._data.timed_table import TimedTable, usual_clocks


class Recording:
    """One measured run, for `fit`: a table against time, how the run began, and what drove it.

    `recording.t` holds the times in seconds, and `recording["x"]` a column. A column can be named
    with or without its unit and in any letter case, though the exact case wins. `"#3"` is the third
    column.

    Each entry of `initial` sets a parameter for this recording alone, in one of these ways:

    - A number, or a list for a vector, in the file's units.
    - A column's name, or a tuple of them for a vector. It is read at the row where the run starts,
      and is taken as exact. For a pose, a velocity or a scenario's parameter it is converted from
      SI to the file's units.
    - A function of the recording that gives a value for each row, in the file's units.
    - `(low, high)` for a single number, which is then fitted. Each end may be any of the above. Fit
      a vector by its parts, as `"ball.velocity": (-9, 9)` would set a planar velocity.

    Args:
        table: A path, a DataFrame or a dict of arrays. A DataFrame's named index counts as a
            column, its timedeltas count as seconds, and its first row may hold units.
        initial: Parameters for this recording alone, such as its initial state.
        controls: As for `Scene.run`, on the table's clock. An actuator's value may also be the name
            of a column, and the whole may be the path of a timed table. Gaps are bridged by
            straight lines.
        start: The table's time, in seconds, at which the scene starts. Earlier rows are left out.
            The default is 0, or if `initial` reads the table, the first row with all its values.
        time: The column of times, if it is not `t`, `time` or the only one like `Latest: Time (s)`.
            Of runs that lie side by side, it picks one.
        units: `{column: unit}`, in place of what the table says.
        separator: The character between a file's cells, or `"tab"` or `"space"`.
        decimal: `"."` or `","`.
        header: The line of a file that names the columns, counted from 1, or 0 if none does.
            Without it, the table must begin within 200 lines.
        encoding: A file's encoding, such as `"cp1252"` or `"utf-16"`, if it is not UTF-8.
    """

    def __init__(
        self,
        table: Any,
        initial: Mapping[str, Any] | None = None,
        controls: Any = None,
        *,
        start: float | None = None,
        time: str | None = None,
        units: Mapping[str, str] | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        header: int | None = None,
        encoding: str | None = None,
    ) -> None:
        whole = read_table(
            table, separator=separator, decimal=decimal, header=header, encoding=encoding
        )
        self._table = TimedTable(whole, time)
        self._table.state_units(units)
        if not isinstance(initial, Mapping | None):
            fix = "Give a dict, as in {'ball.velocity.x': 2}."
            raise SceneError(f"{self._table.source}: initial: found {initial!r:.40}. {fix}")
        self.t = _times(self._table)
        self.start = start
        self.initial = dict(initial or {})
        self.controls = self._timed(controls)

    def __getitem__(self, name: str) -> np.ndarray:
        """A column in SI and radians, with NaN for a gap."""
        return self._table.column(name)

    def __contains__(self, name: str) -> bool:
        return name in self._table

    def __repr__(self) -> str:
        span = f"{len(self.t)} rows from {self.t[0]:g} to {self.t[-1]:g} s"
        return f"<Recording {self._table.source}: {span}, columns {self.columns}>"

    @property
    def columns(self) -> list[str]:
        """The names of the columns, without their units."""
        return self._table.names

    def _timed(self, controls: Any) -> Any:
        """Controls as `run` takes them, with tables and named columns read."""
        if isinstance(controls, str | os.PathLike) or hasattr(controls, "columns"):
            whole = read_table(controls, source="controls")
            if not isinstance(controls, str | os.PathLike) and not usual_clocks(whole):
                return controls  # A row for each step.
            table = TimedTable(whole, None, "Give it one column of times.")
            times = _times(table)
            named = [name for name in table.names if table.index(name) != table.clock]
            return {"t": times} | {name: _bridged(table, name, times) for name in named}
        if not isinstance(controls, Mapping):
            return controls
        named = [actuator for actuator, value in controls.items() if isinstance(value, str)]
        if not named:
            return controls
        if any(name in controls and name not in named for name in TIME_NAMES):
            raise SceneError(
                f"{self._table.source}: controls: a column has the table's times. "
                "Leave out 't', or give every command as numbers."
            )
        read = {actuator: _bridged(self._table, controls[actuator], self.t) for actuator in named}
        return {"time" if "t" in controls else "t": self.t, **controls, **read}


def _times(table: TimedTable) -> np.ndarray:
    times = table.column(name := table.time, "s")
    if (stalled := np.flatnonzero(np.diff(times) <= 0)).size:
        row = int(stalled[0]) + 1
        raise SceneError(
            f"{table.place(row)}, column {name!r}: {times[row]:.12g} s does not come after "
            f"{times[row - 1]:.12g} s. Sort the rows, save the times with more digits, or make "
            "each run a recording of its own."
        )
    return times


def _bridged(table: Table, name: str, times: np.ndarray) -> np.ndarray:
    """A column of commands, with straight lines across its gaps."""
    values = table.column(name)
    known = ~np.isnan(values)
    if not known.any():
        raise SceneError(f"{table.source}: column {name!r} is empty. Give at least one command.")
    return np.interp(times, times[known], values[known])
