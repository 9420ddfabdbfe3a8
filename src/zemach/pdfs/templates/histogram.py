"""Shapes made from a sample: what they have in common, and histograms, smoothed or not."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import Field

from zemach.autodiff.jets import value_of, where
from zemach.core.array_cache import ArrayCache, fingerprint
from zemach.core.arrays import Array, Columns, Numeric, blocks
from zemach.core.errors import InputError, Place, counted
from zemach.core.messages import Safe
from zemach.core.seeds import stream
from zemach.expressions.evaluation import evaluate
from zemach.expressions.parsing import Node
from zemach.parameters.space import ParameterValues
from zemach.parameters.specs import Formulas
from zemach.pdfs.base import Binder, ModelSpec, Placement, Shape
from zemach.pdfs.factors.base import Coverage, EmptyBins, Factor, FormulaFactor
from zemach.pdfs.templates.extension import extend
from zemach.phasespace import splines
from zemach.phasespace.base import Domain, Support, values_of
from zemach.phasespace.binning import Binning, BinsForEach, bin_of, bound_axis, equal, for_each
from zemach.phasespace.breakpoints import Breakpoint, breakpoints_along
from zemach.phasespace.exchanges import exchanged
from zemach.phasespace.interval import Interval
from zemach.phasespace.quadrature import Rule

Coordinates = Annotated[Formulas, Field(min_length=1, max_length=2)]
#: How much smoothing may change a bin, beyond its noise, as a share of the fullest bin.
_SMOOTHING_LOSS = 0.02


#: The arguments of the random stream that varies a template's bins. None: they are not varied.
Noise: TypeAlias = tuple[int, str, str, int] | None


def noise_for(binder: Binder, model: str, variation: int) -> Noise:
    """Return the arguments of the random stream for a model's `variation`, or None if it is 0."""
    return (binder.library.seed(), "models", model, variation) if variation else None


def varied(contents: Array, errors: Array, noise: Noise) -> Array:
    """Return the contents, each moved at random by its error unless `noise` is None.

    Each is drawn from a gamma distribution of that mean and width, which cannot go below zero.
    """
    if noise is None:
        return contents
    moving = (contents > 0) & (errors > 0)
    shape = np.where(moving, contents / np.where(moving, errors, 1), 1) ** 2
    return np.where(moving, contents * stream(*noise).gamma(shape) / shape, contents)


def relative_variances(contents: Array, errors: Array) -> Array:
    """Return the square of each bin's relative error. It is 0 in an empty bin."""
    return np.divide(errors, contents, out=np.zeros_like(errors), where=contents > 0) ** 2


def images(nodes: list[Node], domain: Domain) -> list[list[Node]]:
    """Return the variables under each exchange of identical particles, the identity first."""
    if (space := domain.phase_space) is None:
        return [list(nodes)]
    return [[exchanged(space, n, tuple(each.items())) for n in nodes] for each in space.renamings]


def areas(seen: Domain, binning: Binning, exact: bool) -> Array:
    """Return the size of the part of each bin that lies in the domain, as (bins,).

    Where this needs a quadrature, `exact` chooses one that adapts to the bins over a quick one.
    """
    columns = [str(node.leaf) for node in binning.images[0] if node.op == "name"]
    separable = seen.phase_space is None and all(len(c.names) == 1 for c in seen.conditions)
    if separable and len(columns) == len(binning.edges) == len(seen.names):
        lengths = []
        for column, edges in zip(columns, binning.edges, strict=True):
            intervals = Interval((column,), ()).narrowed(seen.conditions).intervals
            inside = sum((np.diff(np.clip(edges, *each)) for each in intervals), 0 * edges[1:])
            lengths.append(np.where(inside > 1e-9 * np.diff(edges), inside, 0))
        return np.prod(np.meshgrid(*lengths, indexing="ij"), axis=0).ravel()
    if exact and len(binning.images) > 1:
        # Each image is integrated in the coordinates that suit it.
        each = [
            share * areas(seen, replace(binning, images=[list(image)]), exact)
            for image, share in binning.shares.items()
        ]
        return np.sum(each, axis=0)
    steps = np.random.default_rng(0).uniform(1, 1 + exact, binning.size + 1)
    grid = seen.grid(
        binning.breakpoints if exact else [],
        lambda columns: binning.looked_up(steps, columns)[None],
        binning.support,
    )
    return binning.filled(grid.rule() if exact else grid.rule(2, binning.breakpoints))


