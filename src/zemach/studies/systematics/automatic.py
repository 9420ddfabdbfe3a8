"""The sources of uncertainty that need no entry: the errors of inputs, and of fixed results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import Place
from zemach.core.grouping import connected
from zemach.parameters.decorrelation import sources_of
from zemach.parameters.space import Estimate, stacked
from zemach.studies.systematics.record import SourceOutcome
from zemach.studies.systematics.shifts import shifts_under, source_entry, source_outcome
from zemach.studies.variations import StudyContext, Variation, VariationRunner

#: The name of the step that shifts every input. It needs no entry in the analysis file.
AUTOMATIC = "automatic"


class AutomaticSources:
    """The step that moves each `+-` input that reaches a fit up and down by its error.

    It does the same to results of other steps that are used as fixed numbers, along directions in
    which those are independent. It leaves out the results of the fits in `covered`.
    """

    def __init__(self, context: StudyContext, covered: Sequence[str]) -> None:
        self._labels, results = context.fixed_in_fits()
        results = [name for name in results if name.partition(".")[0] not in covered]
        place: Place = ("systematics",)
        self._by_source = {
            label: [
                Variation(f"{label} {word}", place, inputs={label: side})
                for word, side in (("up", 1), ("down", -1))
            ]
            for label in self._labels
        }
        for variations in self._by_source.values():
            context.affected(variations[0])
        if results:
            context.affected(Variation("", place, in_fits=dict.fromkeys(results, 1.0)))
        # The part of a result's error that comes from an input counts under that input's name.
        inputs, estimates, own = context.input_places(), {}, {}
        for name in results:
            estimate = context.result(name)
            lines = {label: moves for label, moves in estimate.syst.items() if label not in inputs}
            estimates[name] = Estimate(estimate.value, sources_of(replace(estimate, syst=lines)))
            own[name] = set(context.sources(name)) & set(estimates[name].shifts or {})
        moving = [name for name in results if estimates[name].stat]
        shifts, columns = stacked([estimates[name] for name in moving])
        # A result is linked to its sources, so each group has no source in common with another.
        for group in connected([f"result {name}", *own[name]] for name in moving):
            names = [each.removeprefix("result ") for each in group if each.startswith("result ")]
            label = (
                names[0]
                if len(names) == 1
                else "+".join(dict.fromkeys(n.partition(".")[0] for n in names))
            )
            # Where fits share events, the errors of one also move the results of the others.
            part = np.hstack([shifts[:, c] for s, c in columns.items() if s in group])
            moved = [
                *names,
                *(n for n, row in zip(moving, part, strict=True) if row.any() and n not in names),
            ]
            self._by_source[label] = [
                Variation(
                    f"{label} {word}",
                    place,
                    in_fits=dict(zip(moved, (side * direction).tolist(), strict=True)),
                )
                for direction in _directions(part[list(map(moving.index, moved))])
                for word, side in (("up", 1), ("down", -1))
            ]

    def variations(self, runner: VariationRunner) -> list[Variation]:
        """Return the variations of all automatic sources, in pairs of up and down."""
        return [variation for each in self._by_source.values() for variation in each]

    def run(self, runner: VariationRunner) -> SourceOutcome:
        """Run the variations, and return an outcome with one entry for each automatic source."""
        results, lines = (
            iter(runner.varied(f"systematics.{AUTOMATIC}", self.variations(runner))),
            {},
        )
        for label, variations in self._by_source.items():
            shifts = shifts_under(runner, variations, [next(results) for _ in variations])
            lines[label] = source_entry("input", "pairs", "syst", shifts)
        return source_outcome(lines, [], {"replaces": self._labels})


def _directions(shifts: Array) -> Array:
    """Return independent shifts of the results, as (directions, results).

    `shifts` has the shape (results, errors). The outer products of the returned rows add up to the
    covariance of the results.
    """
    errors = np.linalg.norm(shifts, axis=1)
    axes, sizes, _ = np.linalg.svd(shifts / errors[:, None], full_matrices=False)
    rows = (errors[:, None] * axes * sizes).T[sizes > 1e-6]
    return rows * np.where(rows[:, :1] < 0, -1, 1)
