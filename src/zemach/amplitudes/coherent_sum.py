"""The base of amplitudes that are placed in a region, however their intensity is evaluated."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from zemach.amplitudes.fractions import FitFractions, free_knots, members
from zemach.amplitudes.panel_edges import panel_edges
from zemach.amplitudes.shared_work import EventKinematics
from zemach.amplitudes.term_set import Term, TermSet
from zemach.amplitudes.wave_norms import WaveNorm
from zemach.autodiff.combinations import ComplexPerEvent
from zemach.autodiff.expansion import Expansion
from zemach.core.array_cache import ArrayCache, fingerprint
from zemach.core.arrays import Array, Columns, Numeric, length
from zemach.expressions.parsing import name as variable
from zemach.parameters.space import ParameterValues
from zemach.pdfs.results import Linearised
from zemach.phasespace.base import Grid
from zemach.phasespace.breakpoints import Breakpoint, breakpoints_in
from zemach.phasespace.quadrature import Rule

#: Beyond this number of edges, spare ones are removed. Generated events depend on the edges, so a
#: change of this number changes the events that a seed gives.
_MANY_EDGES = 80


class CoherentSum(FitFractions):
    """The intensity |Σ c A|² of a model in a region, with its fit fractions and random starts.

    Subclasses evaluate the terms and their integrals, from tables or straight from the formulas.
    """

    model: TermSet
    array_cache: ArrayCache
    #: The function that gives the model's `conjugate_results`, if it has any.
    against_conjugate: Callable[[ParameterValues], list[Linearised]] | None = None

    def __init__(
        self, model: TermSet, reference_points: Sequence[ParameterValues], array_cache: ArrayCache
    ) -> None:
        self.model, self.array_cache = model, array_cache
        #: The terms, with those of fixed shape first.
        self._terms = sorted(model.terms, key=lambda term: bool(term.free))
        self._fixed = [term for term in self._terms if not term.free]
        self._reference_points = (
            reference_points if len(self._fixed) < len(self._terms) else reference_points[:1]
        )
        self.free = frozenset().union(*(t.free | t.coefficient.whole.free for t in self._terms))

    @abstractmethod
    def _norms(self, point: ParameterValues) -> list[Numeric]:
        """Return ∫|A|² over the whole phase space for each term, without its coefficient."""

    @abstractmethod
    def _overlaps(self, point: ParameterValues) -> tuple[Array, Array]:
        """Return Re ∫ (c_i A_i)* c_j A_j over the whole phase space, and its gradient.

        Their shapes are (terms, terms) and (terms, terms, parameters).
        """

    @abstractmethod
    def _contributions(self, columns: Columns, point: ParameterValues) -> Array:
        """Return each term times its coefficient, c A, as (terms, events)."""

    @abstractmethod
    def linearised(self, prepared: Any, point: ParameterValues) -> ComplexPerEvent:
        """Return Σ c A at prepared events, with what its derivatives are made of."""

    @abstractmethod
    def scaled_integrals(
        self, rule: Rule, scalings: Sequence[Mapping[Term, complex]]
    ) -> Callable[[ParameterValues], list[Expansion]]:
        """Return the `integral` for each of several sets of factors that multiply the terms."""

    def _coefficients(self, point: ParameterValues) -> list[Numeric]:
        """Return each term's coefficient, with any scaling to unit integral applied."""
        coefficients = [point[term.coefficient.whole] for term in self._terms]
        for rows, norm in self._normalised_waves:
            scale = norm.at(point) ** -0.5
            for row in rows:
                coefficients[row] = coefficients[row] * scale
        if not self.model.normalise:
            return coefficients
        each = zip(self._terms, coefficients, self._norms(point), strict=True)
        return [c / np.sqrt(norm) if term.scalable else c for term, c, norm in each]

    def values(self, columns: Columns, point: ParameterValues) -> Array:
        if point.size:
            return super().values(columns, point)
        summed = self.amplitude(EventKinematics(columns), point)
        return summed.real**2 + summed.imag**2

    def amplitude(self, kinematics: EventKinematics, point: ParameterValues) -> Numeric:
        """Return Σ c A at these events, straight from the formulas."""
        summed = np.zeros(length(kinematics.columns), complex)
        coefficients = point.cached((self, "coefficients"), lambda: self._coefficients(point))
        for term, coefficient in zip(self._terms, coefficients, strict=True):
            summed = summed + coefficient * term.values(kinematics, point)
        return summed

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        found = self._breakpoints(point, merge=False)
        if sum(len(each.values) for each in found if not each.hard) > _MANY_EDGES:
            return self._breakpoints(point, merge=True)
        return found

    def _breakpoints(self, point: ParameterValues, merge: bool) -> list[Breakpoint]:
        """Return the breakpoints. `merge` joins panels that are finer than the terms need."""
        found, domain = [], self.model.phase_space.domain()
        for name in self.model.phase_space.columns:
            if terms := [t for t in self._terms if name in t.mass_columns]:
                # The columns of identical particles have the same terms, and so the same edges.
                span = domain.extent(variable(name))
                (edges,) = self.array_cache.get(
                    ["edges", span, merge, *(term.defined_at(point) for term in terms)],
                    partial(panel_edges, terms, span, point, merge),
                )
                found.append(breakpoints_in(name, edges))
            if steps := {step for term in terms for step in term.sharp_changes(point)}:
                found.append(breakpoints_in(name, steps, hard=True))
        return found

    @cached_property
    def _probed(self) -> list[Term]:
        """The terms that show all of the amplitude's structure."""
        # A wave is a polynomial between its breakpoints, so one constant can replace all its knots.
        firsts = [self._terms[rows[0]] for rows in self._knots]
        flat = [replace(t, line=replace(t.line, function=lambda m, *_: m.s**0)) for t in firsts]
        return [*(term for term in self._terms if term.scalable), *flat]

    def probe(self, columns: Columns, point: ParameterValues) -> Array:
        return self.probes(columns, [point])

    def probes(self, columns: Columns, points: Sequence[ParameterValues]) -> Array:
        shapes = [(t, p) for t in self._probed for p in (points if t.free else points[:1])]
        kinematics, found = EventKinematics(columns), np.empty((len(shapes), length(columns)))
        for row, (term, point) in zip(found, shapes, strict=True):
            values = term.values(kinematics, point)
            np.add(np.square(values.real), np.square(values.imag), out=row)
        return found

    def probe_definition(self, point: ParameterValues) -> bytes:
        return fingerprint([term.defined_at(point) for term in self._terms])

    @property
    def definition(self) -> bytes | None:
        if self.free:
            return None
        start = self._reference_points[0]
        return fingerprint([self.probe_definition(start), np.array(self._coefficients(start))])

    def parts(self, columns: Columns, point: ParameterValues) -> dict[str, Array]:
        return {name: np.abs(wave) ** 2 for name, wave in self.waves(columns, point).items()}

    def waves(self, columns: Columns, point: ParameterValues) -> dict[str, Array]:
        """Return the complex amplitude of each group, and of each term that is in no group."""
        names = self.model.groups
        sums = members(names, self._terms) @ self._contributions(columns, point)
        return dict(zip(names, sums, strict=True))

    def conjugate_results(self, point: ParameterValues) -> dict[str, Linearised]:
        values = self.against_conjugate(point) if self.against_conjugate else []
        return dict(zip(self.model.conjugate_results(), values, strict=True))

    def amplitudes(self, columns: Columns, point: ParameterValues) -> dict[str, Array]:
        """Return the complex c A of each term of the file, as (events,), by the term's label."""
        names = list(dict.fromkeys(term.name for term in self.model.terms))
        return dict(
            zip(
                names,
                members(names, self._terms) @ self._contributions(columns, point),
                strict=True,
            )
        )

    def whole_rule(self) -> Rule:
        """Return an integration rule over the whole phase space, without acceptance or vetoes."""
        return self.whole_grid().rule()

    def whole_grid(self) -> Grid:
        """Return the panels of `whole_rule`."""
        points = self._reference_points
        breakpoints = [each for p in points for each in self._breakpoints(p, merge=True)]
        return self.grid_over(self.model.phase_space.domain(), points, breakpoints, {})

    def _rates(self, point: ParameterValues) -> tuple[Array, Array]:
        values, gradients = self._overlaps(point)
        each = np.concatenate([values[:, :, None], gradients], axis=2)
        waves = len(self.model.groups)
        rows = members([*self.model.groups, *self.model.grouped], self._terms)
        summed = rows @ np.tensordot(rows, each, 1)
        own, pairs = summed.diagonal().T, summed[np.triu_indices(waves, 1)]
        above = np.vstack([own, own[:waves].sum(axis=0), 2 * pairs])
        return above, np.broadcast_to(each.sum(axis=(0, 1)), above.shape)

    def whole_integral(self, point: ParameterValues) -> Linearised:
        """Return the integral of the intensity over the whole phase space, with its gradient."""
        values, gradients = self._overlaps(point)
        return Linearised(values.sum(), gradients.sum(axis=(0, 1)))

    @cached_property
    def _knots(self) -> list[list[int]]:
        """The indices in `_terms` of each model-independent wave's knots."""
        names = dict.fromkeys(term.name for term in self._terms if not term.scalable)
        return [[i for i, term in enumerate(self._terms) if term.name == n] for n in names]

    @cached_property
    def _normalised_waves(self) -> list[tuple[list[int], WaveNorm]]:
        """The knots' indices and the integral of each wave that is scaled to unit integral."""
        waves = [rows for rows in self._knots if self._terms[rows[0]].knot]
        if not waves:
            return []
        rule, start = self.whole_rule(), self._reference_points[0]
        return [(rows, WaveNorm([self._terms[i] for i in rows], rule, start)) for rows in waves]

    def wave_parameters(self) -> list[Array]:
        waves = ([self._terms[row].coefficient for row in rows] for rows in self._knots)
        return [indices for knots in waves for indices in free_knots(knots)]

    def randomise(self, values: Array, rng: np.random.Generator) -> None:
        """Give the free coefficients in `values` random phases, and the terms random shares.

        Terms differ in scale by orders of magnitude, so drawing the magnitudes themselves would not
        do.
        """
        start = self._reference_points[0]
        scaled = [self.model.normalise and term.scalable for term in self._terms]
        norms = np.ones(len(scaled)) if all(scaled) else np.where(scaled, 1, self._norms(start))
        sizes = norms * [abs(start[term.coefficient.whole]) ** 2 for term in self._terms]
        held = [not term.coefficient.parts[0].free for term in self._terms]
        for rows, _ in self._normalised_waves:
            knot = self._terms[rows[0]].knot
            overall = knot and knot.overall
            sizes[rows] = abs(start[overall.whole]) ** 2 if overall else 1
            for row in rows:
                held[row] = not (overall and overall.parts[0].free)
        reference = sizes[held].max(initial=0) or sizes.max()
        # Together the terms get between a quarter and eight times the reference's intensity.
        count = sum(term.scalable for term in self._terms) + len(self._knots)
        each = reference * 2 ** rng.uniform(-2, 3) / count
        for term, norm in zip(self._terms, norms, strict=True):
            if term.scalable:
                size = np.sqrt(each * rng.exponential() / norm)
                term.coefficient.move(values, size * np.exp(1j * rng.uniform(-np.pi, np.pi)))
        # Knots drawn one by one would wind about zero in ways that no fit can undo.
        for rows in self._knots:
            share = each * rng.exponential()
            size = np.sqrt(share / norms[rows].sum())
            # The size of a normalised wave is in its overall coefficient. One of its values is
            # fixed, and sets the scale of the others.
            if knots := [knot for row in rows if (knot := self._terms[row].knot)]:
                size = np.mean([abs(start[knot.value]) for knot in knots])
                if overall := knots[0].overall:
                    overall.move(values, np.sqrt(share) * np.exp(1j * rng.uniform(-np.pi, np.pi)))
            turn = rng.uniform(-np.pi, np.pi) + np.linspace(0, rng.uniform(-1, 5), len(rows))
            for row, phase in zip(rows, turn, strict=True):
                self._terms[row].coefficient.move(values, size * np.exp(1j * phase))
