"""Limits from toys: the p-value of each tested value, and where it crosses the level."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from statistics import NormalDist
from typing import TypeAlias

import numpy as np

from zemach.core.arrays import Array
from zemach.core.messages import Safe
from zemach.studies.limits.ensemble import LimitToys, ToyBatch
from zemach.studies.limits.hypotheses import LikelihoodRatio
from zemach.studies.limits.quantity import not_rising
from zemach.studies.limits.record import BANDS, NoLimitError

#: Runs batches of toys, unless an earlier run has, and returns what each gives.
ToyRunner: TypeAlias = Callable[[LimitToys, Sequence[ToyBatch]], list[list[list[float]]]]

#: Two ratios count as equal within this, as those of toys with the same count of events must.
TIE = 1e-3
#: The ratio of two neighbours among the first tested values.
_SPACING = 1.3
#: An end is found when the values on its two sides are within this share of the upper limit.
_BRACKET = 0.04
_MOST_ROUNDS = 10
#: The share of the toys that may fail, and the fewest toys that a CLb may rest on.
_MOST_FAILED, _FEWEST_TOYS = 0.01, 5


def batches(
    toys: LimitToys,
    r: float,
    truth: Array,
    count: int,
    tested: Sequence[float],
    rivals: Sequence[Array] = (),
) -> list[ToyBatch]:
    """Return the batches that make up `count` toys."""
    sizes = [min(toys.batch_size, count - done) for done in range(0, count, toys.batch_size)]
    own, *others = (tuple(each.tolist()) for each in (truth, *rivals))
    return [ToyBatch(r, own, i, size, tuple(tested), tuple(others)) for i, size in enumerate(sizes)]


def successful(ratios: Array) -> Array:
    """Return the rows of the toys whose fits all converged. Too many failures end the limit."""
    failed = np.isnan(ratios).any(axis=1)
    if failed.mean() > _MOST_FAILED:
        raise NoLimitError(
            Safe(
                f"There is no limit, as the fits of more than {_MOST_FAILED:.0%} of the toys fail. "
                "Give each yield 'min: 0', and limits or constraints to the parameters of shapes."
            )
        )
    return ratios[~failed]


class _PooledToys:
    """The toys with and without the signal of one tested value, as rows of a ratio and a share.

    Every toy counts for both hypotheses, in proportion to their likelihoods. Toys without signal
    then fill the tail of those with signal, where few of these lie.
    """

    def __init__(self, with_signal: Array, without: Array) -> None:
        self.without = np.maximum(without[:, 0], 0)
        self._q = np.append(np.maximum(with_signal[:, 0], 0), self.without)
        self._signal = np.append(with_signal[:, 1], 1 - without[:, 1])

    def typical(self, sigmas: int) -> float:
        """Return q̃ for a background that fluctuates upwards by this many standard deviations."""
        return float(np.quantile(self.without, NormalDist().cdf(-sigmas), method="nearest"))

    def cls(self, q: float) -> tuple[float, float]:
        """Return CLs for this q̃, and its error. Both are NaN if no background is so low."""
        signal = self._signal[self._q >= q - TIE]
        if not (background := np.sum(1 - signal)):
            return np.nan, np.nan
        ratio = signal.sum() / background
        return min(ratio, 1.0), float(np.linalg.norm(signal - ratio * (1 - signal)) / background)


class ToyInversion:
    """The distributions of the likelihood ratio in toys, at the values of r tested so far."""

    def __init__(
        self, observed: LikelihoodRatio, level: float, count: int, toys: LimitToys, run: ToyRunner
    ) -> None:
        self._observed, self._size, self._count = observed, 1 - level, count
        self._toys, self._run = toys, run
        #: For each r, the signed ratios in toys that have this r.
        self._with_signal = dict[float, Array]()
        self._pooled = dict[float, _PooledToys]()
        self._truth = cache(observed.truth)
        self.failed = 0

    def _test(self, values: Iterable[float], background: bool) -> None:
        """Run toys for these values, and if `background`, test toys without signal for them too."""
        # Rounded values give the same toys again, whatever the last digits of the data's fits are.
        new = sorted({float(f"{r:.4g}") for r in values} - self._with_signal.keys())
        if any(r > self._observed.r and self._observed.is_held(r) for r in new):
            raise NoLimitError(not_rising(self._observed.hypotheses.name))
        jobs = [(r, [r], [0.0] * background) for r in new if r or not background]
        jobs += [(0.0, new, new)] * background
        groups = [
            batches(
                self._toys, r, self._truth(r), self._count, tested, list(map(self._truth, rivals))
            )
            for r, tested, rivals in jobs
        ]
        results, rows = iter(self._run(self._toys, [b for group in groups for b in group])), {}
        for (r, tested, _), group in zip(jobs, groups, strict=True):
            rows[r] = successful(np.vstack([np.array(next(results), dtype=float) for _ in group]))
            self.failed += self._count - len(rows[r])
            if r in tested:
                self._with_signal[r] = rows[r][:, tested.index(r)]
        for index, r in enumerate(new if background else ()):
            without = rows[0.0][:, [index, len(new) + index]]
            self._pooled[r] = _PooledToys(rows[r] if r else without, without)

    def _upper_statistic(self, r: float) -> float:
        return max(self._observed(r), 0.0) * (r > self._observed.r)

    def _cls_curves(self) -> dict[str, Array]:
        pooled = {r: toys for r, toys in sorted(self._pooled.items()) if r}
        curves = {
            "values": [*pooled],
            "observed": [toys.cls(self._upper_statistic(r))[0] for r, toys in pooled.items()],
        }
        for name, sigmas in BANDS.items():
            curves[name] = [toys.cls(toys.typical(sigmas))[0] for toys in pooled.values()]
        return {name: np.array(each) for name, each in curves.items()}

    def _crossing(self, r: Array, p: Array) -> tuple[float, list[float]]:
        """Return where p last falls below the size along r, and the values on its two sides."""
        last = np.flatnonzero(p > self._size)[-1]
        logs = np.log(np.maximum(p[[last + 1, last]], self._size / 20))
        return float(np.interp(math.log(self._size), logs, r[[last + 1, last]])), sorted(
            r[last : last + 2]
        )

    @staticmethod
    def _inside(crossing: float, bracket: Sequence[float], upper: float) -> list[float]:
        """Return values to test on both sides of a crossing, unless its bracket is narrow."""
        low, high = bracket
        if high - low <= _BRACKET * upper:
            return []
        half = max(0.45 * _BRACKET * upper, (high - low) / 8)
        return [
            x for x in (crossing - half, crossing + half) if low + half / 4 < x < high - half / 4
        ] or [(low + high) / 2]

    def cls_limits(self, guesses: Iterable[float]) -> tuple[dict[str, float], dict[str, Array]]:
        """Return r at the observed and the expected limits, and the CLs curves."""
        from scipy.optimize import isotonic_regression

        low, high = 0.9 * min(guesses := list(guesses)), 1.15 * max(guesses)
        wanted = [0.0, *np.geomspace(low, high, 1 + math.ceil(math.log(high / low, _SPACING)))]
        for _ in range(_MOST_ROUNDS):
            self._test(wanted, background=True)
            curves, found, wanted = self._cls_curves(), {}, []
            r = curves["values"]
            for name in ("observed", *BANDS):
                # CLs falls with r. This takes out the fluctuations that say otherwise.
                p = isotonic_regression(np.nan_to_num(curves[name]), increasing=False).x
                if not p[0] > self._size >= p[-1]:
                    wanted.append(r[-1] * _SPACING if p[-1] > self._size else r[0] / _SPACING)
                    continue
                found[name], bracket = self._crossing(r, p)
                if name == "observed":
                    self._require_background(bracket[1])
                    wanted += self._inside(found[name], bracket, found[name])
            if not wanted:
                return {
                    "upper": found.pop("observed"),
                    **dict(zip(found, sorted(found.values()), strict=True)),
                }, curves
        raise self._unsettled()

    def _require_background(self, r: float) -> None:
        if np.sum(self._pooled[r].without >= self._upper_statistic(r) - TIE) < _FEWEST_TOYS:
            raise NoLimitError(
                f"There is no limit, as the data lie so far below the background that fewer than "
                f"{_FEWEST_TOYS} toys do too. Check the background's model, or use more 'toys'."
            )

    def _unsettled(self) -> NoLimitError:
        name = self._observed.hypotheses.name
        return NoLimitError(
            Safe(f"There is no limit, as the scan of '{name}' did not converge. Use more 'toys'.")
        )

    def unified_interval(
        self, lower: float, upper: float
    ) -> tuple[dict[str, float], dict[str, Array]]:
        """Return r at the ends of the interval of Feldman and Cousins, and the p-value's curve."""
        best = self._observed.r
        wanted = [0.0, *(best + (upper - best) * np.array([0.7, 1.0, 1.4]))]
        wanted += [lower * 0.7, lower, (2 * lower + best) / 3] * (lower > 0)
        for _ in range(_MOST_ROUNDS):
            self._test(wanted, background=False)
            shares = {
                x: np.mean(np.abs(t) >= self._observed(x) - TIE)
                for x, t in self._with_signal.items()
            }
            r, p = np.array(sorted((shares | {best: 1.0}).items())).T
            if p[-1] > self._size:
                wanted = [best + (r[-1] - best) * _SPACING]
                continue
            upper, bracket = self._crossing(r, p)
            lower, wanted = 0.0, self._inside(upper, bracket, upper - best)
            if p[0] <= self._size:
                lower, bracket = self._crossing(r[::-1], p[::-1])
                wanted += self._inside(lower, bracket, best - lower)
            if not wanted:
                return {"lower": lower, "upper": upper}, {"values": r, "observed": p}
        raise self._unsettled()

    def error(self, upper: float, curve: dict[str, Array]) -> float:
        """Return the error of the upper end that the finite number of toys causes."""
        r, p = curve["values"], curve["observed"]
        relative = math.sqrt((1 / self._size - 1) / self._count)
        if self._pooled:
            near = r[np.abs(r - upper).argmin()]
            value, error = self._pooled[near].cls(self._upper_statistic(near))
            relative = error / max(value, self._size)
        # The slope of log p is taken from a wide range, in which the fluctuations do not matter.
        start, height = self._observed.r, 1.0
        wider = (r > start) & (r < upper) & (p > 2.5 * self._size)
        if wider.any():
            start, height = r[wider][-1], p[wider][-1]
        return float(relative * (upper - start) / math.log(height / self._size))

    def excesses(self) -> tuple[int, int]:
        """Return how many toys without signal have as large a signal as the data, of how many."""
        seen, toys = self._observed.excess(), np.abs(self._with_signal[0.0])
        return int(np.sum(toys >= seen - TIE)), len(toys)
