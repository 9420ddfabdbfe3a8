"""Expressions of results and inputs, with their statistical and systematic errors kept apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import Jet
from zemach.core.arrays import Array, Numeric, wrap
from zemach.core.errors import InputError, Place, at, listed
from zemach.core.progress import Progress
from zemach.expressions.evaluation import evaluate, summed_out
from zemach.expressions.functions import CONSTANTS
from zemach.expressions.parsing import Node, apply, name, number
from zemach.fits.intervals.profiles import Profiles, interval_ends
from zemach.fits.problem import FitProblem
from zemach.inference.covariance import FitStatus
from zemach.parameters.kinds import declared_kind
from zemach.parameters.outcome import Outcome
from zemach.parameters.scope import Scope
from zemach.parameters.space import Estimate, ParameterValues, input_source, stacked
from zemach.parameters.values import Formula, Input, Value
from zemach.samples.context import Context
from zemach.studies.measurements.spec import MeasurementSpec

#: No profile is made if the fit's correlation with other errors changes the variance by more than
#: this share.
_TIED = 0.05


class BoundMeasurement:
    """A measurement's expression, ready to be evaluated with its errors.

    Parameters and other measurements in it are replaced by their definitions, down to inputs and
    results. So what two factors share is one variable, and cancels where it should.
    """

    def __init__(
        self, label: str, specs: Mapping[str, MeasurementSpec], context: Context, place: Place = ()
    ) -> None:
        """Bind the measurement `label`. It needs a `place` if it is no entry of `measurements`."""
        self.name, self.spec, self.place = label, specs[label], place or ("measurements", label)
        self._specs, self._context, self._scope = specs, context, Scope(context)
        #: The inputs and results that the expanded expression depends on, by name.
        self._estimates: dict[str, Estimate] = {}
        assert self.spec.value is not None
        self._tree = self._value(
            label, self.spec.value, (*self.place, "of" if place else "value"), ()
        )
        self._join_constraining_inputs()
        fits = {key.partition(".")[0] for key in self._estimates if "." in key}
        self.fits = sorted(fit for fit in fits if context.fitted_models(fit) is not None)
        scan = self.spec.scan
        self._targets = scan.targets(self._scope, (*self.place, "scan")) if scan else None
        if (self.spec.interval or self.spec.scan) and len(self.fits) != 1:
            raise InputError(
                "a profile needs results of exactly one fit, and this uses "
                f"{listed(self.fits) or 'none'}.",
                (*self.place, "interval" if self.spec.interval else "scan"),
            )

    def _value(self, label: str, value: Value, place: Place, path: tuple[str, ...]) -> Node:
        """Return a value's expanded expression. `path` has the names that are being expanded."""
        with at(*place):
            if label in path:
                raise InputError(f"this depends on itself: {' -> '.join((*path, label))}.")
            if isinstance(value, Input):
                centre, error = self._scope.input(value)
                centre += self._context.offset(value) * error
                self._estimates[label] = (
                    Estimate(centre, {input_source(label): (error,)})
                    if value.statistical
                    else Estimate(centre, None, {label: (error,)})
                )
                return name(label)
            assert isinstance(value, Formula)  # `_name` has refused one that floats
            tree = summed_out(value.tree, self._context.rows)
            return tree.substituted({key: self._name(key, (*path, label)) for key in tree.names})

    def _name(self, key: str, path: tuple[str, ...]) -> Node:
        """Return the expanded expression that a name stands for."""
        if slot := self._context.slot(key):
            self._scope.number(name(key))  # refuses one that floats, or has two meanings
            return self._value(slot.label(key), slot.value, slot.place, path)
        if not self._context.claims(key) or key in CONSTANTS:
            return number(self._scope.number(name(key)))
        estimate = self._context.result(key)
        spec = self._specs.get(key)
        if spec and spec.value is not None and not spec.systematic:
            node = self._value(key, spec.value, ("measurements", key, "value"), path)
        else:
            node, self._estimates[key] = name(key), estimate
        moved = self._context.moved(key)
        if scaled := self._context.scaled(key):
            return apply("*", node, number(1 + scaled))
        return apply("+", node, number(moved)) if moved else node

    def _join_constraining_inputs(self) -> None:
        """Count the error of an input as statistical, if that input also constrains a fit.

        The fit's statistical error includes that input's error. Where the input also stands in the
        expression, both must be the same source, so that they can cancel or add.
        """
        inside = {source for each in self._estimates.values() for source in each.shifts or {}}
        for key, each in self._estimates.items():
            if each.syst and all(input_source(source) in inside for source in each.syst):
                shifts = {input_source(source): moves for source, moves in each.syst.items()}
                self._estimates[key] = Estimate(each.value, {**(each.shifts or {}), **shifts})

    def _at(self, moved: Mapping[str, Numeric]) -> Numeric:
        """Evaluate the expression with the values in `moved`, and central values for the rest."""
        centres = {key: np.float64(each.value) for key, each in self._estimates.items()}
        return evaluate(self._tree, (centres | dict(moved)).__getitem__)

    def _slopes(self, keys: list[str]) -> Expansion:
        """Return the value, and its derivatives with respect to these inputs and results."""
        jets = {key: Jet.variable(self._estimates[key].value, i) for i, key in enumerate(keys)}
        return Expansion.of(self._at(jets), len(keys))

    def run(
        self, fitted: Callable[[str], tuple[FitProblem, FitStatus]], progress: Progress
    ) -> Outcome:
        """Return the value with its errors, and with its interval and scan if they are asked for.

        `fitted` gives the problem and the status of a fit. It is called only for a profile.
        """
        value = float(self._at({}))
        noisy = [key for key, each in self._estimates.items() if each.shifts]
        matrix, sources = stacked([self._estimates[key] for key in noisy])
        shifts = self._slopes(noisy).gradient @ matrix
        if not np.isfinite([value, *shifts]).all():
            raise InputError("this has no finite value and error.", self.place)
        by_source = {source: shifts[columns].tolist() for source, columns in sources.items()}
        estimate = Estimate(value, by_source or None, self.systematic_shifts())
        if self.spec.systematic:
            estimate = Estimate(value, None, {**estimate.syst, self.name: (estimate.stat or 0.0,)})
        record, warnings, ends = dict[str, Any](), list[str](), dict[str, Estimate]()
        if (self.spec.interval or self.spec.scan) and not self._context.varied:
            estimate, record, warnings = self._profiled(
                estimate, ends, *fitted(self.fits[0]), progress
            )
        estimate = replace(estimate, kind=declared_kind(self.name, measurement=True))
        return Outcome({self.name: estimate} | ends, record, warnings, {"varying": [self.name]})

    def uses(self, fit: str) -> list[str]:
        """Return the names of the results of this fit that it uses, without the fit's name."""
        return [key.removeprefix(f"{fit}.") for key in self._estimates if key.startswith(f"{fit}.")]

    def following(self, fit_problem: FitProblem) -> Callable[[ParameterValues], Expansion]:
        """Return the measurement as a function of one fit's parameters, with all else fixed."""
        fit = fit_problem.fit.name
        own = [key for key in self.uses(fit) if key in fit_problem.results]

        def function(point: ParameterValues) -> Expansion:
            jets = {}
            for key in own:
                result = fit_problem.results[key](point)
                offset = result.value - self._estimates[f"{fit}.{key}"].value
                turns = wrap(offset) - offset if key in fit_problem.phases else 0.0
                jets[f"{fit}.{key}"] = result.jet() + turns
            return Expansion.of(self._at(jets), point.size)

        return function

    def formula(self, fit_problem: FitProblem) -> Callable[[ParameterValues], Numeric] | None:
        """Return what `following` does as a formula that takes arrays, or None if it is not one."""
        fit, reported = fit_problem.fit.name, fit_problem.fit.parameter_set.reported
        own = [key for key in self.uses(fit) if key in fit_problem.results]
        if any(key not in reported or key in fit_problem.phases for key in own):
            return None
        return lambda point: self._at(
            {f"{fit}.{key}": point[reported[key].quantity] for key in own}
        )

    def at_point(self, fit_problem: FitProblem, point: ParameterValues) -> BoundMeasurement:
        """Return the measurement as it would be if the fit had ended at this point."""
        fit, moved = fit_problem.fit.name, copy(self)
        moved._estimates = self._estimates | {
            f"{fit}.{key}": replace(
                self._estimates[f"{fit}.{key}"], value=float(result(point).value)
            )
            for key in self.uses(fit)
            if (result := fit_problem.results.get(key))
        }
        return moved

    def errors_outside(self, fit: str) -> tuple[Array, float, list[str]]:
        """Return the statistical shifts that do not come from this fit's results.

        Also return the variance that they add, with their correlation to the fit, and the names
        behind them if that correlation is large. A profile of the fit cannot allow for those.
        """
        noisy = [key for key, each in self._estimates.items() if each.shifts]
        own = np.array([key.startswith(f"{fit}.") for key in noisy], dtype=bool)
        matrix, _ = stacked([self._estimates[key] for key in noisy])
        moves = self._slopes(noisy).gradient[:, None] * matrix
        ours, theirs = moves[own].sum(axis=0), moves[~own].sum(axis=0)
        tied = abs(2 * ours @ theirs) > _TIED * (ours @ ours + theirs @ theirs)
        names = [key for key, mine in zip(noisy, own, strict=True) if tied and not mine]
        return theirs, max(theirs @ theirs + 2 * ours @ theirs, 0), names

    def _profiled(
        self,
        estimate: Estimate,
        ends: dict[str, Estimate],
        fit_problem: FitProblem,
        status: FitStatus,
        progress: Progress,
    ) -> tuple[Estimate, dict[str, Any], list[str]]:
        """Return the estimate with any profile interval, a record with any scan, and warnings.

        The ends of the intervals at other `levels` are added to `ends`.
        """
        (_, variance, tied), record = self.errors_outside(self.fits[0]), {}
        if tied:
            remark = (
                f"It has no profile, as the errors of {listed(tied)} are the fit's too, by a "
                "constraint or by shared events. For what constrains the fit, write the fit's own "
                "value."
            )
            return estimate, {}, [remark]
        function = self.following(fit_problem)
        profiles, value = Profiles(fit_problem, status, progress), estimate.value

        def interval(sigmas: float) -> list[float] | None:
            if (found := profiles.interval(self.name, function, sigmas=sigmas)) is None:
                return None
            # Statistical errors from elsewhere are added in quadrature on each side.
            low, high = (float(np.hypot(x - value, sigmas * np.sqrt(variance))) for x in found)
            return [value - low, value + high]

        if self.spec.interval:
            estimate = replace(estimate, interval=interval(1))
        ends |= interval_ends(self.name, self.spec.levels, interval)
        if self._targets is not None:
            record["scan"] = profiles.scan(self.name, function, self._targets)
        return estimate, record, list(dict.fromkeys([*profiles.warnings, *profiles.problems]))

    def systematic_shifts(self) -> dict[str, list[float]]:
        """Return the shifts of the measurement under each source of systematic uncertainty.

        A source is moved up and down in each of its directions. The larger of the two shifts is
        kept, with the sign for a move upwards.
        """
        lines, value = dict[str, list[float]](), self._at({})
        for source in dict.fromkeys(s for each in self._estimates.values() for s in each.syst):
            moving = {k: each for k, each in self._estimates.items() if source in each.syst}
            up, down = (
                side
                * (
                    self._at(
                        {k: e.value + side * np.array(e.syst[source]) for k, e in moving.items()}
                    )
                    - value
                )
                for side in (1, -1)
            )
            if not np.isfinite([up, down]).all():
                raise InputError(
                    f"this is not finite when '{source}' moves by its error.", self.place
                )
            lines[source] = np.atleast_1d(np.where(np.abs(up) >= np.abs(down), up, down)).tolist()
        return lines
