"""The efficiency of a selection, from the sizes of two samples."""

from collections.abc import Callable
from typing import Any

import numpy as np

from zemach.core.arrays import Array, Numeric, blocks
from zemach.core.errors import InputError, Place, at
from zemach.core.expansion import Expansion
from zemach.core.expansion import total as added
from zemach.core.jets import Jet
from zemach.core.parameters import Estimate, Point, stacked
from zemach.core.perevent import PerEvent
from zemach.core.scope import Scope
from zemach.core.values import Formula
from zemach.models.base import Binder, Factor, Site
from zemach.models.dalitz.amplitude import Amplitude
from zemach.models.quadrature import Rule
from zemach.models.sheets import PlotSheet
from zemach.physics.plot import INVARIANTS
from zemach.studies.context import Context
from zemach.studies.events import Events, columns_for
from zemach.studies.measurement_spec import MeasurementSpec
from zemach.studies.outcome import Outcome
from zemach.studies.recipes import Recipe


class Efficiency:
    """Its error is that of a finite simulation, and so a systematic line under its own name."""

    def __init__(self, name: str, spec: MeasurementSpec, context: Context) -> None:
        assert spec.passed is not None and spec.total is not None
        self.name, self.place, self._passed = name, ("measurements", name), spec.passed
        with at(*self.place, "passed"):
            passed = context.recipe(spec.passed)
        self._model = (
            _Weighting(spec.model, (*self.place, "model"), context) if spec.model else None
        )
        tree = spec.total.tree
        self._total: str | float = str(tree.leaf)
        with at(*self.place, "total"):
            if tree.op == "name" and not context.claims(self._total):
                self._reweighted = _reweighted(passed, context.recipe(self._total))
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
                    context.keep(
                        sample, columns_for(context.recipe(sample), INVARIANTS, self._model.plot)
                    )

    def run(self, events: Events) -> Outcome:
        table, lines = events.table, dict[str, list[float]]()
        sizes: list[Numeric] = [1.0, 1.0]
        if self._model:
            with at(*self.place):
                sizes, lines = self._model.sizes(self._passed, self._total, events)
        weights = table(self._passed).weights_or_ones() * sizes[0]
        if isinstance(self._total, float):
            count, whole, squares, shared = self._total, self._total, self._total, weights.sum()
        else:
            before = table(self._total)
            if before.weights is not None and self._reweighted is not False:
                raise InputError(
                    f"'{self._total}' is weighted, so '{self._passed}' must be made from it by "
                    "cuts alone for the error to be known.",
                    self.place,
                )
            each = before.weights_or_ones() * sizes[1]
            count, whole, squares = before.events, each.sum(), float(each @ each)
            shared = (weights * sizes[0]).sum() if before.weights is None else weights @ weights
        if len(weights) > count or whole <= 0:
            raise InputError(
                f"{len(weights):,} events cannot pass out of {count:,.0f}.", self.place
            )
        # The sum, over all events, of (the weight that passed - efficiency x the weight before)².
        value = weights.sum() / whole
        variance = max(weights @ weights - 2 * value * shared + value**2 * squares, 0) / whole**2
        warnings = []
        if min(len(weights), count - len(weights)) < 5:
            warnings.append(
                f"{len(weights):,} of {count:,.0f} events pass, and so close to none or all the "
                "binomial error is too small."
            )
        if not 0 <= value <= 1:
            warnings.append(
                f"The efficiency is {value:.3g}. Is the total weighted as '{self._passed}' is?"
            )
        estimate = Estimate(float(value), None, {self.name: (float(np.sqrt(variance)),), **lines})
        return Outcome({self.name: estimate}, {}, warnings)


class _Weighting:
    """A model bound with its parameters free, at a fit's result, so that it has derivatives."""

    def __init__(self, reference: str, place: Place, context: Context) -> None:
        prefix, _, name = reference.rpartition(".")
        Binder(context, Scope(context)).model(reference, place)
        scope = Scope(context)
        model = Binder(context, scope).model(name, place)
        if not isinstance(model, Amplitude):
            raise InputError(f"'{reference}' is not a Dalitz model.", place)
        self._amplitude, self.plot, self._fit = model, model.plot, prefix.partition(".")[0]
        self._estimates = [
            context.result(f"{prefix}.{free.name}") if prefix else Estimate(free.start)
            for free in scope.space.free
        ]

    def sizes(
        self, passed: str, total: str | float, events: Events
    ) -> tuple[list[Array], dict[str, list[float]]]:
        """|A|² over its mean, at the events of each sample; and what the fit's errors do."""
        values = np.array([estimate.value for estimate in self._estimates])
        point, domain = Point(values), PlotSheet.whole(self.plot)
        moving = Point([Jet.variable(x, i) for i, x in enumerate(values)], len(values))
        factor = self._amplitude.placed(Site(domain, [point], events))
        rules = [
            events.within(s, INVARIANTS, self.plot, ())[0]
            for s in (passed, total)
            if isinstance(s, str)
        ]
        if len(rules) == 1:
            rules.append(factor.whole_rule())
        (sizes, above), (others, below) = (_summed(factor.at(moving), factor, r) for r in rules)
        mean = below.value / rules[1].weights.sum()
        before = rules[1].weights.sum() if isinstance(total, str) else total
        slopes = (above * below.reciprocal()).gradient * rules[1].weights.sum() / before
        shifts = (slopes @ stacked(self._estimates)[0]).tolist()
        return [sizes / mean, others / mean], {f"{self._fit}.covariance": shifts} if shifts else {}


def _summed(
    function: Callable[[Any], PerEvent], factor: Factor, rule: Rule
) -> tuple[Array, Expansion]:
    """Its values at the events, and their weighted sum."""
    values, sums = [np.empty(0)], []
    for part in map(rule.part, blocks(len(rule.weights))):
        found = function(factor.prepare(part.columns))
        values.append(found.value)
        sums.append(found.total(part.weights))
    return np.concatenate(values), added(sums)


def _reweighted(passed: Recipe, total: Recipe) -> bool | None:
    """Whether a weight is added on the way from one sample to the other. None: there is no way."""
    if passed.name == total.name:
        return False
    if len(passed.parents) != 1:
        return None
    ((name, parent),) = passed.parents.items()
    before = _reweighted(parent, total)
    return before if before is None else before or passed.reweighted or passed.shares[name] != 1
