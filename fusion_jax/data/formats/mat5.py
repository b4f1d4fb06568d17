"""The variables of a MATLAB file of version 5 to 7, as the tree that `variables` chooses from.

SciPy's reader is compiled code that trusts the file, and one damaged byte can crash the process.
"""

import contextlib
import io
import itertools
import math
import os
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from fusion_jax.data.formats import packed, variables
from fusion_jax.data.formats.contents import check_whole

_HEADER = 128  # bytes, of which the last two give the byte order
_ORDERS = {b"IM": "<", b"MI": ">"}

# Types of element. Text is stored as numbers, one for each unit of its encoding.
_MATRIX, _COMPRESSED = 14, 15
_DTYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_DTYPES |= {16: "u1", 17: "u2", 18: "u4"}
# Classes of matrix, and the flag of a complex one.
_CELL, _STRUCT, _CHAR, _NUMERIC, _COMPLEX = 1, 2, 4, range(6, 16), 0x800
_UNREAD = (3, 5, 16, 17)  # objects, sparse matrices and function handles


def tree(file: IO[bytes]) -> dict[str, Any]:
    """The numbers stay in `file`, or in memory where they were compressed, until they are asked for."""
    file.seek(_HEADER - 2)
    if not (order := _ORDERS.get(file.read(2))):
        raise ValueError("no MATLAB header")
    found, counter, inflated = {}, itertools.count(1), 0
    at, end = _HEADER, file.seek(0, os.SEEK_END)
    while file.seek(at) < end:
        kind, size = struct.unpack(f"{order}II", file.read(8))
        if (stop := at + 8 + size) > end:
            raise ValueError(f"the variable at byte {at:,} runs past the end of the file")
        if kind == _COMPRESSED:
            data = _inflate(file.read(size), order, inflated)
            inflated += len(data)
            name, value = _Reader(io.BytesIO(data), order, len(data), counter).matrix()
        else:
            file.seek(at)
            name, value = _Reader(file, order, stop, counter).matrix()
        found[name], at = value, stop
    found.pop("", None)  # the workspace of objects and function handles
    return found


def _inflate(data: bytes, order: str, held: int) -> bytes:
    _, size = struct.unpack(f"{order}II", zlib.decompressobj().decompress(data[:4096], 8))
    check_whole(held + size)
    stream = zlib.decompressobj()
    inflated = stream.decompress(data, size + 4096)
    if not stream.eof and len(inflated) != 8 + size:  # some writers leave the checksum off
        raise ValueError("a compressed variable of the wrong length")
    return inflated


@dataclass
class _Reader:
    """Reads on from where `file` stands, and never past `stop`. `counter` counts the matrices."""

    file: IO[bytes]
    order: str
    stop: int
    counter: Iterator[int]

    def matrix(self) -> tuple[str, Any]:
        """The next matrix's name and tree. Some writers misstate its size, which is used only to skip it."""
        variables.check_count(next(self.counter))
        kind, start, size = self._element()
        if kind != _MATRIX:
            raise ValueError(f"an element of type {kind} where a matrix belongs")
        if not size:
            return "", None
        self.file.seek(start)
        flags = int(self._numbers()[0])
        if flags & 0xFF in _UNREAD or flags & _COMPLEX:
            self.file.seek(start + size)
            return "", None
        shape = tuple(self._numbers().astype(np.uint32).tolist())
        return self._text(), self._value(flags & 0xFF, shape)

    def _value(self, kind: int, shape: tuple[int, ...]) -> Any:
        count = math.prod(shape)
        if kind == _CHAR:
            return self._text()
        if kind == _CELL:
            return [self.matrix()[1] for _ in range(count)]
        if kind == _STRUCT:
            width, names = int(self._numbers()[0]), self._numbers().tobytes().decode("latin-1")
            fields = [names[at : at + width].partition("\0")[0] for at in range(0, len(names), width or 1)]
            items = [{field: self.matrix()[1] for field in fields} for _ in range(count if fields else 0)]
            return items[0] if len(items) == 1 else items
        dtype, start, size = self._values()
        if kind not in _NUMERIC or size != count * dtype.itemsize:
            raise ValueError(f"{size:,} bytes in a matrix of class {kind} with {count:,} values")
        return packed.array(lambda: contextlib.nullcontext(self.file), start, shape[::-1], dtype)

    def _text(self) -> str:
        units = self._numbers()
        encoding = {1: "utf-8", 2: "utf-16-le"}.get(units.itemsize, "utf-32-le")
        return units.astype(units.dtype.newbyteorder("<")).tobytes().decode(encoding, "replace")

    def _numbers(self) -> np.ndarray:
        dtype, start, size = self._values()
        after = self.file.tell()
        self.file.seek(start)
        numbers = np.frombuffer(self.file.read(size), dtype)
        self.file.seek(after)
        return numbers

    def _values(self) -> tuple[np.dtype, int, int]:
        """Step over an element of numbers, and return their type, first byte and size."""
        kind, start, size = self._element()
        if kind not in _DTYPES:
            raise ValueError(f"an element of unknown type {kind}")
        if start + size > self.stop:
            raise ValueError("an element runs past the end of its variable")
        return np.dtype(self.order + _DTYPES[kind]), start, size

    def _element(self) -> tuple[int, int, int]:
        """Step over an element, and return its type, first byte and size."""
        start = self.file.tell() + 8
        kind, size = struct.unpack(f"{self.order}II", self.file.read(8))
        if 0 < kind >> 16 <= 4:  # a small element lies within its tag
            return kind & 0xFFFF, start - 4, kind >> 16
        self.file.seek(start + size + -size % 8)
        return kind, start, size
