"""Runs an analysis, and the variations of it that its studies ask for."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.core.keys import digest
from zemach.core.progress import Progress
from zemach.fits.bound import BoundFit
from zemach.fits.run import Refit, carried_over, jump_problem
from zemach.parameters.outcome import Judged, Outcome, failed
from zemach.parameters.space import Estimate
from zemach.samples.access import SampleReader, numbers
from zemach.studies.variations import Variation, Varied
from zemach.workflow.execution import StepExecutor
from zemach.workflow.plan import STUDIES, Plan

#: With this many variations to come, the workers start while the nominal steps still run.
_MANY_VARIATIONS = 10


class Runner(StepExecutor):
    """The run of an analysis, which implements `Runtime` and `VariationRunner`.

    Each variation gets a run of its own, on one of the workers.
    """

    def _execute(self, name: str) -> Outcome:
        studies = any(step.startswith(STUDIES) for step in (name, *self._ahead))
        if studies and (count := len(self.plan.variants())) >= _MANY_VARIATIONS:
            self.workers.start(__name__, count)
        return super()._execute(name)

    def up_to(self, variation: Variation) -> VariantRunner:
        """Return the run of a variation, in which all steps before its one target have run."""
        runner = VariantRunner(self, variation)
        for name in runner.own_steps[:-1]:
            runner.run(name)
        return runner

    def _variation_key(self, variation: Variation) -> str:
        plan = self.plan.variant(variation)
        keys = [(plan.steps[name].key, self.plan.steps[name].key) for name in plan.changed]
        return digest([keys, variation.keep_jumps])

    def varied(self, step: str, variations: Sequence[Variation]) -> list[Varied]:
        keys = list(map(self._variation_key, variations))
        items = {(step, key): each for key, each in zip(keys, variations, strict=True)}
        if any(key not in self.journals[step].entries for key in keys):
            items |= self._coming()
            if any(s != step and key not in self.journals[s].entries for s, key in items):
                self._worked_ahead.add(step)
            for variation in items.values():
                plan = self.plan.variant(variation)
                for name in plan.needed(plan.changed):
                    if name.startswith("samples.") and plan.shares(name):
                        # Load the sample here, so that no worker has to select it.
                        self.samples.table(name.partition(".")[2])
            self.journals.work_off(self._under, items)
        entries = self.journals[step].entries
        return [
            {name: Outcome.from_json(each) for name, each in entries[key].items()} for key in keys
        ]

    def _coming(self) -> dict[tuple[str, str], Variation]:
        """Return the variations of later steps that could run now, by step and key.

        They are run early because most steps have too few variations to keep all workers busy.
        """
        found = dict[tuple[str, str], Variation]()
        for name in self._ahead:
            planned = self.plan.steps[name]
            if all(other in self.outcomes for other in planned.upstream) and not (
                self.cache and self.cache.outcome(name, planned.key)
            ):
                with suppress(InputError):  # It is raised again when that step runs.
                    found |= {
                        (name, self._variation_key(v)): v for v in self.bound(name).variations(self)
                    }
        return found

    def _under(self, variation: Variation) -> dict[str, Any]:
        """Run a variation, and return the outcomes of the changed steps as plain data."""
        return {
            name: each.to_json()
            for name, each in VariantRunner(self, variation).outcomes_of_changed().items()
        }

    def refit(self, fit: str, variation: Variation | None) -> tuple[BoundFit, SampleReader, Array]:
        if variation is None:
            bound, events, position = self.fitted(fit)
            return bound, events, np.array(position, dtype=float)
        runner = self.up_to(variation)
        if doubtful := runner.doubtful(f"fits.{fit}", set()):
            raise InputError(f"with this change, {doubtful} is not trustworthy.", variation.place)
        bound, events = runner.ready(fit)
        return bound, events, runner.following(bound).start


def read_values(plan: Plan, sample: str, column: str) -> list[float]:
    """Select a sample by itself, and return the different values that one of its columns has."""
    plan.planned(step := f"samples.{sample}")
    runner = Runner(plan, None, Progress())
    runner.keep(sample, [column])
    runner.run_all(plan.needed([step]))
    return np.unique(numbers(runner.samples.table(sample), sample, [column])[column]).tolist()


class VariantRunner(Runner):
    """The run of one variation. It runs only the changed steps, from the nominal results."""

    def __init__(self, nominal: Runner, variation: Variation) -> None:
        super().__init__(nominal.plan.variant(variation), None, Progress())
        self._nominal, self._variation, self.array_cache = nominal, variation, nominal.array_cache
        self.event_cache = replace(nominal.event_cache, writable=False)
        needed = self.plan.needed(self.plan.changed)
        self.own_steps = [name for name in needed if not self.plan.shares(name)]
        self.journals = nominal.journals.detached()
        self.samples.nominal, self.event_sources.nominal = nominal.samples, nominal.event_sources
        #: The steps whose errors can change a value. The errors of the others are not kept.
        self._constraining = self.plan.needed(n for n in self.own_steps if n.startswith("fits."))

    def needs_errors(self, step: str) -> bool:
        return step in self._constraining

    def decorrelated(self, step: str, estimate: Estimate) -> Estimate:
        return super().decorrelated(step, estimate) if self.needs_errors(step) else estimate

    def unvaried(self, step: str) -> Outcome:
        return self._nominal.unvaried(step)

    def owner(self, step: str) -> StepExecutor:
        return self._nominal.owner(step) if self.plan.shares(step) else self

    def following(self, fit: BoundFit) -> Refit:
        starts, step = self._variation.searched.get(fit.name), f"fits.{fit.name}"
        if step not in self._nominal.owner(step).outcomes:
            return Refit(np.array(fit.parameter_set.start().values), starts or fit.spec.starts, {})
        before, _, position = self._nominal.fitted(fit.name)
        origin = self._variation.origins.get(fit.name)
        start = fit.parameter_set.placed(origin) if origin else carried_over(fit, before, position)
        return Refit(start, starts, self._nominal.outcome(step).values)

    def _execute(self, name: str) -> Outcome:
        """Run a step, and flag a refit that has jumped away from the nominal minimum."""
        outcome, (section, _, fit) = super()._execute(name), name.partition(".")
        nominal, variation = self._nominal, self._variation
        followed = section == "fits" and name in nominal.outcomes and fit not in variation.searched
        if not followed or not outcome.trusted or variation.keep_jumps:
            return outcome
        jump = jump_problem(nominal.outcome(name), outcome, partial(nominal.minimum, fit))
        if jump is None:
            return outcome
        return replace(outcome, record=outcome.record | Judged(ok=False, problems=[jump]))

    def outcomes_of_changed(self) -> Varied:
        """Run the variation, and return the outcome of each fit and measurement that it changes.

        A step that cannot run, or that rests on a failed fit, gets a failed outcome. Only a fit
        that is searched in full keeps its errors and its whole record.
        """
        for name in self.own_steps:
            try:
                self.run(name)
            except InputError as error:
                self.skipped[name] = f"{name} cannot run: {error.cause}"
        first, found = next(iter(self.skipped.values()), ""), {}
        for name in self.plan.changed:
            outcome = self.outcomes.get(name) or failed(first)
            if outcome.trusted and (doubtful := self.doubtful(name, set())):
                outcome = failed(f"It rests on {doubtful}.")
            if name.partition(".")[2] not in self._variation.searched:
                status = {"ok": outcome.trusted, "problems": outcome.record.get("problems", [])}
                outcome = Outcome({n: Estimate(e.value) for n, e in outcome.values.items()}, status)
            else:
                outcome = replace(outcome, sources=self.event_sources.own())
            found[name] = outcome
        return found
