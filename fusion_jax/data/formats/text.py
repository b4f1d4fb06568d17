"""Text tables, read in blocks: CSV, TSV and columns set apart by blanks."""

import codecs
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fusion_jax.data.ahead import work_ahead
from fusion_jax.data.formats import cells, layout, names, rows
from fusion_jax.data.formats.contents import Column, Contents, check_size, gather_rows, narrow_columns
from fusion_jax.errors import InputError

_BLOCK = 2 << 20  # bytes read at a time
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_NUMBER_CELL = re.compile(r"\d[.,]\d|(?:^|[,;|\t]) *[+-]?\d+ *(?:$|[,;|\t])")
_MAX_HOLE = 1 << 24  # cells in a run of rows without any number
_MAX_FOOTER = 10  # lines below the table that are not worth a mention
_HALF_DAY = 43_200  # clocks start again at noon or at midnight


@dataclass
class _Tally:
    """What has been seen so far. Rows count from the first row of numbers."""

    rows: int = 0
    empty_rows: int = 0
    footer: int = 0
    first_hole: tuple[int, layout.Field] | None = None


def read(path: Path) -> Contents:
    with _open(path) as file:
        chunks = _chunks(file)
        first = next(chunks)
        head = _head(first)
        table = layout.find(cells.lines(b"".join(head)))
        body = itertools.chain([first[sum(map(len, head[: table.start])) :]], chunks)
        parsed = (job.result() for job in work_ahead(partial(rows.parse, table=table), filter(None, body)))
        tally = _Tally()
        blocks = (narrow_columns(block.T) for block in _blocks(parsed, table, tally))
        signals = gather_rows(blocks, len(table.fields))
    columns = [
        Column("time" if field.clock else field.name, samples, table.rate, "s" if field.clock else field.unit)
        for field, samples in zip(table.fields, signals, strict=True)
    ]
    notes = [names.left_out(table.skipped, "columns of text")] if table.skipped else []
    if tally.first_hole:
        row, field = tally.first_hole
        hole = f"column {field.name or field.position + 1} has no number in row {row} of the table"
        notes.append(("missing", hole + (", its last, so it may be cut short" if row == tally.rows else "")))
    if tally.footer > _MAX_FOOTER:
        notes.append(("left-out", f"left out the last {tally.footer:,} rows, which hold no numbers"))
    if tally.empty_rows:
        notes.append(("gap", f"skipped {tally.empty_rows} empty or header row(s) between the samples"))
    return Contents(columns, notes=notes)


def holds_prose(path: Path) -> bool:
    """Whether most of a file's lines are words, as in someone's notes."""
    with _open(path) as file:
        head = cells.lines(b"".join(_head(file.read(_BLOCK))))
    lines = [line[:200] for line in head if line.strip()][-layout.SAMPLE :]
    wordy = sum(len(re.findall(r"[^\W\d]", line)) > len(re.findall(r"\d", line)) for line in lines)
    columns_of_numbers = len(lines) == layout.SAMPLE and all(map(_NUMBER_CELL.search, lines))
    return bool(lines) and 2 * wordy >= len(lines) and not columns_of_numbers


def _open(path: Path) -> BinaryIO:
    """The file as UTF-8, which is what Arrow parses."""
    encoding, file = cells.encoding_of(cells.head(path)), path.open("rb")
    return file if encoding == "utf_8" else codecs.EncodedFile(file, "utf_8", encoding, "replace")


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    """The file in blocks of whole lines."""
    rest = b""
    while len(data := file.read(_BLOCK)) >= _BLOCK:
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1
        if not end:
            raise InputError(f"has a line of over {_BLOCK >> 20} MiB. Save one row per sample")
        yield rest + memoryview(data)[:end]
        rest = data[end:]
    yield rest + data


def _head(data: bytes) -> list[bytes]:
    found = itertools.islice(_LINE.finditer(data), layout.MAX_PREAMBLE + layout.SAMPLE)
    return [line[0] for line in found]


def _blocks(
    parsed: Iterable[tuple[np.ndarray, np.ndarray]], table: layout.Layout, tally: _Tally
) -> Iterator[np.ndarray]:
    """Arrays of (fields, rows). Rows without a number are missing samples only if numbers follow them."""
    count = len(table.fields)
    clocks = {i: math.nan for i, field in enumerate(table.fields) if field.clock}
    holes = skipped = 0  # rows of text, and empty rows, since the last row of numbers
    for values, empty in parsed:
        end = _end_of_numbers(values)
        if end:
            values, inner = values[:, :end], int(empty[:end].sum())
            values = values[:, ~empty[:end]] if inner else values
            values = np.hstack([np.full((count, holes), np.nan), values]) if holes else values
            for i, last in clocks.items():
                clocks[i] = _run_on(values[i], last)
            tally.first_hole = tally.first_hole or _first_hole(values, table, tally.rows)
            tally.rows += values.shape[1]
            tally.empty_rows += skipped + inner
            check_size(0, tally.rows * count)
            holes = skipped = 0
            yield values
        holes, skipped = holes + int((~empty[end:]).sum()), skipped + int(empty[end:].sum())
        if holes * count > _MAX_HOLE:
            raise InputError(f"has no numbers for {holes:,} rows after row {tally.rows:,}. Remove those rows")
    tally.footer = holes


def _end_of_numbers(values: np.ndarray) -> int:
    if not np.isnan(values[:, -1:]).all():
        return values.shape[1]
    filled = np.flatnonzero(~np.isnan(values).all(axis=0))
    return int(filled[-1]) + 1 if len(filled) else 0


def _run_on(seconds: np.ndarray, last: float) -> float:
    """Keep `seconds` counting where the clock starts again, and return its last value."""
    known = ~np.isnan(seconds)
    before = [] if math.isnan(last) else [last]
    unwrapped = np.unwrap(np.concatenate([before, seconds[known]]), period=_HALF_DAY)
    seconds[known] = unwrapped[len(before) :]
    return unwrapped[-1] if len(unwrapped) else last


def _first_hole(
    values: np.ndarray, table: layout.Layout, rows_before: int
) -> tuple[int, layout.Field] | None:
    """The row, counted from 1, and the field of the first missing value."""
    holes = ~np.isfinite(values)
    holes[holes.all(axis=1)] = False  # a column that was never filled in
    if not holes.any():
        return None
    row = int(holes.any(axis=0).argmax())
    return rows_before + row + 1, table.fields[int(holes[:, row].argmax())]
