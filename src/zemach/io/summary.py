"""What a file holds, for someone about to write an analysis of it."""

from dataclasses import dataclass

import numpy as np

from zemach.io.base import EventFile

_COLUMNS_AT_ONCE = 50


@dataclass
class ColumnSummary:
    """A column's type, the range of its finite values, and the number of its other values."""

    kind: str
    low: float = np.inf
    high: float = -np.inf
    not_finite: int = 0


def summarise(file: EventFile) -> tuple[int, dict[str, ColumnSummary]]:
    """Read a whole table, and return its number of events and a summary of each column."""
    summaries = {name: ColumnSummary(kind) for name, kind in file.columns.items()}
    numeric = [n for n, kind in file.columns.items() if file.is_flat(n) and kind != "text"]
    events = 0
    for start in range(0, max(len(numeric), 1), _COLUMNS_AT_ONCE):
        events = 0
        for chunk in file.chunks(numeric[start : start + _COLUMNS_AT_ONCE], exact=False):
            events += chunk.events
            for name, values in chunk.columns.items():
                finite, summary = values[np.isfinite(values)], summaries[name]
                summary.low = finite.min(initial=summary.low)
                summary.high = finite.max(initial=summary.high)
                summary.not_finite += len(values) - len(finite)
    return events, summaries
