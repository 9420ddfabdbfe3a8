"""The efficiency of a selection, from the sizes of two samples."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from zemach.core.arrays import Array, Numeric, blocks
from zemach.core.errors import InputError, Place, at
from zemach.core.identities import IDENTITY, events_of, occur_in
from zemach.core.influence import Influence
from zemach.core.messages import serious
from zemach.fits.influences import Minima, event_source, with_weights
from zemach.parameters.outcome import Outcome
from zemach.parameters.scope import Scope
from zemach.parameters.space import (
    Estimate,
    ParameterValues,
    input_source,
    stacked,
    with_derivatives,
)
from zemach.parameters.values import Formula
from zemach.pdfs.base import Binder, Placement, Shape, decay_model
from zemach.pdfs.factors.base import Factor
from zemach.phasespace.base import Domain
from zemach.phasespace.quadrature import Rule
from zemach.samples.access import SampleReader, columns_for
from zemach.samples.context import Context
from zemach.studies.measurements.spec import MeasurementSpec


class _SampleSizes(NamedTuple):
    """The weights of the events that passed and of those before the selection, each (events,).

    If a model weights the efficiency, they include its factor.
    """

    passed: Array
    before: Array | None  # None where the total is a number.
    total: float
    #: The model's own factor in `passed`, and the systematic shifts from the errors of its fit.
    factors: Numeric
    lines: dict[str, list[float]]

    @property
    def value(self) -> float:
        return float(self.passed.sum() / self.total)


class Efficiency:
    """A measurement of the weighted share of events that pass a selection.

    Its error comes from the finite size of the simulation. So it counts as a source of systematic
    uncertainty, with the name of the measurement.
    """

    def __init__(self, name: str, spec: MeasurementSpec, context: Context) -> None:
        assert spec.passed is not None and spec.total is not None
        self.name, self.place, self._passed = name, ("measurements", name), spec.passed
        with at(*self.place, "passed"):
            passed = context.definition(spec.passed)
        context.keep(spec.passed, [IDENTITY])
        #: Whether the total is a sample in which the events that passed can be found.
        self._related = False
        self._model = (
            _Weighting(spec.model, (*self.place, "model"), context) if spec.model else None
        )
        tree = spec.total.tree
        self._total: str | float = str(tree.leaf)
        with at(*self.place, "total"):
            if tree.op == "name" and not context.claims(self._total):
                self._related = bool(passed.datasets & context.definition(self._total).datasets)
                context.keep(self._total, [IDENTITY] * self._related)
            else:
                self._total = Scope(context).number(tree)
                slots = [context.slot(each) for each in tree.names if context.claims(each)]
                if not all(
                    slot and isinstance(slot.value, Formula) and not slot.value.tree.names
                    for slot in slots
                ):
                    raise InputError(
                        "the total must be an exact number. Put a factor with an error in a "
                        "measurement that uses this one."
                    )
        for sample in (self._passed, self._total):
            if self._model and isinstance(sample, str):
                with at(*self.place, "model"):
                    space = self._model.phase_space
                    context.keep(
                        sample, columns_for(context.definition(sample), space.columns, space)
                    )

    def _counts(self, events: SampleReader) -> _SampleSizes:
        sizes: list[Numeric] = [1.0, 1.0]
        lines = dict[str, list[float]]()
        if self._model:
            with at(*self.place):
                sizes, lines = self._model.sizes(self._passed, self._total, events)
        weights = events.table(self._passed).weights_or_ones() * sizes[0]
        if isinstance(self._total, float):
            return _SampleSizes(weights, None, self._total, sizes[0], lines)
        before = events.table(self._total).weights_or_ones() * sizes[1]
        return _SampleSizes(weights, before, float(before.sum()), sizes[0], lines)

    def influence(self, events: SampleReader, minima: Minima) -> Influence:
        """Return each event's influence: (w if it passed − ε × its w before) / total."""
        return self._influence(self._counts(events), events, minima)

    def _influence(self, counts: _SampleSizes, events: SampleReader, minima: Minima) -> Influence:
        def moves(sample: str, weights: Array) -> Any:
            ids = events.table(sample).columns[IDENTITY]
            return with_weights(sample, ids, weights[:, None] / counts.total, events, minima)

        passed = moves(self._passed, counts.passed)
        if counts.before is not None and self._related:
            return Influence.summed(passed + moves(str(self._total), -counts.value * counts.before))
        baseline = -counts.value / counts.total
        return replace(Influence.summed(passed), generated=counts.total, baseline=baseline)

    def _variance(self, counts: _SampleSizes, events: SampleReader, minima: Minima) -> float:
        """Return the variance of the efficiency that comes from the finite number of events."""
        passed, before, total, factors, _ = counts
        if before is None or self._related:
            influence = self._influence(counts, events, minima)
            return float(influence.covariance(influence)[0, 0])
        # The events that passed are among those of the total, but are stored in another file.
        shared, value = (passed * factors).sum(), counts.value
        return (passed @ passed - 2 * value * shared + value**2 * before @ before) / total**2

    def _checked_counts(self, events: SampleReader) -> tuple[int, float]:
        """Return the numbers of events after and before the selection. Refuse impossible ones."""
        passing, count = events.table(self._passed).events, self._total
        if isinstance(count, str):
            before = events.table(count)
            if before.weights is not None and not self._related:
                raise InputError(
                    f"'{count}' is weighted, so '{self._passed}' must be selected from the same "
                    "events for the error to be known.",
                    self.place,
                )
            count = before.events
        if passing > count or self._weight(events, self._total) <= 0:
            raise InputError(f"{passing:,} events cannot pass out of {count:,.0f}.", self.place)
        return passing, count

    @staticmethod
    def _weight(events: SampleReader, sample: str | float) -> float:
        """Return a sample's sum of weights, or the number that stands in its place."""
        return events.table(sample).weights_or_ones().sum() if isinstance(sample, str) else sample

    def value(self, events: SampleReader) -> Outcome:
        """Return the efficiency without its error. With a model, that is much less work."""
        self._checked_counts(events)
        value = self._weight(events, self._passed) / self._weight(events, self._total)
        if self._model:
            with at(*self.place):
                value *= self._model.mean_ratio(self._passed, self._total, events)
        return Outcome({self.name: Estimate(float(value))})

    def run(self, events: SampleReader, minima: Minima) -> Outcome:
        """Return the efficiency with its error, and warnings if either is doubtful."""
        passing, count = self._checked_counts(events)
        counts, warnings = self._counts(events), []
        samples = [self._passed, *[str(self._total)] * self._related]
        if self._related:
            ours, theirs = (events_of(events.table(s).columns[IDENTITY]) for s in samples)
            if foreign := int((~occur_in(ours, theirs)).sum()):
                warnings.append(
                    f"{foreign:,} of the {passing:,} events of '{self._passed}' are not in "
                    f"'{self._total}', so this is a ratio of two counts, and not an efficiency. "
                    f"Make '{self._passed}' with 'from: {self._total}'."
                )
        if min(passing, count - passing) < 5:
            warnings.append(
                f"{passing:,} of {count:,.0f} events pass, and so close to none or all the "
                "binomial error is too small."
            )
        if not 0 <= counts.value <= 1:
            warnings.append(
                serious(
                    f"The efficiency is {counts.value:.3g}. Is the total weighted as "
                    f"'{self._passed}' is?"
                )
            )
        error = float(np.sqrt(max(self._variance(counts, events, minima), 0)))
        estimate = Estimate(counts.value, None, {self.name: (error,), **counts.lines})
        sources = {input_source(self.name): event_source(samples, events)}
        return Outcome({self.name: estimate}, {}, warnings, {}, sources)


