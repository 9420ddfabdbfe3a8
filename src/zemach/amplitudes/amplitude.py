"""A coherent sum of terms as a model, which chooses how its intensity is worked out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from zemach.amplitudes.coherent_sum import CoherentSum
from zemach.amplitudes.direct import DirectSum
from zemach.amplitudes.pair import ConjugateSums
from zemach.amplitudes.strong_phases import OF_BIN, PhaseBins, StrongPhases
from zemach.amplitudes.tables import LineshapeTable
from zemach.amplitudes.tabulated import TabulatedSum
from zemach.amplitudes.term_set import Term, TermSet
from zemach.parameters.kinds import ResultKind
from zemach.parameters.space import Quantity
from zemach.pdfs.base import Placement, Shape


class Conjugation(NamedTuple):
    """How Ā follows from A: the daughters are put in this order, and A is times this sign."""

    order: tuple[int, ...]
    sign: int

    def of(self, term: Term) -> Term:
        """Return the term of Ā for a term of A. It has a name of its own, and the same group."""
        whole = term.coefficient.whole
        signed = Quantity.of(lambda point: self.sign * point[whole], whole)
        coefficient = replace(term.coefficient, whole=signed)
        return replace(term.exchanged(self.order), name=f"{term.name} bar", coefficient=coefficient)


@dataclass(eq=False)
class Amplitude(TermSet):
    """The shape |Σ c A|², which is evaluated from tables if its lineshapes can be tabulated."""

    #: If this is False, floating lineshapes are evaluated at every event.
    tabulate: bool
    #: How the amplitude of the parent's antiparticle follows from it, or why there is none.
    conjugation: Conjugation | str
    phase_bins: PhaseBins | None

    def placed(self, placement: Placement) -> CoherentSum:
        found = self._summed(placement)
        if self.conjugate_results():
            phases = StrongPhases(partial(self.paired, self, placement), self.phase_bins, placement)
            found.against_conjugate = phases.results
        return found

    def _summed(self, placement: Placement) -> CoherentSum:
        points, cache = placement.reference_points, placement.sources.array_cache
        if not self.tabulate:
            return DirectSum(self, points, cache)
        tables = [LineshapeTable(term, points, cache) for term in self.terms if term.free]
        if rough := [table.term.name for table in tables if not table.accurate]:
            return DirectSum(self, points, cache, rough)
        return TabulatedSum(self, points, cache, tables)

    @property
    def not_self_conjugate(self) -> str:
        return self.conjugation if isinstance(self.conjugation, str) else ""

    def paired(self, conjugate: Amplitude, placement: Placement) -> ConjugateSums:
        assert isinstance(self.conjugation, Conjugation)
        terms = list(map(self.conjugation.of, conjugate.terms))
        models = replace(self, terms=terms), replace(self, terms=[*self.terms, *terms])
        other, both = (model._summed(placement) for model in models)
        return ConjugateSums(self.placed(placement), other, both, placement.reference_points[0])

    def conjugate_results(self) -> dict[str, ResultKind]:
        if self.not_self_conjugate or self.violates_cp:
            return {}
        bins = range(1, self.phase_bins.pairs + 1) if self.phase_bins else ()
        names = ["even_fraction", *(f"bin{number}.{key}" for number in bins for key in OF_BIN)]
        return {f"{self.name}.{name}": ResultKind.DERIVED for name in names}

    def aside(self) -> list[Shape]:
        return [self.phase_bins.map] if self.phase_bins and self.phase_bins.map else []
