"""A step's place in the graph, and what its context needs to know of that graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Protocol

from zemach.config.analysis import AnalysisSpec
from zemach.config.document import Document
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import Estimate
from zemach.parameters.specs import Slot
from zemach.parameters.values import Input
from zemach.studies.variations import Variation
from zemach.workflow.input_files import InputFiles
from zemach.workflow.steps.base import Step


@dataclass
class PlannedStep:
    """A step that was bound before any result was known, and all that it depends on."""

    name: str
    step: Step = field(init=False)
    #: What it depends on other than steps, as plain data for its cache key.
    definitions: dict[str, Any] = field(default_factory=dict)
    #: The steps that must run before it.
    upstream: dict[str, None] = field(default_factory=dict)
    #: The columns that it reads, by sample.
    reads: dict[str, list[str]] = field(default_factory=dict)
    #: The things it uses that a variation could move, each as the kind of use and the name.
    uses: dict[tuple[str, str], None] = field(default_factory=dict)
    #: How a variation has moved some of those.
    moves: dict[tuple[str, str], Any] = field(default_factory=dict)
    #: The results of other steps that it uses.
    results: dict[str, None] = field(default_factory=dict)
    #: The results whose errors it uses too, each with the name of its step.
    with_errors: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    #: Its cache key.
    key: str = ""
    #: Its cache key without `Step.extent`.
    stem: str = ""

    def moved(self, moves: Mapping[tuple[str, str], Any]) -> PlannedStep:
        """Return a copy that is bound alike, and has these moves of a variation as its own."""
        planned = copy(self)
        planned.moves = {use: moves[use] for use in self.uses if moves.get(use)}
        return planned


class StepGraph(Protocol):
    """The part of `Plan` that contexts use. Its methods are described there."""

    document: Document
    analysis: AnalysisSpec
    written: dict[str, Any]
    slots: dict[str, Slot]
    names: list[str]
    steps: dict[str, PlannedStep]
    changed: list[str]
    lost: dict[str, str]
    files: InputFiles

    @property
    def nominal(self) -> StepGraph | None: ...

    @property
    def labels(self) -> Mapping[Input, tuple[str, str]]: ...

    @property
    def moves(self) -> Mapping[tuple[str, str], Any]: ...

    def planned(self, name: str) -> PlannedStep: ...

    def definition(self, key: str) -> Any: ...

    def distinct_values(self, sample: str, column: str) -> list[float]: ...

    def variant(self, variation: Variation) -> StepGraph: ...

    def shares(self, step: str) -> bool: ...

    def needed(self, wanted: Iterable[str]) -> list[str]: ...

    def columns(self) -> dict[str, list[str]]: ...


class KnownResults(Protocol):
    """The run, as a step's context sees it when the step is bound again to be run."""

    def estimate(self, step: str, name: str) -> Estimate:
        """Return a result of a step that has run."""

    def unvaried(self, step: str) -> Outcome:
        """Return the outcome that a step has in the nominal analysis."""

    def bound(self, name: str) -> Step:
        """Return another step, bound with the results that it uses."""

    def decorrelated(self, step: str, estimate: Estimate) -> Estimate:
        """Return a result in terms of sources that are independent for all that the step uses."""
