"""The profile likelihood of any function of the parameters.

Adding a spring that pulls the function towards a target, and minimising, gives a point that lies
exactly on the profile curve, wherever the spring has come to rest. So one method serves for a
parameter and for a derived quantity.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.core.arrays import Array
from zemach.inference.coordinates import Coordinates
from zemach.inference.covariance import FitStatus
from zemach.inference.likelihood import NegativeLogLikelihood
from zemach.inference.minima import minimise_within_limits
from zemach.inference.newton import MinimiserResult, held, newton, units_of
from zemach.parameters.space import ParameterValues

#: The spring's width, in errors of the function. A stiffer one would only slow the minimiser.
_SLACK = 0.1
_MOST_TRIES = 30


class ProfilePoint(NamedTuple):
    value: float
    rise: float  # of the NLL above its minimum
    parameters: Array
    converged: bool


@dataclass
class _ConstrainedNLL:
    likelihood: NegativeLogLikelihood
    function: Callable[[ParameterValues], Expansion]
    target: float
    width: float

    def __post_init__(self) -> None:
        self.unit, self.size = self.likelihood.unit, self.likelihood.size

    def __call__(self, point: ParameterValues) -> Expansion:
        with np.errstate(all="ignore"):
            offset = self.function(point) + Expansion.of(-self.target, point.size)
            return self.likelihood(point) + offset * offset * Expansion.of(
                0.5 / self.width**2, point.size
            )


def _variance(gradient: Array, hessian: Array) -> float:
    scale = units_of(hessian)
    slopes = gradient / scale
    return float(slopes @ np.linalg.solve(hessian / np.outer(scale, scale), slopes))


class _Reporting(Coordinates):
    def point(self, x: Array) -> ParameterValues:
        return self.full_point(x)


class Profile:
    """With weights the NLL's curvature is not that of the errors. Its rise is then scaled so that,
    for this function, it is."""

    def __init__(
        self,
        likelihood: NegativeLogLikelihood,
        status: FitStatus,
        function: Callable[[ParameterValues], Expansion],
    ) -> None:
        assert status.root is not None
        self._likelihood, self._function, minimisation = likelihood, function, status.minimisation
        self._box = _Reporting(likelihood.parameter_set, minimisation.coordinates.pairs)
        self._least, here = minimisation.nll.value, function(status.point)
        self.centre = ProfilePoint(float(here.value), 0.0, minimisation.values, True)
        self._scale = 1 / likelihood.unit
        if not here.gradient[list(status.pinned)].any():
            variance = np.sum((here.gradient @ status.root) ** 2)
            self._scale = _variance(here.gradient, minimisation.nll.hessian) / float(variance)
        # From a limit the NLL rises with a slope too, so it reaches ½ sooner than a parabola.
        slopes = minimisation.nll.gradient * held(
            minimisation.x, minimisation.nll.gradient, minimisation.coordinates
        )
        variance = _variance(
            here.gradient, minimisation.nll.hessian + np.diag(self._scale * slopes**2)
        )
        #: Roughly how far the function moves before the NLL has risen by ½.
        self.error = float(np.sqrt(variance / self._scale))
        self._width = _SLACK * float(np.sqrt(variance))
        #: The lowest NLL met on the way, against the fit's.
        self.lowest = 0.0

    def _rest(self, target: float, start: ProfilePoint) -> ProfilePoint:
        pulled = _ConstrainedNLL(self._likelihood, self._function, target, self._width)

        def descend(box: Coordinates, values: Array) -> MinimiserResult:
            return newton(pulled, box, box.inward(values))

        minimisation = minimise_within_limits(descend, self._box, start.parameters)
        with np.errstate(all="ignore"):
            value = float(self._function(minimisation.coordinates.point(minimisation.x)).value)
        nll = self._likelihood(minimisation.coordinates.plain_point(minimisation.x)).value
        rise = self._scale * (nll - self._least)
        if minimisation.converged:
            self.lowest = min(self.lowest, rise)
        return ProfilePoint(value, float(rise), minimisation.values, minimisation.converged)

    def end(self, side: int) -> tuple[float, bool]:
        """Where the NLL has risen by ½, below (-1) or above (+1) the minimum, and whether it has.
        If a limit or the edge of the model comes first, it is the furthest value reached."""
        centre, inner = self.centre.value, self.centre
        near, far, max_step = 0.0, np.inf, self.error * (1 + _SLACK**2)
        for _ in range(_MOST_TRIES):
            rest = self._rest(centre + side * max_step, inner)
            sigmas = np.sqrt(2 * max(rest.rise, 1e-12))
            if rest.converged and abs(sigmas - 1) < 5e-4:
                return centre + (rest.value - centre) / sigmas, True
            if rest.converged and sigmas < 1:
                # Only a limit holds the function still against a spring that is stretched so far.
                stretched = max_step - abs(rest.value - centre) > 0.5 * self.error
                if stretched and abs(rest.value - inner.value) < 1e-7 * self.error:
                    break
                near, inner = max_step, rest
            else:
                far = max_step
            max_step *= np.clip(1 / sigmas, 0.3, 3) if rest.converged else 0.5
            if not near < max_step < far:
                max_step = (near + far) / 2
        return inner.value, False

    def scan(self, targets: Array) -> list[ProfilePoint]:
        """Outwards from the minimum, each point starting from the last."""
        found = []
        below, above = targets[targets < self.centre.value], targets[targets >= self.centre.value]
        for side in (np.sort(below)[::-1], np.sort(above)):
            last, lead = self.centre, 0.0
            for target in side:
                for _ in range(6):
                    rest = self._rest(target + lead, last)
                    if not rest.converged or abs(rest.value - target) < 1e-3 * self.error:
                        break
                    lead, last = lead + target - rest.value, rest
                if rest.converged and abs(rest.value - target) < 0.05 * self.error:
                    found.append(last := rest)
                else:
                    lead = 0.0
        return sorted(found, key=lambda rest: rest.value)
