"""A bound fit made ready to compute: its densities, its likelihood and its results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.core.arrays import Array, wrap
from zemach.core.errors import InputError, at
from zemach.core.progress import Progress
from zemach.core.table import Table
from zemach.expressions.parsing import name as variable
from zemach.fits.bound import BoundFit
from zemach.fits.categories.category import Category
from zemach.fits.categories.together import TOTAL
from zemach.fits.data import FitData, data_of_all
from zemach.fits.tagging_power import power, tagging_powers
from zemach.inference.coordinates import Coordinates
from zemach.inference.covariance import FitStatus
from zemach.inference.likelihood import CategoryNLL, NegativeLogLikelihood
from zemach.inference.minima import Search, search
from zemach.inference.shared_start import SharedStart
from zemach.inference.smooth_start import GuessedStart
from zemach.inference.structure import Structure
from zemach.parameters.constraints import Constraints
from zemach.parameters.kinds import ResultKind
from zemach.parameters.space import Estimate, ParameterValues, Quantity
from zemach.parameters.specs import joined
from zemach.pdfs.assembly import assemble, domain_of
from zemach.pdfs.base import Factor
from zemach.pdfs.binned import BIN, BinnedPdf
from zemach.pdfs.composite import SumPdf
from zemach.pdfs.conditional.checks import value_out_of_range
from zemach.pdfs.conjugates import normalised_together
from zemach.pdfs.flavour.data_checks import check_events, check_untagged, mistag_out_of_range
from zemach.pdfs.flavour.rate import rates_in
from zemach.pdfs.on_device import category_nll, left_on_cpu
from zemach.pdfs.restricted import restricted
from zemach.pdfs.results import ComputesResults, Linearised
from zemach.pdfs.templates.empty_bins import remarks_on
from zemach.pdfs.templates.statistics import TemplateNLL, TemplateNoise, check_templates
from zemach.phasespace.binning import Binning
from zemach.phasespace.quadrature import Rule
from zemach.samples.access import SampleReader

#: A result as a function of the parameters.
Result: TypeAlias = Callable[[ParameterValues], Expansion]

#: Above this relative error of an integral, the tables and integration rules are made again.
_REFINE_ABOVE = 1e-5
_REFINEMENTS = 3
#: Above this relative error of an integral, the fit has failed.
TOO_ROUGH = 1e-4
#: An error below this share of its value is only rounding, as for a single component's fraction.
ROUNDING = 1e-14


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
        factors = [factor for each in self.densities for factor in _reporting(each).values()]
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
                for factor in _reporting(density).values():
                    factor.randomise(values, rng)
            if (values == given).all():
                spread = self._spread(box.point(given)) if spread is None else spread
                values = given + spread * rng.normal(size=len(given))
            found.append(np.where((values < low) | (values > box.high), given, values))
        every = [factor for density in self.densities for factor in _reporting(density).values()]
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
        found: dict[str, Result] = {
            name: partial(ParameterValues.expand, quantity=quantity)
            for name, (quantity, _) in self.fit.parameter_set.reported.items()
        }
        for (category, _), pair in zip(self.fit.pairs, self.pairs, strict=True):
            for model in category.decay_models:
                own, other = (_reporting(each).get(model.name) for each in pair)
                if own is None or other is None:
                    raise InputError(f"both charges must have '{model.name}'.", category.place)
                together = Quantity(partial(_expanded, partial(own.cp_results, other)))
                for index, name in enumerate(model.cp_results()):
                    found[self.fit.of_both(category, name)] = partial(_picked, together, index)
        for name, (category, index, kind) in self.fit.of_one_charge.items():
            density = self.densities[[c.name for c in self.fit.categories].index(category.name)]
            found[name] = partial(_of_one_charge, density, index, kind)
        for category, density in zip(self.fit.categories, self.densities, strict=True):
            groups = [
                (model.results(), partial(_expanded, _reporting(density)[model.name].results))
                for model in category.decay_models
            ]
            groups += [
                (
                    m.conjugate_results(),
                    partial(_expanded, _reporting(density)[m.name].conjugate_results),
                )
                for m in category.decay_models
            ]
            groups += [
                (category.window_results(window), partial(self._window, category, density, window))
                for window in category.windows
            ]
            for names, compute in groups:
                together = Quantity(compute)
                for index, name in enumerate(names):
                    found[joined(category.name, name)] = partial(_picked, together, index)
        first = self.fit.categories[0].name
        for model in self.fit.shared_models:
            shared = model.results() | model.conjugate_results()
            found |= {name: found[joined(first, name)] for name in shared}
        for name, uses in tagging_powers(self.fit.categories).items():
            found[name] = partial(power, uses, self.data)
        for (window, part), categories in self.fit.total_windows.items():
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

    def results_of_parts(self, point: ParameterValues) -> dict[str, Array]:
        """Return the models' own results from each part of their Sobol samples, if any."""
        found = dict[str, Array]()
        for category, density in zip(self.fit.categories, self.densities, strict=True):
            for factor in _reporting(density).values():
                for name, parts in factor.results_of_parts(point).items():
                    found[joined(category.name, name)] = parts
                    found.setdefault(name, parts)
        return found

    def _window(
        self, category: Category, density: SumPdf, window: str, point: ParameterValues
    ) -> list[Expansion]:
        """Return each component's yield (in an extended fit) and its fraction in one window."""
        with at(*self.fit.place, "windows", window):
            contents = density.contents(point, category.windows[window])
        scale = total(contents).reciprocal()
        return [form for c in contents for form in ([c] * density.extended + [c * scale])]

    @cached_property
    def phases(self) -> set[str]:
        """The names of the results that are angles, without the fit's name."""
        parameter_set = self.fit.parameter_set
        own = {
            free.name
            for free, turns in zip(parameter_set.free, parameter_set.periodic(), strict=True)
            if turns
        }
        return own | {name for name, kind in self.fit.kinds.items() if kind == ResultKind.PHASE}

    def dependence(self, status: FitStatus) -> dict[str, list[int]]:
        """Return, for each result, the indices of the free parameters that move it."""
        with np.errstate(all="ignore"):
            slopes = {name: result(status.point).gradient for name, result in self.results.items()}
        return {name: np.flatnonzero(slope).tolist() for name, slope in slopes.items()}

    def estimates(self, status: FitStatus, simulation: Array | None = None) -> dict[str, Estimate]:
        """Return every result with its errors, by its name without the fit's name.

        `simulation` is a matrix L, where L Lᵀ is the covariance that the accepted samples cause.
        """
        found = {}
        with np.errstate(all="ignore"):  # a phase has no slope where its magnitude is zero
            for name, function in self.results.items():
                result = function(status.point)
                shifts, syst = status.estimate(result, f"fits.{self.fit.name}").shifts, {}
                if 0 < (Estimate(0.0, shifts).stat or 0) < ROUNDING * abs(result.value):
                    shifts = {
                        source: [0.0] * len(moves) for source, moves in (shifts or {}).items()
                    }
                if shifts and simulation is not None:
                    syst[f"{self.fit.name}.accepted"] = (result.gradient @ simulation).tolist()
                value = wrap(result.value) if name in self.phases else result.value
                found[name] = Estimate(float(value), shifts, syst, kind=self.fit.kinds[name])
        return found


def bin_counts(binned: BinnedPdf, data: FitData) -> tuple[Array, Array]:
    """Return the counts and their variances, each of shape (bins,), for the bins in the region.

    A bin that is only partly in the region is included.
    """
    counts, variances = (
        binned.binning.filled(Rule(data.columns, w))[binned.present]
        for w in (data.weights, data.variances)
    )
    return counts, variances


def _reporting(density: SumPdf) -> dict[str, ComputesResults]:
    """Return the factors whose own results the fit reports, by the names of their models."""
    factors = [factor.inner for pdf in density.normalised_pdfs() for factor in pdf.factors]
    own = [f for f in factors if isinstance(f, ComputesResults) and not f.model.borrowed]
    return {factor.model.name: factor for factor in own}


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
