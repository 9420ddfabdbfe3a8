"""The fast path: an amplitude that is linear in its coefficients and its lineshapes' tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial, reduce
from operator import add

import numpy as np

from zemach.amplitudes.coherent_sum import CoherentSum
from zemach.amplitudes.compiled_terms import CompiledTerms, Parts
from zemach.amplitudes.gram import Gram, GramSum
from zemach.amplitudes.linear import AmplitudeExpansion, Design, Intensity
from zemach.amplitudes.shared_work import EventKinematics
from zemach.amplitudes.tables import LineshapeTable
from zemach.amplitudes.term_set import Term, TermSet
from zemach.autodiff.combinations import ComplexPerEvent
from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import linear
from zemach.autodiff.perevent import PerEvent
from zemach.backends.devices import Device, current_device
from zemach.backends.kernels import TermEvents, real_gram
from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import BLOCK, Array, Columns, Numeric, blocks, length
from zemach.core.errors import InputError
from zemach.core.threads import in_threads
from zemach.parameters.space import ParameterValues
from zemach.pdfs.factors.base import CellSums, Integral
from zemach.pdfs.on_device import LinearPoint
from zemach.phasespace.quadrature import Rule

#: The number of events that a thread sorts and reduces at a time.
_SHARE = 8 * BLOCK
#: With fewer points in an integral than this, compiling the terms takes more time than it saves.
_WORTH_COMPILING = 1_000_000


def _real_times(matrix: Array, vector: Array) -> Array:
    """Return a real matrix times a complex vector, without making the matrix complex."""
    return (matrix @ vector.view(float).reshape(-1, 2)).view(complex).ravel()


class TabulatedSum(CoherentSum):
    """A coherent sum whose floating lineshapes are interpolated from tables.

    The points of an integral are reduced once, to a Gram matrix, so that the time of each later
    evaluation does not depend on their number.
    """

    linear = True

    def __init__(
        self,
        model: TermSet,
        reference_points: Sequence[ParameterValues],
        array_cache: ArrayCache,
        tables: list[LineshapeTable],
    ) -> None:
        super().__init__(model, reference_points, array_cache)
        self._tables = tables

    @cached_property
    def _compiled(self) -> CompiledTerms:
        return CompiledTerms(self._fixed, self.model.phase_space.columns, self._reference_points[0])

    def _fixed_values(self, kinematics: EventKinematics, compiling: bool) -> Iterator[Numeric]:
        """Yield each term of fixed shape at these events. Each has a `real` and an `imag`."""
        if compiling:
            return self._compiled.values(kinematics)
        return (term.values(kinematics, self._reference_points[0]) for term in self._fixed)

    def prepare(self, columns: Columns) -> Design:
        kinematics = EventKinematics(columns)
        fixed = np.empty((len(self._fixed), length(columns)), complex)
        for row, values in zip(fixed, self._fixed_values(kinematics, self.repeated), strict=True):
            if isinstance(values, Parts):
                row.real, row.imag = values
            else:
                row[:] = values
        return Design(fixed, [table.interpolation(kinematics) for table in self._tables])

    def _values(self, point: ParameterValues) -> list[Numeric]:
        return point.cached((self, "tables"), lambda: [t.values(point) for t in self._tables])

    def _local(self, point: ParameterValues) -> AmplitudeExpansion:
        """Return the amplitude in its local basis, which is computed once for each point."""
        return point.cached(
            self,
            lambda: AmplitudeExpansion(self._coefficients(point), self._values(point), point.size),
        )

    def _norms(self, point: ParameterValues) -> list[Numeric]:
        start, norms = 0, list(self._whole.fixed.diagonal().real)
        for table, values in zip(self._tables, self._values(point), strict=True):
            block = self._whole.among[start : start + table.size, start : start + table.size]
            products = np.conjugate(values) * linear(partial(_real_times, block), values)
            norms.append(linear(lambda d: d.sum().real, products))
            start += table.size
        return norms

    def at(self, point: ParameterValues) -> Callable[[Design], PerEvent]:
        local = self._local(point)
        return lambda design: Intensity(local, design)

    def term_events(self, columns: Columns) -> TermEvents:
        return self.prepare(columns).on_device()

    def linear_point(self, point: ParameterValues) -> LinearPoint:
        return self._local(point).on_device()

    def _reduced_on(self, device: Device, rule: Rule) -> Gram:
        parts = [rule.part(block) for block in blocks(len(rule.weights))]
        prepared = in_threads(self.term_events, (part.columns for part in parts))
        each = (
            real_gram(device.xp, device.loaded(events), device.put(part.weights))
            for events, part in zip(prepared, parts, strict=True)
        )
        return Gram.of_parts(device.get(reduce(add, each)), len(self._fixed))

    def _reduced(self, rule: Rule, compiling: bool) -> Gram:
        """Return the Gram matrix of one share of the points."""
        if (negative := rule.weights < 0).any():
            turned = Rule(rule.columns, -rule.weights).part(negative)
            positive = self._reduced(rule.part(~negative), compiling)
            return positive.plus(self._reduced(turned, compiling), -1)
        if self._tables:
            panels = [each for table in self._tables for each in table.panels_of(rule.columns)]
            rule = rule.part(np.lexsort(np.array(panels, np.uint16)))
        offsets = np.cumsum([0, *(table.size for table in self._tables)]).tolist()
        summed = GramSum(len(self._fixed), offsets.pop())
        for part in map(rule.part, blocks(len(rule.weights))):
            kinematics = EventKinematics(part.columns)
            tables = [
                each._replace(first=each.first + offset)
                for table, offset in zip(self._tables, offsets, strict=True)
                for each in table.located(kinematics)
            ]
            summed.add(self._fixed_values(kinematics, compiling), tables, part.weights)
        return summed.matrix()

    def gram(self, rule: Rule) -> Gram:
        """Return the matrix G for which Σ w |A|² = v† G v over the rule's points.

        No coefficient enters it, so other fits and variations often need the same matrix, and it is
        cached.
        """
        terms = [term.defined_at(self._reference_points[0]) for term in self._fixed]
        tables = [each for t in self._tables for each in (t.term.definition, t.edges)]
        made_from = ["gram", *terms, *tables, *rule.definition]
        return Gram(*self.array_cache.get(made_from, lambda: self._gram(rule)))

    def _gram(self, rule: Rule) -> Gram:
        if device := current_device():
            return self._reduced_on(device, rule)
        shares = map(rule.part, blocks(len(rule.weights), _SHARE))
        reduced = partial(self._reduced, compiling=len(rule.weights) >= _WORTH_COMPILING)
        return reduce(Gram.plus, in_threads(reduced, shares), Gram(*[np.zeros(())] * 3))

    def integral(self, rule: Rule) -> Integral:
        gram = self.gram(rule)
        self.repeated |= len(rule.weights) >= _WORTH_COMPILING  # The data then use the same loop.

        def integrate(point: ParameterValues) -> Numeric:
            local = self._local(point)
            return local.expansion(*local.reduced(gram))

        return integrate

    def scaled_integrals(
        self, rule: Rule, scalings: Sequence[Mapping[Term, complex]]
    ) -> Callable[[ParameterValues], list[Expansion]]:
        gram = self.gram(rule)

        def integrate(point: ParameterValues) -> list[Expansion]:
            found, pairs = [], list(zip(self._terms, self._coefficients(point), strict=True))
            for factors in scalings:
                scaled = [coefficient * factors[term] for term, coefficient in pairs]
                local = AmplitudeExpansion(scaled, self._values(point), point.size)
                found.append(local.expansion(*local.reduced(gram)))
            return found

        return integrate

    def linearised(self, prepared: Design, point: ParameterValues) -> ComplexPerEvent:
        local, flat = self._local(point), np.zeros((point.size, point.size))
        basis = np.vstack(local.basis(prepared)) if prepared.tables else prepared.fixed

        def curvature(pull: Array) -> Array:
            adjoints = [table.spread(pull) for table in prepared.tables]
            return local.chained(0.0, basis @ pull, adjoints, flat).hessian

        return ComplexPerEvent(local.vector @ basis, basis, local.jacobian, curvature)

    def in_cells(self, rule: Rule, cells: Array, count: int) -> CellSums:
        """Reduce each cell's points to a Gram matrix, if that is small, as it is without tables."""
        if self._tables or count * len(self._fixed) > len(cells):
            return super().in_cells(rule, cells, count)
        grams = np.zeros((count, len(self._fixed), len(self._fixed)), complex)
        order = np.argsort(cells.astype(np.min_scalar_type(count)), kind="stable")
        for chosen in (order[block] for block in blocks(len(cells))):
            columns, weights = rule.part(chosen)
            terms = self.prepare(columns).fixed
            present, starts = np.unique(cells[chosen], return_index=True)
            for cell, own in zip(present, map(slice, starts, [*starts[1:], None]), strict=True):
                grams[cell] += (terms[:, own].conj() * weights[own]) @ terms[:, own].T

        def summed(point: ParameterValues) -> Array:
            vector = self._local(point).vector
            return (grams.reshape(count, -1) @ np.outer(vector.conj(), vector).ravel()).real

        return summed

    def error(self, point: ParameterValues) -> float:
        return max((table.error(point) for table in self._tables), default=0.0)

    def _contributions(self, columns: Columns, point: ParameterValues) -> Array:
        local = self._local(point)
        own = np.flatnonzero(np.diff(local.owners, prepend=-1))
        return local.vector[own, None] * np.vstack(local.basis(self.prepare(columns)))[own]

    @cached_property
    def _whole(self) -> Gram:
        """The Gram matrix over the whole phase space."""
        made_from = [
            "whole",
            *(t.defined_at(p) for p in self._reference_points for t in self._terms),
        ]
        gram = Gram(*self.array_cache.get(made_from, lambda: self.gram(self.whole_rule())))
        if not all(np.isfinite(block).all() for block in gram):
            raise InputError(
                f"the amplitude is not finite on the {self.model.phase_space.title}.",
                self.model.place,
            )
        return gram

    def _overlaps(self, point: ParameterValues) -> tuple[Array, Array]:
        return self._local(point).overlaps(self._whole)
