"""Warnings about a finished fit of tagged decays or coherent states."""

from collections.abc import Iterator

import numpy as np

from zemach.autodiff.combinations import dot
from zemach.autodiff.expansion import Expansion
from zemach.core.arrays import Array
from zemach.core.messages import Safe, serious
from zemach.fits.problem import FitProblem
from zemach.fits.tagging_power import taggers_by_name
from zemach.inference.covariance import FitStatus
from zemach.parameters.space import ParameterValues
from zemach.pdfs.flavour.rate import rates_in, taggers_in

#: Two groups of events differ if their means are this many standard deviations apart.
_SIGNIFICANT = 4.0
#: A group needs this many events for the error of its mean.
_ENOUGH = 30
#: An oscillation is seen at five standard deviations if it lowers the NLL by this much.
_SEEN = 12.5
#: Below this Δm/Γ, as for charm, the likelihood has no side minima.
_SLOW = 0.5
#: The mean of the densities at these multiples of Δm has next to no oscillation.
_FASTER = (2.3, 3.1, 4.7, 5.9)


def flavour_warnings(fit_problem: FitProblem, status: FitStatus) -> list[str]:
    """Return the signs that tags, units or efficiencies are not what the model assumes."""
    if not any(rates_in(each.mixture) for each in fit_problem.fit.categories):
        return []
    point = ParameterValues(status.minimisation.values)
    found = [*_mostly_wrong(fit_problem, point), *_unphysical(fit_problem, status)]
    found += _side_minimum(fit_problem, point)
    for index in range(len(fit_problem.data)):
        found += [*_tagged_shares(fit_problem, index, point), *_pooled_signs(fit_problem, index)]
    return list(dict.fromkeys(found))


def _differ(values: Array, weights: Array, first: Array, second: Array) -> bool:
    """Tell whether the weighted means of the values differ between the events of two masks."""
    means, variance = [], 0.0
    for x, w in ((values[mask], weights[mask]) for mask in (first, second)):
        if len(x) < _ENOUGH or w.sum() <= 0:
            return False
        means.append(np.average(x, weights=w))
        variance += np.sum((w * (x - means[-1])) ** 2) / w.sum() ** 2
    return bool((means[0] - means[1]) ** 2 > _SIGNIFICANT**2 * variance > 0)


def _tagged_shares(fit_problem: FitProblem, index: int, point: ParameterValues) -> Iterator[str]:
    """Warn if the tagged events have another composition than the untagged ones."""
    density, data = fit_problem.densities[index], fit_problem.data[index]
    columns = [each.column for each in taggers_in(density.mixture) if not each.always]
    columns = [name for name in dict.fromkeys(columns) if not data.columns[name].all()]
    if not columns or len(density.children) < 2 or density.mixture.per_event:
        return
    parts = np.array([child.density(data.columns, point) for child in density.children])
    parts *= np.array(density.fractions(point))[:, None]
    for name in columns:
        tagged = data.columns[name] != 0
        if any(_differ(each, data.weights, tagged, ~tagged) for each in parts / parts.sum(axis=0)):
            yield Safe(
                serious(
                    f"The components differ in the share of events that '{name}' tags. The fit "
                    "assumes that they do not, whatever their 'efficiency', and so it is biased. "
                    f"Make categories for '{name} != 0' and '{name} == 0', with 'separate' yields."
                )
            )


def _pooled_signs(fit_problem: FitProblem, index: int) -> Iterator[str]:
    """Warn if the accepted sample has another efficiency for each sign of a tag or a charge."""
    category, events = fit_problem.fit.categories[index], fit_problem.events
    region = category.region
    for sample in category.coverage:
        signs = list(filter(events.definition(sample).has, region.signs))
        names = (*region.decay_observables, *signs)
        if not signs:
            continue
        own = [each for each in region.conditions if set(each.names) <= set(names)]
        columns, weights = events.within(sample, names, region.phase_space, own)[0]
        for name in signs:
            masks = columns[name] > 0, columns[name] < 0
            if any(_differ(columns[x], weights, *masks) for x in region.decay_observables):
                yield Safe(
                    serious(
                        f"The efficiency in '{sample}' differs between the signs of '{name}', and "
                        "the fit uses its mean for both. Make a category for each sign, with a "
                        f"cut such as '{name} == 1'."
                    )
                )


def _mostly_wrong(fit_problem: FitProblem, point: ParameterValues) -> Iterator[str]:
    """Warn of a tagger that is more often wrong than right, which reverses every asymmetry."""
    for name, uses in taggers_by_name(fit_problem.fit.categories).items():
        dilution = 0.0
        for index, tagger in uses.items():
            columns, weights = fit_problem.data[index].columns, fit_problem.data[index].weights
            omega = tagger.mistags(columns, point)[0]
            dilution += weights @ ((1 - 2 * omega) * np.abs(columns[tagger.column]))
        if dilution < 0:
            yield Safe(
                serious(
                    f"The tagger '{name}' is more often wrong than right. Check that 'decision' is "
                    "the flavour of the signal, and that 'mistag' is the probability to be wrong."
                )
            )


def _unphysical(fit_problem: FitProblem, status: FitStatus) -> Iterator[str]:
    """Warn if (S, C, A_ΔΓ) is clearly longer than 1, or very long whatever its error."""
    rates = [rate for each in fit_problem.fit.categories for rate in rates_in(each.mixture)]
    for rate in (each for each in rates if any(term.free for term in each.cp_terms)):
        terms = [status.point[each] for each in rate.cp_terms]
        square = status.estimate(Expansion.of(dot(terms, terms), status.point.size), "")
        size = np.sqrt(square.value)
        # The error of the square is 2 · size times that of the size.
        if size > 2 or size * (size - 1) > (square.stat or np.inf):
            yield serious(
                f"In '{rate.name}', S² + C² + A_ΔΓ² is well above 1, which no decay allows. Check "
                "that 'delta_m' is in 1/ps, and the calibration and the resolution."
            )


def _side_minimum(fit_problem: FitProblem, point: ParameterValues) -> Iterator[str]:
    """Warn if Δm floats freely, and fits hardly better than an oscillation that is washed out."""
    parameter_set, likelihood = fit_problem.fit.parameter_set, fit_problem.likelihood
    rates = [rate for each in fit_problem.fit.categories for rate in rates_in(each.mixture)]
    free = set[int]()
    for time in (rate.time for rate in rates):
        if time and time.delta_m and time.width:
            fastest = max(abs(each[time.delta_m]) for each in (point, parameter_set.start()))
            if fastest > _SLOW * point[time.width]:
                free |= time.delta_m.free - time.width.free - parameter_set.constrained.keys()
    for index in sorted(free):
        scales = [np.where(np.arange(len(point.values)) == index, x, 1) for x in _FASTER]
        others, gain = [ParameterValues(point.values * each) for each in scales], 0.0
        for term in likelihood.categories:
            washed_out = np.mean([term.values(each) for each in others], axis=0)
            gain += term.weights @ np.log(np.abs(term.values(point) / washed_out))
        if gain < _SEEN * likelihood.unit:
            yield serious(
                f"No clear oscillation is seen at this '{parameter_set.free[index].name}', so it "
                "may be a side minimum. Start nearer to the true value, or use 'starts'."
            )
