"""The quantity that a limit is set on, and the errors that it has from outside the fit.

A shift of the fitted value alone cannot show a relative error, as that value may be zero. So each
source of error is followed at two points of the profile: the minimum, and two standard deviations
above it. The two shifts give the part that adds to the quantity, and the part that scales it.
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
from zemach.inference.covariance import FitStatus
from zemach.inference.profile import Profile
from zemach.parameters.kinds import PERIODIC, ResultKind
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import Estimate, ParameterValues, syst_covariance
from zemach.parameters.values import Formula
from zemach.studies.limits.spec import LimitSpec
from zemach.studies.measurements.propagation import BoundMeasurement
from zemach.studies.measurements.spec import MeasurementSpec
from zemach.studies.systematics.budget import with_systematics
from zemach.studies.systematics.record import SourceOutcome

#: The second point lies this many standard deviations above the minimum.
SIGMAS = 2


class LimitQuantity:
    """A limit's `of`, as a measurement that is made from the fit's results."""

    def __init__(
        self,
        name: str,
        spec: LimitSpec,
        measurements: dict[str, MeasurementSpec],
        context: FitContext,
    ) -> None:
        self.spec, self.place, self._varied = spec, ("limits", name), context.varied
        with at(*self.place, "fit"):
            kinds = context.fit(spec.fit).kinds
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

        The state has the parameters at the second point, or else the problem that there is none.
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
        values = {}
        for name, point in zip(self.points, (profile.centre, above), strict=True):
            values[name] = Estimate(point.value)
            if not self._varied:
                there = self.measurement.at_point(fit_problem, ParameterValues(point.parameters))
                values[name] = replace(self._outside_errors(there), value=point.value)
        return Outcome(values, state={"above": above.parameters.tolist(), "scale": profile.scale})

    @staticmethod
    def _is_constant(function: Callable[[ParameterValues], Any], status: FitStatus) -> bool:
        """Tell whether the function has no slope beside the minimum either."""
        assert status.root is not None
        minimisation = status.minimisation
        beside = minimisation.x + 0.1 * np.linalg.norm(status.root, axis=1)
        return not function(minimisation.coordinates.full_point(beside)).gradient.any()

    def _outside_errors(self, there: BoundMeasurement) -> Estimate:
        """Return the errors that are not in the fit's likelihood, all as systematic ones."""
        outside, tied = there.errors_outside(self.spec.fit)
        if tied:
            raise InputError(
                f"the errors of {listed(tied)} are the fit's too, by a constraint or by shared "
                "events, so they would count twice. Use the fit's own value, or fit both together "
                "as categories.",
                (*self.place, "of"),
            )
        return Estimate(0.0, None, {**there.systematic_shifts(), "other fits": outside.tolist()})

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


def not_rising(name: str) -> str:
    """Return the problem of a profile that does not exclude large values."""
    return Safe(
        f"There is no limit, as the NLL stops rising when '{name}' grows. Widen any 'max' that "
        "holds it back. If an efficiency has a wide constraint, make it 'lognormal'."
    )