def cached_areas(cache: ArrayCache, seen: Domain, binning: Binning, exact: bool) -> Array:
    """Return the `areas` of the bins, which are worked out once for each domain and binning."""
    made_from = ["areas", seen, *binning.definition, exact]
    return cache.get(made_from, lambda: (areas(seen, binning, exact),))[0]


def _tallied(cache: ArrayCache, binning: Binning, events: Rule) -> tuple[Array, Array, int]:
    """Return each bin's sum of weights and its error, and the number of events that are in none."""

    def tally() -> tuple[Array]:
        sums = np.zeros((3, binning.size + 1))
        for block in blocks(len(events.weights)):
            columns, weights = events.part(block)
            each = binning.bins(columns)
            sums[2] += np.bincount(each[0], minlength=binning.size + 1)
            for bins in each:
                sums[:2] += [np.bincount(bins, w, binning.size + 1) for w in (weights, weights**2)]
        return (sums,)

    (sums,) = cache.get(["tally", *binning.definition, *events.definition], tally)
    counts, variances = sums[:2, :-1] / len(binning.images)
    return counts, np.sqrt(variances), int(sums[2, -1])


class FromSample(ModelSpec):
    """A shape of one variable or two that is made from the rows of a sample."""

    of: Coordinates
    """The one or two columns that the model is a function of."""
    sample: str
    """The sample from which the model is made."""

    def nodes(self, binder: Binder, place: Place) -> tuple[Node, ...]:
        """Return the expressions in `of`, and refuse one that is given twice."""
        nodes = tuple(binder.coordinate(of, (*place, "of")) for of in self.of)
        if len(set(nodes)) < len(nodes):
            raise InputError("'of' must name different columns.", (*place, "of"))
        return nodes


class Histogram(FromSample):
    """A template that is a histogram of a sample.

    The density in a bin is its sum of weights, divided by the size of the part of the bin that lies
    inside the region.
    """

    type: Literal["histogram"]
    bins: BinsForEach
    """A number of equal bins, or for each variable a number or a list of edges."""
    smooth: bool = False
    """With `true`, a spline replaces the constant value in each bin. It keeps the content of each
    bin."""
    variation: Annotated[int, Field(ge=0)] = 0
    """If it is above 0, zemach moves each bin at random within its error, with this number as a
    seed."""

    def bind(self, binder: Binder, name: str) -> Shape:
        place = ("models", name, "bins")
        axes = [
            bound_axis(axis, binder.scope, place)
            for axis in for_each(self.bins, len(self.of), place)
        ]
        nodes = self.nodes(binder, place[:2])
        return _BoundHistogram(
            name,
            place[:2],
            nodes,
            self.sample,
            axes,
            self.smooth,
            noise_for(binder, name, self.variation),
        )


@dataclass(eq=False)
class Empirical(Shape):
    """A bound shape that estimates the density of a sample's events."""

    name: str
    place: Place
    coordinates: tuple[Node, ...]
    sample: str = field()  # without the default that other shapes have

    def events(self, placement: Placement) -> tuple[list[Node], Rule]:
        """Return its variables in the domain's observables, and the sample's events there."""
        nodes = [placement.expressed(node) for node in self.coordinates]
        domain = placement.domain.around({name for node in nodes for name in node.names})
        return nodes, placement.sources.points(self.sample, domain, (*self.place, "sample"))

    def extent(self, placement: Placement, node: Node, events: Rule) -> tuple[float, float, bool]:
        """Return the two ends of a variable's range, and whether the region leaves one open.

        At an open end, the sample's outermost event is the end.
        """
        low, high = placement.domain.extent(node)
        x, is_open = values_of(node, events.columns), not np.isfinite(high - low)
        low, high = low if low > -np.inf else x.min(), high if high < np.inf else x.max()
        if not low < high:
            raise InputError(f"'{self.sample}' has no spread to bin.", self.place)
        return low, high, is_open

    def binning(
        self, placement: Placement, nodes: list[Node], axes: list[int | Array], events: Rule
    ) -> Binning:
        """Return the bins for these axes, each a number of equal bins or an array of edges."""
        edges, bounded = [], []
        for node, axis in zip(nodes, axes, strict=True):
            is_open = True
            if isinstance(axis, int):
                low, high, is_open = self.extent(placement, node, events)
                axis = np.linspace(low, high, axis + 1)
            edges.append(axis)
            bounded.append(is_open)
        return Binning(images(nodes, placement.domain), edges, bounded)

    def seen(self, placement: Placement, binning: Binning) -> Domain:
        """Return the part of the domain that passes the sample's own cuts.

        Where those cuts leave a hole in a bin, the rest of the bin gives the density in the hole.
        """
        domain = placement.domain.around(
            {name for node in binning.images[0] for name in node.names}
        )
        return domain.narrowed(placement.sources.conditions(self.sample, domain))

    def sizes(self, placement: Placement, binning: Binning, exact: bool) -> Array:
        """Return each bin's area, or its sum of weights in the accepted sample if there is one."""
        seen, cache = self.seen(placement, binning), placement.sources.array_cache
        if placement.accepted is not None:
            sample = placement.accepted
            return cache.get(
                ["sizes", seen, *binning.definition, *sample.definition],
                lambda: (binning.filled(seen.kept(sample)),),
            )[0]
        return cached_areas(cache, seen, binning, exact)

    def ratio(self, counts: Array, sizes: Array, remedy: str, in_range: Array) -> Array:
        """Return the counts divided by the sizes, and refuse a negative count in the range.

        Beyond the range, a bin whose weights add up to less than zero counts as empty.
        """
        if (negative := in_range & (counts < -1e-9 * counts.max())).any():
            raise InputError(
                f"the weights of '{self.sample}' add up to less than zero in "
                f"{counted(int(negative.sum()), 'bin')}. Use {remedy}.",
                self.place,
            )
        if not counts[in_range].any():
            raise InputError(f"no event of '{self.sample}' falls in the bins.", self.place)
        return np.divide(np.maximum(counts, 0), sizes, out=np.zeros_like(counts), where=sizes > 0)


