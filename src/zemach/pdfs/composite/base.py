"""What all normalised densities can do, and the base of those that are made of others."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.core.array_cache import fingerprint
from zemach.core.arrays import Array, Columns, Numeric
from zemach.expressions.parsing import Node
from zemach.inference.density import DensityAtPoint, Prepared
from zemach.inference.tracer import Tracer
from zemach.parameters.space import ParameterValues
from zemach.pdfs.normalised import NormalisedPdf, WeightedPoints
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.region import separated


class Pdf(Hashable, Protocol):
    """A normalised density: a `NormalisedPdf`, or one that is made of others."""

    #: The indices of the free parameters that change it.
    free: frozenset[int]
    #: The columns that it is conditional on.
    given: frozenset[str]
    reference_point: ParameterValues

    @property
    def observables(self) -> tuple[str, ...]:
        """The names of the columns that it is a density of."""

    @property
    def definition(self) -> bytes | None:
        """A hash of all that decides its density, if it is fixed and its factors have one."""

    def normalised_pdfs(self) -> list[NormalisedPdf]:
        """Return every `NormalisedPdf` in it, at any depth, each once."""

    def prepare(self, columns: Columns, into: Prepared | None = None) -> Prepared:
        """Do the work on these events that no parameter changes, and add it to `into` if given."""

    def at(self, point: ParameterValues) -> DensityAtPoint:
        """Return the density at these parameter values, as a function of prepared events."""

    def density(self, columns: Columns, point: ParameterValues) -> Array:
        """Return the density at each event, as (events,), without derivatives."""

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        """Return the density as a jet. The columns may be jets too."""

    def traced(self, tracer: Tracer) -> Numeric:
        """Return the density as a jet of symbols."""

    def combined(
        self,
        of_pdf: Callable[[NormalisedPdf], Array],
        point: ParameterValues,
        events: Columns | None = None,
    ) -> Array:
        """Return `of_pdf` of each `NormalisedPdf`, multiplied and added up as those PDFs are."""

    def share(self, point: ParameterValues, conditions: Sequence[Node]) -> Expansion:
        """Return the share of its integral that meets the conditions."""

    def weighted_points(
        self,
        point: ParameterValues,
        observable: str,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> list[WeightedPoints]:
        """Return points in one observable that follow the density where the conditions are met."""

    def generate(
        self,
        point: ParameterValues,
        count: int,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> dict[str, Array]:
        """Draw `count` events, and tell `advance` the numbers that are done."""


class CompositePdf(ABC):
    """The base of products and sums of PDFs, which are its `children`."""

    def __init__(self, children: Sequence[Pdf], start: ParameterValues | None = None) -> None:
        self.children = children
        self.reference_point: ParameterValues = start or children[0].reference_point
        self.free: frozenset[int] = frozenset().union(*(child.free for child in children))
        #: The columns that it is conditional on.
        self.given: frozenset[str] = frozenset().union(*(child.given for child in children))
        self._cells: dict[tuple[Node, ...], list[list[Node]]] = {}

    @property
    def observables(self) -> tuple[str, ...]:
        """The names of the observables of all children, each once."""
        return tuple(dict.fromkeys(name for child in self.children for name in child.observables))

    @abstractmethod
    def combined(
        self,
        of_pdf: Callable[[NormalisedPdf], Array],
        point: ParameterValues,
        events: Columns | None = None,
    ) -> Array:
        """Return `of_pdf` of each `NormalisedPdf`, multiplied and added up as those PDFs are.

        Fractions that depend on columns need the `events` that the arrays belong to.
        """

    @abstractmethod
    def density(self, columns: Columns, point: ParameterValues) -> Array:
        """Return the density at each event, as (events,). An extended sum includes its yields."""

    @cached_property
    def definition(self) -> bytes | None:
        """A hash of all that decides its density, if it is fixed and its factors have one."""
        children = [child.definition for child in self.children]
        if self.free or None in children:
            return None
        return fingerprint([children, np.array(self._own_numbers())])

    def _own_numbers(self) -> list[float]:
        """Return the numbers that decide its density besides its children."""
        return []

    def normalised_pdfs(self) -> list[NormalisedPdf]:
        """Return every `NormalisedPdf` in it, at any depth, each once."""
        return list(
            dict.fromkeys(pdf for child in self.children for pdf in child.normalised_pdfs())
        )

    def cells(self, conditions: Sequence[Node]) -> list[list[Node]]:
        """Divide the part that meets the conditions into cells that do not overlap.

        In a cell, no condition ties the observables of one PDF to those of another, as a box that
        is excluded from a product does. The integral over a cell is then a product.
        """
        if (key := tuple(conditions)) not in self._cells:
            domains = list(dict.fromkeys(pdf.domain for pdf in self.normalised_pdfs()))
            groups = [set(domain.names) for domain in domains]
            cells = separated(conditions, [*groups, set(self.observables).difference(*groups)])
            self._cells[key] = [
                cell
                for cell in cells
                if len(cells) == 1 or not any(each.narrowed(cell).empty for each in domains)
            ]
        return self._cells[key]

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        """Return the positions where integration panels should end, for all PDFs in it."""
        return [
            breakpoint for pdf in self.normalised_pdfs() for breakpoint in pdf.breakpoints(point)
        ]

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        """Return the junctions that floating values move."""
        return [breakpoint for pdf in self.normalised_pdfs() for breakpoint in pdf.junctions(point)]

    def warnings_at(self, point: ParameterValues) -> list[str]:
        """Return the reasons why, at these values, it may not be the density the user means."""
        pdfs = self.normalised_pdfs()
        texts = [f.warnings_at(point.given(pdf.typical)) for pdf in pdfs for f in pdf.factors]
        return list(dict.fromkeys(text for each in texts for text in each))


def traced_pdf(pdf: Pdf, tracer: Tracer) -> Numeric:
    """Return a PDF as a jet of symbols. One that several components share is traced once."""
    if not pdf.free:
        return fixed_column([pdf], tracer)
    return tracer.point.cached((pdf, "traced"), partial(pdf.traced, tracer))


def fixed_column(pdfs: Sequence[Pdf], tracer: Tracer) -> Numeric:
    """Return the column that holds the product of these PDFs, which no parameter changes."""
    return tracer.product({p: partial(p.density, point=p.reference_point) for p in pdfs})
