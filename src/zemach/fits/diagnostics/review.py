"""The checks of a fit's status that concern the models: integrals, simulation and positivity."""

import numpy as np

from zemach.core.errors import InputError, dotted
from zemach.core.messages import AtZero, Safe, Telling, minor, serious
from zemach.fits.data import FitData
from zemach.fits.diagnostics.components import (
    POORLY_KNOWN,
    UNKNOWN,
    FractionErrors,
    explain_empty_components,
    explain_large_errors,
)
from zemach.fits.diagnostics.flavours import flavour_warnings
from zemach.fits.diagnostics.mc_statistics import NOTICEABLE
from zemach.fits.problem import TOO_ROUGH, FitProblem
from zemach.fits.record import FitFigures
from zemach.inference.covariance import FitStatus
from zemach.inference.minima import Search
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.sum import SumPdf

#: How far, in statistical errors, an accepted sample's own fluctuations may move the results.
_DOMINANT = 2.0
#: A second minimum closer than this in NLL is within two standard deviations.
_RIVAL = 2.0
_PROBES = 5000
#: A part of an error that is this share of it makes it a quarter larger.
_INFLATED = 0.6


def review(
    fit_problem: FitProblem, found: Search, status: FitStatus, error: float
) -> tuple[list[str], list[str], FitFigures]:
    """Check a finished fit, and return its problems, its warnings and figures for `results.json`.

    `error` is the largest relative error of an integral at the minimum.
    """
    problems = list(status.problems)
    # Along a flat direction every start ends somewhere else, but those are not separate minima.
    warnings = [*map(Safe, _rivals(found)), *_runaways(found)] if status.root is not None else []
    if fit_problem.fit.has_limit:  # In a search, that is an ordinary outcome.
        warnings += [
            Telling(
                minor(f"'{each.about[0]}' is at zero, so its error means little. Quote the limit.")
            )
            for each in problems
            if isinstance(each, AtZero)
        ]
        problems = [each for each in problems if not isinstance(each, AtZero)]
    figures = FitFigures(integral_error=error)
    if closures := fit_problem.closures():
        keys = ("model", "of", "trees", "chi2", "ndf", "p_value")
        figures["maps"] = [{key: each[key] for key in keys} for each in closures]
    if not found.best.nll.finite:
        return problems, warnings, figures
    if found.ran_away:
        return problems, warnings, figures  # all else that is wrong follows from that
    point, errors = (
        ParameterValues(found.best.values),
        FractionErrors(fit_problem).errors(status, status.point),
    )
    if unknown := explain_large_errors(errors, UNKNOWN):
        problems += unknown
    else:
        warnings += explain_large_errors(errors, POORLY_KNOWN)
    if status.root is None and (empty := explain_empty_components(fit_problem, point)):
        # Naming the undetermined parameters tells which component is empty, so it is not safe.
        problems = [*map(str, problems), *empty]
    if fault := fit_problem.value_out_of_range(point):
        problems.append(f"At the result, {dotted(fault.place)}: {fault.cause}")
    if error > TOO_ROUGH:
        problems.append(
            Safe(
                f"An integral is accurate only to {error:.1g}. A width may be heading for zero: "
                "give it a 'min', or if the data need no such width, take it out of the model."
            )
        )
    warnings += _inflated_errors(fit_problem, status) + flavour_warnings(fit_problem, status)
    for density, data in zip(fit_problem.densities, fit_problem.data, strict=True):
        warnings += density.warnings_at(point)
        problems += [
            f"The interpolation '{each.mixture.name}' goes far below zero at this 'value'. Give "
            "that a 'min' and a 'max', or add a model nearer to it."
            for each in density.sum_pdfs()
            if each.mixture.interpolated and not each.is_nearly_positive(point)
        ]
        if component := _negative_component(density, point):
            problems.append(
                f"The component '{component}' is negative, and takes the total density below zero "
                "in part of the region. Set 'min: 0' on its yield, keep fractions between 0 and 1, "
                "or leave it out if it is absent."
            )
        for pdf in density.normalised_pdfs():
            problems += [
                Safe(
                    f"The shape '{name}' is negative in part of the region. Use fewer free "
                    "parameters in it, or a 'bernstein' with coefficients above zero.",
                    about=[
                        fit_problem.fit.parameter_set.free[index].name for index in sorted(pdf.free)
                    ],
                )
                for name in pdf.negative(point)
            ]
            if any(factor.moving_edge for factor in pdf.factors) and len(density.children) > 1:
                warnings.append(
                    Safe(
                        "An end point floats among events of other components. The likelihood has "
                        "a cusp at each, so the Hessian's error on it is rough: scan it."
                    )
                )
        if shift := _simulation_noise(density, data, point):
            figures["simulation_noise"] = max(shift, figures.get("simulation_noise", 0))
    if (shift := figures.get("simulation_noise", 0)) > NOTICEABLE:
        # The figure itself stays out of the message, as it holds the number of signal events.
        messages, size = (problems, "twice") if shift > _DOMINANT else (warnings, "a third of")
        messages.append(
            Safe(
                "The accepted sample is small for these data: its fluctuations move results by "
                f"more than {size} their statistical errors, which is the systematic error "
                f"'{fit_problem.fit.name}.accepted'. Use more simulation, or an 'efficiency' model."
            )
        )
    return list(dict.fromkeys(problems)), warnings, figures


