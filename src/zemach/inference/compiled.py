"""The NLL of one category with its gradient and Hessian, as one compiled loop over the events.

Where the loop gives no finite answer, the caller turns to numpy. So numpy alone decides
what happens at the edges of a model's domain.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, cached_property, reduce
from operator import itemgetter, mul
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import Jet, as_jet
from zemach.autodiff.kernels import CompiledTape, Outputs, Total
from zemach.autodiff.tape import Symbol, Tape
from zemach.core.arrays import Array, Columns, Numeric, blocks, take
from zemach.parameters.space import ParameterValues

Source: TypeAlias = Callable[[Columns], Array]
#: What Python and numpy raise when a formula needs an array, and gets a symbol, or is undefined.
_NOT_TRACED = (TypeError, AttributeError, IndexError, ArithmeticError)


class _Untraced(NamedTuple):
    """Numbers that numpy works out at each point. They and their derivatives are inputs."""

    function: Callable[[ParameterValues], Sequence[Expansion]]
    #: The indices of the parameters that they depend on.
    free: Array

    def inputs(self, point: ParameterValues) -> Array:
        """Return for each number its value, gradient and upper half of the Hessian, in a row."""
        i, j = (self.free[each] for each in _upper(len(self.free)))
        parts = [([e.value], e.gradient[self.free], e.hessian[i, j]) for e in self.function(point)]
        return np.concatenate([part for each in parts for part in each])


@cache
def _upper(size: int) -> tuple[Array, ...]:
    return np.triu_indices(size)


def _with_derivatives(values: Sequence[Numeric] | Array) -> ParameterValues:
    return ParameterValues([Jet(x, {i: 1.0}, {}) for i, x in enumerate(values)], len(values))


class Tracer:
    """What a density is traced with: symbols for the parameters, the columns and the weight.

    `products` has the functions that each column is the product of. All traces of one density
    share it, and so have the same columns.
    """

    def __init__(self, x: Array, products: dict[Hashable, Mapping[Hashable, Source]]) -> None:
        self.tape, self._x, self._products = Tape(), x, products
        #: The share of the expected count that goes to one segment of the events.
        self.share = self.tape.input(1.0)
        self.point = _with_derivatives([self.tape.input(value) for value in x])
        self.untraced_parts: list[_Untraced] = []

    def product(self, sources: Mapping[Any, Source]) -> Symbol:
        """Return the column that is the product of these functions of the events."""
        self._products.setdefault(key := tuple(sources), sources)
        return self.tape.column(1 + list(self._products).index(key))

    def observable(self, name: str) -> Symbol:
        """Return the column of an observable."""
        return self.product({name: itemgetter(name)})

    def untraced(
        self,
        key: Hashable,
        function: Callable[[ParameterValues], Sequence[Expansion]],
        count: int,
        free: Sequence[int],
    ) -> list[Numeric]:
        """Return jets for the `count` results of a function of the parameters with indices `free`.

        The function itself is not traced, and no formula may branch on its results.
        """

        def jet() -> Jet:
            value, first = self.tape.input(np.nan), {i: self.tape.input(np.nan) for i in free}
            pairs = [(i, j) for i in free for j in free if i <= j]
            return Jet(value, first, {pair: self.tape.input(np.nan) for pair in pairs})

        def jets() -> list[Numeric]:
            self.untraced_parts.append(_Untraced(function, np.array(free, dtype=int)))
            return [jet() for _ in range(count)]

        return self.point.cached((key, "untraced"), jets)


class _Branch(NamedTuple):
    """The kernel for the parameter values at which the formulas take certain branches."""

    kernel: CompiledTape
    untraced: list[_Untraced]


class PackedEvents:
    """The weights and the columns of some events, laid out for the kernels of one density."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self._arrays = [np.ascontiguousarray(each, dtype=float) for each in arrays]
        self.addresses = np.array([each.ctypes.data for each in self._arrays], dtype=np.uintp)

    def __reduce__(self) -> tuple[type, tuple[list[Array]]]:
        return PackedEvents, (self._arrays,)  # The addresses hold only in this process.


