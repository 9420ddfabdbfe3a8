"""An intensity convolved in a pair's s at fixed cos θ:

    I(s, θ) = ∫ |A(s′, θ)|² J(s′) R(s - s′, θ) ds′ / J(s),    J = 2 p q

The amplitude is worked out on one grid in s and cos θ, whatever the number of events. A fixed
linear map takes it to the convolved intensity on a second grid, and the events interpolate that.
Run backwards, the same map turns any integral into one over the first grid. What the kernel moves
off the plot is lost, and the density is normalised afterwards.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial, reduce
from operator import iadd
from typing import Any

import numpy as np

from zemach.amplitudes.coherent_sum import CoherentSum
from zemach.amplitudes.dalitz.convolution import (
    SmearingComponent,
    SmearingMap,
    convolution_matrices,
)
from zemach.amplitudes.dalitz.mapped import AtEvents, Mapped
from zemach.amplitudes.dalitz.phase_space import DalitzPlot
from zemach.amplitudes.dalitz.resolution_function import Kernel
from zemach.autodiff.perevent import PerEvent
from zemach.core.arrays import Array, Columns, blocks
from zemach.core.errors import InputError
from zemach.parameters.space import ParameterValues
from zemach.pdfs.base import Placement
from zemach.pdfs.factors.base import Factor, Integral
from zemach.phasespace.binning import bin_of
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.chebyshev import (
    CHECKS,
    NODES,
    POSITIONS,
    Panels,
    halved,
    lagrange,
    located,
    spread,
)
from zemach.phasespace.interpolation import Interpolation, TablePanels
from zemach.phasespace.quadrature import Rule, edges_within, gauss
from zemach.physics.dalitz import invariant

#: The share of a term's integral that interpolating its intensity may misplace in one cell.
_TOLERANCE = 2e-6
#: The same for toys, which are not refined at their minima. It is still well below the error that
#: a study warns of, and moves a result by far less than the toys' minimiser leaves over.
_TOY_TOLERANCE = 2e-5
#: The most entries that the linear map may have.
_MOST_NUMBERS = 6e7


def _interpolated(edges: Array, x: Array, order: int) -> tuple[Array, Array]:
    """Return for each x the index of its panel, and the weights of its nodes.

    Each panel has `order` Gauss nodes, so the shapes are (points,) and (points, order).
    """
    panel = bin_of(edges, x)
    position = 2 * (x - edges[panel]) / np.diff(edges)[panel] - 1
    return panel, np.polynomial.polynomial.polyvander(position, order - 1) @ _powers(order)


@cache
def _powers(order: int) -> Array:
    """Return the matrix that takes values at Gauss nodes to the coefficients of their powers."""
    return np.linalg.inv(np.vander(np.polynomial.legendre.leggauss(order)[0], increasing=True))


class Smeared(Factor):
    """The intensity of a Dalitz model, convolved with a resolution in one pair's squared mass.

    With identical daughters, the lightest of the equivalent pairs is smeared. The *fold* is the
    line beyond which another pair is the lightest.
    """

    def __init__(
        self,
        inner: CoherentSum,
        plot: DalitzPlot,
        pair: Sequence[int],
        kernel: Kernel,
        placement: Placement,
    ) -> None:
        self._inner, self._plot, self.free = inner, plot, inner.free
        self._pairs = self._plot.assignments(*pair)
        self._channel = self._plot.channel(*self._pairs[0])
        self._reach = kernel.edges[[0, -1]]
        low, high = self._channel.limits
        seeds = [
            t.landmarks(p, rounded=True)
            for t in inner.model.terms
            if t.mass_columns
            for p in placement.reference_points
        ]
        # The convolution rounds off the plot's two ends, over the width of the kernel.
        steps = kernel.core * 2 * 4.0 ** np.arange(3)
        ends = [low + steps, high - steps[: len(steps) * (len(self._pairs) == 1)]]
        cusps = [cusp for term in inner.model.terms for cusp in term.line.cusps]
        self._s = Panels((low, high), cusps, np.concatenate([*seeds, *ends]))
        self._cos = np.array([-1.0, 1.0])
        self._trim()
        self._refine(
            placement.reference_points, _TOY_TOLERANCE if placement.repeated else _TOLERANCE
        )
        nodes, cosines = self._s.points().ravel(), spread(self._cos, POSITIONS).ravel()
        self._true = self._columns(nodes, cosines)
        # The second grid has the same s, and strips of lines of cos θ between the kernel's steps.
        self._lines = edges_within(-1, 1, self._cos, kernel.steps, np.linspace(-1, 1, 5))
        widest = np.diff(self._lines).max()
        order = 4 if widest < 0.051 else 6 if widest < 0.21 else NODES
        self._order = order - 1 if placement.repeated else order
        lines = gauss(self._lines[:-1], self._lines[1:], self._order)[0]
        if len(lines) * len(nodes) ** 2 > _MOST_NUMBERS:
            raise InputError(
                "the amplitude has too many narrow peaks, across this pair's angle too, for a "
                "resolution in this pair alone to be worked out."
            )
        self._count = len(nodes)
        components = []
        for table, factors in kernel.components(lines):
            differs = np.append(True, (table[1:] != table[:-1]).any(axis=(1, 2)))
            made_from = ["smearing", self._channel, cusps, self._s.edges, kernel.edges]
            (matrices,) = placement.sources.array_cache.get(
                [*made_from, table[differs]], partial(self._matrices, kernel.edges, table[differs])
            )
            by_strip = (each.reshape(-1, self._order) for each in (differs.cumsum() - 1, factors))
            components.append(SmearingComponent(matrices, *by_strip))
        panel, weights = located(self._cos, lines)
        weights = weights.reshape(-1, self._order, NODES)
        self._convolution = SmearingMap(panel[:: self._order], weights, components)

    @property
    def inner(self) -> Factor:
        return self._inner

    def _columns(self, s: Array, cos: Array) -> dict[str, Array]:
        """Return the three invariants on a grid of s and cos θ, with s running fastest."""
        (a, b), (centre, half) = self._pairs[0], self._channel.chord(s)
        s_ac = (centre - half * cos[:, None]).ravel()
        return self._plot.completed(
            {invariant(a, b): np.tile(s, len(cos)), invariant(a, 6 - a - b): s_ac}
        )

    def _lightest(self, columns: Columns) -> Array:
        """Return the least squared mass among the equivalent pairs, as (events,)."""
        return np.min([columns[invariant(*pair)] for pair in self._pairs], axis=0)

    def _trim(self) -> None:
        """Drop the panels beyond the fold, except those from which the kernel reaches back."""
        if len(self._pairs) > 1:
            edge = self._lightest(self._plot.outline(4000)).max()
            furthest = max(edge, self._plot.total / 3) * 1.001 - self._reach[0]
            last = self._s.to_t(np.array([furthest]))[0]
            self._s.edges = edges_within(0, last, self._s.edges)

    def _errors(self, point: ParameterValues) -> tuple[Array, Array]:
        """Return the error of the interpolation in each panel of s, and in each panel of cos θ.

        It is the largest share of any term's integral that is misplaced in one cell of the panel.
        """

        def cells(along: Array, across: Array) -> Array:
            s, slope = (x.ravel() for x in self._s.to_s(spread(self._s.edges, along)))
            columns = self._columns(s, spread(self._cos, across).ravel())
            values = self._inner.probe(columns, point)
            # Only the lightest pair is smeared, and little comes back from far beyond the fold.
            beyond = columns[invariant(*self._pairs[0])] - self._lightest(columns)
            size = np.tile(slope * self._channel.chord(s)[1], len(beyond) // len(s))
            size = size * np.where(beyond > -0.5 * self._reach[0], 1e-4, 1)
            shape = (-1, len(self._cos) - 1, len(across), len(self._s.edges) - 1, len(along))
            return np.vstack([values, size]).reshape(shape)

        widths = np.diff(self._cos)[:, None] * np.diff(self._s.edges)
        known, in_s, in_cos = (
            cells(POSITIONS, POSITIONS),
            cells(CHECKS, POSITIONS),
            cells(POSITIONS, CHECKS),
        )
        whole = ((known[:-1] * known[-1]).mean(axis=(2, 4)) * widths).sum(
            axis=(1, 2), keepdims=True
        )
        guesses = (
            known[:-1] @ lagrange(CHECKS).T,
            np.einsum("tpisj,ki->tpksj", known[:-1], lagrange(CHECKS)),
        )
        lost = [
            (np.abs(guess - exact[:-1]) * exact[-1]).mean(axis=(2, 4)) * widths / whole
            for guess, exact in zip(guesses, (in_s, in_cos), strict=True)
        ]
        return lost[0].max(axis=(0, 1)), lost[1].max(axis=(0, 2))

    def _refine(self, reference_points: Sequence[ParameterValues], tolerance: float) -> None:
        """Halve the panels that are not accurate enough, while the linear map is not too large."""
        for _ in range(20):
            found = [self._errors(point) for point in reference_points]
            in_s, in_cos = (np.max(each, axis=0) > tolerance for each in zip(*found, strict=True))
            if (
                not (in_s.any() or in_cos.any())
                or len(in_cos) * len(in_s) ** 2 * NODES**3 > _MOST_NUMBERS
            ):
                break
            self._s.edges, self._cos = halved(self._s.edges, in_s), halved(self._cos, in_cos)

    def _matrices(self, shifts: Array, table: Array) -> tuple[Array]:
        return (convolution_matrices(self._s, lambda s: self._channel.chord(s)[1], shifts, table),)

    def forward(self, rows: Array) -> Array:
        """Convolve functions, from (functions, first grid) to (lines, functions, s)."""
        values = rows.reshape(len(rows), -1, self._count).transpose(1, 0, 2)
        return self._convolution.forward(values.copy())

    def backward(self, weights: Array) -> Array:
        """Return the weights on the first grid that give the same sum as these on the second."""
        return self._convolution.backward(weights.reshape(-1, self._count)).ravel()

    def prepare(self, columns: Columns) -> Interpolation:
        """Return the interpolation from the second grid to these events."""
        first, *others = (self._plot.pair(columns, *pair) for pair in self._pairs)
        s, pq_cos = first.s, first.pq_cos
        for view in others:
            s, pq_cos = np.minimum(s, view.s), np.where(view.s < s, view.pq_cos, pq_cos)
        half = self._channel.chord(s)[1]
        # An event that rounding has put on the very end of the plot gets the value just inside.
        half = np.maximum(half, 1e-4 * self._widest)
        panel, along = self._s.positioned(s)
        strip, across = _interpolated(self._lines, np.clip(2 * pq_cos / half, -1, 1), self._order)
        first_node = strip * (self._order * self._count) + panel * NODES
        parts = [
            TablePanels(first_node + line * self._count, along, weights / half)
            for line, weights in enumerate(across.T)
        ]
        return Interpolation(parts, self._count, (len(self._lines) - 1) * self._order)

    @cached_property
    def _widest(self) -> float:
        """The greatest value of J = 2 p q on the plot, roughly, in GeV²."""
        return float(self._channel.chord(np.linspace(*self._channel.limits, 21))[1].max())

    @cached_property
    def _prepared(self) -> Any:
        return self._inner.prepare(self._true)

    def at(self, point: ParameterValues) -> Callable[[Any], PerEvent]:
        def mapped() -> Mapped:
            return Mapped(self, self._inner.at(point)(self._prepared), point.size)

        return partial(AtEvents, point.cached(self, mapped))

    def integral(self, rule: Rule) -> Integral:
        parts = map(rule.part, blocks(len(rule.weights)))
        weights = self.backward(
            reduce(iadd, (self.prepare(part.columns).spread(part.weights) for part in parts))
        )
        return self._inner.integral(Rule(self._true, weights))

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        return self._inner.breakpoints(point)

    def probe(self, columns: Columns, point: ParameterValues) -> Array:
        return self._inner.probe(columns, point)

    def error(self, point: ParameterValues) -> float:
        return float(max(self._inner.error(point), *map(np.max, self._errors(point))))

    def parts(self, columns: Columns, point: ParameterValues) -> dict[str, Array]:
        def smeared() -> tuple[list[str], Array]:
            parts = self._inner.parts(self._true, point)
            return list(parts), self.forward(np.array(list(parts.values())))

        names, grid = point.cached((self, "parts"), smeared)
        return dict(zip(names, self.prepare(columns).values(grid), strict=True))

    def remarks(self, data: Columns) -> list[str]:
        return self._inner.remarks(data)
