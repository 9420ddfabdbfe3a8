"""The results of a fit as functions of its parameters, and their estimates at the minimum."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.core.arrays import Array, wrap
from zemach.core.errors import InputError, at
from zemach.fits.bound import BoundFit
from zemach.fits.categories.category import Category
from zemach.fits.categories.together import TOTAL
from zemach.fits.data import FitData
from zemach.fits.tagging_power import power, tagging_powers
from zemach.inference.covariance import FitStatus
from zemach.parameters.kinds import ResultKind
from zemach.parameters.space import Estimate, ParameterValues, Quantity
from zemach.parameters.specs import joined
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.results import ComputesResults, Linearised

#: A result as a function of the parameters.
Result: TypeAlias = Callable[[ParameterValues], Expansion]
#: An error below this share of its value is only rounding, as for a single component's fraction.
ROUNDING = 1e-14


def result_functions(
    fit: BoundFit,
    densities: Sequence[SumPdf],
    pairs: Sequence[Sequence[SumPdf]],
    data: Sequence[FitData],
) -> dict[str, Result]:
    """Return every result as a function of the parameters, without the fit's name in front.

    `densities` and `data` have an entry for each category, and `pairs` for each pair of charges.
    """
    found: dict[str, Result] = {
        name: partial(ParameterValues.expand, quantity=quantity)
        for name, (quantity, _) in fit.parameter_set.reported.items()
    }
    for (category, _), pair in zip(fit.pairs, pairs, strict=True):
        for model in category.decay_models:
            own, other = (reporting_factors(each).get(model.name) for each in pair)
            if own is None or other is None:
                raise InputError(f"both charges must have '{model.name}'.", category.place)
            together = Quantity(partial(_expanded, partial(own.cp_results, other)))
            for index, name in enumerate(model.cp_results()):
                found[fit.of_both(category, name)] = partial(_picked, together, index)
    for name, (category, index, kind) in fit.of_one_charge.items():
        density = densities[[c.name for c in fit.categories].index(category.name)]
        found[name] = partial(_of_one_charge, density, index, kind)
    for category, density in zip(fit.categories, densities, strict=True):
        groups = [
            (model.results(), partial(_expanded, reporting_factors(density)[model.name].results))
            for model in category.decay_models
        ]
        groups += [
            (
                m.conjugate_results(),
                partial(_expanded, reporting_factors(density)[m.name].conjugate_results),
            )
            for m in category.decay_models
        ]
        groups += [
            (category.window_results(window), partial(_window, fit, category, density, window))
            for window in category.windows
        ]
        for names, compute in groups:
            together = Quantity(compute)
            for index, name in enumerate(names):
                found[joined(category.name, name)] = partial(_picked, together, index)
    first = fit.categories[0].name
    for model in fit.shared_models:
        shared = model.results() | model.conjugate_results()
        found |= {name: found[joined(first, name)] for name in shared}
    for name, uses in tagging_powers(fit.categories).items():
        found[name] = partial(power, uses, data)
    for (window, part), categories in fit.total_windows.items():
        yields = [
            (each.name, found[joined(c.name, window, each.name, "yield")])
            for c in categories
            for each in c.mixture.components
        ]
        own_yields = [function for name, function in yields if name == part]
        found[joined(TOTAL, window, part, "yield")] = partial(_summed, own_yields, [])
        found[joined(TOTAL, window, part, "fraction")] = partial(
            _summed, own_yields, [function for _, function in yields]
        )
    return found


def results_of_parts(
    fit: BoundFit, densities: Sequence[SumPdf], point: ParameterValues
) -> dict[str, Array]:
    """Return the models' own results from each part of their Sobol samples, if any."""
    found = dict[str, Array]()
    for category, density in zip(fit.categories, densities, strict=True):
        for factor in reporting_factors(density).values():
            for name, parts in factor.results_of_parts(point).items():
                found[joined(category.name, name)] = parts
                found.setdefault(name, parts)
    return found


def phase_names(fit: BoundFit) -> set[str]:
    """Return the names of the results that are angles, without the fit's name."""
    parameter_set = fit.parameter_set
    own = {
        free.name
        for free, turns in zip(parameter_set.free, parameter_set.periodic(), strict=True)
        if turns
    }
    return own | {name for name, kind in fit.kinds.items() if kind == ResultKind.PHASE}


def dependence(results: Mapping[str, Result], status: FitStatus) -> dict[str, list[int]]:
    """Return, for each result, the indices of the free parameters that move it."""
    with np.errstate(all="ignore"):
        slopes = {name: result(status.point).gradient for name, result in results.items()}
    return {name: np.flatnonzero(slope).tolist() for name, slope in slopes.items()}


def estimates(
    fit: BoundFit, results: Mapping[str, Result], status: FitStatus, simulation: Array | None
) -> dict[str, Estimate]:
    """Return every result with its errors, by its name without the fit's name.

    `simulation` is a matrix L, where L Lᵀ is the covariance that the accepted samples cause.
    """
    found, phases = {}, phase_names(fit)
    with np.errstate(all="ignore"):  # a phase has no slope where its magnitude is zero
        for name, function in results.items():
            result = function(status.point)
            shifts, syst = status.estimate(result, f"fits.{fit.name}").shifts, {}
            if 0 < (Estimate(0.0, shifts).stat or 0) < ROUNDING * abs(result.value):
                shifts = {source: [0.0] * len(moves) for source, moves in (shifts or {}).items()}
            if shifts and simulation is not None:
                syst[f"{fit.name}.accepted"] = (result.gradient @ simulation).tolist()
            value = wrap(result.value) if name in phases else result.value
            found[name] = Estimate(float(value), shifts, syst, kind=fit.kinds[name])
    return found


def reporting_factors(density: SumPdf) -> dict[str, ComputesResults]:
    """Return the factors whose own results the fit reports, by the names of their models."""
    factors = [factor.inner for pdf in density.normalised_pdfs() for factor in pdf.factors]
    own = [f for f in factors if isinstance(f, ComputesResults) and not f.model.borrowed]
    return {factor.model.name: factor for factor in own}


def _window(
    fit: BoundFit, category: Category, density: SumPdf, window: str, point: ParameterValues
) -> list[Expansion]:
    """Return each component's yield (in an extended fit) and its fraction in one window."""
    with at(*fit.place, "windows", window):
        contents = density.contents(point, category.windows[window])
    scale = total(contents).reciprocal()
    return [form for c in contents for form in ([c] * density.extended + [c * scale])]


def _expanded(
    compute: Callable[[ParameterValues], dict[str, Linearised]], point: ParameterValues
) -> list[Expansion]:
    """Return the results of `compute` as expansions whose second derivatives are zero.

    Only a profile would use the second derivatives, and only to converge faster.
    """
    flat = np.zeros((point.size, point.size))
    return [Expansion(*linear, flat) for linear in compute(point).values()]


def _of_one_charge(
    density: SumPdf, index: int, kind: ResultKind, point: ParameterValues
) -> Expansion:
    """Return a component's yield, or its fraction, among the events of one charge."""
    yields = density.weights(point)
    return yields[index] if kind == ResultKind.YIELD else yields[index] * total(yields).reciprocal()


def _summed(parts: Sequence[Result], whole: Sequence[Result], point: ParameterValues) -> Expansion:
    """Return the sum of some results, divided by that of the results in `whole` if it has any."""
    summed = total([part(point) for part in parts])
    return summed * total([each(point) for each in whole]).reciprocal() if whole else summed


def _picked(together: Quantity, index: int, point: ParameterValues) -> Expansion:
    return point[together][index]
