"""One class for each section of the file whose entries are steps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Protocol

from zemach.config.analysis import Analysis
from zemach.core.errors import at
from zemach.core.progress import Progress
from zemach.core.scope import Scope
from zemach.core.seeds import stream
from zemach.core.specs import written
from zemach.core.table import Table
from zemach.io.base import EventFile
from zemach.io.files import fingerprint
from zemach.studies.context import Context
from zemach.studies.data import data_of
from zemach.studies.efficiencies import Efficiency
from zemach.studies.engine import Engine
from zemach.studies.evaluation import Evaluation
from zemach.studies.events import Events
from zemach.studies.fit_binding import BoundFit
from zemach.studies.fitting import at_minimum, run_fit
from zemach.studies.generation import Generation
from zemach.studies.measurements import BoundMeasurement
from zemach.studies.outcome import Outcome
from zemach.studies.recipes import Origin, Recipe
from zemach.studies.selection import select
from zemach.studies.sweights import SWeights
from zemach.studies.toys import SUMMARIES, Experiments, run_toys


class Surroundings(Context, Protocol):
    def files(self, sample: str) -> list[EventFile]: ...


class Runtime(Protocol):
    workers: int
    progress: Progress

    def table(self, sample: str) -> Table: ...

    def store(self, sample: str, table: Table) -> None: ...

    def columns(self, sample: str) -> list[str]:
        """Those that later steps read."""

    def fitted(self, fit: str) -> tuple[BoundFit, Events, list[float]]:
        """A fit that has run: bound, with its samples, and where it ended."""


class Step(ABC):
    result_names: list[str]

    @abstractmethod
    def identity(self) -> Any:
        """Its own definition, as plain data, for the cache."""

    @abstractmethod
    def run(self, runtime: Runtime) -> Outcome: ...


class SampleStep(Step):
    def __init__(self, name: str, analysis: Analysis, context: Surroundings) -> None:
        self.result_names = []
        self._spec, self._seed, self._context = analysis.samples[name], analysis.seed, context
        self._files = context.files(name) if self._spec.file else []
        self.generation = Generation(name, self._spec, context) if self._spec.generate else None
        with at("samples", name, "from"):
            parents = {parent: context.recipe(parent) for parent in self._spec.from_ or {}}
        origins = [Origin(file.label, list(file.columns)) for file in self._files]
        origins += [Origin(f"sample '{n}'", recipe.columns) for n, recipe in parents.items()]
        if self.generation:
            origins.append(Origin(f"the generated sample '{name}'", self.generation.columns))
        with at("samples", name, "sweights"):
            self._sweights = SWeights(self._spec, context) if self._spec.sweights else None
        self.recipe = Recipe(
            *(name, self._spec, Scope(context), origins, parents),
            bounds=self.generation.bounds if self.generation else (),
            sweights=self._sweights.columns if self._sweights else (),
            separated_by=self._sweights.observables if self._sweights else (),
        )

    def identity(self) -> Any:
        files = [[str(file.path), file.tree, fingerprint(file.path)] for file in self._files]
        return [written(self._spec), files, self._seed if self.generation else None]

    def run(self, runtime: Runtime) -> Outcome:
        recipe, warnings = self.recipe, list[str]()
        wanted = runtime.columns(recipe.name)
        if self.generation:
            rng = stream(self._seed, "samples", recipe.name)
            events = Events(self._context.recipe, runtime.table)
            generated, warnings = self.generation.run(events, rng, runtime.progress)
            chunks, total = iter([generated]), generated.events
            wanted = list(dict.fromkeys([*generated.columns, *recipe.own, *wanted]))
        elif self._files:
            chunks = self._read(recipe.inputs(wanted))
            counts = [file.events for file in self._files]
            total = 0 if None in counts else sum(count or 0 for count in counts)
        else:
            chunks, total = self._inherited(runtime, recipe.inputs(wanted)), 0
        if self._sweights:
            (whole,) = chunks
            with at(*recipe.place, "sweights"):
                fitted = self._sweights.added(whole, *runtime.fitted(self._sweights.fit))
            chunks = iter([fitted])
            if left := whole.events - fitted.events:
                warnings.append(
                    f"Events outside the fit's ranges have no sWeight, and are left out: {left:,}."
                )
        with runtime.progress.task(f"selecting {recipe.name}", total or None) as advance:
            table, outcome = select(recipe, chunks, wanted, advance)
        runtime.store(recipe.name, table)
        return replace(outcome, warnings=[*warnings, *outcome.warnings])

    def _read(self, columns: list[str]) -> Iterator[Table]:
        for file in self._files:
            with at(*self.recipe.place, "file"):
                yield from file.chunks(columns)

    def _inherited(self, runtime: Runtime, columns: list[str]) -> Iterator[Table]:
        for parent, share in self.recipe.shares.items():
            table = runtime.table(parent)
            weights = table.weights if share == 1 else share * table.weights_or_ones()
            yield replace(table, columns={n: table.columns[n] for n in columns}, weights=weights)


class ModelStep(Step):
    def __init__(self, name: str, analysis: Analysis, context: Surroundings) -> None:
        self._evaluation = Evaluation(name, context)
        self.result_names = self._evaluation.result_names

    def identity(self) -> Any:
        return None  # the model is among the definitions that it asked for

    def run(self, runtime: Runtime) -> Outcome:
        return self._evaluation.run()


class FitStep(Step):
    def __init__(self, name: str, analysis: Analysis, context: Surroundings) -> None:
        self.fit = BoundFit(name, analysis.fits[name], context)
        self.result_names = self.fit.result_names
        self._seed, self._context = analysis.seed, context

    def identity(self) -> Any:
        fitted = self.fit.spec.model_copy(update={"plots": {}})
        return [written(fitted), self._seed if fitted.starts else None]

    def events(self, runtime: Runtime) -> Events:
        return Events(self._context.recipe, runtime.table, self.fit.spec.outside == "drop")

    def run(self, runtime: Runtime) -> Outcome:
        return run_fit(
            self.fit, self.events(runtime), self._seed, runtime.workers, runtime.progress
        )

    def check(self, runtime: Runtime, build: bool) -> list[str]:
        """All that `run` would refuse or warn of before minimising. Without `build`, the part
        that needs no other fit's results."""
        events = self.events(runtime)
        data = [data_of(category, events) for category in self.fit.categories]
        remarks = Engine(self.fit, events, data=data).remarks() if build else []
        return [*events.warnings, *remarks]


