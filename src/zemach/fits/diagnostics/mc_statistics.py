"""How far the fluctuations of an accepted sample move a fit's results.

The sample enters the NLL through the integrals of the leaves that it normalises. To first order,
event j moves the NLL by ω_j Σ n r(x_j), where ω is its share of the weights, r a leaf's normalised
density, and n the number of data events that the leaf accounts for. The gradient of that, summed in
quadrature over the sample, is the scatter of the NLL's gradient.
"""

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.perevent import Added, Scaled
from zemach.core.arrays import Array, blocks
from zemach.fits.problem import FitProblem
from zemach.inference.likelihood import CategoryNLL
from zemach.inference.newton import MinimiserResult
from zemach.parameters.space import ParameterValues
from zemach.pdfs.normalised import NormalisedPdf

_ENOUGH = 30_000  # events: the variance is then known to a few per cent
_NUDGE = 1e-4


def simulation_root(engine: FitProblem, stop: MinimiserResult) -> Array | None:
    """L, with L Lᵀ the covariance that the samples cause in the minimiser's coordinates."""
    by_sample: dict[object, list[tuple[NormalisedPdf, Expansion]]] = {}
    for category, density, term in zip(
        engine.fit.categories, engine.densities, engine.likelihood.categories, strict=True
    ):
        for leaf in density.leaves():
            if leaf.accepted is not None:
                counted = Expansion.of(term.weights.sum(), len(stop.x))
                if len(density.leaves()) > 1 or density.charge_shares:
                    counted = _accounted_for(leaf, term, stop)
                by_sample.setdefault((*category.coverage, leaf.domain), []).append((leaf, counted))
    if not by_sample or not len(stop.x):
        return None
    with stop.coordinates.point(stop.x).scratch() as point:
        scatter = np.sum([_scatter(leaves, point) for leaves in by_sample.values()], axis=0)
    scale = np.sqrt(stop.nll.hessian.diagonal())
    spreads, axes = np.linalg.eigh(scatter / np.outer(scale, scale))
    root = axes * np.sqrt(np.maximum(spreads, 0))
    return np.linalg.solve(stop.nll.hessian / np.outer(scale, scale), root) / scale[:, None]


def _accounted_for(leaf: NormalisedPdf, term: CategoryNLL, stop: MinimiserResult) -> Expansion:
    """The change of the NLL with the logarithm of the leaf's integral."""
    sides = []
    for side in (1, -1):
        with stop.coordinates.point(stop.x).scratch({leaf: np.exp(side * _NUDGE)}) as point:
            sides.append(term(point) * Expansion.of(side / (2 * _NUDGE), point.size))
    return sides[0] + sides[1]


def _scatter(leaves: list[tuple[NormalisedPdf, Expansion]], point: ParameterValues) -> Array:
    whole = leaves[0][0].accepted
    assert whole is not None
    some = whole.thinned(_ENOUGH)
    summed, weight = np.zeros((point.size, point.size)), whole.weights.sum()
    for part in map(some.part, blocks(len(some.weights))):
        moves = [Scaled(leaf.at(point).on(leaf.prepare(part.columns)), n) for leaf, n in leaves]
        summed += Added(moves).gram((part.weights / weight) ** 2)
    return summed * len(whole.weights) / len(some.weights)
