"""Draws the toys of a limit, and works out their likelihood ratios. Workers get it as it is."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from zemach.autodiff.jets import as_jet
from zemach.core.arrays import Array
from zemach.core.seeds import stream
from zemach.inference.batched import lowest_together
from zemach.parameters.space import ParameterValues, with_derivatives
from zemach.studies.limits.hypotheses import Hypotheses, LikelihoodRatio
from zemach.studies.limits.record import NoLimitError
from zemach.studies.toys.batches import BatchFitter, BatchLikelihood
from zemach.studies.toys.experiments import ToyFitter, ToyGenerator

#: How far above its minimum in NLL a toy's fit may stop.
_GOAL = 1e-5
#: The most events, and the most toys, that are fitted together.
_BATCH_EVENTS, _LARGEST_BATCH = 200_000, 500
#: The toys in a batch if they are fitted one after another.
_IN_TURN = 10


class ToyBatch(NamedTuple):
    """Some toys to draw, and the values of r to test in each."""

    #: The r and the parameters that they are drawn with.
    r: float
    truth: tuple[float, ...]
    #: Which batch of that r this is, and its number of toys.
    number: int
    size: int
    tested: tuple[float, ...]
    #: The parameters of other hypotheses, whose likelihood is compared with that of the truth.
    rivals: tuple[tuple[float, ...], ...] = ()


class LimitToys:
    """Called with a batch, it returns a row for each toy: its ratios, and then its shares.

    Toys are drawn from the first of the `fits`. There is a ratio −2 ln λ for each fit and tested
    value. It has a minus sign if the toy's best r is above that value, and is NaN if a fit has
    failed. There is a share L(truth) / (L(truth) + L(rival)) for each rival.
    """

    def __init__(self, fits: Sequence[Hypotheses], purpose: tuple[int, str, str, str]) -> None:
        self._fits, self.purpose, source = fits, purpose, fits[0].fit_problem
        self._fitters = [ToyFitter(each.fit_problem, source) for each in fits]
        self._together = all(
            each.elementwise and BatchFitter.suits(each.fit_problem) for each in fits
        )
        events = sum(each.weights.sum() for each in source.data)
        self.batch_size = (
            int(np.clip(_BATCH_EVENTS / (events + 1), 1, _LARGEST_BATCH))
            if self._together
            else _IN_TURN
        )
        #: Whether the NLL is that of the toys' own distribution. If not, each share is taken as 1.
        self._exact = not any(source.noise) and all(
            each.mixture.extended or not each.kept for each in source.fit.categories
        )
        self._latest: tuple[tuple[float, ...], ToyGenerator] | None = None

    def _generator(self, truth: tuple[float, ...]) -> ToyGenerator:
        if self._latest is None or self._latest[0] != truth:
            point = ParameterValues(np.array(truth))
            self._latest = truth, ToyGenerator(self._fits[0].fit_problem, None, {}, point)
        return self._latest[1]

    def __call__(self, batch: ToyBatch) -> list[list[float]]:
        rng, truth = stream(*self.purpose, repr(batch.r), batch.number), np.array(batch.truth)
        generator, source = self._generator(batch.truth), self._fits[0].fit_problem
        drawn = [generator.draw(rng) for _ in range(batch.size)]
        constraints = [source.redrawn(source.likelihood.constraints, truth, rng) for _ in drawn]
        ratios, shares = [], np.ones((batch.size, len(batch.rivals)))
        for own, fitter in zip(self._fits, self._fitters, strict=True):
            toys = [fitter.observed(fitter.selected(each)) for each in drawn]
            found = np.full((batch.size, len(batch.tested)), np.nan)
            points = np.array([batch.truth, *batch.rivals])
            nll = np.empty((batch.size, len(points)))
            if self._together:
                together = BatchLikelihood(own.fit_problem, toys, constraints)
                found, every = _ratios_together(own, together, batch), np.arange(batch.size)
                for column, x in enumerate(points if batch.rivals else ()):
                    nll[:, column] = together(np.tile(x, (batch.size, 1)), every)[0]
            for row in np.flatnonzero(np.isnan(found).any(axis=1)):
                likelihood = own.fit_problem.likelihood_of(toys[row], constraints[row])
                nll[row] = [likelihood(ParameterValues(x)).value for x in points]
                with suppress(NoLimitError):
                    found[row] = LikelihoodRatio(own, likelihood, truth, batch.r, _GOAL).signed(
                        batch.tested
                    )
            ratios.append(found)
            if batch.rivals and self._exact:
                shares = 1 / (1 + np.nan_to_num(np.exp(nll[:, :1] - nll[:, 1:])))
        return np.hstack([*ratios, shares]).tolist()


def _ratios_together(own: Hypotheses, likelihood: BatchLikelihood, batch: ToyBatch) -> Array:
    """Return the signed ratios of all toys as (toys, tested values), or NaN where that fails."""
    formula = own.elementwise
    assert formula is not None

    def lowest(start: Array, target: float, one_sided: bool = False) -> tuple[Array, Array, Array]:
        """Return the parameters, r, and the profile's NLL at the target, as `minimise_pulled`."""
        low, high, width = own.box.low.copy(), own.box.high.copy(), own.width(target)
        if exact := target == 0 and own.has_exact_null and not one_sided:
            low[own.zero] = high[own.zero] = start[0, own.zero]

        def pull(r: Array) -> Array:
            return (r - target) / width**2 * (r < target if one_sided else not exact)

        def objective(x: Array, which: Array) -> tuple[Array, Array, Array]:
            (nll, gradient, hessian), r = (
                likelihood(x, which),
                as_jet(formula(with_derivatives(x.T))),
            )
            force, slopes = pull(r.value), np.zeros(x.shape)
            for index, slope in r.first.items():
                slopes[:, index] = slope
            for (i, j), bend in r.second.items():
                hessian[:, i, j] = hessian[:, j, i] = hessian[:, i, j] + force * bend
            stiffness = (r.value < target if one_sided else np.full(len(x), not exact)) / width**2
            hessian += stiffness[:, None, None] * slopes[:, :, None] * slopes[:, None]
            return nll + (force * width) ** 2 / 2, gradient + force[:, None] * slopes, hessian

        x, value = lowest_together(objective, own.box, (low, high), start, _GOAL)
        r = formula(ParameterValues(x.T))
        return x, r, value + (pull(r) * width) ** 2 / 2

    def moved(x: Array, r: float) -> Array:
        start = x.copy()
        start[:, own.zero] = own.starts(np.array(batch.truth), r)[0][own.zero]
        return start

    truth = np.tile(np.clip(batch.truth, *own.box.limits), (batch.size, 1))
    _, best, least = lowest(moved(truth, max(batch.r, own.error / 2)), 0.0, one_sided=True)
    ratios = [2 * (lowest(moved(truth, r), r)[2] - least) for r in batch.tested]
    return np.copysign(
        np.maximum(ratios, 0), np.subtract.outer(batch.tested, np.maximum(best, 0))
    ).T
