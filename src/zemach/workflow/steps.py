"""One class for each section of the file whose entries are steps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from zemach.config.analysis import Analysis
from zemach.core.arrays import Array
from zemach.core.errors import at
from zemach.core.identities import IDENTITY, count_repeated, identities
from zemach.core.influence import Influence
from zemach.core.keys import digest
from zemach.core.messages import Safe
from zemach.core.progress import Progress
from zemach.core.seeds import stream
from zemach.core.table import Table
from zemach.core.workers import Workers
from zemach.fits.bound import BoundFit
from zemach.fits.data import data_of, repeated_events
from zemach.fits.influences import fit_influence
from zemach.fits.model_results import ModelResults
from zemach.fits.problem import FitProblem
from zemach.fits.run import Refit, run_fit
from zemach.fits.sweights import SWeights
from zemach.inference.covariance import FitStatus
from zemach.io.base import EventFile
from zemach.io.files import identity_of
from zemach.parameters.outcome import Outcome
from zemach.parameters.scope import Scope
from zemach.parameters.specs import written
from zemach.reconstruction import summary
from zemach.reconstruction.lists import ParticleList
from zemach.samples.access import Events, columns_for
from zemach.samples.classifiers import Classifier, Scorer
from zemach.samples.columns import Origin, SampleDefinition
from zemach.samples.comparisons import Comparison
from zemach.samples.generation import Generation
from zemach.samples.optimisation import Optimisation
from zemach.samples.reweighting import Matching, Unweighting
from zemach.samples.selection import Lookup, select, with_noise
from zemach.studies.measurements.efficiencies import Efficiency
from zemach.studies.measurements.propagation import BoundMeasurement
from zemach.studies.variations import Studied, Variation, VariationRunner
from zemach.workflow.cache import EventCache
from zemach.workflow.event_source import EventSource


class Surroundings(Studied, Protocol):
    def files(self, name: str, section: str = "samples") -> list[EventFile]: ...

    def listed(self, sample: str) -> ParticleList | None: ...

    def classifier(self, name: str) -> Classifier: ...

    def generator(self, sample: str) -> GeneratorStep: ...

    def key(self, step: str) -> str:
        """Return the cache key of a step that this one has asked for."""

    def random_starts(self, fit: str) -> int:
        """Return the number of random starts that a variation gives this fit."""


class Runtime(VariationRunner, Protocol):
    progress: Progress
    workers: Workers
    shelf: EventCache

    def table(self, sample: str) -> Table: ...

    def events(self, drop_outside: bool = False) -> Events: ...

    def store(self, sample: str, table: Table) -> None: ...

    def columns(self, sample: str) -> list[str]:
        """Those that later steps read."""

    def owner(self, step: str) -> Runtime:
        """The nominal run, for a step that a variation leaves as it is."""

    def fitted(self, fit: str) -> tuple[BoundFit, Events, list[float]]:
        """A fit that has run: bound, with its samples, and where it ended."""

    def minimum(self, fit: str) -> tuple[FitProblem, FitStatus]: ...

    def following(self, fit: BoundFit) -> Refit | None:
        """How a variation wants it run."""

    def counted(self, step: str, function: Callable[[int], Any], count: int) -> list[Any]:
        """For each index below the count, unless an earlier run has done it."""


class Step(ABC):
    result_names: list[str]
    #: A part of its definition that leaves the work done so far valid: the number of toys.
    extent: Any = None

    def variations(self, runtime: Runtime) -> list[Variation]:
        """Those that `run` will ask for first, so that they can run beside other steps'."""
        return []

    def influence(self, runtime: Runtime, source: dict[str, Any]) -> Influence:
        """Return each event's influence on one of the entries of its `Outcome.sources`."""
        raise NotImplementedError

    @abstractmethod
    def identity(self) -> Any:
        """Its own definition, as plain data, for the cache."""

    @abstractmethod
    def run(self, runtime: Runtime) -> Outcome: ...


