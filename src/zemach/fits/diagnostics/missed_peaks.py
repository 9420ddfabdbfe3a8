"""Checks that a peak with a free position has not settled on the wrong events.

From a poor start a peak stays on the nearest fluctuation, with errors that look fine. So the data
are searched for an excess over the fitted model, and the fit is repeated with the peak started
there. The result itself is never replaced, as a local fit of one bump may be what is meant.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.core.messages import Safe
from zemach.fits.diagnostics.peak_positions import PeakPosition, find_position
from zemach.fits.problem import TOO_ROUGH, FitProblem
from zemach.inference.coordinates import Coordinates
from zemach.inference.covariance import FitStatus, estimate_covariance
from zemach.inference.minima import minimise
from zemach.parameters.space import ParameterValues, Quantity
from zemach.phasespace.breakpoints import on
from zemach.phasespace.interval import Interval

#: The histogram that is searched has bins of half the peak's starting width, within these numbers.
_FEWEST_BINS, _MOST_BINS = 40, 400
#: The widths of the windows in which an excess is looked for, in bins.
_WINDOWS = (2, 4, 7, 12)
#: An excess is tried if it has half the significance of the fitted peak, within these bounds.
_LEAST_EXCESS, _CLEAR_EXCESS = 2.0, 4.0
_MOST_REFITS = 3
#: A refit counts as a peak if its yield or fraction is this many errors above zero.
_REAL_PEAK = 2.5
#: It must be deeper than the fit by this much in NLL.
_DEEPER = 0.5
#: A shape whose width is below this share of the range is not meant to leave the range.
_NARROW = 0.1


@dataclass
class _Peak:
    component: str
    weight: Quantity  # its yield or fraction
    line: Interval
    position: PeakPosition
    categories: list[int]

    @property
    def told(self) -> list[int]:
        """The free parameters that a message about this peak tells of: its position and size."""
        return sorted({self.position.parameter, *self.weight.free})

    def is_inside(self, values: Array) -> bool:
        low, high = self.line.span
        return low <= self.position.centre(values) <= high

    def significance(self, verdict: FitStatus) -> float:
        """Its yield or fraction over the error; 0 if the fit or the peak is not sound."""
        if verdict.problems or not self.is_inside(verdict.stop.values):
            return 0.0
        estimate = verdict.estimate(verdict.point.expand(self.weight), "")
        return estimate.value / estimate.stat if estimate.stat else np.inf


class _Excess(NamedTuple):
    significance: float
    centre: float
    share: float  # of all events
    peak: _Peak


def check_peaks(engine: FitProblem, verdict: FitStatus) -> list[str]:
    """Return warnings about peaks that have missed a larger excess, or are peaks no more."""
    if not verdict.stop.nll.finite:
        return []
    start = engine.start()
    peaks = _find_peaks(engine, start)
    excesses = [each for peak in peaks for each in _find_excesses(engine, verdict, peak, start)]
    excesses.sort(key=lambda excess: -excess.significance)
    better = []
    for excess in excesses[:_MOST_REFITS]:
        other, peak = _refit(engine, _moved_start(engine, start, excess)), excess.peak
        if other is not None and _is_better(other, verdict, peak, engine.likelihood.unit):
            better.append((other, peak))
    names = [parameter.name for parameter in engine.fit.space.free]
    if better:
        other, peak = min(better, key=lambda pair: pair[0].stop.nll.value)
        name, gain = names[peak.position.parameter], verdict.stop.nll.value - other.stop.nll.value
        lower = f", and the NLL is lower by {gain:.1f}" if gain > 0.05 else ""
        return [
            Safe(
                f"The fit may have missed the peak: '{peak.component}' finds one at '{name}' = "
                f"{other.stop.values[peak.position.parameter]:.6g}{lower}. Start there. If the fit "
                f"is meant to be local, give '{name}' a 'min' and a 'max'.",
                about=[names[index] for index in peak.told],
            )
        ]
    return [
        Safe(
            f"The peak of '{peak.component}' has {change}, so it describes no peak in the data. "
            f"Start '{names[peak.position.parameter]}' at the peak, or fix it if there may be no "
            "signal.",
            about=[names[index] for index in peak.told],
        )
        for peak in peaks
        if (change := _describe_loss(peak, start, verdict))
    ]


def _describe_loss(peak: _Peak, start: Array, verdict: FitStatus) -> str | None:
    """Say how what started as a peak in the range has stopped being one, if it has."""
    end, narrow = verdict.stop.values, peak.position.width < _NARROW * np.ptp(peak.line.span)
    if narrow and peak.is_inside(start) and not peak.is_inside(end):
        return f"moved out of the range of '{peak.line.name}'"
    if (
        not verdict.problems
        and ParameterValues(end)[peak.weight] < 0 <= ParameterValues(start)[peak.weight]
    ):
        return "turned into a dip with a free position"
    return None


def _find_peaks(engine: FitProblem, start: Array) -> list[_Peak]:
    """Where one parameter moves several components, the largest at the start stands for them."""
    found, point = dict[tuple[int, Interval], _Peak](), ParameterValues(start)
    for number, density in enumerate(engine.densities):
        for blend in (each for each in density.blends() if len(each.children) > 1):
            members = zip(blend.mix.parts, blend.children, strict=True)
            for part, child in sorted(members, key=lambda pair: -point[pair[0].weight]):
                for leaf in child.leaves():
                    position = find_position(leaf, engine.fit.space, start)
                    if position is not None and isinstance(leaf.domain, Interval):
                        new = _Peak(part.name, part.weight, leaf.domain, position, [])
                        peak = found.setdefault((position.parameter, leaf.domain), new)
                        if number not in peak.categories:
                            peak.categories.append(number)
    return list(found.values())


def _find_excesses(
    engine: FitProblem, verdict: FitStatus, peak: _Peak, start: Array
) -> list[_Excess]:
    """List the places, within the parameter's limits, where the peak might fit better."""
    edges, seen, expected, unit = _histograms(engine, ParameterValues(verdict.stop.values), peak)
    if not np.isfinite(expected).all() or (expected < 0).any():
        # The fit is of no use as a reference, so the data are compared with the start.
        edges, seen, expected, unit = _histograms(engine, ParameterValues(start), peak)
    windows = [(i, i + n) for n in _WINDOWS for i in range(len(seen) - n + 1)]
    first, last = np.array(windows, dtype=int).reshape(-1, 2).T
    n, mu = (np.append(0, np.cumsum(counts)) / unit for counts in (seen, expected))
    n, mu = n[last] - n[first], np.maximum(mu[last] - mu[first], 1e-9)
    n = np.maximum(n, mu)
    sigmas = np.sqrt(np.maximum(2 * (n * np.log(n / mu) - n + mu), 0))
    centres, free = (edges[first] + edges[last]) / 2, engine.fit.space.free[peak.position.parameter]
    wanted = peak.position.parameter_for(centres)
    sigmas[(wanted <= max(free.low, free.floor)) | (wanted >= free.high)] = 0
    least = np.clip(peak.significance(verdict) / 2, _LEAST_EXCESS, _CLEAR_EXCESS)
    found = list[_Excess]()
    while len(found) < _MOST_REFITS and sigmas.max(initial=0) > least:
        best = int(np.argmax(sigmas))
        share = (n[best] - mu[best]) * unit / seen.sum()
        found.append(_Excess(float(sigmas[best]), float(centres[best]), float(share), peak))
        least = max(least, sigmas[best] / 2)
        sigmas[(first <= last[best]) & (last >= first[best])] = 0
    return found


