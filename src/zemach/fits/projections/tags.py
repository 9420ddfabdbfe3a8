"""The figures of flavour tags: the asymmetry against the decay time, and each calibration.

Each event is compared with what the model expects of its decisions, given all its other columns.
So the expectation needs no integral, and includes the backgrounds.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import product
from operator import mul
from typing import Any

import numpy as np

from zemach.core.arrays import Array, length, take
from zemach.expressions.parsing import name as variable
from zemach.fits.problem import FitProblem
from zemach.fits.projections.curves import PARTS, centres, running_sum
from zemach.fits.projections.pulls import gaussian_pulls, written
from zemach.fits.tagging_power import taggers_by_name
from zemach.parameters.space import ParameterValues
from zemach.pdfs.assembly import domain_of
from zemach.pdfs.conjugates import SIGNS
from zemach.pdfs.flavour.plot import PairRate
from zemach.pdfs.flavour.rate import FlavourRate, rates_in
from zemach.pdfs.flavour.tagger import Tagger
from zemach.phasespace.binning import bin_of
from zemach.phasespace.quadrature import subdivided

#: The asymmetry is folded onto one period if the range has more periods than this.
_MOST_PERIODS = 4
#: The numbers of bins of an asymmetry, of a folded one, and of a calibration.
_BINS, _FOLDED_BINS, _CALIBRATION_BINS = 30, 12, 10
#: A point with a larger error than this says next to nothing, and is not drawn.
_VAGUE = 0.4
#: A change of ω. The density is linear in ω, so its size does not matter.
_SHIFT = 0.01


def _is_free_in_sign(fit_problem: FitProblem, index: int, taggers: Sequence[Tagger]) -> bool:
    """Tell whether a category has events, and no cut on the signs of these taggers' decisions."""
    conditions = fit_problem.fit.categories[index].region.conditions
    cut = any(each.column in c.names for c in conditions for each in taggers)
    return bool(len(fit_problem.data[index].weights)) and not cut


def _figure(edges: Array, x: Array, sums: Sequence[Array]) -> dict[str, Any]:
    """Return a ratio of sums in bins of x, beside its expectation.

    `sums` has for each event the numerator, its variance, its expectation, and the denominator.
    """
    finer = subdivided(edges, PARTS)
    parts = np.array([np.bincount(bin_of(finer, x), each, len(finer) - 1) for each in sums])
    seen, variance, expected, size = parts.reshape(len(sums), -1, PARTS).sum(axis=2)
    size = np.where((size > 0) & (variance < (_VAGUE * size) ** 2), size, np.nan)
    seen, variance, expected = seen / size, variance / size**2, expected / size
    curve = running_sum(parts[2]) / running_sum(parts[3]) + 0 * size.repeat(PARTS)
    return {
        "edges": edges.tolist(),
        **written(seen, variance, expected, gaussian_pulls(seen, expected, variance)),
        "curves": {"x": centres(edges).tolist(), "averaged": True, "expected": curve.tolist()},
    }


def asymmetries(
    fit_problem: FitProblem, index: int, point: ParameterValues
) -> list[dict[str, Any]]:
    """Return a category's tagged asymmetry against the decay time, if it has tags."""
    rates = rates_in(fit_problem.fit.categories[index].mixture)
    tagged = [rate for rate in rates if rate.time and rate.flavours.groups[0]]
    if not tagged:
        return []
    rate = max(tagged, key=lambda each: bool(each.time and each.time.delta_m))
    if not _is_free_in_sign(fit_problem, index, rate.flavours.groups[0]):
        return []
    events, (_, *final) = fit_problem.data[index].columns, rate.flavours.groups
    if final:
        signs, words = events[final[0][0].column], "The asymmetry of unmixed and mixed events"
    elif (signs := _favoured(fit_problem, index, rate, point)) is not None:
        words = "The asymmetry of favoured and suppressed decays"
    else:
        signs, words = -np.ones(length(events)), "The tagged asymmetry"
    title = f"{words}, corrected for wrong tags, against"
    figure = _asymmetry(fit_problem, index, rate, signs, point) | {"title": title}
    return [figure] if figure["bins"] else []


def _favoured(
    fit_problem: FitProblem, index: int, rate: FlavourRate, point: ParameterValues
) -> Any:
    """Return (|A|² − |Ā|²) / (|A|² + |Ā|²) at each event, or None if no plot tells the flavour."""
    factors = [f for pdf in fit_problem.densities[index].normalised_pdfs() for f in pdf.factors]
    if not rate.amplitudes:
        return None
    pair = next(
        f.pair
        for f in factors
        if isinstance(f, PairRate) and getattr(f.inner, "model", None) is rate.amplitudes.particle
    )
    own, other, *_ = pair.bilinears(fit_problem.data[index].columns, point)
    return None if np.allclose(own, other, atol=0) else (own - other) / (own + other)