class GeneratorStep(Step):
    """What a sample's events were made with. It is a step apart from their selection because a
    variation of the models must leave it as it is."""

    def __init__(self, name: str, analysis: Analysis, context: Surroundings) -> None:
        spec, self.result_names = analysis.samples[name], []
        self.generation = Generation(name, spec, context) if spec.generate else None
        self.seed = context.seed() if spec.generate else 0
        place = ("samples", name, "generated_with")
        self.unweighting = (
            Unweighting(spec.generated_with, place, context) if spec.generated_with else None
        )
        self._identity = [written(spec.generate), spec.generated_with, written(spec.define)]

    def identity(self) -> Any:
        return self._identity

    def run(self, runtime: Runtime) -> Outcome:
        return Outcome()


class SampleStep(Step):
    def __init__(self, name: str, analysis: Analysis, context: Surroundings) -> None:
        self._spec = spec = analysis.samples[name]
        self._source = source = EventSource(name, spec, context) if spec.events else None
        self._files = context.files(name) if spec.file else []
        self._seed = context.seed() if spec.random or spec.smear or spec.best else 0
        self._generator = context.generator(name) if spec.generate or spec.generated_with else None
        generation = self._generator and self._generator.generation
        with at("samples", name, "from"):
            parents = {parent: context.recipe(parent) for parent in spec.from_ or {}}
        #: The list whose candidates its rows are, if they are all from one pass over the events.
        self.listed: ParticleList | None = source.list if source else None
        if len(parents) == 1:
            self.listed = context.listed(*parents)
        self.result_names = summary.result_names(name, self.listed) if self.listed else []
        if self.listed:
            context.keep(name, summary.needs(self.listed))
        origins = [Origin(file.label, list(file.columns)) for file in self._files]
        origins += [Origin(f"sample '{n}'", recipe.columns) for n, recipe in parents.items()]
        if generation:
            origins.append(Origin(f"the generated sample '{name}'", generation.columns))
        origins += [source.origin] if source else []
        with at("samples", name, "classifiers"):
            classifiers = list(map(context.classifier, spec.classifiers))
        with at("samples", name, "sweights"):
            self._sweights = SWeights(spec, context) if spec.sweights else None
        #: The keys of the datasets that it reads or makes itself, in the order of their rows.
        self._datasets = [digest(identity_of(file)) for file in self._files]
        self._datasets += [context.key(f"generators.{name}")] if generation else []
        self._datasets += [source.dataset] if source else []
        inherited = [dataset for parent in parents.values() for dataset in parent.datasets]
        self._may_repeat = len(set(inherited)) < len(inherited)
        if self._may_repeat:
            context.keep(name, [IDENTITY])
        self.recipe = recipe = SampleDefinition(
            *(name, spec, Scope(context), origins, parents),
            bounds=generation.bounds if generation else source.bounds if source else (),
            scores={
                each.name + end: [*each.spec.inputs, *each.together]
                for each in classifiers
                for end in ("", "_flat")
            },
            sweights=self._sweights.columns if self._sweights else (),
            separated_by=self._sweights.observables if self._sweights else (),
            fitted_with=self._sweights.samples if self._sweights else (),
            datasets=frozenset([*self._datasets, *inherited]),
        )
        for lookup in (each for each in recipe.lookups.values() if each.spec.sample):
            with at(*lookup.place):
                rows = context.recipe(str(lookup.spec.sample))
                context.keep(rows.name, columns_for(rows, lookup.spec.columns, None))
        if self._generator and self._generator.unweighting:
            with at(*recipe.place, "generated_with"):
                space = self._generator.unweighting.phase_space
                context.keep(name, columns_for(recipe, space.columns, space))
        self._matching = None
        if spec.reweight:
            self._matching = Matching(spec.reweight, (*recipe.place, "reweight"), context)
            with at(*recipe.place, "reweight", "of"):
                context.keep(name, columns_for(recipe, spec.reweight.of, None))

    def identity(self) -> Any:
        return [written(self._spec) | {"file": None}, self._datasets]

    def run(self, runtime: Runtime) -> Outcome:
        recipe, warnings, generator = self.recipe, list[str](), self._generator
        wanted = runtime.columns(recipe.name)
        maker = runtime.owner(f"generators.{recipe.name}")
        if generator and generator.generation:
            rng = stream(generator.seed, "samples", recipe.name)
            generated, warnings = generator.generation.run(maker.events(), rng, runtime.progress)
            chunks, total = _identified([generated], self._datasets[0]), generated.events
            wanted = list(dict.fromkeys([*generated.columns, *recipe.own, *wanted]))
        elif self._source:
            wanted = list(dict.fromkeys([*recipe.own, *wanted]))
            chunks, total = self._source.chunks(recipe.inputs(wanted), runtime), 0
        elif self._files:
            chunks = self._read(recipe.inputs(wanted))
            counts = [file.events for file in self._files]
            total = 0 if None in counts else sum(count or 0 for count in counts)
        else:
            chunks, total = self._inherited(runtime, recipe.inputs(wanted)), 0
        if self._sweights:
            (whole,) = chunks
            with at(*recipe.place, "sweights"):
                fitted, warnings = self._sweights.added(whole, *runtime.fitted(self._sweights.fit))
            chunks = iter([fitted])
        lookups: dict[str, Lookup] = {
            n: each.bins(runtime.table) for n, each in recipe.lookups.items()
        }
        for name in self._spec.classifiers:
            state = runtime.outcome(f"classifiers.{name}").state
            lookups |= {name: Scorer(state, False), f"{name}_flat": Scorer(state, True)}
        # Reconstruction shows its own progress.
        progress = Progress() if self._source else runtime.progress
        with progress.task(f"selecting {recipe.name}", total or None) as advance:
            noisy = with_noise(recipe, chunks, self._seed)
            table, outcome = select(recipe, noisy, lookups, wanted, self._seed, advance)
        outcome = self._source.completed(outcome) if self._source else outcome
        if self.listed:
            state = outcome.state or runtime.outcome(f"samples.{next(iter(recipe.parents))}").state
            values = summary.results(recipe.name, self.listed, table.columns, state["generated"])
            sources = summary.sources(recipe.name, self.listed, recipe.datasets, state["generated"])
            outcome = replace(outcome, values=values, state=state, sources=sources)
        if self._may_repeat and (repeated := count_repeated([table.columns[IDENTITY]])):
            share = 100 * repeated / (table.events - repeated)
            warnings.append(
                Safe(
                    f"The samples joined here overlap: {share:.2g}% of the events are counted "
                    "twice, so yields are too large and errors too small. Join the cuts with 'or'."
                )
            )

        def tables(sample: str) -> Table:
            return table if sample == recipe.name else runtime.table(sample)

        def times(factors: Array) -> Table:
            return replace(table, weights=table.weights_or_ones() * factors)

        if generator and generator.unweighting:
            events = replace(runtime.events(), recipe=lambda _: recipe, table=tables)
            table = times(generator.unweighting.factors(recipe.name, events))
        if self._matching:
            factors, remarks = self._matching.factors(recipe.name, tables)
            table, warnings = times(factors), warnings + remarks
        runtime.store(recipe.name, table)
        if table.weights is not None:
            outcome.record["sum_of_weights"] = float(table.weights.sum())
        return replace(outcome, warnings=[*warnings, *outcome.warnings])

    def _read(self, columns: list[str]) -> Iterator[Table]:
        for file, dataset in zip(self._files, self._datasets, strict=True):
            with at(*self.recipe.place, "file"):
                chunks = file.chunks([column for column in columns if column != IDENTITY])
                yield from _identified(chunks, dataset) if IDENTITY in columns else chunks

    def influence(self, runtime: Runtime, source: dict[str, Any]) -> Influence:
        return summary.influence(runtime.table(self.recipe.name).columns, source)

    def _inherited(self, runtime: Runtime, columns: list[str]) -> Iterator[Table]:
        for parent, share in self.recipe.shares.items():
            table = runtime.table(parent)
            weights = table.weights if share == 1 else share * table.weights_or_ones()
            yield replace(table, columns={n: table.columns[n] for n in columns}, weights=weights)


