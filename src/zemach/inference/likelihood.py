"""The negative log-likelihood, with its exact gradient and Hessian."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice, starmap
from typing import TypeAlias, TypeVar

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.autodiff.jets import value_of
from zemach.autodiff.perevent import PerEvent
from zemach.core.arrays import Array, Columns, blocks, take
from zemach.core.threads import in_threads
from zemach.inference.compiled import CompiledNLL
from zemach.inference.condensed import condensed
from zemach.inference.density import Density, DensityAtPoint, Prepared
from zemach.inference.shared_start import SharedStart
from zemach.inference.structure import MOST_CANCELLATION, Structure
from zemach.parameters.constraints import Constraints
from zemach.parameters.space import ParameterSet, ParameterValues

#: With fewer entries than this, compiling takes longer than a single fit in numpy does.
_WORTH_COMPILING = 30_000
#: A condensed likelihood is used if it has at most one in this many of the entries.
_LEAST_GAIN = 4

T = TypeVar("T")
#: A function of two matrices whose product is ∇log p in a block, as (parameters, entries), and of
#: that block.
OfScores: TypeAlias = Callable[[Array, Array, slice], T]


class CategoryNLL:
    """One category's NLL: -Σ w log p over its entries, plus the expected count if it is extended.

    An entry is an event, or a bin with its count as the weight. `variances` are those of the
    weights over repeated experiments: w² for an event, and the count for a bin.
    """

    _compiled: CompiledNLL | None = None

    def __init__(
        self,
        density: Density,
        columns: Columns,
        weights: Array,
        variances: Array,
        compiling: bool | None = None,
    ) -> None:
        """Prepare the entries. By default, `compiling` is done where it saves time."""
        self.density, self.weights, self.variances = density, weights, variances
        self._columns = columns
        compiled = density.compiled
        if compiled and compiling is None:
            compiling = compiled.repeated or len(weights) >= _WORTH_COMPILING
        if compiled and compiling and len(weights) and compiled.traceable:
            self._compiled = CompiledNLL(compiled, columns, weights)
        if self._compiled is None:
            _ = self._blocks  # Events that a model refuses are refused here, and not in a step.

    @cached_property
    def _blocks(self) -> list[tuple[Prepared, slice]]:
        """The entries as numpy needs them, in blocks."""
        parts = blocks(len(self.weights))
        return list(in_threads(lambda b: (self.density.prepare(take(self._columns, b)), b), parts))

    def _in_blocks(
        self, density: DensityAtPoint, function: Callable[[PerEvent, slice], T]
    ) -> Iterator[T]:
        """Yield what the function makes of the density in each block, and of the block."""
        return in_threads(lambda each: function(density.on(each[0]), each[1]), self._blocks)

    def condensed(self) -> tuple[CategoryNLL, float]:
        """Return nearly the same NLL on far fewer entries, and its `Condensed.noise`."""
        if (fewer := condensed(self._columns, self.weights)) is None:
            return self, 0.0
        columns, weights, noise = fewer
        return self._of_fewer(columns, weights), noise

    def _of_fewer(self, columns: Columns, weights: Array) -> CategoryNLL:
        return CategoryNLL(self.density, columns, weights, weights, bool(self._compiled))

    def __call__(self, point: ParameterValues, curved: bool = True) -> Expansion:
        if self._compiled and (nll := self._compiled(point)):
            return nll
        density = self.density.at(point)
        if not np.isfinite((logs := self._logs(point, density, curved)).value):
            return Expansion.of(np.inf, point.size)
        nll = Expansion(-logs.value, -logs.gradient, -logs.hessian)
        return nll + density.expected if density.expected else nll

    def _logs(self, point: ParameterValues, density: DensityAtPoint, curved: bool) -> Expansion:
        """Return Σ w log p. Its Hessian is valid only if `curved` is true."""
        each = self._in_blocks(density, lambda p, block: p.log_total(self.weights[block], curved))
        return total(list(each) or [Expansion.of(0.0, point.size)])

    def scored(self, point: ParameterValues) -> Expansion:
        """Return the NLL and its gradient, with Σ |w| ∇log p ∇log pᵀ in the place of its Hessian.

        Near the minimum of a right model the two are nearly equal, and this one takes less work.
        """
        density = self.density.at(point)
        if not np.isfinite((logs := self._scored_logs(point, density)).value):
            return Expansion.of(np.inf, point.size)
        expected = density.expected or Expansion.of(0.0, point.size)
        value, gradient = expected.value - logs.value, expected.gradient - logs.gradient
        return Expansion(value, gradient, -logs.hessian)

    def _scored_logs(self, point: ParameterValues, density: DensityAtPoint) -> Expansion:
        """Return Σ w log p and its gradient, with -Σ |w| ∇log p ∇log pᵀ."""

        def summed(p: PerEvent, block: slice) -> Expansion:
            weights = self.weights[block]
            root = np.sqrt(np.abs(weights))
            rows = p.rows(root / p.value)
            gradient = p.mixing @ (rows @ (np.sign(weights) * root))
            hessian = p.mixing @ (rows @ rows.T) @ p.mixing.T
            return Expansion(float(weights @ np.log(p.value)), gradient, -hessian)

        return sum(self._in_blocks(density, summed), Expansion.of(0.0, point.size))

    def _scores(
        self, point: ParameterValues, function: OfScores[T], most: int | None = None
    ) -> Iterator[T]:
        """Yield what the function makes of the scores in each of the first `most` blocks."""

        def of_block(index: int, block: slice) -> T:
            if self._compiled and (rows := self._compiled.slopes(point, index)) is not None:
                return function(np.eye(point.size), rows, block)
            density = point.cached((self, "density"), lambda: self.density.at(point))
            p = density.on(self._blocks[index][0])
            return function(p.mixing, p.rows(1 / p.value), block)

        # The first block goes alone, as it works out the integrals that all of them need.
        parts = islice(enumerate(blocks(len(self.weights))), most)
        yield from starmap(of_block, islice(parts, 1))
        yield from in_threads(lambda each: of_block(*each), parts)

    def scatter(self, point: ParameterValues) -> Array:
        """Return the covariance of the gradient over repeated experiments: Σ w² ∇log p ∇log pᵀ."""

        def summed(mixing: Array, rows: Array, block: slice) -> Array:
            rows *= np.sqrt(self.variances[block])
            return mixing @ (rows @ rows.T) @ mixing.T

        return sum(self._scores(point, summed), np.zeros((point.size, point.size)))

    def slopes(self, point: ParameterValues) -> Array:
        """Return ∇log p at each entry, with the shape (entries, parameters)."""
        found = np.empty((len(self.weights), point.size))
        for block, own in self._scores(point, lambda mixing, rows, b: (b, mixing @ rows)):
            found[block] = own.T
        return found

    def information(self, point: ParameterValues, directions: Array, every_event: bool) -> Array:
        """Return Σ |w| ∇log p ∇log pᵀ along the columns of `directions`.

        The sum is over all entries if `every_event` is true, and otherwise over the first block.
        Each entry's score is projected before it is squared, so a zero survives the rounding.
        """

        def summed(mixing: Array, rows: Array, block: slice) -> Array:
            scores = directions.T @ mixing @ rows * np.sqrt(abs(self.weights[block]))
            return scores @ scores.T

        each = self._scores(point, summed, None if every_event else 1)
        return sum(each, np.zeros((directions.shape[1],) * 2))

    def values(self, point: ParameterValues) -> Array:
        """Return the density at each entry, with the shape (entries,)."""
        return np.concatenate([[], *self._in_blocks(self.density.at(point), lambda p, _: p.value)])


class NegativeLogLikelihood:
    """The NLL of a whole fit: the sum over its categories, plus the constraints."""

    def __init__(
        self,
        categories: Sequence[CategoryNLL],
        parameter_set: ParameterSet,
        constraints: Constraints | None = None,
        structure: Structure | None = None,
        start: SharedStart | None = None,
    ) -> None:
        self._scratch = start.scratch if start else ParameterValues.scratch
        self.categories, self.parameter_set, self.structure = (
            categories,
            parameter_set,
            structure or Structure(),
        )
        self.constraints = constraints or parameter_set.constraints()
        weights = np.concatenate([category.weights for category in categories])
        variances = np.concatenate([category.variances for category in categories])
        self.weighted = bool((weights != variances).any())
        #: The change of the NLL that counts as much as 1 does without weights.
        self.unit = float(variances.sum() / weights.sum()) if self.weighted else 1.0
        #: The sum of the weights: the NLL changes by about this much when a shape changes wholly.
        self.size = float(weights.sum()) or 1.0

    @cached_property
    def condensed(self) -> tuple[NegativeLogLikelihood, float] | None:
        """Nearly the same NLL on far fewer entries, and its noise. None if the sample is small."""
        fewer, noises = zip(*(category.condensed() for category in self.categories), strict=True)
        before, after = (sum(len(c.weights) for c in each) for each in (self.categories, fewer))
        if after * _LEAST_GAIN >= before:
            return None
        rough = NegativeLogLikelihood(fewer, self.parameter_set, self.constraints, self.structure)
        return rough, max(noises)

    def __call__(self, point: ParameterValues) -> Expansion:
        return self._summed(point, lambda category, own: category(own))

    def sloped(self, point: ParameterValues) -> tuple[float, Array]:
        """Return the NLL and its gradient, for minimisers that need no Hessian."""
        nll = self._summed(point, lambda category, own: category(own, curved=False))
        return nll.value, nll.gradient

    def scored(self, point: ParameterValues) -> Expansion:
        """Return the NLL and its gradient, with a Hessian estimated from first derivatives."""
        return self._summed(point, CategoryNLL.scored)

    def _summed(
        self, point: ParameterValues, term: Callable[[CategoryNLL, ParameterValues], Expansion]
    ) -> Expansion:
        # A trial step may leave the model's domain. The minimiser sees that as a value of inf.
        with np.errstate(all="ignore"), self._scratch(point) as own:
            try:
                if self.structure.cancelling(point.plain(), MOST_CANCELLATION):
                    return Expansion.of(np.inf, point.size)
                terms = [term(category, own) for category in self.categories]
            except ArithmeticError:  # Python's own floats raise where numpy's give inf
                return Expansion.of(np.inf, point.size)
            return total([*terms, self._penalty(point)] if self.constraints.sources else terms)

    def _penalty(self, point: ParameterValues) -> Expansion:
        """Return the constraints' term of the NLL.

        A constrained parameter is always one of the minimiser's coordinates itself.
        """
        value, slopes, curvatures = self.constraints.penalty(self._constrained(point))
        gradient = np.zeros(point.size)
        if point.size:
            gradient[self.constraints.indices] = slopes
        return Expansion(float(value), gradient, self._embedded(curvatures, point))

    def _constrained(self, point: ParameterValues) -> Array:
        return np.array([value_of(point.values[index]) for index in self.constraints.indices])

    def _embedded(self, matrix: Array, point: ParameterValues) -> Array:
        """Return a matrix of the constrained parameters as one of all parameters."""
        whole, indices = np.zeros((point.size, point.size)), self.constraints.indices
        if point.size:
            whole[np.ix_(indices, indices)] = matrix
        return whole

    def _constraint_scatter(self, point: ParameterValues) -> Array:
        return self._embedded(self.constraints.information(self._constrained(point)), point)

    def response(self, point: ParameterValues) -> Array:
        """Return how each error of the constraints pulls on the constrained parameters."""
        return self.constraints.response(self._constrained(point))

    def scatter(self, point: ParameterValues) -> Array:
        """Return the covariance of the gradient, which is the middle of the sandwich covariance.

        It includes the scatter of the constraints' centres.
        """
        with np.errstate(all="ignore"), point.scratch() as own:
            parts = [category.scatter(own) for category in self.categories]
        return sum(parts, self._constraint_scatter(point))

    def information(
        self, point: ParameterValues, directions: Array, every_event: bool = True
    ) -> Array:
        """Estimate the Hessian along the columns of `directions` from first derivatives alone."""
        with np.errstate(all="ignore"), point.scratch() as own:
            parts = [term.information(own, directions, every_event) for term in self.categories]
        return sum(parts, directions.T @ self._constraint_scatter(point) @ directions)
