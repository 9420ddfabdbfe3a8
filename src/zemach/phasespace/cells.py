"""The cells of a chart, in which events are proposed and found again."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.phasespace.base import Chart

#: Each point's cell on a chart, and the domain's measure there.
Located: TypeAlias = tuple[Array, Array | float]

_SLOTS = 1 << 14


class BinFinder:
    """A quick search for the bins of values. Values beyond the edges belong to the end bins.

    A table of equal slots gives the bin at once, except in the few slots that hold an edge.
    """

    def __init__(self, edges: Array) -> None:
        self._inner, self._low, self._scale = edges[1:-1], edges[0], _SLOTS / np.ptp(edges)
        counts = np.bincount(self._slots(self._inner), minlength=_SLOTS)
        self._table = np.where(counts, -1, counts.cumsum()).astype(np.int32)

    def _slots(self, x: Array) -> Array:
        return np.fmax(np.fmin((x - self._low) * self._scale, _SLOTS - 1), 0).astype(np.intp)

    def __call__(self, x: Array) -> Array:
        bins = self._table[self._slots(x)]
        doubtful = np.flatnonzero(bins < 0)
        bins[doubtful] = np.searchsorted(self._inner, x[doubtful], side="right")
        return bins


class Cells:
    """The cells of a chart, numbered with the last coordinate running fastest."""

    def __init__(self, chart: Chart) -> None:
        self._chart, self.within = chart, chart.within
        self._finders = [BinFinder(edges) for edges in chart.edges]
        self._lows, self._widths = (
            [each.ravel() for each in np.meshgrid(*axes, indexing="ij")]
            for axes in ([edges[:-1] for edges in chart.edges], map(np.diff, chart.edges))
        )
        self.volumes = np.prod(self._widths, axis=0)

    def placed(self, cells: Array, offsets: Callable[[int], Array]) -> dict[str, Array]:
        """Return a point in each of these cells. `offsets` draws its coordinates from 0 to 1."""
        return self._chart.to_columns(
            [
                low[cells] + width[cells] * offsets(len(cells))
                for low, width in zip(self._lows, self._widths, strict=True)
            ]
        )

    def measure(self, columns: Columns) -> Array | float:
        """Return the domain's measure for each unit volume of the coordinates, at these points."""
        return self._chart.from_columns(columns)[1]

    def located(self, columns: Columns) -> Located:
        """Return the cell of each point, and the domain's measure there."""
        coordinates, measure = self._chart.from_columns(columns)
        cell = np.zeros(len(coordinates[0]), dtype=np.intp)
        for edges, finder, x in zip(self._chart.edges, self._finders, coordinates, strict=True):
            cell = cell * (len(edges) - 1) + finder(x)
        return cell, measure
