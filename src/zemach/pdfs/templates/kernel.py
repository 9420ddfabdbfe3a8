"""Kernel estimates of a sample's density, with the correction at the edges of the region."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.parameters.specs import Settings
from zemach.parameters.unknown import certainly
from zemach.pdfs.base import Binder, Placement, Shape
from zemach.pdfs.factors.base import Factor
from zemach.pdfs.templates.extension import extend
from zemach.pdfs.templates.histogram import Empirical, FromSample, Template
from zemach.phasespace import splines
from zemach.phasespace.base import values_of
from zemach.phasespace.binning import for_each
from zemach.phasespace.quadrature import Rule

_CELLS_PER_BANDWIDTH = 3
_MOST_CELLS = {1: 2000, 2: 200}
#: Cells beyond each end, so that the spline keeps its slope up to the edge.
_PADDING = 2
#: The squared distance from the cells that a kernel sees, in units of their spread, at which a
#: slope is only half trusted. It is 1.75 on an edge, 3.5 in a corner, and more only outside.
_FAR = 16.0
#: The range of the factor on an adaptive kernel's bandwidth, and the number of steps in it.
_LEAST_FACTOR, _MOST_FACTOR, _FACTORS = 1 / 3, 10.0, 25


class KernelEstimate(FromSample):
    """A kernel estimate, which is a template with a Gaussian around each event of a sample.

    Near an edge of the region, it follows the slope of the distribution of the events.
    """

    type: Literal["kernel"]
    bandwidth: Settings | None = None
    """The width of the Gaussian, in the unit of the column. Give one value, or one for each column.
    Default: Silverman's rule."""
    adaptive: bool = False
    """With `true`, the Gaussians are narrower where the events are dense, and wider where they are
    sparse."""

    def bind(self, binder: Binder, name: str) -> Shape:
        place, widths = ("models", name, "bandwidth"), None
        if self.bandwidth is not None:
            widths = [
                binder.scope.number(w, place) for w in for_each(self.bandwidth, len(self.of), place)
            ]
            if certainly(lambda: min(widths) <= 0):
                raise InputError("a bandwidth must be above zero.", place)
        return _BoundKernel(
            name, place[:2], self.nodes(binder, place[:2]), self.sample, widths, self.adaptive
        )


@dataclass(eq=False)
class _BoundKernel(Empirical):
    """A bound kernel estimate, which is computed on a grid of cells when it is placed."""

    widths: list[float] | None
    adaptive: bool

    def placed(self, placement: Placement) -> Factor:
        nodes, events = self.events(placement)
        widths = self.widths or [
            _silverman(values_of(n, events.columns), events, len(nodes)) for n in nodes
        ]
        axes: list[int | Array] = []
        in_cells, finer = [], 1 / _LEAST_FACTOR if self.adaptive else 1
        for node, width in zip(nodes, widths, strict=True):
            low, high, _ = self.extent(placement, node, events)
            most = _MOST_CELLS[len(nodes)]
            if not width > (high - low) / most:
                raise InputError(
                    f"the bandwidth, {width:.3g}, is under 1/{most} of the range. Give a wider "
                    "'bandwidth', or use a histogram.",
                    self.place,
                )
            cells = int(np.clip(_CELLS_PER_BANDWIDTH * finer * (high - low) / width, 30, most))
            axes.append(cells)
            in_cells.append(width * cells / (high - low))
        binning = self.binning(placement, nodes, axes, events)
        whole = extend(self.name, self.sample, self.place, placement, events, binning)
        binning = whole.binning

        def padded(cells: Array) -> Array:
            return np.pad(cells.reshape(binning.shape), _PADDING)

        counts = padded(whole.filling.filled(whole.events))
        sizes = padded(self.sizes(whole.placement, whole.filling, exact=False))

        def estimate(part: Array, factor: float) -> Array:
            kernel = _Kernel([factor * width for width in in_cells], counts.shape)
            summed, seen = kernel.moment(part), kernel.moment(sizes)
            level = np.divide(summed, seen, out=np.zeros_like(summed), where=seen > 0)
            return level * _slope_correction(kernel, part, sizes)

        heights = estimate(counts, 1.0)
        if self.adaptive:
            heights = np.sum([estimate(*each) for each in _by_width(counts, heights)], axis=0)
        known = np.ones(counts.shape)
        heights = self.ratio(heights, known, "a wider 'bandwidth'", padded(whole.in_range))
        return Template(
            *(self, binning, heights, np.zeros(binning.size), 0, 2 * _CELLS_PER_BANDWIDTH),
            padding=_PADDING,
            known=whole.coverage,
        )


