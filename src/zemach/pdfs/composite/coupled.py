"""A density whose observables are tied together, as those of a decay time and a tag are."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import mul

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import linear
from zemach.core.arrays import Array, Columns, Numeric, take
from zemach.core.errors import InputError, listed
from zemach.expressions.parsing import Node
from zemach.inference.density import DensityAtPoint, Prepared
from zemach.inference.tracer import Tracer
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.base import CompositePdf, Pdf
from zemach.pdfs.normalised import NormalisedPdf, WeightedPoints
from zemach.pdfs.per_event import ONE_EVENT, PerEventPdf
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule


class CoupledPdf(CompositePdf, PerEventPdf):
    """A density that is no product, though its integral splits into sums of products.

    Its children only stand for its factors in a fit's checks. On a phase space, the child is the
    density of that alone. It can be conditional on other columns.
    """

    def __init__(
        self,
        children: Sequence[Pdf],
        observables: tuple[str, ...],
        free: frozenset[int],
        given: frozenset[str],
        start: ParameterValues,
    ) -> None:
        super().__init__(children, start)
        self._observables, self.free, self.given, self.definition = observables, free, given, None

    @property
    def observables(self) -> tuple[str, ...]:
        return self._observables

    def combined(
        self,
        of_pdf: Callable[[NormalisedPdf], Array],
        point: ParameterValues,
        events: Columns | None = None,
    ) -> Array:
        """Return the product for its children. That is right only for the phase space."""
        return reduce(mul, map(of_pdf, self.normalised_pdfs()), np.ones(()))

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        """Refuse, as it is no formula that another shape could be made from."""
        raise InputError("a decay time or a coherent state cannot be shifted or convolved.")

    @abstractmethod
    def traced(self, tracer: Tracer) -> Numeric:
        """Return the density as a jet of symbols."""

    @abstractmethod
    def prepare(self, columns: Columns, into: Prepared | None = None) -> Prepared:
        """Do the work on these events that no parameter changes, and add it to `into` if given."""

    @abstractmethod
    def at(self, point: ParameterValues) -> DensityAtPoint:
        """Return the density at these parameter values, as a function of prepared events."""

    def _one_event(self) -> Rule:
        """Return an event without conditions. Refuse if the density needs some."""
        if self.given:
            raise InputError(f"it depends on {listed(sorted(self.given))}.")
        return ONE_EVENT

    def share(self, point: ParameterValues, conditions: Sequence[Node]) -> Expansion:
        """Return the share of its integral that meets the conditions."""
        shares = self.shares(self._one_event().columns, point, conditions)
        return Expansion.of(linear(np.sum, shares), point.size)

    def weighted_points(
        self,
        point: ParameterValues,
        observable: str,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> list[WeightedPoints]:
        """Return points in one observable that follow the density where the conditions are met."""
        return self.projected(self._one_event(), point, observable, breakpoints, conditions)

    def generate(
        self,
        point: ParameterValues,
        count: int,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> dict[str, Array]:
        """Draw `count` events."""
        found = self.drawn(take(self._one_event().columns, np.zeros(count, int)), point, rng)
        advance(count)
        return found
