"""Generates pseudo-data from any model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from zemach.core.arrays import Array, join, take
from zemach.core.errors import InputError, Place, at
from zemach.core.progress import Progress
from zemach.core.table import Table
from zemach.expressions.evaluation import Expression
from zemach.expressions.parsing import Node
from zemach.expressions.parsing import name as variable
from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterValues
from zemach.parameters.unknown import require_within
from zemach.parameters.values import Value
from zemach.pdfs.asimov import exact_events
from zemach.pdfs.assembly import assemble, domain_of
from zemach.pdfs.base import Binder
from zemach.pdfs.composite.sum import COMPONENT, SumPdf
from zemach.pdfs.conditional.checks import value_out_of_range
from zemach.pdfs.conjugates import SIGNS, normalised_together
from zemach.pdfs.flavour.data_checks import check_conditions, check_untagged
from zemach.pdfs.flavour.layout import refuse_both_charges
from zemach.pdfs.flavour.rate import rates_in, taggers_in
from zemach.pdfs.sum_spec import bind_single
from zemach.phasespace.breakpoints import breakpoints_in
from zemach.phasespace.quadrature import Rule
from zemach.phasespace.region import Region
from zemach.samples.access import SampleReader
from zemach.samples.columns import ASIMOV, LocatedExpression, Origin, SampleDefinition
from zemach.samples.context import Context
from zemach.samples.cuts import column_in_terms_of, from_ranges
from zemach.samples.momenta import implied_variable
from zemach.samples.regions import finalise_region, open_region
from zemach.samples.spec import SampleSpec

#: The column that `both_charges` adds. It is 1 for the decay as written, and -1 for its conjugate.
FLAVOUR = "flavour"
MOST_EVENTS = 10**8
#: Asimov data have at least this many panels along each observable, by the number of those. A
#: later cut or bin edge then falls close to the edge of a panel.
_ASIMOV_PANELS = {1: 4000, 2: 100}


class Generation:
    """The `generate` entry of a sample, with its model bound and its region checked."""

    def __init__(self, name: str, sample: SampleSpec, context: Context) -> None:
        assert sample.generate is not None
        self.name, self.place = name, ("samples", name, "generate")
        spec, self._scope = sample.generate, Scope(context, per_event=True)
        self._mixtures = [
            bind_single(
                Binder(context, replace(self._scope, cp_sign=sign)), spec.model, spec, self.place
            ).outermost()
            for sign in (SIGNS if spec.both_charges else (0,))
        ]
        self._mixture = self._mixtures[0]
        if spec.both_charges:
            refuse_both_charges(self._mixture, (*self.place, "both_charges"))
        for rate in rates_in(self._mixture) if spec.asimov else ():
            cause = f"there are no Asimov data for '{rate.name}'. Use toys for the expected errors."
            raise InputError(cause, (*self.place, "asimov"))
        with at(*self.place, "conditions"):
            given = context.definition(spec.conditions) if spec.conditions else None
        own = partial(_definitions, name, sample, context)
        region = open_region(self._mixture, self._scope, context, own, given)
        #: The sample that gives the conditions, and the columns that are taken from it.
        self._conditions = given and (given.name, self._taken(given, region))
        if self._conditions:
            context.keep(*self._conditions)
        ranges = from_ranges(spec.ranges, region, self._scope, (*self.place, "ranges"))
        self.bounds = [LocatedExpression(each, (*self.place, "ranges")) for each in ranges]
        self._region, self.warnings = finalise_region(
            self._mixture, region, ranges, context, fitted=False
        )
        for mixture in self._mixtures[1:]:
            finalise_region(mixture, region, ranges, context, fitted=False)
        self._count = self._fixed_count(spec.events, (*self.place, "events"))
        momenta = region.phase_space.momentum_columns if region.phase_space else []
        self._asimov = spec.asimov
        self.columns = list(
            dict.fromkeys([*region.observables, *momenta, ASIMOV if spec.asimov else COMPONENT])
        )
        self.columns += [FLAVOUR] * spec.both_charges

    def _taken(self, given: SampleDefinition, region: Region) -> list[str]:
        """Return the columns to take from the sample of conditions. Refuse it if there are none."""
        decisions = [t.column for t in taggers_in(self._mixture) if not t.always]
        if not (names := [*region.from_data, *filter(given.has, dict.fromkeys(decisions))]):
            cause = "the model has a density for all its columns, so it takes none from this."
            raise InputError(cause, (*self.place, "conditions"))
        return names

    def _rows(self, events: SampleReader) -> Rule | None:
        """Return the conditions that events can take, which lie in the ranges."""
        if not self._conditions:
            return None
        sample, names = self._conditions
        with at(*self.place, "conditions"):
            own = [c for c in self._region.conditions if set(c.names) <= {*self._region.from_data}]
            check_untagged(self._mixture, events.table(sample).columns)
            rows = events.within(sample, names, None, own)[0]
            if (rows.weights < 0).any():
                raise InputError(f"'{sample}' has negative weights, so its rows cannot be drawn.")
            check_conditions(self._mixture, rows.columns)
        return rows

    def _fixed_count(self, events: Value | None, place: Place) -> float | None:
        if events is None:
            if not self._mixture.extended:
                raise InputError("'events' is missing, and the model has no yields.", self.place)
            return None
        count = self._scope.number(events, place)
        cause = f"cannot generate {count:g} events: from 1 to {MOST_EVENTS:,} work."
        require_within(count, 0.5, MOST_EVENTS, cause, place)
        return count

    def run(
        self, events: SampleReader, rng: np.random.Generator, progress: Progress
    ) -> tuple[Table, list[str]]:
        """Draw the events at the parameters' start values, and return them with any warnings."""
        point, space = self._scope.parameter_set.start(), self._region.phase_space
        rows = self._rows(events)
        densities = [
            assemble(m, self._region, events, [point], observed=True, data=rows)
            for m in self._mixtures
        ]
        if len(densities) > 1:
            densities = normalised_together(*densities)
        sizes = np.array(
            [sum(weight.value for weight in each.weights(point)) for each in densities]
        )
        if self._count is None and not 0 <= sizes.sum() <= MOST_EVENTS:
            raise InputError(
                f"the yields add up to {sizes.sum():g}, and up to {MOST_EVENTS:,} events work.",
                self.place,
            )
        count = int(rng.poisson(sizes.sum())) if self._count is None else round(self._count)
        with progress.task(f"generating {self.name}", count) as advance, at(*self.place):
            if self._asimov:
                scale = 1.0 if self._count is None else self._count / sizes.sum()
                columns = join(
                    [
                        self._exact(*each, point, scale)
                        for each in zip(densities, SIGNS, strict=False)
                    ]
                )
            elif len(densities) == 1:
                columns = densities[0].generate(point, count, rng, advance)
            else:
                counts = rng.multinomial(count, sizes / sizes.sum()).tolist()
                parts = [
                    each.generate(point, n, rng, advance) | {FLAVOUR: np.full(n, sign)}
                    for each, n, sign in zip(densities, counts, (1.0, -1.0), strict=True)
                ]
                columns = take(join(parts), rng.permutation(count))
        if fault := value_out_of_range(self._scope.parameter_set.per_event, columns, point):
            raise fault
        if space is not None:
            columns |= space.momenta(columns, rng)
        warnings = [*self.warnings, *events.warnings, *densities[0].warnings_at(point)]
        for pdf in densities[0].normalised_pdfs():
            if (
                pdf.accepted is not None
                and not self._asimov
                and count > 0.1 * (size := pdf.effective_size(point))
            ):
                warnings.append(
                    f"Events are drawn from the accepted sample, which for this model is worth "
                    f"{size:,.0f} events, so many come up more than once."
                )
        return self.table([columns[name] for name in self.columns]), warnings

    def _exact(
        self, density: SumPdf, sign: int, point: ParameterValues, scale: float
    ) -> dict[str, Array]:
        """Return the Asimov data of one charge, with the number of events that each row is."""
        region, edges = self._region, []
        for name in region.other_observables if len(region.observables) < 3 else ():
            low, high = domain_of(region, set(region.tied({name}))).extent(variable(name))
            if np.isfinite(high - low):
                panels = _ASIMOV_PANELS[len(region.observables)]
                edges.append(breakpoints_in(name, np.linspace(low, high, panels + 1)))
        if (events := exact_events(density, point, edges)) is None:
            raise InputError(
                "this model has too many observables for Asimov data, or its components tie "
                "different ones together. Use toys for the expected errors."
            )
        if not (events.weights >= 0).all():
            raise InputError("events cannot be generated: the model goes below zero.")
        columns, weights = events.part(events.weights > 1e-30 * events.weights.max())
        return {**columns, ASIMOV: scale * weights, FLAVOUR: np.full(len(weights), float(sign))}

    def table(self, arrays: Sequence[Array]) -> Table:
        """Return drawn events as a table, given an array for each of its `columns`."""
        space = self._region.phase_space
        masses = (space.particle_masses,) if space and space.particle_masses else ()
        columns = dict(zip(self.columns, arrays, strict=True))
        return Table(len(arrays[0]), columns, columns.get(ASIMOV), masses)


def _definitions(
    name: str, sample: SampleSpec, context: Context, of: Sequence[str]
) -> dict[str, Node]:
    """Return those of the sample's own columns that are functions of the columns in `of` alone."""
    usable: dict[str, Expression] = {}
    scope = Scope(context)

    def known(column: str) -> bool:
        implied = implied_variable(column, of.__contains__)
        return column in usable or column in of or scope.is_known(column) or implied is not None

    for _ in sample.define:
        usable |= {n: e for n, e in sample.define.items() if all(map(known, e.tree.names))}
    alone = SampleSpec.model_construct(define=usable)
    definition = SampleDefinition(name, alone, scope, [Origin("the generator", of)])
    return {
        column: tree for column in usable if (tree := column_in_terms_of(definition, column, of))
    }
