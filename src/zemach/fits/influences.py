"""The influence of each event on a fit, and on whatever is weighted by a fit's sWeights.

One more event moves the gradient of the NLL by its score, w ∇log p, and the parameters by H⁻¹
times that. An event also moves the fit that sWeights come from, and so the weights of all others.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from zemach.core.arrays import Array
from zemach.core.identities import IDENTITY, events_of, identities, occur_in
from zemach.core.influence import Influence
from zemach.fits.bound import BoundFit
from zemach.fits.problem import FitProblem, bin_counts
from zemach.fits.sweights import solve
from zemach.inference.coordinates import Coordinates
from zemach.inference.covariance import FitStatus
from zemach.inference.newton import inverse_root
from zemach.parameters.outcome import ErrorSource
from zemach.parameters.space import ParameterValues, column_slices
from zemach.samples.access import SampleReader
from zemach.samples.cuts import sweight_factors

#: A function that takes the name of a finished fit, and sets that fit up again at its minimum.
Minima: TypeAlias = Callable[[str], tuple[FitProblem, FitStatus]]
#: The events, as `events_of` numbers them, and their moves, of shape (events, quantities).
Moves: TypeAlias = tuple[Array, Array]

#: The step, in errors of a parameter, of the differences that give the slopes of sWeights.
_STEP = 1e-3


def event_source(samples: list[str], events: SampleReader, **details: Any) -> ErrorSource:
    """Return an entry of `Outcome.sources`, for a result that is made from these samples."""
    reached = list(dict.fromkeys(samples))
    for sample in reached:  # The loop appends the samples that sWeights were fitted to.
        for weighted in sweight_factors(events.definition(sample)):
            fitted = events.definition(weighted).fitted_with
            reached += [other for other in fitted if other not in reached]
    datasets = {dataset for sample in reached for dataset in events.definition(sample).datasets}
    return {"samples": reached, "datasets": sorted(datasets), "details": details}


def fit_source(fit_problem: FitProblem, status: FitStatus) -> ErrorSource:
    """Return the entry of `Outcome.sources` for a fit with errors."""
    assert status.root is not None
    return event_source(
        [category.data for category in fit_problem.fit.categories],
        fit_problem.events,
        position=status.minimisation.values.tolist(),
        pairs=status.minimisation.coordinates.pairs,
        directions=status.root[:, status.sources[""]].tolist(),
    )


def fit_influence(
    fit: BoundFit, events: SampleReader, details: Mapping[str, Any], minima: Minima
) -> Influence:
    """Return the influence on the fit's independent errors, as `fit_source` has recorded them."""
    values = np.array(details["position"], dtype=float)
    coordinates = Coordinates(fit.parameter_set, [(i, j) for i, j in details["pairs"]])
    fit_problem = FitProblem(fit, events, [ParameterValues(values)])
    found = _scores(fit_problem, coordinates.point(coordinates.inward(values)), minima)
    found, _ = _without_constraints(found, fit_problem, minima)
    return replace(found, moves=found.moves @ np.array(details["directions"]))


def with_sweight_errors(fit_problem: FitProblem, status: FitStatus, minima: Minima) -> FitStatus:
    """Return the fit's status, with errors that include the uncertainty of the data's sWeights."""
    definitions = [
        fit_problem.events.definition(category.data) for category in fit_problem.fit.categories
    ]
    if status.root is None or not status.root.size or not any(map(sweight_factors, definitions)):
        return status
    minimisation, inverse = status.minimisation, inverse_root(status.minimisation.nll.hessian)
    scores = _scores(fit_problem, minimisation.coordinates.point(minimisation.x), minima)
    scores, inherited = _without_constraints(scores, fit_problem, minima)
    variances, axes = np.linalg.eigh(inverse.T @ scores.covariance(scores) @ inverse)
    blocks = {source: status.root[:, columns] for source, columns in status.sources.items()}
    blocks[""] = inverse @ axes * np.sqrt(np.maximum(variances, 0))
    for source, moves in inherited.items():
        blocks[source] = blocks.get(source, 0) + inverse @ inverse.T @ moves.T
    sources = column_slices({source: block.shape[1] for source, block in blocks.items()})
    return replace(status, root=np.hstack(list(blocks.values())), sources=sources)


def _constraint_ids(source: str, columns: slice) -> Array:
    """Return the identities under which the errors of a constraint's source count as events."""
    return events_of(identities(f"constraint {source}", np.arange(columns.stop - columns.start)))


def _without_constraints(
    scores: Influence, fit_problem: FitProblem, minima: Minima
) -> tuple[Influence, dict[str, Array]]:
    """Return the scores of the events alone, and the moves from constraints by their source.

    The constraints are those of the fits that the sWeights come from. Those fits have the same
    sources of error, and so stay correlated with this one.
    """
    fit_problems, found = [fit_problem], dict[str, Array]()
    for each in fit_problems:  # The loop appends the fits that sWeights come from.
        for category in each.fit.categories:
            for weighted in sweight_factors(each.events.definition(category.data)):
                earlier, _ = minima(_fit_of(weighted, each.events)[0])
                fit_problems += [earlier] * (earlier not in fit_problems)
    kept = np.ones(len(scores.ids), dtype=bool)
    for each in fit_problems[1:]:
        for source, columns in each.likelihood.constraints.sources.items():
            if (own := occur_in(scores.ids, _constraint_ids(source, columns))).any():
                found[source], kept = scores.moves[own], kept & ~own
    return Influence(scores.ids[kept], scores.moves[kept]) if found else scores, found


