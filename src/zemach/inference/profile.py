"""The profile likelihood of any function of the parameters.

Each point is found with a `Pull`, so one method serves for a parameter and for a derived quantity.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.core.arrays import Array
from zemach.inference.constrained import (
    PULL_WIDTH,
    Pull,
    PulledNLL,
    ReportingCoordinates,
    minimise_pulled,
)
from zemach.inference.covariance import FitStatus
from zemach.inference.likelihood import NegativeLogLikelihood
from zemach.inference.newton import held, units_of
from zemach.parameters.space import ParameterValues

#: The most minimisations in the search for one end of an interval.
_MOST_TRIES = 30
#: A smaller rise of the NLL counts as this much, so that its root can be divided by.
_LEAST_RISE = 1e-12
#: An end is found when √(2 ΔNLL) is this close to 1, in standard deviations.
_END_TOLERANCE = 5e-4
#: The function may be at a limit if it falls short of the target by this many of its errors.
_FAR_FROM_TARGET = 0.5
#: It is at a limit if it has also moved by less than this many errors since the last point.
_NOT_MOVED = 1e-7
#: The least and the greatest factor by which one try changes the target's distance from the centre.
_LEAST_FACTOR, _GREATEST_FACTOR = 0.3, 3
#: The factor on that distance after a minimisation that did not converge.
_FACTOR_AFTER_FAILURE = 0.5

#: The most minimisations for one point of a scan.
_MOST_SCAN_TRIES = 6
#: A point of a scan needs no further try when it is this close to its target, in errors.
_SCAN_TOLERANCE = 1e-3
#: A point of a scan is kept only if it ends this close to its target, in errors.
_SCAN_ACCEPTED = 0.05


class ProfilePoint(NamedTuple):
    """One point of a profile: the function's value, the NLL's rise and the parameters there."""

    value: float
    rise: float  # of the NLL above its minimum
    parameters: Array
    converged: bool


def _variance(gradient: Array, hessian: Array) -> float:
    scale = units_of(hessian)
    slopes = gradient / scale
    return float(slopes @ np.linalg.solve(hessian / np.outer(scale, scale), slopes))


class Profile:
    """The profile of the NLL along one function of the parameters, around a fit's minimum.

    With weights, the NLL's curvature does not match the errors. Its rise is then scaled so that,
    for this function, it does.
    """

    def __init__(
        self,
        likelihood: NegativeLogLikelihood,
        status: FitStatus,
        function: Callable[[ParameterValues], Expansion],
    ) -> None:
        assert status.root is not None
        self.likelihood, self.function, minimisation = likelihood, function, status.minimisation
        self.box = ReportingCoordinates(likelihood.parameter_set, minimisation.coordinates.pairs)
        self.least, here = minimisation.nll.value, function(status.point)
        self.centre = ProfilePoint(float(here.value), 0.0, minimisation.values, True)
        self.scale = 1 / likelihood.unit
        if not here.gradient[list(status.pinned)].any():
            variance = np.sum((here.gradient @ status.root) ** 2)
            self.scale = _variance(here.gradient, minimisation.nll.hessian) / float(variance)
        # From a limit the NLL rises with a slope too, so it reaches ½ sooner than a parabola.
        slopes = minimisation.nll.gradient * held(
            minimisation.x, minimisation.nll.gradient, minimisation.coordinates
        )
        variance = _variance(
            here.gradient, minimisation.nll.hessian + np.diag(self.scale * slopes**2)
        )
        #: Roughly how far the function moves before the NLL has risen by ½.
        self.error = float(np.sqrt(variance / self.scale))
        #: The width of the pulls.
        self.width = PULL_WIDTH * float(np.sqrt(variance))
        #: The lowest rise of the NLL found so far. It is negative if there is a deeper minimum.
        self.lowest = 0.0

    def _pulled_to(self, target: float, start: ProfilePoint) -> ProfilePoint:
        """Minimise from `start` with the function pulled towards `target`."""
        objective = PulledNLL(self.likelihood, [Pull(self.function, target, self.width)])
        end = minimise_pulled(objective, self.box, start.parameters)
        rise = self.scale * (end.nll - self.least)
        if end.converged:
            self.lowest = min(self.lowest, rise)
        return ProfilePoint(end.reached[0], float(rise), end.parameters, end.converged)

    def end(self, side: int, level: float = 1.0) -> tuple[ProfilePoint, bool]:
        """Return the point that is `level` standard deviations away, and whether it was reached.

        The NLL has risen by level² / 2 there. `side` is -1 for below the minimum and +1 for above.
        If a limit or the edge of the model comes first, the point is the furthest one reached.
        """
        centre, inner = self.centre.value, self.centre
        near, far, distance = 0.0, np.inf, level * self.error * (1 + PULL_WIDTH**2)
        for _ in range(_MOST_TRIES):
            rest = self._pulled_to(centre + side * distance, inner)
            share = np.sqrt(2 * max(rest.rise, _LEAST_RISE)) / level
            if rest.converged and abs(share - 1) < _END_TOLERANCE / level**2:
                return rest._replace(value=centre + (rest.value - centre) / share), True
            if rest.converged and share < 1:
                # Only a limit keeps the function still when the target is so far away.
                stretched = distance - abs(rest.value - centre) > _FAR_FROM_TARGET * self.error
                if stretched and abs(rest.value - inner.value) < _NOT_MOVED * self.error:
                    break
                near, inner = distance, rest
            else:
                far = distance
            distance *= (
                np.clip(1 / share, _LEAST_FACTOR, _GREATEST_FACTOR)
                if rest.converged
                else _FACTOR_AFTER_FAILURE
            )
            if not near < distance < far:
                distance = (near + far) / 2
        return inner, False

    def scan(self, targets: Array) -> list[ProfilePoint]:
        """Return the profile's points at the targets that can be reached, sorted by value.

        The scan goes outwards from the minimum, and each point starts from the one before.
        """
        found = []
        below, above = targets[targets < self.centre.value], targets[targets >= self.centre.value]
        for side in (np.sort(below)[::-1], np.sort(above)):
            last, lead = self.centre, 0.0
            for target in side:
                for _ in range(_MOST_SCAN_TRIES):
                    rest = self._pulled_to(target + lead, last)
                    if (
                        not rest.converged
                        or abs(rest.value - target) < _SCAN_TOLERANCE * self.error
                    ):
                        break
                    lead, last = lead + target - rest.value, rest
                if rest.converged and abs(rest.value - target) < _SCAN_ACCEPTED * self.error:
                    found.append(last := rest)
                else:
                    lead = 0.0
        return sorted(found, key=lambda rest: rest.value)
