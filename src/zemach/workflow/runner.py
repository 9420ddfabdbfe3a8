"""Executes the steps of a plan that the cache does not have."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array
from zemach.core.errors import InputError, at
from zemach.core.identities import IDENTITY, events_of
from zemach.core.influence import Influence
from zemach.core.keys import digest
from zemach.core.messages import Safe
from zemach.core.progress import Progress
from zemach.core.table import Table
from zemach.core.workers import Workers
from zemach.fits.bound import BoundFit
from zemach.fits.problem import FitProblem
from zemach.fits.run import Refit, at_minimum, carried_over, other_minimum
from zemach.inference.covariance import FitStatus
from zemach.parameters.decorrelation import Decorrelation
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import Estimate
from zemach.samples.access import Events
from zemach.samples.selection import last_cut
from zemach.studies.variations import Variation, Varied
from zemach.workflow.cache import Cache, EventCache, Journal
from zemach.workflow.correlations import Correlations
from zemach.workflow.plan import Plan
from zemach.workflow.step_context import Planned, StepContext
from zemach.workflow.steps import FitStep, SampleStep, Step

#: The journal in which the correlations between sources of error are kept.
CORRELATIONS = "correlations"


class Runner:
    def __init__(
        self, plan: Plan, cache: Cache | None, progress: Progress, workers: Workers | None = None
    ) -> None:
        self.plan, self.cache, self.progress = plan, cache, progress
        self.workers, self.memory = workers or Workers(), ArrayCache()
        self.shelf = cache.shelf if cache else EventCache(None)
        self.outcomes: dict[str, Outcome] = {}
        #: Steps that could not run for want of a trustworthy input, and why.
        self.skipped: dict[str, str] = {}
        #: The step that has last raised an InputError.
        self.refusing = ""
        #: The steps that are still to come.
        self.ahead: list[str] = []
        self._worked_ahead: set[str] = set()
        self._columns = plan.columns()
        self._tables: dict[str, Table] = {}
        self._bound: dict[str, Step] = {}
        self._minima: dict[str, tuple[FitProblem, FitStatus]] = {}
        self._journals: dict[str, Journal] = {}
        self._influences: dict[str, Influence] = {}
        self._bases: dict[str, Decorrelation] = {}

    def __getstate__(self) -> dict[str, Any]:
        """What a worker needs to run variations."""
        outcomes = {
            n: replace(o, state={}) if n.startswith(("toys.", "comparisons.")) else o
            for n, o in self.outcomes.items()
        }
        local: dict[str, Any] = {
            "cache": None,
            "progress": Progress(),
            "_bound": {},
            "_minima": {},
            "_influences": {},
            "_journals": {CORRELATIONS: self._journal(CORRELATIONS).in_memory()},
        }
        return self.__dict__ | local | {"outcomes": outcomes}

    def owner(self, step: str) -> Runner:
        return self

    def following(self, fit: BoundFit) -> Refit | None:
        return None

    def bound(self, name: str) -> Step:
        """The step bound again, now with the results that it uses."""
        if (owner := self.owner(name)) is not self:
            return owner.bound(name)
        if name not in self._bound:
            planned = Planned(name)
            view = StepContext(
                self.plan, planned, self._estimate, self.bound, partial(self._decorrelate, name)
            )
            self._bound[name] = self.plan.bound(planned, view)
        return self._bound[name]

    @property
    def correlations(self) -> Correlations:
        return Correlations(self, self._journal(CORRELATIONS))

    def _decorrelate(self, step: str, estimate: Estimate) -> Estimate:
        if step not in self._bases:
            used = self.plan.steps[step].with_errors
            self._bases[step] = self.correlations.among(
                self._estimate(other, name) for name, other in used.items()
            )
        return self._bases[step].apply(estimate)

    def event_sources(self) -> dict[str, dict[str, Any]]:
        return {
            name: {"step": step, **source, "key": self.plan.steps[step].key}
            for step, outcome in self.outcomes.items()
            for name, source in outcome.sources.items()
        }

    def event_ids(self, source: dict[str, Any]) -> Array:
        runner = self._maker(source)
        return np.concatenate(
            [events_of(runner.table(s).columns[IDENTITY]) for s in source["samples"]]
        )

    def influence(self, source: dict[str, Any]) -> Influence:
        if (key := digest(source)) not in self._influences:
            runner = self._maker(source).owner(source["step"])
            with np.errstate(all="ignore"):
                self._influences[key] = runner.bound(source["step"]).influence(runner, source)
        return self._influences[key]

    def _maker(self, source: dict[str, Any]) -> Runner:
        """Return the run in which a source of error arose: an alternative has one of its own."""
        if "patch" not in source:
            return self
        fit, patch = source["fit"], source["patch"]
        variation = Variation("", (), patch, targets=(f"fits.{fit}",), searched={fit: 0})
        return self._up_to(variation)

    def _up_to(self, variation: Variation) -> VariantRunner:
        """Return the run of a variation, with all done that comes before its one target."""
        runner = VariantRunner(self, variation)
        for name in runner.own_steps[:-1]:
            runner.run(name)
        return runner

    def outcome(self, step: str) -> Outcome:
        return self.owner(step).outcomes[step]

    def unvaried(self, step: str) -> Outcome:
        return self.outcomes[step]

    def _estimate(self, step: str, name: str) -> Estimate:
        estimate = self.outcome(step).values.get(name)
        if estimate is None or np.isnan(estimate.value):
            raise InputError(f"'{name}' has no value: see the warnings of {step}.")
        return estimate

    def events(self, drop_outside: bool = False) -> Events:
        def recipe(sample: str) -> Any:
            step = self.bound(f"samples.{sample}")
            assert isinstance(step, SampleStep)
            return step.recipe

        return Events(recipe, self.table, drop_outside, self.workers, self.memory)

    def ready(self, fit: str) -> tuple[BoundFit, Events]:
        step = self.bound(f"fits.{fit}")
        assert isinstance(step, FitStep)
        return step.fit, step.events(self.owner(f"fits.{fit}"))

    def fitted(self, fit: str) -> tuple[BoundFit, Events, list[float]]:
        return *self.ready(fit), self.outcome(f"fits.{fit}").state["position"]

    def minimum(self, fit: str) -> tuple[FitProblem, FitStatus]:
        if (owner := self.owner(f"fits.{fit}")) is not self:
            return owner.minimum(fit)
        if fit not in self._minima:
            self._minima[fit] = at_minimum(*self.fitted(fit), self.minimum)
        return self._minima[fit]

    def columns(self, sample: str) -> list[str]:
        return self._columns[sample]

    def keep(self, sample: str, columns: list[str]) -> None:
        """For a caller that will read them itself."""
        self._columns[sample] = sorted({*self._columns[sample], *columns})

    def table(self, sample: str) -> Table:
        name = f"samples.{sample}"
        if (owner := self.owner(name)) is not self:
            return owner.table(sample)
        if sample not in self._tables:
            stored = self.cache and self.cache.table(
                name, self.plan.steps[name].key, self.columns(sample)
            )
            if stored:
                self._tables[sample] = stored
            else:
                self._execute(name)
        return self._tables[sample]

    def whole(self, sample: str) -> Table:
        """With the columns that no step reads, which a generated sample keeps."""
        name = f"samples.{sample}"
        assert self.cache is not None
        if (stored := self.cache.table(name, self.plan.steps[name].key)) is None:
            self._execute(name)
        return stored or self.cache.table(name, self.plan.steps[name].key) or self.table(sample)

    def store(self, sample: str, table: Table) -> None:
        self._tables[sample] = replace(
            table, columns={c: table.columns[c] for c in self.columns(sample)}
        )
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

    def run_all(self, selected: Sequence[str]) -> None:
        """Of the other steps, those that the cache has are kept."""
        for name in self.plan.steps:
            self.ahead = list(selected[selected.index(name) + 1 :]) if name in selected else []
            if name in selected:
                self.run(name)
            else:
                self.recall(name)

    def run(self, name: str) -> None:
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
            doubt = Safe(f"It uses results of {doubtful}, which is not trustworthy.")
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
                    found[f" The cut '{cut}' of sample '{step[8:]}' leaves no event."] = None
                found |= owner._emptying_cuts(step)
        return found

    def _tell(self, name: str, how: str) -> None:
        """A model with nothing to evaluate is not worth a line."""
        if self.outcomes[name].values or self.outcomes[name].record:
            self.progress.step(name, how)

    def _execute(self, name: str) -> Outcome:
        # Whatever is not finite is refused or flagged by name; numpy's own warnings add nothing.
        with at(*name.split(".")), np.errstate(all="ignore"):
            outcome = self.bound(name).run(self)
        if (basis := self._bases.get(name)) is None:
            return outcome
        return replace(outcome, values={n: basis.undo(e) for n, e in outcome.values.items()})

    def doubtful(self, name: str, visited: set[str]) -> str | None:
        """The first fit, anywhere upstream, that is not to be trusted."""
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

    def journal_key(self, step: str) -> str:
        """Toys hold while their definition does. A variation's own key says what it is."""
        return self.plan.steps[step].stem if step.startswith("toys.") else digest(None)

    def _journal(self, step: str) -> Journal:
        if step not in self._journals:
            self._journals[step] = (
                self.cache.journal(step, self.journal_key(step)) if self.cache else Journal(None)
            )
        return self._journals[step]

    def _work_off(
        self, label: str, function: Callable[[Any], Any], items: dict[tuple[str, str], Any]
    ) -> None:
        """`items` go by their step and key. Each result is on the disk as soon as it is here."""
        todo = [(step, key) for step, key in items if key not in self._journal(step).entries]
        with self.progress.task(label, len(todo)) as advance:
            for index, result in self.workers.results(function, [items[each] for each in todo]):
                self._journal(todo[index][0]).add(todo[index][1], result)
                advance(1)

    def counted(self, step: str, function: Callable[[int], Any], count: int) -> list[Any]:
        self._work_off(step, function, {(step, str(index)): index for index in range(count)})
        entries = self._journals.pop(step).entries
        return [entries[str(index)] for index in range(count)]

    def _variation_key(self, variation: Variation) -> str:
        plan = self.plan.variant(variation)
        keys = [(plan.steps[name].key, self.plan.steps[name].key) for name in plan.changed]
        return digest([keys, variation.keep_jumps])

    def varied(self, step: str, variations: Sequence[Variation]) -> list[Varied]:
        keys = list(map(self._variation_key, variations))
        items = {(step, key): each for key, each in zip(keys, variations, strict=True)}
        if any(key not in self._journal(step).entries for key in keys):
            items |= self._coming()
            if any(s != step and key not in self._journal(s).entries for s, key in items):
                self._worked_ahead.add(step)
            for variation in items.values():
                plan = self.plan.variant(variation)
                for name in plan.needed(plan.changed):
                    if name.startswith("samples.") and plan.shares(name):
                        self.table(name.partition(".")[2])  # so that no worker has to select it
            self._work_off("variations", self._under, items)
        entries = self._journal(step).entries
        return [{name: Outcome.of(each) for name, each in entries[key].items()} for key in keys]

    def _coming(self) -> dict[tuple[str, str], Variation]:
        """Those of later steps that could run now. Most steps have too few to fill the workers."""
        found = dict[tuple[str, str], Variation]()
        for name in self.ahead:
            planned = self.plan.steps[name]
            if all(other in self.outcomes for other in planned.upstream) and not (
                self.cache and self.cache.outcome(name, planned.key)
            ):
                with suppress(InputError):  # it is raised again in its turn
                    found |= {
                        (name, self._variation_key(v)): v for v in self.bound(name).variations(self)
                    }
        return found

    def _under(self, variation: Variation) -> dict[str, Any]:
        return {
            name: asdict(each)
            for name, each in VariantRunner(self, variation).outcomes_of_changed().items()
        }

    def refit(self, fit: str, variation: Variation | None) -> tuple[BoundFit, Events, Array]:
        if variation is None:
            bound, events, position = self.fitted(fit)
            return bound, events, np.array(position, dtype=float)
        runner = self._up_to(variation)
        if doubtful := runner.doubtful(f"fits.{fit}", set()):
            raise InputError(f"with this change, {doubtful} is not trustworthy.", variation.place)
        bound, events = runner.ready(fit)
        return bound, events, runner.following(bound).start


