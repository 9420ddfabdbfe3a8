"""One number with its dense gradient and Hessian: an integral, a yield, the NLL."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from zemach.autodiff.jets import Jet, as_jet
from zemach.core.arrays import Array, Numeric


@dataclass(frozen=True, slots=True)
class Expansion:
    """A real number with its derivatives with respect to the free parameters.

    The gradient has the shape (parameters,), and the Hessian (parameters, parameters).
    """

    value: float
    gradient: Array
    hessian: Array
    constant: bool = False  # known to have no derivatives, which saves work

    @classmethod
    def of(cls, scalar: Numeric, size: int) -> Expansion:
        """Convert a real number or a jet to an expansion in `size` parameters."""
        jet, gradient, hessian = as_jet(scalar), np.zeros(size), np.zeros((size, size))
        for i, d in jet.first.items():
            gradient[i] = d
        for (i, j), d in jet.second.items():
            hessian[i, j] = hessian[j, i] = d
        return cls(np.float64(jet.value), gradient, hessian, jet is not scalar)

    def jet(self) -> Numeric:
        """Return the same number as a sparse jet, or as a plain number if no derivative is left."""
        if not len(self.gradient):
            return self.value
        first = {int(i): self.gradient[i] for i in np.flatnonzero(self.gradient)}
        pairs = zip(*np.nonzero(np.triu(self.hessian)), strict=True)
        second = {(int(i), int(j)): self.hessian[i, j] for i, j in pairs}
        return Jet(self.value, first, second) if first or second else self.value

    @property
    def finite(self) -> bool:
        """Whether the value and all its derivatives are finite."""
        return bool(np.isfinite(self.value + self.gradient.sum() + self.hessian.sum()))

    def __add__(self, other: Expansion) -> Expansion:
        return Expansion(
            self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian
        )

    def __mul__(self, other: Expansion) -> Expansion:
        if other.constant:
            scale = other.value
            return Expansion(scale * self.value, scale * self.gradient, scale * self.hessian)
        cross = self.gradient[:, None] * other.gradient
        return Expansion(
            self.value * other.value,
            self.value * other.gradient + other.value * self.gradient,
            self.value * other.hessian + other.value * self.hessian + cross + cross.T,
        )

    def reciprocal(self) -> Expansion:
        """Return one divided by this number, with its derivatives."""
        inverse = 1 / self.value
        slope = self.gradient * inverse
        hessian = inverse * (2 * slope[:, None] * slope - inverse * self.hessian)
        return Expansion(inverse, -inverse * slope, hessian)

    def log(self, times: float) -> Expansion:
        """Return the natural logarithm multiplied by `times`, with its derivatives."""
        slope = self.gradient / self.value
        hessian = self.hessian / self.value - slope[:, None] * slope
        return Expansion(times * np.log(self.value), times * slope, times * hessian)


def total(terms: list[Expansion]) -> Expansion:
    """Return the sum of one or more expansions."""
    return sum(terms[1:], terms[0])
