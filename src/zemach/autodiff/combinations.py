"""Functions of events whose derivatives follow from a few fixed rows, or from two amplitudes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import as_jet, linear, value_of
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
        """Convert an array or a jet of shape (coefficients,), in `size` parameters."""
        jet = as_jet(coefficients)
        gradient = np.zeros((size, len(jet.value)))
        hessian = np.zeros((size, *gradient.shape))
        for i, d in jet.first.items():
            gradient[i] = d
        for (i, j), d in jet.second.items():
            hessian[i, j] = hessian[j, i] = d
        return cls(jet.value, gradient, hessian)

    def __add__(self, other: Series) -> Series:
        return Series(
            self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian
        )

    def __mul__(self, factor: Expansion) -> Series:
        cross = factor.gradient[:, None, None] * self.gradient
        curved = factor.value * self.hessian + factor.hessian[..., None] * self.value
        return Series(
            factor.value * self.value,
            factor.value * self.gradient + factor.gradient[:, None] * self.value,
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
