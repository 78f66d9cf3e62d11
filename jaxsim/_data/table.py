"""Named columns of numbers with their units, from a file, a DataFrame or a dict of arrays."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsim._base.arguments import whole_number
from jaxsim._base.errors import SceneError, suggest
from jaxsim._data.numerals import GAPS, evident_mark, marks_of, value_of
from jaxsim._data.text import MAX_LINES, Sheet, check_cells, read_sheet
from jaxsim._data.units import hinted_unit, parse_unit, split_heading, tidy

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class Table:
    """A column is read when it is asked for, so the others may hold anything."""

    def __init__(self, source: str, sheet: Sheet, decimal: str | None) -> None:
        self.source, self._sheet, self._decimal = source, sheet, decimal
        # A spreadsheet's apostrophe, which keeps a heading from being a formula, is not part of it.
        self._headings = [re.sub(r"^'(?=\s*[=+\-@])", "", h).strip() for h in sheet.headings]
        self._names, self._units = [], []
        for heading, below in zip(self._headings, sheet.units, strict=True):
            name, unit = split_heading(tidy(heading))
            below = tidy(below).strip("()[] ")
            below = "" if unit and below in GAPS else below
            is_conflict = below and unit and parse_unit(unit) not in (None, parse_unit(below))
            written = split_heading(heading)[0]  # An id has to keep its very characters.
            self._names.append(written if tidy(written) == name else name)
            self._units.append(f"{unit} or {below}" if is_conflict else below or unit)

    def state_units(self, units: Mapping[str, str] | None) -> None:
        """In place of what the headings say."""
        if not isinstance(units, Mapping | None):
            raise SceneError(f"units: found {units!r:.40}. Give a dict, as in {{'x': 'cm'}}.")
        for name, unit in (units or {}).items():
            if not isinstance(unit, str) or not parse_unit(unit):
                fix = "Give one such as 'mm', 'deg/s' or '0.002 m'."
                place = f"{self.source}: units[{name!r}]"
                raise SceneError(f"{place}: {unit!r} is not a known unit. {fix}")
            self._units[self.index(name)] = unit or "1"

    def __len__(self) -> int:
        return len(self._sheet.cells)

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    @property
    def names(self) -> list[str]:
        """Without units. A column of values with no name of its own is `#3`, if it is the third."""
        return [
            name or f"#{index + 1}"
            for index, name in enumerate(self._names)
            if name or (self._sheet.cells[index] != "").any()
        ]

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        word = "row" if self._sheet.separator is None else "line"
        return f"{self.source}: {word} {self._sheet.cells.index[row]}"

    def lacks(self, name: str, fix: str = "") -> SceneError:
        where = self._sheet.header
        layout = f"If the names are not in line {where}, give header= (--header)." if where else ""
        advice = " ".join(filter(None, [fix, suggest(name, self.names), layout]))
        return SceneError(f"{self.source}: no column named {name!r}. {advice}")

    def unit(self, name: str) -> str:
        """As written, or empty."""
        return self._units[self.index(name)]

    def numbers(self, name: str) -> np.ndarray:
        """A column as written, whatever its unit. A gap is NaN."""
        return self.numbers_at(self.index(name), name)

    def numbers_at(self, index: int, name: str) -> np.ndarray:
        """`name` is what messages call the column."""
        cells = self._sheet.cells[index]
        if cells.dtype.kind in "biuf":
            values = cells.to_numpy(float, na_value=np.nan, copy=True)
        else:
            values = self._parse(name, [str(cell).strip() for cell in cells.to_numpy(object)])
        if np.isinf(values).any():
            place = self.place(int(np.isinf(values).argmax()))
            raise SceneError(f"{place}, column {name!r}: it is infinite. Leave a gap instead.")
        return values

    def column(self, name: str, unit: str | None = None) -> np.ndarray:
        """A column in SI and radians. If `unit` is given, it must be of that kind."""
        written, wanted = self.unit(name), None if unit is None else parse_unit(unit)
        found, place = parse_unit(written), f"{self.source}: column {name!r}"

        example = "g0" if written.lower() == "g" else "m" if unit is None else unit or "1"
        fix = f"as in units={{{name!r}: {example!r}}} (--unit '{name}={example}')."

        if found is None:
            raise SceneError(f"{place}: {written!r} is not a known unit. State its size, {fix}")
        if written not in ("", "-", "1") and wanted and found.kind != wanted.kind:
            raise SceneError(
                f"{place}: it is in {written!r}, which does not convert to "
                f"{repr(unit) if unit else 'a plain number'}. Use another column, or correct its "
                f"unit, {fix}"
            )
        # `x_cm` may be in centimetres, or of the centre of mass.
        if not written and (ending := hinted_unit(tidy(self._names[self.index(name)]), wanted)):
            doubt = f"{ending!r} may be its unit or part of its name."
            raise SceneError(f"{place}: {doubt} State the unit that it is in, {fix}")
        return self.numbers(name) * found.size

    def _matches(self, name: str) -> list[int]:
        """By heading, by name, by either in any letter case, or by number."""
        plain = tidy(str(name))
        for wanted, spellings in (
            (name, self._headings),
            (name, self._names),
            (plain, list(map(tidy, self._names))),
            (plain.casefold(), [tidy(heading).casefold() for heading in self._headings]),
            (plain.casefold(), [tidy(own).casefold() for own in self._names]),
            (plain, [f"#{index + 1}" for index in range(len(self._names))]),
        ):
            if found := [index for index, own in enumerate(spellings) if own == wanted]:
                return found
        return []

    def index(self, name: str) -> int:
        """Of the one column that has this name."""
        found = self._matches(name)
        if not found:
            raise self.lacks(name)
        if len(found) > 1:
            numbers = " or ".join(f"'#{index + 1}'" for index in found)
            fix = f"Rename them, or call one by its number: {numbers}."
            raise SceneError(f"{self.source}: {len(found)} columns are named {name!r}. {fix}")
        return found[0]

    def _parse(self, name: str, cells: list[str]) -> np.ndarray:
        mark = self._decimal or evident_mark(cells)
        mark = mark or evident_mark(map(str, self._sheet.cells.head(100).to_numpy().flat))
        mark = mark or ("." if self._sheet.separator in (",", None) else None)
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            value = math.nan if cell.casefold() in GAPS else value_of(cell, mark or ".")
            marks = {".", ","}.intersection(cell)
            if value is None and not marks_of(cell):
                problem = "Give a plain number, leave the cell empty or remove the row."
            elif value is None:
                problem = f"The decimal mark is {mark!r} here. Use one mark, named by decimal=."
            elif len(marks) == 1 and marks != {mark} and not self._decimal:
                problem = (
                    f"Its {marks.pop()!r} may mark decimals or thousands. "
                    "Name the decimal mark with decimal='.' or decimal=',' (--decimal)."
                )
            else:
                values[row] = value
                continue
            raise SceneError(f"{self.place(row)}, column {name!r}: found {cell!r:.40}. {problem}")
        return values


def _sheet_of(data: Any, source: str) -> Sheet:
    import pandas

    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        columns = {name: _as_column(data[name], f"{source}[{name!r}]") for name in data}
        lengths = {name: len(column) for name, column in columns.items()}
        if len(set(lengths.values())) > 1:
            raise SceneError(f"{source}: columns must be equally long, and these have {lengths}.")
        data = pandas.DataFrame(columns)
    if not isinstance(data, pandas.DataFrame):
        fix = "Give a path, a DataFrame or a dict of arrays."
        raise SceneError(f"{source}: found {type(data).__name__}. {fix}")
    check_cells(data.size, source)
    levels = [name for name in data.index.names if name is not None and name not in data.columns]
    cells = (data.reset_index(levels) if levels else data).reset_index(drop=True)
    headings = [" ".join(map(str, h)) if isinstance(h, tuple) else str(h) for h in cells.columns]
    units = [""] * len(headings)
    cells = cells.set_axis(range(len(headings)), axis=1)
    for index, dtype in enumerate(cells.dtypes):
        if dtype.kind == "m":
            cells[index], units[index] = cells[index].dt.total_seconds(), "s"
    cells = cells.dropna(how="all")
    if len(cells) and _is_row_of_units(first := cells.iloc[0].dropna()):  # As in a workbook.
        units, cells = [first.get(index, unit) for index, unit in enumerate(units)], cells[1:]
    return Sheet(headings, units, cells)


def _is_row_of_units(row: Any) -> bool:
    if not all(isinstance(cell, str) and not marks_of(cell.strip()) for cell in row):
        return False
    return any(parse_unit(unit) for cell in row if (unit := cell.strip("()[]- ")))


def _as_column(values: Any, place: str) -> np.ndarray:
    try:
        column = np.asanyarray(values)
    except ValueError:  # Rows of different lengths.
        column = np.asarray(None)
    if column.ndim != 1:
        raise SceneError(f"{place}: found the shape {column.shape}. Give one number for each row.")
    return column


def read_table(
    data: Any,
    *,
    source: str = "table",
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
) -> Table:
    """`source` names the data in messages, unless it is a file."""
    if decimal not in (None, ".", ","):
        raise SceneError(f"decimal: found {decimal!r:.40}. Give '.' or ','.")
    if separator is not None:
        separator = _SEPARATOR_NAMES.get(str(separator), str(separator))
        if not re.fullmatch(r'[^\w".+\-\r\n]', separator, re.ASCII) or not separator.isascii():
            raise SceneError(
                f"separator: found {separator!r:.40}. Give one sign, 'tab' or 'space'."
            )
    if isinstance(data, str | os.PathLike):
        header = None if header is None else whole_number("header", header, 0, MAX_LINES)
        source, sheet = os.fspath(data), read_sheet(data, separator, header, encoding or "utf-8")
    elif (separator, header, encoding) != (None, None, None):
        raise SceneError(f"{source}: separator, header and encoding are for files. Leave them out.")
    else:
        sheet = _sheet_of(data, source)
    if sheet.cells.empty:
        raise SceneError(f"{source}: it has no rows of values. Give at least one.")
    return Table(source, sheet, decimal)
