"""The minimum of an NLL where some functions of the parameters are held at given values.

Each function is pulled to its value by a narrow Gaussian. The minimum then lies exactly on the
profile, a little beside the target. Twice the Gaussian's term is what the profile rises from there
to the target, up to the fourth power of the Gaussian's width.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import value_of
from zemach.core.arrays import Array
from zemach.inference.coordinates import Coordinates
from zemach.inference.likelihood import NegativeLogLikelihood
from zemach.inference.minima import minimise_within_limits
from zemach.inference.newton import GOAL, SINGULAR, MinimiserResult, held, newton, principal_axes
from zemach.parameters.space import ParameterValues

#: The Gaussian's width, in errors of the function. A narrower one would only slow the minimiser.
PULL_WIDTH = 0.1


class ReportingCoordinates(Coordinates):
    """Coordinates whose points have the right magnitudes and phases, which a function may use."""

    def point(self, x: Array) -> ParameterValues:
        return self.full_point(x)


class Pull(NamedTuple):
    """A Gaussian that pulls a function of the parameters towards a target."""

    function: Callable[[ParameterValues], Expansion]
    target: float
    width: float
    #: Whether it acts only while the function is below the target.
    one_sided: bool = False

    def __call__(self, point: ParameterValues) -> Expansion:
        offset = self.function(point) + Expansion.of(-self.target, point.size)
        if self.one_sided and offset.value >= 0:
            return Expansion.of(0.0, point.size)
        return offset * offset * Expansion.of(0.5 / self.width**2, point.size)


@dataclass
class PulledNLL:
    """The NLL plus some pulls, as the minimiser needs it."""

    likelihood: NegativeLogLikelihood
    pulls: Sequence[Pull]
    #: A slope along the coordinates that is taken off the NLL.
    tilt: Array | None = None
    unit: float = field(init=False)
    size: float = field(init=False)

    def __post_init__(self) -> None:
        self.unit, self.size = self.likelihood.unit, self.likelihood.size

    def __call__(self, point: ParameterValues) -> Expansion:
        with np.errstate(all="ignore"):
            found = sum((pull(point) for pull in self.pulls), self.likelihood(point))
        if self.tilt is None:
            return found
        x = np.array([value_of(each) for each in point.values])
        for (i, j), z in point.direct.items():
            x[i], x[j] = value_of(z).real, value_of(z).imag
        return Expansion(found.value - self.tilt @ x, found.gradient - self.tilt, found.hessian)


class PulledMinimum(NamedTuple):
    """Where a minimisation with pulls has ended."""

    #: The NLL there without the pulls, and the profile's NLL at the targets themselves.
    nll: float
    at_targets: float
    #: The value of each pull's function, and of each free parameter.
    reached: list[float]
    parameters: Array
    converged: bool


def _is_level(end: MinimiserResult, goal: float) -> bool:
    """Tell whether a minimisation that has found no way down has no slope left either.

    A result such as a fit fraction has no second derivatives. The Hessian of its pull is then not
    exact, and can show a saddle where there is none.
    """
    if not end.nll.finite:
        return False
    moving = ~held(end.x, end.nll.gradient, end.coordinates)
    curvatures, axes = principal_axes(end.nll.hessian[moving][:, moving])
    slopes = axes.T @ end.nll.gradient[moving]
    return bool(0.5 * np.sum(slopes**2 / np.maximum(np.abs(curvatures), SINGULAR)) < 100 * goal)


def minimise_pulled(
    objective: PulledNLL,
    box: Coordinates,
    start: Array,
    fixed: Sequence[int] = (),
    goal: float = GOAL,
) -> PulledMinimum:
    """Minimise from the parameter values `start`. The `fixed` coordinates stay as they start."""

    def descend(given: Coordinates, values: Array) -> MinimiserResult:
        own, x, kept = (
            ReportingCoordinates(given.parameter_set, given.pairs),
            given.inward(values),
            [*fixed],
        )
        own.low[kept] = own.high[kept] = x[kept]
        end = newton(objective, own, x, goal)
        return (
            end if end.converged else replace(end, converged=_is_level(end, goal * objective.unit))
        )

    end = minimise_within_limits(descend, box, start)
    with np.errstate(all="ignore"), end.coordinates.point(end.x).scratch() as point:
        reached = [float(pull.function(point).value) for pull in objective.pulls]
    offsets = [
        (min(x - pull.target, 0) if pull.one_sided else x - pull.target) / pull.width
        for x, pull in zip(reached, objective.pulls, strict=True)
    ]
    penalty, value = 0.5 * float(np.dot(offsets, offsets)), float(end.nll.value)
    return PulledMinimum(value - penalty, value + penalty, reached, end.values, end.converged)
