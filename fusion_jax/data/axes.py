"""Taking time axes and row counters out of a file's columns, and the rate from them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fusion_jax.data import spool, timing
from fusion_jax.data.formats import names
from fusion_jax.data.formats.contents import Column
from fusion_jax.errors import InputError

ROUNDING = 0.01  # rates this close are the same: a header says 66,670 Hz for 66,666.7
# How dates of about this century are counted: the least and greatest count, and the seconds in one.
_CALENDARS = (
    *((1e9 / tick, 4e9 / tick, tick) for tick in (1, 1e-3, 1e-6, 1e-9)),  # Unix time
    (36_526, 73_050, 86_400),  # a spreadsheet's days
)
_SLOWEST = 10  # Hz; a slower result shows that the values only look like dates

Notes = list[tuple[str, str]]


class _Axis(NamedTuple):
    """`position` counts the sensors before it, and `sure` is whether its name or unit says time."""

    position: int
    length: int
    rate: float
    sure: bool


def without_axes(
    columns: Sequence[Column], *, is_table: bool, given: float | None
) -> tuple[list[Column], Notes]:
    """The sensors, each with the rate of the axis before it or else the first axis, and what was noticed.

    Args:
        is_table: whether a first column that rises evenly is an axis, whatever its name.
        given: the user's rate, which may show that an axis without a unit counts ms or µs.
    """
    if len(columns) > 1 and _is_spectrum(columns):
        raise InputError(f"holds a spectrum over {columns[0].name!r}. Export the time signals")
    # Where every column is a ramp, none of them is the others' clock.
    is_table = is_table and not all(
        timing.rises(c.samples) and timing.measure(c.samples) for c in reversed(columns)
    )
    sensors: list[Column] = []
    axes: list[_Axis] = []
    notes: Notes = []
    for column in columns:
        name_unit = names.time_unit(column.name)
        unit = name_unit or column.unit.lower().removesuffix("-")  # a dash says that there is none
        named = unit in names.SECONDS or (name_unit is not None and not unit)
        counts = unit in ("sequence", "counter") if unit else names.is_counter(column.name)
        leading = is_table and not sensors and not unit
        rising = (named or counts or leading) and timing.rises(column.samples)
        # "T" may be a temperature or a torque, "t" is time if it rises, and "time" is never a sensor.
        sure = named and (len(column.name) > 3 or (rising and column.name + unit != "T"))
        found = timing.measure(column.samples) if rising or sure else None
        if not (sure or (found and found.even)):
            sensors.append(column)
        elif not found:
            if not spool.is_empty(column.samples):
                notes.append(("time", f"the time column {column.name!r} is too uneven to give a rate"))
        else:
            if found.gaps:
                gaps = f"{found.gaps} gap{'s' if found.gaps > 1 else ''}"
                notes.append(("gap", f"the time column has {gaps}, the first before row {found.first_gap}"))
            if column.name and not named and not counts:
                notes.append(
                    ("time", f"column {column.name!r} rises evenly, so it was taken for a time axis")
                )
            if not counts and (rate := _in_hertz(column, found, unit, column.rate or given)):
                axes.append(_Axis(len(sensors), len(column.samples), rate, sure or unit in names.SECONDS))
    if not sensors:
        raise InputError("holds no signal. Export the sensors' samples")
    return [_timed(column, position, axes, notes) for position, column in enumerate(sensors)], notes


def _is_spectrum(columns: Sequence[Column]) -> bool:
    """Whether the first column is a frequency that rises evenly, and none is time, as in a run-up."""
    first = columns[0]
    if not names.is_frequency(first.name) or any(names.time_unit(c.name) is not None for c in columns):
        return False
    found = timing.measure(first.samples) if timing.rises(first.samples) else None
    return bool(found and found.even)


def _in_hertz(axis: Column, found: timing.Timing, unit: str, known: float | None) -> float | None:
    """An axis's rate, unless it may be a counter or is in a unit that is not known."""
    if unit in names.SECONDS:
        return found.hertz(names.SECONDS[unit])
    shown = [t for t in (1e-3, 1e-6) if known and math.isclose(found.rate / t, known, rel_tol=ROUNDING)]
    if shown:
        return known if found.whole else found.hertz(shown[0])
    for low, high, tick in _CALENDARS:
        if low < float(axis.samples[:1][0]) < high and found.rate >= _SLOWEST * tick:
            return found.hertz(tick)
    has_unit = axis.name.endswith((")", "]", "\N{FULLWIDTH RIGHT PARENTHESIS}"))
    return None if found.whole or has_unit else found.hertz(1)


def _timed(column: Column, position: int, axes: list[_Axis], notes: Notes) -> Column:
    """A stated rate is the more exact, but a time column that contradicts it shows a thinned export."""
    fitting = [axis for axis in axes if axis.length == len(column.samples)]
    if not fitting:
        return column
    axis = next((axis for axis in reversed(fitting) if axis.position <= position), fitting[0])
    if column.rate and (not axis.sure or math.isclose(column.rate, axis.rate, rel_tol=ROUNDING)):
        return column
    text = f"states {column.rate or 0:g} Hz, but its time column runs at {axis.rate:g} Hz, which was used"
    if column.rate and ("rate", text) not in notes:
        notes.append(("rate", text))
    return column._replace(rate=axis.rate)
