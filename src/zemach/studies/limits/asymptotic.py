"""Limits from the profile likelihood alone: the asymptotic formulas, and the Bayesian integral.

The formulas are those of Cowan, Cranmer, Gross and Vitells, Eur. Phys. J. C 71 (2011) 1554.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from statistics import NormalDist

import numpy as np

from zemach.core.arrays import Array
from zemach.core.messages import Safe
from zemach.inference.chi2 import log_tail
from zemach.studies.limits.asimov import asimov_likelihood, relative_change
from zemach.studies.limits.hypotheses import LikelihoodRatio
from zemach.studies.limits.quantity import not_rising
from zemach.studies.limits.record import BANDS, NoLimitError

#: The profile is worked out in steps of about this many standard deviations. Far from the best fit,
#: a step is this share of the distance from there.
_STEP, _FAR_STEP, _MOST_STEPS = 0.5, 0.12, 90
#: It has stopped rising if it is still too low this many errors above the best value.
_FARTHEST = 1000
#: A ratio below this shows a deeper minimum than the best fit's.
_DEEPER = -0.02
#: The posterior is integrated out to this many standard deviations.
_POSTERIOR_REACH = 4.5
_FINE, _DRAWN = 4001, 81


class ProfileCurve:
    """−2 ln λ as a smooth function of r, which is worked out only as far as it is needed."""

    def __init__(self, ratio: LikelihoodRatio) -> None:
        self.ratio, self._points = ratio, {ratio.r: 0.0}

    @property
    def span(self) -> tuple[float, float]:
        """The lowest and the highest r at which it is known."""
        return min(self._points), max(self._points)

    def extend(self, side: int, enough: Callable[[float, float], object]) -> None:
        """Add points above (+1) or below (−1) the best fit, until `enough(r, −2 ln λ)` holds."""
        ratio, own = self.ratio, self.ratio.hypotheses
        for _ in range(_MOST_STEPS):
            last, *inner = sorted(self._points, reverse=side > 0)
            if (last != ratio.r and enough(last, self._points[last])) or (side < 0 and last == 0):
                return
            step = _STEP * own.error / 2
            if last != ratio.r:
                far, near = math.sqrt(self._points[last]), math.sqrt(self._points[inner[0]])
                wanted = max(_STEP, _FAR_STEP * far)
                step = abs(last - inner[0]) * min(wanted / max(far - near, 1e-9), 2)
            r = last + step if side > 0 else max(last - step, last / 2) * (last > 0.02 * own.error)
            if r - max(ratio.r, own.ends[0]) > _FARTHEST * own.error or (
                side > 0 and ratio.is_held(r)
            ):
                break
            if (found := ratio(r)) < _DEEPER:
                raise NoLimitError(
                    Safe(
                        f"There is no limit, as the profile of '{own.name}' goes below the fit's "
                        "minimum, so that is not the deepest. Use 'starts'."
                    )
                )
            if found == np.inf:
                return
            self._points[r] = max(found, 0.0)
        raise NoLimitError(not_rising(own.name))

    def reach(self, r: float) -> None:
        """Make the curve known up to r."""
        self.extend(1, lambda last, _: last >= r)

    def __call__(self, r: Array | float) -> Array:
        from scipy.interpolate import CubicSpline

        known, values = np.array(sorted(self._points.items())).T
        return np.maximum(CubicSpline(known, values)(r), 0)


def asimov_ratio(observed: LikelihoodRatio) -> LikelihoodRatio:
    """Return the ratio of Asimov data, which follow the best fit without a signal.

    The signal keeps its fitted shape. A free one could turn into that of the background.
    """
    own, truth = observed.hypotheses, observed.truth(0.0).copy()
    phases = own.box.parameter_set.coefficients_only() if own.is_radius else []
    shape = [index for index in observed.idle_without_signal() if index not in phases]
    truth[shape] = observed.best.parameters[shape]
    likelihood, tilt = asimov_likelihood(own.fit_problem, truth, own.box)
    return LikelihoodRatio(own, likelihood, truth, 0.0, tilt=tilt, fixed=shape)


class Asymptotics:
    """The asymptotic distributions of the likelihood ratio of one fit."""

    def __init__(self, observed: LikelihoodRatio, level: float) -> None:
        self._own, self._size = observed.hypotheses, 1 - level
        self.observed = ProfileCurve(observed)

    @cached_property
    def _asimov(self) -> ProfileCurve:
        return ProfileCurve(asimov_ratio(self.observed.ratio))

    def _distances(self, r: Array | float) -> tuple[Array, Array]:
        """Return by how many standard deviations the data lie below r, and r above zero."""
        self._asimov.reach(float(np.max(r)))
        q, expected = (
            self.observed(r) * (r > self.observed.ratio.r),
            np.maximum(self._asimov(r), 1e-300),
        )
        return np.where(
            q <= expected, np.sqrt(q), (q + expected) / (2 * np.sqrt(expected))
        ), np.sqrt(expected)

    def cls(self, r: Array | float) -> Array:
        """Return the observed CLs for the test statistic q̃."""
        from scipy.special import log_ndtr

        below, above = self._distances(r)
        return np.exp(log_ndtr(-below) - log_ndtr(above - below))

    def expected_cls(self, r: Array | float, sigmas: int) -> Array:
        """Return CLs for a background that fluctuates upwards by this many standard deviations."""
        from scipy.special import ndtr

        return ndtr(sigmas - np.sqrt(self._asimov(r))) / ndtr(sigmas)

    def unified(self, r: Array | float) -> Array:
        """Return the p-value of the two-sided test statistic t̃."""
        from scipy.special import ndtr

        self._asimov.reach(float(np.max(r)))
        t, expected = self.observed(r), np.maximum(self._asimov(r), 1e-300)
        other = np.where(t <= expected, np.sqrt(t), (t + expected) / (2 * np.sqrt(expected)))
        return np.where((r == 0) & (t < 1e-6), 1.0, ndtr(-np.sqrt(t)) + ndtr(-other))

    def _crossing(self, p: Callable[[Array], Array], inside: float, outside: float) -> float:
        r = np.linspace(inside, outside, _FINE)
        excess = p(r) - self._size
        if (last := np.flatnonzero(~(excess <= 0)).max(initial=0)) == len(r) - 1:
            return outside
        return float(np.interp(0, excess[[last + 1, last]], r[[last + 1, last]]))

    def cls_limits(self) -> tuple[dict[str, float], list[str]]:
        """Return r at the observed and the expected limits, and a warning if one is missing."""
        self.observed.extend(1, lambda r, _: self.cls(r) < self._size / 1.5)
        found = {"upper": self._crossing(self.cls, 1e-6 * self._own.error, self.observed.span[1])}
        with suppress(NoLimitError):
            for name, sigmas in BANDS.items():
                needed = sigmas - NormalDist().inv_cdf(self._size * NormalDist().cdf(sigmas))
                self._asimov.extend(1, lambda _, q, z=needed: q > z * z)  # type: ignore[misc]
                found[name] = self._crossing(
                    partial(self.expected_cls, sigmas=sigmas), 0, self._asimov.span[1]
                )
        missing = [name for name in BANDS if name not in found]
        return found, [
            Safe(f"The NLL stops rising before '{name}' is reached, so that is left out.")
            for name in missing[:1]
        ]

    def cls_curve(self, top: float) -> dict[str, Array]:
        """Return the observed and the expected CLs at values of r up to about `top`."""
        with suppress(NoLimitError):
            self.observed.reach(top)
        r = np.linspace(0, min(top, self.observed.span[1], self._asimov.span[1]), _DRAWN)[1:]
        bands = {name: self.expected_cls(r, sigmas) for name, sigmas in BANDS.items()}
        return {"values": r, "observed": self.cls(r), **bands}

    def unified_interval(self) -> tuple[dict[str, float], dict[str, Array]]:
        """Return r at the ends of the interval of Feldman and Cousins, and the p-value's curve."""
        curve, best = self.observed, self.observed.ratio.r
        for side in (1, -1):
            curve.extend(side, lambda r, _: self.unified(r) < self._size / 3)
        lower, upper = (self._crossing(self.unified, best, end) for end in curve.span)
        r = np.linspace(*curve.span, _DRAWN)
        return {"lower": lower, "upper": upper}, {"values": r, "observed": self.unified(r)}

    def background_events(self, r: float) -> float:
        """Return the number of background events that a signal of size r must be told from.

        It is that of a counting experiment whose test statistic is as skewed.
        """
        ratio = self._asimov.ratio
        weights = np.concatenate([term.weights for term in ratio.likelihood.categories])
        change = relative_change(ratio.likelihood, *(ratio.fit_at(x).parameters for x in (0.0, r)))
        if not change.any():
            return 0.0
        return float(
            self._own.scale * (weights @ change**2) ** 3 / (weights @ abs(change) ** 3) ** 2
        )


