"""A model of one column that is convolved with any other shape, the kernel."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial
from operator import itemgetter

import numpy as np

from zemach.autodiff.jets import linear, product, value_of, where
from zemach.core.arrays import Array, Numeric
from zemach.core.messages import Safe
from zemach.parameters.space import ParameterValues
from zemach.pdfs.assembly import assemble
from zemach.pdfs.base import Placement
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.reference import between
from zemach.pdfs.shapes.wrapper import Corrected, Wrapper, nodes_along
from zemach.phasespace import splines
from zemach.phasespace.base import positions
from zemach.phasespace.breakpoints import Breakpoint, breakpoints_in
from zemach.phasespace.quadrature import edges_within
from zemach.phasespace.region import Region

#: The kernel ends this many lengths of the range from zero. Templates reach as far.
_REACH = 2
#: The numbers of steps across the range that are tried, until the table's error is below the goal.
_STEPS, _GOAL = (125, 250, 500, 1000, 2000, 4000, 8000), 3e-6
#: The steps that the table has beyond each end of the range, and those between two breakpoints.
_PADDING, _PANEL = 4, 16
#: The share of the shape that may come from the outer half of the kernel.
_MOST_FROM_AFAR = 1e-3


class KernelConvolved(Wrapper):
    """A convolution with any kernel, tabulated on a regular grid.

    The model and the kernel are each projected on the B-splines of the grid, by rules that follow
    their own peaks and edges. The convolution of the two projections gives the result's spline.
    """

    def __init__(self, shape: Corrected, placement: Placement) -> None:
        assert shape.kernel is not None
        super().__init__(shape, placement, smeared=True)
        (column,), points = Region(()).covered(shape.kernel), placement.reference_points
        region = Region((column,), conditions=tuple(between(column, -self._reach, self._reach)))
        self._kernel = assemble(shape.kernel, region, placement.sources, points, smeared=True)
        self.free |= self._kernel.free
        self._start, self._low = points[0], self._spans[0][0] - self._outer[0]
        for self._steps in _STEPS:
            if max(self._roughness(self._sums(point)) for point in points) < _GOAL:
                break

    @property
    def _reach(self) -> float:
        return _REACH * (np.ptp(self._spans[0]) + 2 * self._outer[0])

    @property
    def _step(self) -> float:
        return self._reach / (_REACH * self._steps)

    def _margin(self, axis: int, point: ParameterValues) -> float:
        return self._reach

    def _projected(
        self, pdf: SumPdf, first: float, size: int, point: ParameterValues, shift: Numeric = 0.0
    ) -> Numeric:
        """Return a density's content under each of `size` B-splines, the first at `first`."""
        (column,), grid = pdf.observables, first - value_of(shift) + self._step * np.arange(size)
        found = positions(pdf.breakpoints(point.plain()), column, grid)
        x, weights = nodes_along(pdf, edges_within(grid[0], grid[-1], grid, found), point)
        values = pdf.formula({column: x}, point)
        values = where(np.isfinite(values), values, 0.0)  # It need not be defined so far out.
        return splines.projected(values * weights, (x + shift - first) / self._step, size)

    def _offsets(self, point: ParameterValues) -> Numeric:
        """Return the kernel's share at each step from −reach to reach."""
        ((mean,),), size = self._values, 2 * _REACH * self._steps + 1
        return self._projected(self._kernel, -self._reach, size, point, point[mean])

    def _sums(self, point: ParameterValues, share: float = 1.0) -> Numeric:
        """Return the convolution of the projections, with this share of the kernel's reach."""
        kernel, middle = self._offsets(point), _REACH * self._steps
        sizes = np.abs(value_of(kernel)) * (
            np.abs(np.arange(-middle, middle + 1)) <= share * middle
        )
        first, last = np.flatnonzero(~(sizes < 1e-18 * sizes.max()))[[0, -1]]
        start = self._low + (middle - last - _PADDING) * self._step
        size = self._steps + 1 + 2 * _PADDING + last - first
        # Two more B-splines at each end make the outermost ones whole.
        inner = self._projected(self._inner, start - 2 * self._step, size + 4, point)
        return product(
            linear(itemgetter(slice(2, -2)), inner),
            linear(itemgetter(slice(first, last + 1)), kernel),
            partial(np.convolve, mode="valid"),
        )

    @staticmethod
    def _roughness(sums: Array) -> float:
        """Return the relative error of the spline, which grows with the fourth differences."""
        return float(0.3 * np.abs(np.diff(sums, 4)).sum() / np.abs(sums).sum())

    def _table(self, point: ParameterValues) -> Numeric:
        """Return the spline's coefficients, from one step after the first of the `_sums`.

        Each of the three B-splines smears a little. This undoes that, and stays above zero.
        """
        sums = self._sums(point)
        below, here, above = (linear(itemgetter(slice(i, i - 2 or None)), sums) for i in range(3))
        usable = below + above > 1e-60
        return (
            where(usable, 2 * here * (here / where(usable, below + above, 1.0)), here) / self._step
        )

    @cached_property
    def _fixed_table(self) -> Array:
        return self._table(self._start)

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        table = point.cached(self, lambda: self._table(point)) if self.free else self._fixed_table
        steps = (columns[self._names[0]] - self._low) / self._step + (_PADDING - 1)
        return splines.spline(table, [steps])

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        places = self._low + self._step * np.arange(0, self._steps, _PANEL)
        return [breakpoints_in(self._names[0], places)]

    def error(self, point: ParameterValues) -> float:
        errors = [pdf.error(point) for pdf in self._kernel.normalised_pdfs()]
        return max(super().error(point), self._roughness(self._sums(point)), *errors)

    def _chance_below(self, axis: int, x: Array, end: float, point: ParameterValues) -> Array:
        shares = np.cumsum(self._offsets(point))
        return np.interp(end - x, np.linspace(-self._reach, self._reach, len(shares)), shares)

    def warnings_at(self, point: ParameterValues) -> list[str]:
        found = [*super().warnings_at(point), *self._kernel.warnings_at(point)]
        whole, near = (self._sums(point, share) for share in (1, 0.5))
        if np.abs(whole / whole.sum() - near / near.sum()).sum() > _MOST_FROM_AFAR:
            text = (
                f"The kernel of '{self._name}' brings events from more than the range's length "
                "away, so the shape depends on where the kernel is cut. A kernel must peak near "
                "zero. If it does, give it shorter tails, or fit in a wider range."
            )
            found.append(Safe(text, self._free_names))
        return found
