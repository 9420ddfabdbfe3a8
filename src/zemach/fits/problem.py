"""A bound fit made ready to compute: its data, its densities and its likelihood."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError, at
from zemach.core.progress import Progress
from zemach.core.table import Table
from zemach.expressions.parsing import name as variable
from zemach.fits.bound import BoundFit
from zemach.fits.categories.category import Category
from zemach.fits.data import FitData, data_of_all
from zemach.fits.results import Result, phase_names, reporting_factors, result_functions
from zemach.inference.coordinates import Coordinates
from zemach.inference.likelihood import CategoryNLL, NegativeLogLikelihood
from zemach.inference.minima import Search, search
from zemach.inference.shared_start import SharedStart
from zemach.inference.smooth_start import GuessedStart
from zemach.inference.structure import Structure
from zemach.parameters.constraints import Constraints
from zemach.parameters.space import ParameterValues
from zemach.pdfs.assembly import assemble, domain_of
from zemach.pdfs.binned import BIN, BinnedPdf
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.conditional.checks import value_out_of_range
from zemach.pdfs.conjugates import normalised_together
from zemach.pdfs.factors.base import Factor
from zemach.pdfs.flavour.data_checks import check_events, check_untagged, mistag_out_of_range
from zemach.pdfs.flavour.rate import rates_in
from zemach.pdfs.on_device import category_nll, left_on_cpu
from zemach.pdfs.restricted import restricted
from zemach.pdfs.templates.empty_bins import remarks_on
from zemach.pdfs.templates.statistics import TemplateNLL, TemplateNoise, check_templates
from zemach.phasespace.binning import Binning
from zemach.phasespace.quadrature import Rule
from zemach.samples.access import SampleReader

#: Above this relative error of an integral, the tables and integration rules are made again.
_REFINE_ABOVE = 1e-5
_REFINEMENTS = 3
#: Above this relative error of an integral, the fit has failed.
TOO_ROUGH = 1e-4


class FitProblem:
    """A fit's data, normalised densities and likelihood, ready to be evaluated.

    Its tables and integration rules are made to be accurate at the `reference_points`. By default
    the only such point is the start. `repeated` says that it will be fitted to many samples, as in
    toys, so that a longer set-up pays.
    """

    def __init__(
        self,
        fit: BoundFit,
        events: SampleReader,
        reference_points: Sequence[ParameterValues] = (),
        data: Sequence[FitData] = (),
        repeated: bool = False,
    ) -> None:
        self.fit, self.events, self.reference_points = (
            fit,
            events,
            reference_points or [fit.parameter_set.start()],
        )
        self.data = data or self._read_data()
        if fault := self.value_out_of_range(self.reference_points[0]):
            raise fault
        fixed = dict[object, Factor]()
        self.densities = [
            assemble(
                *(c.mixture, c.region, events, self.reference_points),
                fixed={} if c.own_values else fixed,
                repeated=repeated,
                data=Rule(each.columns, each.weights),
            )
            for c, each in zip(fit.categories, self.data, strict=True)
        ]
        names = [category.name for category in fit.categories]
        #: For each of the fit's pairs of charges, the two densities.
        self.pairs = []
        for own, other in fit.pairs:
            i, j = names.index(own.name), names.index(other.name)
            self.pairs.append(normalised_together(self.densities[i], self.densities[j]))
            self.densities[i], self.densities[j] = self.pairs[-1]
        self._shared_start = SharedStart() if repeated else None
        # A contour takes hundreds of fits, so compiling pays for any number of events.
        for density in self.densities if repeated or (fit.spec.contours and not fit.varied) else ():
            density.compiled.repeated = True
        self.binned = list(map(self._binned, fit.categories, self.densities, self.data))
        #: For each category whose templates fluctuate in the likelihood, their variances.
        self.noise = list(map(self._noise, self.densities, self.binned, self.data))
        if fit.spec.template_statistics:
            with at(*fit.place, "template_statistics"):
                check_templates(list(filter(None, self.noise)))

    def _read_data(self) -> list[FitData]:
        """Return each category's data, and refuse times and tags that its models cannot take."""
        categories, events = self.fit.categories, self.events
        samples = {
            index: events.table(each.data).columns
            for index, each in enumerate(categories)
            if rates_in(each.mixture)
        }
        for index, sample in samples.items():  # This comes first, as its advice is the better one.
            check_untagged(categories[index].mixture, sample)
        data, start = data_of_all(categories, events, self.fit.has_limit), self.reference_points[-1]
        for index, sample in samples.items():
            own = categories[index]
            check_events(own.mixture, own.region, sample, data[index].columns, start)
        return data

    def _noise(
        self, density: SumPdf, binned: BinnedPdf | None, data: FitData
    ) -> TemplateNoise | None:
        if not (binned and self.fit.spec.template_statistics):
            return None
        with at(*self.fit.place, "template_statistics"):
            if data.weighted:
                raise InputError("the data must have no weights. Use the systematic source 'bins'.")
            noise = TemplateNoise(density, binned)
        return noise if noise.variances else None

    def redrawn(
        self, constraints: Constraints, truth: Array, rng: np.random.Generator
    ) -> Constraints:
        """Return a toy's constraints and fluctuations of templates, around these true values."""
        if len(constraints.indices):
            constraints = constraints.redrawn(truth, rng)
        if not any(self.noise):
            return constraints
        with ParameterValues(truth).scratch() as point:
            return replace(
                constraints, templates=[n.drawn(point, rng) if n else None for n in self.noise]
            )

    def value_out_of_range(self, point: ParameterValues) -> InputError | None:
        """Return the refusal of a value that depends on columns and leaves its range, if any."""
        faults = (
            value_out_of_range(category.per_event, data.columns, point)
            or mistag_out_of_range(category.mixture, data.columns, point)
            for category, data in zip(self.fit.categories, self.data, strict=True)
        )
        return next(filter(None, faults), None)

    def _binned(self, category: Category, density: SumPdf, data: FitData) -> BinnedPdf | None:
        if data.edges is None:
            return None
        names = category.region.observables
        binning = Binning([list(map(variable, names))], data.edges, [False] * len(names))
        domain = domain_of(category.region, set(names))
        return BinnedPdf(density, domain, binning, self.reference_points, category.kept)

    @cached_property
    def likelihood(self) -> NegativeLogLikelihood:
        """The NLL of the fit's own data, as a function of the parameters."""
        return self.likelihood_of(self.data)

    def likelihood_of(
        self, data: Sequence[FitData], constraints: Constraints | None = None
    ) -> NegativeLogLikelihood:
        """Return the NLL of these data, such as a toy's, given as one entry for each category.

        If `constraints` are given, they replace the fit's own.
        """
        terms: list[CategoryNLL] = []
        factors = (constraints and constraints.templates) or [None] * len(data)
        for category, density, binned, noise, each, own in zip(
            self.fit.categories, self.densities, self.binned, self.noise, data, factors, strict=True
        ):
            if noise:
                terms.append(TemplateNLL(noise, bin_counts(noise.binned, each)[0], own))
            elif binned is None:
                fitted = restricted(density, category.kept)
                terms.append(category_nll(fitted, each.columns, each.weights, each.variances))
            else:
                counts, variances = bin_counts(binned, each)
                filled = variances > 0
                bins = {BIN: binned.present[filled]}
                terms.append(CategoryNLL(binned, bins, counts[filled], variances[filled]))
        return NegativeLogLikelihood(
            terms, self.fit.parameter_set, constraints, self._structure, self._shared_start
        )

    @cached_property
    def _structure(self) -> Structure:
        mixtures = [sum_pdf.mixture for density in self.densities for sum_pdf in density.sum_pdfs()]
        sums = [{part.name: part.weight for part in mixture.components} for mixture in mixtures]
        factors = [factor for each in self.densities for factor in reporting_factors(each).values()]
        models = [factor.model for factor in factors]
        inside = {index for m in models for each in m.coefficients for index in each.free}
        inside -= {index for model in models for index in model.shape_parameters}
        return Structure(
            [each for each in sums if any(weight.free for weight in each.values())],
            [model.coefficients for model in models if model.coefficients],
            frozenset(i for i in inside if "shape" not in self.fit.parameter_set.free[i].roles),
            any(factor.costly_hessian for factor in factors),
        )

    def column(self, name: str, table: Callable[[str], Table] | None = None) -> Array:
        """Return a column of the samples for the fitted events, one category after another.

        `table` can give the same samples with more columns than the fit has kept.
        """
        table, each = table or self.events.table, zip(self.fit.categories, self.data, strict=True)
        return np.concatenate([table(c.data).columns[name][..., d.rows] for c, d in each], -1)

    def remarks(self) -> list[str]:
        """Return the warnings that the models give about the data, such as events in empty bins."""
        found = list[str]()
        for category, density, binned, data in zip(
            self.fit.categories, self.densities, self.binned, self.data, strict=True
        ):
            found += remarks_on(density, data.columns)
            found += left_on_cpu(density, binned or restricted(density, category.kept))
        return found

    def closures(self) -> list[dict[str, Any]]:
        """Return the test of each learned map on the events that were held out of its training."""
        factors = [f for d in self.densities for pdf in d.normalised_pdfs() for f in pdf.factors]
        found = [closure for factor in factors for closure in factor.closures()]
        return list({(each["model"], each["of"], each["chi2"]): each for each in found}.values())

    def error(self, point: ParameterValues) -> float:
        """Return the largest relative error of any integral or table at this point."""
        normalised_pdfs = [pdf for density in self.densities for pdf in density.normalised_pdfs()]
        with np.errstate(all="ignore"):
            errors = [pdf.error(point) for pdf in normalised_pdfs]
            errors += [binned.error(point) for binned in self.binned if binned]
        return float(np.nan_to_num(np.max(errors), nan=1.0, posinf=1.0))

    def start(self) -> Array:
        """Return the file's start values, with the free yields scaled to add up to the data.

        One common factor scales them, and the likelihood is best at that factor. If the total were
        far off, the first steps would distort the shapes instead. The shape is (parameters,).
        """
        parameter_set, box = self.fit.parameter_set, Coordinates(self.fit.parameter_set, [])
        values = np.array(parameter_set.start().values)
        for density, data in zip(self.densities, self.data, strict=True):
            indices = {
                density.mixture.total,
                *(part.weight.index for part in density.mixture.components),
            }
            indices -= {None, *parameter_set.constrained}
            if not density.extended or not indices:
                continue
            chosen = np.array([index in indices for index in range(len(values))])
            # At zero yield the NLL does not depend on the shape, so the peak would be missed.
            lifted = np.minimum(0.02 * data.weights.sum(), box.high / 2)
            values = np.where(chosen & (values == 0), lifted, values)
            now, without = (
                sum(weight.value for weight in density.weights(ParameterValues(x)))
                for x in (values, np.where(chosen, 0, values))
            )
            if now > without and (factor := (data.weights.sum() - without) / (now - without)) > 0:
                scaled = np.where(chosen, factor * values, values)
                values = np.where((box.low < scaled) & (scaled < box.high), scaled, values)
        return values

    def starts(self, streams: Sequence[np.random.Generator]) -> list[Array | GuessedStart]:
        """Return the given start, then one start with random coefficients for each stream.

        In a fit without free coefficients, all parameters are moved at random instead.
        """
        given, box = self.start(), Coordinates(self.fit.parameter_set, [])
        low = np.maximum(box.low, (box.physical_limit + given) / 2)
        found, spread = [given], None
        for rng in streams:
            values = given.copy()
            for density in self.densities:
                for factor in reporting_factors(density).values():
                    factor.randomise(values, rng)
            if (values == given).all():
                spread = self._spread(box.point(given)) if spread is None else spread
                values = given + spread * rng.normal(size=len(given))
            found.append(np.where((values < low) | (values > box.high), given, values))
        every = [
            factor for density in self.densities for factor in reporting_factors(density).values()
        ]
        curves = list({c.tobytes(): c for each in every for c in each.wave_parameters()}.values())
        flat = [curve for curve in curves if not np.ptp(given[curve], axis=1).any()]
        guessed = zip(found, [flat, *[curves] * len(streams)], strict=True)
        return [GuessedStart(values, own) if own else values for values, own in guessed]

    def _spread(self, point: ParameterValues) -> Array:
        """Return, for each parameter, a step that changes the density by a sizeable fraction."""
        curvature = np.nan_to_num(np.abs(self.likelihood(point).hessian.diagonal()), posinf=0)
        return 0.4 * np.sqrt(self.likelihood.size / np.where(curvature > 0, curvature, np.inf))

    def minimised(
        self, starts: Sequence[Array | GuessedStart], progress: Progress, near: Array | None = None
    ) -> tuple[FitProblem, Search, float]:
        """Minimise the NLL from each start, and return the fit problem, the search and an error.

        The error is the largest relative error of the integrals at the best minimum. If a peak has
        moved so far that they are not accurate there, a new fit problem is built and minimised, and
        that one is returned. `near` is as in `search`.
        """
        fit_problem, before = self, np.inf
        for attempt in range(_REFINEMENTS + 1):
            with progress.task(f"fitting {self.fit.name}", len(starts)) as advance:
                found = search(fit_problem.likelihood, starts, self.events.workers, advance, near)
            if not found.best.nll.finite:
                return fit_problem, found, 0.0
            point = ParameterValues(found.best.values)
            try:
                error = fit_problem.error(point)
                # The error can have other causes than a moved peak, so refining may not reduce it.
                if (
                    error < _REFINE_ABOVE
                    or attempt >= (_REFINEMENTS if found.best.converged else 1)
                    or before / 2 < error < TOO_ROUGH
                ):
                    break
                before = error
                fit_problem = FitProblem(
                    self.fit, self.events, [*fit_problem.reference_points, point], self.data
                )
            except InputError:  # the fit has run off to where the model cannot be integrated
                return fit_problem, found, 1.0
            starts = [minimisation.values for minimisation in found.minimisations]
        return fit_problem, found, error

    @cached_property
    def results(self) -> dict[str, Result]:
        """Every result as a function of the parameters, without the fit's name in front."""
        return result_functions(self.fit, self.densities, self.pairs, self.data)

    @cached_property
    def phases(self) -> set[str]:
        """The names of the results that are angles, without the fit's name."""
        return phase_names(self.fit)


def bin_counts(binned: BinnedPdf, data: FitData) -> tuple[Array, Array]:
    """Return the counts and their variances, each of shape (bins,), for the bins in the region.

    A bin that is only partly in the region is included.
    """
    counts, variances = (
        binned.binning.filled(Rule(data.columns, w))[binned.present]
        for w in (data.weights, data.variances)
    )
    return counts, variances
