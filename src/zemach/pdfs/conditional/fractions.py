"""A sum whose fractions depend on columns, and so differ from event to event."""

from collections.abc import Mapping, Sequence

import numpy as np

from zemach.autodiff.perevent import Added, Explicit, Times
from zemach.core.arrays import Columns, Numeric, length
from zemach.inference.density import DensityAtPoint, Prepared, shared
from zemach.inference.tracer import Tracer
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.base import Pdf, traced_pdf
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.mixture import Mixture


class ConditionalSum(SumPdf):
    """A sum with its own fractions for each event. It is never the outermost one."""

    def __init__(self, children: Sequence[Pdf], mixture: Mixture) -> None:
        super().__init__(children, mixture)
        self._columns = sorted({name for part in mixture.components for name in part.weight.given})
        self.given = self.given.union(self._columns)
        self.definition = None

    def weights_at(self, events: Mapping[str, Numeric], point: ParameterValues) -> list[Numeric]:
        given = point.given({name: events[name] for name in self._columns})
        return [given[part.weight] for part in self.mixture.components]

    def prepare(self, columns: Columns, into: Prepared | None = None) -> Prepared:
        found = super().prepare(columns, into)
        found[self] = columns
        return found

    def at(self, point: ParameterValues) -> DensityAtPoint:
        parts = [child.at(point).on for child in self.children]

        def on(found: Prepared) -> Added:
            zeros = np.zeros(length(found[self]))
            weights = [Explicit(w + zeros, point.size) for w in self.weights_at(found[self], point)]
            return Added([Times(w, part(found)) for w, part in zip(weights, parts, strict=True)])

        return shared(on)

    def traced(self, tracer: Tracer) -> Numeric:
        weights = self.weights_at({n: tracer.observable(n) for n in self._columns}, tracer.point)
        return sum(w * traced_pdf(c, tracer) for w, c in zip(weights, self.children, strict=True))

    def sum_pdfs(self) -> list[SumPdf]:
        """Return the sums inside it. Its own fractions are not single numbers."""
        return super().sum_pdfs()[1:]
