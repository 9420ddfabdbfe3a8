"""The likelihood of a binned fit whose templates fluctuate (Barlow and Beeston).

Each bin's expectation μ is multiplied by one factor β, which the templates measure to be 1 with
the relative variance v of their sum. The best β has a closed form, so it is no parameter of the
fit (Dembinski and Abdelmotteleb, Eur. Phys. J. C 82 (2022) 1043).
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import Jet
from zemach.autodiff.perevent import Added, PerEvent, Scaled, Times, Weighted
from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.expressions.parsing import name as variable
from zemach.inference.likelihood import CategoryNLL
from zemach.parameters.space import ParameterValues
from zemach.pdfs.binned import BIN, BinnedPdf
from zemach.pdfs.composite.base import Pdf
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.factors.base import Factor
from zemach.pdfs.templates.histogram import Template

#: The least relative variance of a bin. It keeps the formulas finite where no template counts.
_LEAST_VARIANCE = 1e-10


def _leaves(pdf: Pdf, point: ParameterValues, weight: Expansion) -> Iterator[tuple[Pdf, Expansion]]:
    """Yield each part of a sum, and of the sums directly in it, with its number of events."""
    if not isinstance(pdf, SumPdf):
        yield pdf, weight
        return
    for child, share in zip(pdf.children, pdf.weights(point), strict=True):
        yield from _leaves(child, point, weight * share)


class TemplateNoise:
    """The contents of a binned density, with the variances that its templates give them."""

    def __init__(self, density: SumPdf, binned: BinnedPdf) -> None:
        self._density, self.binned = density, binned
        self._prepared = binned.prepare({BIN: binned.present})
        #: For each part with a template: the relative variance of each bin, and the model's name.
        self.variances, self.names = {}, {}
        for leaf in self._yields(density.reference_point):
            factors = [factor for pdf in leaf.normalised_pdfs() for factor in pdf.factors]
            if own := {f: each for f in factors if (each := self._of_factor(f)) is not None}:
                self.variances[leaf] = np.sum(list(own.values()), axis=0)
                self.names[leaf] = next(f.shape.name for f in own if isinstance(f, Template))

    def _of_factor(self, factor: Factor) -> Array | None:
        """Return a template's relative variance in each bin, or None for any other factor."""
        if not isinstance(factor, Template):
            if inside := factor.coverage():
                raise InputError(
                    f"the template '{inside[0].model}' is inside another shape, so its bins are "
                    "not independent. Use it directly, or vary it with the source 'bins'."
                )
            return None
        if not (factor.variances or factor.shape.sample):
            return None
        if factor.smoothness or not factor.variances or not self._has_the_bins(factor):
            raise InputError(
                f"'{factor.shape.name}' must be a 'histogram' or a 'map' with the fit's own bins, "
                "and not smooth. Or vary it with the systematic source 'bins'."
            )
        return factor.binning.looked_up(np.append(factor.variances(), 0), self.binned.samples)

    def _has_the_bins(self, template: Template) -> bool:
        own = dict(zip(template.binning.images[0], template.binning.edges, strict=True))
        fitted = self.binned.binning
        for node, edges in zip(fitted.images[0], fitted.edges, strict=True):
            slack, theirs = 1e-4 * np.diff(edges).min(), own.get(node, np.empty(0))
            theirs = theirs[(theirs > edges[0] + slack) & (theirs < edges[-1] - slack)]
            if len(theirs) != len(edges) - 2 or not np.allclose(theirs, edges[1:-1], 0, slack):
                return False
        return set(own) == set(map(variable, self._density.observables))

    def _yields(self, point: ParameterValues) -> dict[Pdf, Expansion]:
        found = dict[Pdf, Expansion]()
        for leaf, weight in _leaves(self._density, point, Expansion.of(1.0, point.size)):
            found[leaf] = found[leaf] + weight if leaf in found else weight
        return found

    def _contents(self, point: ParameterValues) -> dict[Pdf, PerEvent]:
        """Return each part's expected count in each bin."""
        gather = self.binned.gathering(point, self._prepared)
        return {leaf: Scaled(gather(leaf.at(point)), n) for leaf, n in self._yields(point).items()}

    def moments(self, point: ParameterValues) -> tuple[PerEvent, PerEvent]:
        """Return the expected count in each bin, and its variance."""
        parts = self._contents(point)
        squares = [Weighted(Times(parts[k], parts[k]), v) for k, v in self.variances.items()]
        return Added(list(parts.values())), Added(squares)

    def drawn(self, point: ParameterValues, rng: np.random.Generator) -> Array:
        """Return for each bin a factor by which another simulation might differ from the truth."""
        parts = {leaf: each.value for leaf, each in self._contents(point).items()}
        true = np.sum(list(parts.values()), axis=0)
        for leaf, variance in self.variances.items():
            shape = 1 / (variance + _LEAST_VARIANCE)
            moved = parts[leaf] * rng.gamma(shape, 1 / shape)
            # A template is normalised, so the size of its sample does not move its yield.
            parts[leaf] = moved * parts[leaf].sum() / (moved.sum() or 1)
        factors = np.sum(list(parts.values()), axis=0) / np.where(true > 0, true, np.nan)
        return np.maximum(np.nan_to_num(factors, nan=1), 1e-12)

    def totals(self, point: ParameterValues) -> list[tuple[str, Expansion, float]]:
        """Return each template's name and yield, and the error that its sum gives that yield."""
        parts, yields = self._contents(point), self._yields(point)
        return [
            (self.names[leaf], yields[leaf], float(np.sqrt(parts[leaf].value ** 2 @ variance)))
            for leaf, variance in self.variances.items()
        ]


