"""Drawing and fitting one pseudo-experiment. All that toys share is made once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from zemach.core.arrays import Array, join, take
from zemach.core.errors import InputError
from zemach.core.workers import Workers
from zemach.fits.categories.category import Category
from zemach.fits.data import FitData
from zemach.fits.problem import FitProblem
from zemach.inference.batched import BatchMinima
from zemach.inference.branches import in_branch
from zemach.inference.covariance import FitStatus, estimate_covariance
from zemach.inference.density import Prepared
from zemach.inference.minima import minimise, search
from zemach.parameters.constraints import Constraints
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.base import Pdf
from zemach.pdfs.composite.sum import COMPONENT, SumPdf
from zemach.pdfs.normalised import NormalisedPdf
from zemach.phasespace.base import satisfied
from zemach.phasespace.interval import Interval
from zemach.phasespace.inversion import InverseTable
from zemach.phasespace.quadrature import Rule
from zemach.samples.generation import MOST_EVENTS
from zemach.studies.toys.batches import BatchFitter

#: How far above its minimum in NLL a toy may stop: 0.03σ, which widens pulls by under 0.05%.
_GOAL = 5e-4
_PROBES = 1000


def _prepare_generator(pdf: NormalisedPdf, truth: ParameterValues) -> InverseTable | None:
    """Let a PDF draw toys from a table, which is returned, or else from a tight envelope."""
    pdf.prepare_toys(truth)
    if isinstance(pdf.domain, Interval) and not pdf.given:
        with suppress(InputError):  # It is raised again, with its place, if events are drawn.
            grid = pdf.integral.suited_to(truth).grid
            if table := InverseTable.of(partial(pdf.density, point=truth), pdf.domain, grid):
                return truth.cached((pdf, "envelope"), lambda: table)
    return None


class ToyGenerator:
    """Draws the events of toys from the models, at the parameter values `truth`."""

    def __init__(
        self,
        fit_problem: FitProblem,
        poisson: bool | None,
        embed: Mapping[str, str],
        truth: ParameterValues,
    ) -> None:
        self.fit_problem, self.truth, self._poisson = fit_problem, truth, poisson
        if any(data.weighted for data in fit_problem.data):
            raise InputError(
                "the fit's events are weighted, and no model says how to draw weights. Use "
                "'bootstrap: true'."
            )
        if poisson is False and fit_problem.pairs:
            raise InputError("the counts of the two charges must fluctuate. Leave out 'events'.")
        self._sizes = list(
            map(self._expected, fit_problem.fit.categories, fit_problem.densities, fit_problem.data)
        )
        if not (min(self._sizes) >= 0 and sum(self._sizes) <= MOST_EVENTS):
            size = min(self._sizes) if min(self._sizes) < 0 else sum(self._sizes)
            raise InputError(
                f"a toy would have {size:g} events, and from 0 to {MOST_EVENTS:,} work. Check the "
                "yields that the toys are generated with."
            )
        # With an accepted sample, a background is drawn from that sample too, with the weights B/ε
        # that it has in the fit.
        self._densities, self._embedded = fit_problem.densities, []
        self._tables: dict[Pdf, InverseTable | None] = {
            pdf: _prepare_generator(pdf, self.truth)
            for density in self._densities
            for pdf in density.normalised_pdfs()
        }
        for category in fit_problem.fit.categories:
            region, parts = category.region, category.mixture.components
            samples = {i: embed[part.name] for i, part in enumerate(parts) if part.name in embed}
            self._embedded.append(
                {
                    i: fit_problem.events.within(
                        s, region.observables, region.phase_space, region.conditions
                    )[0]
                    for i, s in samples.items()
                }
            )

    def _expected(self, category: Category, density: SumPdf, data: FitData) -> float:
        """Return the mean number of events in a toy's category, those in excluded boxes too."""
        if density.extended:
            return float(sum(weight.value for weight in density.weights(self.truth)))
        return float(data.weights.sum() / density.share(self.truth, category.kept).value)

    def draw(self, rng: np.random.Generator) -> list[FitData]:
        """Return the events of one toy for each category, all with a weight of one."""
        drawn = []
        for index, (density, data, size) in enumerate(
            zip(self._densities, self.fit_problem.data, self._sizes, strict=True)
        ):
            poisson = density.extended if self._poisson is None else self._poisson
            count = int(rng.poisson(size)) if poisson else round(size)
            columns, ones = self._events(density, self._embedded[index], count, rng), np.ones(count)
            drawn.append(data._replace(columns=columns, weights=ones, variances=ones))
        return drawn

    def _events(
        self, density: SumPdf, embedded: dict[int, Rule], count: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Draw `count` events. The components in `embedded` take theirs from a sample.

        No fit depends on the order of its events, so they are not shuffled.
        """
        # The yields may all be zero, and then there are no fractions.
        if not count and all(weight.value >= 0 for weight in density.weights(self.truth)):
            return {name: np.empty(0) for name in (*density.observables, COMPONENT)}
        fractions = self.truth.cached(
            (density, "fractions"), partial(density.fractions, self.truth)
        )
        negative, parts = fractions.min() < 0, []
        if negative and not embedded:
            return density.generate(self.truth, count, rng, lambda _: None)
        if negative or any((each.weights < 0).any() for each in embedded.values()):
            raise InputError("events cannot be embedded beside negative yields or weights.")
        numbers = rng.multinomial(count, fractions)
        for index, (child, number) in enumerate(
            zip(density.children, numbers.tolist(), strict=True)
        ):
            if not number:
                continue
            if index in embedded:
                columns, weights = embedded[index]
                # Without replacement, the probabilities would not be proportional to the weights.
                again = number > len(weights) or bool(np.ptp(weights))
                rows = rng.choice(len(weights), number, again, weights / weights.sum())
                parts.append(take(columns, rows))
            elif table := self._tables.get(child):
                parts.append(table.ascending(number, rng))
            else:
                parts.append(child.generate(self.truth, number, rng, lambda _: None))
        events = {name: np.concatenate([p[name] for p in parts]) for name in density.observables}
        return events | {COMPONENT: np.arange(1.0, len(numbers) + 1).repeat(numbers)}


class Resampler:
    """Draws the events of bootstrap toys from the data, with replacement."""

    def __init__(self, fit_problem: FitProblem, poisson: bool | None) -> None:
        self.fit_problem, self.truth, self._poisson = (
            fit_problem,
            fit_problem.reference_points[0],
            poisson,
        )
        if any(category.counts for category in fit_problem.fit.categories):
            raise InputError("a histogram has no events to draw from.")
        if any(fit_problem.events.definition(c.data).is_asimov for c in fit_problem.fit.categories):
            raise InputError("Asimov data have no events to draw from.")

    def draw(self, rng: np.random.Generator) -> list[FitData]:
        """Return the events of one toy for each category, with the weights that the data have."""
        drawn = []
        for density, data in zip(self.fit_problem.densities, self.fit_problem.data, strict=True):
            size = len(data.weights)
            poisson = density.extended if self._poisson is None else self._poisson
            which = rng.integers(size, size=rng.poisson(size) if poisson else size)
            drawn.append(
                data._replace(
                    columns=take(data.columns, which),
                    weights=data.weights[which],
                    variances=data.variances[which],
                )
            )
        return drawn


class ToyFitter:
    """Fits toys, starting from the fit problem's first reference point.

    `source` is the fit problem that the toys are drawn from.
    """

    def __init__(self, fit_problem: FitProblem, source: FitProblem) -> None:
        self.fit_problem, self._start = (
            fit_problem,
            np.array(fit_problem.reference_points[0].values),
        )
        self._constraints = fit_problem.fit.parameter_set.constraints()
        self._determined = False
        ours, theirs = fit_problem.fit.categories, source.fit.categories
        if len(ours) != len(theirs) or not all(
            set(a.region.observables) <= set(b.region.observables)
            and satisfied(
                [c for c in b.region.conditions if set(c.names) <= set(a.region.observables)],
                data.columns,
            ).all()
            for a, b, data in zip(ours, theirs, fit_problem.data, strict=True)
        ):
            raise InputError(
                "the fit needs categories, observables or a region that are not generated."
            )
        self._conditions = [
            [*(c for c in a.region.conditions if c not in b.region.conditions), *a.kept]
            for a, b in zip(ours, theirs, strict=True)
        ]

    def selected(self, drawn: list[FitData]) -> list[FitData]:
        """Return those events of a toy that are in the fit's region, and in no excluded box."""
        found = []
        for data, own, conditions in zip(
            drawn, self.fit_problem.data, self._conditions, strict=True
        ):
            kept = satisfied(conditions, data.columns) if conditions else slice(None)
            found.append(
                own._replace(
                    columns=take(data.columns, kept),
                    weights=data.weights[kept],
                    variances=data.variances[kept],
                )
            )
        return found

    def observed(self, data: list[FitData]) -> list[FitData]:
        """Return a toy's events with only the columns that the data have."""
        return [
            each._replace(columns={name: each.columns[name] for name in own.columns})
            for each, own in zip(data, self.fit_problem.data, strict=True)
        ]

    def test_model(self, drawn: list[FitData], rng: np.random.Generator) -> None:
        """Fit one toy with the test for flat directions, to learn whether the others need it.

        Flat directions belong to the model and not to the events. So if this toy has none, the
        other toys skip the test.
        """
        status = self.fitted(self.selected(drawn), self.constraints(rng))
        self._determined = status is not None and status.root is not None and not status.problems

    @cached_property
    def batch_fitter(self) -> BatchFitter | None:
        """What fits many toys at once, if the model allows it. `test_model` must have run."""
        suited = self._determined and BatchFitter.suits(self.fit_problem)
        return BatchFitter(self.fit_problem) if suited else None

    def constraints(self, rng: np.random.Generator) -> Constraints:
        """Return the constraints of one toy, whose centres are drawn anew."""
        return self.fit_problem.redrawn(self._constraints, self._start, rng)

    def fitted_together(
        self, toys: Sequence[list[FitData]], constraints: Sequence[Constraints]
    ) -> BatchMinima:
        """Return the minima of those of the toys that are simple to fit."""
        assert self.batch_fitter is not None
        return self.batch_fitter.minima(toys, constraints, self._start, _GOAL)

    def fitted(
        self, data: list[FitData], constraints: Constraints, starts: Sequence[Any] = ()
    ) -> FitStatus | None:
        """Fit one toy and return the fit's status, or None if its sum of weights is not positive.

        `starts` are further points to start from.
        """
        if not sum(each.weights.sum() for each in data) > 0:
            return None
        likelihood = self.fit_problem.likelihood_of(self.observed(data), constraints)
        if starts:
            minimisation = search(
                likelihood, [self._start, *starts], Workers(), lambda _: None, self._start
            ).best
        else:
            minimisation = minimise(likelihood, self._start, goal=_GOAL)
            minimisation = in_branch(likelihood, minimisation, self._start)
        return estimate_covariance(likelihood, minimisation, self._determined)

    @cached_property
    def _probes(self) -> list[Prepared]:
        """Points at which to test the sign of each category's density, drawn once for all toys.

        They are drawn from every component, at the start values.
        """
        rng, start, found = np.random.default_rng(0), self.fit_problem.reference_points[0], []
        for density in self.fit_problem.densities:
            drawn = [c.generate(start, _PROBES, rng, lambda _: None) for c in density.children]
            found.append(
                density.prepare(join([{o: d[o] for o in density.observables} for d in drawn]))
            )
        return found

    def goes_negative(self, point: ParameterValues) -> bool:
        """Tell whether a negative yield or fraction takes a density below zero at a test point."""
        densities = self.fit_problem.densities
        parts = [
            part
            for d in densities
            for sum_pdf in d.sum_pdfs()
            for part in sum_pdf.mixture.components
        ]
        if all(point[part.weight] >= 0 for part in parts):
            return False
        with point.scratch() as own:
            return any(
                (d.at(own).on(p).value < 0).any()
                for d, p in zip(densities, self._probes, strict=True)
            )
