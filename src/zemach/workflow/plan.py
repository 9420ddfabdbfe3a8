"""The graph of steps. Each step is bound once before any result is known, to learn what it needs.

A variation has a plan of its own, which takes every step that it leaves unchanged from the nominal
plan. Only the other steps are bound, and later run, again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any, TypeAlias

from zemach.backends.devices import CPU
from zemach.config.analysis import AnalysisSpec, validate
from zemach.config.document import Document
from zemach.core.errors import InputError, UnknownNameError, at, dotted, suggestion
from zemach.core.keys import digest
from zemach.core.messages import StepMessage, minor
from zemach.io.arrays import GIVEN
from zemach.io.base import EventFile
from zemach.io.friends import refuse_friends_that_are_samples
from zemach.parameters.scope import Scope
from zemach.parameters.specs import slots, written
from zemach.parameters.unknown import NotKnownYetError
from zemach.parameters.values import Input
from zemach.physics.particles import using_edition
from zemach.samples.classifiers import Classifier
from zemach.samples.comparisons import Comparison
from zemach.samples.optimisation import Optimisation
from zemach.studies.systematics.automatic import AUTOMATIC
from zemach.studies.variations import Variation
from zemach.workflow.context.models import StepContext
from zemach.workflow.context.planned import KnownResults, PlannedStep
from zemach.workflow.context.samples import SampleStepContext
from zemach.workflow.context.studies import StudyStepContext
from zemach.workflow.input_files import InputFiles
from zemach.workflow.steps import fits, limits, samples, studies
from zemach.workflow.steps.base import GeneratorStep, Step

#: The sections whose entries are steps, each with the class of its contexts and of its steps.
KINDS: dict[str, tuple[type[StepContext], Callable[[str, AnalysisSpec, Any], Step]]] = {
    "samples": (SampleStepContext, samples.SampleStep),
    "classifiers": (StepContext, partial(samples.SampleStudyStep, "classifiers", Classifier)),
    "optimisations": (StepContext, partial(samples.SampleStudyStep, "optimisations", Optimisation)),
    "models": (StepContext, fits.ModelStep),
    "fits": (StepContext, fits.FitStep),
    "measurements": (StepContext, fits.MeasurementStep),
    "profiles": (StepContext, limits.ProfileStep),
    "comparisons": (StepContext, partial(samples.SampleStudyStep, "comparisons", Comparison)),
    "alternatives": (StudyStepContext, studies.AlternativeStep),
    "toys": (StudyStepContext, studies.ToyStep),
    "systematics": (StudyStepContext, studies.SourceStep),
    "limits": (StudyStepContext, limits.LimitStep),
}
STUDIES = ("alternatives", "toys", "systematics", "limits")
#: The steps that a variation runs again unless it names others.
_VARIED = ("fits.", "measurements.", "profiles.")
#: Takes a new plan, a sample and a column, and selects the sample to return that column's values.
ValueReader: TypeAlias = Callable[["Plan", str, str], list[float]]


def _entries(section: str) -> str:
    """Return the section of the file whose entries the steps of this section are made from."""
    return "limits" if section == "profiles" else section


class Plan:
    """The steps of an analysis, or of one variation of it, and what each depends on."""

    def __init__(
        self,
        document: Document,
        nominal: Plan | None = None,
        variation: Variation | None = None,
        read_values: ValueReader | None = None,
        device: str = CPU,
    ) -> None:
        """`read_values` is needed by a fit that has a category for each value of a column."""
        self._read_values, self._values = read_values, dict[tuple[str, str], list[float]]()
        self.document, self.nominal, self.variation = document, nominal, variation
        #: Where the fits run. That changes their rounding, so it is part of their keys.
        self.device: str = nominal.device if nominal else device
        unpatched = nominal is not None and nominal.document is document
        self.analysis: AnalysisSpec = (
            nominal.analysis
            if nominal and unpatched
            else validate(document.data, document.plugins.values())
        )
        analysis = self.analysis
        self.written: dict[str, Any] = (
            nominal.written if nominal and unpatched else written(analysis)
        )
        self.slots = dict(slots(analysis.parameters, "", ("parameters",)))
        self.slots |= dict(slots(analysis.models, "", ("models",)))
        for name, table in analysis.tables.items():
            self.slots |= dict(table.slots(name, ("tables", name)))
        self.names = [
            f"{section}.{name}"
            for section in KINDS
            for name in getattr(analysis, _entries(section))
        ]
        #: The steps that are planned so far, in an order in which they can run.
        self.steps: dict[str, PlannedStep] = {}
        #: The fits and measurements that the variation makes run again.
        self.changed: list[str] = []
        #: The fits and measurements that have no value under the variation, each with the reason.
        self.lost: dict[str, str] = {}
        self.files: InputFiles = InputFiles(
            document, self.written, nominal.files if nominal else None
        )
        self._binding: list[str] = []
        self._variants: dict[str, Plan] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_variants": {}}

    @cached_property
    def labels(self) -> dict[Input, tuple[str, str]]:
        """For each `+-` input, the name of its source of systematic uncertainty, and its path."""
        found = list(self.slots.items())
        for section in ("events", "particles", "samples", "fits"):
            found += slots(getattr(self.analysis, section), "", (section,))
        for name, spec in self.analysis.measurements.items():
            found += slots(spec.value, name, ("measurements", name))
        return {
            s.value: (s.label(n), dotted(s.place)) for n, s in found if isinstance(s.value, Input)
        }

    @cached_property
    def moves(self) -> dict[tuple[str, str], Any]:
        """The changes that the variation makes besides its patch, by the kind of use and name."""
        if (variation := self.variation) is None:
            return {}
        kinds: dict[str, Any] = {
            "input": variation.inputs,
            "fits": variation.in_fits,
            "model": variation.in_fits if variation.in_models else {},
            "measurements": variation.in_measurements,
            "scaled": variation.scaled,
            "searched": {fit: [starts] for fit, starts in variation.searched.items()},
            "origin": variation.origins,
        }
        own = {(kind, name): move for kind, each in kinds.items() for name, move in each.items()}
        # An alternative that is refitted under another variation keeps the moves of that variation.
        outer = self.nominal.moves if self.nominal else {}
        return {use: m for use, m in outer.items() if use[0] not in ("searched", "origin")} | own

    def planned(self, name: str) -> PlannedStep:
        """Return a step, and plan it first if that is not done. Refuse a circle of steps."""
        if name in self._binding:
            circle = [
                s for s in self._binding[self._binding.index(name) :] if "generators." not in s
            ]
            raise InputError(
                f"these steps each need the next: {' -> '.join([*circle, circle[0]])}."
            )
        if name not in self.steps:
            self._binding.append(name)
            try:
                planned = self._unchanged(name) or self._made(name)
            finally:
                self._binding.pop()
            self.steps[name] = planned
        return self.steps[name]

    def _made(self, name: str) -> PlannedStep:
        """Bind a step and work out its cache key. Return the nominal step if that has this key."""
        before = self.nominal.steps.get(name) if self.nominal else None
        if before and self._moves_only_results and not name.startswith(STUDIES):
            planned = before.moved(self.moves)
            for other in planned.upstream:
                self.planned(other)
        else:
            planned = PlannedStep(name)
            planned.step = self.bound(planned)
        keys = {other: self.steps[other].key for other in planned.upstream}
        own = [planned.step.identity(), planned.definitions, list(planned.moves.items())]
        device = self.device if name.startswith(("models.", "fits.")) else None
        planned.stem = digest([name, *own, keys, device])
        planned.key = digest([planned.stem, planned.step.extent])
        return before if before and before.key == planned.key else planned

    @property
    def _moves_only_results(self) -> bool:
        """Whether the variation leaves alone all numbers that are known before anything has run.

        To plan a step again would then repeat the nominal binding, in which results are `Unknown`.
        """
        assert self.variation is not None
        return not (self.variation.patch or self.variation.inputs or self.variation.searched)

    def _unchanged(self, name: str) -> PlannedStep | None:
        """Return the nominal step if nothing that it asked for differs here, and else None."""
        section, _, label = name.partition(".")
        if self.nominal is None:
            return None
        if section == "generators":
            keys = ("generate", "generated_with", "generated_flavour")
            entries = [("samples", label, key) for key in keys]
            own = [
                place for place, _ in self.document.patches[len(self.nominal.document.patches) :]
            ]
            addressed = any(p[:3] == e[: len(p)] for p in own for e in entries)
            return None if addressed else self.nominal.planned(name)
        if name not in self.nominal.names:
            return None
        before = self.nominal.planned(name)
        if section in STUDIES:
            # A measurement may compare a fit with its alternative, so the two must move together.
            follows = section == "alternatives" and self.analysis.alternatives[label].set
            return None if follows else before
        same = (
            self.written[_entries(section)][label] == self.nominal.written[_entries(section)][label]
            and not any(use in self.moves for use in before.uses)
            and all(self.definition(key) == value for key, value in before.definitions.items())
            and all(
                self.exists(other) and self.planned(other) is self.nominal.steps[other]
                for other in before.upstream
            )
        )
        return before if same else None

    def exists(self, step: str) -> bool:
        """Tell whether the analysis has this step. Every sample has a generator step too."""
        return step.replace("generators.", "samples.") in self.names

    def shares(self, step: str) -> bool:
        """Tell whether this plan has taken the step unchanged from the nominal plan."""
        return (
            self.nominal is not None
            and step in self.steps
            and self.steps[step] is self.nominal.steps.get(step)
        )

    def definition(self, key: str) -> Any:
        """Return, as plain data, something other than a step that a step can depend on.

        The key is a kind and usually a name, such as "value mass", "models signal" or "seed".
        """
        kind, _, name = key.partition(" ")
        if kind == "value":
            return self.slots[name].value.written if name in self.slots else None
        if kind == "events" and name in self.analysis.events and self.analysis.events[name].file:
            files = [file.definition for file in self.files.of((kind, name))]
            return self.written[kind][name] | {"file": files}
        if kind == "limited":
            return any(each.fit == name for each in self.analysis.limits.values())
        if kind == "decay_time":
            return any(each.has_times for each in self.analysis.models.values())
        if kind == "plugin":
            return self.document.plugins[name].fingerprint
        if kind == "rows":
            return list(self.written.get("tables", {}).get(name, {}).get("rows", ()))
        if kind == "phase_spaces":
            with using_edition(self.analysis.particle_table):
                spaces = StepContext(self, PlannedStep("")).all_phase_spaces()
            return [[repr(space), list(map(space.label, space.columns))] for space in spaces]
        return self.written.get(kind, {}).get(name) if name else self.written.get(kind)

    def distinct_values(self, sample: str, column: str) -> list[float]:
        """Return the values that a column has in a sample. The names of results depend on them.

        A variation has the same categories as the nominal fit, also if it leaves one empty.
        """
        if self.nominal and f"samples.{sample}" in self.nominal.names:
            return self.nominal.distinct_values(sample, column)
        if (sample, column) not in self._values:
            if self._read_values is None:
                raise InputError("list the 'values' of the column.")
            self._values[sample, column] = self._read_values(Plan(self.document), sample, column)
        return self._values[sample, column]

    def bound(self, planned: PlannedStep, run: KnownResults | None = None) -> Step:
        """Bind a step, with the results of the run if there is one, and note what it asks for."""
        section, _, name = planned.name.partition(".")
        edition = using_edition(self.analysis.particle_table)
        planned.definitions["particle_table"] = self.definition("particle_table")
        if section == "generators":
            with at("samples", name), edition:
                return GeneratorStep(name, self.analysis, StepContext(self, planned, run))
        context, step = KINDS[section]
        with at(section, name), edition:
            try:
                return step(name, self.analysis, context(self, planned, run))
            except NotKnownYetError:
                raise InputError(
                    "a number here is needed before anything has run, so it cannot be the result "
                    "of another step. Write the number itself, or a parameter."
                ) from None

    def variant(self, variation: Variation) -> Plan:
        """Return the plan of a variation. Refuse one that makes the analysis invalid."""
        key = digest(asdict(variation) | {"label": "", "place": ()})
        if key not in self._variants:
            try:
                document = self.document
                for path, value in variation.patch.items():
                    document = document.patched(path, value, "")
                plan = Plan(document, self, variation)
                plan._find_changes(self, variation.targets)
            except InputError as error:
                where = f"{dotted(error.place)}: " if error.place else ""
                raise InputError(
                    f"with this change, {where}{error.cause}", variation.place
                ) from None
            self._variants[key] = plan
        return self._variants[key]

    def _find_changes(self, nominal: Plan, targets: tuple[str, ...]) -> None:
        """Fill `changed` and `lost` for the targets, or else for all fits and measurements."""
        for name in targets or [n for n in nominal.names if n.startswith(_VARIED)]:
            if name not in self.names:
                if targets:
                    raise InputError(f"{name} is gone.")
                self.lost[name] = "it is removed."
                continue
            try:
                self.planned(name)
            except InputError as error:
                # A measurement of a term has no value once that term is dropped.
                if not self._is_orphan(error, nominal):
                    raise
                self.lost[name] = error.cause
                continue
            if not self.shares(name):
                self.changed.append(name)

    def _is_orphan(self, error: InputError, nominal: Plan) -> bool:
        """Tell whether a step is refused only because the variation removed what it uses."""
        if error.place[:1] == ("alternatives",):  # Its patch no longer applies.
            return True
        if error.place[:1] not in [("measurements",), ("limits",)] or not isinstance(
            error, UnknownNameError
        ):
            return False
        section, label = str(error.place[0]), error.place[1]
        return bool(self.written[section][label] == nominal.written[section].get(label))

    def needed(self, wanted: Iterable[str]) -> list[str]:
        """Return these steps and all that they need, in an order in which they can run.

        A step that is shared with the nominal plan is included, but what it needs is not.
        """
        found = set(wanted)
        for name in reversed(self.steps):
            if name in found and not self.shares(name):
                found.update(self.steps[name].upstream)
        return [name for name in self.steps if name in found]

    def complete(self) -> list[StepMessage]:
        """Plan every step, and return the warnings from planning and about unused entries."""
        last = [name for name in self.names if name.startswith("limits.")]
        for name in (name for name in self.names if name not in last):
            self.planned(name)
        warnings = [
            StepMessage(n, w) for n, planned in self.steps.items() for w in planned.warnings
        ]
        if any(StudyStepContext(self, PlannedStep("")).fixed_in_fits()):
            self.names.append(f"systematics.{AUTOMATIC}")
            self.planned(self.names[-1])
        for name in last:  # A limit needs all systematic sources, the automatic ones too.
            self.planned(name)
        refuse_friends_that_are_samples(self.files.own)
        plans = [self, *self.variants()]
        used = {key for plan in plans for step in plan.steps.values() for key in step.definitions}
        unused = [name for name in self.analysis.parameters if f"value {name}" not in used]
        for name in unused:
            # An invalid parameter is refused even if nothing uses it.
            Scope(StepContext(self, PlannedStep(name))).value(name)
        idle = [f"parameters.{name}" for name in unused]
        for section in ("events", "particles"):
            idle += [
                f"{section}.{n}"
                for n in getattr(self.analysis, section)
                if f"{section} {n}" not in used
            ]
        return [*warnings, *(StepMessage(name, minor("Nothing uses it.")) for name in idle)]

    def selected(self, only: Iterable[str]) -> list[str]:
        """Return the named steps or sections and all that they need; all steps if none is named."""
        wanted = set()
        for each in only:
            found = [name for name in self.names if each in (name, name.partition(".")[0])]
            if not found:
                near = [name for name in self.names if name.partition(".")[2] == each]
                hint = f" Did you mean '{near[-1]}'?" if near else suggestion(each, self.names)
                raise InputError(f"the file has no such step.{hint}", origin=f"--only {each}")
            wanted.update(found)
        return self.needed(wanted or self.steps)

    def columns(self, more: Mapping[str, Iterable[str]] | None = None) -> dict[str, list[str]]:
        """Return the columns to keep of each sample: those that some step reads, and `more`."""
        kept = defaultdict(set, {sample: set(names) for sample, names in (more or {}).items()})
        for name, planned in reversed(self.steps.items()):
            if self.shares(name):
                continue
            for sample, columns in planned.reads.items():
                kept[sample].update(columns)
            if isinstance(planned.step, samples.SampleStep):
                definition = planned.step.definition
                for parent in definition.parents:
                    kept[parent].update(definition.inputs(kept[definition.name]))
        return {name: sorted(kept[name]) for name in self.analysis.samples}

    def inputs(self) -> dict[str, EventFile]:
        """Return the event files of this plan and its variations, by their paths."""
        opened = [files for plan in (self, *self.variants()) for files in plan.files.own.values()]
        return {str(f.path): f for files in opened for f in files if f.written != GIVEN}

    def variants(self) -> list[Plan]:
        """Return the plans of all variations that the studies have made."""
        return list(self._variants.values())

    def patched_by(self, patch: Mapping[str, Any]) -> Plan:
        """Return the plan of a variation that a study has made with this patch."""
        return next(
            p for p in self._variants.values() if p.variation and p.variation.patch == patch
        )
