"""What a rate depends on apart from its tags and its Dalitz plot, as a few functions Tⱼ."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from zemach.core.arrays import Array, Columns, Numeric, length
from zemach.expressions.parsing import Node
from zemach.parameters.space import ParameterValues
from zemach.pdfs.factors.base import Factor
from zemach.pdfs.normalised import NormalisedPdf, WeightedPoints
from zemach.phasespace.breakpoints import Breakpoint


class RateFunctions:
    """The one function T₀ = 1 of no observable. Subclasses have a decay time or a second plot.

    An integral may depend on conditions, such as the error of the decay time. It is then a series
    in some functions of those conditions.
    """

    observables: tuple[str, ...] = ()
    given: frozenset[str] = frozenset()
    free: frozenset[int] = frozenset()
    #: The key of the series that suits the conditions which the fit expects.
    usual: Any = None
    #: The factor that all its functions are multiplied by. The integrals include it.
    acceptance: Factor | None = None
    #: Densities whose factors and integrals a fit must check.
    pdfs: Sequence[NormalisedPdf] = ()
    #: Densities in other columns than their own, of which only the integrals must be checked.
    hidden: Sequence[NormalisedPdf] = ()
    #: As (corners, functions): values between which those of `proposed` always lie.
    corners: Array = np.ones((1, 1))

    def prepare(self, events: Columns, start: ParameterValues) -> list[Numeric]:
        """Return the first of its `values`, as far as no parameter changes them."""
        return [] if self.free else self.values(events, start)

    def values(
        self, events: Columns, point: ParameterValues, known: Sequence[Numeric] = ()
    ) -> list[Numeric]:
        """Return each function at these events, without the acceptance, after those `known`."""
        return [1.0]

    def series(self, events: Columns) -> tuple[Hashable, Array | None]:
        """Return the key of a series that suits these events, and its functions at them.

        Those have the shape (terms, events). They are None if the series is one constant.
        """
        return None, None

    def integrals(
        self, point: ParameterValues, key: Hashable, conditions: Sequence[Node]
    ) -> Numeric:
        """Return the integrals where the conditions are met, as series: (functions, terms)."""
        return np.ones((1, 1))

    def weighted_points(
        self,
        weights: Array,
        point: ParameterValues,
        key: Hashable,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> list[WeightedPoints]:
        """Return points that follow its functions times `weights`, which are (functions, terms)."""
        raise NotImplementedError

    def proposed(
        self, events: Columns, point: ParameterValues, rng: np.random.Generator
    ) -> tuple[dict[str, Array], list[Numeric], Array]:
        """Draw its observables for these events, for accept–reject.

        Return the columns, the functions divided by the density of the draws, and the probability
        that the detector keeps each event.
        """
        return {}, [1.0], np.ones(length(events))
