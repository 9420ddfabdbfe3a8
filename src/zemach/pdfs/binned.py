"""A density's content in bins, for Poisson fits."""

from collections.abc import Callable, Sequence

import numpy as np

from zemach.autodiff.perevent import Gathered
from zemach.core.arrays import Array, Columns, take
from zemach.expressions.parsing import Node
from zemach.inference.density import DensityAtPoint, Prepared
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.factors.derived import refuse_moving_edges
from zemach.pdfs.restricted import restricted
from zemach.phasespace.base import Domain
from zemach.phasespace.binning import Binning
from zemach.phasespace.interval import Interval
from zemach.phasespace.junctions import misplacement
from zemach.phasespace.quadrature import Rule

#: The one column of a binned fit's entries.
BIN = "bin"


class BinnedPdf:
    """The contents of a density in bins: its integral over each, not its value at the centre."""

    compiled = None

    def __init__(
        self,
        density: SumPdf,
        domain: Domain,
        binning: Binning,
        reference_points: Sequence[ParameterValues],
        kept: Sequence[Node] = (),
    ) -> None:
        """Lay out the nodes of each bin. They cover only the part where `kept` holds."""
        self._fitted, domain = restricted(density, kept), domain.narrowed(kept)
        refuse_moving_edges([factor for pdf in density.normalised_pdfs() for factor in pdf.factors])
        self._density, self.binning, self._reference_points = density, binning, reference_points
        breakpoints = [
            m for p in reference_points for m in (*density.breakpoints(p), *density.junctions(p))
        ]
        self._grid = domain.grid(
            [*binning.breakpoints, *breakpoints],
            lambda c: np.abs([density.density(c, p) for p in reference_points]),
            {},
        )
        moving = any(pdf.integral.moving_junctions for pdf in density.normalised_pdfs())
        #: Whether the nodes follow the junctions of the shapes.
        self._following = moving and isinstance(domain, Interval)
        self._rule, self._bins = self._by_bin(self._grid.rule())
        #: The bins that reach into the region.
        self.present: Array = np.unique(self._bins[self._bins < binning.size])

    def _by_bin(self, rule: Rule) -> tuple[Rule, Array]:
        """Return the rule with its nodes in the order of their bins, and the bin of each node."""
        (bins,) = self.binning.bins(rule.columns)
        order = np.argsort(bins, kind="stable")
        return rule.part(order), bins[order]

    def prepare(self, columns: Columns) -> Prepared:
        """Prepare the nodes of the bins in column `BIN`, which must be `present` and in order."""
        return self._prepare(self._rule, self._bins, columns[BIN]) | {BIN: columns[BIN]}

    def _prepare(self, rule: Rule, bins: Array, wanted: Array) -> Prepared:
        chosen = np.isin(bins, wanted)
        nodes, starts = rule.part(chosen), np.searchsorted(bins[chosen], wanted)
        return self._density.prepare(nodes.columns) | {self: (nodes.weights, starts)}

    def at(self, point: ParameterValues) -> DensityAtPoint:
        """Return the bins' contents at these parameter values, as a function of prepared bins."""
        inner = self._fitted.at(point)
        return DensityAtPoint(lambda found: self.gathering(point, found)(inner), inner.expected)

    def gathering(
        self, point: ParameterValues, found: Prepared
    ) -> Callable[[DensityAtPoint], Gathered]:
        """Return the function that integrates the density, or a part of it, over prepared bins."""
        if self._following and (junctions := self._density.junctions(point)):
            found = self._prepare(*self._by_bin(self._grid.rule(more=junctions)), found[BIN])
        return lambda part: Gathered(part.on(found), *found[self])

    @property
    def samples(self) -> Columns:
        """One point inside each bin that is `present`."""
        return take(self._rule.columns, np.searchsorted(self._bins, self.present))

    def contents(self, point: ParameterValues) -> Array:
        """Return the content of each bin that is `present`, without derivatives."""
        return self.at(point).on(self.prepare({BIN: self.present})).value

    def error(self, point: ParameterValues) -> float:
        """Return the relative error of the quadrature at this point.

        The sum of the contents is compared with the density's integral. Junctions that have moved
        away from the edges of the panels count too.
        """
        expected = self._fitted.at(point).expected
        error = abs(self.contents(point).sum() / (expected.value if expected else 1) - 1)
        if self._following or not (now := self._density.junctions(point)):
            return error
        before = [
            breakpoint
            for reference_point in self._reference_points
            for breakpoint in self._density.junctions(reference_point)
        ]
        rule = self._grid.rule(more=now)
        values = self._density.density(rule.columns, point)
        return max(error, misplacement(now, before, rule, values))
