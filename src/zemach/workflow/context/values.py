"""The values and results that a step can name."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from zemach.core.errors import InputError, UnknownNameError, listed, suggestion
from zemach.parameters.plugins import Plugin
from zemach.parameters.space import Estimate
from zemach.parameters.specs import Slot
from zemach.parameters.unknown import Unknown
from zemach.parameters.values import Input
from zemach.reconstruction.summary import RESULTS
from zemach.workflow.context.planned import KnownResults, PlannedStep, StepGraph
from zemach.workflow.steps.fits import ModelStep
from zemach.workflow.steps.limits import is_profile

_WITH_RESULTS = (
    "classifiers",
    "optimisations",
    "models",
    "fits",
    "measurements",
    "comparisons",
    "alternatives",
    "toys",
    "limits",
)


@dataclass
class BaseStepContext:
    """The `ValueContext` of a step, which notes in `planned` all that the step asks for."""

    plan: StepGraph
    planned: PlannedStep
    #: The run, or None while the plan is made. Every result is then `Unknown`.
    run: KnownResults | None = None

    def _needs(self, step: str) -> Any:
        """Return another step, and note that this one depends on it."""
        planned = self.plan.planned(step)
        self.planned.upstream[step] = None
        return self.run.bound(step) if self.run else planned.step

    def _note(self, key: str) -> None:
        """Note that the step depends on the entry of `Plan.definition` with this key."""
        self.planned.definitions[key] = self.plan.definition(key)

    def _entry(self, section: str, name: str, noun: str) -> Any:
        """Return the step of an entry of the file as `_needs` does, or refuse an unknown name."""
        if name not in (known := getattr(self.plan.analysis, section)):
            raise UnknownNameError(f"there is no {noun} '{name}'.{suggestion(name, known)}")
        return self._needs(f"{section}.{name}")

    def move(self, kind: str, name: str) -> Any:
        """Return the entry of `Plan.moves` for this kind and name, or 0, and note the use."""
        self.planned.uses[kind, name] = None
        if move := self.plan.moves.get((kind, name), 0.0):
            self.planned.moves[kind, name] = move
        return move

    def slot(self, name: str) -> Slot | None:
        if (slot := self.plan.slots.get(name)) is not None:
            self._note(f"value {name}")
        return slot

    def offset(self, value: Input) -> float:
        """Return by how many errors an input is moved. A measurement's statistical one is not."""
        step = self.planned.name
        stays = value.statistical and (step.startswith("measurements.") or is_profile(step))
        return (
            0.0
            if stays or value not in self.plan.labels
            else self.move("input", self.plan.labels[value][0])
        )

    def has_result(self, name: str) -> bool:
        return name in self.plan.planned(f"fits.{name.partition('.')[0]}").step.result_names

    def fixed(self, name: str, in_model: bool = False) -> float:
        value = self._stored(name).value
        if not self.planned.name.startswith("fits."):
            return value
        return value + self.move("model" if in_model else "fits", name)

    def _section(self, name: str) -> str | None:
        """Return the section of the step that a result's name starts with, or None."""
        head, analysis = name.partition(".")[0], self.plan.analysis
        # A sample may share its name with another step, and candidates have columns with dots.
        # So a name is a sample's result only if it ends like one.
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

    def has_decay_time(self) -> bool:
        self._note("decay_time")
        return self.planned.definitions["decay_time"]

    def rows(self, table: str) -> list[str] | None:
        spec = self.plan.analysis.tables.get(table)
        if spec is not None:
            self._note(f"rows {table}")
        return list(spec.rows) if spec else None

    def result(self, name: str) -> Estimate:
        estimate = self._stored(name)
        self.planned.with_errors[name] = f"{self._section(name)}.{name.partition('.')[0]}"
        return self.run.decorrelated(self.planned.name, estimate) if self.run else estimate

    def _stored(self, name: str) -> Estimate:
        """Return a result as its step stored it, with sources that may still be correlated."""
        head, section = name.partition(".")[0], self._section(name)
        if head in self.plan.analysis.tables:
            cells = [key for key in self.plan.slots if key.startswith(f"{head}.")]
            raise UnknownNameError(
                f"there is no '{name}'. A cell is TABLE.ROW.COLUMN, and TABLE.COLUMN stands inside "
                f"sum().{suggestion(name, cells)}"
            )
        if section is None:
            steps = [n for each in _WITH_RESULTS for n in getattr(self.plan.analysis, each)]
            raise UnknownNameError(f"there is no fit or model '{head}'.{suggestion(head, steps)}")
        if section == "limits" and self.planned.name != "report":
            raise InputError(
                f"'{name}' is a limit, which is set after all else. To convert it, write the "
                "formula as a measurement, and set the limit on that."
            )
        step = f"{section}.{head}"
        self.planned.upstream[step] = self.planned.results[name] = None
        if name not in (names := self.plan.planned(step).step.result_names):
            values = [key for key in self.plan.slots if key.startswith(f"{head}.")]
            raise UnknownNameError(f"there is no '{name}'.{suggestion(name, [*names, *values])}")
        if name in self.plan.steps[step].step.interval_ends and self.planned.name != "report":
            raise InputError(
                f"'{name}' is the end of an interval. To convert it, write the formula as a "
                "measurement, with 'interval: true' and 'levels'."
            )
        if isinstance(model := self.plan.steps[step].step, ModelStep):
            self.warn_of_starts(name, model.floating)
        return self.run.estimate(step, name) if self.run else Estimate(Unknown())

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
