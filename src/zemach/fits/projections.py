"""Histograms of the data beside what the fitted model expects, with pulls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from zemach.core.arrays import Array, Columns, blocks, take
from zemach.expressions.parsing import Node, name
from zemach.fits.bound import BoundFit
from zemach.fits.categories.category import ProjectionRequest
from zemach.fits.data import FitData
from zemach.fits.problem import FitProblem
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import ParameterValues
from zemach.pdfs.assembly import domain_of
from zemach.pdfs.normalised import WeightedPoints
from zemach.phasespace.base import PlotAxis, satisfied, values_of
from zemach.phasespace.binning import bin_of
from zemach.phasespace.breakpoints import Breakpoint, breakpoints_along
from zemach.phasespace.quadrature import subdivided
from zemach.physics.angular import solid_legendre
from zemach.samples.access import SampleReader

_BINS = 40
_MISFIT = 3  # the χ² per bin above which the user is warned


class _Axis(NamedTuple):
    """One axis of a projection: its name, its label, its expression and its bin edges."""

    key: str
    label: str
    node: Node
    edges: Array
    #: Whether an event just beyond the edges is there by rounding, and counts in the outer bin.
    rounded: bool = True


def project(
    fit: BoundFit, events: SampleReader, position: Sequence[float] | Array, only: Sequence[str] = ()
) -> Outcome:
    """Return histograms of the data and of the model at these parameter values, by category.

    If `only` names some of the fit's `plots`, just those are made.
    """
    point = ParameterValues(np.array(position, dtype=float))
    fit_problem = FitProblem(fit, events, [point])
    views = [
        {"category": category.name, **_Projector(fit_problem, index, point).all(only)}
        for index, category in enumerate(fit.categories)
    ]
    named = {view["category"]: view for view in views}
    views += [_asymmetries(named[own.name], named[other.name]) for own, other in fit.pairs]
    if fit.spec.slices:
        # Slices of a range are too many to draw one by one.
        views = [
            _pooled(views, fit_problem.data[0]),
            *(views if fit.spec.slices.bins is None else ()),
        ]
    return Outcome(record={"categories": views, "closures": fit_problem.closures()})


def _pooled(views: list[dict[str, Any]], data: FitData) -> dict[str, Any]:
    """Return the sum of the projections of all slices."""
    pooled = []
    for same in zip(*(view["projections"] for view in views), strict=True):
        if all(each["edges"] == same[0]["edges"] and "order" not in each for each in same):
            seen, variance, expected = (
                np.sum([np.array(each[key]) ** power for each in same], axis=0)
                for key, power in (("data", 1), ("errors", 2), ("expected", 1))
            )
            sums = {
                key: {n: np.sum([each[key][n] for each in same], 0).tolist() for n in same[0][key]}
                for key in ("components", "terms")
            }
            pulls = _pulls(seen, variance, expected, 0 * seen, data)
            pooled.append(same[0] | sums | _written(seen, variance, expected, pulls))
    return {"category": "all slices", "projections": pooled, "planes": []}


def _asymmetries(own: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """Return the charge asymmetry in each bin of the projections, for all components together.

    The asymmetry is (conjugate − as written) / (conjugate + as written).
    """
    found = []
    for a, b in zip(own["projections"], other["projections"], strict=True):
        if "order" in a or a["edges"] != b["edges"]:
            continue
        (seen, count), (expected, _) = (
            (np.subtract(b[key], a[key]) / (both := np.add(b[key], a[key])), both)
            for key in ("data", "expected")
        )
        variance = (1 - expected**2) * (np.square(a["errors"]) + np.square(b["errors"])) / count**2
        named = {key: a[key] for key in ("variable", "label", "edges")}
        numbers = _written(seen, variance, expected, (seen - expected) / np.sqrt(variance))
        found.append(named | numbers | {"height": "Asymmetry"})
    return {
        "category": f"{other['category']} against {own['category']}",
        "projections": found,
        "planes": [],
    }


def _written(seen: Array, variance: Array, expected: Array, pulls: Array) -> dict[str, Any]:
    return {
        "data": seen.tolist(),
        "errors": np.sqrt(variance).tolist(),
        "expected": expected.tolist(),
        "pulls": pulls.tolist(),
        "chi2": float(np.nansum(pulls**2)),
        "bins": int(np.isfinite(pulls).sum()),
    }


def misfits(fit_problem: FitProblem, point: ParameterValues) -> list[str]:
    """Return a warning for each projection, outside the phase space, that the model fits badly.

    A fit can converge, with small errors, on a false minimum or with a wrong shape.
    """
    found = []
    for index, category in enumerate(fit_problem.fit.categories):
        for view in _Projector(fit_problem, index, point).flat():
            if view["chi2"] > _MISFIT * max(view["bins"], 10):
                where = f" in category '{category.name}'" if category.name else ""
                found.append(
                    f"The model does not describe '{view['variable']}'{where}: χ² is "
                    f"{view['chi2']:.0f} in {view['bins']} bins. Look at the report, and try other "
                    "starting values, 'starts', or another shape."
                )
    return found


class _Projector:
    """The projections of one category's data and density at one point in parameter space."""

    def __init__(self, fit_problem: FitProblem, index: int, point: ParameterValues) -> None:
        category, density = fit_problem.fit.categories[index], fit_problem.densities[index]
        data, self._noise = fit_problem.data[index], fit_problem.noise[index]
        self.category, self.density, self.data, self.point = category, density, data, point
        self.counts = np.array([weight.value for weight in density.weights(point)])
        if not density.extended:
            self.counts *= data.weights.sum() / density.share(point, category.kept).value

    def all(self, only: Sequence[str]) -> dict[str, Any]:
        """Return the usual and the requested projections and maps, or just the plots in `only`."""
        region, projections, planes = self.category.region, [], []
        if region.phase_space is not None and not only:
            space = region.phase_space
            usual, plane = space.axes(domain_of(region, set(space.columns)))
            axes = [_binned(axis, _BINS) for axis in usual]
            across = [_binned(axis, self._cells) for axis in plane]
            weighted_points = self._weighted_points(space.columns[0], [*axes, *map(_finer, across)])
            projections += [self._projection(axis, weighted_points) for axis in axes]
            planes.append(self._plane(space.key, across, weighted_points))
        projections += [] if only else self.flat()
        # A plot takes the place of the usual one if it has its name, or shows all of its variable.
        replaced = {*self.category.plots} | {
            view.spec.of[0]
            for view in self.category.plots.values()
            if len(view.nodes) == 1 and not view.spec.ranges and not view.cosine
        }
        projections = [each for each in projections if each["variable"] not in replaced]
        for key, view in self.category.plots.items():
            if only and key not in only:
                continue
            if len(view.nodes) > 1:
                planes.append(self._map(key, view) | {"log": view.spec.log})
                continue
            projections += [each | {"log": view.spec.log} for each in self._extra(key, view)]
        return {"projections": projections, "planes": planes}

    @property
    def _cells(self) -> int:
        return int(np.clip(np.sqrt(len(self.data.weights) / 15), 8, 40))

    def _map(self, key: str, view: ProjectionRequest) -> dict[str, Any]:
        bins, each = view.spec.bins or self._cells, zip(view.spec.of, view.nodes, strict=True)
        axes = [self._axis(label, label, node, bins, view.conditions) for label, node in each]
        axes = [a._replace(label=self.category.region.label(a.label)) for a in axes]
        weighted_points = self._weighted_points(
            view.nodes[0].names[0], list(map(_finer, axes)), view.conditions
        )
        return self._plane(key, axes, weighted_points, view.conditions)

    def flat(self) -> list[dict[str, Any]]:
        """Return a projection on each observable that is not a variable of the phase space."""
        axes = [
            self._axis(each, each, name(each), _BINS, [])
            for each in self.category.region.other_observables
            if each not in self.category.region.from_data
        ]
        return [self._projection(axis, self._weighted_points(axis.key, [axis])) for axis in axes]

    def _extra(self, key: str, view: ProjectionRequest) -> list[dict[str, Any]]:
        (node,), (label,) = view.nodes, view.spec.of
        shown = self.category.region.label(label)
        axis = self._axis(key, label, node, view.spec.bins or _BINS, view.conditions)
        axis = axis._replace(label=shown)
        weighted_points = self._weighted_points(node.names[0], [axis], view.conditions)
        if view.cosine is None:
            return [self._projection(axis, weighted_points, view.conditions)]
        return [
            self._moment(axis, weighted_points, view, order)
            for order in range(1, view.spec.orders + 1)
        ]

    def _moment(
        self,
        axis: _Axis,
        weighted_points: list[list[WeightedPoints]],
        view: ProjectionRequest,
        order: int,
    ) -> dict[str, Any]:
        def legendre(columns: Columns) -> Array:
            assert view.cosine is not None
            return solid_legendre(order, values_of(view.cosine, columns), 1.0)

        data, points = self.data, [weighted for each in weighted_points for weighted in each]
        own = legendre(data.columns) * satisfied(view.conditions, data.columns)
        seen, variance = _filled([axis], data.columns, own * data.weights, own**2 * data.variances)
        expected, squares = np.zeros((2, len(seen)))
        for columns, weights, *_ in points:
            factor = legendre(columns)
            first, second = _filled([axis], columns, weights * factor, weights * factor**2)
            expected, squares = expected + first, squares + second
        spread = np.sqrt(squares * data.unit)
        pulls = np.divide(seen - expected, spread, out=np.full_like(seen, np.nan), where=spread > 0)
        named = {
            "variable": axis.key,
            "label": axis.label,
            "edges": axis.edges.tolist(),
            "order": order,
        }
        return named | _written(seen, variance, expected, pulls) | {"components": {}, "terms": {}}

    def _axis(
        self, key: str, label: str, node: Node, bins: int, conditions: Sequence[Node]
    ) -> _Axis:
        region, x = self.category.region, values_of(node, self.data.columns)
        rounded = node.op != "name" or key in region.decay_observables
        if self.data.edges is not None:
            return _Axis(
                key, label, node, self.data.edges[region.observables.index(label)], rounded
            )
        ends = domain_of(region, region.reach([node])).narrowed(conditions).extent(node)
        low, high = np.where(np.isfinite(ends), ends, (x.min(), x.max()) if len(x) else (0, 1))
        for own in (c for c in conditions if c.op == "and" and c.args[0].args[0] == node):
            least, most = (float(bound.args[1].leaf) for bound in own.args)
            low, high = max(low, least), min(high, most)
        return _Axis(
            key, label, node, np.linspace(low, high if high > low else low + 1, bins + 1), rounded
        )

    def _weighted_points(
        self, observable: str, axes: list[_Axis], conditions: Sequence[Node] = ()
    ) -> list[list[WeightedPoints]]:
        """Return, for each component, weighted points that add up to its expected count."""
        breakpoints: list[Breakpoint] = [
            breakpoint
            for a in axes
            for breakpoint in breakpoints_along(a.node, a.edges[1:-1], True)
        ]
        return [
            [
                weighted.scaled(count)
                for weighted in child.weighted_points(
                    self.point, observable, breakpoints, [*conditions, *self.category.kept]
                )
            ]
            for child, count in zip(self.density.children, self.counts, strict=True)
        ]

    def _compared(
        self,
        axes: list[_Axis],
        weighted_points: list[list[WeightedPoints]],
        conditions: Sequence[Node] = (),
    ) -> dict[str, Any]:
        """Return the histograms of the data and the model. In one variable, the terms' too."""
        data, shown = self.data, satisfied(conditions, self.data.columns)
        seen, variance = _filled(axes, data.columns, data.weights * shown, data.variances * shown)
        components, terms = np.zeros((len(weighted_points), *seen.shape)), dict[str, Array]()
        for component, sets in zip(components, weighted_points, strict=True):
            for weighted in sets:
                parts = weighted.parts if len(axes) == 1 else {}
                whole, *each = _filled(axes, weighted.columns, weighted.weights, *parts.values())
                component += whole
                for term, counts in zip(parts, each, strict=True):
                    terms[term] = terms.get(term, 0) + counts
        expected = np.sum(components, axis=0)
        simulated = [c for each in weighted_points for c in each if c.simulated]
        noise = np.zeros_like(seen)
        if simulated:  # all of these sets hold the same accepted events
            summed = np.sum([weighted.weights for weighted in simulated], axis=0)
            (noise,) = _filled(axes, simulated[0].columns, summed**2)
        if self._noise:
            columns, variances = (
                self._noise.binned.samples,
                self._noise.moments(self.point)[1].value,
            )
            (noise,) = _filled(axes, columns, variances * satisfied(conditions, columns))
        pulls = _pulls(seen, variance, expected, noise, data)
        labels = [part.name for part in self.category.mixture.components]
        shares = {n: c.tolist() for n, c in zip(labels, components, strict=True)}
        return _written(seen, variance, expected, pulls) | {
            "components": shares,
            "terms": {term: counts.tolist() for term, counts in terms.items()},
        }

    def _projection(
        self,
        axis: _Axis,
        weighted_points: list[list[WeightedPoints]],
        conditions: Sequence[Node] = (),
    ) -> dict[str, Any]:
        return {
            "variable": axis.key,
            "label": axis.label,
            "edges": axis.edges.tolist(),
            **self._compared([axis], weighted_points, conditions),
        }

    def _plane(
        self,
        key: str,
        axes: list[_Axis],
        weighted_points: list[list[WeightedPoints]],
        conditions: Sequence[Node] = (),
    ) -> dict[str, Any]:
        space = self.category.region.phase_space
        compared, outline = (
            self._compared(axes, weighted_points, conditions),
            space.outline() if space else {},
        )
        drawn = {"outline": [values_of(a.node, outline).tolist() for a in axes]} if outline else {}
        fine = self._compared(finer := list(map(_finer, axes)), weighted_points, conditions)
        return {
            "variable": key,
            "labels": [axis.label for axis in axes],
            "edges": [axis.edges.tolist() for axis in axes],
            **{
                key: compared[key]
                for key in ("data", "errors", "expected", "pulls", "chi2", "bins")
            },
            "fine_edges": [axis.edges.tolist() for axis in finer],
            "fine_data": fine["data"],
            "fine_expected": fine["expected"],
            **drawn,
        }


