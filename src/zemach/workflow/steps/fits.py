"""The steps for the entries of `models`, `fits` and `measurements`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from zemach.config.analysis import AnalysisSpec
from zemach.core.influence import Influence
from zemach.fits.bound import BoundFit, FitContext
from zemach.fits.data import data_of_all, repeated_events
from zemach.fits.influences import fit_influence
from zemach.fits.model_results import ModelResults
from zemach.fits.problem import FitProblem
from zemach.fits.run import run_fit
from zemach.fits.spec import ends_of
from zemach.parameters.outcome import Outcome
from zemach.parameters.specs import written
from zemach.samples.access import SampleReader
from zemach.studies.measurements.efficiencies import Efficiency
from zemach.studies.measurements.propagation import BoundMeasurement
from zemach.workflow.steps.base import Runtime, Step


class ModelStep(Step):
    """The step for an entry of `models`, which gives fit fractions and the like without a fit."""

    def __init__(self, name: str, analysis: AnalysisSpec, context: FitContext) -> None:
        self._evaluation = ModelResults(name, context)
        self.result_names, self.floating = self._evaluation.result_names, self._evaluation.floating

    def identity(self) -> Any:
        return None  # The model is already among the definitions that the step asked for.

    def run(self, runtime: Runtime) -> Outcome:
        return self._evaluation.run(runtime.events())


class FitStep(Step):
    """The step for an entry of `fits`, which runs the fit, or a refit under a variation."""

    def __init__(self, name: str, analysis: AnalysisSpec, context: FitContext) -> None:
        self.fit = BoundFit(name, analysis.fits[name], context)
        self.result_names = self.fit.result_names
        self.interval_ends = [f"{name}.{end}" for end in self.fit.interval_ends]
        spec, starts = self.fit.spec, context.random_starts(name)
        # The seed enters the cache key only of a fit that asks for it, so no other fit may use it.
        random = starts or spec.starts or spec.draws or spec.mixed_sample
        self._seed = context.seed() if random else 0

    def identity(self) -> Any:
        return written(self.fit.spec.model_copy(update={"plots": {}, "weights": None}))

    def events(self, runtime: Runtime) -> SampleReader:
        """Return the reader of the samples, which drops events as the fit's `outside` says."""
        return runtime.events(self.fit.spec.outside == "drop")

    def run(self, runtime: Runtime) -> Outcome:
        refit = runtime.following(self.fit)
        events = self.events(runtime)
        return run_fit(self.fit, events, runtime.minimum, self._seed, runtime.progress, refit)

    def influence(self, runtime: Runtime, details: Mapping[str, Any]) -> Influence:
        return fit_influence(self.fit, self.events(runtime), details, runtime.minimum)

    def check(self, runtime: Runtime, build: bool) -> list[str]:
        """Refuse what `run` would refuse before it minimises, and return the warnings up to there.

        Without `build`, it checks only what needs no results of another fit.
        """
        events = self.events(runtime)
        data = data_of_all(self.fit.categories, events, self.fit.has_limit)
        remarks = FitProblem(self.fit, events, data=data).remarks() if build else []
        return [*events.warnings, *remarks, *repeated_events(self.fit.categories, data, events)]


class MeasurementStep(Step):
    """The step for an entry of `measurements`, which is a formula of results or an efficiency."""

    def __init__(self, name: str, analysis: AnalysisSpec, context: FitContext) -> None:
        self._spec = analysis.measurements[name]
        self.interval_ends = ends_of(name, self._spec.levels)
        self.result_names = [name, *self.interval_ends]
        self.bound = (
            Efficiency(name, self._spec, context)
            if self._spec.value is None
            else BoundMeasurement(name, analysis.measurements, context)
        )

    def identity(self) -> Any:
        return written(self._spec)

    def run(self, runtime: Runtime) -> Outcome:
        if not isinstance(self.bound, Efficiency):
            return self.bound.run(runtime.minimum, runtime.progress)
        if runtime.needs_errors(f"measurements.{self.bound.name}"):
            return self.bound.run(runtime.events(), runtime.minimum)
        return self.bound.value(runtime.events())

    def influence(self, runtime: Runtime, details: Mapping[str, Any]) -> Influence:
        assert isinstance(self.bound, Efficiency)
        return self.bound.influence(runtime.events(), runtime.minimum)
