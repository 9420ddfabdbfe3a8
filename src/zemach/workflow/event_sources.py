"""Finds the events behind each source of error of a run, and their influence on it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from zemach.core.arrays import Array
from zemach.core.identities import IDENTITY, events_of
from zemach.core.influence import Influence
from zemach.core.keys import digest
from zemach.parameters.outcome import ErrorSource, Outcome
from zemach.studies.variations import Variation
from zemach.workflow.plan import Plan
from zemach.workflow.steps.base import Runtime, Step


class RunOfSources(Runtime, Protocol):
    """The part of a run that `EventSources` uses. `StepExecutor` describes its methods."""

    plan: Plan
    outcomes: dict[str, Outcome]

    def owner(self, step: str) -> RunOfSources: ...

    def bound(self, name: str) -> Step: ...

    def up_to(self, variation: Variation) -> RunOfSources: ...


@dataclass
class EventSources:
    """The sources of error that consist of events, for the steps that have run so far."""

    run: RunOfSources
    #: The sources of the nominal run, if this is the run of a variation.
    nominal: EventSources | None = None
    _influences: dict[str, Influence] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_influences": {}}

    def own(self) -> dict[str, ErrorSource]:
        """Return the sources of this run's own steps, each with the name and key of its step."""
        return {
            name: source | {"step": source.get("step", step), "key": self.run.plan.steps[step].key}
            for step, outcome in self.run.outcomes.items()
            for name, source in outcome.sources.items()
        }

    def known(self) -> dict[str, ErrorSource]:
        """Return this run's sources together with those of the nominal run."""
        return (self.nominal.known() if self.nominal else {}) | self.own()

    def event_ids(self, source: ErrorSource) -> Array:
        """Return the identities of the events in a source's samples.

        They include all events that have an influence, and are much quicker to get.
        """
        tables = map(self._origin(source).samples.table, source["samples"])
        return np.concatenate([events_of(table.columns[IDENTITY]) for table in tables])

    def influence(self, source: ErrorSource) -> Influence:
        """Return each event's influence on the source."""
        if (key := digest(source)) not in self._influences:
            run = self._origin(source).owner(source["step"])
            with np.errstate(all="ignore"):
                self._influences[key] = run.bound(source["step"]).influence(run, source["details"])
        return self._influences[key]

    def _origin(self, source: ErrorSource) -> RunOfSources:
        """Return the run in which a source arose. An alternative has one of its own."""
        keys = (self.run.plan.steps[step].key for step in self.run.outcomes)
        if self.nominal and source["key"] not in keys:
            return self.nominal._origin(source)
        if "patch" not in source:
            return self.run
        fit, patch = source["fit"], source["patch"]
        return self.run.up_to(Variation("", (), patch, targets=(f"fits.{fit}",), searched={fit: 0}))
