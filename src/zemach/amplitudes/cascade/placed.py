"""A cascade that is placed in a region: its intensity, its integrals and its fit fractions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from zemach.amplitudes.cascade.chains import DecayChain, DecayEvents, VertexMasses
from zemach.amplitudes.cascade.intensity import (
    CascadeIntensity,
    ChainExpansion,
    FloatingPart,
    LongVector,
    StackedJet,
)
from zemach.amplitudes.cascade.model import ChainSet
from zemach.amplitudes.cascade.random_starts import randomise
from zemach.amplitudes.cascade.reduced_shapes import reduced_shapes
from zemach.amplitudes.cascade.reduction import ChainsAtEvents, Factors, Reducer, Sums
from zemach.amplitudes.cascade.shape_basis import LinearisedShapes, ReducedShapes, exact_product
from zemach.amplitudes.fractions import FitFractions, free_knots, members
from zemach.autodiff.perevent import PerEvent
from zemach.backends.kernels import TermEvents
from zemach.core.array_cache import ArrayCache, fingerprint
from zemach.core.arrays import Array, Columns, blocks, join, length, take
from zemach.core.errors import InputError, listed
from zemach.core.messages import Safe, minor, serious
from zemach.core.workers import Workers
from zemach.parameters.space import ParameterValues
from zemach.pdfs.base import Placement
from zemach.pdfs.factors.base import Integral
from zemach.pdfs.on_device import LinearPoint
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.nbody.domain import random_points
from zemach.phasespace.quadrature import Rule

#: With more products of chains than this for each event, the exact Hessian is left for last.
_COSTLY = 200


@dataclass(eq=False)
class CascadeAmplitude(ChainSet):
    """The intensity of a cascade, summed over the helicities."""

    #: If this is False, floating lineshapes are evaluated at every event.
    tabulate: bool

    flat_direction = (
        "no distribution of the events depends on it. It is enough to fix {enough}. A model needs "
        "one fixed coefficient, and so does each state with several couplings. Couplings that do "
        "not interfere need a fixed phase each: without polarisation, those can be different "
        "helicities, or waves of opposite parity."
    )

    def placed(self, placement: Placement) -> CascadeSum:
        points, sources = placement.reference_points, placement.sources
        return CascadeSum(
            self, points, sources.array_cache, sources.workers, self.tabulate, placement.repeated
        )

    def relative_changes(self, point: ParameterValues, indices: list[int]) -> Array:
        """Return d(log I)/dp at random events, which shows every direction that is flat."""
        plain = point.plain()
        inputs = [
            q for c in self.terms for q in (c.scale, *(x for f in c.functions for x in f.inputs))
        ]
        with np.errstate(all="ignore"):
            known = all(np.isfinite(plain[each]).all() for each in (*inputs, *self.density.weights))
        if not (known and self.phase_space.known):
            return np.full((1, len(indices)), np.nan + 0j)
        exact = CascadeSum(self, [plain], ArrayCache(), Workers(), False, False)
        events = random_points(self.geometry, 200 + 4 * len(indices), self.breakpoints([])).columns
        parts = []
        with np.errstate(all="ignore"), point.scratch() as own:
            for block in blocks(length(events), self.events_at_once):
                found = exact.at(own)(exact.prepare(take(events, block)))
                parts.append(found.rows(1 / found.value))
        mixing, rows = found.mixing[indices], np.hstack(parts)
        scores, sizes = mixing @ rows, np.abs(mixing) @ np.abs(rows)
        rounding = np.abs(scores).mean(axis=1) < np.maximum(1e-9 * sizes.mean(axis=1), 1e-12)
        return np.where(rounding, 0, scores.T) + 0j


class _PreparedChains(NamedTuple):
    """The chains at some events. Each shape has its basis functions, or else its masses."""

    fixed: Array
    parts: list[FloatingPart]
    shapes: list[tuple[Factors, Array | list[VertexMasses]]]


class CascadeSum(FitFractions):
    """The coherent sum of a cascade's chains.

    The points of an integral are reduced once, to a Gram matrix. If the floating lineshapes have
    no short basis, they are instead evaluated at every point and at every step.
    """

    model: CascadeAmplitude
    array_cache: ArrayCache

    def __init__(
        self,
        model: CascadeAmplitude,
        points: Sequence[ParameterValues],
        array_cache: ArrayCache,
        workers: Workers,
        tabulate: bool,
        centred: bool,
    ) -> None:
        self.model, self.array_cache, self._workers = model, array_cache, workers
        self._points, self._tabulate, self._centred = points, tabulate, centred
        self._chains = sorted(model.terms, key=lambda chain: bool(chain.floating))
        self._floating = [chain for chain in self._chains if chain.floating]
        own = (chain.free | chain.coefficient.whole.free for chain in self._chains)
        self.free = model.density.free.union(*own)

    @cached_property
    def _sums(self) -> dict[Factors, ReducedShapes] | None:
        """The basis of each product of floating functions, or None to evaluate them directly."""
        if self._floating and not self._tabulate:
            return None
        return reduced_shapes(self.model, self._points, self._centred)

    @property
    def costly_hessian(self) -> bool:
        states = self.model.helicities * len(self.model.density.rows)
        return states * len(self._chains) ** 2 > _COSTLY

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        return self.model.breakpoints([point])

    def values(self, columns: Columns, point: ParameterValues) -> Array:
        point = point.plain() if point.size else point
        return self._intensities(columns, point, {"": self._chains})[""]

    def parts(self, columns: Columns, point: ParameterValues) -> dict[str, Array]:
        waves = {wave: [c for c in self._chains if c.wave == wave] for wave in self.model.groups}
        return self._intensities(columns, point, waves)

    def _intensities(
        self, columns: Columns, point: ParameterValues, sets: Mapping[str, Sequence[DecayChain]]
    ) -> dict[str, Array]:
        """Return the intensity of each set of chains, as (events,)."""
        model = self.model

        def compute(events: DecayEvents) -> dict[str, Array]:
            each = {name: model.amplitude(events, own, point) for name, own in sets.items()}
            return {name: model.density.intensity(own, point) for name, own in each.items()}

        return join(model.in_blocks(columns, compute))

    def amplitudes(self, columns: Columns, point: ParameterValues) -> dict[str, Array]:
        model = self.model

        def compute(events: DecayEvents) -> dict[str, Array]:
            found = {}
            for name in dict.fromkeys(chain.name for chain in model.terms):
                own = model.amplitude(events, (c for c in self._chains if c.name == name), point)
                found[name] = own.reshape(*(n for n in (len(own), *model.spin_axes) if n > 1), -1)
            return found

        return join(model.in_blocks(columns, compute, combined=False))

    def _at_events(self, columns: Columns) -> ChainsAtEvents:
        return ChainsAtEvents.in_blocks(self.model, self._chains, columns, self._points[0])

    def prepare(self, columns: Columns) -> _PreparedChains:
        fixed, parts, shapes = self._at_events(columns)
        sums = self._sums
        return _PreparedChains(
            fixed, parts, [(f, sums[f].functions(m) if sums else m) for f, m in shapes]
        )

    def _local(self, point: ParameterValues) -> ChainExpansion:
        return point.cached(self, lambda: ChainExpansion(self._chains, self.model.density, point))

    @staticmethod
    def _weights(sums: Sums, factors: Factors, point: ParameterValues) -> StackedJet:
        return point.cached(sums[factors], lambda: StackedJet.of(sums[factors].weights(point)))

    def at(self, point: ParameterValues) -> Callable[[_PreparedChains], PerEvent]:
        local = self._local(point)

        def shape(factors: Factors, given: Any) -> tuple[StackedJet, Array | None]:
            if self._sums:
                return self._weights(self._sums, factors, point), given
            return StackedJet.of(exact_product(factors, given, point)), None

        return lambda own: CascadeIntensity(
            local, own.fixed, own.parts, [shape(*each) for each in own.shapes]
        )

    @property
    def linear(self) -> bool:
        return self._sums is not None

    def term_events(self, columns: Columns) -> TermEvents:
        return self._at_events(columns).on_device(self._sums or {})

    @cached_property
    def _layout(self) -> ChainsAtEvents:
        """The chains at a few events, for the order of their parts and shapes."""
        return self._at_events(random_points(self.model.geometry, 8, []).columns)

    def linear_point(self, point: ParameterValues) -> LinearPoint:
        _, parts, shapes = self._layout
        jets = [self._weights(self._sums or {}, factors, point) for factors, _ in shapes]
        return self._local(point).on_device([(part.chain, part.shape) for part in parts], jets)

    def _vector(self, sums: Sums, point: ParameterValues) -> LongVector:
        def compute() -> LongVector:
            jets = [self._weights(sums, chain.floating, point) for chain in self._floating]
            return LongVector(self._local(point), jets)

        return point.cached((self, "vector"), compute) if sums is self._sums else compute()

    def _grams(self, sums: Sums, rule: Rule, whole: bool = False) -> Array:
        reducer = Reducer(self.model, self._chains, sums, self._points[0])
        with np.errstate(all="ignore"):
            grams = reducer.grams(rule, whole, self.array_cache, self._workers)
        if not np.isfinite(grams).all():
            raise InputError("the amplitude is not finite on the phase space.", self.model.place)
        return grams

    def _integral(self, grams: Array, point: ParameterValues) -> Any:
        assert self._sums is not None
        return self._vector(self._sums, point).integral(grams)

    def integral(self, rule: Rule) -> Integral:
        if self._sums is None:
            return super().integral(rule)
        return partial(self._integral, self._grams(self._sums, rule).sum(axis=0))

    def integrals_of_parts(self, rule: Rule) -> Iterable[Integral]:
        if self._sums is None:
            return super().integrals_of_parts(rule)
        return [partial(self._integral, each) for each in self._grams(self._sums, rule)]

    def error(self, point: ParameterValues) -> float:
        return max((each.error(point) for each in (self._sums or {}).values()), default=0.0)

    @property
    def definition(self) -> bytes | None:
        if self.free:
            return None
        model, point = self.model, self._points[0]
        chains = [chain.defined_at(point) for chain in self._chains]
        matrices = (model.density.rows, model.density.at(point), self._local(point).vector)
        return fingerprint([model.geometry, model.mirrored, chains, *matrices])

    def _whole_grams(self, sums: Sums) -> Array:
        """Return G over the whole phase space for each part of its sample, as (parts, v, v).

        The polarisation changes no integral over all orientations, so a floating one is left out.
        """
        breakpoints = [each for point in self._points for each in self.breakpoints(point)]
        grams = self._grams(
            sums, self.model.phase_space.domain().flat_grid(breakpoints).rule(), True
        )
        density = self.model.density
        return np.tensordot(density.unpolarised, grams, (0, 1)) if density.weights else grams[:, 0]

    @cached_property
    def _whole(self) -> tuple[Array, Array]:
        """The `_whole_grams` of its bases, and their sum."""
        parts = self._whole_grams(self._sums or {})
        return parts, parts.sum(axis=0)

    def _on_whole(self, point: ParameterValues) -> tuple[LongVector, Array, Array]:
        """Return v, and G over the whole phase space in its parts and in all."""
        if self._sums is not None:
            return self._vector(self._sums, point), *self._whole
        sums = {c.floating: LinearisedShapes(c.floating, point) for c in self._floating}
        parts = self._whole_grams(sums)
        return self._vector(sums, point), parts, parts.sum(axis=0)

    @cached_property
    def _masks(self) -> Array:
        """The chains of each term and group, of the whole, and of each coupling's fraction."""
        model = self.model
        order = [model.terms.index(chain) for chain in self._chains]
        couplings = [
            side for sides in zip(*model.couplings.values(), strict=True) for side in sides
        ]
        own = np.array([[True] * len(order), *couplings], float)[:, order]
        return np.vstack([members([*model.groups, *model.grouped], self._chains), own])

    def _ratios(self, vector: LongVector, gram: Array) -> tuple[Array, Array]:
        waves, count = len(self.model.groups), len(self.model.couplings)
        own, pairs = vector.rates(gram, self._masks, waves)
        terms, whole, alone, compared = np.split(
            own, np.array([0, 1, 1 + count]) + len(own) - 2 * count - 1
        )
        above = np.vstack([terms, terms[:waves].sum(axis=0), pairs[np.triu_indices(waves, 1)]])
        return np.vstack([above, alone]), np.vstack([np.repeat(whole, len(above), 0), compared])

    def _rates(self, point: ParameterValues) -> tuple[Array, Array]:
        vector, _, gram = self._on_whole(point)
        return self._ratios(vector, gram)

    def results_of_parts(self, point: ParameterValues) -> dict[str, Array]:
        vector, grams, _ = self._on_whole(point)
        ratios = [np.divide(*self._ratios(vector, gram))[:, 0] for gram in grams]
        return dict(zip(self.model.results(), np.transpose(ratios), strict=True))

    def wave_parameters(self) -> list[Array]:
        return [each for state in self.model.states.values() for each in free_knots(state.knots)]

    def randomise(self, values: Array, rng: np.random.Generator) -> None:
        randomise(self.model, self._norms, values, rng)

    @cached_property
    def _norms(self) -> Array:
        """Roughly the integral of each of the model's chains, without its couplings."""
        model, point = self.model, self._points[0]
        columns, weights = random_points(model.geometry, 4000, self.breakpoints(point))

        def compute(events: DecayEvents) -> Array:
            each = (model.amplitude(events, [chain], point, bare=True) for chain in model.terms)
            return np.array([(np.abs(own) ** 2).sum(axis=(0, 1)) for own in each])

        return np.array([own @ weights for own in np.hstack(model.in_blocks(columns, compute))])

    def remarks(self, data: Columns) -> list[str]:
        if self._sums is not None or not self._tabulate:
            return []
        labels = dict.fromkeys(each.label for chain in self._floating for each in chain.floating)
        text = minor(
            f"The floating shapes of {listed(labels)} have no short table, so '{self.model.name}' "
            "is worked out at every event and at every step. The result is the same, but it takes "
            "much longer."
        )
        return [Safe(text)]

    def warnings_at(self, point: ParameterValues) -> list[str]:
        if np.linalg.eigvalsh(self.model.density.at(point)).min() >= -1e-9:
            return []
        return [
            serious(
                f"The polarisation of '{self.model.name}' lies outside the physical region, as a "
                "fit near its edge may find by chance. The density can then be negative."
            )
        ]
