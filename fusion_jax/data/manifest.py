"""A manifest: a table of files, with their labels and conditions."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fusion_jax.data import sheet
from fusion_jax.data.formats import cells
from fusion_jax.data.sheet import Row
from fusion_jax.errors import InputError

NAME = "recordings.csv"
MAX_BYTES = 16 << 20


class Part(NamedTuple):
    """One file of a recording, the rate that the manifest lists for it, and the sensor that it holds."""

    path: Path
    rate: float | None = None
    sensor: str = ""


@dataclass(frozen=True)
class Entry:
    """A recording that has been found but not read. `file` is what the user calls it."""

    file: str
    parts: tuple[Part, ...]
    label: str | None = None
    unit: str | None = None
    rpm: float | None = None
    conditions: Mapping[str, str] = field(default_factory=dict)


def is_manifest(path: Path) -> bool:
    """Whether a text file is a list of files rather than a recording."""
    try:
        return sheet.lists_files(cells.head(path))
    except InputError:
        return False


def read_manifest(path: Path, *, labelled: bool = True) -> list[Entry]:
    """The manifest's recordings, in its order. Their files are named relative to its folder."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"larger than {MAX_BYTES >> 20} MiB, the limit for a manifest")
        groups = _grouped(sheet.read_rows(path.read_bytes(), ("file", "label") if labelled else ("file",)))
        sensors = _sensor_names(groups)
        return [_entry(group, path.parent, sensors) for group in groups]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _grouped(rows: list[Row]) -> list[list[Row]]:
    """The rows of each recording. A row that repeats an earlier one exactly is dropped."""
    groups: dict[tuple[str, str], list[Row]] = {}
    seen: dict[str, Row] = {}
    for row in rows:
        file, name = row.cells["file"], row.cells.get("recording")
        first = seen.setdefault(os.path.normpath(file), row)
        if first is row:
            groups.setdefault(("recording", name) if name else ("file", file), []).append(row)
        elif first.cells != row.cells:
            raise InputError(f"lines {first.line} and {row.line} both list {file}, and differ. Remove one")
    return _in_one_order(list(groups.values()))


def _in_one_order(groups: list[list[Row]]) -> list[list[Row]]:
    """Rows number the sensors, so rows that folders or extensions tell apart keep their first order."""

    def kind(row: Row) -> tuple[str, str]:
        file = PurePosixPath(row.cells["file"].lower())
        return str(file.parent), file.suffix

    orders: dict[frozenset[tuple[str, str]], list[tuple[str, str]]] = {}
    for rows in groups:
        by_kind = {kind(row): row for row in rows}
        if len(by_kind) == len(rows):
            rows[:] = [by_kind[each] for each in orders.setdefault(frozenset(by_kind), list(by_kind))]
    return groups


def _quantity(row: Row, column: str, unit: str) -> float | None:
    cell = row.cells.get(column, "")
    value = cells.quantity(cell[:64], unit)
    if value is None and cell.lower() not in ("", "-", "na", "n/a", "nan"):
        cause = "may mark decimals or thousands" if cells.is_ambiguous(cell) else "is not a positive number"
        raise InputError(
            f"line {row.line}: the {column} {cell[:40]!r} {cause}. Write it as in 1500 or 1500.5"
        )
    return value


def _entry(rows: list[Row], folder: Path, sensors: dict[str, str]) -> Entry:
    """The recording made of these rows, which must not contradict each other."""
    shared: dict[str, str] = {}
    for row in rows:
        for column, value in row.cells.items():
            if (
                value
                and column not in ("file", "rate", "sensor")
                and shared.setdefault(column, value) != value
            ):
                raise InputError(
                    f"line {row.line}: recording {shared['recording']!r} has {column} {shared[column]!r} and "
                    f"{value!r}. Its rows may differ only in file, rate and sensor"
                )
    parts = tuple(
        Part(
            folder / row.cells["file"],
            _quantity(row, "rate", "hz"),
            row.cells.get("sensor") or sensors.get(row.cells["file"], ""),
        )
        for row in rows
    )
    speeds = filter(None, [_quantity(row, "rpm", "rpm") for row in rows])
    conditions = {column: shared.get(column, "") for column in rows[0].cells if column not in sheet.RESERVED}
    name = shared.get("recording") or rows[0].cells["file"]
    return Entry(name, parts, shared.get("label"), shared.get("unit"), next(speeds, None), conditions)


def _sensor_names(groups: list[list[Row]]) -> dict[str, str]:
    """For each file, the words that tell it from the others of its recording: 'mic' for run1_mic.wav.

    Empty unless the same words recur in every recording, since only then do they name sensors.
    """
    sensors: dict[str, str] = {}
    sets = set()
    joined = [[row.cells["file"] for row in rows] for rows in groups if len(rows) > 1]
    for files in joined:
        words = [re.findall(r"[^\W_]+", file.rpartition(".")[0].lower()) for file in files]
        common = set(words[0]).intersection(*words)
        own = ["_".join(word for word in each if word not in common) for each in words]
        if not all(own) or len(set(own)) < len(own) or any(name.isdecimal() for name in own):
            return {}
        sensors.update(zip(files, own, strict=True))
        sets.add(frozenset(own))
    return sensors if sets and len(frozenset.union(*sets)) == max(map(len, sets)) else {}
