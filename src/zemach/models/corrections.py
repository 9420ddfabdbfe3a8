"""Shapes made of other shapes, to carry one from simulation to data: moved, stretched, smeared."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import matmul
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError, Place, listed
from zemach.core.jets import erfc, linear, product, value_of
from zemach.core.parameters import Point, Quantity
from zemach.core.parsing import Node, apply, name, number
from zemach.core.specs import Adjustables, Settings, Strings
from zemach.core.values import read_value
from zemach.models import splines
from zemach.models.assembly import assemble
from zemach.models.base import Binder, Bound, Coverage, Factor, Formula, ModelSpec, Shape, Site
from zemach.models.densities import Blend
from zemach.models.domains import Line, positions, satisfied
from zemach.models.layout import Region, check_layout
from zemach.models.leaves import Leaf, refuse_moving_edges
from zemach.models.marks import Mark, on
from zemach.models.mixture import Mix, Observed, bind_single
from zemach.models.peaks import bell
from zemach.models.quadrature import edges_within, gauss
from zemach.models.reference import without_gaps
from zemach.models.sheets import PlotSheet


class _Correction(ModelSpec):
    model: Annotated[Strings, Field(min_length=1)]
    """A model, FIT.MODEL, or a list of them, which is their product."""
    of: Annotated[Strings, Field(min_length=1, max_length=2)]
    """The one or two columns of that model, in the order that lists of values follow."""

    def _inner(self, binder: Binder, place: Place) -> Mix:
        mix = bind_single(binder, self.model, Observed(), place)
        region = Region(tuple(self.of))
        used = region.covered(mix)
        if used != set(self.of) or len(used) < len(self.of):
            raise InputError(f"the model is a function of {listed(sorted(used))}.", (*place, "of"))
        check_layout(mix, region)
        return mix

    def _each(self, binder: Binder, model: str, key: str, above: float = -np.inf) -> list[Quantity]:
        """One value for all variables, or a list with one for each."""
        given = getattr(self, key)
        if not isinstance(given, list):
            return [binder.scope.value(f"{model}.{key}", above)] * len(self.of)
        if len(given) != len(self.of):
            raise InputError(
                "give one value, or one for each column in 'of'.", ("models", model, key)
            )
        return [binder.scope.value(f"{model}.{key}.{i + 1}", above) for i in range(len(given))]


class Transformed(_Correction):
    """A model stretched by `scale` about the point `about`, then moved by `shift`."""

    type: Literal["transformed"]
    shift: Adjustables = read_value(0.0)
    scale: Adjustables | None = None
    about: Settings | None = None
    """The point that scaling leaves in place; usually the peak."""

    def bind(self, binder: Binder, model: str) -> Shape:
        place, count = ("models", model), len(self.of)
        if (self.scale is None) != (self.about is None):
            raise InputError("'scale' and 'about', the point that it leaves in place, go together.")
        scales, abouts = [Quantity.fixed(1.0)] * count, [Quantity.fixed(0.0)] * count
        if self.scale is not None:
            scales, abouts = (
                self._each(binder, model, "scale", 0),
                self._each(binder, model, "about"),
            )
        values = list(zip(self._each(binder, model, "shift"), scales, abouts, strict=True))
        return _Corrected(
            model, place, tuple(map(name, self.of)), self._inner(binder, place), values, _Moved
        )


class Convolution(_Correction):
    """A model convolved with a Gaussian in each of its variables."""

    type: Literal["convolution"]
    sigma: Adjustables
    mean: Adjustables = read_value(0.0)

    def bind(self, binder: Binder, model: str) -> Shape:
        place = ("models", model)
        means, sigmas = self._each(binder, model, "mean"), self._each(binder, model, "sigma", 0)
        values = list(zip(means, sigmas, strict=True))
        return _Corrected(
            model, place, tuple(map(name, self.of)), self._inner(binder, place), values, _Smeared
        )


@dataclass(eq=False)
class _Corrected(Shape):
    name: str
    place: Place
    coordinates: tuple[Node, ...]
    inner: Mix
    values: Sequence[tuple[Quantity, ...]]  # for each variable
    kind: Callable[[_Corrected, Site], Factor]

    def shapes(self) -> list[Shape]:
        return [self, *self.inner.shapes()]

    def wrapped(self) -> list[Bound]:
        return [self.inner]

    def placed(self, site: Site) -> Factor:
        if isinstance(site.domain, PlotSheet):
            raise InputError("this kind of model is not for a Dalitz plot.", self.place)
        return self.kind(self, site)


#: The share of a shape that may come from where its template is not known.
_MOST_GUESSED = 0.005


class _Wrapper(Formula):
    """The inner model is normalised across the range, uncorrected: a sum's fractions refer to
    that. Beyond the range formulas go on, and templates do as far as their samples reach."""

    def __init__(self, shape: _Corrected, site: Site) -> None:
        self._values, self._names = shape.values, [str(node.leaf) for node in shape.coordinates]
        self._name, self._conditions = shape.name, site.domain.conditions
        #: For each variable, how far beyond the range this shape itself is needed.
        self._outer = [site.margins.get(key, 0.0) for key in self._names]
        self._spans = [site.domain.extent(node) for node in shape.coordinates]
        if not np.isfinite(self._spans).all():
            raise InputError(f"'{shape.name}' needs 'ranges' for {listed(self._names)}.")
        #: For each variable, how much further than that the inner model is taken from.
        self._margins = [
            max(self._margin(axis, point) for point in site.anchors)
            for axis in range(len(self._names))
        ]
        box = without_gaps(site.domain.conditions, self._names)
        reference = None if site.reference is None else without_gaps(site.reference, self._names)
        self._inner: Blend = assemble(
            shape.inner,
            Region(tuple(self._names), conditions=box),
            site.sources,
            site.anchors,
            reference=reference,
            margins=dict(zip(self._names, np.add(self._outer, self._margins), strict=True)),
        )
        self._factors = [factor for leaf in self._inner.leaves() for factor in leaf.factors]
        refuse_moving_edges(self._factors)
        self._own = frozenset().union(*(q.free for each in shape.values for q in each))
        self.free = self._inner.free | self._own
        self.signed = shape.name if any(factor.signed for factor in self._factors) else None

    @abstractmethod
    def _margin(self, axis: int, point: Point) -> float:
        """How far from where the shape is needed the inner model matters, with some to spare."""

    @abstractmethod
    def _chance_below(self, axis: int, x: Array, end: float, point: Point) -> Array:
        """The probability that an event of the inner model at x comes to lie below `end`."""

    def error(self, point: Point) -> float:
        return max(leaf.error(point) for leaf in self._inner.leaves())

    def coverage(self) -> list[Coverage]:
        return [each for factor in self._factors for each in factor.coverage()]

    def warnings_at(self, point: Point) -> list[str]:
        found = self._inner.warnings_at(point)
        for leaf in self._inner.leaves():
            for known in (each for factor in leaf.factors for each in factor.coverage()):
                if self._guessed(leaf, known, point) > _MOST_GUESSED:
                    found.append(
                        f"'{self._name}' needs the template '{known.model}' beyond the range of "
                        f"'{known.column}' or in a gap, where it is not known, so the shape near "
                        f"there is a guess. {known.remedy}, or fit in a range further inside."
                    )
        return found

    def _guessed(self, leaf: Leaf, known: Coverage, point: Point) -> float:
        """The share of the shape that would come from where a template is not known, if the
        template went on there with its nearest known value."""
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
        for other in set(leaf.observables) - {key}:
            edges = np.linspace(*self._spans[self._names.index(other)], 65)
            y, weights = gauss(edges[:-1], edges[1:])
            columns = {key: np.repeat(ends, len(y)), other: np.tile(y, len(ends))}
        heights = leaf.density(columns, point).reshape(len(ends), -1) @ weights
        chances = sum(
            self._chance_below(axis, x, stop, point) - self._chance_below(axis, x, start, point)
            for start, stop in Line((key,), ()).narrowed(self._conditions).intervals
        )
        return float(step * heights[which] @ chances)


#: The share of the range by which a shift may grow before the inner model is made again.
_SPARE = 0.25


class _Moved(_Wrapper):
    def __init__(self, shape: _Corrected, site: Site) -> None:
        super().__init__(shape, site)
        self._nested = any(inner.wrapped() for inner in shape.inner.shapes())
        self.piecewise = any(factor.piecewise for factor in self._factors)
        self.moving_junctions = self.piecewise and bool(self.free)
        self.edged = any(factor.edged for factor in self._factors)
        if self.edged and self._own:
            raise InputError(
                "the model has steps or an edge, and a fit cannot follow those as they move. Give "
                "a histogram 'smooth: true' and equal bins, or use a convolution with a 'mean'.",
                shape.place,
            )

    def formula(self, columns: Mapping[str, Numeric], point: Point) -> Numeric:
        before = {
            key: (columns[key] - point[shift] - point[about]) / point[scale] + point[about]
            for key, (shift, scale, about) in zip(self._names, self._values, strict=True)
        }
        return self._inner.formula(before, point)

    def _numbers(self, axis: int, point: Point) -> list[float]:
        return [value_of(point[quantity]) for quantity in self._values[axis]]

    def _displacement(self, axis: int, point: Point) -> float:
        """The most by which an end of the range is moved."""
        shift, scale, about = self._numbers(axis, point)
        ends = np.add(self._spans[axis], [-self._outer[axis], self._outer[axis]])
        return float(np.abs((ends - shift - about) / scale + about - ends).max())

    def _margin(self, axis: int, point: Point) -> float:
        low, high = self._spans[axis]
        return self._displacement(axis, point) + _SPARE * (high - low)

    def _chance_below(self, axis: int, x: Array, end: float, point: Point) -> Array:
        shift, scale, about = self._numbers(axis, point)
        return ((x - about) * scale + about + shift < end) * 1.0

    def error(self, point: Point) -> float:
        # An inner convolution is tabulated only as far as the margins.
        beyond = any(self._displacement(i, point) > m for i, m in enumerate(self._margins))
        return max(super().error(point), 1e-2 if self._nested and beyond else 0.0)

    def marks(self, point: Point) -> list[Mark]:
        return self._move(self._inner.marks(point), point)

    def junctions(self, point: Point) -> list[Mark]:
        return self._move([m for factor in self._factors for m in factor.junctions(point)], point)

    def _move(self, marks: list[Mark], point: Point) -> list[Mark]:
        numbers = {key: self._numbers(axis, point) for axis, key in enumerate(self._names)}
        before = {}
        for key, (shift, scale, about) in numbers.items():
            stretched = apply("/", apply("-", name(key), number(shift + about)), number(scale))
            before[key] = apply("+", stretched, number(about))
        moved = []
        for mark in marks:
            if mark.node.op == "name":
                shift, scale, about = numbers[str(mark.node.leaf)]
                moved.append(mark._replace(values=(mark.values - about) * scale + about + shift))
            else:
                moved.append(mark._replace(node=mark.node.substituted(before)))
        return moved


_STEPS_PER_SIGMA = 6
_MOST_STEPS = {1: 3000, 2: 900}
_REACH = 8  # sigmas beyond the range that the inner model is taken from


class _Smeared(_Wrapper):
    """The convolution is summed, by Gauss rules that follow the inner model, at the nodes of a
    regular grid, and a spline runs through those. Only the spline meets the events."""

    def __init__(self, shape: _Corrected, site: Site) -> None:
        super().__init__(shape, site)
        self._grids, self._edges = [], []
        marks = [mark for point in site.anchors for mark in self._inner.marks(point)]
        for key, span, outer, margin, (_, sigma) in zip(
            self._names, self._spans, self._outer, self._margins, self._values, strict=True
        ):
            low, high = span[0] - outer, span[1] + outer
            least = min(point[sigma] for point in site.anchors)
            most = _MOST_STEPS[len(self._names)] * min((high - low) / (span[1] - span[0]), 2)
            steps = np.clip(_STEPS_PER_SIGMA * (high - low) / least, 30, most)
            step = (high - low) / int(steps)
            self._grids.append(low + step * np.arange(-2, int(steps) + 3))
            start, stop = low - margin, high + margin
            even = np.arange(start, stop, 2 * max(least, _STEPS_PER_SIGMA * step))
            found = positions(marks, key, np.linspace(start, stop, 2001))
            self._edges.append(edges_within(start, stop, even, found, np.array(span)))
        self._fixed = None if self._inner.free else self._contents(site.anchors[0])

    def _margin(self, axis: int, point: Point) -> float:
        mean, sigma = self._values[axis]
        return _REACH * point[sigma] + abs(point[mean])

    def _chance_below(self, axis: int, x: Array, end: float, point: Point) -> Array:
        mean, sigma = self._values[axis]
        return erfc((x + point[mean] - end) / (np.sqrt(2) * point[sigma])) / 2

    def _rules(self, point: Point) -> list[tuple[Array, Array]]:
        """For each variable, nodes and weights whose panels end at the inner model's junctions."""

        def rule(key: str, edges: Array) -> tuple[Array, Array]:
            if marks := self._inner.junctions(point):
                found = positions(marks, key, np.linspace(edges[0], edges[-1], 2001))
                edges = edges_within(edges[0], edges[-1], edges, found)
            return gauss(edges[:-1], edges[1:], 8 if len(self._names) == 1 else 6)

        return point.cached((self, "rules"), lambda: list(map(rule, self._names, self._edges)))

    def _contents(self, point: Point) -> Numeric:
        """The inner model at the rules' nodes, times their weights."""
        nodes, weights = (
            np.meshgrid(*each, indexing="ij") for each in zip(*self._rules(point), strict=True)
        )
        columns = {key: x.ravel() for key, x in zip(self._names, nodes, strict=True)}
        size = np.prod(weights, axis=0)
        values = self._inner.formula(columns, point)
        return linear(lambda d: np.broadcast_to(d, size.size).reshape(size.shape) * size, values)

    def _table(self, point: Point) -> Numeric:
        table = self._contents(point) if self._fixed is None else self._fixed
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

    def formula(self, columns: Mapping[str, Numeric], point: Point) -> Numeric:
        table = point.cached(self, lambda: self._table(point))
        steps = [
            (columns[key] - g[0]) / (g[1] - g[0])
            for key, g in zip(self._names, self._grids, strict=True)
        ]
        return splines.spline(table, steps)

    def marks(self, point: Point) -> list[Mark]:
        return [
            on(key, g[:: 3 * _STEPS_PER_SIGMA])
            for key, g in zip(self._names, self._grids, strict=True)
        ]

    def error(self, point: Point) -> float:
        errors = [super().error(point)]
        for grid, margin, (mean, sigma) in zip(
            self._grids, self._margins, self._values, strict=True
        ):
            errors.append(0.004 * ((grid[1] - grid[0]) / point[sigma]) ** 4)  # the spline's
            errors.append(np.exp(-0.5 * (max(margin - abs(point[mean]), 0) / point[sigma]) ** 2))
        if self._inner.free:  # a peak of the inner model may have moved off its panels
            errors.append(abs(self._inside(point) - 1))
        return float(max(errors))

    def _inside(self, point: Point) -> float:
        """The rules' integral of the inner model over the range, which should be 1."""
        contents = value_of(self._contents(point))
        for (nodes, _), (low, high) in zip(self._rules(point), self._spans, strict=True):
            contents = ((nodes > low) & (nodes < high)) @ contents
        return float(contents)
