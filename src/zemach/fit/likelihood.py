"""The negative log-likelihood, with its exact gradient and Hessian."""

from collections.abc import Sequence

import numpy as np

from zemach.core.arrays import Array, Columns, blocks, take, wrap
from zemach.core.density import Density
from zemach.core.expansion import Expansion, total
from zemach.core.parameters import Point, Space


class Unbinned:
    """-Σ w log p over one category's events, plus the expected count if it is extended."""

    def __init__(self, density: Density, columns: Columns, weights: Array) -> None:
        self.density, self.weights = density, weights
        self._blocks = [
            (density.prepare(take(columns, block)), weights[block])
            for block in blocks(len(weights))
        ]

    def __call__(self, point: Point) -> Expansion:
        density = self.density.at(point)
        terms = [density.expected or Expansion.of(0.0, point.size)]
        for prepared, weights in self._blocks:
            p = density.on(prepared)
            value = -float(weights @ np.log(p.value))
            if not point.size or not np.isfinite(value):
                terms.append(Expansion.of(value if np.isfinite(value) else np.inf, point.size))
                continue
            pull = weights / p.value
            slope = p.total(pull)
            terms.append(Expansion(value, -slope.gradient, p.gram(pull / p.value) - slope.hessian))
        return total(terms)

    def scatter(self, point: Point) -> Array:
        """The covariance of the gradient over repeated experiments: Σ w² ∇log p ∇log pᵀ."""
        density = self.density.at(point)
        summed = np.zeros((point.size, point.size))
        for prepared, weights in self._blocks:
            p = density.on(prepared)
            summed += p.gram((weights / p.value) ** 2)
        return summed

    def values(self, point: Point) -> Array:
        density = self.density.at(point)
        return np.concatenate([density.on(prepared).value for prepared, _ in self._blocks])


class Likelihood:
    """The sum over categories, and the constraints."""

    def __init__(self, categories: Sequence[Unbinned], space: Space) -> None:
        self.categories, self.space = categories, space
        self._constraints = space.constraint_blocks()
        self._periodic = space.periodic()
        weights = np.concatenate([category.weights for category in categories])
        self.weighted = bool((weights != 1).any())
        #: The change of the NLL that counts as much as 1 does without weights.
        self.unit = float(weights @ weights / weights.sum())
        #: The sum of the weights: the NLL changes by about this much when a shape changes wholly.
        self.size = float(weights.sum())

    def __call__(self, point: Point) -> Expansion:
        # A trial step may leave the model's domain. The minimiser sees that as a value of inf.
        with np.errstate(all="ignore"):
            return total([*(category(point) for category in self.categories), self._penalty(point)])

    def _penalty(self, point: Point) -> Expansion:
        penalty = 0.0
        for indices, centres, precision in self._constraints:
            offsets = [point.values[i] - c for i, c in zip(indices, centres, strict=True)]
            turning = self._periodic[indices]
            offsets = [wrap(x) if turns else x for x, turns in zip(offsets, turning, strict=True)]
            for x, row in zip(offsets, precision, strict=True):
                penalty = penalty + 0.5 * x * sum(w * y for w, y in zip(row, offsets, strict=True))
        return Expansion.of(penalty, point.size)

    def scatter(self, point: Point) -> Array:
        """The filling of the sandwich covariance. A constraint's centre scatters too."""
        with np.errstate(all="ignore"):
            parts = [category.scatter(point) for category in self.categories]
        return sum(parts, self._penalty(point).hessian)
