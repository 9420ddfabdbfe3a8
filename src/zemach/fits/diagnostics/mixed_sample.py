"""The mixed-sample test of the goodness of fit (Williams, JINST 5 (2010) P09004).

The data are pooled with events drawn from the fit. The test asks whether data events have other
data events as nearest neighbours more often than they do when the labels are shuffled.
"""

import numpy as np

from zemach.core.arrays import Array, Columns, length, take
from zemach.core.errors import InputError
from zemach.core.messages import serious
from zemach.fits.bound import MIXED_SAMPLE
from zemach.fits.categories.category import Category
from zemach.fits.problem import FitProblem
from zemach.parameters.space import Estimate, ParameterValues
from zemach.pdfs.composite.sum import SumPdf
from zemach.phasespace.base import satisfied

_DOUBTFUL = 5e-3  # the p-value below which the user is warned


def _drawn(
    density: SumPdf, point: ParameterValues, count: int, rng: np.random.Generator
) -> Columns:
    """Return about `count` events drawn from the density, or fewer from a small accepted sample.

    An accepted event is drawn at most once, because a copy would be its nearest neighbour.
    """
    accepted = next((pdf.accepted for pdf in density.normalised_pdfs() if pdf.accepted), None)
    if accepted is None:
        return density.generate(point, count, rng, lambda _: None)
    if set(density.observables) != set(accepted.columns) or (accepted.weights < 0).any():
        raise InputError("with 'accepted', this needs a phase space alone, and no negative weight.")
    odds = accepted.weights * density.density(accepted.columns, point)
    kept = np.flatnonzero(rng.random(len(odds)) < odds * min(1 / odds.max(), count / odds.sum()))
    return take(accepted.columns, kept)


def _positions(category: Category, columns: Columns) -> Array:
    """Return the coordinates in which distances are measured, of shape (events, dimensions).

    Identical daughters have no order, so their pairs are sorted.
    """
    space, rows = (
        category.region.phase_space,
        [columns[name] for name in category.region.other_observables],
    )
    return np.column_stack([*rows, *(space.sorted_columns(columns) if space else ())])


def mixed_sample(
    fit_problem: FitProblem, point: ParameterValues, rng: np.random.Generator
) -> tuple[dict[str, Estimate], list[str]]:
    """Return the pull and the p-value of the mixed-sample test, and a warning if it fails."""
    from scipy.spatial import KDTree

    spec = fit_problem.fit.spec.mixed_sample
    assert spec is not None
    counts = np.zeros(1 + spec.permutations)  # with the true labels, then with each shuffle
    for category, density, data in zip(
        fit_problem.fit.categories, fit_problem.densities, fit_problem.data, strict=True
    ):
        if data.weighted or data.edges is not None:
            raise InputError("this test is for unweighted events in an unbinned fit.")
        size = len(data.weights)
        drawn = _drawn(density, point, round(spec.ratio * size), rng)
        drawn = take(drawn, satisfied(category.kept, drawn))
        if min(length(drawn), size) <= 2 * spec.neighbours or length(drawn) < size / 2:
            raise InputError(
                "there are too few events, or too few can be drawn from the accepted sample."
            )
        pooled = np.vstack([_positions(category, each) for each in (data.columns, drawn)])
        pooled /= pooled.std(axis=0)
        near = KDTree(pooled).query(pooled, spec.neighbours + 1)[1][:, 1:]
        for index in range(len(counts)):
            own = rng.choice(len(pooled), size, replace=False) if index else np.arange(size)
            labels = np.zeros(len(pooled), dtype=bool)
            labels[own] = True
            counts[index] += np.count_nonzero(labels[near[own]])
    pull, p_value = (counts[0] - counts[1:].mean()) / counts[1:].std(), (counts >= counts[0]).mean()
    values = dict(zip(MIXED_SAMPLE, (Estimate(float(pull)), Estimate(float(p_value))), strict=True))
    warning = serious(f"The model fails the mixed-sample test, by {pull:.1f} standard deviations.")
    return values, [warning] * bool(p_value < _DOUBTFUL)
