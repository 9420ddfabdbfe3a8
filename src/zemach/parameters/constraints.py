"""The terms that a fit's constraints add to its NLL.

A log-normal or an asymmetric constraint is Gaussian in u = x₀ + ln(1 + γ (x − x₀)) / γ, where x₀
is its centre and γ its skew (Barlow, arXiv:physics/0406120). At γ = 0, u is x.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array, wrap


class ConstraintForm(NamedTuple):
    """How a constraint differs from a Gaussian."""

    #: γ, in the inverse unit of the parameter.
    skew: float = 0.0
    #: Whether its centre is a count of events, of which the parameter is the Poisson mean.
    counted: bool = False


def skewed(above: float, below: float) -> tuple[ConstraintForm, float]:
    """Return the form and the width in u at which the NLL rises by ½ at these two distances."""
    if math.isclose(above, below):
        return ConstraintForm(), above
    skew = (above - below) / (above * below)
    return ConstraintForm(skew), math.log(above / below) / skew


@dataclass(frozen=True)
class Constraints:
    """All of a fit's constraints. Those with a source of error in common are correlated.

    Its methods take the values of the constrained parameters alone, as (constraints,), or as
    (samples, constraints) if `centres` has that shape.
    """

    #: The constrained parameters, and the measured value of u for each.
    indices: Array
    centres: Array
    #: How each source's errors move the centres, as from `stacked`, and the inverse covariance.
    shifts: Array
    sources: dict[str, slice]
    precision: Array
    #: For each constraint: x₀, γ, whether it is a count, and whether it is on a phase.
    origins: Array
    skews: Array
    counted: Array
    periodic: Array
    #: In a toy: for each category whose templates fluctuate, the factor on them in each bin.
    templates: Sequence[Array | None] = ()

    def _transformed(self, x: Array) -> Array:
        """Return u, which is NaN beyond the end of a skewed constraint."""
        if not self.skews.any():
            return x
        bent = np.log1p(self.skews * (x - self.origins)) / np.where(self.skews, self.skews, 1)
        return np.where(self.skews, self.origins + bent, x)

    def _slopes(self, x: Array) -> Array:
        """Return du/dx. For a count n it is n / x, which plays the same part in the errors."""
        mean = np.where(self.counted & (x > 0), x, 1)
        return np.where(
            self.counted, self.centres / mean, 1 / (1 + self.skews * (x - self.origins))
        )

    def penalty(self, x: Array) -> tuple[Array, Array, Array]:
        """Return the term of the NLL, with its gradient and its Hessian."""
        offsets = np.where(self.counted, 0, self._transformed(x) - self.centres)
        offsets = np.where(self.periodic, wrap(offsets), offsets)
        pulls = (self.precision * offsets[..., None, :]).sum(axis=-1)
        slopes = self._slopes(x)
        value, gradient = 0.5 * (pulls * offsets).sum(axis=-1), slopes * pulls
        bend = -self.skews * slopes * gradient
        hessian = self.information(x) + bend[..., None] * np.eye(len(self.indices))
        if self.counted.any():
            seen = self.counted & (self.centres > 0)
            logs = np.log(np.where(seen, x, 1) / np.where(seen, self.centres, 1))
            value = value + (self.counted * (x - self.centres * (1 + logs))).sum(axis=-1)
            gradient = gradient + self.counted * (1 - slopes)
        return value, gradient, hessian

    def information(self, x: Array) -> Array:
        """Return the covariance of the penalty's gradient over repeated experiments."""
        # The variance of a count is the count itself, which differs from toy to toy.
        variances = np.maximum(self.origins, 1) / np.where(self.centres > 0, self.centres, 1)
        slopes = self._slopes(x) * np.sqrt(np.where(self.counted, variances, 1))
        return slopes[..., None] * self.precision * slopes[..., None, :]

    def response(self, x: Array) -> Array:
        """Return how each source's errors pull on the parameters, as (constraints, errors)."""
        return self._slopes(x)[:, None] * self.precision @ self.shifts

    def part(self, which: Sequence[int]) -> Constraints:
        """Return some of the constraints. They must not be correlated with the others."""
        keys = ("indices", "centres", "shifts", "origins", "skews", "counted", "periodic")
        own = {key: getattr(self, key)[list(which)] for key in keys}
        precision = self.precision[np.ix_(which, which)]
        return replace(self, **own, precision=precision, sources=self.sources if which else {})

    def centred(self, around: Array) -> Constraints:
        """Return the constraints with centres that agree with these values of all parameters."""
        return replace(self, centres=self._transformed(around[self.indices]))

    def redrawn(self, around: Array, rng: np.random.Generator) -> Constraints:
        """Return the constraints with new centres, as another experiment might have found them.

        `around` has the true values of all free parameters.
        """
        true = around[self.indices]
        centres = self._transformed(true) + self.shifts @ rng.normal(size=self.shifts.shape[1])
        if self.counted.any():
            centres[self.counted] = rng.poisson(true[self.counted])
        return replace(self, centres=centres)
