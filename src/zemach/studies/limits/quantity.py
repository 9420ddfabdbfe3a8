"""The quantity that a limit is set on, and the errors that it has from outside the fit.

A shift of the fitted value alone cannot show a relative error, as that value may be zero. So each
source of error is followed at two points of the profile: the minimum, and two standard deviations
above it. The two shifts give the part that adds to the quantity, and the part that scales it.
A minimum that rests on a limit does not move, so both points are then those that the profile
would have without that limit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError, UnknownNameError, at, listed, suggestion
from zemach.core.messages import Safe
from zemach.expressions.parsing import name as variable
from zemach.fits.bound import FitContext
from zemach.fits.problem import FitProblem
from zemach.inference.constrained import Pull, PulledNLL, minimise_pulled
from zemach.inference.covariance import FitStatus
from zemach.inference.newton import held
from zemach.inference.profile import Profile, ProfilePoint
from zemach.parameters.kinds import PERIODIC, ResultKind
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import Estimate, ParameterValues, syst_covariance
from zemach.parameters.values import Formula
from zemach.studies.limits.asimov import asimov_likelihood
from zemach.studies.limits.record import NoLimitError
from zemach.studies.limits.spec import LimitSpec
from zemach.studies.measurements.propagation import BoundMeasurement
from zemach.studies.measurements.spec import MeasurementSpec
from zemach.studies.systematics.budget import with_systematics
from zemach.studies.systematics.record import SourceOutcome

#: The second point lies this many standard deviations above the minimum.
SIGMAS = 2
#: The ratios of signal to background among which the shape of a profile is looked up.
_SIGNALS = np.geomspace(1e-3, 1e6, 400)


class LimitQuantity:
    """A limit's `of`, as a measurement that is made from the fit's results."""

    def __init__(
        self,
        name: str,
        spec: LimitSpec,
        measurements: dict[str, MeasurementSpec],
        context: FitContext,
    ) -> None:
        self.place, self._varied = ("limits", name), context.varied
        with at(*self.place, "fit"):
            kinds = context.fit(spec.fit).kinds
        if spec.of not in measurements:
            spec = spec.model_copy(update={"of": context.fit(spec.fit).own_name(spec.of)})
        self.spec = spec
        #: The full name of the result or the measurement, and the names of the two points.
        self.full_name = spec.of if spec.of in measurements else f"{spec.fit}.{spec.of}"
        self.points = [f"{name}.best", f"{name}.above"]
        self.kind = kinds.get(spec.of, ResultKind.VALUE)
        with at(*self.place, "of"):
            if spec.of not in (known := [*kinds, *measurements]):
                hint = suggestion(spec.of.removeprefix(f"{spec.fit}."), known)
                raise UnknownNameError(
                    f"'{spec.of}' is no result of '{spec.fit}', and no measurement.{hint}"
                )
            if self.kind in PERIODIC:
                raise InputError("an angle has no upper limit. Use the fit's 'intervals'.")
            own = MeasurementSpec.model_construct(value=Formula(spec.of, variable(self.full_name)))
            self.measurement = BoundMeasurement(
                name, {**measurements, name: own}, context, self.place
            )
            if not self.measurement.uses(spec.fit):
                raise InputError(f"'{spec.of}' is not made from the results of '{spec.fit}'.")

    def run(self, fitted: Callable[[str], tuple[FitProblem, FitStatus]]) -> Outcome:
        """Return the quantity at the two points, with its errors from inputs and other fits.

        The state has the quantity at the minimum and two standard deviations above it, and the
        parameters there. If there is no such point, it has that problem.
        """
        fit_problem, status = fitted(self.spec.fit)
        function = self.measurement.following(fit_problem)
        if status.root is None:
            return Outcome(state={"problem": Safe("There is no limit, as the fit has no errors.")})
        if not function(status.point).gradient.any() and self._is_constant(function, status):
            raise InputError(f"'{self.spec.of}' depends on no floating value.", (*self.place, "of"))
        profile = Profile(fit_problem.likelihood, status, function)
        above, reached = profile.end(1, SIGMAS)
        if not reached:
            return Outcome(state={"problem": not_rising(self.spec.of)})
        ends, values = np.array([profile.centre.value, above.value]), {}
        end, slopes = status.minimisation, function(status.point).gradient
        at_limit = (
            slopes.any() and not slopes[~held(end.x, end.nll.gradient, end.coordinates)].any()
        )
        try:
            shares = _without_limit(fit_problem, profile, above) if at_limit else (0.0, 1.0)
        except NoLimitError as error:
            return Outcome(state={"problem": error.args[0]})
        first, second = (
            {} if self._varied else self._outside_errors(fit_problem, point.parameters)
            for point in (profile.centre, above)
        )
        for name, share in zip(self.points, shares, strict=True):
            mixing = np.array([1 - share, share])
            syst = {source: (mixing @ [first[source], second[source]]).tolist() for source in first}
            values[name] = Estimate(float(mixing @ ends), None, syst)
        state = {"ends": ends.tolist(), "above": above.parameters.tolist(), "scale": profile.scale}
        return Outcome(values, state=state)

    @staticmethod
    def _is_constant(function: Callable[[ParameterValues], Any], status: FitStatus) -> bool:
        """Tell whether the function has no slope beside the minimum either."""
        assert status.root is not None
        minimisation = status.minimisation
        beside = minimisation.x + 0.1 * np.linalg.norm(status.root, axis=1)
        return not function(minimisation.coordinates.full_point(beside)).gradient.any()

    def _outside_errors(self, fit_problem: FitProblem, parameters: Array) -> dict[str, list[float]]:
        """Return the shifts at these parameters from each error that is not in the likelihood."""
        there = self.measurement.at_point(fit_problem, ParameterValues(parameters))
        outside, _, tied = there.errors_outside(self.spec.fit)
        if tied:
            raise InputError(
                f"the errors of {listed(tied)} are the fit's too, by a constraint or by shared "
                "events, so they would count twice. Use the fit's own value, or fit both together "
                "as categories.",
                (*self.place, "of"),
            )
        return {**there.systematic_shifts(), "other fits": outside.tolist()}

    def covariance(self, own: Outcome, sources: Sequence[SourceOutcome]) -> Array:
        """Return the covariance of the two points under all errors from outside the fit."""

        def completed(line: Any) -> Any:
            # A bias from toys is known only for the fitted value. It counts as an offset.
            offset = line["shifts"].get(self.full_name)
            return line | {
                "shifts": dict.fromkeys(self.points if offset else (), offset) | line["shifts"]
            }

        whole = [
            replace(
                each,
                record=each.record
                | {"lines": {k: completed(v) for k, v in each.record["lines"].items()}},
            )
            for each in sources
        ]
        return syst_covariance(list(with_systematics(own.values, whole)[0].values()))


def _without_limit(
    fit_problem: FitProblem, profile: Profile, above: ProfilePoint
) -> tuple[float, float]:
    """Return where the two points would be if no limit held the minimum, from 0 there to 1 above.

    The profile is matched to that of a count n over a background b. At a signal of t b its NLL has
    risen by t b − n ln(1 + t). Asimov data, which have n = b, give t and b, and the data give n.
    """
    from scipy.optimize import brentq
    from scipy.special import rel_entr

    truth, start = profile.centre.parameters, profile.centre.value
    likelihood, tilt = asimov_likelihood(fit_problem, truth, profile.box)
    least = PulledNLL(likelihood, [], tilt)(profile.box.point(profile.box.inward(truth))).value

    def rise(target: float) -> float:
        objective = PulledNLL(likelihood, [Pull(profile.function, target, profile.width)], tilt)
        end = minimise_pulled(objective, profile.box, above.parameters)
        return profile.scale * (end.at_targets - least)

    half, whole, needed = rise((start + above.value) / 2), rise(above.value), SIGMAS**2 / 2
    if not 0 < half < whole:
        return 0.0, 1.0
    shapes = (_SIGNALS / 2 - np.log1p(_SIGNALS / 2)) / (_SIGNALS - np.log1p(_SIGNALS))
    t = np.exp(np.interp(half / whole, shapes, np.log(_SIGNALS)))
    b = whole / (t - np.log1p(t))
    n = np.clip((t * b - needed) / np.log1p(t), 0, b)
    end = brentq(lambda mean: mean - n + rel_entr(n, mean) - needed, n, 2 * n + 10)
    return (n - b) / (t * b), (end - b) / (t * b)


def not_rising(name: str) -> str:
    """Return the problem of a profile that does not exclude large values."""
    return Safe(
        f"There is no limit, as the NLL stops rising when '{name}' grows. Widen any 'max' that "
        "holds it back. If an efficiency has a wide constraint, make it 'lognormal'."
    )