def _binned(axis: PlotAxis, bins: int) -> _Axis:
    return _Axis(axis.key, axis.label, axis.node, np.linspace(*axis.span, bins + 1))


def _finer(axis: _Axis) -> _Axis:
    return axis._replace(edges=subdivided(axis.edges, 3))


def _filled(axes: list[_Axis], columns: Columns, *weights: Array) -> Array:
    """Return each set of weights summed in each bin, as (sets, one dimension for each axis).

    The axes span the region, so a point lies beyond them only by rounding, or in a far tail.
    """
    shape = [len(axis.edges) - 1 for axis in axes]
    size = int(np.prod(shape))
    sums = np.zeros((len(weights), size + 1))
    for block in blocks(len(weights[0])):
        some, flat, inside = take(columns, block), np.zeros((), np.intp), np.ones((), bool)
        for axis, count in zip(axes, shape, strict=True):
            x = values_of(axis.node, some)
            slack = 0.05 * (axis.edges[1] - axis.edges[0]) if axis.rounded else 0
            flat = flat * count + bin_of(axis.edges, x)
            inside = inside & (x >= axis.edges[0] - slack) & (x <= axis.edges[-1] + slack)
        flat = np.where(inside, flat, size)
        for row, each in zip(sums, weights, strict=True):
            row += np.bincount(flat, each[block], size + 1)
    return sums[:, :-1].reshape(-1, *shape)


def deviance(seen: Array, expected: Array) -> Array:
    """Return the Poisson deviance of each bin, 2 (μ − n + n log(n/μ)) for n seen and μ expected."""
    return 2 * (expected - seen + seen * np.log(np.where(seen > 0, seen / expected, 1)))


def _pulls(seen: Array, variance: Array, expected: Array, noise: Array, data: FitData) -> Array:
    """Return each bin's pull: the signed root of its Poisson deviance, or Gaussian with weights.

    The pull is NaN where nothing is expected. `noise` is the variance of the expectation itself.
    """
    with np.errstate(all="ignore"):
        if not data.weighted:
            size = np.sqrt(np.maximum(deviance(seen, expected), 0) / (1 + noise / expected))
            pulls = np.sign(seen - expected) * size
        else:
            # A bin with few events, or none, still has the variance of one.
            pulls = (seen - expected) / np.sqrt(np.maximum(variance, data.variances.mean()) + noise)
    return np.where(expected > 1e-9 * expected.max(), pulls, np.nan)
