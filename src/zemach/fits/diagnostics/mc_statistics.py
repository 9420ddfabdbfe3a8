"""How far the fluctuations of an accepted or a Sobol sample move a fit's results.

An accepted sample enters the NLL through the integrals of the PDFs that it normalises. To first
order, event j moves the NLL by ω_j Σ n r(x_j), where ω is its share of the weights, r a normalised
PDF, and n the number of data events that this PDF accounts for. The gradient of that, summed in
quadrature over the sample, is the scatter of the NLL's gradient.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.autodiff.perevent import Added, Scaled
from zemach.core.arrays import Array, blocks
from zemach.core.messages import Safe
from zemach.fits.problem import FitProblem
from zemach.fits.results import results_of_parts
from zemach.inference.covariance import FitStatus
from zemach.inference.likelihood import CategoryNLL
from zemach.inference.newton import MinimiserResult, units_of
from zemach.parameters.space import Estimate, ParameterValues
from zemach.pdfs.normalised import NormalisedPdf
from zemach.phasespace.quadrature import PARTS

_ENOUGH = 30_000  # this many events give the variance to a few per cent
_NUDGE = 1e-4
#: The share of a statistical error above which a sample's fluctuations give a warning.
NOTICEABLE = 1 / 3
#: The share of a value below which an error of integration is only rounding.
_ROUNDING = 1e-12


def simulation_root(fit_problem: FitProblem, minimisation: MinimiserResult) -> Array | None:
    """Return a matrix L, where L Lᵀ is the covariance that the accepted samples cause.

    Its shape is (parameters, parameters), in the minimiser's coordinates. It is None for a fit with
    no accepted sample or no free parameter.
    """
    by_sample: dict[object, list[tuple[NormalisedPdf, Expansion]]] = {}
    for pdf, counted in _integrals(fit_problem, minimisation, _is_simulated):
        by_sample.setdefault(id(pdf.accepted), []).append((pdf, counted))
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


def with_integration_errors(
    fit_problem: FitProblem, status: FitStatus, values: Mapping[str, Estimate]
) -> tuple[dict[str, Estimate], list[str]]:
    """Return the results with their errors from Sobol samples, and a warning if one is large."""
    found, label, rough = dict(values), f"{fit_problem.fit.name}.integration", False
    free = fit_problem.fit.varying_names
    for name, shifts in _integration_shifts(fit_problem, status).items():
        own, error = values[name], float(np.linalg.norm(shifts))
        if error > _ROUNDING * abs(own.value):
            found[name] = replace(own, syst={**own.syst, label: shifts.tolist()})
            # A sum of fractions or an interference term can have next to no statistical error.
            rough |= name in free and error > NOTICEABLE * (own.stat or np.inf)
    warning = Safe(
        "The integrals are rough for these data: they may move a result by more than a third of "
        f"its statistical error, which is the systematic error '{label}'. Raise the model's "
        "'points'."
    )
    return found, [warning] if rough else []


def _integration_shifts(fit_problem: FitProblem, status: FitStatus) -> dict[str, Array]:
    """Return for each result the shifts whose squares add up to its error from Sobol samples.

    They are how far it would move if every integral were taken over one part of its sample. That
    is an upper estimate, as the whole sample is spread more evenly than independent parts would be.
    """
    minimisation, point, pulls = status.minimisation, status.point, []
    for pdf, counted in _integrals(fit_problem, minimisation, _is_sobol) if point.size else ():
        scale = pdf.scale(point) * counted
        pulls.append([PARTS * (part * scale).gradient for part in pdf.integral.parts(point)])
    direct = results_of_parts(fit_problem.fit, fit_problem.densities, point.plain())
    if not pulls and not direct:
        return {}
    moves, found = np.zeros((point.size, PARTS)), {}
    if pulls:
        units = units_of(hessian := minimisation.nll.hessian)[:, None]
        moves = -np.linalg.solve(hessian / units / units.T, np.sum(pulls, axis=0).T / units) / units
    for name, function in fit_problem.results.items():
        with np.errstate(all="ignore"):
            own = function(point).gradient @ moves + direct.get(name, 0)
        if np.isfinite(own).all() and np.ptp(own):
            found[name] = (own - own.mean()) / np.sqrt(PARTS * (PARTS - 1))
    return found


def _is_simulated(pdf: NormalisedPdf) -> bool:
    return pdf.accepted is not None


def _is_sobol(pdf: NormalisedPdf) -> bool:
    return pdf.integral.quasi_random


def _integrals(
    fit_problem: FitProblem, minimisation: MinimiserResult, wanted: Callable[[NormalisedPdf], bool]
) -> Iterator[tuple[NormalisedPdf, Expansion]]:
    """Yield each wanted PDF, with the derivative of the NLL by the logarithm of its integral."""
    terms = dict(zip(fit_problem.densities, fit_problem.likelihood.categories, strict=True))
    for density in fit_problem.densities:
        pdfs = [each for pdf in density.normalised_pdfs() for each in (pdf, *pdf.efficiencies)]
        # An integral of one charge changes the share of the other charge too.
        moved = next((pair for pair in fit_problem.pairs if density in pair), [density])
        for pdf in filter(wanted, pdfs):
            if len(pdfs) == len(moved) == 1:
                counted = Expansion.of(terms[density].weights.sum(), len(minimisation.x))
            else:
                counted = total([_accounted_for(pdf, terms[each], minimisation) for each in moved])
            yield pdf, counted


def _accounted_for(
    pdf: NormalisedPdf, term: CategoryNLL, minimisation: MinimiserResult
) -> Expansion:
    """Return the derivative of one category's NLL by the logarithm of the PDF's integral."""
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
