"""Numbers and users' names as text."""

import re
import unicodedata
from collections.abc import Iterable

from fusion_jax.errors import printable
from fusion_jax.evaluation.results import Estimate


def percent(share: float) -> str:
    """A share to one decimal, or to more where one would pass it off as none or all."""
    text = f"{100 * share:.1f}"
    if text in ("0.0", "100.0") and 1e-9 < share < 1 - 1e-9:
        text = f"{min(max(100 * share, 0.01), 99.99):.2f}"
    return f"{text}%"


def points(difference: Estimate) -> str:
    mean, low, high = (100 * value for value in (difference["mean"], difference["low"], difference["high"]))
    return f"{mean:+z.2f} points, 95% interval {low:+z.2f} to {high:+z.2f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def listing(names: Iterable[str], most: int = 8) -> str:
    """Names as in a sentence: "a, b and c", or "a, b and 5 more"."""
    names = list(names)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def slug(name: str) -> str:
    """A name that is safe for a file on any system, and in LaTeX."""
    return re.sub(r"[\W_]+", "-", name.lower())[:56].strip("-")


def width(text: str) -> int:
    """Columns on a terminal, where a Chinese character takes two and an accent none."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def shorten(text: str, most: int) -> str:
    """Fit a name into `most` columns by cutting its middle, since like names tend to differ at the end."""
    short, keep = printable(text), min(len(text), most) // 2
    while width(short) > most:
        short, keep = printable(f"{text[:keep]}…{text[-keep:]}"), keep - 1
    return short


def two_lines(text: str, most: int) -> str:
    """Break a name of over `most` columns near its middle, at a space if one is near."""
    text = shorten(text, 2 * most)
    if width(text) <= most:
        return text
    middle = len(text) // 2
    cut = min(
        (i for i, c in enumerate(text) if c == " " and abs(i - middle) < 8),
        key=lambda i: abs(i - middle),
        default=middle,
    )
    return f"{text[:cut]}\n{text[cut:].lstrip()}"
