"""A start for a fit with a free curve, such as a wave of many knots.

If everything floats at once, the knots end in a false minimum and pull the other parameters along.
So those are fixed while the curve is fitted, with a penalty on bending that is first strong and
then weaker.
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

#: The share of its length over which the curve is smooth, in the first and in the second fit.
_SMOOTH_OVER = (0.15, 0.047)
#: These fits stop when the NLL is expected to fall by less than this, in `likelihood.unit`.
_ROUGH_GOAL = 1.0


class GuessedStart(NamedTuple):
    """A start in which the curves are only a guess."""

    values: Array
    #: For each curve, its parameters' indices as (2, knots): the real and the imaginary parts.
    curves: Sequence[Array]


@dataclass
class _PenalisedNLL:
    """The NLL plus the penalty ½ xᵀ `stiffness` x on the bending of the curves."""

    likelihood: NegativeLogLikelihood
    stiffness: Array
    unit: float
    size: float

    def __call__(self, point: ParameterValues) -> Expansion:
        x = np.array([value_of(each) for each in point.values])
        pull = self.stiffness @ x
        return self.likelihood(point) + Expansion(0.5 * float(pull @ x), pull, self.stiffness)


def eased(likelihood: NegativeLogLikelihood, start: GuessedStart) -> Array:
    """Return starting values in which only the curves are fitted, with a penalty on bending."""
    x, identity = start.values, np.eye(len(start.values))
    box = Coordinates(likelihood.parameter_set, [])
    moving = np.isin(np.arange(len(x)), np.hstack(start.curves))
    box.low, box.high = np.where(moving, box.low, x), np.where(moving, box.high, x)
    for share in _SMOOTH_OVER:
        stiffness = np.zeros_like(identity)
        for curve in start.curves:
            bends = np.diff(identity[curve], 2, axis=1).reshape(-1, len(x))
            # Estimate the curvature of the NLL with respect to one knot's value.
            curvature = likelihood.size / (np.sum(x[curve] ** 2) or 1.0)
            stiffness += curvature * (share * curve.shape[1]) ** 4 * (bends.T @ bends)
        stiffened = _PenalisedNLL(likelihood, stiffness, likelihood.unit, likelihood.size)
        x = newton(stiffened, box, x, goal=_ROUGH_GOAL).x
    return x
