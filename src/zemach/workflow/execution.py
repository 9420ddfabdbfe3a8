"""Executes the steps of a plan that the cache does not have."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array
from zemach.core.errors import InputError, at
from zemach.core.messages import Safe, serious
from zemach.core.progress import Progress
from zemach.core.workers import Workers
from zemach.fits.bound import BoundFit
from zemach.fits.problem import FitProblem
from zemach.fits.run import Refit, at_minimum
from zemach.inference.covariance import FitStatus
from zemach.parameters.decorrelation import Decorrelation
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import Estimate
from zemach.samples.access import SampleReader
from zemach.samples.selection import last_cut
from zemach.studies.variations import Variation, Varied
from zemach.workflow.cache import Cache, EventCache
from zemach.workflow.context.planned import PlannedStep
from zemach.workflow.correlations import Correlations
from zemach.workflow.event_sources import EventSources
from zemach.workflow.journals import CORRELATIONS, Journals
from zemach.workflow.plan import Plan
from zemach.workflow.sample_store import SampleStore
from zemach.workflow.steps.base import Step
from zemach.workflow.steps.fits import FitStep
from zemach.workflow.steps.limits import is_profile
from zemach.workflow.steps.samples import SampleStep


class StepExecutor(ABC):
    """The part of a run that binds and runs steps, and keeps their outcomes.

    It implements `Runtime` and `KnownResults`. `Runner` adds the variations of studies.
    """

    def __init__(
        self, plan: Plan, cache: Cache | None, progress: Progress, workers: Workers | None = None
    ) -> None:
        self.plan, self.cache, self.progress = plan, cache, progress
        self.workers, self.array_cache = workers or Workers(), ArrayCache()
        self.event_cache = cache.event_cache if cache else EventCache(None)
        own = {name: step for name, step in plan.steps.items() if not plan.shares(name)}
        keys = {
            n.removeprefix("samples."): s.key for n, s in own.items() if n.startswith("samples.")
        }
        self.samples = SampleStore(plan.columns(), keys, cache, self._execute)
        toys = {
            name: step.stem for name, step in own.items() if name.startswith(("toys.", "limits."))
        }
        self.journals = Journals(cache, toys, self.workers, progress)
        self.event_sources = EventSources(self)
        self.outcomes: dict[str, Outcome] = {}
        #: The steps that could not run because an input is not trustworthy, each with the reason.
        self.skipped: dict[str, str] = {}
        #: The step that raised the latest InputError.
        self.refusing = ""
        #: The selected steps that are still to come.
        self._ahead: list[str] = []
        #: The steps that have also run variations of later steps.
        self._worked_ahead: set[str] = set()
        self._kept: dict[str, list[str]] = {}
        self._bound: dict[str, Step] = {}
        self._minima: dict[str, tuple[FitProblem, FitStatus]] = {}
        self._bases: dict[str, Decorrelation] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Return what a worker needs to run variations."""
        outcomes = {
            n: replace(o, state={}) if n.startswith(("toys.", "comparisons.")) else o
            for n, o in self.outcomes.items()
        }
        local: dict[str, Any] = {"cache": None, "progress": Progress(), "_bound": {}, "_minima": {}}
        return self.__dict__ | local | {"outcomes": outcomes, "journals": self.journals.detached()}

    @abstractmethod
    def up_to(self, variation: Variation) -> StepExecutor:
        """Return the run of a variation, in which all steps before its one target have run."""

    @abstractmethod
    def varied(self, step: str, variations: Sequence[Variation]) -> list[Varied]: ...

    @abstractmethod
    def refit(
        self, fit: str, variation: Variation | None
    ) -> tuple[BoundFit, SampleReader, Array]: ...

    def owner(self, step: str) -> StepExecutor:
        return self

    def needs_errors(self, step: str) -> bool:
        return True

    def following(self, fit: BoundFit) -> Refit | None:
        return None

    def unvaried(self, step: str) -> Outcome:
        return self.outcomes[step]

    def outcome(self, step: str) -> Outcome:
        return self.owner(step).outcomes[step]

    def bound(self, name: str) -> Step:
        """Return the step bound again, now with the results that it uses."""
        if (owner := self.owner(name)) is not self:
            return owner.bound(name)
        if name not in self._bound:
            self._bound[name] = self.plan.bound(PlannedStep(name), self)
        return self._bound[name]

    @property
    def correlations(self) -> Correlations:
        """The correlations between this run's sources of error."""
        return Correlations(self.event_sources, self.journals[CORRELATIONS])

    def decorrelated(self, step: str, estimate: Estimate) -> Estimate:
        if step not in self._bases:
            used = self.plan.steps[step].with_errors
            self._bases[step] = self.correlations.among(
                self.estimate(other, name) for name, other in used.items()
            )
        return self._bases[step].apply(estimate)

    def estimate(self, step: str, name: str) -> Estimate:
        """Return a result of a step that has run. Refuse one that is missing or NaN."""
        estimate = self.outcome(step).values.get(name)
        if estimate is None or np.isnan(estimate.value):
            raise InputError(f"'{name}' has no value: see the warnings of {step}.")
        return estimate

    def keep(self, sample: str, columns: Sequence[str]) -> None:
        """Keep these columns of a sample too, for the caller. Call it before that is selected."""
        self._kept.setdefault(sample, []).extend(columns)
        self.samples.wanted = self.plan.columns(self._kept)

    def events(self, drop_outside: bool = False) -> SampleReader:
        def definition(sample: str) -> Any:
            step = self.bound(f"samples.{sample}")
            assert isinstance(step, SampleStep)
            return step.definition

        return SampleReader(
            definition, self.samples.table, drop_outside, self.workers, self.array_cache
        )

    def ready(self, fit: str) -> tuple[BoundFit, SampleReader]:
        """Return a fit that is bound and ready to run, and the reader of its samples."""
        step = self.bound(f"fits.{fit}")
        assert isinstance(step, FitStep)
        return step.fit, step.events(self.owner(f"fits.{fit}"))

    def fitted(self, fit: str) -> tuple[BoundFit, SampleReader, list[float]]:
        return *self.ready(fit), self.outcome(f"fits.{fit}").state["position"]

    def minimum(self, fit: str) -> tuple[FitProblem, FitStatus]:
        if (owner := self.owner(f"fits.{fit}")) is not self:
            return owner.minimum(fit)
        if fit not in self._minima:
            self._minima[fit] = at_minimum(*self.fitted(fit), self.minimum)
        return self._minima[fit]

    def recall(self, name: str) -> bool:
        """Take a step's outcome from the cache, and tell whether that was possible.

        It is not possible while a step that this one needs has no outcome.
        """
        planned = self.plan.steps[name]
        ready = all(other in self.outcomes for other in planned.upstream)
        outcome = self.cache.outcome(name, planned.key) if self.cache and ready else None
        if outcome is not None:
            self.outcomes[name] = outcome
        return outcome is not None

    def run_all(self, selected: Sequence[str]) -> None:
        """Run the selected steps, and take the outcomes of the others from the cache if it can."""
        for name in self.plan.steps:
            self._ahead = list(selected[selected.index(name) + 1 :]) if name in selected else []
            if name in selected:
                self.run(name)
            else:
                self.recall(name)

    def run(self, name: str) -> None:
        """Run a step, unless the cache has its outcome, and keep that outcome.

        If the step rests on an untrustworthy fit, its outcome says so, and a refusal only makes it
        a skipped step.
        """
        if self.recall(name):
            self._tell(name, "up to date")
            return
        started, doubtful = perf_counter(), self.doubtful(name, set())
        try:
            if missing := [
                other for other in self.plan.steps[name].upstream if other in self.skipped
            ]:
                raise InputError(f"it needs {missing[0]}, which did not run.")
            with self.explaining(name):
                outcome = self._execute(name)
        except InputError as error:
            if not doubtful:
                raise
            # The input is fine; a failed fit has passed on values that make no sense.
            self.skipped[name] = f"Not run, as {doubtful} is not trustworthy: {error.cause}"
            self.progress.step(name, "skipped")
            return
        if doubtful:
            doubt = Safe(serious(f"It uses results of {doubtful}, which is not trustworthy."))
            if "ok" in outcome.record:
                flagged = {"ok": False, "problems": [*outcome.record["problems"], doubt]}
                outcome = replace(outcome, record=outcome.record | flagged)
            else:
                outcome = replace(outcome, warnings=[*outcome.warnings, doubt])
        self.outcomes[name] = outcome
        if name.startswith("fits.") and self.plan.nominal is None:
            self.outcomes[name] = outcome = self.correlations.completed(outcome)
        if self.cache:
            self.cache.put(name, self.plan.steps[name].key, outcome)
        shared = ", with the refits of later steps" * (name in self._worked_ahead)
        self._tell(name, f"{perf_counter() - started:.1f} s{shared}")

    @contextmanager
    def explaining(self, name: str) -> Iterator[None]:
        """Add to any refusal from this step the cuts that have left its samples empty."""
        try:
            yield
        except InputError as error:
            error.cause += "".join(self._emptying_cuts(name))
            self.refusing = name
            raise

    def _emptying_cuts(self, name: str) -> dict[str, None]:
        """Return a sentence for each cut that leaves no event in a sample that this step needs."""
        found = dict[str, None]()
        for step in self.plan.steps[name].upstream:
            owner = self.owner(step)
            record = owner.outcomes.get(step, Outcome()).record
            if step.startswith("samples.") and record.get("events") == 0:
                if cut := last_cut(record):
                    sample = step.removeprefix("samples.")
                    found[f" The cut '{cut}' of sample '{sample}' leaves no event."] = None
                found |= owner._emptying_cuts(step)
        return found

    def _tell(self, name: str, how: str) -> None:
        """Report how a step ended, unless it has no results and no record, like many models."""
        outcome = self.outcomes[name]
        if (outcome.values or outcome.record) and not is_profile(name):
            self.progress.step(name, how)

    def _execute(self, name: str) -> Outcome:
        """Run a step, and return its results in terms of the original sources of error."""
        # A number that is not finite is refused or flagged by name. numpy's warnings add nothing.
        with at(*name.split(".")), np.errstate(all="ignore"):
            outcome = self.bound(name).run(self)
        if (basis := self._bases.get(name)) is None:
            return outcome
        return replace(outcome, values={n: basis.undo(e) for n, e in outcome.values.items()})

    def doubtful(self, name: str, visited: set[str]) -> str | None:
        """Return the first untrustworthy step that this one rests on, at any depth, or None."""
        if (owner := self.owner(name)) is not self:
            return owner.doubtful(name, visited)
        for other in self.plan.steps[name].upstream:
            if other in visited:
                continue
            visited.add(other)
            if found := self.doubtful(other, visited):
                return found
            if other in (known := self.owner(other).outcomes) and not known[other].trusted:
                return other
        return None
