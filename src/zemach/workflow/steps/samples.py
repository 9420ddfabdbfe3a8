"""The steps for the entries of `samples`, and for the studies of samples alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from zemach.config.analysis import AnalysisSpec
from zemach.core.arrays import Array
from zemach.core.errors import at
from zemach.core.identities import IDENTITY, count_repeated
from zemach.core.influence import Influence
from zemach.core.messages import Safe, serious
from zemach.core.progress import Progress
from zemach.core.table import Table
from zemach.fits.sweights import SWeights
from zemach.parameters.outcome import Outcome
from zemach.parameters.scope import Scope
from zemach.parameters.specs import written
from zemach.reconstruction import summary
from zemach.samples.access import columns_for
from zemach.samples.classifiers import Classifier, Scorer
from zemach.samples.columns import SampleDefinition
from zemach.samples.comparisons import Comparison
from zemach.samples.context import Context
from zemach.samples.optimisation import Optimisation
from zemach.samples.reweighting import Matching
from zemach.samples.selection import Lookup, select, with_noise
from zemach.samples.spec import SampleSpec
from zemach.workflow.steps.base import Runtime, SampleContext, Step
from zemach.workflow.steps.rows import FileRows, GeneratedRows, InheritedRows, RowSource


def _row_source(name: str, spec: SampleSpec, context: SampleContext) -> RowSource:
    if spec.events:
        from zemach.workflow.steps.candidates import CandidateRows  # Most runs need none of it.

        return CandidateRows(name, spec, context)
    if spec.generate:
        return GeneratedRows(name, spec, context)
    return FileRows(name, spec, context) if spec.file else InheritedRows(name, spec, context)


class SampleStep(Step):
    """The step for an entry of `samples`, which selects, weights and stores the source's rows."""

    def __init__(self, name: str, analysis: AnalysisSpec, context: SampleContext) -> None:
        self._spec = spec = analysis.samples[name]
        self._source = source = _row_source(name, spec, context)
        self._seed = context.seed() if spec.random or spec.smear or spec.best else 0
        self.listed = source.listed
        self.result_names = summary.result_names(name, self.listed) if self.listed else []
        if self.listed:
            context.keep(name, summary.needs(self.listed))
        with at("samples", name, "classifiers"):
            classifiers = list(map(context.classifier, spec.classifiers))
        with at("samples", name, "sweights"):
            self._sweights = SWeights(spec, context) if spec.sweights else None
        inherited = [dataset for parent in source.parents.values() for dataset in parent.datasets]
        self._may_repeat = len(set(inherited)) < len(inherited)
        if self._may_repeat:
            context.keep(name, [IDENTITY])
        self.definition = definition = SampleDefinition(
            *(name, spec, Scope(context), source.origins, source.parents),
            bounds=source.bounds,
            scores={
                each.name + end: [*each.spec.inputs, *each.together]
                for each in classifiers
                for end in ("", "_flat")
            },
            sweights=self._sweights.columns if self._sweights else (),
            separated_by=self._sweights.observables if self._sweights else (),
            fitted_with=self._sweights.samples if self._sweights else (),
            datasets=frozenset([*source.datasets, *inherited]),
        )
        for lookup in (each for each in definition.lookups.values() if each.spec.sample):
            with at(*lookup.place):
                rows = context.definition(str(lookup.spec.sample))
                context.keep(rows.name, columns_for(rows, lookup.spec.columns, None))
        self._unweighting = context.generator(name).unweighting if spec.generated_with else None
        if self._unweighting:
            with at(*definition.place, "generated_with"):
                space = self._unweighting.phase_space
                context.keep(name, columns_for(definition, space.columns, space))
            with at(*definition.place, "generated_flavour"):
                context.keep(name, columns_for(definition, self._unweighting.columns, None))
        self._matching = None
        if spec.reweight:
            self._matching = Matching(spec.reweight, (*definition.place, "reweight"), context)
            with at(*definition.place, "reweight", "of"):
                context.keep(name, columns_for(definition, spec.reweight.of, None))

    def identity(self) -> Any:
        friends = {name: each.match for name, each in self._spec.friends.items()}
        own = written(self._spec) | {"file": None, "friends": friends}
        return [own, self._source.datasets, self._source.other_inputs]

    def run(self, runtime: Runtime) -> Outcome:
        table, outcome, warnings = self._selected(runtime)
        if self.listed:
            name, generated = self.definition.name, outcome.state["generated"]
            values = summary.results(name, self.listed, table.columns, generated)
            sources = summary.sources(name, self.listed, self.definition.datasets, generated)
            outcome = replace(outcome, values=values, sources=sources)
        warnings += self._overlap(table)
        table, remarks = self._reweighted(table, runtime)
        runtime.samples.store(self.definition.name, table)
        if table.weights is not None:
            outcome.record["sum_of_weights"] = float(table.weights.sum())
        return replace(outcome, warnings=[*warnings, *remarks, *outcome.warnings])

    def influence(self, runtime: Runtime, details: Mapping[str, Any]) -> Influence:
        return summary.influence(runtime.samples.table(self.definition.name).columns, details)

    def _selected(self, runtime: Runtime) -> tuple[Table, Outcome, list[str]]:
        """Return the rows that pass the cuts, their cut flow, and warnings about their source."""
        definition = self.definition
        rows = self._source.rows(definition, runtime.samples.columns(definition.name), runtime)
        chunks, warnings = rows.chunks, list(rows.warnings)
        if self._sweights:
            (whole,) = chunks
            with at(*definition.place, "sweights"):
                fitted, warnings = self._sweights.added(whole, *runtime.fitted(self._sweights.fit))
            chunks = [fitted]
        lookups: dict[str, Lookup] = {
            name: each.bins(runtime.samples.table) for name, each in definition.lookups.items()
        }
        for name in self._spec.classifiers:
            state = runtime.outcome(f"classifiers.{name}").state
            lookups |= {name: Scorer(state, False), f"{name}_flat": Scorer(state, True)}
        progress = Progress() if self._source.shows_progress else runtime.progress
        with progress.task(f"selecting {definition.name}", rows.events or None) as advance:
            noisy = with_noise(definition, chunks, self._seed)
            table, outcome = select(definition, noisy, lookups, rows.wanted, self._seed, advance)
        return table, self._source.completed(outcome, runtime), warnings

    def _overlap(self, table: Table) -> list[str]:
        """Warn if the samples that are joined here have events in common."""
        if not self._may_repeat or not (repeated := count_repeated([table.columns[IDENTITY]])):
            return []
        share = 100 * repeated / (table.events - repeated)
        return [
            Safe(
                serious(
                    f"The samples joined here overlap: {share:.2g}% of the events are counted "
                    "twice, so yields are too large and errors too small. Join the cuts with 'or'."
                )
            )
        ]

    def _reweighted(self, table: Table, runtime: Runtime) -> tuple[Table, list[str]]:
        """Apply `generated_with` and then `reweight`. Both need all the selected rows."""
        definition, warnings = self.definition, list[str]()

        def tables(sample: str) -> Table:
            return table if sample == definition.name else runtime.samples.table(sample)

        def times(factors: Array) -> Table:
            return replace(table, weights=table.weights_or_ones() * factors)

        if self._unweighting:
            events = replace(runtime.events(), definition=lambda _: definition, table=tables)
            table = times(self._unweighting.factors(definition.name, events))
        if self._matching:
            factors, warnings = self._matching.factors(definition.name, tables)
            table = times(factors)
        return table, warnings


class SampleStudyStep(Step):
    """The step for a study of samples alone: a classifier, an optimisation or a comparison."""

    def __init__(
        self, section: str, kind: Any, name: str, analysis: AnalysisSpec, context: Context
    ) -> None:
        self._spec = getattr(analysis, section)[name]
        self.study: Comparison | Classifier | Optimisation = kind(name, self._spec, context)
        self.result_names = self.study.result_names

    def identity(self) -> Any:
        return written(self._spec)

    def run(self, runtime: Runtime) -> Outcome:
        return self.study.run(runtime.events())
