"""The NLL of one category with its gradient and Hessian, as one compiled loop over the events.

Where the loop gives no finite answer, the caller turns to numpy. So numpy alone decides what
happens at the edges of a model's domain.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import Jet, as_jet
from zemach.autodiff.kernels import Outputs, PackedEvents, Total
from zemach.autodiff.tape import Symbol
from zemach.core.arrays import Array, Columns, Numeric, blocks
from zemach.inference.tracer import CompiledSums, Tracer, upper_half
from zemach.parameters.space import ParameterValues


def _nll(trace: Callable[[Tracer], tuple[Numeric, Numeric]], tracer: Tracer) -> Outputs:
    """Return the NLL, its gradient and the upper half of its Hessian, with ∇log p as rows."""
    (p, expected), free = map(as_jet, trace(tracer)), range(tracer.point.size)
    symbol, weight = tracer.tape.symbol, tracer.tape.column(0)
    value = symbol(p.value)
    slopes, pull = {i: d / value for i, d in p.first.items()}, -weight / value

    def total(number: Numeric, *products: tuple[Symbol, Numeric]) -> Total:
        present = [(a, symbol(b)) for a, b in products if b is not None]
        return symbol(0.0 if number is None else tracer.share * number), present

    totals = [total(expected.value, (-weight, np.log(value)))]
    totals += [total(expected.first.get(i), (pull, p.first.get(i))) for i in free]
    places = {pair: len(totals) + index for index, pair in enumerate(upper_half(free))}
    for i, j in places:
        outer = [(weight * slopes[i], slopes.get(j))] if i in slopes else []
        totals.append(total(expected.second.get((i, j)), *outer, (pull, p.second.get((i, j)))))
    for index, columns, curvatures in tracer.series:
        for column, second in zip(columns, curvatures, strict=True):
            inputs = {ij: int(tracer.tape.operations[d.place].leaf) for ij, d in second.items()}
            tracer.deferred += [(places[ij], len(totals), at) for ij, at in inputs.items()]
            totals.append(total(None, (pull * p.first[index], column)))
    return Outputs(totals, [symbol(slopes.get(i, 0.0)) for i in free])


class CompiledDensity(CompiledSums):
    """The compiled NLL of a density. `trace` returns the density and the expected count."""

    def __init__(
        self, trace: Callable[[Tracer], tuple[Numeric, Numeric]], reference: ParameterValues
    ) -> None:
        super().__init__(partial(_nll, trace), np.array(reference.values, dtype=float))
        self.size = size = len(self.reference)
        #: For each entry of the Hessian, its place among the totals.
        self._places = np.empty((size, size), dtype=int)
        i, j = np.triu_indices(size)
        self._places[i, j] = self._places[j, i] = 1 + size + np.arange(len(i))

    def totals(
        self, x: Array, events: PackedEvents, bounds: Array, rows: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """Return the NLL, its gradient and its Hessian for each sample. `rows` can get ∇log p."""
        found = self(x, events, bounds, rows)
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
        """Return the NLL, or None if the loop has no finite answer at this point."""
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
