"""The context of a sample's step, which sees more than other steps do."""

from __future__ import annotations

from zemach.core.errors import Place
from zemach.io.base import EventFile
from zemach.reconstruction.lists import ParticleList
from zemach.samples.classifiers import Classifier
from zemach.workflow.context.models import StepContext
from zemach.workflow.steps.base import GeneratorStep


class SampleStepContext(StepContext):
    """The `SampleContext` of a sample, which also gives files, generators and classifiers."""

    def key(self, step: str) -> str:
        return self.plan.planned(step).key

    def generator(self, sample: str) -> GeneratorStep:
        return self._needs(f"generators.{sample}")

    def files(self, place: Place) -> list[EventFile]:
        return self.plan.files.of(place)

    def listed(self, sample: str) -> ParticleList | None:
        return self._entry("samples", sample, "sample").listed

    def classifier(self, name: str) -> Classifier:
        return self._entry("classifiers", name, "classifier").study
