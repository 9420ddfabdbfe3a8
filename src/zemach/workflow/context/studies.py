"""The context of alternatives, toys, systematics and limits, which see more than other steps do."""

from __future__ import annotations

from typing import Any

from zemach.config.patches import value_at
from zemach.fits.bound import BoundFit
from zemach.parameters.decorrelation import sources_of
from zemach.parameters.kinds import ResultKind
from zemach.parameters.values import Formula
from zemach.studies.limits.quantity import LimitQuantity
from zemach.studies.measurements.propagation import BoundMeasurement
from zemach.studies.variations import Variation
from zemach.workflow.context.models import StepContext
from zemach.workflow.context.planned import PlannedStep
from zemach.workflow.steps.limits import profile_step


class StudyStepContext(StepContext):
    """The `StudyContext` of a study, which can also plan variations of the analysis."""

    def sources(self, name: str) -> list[str]:
        return list(sources_of(self._stored(name)))

    def study(self, section: str, name: str) -> Any:
        return self._entry(section, name, {"toys": "toy study"}.get(section, "alternative")).study

    def quantity(self, limit: str) -> LimitQuantity:
        return self._needs(profile_step(limit)).quantity

    def all_systematics(self) -> list[str]:
        steps = [name for name in self.plan.names if name.startswith("systematics.")]
        self.planned.upstream |= dict.fromkeys(steps)
        return steps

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
        return StepContext(self.plan.variant(variation), PlannedStep("")).fit(fit)

    def written_at(self, path: str) -> Any:
        return value_at(self.plan.written, path)

    def input_places(self) -> dict[str, str]:
        return dict(self.plan.labels.values())

    def measurements_of(self, fit: str) -> list[BoundMeasurement]:
        specs = self.plan.analysis.measurements

        def reached(name: str, seen: tuple[str, ...]) -> set[str]:
            """Return the steps that a value names, also through parameters and measurements."""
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
        # A measurement propagates its own inputs, but not those behind an efficiency or a model.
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

    def kind(self, name: str) -> ResultKind:
        head, _, rest = name.partition(".")
        analysis = self.plan.analysis
        fit = analysis.alternatives[head].fit if head in analysis.alternatives else head
        step: Any = self.plan.steps[f"fits.{fit}"].step if fit in analysis.fits else None
        return step.fit.kinds.get(rest, ResultKind.VALUE) if step else ResultKind.VALUE
