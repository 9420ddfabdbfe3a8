"""A start for a fit with a free curve, such as a wave of many knots.

Let loose at once, the knots settle in a tangle of false minima and drag the other parameters along.
So those are held while the curve is fitted, stiff at first and then less so.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import value_of
from zemach.core.arrays import Array
from zemach.inference.coordinates import Coordinates
from zemach.inference.likelihood import NegativeLogLikelihood
from zemach.inference.newton import newton
from zemach.parameters.space import ParameterValues

#: The curve is smooth over about a sixth of its length, and then over a twentieth.
_SMOOTH_OVER = (0.15, 0.047)


class GuessedStart(NamedTuple):
    """A start in which the curves are only a guess."""

    values: Array
    #: For each curve, its parameters' indices as (real and imaginary part, knots).
    curves: Sequence[Array]


@dataclass
class _PenalisedNLL:
    likelihood: NegativeLogLikelihood
    springs: Array
    unit: float
    size: float

    def __call__(self, point: ParameterValues) -> Expansion:
        x = np.array([value_of(each) for each in point.values])
        pull = self.springs @ x
        return self.likelihood(point) + Expansion(0.5 * float(pull @ x), pull, self.springs)


def eased(likelihood: NegativeLogLikelihood, start: GuessedStart) -> Array:
    x, identity = start.values, np.eye(len(start.values))
    box = Coordinates(likelihood.parameter_set, [])
    moving = np.isin(np.arange(len(x)), np.hstack(start.curves))
    box.low, box.high = np.where(moving, box.low, x), np.where(moving, box.high, x)
    for share in _SMOOTH_OVER:
        springs = np.zeros_like(identity)
        for curve in start.curves:
            bends = np.diff(identity[curve], 2, axis=1).reshape(-1, len(x))
            # What the events hold one knot with, roughly.
            grip = likelihood.size / (np.sum(x[curve] ** 2) or 1.0)
            springs += grip * (share * curve.shape[1]) ** 4 * (bends.T @ bends)
        stiffened = _PenalisedNLL(likelihood, springs, likelihood.unit, likelihood.size)
        x = newton(stiffened, box, x, goal=1.0).x
    return x
