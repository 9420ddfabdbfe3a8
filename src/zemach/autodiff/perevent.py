"""A function's value at each event of a block, with what its derivatives are made of.

A likelihood needs two things of a density p: weighted sums of p with their derivatives, and the
Gram matrix of the gradients of p. Neither needs a Hessian for each event. Value and gradient are
linear combinations of a few `rows` of per-event numbers, so that normalising and adding densities
changes small matrices and leaves the events alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache, reduce
from operator import add

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.autodiff.jets import as_jet, linear
from zemach.core.arrays import Array, Numeric


class PerEvent(ABC):
    """A function's value at each event of a block, with its gradient in factorised form.

    Value and gradient are both linear combinations of `rows`, which has the shape (rows, events).
    """

    value: Array  # (events,)
    combination: Array  # (rows,): value = combination @ rows
    mixing: Array  # (parameters, rows): gradient = mixing @ rows

    @abstractmethod
    def fill(self, out: Array, scale: Numeric) -> None:
        """Write the rows, each times `scale`, into `out`."""

    @abstractmethod
    def total(self, weights: Array) -> Expansion:
        """Return the weighted sum of the function over the events, with its derivatives."""

    def gradient(self, weights: Array) -> Array:
        """Return the gradient of `total` alone, as (parameters,), which may be much less work."""
        return self.total(weights).gradient

    def rows(self, scale: Numeric = 1.0) -> Array:
        """Return the rows times `scale`, as a new array of shape (rows, events)."""
        out = np.empty((len(self.combination), len(self.value)))
        self.fill(out, scale)
        return out

    def gram(self, weights: Array) -> Array:
        """Return the weighted sum of the outer products of the events' gradients.

        Its shape is (parameters, parameters).
        """
        if weights.min() >= 0:
            rows = self.rows(np.sqrt(weights))
            inner = rows @ rows.T  # numpy sees the symmetry and halves the work
        else:
            rows = self.rows()
            inner = (rows * weights) @ rows.T
        return self.mixing @ inner @ self.mixing.T

    def log_total(self, weights: Array, curved: bool) -> Expansion:
        """Return the weighted sum of the function's logarithm, with its derivatives.

        The Hessian is valid only if `curved` is true.
        """
        value, size = float(weights @ np.log(self.value)), len(self.mixing)
        if not size or not np.isfinite(value):
            return Expansion.of(value, size)
        pull = weights / self.value
        if not curved:
            return Expansion(value, self.gradient(pull), np.zeros((size, size)))
        slope = self.total(pull)
        return Expansion(value, slope.gradient, slope.hessian - self.gram(pull / self.value))


class Explicit(PerEvent):
    """A function given as an array or a jet of arrays. Its rows are its value and its slopes."""

    def __init__(self, values: Numeric, size: int) -> None:
        self._jet, self._size = as_jet(values), size
        self.value = self._jet.value
        self.combination, self.mixing = _selection(tuple(self._jet.first), size)

    def fill(self, out: Array, scale: Numeric) -> None:
        for row, source in zip(out, (self.value, *self._jet.first.values()), strict=True):
            np.multiply(source, scale, out=row)

    def total(self, weights: Array) -> Expansion:
        def summed(part: Numeric) -> Numeric:
            return weights @ part if getattr(part, "ndim", 0) else part * weights.sum()

        return Expansion.of(linear(summed, self._jet), self._size)


@lru_cache(maxsize=512)
def _selection(parameters: tuple[int, ...], size: int) -> tuple[Array, Array]:
    """Return `combination` and `mixing` for rows that are a value and then its slopes.

    The slopes are those along `parameters`, in that order.
    """
    identity, mixing = np.eye(1 + len(parameters)), np.zeros((size, 1 + len(parameters)))
    mixing[list(parameters)] = identity[1:]
    identity.flags.writeable = mixing.flags.writeable = False
    return identity[0], mixing


class Scaled(PerEvent):
    """A function times a number that depends on the parameters."""

    def __init__(self, inner: PerEvent, factor: Expansion) -> None:
        self._inner, self._factor = inner, factor
        self.value = factor.value * inner.value
        self.combination = factor.value * inner.combination
        self.mixing = factor.value * inner.mixing
        if not factor.constant:
            self.mixing += factor.gradient[:, None] * inner.combination

    def fill(self, out: Array, scale: Numeric) -> None:
        self._inner.fill(out, scale)

    def total(self, weights: Array) -> Expansion:
        return self._inner.total(weights) * self._factor

    def gradient(self, weights: Array) -> Array:
        inner, factor = self._inner, self._factor
        return factor.value * inner.gradient(weights) + (weights @ inner.value) * factor.gradient

    def log_total(self, weights: Array, curved: bool) -> Expansion:
        return self._inner.log_total(weights, curved) + self._factor.log(weights.sum())


class Added(PerEvent):
    """The sum of several functions of the same events."""

    def __init__(self, parts: Sequence[PerEvent]) -> None:
        self._parts = parts
        self.value = reduce(add, [part.value for part in parts])
        self.combination = np.concatenate([part.combination for part in parts])
        self.mixing = np.concatenate([part.mixing for part in parts], axis=1)

    def fill(self, out: Array, scale: Numeric) -> None:
        start = 0
        for part in self._parts:
            stop = start + len(part.combination)
            part.fill(out[start:stop], scale)
            start = stop

    def total(self, weights: Array) -> Expansion:
        return total([part.total(weights) for part in self._parts])

    def gradient(self, weights: Array) -> Array:
        return reduce(add, [part.gradient(weights) for part in self._parts])


class Times(PerEvent):
    """The product of two functions."""

    def __init__(self, a: PerEvent, b: PerEvent) -> None:
        self._a, self._b = a, b
        self.value = a.value * b.value
        self.combination = np.concatenate([a.combination, 0 * b.combination])
        self.mixing = np.concatenate([a.mixing, b.mixing], axis=1)

    def fill(self, out: Array, scale: Numeric) -> None:
        split = len(self._a.combination)
        self._a.fill(out[:split], scale * self._b.value)
        self._b.fill(out[split:], scale * self._a.value)

    def total(self, weights: Array) -> Expansion:
        a, b = self._a, self._b
        of_a, of_b = a.total(weights * b.value), b.total(weights * a.value)
        cross = a.mixing @ (a.rows(weights) @ b.rows().T) @ b.mixing.T
        hessian = of_a.hessian + of_b.hessian + cross + cross.T
        return Expansion(of_a.value, of_a.gradient + of_b.gradient, hessian)

    def gradient(self, weights: Array) -> Array:
        a, b = self._a, self._b
        return a.gradient(weights * b.value) + b.gradient(weights * a.value)

    def log_total(self, weights: Array, curved: bool) -> Expansion:
        return self._a.log_total(weights, curved) + self._b.log_total(weights, curved)


class Weighted(PerEvent):
    """A function times numbers that no parameter changes."""

    def __init__(self, inner: PerEvent, constant: Array) -> None:
        self._inner, self._constant = inner, constant
        self.value = inner.value * constant
        self.combination, self.mixing = inner.combination, inner.mixing

    def fill(self, out: Array, scale: Numeric) -> None:
        self._inner.fill(out, scale * self._constant)

    def total(self, weights: Array) -> Expansion:
        return self._inner.total(weights * self._constant)

    def gradient(self, weights: Array) -> Array:
        return self._inner.gradient(weights * self._constant)

    def log_total(self, weights: Array, curved: bool) -> Expansion:
        constant = Expansion.of(weights @ np.log(self._constant), len(self.mixing))
        return self._inner.log_total(weights, curved) + constant


class Gathered(PerEvent):
    """Sums of a function over runs of weighted points, such as the nodes in each bin."""

    def __init__(self, inner: PerEvent, weights: Array, starts: Array) -> None:
        self._inner, self._weights, self._starts = inner, weights, starts
        self.value = np.add.reduceat(inner.value * weights, starts)
        self.combination, self.mixing = inner.combination, inner.mixing

    def fill(self, out: Array, scale: Numeric) -> None:
        out[:] = np.add.reduceat(self._inner.rows(self._weights), self._starts, axis=1) * scale

    def total(self, weights: Array) -> Expansion:
        lengths = np.diff(self._starts, append=len(self._weights))
        return self._inner.total(np.repeat(weights, lengths) * self._weights)


def multiplied(parts: Sequence[PerEvent], constant: Array | None, size: int) -> PerEvent:
    """Return the product of the functions and of `constant`, in `size` parameters.

    `constant` has the shape (events,). It may be None if there is at least one function.
    """
    if not parts:
        return Explicit(constant, size)
    whole = reduce(Times, parts)
    return whole if constant is None else Weighted(whole, constant)
