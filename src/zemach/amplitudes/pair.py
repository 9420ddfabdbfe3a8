"""The amplitudes A and Ā of a meson and its antiparticle into one self-conjugate final state."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from zemach.amplitudes.coherent_sum import CoherentSum
from zemach.amplitudes.shared_work import EventKinematics
from zemach.autodiff.combinations import HermitianForm, bilinears, dot
from zemach.autodiff.expansion import Expansion, total
from zemach.autodiff.perevent import Explicit, PerEvent
from zemach.core.arrays import Array, Columns, Numeric
from zemach.parameters.space import ParameterValues
from zemach.pdfs.coherence import AmplitudePair
from zemach.phasespace.quadrature import Rule

#: The factors (a, b) of four sums a A + b Ā, and how their integrals give those of the bilinears.
_SUMS = ((1, 0), (0, 1), (1, 1), (1, 1j))
_BILINEARS = ((1, 0, 0, 0), (0, 1, 0, 0), (-0.5, -0.5, 0.5, 0), (0.5, 0.5, 0, -0.5))


class ConjugateSums(AmplitudePair):
    """Two coherent sums, and a third that has the terms of both, for their integrals."""

    particle: CoherentSum
    terms: CoherentSum

    def __init__(
        self,
        particle: CoherentSum,
        antiparticle: CoherentSum,
        terms: CoherentSum,
        reference_point: ParameterValues,
    ) -> None:
        self.particle, self.terms, self.free = particle, terms, terms.free
        self._sums, self._reference_point = (particle, antiparticle), reference_point

    def bilinears(self, columns: Columns, point: ParameterValues) -> list[Numeric]:
        kinematics = EventKinematics(columns)  # The two have many lineshapes in common.
        return bilinears(*(each.amplitude(kinematics, point) for each in self._sums))

    def parts(self, columns: Columns, point: ParameterValues) -> dict[str, list[Array]]:
        own, other = (each.waves(columns, point) for each in self._sums)
        return {name: bilinears(own[name], other[name]) for name in own}

    def prepare(self, columns: Columns) -> Any:
        if not self.free:
            return self.bilinears(columns, self._reference_point)
        return [each.prepare(columns) for each in self._sums]

    def rate(self, form: list[Numeric], prepared: Any, point: ParameterValues) -> PerEvent:
        if not self.free:
            return Explicit(dot(form, prepared), point.size)
        pairs = zip(self._sums, prepared, strict=True)
        return HermitianForm(form, *(each.linearised(events, point) for each, events in pairs))

    def integrals(self, rule: Rule) -> Callable[[ParameterValues], list[Expansion]]:
        own = set(self.particle.model.terms)
        scalings = [{t: a if t in own else b for t in self.terms.model.terms} for a, b in _SUMS]
        sums = self.terms.scaled_integrals(rule, scalings)

        def combined(point: ParameterValues) -> list[Expansion]:
            found, size = sums(point), point.size
            return [
                total([x * Expansion.of(c, size) for x, c in zip(found, row, strict=True) if c])
                for row in _BILINEARS
            ]

        if self.free:
            return combined
        values = np.array([each.value for each in combined(self._reference_point)])
        return lambda point: [Expansion.of(value, point.size) for value in values]
