"""The likelihood ratio for each tested value of a limit's quantity, in the data or in a toy.

Values are tested on a scale r on which the NLL is nearly a parabola. It is the quantity itself,
or its root for a fit fraction. Errors from outside the fit are extra parameters ν with unit
Gaussian constraints: r = r_fit exp(b·ν) + a·ν.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError
from zemach.core.messages import Safe
from zemach.fits.bound import BoundFit
from zemach.fits.problem import FitProblem
from zemach.inference.constrained import (
    PULL_WIDTH,
    Pull,
    PulledMinimum,
    PulledNLL,
    ReportingCoordinates,
    minimise_pulled,
)
from zemach.inference.covariance import FitStatus
from zemach.inference.likelihood import NegativeLogLikelihood
from zemach.inference.newton import GOAL, MinimiserResult
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import Estimate, Parameter, ParameterValues
from zemach.studies.limits.asimov import asimov_likelihood, relative_change
from zemach.studies.limits.null import vanishing
from zemach.studies.limits.quantity import SIGMAS, LimitQuantity
from zemach.studies.limits.record import NoLimitError

#: An error from outside the fit is left out if it is below this share of the statistical one.
_NEGLIGIBLE = 0.02
#: A pull to zero is this many times narrower than the others, as no later step corrects its miss.
_NARROWER_AT_ZERO = 5
#: A value that must stay above zero, such as a width, stands for none at this share of its error.
_NEARLY_ZERO = 1e-4
#: A fit is held back by a limit if it misses its target by more than this, in errors.
_HELD = 0.5
#: A negative signal may take away this share of the background.
_DEEPEST_DIP = 0.9
#: With fewer events than this, a toy can have none, and a floating background is then zero.
_MAY_VANISH = 8
#: The turns that are applied to a complex coefficient, to start on each side of zero.
_TURNS = np.exp(2j * np.pi * np.arange(3) / 3)


class Hypotheses:
    """A fit with the extra parameters, and all that is needed to hold its quantity at a value.

    `reference` is the outcome of the `quantity`. `outside` takes this object, whose `followed`
    and `power` are known by then, and returns a and b as (2, extra parameters).
    """

    def __init__(
        self,
        quantity: LimitQuantity,
        fitted: tuple[FitProblem, FitStatus],
        reference: Outcome,
        outside: Callable[[Hypotheses], Array],
        repeated: bool,
    ) -> None:
        (nominal, status), self.name = fitted, quantity.spec.of
        assert status.root is not None
        best, above = status.minimisation.values, np.array(reference.state["above"])
        box = status.minimisation.coordinates
        errors = np.linalg.norm(status.root, axis=1)
        self.zero, self.power, self.parts = vanishing(
            quantity.measurement.following(nominal), box, box.inward(above), errors
        )
        #: The r of the fit, and that at the second point. The NLL's rise is scaled by `scale`.
        self.ends = np.array(reference.state["ends"]) ** (1 / self.power)
        #: The r of the two points at which errors from outside the fit are known.
        followed = np.array([reference.values[name].value for name in quantity.points])
        self.followed = followed if self.power == 1 else self.ends
        self.error, self.scale = float(np.diff(self.ends)[0] / SIGMAS), reference.state["scale"]
        #: Whether the fit's own signal cannot go below zero.
        self.is_bounded = bool(self.parts or (box.low[self.zero] == 0).any())
        self.outside = outside(self)
        #: The values of the vanishing coordinates for each unit of r.
        origin = 0 if self.is_radius else 1
        moved = box.inward(above) - origin * box.inward(best)
        self._direction = moved[self.zero] / (self.ends[1] - origin * self.ends[0])
        fit = self._extended(nominal, status.minimisation, quantity)
        extra = np.zeros(self.outside.shape[1])
        self.box = ReportingCoordinates(fit.parameter_set, box.pairs)
        #: The coordinates for a fit at r > 0. It follows a circle, which is straight in polar ones.
        unlimited = np.isinf(self.box.limits).all(axis=0)
        self._polar = [
            pair for pair in box.pairs if sorted(pair) == self.zero and unlimited[pair[1]]
        ]
        self.box_on_circle = ReportingCoordinates(
            fit.parameter_set, [pair for pair in box.pairs if pair not in self._polar]
        )
        self.fitted = np.append(best, extra)
        #: The least start of each parameter, if a start at its 'min' leaves events without density.
        self.raised = np.append(self.box.low[: len(best)] + errors, extra - np.inf)
        points = [ParameterValues(np.append(each, extra)) for each in (above, best)]
        self.fit_problem = FitProblem(fit, nominal.events, points, nominal.data, repeated)
        self._function = quantity.measurement.following(self.fit_problem)
        self._formula = quantity.measurement.formula(self.fit_problem)

    @property
    def is_radius(self) -> bool:
        """Whether r is like the distance from zero, which has no second side."""
        return self.power == 2 or len(self.zero) > 1

    @property
    def directions(self) -> int:
        """The number of coordinates along which a signal can leave zero to either side."""
        limits = self.box.low[self.zero], self.box.high[self.zero]
        return int(np.sum((limits[0] < 0) & (limits[1] > 0))) if self.is_radius else 0

    @property
    def has_exact_null(self) -> bool:
        """Whether r is zero just where the vanishing coordinates are."""
        return bool(self.zero) and not self.outside[0].any()

    def _deepest_dip(self, nominal: FitProblem, minimisation: MinimiserResult) -> float:
        """Return the negative signal that nearly cancels the background somewhere.

        With an offset from outside the fit, r can be zero while the fit's own signal is below it.
        """
        others = len(minimisation.x) - len(nominal.fit.parameter_set.constrained) - 1
        if others and sum(len(each.weights) for each in nominal.data) < _MAY_VANISH:
            return 0.0
        null, signal = minimisation.values.copy(), minimisation.values.copy()
        null[self.zero], signal[self.zero] = 0, self._direction * self.error
        likelihood, _ = asimov_likelihood(nominal, null, minimisation.coordinates)
        largest = relative_change(likelihood, null, signal).max(initial=0)
        return float(-_DEEPEST_DIP * signal[self.zero[0]] / largest) if largest else 0.0

    def _extended(
        self, nominal: FitProblem, minimisation: MinimiserResult, quantity: LimitQuantity
    ) -> BoundFit:
        """Return a copy of the fit with the extra parameters, and with no negative signal."""
        fit = copy(nominal.fit)
        fit.parameter_set = own = copy(fit.parameter_set)
        own.free, own.constrained = list(own.free), dict(own.constrained)
        for number in range(self.outside.shape[1]):
            name = f"outside error {number + 1}"
            own.constrained[len(own.free)] = Estimate(0.0, {name: [np.sqrt(self.scale)]})
            own.add(Parameter(name, quantity.place, None, 0.0, roles={"shape"}))
        if len(self.zero) == 1:
            signal = own.free[self.zero[0]]
            if not max(signal.low, signal.physical_limit) <= 0 <= signal.high:
                raise InputError(
                    f"'{signal.name}' must be free to be zero. Set its 'min' to 0.", signal.place
                )
            if not self.is_radius and signal.physical_limit < 0:
                end = 0.0 if self.has_exact_null else self._deepest_dip(nominal, minimisation)
                side = {"low" if self._direction[0] > 0 else "high": end}
                own.free[self.zero[0]] = replace(signal, **side)  # type: ignore[arg-type]
        return fit

    def value(self, r: Numeric) -> Numeric:
        """Return the quantity for a tested r."""
        return r**self.power

    def _with_outside(self, r: Numeric, point: ParameterValues) -> Numeric:
        extra = point.values[len(point.values) - self.outside.shape[1] :]
        if not len(extra):
            return r
        offset, scale = (
            sum(c * x for c, x in zip(row, extra, strict=True)) for row in self.outside.tolist()
        )
        return r * np.exp(scale) + offset

    def coordinate(self, point: ParameterValues) -> Expansion:
        """Return r at a point of either box."""
        found = self._function(point)
        if self.is_radius:
            # Results have no second derivatives. Those of a distance are enough to converge.
            r, hessian = found.value ** (1 / self.power), np.zeros_like(found.hessian)
            if not r > 0:
                return Expansion.of(self._with_outside(0.0, point), point.size)
            gradient = found.gradient * r / (self.power * found.value)
            if all(pair in point.direct for pair in self._polar):
                own = gradient[self.zero]
                bend = own @ own * np.eye(len(own)) - np.outer(own, own)
                hessian[np.ix_(self.zero, self.zero)] = bend / r
            found = Expansion(r, gradient, hessian)
        return (
            Expansion.of(self._with_outside(found.jet(), point), point.size)
            if self.outside.size
            else found
        )

    @property
    def elementwise(self) -> Callable[[ParameterValues], Numeric] | None:
        """r as a formula that takes arrays with an entry for each toy, if it is such a formula."""
        if (formula := self._formula) is None or self.is_radius or self.box.pairs:
            return None
        return lambda point: self._with_outside(formula(point), point)

    def width(self, r: float) -> float:
        """Return the width of the pull to r. Near zero the NLL can be steep, so it is narrower."""
        size = min(self.error, r) if r else self.error / _NARROWER_AT_ZERO
        return PULL_WIDTH * size * np.sqrt(self.scale)

    def starts(self, base: Array, r: float) -> list[Array]:
        """Return parameter values near `base` whose signal has about the size r."""
        directions = [self._direction]
        if self.is_radius and r and len(self.zero) == 2:
            turned = complex(*self._direction) * _TURNS
            directions = list(np.column_stack([turned.real, turned.imag]))
        elif self.is_radius and r:
            directions.append(-self._direction)
        positive, found = self.box.physical_limit[self.zero] == 0, []
        for direction in directions:
            x = self.box.inward(base)
            x[self.zero] = direction * np.where(positive, max(r, _NEARLY_ZERO * self.error), r)
            found.append(np.clip(self.box.outward(x), *self.box.limits))
        return found


class LikelihoodRatio:
    """The profile likelihood ratio of one sample, for r ≥ 0. Its fits start near `base`."""

    def __init__(
        self,
        hypotheses: Hypotheses,
        likelihood: NegativeLogLikelihood,
        base: Array,
        size: float,
        goal: float = GOAL,
        tilt: Array | None = None,
        fixed: Sequence[int] = (),
    ) -> None:
        """Find the best fit. `size` is a guess of its r, and `tilt` is as in `PulledNLL`.

        The `fixed` parameters stay in all fits as they are in `base`.
        """
        self.hypotheses, self.likelihood = hypotheses, likelihood
        self._goal, self._tilt, self._fixed = goal, tilt, fixed
        self._fits: dict[float, PulledMinimum] = {}
        self._find_best(hypotheses.starts(base, max(size, hypotheses.error / 2))[:1])

    def _find_best(self, starts: Sequence[Array]) -> None:
        own = self.hypotheses
        self.best = self._lowest([Pull(own.coordinate, 0.0, own.width(0), one_sided=True)], starts)
        if not self.best.converged:
            raise self._failure()
        #: The best r, which is not below zero.
        self.r = max(self.best.reached[0], 0.0)

    def signed(self, tested: Sequence[float]) -> list[float]:
        """Return −2 ln λ for each r, with a minus sign where the best r is larger.

        If one of these fits finds a deeper minimum, the best fit goes on from there.
        """
        lowest = min(map(self.fit_at, tested), key=lambda each: each.at_targets)
        if lowest.at_targets < self.best.at_targets - 100 * self._goal:
            self._find_best([lowest.parameters])
        return [np.copysign(max(self(r), 0), r - self.r) for r in tested]

    def _lowest(
        self, pulls: Sequence[Pull], starts: Sequence[Array], fixed: Sequence[int] = ()
    ) -> PulledMinimum:
        objective, own = PulledNLL(self.likelihood, pulls, self._tilt), self.hypotheses
        box = own.box_on_circle if pulls and pulls[0].target and self._tilt is None else own.box
        fixed = [*fixed, *self._fixed]
        ends = [minimise_pulled(objective, box, start, fixed, self._goal) for start in starts]
        return min(ends, key=lambda end: (not end.converged, end.at_targets))

    def _failure(self) -> NoLimitError:
        return NoLimitError(
            Safe(
                f"There is no limit, as a fit with '{self.hypotheses.name}' held at a tested value "
                "did not converge. Give each yield 'min: 0', and fix or constrain what the data "
                "cannot determine without a signal."
            )
        )

    def fit_at(self, r: float) -> PulledMinimum:
        """Return the best fit with this r. At zero its NLL is infinite if only signal is left."""
        if r not in self._fits:
            own = self.hypotheses
            near = [self.best, *(each for other, each in self._fits.items() if other)]
            starts = own.starts(min(near, key=lambda each: abs(each.reached[0] - r)).parameters, r)
            if not (found := self._held_at(r, starts)).converged:
                raised = np.maximum(self.best.parameters, own.raised)
                raised[[*self._fixed]] = self.best.parameters[[*self._fixed]]
                found = self._held_at(r, own.starts(raised, r))
            if not (found.converged or (r == 0 and own.has_exact_null and found.nll == np.inf)):
                raise self._failure()
            self._fits[r] = found
        return self._fits[r]

    def _held_at(self, r: float, starts: Sequence[Array]) -> PulledMinimum:
        own = self.hypotheses
        if r == 0 and own.has_exact_null:
            idle = self._idle(starts[0])
            return self._lowest([], starts, [*own.zero, *idle])._replace(reached=[0.0])
        return self._lowest([Pull(own.coordinate, r, own.width(r))], starts)

    def is_held(self, r: float) -> bool:
        """Tell whether a parameter's limit keeps the fit from reaching this r."""
        return abs(self.fit_at(r).reached[0] - r) > _HELD * max(self.hypotheses.error, r / 5)

    def _idle(self, null: Array) -> list[int]:
        own = self.hypotheses
        nll = self.likelihood(own.box.point(own.box.inward(null)))
        idle = (nll.hessian.diagonal() == 0) & (nll.gradient == 0) & nll.finite
        return [index for index in np.flatnonzero(idle).tolist() if index not in own.zero]

    def idle_without_signal(self) -> list[int]:
        """Return the other parameters that change nothing once the signal is zero."""
        own = self.hypotheses
        return self._idle(own.starts(np.maximum(self.best.parameters, own.raised), 0.0)[0])

    def __call__(self, r: float) -> float:
        """Return −2 ln λ for this r. It is negative if the best fit was not the deepest."""
        return 2 * self.hypotheses.scale * (self.fit_at(r).at_targets - self.best.at_targets)

    def excess(self) -> float:
        """Return q₀, the ratio for no signal. It is 0 unless the best fit has a signal."""
        return max(self(0.0), 0.0) * (self.r > 0)

    def truth(self, r: float) -> Array:
        """Return the parameters of the best fit that has exactly this r, to draw events with."""
        own, found, target = self.hypotheses, self.fit_at(r), r
        for _ in range(0 if r == 0 and own.has_exact_null else 2):
            target += r - found.reached[0]
            found = self._lowest([Pull(own.coordinate, target, own.width(r))], [found.parameters])
        return found.parameters


def outside_errors(covariance: Array, hypotheses: Hypotheses) -> Array:
    """Return a and b as (2, extra parameters), from the covariance of the quantity's two points."""
    (best, above), error = hypotheses.followed, hypotheses.error
    if hypotheses.power == 2:  # Near zero a slope would overstate how far the root moves.
        factors = 1 / (
            hypotheses.ends + np.sqrt(hypotheses.ends**2 + np.sqrt(covariance.diagonal())) + 1e-300
        )
        covariance = covariance * np.outer(factors, factors)
    # Both rows are in statistical errors: the shift at zero, and that from the scale at `size`.
    size = max(above, SIGMAS * error)
    solving = np.array([[above, -best], [-size, size]]) / ((above - best) * error)
    own = solving @ covariance @ solving.T
    kept = own.diagonal() > _NEGLIGIBLE**2
    spreads, axes = np.linalg.eigh(own * np.outer(kept, kept))
    root = (axes * np.sqrt(np.abs(spreads)))[:, spreads > _NEGLIGIBLE**2] * kept[:, None]
    root *= [[error], [error / size]]
    # A relative error e becomes a log-normal with the factor 1 + e.
    if relative := np.linalg.norm(root[1]):
        root[1] *= np.log1p(relative) / relative
    return root
