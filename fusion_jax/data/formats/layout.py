"""Finding the table in the first lines of a text file: separator, decimal mark, columns and first row."""

import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from fusion_jax.data.formats import cells, header
from fusion_jax.data.formats.contents import check_size
from fusion_jax.errors import InputError

MAX_PREAMBLE = 200  # lines above the table
SAMPLE = 24  # rows that the layout is judged by
CLOCK = r"(?:^|[ T_])(?P<h>[0-9]{1,2}):(?P<m>[0-9]{2}):(?P<s>[0-9]{2}(?:[.,][0-9]+|:[0-9]{3})?)"
_CLOCK = re.compile(CLOCK + r"\s*(?:Z|[+-][\d:]+|[AP]M|UTC)?$")
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_SPOILT = re.compile(r"#[A-Z/0]+[!?]|[a-z<>~ ]+ [+-]?\d+[.,]\d+")  # #DIV/0!, or 'about 0.25'


class Field(NamedTuple):
    """A column to be read. A clock column holds times of day, such as 12:00:01.250."""

    position: int
    name: str
    unit: str
    clock: bool


class Layout(NamedTuple):
    """How to read a table that starts at line `start`, counted from 0, and has `width` cells in a row.

    `decimal` is empty if the first rows hold only whole numbers. `skipped` names the columns of text.
    `titles` are the words that open the lines above the table, which a logger may repeat for each segment.
    """

    separator: str
    decimal: str
    start: int
    width: int
    fields: list[Field]
    skipped: list[str]
    titles: frozenset[str]
    rate: float | None


