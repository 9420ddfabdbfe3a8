"""Turns sources of error that are correlated into independent ones with the same names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from zemach.core.arrays import Array
from zemach.core.grouping import connected
from zemach.core.influence import symmetric_power
from zemach.parameters.space import Estimate, column_slices, input_source


def sources_of(estimate: Estimate) -> dict[str, Sequence[float]]:
    """Return a result's statistical and systematic shifts together, by source.

    Each source of systematic uncertainty is named as an input, by `input_source`.
    """
    found = dict(estimate.shifts or {})
    for name, moves in estimate.syst.items():
        source = input_source(name)
        found[source] = np.add(found[source], moves).tolist() if source in found else moves
    return found


class Decorrelation:
    """A change of basis after which the covariance of results is the dot product of their shifts.

    It multiplies the shifts by the symmetric root of the sources' correlation matrix. Of all such
    changes, that one moves each source least, so each row of a table of errors keeps its meaning.
    """

    def __init__(self, correlations: Mapping[tuple[str, str], Array]) -> None:
        """Take a block of the correlation matrix for each pair of correlated sources."""
        widths = {
            s: n for pair, c in correlations.items() for s, n in zip(pair, c.shape, strict=True)
        }
        self._columns, matrix = column_slices(widths), np.eye(sum(widths.values()))
        for (a, b), block in correlations.items():
            matrix[self._columns[a], self._columns[b]] = block
            matrix[self._columns[b], self._columns[a]] = block.T
        self._root, self._inverse = symmetric_power(matrix, 0.5), symmetric_power(matrix, -0.5)
        self._groups = connected(correlations)

    def apply(self, estimate: Estimate) -> Estimate:
        """Return the result in terms of the independent sources."""
        return self._transformed(estimate, self._root)

    def undo(self, estimate: Estimate) -> Estimate:
        """Return a result of the independent sources in terms of the correlated ones."""
        return self._transformed(estimate, self._inverse)

    def _transformed(self, estimate: Estimate, matrix: Array) -> Estimate:
        given = {s: moves for s, moves in sources_of(estimate).items() if s in self._columns}
        if not given:
            return estimate
        row = np.zeros(len(matrix))
        for source, moves in given.items():
            row[self._columns[source]] = moves
        row, shifts, syst = row @ matrix, dict(estimate.shifts or {}), dict(estimate.syst)
        for source in (s for group in self._groups if given.keys() & group for s in group):
            name = source.removeprefix(input_source(""))
            if source in shifts or name == source:
                shifts[source] = row[self._columns[source]].tolist()
                syst.pop(name, None)
            else:
                syst[name] = row[self._columns[source]].tolist()
        return replace(estimate, shifts=shifts or None, syst=syst)
