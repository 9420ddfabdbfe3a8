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
from zemach.inference.compiled import CompiledDensity
from zemach.inference.coordinates import Coordinates
from zemach.parameters.constraints import Constraints
from zemach.parameters.space import ParameterValues, with_derivatives


class _Category:
    """The events that several toys have in one category, one toy after another."""

    def __init__(
        self, density: CompiledDensity, observables: Sequence[str], data: Sequence[FitData]
    ) -> None:
        columns = {n: np.concatenate([each.columns[n] for each in data]) for n in observables}
        ends = np.cumsum([0, *(len(each.weights) for each in data)], dtype=np.int64)
        self._density, self._events = density, density.packed(columns, np.ones(ends[-1]))
        self._bounds = np.column_stack([ends[:-1], ends[1:]])[:, None]

    def __call__(self, x: Array, toys: Array) -> tuple[Array, Array, Array]:
        return self._density.totals(x, self._events, self._bounds[toys])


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
        """Return the minima of those toys that are simple to fit. No category may be empty."""
        categories = [
            _Category(density.compiled, density.observables, data)
            for density, data in zip(
                self._fit_problem.densities, zip(*toys, strict=True), strict=True
            )
        ]
        indices, centres = constraints[0].indices, np.array([each.centres for each in constraints])

        def likelihood(x: Array, which: Array) -> tuple[Array, Array, Array]:
            parts = [category(x, which) for category in categories]
            nll, gradient, hessian = (sum(each[1:], each[0]) for each in zip(*parts, strict=True))
            if not len(indices):
                return nll, gradient, hessian
            own = replace(constraints[0], centres=centres[which])
            penalty, slopes, curvatures = own.penalty(x[:, indices])
            gradient[:, indices] += slopes
            hessian[:, indices[:, None], indices] += curvatures
            return nll + penalty, gradient, hessian

        minima = minimise_together(likelihood, self._box, start, len(toys), goal)
        # As in any fit, an error is never less than what the constraints' centres alone cause.
        own, constrained = (
            replace(constraints[0], centres=centres[minima.samples]),
            minima.roots[:, indices],
        )
        inherited, turns = np.linalg.eigh(
            constrained.mT @ own.information(minima.x[:, indices]) @ constrained
        )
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