def _fit_of(weighted: str, events: SampleReader) -> tuple[str, str]:
    """Return the fit and the category that a sample's sWeights come from."""
    fit, _, label = str(events.definition(weighted).spec.sweights).partition(".")
    return fit, label


def _scores(fit_problem: FitProblem, point: ParameterValues, minima: Minima) -> Influence:
    """Return how each event moves the gradient of the log-likelihood."""
    parts = []
    for category, term, binned, data in zip(
        fit_problem.fit.categories,
        fit_problem.likelihood.categories,
        fit_problem.binned,
        fit_problem.data,
        strict=True,
    ):
        with point.scratch() as own:
            slopes = term.slopes(own)
        if binned is not None:
            filled = binned.present[bin_counts(binned, data)[1] > 0]
            in_bins = np.zeros((binned.binning.size + 1, point.size))
            in_bins[filled] = slopes
            slopes = in_bins[binned.binning.bins(data.columns)[0]]
        # A row of a histogram or of Asimov data stands for a count, which moves by its error.
        moves = np.sqrt(data.variances)
        slopes *= (moves if category.counts else np.sign(data.weights) * moves)[:, None]
        ids = fit_problem.events.table(category.data).columns[IDENTITY][data.rows]
        parts += with_weights(category.data, ids, slopes, fit_problem.events, minima)
    return Influence.summed(parts)


def with_weights(
    sample: str, ids: Array, moves: Array, events: SampleReader, minima: Minima
) -> list[Moves]:
    """Return the moves that rows of a sample cause, and those that come by way of its sWeights.

    `moves` has the shape (rows, quantities), and each row is proportional to that row's weight.
    """
    parts = [(events_of(ids), moves)]
    for weighted, components in sweight_factors(events.definition(sample)).items():
        fit, label = _fit_of(weighted, events)
        fit_problem, status = minima(fit)
        if status.root is not None:
            parts += _through_sweights(fit_problem, status, label, components, ids, moves, minima)
    return parts


def _through_sweights(
    fit_problem: FitProblem,
    status: FitStatus,
    label: str,
    components: list[str],
    ids: Array,
    moves: Array,
    minima: Minima,
) -> list[Moves]:
    """Return the moves that a fit's events cause by changing the sWeights of its category `label`.

    The rows `ids` are weighted by the sum of the sWeights of these components.
    """
    index = [category.name for category in fit_problem.fit.categories].index(label)
    density, data, minimisation = (
        fit_problem.densities[index],
        fit_problem.data[index],
        status.minimisation,
    )
    chosen = np.array([components.count(part.name) for part in density.mixture.components])
    fitted = fit_problem.events.table(fit_problem.fit.categories[index].data).columns[IDENTITY][
        data.rows
    ]

    def solved(x: Array) -> Any:
        with minimisation.coordinates.plain_point(x).scratch() as point:
            return solve(density, data.columns, data.weights, point)

    here, order, among = (
        solved(minimisation.x),
        np.argsort(fitted, kind="stable"),
        occur_in(ids, fitted),
    )
    factors, rows = chosen @ here.sweights, order[np.searchsorted(fitted[order], ids[among])]
    # These are the slopes of the quantities with respect to each fitted event's sWeight.
    summed = np.column_stack([np.bincount(rows, each[among], len(fitted)) for each in moves.T])
    slopes = summed / np.where(factors == 0, np.inf, factors)[:, None]

    # An event enters the matrix that the sWeights are solved with, and their total.
    direct = -(factors * here.ratios).T @ (here.sweights @ slopes)
    direct += 0 if density.extended else factors @ slopes
    parts = [(events_of(fitted), direct * (data.weights / here.total)[:, None])]

    # An event also moves the fit's parameters, and so do the centres of that fit's constraints.
    inverse, constraints = (
        inverse_root(minimisation.nll.hessian),
        fit_problem.likelihood.constraints,
    )
    moved = (chosen @ solved(minimisation.x + _STEP * axis).sweights for axis in inverse.T)
    changes = [(each - factors) @ slopes for each in moved]
    response = inverse @ np.reshape(changes, (-1, slopes.shape[1])) / _STEP
    scores = _scores(fit_problem, minimisation.coordinates.point(minimisation.x), minima)
    centres = fit_problem.likelihood.response(status.point).T @ response[constraints.indices]
    parts += [(_constraint_ids(s, c), centres[c]) for s, c in constraints.sources.items()]
    return [*parts, (scores.ids, scores.moves @ response)]
