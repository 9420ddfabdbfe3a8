"""Friends: files with more columns for the rows of a sample's own files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from zemach.core.arrays import Array, Columns, join, take
from zemach.core.elements import has_column
from zemach.core.errors import InputError, Place, at, suggestion
from zemach.core.integers import remainder_name, rounded_name
from zemach.core.table import Table
from zemach.io.base import EventFile

_ORDER = "A friend needs the same rows in the same order, and a glob sorts files by their names."


class Friend:
    """The files of one friend, whose columns are called NAME.COLUMN.

    `match` lists columns that the friend and the `main` files both have, and that must agree.
    """

    def __init__(
        self, place: Place, files: list[EventFile], main: list[EventFile], match: Sequence[str]
    ) -> None:
        self.files, self._place, self._prefix = files, place, f"{place[-1]}."
        common = set.intersection(*(set(file.names) for file in files))
        self.names = [self._prefix + name for name in files[0].names if name in common]
        self.long = {self._prefix + name for file in files for name in file.long}
        #: The columns of the main files that are compared with the friend's.
        self.compared = [*match, *map(remainder_name, match)]
        with at(*place):
            if both := set(self.names) & {name for file in main for name in file.names}:
                raise InputError(f"the sample has a column '{min(both)}'. Rename the friend.")
            paired = len(files) == len(main) and not match
            for own, other in zip(files, main, strict=True) if paired else ():
                if None not in (own.events, other.events) and own.events != other.events:
                    raise InputError(
                        f"{own.label} has {own.events:,} rows, and {other.label} has "
                        f"{other.events:,}. {_ORDER}"
                    )
        for name, file in ((name, file) for name in match for file in (*main, *files)):
            if not has_column(file.names, name):
                cause = f"no column '{name}' in {file.label}.{suggestion(name, file.names)}"
                raise InputError(cause, (*place, "match"))

    def has(self, name: str) -> bool:
        """Tell whether a column, an element or a remainder is one of the friend's."""
        return has_column(self.names, rounded_name(name))

    def added(self, chunks: Iterable[Table], names: Sequence[str]) -> Iterator[Table]:
        """Yield the chunks of the main files, with these columns of the friend added."""
        own = {name: name.replace(self._prefix, "", 1) for name in names}
        wanted = list(dict.fromkeys([*own.values(), *self.compared]))
        rows, first = _Rows(chunk for f in self.files for chunk in f.chunks(wanted)), 0
        for chunk in (each for each in chunks if each.events):
            with at(*self._place):
                if (columns := rows.next(chunk.events)) is None:
                    raise InputError(f"it has fewer rows than the sample's own files. {_ORDER}")
                self._compare(chunk.columns, columns, first)
            first += chunk.events
            yield replace(chunk, columns={**chunk.columns, **{n: columns[own[n]] for n in own}})
        with at(*self._place):
            if rows.next(1) is not None:
                raise InputError(f"it has more rows than the sample's own files. {_ORDER}")

    def _compare(self, main: Columns, own: Columns, first: int) -> None:
        for name in self.compared:
            differs = (main[name] != own[name]) & ~(np.isnan(main[name]) & np.isnan(own[name]))
            if differs.any():
                raise InputError(
                    f"its '{rounded_name(name)}' differs from that of the sample's own files, "
                    f"first in row {first + differs.argmax():,}, counted from 0. {_ORDER}"
                )


def refuse_friends_that_are_samples(opened: Mapping[Place, Sequence[EventFile]]) -> None:
    """Refuse a table that is a friend in one place, and a sample's own file in another.

    The two would count as independent events, both in errors and in blinding.
    """
    own = {
        repr(f.identity): place[1]
        for place, files in opened.items()
        if not place[2:]
        for f in files
    }
    for place, files in opened.items():
        for file in (each for each in files if place[2:] and repr(each.identity) in own):
            raise InputError(
                f"{file.label} is also the 'file' of '{own[repr(file.identity)]}', and zemach "
                "would not see that the events are the same. Make that sample 'from' this one.",
                place,
            )


class _Rows:
    """A stream of chunks, from which rows are taken in other portions."""

    def __init__(self, chunks: Iterator[Table]) -> None:
        self._chunks, self._held, self._count = chunks, list[dict[str, Array]](), 0

    def next(self, count: int) -> Columns | None:
        """Return the next rows, or None if there are not so many."""
        while self._count < count:
            if (chunk := next(self._chunks, None)) is None:
                return None
            self._held.append(dict(chunk.columns))
            self._count += chunk.events
        held = join(self._held) if len(self._held) > 1 else self._held[0]
        self._held, self._count = [take(held, slice(count, None))], self._count - count
        return take(held, slice(count))