def _identified(chunks: Iterable[Table], dataset: str) -> Iterator[Table]:
    """Yield the chunks of a dataset, each with the identities of its events."""
    first = 0
    for chunk in chunks:
        ids = identities(dataset, np.arange(first, first := first + chunk.events))
        yield replace(chunk, columns={**chunk.columns, IDENTITY: ids})


class ModelStep(Step):
    def __init__(self, name: str, analysis: Analysis, context: Surroundings) -> None:
        self._evaluation = ModelResults(name, context)
        self.result_names, self.floating = self._evaluation.result_names, self._evaluation.floating

    def identity(self) -> Any:
        return None  # the model is among the definitions that it asked for

    def run(self, runtime: Runtime) -> Outcome:
        return self._evaluation.run(runtime.events())


class FitStep(Step):
    def __init__(self, name: str, analysis: Analysis, context: Surroundings) -> None:
        self.fit = BoundFit(name, analysis.fits[name], context)
        self.result_names = self.fit.result_names
        spec, starts = self.fit.spec, context.random_starts(name)
        # Only a fit that asks for the seed has it in its key, so no other may see it.
        random = starts or spec.starts or spec.draws or spec.mixed_sample
        self._seed = context.seed() if random else 0

    def identity(self) -> Any:
        return written(self.fit.spec.model_copy(update={"plots": {}, "weights": None}))

    def events(self, runtime: Runtime) -> Events:
        return runtime.events(self.fit.spec.outside == "drop")

    def run(self, runtime: Runtime) -> Outcome:
        refit = runtime.following(self.fit)
        events = self.events(runtime)
        return run_fit(self.fit, events, runtime.minimum, self._seed, runtime.progress, refit)

    def influence(self, runtime: Runtime, source: dict[str, Any]) -> Influence:
        return fit_influence(self.fit, self.events(runtime), source, runtime.minimum)

    def check(self, runtime: Runtime, build: bool) -> list[str]:
        """All that `run` would refuse or warn of before minimising. Without `build`, the part
        that needs no other fit's results."""
        events = self.events(runtime)
        data = [data_of(category, events) for category in self.fit.categories]
        remarks = FitProblem(self.fit, events, data=data).remarks() if build else []
        return [*events.warnings, *remarks, *repeated_events(self.fit.categories, data, events)]


