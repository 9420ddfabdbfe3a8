"""Sums of a formula over events or nodes, with their derivatives, as compiled loops."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial, reduce
from operator import itemgetter, mul
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from zemach.autodiff.combinations import dot
from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import Jet, as_jet
from zemach.autodiff.kernels import CompiledTape, Outputs, PackedEvents
from zemach.autodiff.tape import Symbol, Tape, UntraceableError
from zemach.core.arrays import Array, Columns, Numeric, blocks, take
from zemach.core.threads import in_threads, remembering
from zemach.parameters.space import ParameterValues, with_derivatives

Source: TypeAlias = Callable[[Columns], Array]
#: Takes points as (samples, parameters), and returns more inputs of a tape as (samples, inputs).
_Inputs: TypeAlias = Callable[[Array], Array]


def upper_half(indices: Sequence[int]) -> list[tuple[int, int]]:
    """Return the entries of a symmetric matrix that are stored, in the order that they have."""
    return [(i, j) for i in indices for j in indices if i <= j]


class TracedSeries(NamedTuple):
    """A sum of columns times coefficients, whose jet on the tape has no second derivatives."""

    #: The index, beyond those of the parameters, of the derivative by the series itself.
    index_of_own: int
    columns: Sequence[Symbol]
    #: The second derivatives of each coefficient, as inputs.
    curvatures: list[dict[tuple[int, int], Symbol]]


class Tracer:
    """What a formula is traced with: symbols for the parameters, the columns and the weight."""

    def __init__(self, x: Array, sums: CompiledSums) -> None:
        self.tape, self._sums, self.repeated = Tape(), sums, sums.repeated
        #: The share of a sample that one segment stands for, in terms that are no sum over events.
        self.share = self.tape.input(1.0)
        self.point = with_derivatives([self.tape.input(value) for value in x])
        #: The keys, in `CompiledSums.inputs`, of the further inputs of this tape.
        self.keys: list[Hashable] = []
        self.series: list[TracedSeries] = []
        #: After the loop, the first total gets the second total times the input, by their indices.
        self.deferred: list[tuple[int, int, int]] = []

    def product(self, sources: Mapping[Any, Source]) -> Symbol:
        """Return the column that is the product of these functions of the events."""
        self._sums.products.setdefault(key := tuple(sources), sources)
        return self.tape.column(1 + list(self._sums.products).index(key))

    def columns(self, key: Hashable, rows: Callable[[Columns], Array], count: int) -> list[Symbol]:
        """Return a column for each of the `count` rows that one function gives for the events."""
        rows = remembering(rows)

        def row(index: int, events: Columns) -> Array:
            return rows(events)[index]

        return [self.product({(key, index): partial(row, index)}) for index in range(count)]

    def observable(self, name: str) -> Symbol:
        """Return the column of an observable."""
        return self.product({name: itemgetter(name)})

    def _given(self, key: Hashable, count: int, free: Sequence[int]) -> list[Numeric]:
        """Return jets whose values and derivatives are inputs. No formula may branch on them."""

        def jet() -> Jet:
            value, first = self.tape.input(np.nan), {i: self.tape.input(np.nan) for i in free}
            return Jet(value, first, {pair: self.tape.input(np.nan) for pair in upper_half(free)})

        def jets() -> list[Numeric]:
            self.keys.append(key)
            return [jet() for _ in range(count)]

        return self.point.cached((key, "given"), jets)

    def untraced(
        self,
        key: Hashable,
        function: Callable[[ParameterValues], Sequence[Expansion]],
        count: int,
        free: Sequence[int],
    ) -> list[Numeric]:
        """Return jets for the `count` results of a function that numpy works out at each point.

        `free` has the indices of the parameters that they depend on.
        """
        i, j = np.array(upper_half(free)).T

        def row(x: Array) -> Array:
            with with_derivatives(x).scratch() as point:
                parts = [([e.value], e.gradient[free], e.hessian[i, j]) for e in function(point)]
            return np.concatenate([part for each in parts for part in each])

        self._sums.inputs.setdefault(key, lambda points: np.array(list(map(row, points))))
        return self._given(key, count, free)

    def summed(self, coefficients: Sequence[Jet], columns: Sequence[Symbol]) -> Jet:
        """Return the sum of these columns, each times a coefficient from `untraced`.

        The coefficients' second derivatives enter the Hessian only linearly. So the loop just sums
        how each coefficient pulls, and they are multiplied in after it.
        """
        index = self.point.size + len(self.series)
        self.series.append(TracedSeries(index, columns, [each.second for each in coefficients]))
        found = dot([Jet(each.value, each.first, {}) for each in coefficients], columns)
        return Jet(found.value, found.first | {index: 1.0}, {})

    def integral(
        self,
        key: Hashable,
        integrand: Callable[[Tracer], Numeric],
        nodes: tuple[Columns, Array],
        free: Sequence[int],
    ) -> Numeric:
        """Return the jet of a sum over weighted nodes, which gets a compiled loop of its own."""
        if key not in self._sums.inputs:
            own = CompiledSums(partial(_summed, integrand, free), self._sums.reference)
            if not own.traceable:
                raise UntraceableError("the integrand cannot be traced")
            events, bounds = own.packed(*nodes), np.array([[[0, len(nodes[1])]]], dtype=np.int64)
            self._sums.inputs[key] = lambda x: own(x, events, bounds.repeat(len(x), axis=0))
        return self._given(key, 1, free)[0]


def _summed(integrand: Callable[[Tracer], Numeric], free: Sequence[int], tracer: Tracer) -> Outputs:
    jet, symbol, weight = as_jet(integrand(tracer)), tracer.tape.symbol, tracer.tape.column(0)
    parts = [jet.value, *(jet.first.get(i, 0.0) for i in free)]
    parts += [jet.second.get(pair, 0.0) for pair in upper_half(free)]
    return Outputs([(symbol(0.0), [(weight, symbol(part))]) for part in parts], [])


class _Branch(NamedTuple):
    """The loop for the parameter values at which the formulas take certain branches."""

    loop: CompiledTape
    keys: list[Hashable]
    #: The `deferred` of its tracer, as (3, products).
    deferred: Array


class CompiledSums:
    """The totals that `trace` returns, as functions of the parameters and of the events.

    A formula that branches on a parameter gets a loop for each branch that is met. The loop that is
    used depends on the point alone, and so no result depends on earlier calls.
    """

    def __init__(self, trace: Callable[[Tracer], Outputs], reference: Array) -> None:
        self._trace, self.reference = trace, reference
        #: For each column but the weight, the functions that it is the product of.
        self.products: dict[Hashable, Mapping[Hashable, Source]] = {}
        self.inputs: dict[Hashable, _Inputs] = {}
        self._branches: list[_Branch] = []
        #: Whether it is evaluated so often that compiling pays for any number of events or nodes.
        self.repeated = False

    @cached_property
    def traceable(self) -> bool:
        """Whether the formulas can be traced at the reference point. Ask before any other use."""
        return len(self.reference) > 0 and self._add_branch(self.reference)

    def _add_branch(self, x: Array) -> bool:
        """Trace the formulas at this point, and tell whether that was possible."""
        tracer, columns = Tracer(x, self), len(self.products)
        try:
            with np.errstate(all="ignore"):
                outputs = self._trace(tracer)
        except Exception:  # Code that needs an array fails on a symbol in many ways.
            return False
        assert not self._branches or columns == len(self.products)
        deferred = np.array(tracer.deferred, dtype=int).reshape(-1, 3).T
        self._branches.append(_Branch(CompiledTape(tracer.tape, outputs), tracer.keys, deferred))
        return True

    def packed(self, columns: Columns, weights: Array) -> PackedEvents:
        """Work out the columns that the loops read."""
        sources = {key: f for product in self.products.values() for key, f in product.items()}
        computed = {key: f for key, f in sources.items() if not isinstance(key, str)}
        # A block goes through all sources in turn, so that these can share their work on it.
        parts = (take(columns, block) for block in blocks(len(weights)))
        rows = list(in_threads(lambda part: [f(part) for f in computed.values()], parts))
        values: dict[Any, Array] = {key: columns[key] for key in sources if isinstance(key, str)}
        values |= {key: np.concatenate([row[i] for row in rows]) for i, key in enumerate(computed)}
        products = [reduce(mul, map(values.__getitem__, each)) for each in self.products.values()]
        return PackedEvents([weights, *products])

    def __call__(
        self, x: Array, events: PackedEvents, bounds: Array, rows: Array | None = None
    ) -> Array:
        """Return the totals of several samples, each at its own point, or NaN where there are none.

        `x` is (samples, parameters). `bounds` is (samples, segments, 2), with each segment's first
        event and the one after its last. With one segment, `rows` can get the rows of the trace.
        """
        found, segments = np.full((len(x), self._branches[0].loop.size), np.nan), bounds.shape[1]
        todo, tried, given = np.arange(len(x)), 0, dict[Hashable, Array]()
        while len(todo):
            traced = tried == len(self._branches)
            if traced and not self._add_branch(x[todo[0]]):
                todo = todo[1:]
                continue
            (loop, keys, (targets, sources, factors)), tried = self._branches[tried], tried + 1
            given |= {key: self.inputs[key](x) for key in keys if key not in given}
            inputs = [np.full((len(x), 1), 1 / segments), x, *(given[key] for key in keys)]
            repeated = np.concatenate(inputs, axis=1)[todo].repeat(segments, axis=0)
            results, valid = loop(repeated, bounds[todo], events, rows)
            valid = valid[::segments]
            if segments > 1:
                results = results.reshape(len(todo), segments, -1).sum(axis=1)
            if len(targets):
                products = results[:, sources] * repeated[::segments, factors]
                np.add.at(results.T, targets, products.T)
            if len(todo) == len(x) and valid.all():
                return results
            found[todo[valid]] = results[valid]
            valid[0] |= traced  # Rounding can put the very point of a trace beyond a guard.
            todo = todo[~valid]
        return found
