"""Telling a time axis from a signal, and reading its rate and its gaps."""

from typing import NamedTuple

import numpy as np

from fusion_jax.data.formats.names import round_rate
from fusion_jax.data.recording import Samples

_STRETCH = 1 << 16


class Timing(NamedTuple):
    """How an axis runs.

    Attributes:
        rate: samples per unit of the axis, give or take the relative `tolerance`.
        whole: whether its steps are whole numbers, as a counter's are.
        even: whether it keeps to a straight line, as no drifting sensor does.
        first_gap: the row after the first gap, counted from 1.
    """

    rate: float
    tolerance: float
    whole: bool
    even: bool
    gaps: int
    first_gap: int

    def hertz(self, seconds: float) -> float:
        """The roundest rate that fits, if one unit of the axis lasts this many seconds."""
        return round_rate(self.rate / seconds, self.tolerance)


def rises(axis: Samples) -> bool:
    """Whether the values start out as a clock's would, however coarse: next to none falls."""
    steps = _steps(axis[:256])
    return bool((steps > 0).any() and np.count_nonzero(steps < 0) <= len(steps) // 50)


def measure(axis: Samples) -> Timing | None:
    """The timing of an axis that rises evenly, give or take rounding, jitter and gaps; otherwise None."""
    count, span, spread, gaps, first_gap, whole = 0, 0.0, 0.0, 0, 0, True
    even = True
    for start in range(0, len(axis) - 1, _STRETCH):
        values = axis[start : start + _STRETCH + 1].astype(np.float64, copy=False)
        steps = values[1:] - values[:-1]
        low, high = steps.min(), steps.max()
        if not 0 < high < 1.4 * low:  # also where a value is missing
            jumps = _jumps(steps)
            if not gaps and jumps.any():
                first_gap = start + int(jumps.argmax()) + 2
            gaps += int(jumps.sum())
            steps = steps[~jumps & ~np.isnan(steps)]
            ticks = np.flatnonzero(steps)
            if 1 < len(ticks) < len(steps):  # a clock that stalls is exact only from one tick to another
                is_last = start + _STRETCH >= len(axis) - 1
                steps = steps[0 if start else ticks[0] + 1 : ticks[-1] + 1 if is_last else None]
            low, high = (steps.min(), steps.max()) if len(steps) else (0, 0)
        even = even and (start > 0 or _is_straight(steps[:4096]))
        count, span, spread = count + len(steps), span + steps.sum(), max(spread, high - low)
        whole = whole and low % 1 == 0 and high % 1 == 0
    if span <= 0 or gaps > count / 10 or spread > span / 4:
        return None
    tolerance = min((gaps + 1) * min(spread / span, 2 / count + 1e-4), 0.01) + 1e-9
    return Timing(count / span, tolerance, bool(whole), even, gaps, first_gap)


def _is_straight(steps: np.ndarray) -> bool:
    """Whether the axis strays from a line by less than two steps, and rounding stalls it only briefly."""
    if np.count_nonzero(steps) <= len(steps) // 8:
        return False
    return bool(np.abs(np.cumsum(steps - steps.mean())).max() < 2 * steps.max())


def _steps(values: np.ndarray) -> np.ndarray:
    return np.diff(values[~np.isnan(values)])


def _jumps(steps: np.ndarray) -> np.ndarray:
    """Steps that go back, or further than rounding explains: coarse times take two sizes of step."""
    forward = steps[steps > 0]
    if not len(forward):
        return steps < 0
    if np.count_nonzero(steps == 0) > 1:  # so coarse that it stalls, and perhaps ever coarser: look nearby
        around = np.pad(forward, 1)
        jumps = steps < 0
        jumps[steps > 0] = (forward > 1.5 * np.maximum(around[:-2], around[2:])) & (len(forward) > 1)
        return jumps
    usual, large = np.quantile(forward, [0.5, 0.98], method="lower")
    return (steps < 0) | (steps > max(1.5 * usual, min(1.25 * large, 2.5 * usual)))