@dataclass(eq=False)
class _BoundHistogram(Empirical):
    """A bound histogram. Its bins are filled from the sample when it is placed."""

    axes: list[int | Array]
    smooth: bool
    noise: Noise

    @property
    def spans_region(self) -> bool:
        return any(isinstance(axis, int) for axis in self.axes)

    def placed(self, placement: Placement) -> Factor:
        nodes, events = self.events(placement)
        binning = self.binning(placement, nodes, self.axes, events)
        cache = placement.sources.array_cache
        nominal, errors, missed = _tallied(cache, binning, events)
        placement, events, binning, filling, in_range, coverage = extend(
            self.name, self.sample, self.place, placement, events, binning
        )
        if placement.margins:
            nominal, errors, _ = _tallied(cache, filling, events)
        counts, sizes = varied(nominal, errors, self.noise), self.sizes(placement, filling, True)
        heights = self.ratio(counts, sizes, "fewer bins", in_range)
        unknown = (counts > 0) & (sizes <= 0) & (placement.accepted is not None)
        unvaried = None
        if self.noise is not None and len(placement.domain.names) > 1:
            unvaried = self.ratio(nominal, sizes, "fewer bins", in_range)
        if not self.smooth:
            return Template(
                self,
                binning,
                heights,
                unknown,
                missed,
                known=coverage,
                unvaried=unvaried,
                variances=partial(relative_variances, nominal, errors),
            )

        def smoothed(used: Array) -> tuple[Array, float]:
            """Return the spline through these bins, and by how much it changes one in the range,
            as a share of the fullest. That is 0 if no change matters."""
            found = _spline_through(cache, binning, heights, used)
            lost = np.abs(splines.cell_means(found).ravel() * sizes - counts) * in_range
            fullest = counts[in_range].max()
            matters = (lost > _SMOOTHING_LOSS * fullest) & (lost > 3 * errors)
            return found, lost.max() / fullest if matters.any() else 0.0

        coefficients, loss = smoothed(sizes > 0)
        if loss and (in_range.all() or smoothed((sizes > 0) & in_range)[1]):
            raise InputError(
                f"a peak or an edge is too sharp for these bins: smoothing would change one by "
                f"{loss:.0%} of the fullest. Use more bins, or no 'smooth'.",
                (*self.place, "bins"),
            )
        if loss:
            placement.sources.warnings.append(
                Safe(
                    f"Histogram '{self.name}' has a peak or an edge at an end of the range that is "
                    "too sharp for its bins, so smoothing widens it. Use more bins, or no 'smooth'."
                )
            )
        if unvaried is not None:
            unvaried = _spline_through(cache, binning, unvaried, sizes > 0)
        return Template(
            self, binning, coefficients, unknown, missed, 1, known=coverage, unvaried=unvaried
        )


def _spline_through(cache: ArrayCache, binning: Binning, heights: Array, used: Array) -> Array:
    """Return the coefficients of the spline that has these heights as its means in used bins."""
    shaped = [each.reshape(binning.shape) for each in (heights, used)]
    return cache.get(["spline", *shaped], lambda: (splines.through_means(*shaped),))[0]