class VariantRunner(Runner):
    """Runs what a variation changes, from the nominal results."""

    def __init__(self, nominal: Runner, variation: Variation) -> None:
        super().__init__(nominal.plan.variant(variation), None, Progress())
        self._nominal, self._variation, self.memory = nominal, variation, nominal.memory
        self.shelf = replace(nominal.shelf, writable=False)
        needed = self.plan.needed(self.plan.changed)
        self.own_steps = [name for name in needed if not self.plan.shares(name)]
        self._journals[CORRELATIONS] = nominal._journal(CORRELATIONS).in_memory()
        #: The steps whose errors can change a value. The errors of the others are not kept.
        self._constraining = self.plan.needed(n for n in self.own_steps if n.startswith("fits."))

    def _decorrelate(self, step: str, estimate: Estimate) -> Estimate:
        return super()._decorrelate(step, estimate) if step in self._constraining else estimate

    def event_sources(self) -> dict[str, dict[str, Any]]:
        return self._nominal.event_sources() | super().event_sources()

    def _maker(self, source: dict[str, Any]) -> Runner:
        own = any(self.plan.steps[step].key == source["key"] for step in self.outcomes)
        return super()._maker(source) if own else self._nominal._maker(source)

    def unvaried(self, step: str) -> Outcome:
        return self._nominal.unvaried(step)

    def owner(self, step: str) -> Runner:
        return self._nominal.owner(step) if self.plan.shares(step) else self

    def following(self, fit: BoundFit) -> Refit:
        starts, step = self._variation.searched.get(fit.name), f"fits.{fit.name}"
        if step not in self._nominal.owner(step).outcomes:
            return Refit(np.array(fit.space.start().values), starts or fit.spec.starts, {})
        before, _, position = self._nominal.fitted(fit.name)
        origin = self._variation.origins.get(fit.name)
        start = fit.space.placed(origin) if origin else carried_over(fit, before, position)
        return Refit(start, starts, self._nominal.outcome(step).values)

    def _execute(self, name: str) -> Outcome:
        outcome, (section, _, fit) = super()._execute(name), name.partition(".")
        followed = (
            section == "fits"
            and name in self._nominal.outcomes
            and fit not in self._variation.searched
        )
        if (
            followed
            and outcome.trusted
            and not self._variation.keep_jumps
            and (jump := self._jump(fit, outcome))
        ):
            return replace(outcome, record=outcome.record | {"ok": False, "problems": [jump]})
        return outcome

    def _jump(self, fit: str, outcome: Outcome) -> str | None:
        nominal = self._nominal.outcome(f"fits.{fit}")
        both = [name for name in outcome.record["free"] if name in nominal.record["free"]]
        pairs = [(outcome.values[name].value, nominal.values[name]) for name in both]
        if not nominal.trusted or all(
            abs(x - before.value) < (before.stat or 0) for x, before in pairs
        ):
            return None
        ended = dict(zip(outcome.record["free"], outcome.state["position"], strict=True))
        with np.errstate(all="ignore"):
            above = other_minimum(
                *self._nominal.minimum(fit), {n.partition(".")[2]: ended[n] for n in both}
            )
        if above is None:
            return None
        return (
            f"It has gone to another minimum, which in the nominal fit lies at {above:+.2f} in "
            "NLL. If that is meant, write 'keep_jumps: true'."
        )

    def outcomes_of_changed(self) -> Varied:
        """What cannot run, or rests on a fit that has failed, is flagged."""
        for name in self.own_steps:
            try:
                self.run(name)
            except InputError as error:
                self.skipped[name] = f"{name} cannot run: {error.cause}"
        first, found = next(iter(self.skipped.values()), ""), {}
        for name in self.plan.changed:
            outcome = self.outcomes.get(name) or Outcome(record={"ok": False, "problems": [first]})
            if outcome.trusted and (doubtful := self.doubtful(name, set())):
                outcome = Outcome(record={"ok": False, "problems": [f"It rests on {doubtful}."]})
            if name.partition(".")[2] not in self._variation.searched:
                verdict = {"ok": outcome.trusted, "problems": outcome.record.get("problems", [])}
                outcome = Outcome(
                    {n: Estimate(e.value) for n, e in outcome.values.items()}, verdict
                )
            else:
                outcome = replace(outcome, sources=Runner.event_sources(self))
            found[name] = outcome
        return found