class MeasurementStep(Step):
    def __init__(self, name: str, analysis: Analysis, context: Surroundings) -> None:
        self.result_names, self._spec = [name], analysis.measurements[name]
        self._bound = (
            Efficiency(name, self._spec, context)
            if self._spec.value is None
            else BoundMeasurement(name, analysis.measurements, context)
        )

    def identity(self) -> Any:
        return written(self._spec)

    def run(self, runtime: Runtime) -> Outcome:
        if isinstance(self._bound, Efficiency):
            return self._bound.run(runtime.table)
        return self._bound.run(lambda fit: at_minimum(*runtime.fitted(fit)), runtime.progress)


class ToyStep(Step):
    def __init__(self, name: str, analysis: Analysis, context: Surroundings) -> None:
        self._name, self._spec, self._seed = name, analysis.toys[name], analysis.seed
        with at("toys", name, "fit"):
            self._followed = context.fit(self._spec.fit).varying_names
        self.result_names = [f"{name}.{each}.{key}" for each in self._followed for key in SUMMARIES]

    def identity(self) -> Any:
        return [written(self._spec), self._seed]

    def run(self, runtime: Runtime) -> Outcome:
        experiments = Experiments(*runtime.fitted(self._spec.fit))
        count = self._spec.count
        return run_toys(
            self._name, count, experiments, self._followed, self._seed, runtime.progress
        )


KINDS: dict[str, Callable[[str, Analysis, Surroundings], Step]] = {
    "samples": SampleStep,
    "models": ModelStep,
    "fits": FitStep,
    "measurements": MeasurementStep,
    "toys": ToyStep,
}
