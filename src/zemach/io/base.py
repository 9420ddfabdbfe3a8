"""What every format of event file offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from zemach.core.arrays import Array
from zemach.core.elements import Element
from zemach.core.errors import InputError, listed
from zemach.core.integers import remainders, rounded, rounded_name
from zemach.core.table import Table
from zemach.io.columns import Column, numbers_of
from zemach.io.locations import Address, Location, fingerprint, shown

CHUNK = 200_000  # events read at a time


class ColumnError(InputError):
    """A column that cannot be read as numbers, in a file that may be sound otherwise."""

    column = ""

    def about(self, column: str) -> "ColumnError":
        """Note the column's name, and return the error."""
        self.column = column
        return self


class EventFile(ABC):
    """One table of events: a file, a tree in one, or arrays that stand for a file."""

    path: Location
    tree: str | None = None
    columns: dict[str, Column]
    #: For the members of objects, each short name with the full names that it could mean.
    short_names: Mapping[str, list[str]] = {}
    events: int | None  # None if the whole file must be read to count them
    #: The columns that its place gives it, with the one value that each has.
    constants: Mapping[str, float] = {}
    #: What a user should know about its rows.
    warnings: Sequence[str] = ()

    @property
    def label(self) -> str:
        """The table's name in messages: the path, followed by ":TREE" if there is a tree."""
        return shown(self.path) + (f":{self.tree}" if self.tree else "")

    @property
    def written(self) -> str:
        """The whole path or address, as an analysis file gives it."""
        return self.path.url if isinstance(self.path, Address) else str(self.path)

    @property
    def names(self) -> list[str]:
        """The full names of the columns, and then the short ones."""
        return [*self.columns, *self.short_names]

    @property
    def long(self) -> set[str]:
        """The names of the columns that may hold integers too long for a float64."""
        full = {name for name, column in self.columns.items() if column.long}
        return full | {name for name, options in self.short_names.items() if options[0] in full}

    @cached_property
    def fingerprint(self) -> list[Any]:
        """Its size in bytes, its time, and more values that change when it is written.

        They are taken once, as for an address that costs two requests.
        """
        with readable(self.path):
            return fingerprint(self.path)

    def has_changed(self) -> bool:
        """Tell whether the file was written after its `fingerprint` was taken."""
        with readable(self.path):
            return self.fingerprint != fingerprint(self.path)

    @cached_property
    def identity(self) -> list[object]:
        """What tells it from all other tables. That stays when its folder is moved."""
        return [self.path.name, self.tree, self.fingerprint]

    @property
    def definition(self) -> list[object]:
        """All that decides its columns, as plain data for a cache key."""
        return [self.identity, self.constants]

    def is_flat(self, column: str) -> bool:
        """Tell whether the column may hold one number for each event."""
        return self.columns[column].depth == 0

    @abstractmethod
    def read(self, columns: Sequence[str], size: int) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield the number of events and the columns of each chunk, in the file's own types.

        A column is a numpy array, which is masked or NaN where a value is missing, or an awkward
        array.
        """

    def stretch(self, columns: Collection[str], start: int, stop: int) -> dict[str, Any]:
        """Return columns for the events [start, stop), as awkward arrays that may hold lists."""
        raise NotImplementedError

    def element(self, name: str) -> Element:
        """Return what a name means here. Refuse it unless that is one number for each event."""
        element = Element(name) if name in self.names else Element.named(name)
        options = self.short_names.get(element.array, [element.array])
        if len(options) > 1:
            raise InputError(
                f"'{element.array}' could be any of {listed(options, 6)} in {self.label}. Write "
                "the full name."
            )
        column, given = self.columns[options[0]], len(element.indices) + element.length
        if column.depth is None or (column.depth != given and not element.length):
            what = f"column '{element.array}' of {self.label} holds {column.kind}"
            raise InputError(f"{what}{self._advice(element, options[0])}")
        if given > column.depth:
            raise InputError(f"'{name[7:-1]}' of {self.label} is not an array, and has no length.")
        return element._replace(array=options[0])

    def _advice(self, element: Element, full_name: str) -> str:
        """Return the end of the message about a name that does not lead to a number."""
        depth, needed = self.columns[full_name].depth, ", and one number for each event is needed."
        if depth == 0:
            return ", which is not an array. Leave out the index."
        if depth:
            first = Element(element.array, (0,) * depth).name
            return f"{needed} Write an element, such as '{first}', or 'length({element.array})'."
        members = [name for name in self.columns if name.startswith(f"{full_name}.")]
        return f"{needed} Its members are {listed(members, 6)}." if members else needed

    def chunks(self, names: Sequence[str]) -> Iterator[Table]:
        """Read only these columns, elements or remainders, and yield them in chunks, as float64."""
        elements = {name: self.element(name) for name in map(rounded_name, names)}
        columns = list(dict.fromkeys(element.array for element in elements.values()))
        with readable(self.path):
            for count, arrays in self.read(columns, CHUNK):
                own = {n: numbers_of(arrays[each.array], each) for n, each in elements.items()}
                yield Table(
                    count,
                    {
                        name: rounded(own[name]) if name in own else remainders(own[column])
                        for name, column in zip(names, map(rounded_name, names), strict=True)
                    },
                )

    def whole(self, name: str) -> Array:
        """Return one column or element for all events, as float64 of shape (events,)."""
        return np.concatenate([[], *(chunk.columns[name] for chunk in self.chunks([name]))])


@contextmanager
def readable(path: Location) -> Iterator[None]:
    """Turn an error from the block into an InputError that says the file cannot be read.

    The readers of damaged files fail in many ways, so all but a MemoryError are blamed on the file.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if isinstance(path, Address):
            # fsspec reports every failure to reach a file as a missing file.
            error = error.__cause__ if isinstance(error.__cause__, Exception) else error
            reason = reason_of(error).replace(path.url, str(path))
            advice = "Check the address, your access to it, and that the server can send parts."
        else:
            reason = reason_of(error)
            advice = "Is the file complete, and of the kind that its name says?"
        raise InputError(f"cannot read {shown(path)}: {reason}. {advice}") from error


def reason_of(error: Exception) -> str:
    """Return the first line of a library's message, without its full stop."""
    reason = error.strerror if isinstance(error, OSError) else None
    return (reason or str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
