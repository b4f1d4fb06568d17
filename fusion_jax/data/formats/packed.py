"""An array whose values lie side by side in a file, read in the order in which they are stored."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import IO

import numpy as np

from fusion_jax.data.formats import variables
from fusion_jax.data.formats.contents import block_rows, needs_double
from fusion_jax.errors import InputError

Opener = Callable[[], AbstractContextManager[IO[bytes]]]
_PIECE = 1 << 18  # bytes


def array(
    opener: Opener, offset: int, shape: tuple[int, ...], dtype: np.dtype, field: str | None = None
) -> variables.Array:
    """The array at `offset`, or one `field` of its records. `shape` has the slowest axis first."""

    def blocks() -> Iterator[tuple[int, np.ndarray]]:
        length, width = variables.table_shape(shape)
        by_channel = math.prod(shape[shape.index(length) + 1 :] if shape else ()) == 1
        across, rows = 1 if by_channel else width, block_rows(width, length)
        with opener() as file:
            file.seek(offset)
            for first in range(0, width, across):
                for start in range(0, length, rows):
                    yield first, _block(file, dtype, field, (min(rows, length - start), across))

    return variables.Array(shape, blocks)


@np.errstate(over="ignore")
def _block(file: IO[bytes], dtype: np.dtype, field: str | None, shape: tuple[int, int]) -> np.ndarray:
    """The next rows. They are narrowed piece by piece, while each is still in the processor's cache."""
    step = max(_PIECE // (shape[1] * dtype.itemsize), 1)
    for start in range(0, shape[0], step):
        size = min(step, shape[0] - start) * shape[1] * dtype.itemsize
        if len(data := file.read(size)) < size:
            raise InputError("cut short. Copy it again")
        piece = np.frombuffer(data, dtype).reshape(-1, shape[1])
        piece = piece[field] if field else piece
        if start == 0:
            block = np.empty(shape, float if len(piece) < 4096 or needs_double(piece).any() else np.float32)
        block[start : start + step] = piece
    return block
