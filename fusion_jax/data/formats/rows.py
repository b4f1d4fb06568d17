"""A block of a text table's rows as numbers. Arrow parses it, after a tidying if it has to."""

import re

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fusion_jax.data.formats import arrow, cells
from fusion_jax.data.formats.layout import CLOCK, Layout, decimal_mark

_PIECE = 1 << 18  # bytes that one of Arrow's threads parses at a time
_END = chr(ord(" ") - 1)
_WORD = re.compile(r'[\s"]*(?!nan|n/?a\b)[^\W\d]', re.IGNORECASE)
_COMMENT = re.compile(r"\s*(?:#(?![A-Z/]+[!?A0])|%|//)")  # but #N/A and #DIV/0! are a spreadsheet's holes


def parse(data: bytes, table: Layout) -> tuple[np.ndarray, np.ndarray]:
    """The values, as (fields, rows) with NaN for whatever is no number, and which rows are empty."""
    table = table._replace(decimal=table.decimal or _late_mark(data, table.separator))
    try:
        return _parse_regular(data, table)
    except pa.ArrowInvalid:
        fields = [field._replace(position=i) for i, field in enumerate(table.fields)]
        tidy = table._replace(separator="\t", decimal=".", width=len(fields), fields=fields)
        if text := _tidied(cells.lines(data), table):
            return _parse_regular(text.encode(), tidy)
        return np.empty((len(fields), 0)), np.empty(0, bool)


def _late_mark(data: bytes, separator: str) -> str:
    """The decimal mark of a table that starts with whole numbers, as a silent lead-in does."""
    if separator == "," or not (comma := re.search(rb",\d", data)):
        return "."
    around = data[max(comma.start() - 2048, 0) : comma.start() + 2048].decode("ascii", "replace")
    return decimal_mark(re.findall(r"[\d.,]+", around)[:-1], separator) or "."


def _parse_regular(data: bytes, table: Layout) -> tuple[np.ndarray, np.ndarray]:
    by_blanks, quoted = table.separator == cells.BLANKS, b'"' in data
    width = table.width + (by_blanks and data[:4096].splitlines()[0][-1:].isspace())
    types = {str(field.position): pa.string() if field.clock else pa.float64() for field in table.fields}
    parsed = csv.read_csv(
        arrow.copied(_mark_ends(data) if by_blanks else data),
        csv.ReadOptions(block_size=max(_PIECE, 2048 * width), column_names=[*map(str, range(width))]),
        csv.ParseOptions(
            delimiter=_END if by_blanks else table.separator,
            quote_char=quoted and '"',
            ignore_empty_lines=table.width > 1,
        ),
        csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            decimal_point=table.decimal,
            null_values=[] if by_blanks else [""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    if not parsed.num_rows or (quoted and parsed.num_rows < max(data.count(b"\n"), data.count(b"\r"))):
        raise pa.ArrowInvalid("no rows, or a stray quote may have swallowed some")
    values = np.empty((len(types), parsed.num_rows))
    empty = np.full(parsed.num_rows, all(column.null_count for column in parsed.columns))
    for signal, field, column in zip(values, table.fields, parsed.columns, strict=True):
        np.concatenate(list(map(_clock_seconds if field.clock else arrow.numbers, column.chunks)), out=signal)
        if empty.any():
            empty &= np.concatenate(list(map(arrow.nulls, column.chunks)))
    return values, empty


def _clock_seconds(column: pa.Array) -> np.ndarray:
    """Seconds since midnight."""
    import pyarrow.compute as pc

    hours, minutes, seconds = pc.extract_regex(column, CLOCK).flatten()
    seconds = pc.replace_substring(pc.replace_substring(seconds, ",", "."), ":", ".")
    hours, minutes, seconds = (arrow.numbers(part.cast(pa.float64())) for part in (hours, minutes, seconds))
    return 3600 * hours + 60 * minutes + seconds


def _mark_ends(data: bytes) -> np.ndarray:
    """The same text with _END for the blank that follows each cell. Arrow skips the other blanks."""
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    ends = codes == ord(" ")
    ends[0] = False
    ends[1:] &= codes[:-1] > ord(" ")
    return codes - ends.view(np.uint8)


def _tidied(lines: list[str], table: Layout) -> str:
    """The wanted cells alone, tab-separated, with "nan" for each that is no number, and no comments."""
    lines = [line for line in lines if (line.strip(" ") or table.width == 1) and not _COMMENT.match(line)]
    rows = [_tidied_row(line, table) for line in lines]
    for row, line in zip(reversed(rows), reversed(lines), strict=True):
        if row[0] == "nan" and table.fields[0].position == 0 and _WORD.match(line):
            row[:] = ["nan"] * len(row)  # totals or means under the table
        elif any(row):
            break
    return "".join("\t".join(row) + "\n" for row in rows)


def _tidied_row(line: str, table: Layout) -> list[str]:
    row = cells.split(line, table.separator)
    if (not any(row) and line != '""') or row[0] in table.titles:
        return [""] * len(table.fields)
    if table.separator == cells.BLANKS and len(row) < table.width:
        row = []  # nothing shows which of its cells is missing
    tidy = []
    for field in table.fields:
        cell = row[field.position] if field.position < len(row) else ""
        if field.clock:
            tidy.append(match[0] if (match := re.search(CLOCK, cell)) else "nan")
        else:
            tidy.append("nan" if (value := cells.number(cell, table.decimal)) is None else repr(value))
    return tidy
