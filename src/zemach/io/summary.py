"""What a file holds, for someone about to write an analysis of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from zemach.core.integers import rounded
from zemach.io.base import CHUNK, ColumnError, EventFile, readable

_COLUMNS_AT_ONCE = 50


@dataclass
class ColumnSummary:
    """A column's type, the range of its finite values, and the number of its other values."""

    kind: str
    low: float = np.inf
    high: float = -np.inf
    not_finite: int = 0
    #: Why the column cannot be read as numbers, if it cannot.
    problem: str = ""

    def add(self, values: Any) -> None:
        """Include more values. Of a column of arrays, all elements count."""
        if not isinstance(values, np.ndarray):
            import awkward as ak

            values = ak.to_numpy(ak.ravel(values))
        numbers = rounded(values).ravel()
        finite = numbers[np.isfinite(numbers)]
        self.low, self.high = finite.min(initial=self.low), finite.max(initial=self.high)
        self.not_finite += len(numbers) - len(finite)


def summarise(files: Sequence[EventFile]) -> tuple[int, dict[str, ColumnSummary]]:
    """Read the files of one table, and return its number of rows and a summary of each column."""
    summaries, total = dict[str, ColumnSummary](), 0
    for file in files:
        for name, column in file.columns.items():
            summaries.setdefault(name, ColumnSummary(column.kind))
        numeric = [n for n, c in file.columns.items() if c.has_numbers]
        for start in range(0, max(len(numeric), 1), _COLUMNS_AT_ONCE):
            events = _add(file, numeric[start : start + _COLUMNS_AT_ONCE], summaries)
        total += events
    return total, summaries


def _add(file: EventFile, names: list[str], summaries: dict[str, ColumnSummary]) -> int:
    """Add these columns to their summaries, and return the number of rows.

    A column that cannot be read gets the reason in place of its type.
    """
    before = {name: vars(summaries[name]).copy() for name in names}
    try:
        with readable(file.path):
            events = 0
            for count, arrays in file.read(names, CHUNK):
                events += count
                for name, values in arrays.items():
                    summaries[name].add(values)
            return events
    except ColumnError as error:
        summaries |= {name: ColumnSummary(**each) for name, each in before.items()}
        summaries[error.column] = ColumnSummary("(see below)", problem=error.cause)
        return _add(file, [name for name in names if name != error.column], summaries)
