"""What a density must give for single events, if it may depend on their other columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

import numpy as np

from zemach.core.arrays import Array, Columns, Numeric
from zemach.expressions.parsing import Node
from zemach.parameters.space import ParameterValues
from zemach.pdfs.normalised import WeightedPoints
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule

#: An event that has no conditions. Its one column only gives it a length.
ONE_EVENT = Rule({"": np.zeros(1)}, np.ones(1))


class PerEventPdf(ABC):
    """A density that is neither a sum nor a product, and that may differ from event to event.

    A `JointPdf` averages it over the events' values of the `given` columns.
    """

    given: frozenset[str]

    def needs(self, named: Collection[str]) -> frozenset[str]:
        """Return those `given` columns that matter to a plot or a window of the `named` ones."""
        return self.given

    @abstractmethod
    def shares(
        self, events: Columns, point: ParameterValues, conditions: Sequence[Node]
    ) -> Numeric:
        """Return for each event the share of its density that meets the conditions."""

    @abstractmethod
    def projected(
        self,
        events: Rule,
        point: ParameterValues,
        observable: str,
        breakpoints: Sequence[Breakpoint],
        cell: Sequence[Node],
    ) -> list[WeightedPoints]:
        """Return points in one observable that follow the densities of these weighted events."""

    @abstractmethod
    def drawn(
        self, events: Columns, point: ParameterValues, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Draw its observables once for each of these events."""