class _Weighting:
    """The amplitude model that weights an efficiency, at a fit's result or at its start values.

    It is bound with its parameters free, so that it has derivatives with respect to them.
    """

    def __init__(self, reference: str, place: Place, context: Context) -> None:
        #: The model with its fitted values as fixed numbers, which needs no tables.
        self._fixed = decay_model(Binder(context, Scope(context)), reference, place)[0]
        # All values are the fit's results. A magnitude is reported without its sign, which then
        # turns even a fixed phase.
        scope, self._fit = Scope(context, with_errors=True), reference.partition(".")[0]
        self._model, self.phase_space = decay_model(Binder(context, scope), reference, place)
        free = scope.parameter_set.free
        if "." in reference:
            self._estimates = list(scope.parameter_set.constrained.values())
        else:
            context.warn_of_starts(reference, [parameter.name for parameter in free])
            self._estimates = [Estimate(parameter.start) for parameter in free]

    def _placed(self, model: Shape, events: SampleReader) -> tuple[Factor, ParameterValues]:
        """Return the model on its whole phase space, and the values of its parameters."""
        point = ParameterValues(np.array([estimate.value for estimate in self._estimates]))
        return model.placed(Placement(self.phase_space.domain(), [point], events)), point

    def _events(self, sample: str, events: SampleReader) -> Rule:
        return events.within(sample, self.phase_space.domain().names, self.phase_space, ())[0]

    def mean_ratio(self, passed: str, total: str | float, events: SampleReader) -> float:
        """Return the mean of |A|² over the events that passed, divided by that before."""
        factor, point = self._placed(self._fixed, events)

        def mean(sample: str | float) -> float:
            if not isinstance(sample, str):
                whole = _integrated(factor, self.phase_space.domain(), point, point)
                return whole.value / whole.weight
            rule = self._events(sample, events)
            # A fit with this `accepted` sample has the same weights, so it shares the reduction.
            return factor.integral(rule.divided(rule.weights.sum()))(point).value

        return mean(passed) / mean(total)

    def sizes(
        self, passed: str, total: str | float, events: SampleReader
    ) -> tuple[list[Array], dict[str, list[float]]]:
        """Return |A|² over its mean at the events of both samples, and the efficiency's shifts.

        The shifts come from the errors of the model's fit. If `total` is a number, integration
        points over the phase space take the place of its events.
        """
        (factor, point), domain = self._placed(self._model, events), self.phase_space.domain()
        moving = with_derivatives(point.values)

        def summed(sample: str) -> _Sum:
            return _summed(factor, moving, self._events(sample, events))

        above = summed(passed)
        below = (
            summed(total) if isinstance(total, str) else _integrated(factor, domain, point, moving)
        )
        mean = below.value / below.weight
        before = below.weight if isinstance(total, str) else total
        slopes = (above.gradient - above.value / below.value * below.gradient) / (mean * before)
        shifts = (slopes @ stacked(self._estimates)[0]).tolist()
        lines = {f"{self._fit}.covariance": shifts} if shifts else {}
        return [above.sizes / mean, below.sizes / mean], lines


class _Sum(NamedTuple):
    """A model's values at weighted points, with their weighted sum and its gradient."""

    sizes: Array
    value: float
    gradient: Array
    #: The sum of the weights.
    weight: float


def _summed(factor: Factor, point: ParameterValues, rule: Rule) -> _Sum:
    """Return the sum of a model over the rule's points."""
    function, sizes, gradient = factor.at(point), np.empty(len(rule.weights)), np.zeros(point.size)
    for block in blocks(len(sizes)):
        part = rule.part(block)
        found = function(factor.prepare(part.columns))
        sizes[block] = found.value
        gradient += found.gradient(part.weights)
    return _Sum(sizes, float(rule.weights @ sizes), gradient, rule.weights.sum())


def _integrated(
    factor: Factor, domain: Domain, point: ParameterValues, moving: ParameterValues
) -> _Sum:
    """Return a model's integral over its phase space. `moving` is `point` with derivatives."""
    from zemach.amplitudes.coherent_sum import CoherentSum  # Most runs need no amplitude.

    if not isinstance(factor, CoherentSum):
        return _summed(factor, moving, factor.rule_over(domain, [point]))
    return _Sum(np.empty(0), *factor.whole_integral(moving), domain.measure())
