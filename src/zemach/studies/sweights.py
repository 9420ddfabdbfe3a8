"""sWeights: weights that leave one component of a fit, in variables that the fit does not use."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from zemach.core.arrays import take
from zemach.core.errors import InputError, suggestion
from zemach.core.parameters import Point
from zemach.core.specs import joined
from zemach.core.table import Table
from zemach.models.assembly import assemble
from zemach.studies.context import Context
from zemach.studies.events import Events
from zemach.studies.fit_binding import BoundFit
from zemach.studies.sample_spec import SampleSpec


class SWeights:
    def __init__(self, spec: SampleSpec, context: Context) -> None:
        assert spec.sweights is not None
        self.fit = spec.sweights.partition(".")[0]
        known = {
            joined(self.fit, c.name): i for i, c in enumerate(context.fit(self.fit).categories)
        }
        if spec.sweights not in known:
            raise InputError(f"name one of the fit's categories.{suggestion(spec.sweights, known)}")
        self._index = known[spec.sweights]
        category = context.fit(self.fit).categories[self._index]
        if category.slice or category.kept:
            raise InputError("sWeights need a fit without 'slices' or 'exclude'.")
        if category.counts is not None or len(category.mix.parts) < 2:
            raise InputError("sWeights need a fit of events with two components or more.")
        if list(spec.from_ or {}) != [category.data]:
            raise InputError(
                f"sWeights belong to the fitted events: write 'from: {category.data}'."
            )
        self.observables = category.region.observables
        self.columns = [f"sweight_{part.name}" for part in category.mix.parts]

    def added(self, table: Table, fit: BoundFit, events: Events, position: list[float]) -> Table:
        """Those events of `table`, the fitted sample, that the fit saw, with their sWeights."""
        category, point = fit.categories[self._index], Point(np.array(position, dtype=float))
        region = category.region
        points, _, kept = events.within(
            category.data, region.observables, region.plot, region.conditions
        )
        density = assemble(category.mix, region, events, [point])
        shapes = np.array([child.density(points.columns, point) for child in density.children])
        ratios = shapes / (density.fractions(point) @ shapes)
        # Solved from the events, not from the fit's covariance, which serves only when the shapes
        # are fixed and the yields are free. A column adds up to the component's share of events.
        matrix = (ratios * points.weights) @ ratios.T
        scale = np.sqrt(matrix.diagonal())
        if not np.linalg.eigvalsh(matrix / np.outer(scale, scale))[0] > 1e-9:
            raise InputError("two components have the same shape, so no weights can part them.")
        weights = points.weights.sum() * np.linalg.solve(matrix, ratios)
        columns = take(table.columns, kept) | dict(zip(self.columns, weights, strict=True))
        before = None if table.weights is None else table.weights[kept]
        return replace(table, events=len(points.weights), columns=columns, weights=before)
