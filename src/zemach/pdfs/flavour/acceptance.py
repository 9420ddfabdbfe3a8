"""A decay-time acceptance as cubic pieces, against which the rate has integrals in closed form."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import mul

import numpy as np

from zemach.autodiff.jets import linear
from zemach.core.arrays import Array, Numeric
from zemach.parameters.space import ParameterValues
from zemach.pdfs.factors.base import Factor
from zemach.phasespace.base import positions
from zemach.phasespace.interval import Interval
from zemach.phasespace.quadrature import edges_within, gauss, refined, subdivided

#: A piece is halved until a rule that is exact for cubics gives its integral to this share.
_TOLERANCE = 1e-8
#: A cubic cannot be fitted accurately to a piece that is a smaller share of the range than this.
_SHORTEST = 1e-6
_NODES = gauss(np.zeros(1), np.ones(1), 4)[0]
#: This matrix turns a cubic's values at the nodes into the coefficients of its powers.
_POWERS = np.linalg.inv(np.vander(_NODES, increasing=True))


class CubicPieces:
    """A product of factors of the decay time, as a cubic between each two of the `edges`.

    That is exact for a spline and for a histogram. Other shapes get as many pieces as they need.
    """

    def __init__(self, factors: Sequence[Factor], column: str, edges: Array) -> None:
        self._factors, self._column, self.edges = factors, column, edges

    @classmethod
    def of(
        cls, factors: Sequence[Factor], line: Interval, points: Sequence[ParameterValues]
    ) -> CubicPieces:
        """Return pieces across the range of the line that are accurate at these points."""
        low, high = line.finite_span({})
        found = [b for f in factors for p in points for b in (*f.breakpoints(p), *f.junctions(p))]
        edges = edges_within(low, high, positions(found, line.name, np.linspace(low, high, 2001)))
        pieces = cls(factors, line.name, edges)

        def integrate(left: Array, right: Array) -> Array:
            t, weights = gauss(left, right, 2)
            sums = np.array([pieces.values(t, point) * weights for point in points])
            return sums.reshape(len(points), -1, 2).sum(axis=2)

        if factors:
            edges = refined(edges, integrate, tolerance=_TOLERANCE)
        shortest = _SHORTEST * (high - low)
        inner = edges[(np.diff(edges, prepend=low) > shortest) & (edges < high - shortest)]
        return cls(factors, line.name, np.concatenate([[low], inner, [high]]))

    def halved(self) -> CubicPieces:
        """Return the same factors with twice as many pieces."""
        return CubicPieces(self._factors, self._column, subdivided(self.edges, 2))

    def values(self, t: Array, point: ParameterValues) -> Numeric:
        """Return the product of the factors at these times."""
        columns = {self._column: t}
        parts = [
            f.formula(columns, point) if f.free else f.values(columns, point.plain())
            for f in self._factors
        ]
        return reduce(mul, parts, np.ones(len(t)))

    @property
    def powers(self) -> int:
        """The number of powers in a piece. Without factors there is only the constant."""
        return 4 if self._factors else 1

    def coefficients(self, point: ParameterValues) -> Numeric:
        """Return the factor of each power of the time since a piece began, as (powers, pieces)."""
        widths = np.diff(self.edges)
        if not self._factors:
            return np.ones((1, len(widths)))
        values = self.values((self.edges[:-1, None] + widths[:, None] * _NODES).ravel(), point)
        scale = widths ** -np.arange(4.0)[:, None]
        return linear(lambda d: _POWERS @ d.reshape(-1, 4).T * scale, values)

    def highest(self, point: ParameterValues) -> float:
        """Return a number that the product stays below."""
        return 1.01 * float(self.values(subdivided(self.edges, 32), point).max())
