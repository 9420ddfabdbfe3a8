"""A coherent sum of terms as a model, which chooses how its intensity is worked out."""

from dataclasses import dataclass

from zemach.amplitudes.coherent_sum import CoherentSum
from zemach.amplitudes.direct import DirectSum
from zemach.amplitudes.tables import LineshapeTable
from zemach.amplitudes.tabulated import TabulatedSum
from zemach.amplitudes.term_set import TermSet
from zemach.pdfs.base import Placement


@dataclass(eq=False)
class Amplitude(TermSet):
    """The shape |Σ c A|², which is evaluated from tables if its lineshapes can be tabulated."""

    #: If this is False, floating lineshapes are evaluated at every event.
    tabulate: bool

    def placed(self, placement: Placement) -> CoherentSum:
        points, cache = placement.reference_points, placement.sources.array_cache
        if not self.tabulate:
            return DirectSum(self, points, cache)
        tables = [LineshapeTable(term, points, cache) for term in self.terms if term.free]
        if rough := [table.term.name for table in tables if not table.accurate]:
            return DirectSum(self, points, cache, rough)
        return TabulatedSum(self, points, cache, tables, placement.sources.workers)