class CompiledDensity:
    """The compiled NLL of a density. `trace` returns the density and the expected count.

    A formula that branches on a parameter gets a kernel for each branch that is met. The kernel
    that is used depends on the point alone, and so no result depends on earlier calls.
    """

    def __init__(
        self, trace: Callable[[Tracer], tuple[Numeric, Numeric]], reference: ParameterValues
    ) -> None:
        self._trace, self._reference = trace, np.array(reference.values, dtype=float)
        self._products: dict[Hashable, Mapping[Hashable, Source]] = {}
        self._branches: list[_Branch] = []
        self.size = size = len(self._reference)
        #: For each entry of the Hessian, its place among the totals.
        self._places = np.empty((size, size), dtype=int)
        i, j = _upper(size)
        self._places[i, j] = self._places[j, i] = 1 + size + np.arange(len(i))
        #: Whether the density is evaluated so often that compiling pays for any number of events.
        self.repeated = False

    @cached_property
    def traceable(self) -> bool:
        """Whether the formulas can be traced at the reference point."""
        return self.size > 0 and self._add_branch(self._reference)

    def _add_branch(self, x: Array) -> bool:
        """Trace the formulas at this point, and tell whether that was possible."""
        tracer, known = Tracer(x, self._products), len(self._products)
        try:
            with np.errstate(all="ignore"):
                outputs = self._outputs(tracer, *map(as_jet, self._trace(tracer)))
        except _NOT_TRACED:
            return False
        assert not self._branches or known == len(self._products)
        self._branches.append(_Branch(CompiledTape(tracer.tape, outputs), tracer.untraced_parts))
        return True

    def _outputs(self, tracer: Tracer, p: Jet, expected: Jet) -> Outputs:
        """Return the NLL, its gradient and the upper half of its Hessian, with ∇log p as rows."""
        symbol, weight = tracer.tape.symbol, tracer.tape.column(0)
        value = symbol(p.value)
        slopes, pull = {i: d / value for i, d in p.first.items()}, -weight / value

        def total(number: Numeric, *products: tuple[Symbol, Numeric]) -> Total:
            return symbol(0.0 if number is None else tracer.share * number), [
                (a, symbol(b)) for a, b in products if b is not None
            ]

        totals = [total(expected.value, (-weight, np.log(value)))]
        totals += [total(expected.first.get(i), (pull, p.first.get(i))) for i in range(self.size)]
        for i, j in zip(*(each.tolist() for each in _upper(self.size)), strict=True):
            outer = [(weight * slopes[i], slopes.get(j))] if i in slopes else []
            totals.append(total(expected.second.get((i, j)), *outer, (pull, p.second.get((i, j)))))
        return Outputs(totals, [symbol(slopes.get(i, 0.0)) for i in range(self.size)])

    def packed(self, columns: Columns, weights: Array) -> PackedEvents:
        """Work out the columns that the kernels read."""
        sources = {key: f for product in self._products.values() for key, f in product.items()}
        parts = [take(columns, block) for block in blocks(len(weights))]
        values = {
            key: columns[key] if isinstance(key, str) else np.concatenate([f(p) for p in parts])
            for key, f in sources.items()
        }
        products = [reduce(mul, map(values.__getitem__, each)) for each in self._products.values()]
        return PackedEvents([weights, *products])

    def totals(
        self, x: Array, events: PackedEvents, bounds: Array, rows: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """Return the NLL, its gradient and its Hessian for several samples, each at its own point.

        `x` is (samples, parameters). `bounds` is (samples, segments, 2), with each segment's first
        event and the one after its last. With one segment, `rows` can get ∇log p at its events.
        """
        found, segments = np.full((len(x), self._places[-1, -1] + 1), np.nan), bounds.shape[1]
        todo, tried, points = np.arange(len(x)), 0, dict[int, ParameterValues]()
        while len(todo):
            traced = tried == len(self._branches)
            if traced and not self._add_branch(x[todo[0]]):
                todo = todo[1:]
                continue
            (kernel, untraced), tried = self._branches[tried], tried + 1
            inputs = [np.full((len(todo), 1), 1 / segments), x[todo]]
            if untraced:
                points = points or dict(enumerate(map(_with_derivatives, x)))
                inputs += [
                    np.array([part.inputs(points[i]) for i in todo.tolist()]) for part in untraced
                ]
            repeated = np.concatenate(inputs, axis=1).repeat(segments, axis=0)
            results, valid = kernel(repeated, bounds[todo], events.addresses, rows)
            valid = valid[::segments]
            found[todo[valid]] = results.reshape(len(todo), segments, -1).sum(axis=1)[valid]
            valid[0] |= traced  # Rounding can put the very point of a trace beyond a guard.
            todo = todo[~valid]
        return found[:, 0], found[:, 1 : 1 + self.size], found[:, self._places]


class CompiledNLL:
    """A compiled density with the events of one category."""

    def __init__(self, density: CompiledDensity, columns: Columns, weights: Array) -> None:
        self._density, self._events = density, density.packed(columns, weights)
        # Sums over blocks are rounded less than one sum over all events.
        self._bounds = np.array([[(b.start, b.stop) for b in blocks(len(weights))]], dtype=np.int64)

    def _position(self, point: ParameterValues) -> Array | None:
        """Return the point as (1, parameters), if its derivatives are those that were traced."""
        if point.size != self._density.size or point.direct or point.integral_factors:
            return None
        for i, each in enumerate(point.values):
            if not isinstance(each, Jet) or each.second or each.first != {i: 1.0}:
                return None
        return np.array([[each.value for each in point.values]])

    def __call__(self, point: ParameterValues) -> Expansion | None:
        """Return the NLL, or None if the kernel has no finite answer at this point."""
        if (x := self._position(point)) is None:
            return None
        (value,), (gradient,), (hessian,) = self._density.totals(x, self._events, self._bounds)
        nll = Expansion(value, gradient, hessian)
        return nll if nll.finite else None

    def slopes(self, point: ParameterValues, block: int) -> Array | None:
        """Return ∇log p in the block with this index, as (parameters, events), or else None."""
        if (x := self._position(point)) is None:
            return None
        bounds = self._bounds[:, block : block + 1]
        rows = np.empty((point.size, bounds[0, 0, 1] - bounds[0, 0, 0]))
        values, gradient, _ = self._density.totals(x, self._events, bounds, rows)
        return rows if np.isfinite(values[0] + gradient.sum()) else None
