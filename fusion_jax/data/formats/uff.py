"""Universal File Format: the time histories among its data sets of type 58 and 58b, through pyuff."""

from pathlib import Path
from typing import Any

import pyuff

from fusion_jax.data import timing
from fusion_jax.data.formats import names
from fusion_jax.data.formats.contents import Column, Contents, check_size, check_whole, narrow
from fusion_jax.errors import InputError

_GROWTH = 8  # pyuff holds the file and a Python float for each value
_PRINTED = 5e-6  # relative error of a step printed with six digits
_DIRECTIONS = ("", "X", "Y", "Z", "RX", "RY", "RZ")


def read(path: Path) -> Contents:
    size = path.stat().st_size
    check_whole(_GROWTH * size)
    with path.open("rb") as handle:
        handle.seek(max(size - 4096, 0))
        if not handle.read().rstrip(b" \r\n\x1a\0").endswith(b"    -1"):
            raise InputError("cut short or not a UFF file: it does not end with a line of -1. Copy it again")
    file = pyuff.UFF(str(path))
    positions = [i for i, kind in enumerate(file.get_set_types()) if kind == 58]
    check_size(len(positions))
    functions = [file.read_sets(i) for i in positions]
    histories = [function for function in functions if _is_history(function)]
    if not histories:
        held = "spectra or other functions, not time signals" if functions else "no data set of type 58"
        raise InputError(f"holds {held}. Export the time histories as UFF 58")
    others = [function["id1"] for function in functions if not _is_history(function)]
    notes = [names.left_out(others, "not time signals")] if others else []
    columns = []
    for name, history in zip(_names(histories), histories, strict=True):
        data = history["data"][: history["num_pts"]]  # some programs pad the last line with zeros
        if len(data) < history["num_pts"]:
            raise InputError(
                f"cut short after {len(data):,} of {history['num_pts']:,} samples. Copy it again"
            )
        rate, gaps = _rate(history)
        notes += [("gap", f"the time axis of {name or 'a channel'} has {gaps} gap(s)")] if gaps else []
        columns.append(Column(name, narrow(data), rate, _text(history["ordinate_axis_units_lab"])))
    return Contents(columns, notes=notes, is_table=False)


def _is_history(function: dict[str, Any]) -> bool:
    """A real-valued time response, or a general function whose axis is time."""
    over_time = (
        function["abscissa_spec_data_type"] == 17 or function["abscissa_axis_units_lab"] in names.SECONDS
    )
    kind = function["func_type"]
    return function["ord_data_type"] in (2, 4) and (kind == 1 or (kind == 0 and over_time))


def _rate(history: dict[str, Any]) -> tuple[float | None, int]:
    """The rate, and how many gaps an axis has that is stored value by value."""
    seconds = names.SECONDS.get(history["abscissa_axis_units_lab"].lower(), 1)
    if history["abscissa_spacing"] == 0:
        found = timing.measure(history["x"][: history["num_pts"]])
        return (found.hertz(seconds), found.gaps) if found else (None, 0)
    step = history["abscissa_inc"] * seconds
    return (names.round_rate(1 / step, _PRINTED) if step > 0 else None), 0


def _text(field: str) -> str:
    return "" if field.strip().upper() == "NONE" else field.strip()


def _names(histories: list[dict[str, Any]]) -> list[str]:
    """The first header field that tells all channels apart; programs differ in which ones they fill."""
    for field in ("rsp_ent_name", "point", "id1", "ordinate_axis_lab"):
        found = [_point(history) if field == "point" else _text(history[field]) for history in histories]
        if all(found) and len(set(found)) == len(found):
            return found
    return [""] * len(histories)


def _point(history: dict[str, Any]) -> str:
    """The measuring point and direction, as in 12+Z."""
    place = f"{_text(history['rsp_ent_name'])} {history['rsp_node'] or ''}".strip()
    direction = history["rsp_dir"] or 0
    axis = _DIRECTIONS[abs(direction)] if abs(direction) < len(_DIRECTIONS) else ""
    return place and place + (axis and "+-"[direction < 0] + axis)
