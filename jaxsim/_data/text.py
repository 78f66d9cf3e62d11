"""Finds the table in a text file: its separator, its headings and its rows.

The separator is a comma, a semicolon, a tab, spaces, or that of a first line `sep=…`. The names are
the last row of text above the numbers, and a row of units and then one of descriptions may follow
them. Names that include the time may follow `# `, as `numpy.savetxt` writes them, and names that
begin with it `#` or `%`. Blank rows, comments that start with `# ` and Markdown's code fences are
passed over. A quoted cell may hold line breaks, unless it looks like rows of numbers between two
stray quotation marks.
"""

from __future__ import annotations

import csv
import io
import os
import re
from typing import TYPE_CHECKING, NamedTuple

from jaxsim._base.errors import SceneError
from jaxsim._base.files import user_path
from jaxsim._data.numerals import GAPS, marks_of
from jaxsim._data.units import parse_unit, split_heading, tidy

if TYPE_CHECKING:
    import pandas

MAX_BYTES = 64 * 2**20
MAX_CELLS = 10_000_000
MAX_LINES = 1_000_000
MAX_LINE_LENGTH = 100_000
TIME_NAMES = ("t", "time")
_HEAD = 200  # The lines from which the layout is told.
_SEPARATORS = ("\t", ";", ",", " ")
_OPEN_CELL = re.compile(r'(?:^|[,;\t])"[^"]*$')
_NUMBERS_IN_A_ROW = re.compile(r"\d[,;\t\n] *[-+−]?\.?\d")
_FAILED_NUMBER = re.compile(r"[-+−]?(?i:inf|infinity)|#[A-Z/0]+[!?]")  # Such as #DIV/0!
_WORD = re.compile(r'"([^"]*)"|([^\s(\[]\S*(?: [(\[][^()\[\]]*[)\]])?|\S+)')


class Sheet(NamedTuple):
    headings: list[str]
    units: list[str]  # From a row of their own.
    cells: pandas.DataFrame  # Indexed by line or row, with columns numbered from 0.
    separator: str | None = None
    header: int | None = None  # The line of the headings.


def check_cells(count: int, source: str) -> None:
    if count > MAX_CELLS:
        raise SceneError(f"{source}: it has over {MAX_CELLS:,} cells. Keep fewer rows or columns.")


def _read_lines(path: str, encoding: str) -> list[str]:
    with user_path(path).open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise SceneError(f"{path}: it is over {MAX_BYTES >> 20} MiB. Keep fewer rows or columns.")
    fix = (
        "Save it as CSV in UTF-8, or name its encoding, as in encoding='cp1252' or "
        "encoding='utf-16' (--encoding)."
    )
    try:
        text = content.decode(encoding)
    except LookupError:
        raise SceneError(f"encoding: {encoding!r} is not one of text. Try 'cp1252'.") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise SceneError(f"{path}: line {line}: it is not {encoding} text. {fix}") from None
    if "\0" in text:
        raise SceneError(f"{path}: it holds zero bytes, so it is not {encoding} text. {fix}")
    lines = re.split(
        r"\r\r\n|\r\n|\r|\n", text.removeprefix("\ufeff").rstrip("\r\n"), maxsplit=MAX_LINES
    )
    if len(lines) > MAX_LINES:
        raise SceneError(f"{path}: it has over {MAX_LINES:,} lines. Keep fewer rows.")
    _join_broken_cells(lines)
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        raise SceneError(f"{path}: a line is over {MAX_LINE_LENGTH:,} characters. Shorten it.")
    return lines


def _join_broken_cells(lines: list[str]) -> None:
    """Puts a row with line breaks in quoted cells on its first line, and leaves the rest blank."""
    first = None
    for last, line in enumerate(lines):
        if line.count('"') % 2 == 0:
            continue
        if first is None:
            first = last if _OPEN_CELL.search(line.replace('""', "")) else None
            continue
        row = lines[first : last + 1]
        broken = [cell for cell in "\n".join(row).split('"')[1::2] if "\n" in cell]
        # Two stray marks, such as ditto marks, must not swallow the measurements between them.
        if not any(map(_NUMBERS_IN_A_ROW.search, broken)):
            lines[first : last + 1] = [" ".join(row)] + [""] * (last - first)
        first = None


def _is_comment(line: str) -> bool:
    return line.startswith(("# ", "#\t", "##", "```"))


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [quoted or bare for quoted, bare in _WORD.findall(line)]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _find_separator(lines: list[str]) -> str:
    """The one that leaves the most digits in cells that are numbers."""

    def digits(separator: str, share: float = 0.0) -> int:
        """In the rows of which more than this share of the cells are numbers."""
        total = 0
        for row in (_split(line[:1000], separator) for line in lines if not _is_comment(line)):
            # Between spaces, the `1,` of `1, 2` must not pass for a number.
            numbers = [cell for cell in row if marks_of(cell) and not cell.endswith(",")]
            if len(row) > 1 and len(numbers) > share * len(row):
                total += sum(map(str.isdigit, "".join(numbers)))
        return total

    # Spaces part whatever tabs do, so the 2 of a title or a name such as `mass 2` must not decide.
    scores = {own: digits(own, 0.5 if own == " " else 0.0) for own in _SEPARATORS}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return " " if digits(" ") else ","


def _names_time(row: list[str]) -> bool:
    return any(split_heading(tidy(cell))[0].casefold() in TIME_NAMES for cell in row)


def _holds_units(row: list[str], above: list[str], is_last: bool) -> bool:
    filled = [index for index, cell in enumerate(row) if cell]
    if _names_time(row) or not all(index < len(above) and above[index] for index in filled):
        return False
    known = [i for i in filled if parse_unit(row[i]) or not split_heading(tidy(row[i]))[0]]
    return 2 * len(known) >= len(filled) or (is_last and _names_time(above))


