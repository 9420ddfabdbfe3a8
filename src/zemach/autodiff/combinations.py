"""Functions of events whose derivatives follow from those of a few simpler ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import Jet, as_jet, linear, value_of
from zemach.autodiff.perevent import Explicit, PerEvent
from zemach.core.arrays import Array, Numeric


def is_zero(x: Numeric) -> bool:
    """Tell whether this is Python's own zero, which stands for a term that is absent."""
    return type(x) in (int, float) and x == 0


def dot(left: Sequence[Numeric], right: Sequence[Numeric]) -> Numeric:
    """Return the sum of the products of two lists of numbers, arrays or jets."""
    terms = [a * b for a, b in zip(left, right, strict=True) if not (is_zero(a) or is_zero(b))]
    return sum(terms[1:], terms[0]) if terms else 0.0


def bilinears(a: Numeric, b: Numeric) -> list[Numeric]:
    """Return |a|², |b|², and the real and the imaginary part of a* b."""
    conjugate = np.conjugate(a)
    cross = conjugate * b
    sizes = [linear(np.real, each) for each in (conjugate * a, np.conjugate(b) * b)]
    return [*sizes, linear(np.real, cross), linear(np.imag, cross)]


@dataclass(frozen=True)
class Series:
    """The coefficients of a series with their dense derivatives. The last axis counts them."""

    value: Array
    gradient: Array
    hessian: Array

    @classmethod
    def of(cls, coefficients: Numeric, size: int) -> Series:
        """Convert an array or a jet, in `size` parameters."""
        jet = as_jet(coefficients)
        gradient = np.zeros((size, *jet.value.shape))
        hessian = np.zeros((size, *gradient.shape))
        for i, d in jet.first.items():
            gradient[i] = d
        for (i, j), d in jet.second.items():
            hessian[i, j] = hessian[j, i] = d
        return cls(jet.value, gradient, hessian)

    @classmethod
    def listed(cls, coefficients: Sequence[Expansion]) -> Series:
        """Join single coefficients."""
        parts = (
            [getattr(x, key) for x in coefficients] for key in ("value", "gradient", "hessian")
        )
        return cls(*(np.stack(part, axis=-1) for part in parts))

    def combined(self, factors: Series) -> Series:
        """Return the sum of several series, which are its rows, each times one of the factors."""
        cross = np.einsum("ir,jrc->ijc", factors.gradient, self.gradient)
        curved = factors.value @ self.hessian + factors.hessian @ self.value
        return Series(
            factors.value @ self.value,
            factors.value @ self.gradient + factors.gradient @ self.value,
            curved + cross + cross.transpose(1, 0, 2),
        )

    def summed(self, terms: Array) -> Expansion:
        """Return the sum of the coefficients times these numbers."""
        return Expansion(np.dot(self.value, terms), self.gradient @ terms, self.hessian @ terms)


class SummedSeries(PerEvent):
    """A series in functions that no parameter changes, given as (functions, events)."""

    def __init__(self, series: Series, functions: Array) -> None:
        self._series, self._functions = series, functions
        self.value = series.value @ functions
        self.combination, self.mixing = series.value, series.gradient

    def fill(self, out: Array, scale: Numeric) -> None:
        np.multiply(self._functions, scale, out=out)

    def total(self, weights: Array) -> Expansion:
        return self._series.summed(self._functions @ weights)


class Reciprocal(PerEvent):
    """One divided by a function."""

    def __init__(self, inner: PerEvent) -> None:
        self._inner, self.value = inner, 1 / inner.value
        self.combination, self.mixing = inner.combination, -inner.mixing

    def fill(self, out: Array, scale: Numeric) -> None:
        self._inner.fill(out, scale * self.value**2)

    def total(self, weights: Array) -> Expansion:
        pull = weights * self.value**2
        slope = self._inner.total(pull)
        hessian = 2 * self._inner.gram(pull * self.value) - slope.hessian
        return Expansion(np.dot(weights, self.value), -slope.gradient, hessian)

    def log_total(self, weights: Array, curved: bool) -> Expansion:
        inner = self._inner.log_total(weights, curved)
        return Expansion(-inner.value, -inner.gradient, -inner.hessian)


class _StackedRows:
    """Some functions of the events in one array, with their slopes below them."""

    def __init__(self, functions: Sequence[Numeric], events: int) -> None:
        self.jets = [as_jet(each) for each in functions]
        slopes = [(row, *item) for row, jet in enumerate(self.jets) for item in jet.first.items()]
        #: The function and the parameter that each slope belongs to.
        self.owners, self.parameters = ([each[k] for each in slopes] for k in (0, 1))
        self.all = np.empty((len(functions) + len(slopes), events))
        sources = (*(jet.value for jet in self.jets), *(each[2] for each in slopes))
        for row, source in zip(self.all, sources, strict=True):
            row[:] = source
        self.values, self.slopes = self.all[: len(functions)], self.all[len(functions) :]


