"""The cells of a chart, in which events are proposed and found again."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.phasespace.base import Chart
from zemach.phasespace.chebyshev import intervals

#: Each point's cell on a chart, and the domain's measure there.
Located: TypeAlias = tuple[Array, Array | float]


class Cells:
    """The cells of a chart, numbered with the last coordinate running fastest."""

    def __init__(self, chart: Chart) -> None:
        self._chart, self.within = chart, chart.within
        # A point on an edge belongs to the cell above it.
        self._inner = [np.nextafter(edges[1:-1], -np.inf) for edges in chart.edges]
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
        for inner, x in zip(self._inner, coordinates, strict=True):
            cell = cell * (len(inner) + 1) + intervals(inner, x)
        return cell, measure
