"""A sum of terms, as a model: its intensity, its integrals and its fit fractions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np

from zemach.core.arrays import Array, Columns, Numeric, blocks, length
from zemach.core.errors import InputError, Place
from zemach.core.jets import linear
from zemach.core.parameters import Point
from zemach.core.parsing import name as variable
from zemach.core.perevent import PerEvent
from zemach.models.base import Factor, Integral, Shape, Site
from zemach.models.dalitz.linear import Design, Intensity, Local
from zemach.models.dalitz.tables import Table
from zemach.models.dalitz.terms import Pairs, Term
from zemach.models.marks import Mark, on
from zemach.models.quadrature import Rule, edges_within, gauss, panel_sums, refined
from zemach.models.sheets import PlotSheet
from zemach.physics.plot import INVARIANTS, Plot, invariant


@dataclass(eq=False)
class Amplitude(Shape):
    name: str
    place: Place
    plot: Plot = field()  # without the default that other shapes have
    terms: list[Term]
    normalise: bool
    #: Fixed at another fit's result, which has reported its fractions.
    borrowed: bool

    coordinates = tuple(variable(name) for name in INVARIANTS)

    def placed(self, site: Site) -> Isobars:
        return Isobars(self, site.anchors)

    def result_names(self) -> list[str]:
        labels = [term.name for term in self.terms]
        return [
            *(f"{self.name}.{label}.fraction" for label in labels),
            f"{self.name}.fraction_sum",
            *(f"{self.name}.{a}.{b}.interference" for a, b in combinations(labels, 2)),
        ]


class Isobars(Factor):
    def __init__(self, amplitude: Amplitude, anchors: Sequence[Point]) -> None:
        self.amplitude = amplitude
        self._fixed = [term for term in amplitude.terms if not term.free]
        self._tables = [Table(term, anchors) for term in amplitude.terms if term.free]
        self._terms = [*self._fixed, *(table.term for table in self._tables)]
        self._anchors = anchors if self._tables else anchors[:1]
        self.free = frozenset().union(*(t.free | t.coefficient.whole.free for t in self._terms))

    def prepare(self, columns: Columns) -> Design:
        pairs = Pairs(self.amplitude.plot, columns)
        fixed = np.empty((len(self._fixed), length(columns)), complex)
        for row, term in zip(fixed, self._fixed, strict=True):
            row[:] = term.values(pairs, self._anchors[0])
        return Design(fixed, [table.interpolation(pairs) for table in self._tables])

    def _local(self, point: Point) -> Local:
        coefficients = [point[term.coefficient.whole] for term in self._terms]
        tables = [table.values(point) for table in self._tables]
        if self.amplitude.normalise:
            norms = self._norms(tables)
            coefficients = [c / np.sqrt(n) for c, n in zip(coefficients, norms, strict=True)]
        return Local(coefficients, tables, point.size)

    def _norms(self, tables: list[Numeric]) -> list[Numeric]:
        """Each term's integral over the whole plot."""
        start = len(self._fixed)
        norms = list(self._whole.diagonal()[:start].real)
        for table, values in zip(self._tables, tables, strict=True):
            block = self._whole[start : start + table.size, start : start + table.size]
            products = np.conjugate(values) * linear(block.__matmul__, values)
            norms.append(linear(lambda d: d.sum().real, products))
            start += table.size
        return norms

    def at(self, point: Point) -> Callable[[Design], PerEvent]:
        local = self._local(point)
        return lambda design: Intensity(local, design)

    def gram(self, rule: Rule) -> Array:
        summed = None
        for part in map(rule.part, blocks(len(rule.weights))):
            gram = self.prepare(part.columns).gram(part.weights)
            summed = gram if summed is None else np.add(summed, gram, out=summed)
        assert summed is not None
        return summed

    def integral(self, rule: Rule) -> Integral:
        gram = self.gram(rule)

        def integrate(point: Point) -> Numeric:
            local = self._local(point)
            return local.expansion(*local.reduced(gram))

        return integrate

    def marks(self, point: Point) -> list[Mark]:
        found = []
        for name in INVARIANTS:
            terms = [t for t in self._terms if any(invariant(*p) == name for p in t.assignments)]

            def integrate(low: Array, high: Array, terms: list[Term] = terms) -> Array:
                s, weights = gauss(low, high)
                shapes = np.array([term.radial(s, point)[-1] for term in terms])
                return panel_sums(np.vstack([np.abs(shapes) ** 2, shapes]), weights)

            if terms:
                seeds = [term.landmarks(point) for term in terms]
                edges = edges_within(*self.amplitude.plot.limits(name), *seeds)
                found.append(on(name, refined(edges, integrate)))
        return found

    def probe(self, columns: Columns, point: Point) -> Array:
        pairs = Pairs(self.amplitude.plot, columns)
        values = np.array([term.values(pairs, point) for term in self._terms])
        return values.real**2 + values.imag**2

    def error(self, point: Point) -> float:
        return max((table.error(point) for table in self._tables), default=0.0)

    def parts(self, columns: Columns, point: Point) -> dict[str, Array]:
        local = self._local(point)
        own = np.flatnonzero(np.diff(local.owners, prepend=-1))
        values = local.vector[own, None] * local.basis(self.prepare(columns))[own]
        sizes = dict(zip((t.name for t in self._terms), np.abs(values) ** 2, strict=True))
        return {term.name: sizes[term.name] for term in self.amplitude.terms}

    @cached_property
    def _whole(self) -> Array:
        """The Gram matrix over the whole plot, without acceptance or vetoes."""
        grid = PlotSheet.whole(self.amplitude.plot).grid(
            [mark for point in self._anchors for mark in self.marks(point)],
            lambda columns: np.vstack([self.probe(columns, point) for point in self._anchors]),
            {},
        )
        gram = self.gram(grid.rule())
        if not np.isfinite(gram).all():
            raise InputError("the amplitude is not finite on the plot.", self.amplitude.place)
        return gram

    def fractions(self, point: Point) -> dict[str, tuple[float, Array]]:
        """Fit and interference fractions, with their gradients, under `result_names`."""
        values, gradients = self._local(point).overlaps(self._whole)
        whole = values.sum()
        values = values / whole
        gradients = (gradients - values[..., None] * gradients.sum(axis=(0, 1))) / whole
        order = [self._terms.index(term) for term in self.amplitude.terms]
        entries = [
            *((values[i, i], gradients[i, i]) for i in order),
            (np.trace(values), np.trace(gradients)),
            *((2 * values[i, j], 2 * gradients[i, j]) for i, j in combinations(order, 2)),
        ]
        return dict(zip(self.amplitude.result_names(), entries, strict=True))

    def scatter(self, values: Array, rng: np.random.Generator) -> None:
        """Give the free coefficients in `values` random phases, and sizes that make the terms'
        shares random. Terms differ in scale by orders of magnitude, so sizes alone would not do."""
        start = self._anchors[0]
        norms = np.ones(len(self._terms))
        if not self.amplitude.normalise:
            norms = np.array(self._norms([table.values(start) for table in self._tables]))
        sizes = norms * [abs(start[term.coefficient.whole]) ** 2 for term in self._terms]
        held = [not term.coefficient.parts[0].free for term in self._terms]
        reference = sizes[held].max(initial=0) or sizes.max()
        # Together the terms get between a quarter and eight times the reference's intensity.
        each = reference * 2 ** rng.uniform(-2, 3) / len(self._terms)
        for term, norm in zip(self._terms, norms, strict=True):
            size = np.sqrt(each * rng.exponential() / norm)
            term.coefficient.move(values, size * np.exp(1j * rng.uniform(-np.pi, np.pi)))
