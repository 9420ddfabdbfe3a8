"""Expressions of results and inputs, with their statistical and systematic errors kept apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import Jet
from zemach.core.arrays import Numeric, wrap
from zemach.core.errors import InputError, Place, at, listed
from zemach.core.progress import Progress
from zemach.expressions.evaluation import evaluate, summed_out
from zemach.expressions.functions import CONSTANTS
from zemach.expressions.parsing import Node, apply, name, number
from zemach.fits.problem import FitProblem
from zemach.fits.profiles import Profiles
from zemach.inference.covariance import FitStatus
from zemach.parameters.outcome import Outcome
from zemach.parameters.scope import Scope
from zemach.parameters.space import Estimate, ParameterValues, input_source, stacked
from zemach.parameters.values import Formula, Input, Value
from zemach.samples.context import Context
from zemach.studies.measurements.spec import MeasurementSpec

#: There is no profile if a correlation with other errors changes the variance by over this share.
_TIED = 0.05


class BoundMeasurement:
    """Parameters and other measurements are written out, down to inputs and results. So what two
    factors share is one and the same leaf, and cancels where it should."""

    def __init__(self, label: str, specs: Mapping[str, MeasurementSpec], context: Context) -> None:
        self.name, self.spec, self.place = label, specs[label], ("measurements", label)
        self._specs, self._context, self._scope = specs, context, Scope(context)
        self._leaves: dict[str, Estimate] = {}
        assert self.spec.value is not None
        self._tree = self._value(label, self.spec.value, (*self.place, "value"), ())
        self._join_constraining_inputs()
        fits = {key.partition(".")[0] for key in self._leaves if "." in key}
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
        with at(*place):
            if label in path:
                raise InputError(f"this depends on itself: {' -> '.join((*path, label))}.")
            if isinstance(value, Input):
                centre, error = self._scope.input(value)
                centre += self._context.offset(value) * error
                self._leaves[label] = (
                    Estimate(centre, {input_source(label): (error,)})
                    if value.statistical
                    else Estimate(centre, None, {label: (error,)})
                )
                return name(label)
            assert isinstance(value, Formula)  # `_name` has refused one that floats
            tree = summed_out(value.tree, self._context.rows)
            return tree.substituted({key: self._name(key, (*path, label)) for key in tree.names})

    def _name(self, key: str, path: tuple[str, ...]) -> Node:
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
            node, self._leaves[key] = name(key), estimate
        moved = self._context.moved(key)
        return apply("+", node, number(moved)) if moved else node

    def _join_constraining_inputs(self) -> None:
        """An input that constrains a fit is in that fit's statistical error. Where it also stands
        in the expression, its error goes there too, so that the two can cancel or add."""
        inside = {source for leaf in self._leaves.values() for source in leaf.shifts or {}}
        for key, leaf in self._leaves.items():
            if leaf.syst and all(input_source(source) in inside for source in leaf.syst):
                shifts = {input_source(source): moves for source, moves in leaf.syst.items()}
                self._leaves[key] = Estimate(leaf.value, {**(leaf.shifts or {}), **shifts})

    def _at(self, moved: Mapping[str, Numeric]) -> Numeric:
        centres = {key: np.float64(leaf.value) for key, leaf in self._leaves.items()}
        return evaluate(self._tree, (centres | dict(moved)).__getitem__)

    def _slopes(self, keys: list[str]) -> Expansion:
        jets = {key: Jet.variable(self._leaves[key].value, i) for i, key in enumerate(keys)}
        return Expansion.of(self._at(jets), len(keys))

    def run(
        self, fitted: Callable[[str], tuple[FitProblem, FitStatus]], progress: Progress
    ) -> Outcome:
        value = float(self._at({}))
        noisy = [key for key, leaf in self._leaves.items() if leaf.shifts]
        matrix, sources = stacked([self._leaves[key] for key in noisy])
        shifts = self._slopes(noisy).gradient @ matrix
        if not np.isfinite([value, *shifts]).all():
            raise InputError("this has no finite value and error.", self.place)
        by_source = {source: shifts[columns].tolist() for source, columns in sources.items()}
        estimate = Estimate(value, by_source or None, self._lines(value))
        if self.spec.systematic:
            estimate = Estimate(value, None, {**estimate.syst, self.name: (estimate.stat or 0.0,)})
        record, warnings = dict[str, Any](), list[str]()
        if (self.spec.interval or self.spec.scan) and not self._context.varied:
            estimate, record, remarks = self._profiled(estimate, *fitted(self.fits[0]), progress)
            warnings += remarks
        return Outcome({self.name: estimate}, record, warnings)

    def uses(self, fit: str) -> list[str]:
        """That fit's results, without its name."""
        return [key.removeprefix(f"{fit}.") for key in self._leaves if key.startswith(f"{fit}.")]

    def following(self, fit_problem: FitProblem) -> Callable[[ParameterValues], Expansion]:
        """As a function of one fit's parameters, with all else at its value."""
        fit = fit_problem.fit.name
        own = [key for key in self.uses(fit) if key in fit_problem.results]

        def function(point: ParameterValues) -> Expansion:
            jets = {}
            for key in own:
                result = fit_problem.results[key](point)
                offset = result.value - self._leaves[f"{fit}.{key}"].value
                turns = wrap(offset) - offset if key in fit_problem.phases else 0.0
                jets[f"{fit}.{key}"] = result.jet() + turns
            return Expansion.of(self._at(jets), point.size)

        return function

    def _profiled(
        self, estimate: Estimate, fit_problem: FitProblem, status: FitStatus, progress: Progress
    ) -> tuple[Estimate, dict[str, Any], list[str]]:
        prefix, record = f"{self.fits[0]}.", {}
        own = [key for key, leaf in self._leaves.items() if leaf.shifts and key.startswith(prefix)]
        others = [key for key, leaf in self._leaves.items() if leaf.shifts and key not in own]
        matrix, _ = stacked([self._leaves[key] for key in (*own, *others)])
        moves = self._slopes([*own, *others]).gradient[:, None] * matrix
        ours, theirs = (part.sum(axis=0) for part in np.split(moves, [len(own)]))
        if abs(2 * ours @ theirs) > _TIED * (ours @ ours + theirs @ theirs):
            remark = (
                f"It has no profile, as the errors of {listed(others)} are the fit's too, by a "
                "constraint or by shared events. For what constrains the fit, write the fit's own "
                "value."
            )
            return estimate, {}, [remark]

        function = self.following(fit_problem)
        profiles, value = Profiles(fit_problem, status, progress), estimate.value
        if self.spec.interval and (ends := profiles.interval(self.name, function)):
            # Statistical errors from elsewhere are added in quadrature on each side.
            rest = np.sqrt(max(theirs @ theirs + 2 * ours @ theirs, 0))
            low, high = (float(np.hypot(end - value, rest)) for end in ends)
            estimate = replace(estimate, interval=[value - low, value + high])
        if self._targets is not None:
            record["scan"] = profiles.scan(self.name, function, self._targets)
        return estimate, record, [*profiles.warnings, *profiles.problems]

    def _lines(self, value: float) -> dict[str, list[float]]:
        """For each way in which a source can move, the larger of its two shifts, with the sign that
        moving it up has."""
        lines = dict[str, list[float]]()
        for source in dict.fromkeys(s for leaf in self._leaves.values() for s in leaf.syst):
            moving = {k: leaf for k, leaf in self._leaves.items() if source in leaf.syst}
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
