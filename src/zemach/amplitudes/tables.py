"""Lineshapes with free parameters, tabulated so that an amplitude is linear in the table.

Each event then holds only interpolation weights, and a normalisation sample reduces once to a
matrix: moving a mass costs the same whatever the size of the simulation.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from zemach.amplitudes.term_set import EventKinematics, Term
from zemach.autodiff.jets import linear
from zemach.core.arrays import Array, Numeric, length
from zemach.parameters.space import ParameterValues
from zemach.phasespace.chebyshev import MOST_PANELS, NODES, Functions, Panels

_TOLERANCE = 2e-7


class LineshapeTable:
    """One term's functions of s, at the nodes of piecewise Chebyshev polynomials.

    The panels are halved until the interpolation is accurate at the reference points. `accurate`
    tells whether that succeeded, and `size` is the number of entries in the table.
    """

    def __init__(self, term: Term, reference_points: Sequence[ParameterValues]) -> None:
        self.term = term
        seeds = np.concatenate([term.landmarks(point) for point in reference_points])
        self._panels = Panels(term.limits, term.line.cusps, seeds)
        self.accurate = self._panels.refine(
            list(map(self._at, reference_points)), _TOLERANCE, MOST_PANELS
        )
        self.edges = self._panels.edges
        self._nodes = self._panels.points().ravel()
        self.size = len(term.radial(self._nodes[:1], reference_points[0])) * len(self._nodes)

    def _at(self, point: ParameterValues) -> Functions:
        return lambda s: np.array(self.term.radial(s, point))

    def error(self, point: ParameterValues) -> float:
        """Return the largest relative error of the interpolation, at these parameter values."""
        return float(self._panels.errors(self._at(point)).max())

    def values(self, point: ParameterValues) -> Numeric:
        """Return the table's complex entries, as (size,), one function of s after another."""
        count, whole = len(self._nodes), 0j

        for index, piece in enumerate(self.term.radial(self._nodes, point)):

            def padded(part: Numeric, start: int = index * count) -> Array:
                out = np.zeros(self.size, complex)
                out[start : start + count] = part
                return out

            whole = whole + linear(padded, piece)
        return whole

    def interpolation(self, kinematics: EventKinematics) -> Any:
        """Return the sparse real matrix, (events, size), from `values` to the term at each event.

        It includes the spin factors and the sum over identical particles.
        """
        from scipy import sparse

        weights, columns = [], []
        for s, factors in self.term.spin_factors(kinematics):
            panel, local = self._panels.located(s)
            for index, angular in enumerate(factors):
                weights.append(local * np.reshape(angular, (-1, 1)))
                first = index * len(self._nodes) + panel * NODES
                columns.append(first[:, None] + np.arange(NODES))
        events = length(kinematics.columns)
        starts = np.arange(events + 1) * len(weights) * NODES
        entries = (np.hstack(weights).ravel(), np.hstack(columns).ravel(), starts)
        return sparse.csr_array(entries, shape=(events, self.size))
