"""Parquet files."""

from collections.abc import Collection, Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.core.errors import InputError
from zemach.io.base import EventFile


class ParquetFile(EventFile):
    """A table of events in a Parquet file. Missing values are read as NaN."""

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq
        from pyarrow import types

        self.path = path
        with pq.ParquetFile(path) as file:
            schema, self.events = file.schema_arrow, file.metadata.num_rows
        self.columns = {field.name: str(field.type) for field in schema}
        if len(self.columns) < len(schema):
            raise InputError(f"two columns of {self.label} have the same name.")
        kinds = (types.is_floating, types.is_integer, types.is_boolean)
        self._flat = {field.name for field in schema if any(kind(field.type) for kind in kinds)}

    def is_flat(self, column: str) -> bool:
        return column in self._flat

    def _read(self, columns: Sequence[str], size: int) -> Iterator[tuple[int, dict[str, Array]]]:
        import pyarrow.parquet as pq

        if not columns:
            yield self.events or 0, {}
            return
        # With `pre_buffer`, the whole of these columns would be in memory at once, and without a
        # `buffer_size` a whole row group of them.
        with pq.ParquetFile(self.path, pre_buffer=False, buffer_size=2**16) as file:
            for batch in file.iter_batches(size, columns=list(columns)):
                yield batch.num_rows, {name: _numbers(batch[name]) for name in columns}

    def stretch(self, columns: Collection[str], start: int, stop: int) -> dict[str, Any]:
        import awkward as ak
        import pyarrow.parquet as pq

        with pq.ParquetFile(self.path) as file:
            sizes = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
            starts = np.cumsum([0, *sizes])
            groups = np.flatnonzero((starts[:-1] < stop) & (starts[1:] > start)).tolist()
            skipped = start - starts[groups[0]]
            return {
                n: ak.from_arrow(file.read_row_groups(groups, [n])[n].slice(skipped, stop - start))
                for n in columns
            }


def _numbers(column: Any) -> Array:
    """Convert an Arrow column to a numpy array, in which a missing value becomes NaN."""
    kind = {"double": "f8", "float": "f4"}.get(str(column.type), str(column.type))
    if column.null_count or kind in ("bool", "halffloat") or not len(column):
        return column.to_numpy(zero_copy_only=False)
    # `to_numpy` imports pandas where that is installed, which takes longer than most fits.
    return np.frombuffer(column.buffers()[1], kind, column.offset + len(column))[column.offset :]


def _arrow(column: Array) -> Any:
    """Convert a column to an Arrow array."""
    import pyarrow as pa

    plain = type(column) is np.ndarray and column.ndim == 1
    if plain and column.dtype.kind == "U":
        texts = [text.encode() for text in column.tolist()]
        ends = np.cumsum([0, *map(len, texts)], dtype=np.int32)
        return pa.StringArray.from_buffers(len(texts), *map(pa.py_buffer, (ends, b"".join(texts))))
    if not plain or column.dtype.kind not in "fiub" or not column.dtype.isnative:
        return pa.array(column)
    # `pa.array` imports pandas where that is installed, which takes longer than most fits.
    data = np.packbits(column, bitorder="little") if column.dtype == bool else column
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), buffers)


def write(columns: Columns, file: BinaryIO) -> None:
    """Write these columns into a file, in the Parquet format."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_arrays(list(map(_arrow, columns.values())), list(columns))
    # Measured numbers do not get smaller by a dictionary or by compression.
    pq.write_table(table, file, use_dictionary=False, compression="none", write_statistics=False)


def encoded(columns: Columns) -> bytes:
    """Return the bytes of a Parquet file that holds these columns."""
    write(columns, buffer := BytesIO())
    return buffer.getvalue()
