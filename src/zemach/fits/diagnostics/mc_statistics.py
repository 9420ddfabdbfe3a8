"""How far the fluctuations of an accepted sample move a fit's results.

The sample enters the NLL through the integrals of the PDFs that it normalises. To first order,
event j moves the NLL by ω_j Σ n r(x_j), where ω is its share of the weights, r a normalised PDF,
and n the number of data events that this PDF accounts for. The gradient of that, summed in
quadrature over the sample, is the scatter of the NLL's gradient.
"""

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.perevent import Added, Scaled
from zemach.core.arrays import Array, blocks
from zemach.fits.problem import FitProblem
from zemach.inference.likelihood import CategoryNLL
from zemach.inference.newton import MinimiserResult
from zemach.parameters.space import ParameterValues
from zemach.pdfs.normalised import NormalisedPdf

_ENOUGH = 30_000  # this many events give the variance to a few per cent
_NUDGE = 1e-4


def simulation_root(fit_problem: FitProblem, minimisation: MinimiserResult) -> Array | None:
    """Return a matrix L, where L Lᵀ is the covariance that the accepted samples cause.

    Its shape is (parameters, parameters), in the minimiser's coordinates. It is None for a fit with
    no accepted sample or no free parameter.
    """
    by_sample: dict[object, list[tuple[NormalisedPdf, Expansion]]] = {}
    for category, density, term in zip(
        fit_problem.fit.categories,
        fit_problem.densities,
        fit_problem.likelihood.categories,
        strict=True,
    ):
        for pdf in density.normalised_pdfs():
            if pdf.accepted is not None:
                counted = Expansion.of(term.weights.sum(), len(minimisation.x))
                if len(density.normalised_pdfs()) > 1 or density.charge_shares:
                    counted = _accounted_for(pdf, term, minimisation)
                by_sample.setdefault((*category.coverage, pdf.domain), []).append((pdf, counted))
    if not by_sample or not len(minimisation.x):
        return None
    with minimisation.coordinates.point(minimisation.x).scratch() as point:
        scatter = np.sum(
            [_scatter(normalised_pdfs, point) for normalised_pdfs in by_sample.values()], axis=0
        )
    scale = np.sqrt(minimisation.nll.hessian.diagonal())
    spreads, axes = np.linalg.eigh(scatter / np.outer(scale, scale))
    root = axes * np.sqrt(np.maximum(spreads, 0))
    return np.linalg.solve(minimisation.nll.hessian / np.outer(scale, scale), root) / scale[:, None]


def _accounted_for(
    pdf: NormalisedPdf, term: CategoryNLL, minimisation: MinimiserResult
) -> Expansion:
    """Return the derivative of the NLL with respect to the logarithm of the PDF's integral."""
    sides = []
    for side in (1, -1):
        with minimisation.coordinates.point(minimisation.x).scratch(
            {pdf: np.exp(side * _NUDGE)}
        ) as point:
            sides.append(term(point) * Expansion.of(side / (2 * _NUDGE), point.size))
    return sides[0] + sides[1]


def _scatter(
    normalised_pdfs: list[tuple[NormalisedPdf, Expansion]], point: ParameterValues
) -> Array:
    """Return the covariance of the NLL's gradient that one accepted sample causes."""
    whole = normalised_pdfs[0][0].accepted
    assert whole is not None
    some = whole.thinned(_ENOUGH)
    summed, weight = np.zeros((point.size, point.size)), whole.weights.sum()
    for part in map(some.part, blocks(len(some.weights))):
        moves = [
            Scaled(pdf.at(point).on(pdf.prepare(part.columns)), n) for pdf, n in normalised_pdfs
        ]
        summed += Added(moves).gram((part.weights / weight) ** 2)
    return summed * len(whole.weights) / len(some.weights)
