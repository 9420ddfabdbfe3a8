"""The integral of a model-independent wave that is scaled to unit integral as a whole."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from zemach.amplitudes.shared_work import EventKinematics
from zemach.amplitudes.term_set import Term
from zemach.autodiff.jets import Jet, as_jet, linear, product
from zemach.core.arrays import Array, Numeric, blocks
from zemach.parameters.space import ParameterValues
from zemach.phasespace.quadrature import Rule


class WaveNorm:
    """The integral ∫|Σ v B|² over the phase space, for knots with values v and real functions B."""

    def __init__(self, knots: Sequence[Term], rule: Rule, start: ParameterValues) -> None:
        self._knots, self._rule = knots, rule
        # The functions change only if the wave has a spin and a barrier's radius floats.
        self._fixed = None if knots[0].free else self._overlaps(start)

    def _overlaps(self, point: ParameterValues) -> Numeric:
        """Return ∫ B_i B_j, as (knots, knots)."""
        summed: Numeric = 0.0
        for part in map(self._rule.part, blocks(len(self._rule.weights))):
            kinematics = EventKinematics(part.columns)
            rows = linear(
                np.real, _stacked([knot.values(kinematics, point) for knot in self._knots])
            )
            summed = summed + product(rows * part.weights, linear(np.transpose, rows), np.matmul)
        return summed

    def at(self, point: ParameterValues) -> Numeric:
        """Return the integral at these parameter values, with derivatives if they have any."""
        overlaps = self._overlaps(point) if self._fixed is None else self._fixed
        values = _stacked([point[each.knot.value] for each in self._knots if each.knot])
        square = product(linear(np.conjugate, values), product(overlaps, values, np.dot), np.dot)
        return linear(np.real, square)


def _stacked(rows: Sequence[Numeric]) -> Numeric:
    """Stack arrays or jets along a new first axis, into one array or one jet of arrays."""
    if not any(isinstance(row, Jet) for row in rows):
        return np.array(rows)
    jets = list(map(as_jet, rows))
    value = np.array([jet.value for jet in jets], complex)
    first = defaultdict[int, Array](lambda: np.zeros_like(value))
    second = defaultdict[tuple[int, int], Array](lambda: np.zeros_like(value))
    for index, jet in enumerate(jets):
        for i, slope in jet.first.items():
            first[i][index] = slope
        for ij, curvature in jet.second.items():
            second[ij][index] = curvature
    return Jet(value, dict(first), dict(second))
