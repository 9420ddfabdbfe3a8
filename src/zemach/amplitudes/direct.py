"""The slow path, which evaluates each floating lineshape and its derivatives at every event."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from zemach.amplitudes.coherent_sum import CoherentSum
from zemach.amplitudes.shared_work import EventKinematics
from zemach.amplitudes.term_set import Term, TermSet
from zemach.autodiff.combinations import ComplexPerEvent, dot
from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import as_jet, linear
from zemach.autodiff.perevent import Explicit, PerEvent
from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array, Columns, Numeric, blocks
from zemach.core.errors import listed
from zemach.core.messages import Safe, minor
from zemach.parameters.space import ParameterValues
from zemach.phasespace.quadrature import Rule


class _Events(NamedTuple):
    """Prepared events: their kinematics, and the values of each term with a fixed shape."""

    kinematics: EventKinematics
    fixed: list[Array]


def _size(amplitude: Numeric) -> Numeric:
    """Return the squared magnitude of an amplitude."""
    return linear(np.real, amplitude * np.conjugate(amplitude))


class DirectSum(CoherentSum):
    """A coherent sum that is evaluated straight from the formulas, without tables.

    `untabulated` names the terms whose tables were not accurate enough, for a remark to the user.
    """

    def __init__(
        self,
        model: TermSet,
        reference_points: Sequence[ParameterValues],
        array_cache: ArrayCache,
        untabulated: Sequence[str] = (),
    ) -> None:
        super().__init__(model, reference_points, array_cache)
        self._untabulated = untabulated

    def prepare(self, columns: Columns) -> _Events:
        kinematics = EventKinematics(columns)
        return _Events(
            kinematics, [term.values(kinematics, self._reference_points[0]) for term in self._fixed]
        )

    def _shapes(self, events: _Events, point: ParameterValues) -> list[Numeric]:
        """Return each term at these events, without its coefficient."""
        floating = self._terms[len(self._fixed) :]
        return [*events.fixed, *(term.values(events.kinematics, point) for term in floating)]

    def _scaled(self, events: _Events, point: ParameterValues) -> list[Numeric]:
        """Return each term at these events, times its coefficient."""
        coefficients = point.cached(self, lambda: self._coefficients(point))
        return [c * a for c, a in zip(coefficients, self._shapes(events, point), strict=True)]

    def at(self, point: ParameterValues) -> Callable[[_Events], PerEvent]:
        return lambda events: Explicit(_size(reduce(add, self._scaled(events, point))), point.size)

    def linearised(self, prepared: _Events, point: ParameterValues) -> ComplexPerEvent:
        jet = as_jet(reduce(add, self._scaled(prepared, point)))
        basis = np.array(list(jet.first.values()), complex).reshape(-1, len(jet.value))

        def curvature(pull: Array) -> Array:
            return Expansion.of(linear(lambda d: 2 * (pull @ d).real, jet), point.size).hessian

        return ComplexPerEvent(jet.value, basis, np.eye(point.size)[list(jet.first)], curvature)

    def scaled_integrals(
        self, rule: Rule, scalings: Sequence[Mapping[Term, complex]]
    ) -> Callable[[ParameterValues], list[Expansion]]:
        parts = [
            (self.prepare(p.columns), p.weights) for p in map(rule.part, blocks(len(rule.weights)))
        ]
        rows = [[factors[term] for term in self._terms] for factors in scalings]

        def integrate(point: ParameterValues) -> list[Expansion]:
            sums: list[Numeric] = [0.0] * len(rows)
            for events, weights in parts:
                terms = self._scaled(events, point)
                for index, row in enumerate(rows):
                    sums[index] += linear(weights.__matmul__, _size(dot(row, terms)))
            return [Expansion.of(each, point.size) for each in sums]

        return integrate

    def _contributions(self, columns: Columns, point: ParameterValues) -> Array:
        return np.array(self._scaled(self.prepare(columns), point))

    @cached_property
    def _whole(self) -> list[tuple[_Events, Array]]:
        """The prepared points and the weights of an integral over the phase space, in blocks."""
        rule = self.whole_rule()
        parts = map(rule.part, blocks(len(rule.weights)))
        return [(self.prepare(part.columns), part.weights) for part in parts]

    def _norms(self, point: ParameterValues) -> list[Numeric]:
        parts = [
            [linear(weights.__matmul__, _size(shape)) for shape in self._shapes(events, point)]
            for events, weights in self._whole
        ]
        return [reduce(add, each) for each in zip(*parts, strict=True)]

    def _overlaps(self, point: ParameterValues) -> tuple[Array, Array]:
        count = len(self._terms)
        values, half = np.zeros((count, count)), np.zeros((count, count, point.size))
        for events, weights in self._whole:
            jets = [as_jet(term) for term in self._scaled(events, point)]
            pulled = np.array([jet.value for jet in jets]).conj() * weights
            for row, jet in enumerate(jets):
                values[row] += (pulled @ jet.value).real
                for parameter, slope in jet.first.items():
                    half[row, :, parameter] += (pulled @ slope).real
        return values, half + half.transpose(1, 0, 2)

    def remarks(self, data: Columns) -> list[str]:
        if not self._untabulated:
            return []
        text = minor(
            f"The lineshape of {listed(dict.fromkeys(self._untabulated))} cannot be tabulated "
            f"accurately, so '{self.model.name}' is worked out at every event and at every "
            "step. The result is the same, but it takes much longer."
        )
        return [Safe(text)]