class MeasurementStep(Step):
    def __init__(self, name: str, analysis: Analysis, context: Surroundings) -> None:
        self.result_names, self._spec = [name], analysis.measurements[name]
        self.bound = (
            Efficiency(name, self._spec, context)
            if self._spec.value is None
            else BoundMeasurement(name, analysis.measurements, context)
        )

    def identity(self) -> Any:
        return written(self._spec)

    def run(self, runtime: Runtime) -> Outcome:
        if isinstance(self.bound, Efficiency):
            return self.bound.run(runtime.events(), runtime.minimum)
        return self.bound.run(runtime.minimum, runtime.progress)

    def influence(self, runtime: Runtime, source: dict[str, Any]) -> Influence:
        assert isinstance(self.bound, Efficiency)
        return self.bound.influence(runtime.events(), runtime.minimum)


class SamplesStep(Step):
    """A study of samples alone."""

    def __init__(
        self, section: str, kind: Any, name: str, analysis: Analysis, context: Surroundings
    ) -> None:
        self._spec = getattr(analysis, section)[name]
        self.study: Comparison | Classifier | Optimisation = kind(name, self._spec, context)
        self.result_names = self.study.result_names

    def identity(self) -> Any:
        return written(self._spec)

    def run(self, runtime: Runtime) -> Outcome:
        return self.study.run(runtime.events())
