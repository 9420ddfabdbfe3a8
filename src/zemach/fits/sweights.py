"""sWeights, which isolate one component of a fit in variables that the fit does not use."""

from __future__ import annotations

from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array, Columns, take
from zemach.core.errors import InputError, at, listed, suggestion
from zemach.core.messages import Safe, serious
from zemach.core.table import Table
from zemach.fits.bound import BoundFit, FitContext
from zemach.fits.categories.category import Category
from zemach.fits.problem import FitProblem
from zemach.inference.chi2 import log_tail
from zemach.parameters.space import ParameterSet, ParameterValues
from zemach.parameters.specs import joined
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.mixture import Mixture
from zemach.samples.access import SampleReader
from zemach.samples.columns import SampleDefinition
from zemach.samples.spec import SampleSpec

#: The factor by which a component of known size may widen another's errors without a warning.
_INFLATION = 1.2
#: The p-value below which the events are said to disagree with the fit's yields.
_DISAGREEING = 1e-3


class SWeightSolution(NamedTuple):
    """The sWeights of some events, and what they are made of."""

    #: The shape is (components, events). Each row, times the events' weights, adds up to a yield.
    sweights: Array
    #: Each component's density over that of the mixture, with the same shape.
    ratios: Array
    #: The sum of the yields, or of the events' weights in a fit without yields.
    total: float


def solve(
    density: SumPdf, columns: Columns, weights: Array, point: ParameterValues
) -> SWeightSolution:
    """Return the sWeights of a category's events at this point.

    They are solved from the events. The fit's covariance gives the same only when the shapes are
    fixed and the yields are free.
    """
    ratios = np.array([child.density(columns, point) for child in density.children])
    summed = density.fractions(point) @ ratios
    # The fit has passed over events of weight zero, and its density may be zero at those.
    ratios /= np.where(summed == 0, np.inf, summed)
    matrix = (ratios * weights) @ ratios.T
    scale = np.sqrt(np.abs(matrix.diagonal()))
    if not scale.all():
        part = density.mixture.components[int(scale.argmin())]
        raise InputError(f"no event lies where '{part.name}' does, so it has no sWeights.")
    if not np.linalg.eigvalsh(matrix / np.outer(scale, scale))[0] > 1e-9:
        raise InputError("two components have the same shape, so no weights can part them.")
    total = sum(w.value for w in density.weights(point)) if density.extended else weights.sum()
    return SWeightSolution((total * np.linalg.inv(matrix)) @ ratios, ratios, float(total))


class SWeights:
    """The `sweights` key of a sample, checked against the fit and the category that it names."""

    def __init__(self, spec: SampleSpec, context: FitContext) -> None:
        assert spec.sweights is not None
        self.fit = spec.sweights.partition(".")[0]
        known = {
            joined(self.fit, c.name): i for i, c in enumerate(context.fit(self.fit).categories)
        }
        if spec.sweights not in known:
            raise InputError(f"name one of the fit's categories.{suggestion(spec.sweights, known)}")
        self._index = known[spec.sweights]
        category = context.fit(self.fit).categories[self._index]
        if category.slice:
            raise InputError("a sample takes sWeights only from a fit without 'slices'.")
        _check(category, context.definition(category.data))
        if list(spec.from_ or {}) != [category.data]:
            raise InputError(
                f"sWeights belong to the fitted events: write 'from: {category.data}'."
            )
        self.samples = [each.data for each in context.fit(self.fit).categories]
        self.observables = category.region.observables
        self.columns = [f"sweight_{part.name}" for part in category.mixture.components]

    def added(
        self, table: Table, fit: BoundFit, events: SampleReader, position: list[float]
    ) -> tuple[Table, list[str]]:
        """Return the events of `table` that the fit saw, with their sWeights, and warnings."""
        category, point = (
            fit.categories[self._index],
            ParameterValues(np.array(position, dtype=float)),
        )
        region, warnings = category.region, []
        points, _, kept = events.within(
            category.data, region.observables, region.phase_space, region.conditions
        )
        if left := int((~kept).sum()):
            warnings.append(
                f"Events outside the fit's ranges have no sWeight, and are left out: {left:,}."
            )
        density = FitProblem(fit, events, [point]).densities[self._index]
        solution = solve(density, points.columns, points.weights, point)
        warnings += _remarks(solution, points.weights, category.mixture, fit.parameter_set)
        columns = take(table.columns, kept)
        columns |= dict(zip(self.columns, solution.sweights, strict=True))
        before = None if table.weights is None else table.weights[kept]
        return replace(table, events=len(points.weights), columns=columns, weights=before), warnings


