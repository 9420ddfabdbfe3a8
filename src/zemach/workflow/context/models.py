"""The models, samples and fits that a step can name."""

from __future__ import annotations

from typing import Any

from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place, UnknownNameError, suggestion
from zemach.fits.bound import BoundFit
from zemach.fits.record import MinimumRecord
from zemach.parameters.scope import Scope
from zemach.pdfs.base import ModelSpec
from zemach.phasespace.base import PhaseSpace
from zemach.samples.columns import ASIMOV, SampleDefinition
from zemach.workflow.context.values import BaseStepContext
from zemach.workflow.steps.limits import is_profile


class StepContext(BaseStepContext):
    """The context of a model, a fit, a measurement or a study of samples.

    It implements `ModelContext`, `Context` and `FitContext`.
    """

    @property
    def varied(self) -> bool:
        return self.plan.nominal is not None

    def seed(self) -> int:
        self._note("seed")
        return self.plan.analysis.seed

    def random_starts(self, fit: str) -> int:
        self.move("origin", fit)
        return (self.move("searched", fit) or [0])[0]

    def moved(self, result: str) -> float:
        return self.move("measurements", result)

    def scaled(self, result: str) -> float:
        return self.move("scaled", result) if is_profile(self.planned.name) else 0.0

    def fit(self, name: str) -> BoundFit:
        return self._entry("fits", name, "fit").fit

    def minima(self, fit: str) -> list[MinimumRecord] | None:
        return self.run.unvaried(f"fits.{fit}").record["minima"] if self.run else None

    def slices(self, fit: str) -> tuple[str, Array] | None:
        found = self.fit(fit).categories[0].slice if fit in self.plan.analysis.fits else None
        return (found.column, found.edges) if found and found.edges is not None else None

    def has_limit(self, fit: str) -> bool:
        self._note(f"limited {fit}")
        return self.planned.definitions[f"limited {fit}"]

    def distinct_values(self, sample: str, column: str) -> list[float]:
        (definition := self.definition(sample)).require(column)
        self.keep(sample, [column, *[ASIMOV] * definition.is_asimov])
        return self.plan.distinct_values(sample, column)

    def fitted_models(self, fit: str) -> list[str] | None:
        return self.fit(fit).models if fit in self.plan.analysis.fits else None

    def model(self, name: str) -> ModelSpec | None:
        if (spec := self.plan.analysis.models.get(name)) is not None:
            self._note(f"models {name}")
            if type(spec).__name__ in self.plan.document.plugins:
                self._note(f"plugin {type(spec).__name__}")
        return spec

    def model_names(self) -> list[str]:
        return list(self.plan.analysis.models)

    def phase_spaces(self) -> list[PhaseSpace]:
        self._note("phase_spaces")
        return self.all_phase_spaces()

    def all_phase_spaces(self) -> list[PhaseSpace]:
        """Return what `phase_spaces` does, without noting that the step depends on that list."""
        found = (m.phase_space(Scope(self), name) for name, m in self.plan.analysis.models.items())
        return [space for space in found if space]

    def known_sample(self, sample: str, place: Place) -> None:
        if sample not in (samples := self.plan.analysis.samples):
            raise UnknownNameError(
                f"there is no sample '{sample}'.{suggestion(sample, samples)}", place
            )

    def definition(self, sample: str) -> SampleDefinition:
        return self._entry("samples", sample, "sample").definition

    def keep(self, sample: str, columns: list[str]) -> None:
        own = self.planned.name == f"samples.{sample}"
        counted = ASIMOV in (*columns, *self.planned.reads.get(sample, ()))
        if not (own or counted) and self.definition(sample).is_asimov:
            raise InputError(f"'{sample}' is Asimov data, which can only be the 'data' of a fit.")
        self.planned.reads[sample] = list(
            dict.fromkeys(self.planned.reads.get(sample, []) + columns)
        )

    def entry(self, section: str, name: str) -> Any:
        if name not in (known := getattr(self.plan.analysis, section)):
            raise InputError(f"'{section}' has no '{name}'.{suggestion(name, known)}")
        self._note(f"{section} {name}")
        return known[name]