def log_p0(observed: LikelihoodRatio) -> float:
    """Return the logarithm of the asymptotic probability of so large a signal from background."""
    own, q = observed.hypotheses, observed.excess()
    if q == np.inf:
        return -np.inf
    if parts := own.parts:  # Each part is above zero in half of all experiments.
        terms = [math.log(math.comb(parts, k)) + log_tail(q, k) for k in range(1, parts + 1)]
        return float(np.logaddexp.reduce(terms)) - parts * math.log(2)
    # A coefficient can leave zero in more than one direction, and each gives an excess.
    return log_tail(q, own.directions) if own.directions else log_tail(q, 1) - math.log(2)


def bayesian(observed: LikelihoodRatio, level: float) -> tuple[float, dict[str, Array]]:
    """Return r at the upper limit for a flat prior in the quantity, and the posterior's curve."""
    curve, own = ProfileCurve(observed), observed.hypotheses
    for side in (1, -1):
        curve.extend(side, lambda _, q: q > _POSTERIOR_REACH**2)
    r = np.linspace(*curve.span, _FINE)
    heights = np.exp(-curve(r) / 2)
    below = np.append(0, np.cumsum((heights[1:] + heights[:-1]) / 2 * np.diff(own.value(r))))
    every = slice(None, None, _FINE // (_DRAWN - 1))
    return float(np.interp(level * below[-1], below, r)), {
        "values": r[every],
        "observed": heights[every] / below[-1],
    }
