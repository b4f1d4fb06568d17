"""To and from Arrow's memory. Its own conversion to NumPy imports pandas, which doubles the start-up time."""

import numpy as np
import pyarrow as pa


def copied(data: bytes | np.ndarray) -> pa.Buffer:
    """Bytes in Arrow's own memory. Its threads abort the process if they release Python's during exit."""
    buffer = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(buffer).write(data)
    return buffer


def values(column: pa.Array, dtype: np.dtype | type) -> np.ndarray:
    """A view of a column's values, with anything at all where one is null."""
    if not len(column):
        return np.empty(0, dtype)
    return np.frombuffer(column.buffers()[1], dtype, len(column), column.offset * np.dtype(dtype).itemsize)


def nulls(column: pa.Array) -> np.ndarray:
    if not column.null_count:
        return np.zeros(len(column), bool)
    valid = np.unpackbits(np.frombuffer(column.buffers()[0], np.uint8), bitorder="little")
    return valid[column.offset : column.offset + len(column)] == 0


def numbers(column: pa.Array) -> np.ndarray:
    """A column of integers or floats, with NaN for null."""
    kind = (
        "f" if pa.types.is_floating(column.type) else "i" if pa.types.is_signed_integer(column.type) else "u"
    )
    result = values(column, np.dtype(f"{kind}{column.type.byte_width}"))
    return np.where(nulls(column), np.nan, result) if column.null_count else result
