"""Fits many toys at once, where the fit's likelihood is compiled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import as_jet
from zemach.core.arrays import Array
from zemach.fits.data import FitData
from zemach.fits.problem import FitProblem
from zemach.inference.batched import BatchMinima, minimise_together
from zemach.inference.coordinates import Coordinates
from zemach.parameters.constraints import Constraints
from zemach.parameters.space import ParameterValues, with_derivatives
from zemach.pdfs.composite.sum import SumPdf


class _Category:
    """The events that several toys have in one category, one toy after another."""

    def __init__(self, density: SumPdf, data: Sequence[FitData]) -> None:
        columns = {
            n: np.concatenate([each.columns[n] for each in data]) for n in density.observables
        }
        ends = np.cumsum([0, *(len(each.weights) for each in data)], dtype=np.int64)
        self._density, self._empty = density, np.diff(ends) == 0
        self._events = density.compiled.packed(columns, np.ones(ends[-1])) if ends[-1] else None
        self._bounds = np.column_stack([ends[:-1], ends[1:]])[:, None]

    def __call__(self, x: Array, toys: Array) -> tuple[Array, Array, Array]:
        empty, compiled = self._empty[toys], self._density.compiled
        if self._events and not empty.any():
            return compiled.totals(x, self._events, self._bounds[toys])
        found = np.zeros(len(x)), np.zeros(x.shape), np.zeros((*x.shape, x.shape[1]))
        if self._events and not empty.all():
            filled = compiled.totals(x[~empty], self._events, self._bounds[toys[~empty]])
            for whole, part in zip(found, filled, strict=True):
                whole[~empty] = part
        if self._density.change or self._density.charge_shares:
            found[0][empty] = np.nan  # These yields are no formulas that take arrays.
        elif self._density.extended:  # Without events, the NLL is the sum of the yields.
            point = with_derivatives(x[empty].T)
            expected = as_jet(sum(point[part.weight] for part in self._density.mixture.components))
            found[0][empty] = expected.value
            for i, slope in expected.first.items():
                found[1][empty, i] = slope
            for (i, j), bend in expected.second.items():
                found[2][empty, i, j] = found[2][empty, j, i] = bend
        return found


class BatchLikelihood:
    """The NLL of several toys, each with its own constraints, as a `BatchNLL`."""

    def __init__(
        self,
        fit_problem: FitProblem,
        toys: Sequence[list[FitData]],
        constraints: Sequence[Constraints],
    ) -> None:
        self._categories = list(map(_Category, fit_problem.densities, zip(*toys, strict=True)))
        self._first, self._centres = (
            constraints[0],
            np.array([each.centres for each in constraints]),
        )

    def constraints(self, toys: Array) -> Constraints:
        """Return the constraints of these toys together."""
        return replace(self._first, centres=self._centres[toys])

    def __call__(self, x: Array, toys: Array) -> tuple[Array, Array, Array]:
        parts = [category(x, toys) for category in self._categories]
        nll, gradient, hessian = (sum(each[1:], each[0]) for each in zip(*parts, strict=True))
        if not len(indices := self._first.indices):
            return nll, gradient, hessian
        penalty, slopes, curvatures = self.constraints(toys).penalty(x[:, indices])
        gradient[:, indices] += slopes
        hessian[:, indices[:, None], indices] += curvatures
        return nll + penalty, gradient, hessian


class BatchFitter:
    """Fits unweighted toys together, and works out their results."""

    def __init__(self, fit_problem: FitProblem) -> None:
        self._fit_problem, parameter_set = fit_problem, fit_problem.fit.parameter_set
        self._box = Coordinates(parameter_set, [])

    @staticmethod
    def suits(fit_problem: FitProblem) -> bool:
        """Tell whether the fit is unbinned and unweighted, and all its densities are compiled."""
        return not (
            any(fit_problem.binned)
            or any(category.kept for category in fit_problem.fit.categories)
            or any(data.weighted for data in fit_problem.data)
        ) and all(density.compiled.traceable for density in fit_problem.densities)

    def minima(
        self,
        toys: Sequence[list[FitData]],
        constraints: Sequence[Constraints],
        start: Array,
        goal: float,
    ) -> BatchMinima:
        """Return the minima of those toys that are simple to fit."""
        likelihood, indices = (
            BatchLikelihood(self._fit_problem, toys, constraints),
            constraints[0].indices,
        )
        minima = minimise_together(likelihood, self._box, start, len(toys), goal)
        # As in any fit, an error is never less than what the constraints' centres alone cause.
        information = likelihood.constraints(minima.samples).information(minima.x[:, indices])
        constrained = minima.roots[:, indices]
        inherited, turns = np.linalg.eigh(constrained.mT @ information @ constrained)
        return minima._replace(roots=minima.roots @ turns * np.sqrt(inherited.clip(1))[:, None])

    def results(
        self, functions: Sequence[Callable[[ParameterValues], Expansion]], minima: BatchMinima
    ) -> tuple[Array, Array]:
        """Return the values and the errors of some results, each as (toys, results)."""
        count, size = minima.x.shape
        values, errors = np.empty((2, count, len(functions)))
        together = with_derivatives(minima.x.T)
        points: list[ParameterValues] = []
        for index, function in enumerate(functions):
            gradients = np.zeros((count, size))
            if isinstance(function, partial) and function.func is ParameterValues.expand:
                # A formula of the parameters takes arrays, with an entry for each toy.
                jet = as_jet(together[function.keywords["quantity"]])
                values[:, index] = jet.value
                for parameter, slope in jet.first.items():
                    gradients[:, parameter] = slope
            else:
                points = points or list(map(self._box.point, minima.x))
                for toy, result in enumerate(map(function, points)):
                    values[toy, index], gradients[toy] = result.value, result.gradient
            shifts = (gradients[:, :, None] * minima.roots).sum(axis=1)
            errors[:, index] = np.sqrt((shifts**2).sum(axis=1))
        return values, errors

    def any_negative(self, minima: BatchMinima) -> Array:
        """Tell for each toy whether any of its yields or fractions is below zero."""
        point, found = ParameterValues(minima.x.T), np.zeros(len(minima.x), dtype=bool)
        for density in self._fit_problem.densities:
            for part in (p for sum_pdf in density.sum_pdfs() for p in sum_pdf.mixture.components):
                found |= point[part.weight] < 0
        return found
