"""The chains of a cascade at events, with floating functions kept apart, and their Gram matrix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from zemach.amplitudes.cascade.chains import DecayChain, DecayEvents, MassFunction, VertexMasses
from zemach.amplitudes.cascade.intensity import FloatingPart
from zemach.amplitudes.cascade.model import ChainSet
from zemach.amplitudes.cascade.shape_basis import LinearisedShapes, ReducedShapes
from zemach.amplitudes.gram import hermitian
from zemach.backends.devices import Device, current_device
from zemach.backends.kernels import DenseFunctions, TablePart, TermEvents, cascade_gram
from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import BLOCK, Array, Columns, blocks, length, take
from zemach.core.threads import in_threads
from zemach.core.workers import Workers
from zemach.parameters.space import ParameterValues
from zemach.phasespace.quadrature import PARTS, Rule

#: The floating functions of a chain, and the sums that stand for each such product.
Factors: TypeAlias = tuple[MassFunction, ...]
Sums: TypeAlias = Mapping[Factors, ReducedShapes | LinearisedShapes]
#: The most events that a worker reduces at a time. It is fixed, so that the rounding of the sum
#: does not depend on the number of workers.
_SHARE = 8 * BLOCK
#: The most complex numbers in one matrix product, and about how many seconds one takes.
_PRODUCT, _SECONDS = 2**19, 1e-8


class ChainsAtEvents(NamedTuple):
    """All of some chains at a block of events that no parameter changes."""

    #: The chains of fixed shape, as (chains, combinations, helicities, events).
    fixed: Array
    parts: list[FloatingPart]
    #: Each product of floating functions, with the masses for each of them.
    shapes: list[tuple[Factors, list[VertexMasses]]]

    @classmethod
    def of(
        cls, chains: Sequence[DecayChain], events: DecayEvents, point: ParameterValues, fixed: Array
    ) -> ChainsAtEvents:
        """Evaluate the chains. Those with a fixed shape must come first, and go into `fixed`."""
        parts, shapes = dict[tuple[int, int], Array](), dict[object, int]()
        found = list[tuple[Factors, list[VertexMasses]]]()
        for row, chain in enumerate(chains):
            for index, each in enumerate(chain.assignments):
                spins, radial = (
                    events.spin_factor(each.spins),
                    events.radial(chain, each, point, False),
                )
                if not chain.floating:
                    if index:
                        fixed[row] += spins * radial
                    else:
                        np.multiply(spins, radial, out=fixed[row])
                    continue
                splits = [s for f, s in zip(chain.functions, each.splits, strict=True) if f.free]
                if (own := shapes.setdefault((chain.floating, *splits), len(found))) == len(found):
                    found.append((chain.floating, list(map(events.masses, splits))))
                parts[row, own] = parts.get((row, own), 0) + spins * radial
        return cls(fixed, [FloatingPart(*key, values) for key, values in parts.items()], found)

    @classmethod
    def in_blocks(
        cls,
        model: ChainSet,
        chains: Sequence[DecayChain],
        columns: Columns,
        point: ParameterValues,
        whole: bool = False,
    ) -> ChainsAtEvents:
        """Evaluate the chains at any number of events. `whole` is for `ChainSet.events`."""
        count, spins = length(columns), (len(model.density.rows), model.helicities)
        fixed = np.empty((sum(not chain.floating for chain in chains), *spins, count), complex)

        def evaluated(block: slice) -> ChainsAtEvents:
            with model.events(take(columns, block), whole) as events:
                return cls.of(chains, events, point, fixed[..., block])

        found = list(in_threads(evaluated, blocks(max(count, 1), model.events_at_once)))
        if len(found) == 1:
            return found[0]
        parts = [
            each[0]._replace(fixed=np.concatenate([own.fixed for own in each], axis=-1))
            for each in zip(*(block.parts for block in found), strict=True)
        ]
        shapes = [
            (each[0][0], list(map(VertexMasses.joined, zip(*(m for _, m in each), strict=True))))
            for each in zip(*(block.shapes for block in found), strict=True)
        ]
        return cls(fixed, parts, shapes)

    def on_device(self, sums: Sums) -> TermEvents:
        """Return the chains in the form that a GPU's kernels take."""
        parts = [TablePart(part.shape, part.fixed) for part in self.parts]
        functions = (sums[factors].functions(masses) for factors, masses in self.shapes)
        return TermEvents(self.fixed, parts, list(map(DenseFunctions, functions)))


