"""What every format of event file offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.core.table import Table

CHUNK = 200_000  # events read at a time


class EventFile(ABC):
    """One table of events: a file, or a tree in one."""

    path: Path
    tree: str | None = None
    #: Each column's type, in the format's own words.
    columns: dict[str, str]
    events: int | None  # None if the whole file must be read to count them

    @property
    def label(self) -> str:
        """The table's name in messages: the path, followed by ":TREE" if there is a tree."""
        return shown(self.path) + (f":{self.tree}" if self.tree else "")

    @abstractmethod
    def is_flat(self, column: str) -> bool:
        """Tell whether the column may hold one number for each event."""

    @abstractmethod
    def _read(self, columns: Sequence[str], size: int) -> Iterator[tuple[int, dict[str, Array]]]:
        """Yield the number of events and the arrays of each chunk, in the file's own types."""

    def stretch(self, columns: Collection[str], start: int, stop: int) -> dict[str, Any]:
        """Return columns for the events [start, stop), as awkward arrays that may hold lists."""
        raise NotImplementedError

    def check(self, columns: Sequence[str]) -> None:
        """Refuse any of these columns that does not hold one number for each event."""
        for column in columns:
            if not self.is_flat(column):
                raise InputError(
                    f"column '{column}' of {self.label} holds {self.columns[column]}, and one "
                    "number for each event is needed."
                )

    def chunks(self, columns: Sequence[str], exact: bool = True) -> Iterator[Table]:
        """Read only these columns, and yield them in chunks of events, as float64.

        If `exact` is true, integers above 2^53 are refused, because they would lose digits.
        """
        self.check(columns)
        with readable(self.path):
            for count, arrays in self._read(columns, CHUNK):
                for name in columns if exact else ():
                    self._check_digits(name, arrays[name])
                yield Table(count, {n: np.asarray(arrays[n], dtype=np.float64) for n in columns})

    def _check_digits(self, name: str, values: Array) -> None:
        if values.dtype.kind in "iu" and len(values) and np.abs(values).max() > 2**53:
            raise InputError(
                f"column '{name}' of {self.label} has integers above 2^53, whose last digits "
                "would be lost."
            )


class ArrayFile(EventFile):
    """A table that is small enough to hold whole."""

    def __init__(self, path: Path, tree: str, arrays: Mapping[str, Array]) -> None:
        self.path, self.tree, self._arrays = path, tree, arrays
        self.columns = {name: str(values.dtype) for name, values in arrays.items()}
        self.events = len(next(iter(arrays.values())))

    def is_flat(self, column: str) -> bool:
        return True

    def _read(self, columns: Sequence[str], size: int) -> Iterator[tuple[int, dict[str, Array]]]:
        yield self.events or 0, {name: self._arrays[name] for name in columns}


def shown(path: Path) -> str:
    """Return a path for a message, relative to the working folder if it lies inside."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turn an error from the block into an InputError that says the file cannot be read.

    The readers of damaged files fail in many ways, so all but a MemoryError are blamed on the file.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = error.strerror if isinstance(error, OSError) else None
        reason = reason or (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(
            f"cannot read {shown(path)}: {reason.rstrip('.')}. Is the file complete, and of the "
            "kind that its name says?"
        ) from error
