"""A model that is convolved with a Gaussian in each variable."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from operator import matmul

import numpy as np

from zemach.autodiff.jets import bell, erfc, linear, product, value_of, where
from zemach.core.array_cache import fingerprint
from zemach.core.arrays import Array, Numeric
from zemach.parameters.space import ParameterValues
from zemach.pdfs.base import Placement
from zemach.pdfs.shapes.wrapper import Corrected, Wrapper, nodes_along
from zemach.phasespace import splines
from zemach.phasespace.base import positions
from zemach.phasespace.breakpoints import Breakpoint, breakpoints_in
from zemach.phasespace.quadrature import edges_within, gauss

_STEPS_PER_SIGMA = 6
_MOST_STEPS = {1: 3000, 2: 900}
_REACH = 8  # the inner model is needed this many sigmas beyond the range


class Convolved(Wrapper):
    """A model that is convolved with a Gaussian, and tabulated on a regular grid.

    At each node of the grid, the convolution is summed by Gauss rules that follow the inner model.
    A spline runs through the nodes, and only that spline is evaluated at the events.
    """

    def __init__(self, shape: Corrected, placement: Placement) -> None:
        super().__init__(shape, placement, smeared=len(shape.coordinates) == 1)
        self._grids, self._edges = [], []
        breakpoints = [
            breakpoint
            for point in placement.reference_points
            for breakpoint in self._inner.breakpoints(point)
        ]
        for key, span, outer, margin, (_, sigma) in zip(
            self._names, self._spans, self._outer, self._margins, self._values, strict=True
        ):
            low, high = span[0] - outer, span[1] + outer
            least = min(point[sigma] for point in placement.reference_points)
            most = _MOST_STEPS[len(self._names)] * min((high - low) / (span[1] - span[0]), 2)
            steps = np.clip(_STEPS_PER_SIGMA * (high - low) / least, 30, most)
            step = (high - low) / int(steps)
            self._grids.append(low + step * np.arange(-2, int(steps) + 3))
            start, stop = low - margin, high + margin
            even = np.arange(start, stop, 2 * max(least, _STEPS_PER_SIGMA * step))
            found = positions(breakpoints, key, np.linspace(start, stop, 2001))
            self._edges.append(edges_within(start, stop, even, found, np.array(span)))
        self._start, self._cache = placement.reference_points[0], placement.sources.array_cache

    @cached_property
    def _fixed_contents(self) -> Array:
        """The `_contents` of an inner model that no parameter changes."""
        made_from = ["convolved", self._contents_definition]
        return self._cache.get(made_from, lambda: (self._contents(self._start),))[0]

    @cached_property
    def _contents_definition(self) -> bytes | None:
        """A hash of all that decides `_contents`, if the inner model has a definition."""
        if self._inner.definition is None:
            return None
        return fingerprint([self._inner.definition, self._names, any(self._outer), *self._edges])

    @cached_property
    def definition(self) -> bytes | None:
        if self.free or self._contents_definition is None:
            return None
        kernels = np.array([[self._start[each] for each in pair] for pair in self._values])
        return fingerprint(["convolved", self._contents_definition, kernels, *self._grids])

    def _margin(self, axis: int, point: ParameterValues) -> float:
        mean, sigma = self._values[axis]
        return _REACH * point[sigma] + abs(point[mean])

    def _chance_below(self, axis: int, x: Array, end: float, point: ParameterValues) -> Array:
        mean, sigma = self._values[axis]
        return erfc((x + point[mean] - end) / (np.sqrt(2) * point[sigma])) / 2

    def _rules(self, point: ParameterValues) -> list[tuple[Numeric, Numeric]]:
        """Return each variable's nodes and weights, with panels that end at the junctions."""

        def rule(key: str, edges: Array) -> tuple[Numeric, Numeric]:
            if len(self._names) == 1:
                return nodes_along(self._inner, edges, point)
            if breakpoints := self._inner.junctions(point):
                found = positions(breakpoints, key, np.linspace(edges[0], edges[-1], 2001))
                edges = edges_within(edges[0], edges[-1], edges, found)
            return gauss(edges[:-1], edges[1:], 6)

        return point.cached((self, "rules"), lambda: list(map(rule, self._names, self._edges)))

    def _contents(self, point: ParameterValues) -> Numeric:
        """Return the inner model at the rules' nodes, times their weights."""
        nodes, (weights, *more) = zip(*self._rules(point), strict=True)
        if more:
            nodes = tuple(x.ravel() for x in np.meshgrid(*nodes, indexing="ij"))
            weights = np.outer(weights, more[0])
        values = self._inner.formula(dict(zip(self._names, nodes, strict=True)), point)
        if any(self._outer):  # a formula need not be defined so far beyond the range
            values = where(np.isfinite(values), values, 0.0)
        shape = value_of(weights).shape
        return linear(lambda d: np.broadcast_to(d, np.prod(shape)).reshape(shape), values) * weights

    def _table(self, point: ParameterValues) -> Numeric:
        """Return the coefficients of the spline, with one axis for each variable."""
        table = self._contents(point) if self._inner.free else self._fixed_contents
        for grid, (nodes, _), (mean, sigma) in zip(
            self._grids, self._rules(point), self._values, strict=True
        ):
            # The spline adds a little smearing of its own.
            width = np.sqrt(
                point[sigma] * point[sigma] - splines.VARIANCE * (grid[1] - grid[0]) ** 2
            )
            kernel = bell(grid[:, None] - nodes - point[mean], width)
            table = linear(np.transpose, product(kernel, table, matmul)) / width
        return table

    @cached_property
    def _fixed_table(self) -> Array:
        """The coefficients of the spline, if no parameter changes them."""
        return self._cache.get([self.definition], lambda: (self._table(self._start),))[0]

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        table = point.cached(self, lambda: self._table(point)) if self.free else self._fixed_table
        steps = [
            (columns[key] - g[0]) / (g[1] - g[0])
            for key, g in zip(self._names, self._grids, strict=True)
        ]
        return splines.spline(table, steps)

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        return [
            breakpoints_in(key, g[:: 3 * _STEPS_PER_SIGMA])
            for key, g in zip(self._names, self._grids, strict=True)
        ]

    def error(self, point: ParameterValues) -> float:
        errors = [super().error(point)]
        for grid, margin, (mean, sigma) in zip(
            self._grids, self._margins, self._values, strict=True
        ):
            errors.append(0.004 * ((grid[1] - grid[0]) / point[sigma]) ** 4)  # from the spline
            errors.append(np.exp(-0.5 * (max(margin - abs(point[mean]), 0) / point[sigma]) ** 2))
        if self._inner.free:  # a peak of the inner model may have moved off its panels
            errors.append(abs(self._inside(point) - 1))
        return float(max(errors))

    def _inside(self, point: ParameterValues) -> float:
        """Return the rules' integral of the inner model over the range, which should be 1."""
        contents = value_of(self._contents(point))
        for (nodes, _), (low, high) in zip(self._rules(point), self._spans, strict=True):
            contents = ((nodes > low) & (nodes < high)) @ contents
        return float(contents)
