"""Shapes made of other shapes, to carry one from simulation to data: moved, stretched, smeared."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import matmul
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from zemach.core.arrays import Numeric
from zemach.core.errors import InputError, Place, listed
from zemach.core.jets import linear, product, value_of
from zemach.core.parameters import Point, Quantity
from zemach.core.parsing import Node, apply, name, number
from zemach.core.specs import Adjustables, Settings, Strings
from zemach.core.values import read_value
from zemach.models import splines
from zemach.models.assembly import assemble
from zemach.models.base import Binder, Bound, Factor, Formula, ModelSpec, Shape, Site
from zemach.models.densities import Blend
from zemach.models.domains import positions
from zemach.models.layout import Region, check_layout
from zemach.models.leaves import refuse_moving_edges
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


class _Wrapper(Formula):
    """The inner model is normalised across the range, uncorrected: a sum's fractions refer to
    that. Beyond the range formulas go on, and a template keeps the value of its last bin."""

    def __init__(self, shape: _Corrected, site: Site) -> None:
        self._values, self._names = shape.values, [str(node.leaf) for node in shape.coordinates]
        self._spans = [site.domain.extent(node) for node in shape.coordinates]
        if not np.isfinite(self._spans).all():
            raise InputError(f"'{shape.name}' needs 'ranges' for {listed(self._names)}.")
        box = without_gaps(site.domain.conditions, self._names)
        reference = None if site.reference is None else without_gaps(site.reference, self._names)
        self._inner: Blend = assemble(
            shape.inner,
            Region(tuple(self._names), conditions=box),
            site.sources,
            site.anchors,
            reference=reference,
        )
        self._factors = [factor for leaf in self._inner.leaves() for factor in leaf.factors]
        refuse_moving_edges(self._factors)
        self._own = frozenset().union(*(q.free for each in shape.values for q in each))
        self.free = self._inner.free | self._own
        self.signed = shape.name if any(factor.signed for factor in self._factors) else None

    def error(self, point: Point) -> float:
        return max(leaf.error(point) for leaf in self._inner.leaves())


class _Moved(_Wrapper):
    def __init__(self, shape: _Corrected, site: Site) -> None:
        super().__init__(shape, site)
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

    def marks(self, point: Point) -> list[Mark]:
        before = {}
        for key, quantities in zip(self._names, self._values, strict=True):
            shift, scale, about = (point[q] for q in quantities)
            stretched = apply("/", apply("-", name(key), number(shift + about)), number(scale))
            before[key] = apply("+", stretched, number(about))
        return [m._replace(node=m.node.substituted(before)) for m in self._inner.marks(point)]


_STEPS_PER_SIGMA = 6
_MOST_STEPS = {1: 3000, 2: 900}
_REACH = 8  # sigmas beyond the range that the inner model is taken from


class _Smeared(_Wrapper):
    """The convolution is summed, by Gauss rules that follow the inner model, at the nodes of a
    regular grid, and a spline runs through those. Only the spline meets the events."""

    def __init__(self, shape: _Corrected, site: Site) -> None:
        super().__init__(shape, site)
        self._grids, self._rules, self._margins = [], [], []
        marks = [mark for point in site.anchors for mark in self._inner.marks(point)]
        for key, (low, high), (mean, sigma) in zip(
            self._names, self._spans, self._values, strict=True
        ):
            least = min(point[sigma] for point in site.anchors)
            steps = np.clip(
                _STEPS_PER_SIGMA * (high - low) / least, 30, _MOST_STEPS[len(self._names)]
            )
            step = (high - low) / int(steps)
            self._grids.append(low + step * np.arange(-2, int(steps) + 3))
            margin = max(_REACH * point[sigma] + abs(point[mean]) for point in site.anchors)
            start, stop = low - margin, high + margin
            even = np.arange(start, stop, 2 * max(least, _STEPS_PER_SIGMA * step))
            found = positions(marks, key, np.linspace(start, stop, 2001))
            edges = edges_within(start, stop, even, found, np.array([low, high]))
            self._rules.append(gauss(edges[:-1], edges[1:], 8 if len(self._names) == 1 else 6))
            self._margins.append(margin)
        self._fixed = None if self._inner.free else self._contents(site.anchors[0])

    def _contents(self, point: Point) -> Numeric:
        """The inner model at the rules' nodes, times their weights."""
        nodes, weights = (
            np.meshgrid(*each, indexing="ij") for each in zip(*self._rules, strict=True)
        )
        columns = {key: x.ravel() for key, x in zip(self._names, nodes, strict=True)}
        size = np.prod(weights, axis=0)
        values = self._inner.formula(columns, point)
        return linear(lambda d: np.broadcast_to(d, size.size).reshape(size.shape) * size, values)

    def _table(self, point: Point) -> Numeric:
        table = self._contents(point) if self._fixed is None else self._fixed
        for grid, (nodes, _), (mean, sigma) in zip(
            self._grids, self._rules, self._values, strict=True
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
        for (nodes, _), (low, high) in zip(self._rules, self._spans, strict=True):
            contents = ((nodes > low) & (nodes < high)) @ contents
        return float(contents)
