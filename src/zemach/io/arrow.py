"""Converts columns between numpy and Arrow.

Arrow's own conversions import pandas where that is installed, which takes longer than most fits.
"""

from typing import Any

import numpy as np

from zemach.core.arrays import Array


def to_numpy(column: Any) -> Array:
    """Return an Arrow array of numbers as a numpy array, which is masked where it has no value."""
    kind = {"double": "f8", "float": "f4", "halffloat": "f2"}.get(
        str(column.type), str(column.type)
    )
    if not len(column):
        return np.empty(0, kind)
    (valid, data), end = column.buffers(), column.offset + len(column)

    def bits(buffer: Any) -> Array:
        return np.unpackbits(np.frombuffer(buffer, np.uint8), count=end, bitorder="little") > 0

    values = (bits(data) if kind == "bool" else np.frombuffer(data, kind, end))[column.offset :]
    return np.ma.array(values, mask=~bits(valid)[column.offset :]) if column.null_count else values


def to_arrow(column: Array) -> Any:
    """Return a numpy array as an Arrow array."""
    import pyarrow as pa

    plain = type(column) is np.ndarray and column.ndim == 1
    if plain and column.dtype.kind == "U":
        return texts([text.encode() for text in column.tolist()])
    if not plain or column.dtype.kind not in "fiub" or not column.dtype.isnative:
        return pa.array(column)
    data = np.packbits(column, bitorder="little") if column.dtype == bool else column
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), buffers)


def texts(encoded: list[bytes]) -> Any:
    """Return texts in UTF-8 as an Arrow array."""
    import pyarrow as pa

    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), *map(pa.py_buffer, (ends, b"".join(encoded))))
