"""What shifted and convolved shapes have in common: a model that is needed beyond the range."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError, Place, listed
from zemach.core.messages import Safe
from zemach.expressions.parsing import Node
from zemach.parameters.space import ParameterSet, ParameterValues, Quantity
from zemach.pdfs.assembly import assemble
from zemach.pdfs.base import BoundModel, Placement, Shape
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.factors.base import Coverage, Factor, FormulaFactor
from zemach.pdfs.factors.derived import refuse_moving_edges
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.normalised import NormalisedPdf
from zemach.pdfs.reference import without_gaps
from zemach.phasespace.base import positions, satisfied
from zemach.phasespace.interval import Interval
from zemach.phasespace.junctions import moving_gauss
from zemach.phasespace.quadrature import edges_within, gauss
from zemach.phasespace.region import Region


@dataclass(eq=False)
class Corrected(Shape):
    """A bound model that shifts or convolves the mixture `inner`. `kind` makes its factor."""

    name: str
    place: Place
    coordinates: tuple[Node, ...]
    inner: Mixture
    #: For each variable: (shift, scale, about) of a shift, or (mean, sigma) of a convolution.
    #: With a `kernel` there is no sigma.
    values: Sequence[tuple[Quantity, ...]]
    kind: Callable[[Corrected, Placement], Factor]
    parameter_set: ParameterSet
    kernel: Mixture | None = None

    def aside(self) -> list[Shape]:
        return self.kernel.shapes() if self.kernel else []

    def shapes(self) -> list[Shape]:
        return [self, *self.inner.shapes()]

    def wrapped(self) -> list[BoundModel]:
        return [self.inner]

    def placed(self, placement: Placement) -> Factor:
        if space := placement.domain.phase_space:
            raise InputError(f"this kind of model is not for a {space.title}.", self.place)
        return self.kind(self, placement)


def nodes_along(pdf: SumPdf, edges: Array, point: ParameterValues) -> tuple[Numeric, Numeric]:
    """Return Gauss nodes and weights for a density of one column, on panels with these edges.

    The panels also end at its junctions. If floating values move its edges, both are jets.
    """
    (column,), scan = pdf.observables, np.linspace(edges[0], edges[-1], 2001)
    edges = edges_within(edges[0], edges[-1], edges, positions(pdf.junctions(point), column, scan))
    factors = [factor for each in pdf.normalised_pdfs() for factor in each.factors]
    if not any(factor.moving_edge for factor in factors):
        return gauss(edges[:-1], edges[1:])
    return moving_gauss(edges, [x for each in factors for x in each.edges(point, column, scan)])


#: The share of a shape that may come from where its template is not known.
_MOST_GUESSED = 0.005


class Wrapper(FormulaFactor):
    """A factor that shifts or convolves an inner model, and so needs it beyond the range.

    The inner model is normalised across the range before it is shifted or convolved, and the
    fractions of a sum refer to that. Beyond the range, formulas continue, and templates continue as
    far as their samples reach.
    """

    def __init__(self, shape: Corrected, placement: Placement, smeared: bool = False) -> None:
        """Place the inner model. Only if it is `smeared` may floating values move its edges."""
        self._values, self._names = shape.values, [str(node.leaf) for node in shape.coordinates]
        self._name, self._conditions = shape.name, placement.domain.conditions
        #: For each variable, how far beyond the range this shape itself is needed.
        self._outer = [placement.margins.get(key, 0.0) for key in self._names]
        self._spans = [placement.domain.extent(node) for node in shape.coordinates]
        if not np.isfinite(self._spans).all():
            raise InputError(f"'{shape.name}' needs 'ranges' for {listed(self._names)}.")
        #: For each variable, how much further than that the inner model is needed.
        self._margins = [
            max(self._margin(axis, point) for point in placement.reference_points)
            for axis in range(len(self._names))
        ]
        box = without_gaps(placement.domain.conditions, self._names)
        reference = (
            None if placement.reference is None else without_gaps(placement.reference, self._names)
        )
        self._inner: SumPdf = assemble(
            shape.inner,
            Region(tuple(self._names), conditions=box),
            placement.sources,
            placement.reference_points,
            reference=reference,
            margins=dict(zip(self._names, np.add(self._outer, self._margins), strict=True)),
            smeared=smeared,
        )
        self._factors = [factor for pdf in self._inner.normalised_pdfs() for factor in pdf.factors]
        refuse_moving_edges(self._factors)
        self._own = frozenset().union(*(q.free for each in shape.values for q in each))
        self.free = self._inner.free | self._own
        self._parameters = shape.parameter_set.free
        self.signed = shape.name if any(factor.signed for factor in self._factors) else None

    @property
    def _free_names(self) -> list[str]:
        return [self._parameters[index].name for index in sorted(self.free)]

    @abstractmethod
    def _margin(self, axis: int, point: ParameterValues) -> float:
        """Return how far beyond the needed range the inner model matters, with some to spare."""

    @abstractmethod
    def _chance_below(self, axis: int, x: Array, end: float, point: ParameterValues) -> Array:
        """Return the probability that an event of the inner model at x ends up below `end`."""

    def error(self, point: ParameterValues) -> float:
        return max(pdf.error(point) for pdf in self._inner.normalised_pdfs())

    def coverage(self) -> list[Coverage]:
        return [each for factor in self._factors for each in factor.coverage()]

    def warnings_at(self, point: ParameterValues) -> list[str]:
        found = self._inner.warnings_at(point)
        for pdf in self._inner.normalised_pdfs():
            for known in (each for factor in pdf.factors for each in factor.coverage()):
                if self._guessed(pdf, known, point) > _MOST_GUESSED:
                    text = (
                        f"'{self._name}' needs the template '{known.model}' beyond the range of "
                        f"'{known.column}' or in a gap, where it is not known, so the shape near "
                        f"there is a guess. {known.remedy}, or fit in a range further inside."
                    )
                    found.append(Safe(text, self._free_names))
        return found

    def _guessed(self, pdf: NormalisedPdf, known: Coverage, point: ParameterValues) -> float:
        """Return the share of the shape that would come from where a template is not known.

        For this estimate, the template continues there with its nearest known value.
        """
        key, axis = known.column, self._names.index(known.column)
        (low, high), margin = self._spans[axis], self._margin(axis, point)
        x, step = np.linspace(low - margin, high + margin, 4001, retstep=True)
        inside = (x > min(known.span[0], low)) & (x < max(known.span[1], high))
        inside &= satisfied(known.cuts, {key: x})
        if inside.all() or not inside.any():
            return 0.0
        good, x = x[inside], x[~inside]
        nearest = np.searchsorted((good[1:] + good[:-1]) / 2, x)
        ends, which = np.unique(good[nearest], return_inverse=True)
        columns, weights = {key: ends}, np.ones(1)
        for other in set(pdf.observables) - {key}:
            edges = np.linspace(*self._spans[self._names.index(other)], 65)
            y, weights = gauss(edges[:-1], edges[1:])
            columns = {key: np.repeat(ends, len(y)), other: np.tile(y, len(ends))}
        heights = pdf.density(columns, point).reshape(len(ends), -1) @ weights
        chances = sum(
            self._chance_below(axis, x, stop, point) - self._chance_below(axis, x, start, point)
            for start, stop in Interval((key,), ()).narrowed(self._conditions).intervals
        )
        return float(step * heights[which] @ chances)
