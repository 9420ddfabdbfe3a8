"""Executes the steps of a plan that the cache does not have."""

from __future__ import annotations

from dataclasses import replace
from time import perf_counter

import numpy as np

from zemach.core.errors import InputError, at
from zemach.core.parameters import Estimate
from zemach.core.progress import Progress
from zemach.core.specs import written
from zemach.core.table import Table
from zemach.studies.events import Events
from zemach.studies.fit_binding import BoundFit
from zemach.studies.outcome import Outcome
from zemach.studies.projections import project
from zemach.workflow.cache import Cache
from zemach.workflow.plan import Plan, Planned, View, digest
from zemach.workflow.steps import FitStep, SampleStep, Step


class Runner:
    def __init__(
        self, plan: Plan, cache: Cache | None, progress: Progress, workers: int = 1
    ) -> None:
        self.plan, self.cache, self.progress, self.workers = plan, cache, progress, workers
        self.outcomes: dict[str, Outcome] = {}
        #: Steps that could not run for want of a trustworthy input, and why.
        self.skipped: dict[str, str] = {}
        self._columns = plan.columns()
        self._tables: dict[str, Table] = {}
        self._bound: dict[str, Step] = {}

    def bound(self, name: str) -> Step:
        """The step bound again, now with the results that it uses."""
        if name not in self._bound:
            planned = Planned(name)
            view = View(self.plan, planned, self._estimate, self._sample_step)
            self._bound[name] = self.plan.bound(planned, view)
        return self._bound[name]

    def _estimate(self, step: str, name: str) -> Estimate:
        estimate = self.outcomes[step].values[name]
        if np.isnan(estimate.value):
            raise InputError(f"'{name}' is not a number.")
        return estimate

    def _sample_step(self, sample: str) -> SampleStep:
        step = self.bound(f"samples.{sample}")
        assert isinstance(step, SampleStep)
        return step

    def fitted(self, fit: str) -> tuple[BoundFit, Events, list[float]]:
        step = self.bound(f"fits.{fit}")
        assert isinstance(step, FitStep)
        return step.fit, step.events(self), self.outcomes[f"fits.{fit}"].state["position"]

    def columns(self, sample: str) -> list[str]:
        return self._columns[sample]

    def table(self, sample: str) -> Table:
        name = f"samples.{sample}"
        if sample not in self._tables:
            stored = self.cache.table(name, self.plan.steps[name].key) if self.cache else None
            if stored is not None and set(self.columns(sample)) <= set(stored.columns):
                self._tables[sample] = stored
            else:
                self._execute(name)
        return self._tables[sample]

    def store(self, sample: str, table: Table) -> None:
        self._tables[sample] = table
        if self.cache:
            name = f"samples.{sample}"
            self.cache.put_table(name, self.plan.steps[name].key, table)

    def recall(self, name: str) -> bool:
        """Take the step's outcome from the cache, if it is there and so are its inputs'."""
        planned = self.plan.steps[name]
        ready = all(other in self.outcomes for other in planned.upstream)
        outcome = self.cache.outcome(name, planned.key) if self.cache and ready else None
        if outcome is not None:
            self.outcomes[name] = outcome
        return outcome is not None

    def run(self, name: str) -> None:
        if self.recall(name):
            self._tell(name, "up to date")
            return
        started, doubtful = perf_counter(), self._doubtful(name, set())
        try:
            if missing := [
                other for other in self.plan.steps[name].upstream if other in self.skipped
            ]:
                raise InputError(f"it needs {missing[0]}, which did not run.")
            outcome = self._execute(name)
        except InputError as error:
            if not doubtful:
                raise
            # The input is fine; a failed fit has passed on values that make no sense.
            self.skipped[name] = f"Not run, as {doubtful} is not trustworthy: {error.cause}"
            self.progress.step(name, "skipped")
            return
        if doubtful:
            doubt = f"It uses results of {doubtful}, which is not trustworthy."
            if "ok" in outcome.record:
                flagged = {"ok": False, "problems": [*outcome.record["problems"], doubt]}
                outcome = replace(outcome, record=outcome.record | flagged)
            else:
                outcome = replace(outcome, warnings=[*outcome.warnings, doubt])
        self.outcomes[name] = outcome
        if self.cache:
            self.cache.put(name, self.plan.steps[name].key, outcome)
        self._tell(name, f"{perf_counter() - started:.1f} s")

    def _tell(self, name: str, how: str) -> None:
        """A model with nothing to evaluate is not worth a line."""
        if self.outcomes[name].values or self.outcomes[name].record:
            self.progress.step(name, how)

    def _execute(self, name: str) -> Outcome:
        # Whatever is not finite is refused or flagged by name; numpy's own warnings add nothing.
        with at(*name.split(".")), np.errstate(all="ignore"):
            return self.bound(name).run(self)

    def _doubtful(self, name: str, visited: set[str]) -> str | None:
        """The first fit, anywhere upstream, that is not to be trusted."""
        for other in self.plan.steps[name].upstream:
            if other in visited:
                continue
            visited.add(other)
            if found := self._doubtful(other, visited):
                return found
            if other in self.outcomes and not self.outcomes[other].trusted:
                return other
        return None

    def projections_key(self, fit: str) -> str:
        plots = written(self.plan.analysis.fits[fit].plots)
        return digest([self.plan.steps[f"fits.{fit}"].key, plots])

    def projections(self, fit: str) -> Outcome:
        """Of a fit that has run. They are cached apart from it: only the report needs them."""
        label, key = f"projections.{fit}", self.projections_key(fit)
        outcome = self.cache.outcome(label, key) if self.cache else None
        if outcome is None:
            with self.progress.task(f"projecting {fit}", None), np.errstate(all="ignore"):
                try:
                    with at("fits", fit):
                        outcome = project(*self.fitted(fit))
                except InputError:
                    if self.outcomes[f"fits.{fit}"].trusted:
                        raise
                    outcome = Outcome(record={"categories": []})
            if self.cache:
                self.cache.put(label, key, outcome)
        return outcome