class Reducer(NamedTuple):
    """Reduces weighted events to the matrices G for which the sum of the intensity is v† G v."""

    model: ChainSet
    chains: Sequence[DecayChain]
    sums: Sums
    #: Any plain point, for the functions that no parameter changes.
    point: ParameterValues

    @property
    def sizes(self) -> list[int]:
        """The number of elements of v that each chain has."""
        return [self.sums[chain.floating].size if chain.floating else 1 for chain in self.chains]

    def grams(self, rule: Rule, whole: bool, cache: ArrayCache, workers: Workers) -> Array:
        """Return G for each part of the rule and operator of ρ, as (parts, operators, v, v).

        No coefficient enters it, so other fits and variations often need the same, and it is
        cached. `whole` says that the rule is for the whole phase space.
        """
        model = self.model
        made_from = [
            *("cascade", model.geometry, model.mirrored and not whole),
            *(model.density.rows, model.density.operators),
            *(chain.defined_at(self.point) for chain in self.chains),
            *(x for c in self.chains if c.floating for x in self.sums[c.floating].definition),
            *rule.definition,
        ]

        def compute() -> tuple[Array]:
            shares = [
                (index, part.part(slice(start, start + _SHARE)))
                for index, part in enumerate(rule.parts())
                for start in range(0, len(part.weights), _SHARE)
            ]
            size, count = sum(self.sizes), max(1, len(model.density.operators))
            found = np.zeros((PARTS, count, size, size), complex)
            usual = (
                _SECONDS * (size + 50) * len(model.density.rows) * len(rule.weights) / len(shares)
            )
            each = workers.map(
                partial(self._gram, whole=whole), [s for _, s in shares], usual=usual
            )
            for (index, _), gram in zip(shares, each, strict=True):
                found[index] += gram
            return (found,)

        return cache.get(made_from, compute)[0]

    def _gram(self, rule: Rule, whole: bool) -> Array:
        operators, device = self.model.density.operators, current_device()
        parts = map(rule.part, blocks(len(rule.weights), self.model.events_at_once))
        evaluated = partial(self._evaluated, whole=whole)
        if device:
            on_device = (self._products_on(device, *each) for each in in_threads(evaluated, parts))
            summed = device.get(reduce(add, on_device))
        else:
            summed = reduce(add, in_threads(lambda part: self._products(*evaluated(part)), parts))
        if not len(operators):
            return summed[None]
        sides = (size := sum(self.sizes), len(summed) // size)
        return np.einsum("pmn,knlm->pkl", operators, summed.reshape(*sides, *sides))

    def _evaluated(self, rule: Rule, whole: bool) -> tuple[ChainsAtEvents, Array]:
        found = ChainsAtEvents.in_blocks(self.model, self.chains, rule.columns, self.point, whole)
        return found, rule.weights

    def _products_on(self, device: Device, chains: ChainsAtEvents, weights: Array) -> Any:
        """Return the same as `_products`, as an array on the device."""
        owners = [part.chain for part in chains.parts]
        groups = [[i for i, c in enumerate(owners) if c == each] for each in sorted(set(owners))]
        events = device.loaded(chains.on_device(self.sums))
        apart = len(self.model.density.operators) > 0
        return cascade_gram(device.xp, events, groups, device.put(weights), apart)

    def _products(self, chains: ChainsAtEvents, weights: Array) -> Array:
        """Return Σ w Bₖ* Bₗ for the functions that v multiplies.

        If ρ floats, each of its combinations of projections has rows of its own.
        """
        (fixed, parts, shapes), ends = chains, np.cumsum([0, *self.sizes]).tolist()
        functions = [self.sums[factors].functions(masses) for factors, masses in shapes]
        count = ends[-1] * (fixed.shape[1] if len(self.model.density.operators) else 1)
        step = max(256, _PRODUCT // (ends[-1] * fixed.shape[1] * fixed.shape[2]))
        summed = np.zeros((count, count), complex)
        for some in blocks(len(weights), step):
            block = np.empty((ends[-1], *fixed.shape[1:3], len(weights[some])), complex)
            block[: len(fixed)], begun = fixed[..., some], set()
            for chain, shape, values in parts:
                own, factors = (
                    block[ends[chain] : ends[chain + 1]],
                    (functions[shape][:, None, None, some], values[..., some]),
                )
                if chain in begun:
                    own += np.multiply(*factors)
                else:
                    np.multiply(*factors, out=own)
                begun.add(chain)
            rows = block.reshape(count, -1)
            summed += hermitian(rows, np.tile(weights[some], rows.shape[1] // block.shape[-1]))
        return summed
