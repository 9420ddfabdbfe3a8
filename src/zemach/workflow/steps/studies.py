"""The steps that run the analysis again under variations, and summarise the results."""

from __future__ import annotations

from typing import Any

from zemach.config.analysis import AnalysisSpec
from zemach.parameters.outcome import Outcome
from zemach.parameters.specs import written
from zemach.studies.alternatives.refits import Alternative
from zemach.studies.systematics.automatic import AUTOMATIC, AutomaticSources
from zemach.studies.systematics.kinds import KINDS
from zemach.studies.toys.study import ToyEnsemble, ToyStudy
from zemach.studies.toys.summary import summarised
from zemach.studies.variations import StudyContext, Variation
from zemach.workflow.steps.base import Runtime, Step


class AlternativeStep(Step):
    """The step for an entry of `alternatives`, which repeats a fit with changes and compares."""

    def __init__(self, name: str, analysis: AnalysisSpec, context: StudyContext) -> None:
        self.study = Alternative(name, analysis.alternatives[name], context)
        self.result_names = self.study.result_names

    def identity(self) -> Any:
        return written(self.study.spec)

    def variations(self, runtime: Runtime) -> list[Variation]:
        return self.study.variations(runtime)

    def run(self, runtime: Runtime) -> Outcome:
        return self.study.run(runtime)


class ToyStep(Step):
    """The step for an entry of `toys`, which generates and fits the toys and summarises them."""

    def __init__(self, name: str, analysis: AnalysisSpec, context: StudyContext) -> None:
        self.study = ToyStudy(name, analysis.toys[name], context)
        self.result_names, self.extent = self.study.result_names, self.study.spec.count

    def identity(self) -> Any:
        return written(self.study.spec) | {"count": None}

    def run(self, runtime: Runtime) -> Outcome:
        name = self.study.name
        with runtime.progress.task(f"preparing toys {name}", None):
            ensemble = ToyEnsemble(self.study, runtime)
        count = self.study.spec.count
        rows = runtime.journals.counted(f"toys.{name}", ensemble, count, ensemble.batch_size)
        return summarised(self.study, ensemble, rows, runtime)


class SourceStep(Step):
    """The step for one entry of `systematics`, or for all the automatic sources together."""

    def __init__(self, name: str, analysis: AnalysisSpec, context: StudyContext) -> None:
        self.result_names, self._spec = [], analysis.systematics.get(name)
        # If a source already uses a fit's whole covariance, that fit needs no automatic source.
        self._covered = [
            s.covariance for s in analysis.systematics.values() if isinstance(s.covariance, str)
        ]
        assert self._spec or name == AUTOMATIC
        self.source = (
            KINDS[self._spec.kind](name, self._spec, context)
            if self._spec
            else AutomaticSources(context, self._covered)
        )

    def identity(self) -> Any:
        return written(self._spec) if self._spec else self._covered

    def variations(self, runtime: Runtime) -> list[Variation]:
        return self.source.variations(runtime)

    def run(self, runtime: Runtime) -> Outcome:
        return self.source.run(runtime)
