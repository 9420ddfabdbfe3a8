"""The projections of one category of a fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.expressions.parsing import Node, name
from zemach.fits.categories.category import ProjectionRequest
from zemach.fits.problem import FitProblem
from zemach.fits.projections.curves import PARTS
from zemach.fits.projections.histograms import Axis, filled, round_edges
from zemach.fits.projections.pulls import gaussian_pulls, pulls_of, written
from zemach.parameters.space import ParameterValues
from zemach.parameters.specs import written as as_written
from zemach.pdfs.assembly import domain_of
from zemach.pdfs.flavour.rate import rates_in
from zemach.pdfs.normalised import WeightedPoints
from zemach.phasespace.base import satisfied, values_of
from zemach.phasespace.breakpoints import breakpoints_along
from zemach.phasespace.quadrature import Rule, variance_of_sum
from zemach.physics.angular import solid_legendre

#: The picture of the events in two variables has this many times the bins of the pulls, per axis.
_FINER = 3
#: For some projections, by their names, a range of the axis in place of the category's own.
Ranges: TypeAlias = Mapping[str, tuple[float, float]]
#: For each component, weighted points that add up to its expected count.
_Points: TypeAlias = list[list[WeightedPoints]]


class Projector:
    """The projections of one category's data and density at one point in parameter space.

    Besides the keys of `projections.json`, each has `noise`, the variance of its expectation. With
    `curves`, one in a single variable has the expectation in parts of each bin, as `parts`.
    """

    def __init__(
        self, fit_problem: FitProblem, index: int, point: ParameterValues, curves: bool = True
    ) -> None:
        category, density = fit_problem.fit.categories[index], fit_problem.densities[index]
        data, self._noise = fit_problem.data[index], fit_problem.noise[index]
        self.category, self.density, self.data, self.point = category, density, data, point
        self.counts = np.array([weight.value for weight in density.weights(point)])
        if not density.extended:
            self.counts *= data.weights.sum() / density.share(point, category.kept).value
        #: The variance of one weighted event, or None if the events have no weights.
        self.least_variance = float(data.variances.mean()) if data.weighted else None
        #: The last points from an accepted sample, which serve any bins, and what they were for.
        self._simulated: tuple[object, _Points] | None = None
        self._parts = PARTS if curves and data.edges is None else 1
        # All categories have the same cells in two variables, so that they can be added.
        events = np.mean([len(each.weights) for each in fit_problem.data])
        self._cells = int(np.clip(np.sqrt(events / 15), 8, 40))

    def all(self, only: Sequence[str], ranges: Ranges) -> dict[str, Any]:
        """Return the usual and the requested figures' numbers, or just those that `only` names."""
        region, plots, projections, planes = self.category.region, self.category.plots, [], []
        # A plot takes the place of the usual one if it has its name, or shows all of its variable.
        replaced = {*plots} | {
            view.spec.of[0]
            for view in plots.values()
            if len(view.nodes) == 1 and not view.spec.ranges and not view.cosine
        }
        if region.phase_space is not None and not only:
            space = region.phase_space
            usual, plane = space.axes(domain_of(region, set(space.columns)))
            for each in (each for each in usual if each.key not in replaced):
                edges = round_edges(*ranges.get(each.key, each.span))
                axis = Axis(each.key, each.label, each.node, edges)
                projections.append(self._projection(axis, each.span))
            across = [
                Axis(each.key, each.label, each.node, np.linspace(*each.span, self._cells + 1))
                for each in plane
            ]
            planes += [self._plane(space.key, across)] if across else []
        projections += (
            [] if only else [e for e in self.flat(ranges) if e["variable"] not in replaced]
        )
        for key, view in plots.items():
            if only and key not in only:
                continue
            others = {n: each for n, each in view.spec.ranges.items() if n not in view.spec.of}
            settings = {"log": view.spec.log, "selection": as_written(others)}
            if len(view.nodes) > 1:
                planes.append(self._requested_plane(key, view) | settings)
                continue
            own = self._requested(key, view, ranges)
            projections += [each | settings for each in own]
        self._simulated = None
        return {"projections": projections, "planes": planes}

    def flat(self, ranges: Ranges) -> list[dict[str, Any]]:
        """Return a projection on each observable that is not a variable of the phase space."""
        region, found = self.category.region, []
        times = {rate.time.column for rate in rates_in(self.category.mixture) if rate.time}
        skipped = {*region.from_data, *region.signs}
        for each in (each for each in region.other_observables if each not in skipped):
            extent = self._extent(name(each), [])
            axis = self._axis(each, each, name(each), None, ranges.get(each, extent))
            looks = {"log": True, "label": f"{each} [ps]"} if each in times else {}
            found.append(self._projection(axis, extent) | looks)
        return found

    def _requested_plane(self, key: str, view: ProjectionRequest) -> dict[str, Any]:
        bins = view.spec.bins or self._cells
        axes = [
            self._axis(column, column, node, bins, self._extent(node, view.conditions))
            for column, node in zip(view.spec.of, view.nodes, strict=True)
        ]
        return self._plane(key, axes, view.conditions)

    def _requested(self, key: str, view: ProjectionRequest, ranges: Ranges) -> list[dict[str, Any]]:
        (node,), (column,) = view.nodes, view.spec.of
        extent = self._extent(node, view.conditions)
        axis = self._axis(key, column, node, view.spec.bins, ranges.get(key, extent))
        if view.cosine is None:
            return [self._projection(axis, extent, view.conditions)]
        points = self._weighted_points([axis.finer(self._parts)], view.conditions)
        return [
            self._moment(axis, points, view, order) | {"extent": extent}
            for order in range(1, view.spec.orders + 1)
        ]

    def _moment(
        self, axis: Axis, points: _Points, view: ProjectionRequest, order: int
    ) -> dict[str, Any]:
        def legendre(columns: Columns) -> Array:
            assert view.cosine is not None
            return solid_legendre(order, values_of(view.cosine, columns), 1.0)

        data, finer = self.data, axis.finer(self._parts)
        own = legendre(data.columns) * satisfied(view.conditions, data.columns)
        seen, variance = filled([axis], data.columns, own * data.weights, own**2 * data.variances)
        sums = np.zeros((2, len(finer.edges) - 1))
        for columns, weights, *_ in (weighted for each in points for weighted in each):
            factor = legendre(columns)
            sums += filled([finer], columns, weights * factor, weights * factor**2)
        expected, squares = map(self._in_bins, sums)
        noise = squares * data.unit
        pulls = gaussian_pulls(seen, expected, noise)
        return (
            _named(axis)
            | written(seen, variance, expected, pulls)
            | {"order": order, "noise": noise, "components": {}, "terms": {}}
            | self._in_parts(points, sums[0], {}, {})
        )

    def _extent(self, node: Node, conditions: Sequence[Node]) -> tuple[float, float]:
        """Return the range of a variable in the region, where the conditions are met."""
        region, x = self.category.region, values_of(node, self.data.columns)
        ends = domain_of(region, region.reach([node])).narrowed(conditions).extent(node)
        low, high = np.where(np.isfinite(ends), ends, (x.min(), x.max()) if len(x) else (0, 1))
        for own in (c for c in conditions if c.op == "and" and c.args[0].args[0] == node):
            least, most = (float(bound.args[1].leaf) for bound in own.args)
            low, high = max(low, least), min(high, most)
        return float(low), float(high if high > low else low + 1)

    def _axis(
        self, key: str, column: str, node: Node, bins: int | None, extent: tuple[float, float]
    ) -> Axis:
        region = self.category.region
        if self.data.edges is not None:
            edges = self.data.edges[region.observables.index(column)]
        else:
            edges = np.linspace(*extent, bins + 1) if bins else round_edges(*extent)
        rounded = node.op != "name" or key in region.decay_observables
        return Axis(key, region.label(column), node, edges, rounded, column)

    def _weighted_points(self, axes: list[Axis], conditions: Sequence[Node]) -> _Points:
        """Return the points with which to fill the model's histograms on these axes."""
        breakpoints = [b for a in axes for b in breakpoints_along(a.node, a.edges[1:-1], True)]
        observable, kept = axes[0].node.names[0], [*conditions, *self.category.kept]
        key = frozenset(self.category.region.reach([axes[0].node])), *conditions
        if self._simulated and self._simulated[0] == key:
            return self._simulated[1]
        points = [
            [
                weighted.scaled(count)
                for weighted in child.weighted_points(self.point, observable, breakpoints, kept)
            ]
            for child, count in zip(self.density.children, self.counts, strict=True)
        ]
        if all(weighted.simulated for each in points for weighted in each):
            self._simulated = key, points
        return points

    def _seen(self, axes: list[Axis], conditions: Sequence[Node]) -> Array:
        """Return the data's histogram and its variance, as (2, one dimension for each axis)."""
        data, shown = self.data, satisfied(conditions, self.data.columns)
        return filled(axes, data.columns, data.weights * shown, data.variances * shown)

    def _compared(
        self, axes: list[Axis], points: _Points, expected: Array, conditions: Sequence[Node]
    ) -> dict[str, Any]:
        """Return the data's histogram beside this expectation, with the pulls."""
        seen, variance = self._seen(axes, conditions)
        noise = np.zeros_like(seen)
        # All sets of points from an accepted sample hold the same events.
        every = [weighted for each in points for weighted in each]
        if simulated := [each for each in every if each.simulated and not each.quasi_random]:
            summed = np.sum([weighted.weights for weighted in simulated], axis=0)
            (noise,) = filled(axes, simulated[0].columns, summed**2)
        if own := [Rule(each.columns, each.weights).parts() for each in every if each.quasi_random]:
            sums = [[filled(axes, *part)[0] for part in parts] for parts in own]
            noise = noise + variance_of_sum(np.sum(sums, axis=0))
        if self._noise:
            columns, variances = self._noise.binned.samples, self._noise.moments(self.point)[1]
            (noise,) = filled(axes, columns, variances.value * satisfied(conditions, columns))
        pulls = pulls_of(seen, variance, expected, noise, self.least_variance)
        return written(seen, variance, expected, pulls) | {"noise": noise}

    def _in_bins(self, parts: Array) -> Array:
        """Return the content of each bin, from that of its parts."""
        return parts.reshape(-1, self._parts).sum(axis=1)

    def _in_parts(
        self, points: _Points, expected: Array, components: dict[str, Any], terms: dict[str, Any]
    ) -> dict[str, Any]:
        """Return the entry `parts` of a projection, or nothing if it has no curves."""
        simulated = any(weighted.simulated for each in points for weighted in each)
        parts = {"expected": expected, "components": components, "terms": terms}
        return {"parts": parts | {"simulated": simulated}} if self._parts > 1 else {}

    def _projection(
        self, axis: Axis, extent: tuple[float, float], conditions: Sequence[Node] = ()
    ) -> dict[str, Any]:
        """Return the histograms of the data and of the model, with its components and terms."""
        finer = axis.finer(self._parts)
        points, components, terms = self._weighted_points([finer], conditions), {}, dict[str, Any]()
        for component, sets in zip(self.category.mixture.components, points, strict=True):
            components[component.name] = np.zeros(len(finer.edges) - 1)
            for columns, weights, parts, *_ in sets:
                whole, *each = filled([finer], columns, weights, *parts.values())
                components[component.name] += whole
                for term, counts in zip(parts, each, strict=True):
                    terms[term] = terms.get(term, 0) + counts
        expected = np.sum(list(components.values()), axis=0)
        return {
            **_named(axis),
            **self._compared([axis], points, self._in_bins(expected), conditions),
            "components": {n: self._in_bins(x).tolist() for n, x in components.items()},
            "terms": {n: self._in_bins(x).tolist() for n, x in terms.items()},
            "extent": extent,
            **self._in_parts(points, expected, components, terms),
        }

    def _plane(self, key: str, axes: list[Axis], conditions: Sequence[Node] = ()) -> dict[str, Any]:
        """Return the pulls in two variables, and finer histograms of the data and of the model."""
        space, finer = self.category.region.phase_space, [axis.finer(_FINER) for axis in axes]
        points, outline = self._weighted_points(finer, conditions), space.outline() if space else {}
        fine = np.sum([filled(finer, w.columns, w.weights)[0] for e in points for w in e], axis=0)
        expected = fine.reshape(len(fine) // _FINER, _FINER, -1, _FINER).sum(axis=(1, 3))
        drawn = {"outline": [values_of(a.node, outline).tolist() for a in axes]} if outline else {}
        return {
            "variable": key,
            "columns": [axis.column or axis.key for axis in axes],
            "labels": [axis.label for axis in axes],
            "edges": [axis.edges.tolist() for axis in axes],
            **self._compared(axes, points, expected, conditions),
            "fine_edges": [axis.edges.tolist() for axis in finer],
            "fine_data": self._seen(finer, conditions)[0].tolist(),
            "fine_expected": fine.tolist(),
            **drawn,
        }


def _named(axis: Axis) -> dict[str, Any]:
    return {
        "variable": axis.key,
        "column": axis.column or axis.key,
        "label": axis.label,
        "edges": axis.edges.tolist(),
    }
