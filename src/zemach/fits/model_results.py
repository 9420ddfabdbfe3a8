"""The results of a model as it is written, without a fit."""

from dataclasses import replace

from zemach.core.errors import at
from zemach.parameters.kinds import ResultKind
from zemach.parameters.outcome import Outcome
from zemach.parameters.scope import Scope
from zemach.parameters.space import Estimate
from zemach.pdfs.base import Binder, Placement, SampleAccess
from zemach.pdfs.conjugates import SIGNS
from zemach.pdfs.results import ReportsResults
from zemach.samples.access import columns_for
from zemach.samples.context import Context


class ModelResults:
    """An entry of `models`, checked and ready to evaluate its own results at the start values."""

    def __init__(self, name: str, context: Context) -> None:
        self._scope = scope = Scope(context, per_event=True)
        model, conjugate = (
            Binder(context, replace(scope, cp_sign=sign)).entry(name, ("models", name))
            for sign in SIGNS
        )
        #: The model, and its conjugate too where that differs. Other models have no results.
        self._states: list[ReportsResults] = []
        self._kinds: dict[str, ResultKind] = {}
        if isinstance(model, ReportsResults) and isinstance(conjugate, ReportsResults):
            self._states = [model, conjugate] if model.violates_cp else [model]
            self._kinds = model.cp_results() if model.violates_cp else model.results()
            self._kinds |= model.conjugate_results()
            for table, columns in filter(None, (each.table for each in model.aside())):
                with at(*model.place, "strong_phases"):
                    context.keep(table, columns_for(context.definition(table), columns, None))
        self.result_names = list(self._kinds)
        #: The names of the values that would float in a fit. Here they keep their start values.
        self.floating = [parameter.name for parameter in scope.parameter_set.free]
        for shape in model.shapes():
            if sample := shape.sample or (shape.table and shape.table[0]):
                context.known_sample(sample, (*shape.place, "sample"))

    def run(self, samples: SampleAccess) -> Outcome:
        """Return the model's own results, such as fit fractions, at the start values."""
        if not self._states:
            return Outcome()
        point = self._scope.parameter_set.start()
        own, *others = (
            state.placed(Placement(state.phase_space.domain(), [point], samples))
            for state in self._states
        )
        found = own.cp_results(others[0], point) if others else own.results(point)
        found |= own.conjugate_results(point)
        return Outcome({n: Estimate(float(r.value), kind=self._kinds[n]) for n, r in found.items()})