def _asymmetry(
    fit_problem: FitProblem, index: int, rate: FlavourRate, signs: Array, point: ParameterValues
) -> dict[str, Any]:
    """Return Σ w D / Σ w D² in bins of time. D is an event's dilution times its sign."""
    assert rate.time is not None
    data, taggers = fit_problem.data[index], rate.flavours.groups[0]
    tagged = np.any([data.columns[each.column] != 0 for each in taggers], axis=0)
    events, weights = rate.flavours.with_fired(take(data.columns, tagged)), data.weights[tagged]
    odds, dilutions = [], []
    for turns in product(SIGNS, repeat=len(taggers)):  # The first are the decisions as they are.
        trial = events | {
            t.column: s * events[t.column] for t, s in zip(taggers, turns, strict=True)
        }
        own, other = reduce(mul, [np.array(each.probabilities(trial, point)) for each in taggers])
        dilutions.append(signs[tagged] * (own - other) / (own + other))
        odds.append(fit_problem.densities[index].density(trial, point))
    shares = odds / np.sum(odds, axis=0)
    mean, square = (np.sum(shares * np.power(dilutions, n), axis=0) for n in (1, 2))
    name, spread = rate.time.column, data.variances[tagged] * np.maximum(square - mean**2, 0)
    x, label = events[name], f"{name} [ps]"
    low, high = domain_of(fit_problem.fit.categories[index].region, {name}).extent(variable(name))
    edges = np.linspace(low, high, _BINS + 1)
    delta_m = abs(point[rate.time.delta_m]) if rate.time.delta_m else 0
    if folded := delta_m * (high - low) > 2 * np.pi * _MOST_PERIODS:
        # The axis is a phase and not a time, as the period would tell a blinded Δm.
        x, label = delta_m * x % (2 * np.pi), f"Δm {name} modulo 2π"
        edges = np.linspace(0, 2 * np.pi, _FOLDED_BINS + 1)
    return _figure(edges, x, [weights * dilutions[0], spread, weights * mean, weights * square]) | {
        "variable": f"{name}_asymmetry",
        "column": f"{name}_phase" if folded else name,
        "label": label,
        "height": "Asymmetry",
    }


def calibrations(fit_problem: FitProblem, point: ParameterValues) -> list[dict[str, Any]]:
    """Return for each tagger the mistag probability that all categories show, in bins of η."""
    found = []
    for name, uses in taggers_by_name(fit_problem.fit.categories).items():
        parts = [
            _mistags(fit_problem, index, tagger, point)
            for index, tagger in uses.items()
            if tagger.columns_in_values() and _is_free_in_sign(fit_problem, index, [tagger])
        ]
        eta, *sums = np.hstack(parts) if parts else [np.empty(0)]
        if not (len(eta) and np.ptp(eta)):
            continue
        edges = np.linspace(
            np.floor(20 * eta.min()), np.ceil(20 * eta.max()), _CALIBRATION_BINS + 1
        )
        figure: dict[str, Any] = _figure(edges / 20, eta, sums) | {
            "variable": f"{name}_calibration",
            "column": f"{name}_mistag",
            "label": f"η of {name}",
            "height": "Mistag probability",
            "title": "The measured mistag probability against",
        }
        found += [figure] if figure["bins"] > 1 else []
    return found


def _mistags(fit_problem: FitProblem, index: int, tagger: Tagger, point: ParameterValues) -> Array:
    """Return η and the `sums` of a figure for each tagged event, as (5, events).

    In each bin, one Newton step from the calibration measures ω.
    """
    data, density = fit_problem.data[index], fit_problem.densities[index]
    tagged = data.columns[tagger.column] != 0
    events, weights = take(data.columns, tagged), data.weights[tagged]
    own = density.density(events, point)
    other = density.density(events | {tagger.column: -events[tagger.column]}, point)
    shifted = density.density(events | {tagger.shift: np.full(len(weights), _SHIFT)}, point)
    slope = (shifted - own) / _SHIFT
    information = np.divide(slope**2, own * other, out=np.zeros(len(own)), where=own * other > 0)
    expected = weights * information * tagger.mistags(events, point)[0]
    eta = np.broadcast_to(tagger.estimate(events, point), len(weights))
    variance = data.variances[tagged] * information
    return np.array(
        [eta, expected + weights * slope / own, variance, expected, weights * information]
    )