def check_templates(categories: Sequence[TemplateNoise]) -> None:
    """Refuse a fit without templates, or one whose categories would fluctuate together."""
    if not categories:
        raise InputError("no component is a 'histogram', or a 'map' of counts.")
    uses = Counter(name for each in categories for name in set(each.names.values()))
    if shared := [name for name, count in uses.items() if count > 1]:
        raise InputError(
            f"several categories share the template '{min(shared)}', so their fluctuations are not "
            "independent. Give each its own, or use the systematic source 'bins'."
        )


class TemplateNLL(CategoryNLL):
    """The NLL of the `counts` in all present bins. In a toy, `factors` are from `drawn`."""

    def __init__(self, noise: TemplateNoise, counts: Array, factors: Array | None) -> None:
        filled = counts > 0
        bins = {BIN: noise.binned.present[filled]}
        super().__init__(noise.binned, bins, counts[filled], counts[filled])
        self._noise, self._counts, self._measured = noise, counts, 1 if factors is None else factors

    def _terms(self, mean: PerEvent, variance: PerEvent) -> tuple[Jet, Jet]:
        """Return each bin's NLL and log(βμ), as jets in its expected count and its variance."""
        n, t, idle = self._counts, self._measured, (mean.value == 0) & (self._counts == 0)
        mu = Jet(np.where(idle, 1, mean.value), {0: 1.0 * ~idle}, {})
        v = Jet(variance.value, {1: 1.0 * ~idle}, {}) / (mu * mu) + _LEAST_VARIANCE
        excess = v * (n / t - mu) / (1 + mu * v)  # This is β / t − 1.
        expected = t * (1 + excess) * mu
        log = np.log(expected)
        return (expected - n * log + t * (excess - np.log1p(excess)) / v) * ~idle, log

    def __call__(self, point: ParameterValues, curved: bool = True) -> Expansion:
        moments = self._noise.moments(point)
        nll = self._terms(*moments)[0]
        if not np.isfinite(value := nll.value.sum()) or not point.size:
            return Expansion.of(value if np.isfinite(value) else np.inf, point.size)
        linear = moments[0].total(nll.first[0]) + moments[1].total(nll.first[1])
        slopes, hessian = [each.mixing @ each.rows() for each in moments], linear.hessian
        for (i, j), curvature in nll.second.items():
            part = (slopes[i] * curvature) @ slopes[j].T
            hessian = hessian + (part if i == j else part + part.T)
        return Expansion(value, linear.gradient, hessian)

    def slopes(self, point: ParameterValues) -> Array:
        moments = self._noise.moments(point)
        log = self._terms(*moments)[1]
        slopes = [each.mixing @ each.rows(log.first[i]) for i, each in enumerate(moments)]
        return (slopes[0] + slopes[1]).T[self._counts > 0]
