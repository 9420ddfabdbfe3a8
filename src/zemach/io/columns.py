"""The columns that a file offers, and the numbers inside its arrays and records."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from zemach.core.arrays import Array
from zemach.core.elements import Element


class Column(NamedTuple):
    """A column of a file: what it holds, and where the file keeps it."""

    #: Its type, in the format's own words.
    kind: str
    #: The number of indices that lead to a number. It is None if the column holds no numbers.
    depth: int | None = 0
    #: Whether it may hold integers that are too long for a float64.
    long: bool = False
    #: For a member of a record, the names that lead from the record down to it.
    fields: tuple[str, ...] = ()

    @property
    def has_numbers(self) -> bool:
        """Whether it holds numbers. In a text table, that is judged by its first cells."""
        return self.depth is not None and self.kind != "text"


def columns_of_dtype(dtype: np.dtype[Any], fields: tuple[str, ...] = ()) -> Iterator[Column]:
    """Yield the column that a numpy type stands for, or those of its members."""
    for name in dtype.names or ():
        yield from columns_of_dtype(dtype[name], (*fields, name))
    if not dtype.names:
        kind = dtype.base.name + "".join(f"[{size}]" for size in dtype.shape)
        depth = dtype.ndim if dtype.base.kind in "biuf" else None
        yield Column(kind, depth, dtype.base.name in ("int64", "uint64"), fields)


def columns_of_type(kind: Any, fields: tuple[str, ...] = (), depth: int = 0) -> Iterator[Column]:
    """Yield the numeric columns inside a type of the `awkward` package."""
    from awkward import types

    if isinstance(kind, types.NumpyType):
        for own in columns_of_dtype(np.dtype(kind.primitive), fields):
            if own.depth == 0 and kind.parameter("__array__") is None:
                yield own._replace(kind=own.kind + "[]" * depth, depth=depth)
    elif isinstance(kind, types.RecordType):
        for name, content in zip(kind.fields or (), kind.contents, strict=False):
            yield from columns_of_type(content, (*fields, name), depth)
    elif isinstance(kind, types.ListType | types.RegularType):
        yield from columns_of_type(kind.content, fields, depth + 1)
    elif isinstance(kind, types.OptionType):
        yield from columns_of_type(kind.content, fields, depth)


def with_members(name: str, kind: str, inside: Iterator[Column]) -> dict[str, Column]:
    """Return a column by its name, followed by its members, which are called NAME.MEMBER."""
    found = {name: Column(kind, None)}
    for each in inside:
        found[".".join((name, *each.fields))] = each if each.fields else each._replace(kind=kind)
    return found


def numbers_of(values: Any, element: Element) -> Array:
    """Return an element of each event's array, or its length. It is masked where there is none.

    `values` is a numpy or an awkward array.
    """
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return values
    import awkward as ak

    values = ak.Array(values)
    for index in element.indices:
        values = ak.firsts(values[:, index : index + 1])
    return ak.to_numpy(ak.num(values) if element.length else values)
