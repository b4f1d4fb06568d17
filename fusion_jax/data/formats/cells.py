"""Text as people and spreadsheets save it: its encoding, its cells and its numbers."""

import csv
import math
import re
import unicodedata
from pathlib import Path

import charset_normalizer

from fusion_jax.errors import InputError

BLANKS = " "  # as a separator: any run of blanks and tabs
_HEAD = 8192  # bytes that show a file's encoding and header
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]
_UNIT_SIGN = re.compile(r"/s²|°[CF]|\b\d*µ[a-zA-Z]\b")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:[,' \u2019]\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:[.' \u2019]\d{3})+(?:,\d*)?"),
}


def head(path: Path) -> bytes:
    """A file's first bytes. They end after a blank or punctuation, and so never within a character."""
    with path.open("rb") as file:
        data = file.read(_HEAD)
    return cut[0] if len(data) == _HEAD and (cut := re.match(rb"(?s)(?:..)*.[\0-/]", data)) else data


def encoding_of(data: bytes) -> str:
    """The likeliest encoding. By statistics alone, the ² of a lone m/s² is half a Chinese character."""
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0)
    if not matches:
        raise InputError("not text in a known encoding. Save it as CSV in UTF-8")
    return max(matches, key=lambda m: (m.encoding == "utf_8", bool(_UNIT_SIGN.search(str(m))))).encoding


def lines(data: bytes) -> list[str]:
    """The lines of UTF-8, without their ends, byte-order marks or the Ctrl-Z that old programs end with."""
    return [line.decode(errors="replace").strip("\ufeff\x1a") for line in data.splitlines()]


def split(line: str, separator: str) -> list[str]:
    """The cells of one line, without their quotes or the blanks around them."""
    if '"' not in line:
        return line.split() if separator == BLANKS else [cell.strip() for cell in line.split(separator)]
    line = " ".join(line.split()) if separator == BLANKS else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def number(cell: str, decimal: str) -> float | None:
    """The value of a cell written with this decimal mark, or None if it holds no number."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if cell.endswith(("-", ")")) and (negative := re.fullmatch(r"\((\d[^()]*)\)|(\d[^-]*)-", cell)):
        cell = f"-{negative[1] or negative[2]}"  # as accounting formats write it
    if _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(rf"[^\d{decimal}+-]", "", cell)
    if "_" in cell or (decimal == "," and "." in cell):
        return None
    try:
        return float(cell.replace(decimal, "."))
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    """Whether this is a number with either decimal mark."""
    return number(cell, ".") is not None or number(cell, ",") is not None


def is_fraction(cell: str) -> bool:
    return ("." in cell or "," in cell) and is_number(cell)


def is_ambiguous(cell: str) -> bool:
    """Whether this could be a thousand times larger in another locale, as 12,800 and 12.800 could."""
    return bool(re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", cell))


def quantity(cell: str, unit: str) -> float | None:
    """A positive number in either locale, perhaps followed by `unit` or k`unit`; None if it is not one.

    A frequency or speed such as 12,800 is read as thousands, since nobody states one to three
    decimals after a comma. With a point, 12.800 is ambiguous unless it counts thousands.
    """
    match = re.fullmatch(rf"(.*?\d)\s*(?:(k?)(?:{unit}))?", cell, re.IGNORECASE)
    if not match:
        return None
    digits, kilo = match.groups()
    if is_ambiguous(digits) and "." in digits and not kilo:
        return None
    first, second = ",." if kilo and "." not in digits else ".,"
    value = number(digits, first) or number(digits, second) or 0
    return value * (1000 if kilo else 1) if 0 < value < math.inf else None
