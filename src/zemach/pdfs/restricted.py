"""A density fitted with some of its region left out."""

from collections.abc import Sequence

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.perevent import Scaled
from zemach.core.arrays import Columns
from zemach.expressions.parsing import Node
from zemach.inference.density import Density, DensityAtPoint, Prepared
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.sum import SumPdf


class RestrictedPdf:
    """A sum that is fitted only in the part of its region that meets the conditions `kept`.

    Yields and fractions still refer to the whole region, so a purity from elsewhere holds.
    """

    compiled = None

    def __init__(self, density: SumPdf, kept: Sequence[Node]) -> None:
        self.density, self._kept = density, kept

    def prepare(self, columns: Columns) -> Prepared:
        """Do the work on these events that no parameter changes."""
        return self.density.prepare(columns)

    def at(self, point: ParameterValues) -> DensityAtPoint:
        """Return the density in the part that is kept, at these parameter values.

        An extended sum expects only the events in that part. Any other is normalised there.
        """
        whole = self.density.at(point)
        if self.density.extended:
            return DensityAtPoint(whole.on, self.density.share(point, self._kept))
        scale = self.scale(point)
        return DensityAtPoint(lambda prepared: Scaled(whole.on(prepared), scale))

    def scale(self, point: ParameterValues) -> Expansion:
        """Return the factor between this density and the whole sum."""
        if self.density.extended:
            return Expansion.of(1.0, point.size)
        return self.density.share(point, self._kept).reciprocal()


def restricted(density: SumPdf, kept: Sequence[Node]) -> Density:
    """Return the density as it is fitted where these conditions hold. There may be none."""
    return RestrictedPdf(density, kept) if kept else density
