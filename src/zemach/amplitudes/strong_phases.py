"""What a self-conjugate model says of D⁰ against D̄⁰: the CP-even fraction, and c_i, s_i and K_i."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from zemach.amplitudes.pair import ConjugateSums
from zemach.autodiff.expansion import Expansion, total
from zemach.core.arrays import Array, Columns
from zemach.core.errors import InputError, Place, at
from zemach.parameters.space import ParameterValues
from zemach.parameters.specs import Spec
from zemach.pdfs.base import Placement, Shape
from zemach.pdfs.factors.base import Factor
from zemach.pdfs.results import Linearised
from zemach.phasespace.lattice import lattice_rule
from zemach.phasespace.quadrature import Rule

#: The number of points from which the bins are filled. No panel could follow their curved edges.
_POINTS = 240_000
#: The results of each bin.
OF_BIN = ("c", "s", "k_plus", "k_minus")


class StrongPhasesSpec(Spec):
    """The pairs of bins in which a self-conjugate model gives c_i, s_i and K_i."""

    bins: Annotated[int, Field(ge=1, le=100)] = 8
    """The number of pairs. Without `map`, they have equal ranges of the phase of A Ā*."""
    map: str | None = None
    """A model whose value is the number of the bin, counted from 1, in the half of the plot that
    has the positive bins. A value of 0 means no bin."""


class PhaseBins(NamedTuple):
    """The bound form of a `StrongPhasesSpec`."""

    pairs: int
    map: Shape | None
    #: The two columns that the conjugation exchanges. The first is the larger in a positive bin.
    exchanged: tuple[str, str]
    place: Place


class StrongPhases:
    """The results of a pair of amplitudes over the whole phase space."""

    def __init__(
        self, pair: Callable[[], ConjugateSums], bins: PhaseBins | None, placement: Placement
    ) -> None:
        self._make_pair, self._bins, self._placement = pair, bins, placement

    @cached_property
    def _pair(self) -> ConjugateSums:
        return self._make_pair()

    @cached_property
    def _whole(self) -> Callable[[ParameterValues], list[Expansion]]:
        return self._pair.integrals(self._pair.terms.whole_rule())

    @cached_property
    def _half(self) -> Rule:
        """A rule for the half of the plot that has the positive bins."""
        assert self._bins is not None
        charts, (a, b) = self._pair.terms.whole_grid().charts(), self._bins.exchanged
        columns, weights = lattice_rule(charts, _POINTS)
        folded = {a: np.maximum(columns[a], columns[b]), b: np.minimum(columns[a], columns[b])}
        return Rule({**columns, **folded}, weights / 2)

    @cached_property
    def _map(self) -> Factor:
        assert self._bins is not None and self._bins.map is not None
        whole = self._pair.terms.model.phase_space.domain()
        with at(*self._bins.place, "map"):
            return self._bins.map.placed(replace(self._placement, domain=whole, accepted=None))

    def _numbers(self, columns: Columns, point: ParameterValues) -> Array:
        """Return the number of the bin of each point, which is 0 for none."""
        bins = self._bins
        assert bins is not None
        if bins.map is None:
            _, _, real, imag = self._pair.bilinears(columns, point)
            turns = np.arctan2(-imag, real) / (2 * np.pi)
            return np.floor(turns * bins.pairs + 0.5) % bins.pairs + 1
        numbers = self._map.values(columns, point)
        if len(wrong := numbers[~np.isin(numbers, np.arange(bins.pairs + 1))]):
            raise InputError(
                f"'{bins.map.name}' must be a whole number from 0 to {bins.pairs} where "
                f"{' > '.join(bins.exchanged)}, but is {wrong[0]:g} at some point. Give the number "
                "of its bins as 'bins'.",
                (*bins.place, "map"),
            )
        return numbers

    def results(self, point: ParameterValues) -> list[Linearised]:
        """Return the CP-even fraction, and then the results of each bin.

        The errors are those of the model inside bins that stay where they are, as an experiment's
        bins do.
        """
        own, other, cross, _ = self._whole(point)
        found = [Expansion.of(0.5, point.size) + cross * (own + other).reciprocal()]
        if bins := self._bins:
            plain = point.plain()
            numbers = self._half.each(lambda some: self._numbers(some.columns, plain))
            if empty := sorted(set(range(1, bins.pairs + 1)) - set(np.unique(numbers))):
                where = " > ".join(bins.exchanged)
                raise InputError(f"bin {empty[0]} has no point with {where}.", bins.place)
            each = {
                number: self._pair.integrals(self._half.part(numbers == number))(point)
                for number in np.unique(numbers)
            }
            whole = total([plus + minus for plus, minus, *_ in each.values()])
            for plus, minus, real, imag in (sums for number, sums in each.items() if number):
                sizes = plus * minus
                slope = sizes.gradient * (-0.5 * sizes.value**-1.5)
                scale = replace(sizes, value=sizes.value**-0.5, gradient=slope)
                found += [real * scale, imag * scale * Expansion.of(-1.0, point.size)]
                found += [plus * whole.reciprocal(), minus * whole.reciprocal()]
        return [Linearised(each.value, each.gradient) for each in found]