def _is_value(cell: str) -> bool:
    return bool(marks_of(cell) or _FAILED_NUMBER.fullmatch(cell))


def _find_headings(rows: dict[int, list[str]], path: str, header: int | None) -> list[int]:
    """The line of the names, then those of the units and of descriptions if there are any."""
    counts = {line: sum(map(_is_value, row)) for line, row in rows.items()}
    words = [line for line, count in counts.items() if not count]
    if header is not None:
        if header not in rows:
            raise SceneError(f"{path}: header={header}: that line holds no names. Count from 1.")
        below = min((line for line in rows if line > header), default=None)
        return [header, below] if below in words else [header]
    if not any(counts.values()):
        raise SceneError(
            f"{path}: found no row of numbers in its first {_HEAD} lines. Give a row of names "
            "and then plain numbers, with any units in the names, as in 'x (cm)'. If the table "
            "starts later, give the line of its names as header= (--header); if an unusual sign "
            "lies between its cells, give separator= (--separator)."
        )
    # A line of details such as `Rate, 100` holds far fewer numbers than a row of the table.
    most = max(counts.values())
    first = next(line for line, count in counts.items() if 2 * count > most)
    above = [line for line in words if line < first]
    if not above:
        raise SceneError(
            f"{path}: line {first}: found numbers with no names above them. Add a row of names, "
            "or give header=0 (--header 0) and call the columns '#1', '#2' and so on."
        )
    for block in (above[-2:], above[-3:]):
        if len(block) < 2 or any(counts.get(line) for line in range(block[0], block[-1])):
            continue
        names, units, *descriptions = (rows[line] for line in block)
        is_prose = not any(re.search(r"\d", "".join(row)) for row in descriptions)
        if is_prose and _holds_units(units, names, is_last=not descriptions):
            return block
    return above[-1:]


def _read_rows(lines: list[str], start: int, separator: str, path: str) -> pandas.DataFrame:
    """The cells below line `start`, as text."""
    import pandas

    kept = {
        number: line
        for number, line in enumerate(lines[start:], start + 1)
        if line.strip() and not _is_comment(line)
    }
    if not kept:
        return pandas.DataFrame()
    if separator == " ":
        width = max(len(line.split()) for line in kept.values())
    else:
        width = max(line.count(separator) for line in kept.values()) + 1
    check_cells(width * len(kept), path)
    try:
        cells = pandas.read_csv(
            io.StringIO("\n".join(kept.values())),
            sep=r"\s+" if separator == " " else separator,
            names=range(width),
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
        return cells.set_axis(list(kept)).map(str.strip)
    except ValueError:  # An open quotation swallows the lines after it.
        line = next((number for number, line in kept.items() if line.count('"') % 2), start + 1)
        raise SceneError(
            f"{path}: line {line}: a quotation mark is not closed on its line. "
            "Close it, or take the line break out of that cell."
        ) from None


def read_sheet(
    file: str | os.PathLike[str], separator: str | None, header: int | None, encoding: str
) -> Sheet:
    path = os.fspath(file)
    lines = _read_lines(path, encoding)
    if stated := re.fullmatch(r'"?sep=([^"])"?\W*', lines[0]):  # Excel's convention.
        separator, lines[0] = separator or stated[1], ""
    skipped = max((header or 0) - 1, 0)
    head = lines[skipped : skipped + _HEAD]
    separator = separator or _find_separator(head)
    if separator != " ":  # Telling the layout of a very wide table is slow, so this comes first.
        counts = [line.count(separator) for line in lines[skipped:]]
        last_cells = sum(map(bool, counts[_HEAD:]))  # Lines above may be headings, which are free.
        check_cells(sum(counts) + last_cells, path)
    rows = {}
    for number, line in enumerate(head, skipped + 1):
        row = _split(line[1:].lstrip("# ") if _is_comment(line) else line, separator)
        if line[:1] in ("#", "%") and _names_time((bare := _split(line[1:], separator))[:1]):
            row = bare  # As in `#t x y`. In `#,t,x` the sign is a column's name.
        is_remark = _is_comment(line) and number != header and not _names_time(row)
        # Dashes alone are a row of units, of columns that have none.
        if not is_remark and any(cell == "-" or cell.casefold() not in GAPS for cell in row):
            rows[number] = row
    block = [] if header == 0 else _find_headings(rows, path, header)
    cells = _read_rows(lines, max(block, default=0), separator, path)
    filled = cells != ""
    cells, filled = cells[filled.any(axis=1)], filled[filled.any(axis=1)]
    headings, units, *_ = [rows[line] for line in block] + [[]] * 2
    width = len(headings) if block else cells.shape[1]

    wrong = filled.iloc[:, width:].any(axis=1)
    if separator == " ":  # Nothing shows which cell a short row lacks.
        wrong |= filled.sum(axis=1) < width
    if wrong.any():
        line = wrong.idxmax()
        raise SceneError(
            f"{path}: line {line}: found {len(_split(lines[line - 1], separator))} cells between "
            f"{separator!r}, but {width} columns{f' in line {block[0]}' if block else ''}. Give "
            "each column a name and a cell, or say how the file is laid out with separator= "
            "(--separator) or header= (--header). Decimal commas need ';' or tabs between cells."
        )
    return Sheet(
        (headings + [""] * width)[:width],
        (units + [""] * width)[:width],
        cells.reindex(columns=range(width), fill_value=""),
        separator,
        block[0] if block else None,
    )