def _by_width(counts: Array, pilot: Array) -> list[tuple[Array, float]]:
    """Divide the counts into parts, each with the factor on the width of its Gaussians.

    By Abramson's rule the factor is √(g / f). Here f is the estimate with a fixed width, `pilot`,
    and g its geometric mean over the events. A cell is shared between the two nearest factors.
    """
    logs = np.log(np.maximum(pilot, 1e-12 * pilot.max()))
    wanted = (np.average(logs, weights=np.abs(counts)) - logs) / 2
    steps = np.linspace(np.log(_LEAST_FACTOR), np.log(_MOST_FACTOR), _FACTORS)
    shares = [np.interp(wanted, steps, own) for own in np.eye(_FACTORS)]
    parts = [(counts * share, np.exp(step)) for share, step in zip(shares, steps, strict=True)]
    return [(part, factor) for part, factor in parts if part.any()]


class _Kernel:
    """A Gaussian on a grid. Its `widths` are in cells."""

    def __init__(self, widths: Sequence[float], shape: Sequence[int]) -> None:
        self._offsets = []
        for width, cells in zip(widths, shape, strict=True):
            # Binning and the spline smooth a little already.
            variance = max(width, 1) ** 2 - 1 / 12 - splines.VARIANCE
            reach = min(int(8 * np.sqrt(variance)) + 1, cells)
            self._offsets.append(np.arange(-reach, reach + 1) / np.sqrt(variance))

    def moment(self, cells: Array, *axes: int) -> Array:
        """Return around each cell the sum of cells × kernel × the offsets along `axes`."""
        from scipy.ndimage import convolve1d

        for axis, u in enumerate(self._offsets):
            kernel = np.exp(-0.5 * u * u) * u ** axes.count(axis)
            cells = convolve1d(cells, kernel, axis, mode="constant")
        return cells


def _slope_correction(kernel: _Kernel, counts: Array, sizes: Array) -> Array:
    """Return for each cell the factor from the kernel's mean density to that at its centre.

    Near an edge a kernel sees one side only, so its mean is the density further inside. A plane
    fitted with the kernel as the weight gives the density at the centre (a local linear estimate).
    Away from the edges the factor is 1.
    """
    axes = range(counts.ndim)
    summed, seen = kernel.moment(counts), kernel.moment(sizes)
    usable = (summed > 0) & (seen > 0)

    def mean(cells: Array, total: Array, *along: int) -> Array:
        return kernel.moment(cells, *along)[usable] / total[usable]

    centre = np.stack([mean(sizes, seen, i) for i in axes], axis=-1)
    of_events = np.stack([mean(counts, summed, i) for i in axes], axis=-1)
    squares = np.stack([mean(sizes, seen, i, j) for i in axes for j in axes], axis=-1)
    spread = squares.reshape(-1, counts.ndim, counts.ndim) - centre[:, :, None] * centre[:, None]
    lever = np.linalg.solve(spread + 1e-9 * np.eye(counts.ndim), centre[..., None])[..., 0]
    trust = 1 / (1 + (np.sum(lever * centre, axis=-1) / _FAR) ** 4)
    linear = 1 - trust * np.sum(lever * (of_events - centre), axis=-1)
    factor = np.ones(counts.shape)
    # A plane can go below zero. Under 1/2 the factor goes on as an exponential of the same slope.
    factor[usable] = np.where(linear > 0.5, linear, 0.5 * np.exp(2 * np.minimum(linear, 0.5) - 1))
    return factor


def _silverman(x: Array, events: Rule, dimensions: int) -> float:
    """Return the bandwidth by Silverman's rule, for the effective number of weighted events."""
    weights, order = events.weights, np.argsort(x)
    variance = np.average((x - np.average(x, weights=weights)) ** 2, weights=weights)
    shares = np.maximum.accumulate(np.cumsum(weights[order])) / weights.sum()
    quartiles = np.interp([0.25, 0.75], shares, x[order])
    spread = min(np.sqrt(max(variance, 0)), (quartiles[1] - quartiles[0]) / 1.349 or np.inf)
    return 0.9 * spread * (weights.sum() ** 2 / (weights @ weights)) ** (-1 / (4 + dimensions))