class BilinearForm(Explicit):
    """The sum Σ L_a M_ab R_b, for functions L and R of the events and a matrix of parameters.

    `matrix` has its rows one after the other. Second derivatives are only formed as sums over the
    events, which is much less work than a jet of the whole would be.
    """

    def __init__(
        self, left: Sequence[Numeric], matrix: Series, right: Sequence[Numeric], events: int
    ) -> None:
        self._sides = left_rows, right_rows = (
            _StackedRows(left, events),
            _StackedRows(right, events),
        )
        self._matrix, shape = matrix, (len(left), len(right))
        self._factors = m = matrix.value.reshape(shape)
        self._moves = matrix.gradient.reshape(len(matrix.gradient), *shape)
        #: For each side, what multiplies each of its functions.
        self._pulls = m @ right_rows.values, m.T @ left_rows.values
        first = {
            int(i): np.einsum("ae,ae->e", left_rows.values, self._moves[i] @ right_rows.values)
            for i in np.flatnonzero(matrix.gradient.any(axis=1))
        }
        for side, pulls in zip(self._sides, self._pulls, strict=True):
            for row, i, slope in zip(side.owners, side.parameters, side.slopes, strict=True):
                first[i] = first[i] + pulls[row] * slope if i in first else pulls[row] * slope
        value = np.einsum("ae,ae->e", left_rows.values, self._pulls[0])
        super().__init__(Jet(value, first, {}), len(matrix.gradient))

    def gradient(self, weights: Array) -> Array:
        return super().total(weights).gradient

    def total(self, weights: Array) -> Expansion:
        sloped, (left, right) = super().total(weights), self._sides
        (a, b), one_hot = self._factors.shape, np.eye(len(sloped.gradient))
        sums = left.all @ (right.all * weights).T
        of_left, of_right = one_hot[left.parameters], one_hot[right.parameters]
        half = (
            of_left.T @ (self._factors[np.ix_(left.owners, right.owners)] * sums[a:, b:]) @ of_right
        )
        half += np.einsum("idb,db->id", self._moves[:, left.owners], sums[a:, :b]) @ of_left
        half += np.einsum("iad,ad->id", self._moves[:, :, right.owners], sums[:a, b:]) @ of_right
        for side, pulls in zip(self._sides, self._pulls, strict=True):
            for jet, pull in zip(side.jets, pulls, strict=True):
                own = pull * weights if jet.second else pull
                for (i, j), d in jet.second.items():
                    half[i, j] += (own @ d if np.ndim(d) else own.sum() * d) / (1 + (i == j))
        hessian = half + half.T + self._matrix.hessian @ sums[:a, :b].ravel()
        return Expansion(sloped.value, sloped.gradient, hessian)


class ComplexPerEvent(NamedTuple):
    """A complex function A at some events, whose gradient is `jacobian.T @ basis`."""

    value: Array  # (events,)
    basis: Array  # (functions, events)
    jacobian: Array  # (functions, parameters)
    #: Takes a complex number g for each event, and returns 2 Re Σ g ∇²A.
    curvature: Callable[[Array], Array]

    def slope(self, pull: Array) -> Array:
        """Return 2 Re Σ g ∇A for these numbers g, as (parameters,)."""
        return 2 * (self.basis @ pull @ self.jacobian).real


class HermitianForm(PerEvent):
    """The sum of four real numbers or jets, each times one of the `bilinears` of two amplitudes."""

    def __init__(self, form: Sequence[Numeric], a: ComplexPerEvent, b: ComplexPerEvent) -> None:
        self._form, self._amplitudes = [as_jet(each) for each in form], (a, b)
        #: The function as it would be if no parameter changed the amplitudes.
        self._held = held = Explicit(dot(form, bilinears(a.value, b.value)), a.jacobian.shape[1])
        self.value = held.value
        parts = [part for each in (a, b) for part in (each.jacobian.real, -each.jacobian.imag)]
        self.mixing = np.hstack([held.mixing, 2 * np.vstack(parts).T])
        self.combination = np.zeros(self.mixing.shape[1])
        self.combination[: len(held.combination)] = held.combination

    def _pulls(self, form: Sequence[Numeric], scale: Numeric) -> tuple[Array, Array]:
        """Return for each amplitude A the g for which δA changes this form by 2 Re(g δA)."""
        a, b = (each.value.conj() * scale for each in self._amplitudes)
        cross = (form[2] - 1j * form[3]) / 2
        return form[0] * a + np.conjugate(cross) * b, form[1] * b + cross * a

    def fill(self, out: Array, scale: Numeric) -> None:
        row = len(self._held.combination)
        self._held.fill(out[:row], scale)
        pulls = self._pulls([each.value for each in self._form], scale)
        for amplitude, pull in zip(self._amplitudes, pulls, strict=True):
            count = len(amplitude.basis)
            for index, function in enumerate(amplitude.basis, row):
                product = function * pull
                out[index], out[count + index] = product.real, product.imag
            row += 2 * count

    def _slope(self, form: Sequence[Numeric], weights: Array) -> Array:
        """Return the gradient that the amplitudes give to the weighted sum of a fixed form."""
        (a, b), pulls = self._amplitudes, self._pulls(form, weights)
        return a.slope(pulls[0]) + b.slope(pulls[1])

    def gradient(self, weights: Array) -> Array:
        return self._held.gradient(weights) + self._slope(list(map(value_of, self._form)), weights)

    def total(self, weights: Array) -> Expansion:
        held, (a, b) = self._held.total(weights), self._amplitudes
        if not len(held.gradient):
            return held
        form = [each.value for each in self._form]
        half = np.zeros_like(held.hessian)
        for left, right, factor in (
            (a, a, form[0]),
            (b, b, form[1]),
            (a, b, form[2] - 1j * form[3]),
        ):
            gram = (left.basis.conj() * (weights * factor)) @ right.basis.T
            half += (left.jacobian.conj().T @ gram @ right.jacobian).real
        for i in {i for each in self._form for i in each.first}:
            half[i] += self._slope([each.first.get(i, 0.0) for each in self._form], weights)
        pulls = self._pulls(form, weights)
        hessian = held.hessian + half + half.T + a.curvature(pulls[0]) + b.curvature(pulls[1])
        return Expansion(held.value, held.gradient + self._slope(form, weights), hessian)
