"""A density's content in bins, for Poisson fits."""

from collections.abc import Sequence

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.core.density import Evaluated, Prepared
from zemach.core.parameters import Point
from zemach.core.perevent import Gathered
from zemach.models.binning import Binning
from zemach.models.densities import Blend
from zemach.models.domains import Domain
from zemach.models.leaves import refuse_moving_edges

#: The one column of a binned fit's entries.
BIN = "bin"


class Binned:
    """Each bin's content is the density's integral over it, not its value at the centre."""

    def __init__(
        self, density: Blend, domain: Domain, binning: Binning, anchors: Sequence[Point]
    ) -> None:
        refuse_moving_edges([factor for leaf in density.leaves() for factor in leaf.factors])
        self._density, self.binning = density, binning
        marks = [*binning.marks, *(mark for point in anchors for mark in density.marks(point))]
        grid = domain.grid(marks, lambda c: np.abs([density.density(c, p) for p in anchors]), {})
        rule = grid.rule()
        (bins,) = binning.bins(rule.columns)
        order = np.argsort(bins, kind="stable")
        self._rule, self._bins = rule.part(order), bins[order]
        #: The bins that reach into the region.
        self.present: Array = np.unique(self._bins[self._bins < binning.size])

    def prepare(self, columns: Columns) -> Prepared:
        """The bins must be among `present`, and in order."""
        chosen = np.isin(self._bins, columns[BIN])
        nodes = self._rule.part(chosen)
        starts = np.searchsorted(self._bins[chosen], columns[BIN])
        return self._density.prepare(nodes.columns) | {self: (nodes.weights, starts)}

    def at(self, point: Point) -> Evaluated:
        inner = self._density.at(point)
        return Evaluated(lambda found: Gathered(inner.on(found), *found[self]), inner.expected)

    def contents(self, point: Point) -> Array:
        """Of the bins that are `present`."""
        return self.at(point).on(self.prepare({BIN: self.present})).value

    def error(self, point: Point) -> float:
        expected = self._density.at(point).expected
        return abs(self.contents(point).sum() / (expected.value if expected else 1) - 1)
