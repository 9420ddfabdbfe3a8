"""The two steps of an entry of `limits`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from zemach.config.analysis import AnalysisSpec
from zemach.core.keys import digest
from zemach.core.messages import Safe
from zemach.fits.bound import FitContext
from zemach.parameters.outcome import Outcome
from zemach.parameters.specs import written
from zemach.studies.limits.ensemble import LimitToys, ToyBatch
from zemach.studies.limits.quantity import LimitQuantity
from zemach.studies.limits.record import NoLimitError
from zemach.studies.limits.study import Limit, LimitContext, Reference
from zemach.studies.variations import Variation
from zemach.workflow.steps.base import Runtime, Step


def profile_step(limit: str) -> str:
    """Return the name of a limit's `ProfileStep`."""
    return f"profiles.{limit}"


def is_profile(step: str) -> bool:
    """Tell whether this is the name of a `ProfileStep`, which the user never sees."""
    return step.startswith(profile_step(""))


class ProfileStep(Step):
    """The step that finds two points on the profile of a limit's quantity.

    Every systematic source runs it again, as it does a measurement. Its values are not shown.
    """

    def __init__(self, name: str, analysis: AnalysisSpec, context: FitContext) -> None:
        self.quantity = LimitQuantity(name, analysis.limits[name], analysis.measurements, context)
        self.result_names = []

    def identity(self) -> Any:
        return self.quantity.spec.fit, self.quantity.spec.of

    def run(self, runtime: Runtime) -> Outcome:
        return self.quantity.run(runtime.minimum)


class LimitStep(Step):
    """The step that sets a limit, once all systematic sources have run."""

    def __init__(self, name: str, analysis: AnalysisSpec, context: LimitContext) -> None:
        self.study = Limit(name, analysis.limits[name], context)
        self.result_names, self.extent = self.study.result_names, self.study.spec.toys

    def identity(self) -> Any:
        return written(self.study.spec) | {"toys": bool(self.study.spec.toys)}

    def run(self, runtime: Runtime) -> Outcome:
        sources = list(map(runtime.outcome, self.study.sources))
        return self.study.run(
            partial(self._reference, runtime), sources, partial(self._toys, runtime)
        )

    def _reference(self, runtime: Runtime, variation: Variation | None) -> Reference:
        own = runtime.up_to(variation) if variation else runtime
        name = profile_step(self.study.name)
        if variation:
            if doubtful := own.doubtful(name, set()):
                problems = own.outcome(doubtful).record["problems"]
                kind = Safe if all(isinstance(p, Safe) and not p.about for p in problems) else str
                raise NoLimitError(kind(f"There is no limit, as {doubtful} fails. {problems[0]}"))
            own.run(name)
        step = own.owner(name).bound(name)
        assert isinstance(step, ProfileStep)
        return Reference(step.quantity, own.outcome(name), own.minimum(self.study.spec.fit))

    def _toys(self, runtime: Runtime, toys: LimitToys, batches: Sequence[ToyBatch]) -> list[Any]:
        step = f"limits.{self.study.name}"
        keys = [digest([toys.purpose, list(batch)]) for batch in batches]
        items = {(step, key): batch for key, batch in zip(keys, batches, strict=True)}
        runtime.journals.work_off(toys, items, step, usual=0.0)
        return [runtime.journals[step].entries[key] for key in keys]
