"""Lineshapes with free parameters, tabulated so that an amplitude is linear in the table.

Each event then holds only interpolation weights, and a normalisation sample reduces once to a
matrix: moving a mass costs the same whatever the size of the simulation.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from zemach.amplitudes.shared_work import EventKinematics, SquaredMasses
from zemach.amplitudes.term_set import Term
from zemach.autodiff.jets import linear
from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array, Columns, Numeric
from zemach.parameters.space import ParameterValues
from zemach.phasespace.chebyshev import (
    MOST_PANELS,
    NODES,
    Functions,
    Panels,
    intervals,
)
from zemach.phasespace.interpolation import Interpolation, TablePanels

_TOLERANCE = 2e-7


class LineshapeTable:
    """One term's functions of s, at the nodes of piecewise Chebyshev polynomials.

    The panels are halved until the interpolation is accurate at the reference points. `accurate`
    tells whether that succeeded, and `size` is the number of entries in the table.
    """

    def __init__(
        self, term: Term, reference_points: Sequence[ParameterValues], array_cache: ArrayCache
    ) -> None:
        self.term = term
        seeds = np.concatenate([term.landmarks(point, rounded=True) for point in reference_points])
        self._panels = panels = Panels(term.limits, term.line.cusps, seeds)

        def refined() -> tuple[Array, Array]:
            accurate = panels.refine(list(map(self._at, reference_points)), _TOLERANCE, MOST_PANELS)
            return panels.edges, np.array(accurate)

        made_from = ["table", *map(term.defined_at, reference_points)]
        panels.edges, accurate = array_cache.get(made_from, refined)
        self.edges, self.accurate = panels.edges, bool(accurate)
        self._nodes = SquaredMasses(panels.points().ravel())
        self._count = len(self._nodes.s)
        self.size = len(term.radial(self._nodes, reference_points[0])) * self._count

    def _at(self, point: ParameterValues) -> Functions:
        return lambda s: np.array(self.term.radial(SquaredMasses(s), point))

    def error(self, point: ParameterValues) -> float:
        """Return the largest relative error of the interpolation, at these parameter values."""
        return float(self._panels.errors(self._at(point)).max())

    def values(self, point: ParameterValues) -> Numeric:
        """Return the table's complex entries, as (size,), one function of s after another."""
        whole: Numeric = 0j
        for index, piece in enumerate(self.term.radial(self._nodes, point)):

            def padded(part: Numeric, start: int = index * self._count) -> Array:
                out = np.zeros(self.size, complex)
                out[start : start + self._count] = part
                return out

            whole = whole + linear(padded, piece) if index else linear(padded, piece)
        return whole

    def panels_of(self, columns: Columns) -> list[Array]:
        """Return each event's panel for each assignment. Rounding may give a neighbour instead."""
        edges = self._panels.to_s(self.edges[1:-1])[0]
        return [intervals(edges, columns[name]) for name in self.term.mass_columns]

    def located(self, kinematics: EventKinematics) -> list[TablePanels]:
        """Return how the term at each event is made from `values`, as a list of parts to add.

        They include the spin factors, and together they are the sum over identical particles.
        """
        found = []
        for masses, factors in self.term.spin_factors(kinematics):
            panel, position = self._panels.positioned(masses.s)
            for index, angular in enumerate(factors):
                found.append(TablePanels(index * self._count + panel * NODES, position, angular))
        return found

    def interpolation(self, kinematics: EventKinematics) -> Interpolation:
        """Return the linear map from `values` to the term at these events."""
        return Interpolation(self.located(kinematics), self.size)
