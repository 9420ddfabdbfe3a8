"""The likelihood of Asimov data: events that follow a fit's model exactly."""

import numpy as np

from zemach.core.arrays import Array
from zemach.core.messages import Safe
from zemach.fits.problem import FitProblem
from zemach.inference.coordinates import Coordinates
from zemach.inference.likelihood import NegativeLogLikelihood
from zemach.parameters.space import ParameterValues
from zemach.pdfs.asimov import drawn_events, exact_events
from zemach.phasespace.base import satisfied
from zemach.phasespace.breakpoints import boundaries
from zemach.studies.limits.record import NoLimitError


def asimov_likelihood(
    fit_problem: FitProblem, truth: Array, box: Coordinates
) -> tuple[NegativeLogLikelihood, Array | None]:
    """Return the NLL of Asimov data for these parameters, and the tilt that `PulledNLL` takes."""
    point, data, noisy = ParameterValues(truth), [], False
    for category, density, binned, real in zip(
        fit_problem.fit.categories,
        fit_problem.densities,
        fit_problem.binned,
        fit_problem.data,
        strict=True,
    ):
        edges = [
            *(binned.binning.breakpoints if binned else ()),
            *(b for c in category.kept for b in boundaries(c)),
        ]
        if (events := exact_events(density, point, edges)) is None:
            events, noisy = drawn_events(density, point, np.random.default_rng(0)), True
        if (events.weights < -1e-6 * np.abs(events.weights).max(initial=0)).any():
            raise NoLimitError(
                Safe(
                    "There is no limit, as the fit without a signal goes below zero. Give each "
                    "yield 'min: 0'."
                )
            )
        columns, weights = events.part(
            (events.weights > 0) & satisfied(category.kept, events.columns)
        )
        if not density.extended:
            weights = weights * real.weights.sum() / weights.sum()
        data.append(real._replace(columns=columns, weights=weights, variances=weights))
    constraints = fit_problem.likelihood.constraints.centred(truth)
    likelihood = fit_problem.likelihood_of(data, constraints)
    # Where there are no exact nodes, their noise would give the NLL a slope at the truth.
    return likelihood, likelihood(box.point(box.inward(truth))).gradient if noisy else None


def relative_change(likelihood: NegativeLogLikelihood, before: Array, after: Array) -> Array:
    """Return by what share the density grows at each event, between two sets of parameters."""
    first, second = ParameterValues(before), ParameterValues(after)
    return np.concatenate([t.values(second) / t.values(first) - 1 for t in likelihood.categories])
