"""The analysis as one step sees it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from zemach.config.patches import value_at
from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place, listed, suggestion
from zemach.fits.bound import BoundFit
from zemach.io.base import EventFile
from zemach.parameters.decorrelation import sources_of
from zemach.parameters.plugins import Plugin
from zemach.parameters.scope import Scope
from zemach.parameters.space import Estimate
from zemach.parameters.specs import Slot
from zemach.parameters.values import Formula, Input
from zemach.pdfs.base import ModelSpec
from zemach.phasespace.base import PhaseSpace
from zemach.reconstruction.lists import ParticleList
from zemach.reconstruction.summary import RESULTS
from zemach.samples.classifiers import Classifier
from zemach.samples.columns import SampleDefinition
from zemach.studies.measurements.propagation import BoundMeasurement
from zemach.studies.variations import Variation
from zemach.workflow.steps import GeneratorStep, ModelStep, Step

if TYPE_CHECKING:
    from zemach.workflow.plan import Plan

_WITH_RESULTS = (
    "classifiers",
    "optimisations",
    "models",
    "fits",
    "measurements",
    "comparisons",
    "alternatives",
    "toys",
)


@dataclass
class Planned:
    """A step bound with NaN for every result, and all that it turned out to depend on."""

    name: str
    step: Step = field(init=False)
    definitions: dict[str, Any] = field(default_factory=dict)
    upstream: dict[str, None] = field(default_factory=dict)
    #: The columns that it reads, by sample.
    reads: dict[str, list[str]] = field(default_factory=dict)
    #: What a variation could move for it: the kind of use, and the name.
    uses: dict[tuple[str, str], None] = field(default_factory=dict)
    #: The results of other steps that it uses.
    results: dict[str, None] = field(default_factory=dict)
    #: Those of them whose errors it uses too, each with its step.
    with_errors: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    key: str = ""
    stem: str = ""  # the key without the step's extent


@dataclass
class StepContext:
    """It notes what the step asks for."""

    plan: Plan
    planned: Planned
    #: Where results come from once the step really runs, and bound steps likewise.
    estimate: Callable[[str, str], Estimate] | None = None
    bound: Callable[[str], Step] | None = None
    #: Puts a result in terms of errors that are independent among all that the step uses.
    decorrelate: Callable[[Estimate], Estimate] = lambda estimate: estimate

    @property
    def varied(self) -> bool:
        return self.plan.nominal is not None

    def _needs(self, step: str) -> Any:
        planned = self.plan.planned(step)
        self.planned.upstream[step] = None
        return self.bound(step) if self.bound else planned.step

    def _note(self, key: str) -> None:
        self.planned.definitions[key] = self.plan.definition(key)

    def move(self, kind: str, name: str) -> Any:
        self.planned.uses[kind, name] = None
        if move := self.plan.moves.get((kind, name), 0.0):
            self.planned.definitions[f"moved {kind} {name}"] = move
        return move

    def seed(self) -> int:
        self._note("seed")
        return self.plan.analysis.seed

    def random_starts(self, fit: str) -> int:
        self.move("origin", fit)
        return (self.move("searched", fit) or [0])[0]

    def slot(self, name: str) -> Slot | None:
        if (slot := self.plan.slots.get(name)) is not None:
            self._note(f"value {name}")
        return slot

    def offset(self, value: Input) -> float:
        stays = value.statistical and self.planned.name.startswith("measurements.")
        return (
            0.0
            if stays or value not in self.plan.labels
            else self.move("input", self.plan.labels[value][0])
        )

    def fixed(self, name: str, in_model: bool = False) -> float:
        value = self._stored(name).value
        if not self.planned.name.startswith("fits."):
            return value
        return value + self.move("model" if in_model else "fits", name)

    def moved(self, result: str) -> float:
        return self.move("measurements", result)

    def _section(self, name: str) -> str | None:
        head, analysis = name.partition(".")[0], self.plan.analysis
        # Samples have names of their own, and candidates have columns with dots.
        counted = (
            name.rpartition(".")[2] in RESULTS and head in analysis.samples and analysis.events
        )
        owners = (s for s in _WITH_RESULTS if head in getattr(analysis, s))
        return "samples" if counted else next(owners, None)

    def claims(self, name: str) -> bool:
        analysis = self.plan.analysis
        if "." not in name:
            return name in analysis.parameters or name in analysis.measurements
        return bool(self._section(name)) or name.partition(".")[0] in analysis.tables

    def rows(self, table: str) -> list[str] | None:
        spec = self.plan.analysis.tables.get(table)
        if spec is not None:
            self._note(f"rows {table}")
        return list(spec.rows) if spec else None

    def _entry(self, section: str, name: str, noun: str) -> Any:
        if name not in (known := getattr(self.plan.analysis, section)):
            raise InputError(f"there is no {noun} '{name}'.{suggestion(name, known)}")
        return self._needs(f"{section}.{name}")

    def fit(self, name: str) -> BoundFit:
        return self._entry("fits", name, "fit").fit

    def slices(self, fit: str) -> tuple[str, Array] | None:
        found = self.fit(fit).categories[0].slice if fit in self.plan.analysis.fits else None
        return found[:2] if found else None

    def key(self, step: str) -> str:
        return self.plan.planned(step).key

    def result(self, name: str) -> Estimate:
        estimate = self._stored(name)
        self.planned.with_errors[name] = f"{self._section(name)}.{name.partition('.')[0]}"
        return self.decorrelate(estimate)

    def sources(self, name: str) -> list[str]:
        return list(sources_of(self._stored(name)))

    def _stored(self, name: str) -> Estimate:
        head, section = name.partition(".")[0], self._section(name)
        if head in self.plan.analysis.tables:
            cells = [key for key in self.plan.slots if key.startswith(f"{head}.")]
            raise InputError(
                f"there is no '{name}'. A cell is TABLE.ROW.COLUMN, and TABLE.COLUMN stands inside "
                f"sum().{suggestion(name, cells)}"
            )
        if section is None:
            steps = [n for each in _WITH_RESULTS for n in getattr(self.plan.analysis, each)]
            raise InputError(f"there is no fit or model '{head}'.{suggestion(head, steps)}")
        step = f"{section}.{head}"
        self.planned.upstream[step] = self.planned.results[name] = None
        if name not in (names := self.plan.planned(step).step.result_names):
            values = [key for key in self.plan.slots if key.startswith(f"{head}.")]
            raise InputError(f"there is no '{name}'.{suggestion(name, [*names, *values])}")
        if isinstance(model := self.plan.steps[step].step, ModelStep):
            self.warn_of_starts(name, model.floating)
        return self.estimate(step, name) if self.estimate else Estimate(np.nan)

    def warn_of_starts(self, name: str, floating: list[str]) -> None:
        if floating:
            warning = (
                f"'{name}' is taken at the start values of {listed(floating, 3)}, and is no result "
                f"of a fit. For the fitted one, write FIT.{name} with the name of the fit."
            )
            self.planned.warnings[warning] = None

    def plugin(self, name: str, kind: str) -> Plugin:
        known = {n: each for n, each in self.plan.document.plugins.items() if each.kind == kind}
        if name not in known:
            hint = suggestion(name, known) or " Give its file with --plugin."
            raise InputError(f"no function '{name}' has @zemach.{kind}.{hint}")
        self._note(f"plugin {name}")
        return known[name]

    def parameter_names(self) -> list[str]:
        return [*self.plan.analysis.parameters, *self.plan.analysis.measurements]

    def model(self, name: str) -> ModelSpec | None:
        if (spec := self.plan.analysis.models.get(name)) is not None:
            self._note(f"models {name}")
            if type(spec).__name__ in self.plan.document.plugins:
                self._note(f"plugin {type(spec).__name__}")
        return spec

    def model_names(self) -> list[str]:
        return list(self.plan.analysis.models)

    def fitted_models(self, fit: str) -> list[str] | None:
        return self.fit(fit).models if fit in self.plan.analysis.fits else None

    def known_sample(self, sample: str, place: Place) -> None:
        if sample not in (samples := self.plan.analysis.samples):
            raise InputError(f"there is no sample '{sample}'.{suggestion(sample, samples)}", place)

    def recipe(self, sample: str) -> SampleDefinition:
        return self._entry("samples", sample, "sample").recipe

    def generator(self, sample: str) -> GeneratorStep:
        return self._needs(f"generators.{sample}")

    def keep(self, sample: str, columns: list[str]) -> None:
        self.planned.reads[sample] = list(
            dict.fromkeys(self.planned.reads.get(sample, []) + columns)
        )

    def files(self, name: str, section: str = "samples") -> list[EventFile]:
        return self.plan.files(name, section)

    def entry(self, section: str, name: str) -> Any:
        if name not in (known := getattr(self.plan.analysis, section)):
            raise InputError(f"'{section}' has no '{name}'.{suggestion(name, known)}")
        self._note(f"{section} {name}")
        return known[name]

    def listed(self, sample: str) -> ParticleList | None:
        return self._entry("samples", sample, "sample").listed

    def classifier(self, name: str) -> Classifier:
        return self._entry("classifiers", name, "classifier").study

    def phase_spaces(self) -> list[PhaseSpace]:
        self._note("phase_spaces")
        return self.all_phase_spaces()

    def all_phase_spaces(self) -> list[PhaseSpace]:
        found = (m.phase_space(Scope(self), name) for name, m in self.plan.analysis.models.items())
        return [space for space in found if space]

    def study(self, section: str, name: str) -> Any:
        return self._entry(section, name, {"toys": "toy study"}.get(section, "alternative")).study

    def affected(self, variation: Variation) -> list[str]:
        plan = self.plan.variant(variation)
        columns = plan.columns()
        for name in plan.needed(plan.changed):
            section, _, label = name.partition(".")
            if plan.shares(name) or name in plan.changed:
                self.planned.upstream[self.plan.planned(name).name] = None
            if plan.shares(name) and section == "samples":
                self.keep(label, columns[label])
            if not plan.shares(name):
                self.planned.results |= plan.steps[name].results
        known = self.planned.definitions.setdefault("variations", [])
        known.append([plan.steps[name].key for name in plan.changed])
        for name, cause in plan.lost.items():
            self.planned.warnings[f"Under '{variation.label}', {name} has no value: {cause}"] = None
        return plan.changed

    def fit_under(self, variation: Variation, fit: str) -> BoundFit:
        return StepContext(self.plan.variant(variation), Planned("")).fit(fit)

    def written_at(self, path: str) -> Any:
        return value_at(self.plan.written, path)

    def input_places(self) -> dict[str, str]:
        return dict(self.plan.labels.values())

    def measurements_of(self, fit: str) -> list[BoundMeasurement]:
        specs = self.plan.analysis.measurements

        def reached(name: str, seen: tuple[str, ...]) -> set[str]:
            """The steps that it names, also by way of parameters and other measurements."""
            slot = self.plan.slots.get(name)
            value = slot.value if slot else specs[name].value if name in specs else None
            if name in seen or not isinstance(value, Formula):
                return {name.partition(".")[0]}
            return {step for each in value.tree.names for step in reached(each, (*seen, name))}

        toys = set(self.plan.analysis.toys)
        own = [name for name in specs if fit in (steps := reached(name, ())) and not steps & toys]
        bound = [self._needs(f"measurements.{name}").bound for name in own]
        return [measurement for measurement in bound if measurement.uses(fit)]

    def fixed_in_fits(self) -> tuple[list[str], list[str]]:
        steps, inputs, results = self.plan.steps, dict[str, None](), dict[str, None]()
        specs = self.plan.analysis.measurements
        todo, seen = [name for name in steps if name.startswith("fits.")], set[str]()
        # A measurement follows its own inputs, but not those behind an efficiency or a model.
        todo += [f"measurements.{name}" for name, spec in specs.items() if spec.passed]
        todo += [
            s
            for n in specs
            for s in steps[f"measurements.{n}"].upstream
            if s.startswith(("models.", "samples."))
        ]
        while todo:
            if (name := todo.pop(0)) in seen:
                continue
            seen.add(name)
            inputs |= {label: None for kind, label in steps[name].uses if kind == "input"}
            fixed = [result for kind, result in steps[name].uses if kind == "fits"]
            results |= {each: None for each in fixed if self._section(each) != "models"}
            todo += [f"{self._section(each)}.{each.partition('.')[0]}" for each in fixed]
            follows = (
                ("samples.", "measurements.") if name.startswith("measurements.") else "samples."
            )
            todo += [other for other in steps[name].upstream if other.startswith(follows)]
            todo += [other for other in steps[name].upstream if other.startswith("classifiers.")]
        return list(inputs), list(results)
