"""Tables that are held in memory: the bins of a histogram, and events that are given in Python."""

import copy
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.core.errors import InputError, counted
from zemach.core.integers import EXACT
from zemach.io.base import EventFile
from zemach.io.columns import Column, columns_of_dtype, columns_of_type, with_members
from zemach.io.locations import Location

#: What stands under `file` for a sample that is given in Python.
GIVEN = "(given in Python)"


class ArrayFile(EventFile):
    """A table that is held whole, as numpy or awkward arrays."""

    def __init__(self, path: Location, tree: str | None, arrays: Mapping[str, Any]) -> None:
        self.path, self.tree, self.columns = path, tree, {}
        self.events, self._arrays = len(next(iter(arrays.values()))), {}
        for name, values in arrays.items():
            for member, column in _described(name, values).items():
                self.columns[member] = column
                if column.depth is not None:
                    self._arrays[member] = reduce(getitem, column.fields, values)

    def read(self, columns: Sequence[str], size: int) -> Iterator[tuple[int, dict[str, Any]]]:
        for start in range(0, self.events or 0, size):
            stop = min(start + size, self.events or 0)
            yield stop - start, {name: self._arrays[name][start:stop] for name in columns}


def _described(name: str, values: Any) -> dict[str, Column]:
    if isinstance(values, np.ndarray) and values.dtype.kind == "U":
        return {name: Column("something other than numbers", None)}
    if isinstance(values, np.ndarray):
        return {name: next(columns_of_dtype(np.dtype((values.dtype, values.shape[1:]))))}
    return with_members(name, str(values.type.content), columns_of_type(values.type.content))


def bins_of(edges: Sequence[Array], **contents: Array) -> Columns:
    """Return a histogram of up to three axes as columns, with a row for each bin."""
    columns = {name: np.ravel(values) for name, values in contents.items()}
    for end, part in (("low", slice(-1)), ("high", slice(1, None))):
        grids = np.meshgrid(*(each[part] for each in edges), indexing="ij")
        columns |= {f"{axis}_{end}": g.ravel() for axis, g in zip("xyz", grids, strict=False)}
    return columns


def empty_bins(columns: Columns) -> list[str]:
    """Return a warning if a profile or an efficiency has bins without entries."""
    if "entries" not in columns or not (count := int((columns["entries"] == 0).sum())):
        return []
    return [
        f"There are no entries in {counted(count, 'bin')}, whose content is then 0. That is right "
        "only where no event can lie. If one can, use wider bins."
    ]


class GivenTable(ArrayFile):
    """The events or the histogram of a sample that is given in Python. It keeps a copy of them."""

    def __init__(self, name: str, data: Any) -> None:
        #: For a histogram, the name of each axis, which may be empty, and its edges.
        self.axes = _axes(data) if hasattr(data, "variances") and hasattr(data, "axes") else []
        arrays = _bins(data, [edges for _, edges in self.axes]) if self.axes else events_of(data)
        super().__init__(Path(name), None, arrays)
        self.warnings = empty_bins(arrays) if self.axes else []
        #: Whether it is a histogram that does not know its errors.
        self.lacks_errors = bool(self.axes) and data.variances() is None
        # One frame under two names is the same events.
        self.identity = [_digest(self._arrays)]

    @property
    def written(self) -> str:
        return GIVEN


def _axes(histogram: Any) -> list[tuple[str, Array]]:
    if not 1 <= len(histogram.axes) <= 3 or any(axis.traits.discrete for axis in histogram.axes):
        raise InputError("a histogram needs one to three axes, each with ranges as its bins.")
    return [
        (getattr(axis, "name", ""), np.append([low for low, _ in axis], axis[len(axis) - 1][1]))
        for axis in histogram.axes
    ]


def _bins(histogram: Any, edges: list[Array]) -> Columns:
    """Return the bins of any histogram that follows the UHI protocol. Unknown errors are NaN."""
    values, variances = np.array(histogram.values(), dtype=float), histogram.variances()
    errors = np.full_like(values, np.nan) if variances is None else np.sqrt(variances)
    more = {"entries": np.array(histogram.counts())} if histogram.kind == "MEAN" else {}
    return bins_of(edges, content=values, error=errors, **more)


def events_of(data: Any) -> dict[str, Any]:
    """Return a copy of each column of a mapping, a data frame, or a structured or awkward array."""
    names = getattr(getattr(data, "dtype", None), "names", None)
    for key in ("columns", "fields") if not hasattr(data, "column_names") else ("column_names",):
        names = getattr(data, key, None) if names is None else names
    names = list(names if names is not None else data.keys() if hasattr(data, "keys") else ())
    if not names:
        raise InputError(
            "give a data frame, a mapping from columns' names to arrays, or a histogram."
        )
    if len(set(map(str, names))) < len(names):
        raise InputError("two columns have the same name.")
    arrays = {str(name): _copied(data[name]) for name in names}
    numeric = {
        n: a for n, a in arrays.items() if any(c.depth == 0 for c in _described(n, a).values())
    }
    sizes = set(map(len, numeric.values())) or {max(map(len, arrays.values()))}
    if len(sizes) > 1:
        raise InputError("the columns must be arrays of numbers, all of one length.")
    size = sizes.pop()
    return {
        name: each if len(each) == size else np.empty(size, "U") for name, each in arrays.items()
    }


def _copied(column: Any) -> Any:
    """Return a column as a numpy array, or as an awkward array if it has lists or gaps.

    What is not numbers becomes an empty array of text.
    """
    if type(column).__module__.startswith("awkward"):
        return copy.deepcopy(column)
    found = np.empty(0, "U")
    with suppress(ValueError, TypeError):
        plain = np.array(column, subok=isinstance(column, np.ma.MaskedArray), ndmin=1)
        found = plain if plain.dtype.kind in "biuf" else found
        # numpy makes floats of integers that have gaps, which would round the long ones.
        may_be_rounded = plain.dtype.kind == "f" and (np.abs(plain) >= EXACT).any()
        if plain.dtype.kind != "O" and not may_be_rounded:
            return found
    import awkward as ak
    import pyarrow as pa

    with suppress(pa.ArrowException, OverflowError, TypeError, NotImplementedError):
        arrow = column if isinstance(column, pa.ChunkedArray) else pa.array(column)
        if pa.types.is_nested(arrow.type) or pa.types.is_primitive(arrow.type):
            return copy.deepcopy(ak.from_arrow(arrow))
        if pa.types.is_dictionary(arrow.type) and pa.types.is_integer(arrow.type.value_type):
            return _copied(arrow.cast(arrow.type.value_type))
    return found


def _digest(arrays: Mapping[str, Any]) -> str:
    hasher = hashlib.sha256()
    for name, values in sorted(arrays.items()):
        if isinstance(values, np.ndarray):
            parts = [values.dtype.str, np.ma.getmask(values), np.ma.getdata(values)]
        else:
            import awkward as ak

            form, _, buffers = ak.to_buffers(ak.to_packed(values))
            parts = [str(form), *buffers.values()]
        for part in (name, len(values), *parts):
            hasher.update(np.ascontiguousarray(part).data)
    return hasher.hexdigest()