def _inflated_errors(fit_problem: FitProblem, status: FitStatus) -> list[str]:
    """Return a warning for each yield whose error is much enlarged by its template's total."""
    found = []
    for noise in filter(None, fit_problem.noise):
        for name, size, extra in noise.totals(status.point):
            error = status.estimate(size, "").stat or 0
            if _INFLATED * error < extra < error:
                found.append(
                    minor(
                        f"The error of the yield of '{name}', {error:.3g}, includes that of the "
                        "template's total, as the method of Barlow and Beeston does. Repeated "
                        f"experiments would scatter by only {np.sqrt(error**2 - extra**2):.3g}."
                    )
                )
    return found


def _rivals(found: Search) -> list[str]:
    """Return a warning if another minimum is nearly as deep, or a deeper one may be missed."""
    if len(found.minima) < 2:
        return []
    gap = found.minima[1].minimisation.nll.value - found.minima[0].minimisation.nll.value
    if found.minima[0].mirror:
        return [
            serious(
                "The best minimum has a mirror image with the same NLL: the data cannot choose."
            )
        ]
    if gap < _RIVAL:
        return [
            serious(
                f"Another minimum lies only {gap:.2f} above the best in NLL. The errors ignore it."
            )
        ]
    if len(found.minima) > 2 and len(found.minima[0].starts) == 1 and found.minima[0].starts != [0]:
        return [
            serious(
                f"Only one of the {len(found.minimisations)} starts reached the best minimum, so "
                "there may be a deeper one. Use more 'starts'."
            )
        ]
    return []


def _runaways(found: Search) -> list[str]:
    if not found.runaways:
        return []
    warning = (
        f"{len(found.runaways)} of the {len(found.minimisations)} starts are left out, as their "
        "NLL fell without end. That happens where weights or components are negative. The result "
        "is the deepest minimum of the other starts. If most are left out, it may be a false one."
    )
    safe = all(isinstance(cause, Safe) for cause in found.runaways.values())
    return [Safe(warning) if safe else warning]


def _simulation_noise(density: SumPdf, data: FitData, point: ParameterValues) -> float:
    """Return how far an accepted sample's fluctuations move the results, in statistical errors.

    The estimate is sqrt(data events / effective simulated events), for the worst component.
    """
    count = data.weights.sum() / data.unit
    variances = [
        abs(fraction) * count / pdf.effective_size(point)
        for child, fraction in zip(density.children, density.fractions(point), strict=True)
        for pdf in child.normalised_pdfs()
        if pdf.accepted is not None and pdf.free
    ]
    return float(np.sqrt(max(variances, default=0)))


def _negative_component(density: SumPdf, point: ParameterValues) -> str | None:
    """Return the name of a component that takes the density below zero, or None.

    The likelihood sees only the events, so this looks where each negative component is large.
    """
    for sum_pdf in (each for each in density.sum_pdfs() if not each.mixture.interpolated):
        members = zip(
            sum_pdf.mixture.components, sum_pdf.children, sum_pdf.weights(point), strict=True
        )
        for part, child, weight in members:
            if weight.value < 0 and sum_pdf.given:  # There are no events to test it with.
                return part.name
            if weight.value < 0:
                try:
                    probes = child.generate(
                        point, _PROBES, np.random.default_rng(0), lambda _: None
                    )
                except InputError:  # it has shrunk to a spike, as a negative one is free to
                    return part.name
                if not (sum_pdf.density(probes, point) >= 0).all():
                    return part.name
    return None
