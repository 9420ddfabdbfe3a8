"""The third stage of a model: a shape that is placed in a domain, and can be evaluated there."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.autodiff.perevent import Explicit, PerEvent
from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array, Columns, Numeric, blocks
from zemach.core.errors import InputError, Place
from zemach.core.threads import in_threads
from zemach.expressions.parsing import Node
from zemach.parameters.space import ParameterValues
from zemach.phasespace.base import Domain, Grid, Support, positions
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule

Integral: TypeAlias = Callable[[ParameterValues], Expansion]
#: Takes values without derivatives, and returns a weighted sum for each cell, as (cells,).
CellSums: TypeAlias = Callable[[ParameterValues], Array]


@dataclass(frozen=True)
class ClosedForm:
    """An integral that is a formula of the parameters, and so can be traced."""

    area: Callable[[ParameterValues], Numeric]

    def __call__(self, point: ParameterValues) -> Expansion:
        return Expansion.of(self.area(point), point.size)


class Coverage(NamedTuple):
    """The part of one column in which a template is known from its sample."""

    model: str
    column: str
    span: tuple[float, float]
    #: The sample's own cuts on that column, which may leave gaps.
    cuts: tuple[Node, ...]
    #: The advice to the user on how to make the template known elsewhere.
    remedy: str


class EmptyBins(NamedTuple):
    """The events at which a template is zero, as a mask."""

    model: str
    sample: str
    events: Array


class Factor(ABC):
    """An unnormalised function of the observables, which can be evaluated and integrated.

    It is the placed form of a `Shape`. `free` has the indices of the free parameters that change
    it.
    """

    free: frozenset[int] = frozenset()
    #: Whether it has a step or an edge, which no derivative can follow when it moves.
    edged: bool = False
    #: The place in the file of a floating value that moves such an edge, if there is one.
    moving_edge: Place | None = None
    #: Whether a convolution smooths its edges, so that they may move.
    smeared: bool = False
    #: Whether it may have `junctions`, and whether a floating value may move one.
    piecewise: bool = False
    moving_junctions: bool = False
    #: Its name, if nothing keeps it from going negative.
    signed: str | None = None
    #: Whether it will be prepared for so many samples, as in toys, that compiling pays.
    repeated: bool = False
    #: The run's cache, once the factor is part of a density.
    array_cache: ArrayCache | None = None

    @property
    def definition(self) -> bytes | None:
        """A hash of all that decides its values, if no parameter changes them and it has one.

        Fits and variations share the integrals of factors that have the same definition.
        """
        return None

    @abstractmethod
    def prepare(self, columns: Columns) -> Any:
        """Do the work on these events that no parameter changes, and return it for `at`."""

    @abstractmethod
    def at(self, point: ParameterValues) -> Callable[[Any], PerEvent]:
        """Return the function that evaluates prepared events at these parameter values."""

    @abstractmethod
    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        """Return the positions, such as peaks and edges, where integration panels should end."""

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        """Return the positions where its curvature jumps. The point may have derivatives."""
        return []

    def edges(self, point: ParameterValues, column: str, scan: Array) -> list[Numeric]:
        """Return the positions of its steps, kinks and end points in its one column.

        Those that a free parameter moves are jets. They are searched for along `scan`.
        """
        return list(positions([b for b in self.breakpoints(point.plain()) if b.hard], column, scan))

    def values(self, columns: Columns, point: ParameterValues) -> Array:
        """Return its value at each event, as (events,), without derivatives."""
        return self.at(point)(self.prepare(columns)).value

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        """Return its values as a jet, for shapes that are built on other shapes.

        The columns may be jets too.
        """
        raise InputError("an amplitude model cannot be shifted, scaled or convolved.")

    def probe(self, columns: Columns, point: ParameterValues) -> Array:
        """Return the functions that a rule must integrate accurately, as (functions, events)."""
        return abs(self.values(columns, point))[None]

    def probe_definition(self, point: ParameterValues) -> Hashable | None:
        """Return all that decides its probe at this point, or None if that is not known.

        Fits and variations share the panels of factors for which this is the same.
        """
        return self.definition

    def probes(self, columns: Columns, points: Sequence[ParameterValues]) -> Array:
        """Return the rows of its probe at all these points, as (functions, events)."""
        return np.vstack([self.probe(columns, point) for point in points])

    def support(self, point: ParameterValues) -> Support:
        """Return the range outside which it is negligible, for each column where that is known."""
        return {}

    def grid_over(
        self,
        domain: Domain,
        points: Sequence[ParameterValues],
        breakpoints: Sequence[Breakpoint],
        support: Support,
    ) -> Grid:
        """Return panels with edges at the breakpoints, fine enough for it at these points."""
        definitions = [self.probe_definition(point) for point in points]
        if self.array_cache is None or None in definitions:
            return domain.grid(breakpoints, partial(self.probes, points=points), support)
        distinct = dict(zip(definitions, points, strict=True))
        probe = partial(self.probes, points=list(distinct.values()))
        return domain.cached_grid(breakpoints, probe, support, self.array_cache, list(distinct))

    def rule_over(self, domain: Domain, reference_points: Sequence[ParameterValues]) -> Rule:
        """Return an integration rule for this factor alone, accurate at these parameter values."""
        breakpoints = [each for point in reference_points for each in self.breakpoints(point)]
        return self.grid_over(domain, reference_points, breakpoints, {}).rule()

    def exact_integral(self, domain: Domain) -> Integral | None:
        """Return its integral over the domain in closed form, or None if there is no such form."""
        return None

    def integral(self, rule: Rule) -> Integral:
        """Return its weighted sum over the rule's points, as a function of the parameters."""
        parts = [rule.part(block) for block in blocks(len(rule.weights))]
        prepared = list(in_threads(lambda part: (self.prepare(part.columns), part.weights), parts))

        def integrate(point: ParameterValues) -> Expansion:
            function = self.at(point)
            return total(list(in_threads(lambda each: function(each[0]).total(each[1]), prepared)))

        return integrate

    def integrals_of_parts(self, rule: Rule) -> Iterable[Integral]:
        """Return its `integral` over each of the rule's `parts`."""
        return map(self.integral, rule.parts())

    def in_cells(self, rule: Rule, cells: Array, count: int) -> CellSums:
        """Return its sums over the rule's points in `count` cells, for use at many points.

        `cells` has the index of each point's cell.
        """
        prepared = [self.prepare(rule.part(block).columns) for block in blocks(len(cells))]

        def summed(point: ParameterValues) -> Array:
            function = self.at(point)
            values = np.concatenate([function(each).value for each in prepared])
            return np.bincount(cells, rule.weights * values, count)

        return summed

    def error(self, point: ParameterValues) -> float:
        """Return the relative error of any approximation inside the factor, at this point."""
        return 0.0

    def parts(self, columns: Columns, point: ParameterValues) -> dict[str, Array]:
        """Return named pieces to draw beside the whole, as (events,) on the scale of `values`."""
        return {}

    def remarks(self, data: Columns) -> list[str]:
        """Return warnings for the user about how well the factor suits these data events."""
        return []

    def warnings_at(self, point: ParameterValues) -> list[str]:
        """Return the reasons why, at these values, it may not be the shape that the user means."""
        return []

    def empty_bins(self, data: Columns) -> list[EmptyBins]:
        """Return an entry for each template in it that is zero at some of these events."""
        return []

    def coverage(self) -> list[Coverage]:
        """Return where each template in it is known, with one entry for each column."""
        return []

    def closures(self) -> list[dict[str, Any]]:
        """Return for each learned map in it how well it describes the events that were held out."""
        return []

    @property
    def inner(self) -> Factor:
        """The factor without its resolution, or the factor itself if it has none."""
        return self


class FormulaFactor(Factor):
    """A factor that is evaluated on jets, which is fast enough for all but amplitudes."""

    @abstractmethod
    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric: ...

    def prepare(self, columns: Columns) -> Any:
        return columns

    def at(self, point: ParameterValues) -> Callable[[Any], PerEvent]:
        return lambda columns: Explicit(self.formula(columns, point), point.size)

    def values(self, columns: Columns, point: ParameterValues) -> Array:
        return self.formula(columns, point)
