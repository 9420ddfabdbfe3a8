"""Thresholds for several cuts, chosen together on a grid."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from zemach.core.arrays import Array
from zemach.core.errors import InputError, at
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import Estimate
from zemach.parameters.specs import Name, Spec, invalid
from zemach.samples.access import SampleReader, columns_for, numbers
from zemach.samples.classifiers import SIDES
from zemach.samples.context import Context

_MOST_POINTS = 4_000_000
_FIGURES = ("figure", *(f"{side}.{key}" for side in SIDES for key in ("yield", "efficiency")))


class ThresholdSpec(Spec):
    above: str | None = None
    """A column that must lie above the threshold."""
    below: str | None = None

    @model_validator(mode="after")
    def _one_side(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise invalid("give either 'above' or 'below'.")
        return self


class OptimisationSpec(Spec):
    signal: str
    """Weighted, like the background, to what the data expect in the signal region."""
    background: str
    cuts: Annotated[dict[Name, ThresholdSpec], Field(min_length=1, max_length=6)]
    figure: Literal["significance", "punzi"] = "significance"
    """S / √(S + B), or the signal's efficiency over `sigmas`/2 + √B."""
    sigmas: Annotated[float, Field(gt=0)] = 3
    steps: Annotated[int, Field(ge=2, le=1000)] = 40
    """For each cut: thresholds that remove equal shares of the signal."""
    least: Annotated[int, Field(ge=1)] = 10
    """Background rows that must remain. With fewer, the best figure is one of their gaps."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.steps ** len(self.cuts) > _MOST_POINTS:
            raise invalid(f"the grid may have {_MOST_POINTS:,} points. Take fewer.", "steps")
        if "figure" in self.cuts:
            raise invalid("'figure' is a result already. Rename the cut.", "cuts", "figure")
        return self


class Optimisation:
    def __init__(self, name: str, spec: OptimisationSpec, context: Context) -> None:
        self.name, self.spec = name, spec
        self._columns = [str(cut.above or cut.below) for cut in spec.cuts.values()]
        for side in SIDES:
            with at("optimisations", name, side):
                definition = context.definition(getattr(spec, side))
                context.keep(definition.name, columns_for(definition, self._columns, None))
        self.result_names = [f"{name}.{key}" for key in (*spec.cuts, *_FIGURES)]

    def run(self, events: SampleReader) -> Outcome:
        spec, rows, weights = self.spec, [], []
        signs = np.array([1 if cut.above else -1 for cut in spec.cuts.values()])
        for sample in (spec.signal, spec.background):
            table = events.table(sample)
            columns = numbers(table, sample, self._columns)
            rows.append(signs[:, None] * np.array([columns[name] for name in self._columns]))
            weights.append(table.weights_or_ones())
            if table.events < spec.least or weights[-1].sum() <= 0:
                raise InputError(f"'{sample}' has too few events: {table.events}.")
        grids = [_thresholds(own, other, spec.steps) for own, other in zip(*rows, strict=True)]
        signal, background = (_passing(x, w, grids) for x, w in zip(rows, weights, strict=True))
        background = np.maximum(background, 0)
        figure = signal / np.sqrt(signal + background)
        if spec.figure == "punzi":
            figure = signal / signal.flat[0] / (spec.sigmas / 2 + np.sqrt(background))
        known = _passing(rows[1], np.ones(len(weights[1])), grids) >= spec.least
        best = np.unravel_index(np.where(known, np.nan_to_num(figure), -1).argmax(), figure.shape)
        thresholds = [sign * grid[i] for sign, grid, i in zip(signs, grids, best, strict=True)]
        kept = [x for each in (signal, background) for x in (each[best], each[best] / each.flat[0])]
        values = map(float, (*thresholds, figure[best], *kept))
        scans, warnings = {}, []
        for axis, label in enumerate(spec.cuts):
            along: tuple[Any, ...] = (*best[:axis], slice(None), *best[axis + 1 :])
            scans[label] = {
                "column": self._columns[axis],
                "side": "above" if signs[axis] > 0 else "below",
                "values": (signs[axis] * grids[axis])[known[along]].tolist(),
                "figure": figure[along][known[along]].tolist(),
            }
            if not known[along][min(int(best[axis]) + 1, len(grids[axis]) - 1)]:
                warnings.append(
                    f"'{label}' stops where only {spec.least} background rows are left. More "
                    "simulation might show a tighter cut to be better."
                )
        estimates = dict(zip(self.result_names, map(Estimate, values), strict=True))
        return Outcome(estimates, {"figure": spec.figure, "scans": scans}, warnings)


def _thresholds(signal: Array, background: Array, steps: int) -> Array:
    """The first keeps everything. The others lie between values, so that > and >= agree."""
    every = np.unique(np.concatenate([signal, background]))
    places = np.searchsorted(
        every, np.quantile(signal, np.arange(1, steps) / steps, method="lower")
    )
    places = np.unique(places[places > 0])
    loosest = every[0] - 1e-6 * (every[-1] - every[0]) - 1e-12 * (1 + abs(every[0]))
    return np.append(loosest, (every[places] + every[places - 1]) / 2)


def _passing(rows: Array, weights: Array, grids: list[Array]) -> Array:
    sums = np.histogramdd(rows.T, [np.append(grid, np.inf) for grid in grids], weights=weights)[0]
    for axis in range(sums.ndim):
        sums = np.flip(np.cumsum(np.flip(sums, axis), axis), axis)
    return sums
