"""What all steps have in common, and what a step is given when it runs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from zemach.config.analysis import AnalysisSpec
from zemach.core.errors import Place
from zemach.core.influence import Influence
from zemach.core.progress import Progress
from zemach.core.workers import Workers
from zemach.fits.bound import BoundFit, FitContext
from zemach.fits.problem import FitProblem
from zemach.fits.run import Refit
from zemach.inference.covariance import FitStatus
from zemach.io.base import EventFile
from zemach.parameters.outcome import Outcome
from zemach.parameters.specs import written
from zemach.reconstruction.lists import ParticleList
from zemach.samples.access import SampleReader
from zemach.samples.classifiers import Classifier
from zemach.samples.context import Context
from zemach.samples.generation import Generation
from zemach.samples.reweighting import Unweighting
from zemach.studies.variations import Variation, VariationRunner
from zemach.workflow.cache import EventCache
from zemach.workflow.journals import Journals
from zemach.workflow.sample_store import SampleStore


class Runtime(VariationRunner, Protocol):
    """The run, as a step sees it."""

    progress: Progress
    workers: Workers
    samples: SampleStore
    journals: Journals
    event_cache: EventCache

    def events(self, drop_outside: bool = False) -> SampleReader:
        """Return the samples as models and fits read them."""

    def owner(self, step: str) -> Runtime:
        """Return the nominal run for a step that a variation leaves as it is, and else this one."""

    def fitted(self, fit: str) -> tuple[BoundFit, SampleReader, list[float]]:
        """Return a fit that has run, its samples, and the parameters at its minimum."""

    def minimum(self, fit: str) -> tuple[FitProblem, FitStatus]:
        """Return a fit that has run, set up again at its minimum."""

    def up_to(self, variation: Variation) -> Runtime:
        """Return the run of a variation, in which all steps before its last target have run."""

    def run(self, name: str) -> None:
        """Run a step, unless the cache has its outcome."""

    def bound(self, name: str) -> Step:
        """Return a step that is bound with the results that it uses."""

    def doubtful(self, name: str, visited: set[str]) -> str | None:
        """Return the first untrustworthy step that this one rests on, or None."""

    def needs_errors(self, step: str) -> bool:
        """Tell whether a step's errors are used. Under a variation, most steps give only values."""

    def following(self, fit: BoundFit) -> Refit | None:
        """Return how a variation wants this fit to be run, or None in the nominal run."""


class Step(ABC):
    """One entry of the analysis file, bound to the other entries. Making it checks the entry."""

    result_names: list[str]
    #: Those of them that are the ends of intervals. They are shown, and nothing is made from them.
    interval_ends: Sequence[str] = ()
    #: A setting that can change and leave the work done so far valid: the number of toys.
    extent: Any = None

    def variations(self, runtime: Runtime) -> list[Variation]:
        """Return the variations that `run` asks for first, so that they can be run early.

        They then share the workers with the variations of an earlier step.
        """
        return []

    def influence(self, runtime: Runtime, details: Mapping[str, Any]) -> Influence:
        """Return each event's influence on the entry of `Outcome.sources` with these details."""
        raise NotImplementedError

    @abstractmethod
    def identity(self) -> Any:
        """Return the step's own definition as plain data, for its cache key."""

    @abstractmethod
    def run(self, runtime: Runtime) -> Outcome:
        """Do the step's work, and return its results, record and warnings."""


class GeneratorStep(Step):
    """The step that holds the models with which a sample's events are, or were, generated.

    It is apart from the sample's selection because a variation of the models must not change it.
    """

    def __init__(self, name: str, analysis: AnalysisSpec, context: Context) -> None:
        spec, self.result_names = analysis.samples[name], []
        self.generation = Generation(name, spec, context) if spec.generate else None
        self.seed = context.seed() if spec.generate else 0
        place = ("samples", name, "generated_with")
        model, flavour = spec.generated_with, spec.generated_flavour
        self.unweighting = Unweighting(model, flavour, place, context) if model else None
        self._identity = [written(spec.generate), model, flavour, written(spec.define)]

    def identity(self) -> Any:
        return self._identity

    def run(self, runtime: Runtime) -> Outcome:
        return Outcome()


class SampleContext(FitContext, Protocol):
    """The rest of the analysis, as the step of a sample sees it."""

    def files(self, place: Place) -> list[EventFile]:
        """Return the opened files of a sample, a friend or an entry of `events`."""

    def listed(self, sample: str) -> ParticleList | None:
        """Return the particle list whose candidates are a sample's rows, if there is one."""

    def classifier(self, name: str) -> Classifier:
        """Return the classifier of this name, or refuse the name."""

    def generator(self, sample: str) -> GeneratorStep:
        """Return the step that holds the models with which a sample is generated."""

    def key(self, step: str) -> str:
        """Return the cache key of a step that this one has asked for."""
