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
from zemach.parameters.scope import Scope
from zemach.parameters.unknown import require_within
from zemach.parameters.values import Value
from zemach.pdfs.assembly import assemble
from zemach.pdfs.base import Binder
from zemach.pdfs.composite import COMPONENT
from zemach.pdfs.conjugates import SIGNS, normalised_together
from zemach.pdfs.sum_spec import bind_single
from zemach.samples.access import SampleReader
from zemach.samples.columns import LocatedExpression, Origin, SampleDefinition
from zemach.samples.context import Context
from zemach.samples.cuts import column_in_terms_of, from_ranges
from zemach.samples.regions import finalise_region, open_region
from zemach.samples.spec import SampleSpec

#: The column that `both_charges` adds. It is 1 for the decay as written, and -1 for its conjugate.
FLAVOUR = "flavour"
MOST_EVENTS = 10**8


class Generation:
    """The `generate` entry of a sample, with its model bound and its region checked."""

    def __init__(self, name: str, sample: SampleSpec, context: Context) -> None:
        assert sample.generate is not None
        self.name, self.place = name, ("samples", name, "generate")
        spec, self._scope = sample.generate, Scope(context)
        self._mixtures = [
            bind_single(
                Binder(context, replace(self._scope, cp_sign=sign)), spec.model, spec, self.place
            )
            for sign in (SIGNS if spec.both_charges else (0,))
        ]
        self._mixture = self._mixtures[0]
        region = open_region(self._mixture, context, partial(_definitions, name, sample, context))
        ranges = from_ranges(spec.ranges, region, self._scope, (*self.place, "ranges"))
        self.bounds = [LocatedExpression(each, (*self.place, "ranges")) for each in ranges]
        self._region, self.warnings = finalise_region(
            self._mixture, region, ranges, context, fitted=False
        )
        for mixture in self._mixtures[1:]:
            finalise_region(mixture, region, ranges, context, fitted=False)
        self._count = self._fixed_count(spec.events, (*self.place, "events"))
        momenta = region.phase_space.momentum_columns if region.phase_space else []
        self.columns = list(dict.fromkeys([*region.observables, *momenta, COMPONENT]))
        self.columns += [FLAVOUR] * spec.both_charges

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
        densities = [
            assemble(m, self._region, events, [point], observed=True) for m in self._mixtures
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
            if len(densities) == 1:
                columns = densities[0].generate(point, count, rng, advance)
            else:
                counts = rng.multinomial(count, sizes / sizes.sum()).tolist()
                parts = [
                    each.generate(point, n, rng, advance) | {FLAVOUR: np.full(n, sign)}
                    for each, n, sign in zip(densities, counts, (1.0, -1.0), strict=True)
                ]
                columns = take(join(parts), rng.permutation(count))
        if space is not None:
            columns |= space.momenta(columns, rng)
        warnings = [*self.warnings, *events.warnings, *densities[0].warnings_at(point)]
        for pdf in densities[0].normalised_pdfs():
            if pdf.accepted is not None and count > 0.1 * (size := pdf.effective_size(point)):
                warnings.append(
                    f"Events are drawn from the accepted sample, which for this model is worth "
                    f"{size:,.0f} events, so many come up more than once."
                )
        return self.table([columns[name] for name in self.columns]), warnings

    def table(self, arrays: Sequence[Array]) -> Table:
        """Return drawn events as a table, given an array for each of its `columns`."""
        space = self._region.phase_space
        masses = (space.particle_masses,) if space and space.particle_masses else ()
        return Table(len(arrays[0]), dict(zip(self.columns, arrays, strict=True)), None, masses)


def _definitions(
    name: str, sample: SampleSpec, context: Context, of: Sequence[str]
) -> dict[str, Node]:
    """Return those of the sample's own columns that are functions of the columns in `of` alone."""
    usable: dict[str, Expression] = {}
    scope = Scope(context)

    def known(column: str) -> bool:
        return column in usable or column in of or scope.is_known(column)

    for _ in sample.define:
        usable |= {n: e for n, e in sample.define.items() if all(map(known, e.tree.names))}
    alone = SampleSpec.model_construct(define=usable)
    definition = SampleDefinition(name, alone, scope, [Origin("the generator", of)])
    return {
        column: tree for column in usable if (tree := column_in_terms_of(definition, column, of))
    }
