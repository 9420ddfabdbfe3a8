"""The graph of steps: binds each once, without numbers, to learn what it needs."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from zemach.config.analysis import Analysis, understood
from zemach.config.document import Document
from zemach.core.errors import InputError, Place, at, suggestion
from zemach.core.parameters import Estimate
from zemach.core.scope import Scope
from zemach.core.specs import Slot, slots, written
from zemach.core.version import __version__
from zemach.io.base import EventFile
from zemach.io.files import find, fingerprint, open_file
from zemach.models.base import ModelSpec
from zemach.models.dalitz.spec import Dalitz
from zemach.physics.plot import Plot
from zemach.studies.fit_binding import BoundFit
from zemach.studies.recipes import Recipe
from zemach.workflow.steps import KINDS, FitStep, SampleStep, Step


@dataclass
class Planned:
    """A step bound with NaN for every result, and all that it turned out to depend on."""

    name: str
    step: Step = field(init=False)
    definitions: dict[str, Any] = field(default_factory=dict)
    upstream: dict[str, None] = field(default_factory=dict)
    #: The columns that it reads, by sample.
    reads: dict[str, list[str]] = field(default_factory=dict)
    key: str = ""


class Plan:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.analysis: Analysis = understood(document.data)
        analysis = self.analysis
        self.slots = dict(slots(analysis.parameters, "", ("parameters",)))
        self.slots |= dict(slots(analysis.models, "", ("models",)))
        for name, table in analysis.tables.items():
            self.slots |= dict(table.slots(name, ("tables", name)))
        self.names = [
            f"{section}.{name}" for section in KINDS for name in getattr(analysis, section)
        ]
        #: In an order in which they can run.
        self.steps: dict[str, Planned] = {}
        self._binding: list[str] = []
        self._files: dict[str, list[EventFile]] = {}

    def planned(self, name: str) -> Planned:
        if name in self._binding:
            circle = " -> ".join([*self._binding[self._binding.index(name) :], name])
            raise InputError(f"these steps each need the next: {circle}.")
        if name not in self.steps:
            planned = Planned(name)
            self._binding.append(name)
            planned.step = self.bound(planned, View(self, planned))
            self._binding.pop()
            keys = {other: self.steps[other].key for other in planned.upstream}
            planned.key = digest([name, planned.step.identity(), planned.definitions, keys])
            self.steps[name] = planned
        return self.steps[name]

    def bound(self, planned: Planned, view: View) -> Step:
        section, _, name = planned.name.partition(".")
        with at(section, name):
            return KINDS[section](name, self.analysis, view)

    def complete(self) -> list[str]:
        """Plan every step. Gives warnings about the file as a whole."""
        for name in self.names:
            self.planned(name)
        used = {key for planned in self.steps.values() for key in planned.definitions}
        unused = [name for name in self.analysis.parameters if f"value {name}" not in used]
        for name in unused:
            Scope(View(self, Planned(name))).value(name)  # refuses a broken one all the same
        return [f"parameters.{name}: Nothing uses it." for name in unused]

    def selected(self, only: Iterable[str]) -> list[str]:
        """The steps named, whole sections too, and all that they need. All, if none is named."""
        wanted = set()
        for each in only:
            found = [name for name in self.names if each in (name, name.partition(".")[0])]
            if not found:
                near = [name for name in self.names if name.partition(".")[2] == each]
                hint = f" Did you mean '{near[-1]}'?" if near else suggestion(each, self.names)
                raise InputError(f"the file has no such step.{hint}", origin=f"--only {each}")
            wanted.update(found)
        for name in reversed(self.steps):
            if name in wanted:
                wanted.update(self.steps[name].upstream)
        return [name for name in self.steps if name in wanted or not wanted]

    def columns(self) -> dict[str, list[str]]:
        """What to keep of each sample: only what some step reads."""
        kept: dict[str, set[str]] = {name: set() for name in self.analysis.samples}
        for planned in reversed(self.steps.values()):
            for sample, columns in planned.reads.items():
                kept[sample].update(columns)
            if isinstance(planned.step, SampleStep):
                recipe = planned.step.recipe
                for parent in recipe.parents:
                    kept[parent].update(recipe.inputs(kept[recipe.name]))
        return {name: sorted(columns) for name, columns in kept.items()}

    def files(self, sample: str) -> list[EventFile]:
        if sample not in self._files:
            spec, place = self.analysis.samples[sample], ("samples", sample, "file")
            # A path typed at the prompt may well be meant from the working folder.
            typed = any(
                self.document.patch_at((*place, i + 1)) for i in range(len(spec.file or []))
            )
            with at(*place):
                paths = find(spec.file or [], [self.document.folder, *[Path.cwd()] * typed])
            with at(*place[:2], "tree" if spec.tree else "file"):
                self._files[sample] = [open_file(path, spec.tree) for path in paths]
        return self._files[sample]

    def inputs(self) -> dict[str, list[int]]:
        paths = [file.path for files in self._files.values() for file in files]
        return {str(path): fingerprint(path) for path in paths}

    def resolved(self) -> dict[str, Any]:
        """A file that gives the same numbers wherever it is put, with nothing left to defaults."""
        data = written(self.analysis)
        for name, files in self._files.items():
            data["samples"][name]["file"] = [str(file.path) for file in files]
            if len(trees := {file.tree for file in files}) == 1 and None not in trees:
                data["samples"][name]["tree"] = trees.pop()
        return {key: value for key, value in data.items() if value != ""}


@dataclass
class View:
    """The analysis as one step sees it. It notes what the step asks for."""

    plan: Plan
    planned: Planned
    #: Where results come from once the step really runs, and bound samples likewise.
    estimate: Callable[[str, str], Estimate] | None = None
    sample_step: Callable[[str], SampleStep] | None = None

    def _needs(self, step: str) -> Step:
        planned = self.plan.planned(step)
        self.planned.upstream[step] = None
        return planned.step

    def slot(self, name: str) -> Slot | None:
        if (slot := self.plan.slots.get(name)) is not None:
            self.planned.definitions[f"value {name}"] = slot.value.written
        return slot

    def _section(self, name: str) -> str | None:
        head, analysis = name.partition(".")[0], self.plan.analysis
        return next(
            (s for s in KINDS if s in analysis.named and head in getattr(analysis, s)), None
        )

    def claims(self, name: str) -> bool:
        analysis = self.plan.analysis
        if "." not in name:
            return name in analysis.parameters or name in analysis.measurements
        return bool(self._section(name)) or name.partition(".")[0] in analysis.tables

    def rows(self, table: str) -> list[str] | None:
        spec = self.plan.analysis.tables.get(table)
        if spec is not None:
            self.planned.definitions[f"rows {table}"] = list(spec.rows)
        return list(spec.rows) if spec else None

    def fit(self, name: str) -> BoundFit:
        if name not in (fits := self.plan.analysis.fits):
            raise InputError(f"there is no fit '{name}'.{suggestion(name, fits)}")
        step = self._needs(f"fits.{name}")
        assert isinstance(step, FitStep)
        return step.fit

    def result(self, name: str) -> Estimate:
        head, section = name.partition(".")[0], self._section(name)
        if head in self.plan.analysis.tables:
            cells = [key for key in self.plan.slots if key.startswith(f"{head}.")]
            raise InputError(
                f"there is no '{name}'. A cell is TABLE.ROW.COLUMN, and TABLE.COLUMN stands inside "
                f"sum().{suggestion(name, cells)}"
            )
        if section is None:
            steps = [n.partition(".")[2] for n in self.plan.names if not n.startswith("samples.")]
            raise InputError(f"there is no fit or model '{head}'.{suggestion(head, steps)}")
        names = self._needs(f"{section}.{head}").result_names
        if name not in names:
            values = [key for key in self.plan.slots if key.startswith(f"{head}.")]
            raise InputError(f"there is no '{name}'.{suggestion(name, [*names, *values])}")
        return self.estimate(f"{section}.{head}", name) if self.estimate else Estimate(np.nan)

    def parameter_names(self) -> list[str]:
        return [*self.plan.analysis.parameters, *self.plan.analysis.measurements]

    def model(self, name: str) -> ModelSpec | None:
        if (spec := self.plan.analysis.models.get(name)) is not None:
            self.planned.definitions[f"model {name}"] = written(spec)
        return spec

    def model_names(self) -> list[str]:
        return list(self.plan.analysis.models)

    def fitted_models(self, fit: str) -> list[str] | None:
        return self.fit(fit).models if fit in self.plan.analysis.fits else None

    def known_sample(self, sample: str, place: Place) -> None:
        if sample not in (samples := self.plan.analysis.samples):
            raise InputError(f"there is no sample '{sample}'.{suggestion(sample, samples)}", place)

    def recipe(self, sample: str) -> Recipe:
        self.known_sample(sample, ())
        step = self._needs(f"samples.{sample}")
        assert isinstance(step, SampleStep)
        return (self.sample_step(sample) if self.sample_step else step).recipe

    def keep(self, sample: str, columns: list[str]) -> None:
        self.planned.reads[sample] = list(
            dict.fromkeys(self.planned.reads.get(sample, []) + columns)
        )

    def files(self, sample: str) -> list[EventFile]:
        return self.plan.files(sample)

    def plot(self, place: Place) -> Plot:
        models = self.plan.analysis.models
        plots = [m.plot(Scope(self), name) for name, m in models.items() if isinstance(m, Dalitz)]
        if len(set(map(repr, plots))) != 1:
            raise InputError(
                "these models span a Dalitz plot, but none says of which decay, and the file has "
                f"{'Dalitz models of several' if plots else 'no Dalitz model'}. Multiply by one: "
                "'model: [NAME, flat]', where 'flat' is a Dalitz model with a constant term.",
                place,
            )
        self.planned.definitions["plot"] = [repr(plots[0]), plots[0].names]
        return plots[0]


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps([_code(), content]).encode()).hexdigest()[:24]


@cache
def _code() -> str:
    """The version, and the source too, which changes between versions in a checkout."""
    hasher = hashlib.sha256(__version__.encode())
    root = Path(__file__).parents[1]
    for path in sorted(p for suffix in ("py", "jinja") for p in root.rglob(f"*.{suffix}")):
        hasher.update(path.read_bytes())
    return hasher.hexdigest()
