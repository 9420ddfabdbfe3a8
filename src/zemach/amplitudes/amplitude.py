"""A coherent sum of terms as a model, which chooses how its intensity is worked out."""

from dataclasses import dataclass

from zemach.amplitudes.coherent_sum import CoherentSum
from zemach.amplitudes.direct import Direct
from zemach.amplitudes.tables import LineshapeTable
from zemach.amplitudes.tabulated import Tabulated
from zemach.amplitudes.term_set import TermSet
from zemach.pdfs.base import Placement


@dataclass(eq=False)
class Amplitude(TermSet):
    """The shape |Σ c A|². It takes the fast path wherever its lineshapes can be tabulated."""

    #: With False, floating lineshapes are worked out at every event.
    tabulate: bool

    def placed(self, site: Placement) -> CoherentSum:
        if not self.tabulate:
            return Direct(self, site.anchors)
        tables = [LineshapeTable(term, site.anchors) for term in self.terms if term.free]
        if rough := [table.term.name for table in tables if not table.accurate]:
            return Direct(self, site.anchors, rough)
        return Tabulated(self, site.anchors, tables, site.sources.workers, site.sources.memory)
