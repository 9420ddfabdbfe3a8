"""The efficiency of a selection, from the sizes of two samples."""

from collections.abc import Callable

import numpy as np

from zemach.core.errors import InputError, at
from zemach.core.parameters import Estimate
from zemach.core.scope import Scope
from zemach.core.table import Table
from zemach.core.values import Formula
from zemach.studies.context import Context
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

    def run(self, table: Callable[[str], Table]) -> Outcome:
        weights = table(self._passed).weights_or_ones()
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
            each = before.weights_or_ones()
            count, whole, squares = before.events, each.sum(), float(each @ each)
            shared = weights.sum() if before.weights is None else weights @ weights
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
        estimate = Estimate(float(value), None, {self.name: float(np.sqrt(variance))})
        return Outcome({self.name: estimate}, {}, warnings)


def _reweighted(passed: Recipe, total: Recipe) -> bool | None:
    """Whether a weight is added on the way from one sample to the other. None: there is no way."""
    if passed.name == total.name:
        return False
    if len(passed.parents) != 1:
        return None
    ((name, parent),) = passed.parents.items()
    before = _reweighted(parent, total)
    return before if before is None else before or bool(passed.weight) or passed.shares[name] != 1
