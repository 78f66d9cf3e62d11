"""Numbers as they are written in cells, with a decimal point or a decimal comma."""

from __future__ import annotations

import re
from collections.abc import Iterable

GAPS = frozenset({"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "--", "–", "—"})
_SPACES = " \u00a0\u202f'’"  # Between thousands.


def _numeral(mark: str, group: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)"
    return rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?"


_OTHER = {".": ",", ",": "."}
_NUMERALS = {mark: re.compile(_numeral(mark, other + _SPACES)) for mark, other in _OTHER.items()}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(other + _SPACES))
    for mark, other in _OTHER.items()
}


def marks_of(cell: str) -> set[str]:
    """The decimal marks under which a cell is a number: both for `12` and for `1,234`."""
    return {mark for mark, numeral in _NUMERALS.items() if numeral.fullmatch(cell)}


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read in one way only."""
    return next((marks.pop() for marks in map(marks_of, cells) if len(marks) == 1), None)


def value_of(cell: str, mark: str) -> float | None:
    return float(cell.translate(_PLAIN[mark])) if _NUMERALS[mark].fullmatch(cell) else None