def of_all(problem: FitProblem) -> tuple[dict[str, Array], list[str]]:
    """Return each component's sWeights at the problem's first reference point, and warnings.

    They are for the events of all categories, one after the other. A component's sWeights are zero
    in a category that lacks it.
    """
    fit, point, parts, warnings = problem.fit, problem.reference_points[0], [], []
    for category, density, data in zip(
        fit.categories, problem.densities, problem.data, strict=True
    ):
        with at(*category.place):
            _check(category, problem.events.definition(category.data))
            names = [part.name for part in category.mixture.components]
            if not len(data.weights):
                parts.append(dict.fromkeys(names, data.weights))
                continue
            solution = solve(density, data.columns, data.weights, point)
        parts.append(dict(zip(names, solution.sweights, strict=True)))
        warnings += _remarks(solution, data.weights, category.mixture, fit.parameter_set)
    each = list(zip(parts, problem.data, strict=True))
    found = {
        name: np.concatenate([own.get(name, 0 * data.weights) for own, data in each])
        for name in dict.fromkeys(name for own in parts for name in own)
    }
    return found, list(dict.fromkeys(warnings))


def _check(category: Category, definition: SampleDefinition) -> None:
    """Refuse a category that has no sWeights."""
    if category.kept:
        raise InputError("sWeights need a fit without 'exclude'.")
    if definition.is_asimov or category.counts is not None:
        raise InputError("sWeights need a fit of events, and not of a histogram or of Asimov data.")
    if len(category.mixture.components) < 2:
        raise InputError("sWeights need a fit of events with two components or more.")


def _remarks(
    solution: SWeightSolution, weights: Array, mixture: Mixture, parameter_set: ParameterSet
) -> list[str]:
    """Return the reasons why these sWeights are less precise than expected, or biased."""
    found = _inflations(solution, weights, mixture, parameter_set)
    if _disagrees(solution, weights):
        found.append(
            Safe(
                serious(
                    "The sWeights add up to the fit's yields, but these events alone would give "
                    "other yields, so the weights are biased. Let each yield float, 'separate' for "
                    "each category, and give each component of two charges an 'asymmetry'."
                )
            )
        )
    return found


def _inflations(
    solution: SWeightSolution, weights: Array, mixture: Mixture, parameter_set: ParameterSet
) -> list[str]:
    """Warn of each component that has a fixed or constrained yield and resembles another.

    The sWeights take every yield from the events, so telling the two apart enlarges their errors.
    """
    matrix = (solution.ratios * weights) @ solution.ratios.T
    known = [not part.weight.free - set(parameter_set.constrained) for part in mixture.components]
    variances, harmed = np.linalg.inv(matrix).diagonal(), dict[int, dict[str, float]]()
    for fixed, free in permutations(range(len(known)), 2):
        if known[fixed] and not known[free] and len(known) > 2:
            rest = np.delete(np.delete(matrix, fixed, 0), fixed, 1)
            without = np.linalg.inv(rest).diagonal()[free - (free > fixed)]
            if (factor := np.sqrt(variances[free] / without)) > _INFLATION:
                harmed.setdefault(fixed, {})[mixture.components[free].name] = factor
    return [
        Safe(
            f"The yield of '{mixture.components[fixed].name}' is fixed or constrained, but "
            f"sWeights treat it as free. That makes errors from the weights of {listed(factors)} "
            f"up to {max(factors.values()):.1f} times larger. To count the two as one, add their "
            f"weights: 'sweight_{max(factors, key=factors.__getitem__)} + "
            f"sweight_{mixture.components[fixed].name}'."
        )
        for fixed, factors in harmed.items()
    ]


def _disagrees(solution: SWeightSolution, weights: Array) -> bool:
    """Tell whether a fit of these events alone, with free yields, would give other yields."""
    slopes = solution.ratios @ weights - solution.total
    scatter = (solution.ratios * weights**2) @ solution.ratios.T
    return log_tail(slopes @ np.linalg.solve(scatter, slopes), len(slopes)) < np.log(_DISAGREEING)
