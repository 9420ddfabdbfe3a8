"""Parquet files, and folders of them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import reduce
from io import BytesIO
from operator import getitem
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from zemach.core.arrays import Columns
from zemach.core.errors import InputError
from zemach.core.threads import in_threads, thread_count
from zemach.io.arrow import to_arrow, to_numpy
from zemach.io.base import EventFile, readable
from zemach.io.columns import Column, columns_of_type, with_members
from zemach.io.locations import Location, shown
from zemach.io.text_header import WORDS


class ParquetFile(EventFile):
    """A table of events in a Parquet file. Missing values are read as NaN."""

    def __init__(self, path: Location) -> None:
        self.path, self.columns = path, {}
        with self._opened() as file:
            schema, self.events = file.schema_arrow, file.metadata.num_rows
        if len(set(schema.names)) < len(schema):
            raise InputError(f"two columns of {self.label} have the same name.")
        #: For each column, the outermost column of the file that holds it.
        self._outermost: dict[str, str] = {}
        for field in schema:
            for name, column in _columns(field).items():
                if name == field.name or name not in schema.names:
                    self.columns[name], self._outermost[name] = column, field.name

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow.parquet as pq

        # With `pre_buffer`, the whole of the columns that are read would be in memory at once, and
        # without a `buffer_size` a whole row group of them.
        with self.path.open("rb") as raw:
            source = self.path if isinstance(self.path, Path) else raw
            with pq.ParquetFile(source, pre_buffer=False, buffer_size=2**16) as file:
                yield file

    def read(self, columns: Sequence[str], size: int) -> Iterator[tuple[int, dict[str, Any]]]:
        if not columns:
            yield self.events or 0, {}
            return
        outermost = list(dict.fromkeys(self._outermost[name] for name in columns))
        count = min(thread_count(), len(outermost))
        with ExitStack() as files:
            # Arrow's own threads would take every core, so each of ours reads some of the columns.
            readers = [
                files.enter_context(self._opened()).iter_batches(
                    size, columns=outermost[index::count], use_threads=False
                )
                for index in range(count)
            ]
            while all(batches := list(in_threads(_next_batch, readers))):
                found = {name: batch[name] for batch in batches for name in batch.schema.names}
                arrays = {name: self._array(name, found[self._outermost[name]]) for name in columns}
                yield batches[0].num_rows, arrays

    def _array(self, name: str, values: Any) -> Any:
        """Convert a column from Arrow, or take it from the record that holds it."""
        column = self.columns[name]
        if column.depth or column.fields:
            import awkward as ak

            return reduce(getitem, column.fields, ak.from_arrow(values))
        return to_numpy(values)

    def stretch(self, columns: Collection[str], start: int, stop: int) -> dict[str, Any]:
        with self._opened() as file:
            sizes = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
            starts = np.cumsum([0, *sizes])
            groups = np.flatnonzero((starts[:-1] < stop) & (starts[1:] > start)).tolist()
            skipped, found = start - starts[groups[0]], {}
            for name in columns:
                values = file.read_row_groups(groups, [self._outermost[name]], use_threads=False)[0]
                found[name] = self._array(
                    name, values.slice(skipped, stop - start).combine_chunks()
                )
            return found


def _next_batch(reader: Iterator[Any]) -> Any:
    """Return the reader's next rows, or None at its end."""
    return next(filter(len, reader), None)


def _columns(field: Any) -> dict[str, Column]:
    """Return the column of a field of an Arrow schema, and those of its members."""
    from pyarrow import schema, types

    kind = str(field.type)
    if any(test(field.type) for test in (types.is_floating, types.is_integer, types.is_boolean)):
        return {field.name: Column(kind, long=kind in ("int64", "uint64"))}
    if getattr(field.type, "storage_type", field.type).num_fields:
        import awkward as ak

        with suppress(NotImplementedError, TypeError):
            inside = ak.from_arrow_schema(schema([field])).type.contents[0]
            return with_members(field.name, kind, columns_of_type(inside))
    return {field.name: Column(kind, None)}


class Partition(ParquetFile):
    """One file of a folder. The names of its folders, such as year=2016, give it more columns."""

    def __init__(self, path: Path, folder: Path, keys: Mapping[str, Any]) -> None:
        super().__init__(path)
        self._folder, constants = folder, dict[str, float]()
        for name, value in keys.items():
            if name not in self.columns:
                text = "nan" if value is None else WORDS.get(str(value), str(value))
                self.columns[name] = Column("text", None)
                with suppress(ValueError):
                    constants[name] = int(text) if text.isdecimal() else float(text)
                    self.columns[name] = Column("number", long=text.isdecimal())
        self.constants = constants

    @property
    def written(self) -> str:
        return str(self._folder)

    def read(self, columns: Sequence[str], size: int) -> Iterator[tuple[int, dict[str, Any]]]:
        for count, arrays in super().read([n for n in columns if n not in self.constants], size):
            yield count, arrays | self._repeated(columns, count)

    def stretch(self, columns: Collection[str], start: int, stop: int) -> dict[str, Any]:
        stored = super().stretch([n for n in columns if n not in self.constants], start, stop)
        return stored | self._repeated(columns, stop - start)

    def _repeated(self, columns: Collection[str], count: int) -> dict[str, Any]:
        return {n: np.full(count, x) for n, x in self.constants.items() if n in columns}


def partitions(folder: Path) -> list[Partition]:
    """Open the files of a Parquet data set in the order of their numbers. Refuse other folders."""
    from pyarrow import ArrowInvalid, dataset

    base = next(each for each in (folder, *folder.parents) if "=" not in each.name)
    try:
        found = dataset.dataset(folder, partitioning="hive", partition_base_dir=str(base))
    except ArrowInvalid:
        found = None
    if found is None or not found.files:
        raise InputError(
            f"{shown(folder)} is a folder, and not one of Parquet files alone. Name its files, as "
            "in 'data/*.root'."
        )
    files = []
    for fragment in sorted(found.get_fragments(), key=lambda each: _naturally(each.path)):
        keys = dataset.get_partition_keys(fragment.partition_expression)
        with readable(path := Path(fragment.path)):
            files.append(Partition(path, folder, keys))
    return files


def _naturally(path: str) -> list[tuple[int, str]]:
    """Return a key by which part.2 comes before part.10."""
    return [(len(x) * x.isdecimal(), x) for x in re.split("([0-9]+)", path)]


def write(columns: Columns, file: BinaryIO) -> None:
    """Write these columns into a file, in the Parquet format."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_arrays(list(map(to_arrow, columns.values())), list(columns))
    # Measured numbers do not get smaller by a dictionary or by compression.
    pq.write_table(table, file, use_dictionary=False, compression="none", write_statistics=False)


def encoded(columns: Columns) -> bytes:
    """Return the bytes of a Parquet file that holds these columns."""
    write(columns, buffer := BytesIO())
    return buffer.getvalue()