def _in_bins(x: Numeric, edges: Array) -> Numeric:
    """Return the distance of x from the first edge, counted in bins."""
    widths = np.diff(edges)
    if np.ptp(widths) <= 1e-11 * widths[0]:
        return (x - edges[0]) * (len(widths) / (edges[-1] - edges[0]))
    cell = bin_of(edges, value_of(x))
    return (x - edges[cell]) / widths[cell] + cell


@dataclass(eq=False)
class Template(FormulaFactor):
    """A fixed function that is given in bins, either as steps or as a spline."""

    shape: Shape
    binning: Binning
    heights: Array
    unknown: Array  # bins with events, but none of the accepted sample to divide by
    missed: int  # the number of the sample's events that lie outside the bins
    #: If not 0, `heights` are a spline's coefficients, and it is smooth over this many bins.
    smoothness: int = 0
    #: The number of a spline's coefficients beyond each end of the bins.
    padding: int = field(default=0, kw_only=True)
    #: Where the shape is known from its sample. None: as far as the bins go.
    known: list[Coverage] | None = field(default=None, kw_only=True)
    #: The heights before they were moved at random. They decide the integration panels, which all
    #: variations of the bins then share.
    unvaried: Array | None = field(default=None, kw_only=True)
    #: Returns the relative variance of each bin's content, if those are counts of events.
    variances: Callable[[], Array] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        even = all(map(equal, self.binning.edges))
        self.edged = not (self.smoothness and even) or any(self.binning.bounded)

    @cached_property
    def definition(self) -> bytes:
        return fingerprint([*self.binning.definition, self.heights, self.smoothness, self.padding])

    @cached_property
    def _probed(self) -> Template:
        return self if self.unvaried is None else replace(self, heights=self.unvaried)

    def probe(self, columns: Columns, point: ParameterValues) -> Array:
        return abs(self._probed.values(columns, point))[None]

    def probe_definition(self, point: ParameterValues) -> bytes:
        return self._probed.definition

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        return self._evaluated(columns)

    def _evaluated(self, columns: Mapping[str, Numeric]) -> Numeric:
        binning = self.binning
        if not self.smoothness:
            return binning.looked_up(np.append(self.heights, 0), columns)
        total = 0.0
        for image, share in binning.shares.items():
            positions, inside = [], np.True_
            for node, edges, bounded in zip(image, binning.edges, binning.bounded, strict=True):
                x = evaluate(node, columns.__getitem__)
                positions.append(_in_bins(x, edges) + (self.padding - 0.5))
                if bounded:
                    inside = inside & (x >= edges[0]) & (x <= edges[-1])
            values = splines.spline(self.heights, positions)
            total = total + share * (values if inside is np.True_ else where(inside, values, 0.0))
        return total

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        binning = self.binning
        if not self.smoothness:
            return binning.breakpoints
        found = []
        for image in binning.shares:
            for node, edges, bounded in zip(image, binning.edges, binning.bounded, strict=True):
                found += breakpoints_along(node, ((edges[1:] + edges[:-1]) / 2)[:: self.smoothness])
                found += breakpoints_along(node, edges[[0, -1]], hard=True) if bounded else []
        return found

    def support(self, point: ParameterValues) -> Support:
        return self.binning.support

    @property
    def _source(self) -> str:
        return self.shape.sample or (self.shape.table or "?")[0]

    def coverage(self) -> list[Coverage]:
        if self.known is not None:
            return self.known
        remedy = "Use a histogram or a kernel estimate, which take the events beyond the range"
        if self.shape.table:
            remedy = f"Give '{self._source}' bins there"
        spans = self.binning.support.items()
        return [Coverage(self.shape.name, column, span, (), remedy) for column, span in spans]

    def empty_bins(self, data: Columns) -> list[EmptyBins]:
        empty = self._evaluated(data) == 0
        return [EmptyBins(self.shape.name, self._source, empty)] if empty.any() else []

    def remarks(self, data: Columns) -> list[str]:
        stranded = self.binning.looked_up(np.append(self.unknown, 0), data)
        if count := int(np.count_nonzero(stranded)):
            raise InputError(
                f"the accepted sample has no event in the bins that hold "
                f"{counted(count, 'data event')}, so the efficiency there is unknown. "
                "Use fewer bins, or more simulation.",
                (*self.shape.place, "bins"),
            )
        if not self.missed:
            return []
        return [
            f"Events of '{self._source}' outside the bins of histogram '{self.shape.name}': "
            f"{self.missed:,}."
        ]
