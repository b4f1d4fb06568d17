"""What the lines above a text table say: the columns' names and units, and the rate."""

import re
from collections.abc import Sequence

from fusion_jax.data.formats import cells, names

_STATED = re.compile(
    rf"(?:^\W*|[,;\t] *)(?:(?P<rate>{names.RATE})|{names.STEP}) *(?:[\[(](?P<unit>[^\])]*)[\])])?[\s:=,;\"]+"
    r"(?P<value>\d(?:[\d.,']| \d{3})*(?:e[+-]?\d+)?)[\s,;\"]*(?P<after>[a-zµ/]*)",
    re.IGNORECASE,
)


def read(
    above: Sequence[str], separator: str, used: int, width: int
) -> tuple[list[str], list[str], float | None]:
    """A name and a unit for each of `width` columns, of which the first `used` hold values, and the rate."""
    above = _with_settings_first(above, separator, used)
    return *_names_and_units(above, separator, used, width), _stated_rate(above)


def _with_settings_first(above: Sequence[str], separator: str, used: int) -> Sequence[str]:
    """The lines, with settings that stand beside the names, as Rigol's do, on lines of their own."""
    if len(above) < 2:
        return above
    first, second = (cells.split(line, separator) for line in above[-2:])
    beside = [(name, value) for name, value in zip(first[used:], second[used:], strict=False) if name]
    settings = [f"{name}: {value}" for name, value in beside]
    if not _stated_rate(settings):
        return above
    return [*settings, *above[:-2], separator.join(first[:used]), separator.join(second[:used])]


def _names_and_units(
    above: Sequence[str], separator: str, used: int, width: int
) -> tuple[list[str], list[str]]:
    """Names and units from the last lines above the table, where they have a cell for each column."""
    lines = [line.lstrip("#% ") if line[0] in "#%" else line for line in above if line.strip(" \t,;|#-=")]
    while lines and 2 * sum(map(cells.is_fraction, cells.split(lines[-1], separator))) >= max(used, 2):
        lines.pop()  # a row of gains or limits
    rows = [_cells(line, separator, used, width) for line in lines[-2:]]
    blank = [""] * width
    if not rows or rows[-1] is None:
        return blank, blank
    filled = [cell for cell in rows[-1] if cell]
    if len(rows) == 2 and rows[0] and 2 * sum(map(names.is_unit, filled)) > len(filled):
        repeated = len(set(filled)) < len(filled)
        if repeated or sum(map(bool, rows[0])) >= len(filled):
            return rows[0], [cell.strip("[]()") for cell in rows[-1]]
    return rows[-1], blank


def _cells(line: str, separator: str, used: int, width: int) -> list[str] | None:
    row = cells.split(line, separator)
    if separator == cells.BLANKS and len(row) != used and '"' not in line:
        row = re.split(r"\s{2,}|\t", line.strip())
        row = row if len(row) == used else re.split(r"\s+(?![\[(])", line.strip())
    if len(row) == used - 1 > 0 and line.startswith('"'):  # R gives its column of row numbers no name
        row = ["", *row]
    filled = [cell for cell in row if cell]
    is_setting = bool(filled) and (filled[0].endswith((":", "=")) or bool(_STATED.match(line)))
    is_title = len(filled) == 1 and bool(row[0]) and (used > 1 or bool(re.search("[:=]", line)))
    # Rows may run on past their header, but a short line of several words is a title.
    is_short = len(row) < used and (
        separator == cells.BLANKS or any(" " in names.split_unit(c)[0] for c in row)
    )
    if is_setting or is_title or is_short or len(filled) > max(width, used + (separator != cells.BLANKS)):
        return None
    return (row + [""] * width)[:width]


def _stated_rate(above: Sequence[str]) -> float | None:
    """The rate in a line such as 'Sample rate: 25.6 kHz' or 'dt = 0.001'."""
    for match in filter(None, (_STATED.search(line[:200]) for line in above)):
        unit, digits = (match["unit"] or match["after"]).lower(), match["value"].rstrip(".,")
        if match["rate"] and (rate := cells.quantity(digits + unit, "hz|s/s|sps|samples/s(?:ec)?")):
            return rate
        step = cells.number(digits.replace(",", "."), ".")
        if not match["rate"] and step and (unit in names.SECONDS or (not unit and step < 1)):
            # A step printed as 0.000039 is too coarse to give a rate; 0.001 is exact.
            rate = 1 / step / names.SECONDS.get(unit, 1)
            if len(re.sub(r"\D|e.*", "", digits.lower()).lstrip("0")) >= 4:
                return names.round_rate(rate, 5e-6)
            if (exact := names.round_rate(rate, 1e-12)) == float(f"{rate:.6g}"):
                return exact
    return None