def find(lines: Sequence[str]) -> Layout:
    """The layout of the table in these first lines of a file."""
    sample = [line for line in lines if re.search(r"\d", line) and line.lstrip()[:1] != "#"][-SAMPLE:]
    separator = _separator(sample)
    if separator == "," and _is_one_column(sample, lines):
        separator = ";"
    rows = [row for line in sample if _holds_numbers(row := cells.split(line, separator))]
    if not rows:
        raise InputError(
            f"no table of numbers in its first {MAX_PREAMBLE} lines. Export one column per sensor, as CSV"
        )
    rows = rows[len(rows) // 3 :]  # in a short file the first may be instrument lines
    mark = decimal_mark([cell for row in rows for cell in row], separator)
    decimal = mark or "."
    width = statistics.mode(map(len, rows))
    check_size(width - 1)
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    kinds = [_kind(column, decimal) for column in columns]
    start = next((i for i, line in enumerate(lines) if _is_data(line, separator, decimal, kinds)), None)
    if start is None:
        raise InputError("its rows differ too much to be a table. Export one column per sensor, as CSV")
    if all(any(map(cells.is_fraction, row)) for row in rows):
        start += _numeric_titles([cells.split(line, separator) for line in lines[start : start + 4]])
    used = max(i for i, kind in enumerate(kinds) if kind != "empty") + 1
    names, units, rate = header.read(lines[:start], separator, used, width)
    # A column that is empty here may have values further down, unless it lies beside the table.
    inside = range(next(i for i, kind in enumerate(kinds) if kind != "empty"), used)
    wanted = [i for i, kind in enumerate(kinds) if kind != "text" and (i in inside or names[i])]
    fields = [Field(i, names[i], units[i], kinds[i] == "clock") for i in wanted]
    skipped = [names[i] or str(i + 1) for i, kind in enumerate(kinds) if kind == "text"]
    openers = (cell for line in lines[:start] for cell in cells.split(line, separator)[:1])
    titles = frozenset(filter(_is_word, openers) if kinds[0] != "text" else ())
    return Layout(separator, mark, start, width, fields, skipped, titles, rate)


def _is_word(cell: str) -> bool:
    return not (cell.lower() in _MISSING or cells.is_number(cell) or _CLOCK.search(cell))


def _holds_numbers(row: list[str]) -> bool:
    return any(map(cells.is_number, row))


def _separator(sample: list[str]) -> str:
    """The separator that leaves the largest share of cells readable, among those in most lines."""
    sample = sample[len(sample) // 3 :]

    def share(separator: str) -> float:
        found = [cell for line in sample for cell in cells.split(line, separator)[:16] if cell]
        return sum(cells.is_number(cell) or bool(_CLOCK.search(cell)) for cell in found) / max(len(found), 1)

    present = [
        s for s in ("\t", ";", "|", ",", cells.BLANKS) if 2 * sum(s in x for x in sample) > len(sample)
    ]
    return max(present, key=share) if len(present) > 1 else (*present, ";")[0]


def _is_one_column(sample: list[str], lines: Sequence[str]) -> bool:
    """Whether rows such as 0,25 are one number with a decimal comma, rather than two whole numbers."""
    rows = [line.strip() for line in sample if _holds_numbers(cells.split(line, ","))]
    rows = rows[len(rows) // 3 :]
    if not rows or not all(re.fullmatch(r"[+-]?\d+(?:,\d+)?(?:[eE][+-]?\d+)?", row) for row in rows):
        return False
    if any(re.search(r",0\d|^-0,|[eE]", row) for row in rows):
        return True
    above = [line for line in lines if line.strip() and not _holds_numbers(cells.split(line, ","))]
    if above and above[-1] not in sample[-2:]:
        return len(cells.split(above[-1], ",")) == 1
    raise InputError(
        f"a row such as {rows[-1]!r} may be one number or two. Add a first line with the columns' names"
    )


def decimal_mark(found: list[str], separator: str) -> str:
    """The decimal mark of these cells, or "" if all are whole numbers."""
    marked = [cell for cell in found if cells.is_fraction(cell)]
    clear = [cell for cell in marked if not cells.is_ambiguous(cell)]
    if clear:
        return max(".,", key=lambda mark: sum(cells.number(cell, mark) is not None for cell in clear))
    if not any("," in cell for cell in marked):
        return "." if marked else ""
    if separator != "," and not any(re.fullmatch(r"[+-]?\d{3}", cell) for cell in found):
        return ","
    raise InputError(
        f"the comma in {marked[0]!r} may mark decimals or thousands. Export without thousands separators"
    )


def _kind(column: Sequence[str], decimal: str) -> str:
    filled = [cell for cell in column if cell.lower() not in _MISSING]
    if not filled:
        return "number" if any(column) else "empty"
    if 2 * sum(cells.number(cell, decimal) is not None for cell in filled) >= len(filled):
        return "number"
    return "clock" if 2 * sum(bool(_CLOCK.search(cell)) for cell in filled) > len(filled) else "text"


def _is_data(line: str, separator: str, decimal: str, kinds: list[str]) -> bool:
    """Whether a line is a row of the table. It may have holes, but a line that opens with a word is not."""
    row = cells.split(line, separator)
    wanted = [i for i, kind in enumerate(kinds) if kind == "number"]
    if not wanted or len(row) <= wanted[-1] or (wanted[0] == 1 and kinds[0] == "empty" and _is_word(row[0])):
        return False
    if any(kind == "clock" and not _CLOCK.search(cell) for kind, cell in zip(kinds, row, strict=False)):
        return False
    valid = [cells.number(row[i], decimal) is not None for i in wanted]
    holes = [row[i].lower() in _MISSING or bool(_SPOILT.fullmatch(row[i])) for i in wanted]
    if all(ok or hole for ok, hole in zip(valid, holes, strict=True)):
        return any(valid) and (2 * sum(valid) >= len(valid) or not all(holes[1:]))
    return valid[0] and 2 * sum(valid) >= len(valid) and decimal in row[wanted[0]]


def _numeric_titles(first: list[list[str]]) -> int:
    """How many of a table of fractions' first rows are none: 0,1,2 as a header, or counts above a header."""
    for i, row in enumerate(first):
        filled = [cell for cell in row if cell.lower() not in _MISSING]
        if len(filled) > 1 and filled in ([str(n + base) for n in range(len(filled))] for base in (0, 1)):
            return i + 1
        if not all(map(str.isdecimal, filled)):
            return 0 if _holds_numbers(row) else i + 1
    return 0