@np.errstate(all="ignore")
def _histograms(
    engine: FitProblem, point: ParameterValues, peak: _Peak
) -> tuple[Array, Array, Array, float]:
    """Return the edges, the sums of weights seen and expected, and the weight of one event."""
    name, (low, high) = peak.line.name, peak.line.span
    count = np.clip(2 * (high - low) / peak.position.width, _FEWEST_BINS, _MOST_BINS)
    edges = np.linspace(low, high, int(count) + 1)
    for number in peak.categories:
        category, given = engine.fit.categories[number], engine.data[number].edges
        if category.counts and given:
            edges = given[list(category.region.observables).index(name)]
    seen, expected = np.zeros((2, len(edges) - 1))
    for number in peak.categories:
        data, kept = engine.data[number], engine.fit.categories[number].kept
        seen += np.histogram(data.columns[name], edges, weights=data.weights)[0]
        try:
            clouds = engine.densities[number].clouds(point, name, [on(name, edges, True)], kept)
        except InputError:  # the fit has run off to where the model cannot be integrated
            return edges, seen, expected * np.nan, engine.likelihood.unit
        shape = sum(np.histogram(c.columns[name], edges, weights=c.weights)[0] for c in clouds)
        expected += shape * data.weights.sum() / np.sum(shape)
    return edges, seen, expected, engine.likelihood.unit


def _moved_start(engine: FitProblem, start: Array, excess: _Excess) -> Array:
    """Return the file's start, with the peak on the excess and of about its size."""
    peak, moved, point = excess.peak, start.copy(), ParameterValues(start)
    moved[peak.position.parameter] = peak.position.parameter_for(excess.centre)
    weights = [part.weight for part in engine.densities[peak.categories[0]].mix.parts]
    total = sum(point[weight] for weight in weights)
    if peak.weight in weights and peak.weight.index is not None and point[peak.weight] < total:
        rest = (1 - excess.share) * total / (total - point[peak.weight])
        moved[[weight.index for weight in weights if weight.index is not None]] *= rest
        moved[peak.weight.index] = excess.share * total
    box = Coordinates(engine.fit.space, [])
    return np.where((box.low < moved) & (moved < box.high), moved, start)


def _refit(engine: FitProblem, moved: Array) -> FitStatus | None:
    try:
        if engine.error(ParameterValues(moved)) > TOO_ROUGH:
            engine = FitProblem(engine.fit, engine.events, [ParameterValues(moved)], engine.data)
        stop = minimise(engine.likelihood, moved, fallback=False)
    except InputError:  # the model cannot be integrated there
        return None
    return estimate_covariance(engine.likelihood, stop) if stop.converged else None


def _is_better(other: FitStatus, verdict: FitStatus, peak: _Peak, unit: float) -> bool:
    if peak.significance(other) < _REAL_PEAK:
        return False
    if other.stop.nll.value < verdict.stop.nll.value - _DEEPER * unit:
        return True
    # A fit that has found no peak at all can reach a lower NLL in ways that mean nothing.
    moved = peak.position.centre(other.stop.values) - peak.position.centre(verdict.stop.values)
    return peak.significance(verdict) <= 0 and abs(moved) > peak.position.width
