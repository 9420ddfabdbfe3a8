"""Searches for a small signal, and their limits worked out without the package."""

from functools import cache

import numpy as np
from helpers import free, gaussian, write
from scipy import optimize, stats

FLAT = {"type": "uniform", "of": "m"}
MEAN, SIGMA = 0.5, 0.03


def masses(signal, background, seed=1):
    rng = np.random.default_rng(seed)
    return np.append(rng.normal(MEAN, SIGMA, signal), rng.random(background))


def search(m, signal=None, background=None, fit=None, **limit):
    """The sections of a limit on a peak over a flat background, with masses in [0, 1]."""
    components = {
        "signal": {"model": "peak", "yield": signal or free(5, min=0)},
        "background": {"model": "flat", "yield": background or free(max(len(m), 1), min=0)},
    }
    given = {key: value for key, value in limit.items() if value is not None}
    own = {"data": "data", "ranges": {"m": [0, 1]}, "components": components}
    return {
        "samples": {"data": write("data", m=np.asarray(m, dtype=float))},
        "models": {"peak": gaussian(MEAN, SIGMA), "flat": FLAT},
        "fits": {"fit": own | (fit or {})},
        "limits": {"limit": {"fit": "fit", "of": "signal.yield"} | given},
    }


def counting(seen, background, **limit):
    """The sections of a limit from one count, over a background that is known."""
    sections = search(np.linspace(0.1, 0.9, seen), background=background, **limit)
    sections["fits"]["fit"]["components"]["signal"]["model"] = "flat"
    del sections["models"]["peak"]
    return sections


class PlainSearch:
    """The profile likelihood of `search` by SciPy. The signal is s exp(relative ν)."""

    def __init__(self, m, weights=1.0, relative=0.0):
        self._peak, self._weights = stats.norm.pdf(m, MEAN, SIGMA), weights * np.ones(len(m))
        self._relative = relative
        self.profile = cache(self._profile)

    def _profile(self, s):
        def nll(x):
            signal = s * np.exp(self._relative * x[1])
            logs = self._weights @ np.log(signal * self._peak + x[0])
            return signal + x[0] - logs + x[1] ** 2 / 2

        start = [self._weights.sum(), 0]
        return optimize.minimize(nll, start, bounds=[(1, None), (-9, 9)], tol=1e-13).fun

    @property
    def best(self):
        found = optimize.minimize_scalar(self.profile, bounds=(0, 300), method="bounded").x
        return min([0.0, found], key=self.profile)

    def ratio(self, s):
        return 2 * (self.profile(s) - self.profile(self.best))

    def asimov(self):
        m = (np.arange(2000) + 0.5) / 2000
        return PlainSearch(m, self._weights.sum() / 2000, self._relative)

    def cls_limit(self, level):
        """The observed limit by the formulas of arXiv:1007.1727 for q̃."""
        asimov, best = self.asimov(), self.best

        def excess(s):
            q, a = self.ratio(s), np.sqrt(asimov.ratio(s))
            below = np.sqrt(q) if q <= a * a else (q + a * a) / (2 * a)
            return stats.norm.sf(below) / stats.norm.sf(below - a) - (1 - level)

        return optimize.brentq(excess, best + 1, best + 100, xtol=1e-3)

    def expected_limit(self, level, sigmas):
        needed = sigmas + stats.norm.isf((1 - level) * stats.norm.cdf(sigmas))
        asimov = self.asimov()
        return optimize.brentq(lambda s: asimov.ratio(s) - needed**2, 0.1, 200, xtol=1e-3)
